//! A first runbook, from what the inventory knows. What dimout cannot do by itself is left to a person.

use std::collections::BTreeSet;

use dimout_model::clock::{DAY, HOUR};
use dimout_model::{Millis, Result};
use dimout_proto::rehearsal::{DraftRequest, Drafted};
use dimout_rules::rehearsal::Kind;

use super::checks::old_job;
use super::runbook::Step;
use super::{readers, work};
use crate::access::{Caller, Role};
use crate::inventory::jobs::{self, Job};
use crate::inventory::{Sort, Use, find};
use crate::plan::lifecycle;
use crate::store::{Db, Id};
use crate::{App, hosts};

#[derive(Default)]
struct Draft {
    text: String,
    names: BTreeSet<String>,
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn list(names: &[String]) -> String {
    toml::Value::from(names.to_vec()).to_string()
}

impl Draft {
    fn comment(&mut self, text: &str) {
        self.text += &format!("\n# {}", text.replace(char::is_control, " "));
    }

    /// Gives its name, made short and unique. Values are TOML already.
    fn step(&mut self, name: &str, keys: &[(&str, String)]) -> String {
        let name = name[..name.floor_char_boundary(190)].replace(char::is_control, " ");
        let numbered = (2..).map(|number| format!("{name} ({number})"));
        let name = [name.clone()]
            .into_iter()
            .chain(numbered)
            .find(|it| self.names.insert(it.to_lowercase()))
            .unwrap_or_default();
        self.text += &format!("\n[[step]]\nname = {}\n", quoted(&name));
        self.text.extend(keys.iter().map(|(key, value)| format!("{key} = {value}\n")));
        name
    }
}

pub async fn draft(app: &App, caller: &Caller, request: DraftRequest) -> Result<Drafted> {
    caller.operator(Role::Viewer)?;
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let selection = lifecycle::select(db, &request.name).await?;
    let jobs = jobs::load(db, &selection.pick()).await?;
    let subject = match (selection.wave, jobs.first()) {
        (None, Some(job)) => format!("job = {}", quoted(&name_of(db, job.id, &job.name, &[Sort::Job]).await)),
        _ => format!("wave = {}", quoted(&selection.name)),
    };
    let head =
        "# The way back to the old job, drafted from the inventory. `dimout rehearsal check FILE` says what it lacks.";
    let mut draft = Draft { text: format!("{head}\n{subject}\nclaimed = \"1h\"\n"), ..Draft::default() };
    let mut restarted = Vec::new();
    for job in &jobs {
        restarted.push(restart(db, &mut draft, job, now).await?);
    }
    for reader in readers::of(db, &jobs, now).await? {
        let (label, name) = (&reader.label, &reader.names[0]);
        let outputs = reader.outputs.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        let host = reader.host.as_ref().map(|host| format!("host = {}, ", quoted(host))).unwrap_or_default();
        draft.comment(&format!("To have an agent do this, give {host}action and undo in place of manual and undo."));
        let keys = [
            ("manual", quoted(&format!("Point it at {outputs}"))),
            ("undo", quoted("Point it at the replacement's output")),
            ("covers", list(std::slice::from_ref(name))),
            ("after", list(&restarted)),
        ];
        draft.step(&format!("Point {label} back"), &keys);
        draft.step(&format!("See {label} read"), &[("builtin", quoted("seen")), ("consumer", quoted(name))]);
    }
    Ok(Drafted { runbook: draft.text })
}

/// Its name where that picks it out, and otherwise its id.
async fn name_of(db: &mut Db, id: Id, name: &str, sorts: &[Sort]) -> String {
    if find(db, name, sorts).await.is_ok_and(|found| found.id == id) { name.into() } else { id.to_string() }
}

/// The steps that bring one job back. Gives the name of the last.
async fn restart(db: &mut Db, draft: &mut Draft, job: &Job, now: Millis) -> Result<String> {
    let (name, start) = (&job.name, ("after", "[]".to_owned()));
    let with_agent = async |db: &mut Db, host: Id| {
        let hosts = hosts::load(db, &[host].into_iter().collect(), now).await?;
        Result::<bool>::Ok(hosts.iter().any(|host| ["reporting", "away"].contains(&host.state.as_str())))
    };
    if !with_agent(db, job.host).await? || work::sign_in(job, "").is_err() {
        let keys = [("manual", quoted("Enable it in its scheduler")), ("undo", quoted("Disable it again")), start];
        return Ok(draft.step(&format!("Restart {name}"), &keys));
    }
    let own = ("job", quoted(&name_of(db, job.id, name, &[Sort::Job]).await));
    let builtin = |kind: Kind| ("builtin", quoted(kind.word()));
    let mut first = vec![start];
    if job
        .declared()
        .flat_map(|declared| &declared.credentials)
        .any(|it| ["pgpass", "my.cnf"].contains(&it.kind.as_str()))
    {
        draft.step(&format!("{name} still signs in"), &[builtin(Kind::SignsIn), own.clone(), first.remove(0)]);
    }
    draft.step(&format!("Resume {name}"), &[vec![builtin(Kind::Resume), own.clone()], first].concat());
    let backfill = Step { kind: Kind::Backfill.word().into(), job: job.id.0, ..Step::default() };
    let keys = match old_job::danger(db, &backfill, now).await? {
        Some(danger) => {
            draft.comment(&format!("{danger}; {}", danger.hint.clone().unwrap_or_default()));
            vec![("manual", quoted("Produce the outputs of the runs that it has missed"))]
        }
        None => vec![builtin(Kind::Backfill), own],
    };
    let mut last = draft.step(&format!("Catch {name} up"), &keys);

    let mut always_on = jobs::load(db, &[job.id].into_iter().collect()).await?.pop().unwrap_or_default();
    work::as_if_enabled(&mut always_on);
    let longest = always_on.firings(now, 40).windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(DAY);
    let within = quoted(&format!("{}h", (longest / HOUR + 2).min(366 * 24)));
    for tie in job.ties.iter().filter(|tie| tie.how == Use::Writes && tie.kind == "file" && tie.observed) {
        let Some(dataset) = tie.dataset.filter(|_| tie.host == job.host) else { continue };
        let output = quoted(&name_of(db, dataset, &tie.name, &[Sort::File, Sort::Table]).await);
        let keys = [builtin(Kind::Fresh), ("output", output), ("within", within.clone())];
        last = draft.step(&format!("{} is fresh", tie.name), &keys);
    }
    Ok(last)
}
