//! What each type of AutoSys job does.

use std::sync::LazyLock;

use dimout_model::command;
use regex::Regex;

use super::jil::Statement;
use crate::schedulers::Job;
use crate::schedulers::building::is_for_windows;
use crate::scripts::{Action, Connection};

pub fn add(job: &mut Job, of: &Statement) {
    for (name, value) in of.raw("envvars").split(',').filter_map(|pair| command::assignment(pair.trim())) {
        job.actions.push(Action::Set(name.to_owned(), value.trim_matches('"').to_owned()));
    }
    match &*of.get("job_type").to_uppercase() {
        "" | "C" | "CMD" if of.get("command").is_empty() => job.unresolved("it has no command"),
        "" | "C" | "CMD" => run(job, of),
        "B" | "BOX" => _ = job.given(),
        "F" | "FW" | "FT" => job.watch(&single_backslashes(of.get("watch_file"))),
        "SQL" => job
            .actions
            .push(Action::Sql(Connection::parse(of.get("connect_string")).session, of.get("sql_command").into())),
        "DBPROC" => {
            job.actions.push(Action::Sql(
                Connection::parse(of.get("connect_string")).session,
                format!("CALL {}()", of.get("sp_name")),
            ));
        }
        kind @ ("FTP" | "SCP") => {
            let get = |name: &str| of.get(&format!("{}_{name}", kind.to_lowercase()));
            let (scheme, uploads) =
                (if kind == "FTP" { "ftp" } else { "sftp" }, get("transfer_direction").eq_ignore_ascii_case("upload"));
            // Either side may list several files.
            for local in get("local_name").split(';').map(|name| name.trim().to_owned()) {
                job.actions.push(if uploads { Action::Reads(local) } else { Action::Writes(local) });
            }
            for name in get("remote_name").split(';') {
                let path = format!("{}/{}", get("remote_dir"), name.trim().trim_start_matches('/'));
                let remote = format!("{scheme}://{}/{}", get("server_name"), path.trim_start_matches('/'));
                job.actions.push(if uploads { Action::Writes(remote) } else { Action::Reads(remote) });
            }
        }
        kind => job.unresolved(format!("it is a job of the type {kind}")),
    }
}

fn run(job: &mut Job, of: &Statement) {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"^"((?:[^"\\]|\\.)*)"$"#).expect("a fixed pattern"));
    static ARGUMENTS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[^\\]* |\.\w+ ").expect("a fixed pattern"));
    let line = of.raw("command");
    // Quotes around the whole are JIL's own, unless they hold one Windows path.
    let inner = WHOLE.captures(line).map(|found| found[1].replace("\\\"", "\""));
    let line =
        inner.filter(|inner| !is_for_windows(inner) || ARGUMENTS.is_match(inner)).unwrap_or_else(|| line.to_owned());
    if is_for_windows(&line) {
        job.run_on_windows(&single_backslashes(&line));
    } else {
        job.actions.extend(of.list("profile").take(1).map(|profile| Action::Shell(format!(". {profile}"))));
        // `$$NAME` is a global variable, which only the scheduler knows.
        job.run(&line.replace("$$", "$"));
    }
    for (name, action) in [("std_in_file", Action::Reads as fn(_) -> _), ("std_out_file", Action::Writes)] {
        let file = of.get(name).trim_start_matches(['>', ' ']);
        job.actions
            .extend((!file.is_empty() && !file.contains(['$', '%', '`'])).then(|| action(single_backslashes(file))));
    }
}

/// Some exports double each backslash. A share's name begins with two all the same.
fn single_backslashes(text: &str) -> String {
    if text.contains(":\\\\") || text.contains("\\\\\\\\") { text.replace("\\\\", "\\") } else { text.to_owned() }
}
