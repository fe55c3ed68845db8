//! From a runbook's text to its steps, with every name looked up. Each refusal gives its line.

use dimout_model::clock::{DAY, HOUR, MINUTE};
use dimout_model::{Failure, Result};
use dimout_proto::rehearsal::Covered;
use dimout_rules::rehearsal::{Kind, Leg, in_order};
use prost::Message;
use toml::Spanned;

use super::file::{File, Manual, Text, Written, WrittenStep, text};
use super::{Runbook, Step, ids};
use crate::inventory::{Found, Sort, find};
use crate::plan::lifecycle::{self, checked_name};
use crate::store::{Db, Id, sql};

pub async fn read(db: &mut Db, name: &str, text: &str) -> Result<Runbook> {
    let file = File { name, text };
    let written = file.parse()?;
    let mut steps = written.step.iter().map(|step| shape(&file, step.get_ref())).collect::<Result<Vec<_>>>()?;
    order(&file, &written, &mut steps)?;
    if steps.iter().all(|step| step.is_forward) {
        return Err(file.wrong(0..0, "the runbook has no step on the way back"));
    }
    let claimed = file.length(&written.claimed)?.ok_or_else(|| {
        file.wrong(0..0, "the runbook does not say how long it takes").hint("add claimed = \"1h\" above the steps")
    })?;
    let (title, jobs) = subject(db, &file, &written).await?;
    let copy = match &written.copy {
        Some(copy) => Some(checked_name(copy.get_ref(), "a copy").map_err(|it| file.at(copy.span(), it))?.to_owned()),
        None => None,
    };
    let mut runbook = Runbook { jobs, claimed, copy, ..Runbook::default() };
    for (step, written) in steps.iter_mut().zip(&written.step) {
        look_up(db, &file, &runbook, written.get_ref(), step).await?;
    }
    let meaning = Runbook {
        jobs: runbook.jobs.iter().map(|job| Covered { id: job.id.clone(), name: String::new() }).collect(),
        steps: steps.iter().map(|step| Step { line: 0, action_line: 0, ..step.clone() }).collect(),
        ..runbook.clone()
    };
    runbook.id = Id::of("runbook", Id::NONE, &[&meaning.encode_to_vec()]).0;
    Ok(Runbook { name: title, file: name.into(), text: text.into(), steps, ..runbook })
}

async fn subject(db: &mut Db, file: &File<'_>, written: &Written) -> Result<(String, Vec<Covered>)> {
    let (names, place): (Vec<String>, _) = match (&written.job, &written.wave) {
        (Some(jobs), None) => (jobs.get_ref().names().map(Into::into).collect(), jobs.span()),
        (None, Some(wave)) => (vec![format!("wave:{}", wave.get_ref())], wave.span()),
        _ => {
            return Err(file
                .wrong(0..0, "a runbook has either job or wave")
                .hint("put job = \"NAME\" above the steps"));
        }
    };
    let (mut titles, mut jobs) = (Vec::new(), Vec::new());
    for name in names {
        let selection = lifecycle::select(db, &name).await.map_err(|failure| file.at(place.clone(), failure))?;
        titles.push(selection.name);
        jobs.extend(selection.jobs);
    }
    let lives = lifecycle::load(db, &jobs.into_iter().collect()).await?;
    if lives.is_empty() {
        return Err(file.wrong(place, "the runbook covers no job"));
    }
    Ok((
        titles.join(", "),
        lives.into_iter().map(|life| Covered { id: life.id.to_string(), name: life.name }).collect(),
    ))
}

/// All that needs no inventory.
fn shape(file: &File<'_>, written: &WrittenStep) -> Result<Step> {
    let (kind, place) = (file.kind(written)?, written.name.span());
    let name = checked_name(written.name.get_ref(), "a step").map_err(|failure| file.at(place.clone(), failure))?;
    let lacks = |key: &str| file.wrong(place.clone(), format!("the step \"{name}\" needs {key}"));
    let is_check = matches!(kind, Kind::Fresh | Kind::Reconciles | Kind::SignsIn | Kind::Seen)
        || written.check.as_ref().is_some_and(|check| *check.get_ref());
    let undo_place = written.undo.as_ref().map_or(place.clone(), Spanned::span);
    let undo = match (kind, text(&written.undo)) {
        (Kind::Action, "") if !is_check => {
            return Err(file
                .wrong(place, format!("the step \"{name}\" changes something and has no undo"))
                .hint("name the action that goes forward again, or say check = true if it changes nothing"));
        }
        (Kind::Resume, "" | "pause") => "pause",
        (Kind::Pause, "" | "resume") => "resume",
        (Kind::Resume | Kind::Pause, _) => {
            return Err(file.wrong(undo_place, "resume and pause are each other's undo").hint("leave undo out"));
        }
        (_, undo) if is_check && !undo.is_empty() => return Err(file.wrong(undo_place, "a check has nothing to undo")),
        (_, undo) => undo,
    };
    let is_forward = match &written.leg {
        Some(leg) if !is_check => return Err(file.wrong(leg.span(), "only a check belongs to one leg")),
        Some(leg) => leg.get_ref().parse::<Leg>().map_err(|failure| file.at(leg.span(), failure))? == Leg::Forward,
        None => false,
    };
    match kind {
        Kind::Action if text(&written.action).is_empty() => return Err(lacks("the name of its action")),
        Kind::Action if written.host.is_none() => return Err(lacks("a host")),
        Kind::Fresh if written.output.is_none() => return Err(lacks("an output")),
        Kind::Seen if text(&written.consumer).is_empty() => return Err(lacks("a consumer")),
        Kind::Seen if is_forward && written.output.is_none() => return Err(lacks("the new output that is to be read")),
        _ => {}
    }
    let action = match written.manual.as_ref().map(Spanned::get_ref) {
        Some(Manual::Words(words)) => words.trim(),
        _ => text(&written.action),
    };
    let is_slow = matches!(kind, Kind::Manual | Kind::Seen | Kind::Run | Kind::Backfill | Kind::Reconciles);
    Ok(Step {
        name: name.into(),
        line: file.line(place.clone()),
        action_line: file.line(written.action.as_ref().map_or(place.clone(), Spanned::span)),
        kind: kind.word().into(),
        action: action.into(),
        undo: undo.into(),
        timeout: file.length(&written.timeout)?.unwrap_or(if is_slow { HOUR } else { 10 * MINUTE }),
        covers: written.covers.iter().flat_map(|list| list.get_ref().names()).map(Into::into).collect(),
        subject: text(&written.consumer).into(),
        detail: [&written.account, &written.column, &written.pair].map(text).concat(),
        within: file.length(&written.within)?.unwrap_or(DAY),
        is_check,
        is_forward,
        ..Step::default()
    })
}

fn order(file: &File<'_>, written: &Written, steps: &mut [Step]) -> Result<()> {
    let plain = |name: &str| name.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    let names: Vec<_> = steps.iter().map(|step| plain(&step.name)).collect();
    let index_of = |name: &str| {
        let name = plain(name);
        names.iter().position(|known| *known == name)
    };
    for (index, (step, written)) in steps.iter_mut().zip(&written.step).enumerate() {
        let written = written.get_ref();
        if index_of(&step.name) != Some(index) {
            return Err(file.wrong(written.name.span(), format!("two steps are called \"{}\"", step.name)));
        }
        let Some(after) = &written.after else {
            step.after.extend((index as u32).checked_sub(1));
            continue;
        };
        for name in after.get_ref().names() {
            let unknown = || {
                file.wrong(after.span(), format!("no step is called \"{name}\"")).hint("copy the name from that step")
            };
            step.after.push(index_of(name).ok_or_else(unknown)? as u32);
        }
    }
    let Err(cycle) = in_order(&steps.iter().map(Step::for_rules).collect::<Vec<_>>()) else { return Ok(()) };
    let place = cycle.iter().find_map(|step| written.step[*step].get_ref().after.as_ref()).map_or(0..0, Spanned::span);
    let names: Vec<_> = cycle.iter().chain(cycle.first()).map(|step| format!("\"{}\"", steps[*step].name)).collect();
    Err(file
        .wrong(place, format!("these steps form a cycle: {}", names.join(" is after ")))
        .hint("a step with no after follows the one before it; after = [] starts one at once"))
}

async fn found(db: &mut Db, file: &File<'_>, name: &Option<Text>, sorts: &[Sort]) -> Result<Option<Found>> {
    let Some(name) = name else { return Ok(None) };
    find(db, name.get_ref(), sorts).await.map(Some).map_err(|failure| file.at(name.span(), failure))
}

async fn look_up(
    db: &mut Db,
    file: &File<'_>,
    runbook: &Runbook,
    written: &WrittenStep,
    step: &mut Step,
) -> Result<()> {
    let (kind, place) = (step.does(), written.name.span());
    let named_host = found(db, file, &written.host, &[Sort::Host]).await?.map(|host| host.id);
    let mut own_host = None;
    if let Some(output) = found(db, file, &written.output, &[Sort::File, Sort::Table]).await? {
        step.output = output.id.0;
        if kind == Kind::Fresh && output.sort == Sort::Table && step.detail.is_empty() {
            return Err(file.wrong(place, format!("name the column that says how fresh {} is", output.name)));
        } else if kind == Kind::Fresh {
            // Another host may well reach the same database or share.
            (step.subject, own_host) = (output.name, named_host.or(Some(output.host)));
        }
    }
    if !matches!(kind, Kind::Action | Kind::Manual | Kind::Fresh | Kind::Seen) {
        let job = match (found(db, file, &written.job, &[Sort::Job]).await?, &runbook.jobs[..]) {
            (Some(job), _) => job,
            (None, [only]) => find(db, &only.id, &[Sort::Job]).await?,
            (None, _) => {
                return Err(file.wrong(place, "the runbook covers several jobs: say which with job = \"NAME\""));
            }
        };
        if runbook.copy.is_some() && !step.is_check && ids(&runbook.jobs).any(|real| real == job.id) {
            return Err(file
                .wrong(place, format!("a runbook for a copy must not {kind} the real {}", job.name))
                .hint("name its copy with job = \"HOST:NAME\""));
        }
        own_host = Some(job.host);
        if kind == Kind::Reconciles {
            let terms = crate::shadow::load(db, job.id, 0).await?.pairs.into_iter().map(|pair| pair.terms);
            let mut terms = terms.filter(|terms| step.detail.is_empty() || terms.pair == step.detail);
            let comparing = terms.next().filter(|terms| !terms.host.is_empty()).map(|terms| Id::host(&terms.host));
            own_host = named_host.or(comparing).or(own_host);
        }
        (step.job, step.subject) = (job.id.0, job.name);
    }
    let Some(host) = own_host.or(named_host).filter(|_| kind != Kind::Manual) else { return Ok(()) };
    let place = written.host.as_ref().map_or(place, Spanned::span);
    let query = "SELECT name FROM hosts WHERE id = $1 AND joined IS NOT NULL AND revoked IS NULL";
    let Some(name) = sql!(query, host).column::<String>(db).await?.pop() else {
        let failure = Failure::refused(format!("the host of the step \"{}\" has no agent", step.name));
        return Err(file.at(place, failure).hint("join one with `dimout hosts invite`, or make the step manual"));
    };
    if named_host.is_some_and(|named| named != host) {
        return Err(file.wrong(place, format!("{} is on {name}", step.subject)).hint("leave host out"));
    }
    (step.host, step.host_name) = (host.0, name);
    Ok(())
}
