//! A runbook as it is written, with the place of every value.

use std::ops::Range;

use dimout_model::{Failure, Millis, Result, duration};
use dimout_rules::rehearsal::Kind;
use serde::Deserialize;
use toml::Spanned;

const LARGEST: usize = 1 << 20;
const MOST_STEPS: usize = 500;

pub type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Written {
    #[serde(alias = "jobs")]
    pub job: Option<Spanned<List>>,
    pub wave: Option<Text>,
    pub claimed: Option<Text>,
    pub copy: Option<Text>,
    #[serde(default)]
    pub step: Vec<Spanned<WrittenStep>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenStep {
    pub name: Text,
    pub action: Option<Text>,
    pub builtin: Option<Text>,
    pub manual: Option<Spanned<Manual>>,
    pub host: Option<Text>,
    pub undo: Option<Text>,
    pub timeout: Option<Text>,
    pub after: Option<Spanned<List>>,
    pub covers: Option<Spanned<List>>,
    pub check: Option<Spanned<bool>>,
    pub leg: Option<Text>,
    pub job: Option<Text>,
    pub output: Option<Text>,
    pub consumer: Option<Text>,
    pub account: Option<Text>,
    pub column: Option<Text>,
    pub within: Option<Text>,
    pub pair: Option<Text>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a name in quotes, or a list of them")]
pub enum List {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected true, or what the person is to do")]
pub enum Manual {
    Flag(bool),
    Words(String),
}

impl List {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Many(names) => names,
        };
        names.iter().map(|name| name.trim())
    }
}

pub fn text(value: &Option<Text>) -> &str {
    value.as_ref().map_or("", |value| value.get_ref().trim())
}

pub struct File<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl File<'_> {
    pub fn parse(&self) -> Result<Written> {
        if self.text.len() > LARGEST {
            return Err(Failure::invalid(format!("{} is over 1 MB, which no runbook is", self.name)));
        }
        let written: Written = toml::from_str(self.text).map_err(|error| {
            let message = error.message().trim().replace("unknown field", "unknown key");
            self.wrong(error.span().unwrap_or(0..0), message.replace("missing field", "missing key"))
                .hint("docs/rehearsals.md lists the keys, and `dimout rehearsal draft JOB` writes an example")
        })?;
        match written.step.get(MOST_STEPS) {
            Some(step) => Err(self.wrong(step.span(), format!("a runbook has at most {MOST_STEPS} steps"))),
            None if written.step.is_empty() => {
                Err(self.wrong(0..0, "the runbook has no steps").hint("begin each with a line [[step]]"))
            }
            None => Ok(written),
        }
    }

    pub fn line(&self, place: Range<usize>) -> u32 {
        self.text.bytes().take(place.start).filter(|byte| *byte == b'\n').count() as u32 + 1
    }

    pub fn wrong(&self, place: Range<usize>, message: impl std::fmt::Display) -> Failure {
        self.at(place, Failure::invalid(message))
    }

    pub fn at(&self, place: Range<usize>, failure: Failure) -> Failure {
        Failure { message: format!("{}:{}: {}", self.name, self.line(place), failure.message), ..failure }
    }

    pub fn length(&self, value: &Option<Text>) -> Result<Option<Millis>> {
        let Some(value) = value else { return Ok(None) };
        match duration::parse(value.get_ref()).map_err(|failure| self.at(value.span(), failure))? {
            length @ 1..=LONGEST => Ok(Some(length)),
            _ => Err(self.wrong(value.span(), "a length of time here is above 0 and at most 366d")),
        }
    }

    /// The step's kind, once it is sure that all its keys suit that.
    pub fn kind(&self, step: &WrittenStep) -> Result<Kind> {
        let is_manual =
            step.manual.as_ref().is_some_and(|manual| !matches!(manual.get_ref(), self::Manual::Flag(false)));
        let kind = match (&step.builtin, step.action.is_some(), is_manual) {
            (Some(builtin), _, false) => self.builtin(builtin)?,
            (None, true, false) => Kind::Action,
            (None, false, true) => Kind::Manual,
            _ => return Err(self.wrong(step.name.span(), "a step has exactly one of action, builtin and manual")),
        };
        use Kind::*;
        let place = |value: &Option<Text>| value.as_ref().map(Spanned::span);
        let keys: [(_, _, &[Kind]); 12] = [
            ("action", place(&step.action), &[Action, Backfill]),
            ("undo", place(&step.undo), &[Action, Manual, Resume, Pause]),
            ("host", place(&step.host), &[Action, Manual, Resume, Pause, Run, Backfill, Fresh, Reconciles, SignsIn]),
            ("check", step.check.as_ref().map(Spanned::span), &[Action, Manual]),
            ("leg", place(&step.leg), &[Action, Manual, Fresh, Reconciles, SignsIn, Seen]),
            ("job", place(&step.job), &[Resume, Pause, Run, Backfill, Reconciles, SignsIn]),
            ("output", place(&step.output), &[Fresh, Seen]),
            ("consumer", place(&step.consumer), &[Seen]),
            ("account", place(&step.account), &[SignsIn]),
            ("column", place(&step.column), &[Fresh]),
            ("within", place(&step.within), &[Fresh]),
            ("pair", place(&step.pair), &[Reconciles]),
        ];
        match keys.into_iter().find_map(|(key, place, kinds)| Some((key, place?)).filter(|_| !kinds.contains(&kind))) {
            Some((key, place)) => Err(self.wrong(place, format!("a step of the kind {kind} takes no {key}"))),
            None => Ok(kind),
        }
    }

    fn builtin(&self, name: &Text) -> Result<Kind> {
        let is_builtin = |kind: &Kind| !matches!(kind, Kind::Action | Kind::Manual);
        name.get_ref().parse().ok().filter(is_builtin).ok_or_else(|| {
            let all: Vec<_> = Kind::ALL.iter().copied().filter(is_builtin).map(Kind::word).collect();
            self.wrong(name.span(), format!("there is no built-in \"{}\"", name.get_ref()))
                .hint(format!("use one of {}", all.join(", ")))
        })
    }
}

const LONGEST: Millis = 366 * dimout_model::clock::DAY;
