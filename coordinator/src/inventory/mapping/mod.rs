//! The mapping from names, as hosts gave them, onto the datasets of the inventory. A new name
//! stands at once for the dataset that it spells. A task then looks again at those whose meaning
//! depends on other rows: tables, and anything said to lie on another host.

mod name;
mod resolve;

pub use name::{Name, leaf_of, scope_key};

use dimout_model::{Millis, Result};
use foldhash::HashMap;

use super::{find, index};
use crate::App;
use crate::hosts::Directory;
use crate::store::{Db, Id, Pick, Sql, Value, insert_many, row, sql};
use name::Target;

const LEAVES_PER_COMMIT: usize = 500;

pub async fn add_names(db: &mut Db, names: Vec<Name>, received: Millis) -> Result<()> {
    let (mut rows, mut targets, mut leaves) = (Vec::new(), Vec::new(), Vec::new());
    for name in names {
        let (target, leaf) = (name.spelled(), name.leaf());
        let dataset = target.as_ref().map_or(Id::NONE, |target| target.id);
        targets.extend(target);
        leaves.extend((!leaf.is_empty()).then(|| row![&leaf]));
        let Name { id, host, kind, bytes, database, place, search_path, written_down, .. } = name;
        rows.push(row![
            id,
            host,
            kind.word(),
            bytes,
            database,
            place,
            search_path,
            written_down,
            leaf,
            dataset,
            None::<i64>,
            received
        ]);
    }
    insert_many(db, "names", "ON CONFLICT DO NOTHING", rows).await?;
    insert_many(db, "leaves_to_map", "ON CONFLICT DO NOTHING", leaves).await?;
    add_datasets(db, targets).await
}

/// For when the addresses of hosts have changed.
pub async fn remap_names_of_other_hosts(db: &mut Db) -> Result<()> {
    let mark = "INSERT INTO leaves_to_map SELECT DISTINCT leaf FROM names WHERE place <> '' ON CONFLICT DO NOTHING";
    sql!(mark).run(db).await.map(drop)
}

/// Drops those of the names that came from code and that no code holds any longer.
pub async fn forget_unused_names(db: &mut Db, names: Vec<Id>) -> Result<()> {
    let forget = format!(
        "DELETE FROM names WHERE {} AND NOT EXISTS (SELECT 1 FROM declared d WHERE d.name_id = names.id)
         AND NOT EXISTS (SELECT 1 FROM mentions m WHERE m.name_id = names.id) RETURNING dataset_id",
        Pick::These(names).on("id")
    );
    let datasets = sql!(forget).column(db).await?;
    drop_orphans(db, datasets).await
}

pub async fn map_names(app: &App) -> Result<()> {
    let waiting = format!("SELECT leaf FROM leaves_to_map LIMIT {LEAVES_PER_COMMIT}");
    while !sql!(waiting.clone()).column::<String>(&mut *app.store.read().await?).await?.is_empty() {
        let mut db = app.store.write().await?;
        let take = format!("DELETE FROM leaves_to_map WHERE leaf IN ({waiting}) RETURNING leaf");
        let leaves = sql!(take).column::<String>(&mut db).await?;
        map_leaves(&mut db, leaves).await?;
        db.commit().await?;
        app.wake();
    }
    Ok(())
}

async fn map_leaves(db: &mut Db, leaves: Vec<String>) -> Result<()> {
    if leaves.is_empty() {
        return Ok(());
    }
    let directory = Directory::load(db).await?;
    let places: Vec<_> = (1..=leaves.len()).map(|number| format!("${number}")).collect();
    let query = format!(
        "SELECT n.id, n.host_id, n.kind, n.name, n.db, n.place, n.search_path, n.written_down, n.present, h.flavour,
         n.leaf, n.dataset_id FROM names n JOIN hosts h ON h.id = n.host_id WHERE n.leaf <> '' AND n.leaf IN ({})",
        places.join(", ")
    );
    type Row = (Id, Id, String, Vec<u8>, String, String, String, i64, Option<i64>, String, String, Id);
    let rows: Vec<Row> = Sql::new(query, leaves.into_iter().map(Value::from).collect()).all(db).await?;
    let (mut groups, mut mapped_to) = (HashMap::<String, Vec<Name>>::default(), HashMap::default());
    for (id, host, kind, bytes, database, place, search_path, written_down, present, flavour, leaf, dataset) in rows {
        let (kind, windows) = (name::kind_of(&kind), flavour == "windows");
        let (written_down, listed) = (written_down == 1, present == Some(1));
        let name = Name { id, host, windows, kind, bytes, database, place, search_path, written_down, listed };
        groups.entry(leaf).or_default().push(name);
        mapped_to.insert(id, dataset);
    }

    let (mut targets, mut left) = (Vec::new(), Vec::new());
    for group in groups.values() {
        for (name, target) in group.iter().zip(resolve::targets(group, &directory)) {
            let Some(target) = target.filter(|target| target.id != mapped_to[&name.id]) else { continue };
            sql!("UPDATE names SET dataset_id = $2 WHERE id = $1", name.id, target.id).run(db).await?;
            // What people said of the dataset under its old name follows it.
            let follow = "INSERT INTO facts SELECT $2, name, value, who, at, reason FROM facts WHERE subject_id = $1
                          AND NOT EXISTS (SELECT 1 FROM names WHERE dataset_id = $1) ON CONFLICT DO NOTHING";
            sql!(follow, mapped_to[&name.id], target.id).run(db).await?;
            left.push(mapped_to[&name.id]);
            targets.push(target);
        }
    }
    add_datasets(db, targets).await?;
    drop_orphans(db, left).await
}

async fn add_datasets(db: &mut Db, targets: Vec<Target>) -> Result<()> {
    if targets.is_empty() {
        return Ok(());
    }
    let turn = index::next_turn(db).await?;
    let row = |t: Target| row![t.id, t.host, t.kind.word(), t.database, &t.name, t.place, find::ending(&t.name), turn];
    insert_many(db, "datasets", "ON CONFLICT DO NOTHING", targets.into_iter().map(row).collect()).await.map(drop)
}

async fn drop_orphans(db: &mut Db, datasets: Vec<Id>) -> Result<()> {
    let orphans = format!(
        "DELETE FROM datasets WHERE {} AND NOT EXISTS (SELECT 1 FROM names n WHERE n.dataset_id = datasets.id)
         RETURNING id",
        Pick::These(datasets).on("id")
    );
    let dropped: Vec<Id> = sql!(orphans).column(db).await?;
    if !dropped.is_empty() {
        let turn = index::next_turn(db).await?;
        insert_many(db, "dropped_datasets", "", dropped.into_iter().map(|id| row![turn, id]).collect()).await?;
    }
    Ok(())
}
