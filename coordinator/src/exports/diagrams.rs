//! The graph in the languages of Graphviz and Mermaid. Nodes go by their ids, and names are only ever labels.

use std::fmt::Write;

use crate::graph::{Basis, Edge, Graph, Kind, Node};

#[derive(Clone, Copy)]
pub struct Diagram {
    pub head: &'static str,
    pub tail: &'static str,
    node: fn(&Node) -> String,
    edge: fn(&Edge) -> String,
}

impl Diagram {
    pub fn lines(&self, graph: &Graph) -> String {
        let lines = graph.nodes.iter().map(self.node).chain(graph.edges.iter().map(self.edge));
        lines.fold(String::new(), |text, line| text + "  " + &line + "\n")
    }
}

pub const GRAPHVIZ: Diagram = Diagram {
    head: "digraph dimout {\n  rankdir=LR;\n  node [fontname=\"sans-serif\"];\n",
    tail: "}\n",
    node: |node| {
        let shape = match node.kind {
            Kind::Job => "box",
            Kind::Consumer => "ellipse",
            _ => "cylinder",
        };
        format!("n{} [shape={shape}, label=\"{}\\n{}\"];", node.id, for_graphviz(&node.name), for_graphviz(&node.note))
    },
    edge: |edge| {
        let look = match edge.basis {
            Basis::Seen => "",
            Basis::Code | Basis::Catalog | Basis::Link => " [style=dashed]",
            Basis::Undocumented => " [color=\"#c45500\", penwidth=2.5, label=\"undocumented\"]",
        };
        format!("n{} -> n{}{look};", edge.from, edge.to)
    },
};

pub const MERMAID: Diagram = Diagram {
    head: "flowchart LR\n",
    tail: "",
    node: |node| {
        let (open, close) = match node.kind {
            Kind::Job => ("[", "]"),
            Kind::Consumer => ("([", "])"),
            _ => ("[(", ")]"),
        };
        format!("n{}{open}\"{}<br>{}\"{close}", node.id, for_mermaid(&node.name), for_mermaid(&node.note))
    },
    edge: |edge| {
        let arrow = match edge.basis {
            Basis::Seen => "-->",
            Basis::Code | Basis::Catalog | Basis::Link => "-.->",
            Basis::Undocumented => "==>|undocumented|",
        };
        format!("n{} {arrow} n{}", edge.from, edge.to)
    },
};

/// Graphviz gives up on a string of 16 KB, and no label is read that far.
fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().take(500).map(|letter| if letter.is_control() { '\u{fffd}' } else { letter })
}

/// A label takes HTML's entities as well as backslashes.
fn for_graphviz(text: &str) -> String {
    letters(text).collect::<String>().replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// A label may hold HTML, Markdown, formulas, icons and directives, so only what none of them uses stays as it is.
fn for_mermaid(text: &str) -> String {
    let all: Vec<char> = letters(text).collect();
    let is_plain = |place: usize| all.get(place).is_some_and(|letter| letter.is_alphanumeric());
    let mut label = String::new();
    for (place, letter) in all.iter().enumerate() {
        let is_within_word = is_plain(place.wrapping_sub(1)) && is_plain(place + 1);
        // The word "direction" may begin a statement even within quotes.
        let is_keyword = *letter == ' ' && label.ends_with("direction");
        // Icons and formulas are sought after the codes are read, so an unseen word joiner has to break those up.
        if *letter == '$' || *letter == ':' && all[place + 1..].starts_with(&['f', 'a', '-']) {
            _ = write!(label, "#{};#8288;", u32::from(*letter));
            continue;
        }
        _ = match letter {
            ' ' | '/' if !is_keyword => write!(label, "{letter}"),
            '_' | '.' | '-' if is_within_word => write!(label, "{letter}"),
            _ if is_plain(place) => write!(label, "{letter}"),
            _ => write!(label, "#{};", u32::from(*letter)),
        };
    }
    label
}
