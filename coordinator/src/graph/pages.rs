//! The page of the graph around a job or dataset.

use axum::extract::Path;
use maud::{Markup, html};

use super::picture::evidence_link;
use super::{Controls, Graph, Node, Reach};
use crate::exports::Format;
use crate::inventory::pages::{subject, tabs};
use crate::store::Id;
use crate::web::{self, Cell, Page, Route, Table, Visit, parts};

pub const USUAL_DEPTH: u32 = 2;
const DEEPEST: u32 = 6;
const MOST_OPENED: usize = 30;

pub fn routes() -> Vec<Route> {
    vec![web::get("/graph/{id}", page), web::get("/evidence/{from}/{to}", super::evidence::page)]
}

async fn page(visit: Visit, Path(name): Path<String>) -> Page {
    let centre = subject(&visit, &name).await?;
    let depth = visit.asked("depth").parse().unwrap_or(USUAL_DEPTH).clamp(1, DEEPEST);
    let opened = visit.asked("open").split('.').filter_map(|id| id.parse().ok()).take(MOST_OPENED).collect();
    let reach = Reach { depth, opened, is_picture: true };
    let graph = super::around(&mut *visit.app.store.read().await?, &centre, &reach, visit.app.clock.now()).await?;
    let toggle = |id: Id| {
        let others = reach.opened.iter().copied().filter(|other| *other != id);
        let opened = (!reach.opened.contains(&id)).then_some(id).into_iter().chain(others);
        visit.link_to_self(&[("open", &opened.map(|id| id.to_string()).collect::<Vec<_>>().join("."))])
    };
    let (id, steps) = (centre.id.to_string(), depth.to_string());
    let body = html! {
        (tabs(&centre, "Graph"))
        div.bar {
            nav.choices aria-label="Depth" {
                "Steps each way "
                @for choice in 1..=DEEPEST {
                    a href=(visit.link_to_self(&[("depth", &choice.to_string())])) aria-current=[(choice == depth).then_some("true")] { (choice) }
                }
            }
            span.quiet { "Drag to pan. + expands a box, and an arrow opens its evidence." }
            span {
                @for format in Format::ALL {
                    a.member href=(parts::link_with(&format!("/export/{}", format.word()), &[("name", &id), ("depth", &steps)])) { (format.title()) }
                }
            }
        }
        (super::picture(&graph, Some(&Controls { centre: centre.id, opened: &reach.opened, toggle: &toggle })))
        h2 { "Its arrows" }
        (arrows(&visit, &graph))
    };
    visit.page(&centre.name, body)
}

fn arrows(visit: &Visit, graph: &Graph) -> Markup {
    let rows: Vec<_> = graph.edges.iter().filter_map(|edge| Some((graph.ends(edge)?, edge.basis))).collect();
    let cell = |node: &Node| node.page().map_or_else(|| Cell::name(&node.name), |page| Cell::link(page, &node.name));
    let table = Table::of(&rows)
        .column("From", |((from, _), _)| cell(from))
        .column("To", |((_, to), _)| cell(to))
        .filter("Known from", |(_, basis)| Cell::badge(basis.word()))
        .control("Evidence", |((from, to), _)| html! { a href=(evidence_link(from, to)) { "Evidence" } });
    visit.list("arrows").whole(table, "Nothing is known to feed it, or to depend on it.")
}
