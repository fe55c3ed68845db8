//! A workflow's own schedule, where a cron expression can say it.

use dimout_model::findings::{Definition, Trigger, trigger::On};

use crate::xml::{Element, Node};

const WEEKDAYS: [&str; 7] = ["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"];

pub fn apply(scheduler: Node, job: &mut Definition) {
    let Some(info) = scheduler.child("SCHEDULEINFO").filter(|info| info.attr("SCHEDULETYPE") != "ONDEMAND") else {
        return;
    };
    match cron(info) {
        Some(schedule) => job.schedule = schedule,
        None => {
            let event = "PowerCenter's scheduler starts it, at times that dimout does not work out".to_owned();
            job.triggers.push(Trigger { on: Some(On::Event(event)), ..Trigger::default() });
        }
    }
}

fn cron(info: Node) -> Option<String> {
    let part = |name| info.within(name).next();
    let mut start = part("STARTOPTIONS")?.attr("STARTTIME").split(':').map(|part| part.trim().parse::<u32>().ok());
    let (hour, minute) = (start.next()?.filter(|hour| *hour < 24)?, start.next()?.filter(|minute| *minute < 60)?);
    let minutes = |node: Node| {
        let count = |name| node.attr(name).parse::<u16>().map_or(0, u32::from);
        (count("DAYS") * 24 + count("HOURS")) * 60 + count("MINUTES")
    };
    if let Some(repeat) = part("REPEAT") {
        let is_once_a_day =
            part("DAILYFREQUENCY").map_or(0, minutes) == 0 && matches!(repeat.attr("INTERVAL"), "" | "1");
        let days = (0..7).filter(|day| info.within("FILTER").any(|it| matches!(it.attr(WEEKDAYS[*day]), "YES" | "1")));
        let days = match repeat.attr("TYPE") {
            "DAILY" => "*".to_owned(),
            "WEEKLY" => days.map(|day| day.to_string()).collect::<Vec<_>>().join(","),
            _ => return None,
        };
        return (is_once_a_day && !days.is_empty()).then(|| format!("{minute} {hour} * * {days}"));
    }
    match minutes(part("RECURRING")?) {
        0 => None,
        1440 => Some(format!("{minute} {hour} * * *")),
        step if 60 % step == 0 => Some(format!("{}-59/{step} * * * *", minute % step)),
        step if step % 60 == 0 && 1440 % step == 0 => {
            Some(format!("{minute} {}-23/{} * * *", hour % (step / 60), step / 60))
        }
        _ => None,
    }
}
