//! Windows Task Scheduler: its XML, the listing of `schtasks`, and the `.job` files of Windows 2003.

pub mod job_file;
pub mod listing;
pub mod xml;

use dimout_model::command::among;

use super::Job;

const SCHEDULER: &str = "windows-tasks";

/// `path` is the task's, such as `\Finance\Nightly load`.
fn task(path: &str, user: &str) -> Job {
    let path = path.trim_start_matches('\\');
    let (folder, name) = path.rsplit_once('\\').unwrap_or(("", path));
    let user = match &*user.to_uppercase() {
        "S-1-5-18" | "NT AUTHORITY\\SYSTEM" => "SYSTEM",
        "S-1-5-19" => "LOCAL SERVICE",
        "S-1-5-20" => "NETWORK SERVICE",
        "S-1-5-4" => "INTERACTIVE",
        "S-1-5-32-544" => "Administrators",
        "S-1-5-32-545" => "Users",
        _ => user,
    };
    let mut job = Job::named(SCHEDULER, &path.to_lowercase(), name, user);
    job.definition.group = folder.to_owned();
    job.definition.aliases = vec![format!("\\{path}")];
    job.definition.housekeeping = folder.to_lowercase().starts_with("microsoft\\windows\\");
    job
}

/// A task in Windows' own folder is upkeep only while it runs Windows' own programs.
fn execute(job: &mut Job, line: &str) {
    let lower = line.trim_start_matches('"').to_lowercase();
    let program = lower.split([' ', '"']).next().unwrap_or_default();
    let is_systems = ["%windir%", "%systemroot%", "c:\\windows\\"].iter().any(|start| program.starts_with(start));
    let name = program.rsplit('\\').next().unwrap_or_default().trim_end_matches(".exe");
    job.definition.housekeeping &=
        (is_systems || !program.contains('\\')) && !among("cmd powershell pwsh cscript wscript sqlcmd dtexec", name);
    job.run_on_windows(line);
}

/// A program's path may have spaces, with or without quotes around it.
fn line(program: &str, arguments: &str) -> String {
    let quote = if program.contains(' ') && !program.starts_with('"') { "\"" } else { "" };
    format!("{quote}{program}{quote} {arguments}").trim_end().to_owned()
}

const SIGN_IN: &str = "a user signs in";
const IDLE: &str = "the machine is idle";
const LOGGED_EVENT: &str = "an event is logged";
const COM_HANDLER: &str = "it runs a COM handler";
