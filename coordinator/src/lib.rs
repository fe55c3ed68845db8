//! The dimout coordinator. Each capability has a folder with its operations, SQL and pages;
//! `store`, `grpc` and `web` are plumbing. An operation is one function of (app, caller, request).

pub mod access;
pub mod backup;
pub mod brownout;
pub mod calendar;
pub mod cutover;
pub mod decommission;
pub mod discovery;
pub mod exports;
pub mod graph;
pub mod holds;
pub mod hosts;
pub mod ingest;
pub mod inventory;
pub mod lineage;
pub mod notices;
pub mod pack;
pub mod paging;
pub mod plan;
pub mod rehearsal;
pub mod retention;
pub mod settings;
pub mod shadow;
pub mod steps;
pub mod trail;

mod app;
mod folder;
mod grpc;
mod haystack;
mod monitoring;
mod outbound;
mod overview;
mod peers;
mod scan;
mod serve;
pub mod store;
mod warming;
pub mod web;

pub use app::App;
pub use folder::IDENTITY_FILE;
pub use scan::Scan;
pub use serve::{Options, Running, start};

/// The store keeps "not known" as an empty string; replies give it as absent.
fn known(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

/// Likewise for a time of 0.
fn known_time(at: dimout_model::Millis) -> Option<dimout_proto::values::Time> {
    (at != 0).then_some(at.into())
}
