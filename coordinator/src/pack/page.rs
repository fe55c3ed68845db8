//! The page at the end of a pack, which is drawn from the very records before it.

use std::collections::{BTreeMap, VecDeque};

use maud::{Markup, PreEscaped, html};

use super::chain::Header;
use super::writer::{Kind, Record};

/// Of each kind, so that a browser can still open the page of a large estate.
const MOST_ROWS: usize = 2000;

const SECTIONS: [(Kind, &str, &str); 7] = [
    (Kind::Cutover, "Cutovers", "When each job's consumers moved, and whether it was ready."),
    (Kind::Item, "Things to remove", "\"Gone\" was seen by dimout. \"Attested\" is a named person's word."),
    (Kind::Check, "Checks", "Each change in what was found of those things."),
    (Kind::Rehearsal, "Rehearsals and rollbacks", "Each time that the way back was carried out and timed."),
    (Kind::Brownout, "Brownouts", "Announced outages, held to find who still needed something."),
    (Kind::Comparison, "Comparisons", "Each period of old output against new, with those that were missed."),
    (Kind::Decision, "Decisions", "The whole audit trail."),
];

#[derive(Default)]
pub struct Page(BTreeMap<Kind, Section>);

#[derive(Default)]
struct Section {
    outcomes: BTreeMap<String, u64>,
    /// The last ones, with their numbers.
    rows: VecDeque<(u64, Record)>,
}

impl Page {
    pub fn note(&mut self, number: u64, record: Record) {
        let section = self.0.entry(record.kind).or_default();
        match section.outcomes.get_mut(&record.outcome) {
            Some(count) => *count += 1,
            None => _ = section.outcomes.insert(record.outcome.clone(), 1),
        }
        if section.rows.len() == MOST_ROWS {
            section.rows.pop_front();
        }
        section.rows.push_back((number, record));
    }

    pub fn render(&self, header: &Header, fingerprint: &str) -> String {
        let none = Section::default();
        let sections = SECTIONS.map(|(kind, title, about)| (self.0.get(&kind).unwrap_or(&none), title, about));
        let head = html! {
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { "Audit pack · dimout" }
            style { (PreEscaped(include_str!("../../assets/pack.css"))) }
        };
        let body = html! {
            h1 { "Audit pack" }
            p { "Made by the dimout coordinator at " (header.coordinator) " on " (header.made) ", for " (header.made_for) "." }
            p.note {
                "A browser does not check the signature. Before you rely on this page, run "
                code { "dimout audit verify FILE --fingerprint FINGERPRINT" }
                ", with a fingerprint that you got from the coordinator's admin and not from this file. "
                "This file gives its signer as " code { (fingerprint) } "."
            }
            table {
                thead { tr { th { "What" } th.number { "Records" } th { "Of which" } } }
                tbody { @for (index, (section, title, _)) in sections.iter().enumerate() {
                    tr {
                        td { a href={ "#part" (index) } { (title) } } td.number { (crate::web::parts::count(section.total())) }
                        td { @for (outcome, count) in &section.outcomes { span.count { (outcome) " " b { (count) } } " " } }
                    }
                } }
            }
            @for (index, (section, title, about)) in sections.iter().enumerate() {
                h2 id={ "part" (index) } { (title) }
                p.quiet { (about) }
                (section.table())
            }
        };
        // Only records begin a line with a brace, so that `grep` can pick them out.
        let body = body.into_string().replace("\n{", "\n&#123;");
        format!("</script>{}</head>\n<body><main>{body}</main></body></html>\n", head.into_string())
    }
}

impl Section {
    fn total(&self) -> u64 {
        self.outcomes.values().sum()
    }

    fn table(&self) -> Markup {
        html! {
            @if self.total() > MOST_ROWS as u64 {
                p.note { "These are the last " (MOST_ROWS) " of " (self.total()) ". All of them are in this file, as lines of JSON." }
            }
            @if self.rows.is_empty() { p { "None." } } @else {
                table {
                    thead { tr { th.number { "Record" } th { "When" } th { "Who" } th { "Of" } th { "What" } th { "Detail" } } }
                    tbody { @for (number, record) in &self.rows {
                        tr {
                            td.number { (number) } td.tight { @if let Some(at) = record.at { (at) } }
                            td { (record.who.as_deref().unwrap_or("–")) } td { (record.subject) }
                            td.tight { (record.outcome) } td { (record.detail) }
                        }
                        "\n"
                    } }
                }
            }
        }
    }
}
