//! Which dataset each name of one leaf stands for. Where several fit, a name stays a dataset of
//! its own, and the verdicts of the others take that as a doubt.

use dimout_model::findings::DatasetKind;

use super::name::{Name, Target};
use crate::hosts::Directory;
use crate::hosts::host_and_port;
use crate::store::Id;

/// Where servers look for a bare name when the session has not said.
const USUAL_SCHEMAS: [&str; 2] = ["public", "dbo"];
/// So many names of one leaf are of many tables, and are not compared each with each.
const MOST_SPELLINGS: usize = 200;

/// In the order of `names`. Catalogs are believed first, then what was seen, and last what is written down.
pub fn targets(names: &[Name], directory: &Directory) -> Vec<Option<Target>> {
    let host_of = |name: &Name| directory.resolve(name.host, &name.place);
    let mut targets: Vec<_> = names.iter().map(|name| on_its_face(name, directory)).collect();
    let tables = |targets: &[Option<Target>], wanted: fn(&Name) -> bool| {
        let chosen = names.iter().zip(targets).filter(|(name, _)| name.kind == DatasetKind::Table && wanted(name));
        let mut tables: Vec<Target> = chosen.filter_map(|(_, target)| target.clone()).collect();
        tables.sort_by_key(|table| table.id);
        tables.dedup();
        tables
    };

    let listed = tables(&targets, |name| name.listed);
    for (name, target) in names.iter().zip(&mut targets).filter(|(name, _)| !name.written_down && !name.listed) {
        if let Some(host) = host_of(name) {
            *target = choose(name, listed.iter().filter(|table| table.host == host)).or(target.take());
        }
    }
    let seen = tables(&targets, |name| !name.written_down);
    let mut unmatched = Vec::new();
    let all = names.iter().zip(&mut targets).enumerate();
    for (at, (name, target)) in all.filter(|(_, (name, target))| name.written_down && target.is_some()) {
        let on = |host: Id| choose(name, seen.iter().filter(move |table| table.host == host));
        // A script's name for its server is often an alias that no agent reports.
        let found = match host_of(name) {
            Some(host) if !name.place.is_empty() => on(host),
            _ => on(name.host).or_else(|| choose(name, seen.iter())),
        };
        unmatched.extend((found.is_none() && name.kind == DatasetKind::Table).then_some(at));
        *target = found.or(target.take());
    }
    if unmatched.len() <= MOST_SPELLINGS {
        join_spellings(names, &unmatched, &mut targets);
    }
    targets
}

/// Where only code names a table, each tool spells it as fully as it needs to. A spelling stands for the
/// fullest one that it fits, if there is only one such.
fn join_spellings(names: &[Name], unmatched: &[usize], targets: &mut [Option<Target>]) {
    let spelled: Vec<_> = unmatched.iter().filter_map(|&at| Some((at, &names[at], targets[at].clone()?))).collect();
    let may_mean = |(_, name, own): &(usize, &Name, Target), (_, other, table): &(usize, &Name, Target)| {
        // Jobs on two hosts that name no server may each mean their own.
        let same_place = own.host == table.host || name.place.is_empty() && !other.place.is_empty();
        let is_as_full = (name.database.is_empty() || !table.database.is_empty())
            && (name.place.is_empty() || !other.place.is_empty());
        let repeats_database =
            !table.database.is_empty() && table.name.starts_with(&format!("{}.", table.database.to_lowercase()));
        // Of `dwh.dbo.sales` and `dbo.sales`, both in dwh, the shorter stands.
        let is_only_longer = repeats_database && !name.database.is_empty() && own.host == table.host;
        own.id != table.id && same_place && is_as_full && !is_only_longer && fits(&own.name, &name.database, table)
    };
    let fullest: Vec<_> = spelled.iter().filter(|one| !spelled.iter().any(|other| may_mean(one, other))).collect();
    for one in &spelled {
        let mut meant: Vec<_> = fullest.iter().filter(|other| may_mean(one, other)).map(|(.., table)| table).collect();
        meant.dedup_by_key(|table| table.id);
        if let [table] = meant[..] {
            targets[one.0] = Some(table.clone());
        }
    }
}

fn on_its_face(name: &Name, directory: &Directory) -> Option<Target> {
    let spelled = name.spelled()?;
    let Some(host) = directory.resolve(name.host, &name.place) else { return Some(spelled) };
    // A service is one dataset under all of its host's addresses.
    let port =
        host_and_port(&spelled.name).1.filter(|_| name.kind == DatasetKind::Endpoint && !spelled.name.contains('/'));
    let text = port.zip(directory.name(host)).map_or_else(|| name.text(), |(port, host)| format!("{host}:{port}"));
    Some(Target::new(host, name.kind, &name.database, text))
}

/// The one table that `name` can mean.
fn choose<'a>(name: &Name, tables: impl Iterator<Item = &'a Target>) -> Option<Target> {
    if name.kind != DatasetKind::Table {
        return None;
    }
    let text = name.text();
    let fitting: Vec<_> = tables.filter(|table| fits(&text, &name.database, table)).collect();
    let only = |keep: &dyn Fn(&Target) -> bool| match fitting.iter().filter(|table| keep(table)).collect::<Vec<_>>()[..]
    {
        [table] => Some((*table).clone()),
        _ => None,
    };
    let mut schemas = name.search_path.split(',').filter(|schema| !schema.is_empty()).chain(USUAL_SCHEMAS);
    only(&|_| true)
        .or_else(|| schemas.find_map(|schema| only(&|table| table.name == format!("{schema}.{text}"))))
        .or_else(|| only(&|table| table.name == text))
}

/// Whether `written`, said in a session on `database`, can be `table`. Either may leave out leading
/// parts, and the first part written may be a database: `db.t` in MySQL, `db.s.t` elsewhere.
fn fits(written: &str, database: &str, table: &Target) -> bool {
    let its_database = table.database.to_lowercase();
    let own_name = table.name.strip_prefix(&format!("{its_database}.")).unwrap_or(&table.name);
    let ends_with =
        |long: &str, short: &str| long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    if let Some(rest) = written.strip_prefix(&format!("{its_database}."))
        && ends_with(own_name, rest.trim_start_matches('.'))
    {
        return true;
    }
    let same_database = database.is_empty() || its_database.is_empty() || database.to_lowercase() == its_database;
    same_database && ends_with(&table.name, written)
}
