//! What `schtasks /query /v /fo csv` prints: a row for each trigger of each task.

use std::sync::LazyLock;

use bstr::ByteSlice;
use dimout_model::clock::{HOUR, MINUTE};
use dimout_model::command::among;
use dimout_model::schedule::{Days, Rule, Unit};
use dimout_model::{Failure, Millis, Result};
use foldhash::HashMap;
use jiff::civil::Date;
use regex::Regex;

use super::{execute, task};
use crate::dates::{self, Order};
use crate::delimited::{Layout, same_name};
use crate::schedulers::building::{month, weekday};
use crate::schedulers::{Format, Job, Table};
use crate::scripts::{Action, Files};
use crate::text;

pub static FORMAT: Format = Format { recognise: |_, head| layout(head).is_some(), read };

/// Other languages have the same columns in the same order.
const COLUMNS: &str = "HostName,TaskName,Next Run Time,Status,Logon Mode,Last Run Time,Last Result,Author,Task To Run,\
    Start In,Comment,Scheduled Task State,Idle Time,Power Management,Run As User,Delete Task If Not Rescheduled,\
    Stop Task If Runs X Hours and X Mins,Schedule,Schedule Type,Start Time,Start Date,End Date,Days,Months,\
    Repeat: Every,Repeat: Until: Time,Repeat: Until: Duration,Repeat: Stop If Still Running";
const DISABLED: &str =
    "disabled deaktiviert désactivé désactivée deshabilitado disabilitato desabilitado uitgeschakeld";

fn layout(text: &str) -> Option<Layout> {
    let is_english = |it: &Layout| it.column(&["TaskName"]).is_some() && it.column(&["Next Run Time"]).is_some();
    let is_other = |it: &Layout| {
        let second_cell = text.get(it.body..).and_then(|body| body.split("\",\"").nth(1));
        it.line <= 2
            && it.header.len() == COLUMNS.split(',').count()
            && second_cell.is_some_and(|it| it.starts_with('\\'))
    };
    let start = &text.as_bytes()[..text.len().min(8192)];
    // Trying each separator on each line is slow, and most files that are asked about are no listing.
    if !start.contains_str("\",\"\\")
        && !["next", "task"].iter().all(|word| start.to_ascii_lowercase().contains_str(word))
    {
        return None;
    }
    Layout::find(start, |layout| is_english(layout) || is_other(layout))
}

struct Row<'a> {
    columns: &'a [String],
    cells: Vec<String>,
    line: u32,
}

impl Row<'_> {
    /// Empty for `N/A`.
    fn get(&self, name: &str) -> &str {
        let cell = self.columns.iter().position(|column| same_name(column, name)).and_then(|at| self.cells.get(at));
        cell.map(|cell| cell.trim()).filter(|cell| *cell != "N/A").unwrap_or_default()
    }
}

fn read(path: &str, text: &str, _: &dyn Files) -> Result<Table> {
    let layout = layout(text).ok_or_else(|| Failure::invalid(format!("{path} has no header of schtasks")))?;
    let columns = match layout.column(&["TaskName"]) {
        Some(_) => layout.header.clone(),
        None => COLUMNS.split(',').map(str::to_owned).collect(),
    };
    let rows = cells(&layout, text).into_iter().filter(|(_, cells)| *cells != layout.header);
    let rows = rows.map(|(line, cells)| Row { columns: &columns, cells, line });
    let rows: Vec<_> = rows.filter(|row| row.cells.len() > 1 && !row.get("TaskName").is_empty()).collect();
    let dated = ["Start Date", "End Date", "Next Run Time", "Last Run Time"];
    let order = rows.iter().flat_map(|row| dated.map(|name| row.get(name))).find_map(dates::order_of);
    let has_several_hosts = rows.iter().any(|row| row.get("HostName") != rows[0].get("HostName"));
    let (mut table, mut places) = (Table::new(path, "schtasks"), HashMap::default());
    if layout.column(&["Task To Run"]).is_none() && columns == layout.header {
        let failure = Failure::invalid("the listing names tasks, but not what they run or when");
        table.problem(0, failure.hint("make it with schtasks /query /v /fo csv"));
    }
    for row in &rows {
        let place = *places.entry((row.get("HostName"), row.get("TaskName"))).or_insert_with(|| {
            let mut job = job(row);
            if has_several_hosts {
                job.definition.key += &format!("@{}", row.get("HostName").to_lowercase());
            }
            table.jobs.push(job);
            table.jobs.len() - 1
        });
        if let Err(why) = trigger(&mut table.jobs[place], row, order) {
            table.jobs[place].schedule(Rule::at([], Days::Unknown));
            let failure = Failure::invalid(format!("the schedule of {} {why}", row.get("TaskName")));
            table.problem(row.line, failure.hint("export the tasks with schtasks /query /xml instead"));
        }
    }
    Ok(table)
}

/// `schtasks` does not escape the quotes in a cell, so its rows are no CSV unless a spreadsheet has saved them.
fn cells(layout: &Layout, text: &str) -> Vec<(u32, Vec<String>)> {
    let (body, width) = (&text[layout.body..], layout.header.len());
    let between = format!("\"{}\"", char::from(layout.separator));
    let line = |within: u64| (layout.line + within) as u32;
    if !text[..layout.body].contains(&between) || !body.contains(&between) {
        // A row's position is that of the line feed before it, where lines end in CRLF.
        let start = |at: &csv::Position| at.line() + u64::from(body.as_bytes().get(at.byte() as usize) == Some(&b'\n'));
        let rows = layout.rows(body.as_bytes()).into_byte_records().flatten();
        return rows.map(|row| (line(row.position().map_or(0, start)), row.iter().map(text::name).collect())).collect();
    }
    let (mut rows, mut lines) = (Vec::new(), body.lines().zip(1..));
    while let Some((first, number)) = lines.find(|(line, _)| line.starts_with('"') && line.contains(&between)) {
        let mut row = first.trim_end().to_owned();
        // A comment may have several lines.
        let mut more = lines.by_ref().take(100).map(|(more, _)| more.trim_end());
        while (row.split(&between).count() < width || !row.ends_with('"'))
            && let Some(more) = more.next()
        {
            row.extend([" ", more]);
        }
        let inner = row[1..].strip_suffix('"').unwrap_or(&row[1..]);
        let mut cells: Vec<_> = inner.split(&between).map(str::to_owned).collect();
        if let Some(at) = layout.column(&["Task To Run"]).filter(|_| cells.len() > width) {
            let command: Vec<_> = cells.drain(at..=at + cells.len() - width).collect();
            cells.insert(at, command.join(&between));
        }
        let escaped = cells.iter_mut().filter(|cell| !cell.replace("\"\"", "").contains('"'));
        escaped.for_each(|cell| *cell = cell.replace("\"\"", "\""));
        rows.push((line(number), cells));
    }
    rows
}

fn job(row: &Row) -> Job {
    static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)^([a-z]:\\[^"/:]*?\.(?:exe|bat|cmd|com|vbs|ps1))(?:\s+(.*))?$"#).expect("a fixed pattern")
    });
    let mut job = task(row.get("TaskName"), row.get("Run As User"));
    job.definition.line = row.line;
    job.definition.enabled =
        ![row.get("Scheduled Task State"), row.get("Status")].iter().any(|it| among(DISABLED, &it.to_lowercase()));
    job.runs_on(row.get("HostName"));
    job.owner(row.get("Author"), "author");
    job.actions.push(Action::Enter(row.get("Start In").to_owned()));
    match row.get("Task To Run") {
        "" => job.definition.unknown = "the listing does not say what it runs".to_owned(),
        "COM handler" => job.unresolved(super::COM_HANDLER),
        "Multiple actions" => job.unresolved("it has several actions, which only its XML lists"),
        line => match PROGRAM.captures(line) {
            Some(found) => execute(&mut job, &super::line(&found[1], found.get(2).map_or("", |rest| rest.as_str()))),
            None => execute(&mut job, line),
        },
    }
    job
}

/// The error ends the sentence "the schedule of this task …".
fn trigger(job: &mut Job, row: &Row, order: Option<Order>) -> Result<(), &'static str> {
    const UNREADABLE: &str = "cannot be read";
    let kind = row.get("Schedule Type").to_lowercase();
    let date = |name| match dates::parse(row.get(name), order) {
        Ok(moment) => Ok(moment.civil.date()),
        Err(dates::DateError::Ambiguous) => Err("has a date that could have the day or the month first"),
        Err(_) => Err(UNREADABLE),
    };
    let words = |name| row.get(name).split([',', ' ']).filter(|word| !word.is_empty());
    let stride = |name, unit| match words(name).find_map(|word| word.parse().ok()) {
        None | Some(1) => Ok(Days::Every),
        Some(count) => date("Start Date").map(|start| Days::stride(count, unit, start)),
    };
    let weekdays: Vec<_> = words("Days").filter(|word| word.len() == 3).filter_map(weekday).collect();
    let days = match kind.split([',', ' ']).next().unwrap_or_default() {
        "one" => Days::dates([date("Start Date")?]),
        "daily" => stride("Days", Unit::Days)?,
        "weekly" if weekdays.is_empty() => stride("Months", Unit::Weeks)?,
        "weekly" => Days::weekdays(weekdays).and(stride("Months", Unit::Weeks)?),
        "monthly" => {
            let places: Vec<_> = words("Days").filter_map(place).collect();
            let months: Vec<_> = words("Months").filter_map(month).collect();
            let of_week = weekdays.iter().map(|day| Days::weekdays([*day]).nth(places.clone()));
            let days = if weekdays.is_empty() { Days::Every.nth(places.clone()) } else { Days::any(of_week) };
            if months.is_empty() { days } else { days.and(Days::months(months)) }
        }
        _ => {
            match &*kind {
                "" | "on demand only" => {}
                "at system start up" => job.schedule("@reboot"),
                "at logon time" => job.event(super::SIGN_IN),
                "at idle time" => job.event(super::IDLE),
                "when an event occurs" | "undefined" => job.event(super::LOGGED_EVENT),
                _ => return Err("is not in English"),
            }
            return Ok(());
        }
    };
    let time =
        dates::parse(&format!("2001-01-13 {}", row.get("Start Time")), None).map_err(|_| UNREADABLE)?.civil.time();
    // Where only the first day is in doubt, the earlier reading leaves out no run.
    let readings =
        [Order::DayFirst, Order::MonthFirst].map(|it| dates::parse(row.get("Start Date"), order.or(Some(it))));
    let from = readings.into_iter().flatten().map(|moment| moment.civil).min().filter(|_| !kind.starts_with("one"));
    let until = (!row.get("End Date").is_empty()).then(|| date("End Date")).transpose()?;
    let every = length(row.get("Repeat: Every")).unwrap_or(0);
    let rule = Rule::at([time], days).repeated(every, length(row.get("Repeat: Until: Duration")));
    job.schedule(Rule { from, until: until.map(|day: Date| day.at(23, 59, 59, 0)), ..rule });
    Ok(())
}

/// The 32nd is the month's last day.
fn place(word: &str) -> Option<i8> {
    let word = word.to_lowercase();
    let named = ["first", "second", "third", "fourth"].iter().position(|name| *name == word).map(|at| at as i8 + 1);
    if among("32 last lastday", &word) { Some(-1) } else { named.or(word.parse().ok()) }
}

/// `1 Hour(s), 30 Minute(s)`.
fn length(text: &str) -> Option<Millis> {
    let mut numbers = text.split(' ').filter_map(|word| word.parse::<u32>().ok()).map(Millis::from);
    Some(numbers.next()? * HOUR + numbers.next()? * MINUTE)
}
