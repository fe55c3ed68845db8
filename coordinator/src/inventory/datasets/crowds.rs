//! Datasets with too many consumers to load for a page, and the few of them that a page needs.

use dimout_model::{Millis, Result};
use foldhash::HashMap;

use crate::store::{Db, Id, Pick, sql};

/// A name with more edges than this is crowded.
const CROWD: usize = 1000;
/// Beside the busiest: so many of the latest readers, on whom the verdict rests, and as many writers.
const FEW: usize = 20;

#[derive(Default)]
pub struct Crowds(HashMap<Id, Crowd>);

struct Crowd {
    size: u64,
    chosen: Vec<Id>,
}

impl Crowds {
    pub async fn find(db: &mut Db, datasets: &Pick, busiest: usize) -> Result<Self> {
        let crowded = format!(
            "SELECT n.dataset_id, n.id FROM names n WHERE {}
             AND (SELECT 1 FROM edges e WHERE e.name_id = n.id LIMIT 1 OFFSET {CROWD}) IS NOT NULL",
            datasets.on("n.dataset_id")
        );
        let mut crowds = Self::default();
        for (dataset, name) in sql!(crowded).all::<(Id, Id)>(db).await? {
            let crowd = crowds.0.entry(dataset).or_insert(Crowd { size: 0, chosen: Vec::new() });
            let size = sql!("SELECT COUNT(DISTINCT consumer_id) FROM edges WHERE name_id = $1", name);
            crowd.size = crowd.size.max(size.one::<(i64,)>(db).await?.0.unsigned_abs());
            // Twice as many, since two sensors may have seen each.
            let ways = [("", "reads", 2 * busiest), ("", "last_wanted", FEW), ("AND writes > 0", "writes", FEW)];
            for (only, by, most) in ways {
                let first = format!(
                    "SELECT consumer_id, sensor FROM edges WHERE name_id = $1 {only} ORDER BY {by} DESC, consumer_id LIMIT $2"
                );
                // What a counter shows turns on all the others, so it cannot be told from a part of them.
                let rows = sql!(first, name, most).all::<(Id, String)>(db).await?.into_iter();
                crowd.chosen.extend(rows.filter(|row| !super::usage::COUNTERS.contains(&&*row.1)).map(|row| row.0));
            }
        }
        Ok(crowds)
    }

    /// At least how many consumers a crowded dataset has.
    pub fn size(&self, dataset: Id) -> Option<u64> {
        self.0.get(&dataset).map(|crowd| crowd.size)
    }

    /// Has all of its consumers loaded after all.
    pub fn disperse(&mut self, dataset: Id) {
        self.0.remove(&dataset);
    }

    /// Conditions on `n.dataset_id` and on `consumer`, which between them give the rows to load.
    pub fn conditions(&self, datasets: &Pick, consumer: &str) -> Vec<String> {
        let Pick::These(ids) = datasets else { return vec![datasets.on("n.dataset_id")] };
        let whole = Pick::These(ids.iter().filter(|id| !self.0.contains_key(id)).copied().collect());
        let in_part = ids.iter().filter_map(|id| {
            let chosen: Pick = self.0.get(id)?.chosen.iter().copied().collect();
            Some(format!("n.dataset_id = {} AND {}", id.0, chosen.on(consumer)))
        });
        in_part.chain([whole.on("n.dataset_id")]).collect()
    }
}

/// Hour, reads and writes of all who count, summed in the store. Of several sensors, each has its own rows.
pub async fn hours(db: &mut Db, datasets: &Pick) -> Result<Vec<(Millis, i64, i64)>> {
    let set_aside = "SELECT consumer_id FROM consumer_notes WHERE set_aside IS NOT NULL";
    let query = format!(
        "SELECT a.hour, CAST(SUM(a.reads) AS BIGINT), CAST(SUM(a.writes) AS BIGINT) FROM names n
         JOIN accesses a ON a.name_id = n.id WHERE {} AND a.consumer_id NOT IN ({set_aside}) GROUP BY a.hour, a.sensor",
        datasets.on("n.dataset_id")
    );
    sql!(query).all(db).await
}
