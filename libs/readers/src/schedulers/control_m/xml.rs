//! Control-M's XML exports: folders (`DEFTABLE`) and calendars (`DEFCAL`).

use dimout_model::command::among;
use dimout_model::findings::Calendar;
use dimout_model::schedule::Days;
use dimout_model::{Failure, Result};
use jiff::ToSpan;
use jiff::civil::Date;

use super::{Entry, SCHEDULER, timing};
use crate::schedulers::{Format, Table};
use crate::scripts::Files;
use crate::xml::{self, Element, Lines, Node};

pub static FORMAT: Format = Format { recognise, read };

const FOLDERS: &str = "FOLDER SMART_FOLDER SUB_FOLDER TABLE SMART_TABLE SUB_TABLE SCHED_TABLE SCHED_GROUP";

fn recognise(_: &str, head: &str) -> bool {
    xml::root_name(head.as_bytes()).is_some_and(|root| {
        among("DEFTABLE DEFFOLDER DEFJOB DEFCAL", &root)
            || among("WORKSPACE SMART_FOLDER FOLDER", &root) && head.contains("JOBNAME")
    })
}

fn read(path: &str, text: &str, _: &dyn Files) -> Result<Table> {
    let (document, lines) = (xml::parse(path, text)?, Lines::of(text));
    let (mut table, root) = (Table::new(path, SCHEDULER), document.root_element());
    let top = entry(root, &lines);
    for node in root.children().filter(|node| node.tag_name().name().contains("CALENDAR") && root.is("DEFCAL")) {
        let days = if node.child("YEAR").is_some() { marked(node) } else { timing::days(&entry(node, &lines)) };
        if days.is_none() {
            let failure =
                Failure::invalid(format!("the days of the calendar {} cannot be worked out", node.attr("NAME")));
            table.problem(lines.at(node), failure.hint("export its dates as a regular calendar"));
        }
        table.calendars.push(Calendar::of(node.attr("NAME"), days.unwrap_or(Days::Unknown)));
    }
    super::add_jobs(
        &mut table,
        &if root.tag_name().name().ends_with("_FOLDER") || root.is("FOLDER") { vec![top] } else { top.members },
    );
    if table.jobs.is_empty() && table.calendars.is_empty() {
        return Err(
            Failure::invalid(format!("{path} has no job and no calendar")).hint("export a folder that has some")
        );
    }
    Ok(table)
}

fn entry(node: Node, lines: &Lines) -> Entry {
    let is_job = node.is("JOB");
    let names: &[_] =
        if is_job { &["JOBNAME", "MEMNAME"] } else { &["FOLDER_NAME", "TABLE_NAME", "JOBNAME", "NAME", "TAG_NAME"] };
    let name = names.iter().map(|name| node.attr(name)).find(|name| !name.is_empty()).unwrap_or("(no name)").to_owned();
    let attributes = node.attributes().map(|it| (it.name().to_uppercase(), it.value().to_owned())).collect();
    let mut entry = Entry { name, line: lines.at(node), is_job, attributes, ..Entry::default() };
    let is_added = |node: &Node| !among("- DEL DELETE", &node.attr("SIGN").to_uppercase());
    for child in
        node.children().flat_map(|child| [child].into_iter().chain(child.children().filter(move |_| child.is("ON"))))
    {
        let name = child.attr("NAME");
        match child.tag_name().name() {
            "INCOND" => entry.waits_for.push(name.to_owned()),
            "OUTCOND" | "DOCOND" if is_added(&child) => entry.sets.push(name.to_owned()),
            "DOFORCEJOB" => {
                let folder = child.attribute("TABLE_NAME").unwrap_or(child.attr("FOLDER_NAME"));
                entry.orders.push((folder.to_owned(), name.to_owned()))
            }
            "VARIABLE" | "AUTOEDIT2" | "AUTOEDIT" => {
                let (name, value) = child.attr("EXP").split_once('=').unwrap_or((name, child.attr("VALUE")));
                entry.variables.insert(name.trim_start_matches(['%', '\\']).to_owned(), value.to_owned());
            }
            "RULE_BASED_CALENDAR" | "RULE_BASED_CALENDARS" | "TAG" | "TAG_NAMES" => {
                entry.calendars.push(self::entry(child, lines))
            }
            kind if kind == "JOB" || among(FOLDERS, kind) => entry.members.push(self::entry(child, lines)),
            _ => {}
        }
    }
    entry
}

/// A letter for each day of each year, with 31 to every month in some versions. None for a periodic calendar.
fn marked(calendar: Node) -> Option<Days> {
    let mut dates = Vec::new();
    for year in calendar.all("YEAR") {
        let (first, marks) = (Date::new(year.attr("NAME").parse().ok()?, 1, 1).ok()?, year.attr("DAYS"));
        marks.chars().all(|mark| "YN ".contains(mark)).then_some(())?;
        let date = |at: usize| match marks.len() {
            372 => Date::new(first.year(), (at / 31 + 1) as i8, (at % 31 + 1) as i8).ok(),
            _ => first.checked_add((at as i32).days()).ok().filter(|date| date.year() == first.year()),
        };
        dates.extend(marks.match_indices('Y').take(372).filter_map(|(at, _)| date(at)));
    }
    Some(Days::dates(dates))
}
