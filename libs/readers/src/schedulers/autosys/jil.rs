//! The statements of AutoSys's Job Information Language, and of `autocal_asc`'s exports, which look alike.

use std::sync::LazyLock;

use dimout_model::command::among;
use foldhash::HashMap;
use regex::Regex;

#[derive(Clone, Default)]
pub struct Statement {
    /// Such as `insert_job`.
    pub verb: String,
    pub subject: String,
    pub line: u32,
    pub attributes: HashMap<String, String>,
    /// Lines with no attribute, such as a calendar's dates.
    pub rows: Vec<String>,
}

impl Statement {
    /// As written, with its quotes.
    pub fn raw(&self, name: &str) -> &str {
        self.attributes.get(name).map_or("", |value| value.trim())
    }

    pub fn get(&self, name: &str) -> &str {
        self.raw(name).trim_matches('"').trim()
    }

    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.raw(name).split([',', ' ', '\t', '"']).filter(|item| !item.is_empty())
    }

    pub fn is_set(&self, name: &str) -> bool {
        among("1 y yes true", &self.get(name).to_lowercase())
    }
}

/// An attribute may follow another on one line. Only these are looked for there, since a command may hold any word.
const WITHIN_A_LINE: &str = "job_type|machine|owner|box_name|command|condition|date_conditions|days_of_week|start_times|\
    start_mins|run_calendar|exclude_calendar|description|permission|alarm_if_fail|std_out_file|std_err_file|watch_file";

pub fn statements(text: &str) -> Vec<Statement> {
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r#"(?i)^\s*([a-z_][a-z_0-9]+)\s*:|\s({WITHIN_A_LINE}):|"[^"]*""#)).expect("a fixed pattern")
    });
    let (mut statements, mut last) = (Vec::<Statement>::new(), String::new());
    for (line, number) in without_comments(text).lines().zip(1..).filter(|(line, _)| !line.starts_with('#')) {
        let names =
            ATTRIBUTE.captures_iter(line).filter_map(|found| Some((found.get(0)?, found.get(1).or(found.get(2))?)));
        let names: Vec<_> = names.collect();
        let before = line[..names.first().map_or(line.len(), |(whole, _)| whole.start())].trim();
        if let Some(statement) = statements.last_mut().filter(|_| !before.is_empty()) {
            match statement.attributes.get_mut(&last).filter(|_| statement.verb != "calendar") {
                Some(value) => value.extend([" ", &before.replace("\\:", ":")]),
                None => statement.rows.push(before.to_owned()),
            }
        }
        for (at, (whole, name)) in names.iter().enumerate() {
            let value = &line[whole.end()..names.get(at + 1).map_or(line.len(), |(next, _)| next.start())];
            let (name, value) = (name.as_str().to_lowercase(), value.trim().replace("\\:", ":"));
            let is_verb = among("calendar extended_calendar ext_calendar cycle", &name)
                || name.split_once('_').is_some_and(|(verb, _)| among("insert update delete override rename", verb));
            match statements.last_mut() {
                _ if is_verb => {
                    let subject = value.trim_matches('"').to_owned();
                    statements.push(Statement { verb: name.clone(), subject, line: number, ..Statement::default() });
                }
                Some(statement) if name == "envvars" => {
                    statement.attributes.entry(name.clone()).or_default().extend([&value, ","])
                }
                Some(statement) => _ = statement.attributes.insert(name.clone(), value),
                None => {}
            }
            last = name;
        }
    }
    statements
}

/// Line ends stay. In `/srv/in/*.csv` and `rm /*.tmp` no comment begins.
fn without_comments(text: &str) -> String {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?ms)"[^"\n]*"|^[ \t]*/\*.*?\*/|[ \t]/\*[^./].*?\*/"#).expect("a fixed pattern")
    });
    let blanked = |found: &regex::Captures<'_>| match found[0].starts_with('"') {
        true => found[0].to_owned(),
        false => "\n".repeat(found[0].matches('\n').count()),
    };
    COMMENT.replace_all(text, blanked).into_owned()
}
