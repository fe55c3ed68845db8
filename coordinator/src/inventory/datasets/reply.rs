//! A dataset as replies give it.

use dimout_proto::inventory as reply;
use dimout_rules::coverage::{Coverage, Gap, State};
use dimout_rules::rhythm::Rhythm;
use dimout_rules::verdict::Judgement;

use super::{Dataset, Datasets, Depth, Usage};
use crate::{known, known_time};

impl Datasets {
    pub fn reply(&self, dataset: &Dataset, depth: Depth) -> reply::Dataset {
        self.reply_with(dataset, dataset.judge(&self.policy), depth)
    }

    pub fn reply_with(&self, dataset: &Dataset, judgement: Judgement, depth: Depth) -> reply::Dataset {
        let documents = self.documents.get(&dataset.id).map_or(&[][..], Vec::as_slice);
        let seen = dataset.usage.iter().filter_map(|usage| self.consumer(usage, depth));
        reply::Dataset {
            id: dataset.id.to_string(),
            kind: dataset.kind.clone(),
            name: dataset.name.clone(),
            host: self.host_of(dataset),
            database: known(dataset.database.clone()),
            verdict: judgement.verdict.to_string(),
            reason: judgement.reason,
            coverage: Some(coverage(&dataset.coverage)),
            consumers: seen.chain(documents.iter().cloned()).take(self.most).collect(),
            more_consumers: dataset.unlisted + (dataset.usage.len() + documents.len()).saturating_sub(self.most) as u64,
            silence: judgement.silence.map(|silence| reply::Silence {
                from: Some(silence.span.from.into()),
                to: Some(silence.span.to.into()),
                covered_days: silence.covered_days,
                cannot_exclude: silence.cannot_exclude.into_iter().map(Into::into).collect(),
            }),
            present: dataset.present,
            facts: dataset.facts.clone(),
        }
    }

    pub fn consumer(&self, usage: &Usage, depth: Depth) -> Option<reply::Consumer> {
        let hours = if depth == Depth::Hours { usage.hours_read() } else { Vec::new() };
        let evidence = usage.by_sensor.iter().map(|(sensor, totals)| reply::Evidence {
            sensor: sensor.clone(),
            reads: totals.reads,
            writes: totals.writes,
            first_seen: known_time(totals.first),
            last_seen: known_time(totals.last),
        });
        let mut consumer =
            self.consumers.reply(self.consumers.get(usage.consumer)?, usage.jobs.first().copied(), &usage.totals);
        let other_jobs = usage.jobs.iter().skip(1).filter_map(|job| self.consumers.job_name(*job).cloned());
        consumer.other_jobs = other_jobs.collect();
        consumer.through = usage.through.map(|via| self.passes.name(via).to_owned());
        consumer.rhythm = (!hours.is_empty()).then(|| Rhythm::of(&hours, &self.policy.zone).to_string());
        consumer.evidence = evidence.collect();
        Some(consumer)
    }
}

pub fn gap_reply(gap: &Gap) -> reply::Gap {
    let (state, accepted_by) = match &gap.state {
        State::Open => ("open", None),
        State::Allowed => ("allowed", None),
        State::Accepted(person) => ("accepted", Some(person.clone())),
    };
    // A record with no time of its own leaves a gap at the very start of time.
    let [from, to] = [gap.span.from, gap.span.to].map(|at| (at > 1).then_some(at.into()));
    reply::Gap { from, to, reason: gap.reason.clone(), state: state.into(), accepted_by }
}

fn coverage(coverage: &Coverage) -> reply::Coverage {
    let mut gaps: Vec<_> = coverage.gaps.iter().map(gap_reply).collect();
    if coverage.span.is_none() {
        // An empty list would read as "no gaps".
        gaps.insert(0, reply::Gap { reason: "never watched".into(), state: "open".into(), ..reply::Gap::default() });
    }
    reply::Coverage {
        from: coverage.span.map(|span| span.from.into()),
        to: coverage.span.map(|span| span.to.into()),
        gaps,
    }
}
