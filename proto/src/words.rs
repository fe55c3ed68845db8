//! How messages are spoken of, in the CLI, on pages and in notices alike.

use std::fmt;

use dimout_model::{Millis, duration};

use crate::access::Operator;
use crate::brownout::Window;
use crate::inventory::Consumer;

/// Such as `bi@192.0.2.7 (Tableau)` or `etl@etl01 (psql, job nightly.sh)`.
impl fmt::Display for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, program)) = self.name.as_ref().zip(self.program.as_ref()).filter(|_| self.is_document()) {
            return write!(f, "{name} ({program})");
        }
        let from = self.host.as_ref().or(self.client.as_ref()).map(|from| format!("@{from}")).unwrap_or_default();
        let account = format!("{}{from}", self.user.as_deref().unwrap_or("somebody"));
        let jobs = self.job.iter().chain(&self.other_jobs).map(|job| format!("job {job}"));
        let (name, account) = self.name.clone().map_or((account.clone(), None), |name| (name, Some(account)));
        let notes: Vec<_> =
            account.into_iter().chain(self.program.clone()).chain(jobs).chain(self.set_aside.clone()).collect();
        if notes.is_empty() { f.write_str(&name) } else { write!(f, "{name} ({})", notes.join(", ")) }
    }
}

impl Consumer {
    /// A workbook or report, known by what it holds and not by any read.
    pub fn is_document(&self) -> bool {
        self.job_id.as_ref() == Some(&self.id)
    }
}

impl Window {
    pub fn is_open(&self) -> bool {
        !["done", "aborted", "failed", "missed", "cancelled"].contains(&self.state.as_str())
    }

    pub fn length(&self) -> Millis {
        self.ends.unwrap_or_default().millis - self.starts.unwrap_or_default().millis
    }

    pub fn enforced(&self) -> Option<String> {
        self.enforced_seconds.map(|seconds| duration::words((seconds * 1000.0) as Millis))
    }

    /// Such as `3, 1 new`.
    pub fn refused_in_brief(&self) -> Option<String> {
        let Some(refused) = &self.refused else { return self.enforced_seconds.map(|_| "cannot be seen".into()) };
        Some(match refused.list.iter().filter(|one| one.new).count() {
            _ if refused.list.is_empty() => "nobody".into(),
            0 => refused.list.len().to_string(),
            new => format!("{}, {new} new", refused.list.len()),
        })
    }
}

impl crate::discovery::Affected {
    /// Its kind, with a workbook or a procedure called so and not a job.
    pub fn what(&self) -> &str {
        self.job_kind.as_deref().filter(|kind| !matches!(*kind, "cron" | "gui")).unwrap_or(&self.kind)
    }
}

impl crate::inventory::Scheduled {
    /// Each label with its lines, but for those that have none.
    pub fn facts(&self) -> Vec<(&'static str, Vec<String>)> {
        let zone = self.zone.as_ref().map(|zone| format!(" ({zone})")).unwrap_or_default();
        let missing = self.missing_calendars.iter().map(|name| format!("{name}, so its next runs are not known"));
        let facts = [
            ("Runs", self.schedule.iter().map(|words| format!("{words}{zone}")).collect()),
            ("Missing calendar", missing.collect()),
            ("Waits until", self.triggers.clone()),
            ("Sets", self.sets.clone()),
            ("Part of", self.group.iter().cloned().collect()),
            ("Connections", self.connections.clone()),
            ("Macros", self.macros.clone()),
        ];
        facts.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
    }
}

impl crate::inventory::Job {
    /// For a workbook.
    pub fn rules_and_decisions(&self) -> Option<String> {
        Some(format!("{} formulas, {} values typed over or among them", self.formulas?, self.typed_values?))
    }
}

impl Operator {
    pub fn way_in(&self) -> &'static str {
        match (self.sso, self.lapses) {
            (true, Some(_)) => "single sign-on, with a role by claim",
            (true, None) => "single sign-on",
            (false, _) => "link or identity file",
        }
    }
}
