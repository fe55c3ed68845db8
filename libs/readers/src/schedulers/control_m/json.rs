//! The JSON of Control-M's Automation API.

use std::sync::LazyLock;

use dimout_model::findings::Calendar;
use dimout_model::schedule::Days;
use dimout_model::{Failure, Result};
use jiff::civil::Date;
use regex::Regex;
use serde_json::Value;

use super::{Entry, SCHEDULER, timing};
use crate::schedulers::building::{MONTHS, month};
use crate::schedulers::{Format, Table};
use crate::scripts::Files;

pub static FORMAT: Format = Format { recognise, read };

/// Where the JSON keeps each of the XML's attributes.
const ATTRIBUTES: &str = "RunAs=RUN_AS Host=NODEID Command=CMDLINE FileName=MEMNAME FilePath=MEMLIB Script=INSTREAM_JCL \
    PreCommand=PRECMD PostCommand=POSTCMD CreatedBy=CREATED_BY TimeZone=TIMEZONE OrderMethod=FOLDER_ORDER_METHOD \
    Confirm=CONFIRM When/FromTime=TIMEFROM When/ToTime=TIMETO When/MonthDays=DAYS When/WeekDays=WEEKDAYS \
    When/SpecificDates=DATE When/MonthDaysCalendar=DAYSCAL When/WeekDaysCalendar=WEEKSCAL When/DaysRelation=DAYS_AND_OR \
    When/StartDate=ACTIVE_FROM When/EndDate=ACTIVE_TILL When/ConfirmationCalendars/Calendar=CONFCAL \
    When/ConfirmationCalendars/ExceptionPolicy=SHIFT When/ConfirmationCalendars/ShiftBy=SHIFTNUM \
    When/RuleBasedCalendars/Relationship=RULE_BASED_CALENDAR_RELATIONSHIP Rerun/From=IND_CYCLIC \
    RerunSpecificTimes/At=CYCLIC_TIMES_SEQUENCE";
/// And each of the variables in which the XML has a job's particulars.
const VARIABLES: &str = "Path=FileWatch-FILE_PATH Query=DB-QTXT-SUBQTXT StoredProcedure=DB-STP_NAME Schema=DB-STP_SCHEM \
    SQLScript=DB-SCRIPT_NAME ConnectionProfile=DB-ACCOUNT ConnectionProfileSrc=FTP-ACCOUNT";

fn recognise(_: &str, head: &str) -> bool {
    static TYPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""Type"\s*:\s*"(?:Job:[A-Z]|Calendar:(?:Regular|Rule|Period))"#).expect("a fixed pattern")
    });
    head.trim_start().starts_with('{') && TYPE.is_match(head)
}

fn read(path: &str, text: &str, _: &dyn Files) -> Result<Table> {
    let top: Value = serde_json::from_str(text).map_err(|error| {
        Failure::invalid(format!("{path}:{}: it is not well-formed JSON, or nests more than 128 deep", error.line()))
            .hint("export it again, or check it with ctm build")
    })?;
    let mut table = Table::new(path, SCHEDULER);
    for (name, calendar) in parts(&top).filter(|(_, part)| kind(part).starts_with("Calendar:")) {
        let days = match kind(calendar) {
            "Calendar:Regular" => dates(calendar),
            "Calendar:Periodic" => None,
            _ => timing::days(&entry(name, calendar, &[])),
        };
        if days.is_none() {
            let failure = Failure::invalid(format!("the days of the calendar {name} cannot be worked out"));
            table.problem(0, failure.hint("export its dates as a regular calendar"));
        }
        table.calendars.push(Calendar::of(name, days.unwrap_or(Days::Unknown)));
    }
    super::add_jobs(&mut table, &entry("", &top, &[]).members);
    Ok(table)
}

fn kind(value: &Value) -> &str {
    value["Type"].as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The objects within, each with its key or, in a list, its `Name`.
fn parts(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let pairs = value.as_object().into_iter().flatten().flat_map(|(key, value)| {
        let listed = items(value).iter().map(move |item| (item["Name"].as_str().unwrap_or(key), item));
        listed.chain([(key.as_str(), value)])
    });
    pairs.filter(|(_, value)| value.is_object())
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).filter(|item| item != "NONE").collect::<Vec<_>>().join(","),
        Value::Bool(holds) => u8::from(*holds).to_string(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// `defaults` are the `Defaults` of the folders around it, the innermost first.
fn entry(name: &str, value: &Value, defaults: &[&Value]) -> Entry {
    let is_job = kind(value).starts_with("Job:");
    let of_kind =
        |all: &'_ &Value| [all.get(kind(value)).cloned(), all.get(if is_job { "Job" } else { "Folder" }).cloned()];
    let particular: Vec<_> = defaults.iter().flat_map(of_kind).flatten().collect();
    let sources: Vec<_> =
        [value].into_iter().chain(&particular).chain(defaults.iter().copied().filter(|_| is_job)).collect();
    let get = |path: &str| sources.iter().find_map(|it| it.pointer(&format!("/{path}"))).unwrap_or(&Value::Null);
    let pairs = |list: &'static str| {
        let pairs = list.split_whitespace().filter_map(|pair| pair.split_once('='));
        pairs.map(|(path, name)| (name.to_owned(), text(get(path)))).filter(|(_, value)| !value.is_empty())
    };
    let (attributes, variables) = (pairs(ATTRIBUTES).collect(), pairs(VARIABLES).collect());
    let mut entry = Entry { name: name.to_owned(), is_job, attributes, variables, ..Entry::default() };
    let named = items(get("Variables")).iter().flat_map(|pair| pair.as_object()).flatten();
    entry.variables.extend(named.map(|(name, value)| (name.trim_start_matches('\\').to_owned(), text(value))));
    entry
        .variables
        .extend(items(get("Arguments")).iter().zip(1..).map(|(it, place)| (format!("PARM{place}"), text(it))));
    for (transfer, place) in items(get("FileTransfers")).iter().zip(1..) {
        entry.variables.extend(
            [("L", "Src"), ("R", "Dest")].map(|(side, key)| (format!("FTP-{side}PATH{place}"), text(&transfer[key]))),
        );
    }
    timing_of(&mut entry, &get);
    let application = match kind(value).split(':').nth(1).unwrap_or_default() {
        "Command" | "Script" | "EmbeddedScript" | "Dummy" => "OS",
        "FileWatcher" => "FILEWATCH",
        "FileTransfer" => "FILE_TRANS",
        other => other,
    };
    entry.attributes.insert("APPL_TYPE".into(), application.into());
    if kind(value) == "Job:Dummy" || *get("RunAsDummy") == true {
        entry.attributes.insert("TASKTYPE".into(), "Dummy".into());
    }
    let defaults: Vec<_> = value.get("Defaults").into_iter().chain(defaults.iter().copied()).collect();
    let is_member = |kind: &str| kind.starts_with("Job:") || kind.ends_with("Folder");
    let members = parts(value).filter(|(_, part)| is_member(kind(part)));
    entry.members = members.map(|(name, part)| self::entry(name, part, &defaults)).collect();
    parts(value).for_each(|(_, part)| order(&mut entry, part));
    entry
}

fn timing_of<'a>(entry: &mut Entry, get: &dyn Fn(&str) -> &'a Value) {
    let calendars = get("When/RuleBasedCalendars");
    for (list, mark) in [("Included", ""), ("Excluded", "!")] {
        for name in items(&calendars[list]).iter().map(text) {
            let defined = calendars.get(&name).map(|defined| self::entry(&name, defined, &[])).unwrap_or_default();
            entry.calendars.push(Entry { name: format!("{mark}{}", name.replace("USE PARENT", "*")), ..defined });
        }
    }
    let is_undated = ["DAYS", "WEEKDAYS", "DATE", "DAYSCAL", "WEEKSCAL"].iter().all(|name| entry.get(name).is_empty());
    let is_daily = is_undated && entry.calendars.is_empty() && get("When/MonthDays").is_null();
    let mut set = |name: &str, value: &str| _ = entry.attributes.entry(name.into()).or_insert(value.into());
    if text(get("When/Schedule")) == "Never" {
        set("FOLDER_ORDER_METHOD", "Manual");
    } else if is_daily {
        set("DAYS", "ALL");
    }
    set("DAYS_AND_OR", "AND");
    for month in items(get("When/Months")).iter().filter_map(|name| month(&text(name))) {
        set(&MONTHS[month as usize - 1][..3].to_uppercase(), "1");
    }
    if !get("Rerun").is_null() || !get("RerunSpecificTimes").is_null() {
        set("CYCLIC", "1");
        set("INTERVAL", &format!("{}{:.1}", text(get("Rerun/Every")), text(get("Rerun/Units"))));
    }
    let policy = entry.attributes.get_mut("SHIFT");
    policy.into_iter().for_each(|it| *it = it.replace("OrderOn", "").replace("OrderAnyway", "NoConfcal"));
}

/// What one part of a job or folder says of the order of jobs.
fn order(entry: &mut Entry, part: &Value) {
    let events = || items(&part["Events"]).iter().filter_map(|event| event["Event"].as_str()).map(str::to_owned);
    match kind(part) {
        "WaitForEvents" => entry.waits_for.extend(events()),
        "AddEvents" => entry.sets.extend(events()),
        "Event:Add" => entry.sets.push(text(&part["Event"])),
        "Action:Run" | "Run" => entry.orders.push((text(&part["Folder"]), text(&part["Job"]))),
        "Flow" => {
            let names: Vec<_> = items(&part["Sequence"]).iter().map(text).collect();
            for pair in names.windows(2) {
                let (first, then): (Vec<_>, Vec<_>) = (pair[0].split(':').collect(), pair[1].split(':').collect());
                // A folder is no job, so what follows it waits for all of its own.
                match member(entry, &first) {
                    Some(folder) if !folder.is_job => {
                        let ended = format!("{}-ENDED", pair[0]);
                        folder.sets.push(ended.clone());
                        member(entry, &then).into_iter().for_each(|then| then.waits_for.push(ended.clone()));
                    }
                    _ => member(entry, &then)
                        .into_iter()
                        .for_each(|then| then.follows.push(first[first.len() - 1].into())),
                }
            }
        }
        kind if kind.starts_with("If") => parts(part).for_each(|(_, action)| order(entry, action)),
        _ => {}
    }
}

fn member<'a>(folder: &'a mut Entry, path: &[&str]) -> Option<&'a mut Entry> {
    path.iter().try_fold(folder, |folder, name| folder.members.iter_mut().find(|member| member.name == *name))
}

fn dates(calendar: &Value) -> Option<Days> {
    let mut dates = Vec::new();
    for year in calendar["When"]["Years"].as_array()? {
        for (month, days) in year.as_object()?.iter().filter_map(|(name, days)| Some((month(name)?, days))) {
            for day in items(days) {
                dates.push(Date::new(text(&year["Year"]).parse().ok()?, month, text(day).parse().ok()?).ok()?);
            }
        }
    }
    Some(Days::dates(dates))
}
