//! `docs/reference.md` against the programs. `DIMOUT_WRITE_REFERENCE=1` rewrites the tables that come from them.

use std::collections::BTreeSet;

use super::{programs, repository, with_subcommands};

/// What comes before a generated part, and what comes after it.
fn around<'a>(page: &'a str, part: &str) -> Option<(&'a str, &'a str)> {
    let start = format!("<!-- {part} -->\n");
    let from = page.find(&start)? + start.len();
    Some((&page[..from], &page[from + page[from..].find("<!-- end -->")?..]))
}

pub fn without_synopses(page: &str) -> String {
    around(page, "commands").map_or_else(|| page.to_owned(), |(before, after)| before.to_owned() + after)
}

fn rows(words: String, command: &clap::Command) -> String {
    let row = |(mut words, command): (String, &clap::Command)| {
        let (mut options, mut required) = (Vec::new(), String::new());
        for argument in command.get_arguments().filter(|it| !it.is_hide_set()) {
            let named = argument.get_value_names().map(|names| names[0].to_string());
            let value = named.unwrap_or_else(|| argument.get_id().as_str().to_uppercase());
            let more = if matches!(argument.get_action(), clap::ArgAction::Append) { "…" } else { "" };
            match (argument.get_long(), argument.is_required_set()) {
                (Some(long), true) => required += &format!(" --{long} {value}"),
                (Some(long), false) => options.push(format!("`--{long}`")),
                (None, true) => words += &format!(" {value}{more}"),
                (None, false) => words += &format!(" [{value}{more}]"),
            }
        }
        format!("| `{words}{required}` | {} | {} |\n", command.get_about().unwrap(), options.join(" "))
    };
    with_subcommands(words, command).into_iter().map(row).collect()
}

fn commands() -> String {
    let [dimout, agent] = programs();
    let table = |title: &str, rows: String| {
        format!("\n### {title}\n\n| Command | Does | Options |\n| --- | --- | --- |\n{rows}")
    };
    let group = |(title, names): (&str, &str)| {
        let present = names.split(' ').filter_map(|name| Some(rows(name.into(), dimout.find_subcommand(name)?)));
        table(title, present.collect())
    };
    crate::help::GROUPS.map(group).concat() + &table("On a host", rows("dimout-agent".into(), &agent)) + "\n"
}

fn settings() -> String {
    let rows = dimout_coordinator::settings::all().map(|setting| {
        let default = if setting.default.is_empty() { String::new() } else { format!("`{}`", setting.default) };
        format!("| `{}` | {default} | {} |\n", setting.name, setting.help)
    });
    format!("\n| Setting | Default | Meaning |\n| --- | --- | --- |\n{}\n", rows.collect::<String>())
}

#[test]
fn it_has_the_commands_and_settings_of_the_programs() {
    let path = repository().join("docs/reference.md");
    let page = fs_err::read_to_string(&path).unwrap();
    let mut right = page.clone();
    for (part, text) in [("commands", commands()), ("settings", settings())] {
        let (before, after) = around(&right, part).unwrap();
        right = format!("{before}{text}{after}");
    }
    if std::env::var_os("DIMOUT_WRITE_REFERENCE").is_some() {
        fs_err::write(&path, &right).unwrap();
    } else {
        assert!(page == right, "docs/reference.md is behind: run DIMOUT_WRITE_REFERENCE=1 cargo test -p dimout manual");
    }
}

#[test]
fn it_has_the_variables_that_the_code_names_and_the_code_names_real_pages() {
    let words = |text: &str, start: &str, is_part: fn(char) -> bool| -> Vec<String> {
        text.split(start).skip(1).map(|rest| rest.chars().take_while(|c| is_part(*c)).collect()).collect()
    };
    let variables = |text: &str, start| words(text, start, |c| c.is_ascii_uppercase() || c == '_');
    let mut in_code = BTreeSet::new();
    let folders = ["agent", "cli", "coordinator", "libs", "proto"].map(|folder| repository().join(folder));
    for path in folders.iter().flat_map(walkdir::WalkDir::new).map(|entry| entry.unwrap().into_path()) {
        let within = path.strip_prefix(repository()).unwrap().to_string_lossy();
        if within.ends_with(".rs") && !within.contains("tests") {
            let code = fs_err::read_to_string(&path).unwrap();
            in_code.extend(variables(&code, "\"DIMOUT_"));
            let named = words(&code, "docs/", |c| c.is_ascii_lowercase() || "-.".contains(c));
            for page in named.iter().map(|name| name.trim_end_matches('.')).filter(|name| name.ends_with(".md")) {
                assert!(repository().join("docs").join(page).exists(), "{within} names docs/{page}");
            }
        }
    }
    let page = fs_err::read_to_string(repository().join("docs/reference.md")).unwrap();
    assert_eq!(BTreeSet::from_iter(variables(&page, "`DIMOUT_")), in_code);
}
