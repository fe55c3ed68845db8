//! AutoSys: jobs, boxes and file watchers in JIL, as `autorep -q` prints it, and calendars.

mod calendars;
mod commands;
mod jil;

use std::sync::LazyLock;

use dimout_model::command::among;
use dimout_model::findings::Calendar;
use dimout_model::findings::trigger::On;
use dimout_model::schedule::{Days, Rule};
use dimout_model::{Failure, Result};
use foldhash::HashMap;
use jiff::civil::Time;
use jil::Statement;
use regex::Regex;

use super::building::weekday;
use super::{Format, Job, Table};
use crate::scripts::Files;

pub static FORMAT: Format = Format { recognise, read };

/// Boxes inside one another.
const DEEPEST: usize = 32;

fn recognise(_: &str, head: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let dated = r"calendar:[^\n]*\n(?:\s*description:[^\n]*\n)?\s*\d+[/-]\d+[/-]\d+";
        Regex::new(&format!(r"(?im)^[ \t]*(?:(?:insert_job|update_job|extended_calendar)[ \t]*:|{dated})"))
            .expect("a fixed pattern")
    });
    START.is_match(head) && !head.starts_with("#!")
}

fn read(path: &str, text: &str, _: &dyn Files) -> Result<Table> {
    let (mut table, mut jobs) = (Table::new(path, "autosys"), HashMap::<String, Statement>::default());
    for statement in jil::statements(text) {
        let name = statement.subject.clone();
        match &*statement.verb {
            "insert_job" | "update_job" if name.is_empty() => {
                table.problem(statement.line, Failure::invalid("the job has no name").hint("export it again"));
                table.skipped += 1;
            }
            "update_job" if jobs.contains_key(&name) => {
                jobs.entry(name).or_default().attributes.extend(statement.attributes)
            }
            "insert_job" | "update_job" => _ = jobs.insert(name, statement),
            "delete_job" | "delete_box" => _ = jobs.remove(&name),
            "calendar" | "extended_calendar" | "ext_calendar" => {
                let days =
                    if statement.verb == "calendar" { calendars::standard } else { calendars::extended }(&statement);
                if days.is_none() {
                    let failure = Failure::invalid(format!("the days of the calendar {name} cannot be worked out"));
                    table.problem(statement.line, failure.hint("export its dates as a standard calendar"));
                }
                table.calendars.push(Calendar::of(&name, days.unwrap_or(Days::Unknown)));
            }
            _ => {}
        }
    }
    let mut ordered: Vec<_> = jobs.values().collect();
    ordered.sort_by_key(|statement| (statement.line, &statement.subject));
    let mut members = HashMap::<&str, Vec<String>>::default();
    ordered.iter().for_each(|job| members.entry(job.get("box_name")).or_default().push(job.subject.clone()));
    for statement in ordered {
        let outward = std::iter::successors(Some(statement), |inner| jobs.get(inner.get("box_name")));
        let mut job = job(&outward.take(DEEPEST).collect::<Vec<_>>(), &mut table);
        members.get(&*statement.subject).into_iter().for_each(|names| job.given().starts.clone_from(names));
        table.add(job);
    }
    Ok(table)
}

/// `outward` is the job and then each box around it, whose times and conditions hold for it too.
fn job(outward: &[&Statement], table: &mut Table) -> Job {
    let own = outward[0];
    let user = own.get("owner").split('@').next().unwrap_or_default();
    let mut job = Job::named("autosys", &own.subject, &own.subject, user);
    (job.definition.line, job.definition.group) = (own.line, own.get("box_name").to_owned());
    let is_held =
        |it: &&Statement| it.is_set("auto_hold") || among("ON_HOLD ON_ICE ON_NOEXEC", &it.get("status").to_uppercase());
    job.definition.enabled = !outward.iter().any(is_held);
    job.runs_on(own.get("machine"));
    own.list("notification_emailaddress").for_each(|address| job.owner(address, "notification address"));
    outward.iter().for_each(|statement| conditions(&mut job, statement.get("condition")));
    if let Some(absent) = outward.last().map(|it| it.get("box_name")).filter(|name| !name.is_empty()) {
        job.trigger(On::Job(absent.to_owned()), "starts");
    }
    let dated: Vec<_> = outward.iter().filter(|statement| statement.is_set("date_conditions")).collect();
    if let Some(innermost) = dated.first() {
        let days = dated.iter().fold(Days::Every, |all, statement| all.and(days(statement).unwrap_or(Days::Unknown)));
        match dated
            .iter()
            .map(|statement| times(statement))
            .find(|times| times.as_ref().is_none_or(|it| !it.is_empty()))
        {
            Some(None) => job.schedule(Rule::at([], Days::Unknown)),
            times => job.schedule(Rule::at(times.flatten().unwrap_or_default(), days)),
        }
        table.zone(&mut job, innermost.get("timezone"));
    }
    commands::add(&mut job, own);
    if own.verb == "update_job" && job.actions.is_empty() {
        job.definition.unknown = "the file only updates it".to_owned();
    }
    job
}

fn conditions(job: &mut Job, text: &str) {
    static CONDITION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([A-Za-z]+)\s*\(\s*([^\s(),]+)\s*[,)]").expect("a fixed pattern"));
    for found in CONDITION.captures_iter(text) {
        let outcome = match &*found[1].to_lowercase() {
            "s" | "success" => "succeeds",
            "f" | "failure" | "t" | "terminated" => "fails",
            "d" | "done" | "e" | "exitcode" => "ends",
            "n" | "notrunning" => "is not running",
            "v" | "value" => {
                job.event(&format!("the global variable {} has a certain value", &found[2]));
                continue;
            }
            _ => continue,
        };
        // `^PRD` names another instance of AutoSys.
        job.trigger(On::Job(found[2].split('^').next().unwrap_or_default().to_owned()), outcome);
    }
}

fn days(statement: &Statement) -> Option<Days> {
    let calendar = |name| Some(statement.get(name)).filter(|name| !name.is_empty()).map(Days::calendar);
    let weekdays = match &*statement.get("days_of_week").to_lowercase() {
        "" | "all" => Days::Every,
        _ => Days::weekdays(statement.list("days_of_week").map(weekday).collect::<Option<Vec<_>>>()?),
    };
    let others = [calendar("run_calendar"), calendar("exclude_calendar").map(Days::others)];
    Some(others.into_iter().flatten().fold(weekdays, Days::and))
}

fn times(statement: &Statement) -> Option<Vec<Time>> {
    let time = |text: &str| format!("{:0>5}", text.trim()).parse::<Time>().ok();
    let mut times = statement.list("start_times").map(time).collect::<Option<Vec<_>>>()?;
    for minute in statement.list("start_mins") {
        for hour in 0..24 {
            times.push(Time::new(hour, minute.parse().ok()?, 0, 0).ok()?);
        }
    }
    if let Some((from, to)) = statement.get("run_window").split_once('-') {
        let (from, to) = (time(from)?, time(to)?);
        times.retain(|at| if from <= to { from <= *at && *at <= to } else { from <= *at || *at <= to });
    }
    Some(times)
}
