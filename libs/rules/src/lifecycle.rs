//! The life of a job: its stages, its disposition, and which step may follow which.

use std::{fmt, str::FromStr};

use dimout_model::{Failure, Result};

/// An enum whose values are words on the wire and in the store.
macro_rules! words {
    ($(#[$about:meta])* $name:ident, $noun:literal { $($(#[$help:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$help])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.word())
            }
        }

        impl FromStr for $name {
            type Err = Failure;

            fn from_str(text: &str) -> Result<Self> {
                let letters = |text: &str| text.to_lowercase().replace(['-', '_', ' '], "");
                Self::ALL.iter().copied().find(|one| letters(one.word()) == letters(text)).ok_or_else(|| {
                    Failure::invalid(format!("\"{text}\" is not {}", $noun)).hint(format!("use one of {}", [$($word),*].join(", ")))
                })
            }
        }
    };
}

pub(crate) use words;

words!(Stage, "a stage" {
    Discovered = "discovered",
    Planned = "planned",
    Shadowing = "shadowing",
    Ready = "ready",
    CutOver = "cut-over",
    Standby = "standby",
    Decommissioning = "decommissioning",
    Gone = "gone",
});

words!(Disposition, "a disposition" {
    Rebuild = "rebuild",
    Absorb = "absorb",
    Delete = "delete",
    Leave = "leave",
});

words!(
    /// What a step rests on.
    Basis, "a basis" {
    /// A person's decision, which is all that some steps need.
    Decided = "decided",
    /// dimout has checked the stage's own rule, such as readiness.
    Evidence = "evidence",
    /// A person's word for what dimout did not see.
    Attested = "attested",
});

impl Disposition {
    /// The stages that a job passes through.
    pub fn road(self) -> &'static [Stage] {
        use Stage::*;
        match self {
            Self::Rebuild | Self::Absorb => Stage::ALL,
            Self::Delete => &[Discovered, Planned, Standby, Decommissioning, Gone],
            Self::Leave => &[Discovered],
        }
    }
}

/// Where a job stands.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub stage: Stage,
    pub disposition: Option<Disposition>,
    pub has_replacement: bool,
    /// A scheduler still has an entry for it, enabled or not.
    pub still_defined: bool,
}

impl Standing {
    /// With no disposition yet, the longest.
    pub fn road(&self) -> &'static [Stage] {
        self.disposition.map_or(Stage::ALL, Disposition::road)
    }

    pub fn next(&self) -> Option<Stage> {
        self.road().iter().copied().find(|stage| *stage > self.stage)
    }

    /// What stands in the way of a step to `to`. Going back is always possible.
    pub fn missing(&self, to: Stage, basis: Basis) -> Vec<String> {
        if let Some(disposition) = self.disposition.filter(|_| !self.road().contains(&to)) {
            return vec![format!("its disposition is {disposition}, which never leads to {to}")];
        }
        let mut missing = Vec::new();
        if to <= self.stage {
            return missing;
        }
        if to == Stage::Gone && self.still_defined {
            missing.push("its scheduler still has an entry for it".to_owned());
        }
        // A job that was under way before dimout came is entered where it is, once.
        if basis == Basis::Attested && self.stage <= Stage::Planned && to > Stage::Planned {
            return missing;
        }
        if self.stage <= Stage::Planned && self.disposition.is_none() {
            missing.push("it has no disposition".to_owned());
        }
        let passes_shadowing = self.stage < Stage::Shadowing && to >= Stage::Shadowing;
        if passes_shadowing && self.road().contains(&Stage::Shadowing) && !self.has_replacement {
            missing.push("no replacement is named".to_owned());
        }
        let skipped = self.road().iter().filter(|stage| self.stage < **stage && **stage < to);
        // An override does not make a job ready.
        let skipped = skipped.filter(|stage| basis != Basis::Attested || **stage != Stage::Ready);
        let skipped: Vec<_> = skipped.map(|stage| stage.word()).collect();
        if !skipped.is_empty() {
            missing.push(format!("it has not been through {}", skipped.join(", ")));
        }
        match to {
            _ if basis != Basis::Decided => {}
            Stage::Ready | Stage::CutOver => missing.push(format!("{to} rests on evidence: see `dimout readiness`")),
            Stage::Decommissioning | Stage::Gone => {
                missing.push(format!("{to} rests on evidence, or else on a person's attestation"))
            }
            _ => {}
        }
        missing
    }
}

#[cfg(test)]
mod tests {
    use super::{Basis::*, Disposition::*, Stage::*, *};

    fn at(stage: Stage, disposition: Option<Disposition>) -> Standing {
        Standing { stage, disposition, has_replacement: true, still_defined: false }
    }

    #[test]
    fn only_the_next_stage_of_its_road_lies_open() {
        for &disposition in Disposition::ALL {
            for &from in disposition.road() {
                let standing = at(from, Some(disposition));
                let open = Stage::ALL.iter().filter(|to| **to > from && standing.missing(**to, Evidence).is_empty());
                assert_eq!(open.copied().collect::<Vec<_>>(), Vec::from_iter(standing.next()), "{disposition} {from}");
            }
        }
        assert_eq!(at(Planned, Some(Delete)).next(), Some(Standby));
    }

    #[test]
    fn a_refusal_lists_all_that_is_missing() {
        assert_eq!(
            Standing { has_replacement: false, ..at(Discovered, None) }.missing(Ready, Decided),
            [
                "it has no disposition",
                "no replacement is named",
                "it has not been through planned, shadowing",
                "ready rests on evidence: see `dimout readiness`"
            ]
        );
    }

    #[test]
    fn an_attestation_enters_a_job_once_and_cannot_deny_what_is_seen() {
        assert!(at(Discovered, None).missing(Standby, Attested).is_empty());
        assert_eq!(at(Shadowing, None).missing(Standby, Attested), ["it has not been through cut-over"]);
        assert_eq!(Standing { still_defined: true, ..at(Discovered, None) }.missing(Gone, Attested).len(), 1);
        assert_eq!("Cut over".parse(), Ok(CutOver));
    }
}
