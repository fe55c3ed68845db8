//! The names of datasets in one batch: each gets an id at once, and a row if it is new.

use dimout_model::findings::{DatasetRef, Mention, Presence};
use dimout_model::{Millis, Result};
use foldhash::HashMap;

use super::Origin;
use crate::inventory::{self, Name};
use crate::store::{Db, Id, Pick, insert_many, row, sql};

pub struct Names {
    pub host: Id,
    received: Millis,
    /// Paths differ only where Windows would tell them apart.
    pub windows: bool,
    /// Those that sensors gave, and those that jobs' code gave.
    ids: [HashMap<DatasetRef, Id>; 2],
    unsaved: HashMap<Id, Name>,
}

impl Names {
    pub fn new(&Origin { host, received, .. }: &Origin, windows: bool) -> Self {
        Self { host, received, windows, ids: Default::default(), unsaved: HashMap::default() }
    }

    pub async fn of_host(db: &mut Db, origin: &Origin) -> Result<Self> {
        let (flavour,): (String,) = sql!("SELECT flavour FROM hosts WHERE id = $1", origin.host).one(db).await?;
        Ok(Self::new(origin, flavour == "windows"))
    }

    /// A name that a sensor saw, or a catalog lists.
    pub fn seen(&mut self, dataset: &DatasetRef) -> Id {
        self.id(dataset, false)
    }

    /// A name in a job's code, which may be partial or a pattern.
    pub fn written_down(&mut self, dataset: &DatasetRef) -> Id {
        self.id(dataset, true)
    }

    fn id(&mut self, dataset: &DatasetRef, written_down: bool) -> Id {
        let ids = &mut self.ids[usize::from(written_down)];
        if let Some(id) = ids.get(dataset) {
            return *id;
        }
        let name = Name::new(self.host, self.windows, dataset, written_down);
        let id = name.id;
        ids.insert(dataset.clone(), id);
        self.unsaved.insert(id, name);
        id
    }

    pub async fn save(&mut self, db: &mut Db) -> Result<()> {
        Self::save_all(db, std::slice::from_mut(self)).await
    }

    /// The new ones count as received with the latest of them.
    pub async fn save_all(db: &mut Db, all: &mut [Self]) -> Result<()> {
        let mut unsaved: HashMap<Id, Name> = all.iter_mut().flat_map(|names| names.unsaved.drain()).collect();
        if unsaved.is_empty() {
            return Ok(());
        }
        let query = format!("SELECT id FROM names WHERE {}", unsaved.keys().copied().collect::<Pick>().on("id"));
        for known in sql!(query).column::<Id>(db).await? {
            unsaved.remove(&known);
        }
        let received = all.iter().map(|names| names.received).max().unwrap_or_default();
        inventory::add_names(db, unsaved.into_values().collect(), received).await
    }

    pub async fn store_presence(&mut self, db: &mut Db, presence: &[Presence]) -> Result<()> {
        let latest: HashMap<Id, bool> =
            presence.iter().filter_map(|one| Some((self.seen(one.dataset.as_ref()?), one.present))).collect();
        self.save(db).await?;
        for present in [true, false] {
            let ids: Vec<_> = latest.iter().filter(|(_, is)| **is == present).map(|(id, _)| *id).collect();
            if ids.is_empty() {
                continue;
            }
            let changed = format!("{} AND COALESCE(present, -1) <> $1", Pick::These(ids).on("id"));
            // Whether a table exists decides what its unqualified name stands for.
            let remap = format!(
                "INSERT INTO leaves_to_map SELECT DISTINCT leaf FROM names WHERE leaf <> '' AND {changed} ON CONFLICT DO NOTHING"
            );
            sql!(remap, present).run(db).await?;
            sql!(format!("UPDATE names SET present = $1 WHERE {changed}"), present).run(db).await?;
        }
        Ok(())
    }

    /// Replaces what the same files were said to mention before.
    pub async fn store_mentions(&mut self, db: &mut Db, mentions: &[Mention]) -> Result<()> {
        let mut paths: Vec<_> = mentions.iter().map(|mention| &mention.path).collect();
        paths.dedup();
        for path in paths {
            sql!("DELETE FROM mentions WHERE path = $1", path).run(db).await?;
        }
        let rows = mentions.iter().filter_map(|mention| {
            Some(row![self.written_down(mention.dataset.as_ref()?), &mention.path, mention.line])
        });
        let rows = rows.collect();
        insert_many(db, "mentions", "ON CONFLICT DO NOTHING", rows).await.map(drop)
    }
}
