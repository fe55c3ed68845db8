//! The page of hosts, with what each can and cannot see.

use dimout_proto::hosts::{DoctorRequest, HostDiagnosis};
use maud::{Markup, html};

use crate::web::{self, Page, Route, Visit, parts};

pub fn routes() -> Vec<Route> {
    vec![web::get("/hosts", hosts)]
}

async fn hosts(visit: Visit) -> Page {
    let hosts = super::doctor(&visit.app, &visit.caller, DoctorRequest::default()).await?.hosts;
    visit.page(
        "Hosts",
        html! {
            p.lead {
                "To add one, run " code { "dimout hosts invite" } " here, then " code { "dimout-agent join TOKEN" }
                " and " code { "dimout-agent run" } " there."
            }
            @for diagnosis in &hosts { (host(diagnosis)) }
        },
    )
}

fn host(diagnosis: &HostDiagnosis) -> Markup {
    let host = diagnosis.host.clone().unwrap_or_default();
    let rows = diagnosis.sights.iter().map(|sight| {
        html! {
            td { (sight.sensor) } td.name { (parts::text(&sight.subject)) } td { (parts::text(&sight.sees)) }
            td.warn { (sight.misses.as_deref().unwrap_or_default()) } td { (sight.fix.as_deref().unwrap_or_default()) }
        }
    });
    html! {
        h2 { (host.name) " " (parts::badge(&host.state)) }
        p.quiet { "Last heard from: " (parts::time(host.last_seen)) " · " (host.addresses.join(", "))
            " · " a href={ "/decommission/hosts/" (host.id) } { "Retire it" } }
        (parts::table(&["Sensor", "Of", "Sees", "Misses", "To mend it"], rows, "No sensor has reported yet."))
    }
}
