//! What a step printed, as it may leave the host: its end, without the secrets that its code is
//! known to hold, and without whatever has the shape or the place of one.

use std::path::Path;
use std::sync::LazyLock;

use dimout_model::command::among;
use dimout_model::mask::{self, HIDDEN};
use dimout_readers::schedulers::Job;
use dimout_survey::{Present, Root};
use regex::{Captures, Regex};

/// Bytes that are masked. More than is shown, so that no cut parts a secret from what marks it as one.
pub const READ: usize = 16 << 10;
/// Bytes that are shown.
pub const LONGEST: usize = 4 << 10;
const SHORTEST_SECRET: usize = 3;

struct Shapes {
    /// What follows the first group is hidden.
    marked: Regex,
    /// A name, and the rest of its line.
    named: Regex,
    word: Regex,
}

static SHAPES: LazyLock<Shapes> = LazyLock::new(|| {
    let value = r#"(?:'[^'\n]*'|"[^"\n]*"|[^ \t\n]+)"#;
    let marked = [
        r"(-----BEGIN [A-Z ]*KEY[A-Z ]*-----)(?s:.*?)(?:-----END [A-Z ]*-----|\z)".to_owned(),
        r#"((?i-u:password|passwd|identified by|secret|token) +)(?:'[^'\n]*'|"[^"\n]*")"#.to_owned(),
        format!(r"((?i-u:identified by|bearer|authorization: *[a-z]+) +){value}"),
        format!(r"((?:mysql|mariadb|sshpass|beeline)[^\n]*? -p ?|(?:sqlcmd|bcp|osql)[^\n]*? -P ?){value}"),
        format!(r"((?:curl|smbclient)[^\n]*? (?:-u|-U|--user)[ =]?[^ :%\n]+[:%]){value}"),
        format!(r"((?:sqlplus|sqlldr|expdp|impdp|(?i-u:connect))(?: -[A-Za-z]+)* [A-Za-z0-9_=]+/){value}"),
        // Values in SQL, and in what servers say of it.
        r"( (?:=|<>|!=|LIKE|like) ')[^'\n]*|(\)=\(|VALUES ?\(|Failing row contains |Duplicate entry )[^\n]*".to_owned(),
        r"(?m:^)([^ :\n]+:(?:[0-9]+|\*):[^ :\n]+:[^ :\n]+:)[^\n]+".to_owned(),
    ];
    let compile = |pattern: &str| Regex::new(pattern).expect("a fixed pattern");
    Shapes {
        marked: compile(&marked.join("|")),
        named: compile(r#"(--[A-Za-z0-9_-]+)[ =]|([A-Za-z0-9_.-]+)["']? *[=:]"#),
        word: compile(r#"[^ \t\n'"]+"#),
    }
});

/// Those in the environment that actions inherit, and in an action's own code.
pub fn secrets_of(action: Option<&Path>) -> Vec<String> {
    LazyLock::force(&SHAPES);
    let inherited = std::env::vars_os().filter(|(name, _)| mask::is_secret_name(&name.to_string_lossy()));
    let mut secrets: Vec<_> = inherited.map(|(_, value)| value.to_string_lossy().into_owned()).collect();
    // An action runs where the agent does, whatever the host's `root`.
    if let Some((action, Ok(root))) = action.map(|action| (action, Root::open(Path::new(dimout_os::WHOLE_HOST)))) {
        let user = std::env::var("USER").ok().filter(|_| !dimout_os::is_admin());
        let job = Job::of_program(user.as_deref().unwrap_or("root"), &action.to_string_lossy());
        secrets.extend(Present::of(&root, job).secrets.values.into_iter().map(|(value, _)| value));
    }
    secrets
}

/// Those in a job's code, and all of its line and variables that the inventory hides. `given` are the
/// variables that it is run with, of which some come from files that only root can read.
pub fn secrets_of_job(Present { job, secrets, .. }: &Present, given: &[(String, String)]) -> Vec<String> {
    let words = shell_words::split(&job.text).unwrap_or_default();
    let hidden = words.into_iter().filter(|word| !job.definition.command.contains(word));
    let is_crons = |name: &str| among("SHELL PATH HOME MAILTO CRON_TZ TZ LANG LANGUAGE LC_ALL USER LOGNAME", name);
    let all = job.variables.iter().chain(given.iter().map(|it| (&it.0, &it.1)));
    let values = all.filter(|(name, value)| !is_crons(name) && mask::path(value).is_none());
    let in_code = secrets.values.iter().map(|(value, _)| value);
    values.map(|(_, value)| value).chain(in_code).chain([&job.input]).cloned().chain(hidden).collect()
}

pub fn shown(printed: &[u8], secrets: &[String]) -> String {
    let mut text = String::from_utf8_lossy(printed).into_owned();
    if printed.len() >= READ {
        text.drain(..text.find('\n').map_or(text.len(), |at| at + 1));
    }
    let mut known: Vec<_> = secrets.iter().flat_map(|it| it.lines()).filter(|it| it.len() >= SHORTEST_SECRET).collect();
    known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let text = known.iter().fold(text, |text, secret| text.replace(secret, HIDDEN));
    let text = text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
    let text = SHAPES.marked.replace_all(&text, |found: &Captures<'_>| {
        format!("{}{HIDDEN}", found.iter().skip(1).flatten().next().map_or("", |mark| mark.as_str()))
    });
    let text: Vec<_> = text.lines().map(line).collect();
    let text = text.join("\n");
    match text.len().checked_sub(LONGEST) {
        Some(spare) => format!("…{}", &text[text.ceil_char_boundary(spare)..]),
        None => text,
    }
}

fn line(line: &str) -> String {
    let line = SHAPES.word.replace_all(line, |found: &Captures<'_>| match &found[0] {
        word if word.contains("://") => {
            let scheme = word.split("://").next().unwrap_or_default();
            let start = scheme.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '+').len();
            format!("{}{}", &word[..start], mask::url(&word[start..]))
        }
        // Dates and times change between digits and letters too.
        word if mask::looks_random(word) && word.chars().filter(char::is_ascii_alphabetic).count() > 2 => {
            mask::path(word).unwrap_or_else(|| HIDDEN.to_owned())
        }
        word => word.to_owned(),
    });
    // Where a value ends cannot be told, so the rest of its line goes with it.
    let is_secret = |found: &Captures<'_>| {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        // To a shell `PWD` is a folder, but to ODBC it is the password.
        name.eq_ignore_ascii_case("pwd") || mask::is_secret_name(name) && !name.eq_ignore_ascii_case("passed")
    };
    match SHAPES.named.captures_iter(&line).find(is_secret).and_then(|found| found.get(0)) {
        Some(name) => format!("{}{HIDDEN}", &line[..name.end()]),
        None => line.into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_by_their_value_their_shape_or_their_place() {
        for printed in [
            "signing in with plainly-known",
            "+ export PGPASSWORD='two hunter words'",
            "{\"api_token\": \"hunter\"}",
            "password: hunter",
            "+ DSN=Server=db;Uid=etl;Pwd=hunter",
            "url=postgres://etl:hunter@db01/dwh failed",
            "GET https://example.com/a?sig=hunter",
            "+ mysql -uetl -phunter shop",
            "+ tool --password hunter",
            "+ sqlplus -s etl/hunter@dwh",
            "+ curl -u etl:hunter https://example.com",
            "LINE 1: ALTER ROLE etl PASSWORD 'hunter';",
            "LINE 1: SELECT a FROM b WHERE pin = 'hunter...",
            "DETAIL:  Key (pin)=(hunter) already exists.",
            "Authorization: Basic hunter",
            "db01:5432:dwh:etl:hunter",
            "-----BEGIN RSA PRIVATE KEY-----\nhunter\nhunter",
            "got aZ3kQ9hunterX7pL2mN8",
        ] {
            let shown = shown(printed.as_bytes(), &["plainly-known".into()]);
            assert!(shown.contains(HIDDEN) && !shown.contains("hunter") && !shown.contains("plainly"), "{shown}");
        }
    }

    #[test]
    fn what_a_person_needs_stays() {
        let printed = "2027-01-02T02:30:00Z wrote 1,204 rows to /srv/out/revenue_20270102.csv\n\
            psql: error: FATAL:  password authentication failed for user \"etl\"\npassed: 3";
        assert_eq!(shown(printed.as_bytes(), &[]), printed);
    }

    #[test]
    fn only_the_end_is_shown_and_no_cut_uncovers_a_secret() {
        let printed = format!("PASSWORD={}\n{}last", "hunter".repeat(9000), "é\n".repeat(900));
        let shown = shown(&printed.as_bytes()[printed.len() - READ..], &[]);
        assert!(shown.ends_with("é\nlast") && !shown.contains("hunter") && shown.len() <= LONGEST + 3);
    }
}
