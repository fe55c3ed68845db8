//! Downloading the sheet, and uploading it again by way of a preview.

use axum::extract::multipart::{MultipartError, MultipartRejection};
use axum::extract::{Multipart, Path};
use axum::http::header;
use axum::response::IntoResponse;
use dimout_model::Failure;
use dimout_proto::plan::{ExportRequest, ImportRequest};
use maud::{Markup, html};

use crate::access::Role;
use crate::plan::sheet;
use crate::web::{Page, Visit, parts};

/// Of each table in a preview, which has no URL to page by.
const MOST_ROWS: usize = 500;

pub(super) async fn page(visit: Visit) -> Page {
    let body = html! {
        h2 { "Export" }
        p { "Every job with its facts, as " a href="/plan/sheet/xlsx" { "Excel" } " or " a href="/plan/sheet/csv" { "CSV" } "." }
        p.lead { "Fill in what you know, and add a row for each job that no agent can see. An empty cell changes nothing, and “unknown” takes a fact back." }
        @if visit.may(Role::Operator) {
            h2 { "Import" }
            form.row method="post" action="/plan/sheet" enctype="multipart/form-data" {
                input type="file" name="file" required accept=".csv,.tsv,.txt,.xlsx,.xlsm" aria-label="Sheet";
                button { "Preview" }
            }
        }
    };
    super::page(&visit, "Sheet", body)
}

pub(super) async fn export(visit: Visit, Path(format): Path<String>) -> Page {
    let file = sheet::export(&visit.app, &visit.caller, ExportRequest { format: format.clone() }).await?;
    let saved_as = format!("attachment; filename=jobs.{format}");
    Ok(([(header::CONTENT_DISPOSITION, saved_as)], file.content).into_response())
}

pub(super) async fn import(visit: Visit, form: Result<Multipart, MultipartRejection>) -> Page {
    visit.caller.operator(Role::Operator)?;
    let request =
        request(form.map_err(Failure::invalid)?).await.map_err(|error| Failure::invalid(error.body_text()))?;
    let imported = sheet::import(&visit.app, &visit.caller, request.clone()).await?;
    let changes = imported.changes.iter().map(|change| {
        html! {
            td.name { (change.name) } td { (change.fact) }
            @for value in [&change.was, &change.value] { td { (value.as_deref().unwrap_or("unknown")) } }
        }
    });
    let body = html! {
        p { (imported.summary()) }
        @for note in &imported.notes { p.warn { "Note: " (note) } }
        @if !imported.applied && imported.added.len() + imported.changes.len() > 0 {
            form.row method="post" action="/plan/sheet" enctype="multipart/form-data" {
                input type="hidden" name="previewed" value=(hex::encode(&request.content));
                input type="hidden" name="name" value=(request.file_name);
                input name="reason" placeholder="why" aria-label="Why";
                button { "Apply" }
            }
        }
        h2 { "New jobs" }
        (table(&["Job"], imported.added.iter().map(|job| html! { td.name { (job.name) } }), "None."))
        h2 { "Facts" }
        (table(&["Job", "Fact", "From", "To"], changes, "None."))
    };
    super::page(&visit, "Sheet", body)
}

fn table(header: &[&str], rows: impl ExactSizeIterator<Item = Markup>, when_empty: &str) -> Markup {
    let all = rows.len();
    html! {
        (parts::table(header, rows.take(MOST_ROWS), when_empty))
        @if all > MOST_ROWS { p.quiet { "These are the first " (MOST_ROWS) " of " (all) ". The command line lists them all." } }
    }
}

async fn request(mut form: Multipart) -> Result<ImportRequest, MultipartError> {
    let mut request = ImportRequest::default();
    while let Some(field) = form.next_field().await? {
        match field.name().unwrap_or_default() {
            "file" => {
                request.file_name = field.file_name().unwrap_or("the sheet").to_owned();
                request.content = field.bytes().await?.into();
            }
            "previewed" => {
                (request.content, request.apply) = (hex::decode(field.bytes().await?).unwrap_or_default(), true)
            }
            "name" => request.file_name = field.text().await?,
            "reason" => request.reason = field.text().await?,
            _ => {}
        }
    }
    Ok(request)
}
