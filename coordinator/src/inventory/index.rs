//! Every dataset's name, host and kind, in memory. No index of either store can find a part of a
//! name, and reading a million names takes longer than a page may.

use std::cmp::Ordering;

use dimout_model::Result;
use foldhash::{HashMap, HashSet};
use tokio::sync::{RwLock, RwLockReadGuard};

use super::listing::{Filter, Key};
use crate::haystack::Haystack;
use crate::store::{Db, Id, Pick, sql};

const KINDS: [&str; 3] = ["endpoint", "file", "table"];
const TURNS_PER_QUERY: i64 = 100;

#[derive(Default)]
pub struct DatasetIndex(RwLock<Index>);

#[derive(Default)]
struct Index {
    /// The store's, which is new after a restore.
    life: Id,
    turn: i64,
    names: Haystack,
    entries: Vec<Entry>,
}

struct Entry {
    id: Id,
    host: Id,
    /// Its place in `KINDS`.
    kind: u8,
    dropped: bool,
}

/// For a change to `datasets`. The row stays locked until the commit, so turns are seen in their order.
pub async fn next_turn(db: &mut Db) -> Result<i64> {
    Ok(sql!("UPDATE dataset_turns SET turn = turn + 1 RETURNING turn").one::<(i64,)>(db).await?.0)
}

impl DatasetIndex {
    /// The page that `filter` asks for, and how many fit it.
    pub(super) async fn page(&self, db: &mut Db, filter: &Filter) -> Result<(Vec<Id>, u64)> {
        let mut host_order = HashMap::default();
        if filter.key == Key::Host {
            host_order.extend(sql!("SELECT id FROM hosts ORDER BY name").column::<Id>(db).await?.into_iter().zip(0..));
        }
        let index = self.in_step(db).await?;
        let fits = |entry: &Entry| {
            !entry.dropped
                && (filter.kind.is_empty() || KINDS[usize::from(entry.kind)] == filter.kind)
                && match &filter.hosts {
                    Pick::All => true,
                    Pick::These(hosts) => hosts.contains(&entry.host),
                }
        };
        let rank = |entry: &Entry| match filter.key {
            Key::Name => 0,
            Key::Host => host_order.get(&entry.host).copied().unwrap_or(u32::MAX),
            Key::Kind => entry.kind.into(),
        };
        let holding = index.names.holding(&filter.text)?.into_iter();
        let mut found: Vec<_> = (holding.map(|place| (&index.entries[place], place)))
            .filter(|(entry, _)| fits(entry))
            .map(|(entry, place)| (rank(entry), place as u32))
            .collect();
        let key = |&(rank, place): &(u32, u32)| (rank, index.names.get(place as usize));
        let id = |&(_, place): &(u32, u32)| index.entries[place as usize].id;
        let order = |a: &_, b: &_| -> Ordering {
            let order = key(a).cmp(&key(b)).then_with(|| id(a).cmp(&id(b)));
            if filter.descending { order.reverse() } else { order }
        };
        // Only the page itself is sorted.
        let total = found.len();
        let (from, to) = (filter.offset as usize, filter.offset.saturating_add(filter.limit) as usize);
        if to < total {
            found.select_nth_unstable_by(to, order);
            found.truncate(to);
        }
        if 0 < from && from < found.len() {
            found.select_nth_unstable_by(from, order);
        }
        let page = found.get_mut(from..).unwrap_or_default();
        page.sort_unstable_by(order);
        Ok((page.iter().map(id).collect(), total as u64))
    }

    pub(super) async fn catch_up(&self, db: &mut Db) -> Result<()> {
        self.in_step(db).await.map(drop)
    }

    async fn in_step(&self, db: &mut Db) -> Result<RwLockReadGuard<'_, Index>> {
        let (life, turn): (Id, i64) = sql!("SELECT life, turn FROM upkeep, dataset_turns").one(db).await?;
        if let Some(index) = Some(self.0.read().await).filter(|index| index.life == life && index.turn >= turn) {
            return Ok(index);
        }
        let mut index = self.0.write().await;
        if index.life != life {
            *index = Index { life, ..Index::default() };
        }
        while index.turn < turn {
            let (after, until) = (index.turn, turn.min(index.turn + TURNS_PER_QUERY));
            let dropped = sql!("SELECT id FROM dropped_datasets WHERE turn > $1 AND turn <= $2", after, until);
            let dropped: HashSet<Id> = dropped.column(db).await?.into_iter().collect();
            let added = "SELECT id, host_id, kind, name FROM datasets WHERE turn > $1 AND turn <= $2";
            let added: Vec<(Id, Id, String, String)> = sql!(added, after, until).all(db).await?;
            if !dropped.is_empty() {
                index.entries.iter_mut().for_each(|entry| entry.dropped |= dropped.contains(&entry.id));
            }
            for (id, host, kind, name) in added {
                let kind = KINDS.iter().position(|known| *known == kind).unwrap_or(0) as u8;
                index.entries.push(Entry { id, host, kind, dropped: false });
                index.names.push(&name);
            }
            index.turn = until;
        }
        Ok(index.downgrade())
    }
}
