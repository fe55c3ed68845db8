//! How one definition names another job: by name, by path, as a procedure, or through a condition.

use dimout_model::command::among;
use dimout_model::findings::{DatasetKind, DatasetRef, Definition, trigger::On};

use super::How;
use crate::store::Id;

/// Names are given with these and without them.
const ENDINGS: &str = "dtsx ktr kjb hpl hwf item";

pub enum Name<'a> {
    Job(&'a str),
    Routine(&'a DatasetRef),
    Condition(&'a str),
}

pub fn own(definition: &Definition) -> impl Iterator<Item = Name<'_>> {
    let names = [&definition.name].into_iter().chain(&definition.aliases).map(|name| Name::Job(name));
    let routine = definition.is.iter().filter(|it| it.kind() == DatasetKind::Table).map(Name::Routine);
    names.chain(routine).chain(definition.sets.iter().map(|name| Name::Condition(name)))
}

pub fn references(definition: &Definition) -> impl Iterator<Item = (How, Name<'_>)> {
    let starts = definition.declared.iter().flat_map(|it| &it.starts).map(|name| (How::Starts, Name::Job(name)));
    let calls = definition.declared.iter().flat_map(|it| &it.calls).map(|it| (How::Calls, Name::Routine(it)));
    // One that only keeps out of another's way does not need it.
    let triggers = definition.triggers.iter().filter(|trigger| trigger.outcome != "is not running");
    let follows = triggers.filter_map(|trigger| match trigger.on.as_ref()? {
        On::Job(name) => Some((How::Follows, Name::Job(name))),
        On::Condition(name) => Some((How::Follows, Name::Condition(name))),
        _ => None,
    });
    starts.chain(calls).chain(follows)
}

/// Each word, and whether the job goes by it.
pub fn words(definition: &Definition) -> impl Iterator<Item = (Id, bool)> {
    let referred = references(definition).flat_map(|(_, name)| name.sought()).map(|word| (word, false));
    own(definition).map(|name| (name.word(), true)).chain(referred)
}

impl Name<'_> {
    pub fn text(&self) -> String {
        match self {
            Self::Job(text) | Self::Condition(text) => (*text).to_owned(),
            Self::Routine(routine) => String::from_utf8_lossy(&routine.name).into_owned(),
        }
    }

    /// In lower case, the last first.
    fn parts(&self) -> Vec<String> {
        let signs: &[char] = match self {
            Self::Job(_) => &['/', '\\'],
            Self::Routine(_) => &['.'],
            Self::Condition(_) => &[],
        };
        self.text().to_lowercase().rsplit(signs).map(str::to_owned).collect()
    }

    fn word_of(&self, part: &str) -> Id {
        let (sort, part) = match self {
            Self::Job(_) => ("job word", stem(part)),
            Self::Routine(_) => ("routine word", part),
            Self::Condition(_) => ("condition word", part),
        };
        Id::of(sort, Id::NONE, &[part.as_bytes()])
    }

    pub fn word(&self) -> Id {
        self.word_of(&self.parts()[0])
    }

    /// A call of `package.procedure` may find only the package.
    pub fn sought(&self) -> Vec<Id> {
        self.parts()
            .iter()
            .take(if matches!(self, Self::Routine(_)) { 2 } else { 1 })
            .map(|part| self.word_of(part))
            .collect()
    }

    /// How well this reference fits a name that shares one of its words, if it can mean it at all.
    pub fn fit(&self, own: &Name, is_package: bool) -> Option<usize> {
        let (mut said, its) = (self.parts(), own.parts());
        let (Self::Routine(call), Name::Routine(routine)) = (self, own) else {
            let alike = said.iter().zip(&its).skip(1).take_while(|(said, its)| said == its).count();
            return (said[0] == its[0] || said[0] == stem(&its[0])).then_some(alike);
        };
        let is_member = is_package && said[0] != its[0];
        said.drain(..usize::from(is_member));
        let names_database = said.get(2).filter(|part| part.eq_ignore_ascii_case(&routine.database));
        let elsewhere = said.len() > 2 && its.len() <= 2;
        let same_database =
            names_database.is_some() || !elsewhere && call.database.eq_ignore_ascii_case(&routine.database);
        let may_be = same_database || routine.database.is_empty() || call.database.is_empty() && !elsewhere;
        let agrees = said.iter().zip(&its).all(|(said, its)| said == its || said.is_empty());
        (may_be && agrees).then(|| {
            usize::from(!is_member) * 8
                + said.len().min(its.len()) * 2
                + usize::from(same_database && !routine.database.is_empty())
        })
    }
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').filter(|(_, ending)| among(ENDINGS, ending)).map_or(name, |(stem, _)| stem)
}
