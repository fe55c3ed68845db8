//! The estate as files: the report, and the graph for OpenLineage, Graphviz and Mermaid.

mod diagrams;
mod open_lineage;
pub(crate) mod pages;
mod report;

pub use report::{REPORT_BEGINS, report};

use std::str::FromStr;
use std::sync::Arc;

use dimout_model::{Failure, Result};
use dimout_proto::exports::*;
use dimout_proto::status::from_failure;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tonic::{Request, Response, Status};

use crate::access::{Caller, Role};
use crate::graph::{self, Graph, Kind, Reach, pages::USUAL_DEPTH};
use crate::inventory::{Sort, find};
use crate::store::{Id, Pick, sql};
use crate::{App, grpc};
use open_lineage::Events;

grpc::service!(exports_server::Exports, exports_server::ExportsServer {
    report(ReportRequest) -> Text = report,
} {
    type GraphStream = BoxStream<'static, Result<Text, Status>>;

    async fn graph(&self, request: Request<GraphRequest>) -> Result<Response<Self::GraphStream>, Status> {
        let caller = grpc::caller(&self.0, grpc::certificate(&request).as_deref()).await?;
        let pieces = graph(&self.0, &caller, request.into_inner()).await.map_err(from_failure)?;
        Ok(Response::new(pieces.map_ok(|text| Text { text }).map_err(from_failure).boxed()))
    }
});

/// Jobs or datasets in one piece.
const PIECE: i64 = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    OpenLineage,
    Graphviz,
    Mermaid,
}

impl Format {
    pub const ALL: [Self; 3] = [Self::OpenLineage, Self::Graphviz, Self::Mermaid];

    pub fn title(self) -> &'static str {
        match self {
            Self::OpenLineage => "OpenLineage",
            Self::Graphviz => "Graphviz",
            Self::Mermaid => "Mermaid",
        }
    }

    pub fn word(self) -> String {
        self.title().to_lowercase()
    }
}

impl FromStr for Format {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|format| format.title().eq_ignore_ascii_case(text)).ok_or_else(|| {
            Failure::invalid(format!("the graph cannot be written as \"{text}\""))
                .hint("use openlineage, graphviz or mermaid")
        })
    }
}

/// The file's text in pieces, so that a whole estate takes little memory.
pub async fn graph(app: &App, caller: &Caller, request: GraphRequest) -> Result<BoxStream<'static, Result<String>>> {
    caller.operator(Role::Viewer)?;
    let (format, now): (Format, _) = (request.format.parse()?, app.clock.now());
    let db = &mut *app.store.read().await?;
    let mut part = None;
    if !request.name.is_empty() {
        let depth = if request.depth == 0 { USUAL_DEPTH } else { request.depth };
        let start = find(db, &request.name, Sort::JOB_OR_DATASET).await?;
        part = Some(graph::around(db, &start, &Reach { depth, opened: Vec::new(), is_picture: false }, now).await?);
    }
    let diagram = match format {
        Format::Graphviz => diagrams::GRAPHVIZ,
        Format::Mermaid => diagrams::MERMAID,
        Format::OpenLineage => return Ok(events(app, Events::new(db, now).await?, part)),
    };
    let graphs = match part {
        Some(part) => stream::iter([Ok(part)]).boxed(),
        None => whole_graph(app),
    };
    let [head, tail] = [diagram.head, diagram.tail].map(|text| stream::iter([Ok(text.to_owned())]));
    Ok(head.chain(graphs.map_ok(move |graph| diagram.lines(&graph))).chain(tail).boxed())
}

const JOBS: &str = "jobs WHERE housekeeping = 0 AND gone IS NULL AND";
const DATASETS: &str = "datasets WHERE";

fn events(app: &App, events: Events, part: Option<Graph>) -> BoxStream<'static, Result<String>> {
    let jobs_of = |part: Graph| part.nodes.iter().filter(|node| node.kind == Kind::Job).map(|node| node.id).collect();
    let picks = part.map_or_else(|| in_pieces(app, JOBS), |part| stream::iter([Ok(jobs_of(part))]).boxed());
    let (app, events) = (app.clone(), Arc::new(events));
    let lines = picks.and_then(move |pick| {
        let (app, events) = (app.clone(), events.clone());
        async move { events.lines(&mut *app.store.read().await?, &pick).await }
    });
    lines.boxed()
}

/// A node may be in several pieces. The last one to have it knows it best, or as well as any.
fn whole_graph(app: &App) -> BoxStream<'static, Result<Graph>> {
    let picks = in_pieces(app, JOBS).map_ok(|pick| (Kind::Job, pick));
    let (picks, app) = (picks.chain(in_pieces(app, DATASETS).map_ok(|pick| (Kind::Dataset, pick))), app.clone());
    let graphs = picks.and_then(move |(kind, pick)| {
        let app = app.clone();
        async move {
            let (db, mut graph) = (&mut *app.store.read().await?, Graph::default());
            match kind {
                Kind::Job => graph.add_jobs(db, &pick).await?,
                _ => graph.add_datasets(db, &pick, app.clock.now()).await?,
            }
            Ok(graph)
        }
    });
    graphs.boxed()
}

fn in_pieces(app: &App, rows: &'static str) -> BoxStream<'static, Result<Pick>> {
    let pieces = stream::try_unfold((app.clone(), Id::NONE), move |(app, after)| async move {
        let query = sql!(format!("SELECT id FROM {rows} id > $1 ORDER BY id LIMIT $2"), after, PIECE);
        let ids: Vec<Id> = query.column(&mut *app.store.read().await?).await?;
        Ok(ids.last().copied().map(|last| (Pick::These(ids), (app, last))))
    });
    pieces.boxed()
}
