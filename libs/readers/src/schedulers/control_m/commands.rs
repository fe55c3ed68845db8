//! What each type of Control-M job does.

use std::sync::LazyLock;

use dimout_model::command::among;
use dimout_model::{family, mask};
use regex::{Captures, Regex};

use super::Entry;
use crate::schedulers::Job;
use crate::schedulers::building::is_for_windows;
use crate::scripts::{Action, Session};

const DATES: &str = "ODATE DATE RDATE OYEAR YEAR OMONTH MONTH ODAY DAY TIME PREV NEXT OJULDAY JULDAY CALCDATE";
/// Variables whose values hold others.
const DEEPEST: usize = 4;
const LONGEST_VALUE: usize = 1 << 16;

/// `path` is the job, after the folders that hold it.
pub fn add(job: &mut Job, path: &[&Entry]) {
    let own = path[path.len() - 1];
    let get = |names: &[&str]| expanded(super::inherited(&[own], names), path, 0);
    let variable = |name: &str| own.variables.get(name).map(|value| expanded(value, path, 0));
    if own.get("TASKTYPE").eq_ignore_ascii_case("dummy") {
        return;
    }
    for (name, _) in own.variables.iter().filter(|(name, value)| mask::is_secret_name(name) && !value.is_empty()) {
        job.actions.push(Action::Set(name.clone(), "given".into()));
    }
    let profile = own.variables.iter().find(|(name, _)| name.ends_with("-ACCOUNT"));
    profile.into_iter().for_each(|(_, profile)| job.credential("connection profile", profile));
    let (command, script, folder) = (get(&["CMDLINE"]), get(&["MEMNAME", "FILE_NAME"]), get(&["MEMLIB", "FILE_PATH"]));
    let mut lines = vec![get(&["PRECMD"])];
    match &*own.get("APPL_TYPE").to_uppercase() {
        "FILEWATCH" => job.watch(&variable("FileWatch-FILE_PATH").unwrap_or_default()),
        "FILE_TRANS" => {
            let files =
                own.variables.keys().filter(|name| name.starts_with("FTP-LPATH") || name.starts_with("FTP-RPATH"));
            job.actions.extend(files.filter_map(|name| variable(name)).map(Action::Names));
            job.unresolved("the hosts of its transfers are in a connection profile");
        }
        "DATABASE" => {
            let pieces =
                own.variables.iter().filter(|(name, _)| name.starts_with("DB-QTXT") && name.ends_with("SUBQTXT"));
            let query = expanded(&pieces.map(|(_, piece)| &**piece).collect::<String>(), path, 0).replace("%4E", "\n");
            let call = variable("DB-STP_NAME").map(|name| {
                format!("CALL {}{name}()", variable("DB-STP_SCHEM").map(|schema| schema + ".").unwrap_or_default())
            });
            match (call.or((!query.is_empty()).then_some(query)), variable("DB-SCRIPT_NAME")) {
                (Some(text), _) => job.actions.push(Action::Sql(Session::default(), text)),
                (_, Some(file)) => job.actions.push(Action::SqlFile(Session::default(), file)),
                _ => job.unresolved("it runs a job or a package in its database"),
            }
        }
        "" | "OS" if !own.get("INSTREAM_JCL").is_empty() => {
            job.show("an embedded script");
            let text = get(&["INSTREAM_JCL"]).replace("\\n", "\n").replace("%4E", "\n");
            job.actions.push(if is_for_windows(&script) { Action::Batch(text) } else { Action::Shell(text) });
        }
        "" | "OS" if !command.is_empty() => lines.push(command),
        "" | "OS" if !script.is_empty() && !own.get("TASKTYPE").eq_ignore_ascii_case("command") => {
            let separator = if folder.is_empty() {
                ""
            } else if folder.contains('\\') {
                "\\"
            } else {
                "/"
            };
            let file = format!("{}{separator}{script}", folder.trim_end_matches(['/', '\\']));
            let words = [file].into_iter().chain((1..).map_while(|place| variable(&format!("PARM{place}"))));
            let quoted =
                |word: String| if word.contains(' ') && !word.contains('"') { format!("\"{word}\"") } else { word };
            lines.push(words.map(quoted).collect::<Vec<_>>().join(" "));
        }
        "" | "OS" => job.unresolved("it has no command"),
        _ => job.unresolved(format!("it is a job of the type {}", own.get("APPL_TYPE"))),
    }
    lines.push(get(&["POSTCMD"]));
    for line in lines.iter().filter(|line| !line.is_empty()) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [program, file, ..] if program.ends_with("ctmfw") => job.watch(file.trim_matches('\'')),
            _ => job.run(line),
        }
    }
}

/// With `%%NAME` filled in from the job or its folders. A full stop joins a variable to the next.
fn expanded(text: &str, path: &[&Entry], depth: usize) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"%%(?:\.|\\*\$?(\w+)(?:\.(\.)|\.(?:\B|$))?)").expect("a fixed pattern"));
    let mut length = 0;
    let value = |found: &Captures<'_>| {
        let Some(name) = found.get(1).map(|name| name.as_str()) else { return String::new() };
        let own = path.iter().rev().find_map(|entry| entry.variables.get(name));
        let value = match own.filter(|_| depth < DEEPEST && length < LONGEST_VALUE && !mask::is_secret_name(name)) {
            Some(value) if value.contains("CALCDATE") => family::DATE.to_owned(),
            Some(value) if value.matches("%%").count() <= 16 => expanded(value, path, depth + 1),
            _ if among(DATES, name) => family::DATE.to_owned(),
            _ if name == "JOBNAME" => path[path.len() - 1].name.clone(),
            _ => "{name}".to_owned(),
        };
        length += value.len() + 64;
        value + found.get(2).map_or("", |stop| stop.as_str())
    };
    VARIABLE.replace_all(text, value).into_owned()
}
