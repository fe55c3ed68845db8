//! The part of the graph around one job or dataset: what feeds it, and what it feeds.

use dimout_model::{Millis, Result};
use foldhash::{HashMap, HashSet};

use super::{Basis, Graph, Kind, Neighbour, Node, Side};
use crate::hosts::Directory;
use crate::inventory::datasets::{self, Dataset, Datasets, Depth};
use crate::inventory::{Found, Sort, jobs};
use crate::store::{Db, Id, Pick, sql};
use crate::web::parts;

/// A picture shows about so many new nodes for each step, and no fewer than `LEAST` on one side of a node.
const EACH_STEP: usize = 24;
const LEAST: usize = 2;
const WHEN_OPENED: usize = 40;
const MOST_NODES: usize = 150;

pub struct Reach {
    /// Steps from the start, each way.
    pub depth: u32,
    /// Nodes of which both sides are shown, however far out they are.
    pub opened: Vec<Id>,
    /// Leaves out, and counts, what would not fit in a picture.
    pub is_picture: bool,
}

/// One side of a node that is still to be looked at, and the steps that are left.
#[derive(Clone, Copy)]
struct Task {
    id: Id,
    side: Side,
    depth: u32,
    most: usize,
}

pub async fn around(db: &mut Db, start: &Found, reach: &Reach, now: Millis) -> Result<Graph> {
    let hosts = Directory::load(db).await?;
    let mut walk = Walk { graph: Graph::default(), waiting: Vec::new(), done: HashSet::default(), hosts, reach, now };
    let kind = if start.sort == Sort::Job { Kind::Job } else { Kind::Dataset };
    let note = super::note(start.sort.word(), crate::known(start.host_name.clone()));
    walk.graph.add(Node { id: start.id, kind, name: start.name.clone(), note, verdict: None });
    [Side::Upstream, Side::Downstream].into_iter().for_each(|side| walk.plan(start.id, side, reach.depth));
    while !walk.waiting.is_empty() {
        let tasks = walk.take_tasks();
        let is_job = |task: &Task| walk.graph.node(task.id).is_some_and(|node| node.kind == Kind::Job);
        let (of_jobs, of_datasets): (Vec<_>, Vec<_>) = tasks.into_iter().partition(is_job);
        walk.jobs(db, &of_jobs).await?;
        walk.datasets(db, &of_datasets).await?;
    }
    let unjudged = walk.graph.nodes.iter().filter(|node| node.kind == Kind::Dataset && node.verdict.is_none());
    let pick = unjudged.map(|node| node.id).collect();
    walk.load(db, &pick, 1).await?;
    Ok(walk.graph)
}

struct Walk<'a> {
    graph: Graph,
    waiting: Vec<Task>,
    done: HashSet<(Id, Side)>,
    hosts: Directory,
    reach: &'a Reach,
    now: Millis,
}

impl Walk<'_> {
    fn plan(&mut self, id: Id, side: Side, depth: u32) {
        if depth > 0 && self.done.insert((id, side)) {
            self.waiting.push(Task { id, side, depth, most: u32::MAX as usize });
        }
    }

    fn take_tasks(&mut self) -> Vec<Task> {
        let mut tasks = std::mem::take(&mut self.waiting);
        if self.reach.is_picture {
            let share = if self.graph.nodes.len() > MOST_NODES { 0 } else { (EACH_STEP / tasks.len()).max(LEAST) };
            for task in &mut tasks {
                task.most = if self.reach.opened.contains(&task.id) { WHEN_OPENED } else { share };
            }
        }
        tasks
    }

    /// Adds those that fit, the undocumented first. There are at least `unseen` more.
    fn add(&mut self, task: Task, mut neighbours: Vec<Neighbour>, unseen: u64) {
        neighbours.retain(|neighbour| neighbour.side == task.side);
        neighbours.sort_by_key(|neighbour| neighbour.basis != Basis::Undocumented);
        let left_out = neighbours.len().saturating_sub(task.most) as u64 + unseen;
        for neighbour in neighbours.into_iter().take(task.most) {
            let id = neighbour.node.id;
            if [Kind::Job, Kind::Dataset].contains(&neighbour.node.kind) {
                self.plan(id, task.side, task.depth - 1);
                if self.reach.opened.contains(&id) {
                    [Side::Upstream, Side::Downstream].into_iter().for_each(|side| self.plan(id, side, 1));
                }
            }
            self.graph.join(task.id, neighbour);
        }
        if left_out > 0 {
            let (id, name) =
                (Id::of("more", task.id, &[&[task.side as u8]]), format!("{} more", parts::count(left_out)));
            let node = Node { id, kind: Kind::More(task.id), name, note: "left out".into(), verdict: None };
            self.graph.join(task.id, Neighbour { node, side: task.side, basis: Basis::Seen });
        }
    }

    async fn jobs(&mut self, db: &mut Db, tasks: &[Task]) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        let jobs = jobs::load(db, &tasks.iter().map(|task| task.id).collect()).await?;
        let mut links = super::linked(db, &jobs).await?;
        let jobs: HashMap<_, _> = jobs.iter().map(|job| (job.id, job)).collect();
        for task in tasks {
            let others = links.extract_if(.., |(job, other)| *job == task.id && other.side == task.side);
            let ties = jobs.get(&task.id).into_iter().flat_map(|job| &job.ties);
            let neighbours =
                others.map(|(_, other)| other).chain(ties.map(|tie| super::tied(tie, &self.hosts))).collect();
            self.add(*task, neighbours, 0);
        }
        Ok(())
    }

    /// Gives each of them its verdict in the graph.
    async fn load(&mut self, db: &mut Db, pick: &Pick, most: usize) -> Result<Datasets> {
        let all = match self.reach.is_picture {
            true => datasets::glance(db, pick, Depth::Totals, self.now, most).await?,
            false => datasets::load(db, pick, Depth::Totals, self.now).await?,
        };
        all.list.iter().for_each(|dataset| self.graph.add(super::dataset_node(&all, dataset)));
        Ok(all)
    }

    async fn datasets(&mut self, db: &mut Db, tasks: &[Task]) -> Result<()> {
        let Some(most) = tasks.iter().map(|task| task.most).max() else { return Ok(()) };
        let all = self.load(db, &tasks.iter().map(|task| task.id).collect(), most).await?;
        let by_id: HashMap<_, _> = all.list.iter().map(|dataset| (dataset.id, dataset)).collect();
        let mut found = Vec::new();
        for (task, dataset) in tasks.iter().filter_map(|task| Some((*task, *by_id.get(&task.id)?))) {
            let mut users = jobs_beside(db, dataset, task.side).await?;
            let crowd = if task.side == Side::Downstream { dataset.unlisted } else { 0 };
            let unseen = users.len().saturating_sub(task.most) as u64 + crowd;
            users.truncate(task.most);
            found.push((task, dataset, users, unseen));
        }
        let jobs = jobs::load(db, &found.iter().flat_map(|(_, _, users, _)| users.clone()).collect()).await?;
        let jobs: HashMap<_, _> = jobs.iter().map(|job| (job.id, job)).collect();
        for (task, dataset, users, unseen) in found {
            let users = users.iter().filter_map(|id| jobs.get(id)).filter_map(|job| {
                let ties = job.ties.iter().filter(|tie| tie.dataset == Some(task.id));
                let basis = ties.map(|tie| super::tied(tie, &self.hosts)).find(|seen| seen.side != task.side)?.basis;
                Some(Neighbour { node: super::job_node(job), side: task.side, basis })
            });
            let people = dataset.usage.iter().flat_map(|usage| super::consumer_of(&all, usage));
            let neighbours = users.chain(in_catalog(&all, task.id)).chain(people).collect();
            self.add(task, neighbours, unseen);
        }
        Ok(())
    }
}

/// Those that were seen, busiest first, and then those whose code names it.
async fn jobs_beside(db: &mut Db, dataset: &Dataset, side: Side) -> Result<Vec<Id>> {
    let seen = dataset.usage.iter().filter(|usage| super::sides_of(usage).any(|its| its == side));
    let how = if side == Side::Upstream { "=" } else { "<>" };
    let naming = format!(
        "SELECT d.job_id FROM names n JOIN declared d ON d.name_id = n.id WHERE n.dataset_id = $1 AND d.how {how} 'writes' ORDER BY 1"
    );
    let naming: Vec<Id> = sql!(naming, dataset.id).column(db).await?;
    let mut had = HashSet::default();
    Ok(seen.flat_map(|usage| usage.jobs.iter().copied()).chain(naming).filter(|job| had.insert(*job)).collect())
}

/// The views above a table, and the tables beneath a view, whose names come with their verdicts.
fn in_catalog(all: &Datasets, id: Id) -> impl Iterator<Item = Neighbour> {
    super::passes(all, |beneath, via| beneath == id || via == id).into_iter().map(move |(beneath, above)| {
        if beneath == id {
            return above;
        }
        let side = if above.side == Side::Upstream { Side::Downstream } else { Side::Upstream };
        Neighbour { node: Node { id: beneath, name: String::new(), ..above.node }, side, basis: Basis::Catalog }
    })
}
