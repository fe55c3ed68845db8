//! The report and the graph, as downloads.

use axum::body::Body;
use axum::extract::Path;
use dimout_proto::exports::{GraphRequest, ReportRequest};

use super::Format;
use crate::web::{self, Page, Route, Visit, download};

pub fn routes() -> Vec<Route> {
    vec![web::get("/report", report), web::get("/export/{format}", graph)]
}

async fn report(visit: Visit) -> Page {
    let report = super::report(&visit.app, &visit.caller, ReportRequest::default()).await?;
    Ok(download("dimout-report.html", "text/html; charset=utf-8", report.text))
}

async fn graph(visit: Visit, Path(format): Path<String>) -> Page {
    let file = match format.parse()? {
        Format::OpenLineage => "lineage.jsonl",
        Format::Graphviz => "graph.gv",
        Format::Mermaid => "graph.mmd",
    };
    let (name, depth) = (visit.asked("name").into(), visit.asked("depth").parse().unwrap_or(0));
    let pieces = super::graph(&visit.app, &visit.caller, GraphRequest { format, name, depth }).await?;
    Ok(download(file, "text/plain; charset=utf-8", Body::from_stream(pieces)))
}
