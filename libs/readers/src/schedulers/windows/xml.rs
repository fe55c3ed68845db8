//! Task Scheduler's XML: one task, or many as `schtasks /query /xml` prints them.

use std::borrow::Cow;
use std::sync::LazyLock;

use dimout_model::schedule::{self, Days, Rule, Unit};
use dimout_model::{Failure, Result, duration};
use jiff::civil::Date;
use regex::Regex;

use super::{execute, line, task};
use crate::dates;
use crate::schedulers::building::{month, weekday};
use crate::schedulers::{Format, Job, Table};
use crate::scripts::Action;
use crate::xml::{self, Element, Lines, Node};

pub static FORMAT: Format = Format { recognise, read: |path, text, _| read(path, text, None) };

fn recognise(_: &str, head: &str) -> bool {
    let is_task = |root: String| ["Task", "Tasks", "ScheduledTasks"].contains(&&*root);
    xml::root_name(head.as_bytes()).is_some_and(is_task) && (head.contains("/mit/task") || head.contains("<Actions"))
}

/// `installed_as` is the task's path, for a file that lies in Task Scheduler's own folder.
pub fn read(path: &str, text: &str, installed_as: Option<&str>) -> Result<Table> {
    let text = one_document(text);
    let (document, lines) = (xml::parse(path, &text)?, Lines::of(&text));
    let mut table = Table::new(path, "windows-task");
    for node in document.root().within("Task").filter(|node| node.child("Actions").is_some()) {
        let comment = node.prev_siblings().skip(1).find(|other| !other.is_text()).filter(Node::is_comment);
        let comment = comment.and_then(|comment| comment.text()).map(str::trim).filter(|text| text.starts_with('\\'));
        let file = path.rsplit(['/', '\\']).next().unwrap_or(path).trim_end_matches(".xml");
        let policy = node.parent().map_or("", |parent| parent.attr("name"));
        let names = [installed_as.unwrap_or_default(), node.text_of("RegistrationInfo/URI"), comment.unwrap_or(policy)];
        let principal = |what| node.child("Principals/Principal").map_or("", |principal| principal.text_of(what));
        let user = [principal("UserId"), principal("GroupId")].into_iter().find(|user| !user.is_empty());
        let mut job = task(names.into_iter().find(|name| !name.is_empty()).unwrap_or(file), user.unwrap_or_default());
        job.definition.line = lines.at(node);
        job.definition.enabled = !is_false(node.text_of("Settings/Enabled"));
        job.owner(
            Some(node.text_of("RegistrationInfo/Author")).filter(|it| !it.starts_with('$')).unwrap_or(""),
            "author",
        );
        if principal("LogonType").contains("Password") {
            job.credential("stored password", user.unwrap_or_default());
        }
        let triggers = node.child("Triggers").into_iter().flat_map(|all| all.children()).filter(Node::is_element);
        for node in triggers.filter(|node| !is_false(node.text_of("Enabled"))) {
            if trigger(&mut job, node).is_none() {
                let failure = Failure::invalid("a time or a length of time in this trigger cannot be read");
                table.problem(lines.at(node), failure.hint("export the task again"));
                job.schedule(Rule::at([], Days::Unknown));
            }
        }
        node.all("Actions").flat_map(|all| all.children()).for_each(|node| action(&mut job, node));
        table.jobs.push(job);
    }
    if table.jobs.is_empty() {
        return Err(Failure::invalid(format!("{path} has no task with an action")).hint("export it again"));
    }
    Ok(table)
}

/// `schtasks` repeats the XML declaration before each task, and people put `--` in comments.
fn one_document(text: &str) -> Cow<'_, str> {
    static FAULT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)<\?xml [^>]*>|<!--(.*?)-->").expect("a fixed pattern"));
    FAULT.replace_all(text, |found: &regex::Captures<'_>| match found.get(1).map(|inner| inner.as_str()) {
        Some(comment) => format!("<!--{} -->", comment.replace("--", "- ")),
        None => String::new(),
    })
}

fn is_false(text: &str) -> bool {
    text.eq_ignore_ascii_case("false") || text == "0"
}

fn action(job: &mut Job, node: Node) {
    match node.tag_name().name() {
        "Exec" => {
            job.actions.push(Action::Enter(node.text_of("WorkingDirectory").trim_matches('"').to_owned()));
            execute(job, &line(node.text_of("Command"), node.text_of("Arguments")));
        }
        "ComHandler" => job.unresolved(super::COM_HANDLER),
        "SendEmail" => {
            job.given().sends_outward = true;
            job.actions.extend(node.within("File").map(|file| Action::Reads(file.content().to_owned())));
        }
        _ => {}
    }
}

fn trigger(job: &mut Job, node: Node) -> Option<()> {
    let length = |path| match node.text_of(path) {
        "" => Some(None),
        text => duration::parse(text).ok().map(|length| Some(length).filter(|length| *length > 0)),
    };
    let (every, lasting) = (length("Repetition/Interval")?, length("Repetition/Duration")?);
    match node.tag_name().name() {
        "TimeTrigger" | "CalendarTrigger" => {
            let start = dates::parse(node.text_of("StartBoundary"), None).ok()?;
            let from = start.civil.date().at(start.civil.hour(), start.civil.minute(), start.civil.second(), 0);
            let until = match node.text_of("EndBoundary") {
                "" => None,
                text => Some(dates::parse(text, None).ok()?.civil),
            };
            let rule = match node.is("TimeTrigger") {
                true => Rule::once(from),
                false => Rule { from: Some(from.date().into()), ..Rule::at([from.time()], days(node, from.date())?) },
            };
            job.schedule(Rule { until, zone: start.zone, ..rule.repeated(every.unwrap_or(0), lasting) });
            return Some(());
        }
        "BootTrigger" => job.schedule("@reboot"),
        "LogonTrigger" => job.event(super::SIGN_IN),
        "IdleTrigger" => job.event(super::IDLE),
        "EventTrigger" => job.event(super::LOGGED_EVENT),
        "RegistrationTrigger" => job.event("the task is registered"),
        "SessionStateChangeTrigger" => job.event("a session is locked, unlocked, connected or disconnected"),
        _ => job.event("Windows signals a change of state"),
    }
    every.into_iter().for_each(|every| job.schedule(format!("every {}", schedule::length(every))));
    Some(())
}

fn days(trigger: Node, start: Date) -> Option<Days> {
    let by = trigger.children().find(|node| node.tag_name().name().starts_with("ScheduleBy"))?;
    let listed = |list| by.all(list).flat_map(|list| list.children()).filter(Node::is_element);
    let weekdays = || Days::weekdays(listed("DaysOfWeek").filter_map(|day| weekday(day.tag_name().name())));
    let months = || match by.child("Months") {
        Some(_) => Days::months(listed("Months").filter_map(|it| month(it.tag_name().name()))),
        None => Days::Every,
    };
    let place =
        |node: Node| if node.content().eq_ignore_ascii_case("last") { Some(-1) } else { node.content().parse().ok() };
    let places = |list| listed(list).map(place).collect::<Option<Vec<i8>>>();
    let stride = |name, unit| match by.text_of(name) {
        "" => Some(Days::Every),
        count => Some(Days::stride(count.parse().ok()?, unit, start)),
    };
    Some(match by.tag_name().name() {
        "ScheduleByDay" => stride("DaysInterval", Unit::Days)?,
        "ScheduleByWeek" => weekdays().and(stride("WeeksInterval", Unit::Weeks)?),
        "ScheduleByMonth" => Days::Every.nth(places("DaysOfMonth")?).and(months()),
        _ => {
            let (weeks, each) =
                (places("Weeks")?, listed("DaysOfWeek").filter_map(|day| weekday(day.tag_name().name())));
            Days::any(each.map(|day| Days::weekdays([day]).nth(weeks.clone()))).and(months())
        }
    })
}
