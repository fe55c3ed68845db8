//! The records of a pack, read from the store a few at a time.

use dimout_model::{Failure, Millis, Result, duration};
use dimout_proto::shadow::Entry;
use dimout_rules::shadow::periods::Outcome;
use serde_json::json;

use super::Export;
use super::writer::{Kind, Record};
use crate::plan::lifecycle;
use crate::store::{Id, Pick, sql};
use crate::{brownout, decommission, known, rehearsal, shadow, trail};

const AT_ONCE: usize = 1000;

pub async fn all(export: &mut Export<'_>) -> Result<()> {
    decisions(export).await?;
    brownouts(export).await?;
    comparisons(export).await?;
    rehearsals(export).await?;
    cutovers(export).await?;
    removals(export).await
}

async fn ids(export: &Export<'_>, query: &'static str) -> Result<Vec<Id>> {
    sql!(query).column(&mut *export.app.store.read().await?).await
}

fn sentence(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}

/// The trail's own chain is checked on the way, since a signature would vouch for whatever the store held.
async fn decisions(export: &mut Export<'_>) -> Result<()> {
    #[derive(serde::Serialize)]
    struct Data<'a> {
        number: i64,
        reason: Option<&'a str>,
        hash: &'a str,
    }
    let broken = |number| {
        Failure::refused(format!(
            "the audit trail was changed in the store, at decision {number}, so no pack is signed"
        ))
        .hint("compare the table `trail` with a backup or an earlier pack, and put it right")
    };
    let head = sql!("SELECT number, hash FROM trail_head");
    let (last, last_hash): (i64, String) = head.one(&mut *export.app.store.read().await?).await?;
    let (mut done, mut before) = (0, String::new());
    while done < last {
        let query = "SELECT number, at, who, action, subject, detail, reason, hash FROM trail
                     WHERE number > $1 AND number <= $2 ORDER BY number LIMIT $3";
        type Row = (i64, Millis, String, String, String, String, String, String);
        let rows: Vec<Row> = sql!(query, done, last, AT_ONCE).all(&mut *export.app.store.read().await?).await?;
        if rows.is_empty() {
            return Err(broken(done + 1));
        }
        for (number, at, who, action, subject, detail, reason, hash) in rows {
            done += 1;
            if trail::link(&before, done, at, [&who, &action, &subject, &detail, &reason]) != hash {
                return Err(broken(done));
            }
            let data = Data { number, reason: Some(&*reason).filter(|reason| !reason.is_empty()), hash: &hash };
            let detail = sentence([Some(detail), data.reason.map(|reason| format!("why: {reason}"))]);
            let (at, who) = (Some(at.into()), Some(who));
            export.writer.add(Record { kind: Kind::Decision, at, who, subject, outcome: action, detail }, &data);
            before = hash;
        }
        export.flush().await?;
    }
    if before == last_hash { Ok(()) } else { Err(broken(last)) }
}

async fn brownouts(export: &mut Export<'_>) -> Result<()> {
    for id in ids(export, "SELECT id FROM brownouts ORDER BY starts, id").await? {
        let window = brownout::load(export.app, &mut *export.app.store.read().await?, id).await?;
        let detail = sentence([
            window.enforced().map(|length| format!("{} denied for {length}", window.deny)),
            window.refused_in_brief().map(|refused| format!("refused: {refused}")),
            window.cause.clone(),
        ]);
        let (subject, outcome) = (format!("{} on {}", window.name, window.host), window.state.clone());
        let record =
            Record { kind: Kind::Brownout, at: window.starts, who: known(window.by.clone()), subject, outcome, detail };
        export.writer.add(record, &window);
        export.flush().await?;
    }
    Ok(())
}

async fn comparisons(export: &mut Export<'_>) -> Result<()> {
    for job in
        ids(export, "SELECT id FROM jobs WHERE id IN (SELECT job_id FROM shadow_terms) ORDER BY name, id").await?
    {
        let mut db = export.app.store.read().await?;
        let shadow = shadow::load(&mut db, job, export.app.clock.now()).await?;
        let (run, ledger) = (shadow.reply(&mut db).await?, shadow.ledger(&mut db).await?);
        drop(db);
        for result in run.periods.iter().rev().filter(|result| result.outcome != Outcome::Waiting.word()) {
            let is_own = |entry: &&Entry| entry.period == result.period && entry.pair == result.pair;
            let differences: Vec<_> = ledger.entries.iter().filter(is_own).collect();
            let explains = |number| differences.iter().any(|entry| entry.explanation == Some(number));
            let explanations: Vec<_> = ledger.explanations.iter().filter(|one| explains(one.number)).collect();
            let reasons = explanations.iter().map(|one| Some(format!("{}: {} ({})", one.kind, one.reason, one.by)));
            let period = format!("{}, {}: {}", result.pair, result.period, result.outcome);
            let record = Record {
                kind: Kind::Comparison,
                at: result.at.or(result.due),
                who: result.by.clone(),
                subject: shadow.life.name.clone(),
                outcome: if result.passed { "passed" } else { "not passed" }.into(),
                detail: sentence([Some(period), Some(result.remark())].into_iter().chain(reasons)),
            };
            export
                .writer
                .add(record, &json!({ "result": result, "differences": differences, "explanations": explanations }));
        }
        export.flush().await?;
    }
    Ok(())
}

async fn rehearsals(export: &mut Export<'_>) -> Result<()> {
    let (app, mut written) = (export.app, foldhash::HashSet::default());
    let length = |seconds: f64| duration::words((seconds * 1000.0) as Millis);
    for job in ids(export, "SELECT DISTINCT job_id FROM rehearsal_jobs ORDER BY job_id").await? {
        let runs = rehearsal::summaries(&mut *app.store.read().await?, &Pick::one(job), app.clock.now()).await?;
        for run in runs.iter().rev().filter(|run| written.insert(run.id.clone())) {
            let way_back = run.seconds.filter(|_| run.whole).map(length);
            let about = [
                Some(run.course.clone()),
                run.copy.as_ref().map(|copy| format!("on a copy: {copy}")),
                way_back.map(|took| format!("the way back took {took}, of {} claimed", length(run.claimed_seconds))),
                run.cause.clone(),
            ];
            let findings = run.findings.iter().filter(|it| it.weight != "note").map(|it| Some(it.message.clone()));
            let stale = run.stale.iter().map(|why| Some(format!("stale: {why}")));
            let record = Record {
                kind: Kind::Rehearsal,
                at: run.starts,
                who: known(run.by.clone()),
                subject: run.jobs.iter().map(|job| job.name.as_str()).collect::<Vec<_>>().join(", "),
                outcome: run.state.clone(),
                detail: sentence(about.into_iter().chain(findings).chain(stale)),
            };
            export.writer.add(record, run);
        }
        export.flush().await?;
    }
    Ok(())
}

/// Those in force. One that was rolled back stands among the decisions.
async fn cutovers(export: &mut Export<'_>) -> Result<()> {
    for jobs in ids(export, "SELECT job_id FROM cutovers WHERE undone = 0 ORDER BY at, job_id").await?.chunks(AT_ONCE) {
        let lives = lifecycle::load(&mut *export.app.store.read().await?, &Pick::These(jobs.to_vec())).await?;
        for (life, cutover) in lives.iter().filter_map(|life| Some((life, life.cutover.as_ref()?))) {
            let detail = sentence([
                Some(format!(
                    "to be gone by {}, owner {}; now {}",
                    cutover.decommission_by,
                    cutover.owner,
                    life.stage()
                )),
                cutover.overridden.as_ref().map(|reason| format!("override: {reason}")),
                known(cutover.open.join("; ")).map(|open| format!("open then: {open}")),
            ]);
            let (at, who) = (Some(cutover.at.into()), Some(cutover.who.clone()));
            let outcome = if cutover.overridden.is_some() { "overridden" } else { "ready" }.into();
            let record = Record { kind: Kind::Cutover, at, who, subject: life.name.clone(), outcome, detail };
            export.writer.add(record, &life.reply());
        }
        export.flush().await?;
    }
    Ok(())
}

/// Each thing to remove, followed by its checks.
async fn removals(export: &mut Export<'_>) -> Result<()> {
    let (app, mut after) = (export.app, Id::NONE);
    decommission::catch_up(app).await?;
    loop {
        let histories =
            decommission::histories(&mut *app.store.read().await?, after, AT_ONCE as u32, app.clock.now()).await?;
        if histories.is_empty() {
            return Ok(());
        }
        for history in histories {
            let item = history.item.unwrap_or_default();
            after = after.max(item.id.parse()?);
            let host = item.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
            let subject = format!("{} {}{host}", item.what, item.name);
            let statements = [("attested", &item.attested), ("kept", &item.kept), ("legal hold", &item.legal_hold)];
            let statements =
                statements.map(|(what, it)| it.as_ref().map(|it| format!("{what} by {}: {}", it.by, it.text)));
            let about = [
                Some(format!("{}{}", item.status, if item.overdue { ", overdue" } else { "" })),
                known(item.jobs.join(", ")).map(|jobs| format!("of {jobs}")),
                Some(format!("due {}, owner {}", item.due, item.owner)),
                item.cause.clone(),
            ];
            let record = Record {
                kind: Kind::Item,
                at: item.since,
                who: item.by.clone(),
                subject: subject.clone(),
                outcome: item.state.clone(),
                detail: sentence(about.into_iter().chain(statements)),
            };
            export.writer.add(record, &item);
            for check in &history.checks {
                let record = Record {
                    kind: Kind::Check,
                    at: check.at,
                    who: known(check.by.clone()),
                    subject: subject.clone(),
                    outcome: check.state.clone(),
                    detail: check.cause().into(),
                };
                export.writer.add(record, &json!({ "item": item.id }));
            }
        }
        export.flush().await?;
    }
}
