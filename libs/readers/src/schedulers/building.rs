//! What the readers of schedulers with named jobs build a [`Job`] from.

use std::sync::LazyLock;

use dimout_model::findings::trigger::On;
use dimout_model::findings::{Credential, DatasetKind, DatasetRef, Declared, Definition, OwnerHint, Step, Trigger};
use dimout_model::{Failure, command, mask};
use jiff::tz::TimeZone;
use regex::Regex;

use super::{Job, Table};
use crate::scripts::{Action, label, unnested};

impl Job {
    /// An enabled job that does nothing yet. `identity` is unique among the scheduler's jobs.
    pub(crate) fn named(scheduler: &str, identity: &str, name: &str, user: &str) -> Self {
        let definition = Definition {
            key: format!("{scheduler}:{identity}"),
            name: name.to_owned(),
            kind: "cron".to_owned(),
            scheduler: scheduler.to_owned(),
            user: user.to_owned(),
            enabled: true,
            ..Definition::default()
        };
        Self { definition, ..Self::default() }
    }

    /// A command line for a shell or for Windows, whichever it looks like.
    pub(super) fn run(&mut self, line: &str) {
        if is_for_windows(line) {
            return self.run_on_windows(line);
        }
        self.show(&mask::command(line));
        self.definition.work = command::work(&self.definition.user, "", line);
        self.actions.push(Action::Shell(line.to_owned()));
    }

    pub(super) fn run_on_windows(&mut self, line: &str) {
        let lines = line.lines().filter(|line| !line.trim().is_empty());
        lines.for_each(|line| self.show(&mask::windows(&unnested(line))));
        self.actions.push(Action::Batch(line.to_owned()));
    }

    /// Adds to the command that users see.
    pub(super) fn show(&mut self, masked: &str) {
        let shown = &mut self.definition.command;
        *shown += if shown.is_empty() { "" } else { "; " };
        *shown += masked;
    }

    pub(super) fn schedule(&mut self, schedule: impl ToString) {
        let (all, one) = (&mut self.definition.schedule, schedule.to_string());
        if !all.split("; ").any(|known| known == one) {
            *all += if all.is_empty() { "" } else { "; " };
            *all += &one;
        }
    }

    pub(super) fn trigger(&mut self, on: On, outcome: &str) {
        let trigger = Trigger { on: Some(on), outcome: outcome.to_owned() };
        if !self.definition.triggers.contains(&trigger) {
            self.definition.triggers.push(trigger);
        }
    }

    pub(super) fn event(&mut self, words: &str) {
        self.trigger(On::Event(words.to_owned()), "");
    }

    /// `path` may have wildcards and variables.
    pub(super) fn watch(&mut self, path: &str) {
        static VARYING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:[*?]|\$+\{?\w+\}?|%\w+%)+").expect("a fixed pattern"));
        match VARYING.replace_all(path.trim_matches('"'), "{name}") {
            path if path.is_empty() || path.starts_with('{') => self.event("a file arrives, at a path set at run time"),
            path => self.trigger(On::Arrival(DatasetRef::file(path.as_bytes())), ""),
        }
    }

    /// Takes what following it has found. The files of a job that runs elsewhere lie there.
    pub fn declare(&mut self, declared: Option<Declared>) {
        let of = &mut self.definition;
        of.declared = declared;
        if of.machine.is_empty() {
            return;
        }
        of.work.clear();
        let named = of.declared.iter_mut().flat_map(|it| [&mut it.reads, &mut it.writes, &mut it.named, &mut it.flags]);
        let watched = of.triggers.iter_mut().filter_map(|trigger| match &mut trigger.on {
            Some(On::Arrival(file)) => Some(file),
            _ => None,
        });
        let is_local = |it: &&mut DatasetRef| {
            it.kind() == DatasetKind::File && it.host.is_empty() && !it.name.starts_with(b"\\\\")
        };
        named.flatten().chain(watched).filter(is_local).for_each(|file| file.host.clone_from(&of.machine));
    }

    /// What is known before it is followed.
    pub(super) fn given(&mut self) -> &mut Declared {
        self.definition.declared.get_or_insert_default()
    }

    pub(super) fn step(&mut self, name: &str, kind: &str) {
        self.given().steps.push(Step { name: label(name), kind: label(kind), enabled: true });
    }

    /// Some of what it does cannot be looked into.
    pub(super) fn unresolved(&mut self, why: impl Into<String>) {
        self.given().unresolved.push(why.into());
    }

    pub(super) fn owner(&mut self, owner: &str, from: &str) {
        if !owner.is_empty() {
            self.given().owner_hints.push(OwnerHint { owner: owner.to_owned(), from: from.to_owned() });
        }
    }

    /// A credential that the scheduler keeps for it.
    pub(super) fn credential(&mut self, kind: &str, account: &str) {
        let (kind, account, place) = (kind.to_owned(), account.to_owned(), self.definition.scheduler.clone());
        self.given().credentials.push(Credential { kind, account, place, ..Credential::default() });
    }

    /// A scheduler's own machine goes by no name.
    pub(super) fn runs_on(&mut self, machine: &str) {
        if mask::is_name(machine) && !machine.eq_ignore_ascii_case("localhost") {
            self.definition.machine = machine.to_owned();
        }
    }
}

impl Table {
    pub fn new(origin: &str, format: &'static str) -> Self {
        Self { origin: origin.to_owned(), format, ..Self::default() }
    }

    pub(super) fn about(&mut self, job: &Job, what: impl std::fmt::Display, hint: &str) {
        self.problem(job.definition.line, Failure::invalid(format!("{} {what}", job.definition.name)).hint(hint));
    }

    /// Adds the job, and a problem if its schedule is not all known.
    pub(super) fn add(&mut self, job: Job) {
        if job.definition.schedule.contains("unknown days") {
            let hint = "look up its next runs in the scheduler itself";
            self.about(&job, "has a schedule whose days dimout cannot work out", hint);
        }
        self.jobs.push(job);
    }

    /// `name` is an IANA name, or else a problem.
    pub(super) fn zone(&mut self, job: &mut Job, name: &str) {
        match TimeZone::get(name) {
            _ if name.is_empty() => {}
            Ok(zone) => job.definition.zone = zone.iana_name().unwrap_or(name).to_owned(),
            Err(_) => {
                let name = if mask::is_name(&name.replace(['/', '+'], "")) { name } else { mask::HIDDEN };
                let what = format!("has the time zone {name}, which is no IANA name, so the host's is used");
                self.about(job, what, "check its next runs in the scheduler itself");
            }
        }
    }
}

pub(super) fn is_for_windows(line: &str) -> bool {
    static WINDOWS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?i)^\s*"?(?:[a-z]:\\|\\\\|%\w+%|[^\s/]*\.(?:exe|bat|cmd)\b|(?:cmd|powershell|dtexec)\s)|\s"?[a-z]:\\"#,
        )
        .expect("a fixed pattern")
    });
    WINDOWS.is_match(line)
}

/// A weekday by its English name, or the first two letters or more of that.
pub(crate) fn weekday(name: &str) -> Option<jiff::civil::Weekday> {
    let names = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
    jiff::civil::Weekday::from_sunday_zero_offset(place_among(&names, name, 2)?).ok()
}

pub(super) const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// From 1, by its English name or the first three letters or more of that.
pub(super) fn month(name: &str) -> Option<i8> {
    place_among(&MONTHS, name, 3).map(|place| place + 1)
}

fn place_among(names: &[&str], start: &str, least: usize) -> Option<i8> {
    let start = start.trim().to_ascii_lowercase();
    names.iter().position(|name| start.len() >= least && name.starts_with(&start)).map(|place| place as i8)
}

/// The weekdays of a set of bits that has Sunday first, as Microsoft's products keep them.
pub(super) fn weekdays_of(bits: u32) -> dimout_model::schedule::Days {
    let days = (0..7).filter(|day| bits >> day & 1 == 1);
    dimout_model::schedule::Days::weekdays(
        days.filter_map(|day| jiff::civil::Weekday::from_sunday_zero_offset(day).ok()),
    )
}
