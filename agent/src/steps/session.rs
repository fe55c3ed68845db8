//! A session as a kind of hold: making it opens the desk, and undoing it pays what is owed.

use std::path::Path;
use std::sync::Arc;

use dimout_model::{Millis, Result};
use serde::{Deserialize, Serialize};

use super::Desk;
use super::book::Book;
use crate::changes::hold::Wish;
use crate::changes::targets::{Change, Plan, Reversible, Scene};
use crate::changes::{allow, guard};
use crate::config::{Allow, Config};

/// A file by which a person asks that failed undos be run again, and its name while they are.
const AGAIN: [&str; 2] = ["again", "again-now"];

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub lasting: bool,
}

/// A session changes nothing by itself, so a host that only observes may have one for checks.
pub fn plan(config: &Config, lasting: bool, length: Millis) -> Result<Plan> {
    if !lasting {
        allow::length(config.allow.as_ref().unwrap_or(&Allow::default()), length)?;
    }
    let steps = vec!["carry out the steps that are ordered".to_owned()];
    let undo =
        (!lasting).then(|| "the \"undo\" of each line in the file \"steps\" beside this one, last first".to_owned());
    Ok(Plan::new("steps", Change::Steps(Session { lasting }), Vec::new(), steps, undo.into_iter().collect()))
}

pub fn try_again(folder: &Path) {
    _ = std::fs::write(folder.join(AGAIN[0]), "");
}

pub(super) fn is_trying_again(folder: &Path) -> bool {
    AGAIN.iter().any(|name| folder.join(name).exists())
}

impl Session {
    fn desk(&self, scene: &mut Scene) -> Result<Arc<Desk>> {
        if scene.desk.is_none() {
            scene.desk = Some(Desk::open(&scene.folder, scene.clock.clone(), self.lasting)?);
        }
        Ok(scene.desk.clone().expect("just opened"))
    }
}

impl Reversible for Session {
    fn check(&self, scene: &mut Scene) -> Result<()> {
        if scene.desk.is_some() { Ok(()) } else { Book::of(&scene.folder).create() }
    }

    fn apply(&self, scene: &mut Scene) -> Result<()> {
        scene.stays = self.lasting;
        self.desk(scene)?.serve()
    }

    fn undo(&self, scene: &mut Scene) -> Result<()> {
        let desk = self.desk(scene)?;
        desk.close();
        if self.lasting || guard::wish() == Some(Wish::Keep) && desk.is_stuck() {
            scene.stays = true;
            return Ok(());
        }
        let [asked, taken] = AGAIN.map(|name| scene.folder.join(name));
        let outcome = desk.pay(std::fs::rename(asked, &taken).is_ok());
        _ = std::fs::remove_file(taken);
        outcome
    }

    /// A real rollback is not to end because its guard did.
    fn carries_on(&self, scene: &mut Scene) -> bool {
        scene.stays = self.lasting;
        self.desk(scene).is_ok() && self.lasting
    }
}
