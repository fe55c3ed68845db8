//! Writes the sheet. People's facts and sensors' have columns of their own, so that importing it
//! again turns nothing that was seen into somebody's word.

use dimout_model::{Failure, Result};
use dimout_proto::plan::{ExportRequest, SheetFile};
use rust_xlsxwriter::{Format, Workbook, XlsxError};

use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::facts::{self, Form};
use crate::plan::estate::{Entry, Estate, SEEN};

pub async fn export(app: &App, caller: &Caller, request: ExportRequest) -> Result<SheetFile> {
    caller.operator(Role::Viewer)?;
    let estate = Estate::load(&mut *app.store.read().await?, app.clock.now()).await?;
    let stated = facts::all().map(|(fact, _)| fact.to_owned());
    let seen = SEEN.map(|fact| format!("seen_{fact}"));
    let header = ["job".into(), "host".into()].into_iter().chain(stated).chain(seen).chain(["dimout_id".into()]);
    let rows: Vec<Vec<String>> = [header.collect()].into_iter().chain(estate.entries.iter().map(cells)).collect();
    let content = match request.format.as_str() {
        "" | "csv" => crate::web::list::csv(rows, true),
        "xlsx" => as_workbook(&rows).map_err(Failure::internal)?,
        other => {
            return Err(Failure::invalid(format!("a sheet cannot be written as \"{other}\"")).hint("use csv or xlsx"));
        }
    };
    Ok(SheetFile { content, jobs: estate.entries.len() as u64 })
}

fn cells(Entry { job, seen, .. }: &Entry) -> Vec<String> {
    let mut cells = vec![job.name.clone(), job.host_name.clone().unwrap_or_default()];
    cells.extend(facts::all().map(|(fact, _)| job.facts.get(fact).cloned().unwrap_or_default()));
    cells.extend(SEEN.map(|fact| seen.get(fact).cloned().unwrap_or_default()));
    // A spreadsheet would take some bare ids for numbers, and round them.
    cells.push(format!("job:{}", job.id));
    cells
}

/// Text is written as text, which a workbook never takes for a formula.
fn as_workbook(rows: &[Vec<String>]) -> Result<Vec<u8>, XlsxError> {
    let mut book = Workbook::new();
    let (sheet, bold) = (book.add_worksheet().set_name("Jobs")?, Format::new().set_bold());
    let is_count = |heading: &str| {
        facts::all().any(|(fact, form)| matches!(form, Form::Count | Form::Days) && heading.ends_with(fact))
    };
    let counts: Vec<_> = rows[0].iter().map(|heading| is_count(heading)).collect();
    for (cells, row) in rows.iter().zip(0..) {
        for (cell, column) in cells.iter().zip(0..).filter(|(cell, _)| !cell.is_empty()) {
            match cell.parse::<u32>() {
                _ if row == 0 => sheet.write_string_with_format(row, column, cell, &bold)?,
                Ok(count) if counts[usize::from(column)] => sheet.write_number(row, column, count)?,
                _ => sheet.write_string(row, column, cell)?,
            };
        }
    }
    sheet.set_freeze_panes(1, 1)?.autofit();
    book.save_to_buffer()
}
