//! Control-M. Its XML and its JSON are both read into [`Entry`]s, which have the names of the XML.

mod commands;
pub mod json;
mod timing;
pub mod xml;

use std::collections::BTreeMap;

use dimout_model::findings::trigger::On;
use foldhash::{HashMap, HashSet};

use super::{Job, Table};

const SCHEDULER: &str = "control-m";
/// With more jobs than this that set one condition, a job is said to wait for the condition and not for each.
const MOST_SETTERS: usize = 50;

/// A folder, a job, or a rule-based calendar.
#[derive(Clone, Default)]
struct Entry {
    name: String,
    line: u32,
    is_job: bool,
    attributes: HashMap<String, String>,
    /// Without the `%%`.
    variables: BTreeMap<String, String>,
    waits_for: Vec<String>,
    sets: Vec<String>,
    /// Jobs that a flow puts before it.
    follows: Vec<String>,
    /// Each is a folder and a job in it, or else all of the folder's.
    orders: Vec<(String, String)>,
    /// Rule-based calendars: `*` is its folder's, a `!` in front excludes one, and one with attributes is defined here.
    calendars: Vec<Entry>,
    members: Vec<Entry>,
}

impl Entry {
    fn get(&self, name: &str) -> &str {
        self.attributes.get(name).map_or("", |value| value.trim())
    }
}

/// The first of these attributes that the innermost entry has, or else a folder around it.
fn inherited<'a>(path: &[&'a Entry], names: &[&str]) -> &'a str {
    let values = path.iter().rev().flat_map(|entry| names.iter().map(|name| entry.get(name)));
    values.into_iter().find(|value| !value.is_empty()).unwrap_or_default()
}

/// Each job, after the folders that hold it.
fn paths<'a>(entries: &'a [Entry], above: &[&'a Entry], found: &mut Vec<Vec<&'a Entry>>) {
    for entry in entries {
        let path = [above, &[entry]].concat();
        paths(&entry.members, &path, found);
        found.extend(entry.is_job.then_some(path));
    }
}

fn add_jobs(table: &mut Table, entries: &[Entry]) {
    let mut jobs = Vec::new();
    paths(entries, &[], &mut jobs);
    let whole_name = |path: &[&Entry]| path.iter().map(|entry| &*entry.name).collect::<Vec<_>>().join("/");
    let mut seen = HashSet::default();
    let names = jobs.iter().filter_map(|path| path.last()).map(|job| &job.name);
    let repeated: HashSet<_> = names.filter(|name| !seen.insert(*name)).collect();
    // What a folder sets, it sets when its jobs have ended.
    let mut setters = HashMap::<&str, Vec<String>>::default();
    let mut members = HashMap::<&str, Vec<String>>::default();
    for (path, own) in jobs.iter().filter_map(|path| Some((path, path.last()?))) {
        let name = if repeated.contains(&own.name) { whole_name(path) } else { own.name.clone() };
        path.iter().flat_map(|entry| &entry.sets).for_each(|it| setters.entry(it).or_default().push(name.clone()));
        members.entry(&path[0].name).or_default().push(name);
    }
    for (path, (own, folders)) in jobs.iter().filter_map(|path| Some((path, path.split_last()?))) {
        let mut job = Job::named(SCHEDULER, &whole_name(path), &own.name, inherited(path, &["RUN_AS", "OWNER"]));
        (job.definition.line, job.definition.group) = (own.line, whole_name(folders));
        job.definition.aliases = vec![whole_name(path)];
        job.definition.sets = path.iter().flat_map(|entry| entry.sets.clone()).collect();
        job.runs_on(inherited(path, &["NODEID"]));
        job.owner(inherited(path, &["CREATED_BY", "AUTHOR"]), "author");
        job.given();
        for (folder, name) in &own.orders {
            match members.get(&**folder) {
                _ if !matches!(&**name, "" | "*") => job.given().starts.push(name.clone()),
                Some(names) => job.given().starts.extend(names.iter().cloned()),
                None => job.unresolved(format!("it orders the folder {folder}, which is not in this file")),
            }
        }
        path.iter().flat_map(|entry| &entry.follows).for_each(|first| job.trigger(On::Job(first.clone()), "succeeds"));
        for condition in path.iter().flat_map(|entry| &entry.waits_for) {
            match setters.get(&**condition) {
                Some(names) if names.len() <= MOST_SETTERS => {
                    names
                        .iter()
                        .filter(|name| **name != own.name)
                        .for_each(|name| job.trigger(On::Job(name.clone()), "ends"));
                }
                setters => {
                    job.trigger(On::Condition(condition.clone()), "");
                    if setters.is_none() {
                        let what = format!("waits for the condition {condition}, which no job in this file sets");
                        table.about(&job, what, "supply the folder that sets it too, or check its spelling");
                    }
                }
            }
        }
        if own.get("CONFIRM") == "1" {
            job.event("an operator confirms it");
        }
        timing::add(&mut job, path);
        table.zone(&mut job, timing::zone(inherited(path, &["TIMEZONE"])));
        commands::add(&mut job, path);
        table.add(job);
    }
}
