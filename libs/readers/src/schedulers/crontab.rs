//! Crontabs and anacrontabs.

use std::collections::BTreeMap;
use std::sync::Arc;

use dimout_model::schedule::Schedule;
use dimout_model::{Failure, Result, command, mask};
use jiff::tz::TimeZone;

use super::{Job, Table};

/// Bytes. Cron takes commands of 1,000 at most.
const LONGEST_LINE: usize = 16 * 1024;
/// What dimout puts before the line of a job that it pauses.
pub const PAUSED: &str = "#dimout-paused# ";
/// The same for a step of a runbook, whose pause may last.
pub const OFF: &str = "#dimout-off# ";
const MOST_VARIABLES: usize = 1000;
/// Distributions ship these in comments, to explain the format.
const EXAMPLES: [&str; 2] = ["-zcf /var/backups/home.tgz /home/", "command to be executed"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form<'a> {
    /// Each line names its user: /etc/crontab and /etc/cron.d.
    System,
    /// One user's. The name is empty if it is not known.
    User(&'a str),
    Anacron,
}

pub fn read(origin: &str, text: &str, form: Form<'_>) -> Table {
    let format = if form == Form::Anacron { "anacrontab" } else { "crontab" };
    let mut table = Table { origin: origin.to_owned(), format, ..Table::default() };
    let (mut variables, mut zone) = (Arc::<BTreeMap<_, _>>::default(), String::new());
    for (number, line) in lines(text, form) {
        let unmarked = line.trim_start_matches(PAUSED).trim_start_matches(OFF);
        let uncommented = unmarked.trim_start_matches(['#', ' ', '\t']);
        let enabled = uncommented.len() == line.len();
        if let Some((name, value)) = variable(&line) {
            if name == "CRON_TZ" {
                zone = zone_named(value).unwrap_or_else(|failure| {
                    table.problem(number, failure);
                    String::new()
                });
            }
            if variables.len() < MOST_VARIABLES {
                Arc::make_mut(&mut variables).insert(name.to_owned(), value.to_owned());
            }
            continue;
        }
        match entry(uncommented, form) {
            Ok(mut job) if enabled || unmarked.len() < line.len() || is_command(&job.text) => {
                (job.definition.enabled, job.definition.line) = (enabled, number);
                job.definition.zone.clone_from(&zone);
                table.jobs.push(Job { variables: variables.clone(), ..job });
            }
            Err(failure) if enabled => {
                table.skipped += 1;
                table.problem(number, failure);
            }
            _ => {}
        }
    }
    table
}

/// The lines that are not blank, trimmed and numbered from 1. Only anacron joins lines at a backslash.
pub(super) fn lines(text: &str, form: Form<'_>) -> Vec<(u32, String)> {
    let mut lines: Vec<(u32, String)> = Vec::new();
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    for (number, line) in (1..).zip(text.split(line_end)) {
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}' || c == '\x1a');
        match lines.last_mut() {
            Some((_, last)) if form == Form::Anacron && last.ends_with('\\') && !last.starts_with('#') => {
                last.pop();
                last.push_str(line);
            }
            _ if line.is_empty() => {}
            _ => lines.push((number, line.to_owned())),
        }
    }
    lines
}

/// `NAME = value`, with the quotes taken off either.
pub(super) fn variable(line: &str) -> Option<(&str, &str)> {
    fn unquoted(text: &str) -> &str {
        let text = text.trim();
        ['"', '\''].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(text)
    }
    let (name, value) = line.split_once('=')?;
    command::assignment(&format!("{}=", unquoted(name))).map(|_| (unquoted(name), unquoted(value)))
}

fn zone_named(name: &str) -> Result<String> {
    match TimeZone::get(name) {
        _ if name.is_empty() => Ok(String::new()),
        Ok(zone) => Ok(zone.iana_name().unwrap_or(name).to_owned()),
        Err(_) => Err(Failure::invalid("CRON_TZ is not a time zone, so the host's is assumed")
            .hint("use an IANA name such as Europe/Paris")),
    }
}

/// The first `count` fields, and the rest of the line.
pub(super) fn fields(mut line: &str, count: usize) -> (Vec<&str>, &str) {
    let mut fields = Vec::new();
    while fields.len() < count && !line.is_empty() {
        let (field, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        fields.push(field);
        line = rest.trim_start();
    }
    (fields, line)
}

/// The schedule as a definition spells it, and the rest of the line.
pub(super) fn schedule<'a>(line: &'a str, form: Form<'_>) -> Result<(String, &'a str)> {
    let (schedule, rest) = if form == Form::Anacron {
        match fields(line, 3) {
            (fields, rest) if fields.len() == 3 && fields[1].parse::<u32>().is_ok() => {
                (format!("anacron {}", fields[0]), rest)
            }
            _ => {
                return Err(Failure::invalid("the line is neither a job nor a variable")
                    .hint("write the period in days, the delay in minutes, a name and the command"));
            }
        }
    } else {
        // Cronie does not log a job whose line begins with a dash.
        let line = line.strip_prefix('-').unwrap_or(line);
        let (fields, rest) = fields(line, if line.starts_with('@') { 1 } else { 5 });
        (fields.join(" "), rest)
    };
    Schedule::cron(&schedule).map_err(|failure| match line.starts_with(char::is_alphabetic) {
        true => Failure::invalid("the line is neither a job nor a variable").hint("begin a comment with #"),
        false => failure,
    })?;
    Ok((schedule, rest))
}

fn entry(line: &str, form: Form<'_>) -> Result<Job> {
    if line.len() > LONGEST_LINE {
        return Err(Failure::refused(format!("the line is longer than {LONGEST_LINE} bytes"))
            .hint("move the command into a script"));
    }
    let (schedule, rest) = schedule(line, form)?;
    let (user, written) = match form {
        Form::System => {
            let (user, rest) = fields(rest, 1);
            let user = user.first().filter(|user| is_account(user)).ok_or_else(|| {
                Failure::invalid("no user follows the schedule")
                    .hint("in /etc/crontab and /etc/cron.d, name the user between the schedule and the command")
            })?;
            (*user, rest)
        }
        Form::User(user) => (user, rest),
        Form::Anacron => ("root", rest),
    };
    if written.is_empty() {
        return Err(Failure::invalid("the job has no command").hint("add the command, or remove the line"));
    }
    if form == Form::Anacron {
        return Ok(Job::new("anacron", user, &schedule, written));
    }
    let (text, input) = cut_at_percent(written);
    let mut job = Job::new("cron", user, &schedule, &text);
    job.definition.command = job.definition.command.replace('%', "\\%");
    if let Some(input) = input {
        job.definition.command.extend(["%", mask::HIDDEN]);
        job.input = input;
    }
    Ok(job)
}

pub(super) fn is_account(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && word.chars().all(|c| c.is_alphanumeric() || "_-.@$\\".contains(c))
}

/// The command ends at the first bare `%`. The rest is its input, where each further `%` ends a line.
fn cut_at_percent(written: &str) -> (String, Option<String>) {
    let (mut parts, mut part, mut escaped) = (Vec::new(), String::new(), false);
    for c in written.chars() {
        match c {
            '%' if escaped => {
                part.pop();
                part.push(c);
            }
            '%' => parts.push(std::mem::take(&mut part)),
            _ => part.push(c),
        }
        escaped = c == '\\' && !escaped;
    }
    parts.push(part);
    (parts.remove(0), (!parts.is_empty()).then(|| parts.join("\n")))
}

/// Tells a commented-out job from a comment that happens to begin like one.
fn is_command(text: &str) -> bool {
    let words: Vec<_> = text.split_whitespace().collect();
    let telling = |word: &&str| word.starts_with('-') && word.len() > 1 || mask::path(word).is_some();
    (words.len() == 1 || words.iter().any(telling)) && !EXAMPLES.iter().any(|example| text.contains(example))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(text: &str, form: Form<'_>) -> Vec<String> {
        let jobs = read("x", text, form).jobs.into_iter().map(|job| job.definition);
        jobs.map(|d| format!("{}|{}|{}|{}|{}|{}|{}", d.line, d.enabled, d.user, d.schedule, d.zone, d.name, d.command))
            .collect()
    }

    #[test]
    fn reads_jobs_with_their_zone_and_commented_ones_as_disabled() {
        let text = "# m h dom mon dow user command\r\n30  2\t* * *  etl  /opt/a.sh >> /var/log/a.log 2>&1\r\n\r\n\
            CRON_TZ = 'Asia/Tokyo'\n## @reboot root /opt/b.sh\n# @daily jobs are run at midnight\n\
            # 0 5 * * 1 tar -zcf /var/backups/home.tgz /home/\n-0 0 1 * * etl A=1 c > /o/$(date +\\%F)%secret%x";
        assert_eq!(
            summary(text, Form::System),
            [
                "2|true|etl|30 2 * * *||a.sh|/opt/a.sh >> /var/log/a.log 2>&1",
                "5|false|root|@reboot|Asia/Tokyo|b.sh|/opt/b.sh",
                "8|true|etl|0 0 1 * *|Asia/Tokyo|c|A=*** c > /o/$(date +\\%F)%***",
            ]
        );
        let job = read("x", text, Form::System).jobs.pop().unwrap();
        assert_eq!((&*job.text, &*job.input), ("A=1 c > /o/$(date +%F)", "secret\nx"));
    }

    #[test]
    fn anacron_has_periods_and_continued_lines() {
        let text = "START_HOURS_RANGE=3-22\n7 10 weekly nice \\\n  /opt/w.sh\n@monthly 45 m /opt/m.sh\n";
        assert_eq!(
            summary(text, Form::Anacron),
            ["2|true|root|anacron 7||w.sh|nice /opt/w.sh", "4|true|root|anacron @monthly||m.sh|/opt/m.sh"]
        );
    }

    #[test]
    fn a_broken_line_is_a_problem_and_the_rest_is_read() {
        let text = "61 * * * * root a\n* * * * * /opt/a.sh\n* * * * * root\nhunter2\nCRON_TZ=hunter2\n@daily root a\n";
        let table = read("x", text, Form::System);
        let problems: Vec<_> = table.problems.iter().map(|problem| (problem.line, &*problem.message)).collect();
        assert_eq!(
            problems,
            [
                (1, "minute 61 is out of range"),
                (2, "no user follows the schedule"),
                (3, "the job has no command"),
                (4, "the line is neither a job nor a variable"),
                (5, "CRON_TZ is not a time zone, so the host's is assumed"),
            ]
        );
        assert_eq!((table.jobs.len(), table.skipped), (1, 4));
    }
}
