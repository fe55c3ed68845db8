//! `dimout shadow`.

pub mod waves;

use std::io::Read;

use dimout_model::{Failure, Result};
use dimout_proto::lifecycle::Life;
use dimout_proto::shadow::{shadow_client::ShadowClient, *};
use prost::Message;

use crate::comparing::{self, rules::Stated};
use crate::output::{Answer, table};
use crate::views::{or_dash, section};
use crate::{Context, client::call};

const PERIODS_SHOWN: usize = 40;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the shadow runs (the default)
    List,
    /// Start one, add a pair of outputs to it, or state a pair's terms anew
    Start(Box<Start>),
    /// Show its periods, hazards, finishing times and terms; for a wave, list its jobs' runs
    Show {
        /// A job or a wave
        job: String,
    },
    /// Expect no more comparisons; the record stays
    Stop {
        /// A job or a wave
        job: String,
        /// Only this pair
        #[arg(long, value_name = "NAME")]
        pair: Option<String>,
        /// Why, for the audit trail
        #[arg(long)]
        reason: String,
    },
    /// What an agent runs: an `Errand` in, a `Comparison` out
    #[command(hide = true)]
    Errand,
}

#[derive(clap::Args)]
struct Start {
    /// A job, or a wave whose jobs have their replacements
    job: String,
    /// The job that takes over
    #[arg(long, value_name = "NAME")]
    replacement: Option<String>,
    /// The old job's output, with {date}, {yesterday} or {date:%Y%m%d} for the period [default: what `reconcile --record` is given]
    #[arg(long, value_name = "SIDE", requires = "new")]
    old: Option<String>,
    /// The replacement's
    #[arg(long, value_name = "SIDE", requires = "old")]
    new: Option<String>,
    /// A name for these two outputs [default: output]
    #[arg(long, value_name = "NAME")]
    pair: Option<String>,
    /// day, weekday or month [default: day, and month too if the sides keep their days apart]
    #[arg(long, value_name = "PERIOD", value_delimiter = ',')]
    every: Vec<String>,
    /// How long after its end a period's comparison is due [default: 12h]
    #[arg(long, value_name = "DURATION")]
    grace: Option<String>,
    /// Above this a legacy bug needs its owner's decision: amount=500, amount=0.5% or 100rows [default: always]
    #[arg(long, alias = "materiality", value_name = "THRESHOLD")]
    material: Option<String>,
    /// The column of dates that puts a live table's rows in a period
    #[arg(long, value_name = "COLUMN")]
    period_column: Option<String>,
    /// The host whose agent compares [default: you do, with `reconcile --record`]
    #[arg(long)]
    host: Option<String>,
    /// The first day [default: today]
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// Why; a change of terms needs one
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten, next_help_heading = "Rules, as for reconcile")]
    rules: Stated,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    let action = arguments.action.unwrap_or(Action::List);
    let wave = match &action {
        Action::Start(start) => waves::jobs(context, &start.job)?,
        Action::Show { job } | Action::Stop { job, .. } => waves::jobs(context, job)?,
        Action::List | Action::Errand => None,
    };
    if let Some(jobs) = wave {
        return for_wave(action, &jobs, context);
    }
    let run = match action {
        Action::List => return context.print(&call!(context, ShadowClient::list, ListRequest {})?, list),
        Action::Errand => return errand(),
        Action::Start(start) => {
            let request = start.request()?;
            call!(context, ShadowClient::start, request)?
        }
        Action::Show { job } => call!(context, ShadowClient::show, ShowRequest { job })?,
        Action::Stop { job, pair, reason } => {
            call!(context, ShadowClient::stop, StopRequest { job, pair: pair.unwrap_or_default(), reason })?
        }
    };
    context.print(&run, show)
}

fn for_wave(action: Action, jobs: &[Life], context: &Context) -> Result<Answer> {
    match action {
        Action::Start(start) => waves::start(context, jobs, &start.request()?)?,
        Action::Stop { pair: Some(_), .. } => return Err(Failure::invalid("--pair is for one job, not for a wave")),
        Action::Stop { reason, .. } => {
            for run in waves::runs(context, jobs)?.runs {
                let request = StopRequest { job: run.job_id, pair: String::new(), reason: reason.clone() };
                call!(context, ShadowClient::stop, request)?;
            }
        }
        _ => {}
    }
    context.print(&waves::runs(context, jobs)?, list)
}

impl Start {
    fn request(self) -> Result<StartRequest> {
        let [old, new] = [self.old, self.new].map(|side| side.as_deref().map(comparing::absolute).transpose());
        let terms = Terms {
            pair: self.pair.unwrap_or_default(),
            old: old?.unwrap_or_default(),
            new: new?.unwrap_or_default(),
            rules: self.rules.0,
            every: self.every,
            grace: self.grace.unwrap_or_default(),
            material: self.material.unwrap_or_default(),
            period_column: self.period_column.unwrap_or_default(),
            host: self.host.unwrap_or_default(),
            first_day: self.from.unwrap_or_default(),
            last_day: String::new(),
        };
        let [replacement, reason] = [self.replacement, self.reason].map(Option::unwrap_or_default);
        Ok(StartRequest { job: self.job, replacement, terms: Some(terms), reason })
    }
}

fn errand() -> Result<Answer> {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let comparison = comparing::errand(Errand::decode(&bytes[..]).map_err(Failure::invalid)?);
    std::io::Write::write_all(&mut std::io::stdout(), &comparison.encode_to_vec())?;
    Ok(Answer::Yes)
}

fn list(list: &Summaries) -> String {
    if list.runs.is_empty() {
        return "No job has a shadow run. Start one with: dimout shadow start JOB".to_owned();
    }
    table(["job", "replacement", "passed", "unsettled#", "month end"], list.runs.iter().map(summary))
}

fn summary(run: &Summary) -> [String; 5] {
    let month_end = if run.crossed_month_end { "crossed" } else { "not yet" }.into();
    [
        run.job.clone(),
        or_dash(&run.replacement),
        format!("{} of {}", run.passed, run.periods),
        run.unsettled.to_string(),
        month_end,
    ]
}

fn show(run: &ShadowRun) -> String {
    let periods = run.periods.iter().take(PERIODS_SHOWN).map(|one| {
        let passed = if one.passed { "yes" } else { "no" }.into();
        [one.period.clone(), one.pair.clone(), one.outcome.clone(), passed, one.remark()]
    });
    let finishes = run.finishes.iter().map(|one| [or_dash(&one.started), or_dash(&one.ended), one.to_string()]);
    let terms = run.terms.iter().map(|one| {
        let pair = one.terms.as_ref().map(|terms| terms.pair.clone()).unwrap_or_default();
        [pair, or_dash(&one.terms), or_dash(&one.at), one.by.clone(), or_dash(&one.reason)]
    });
    [
        list(&Summaries { runs: run.summary.iter().cloned().collect() }) + "\n",
        section("Hazards", ["kind", "what"], run.hazards.iter().map(|one| [one.kind.clone(), one.message.clone()])),
        section("Latest periods", ["period", "pair", "outcome", "passed", "what"], periods),
        section("The replacement's runs", ["started", "ended", "how"], finishes),
        section("Terms", ["pair", "terms", "since", "by", "reason"], terms),
    ]
    .concat()
}
