//! A graph as SVG.

use std::fmt::Write;

use maud::{Markup, html};

use super::layout::{self, Layout, NODE_ROOM, Spot};
use super::{Basis, Edge, Graph, Kind, Node};
use crate::store::Id;

const WIDTH: f64 = 200.0;
const HEIGHT: f64 = 42.0;
const BETWEEN: f64 = 64.0;
/// Between the rows of a graph that flows downward, and the boxes in one.
const BETWEEN_ROWS: f64 = 36.0;
const BESIDE: f64 = 16.0;
const MARGIN: f64 = 16.0;
/// A small graph is not blown up to fill its frame.
const LEAST_WIDTH: f64 = 1000.0;
/// The characters that fit on a node's two lines.
const NAME_FITS: usize = 24;
const NOTE_FITS: usize = 30;

/// What makes a picture a part of a page.
pub struct Controls<'a> {
    pub centre: Id,
    pub opened: &'a [Id],
    /// The page with this node opened, or closed again.
    pub toggle: &'a dyn Fn(Id) -> String,
}

impl Node {
    pub(super) fn page(&self) -> Option<String> {
        match self.kind {
            Kind::Job => Some(format!("/jobs/{}", self.id)),
            Kind::Dataset => Some(format!("/datasets/{}", self.id)),
            Kind::Consumer => Some(format!("/consumers/{}", self.id)),
            Kind::Pattern | Kind::More(_) => None,
        }
    }
}

impl Graph {
    /// Its two ends, unless one only stands for those left out.
    pub(super) fn ends(&self, edge: &Edge) -> Option<(&Node, &Node)> {
        let real = |id| self.node(id).filter(|node| !matches!(node.kind, Kind::More(_)));
        real(edge.from).zip(real(edge.to))
    }
}

pub(super) fn evidence_link(from: &Node, to: &Node) -> String {
    match (from.kind, to.kind) {
        // All that there is to a pattern is its job's code.
        (Kind::Pattern, _) => format!("/jobs/{}", to.id),
        (_, Kind::Pattern) => format!("/jobs/{}", from.id),
        (Kind::Job, Kind::Job) => format!("/jobs/{}#links", from.id),
        _ => format!("/evidence/{}/{}", from.id, to.id),
    }
}

pub fn picture(graph: &Graph, controls: Option<&Controls>) -> Markup {
    let pairs: Vec<_> = graph.edges.iter().map(|edge| (graph.places[&edge.from], graph.places[&edge.to])).collect();
    let layout = layout::lay_out(graph.nodes.len(), &pairs);
    let [across, down] = [Flow::Rightward, Flow::Downward].map(|flow| (flow, flow.size(&layout)));
    // On paper there is no zooming, so the narrower picture is the one that can be read.
    let is_too_wide = controls.is_none() && across.1.0 > LEAST_WIDTH.max(down.1.0);
    let (flow, (width, height)) = if is_too_wide { down } else { across };
    let frame = (width + 2.0 * MARGIN).max(LEAST_WIDTH);
    let view = format!("{} -{MARGIN} {frame} {}", (width - frame) / 2.0, height + 2.0 * MARGIN);
    html! {
        div.graph tabindex=[controls.map(|_| 0)] role="group" aria-label="Dependency graph" {
            @if controls.is_some() {
                div.zoom {
                    @for (key, sign, label) in [("+", "+", "Zoom in"), ("-", "−", "Zoom out"), ("0", "Fit", "Fit it all in")] {
                        button.second hidden type="button" value=(key) aria-label=(label) { (sign) }
                    }
                }
            }
            svg viewBox=(view) {
                @for basis in ["plain", "undocumented"] {
                    marker id={ "head-" (basis) } viewBox="0 0 10 10" refX="9" refY="5" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse" orient="auto" {
                        path d="M0 0L10 5L0 10z" {}
                    }
                }
                @for (edge, path) in graph.edges.iter().zip(&layout.edges) { (arrow(graph, edge, &flow.path(path), controls.is_some())) }
                @for (node, spot) in graph.nodes.iter().zip(&layout.nodes) { (boxed(node, flow.middle(*spot), controls)) }
            }
        }
        p.key {
            span data-basis="seen" { "seen" } span data-basis="code" { "only named in code, a schedule or a catalog" }
            span data-basis="undocumented" { "undocumented: seen, and not in the job's code" }
        }
    }
}

#[derive(Clone, Copy)]
enum Flow {
    Rightward,
    Downward,
}

impl Flow {
    fn middle(self, spot: Spot) -> (f64, f64) {
        let (step, aside) = (spot.column as f64, spot.y);
        match self {
            Self::Rightward => (step * (WIDTH + BETWEEN) + WIDTH / 2.0, aside),
            Self::Downward => (aside * (WIDTH + BESIDE) / NODE_ROOM, step * (HEIGHT + BETWEEN_ROWS) + HEIGHT / 2.0),
        }
    }

    fn size(self, layout: &Layout) -> (f64, f64) {
        let (x, y) = self.middle(Spot { column: layout.columns.saturating_sub(1), y: layout.height });
        match self {
            Self::Rightward => (x + WIDTH / 2.0, y),
            Self::Downward => (x, y + HEIGHT / 2.0),
        }
    }

    fn path(self, spots: &[Spot]) -> String {
        // One that runs against the flow lies a little aside, to keep clear of its twin.
        let (way, aside) = if spots[0].column < spots[1].column { (1.0, 0.0) } else { (-1.0, 10.0) };
        let rim = |spot: Spot, way: f64| match (self, self.middle(spot)) {
            (Self::Rightward, (x, y)) => (x + way * WIDTH / 2.0, y + aside),
            (Self::Downward, (x, y)) => (x + 3.0 * aside, y + way * HEIGHT / 2.0),
        };
        let mut path = String::new();
        for pair in spots.windows(2) {
            let ((x1, y1), (x2, y2)) = (rim(pair[0], way), rim(pair[1], -way));
            let (start, x, y) = (if path.is_empty() { 'M' } else { 'L' }, (x1 + x2) / 2.0, (y1 + y2) / 2.0);
            _ = match self {
                Self::Rightward => write!(path, "{start}{x1} {y1}C{x} {y1} {x} {y2} {x2} {y2}"),
                Self::Downward => write!(path, "{start}{x1} {y1}C{x1} {y} {x2} {y} {x2} {y2}"),
            };
        }
        path
    }
}

fn arrow(graph: &Graph, edge: &Edge, path: &str, is_linked: bool) -> Markup {
    let head = if edge.basis == Basis::Undocumented { "url(#head-undocumented)" } else { "url(#head-plain)" };
    let line = html! { path.line data-basis=(edge.basis.word()) d=(path) marker-end=(head) {} };
    let Some((from, to)) = graph.ends(edge).filter(|_| is_linked) else { return line };
    html! {
        // The list beneath the picture is the keyboard's way to these.
        a.edge href=(evidence_link(from, to)) tabindex="-1" {
            title { (from.name) " → " (to.name) " (" (edge.basis.word()) "). Open the evidence" }
            path.grip d=(path) {} (line)
        }
    }
}

fn boxed(node: &Node, (x, y): (f64, f64), controls: Option<&Controls>) -> Markup {
    let kind = match node.kind {
        Kind::Job => "job",
        Kind::Dataset => "dataset",
        Kind::Consumer => "consumer",
        Kind::Pattern | Kind::More(_) => "vague",
    };
    let note = node.verdict.iter().chain([&node.note]).map(String::as_str).collect::<Vec<_>>().join(" · ");
    let face = html! {
        title { (node.name) " (" (note) ")" }
        rect width=(WIDTH) height=(HEIGHT) rx=(if node.kind == Kind::Consumer { 21 } else { 6 }) {}
        text.title x="12" y="18" { (shortened(&node.name, NAME_FITS)) }
        text.note x="12" y="33" { (shortened(&note, NOTE_FITS)) }
    };
    let link = controls.and_then(|controls| match node.kind {
        Kind::More(of) if !controls.opened.contains(&of) => Some((controls.toggle)(of)),
        _ => node.page(),
    });
    let is_centre = controls.is_some_and(|controls| controls.centre == node.id);
    html! {
        g.node.centre[is_centre] data-node=(kind) data-verdict=[&node.verdict] transform={ "translate(" (x - WIDTH / 2.0) " " (y - HEIGHT / 2.0) ")" } {
            @if let Some(link) = link { a href=(link) { (face) } } @else { (face) }
            @if let Some(controls) = controls.filter(|_| [Kind::Job, Kind::Dataset].contains(&node.kind)) {
                @let is_open = controls.opened.contains(&node.id);
                @if is_open || !is_centre {
                    a.toggle href=((controls.toggle)(node.id)) {
                        title { @if is_open { "Collapse " } @else { "Expand " } (node.name) }
                        circle cx=(WIDTH - 4.0) cy="4" r="9" {}
                        text x=(WIDTH - 4.0) y="8.5" { @if is_open { "−" } @else { "+" } }
                    }
                }
            }
        }
    }
}

/// The end of a path tells more than its middle.
fn shortened(text: &str, fits: usize) -> String {
    let letters: Vec<char> = text.chars().collect();
    if letters.len() <= fits {
        return text.to_owned();
    }
    let head = fits / 3;
    letters[..head].iter().chain(&['…']).chain(&letters[letters.len() - (fits - head - 1)..]).collect()
}
