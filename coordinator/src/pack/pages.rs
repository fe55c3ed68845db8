//! The page from which a pack is downloaded.

use axum::body::Body;
use dimout_proto::pack::SignerRequest;
use maud::html;

use crate::web::{self, Page, Route, Visit, parts};

pub fn routes() -> Vec<Route> {
    vec![web::get("/audit-pack", about), web::get("/audit-pack/file", file)]
}

async fn about(visit: Visit) -> Page {
    let fingerprint = super::show_signer(&visit.app, &visit.caller, SignerRequest {}).await?.fingerprint;
    let body = html! {
        p.lead {
            "One signed file for an auditor: every decision, brownout, comparison, rehearsal, cutover and check, "
            "each with who and when. It opens in a browser, and can be verified with no coordinator."
        }
        p { a href="/audit-pack/file" download { "Download the pack" } }
        (parts::pairs([
            ("Signer's fingerprint", html! { code { (fingerprint) } }),
            ("To verify it", html! { code { "dimout audit verify audit-pack.html --fingerprint " (fingerprint) } }),
        ]))
        p.quiet { "Give the auditor the fingerprint by another way than the pack, such as in a letter." }
    };
    visit.page("Audit pack", body)
}

async fn file(visit: Visit) -> Page {
    let pieces = super::export(&visit.app, &visit.caller)?;
    Ok(web::download("audit-pack.html", "text/html; charset=utf-8", Body::from_stream(pieces)))
}
