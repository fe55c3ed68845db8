//! The dependency graph: jobs, datasets and consumers, with an arrow wherever data flows.

mod around;
mod evidence;
mod layout;
pub(crate) mod pages;
mod picture;

pub use around::{Reach, around};
pub use picture::{Controls, picture};

use dimout_model::{Millis, Result};
use foldhash::{HashMap, HashSet};

use crate::hosts::Directory;
use crate::inventory::datasets::{self, Dataset, Datasets, Depth, Usage};
use crate::inventory::jobs::{self, Job, Tie, Use};
use crate::inventory::links::{How, Links};
use crate::store::{Db, Id, Pick};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Job,
    Dataset,
    /// A name in some code that stands for no one dataset.
    Pattern,
    /// One that is no known job.
    Consumer,
    /// Stands for those neighbours of this node that are left out.
    More(Id),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub id: Id,
    pub kind: Kind,
    pub name: String,
    /// What and where it is, in a few words.
    pub note: String,
    pub verdict: Option<String>,
}

/// How an edge is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Seen,
    Code,
    Undocumented,
    Catalog,
    /// One job starts, calls or precedes the other.
    Link,
}

impl Basis {
    pub fn word(self) -> &'static str {
        match self {
            Self::Seen => "seen",
            Self::Code => "code",
            Self::Undocumented => "undocumented",
            Self::Catalog => "catalog",
            Self::Link => "link",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: Id,
    pub to: Id,
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Side {
    Upstream,
    Downstream,
}

/// A node next to another, with the edge between them.
struct Neighbour {
    node: Node,
    side: Side,
    basis: Basis,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    places: HashMap<Id, usize>,
    joined: HashSet<(Id, Id)>,
}

impl Graph {
    pub fn node(&self, id: Id) -> Option<&Node> {
        self.places.get(&id).map(|place| &self.nodes[*place])
    }

    /// Adds these jobs, and all that they use.
    pub async fn add_jobs(&mut self, db: &mut Db, pick: &Pick) -> Result<()> {
        let hosts = Directory::load(db).await?;
        let jobs = jobs::load(db, pick).await?;
        for job in &jobs {
            self.add(job_node(job));
            job.ties.iter().for_each(|tie| self.join(job.id, tied(tie, &hosts)));
        }
        // Each link once, from its upstream end.
        let links = linked(db, &jobs).await?.into_iter().filter(|(_, other)| other.side == Side::Downstream);
        links.for_each(|(job, other)| self.join(job, other));
        Ok(())
    }

    /// Adds these datasets, with their views and those of their consumers that are not jobs.
    pub async fn add_datasets(&mut self, db: &mut Db, pick: &Pick, now: Millis) -> Result<()> {
        let all = datasets::load(db, pick, Depth::Totals, now).await?;
        for dataset in &all.list {
            self.add(dataset_node(&all, dataset));
            let people = dataset.usage.iter().flat_map(|usage| consumer_of(&all, usage));
            people.for_each(|neighbour| self.join(dataset.id, neighbour));
        }
        let own: HashSet<Id> = all.list.iter().map(|dataset| dataset.id).collect();
        for (beneath, neighbour) in passes(&all, |beneath, _| own.contains(&beneath)) {
            self.join(beneath, neighbour);
        }
        Ok(())
    }

    /// A node that has been judged takes the place of one that was only named.
    fn add(&mut self, node: Node) {
        match self.places.get(&node.id) {
            Some(place) if node.verdict.is_some() => self.nodes[*place] = node,
            Some(_) => {}
            None => {
                self.places.insert(node.id, self.nodes.len());
                self.nodes.push(node);
            }
        }
    }

    fn join(&mut self, id: Id, Neighbour { node, side, basis }: Neighbour) {
        let (from, to) = if side == Side::Upstream { (node.id, id) } else { (id, node.id) };
        self.add(node);
        if from != to && self.joined.insert((from, to)) {
            self.edges.push(Edge { from, to, basis });
        }
    }
}

fn note(what: &str, host: Option<String>) -> String {
    host.map_or_else(|| what.to_owned(), |host| format!("{what} on {host}"))
}

fn job_node(job: &Job) -> Node {
    let what = if job.gone { "removed job" } else { "job" };
    Node { id: job.id, kind: Kind::Job, name: job.name.clone(), note: note(what, job.host_name.clone()), verdict: None }
}

fn dataset_node(all: &Datasets, dataset: &Dataset) -> Node {
    let (note, verdict) = (note(&dataset.kind, all.host_of(dataset)), dataset.judge(&all.policy).verdict.to_string());
    Node { id: dataset.id, kind: Kind::Dataset, name: dataset.name.clone(), note, verdict: Some(verdict) }
}

/// The dataset, as the job sees it.
fn tied(tie: &Tie, hosts: &Directory) -> Neighbour {
    let pattern = || (Id::of("pattern", tie.host, &[tie.name.as_bytes()]), Kind::Pattern);
    let (id, kind) = tie.dataset.map_or_else(pattern, |id| (id, Kind::Dataset));
    let host = hosts.name(tie.host).or_else(|| crate::known(tie.place.clone()));
    Neighbour {
        node: Node { id, kind, name: tie.name.clone(), note: note(&tie.kind, host), verdict: None },
        side: if tie.how == Use::Writes { Side::Downstream } else { Side::Upstream },
        basis: match tie {
            Tie { undocumented: true, .. } => Basis::Undocumented,
            Tie { observed: true, .. } => Basis::Seen,
            _ => Basis::Code,
        },
    }
}

/// Each of `jobs`, with a job that it is linked with.
async fn linked(db: &mut Db, jobs: &[Job]) -> Result<Vec<(Id, Neighbour)>> {
    let mut links = Links::default();
    links.cover(db, jobs.iter().map(|job| job.id).collect::<Vec<_>>()).await?;
    let side = |is_downstream| if is_downstream { Side::Downstream } else { Side::Upstream };
    let mut pairs = Vec::new();
    for job in jobs {
        pairs.extend(links.from(job.id).map(|(how, other)| (job.id, other, side(how != How::Follows))));
        pairs.extend(links.to(job.id).map(|(how, other)| (job.id, other, side(how == How::Follows))));
    }
    let others = jobs::load_definitions(db, &pairs.iter().map(|(_, other, _)| *other).collect()).await?;
    let others: HashMap<_, _> = others.iter().map(|job| (job.id, job)).collect();
    let neighbour =
        |(job, other, side)| Some((job, Neighbour { node: job_node(others.get(&other)?), side, basis: Basis::Link }));
    Ok(pairs.into_iter().filter_map(neighbour).collect())
}

/// The sides on which a consumer stands of a dataset. One that comes through a view stands by the view.
fn sides_of(usage: &Usage) -> impl Iterator<Item = Side> {
    let sides = [(Side::Upstream, usage.totals.writes > 0), (Side::Downstream, usage.totals.last_wanted != 0)];
    sides.into_iter().filter(|(_, holds)| *holds && usage.counts && usage.through.is_none()).map(|(side, _)| side)
}

/// Nothing, if all of this use was by jobs.
fn consumer_of(all: &Datasets, usage: &Usage) -> Vec<Neighbour> {
    let Some(who) = all.consumers.get(usage.consumer).filter(|_| !usage.only_by(&|_| true)) else { return Vec::new() };
    let consumer = all.consumers.reply(who, None, &usage.totals);
    let name = consumer.name.or(consumer.user).unwrap_or_else(|| "unidentified".into());
    let note = note(consumer.program.as_deref().unwrap_or("consumer"), consumer.host.or(consumer.client));
    let node = Node { id: who.id, kind: Kind::Consumer, name, note, verdict: None };
    sides_of(usage).map(|side| Neighbour { node: node.clone(), side, basis: Basis::Seen }).collect()
}

/// Tables, each with a view or procedure that reaches it, where `is_wanted` holds of the two.
fn passes(all: &Datasets, is_wanted: impl Fn(Id, Id) -> bool) -> Vec<(Id, Neighbour)> {
    let steps = all.passes.steps().filter(|(route, beneath)| is_wanted(*beneath, route.via));
    let neighbours = steps.map(|(route, beneath)| {
        let name = all.passes.name(route.via).to_owned();
        let node = Node { id: route.via, kind: Kind::Dataset, name, note: "table".into(), verdict: None };
        let side = if route.writes { Side::Upstream } else { Side::Downstream };
        (beneath, Neighbour { node, side, basis: Basis::Catalog })
    });
    let mut neighbours: Vec<_> = neighbours.collect();
    neighbours.sort_by_key(|(beneath, neighbour)| (*beneath, neighbour.node.id));
    neighbours
}
