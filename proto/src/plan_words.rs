//! How the plan's messages are spoken of, in the CLI and on pages alike.

use std::fmt;

use dimout_model::duration;

use crate::plan::{Count, Disagreement, Figures, Imported, Overlap, Ranked, Slot};

impl Ranked {
    /// Such as `6 consumers × 2 + 6 (critical)`. A `?` marks what is assumed.
    fn working(&self, score: &str) -> String {
        let terms = self.terms.iter().filter(|term| term.of == score).map(|term| {
            let (label, count, weight, mark) =
                (&term.label, term.count, term.weight, if term.assumed { "?" } else { "" });
            match label.as_str() {
                "consumers" | "undocumented" | "hundred lines" if weight == 1.0 => format!("{count} {label}{mark}"),
                "consumers" | "undocumented" | "hundred lines" => format!("{count} {label}{mark} × {weight}"),
                _ => format!("{weight} ({label}{mark})"),
            }
        });
        let working = terms.collect::<Vec<_>>().join(if score == "safest" { " × " } else { " + " });
        if working.is_empty() { "nothing".to_owned() } else { working }
    }

    /// Each score with how it comes about.
    pub fn workings(&self) -> [(&'static str, String); 5] {
        [
            ("reach", format!("{} = {}", self.reach, self.working("reach"))),
            ("risk", format!("{} = {}", self.risk, self.working("risk"))),
            ("difficulty", format!("{:.1} = {}, and at least 1", self.difficulty, self.working("difficulty"))),
            ("value", format!("{:.1} = reach × risk ÷ difficulty", self.value)),
            ("safest", format!("{} = {}", self.safest, self.working("safest"))),
        ]
    }
}

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: stated {}, seen {}", self.fact, self.stated, self.seen)
    }
}

impl Overlap {
    pub fn repaid(&self) -> String {
        match self.repay_days {
            Some(0) => "nothing to repay".to_owned(),
            Some(days) => format!("{days} days at {} a day", self.saving),
            None => "never, with no saving given".to_owned(),
        }
    }
}

impl Slot {
    pub fn usual(&self) -> Option<String> {
        self.usual_seconds.map(|seconds| duration::words((seconds * 1000.0) as i64))
    }
}

impl Imported {
    pub fn summary(&self) -> String {
        let (rows, added, changes) = (self.rows, self.added.len(), self.changes.len());
        match (added + changes, self.applied) {
            (0, _) => format!("Rows read: {rows}. They change nothing."),
            (_, true) => format!("Rows read: {rows}. Jobs added: {added}. Facts changed: {changes}."),
            (_, false) => {
                format!("Rows read: {rows}. Jobs to add: {added}. Facts to change: {changes}. Nothing is changed yet.")
            }
        }
    }
}

impl Figures {
    pub fn breakdowns(&self) -> [(&'static str, String); 3] {
        let list = |counts: &[Count]| {
            counts.iter().map(|one| format!("{} {}", one.jobs, one.name)).collect::<Vec<_>>().join(", ")
        };
        [("by kind", list(&self.by_kind)), ("by stage", list(&self.by_stage)), ("by fate", list(&self.by_disposition))]
    }

    /// Each with its number, and the number of jobs of which it is not known.
    pub fn worries(&self) -> [(&'static str, u64, u64); 4] {
        let kept = self.extent.unwrap_or_default().total;
        [
            ("without an owner", self.without_owner, self.owner_unknown),
            ("without tests", self.without_tests, self.tests_unknown),
            ("undocumented dependencies", self.undocumented, self.undocumented_unknown),
            ("with personal data and no retention", kept, self.personal_data_unknown),
        ]
    }
}
