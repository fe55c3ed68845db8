//! Tables that are listed apart and may be one, since some code does not say where its table is.

use dimout_model::Result;
use foldhash::HashMap;

use crate::store::{Db, Id, Pick, sql};

struct Table {
    id: Id,
    /// None where nothing says.
    host: Option<Id>,
    is_seen: bool,
    /// Its name, and then its schema.
    parts: Vec<String>,
    database: String,
}

impl Table {
    fn may_be(&self, other: &Self) -> bool {
        let agree = |one: &String, other: &String| one == other || one.is_empty() || other.is_empty();
        self.id != other.id
            && !(self.is_seen && other.is_seen)
            && self.host.zip(other.host).is_none_or(|(one, other)| one == other)
            && agree(&self.database, &other.database)
            && self.parts.iter().zip(&other.parts).all(|(one, other)| agree(one, other))
    }
}

/// Each of `datasets`, with each table that it may be.
pub async fn of(db: &mut Db, datasets: &[Id]) -> Result<Vec<(Id, Id)>> {
    let query = format!(
        "SELECT o.leaf, d.id, d.host_id, d.db, d.name, MIN(o.written_down), MAX(o.place)
         FROM names o JOIN datasets d ON d.id = o.dataset_id WHERE o.leaf <> '' AND d.kind = 'table'
         AND o.leaf IN (SELECT n.leaf FROM names n WHERE {} AND n.kind = 'table') GROUP BY o.leaf, d.id",
        Pick::These(datasets.to_vec()).on("n.dataset_id")
    );
    let mut by_leaf = HashMap::<String, Vec<Table>>::default();
    for row in sql!(query).all::<(String, Id, Id, String, String, i64, String)>(db).await? {
        let (leaf, id, host, database, name, written_down, place) = row;
        let mut parts: Vec<_> = name.rsplit('.').map(str::to_owned).collect();
        let database = parts.get(2).cloned().unwrap_or_else(|| database.to_lowercase());
        parts.truncate(2);
        let is_seen = written_down == 0;
        let host = (is_seen || !place.is_empty()).then_some(host);
        by_leaf.entry(leaf).or_default().push(Table { id, host, is_seen, parts, database });
    }
    let wanted: foldhash::HashSet<_> = datasets.iter().collect();
    let mut pairs = Vec::new();
    for tables in by_leaf.values() {
        for table in tables.iter().filter(|table| wanted.contains(&table.id)) {
            pairs.extend(tables.iter().filter(|other| table.may_be(other)).map(|other| (table.id, other.id)));
        }
    }
    pairs.sort_unstable();
    Ok(pairs)
}
