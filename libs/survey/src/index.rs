//! From a live process to the job that it is a run of.

use std::collections::HashMap;

use dimout_model::Millis;
use dimout_model::clock::{self, MINUTE};
use dimout_model::command::{self, Runs, file_name};
use dimout_model::schedule::Schedule;
use jiff::tz::TimeZone;

use crate::Survey;

type UserAnd = (String, String);

/// It holds commands unmasked, and stays on the host.
#[derive(Default)]
pub struct Index {
    /// By user and shell text.
    texts: HashMap<UserAnd, Vec<Entry>>,
    /// By user and the file name of a program that the shell may replace itself with.
    programs: HashMap<UserAnd, Vec<(Vec<String>, Entry)>>,
    /// The commands that timers start.
    timed: Vec<Vec<String>>,
}

#[derive(Clone)]
struct Entry {
    key: String,
    enabled: bool,
    schedule: Option<Schedule>,
    zone: TimeZone,
}

impl Index {
    pub fn of(survey: &Survey) -> Self {
        let mut index = Self::default();
        for (_, job) in survey.jobs() {
            let of = &job.definition;
            let zone =
                TimeZone::get(if of.zone.is_empty() { &survey.host.zone } else { &of.zone }).unwrap_or(TimeZone::UTC);
            let entry =
                Entry { key: of.key.clone(), enabled: of.enabled, schedule: Schedule::parse(&of.schedule).ok(), zone };
            let mut commands = replacements(&job.text);
            if of.scheduler == "systemd" {
                commands = command::simple_commands(&job.text).into_iter().filter(|words| *words != ["true"]).collect();
                index.timed.extend(commands.iter().filter(|_| !of.housekeeping).cloned());
            }
            for words in commands {
                let program = (of.user.clone(), file_name(&words[0]).to_owned());
                index.programs.entry(program).or_default().push((words, entry.clone()));
            }
            index.texts.entry((of.user.clone(), job.text.trim().to_owned())).or_default().push(entry);
        }
        index
    }

    /// Whether a timer starts a process with these arguments.
    pub fn is_timed(&self, arguments: &[String]) -> bool {
        let is_it =
            |words: &[String], from: &[String]| file_name(&words[0]) == file_name(&from[0]) && fits(words, from);
        (0..arguments.len().min(3)).any(|start| self.timed.iter().any(|words| is_it(words, &arguments[start..])))
    }

    /// The key for a process that cron, run-parts or systemd started at `now`. Its arguments are
    /// `[shell, "-c", text]`, or a command's own, perhaps after the interpreter on its `#!` line.
    pub fn job_of(&self, user: &str, arguments: &[String], now: Millis) -> Option<&str> {
        let mut entries: Vec<&Entry> = match arguments {
            [_, flag, text] if flag == "-c" => {
                self.texts.get(&(user.to_owned(), text.trim().to_owned())).into_iter().flatten().collect()
            }
            _ => Vec::new(),
        };
        for start in 0..arguments.len().min(3) {
            if entries.is_empty() {
                let known = self.programs.get(&(user.to_owned(), file_name(&arguments[start]).to_owned()));
                let fitting = known.into_iter().flatten().filter(|(words, _)| fits(words, &arguments[start..]));
                entries.extend(fitting.map(|(_, entry)| entry));
            }
        }
        // One command may be on several lines, and then the schedule tells which of them this is.
        let since = clock::timestamp(now - MINUTE);
        let is_due = |entry: &Entry| {
            let next = entry.schedule.as_ref().and_then(|schedule| schedule.next_after(since, &entry.zone));
            next.is_some_and(|next| next.as_millisecond() <= now)
        };
        entries.into_iter().min_by_key(|entry| (!entry.enabled, !is_due(entry))).map(|entry| &*entry.key)
    }
}

/// The last command of the text, and that again without each of its wrappers.
fn replacements(text: &str) -> Vec<Vec<String>> {
    let mut found = Vec::from_iter(command::simple_commands(text).pop());
    while let Some(words) = found.last() {
        match command::runs(&words.iter().map(String::as_str).collect::<Vec<_>>()) {
            Runs::Command(at) => found.push(words[at..].to_vec()),
            _ => break,
        }
    }
    found
}

/// A word that the shell expands may have become anything, and any number of words.
fn fits(words: &[String], arguments: &[String]) -> bool {
    let expands = |word: &String| word.contains(['$', '`', '*', '?', '~']);
    let same_program = !words[0].starts_with('/') || expands(&words[0]) || words[0] == arguments[0];
    let literal = words[1..].iter().take_while(|word| !expands(word)).count() + 1;
    let same_rest = if literal == words.len() {
        words[1..] == arguments[1..]
    } else {
        let mut rest = arguments.iter().skip(literal);
        arguments[1..].starts_with(&words[1..literal])
            && words[literal..].iter().all(|word| expands(word) || rest.any(|argument| argument == word))
    };
    same_program && same_rest
}
