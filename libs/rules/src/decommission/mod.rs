//! What a retired job leaves behind, and when a thing counts as gone.

pub mod commands;
pub mod copies;
pub mod standby;

use std::{fmt, str::FromStr};

use dimout_model::clock::DAY;
use dimout_model::{Failure, Millis, Result};

use crate::lifecycle::words;

/// An attempt to use what is gone keeps it open for so long.
pub const ECHO: Millis = 7 * DAY;
/// The `mark` of a scheduler entry that has its file to itself, as a timer has.
pub const WHOLE_FILE: &str = "whole file";
/// The `mark` of a stored password, for whatever server it is.
pub const ANY_SERVER: &str = "*";
/// Only an action whose name begins so may be run as a check.
pub const CHECK_PREFIX: &str = "check-";
/// How an agent's cause begins when it has no way into a database, which an export may then speak for.
pub const UNREACHED: &str = "no [[database]] in this host's agent.toml reaches";

words!(Kind, "a kind of item" {
    Job = "job",
    Code = "code",
    Credential = "credential",
    Infrastructure = "infrastructure",
});

words!(
    /// From the least done to the most.
    State, "a state" {
    Present = "present",
    Disabled = "disabled",
    Unknown = "unknown",
    Gone = "gone",
    Attested = "attested",
});

words!(Status, "a status" {
    Open = "open",
    Done = "done",
    /// Something that lives on still uses it.
    Shared = "shared",
    /// A person has decided that it stays.
    Kept = "kept",
    /// Its job has been rolled back.
    Withdrawn = "withdrawn",
});

words!(
    /// Each with the fields of a probe that tell one from another.
    What, "a sort of item" {
    /// `name`, `keys` and `origins`; `place` is its program, and `database` is set for a job inside one.
    Entry = "entry",
    /// `place`.
    Script = "script",
    /// The file `name` at the head of the repository `place`.
    Repository = "repository",
    /// `name`.
    SystemAccount = "system-account",
    /// `name`, on the server of `database`.
    DatabaseAccount = "database-account",
    /// `name` at `mark`, which no sensor sees.
    Account = "account",
    /// The key `mark` that opens the account `name`.
    AuthorizedKey = "authorized-key",
    /// These three are the password of `name` for `mark`, in the file `place`.
    Pgpass = "pgpass",
    Netrc = "netrc",
    MyCnf = "my.cnf",
    /// These four are the file `place`.
    SshKey = "ssh-key",
    Keytab = "keytab",
    Certificate = "certificate",
    SecretFile = "secret-file",
    /// The output or family of outputs `place`.
    File = "file",
    /// The output `name` in `database`.
    Table = "table",
    /// The prefix `name` in an object store.
    Storage = "storage",
    /// The folder `place`, as Samba or NFS offers it.
    Share = "share",
    /// `database`.
    Database = "database",
    Licence = "licence",
    /// dimout's own.
    Agent = "agent",
    Host = "host",
    Other = "other",
});

impl What {
    pub fn kind(self) -> Kind {
        match self {
            Self::Entry => Kind::Job,
            Self::Script | Self::Repository => Kind::Code,
            _ if self <= Self::SecretFile => Kind::Credential,
            _ => Kind::Infrastructure,
        }
    }

    /// Whether an agent can look for it with no local action.
    pub fn can_be_seen(self) -> bool {
        !matches!(self, Self::Account | Self::Storage | Self::Licence | Self::Other)
    }

    pub fn is_a_path(self) -> bool {
        use What::*;
        matches!(self, Script | SshKey | Keytab | Certificate | SecretFile | File | Share)
    }

    pub fn is_output(self) -> bool {
        matches!(self, Self::File | Self::Table | Self::Storage)
    }
}

impl State {
    pub fn is_done(self) -> bool {
        self >= Self::Gone
    }

    pub fn is_there(self) -> bool {
        self <= Self::Disabled
    }
}

/// Somebody's or something's word on an item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub state: State,
    pub cause: String,
    pub by: String,
    /// For a sensor that is still watching, now.
    pub at: Millis,
}

/// `seen` is a sensor's word. `used` is the latest use of the thing, or attempt at one, since it was
/// last closed or attested.
pub fn judge(seen: Word, attested: Option<Word>, used: Option<Word>, now: Millis) -> Word {
    let word = match attested {
        Some(attested) if seen.state == State::Unknown || seen.state.is_there() && seen.at < attested.at => attested,
        _ => seen,
    };
    match (word.state, used) {
        // Nothing else would ever show that the person was wrong.
        (State::Attested, Some(used)) => used,
        (State::Gone, Some(used)) if now - used.at < ECHO => Word { state: State::Unknown, ..used },
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use super::{State::*, *};

    fn word(state: State, at: Millis) -> Word {
        Word { state, cause: String::new(), by: String::new(), at }
    }

    #[test]
    fn nothing_is_done_without_a_sighting_or_an_attestation_that_nothing_later_denies() {
        let times = [None, Some(1), Some(3)];
        for seen in [Present, Disabled, Unknown, Gone] {
            for (attested, used) in times.into_iter().flat_map(|one| times.map(|other| (one, other))) {
                let judged =
                    judge(word(seen, 2), attested.map(|at| word(Attested, at)), used.map(|at| word(Present, at)), 4);
                let is_denied = seen.is_there() && attested < Some(2);
                let is_done = used.is_none() && (seen == Gone || attested.is_some() && !is_denied);
                assert_eq!(judged.state.is_done(), is_done, "{seen} {attested:?} {used:?}");
                assert_eq!(judged.state == Gone, is_done && seen == Gone);
            }
        }
    }

    #[test]
    fn an_old_attempt_lapses_only_where_a_sensor_sees_that_the_thing_is_gone() {
        let (used, now) = (Some(word(Present, 5)), 5 + ECHO);
        assert_eq!(judge(word(Gone, now), None, used.clone(), now).state, Gone);
        assert_eq!(judge(word(Unknown, now), Some(word(Attested, 1)), used, now).state, Present);
    }
}
