//! A job in the spool of `at`, or the same text as `at -c` prints it.

use dimout_model::command::file_name;
use dimout_model::schedule::Rule;
use dimout_model::{Failure, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Format, Job, Table};
use crate::scripts::Action;

pub static FORMAT: Format = Format {
    recognise: |_, head| head.lines().nth(1).is_some_and(|line| line.starts_with("# atrun uid=")),
    read: |path, text, _| read(path, text, &|_| None),
};

/// When the job is due. Its file's name is its queue, five hex digits of its number, and eight of minutes.
pub fn due(name: &str) -> Option<Timestamp> {
    let digits = name.get(1..).filter(|rest| rest.len() == 13 && rest.chars().all(|c| c.is_ascii_hexdigit()))?;
    Timestamp::from_second(i64::from_str_radix(&digits[5..], 16).ok()? * 60).ok()
}

/// `account` names the owner of a uid. Where it cannot, the job's user is whoever is mailed.
pub fn read(path: &str, text: &str, account: &dyn Fn(u32) -> Option<String>) -> Result<Table> {
    let text = text.replace("\r\n", "\n");
    let comment = |start| text.lines().take(4).find_map(|line| line.strip_prefix(start)?.split_whitespace().next());
    let user = comment("# atrun uid=").and_then(|uid| account(uid.parse().ok()?));
    let user = user.as_deref().or_else(|| comment("# mail ")).unwrap_or_default();
    // The variables and the working folder come first.
    let parts = text
        .split_once("Execution directory inaccessible")
        .and_then(|(before, after)| Some((before.rsplit_once(" || {")?.0, after.split_once("}\n")?.1)));
    let Some((setting, mut body)) = parts else {
        return Err(Failure::invalid(format!("{path} is cut off before its commands")).hint("look at it with at -c"));
    };
    // Red Hat's at hands them to the user's shell.
    if let Some((end, rest)) = body.strip_prefix("${SHELL:-/bin/sh} << ").and_then(|rest| rest.split_once('\n')) {
        body = rest.trim_end().trim_end_matches(end.trim_matches('\''));
    }
    let (mut table, mut job) = (Table::new(path, "at"), Job::new("at", user, "", body.trim()));
    // A job that queues itself again stays one job.
    job.definition.key.insert_str(0, "at:");
    job.actions.push(Action::Shell(setting.to_owned()));
    match due(file_name(path)) {
        Some(due) => job.schedule(Rule { zone: Some(TimeZone::UTC), ..Rule::once(TimeZone::UTC.to_datetime(due)) }),
        None => table.about(&job, "is due at a time that only its name in the spool tells", "look it up with atq"),
    }
    table.add(job);
    Ok(table)
}
