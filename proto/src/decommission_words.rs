//! How checklists are spoken of, in the CLI and on pages alike.

use std::fmt;

use crate::decommission::{Item, Standby, Statement, Tally};

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {})", self.text, self.by, self.at.unwrap_or_default())
    }
}

/// Such as `3 open (1 overdue), 8 gone, 2 attested`.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |counts: &[(u64, &str)]| {
            Vec::from_iter(counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")))
                .join(", ")
        };
        let among = listed(&[(self.overdue, "overdue"), (self.disabled, "only disabled"), (self.unknown, "unknown")]);
        let rest = listed(&[(self.attested, "attested"), (self.shared, "shared"), (self.kept, "kept")]);
        let among = if among.is_empty() { among } else { format!(" ({among})") };
        write!(f, "{} open{among}, {} gone{}{rest}", self.open, self.gone, if rest.is_empty() { "" } else { ", " })
    }
}

impl fmt::Display for Standby {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whose = self.slowest.as_ref().map_or("no consumer is known".into(), |who| format!("that of {who}"));
        let cycle = format!("its cycle is {}d, {whose}", self.cycle_days);
        match self.quiet_since.zip(self.ends) {
            _ if self.over => f.write_str("over"),
            Some((since, ends)) => write!(f, "no read since {since}; over at {ends} ({cycle})"),
            None => write!(f, "the clock does not run: {}", self.obstacles.join("; ")),
        }
    }
}

impl Item {
    /// Its name, with what holds it.
    pub fn title(&self) -> String {
        match &self.place {
            Some(place) if self.what != "entry" => format!("{} ({place})", self.name),
            _ => self.name.clone(),
        }
    }

    /// What sets it apart from an item that is simply open or done.
    pub fn marks(&self) -> Vec<&str> {
        let marks = [(self.overdue, "overdue"), (self.reopened, "reopened"), (self.legal_hold.is_some(), "held")];
        let status = Some(self.status.as_str()).filter(|status| !["open", "done"].contains(status));
        marks.into_iter().filter_map(|(holds, mark)| holds.then_some(mark)).chain(status).collect()
    }

    pub fn note(&self) -> String {
        match &self.attested {
            Some(said) => said.to_string(),
            None if self.status == "shared" => format!("with {}", self.shared_with.join(", ")),
            None => self.cause().to_owned(),
        }
    }
}
