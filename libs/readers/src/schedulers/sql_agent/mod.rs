//! SQL Server Agent's jobs, from a script of `sp_add_job` and its kin, such as Management Studio writes.

mod calls;
pub(crate) mod timing;

use std::sync::LazyLock;

use calls::Call;
use dimout_model::{Failure, Result};
use dimout_sql::Dialect;
use foldhash::HashMap;
use regex::Regex;

use super::{Format, Job, Table};
use crate::scripts::{Action, Files, Session};

pub static FORMAT: Format = Format { recognise, read };
pub(crate) const SCHEDULER: &str = "sql-agent";

/// A procedure that makes jobs is a procedure, and no job of the Agent's.
fn recognise(_: &str, head: &str) -> bool {
    static FIRST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(sp_add_job)\]?\s+(?:@|N?')|(?m:^)\s*(?:create|alter)\s+proc").expect("a fixed pattern")
    });
    FIRST.captures(head).is_some_and(|found| found.get(1).is_some())
}

#[derive(Default)]
struct Script {
    table: Table,
    /// By the job's name in lower case, and by the variable that holds its id.
    places: HashMap<String, usize>,
    /// Those made apart from any job, by name and by variable.
    schedules: HashMap<String, usize>,
}

fn read(path: &str, text: &str, _: &dyn Files) -> Result<Table> {
    let mut script = Script { table: Table::new(path, SCHEDULER), ..Script::default() };
    let mut calls = calls::of(text);
    for call in &mut calls {
        call.name_places(match &*call.procedure {
            "sp_add_job" => "job_name enabled",
            "sp_add_jobstep" => "job_id job_name step_id step_name subsystem command",
            "sp_add_schedule" => "schedule_name enabled freq_type freq_interval",
            _ => "job_id job_name",
        });
    }
    for at in 0..calls.len() {
        script.apply(&calls, at);
    }
    let mut table = script.table;
    if table.jobs.is_empty() {
        return Err(Failure::invalid(format!("{path} adds no job outside its comments and strings"))
            .hint("in Management Studio, choose Script Job as, CREATE To"));
    }
    for mut job in std::mem::take(&mut table.jobs) {
        if job.given().steps.is_empty() {
            job.definition.unknown = "the script gives it no step".to_owned();
            table.about(&job, "has no step", "check that the script is whole");
        }
        table.add(job);
    }
    Ok(table)
}

impl Script {
    fn apply(&mut self, calls: &[Call], at: usize) {
        let call = &calls[at];
        let names = |names: [&str; 2]| {
            names.into_iter().filter_map(|name| call.get(name)).map(str::to_lowercase).collect::<Vec<_>>()
        };
        let (job_names, schedule_names) = (names(["job_name", "job_id"]), names(["schedule_name", "schedule_id"]));
        match &*call.procedure {
            "sp_add_job" => {
                let name = call.get("job_name").unwrap_or("{name}");
                let mut job = Job::named(SCHEDULER, &name.to_lowercase(), name, "");
                job.definition.line = call.line;
                self.places.extend(job_names.iter().map(|name| (name.clone(), self.table.jobs.len())));
                self.table.jobs.push(job);
            }
            "sp_add_schedule" => return self.schedules.extend(schedule_names.into_iter().map(|name| (name, at))),
            _ => {}
        }
        let is_addition = ["sp_add_jobstep", "sp_add_jobschedule", "sp_attach_schedule"].contains(&&*call.procedure);
        let Some(&place) = job_names.iter().find_map(|name| self.places.get(name)) else {
            if is_addition {
                let failure = Failure::invalid(format!("{} is for a job that the script does not add", call.procedure));
                self.table.problem(call.line, failure.hint("script the whole job"));
                self.table.skipped += 1;
            }
            return;
        };
        let job = &mut self.table.jobs[place];
        match &*call.procedure {
            "sp_add_job" | "sp_update_job" => {
                job.definition.enabled = call.number("enabled").map_or(job.definition.enabled, |it| it != 0);
                if let Some(owner) = call.get("owner_login_name").filter(|owner| !owner.starts_with('@')) {
                    owner.clone_into(&mut job.definition.user);
                }
                job.owner(call.get("notify_email_operator_name").unwrap_or_default(), "operator");
            }
            "sp_add_jobstep" => step(job, call),
            "sp_update_jobstep" if call.get("command").is_some() => {
                job.unresolved("the script changes the command of one of its steps");
                step(job, call)
            }
            "sp_add_jobschedule" => schedule(job, Some(call)),
            "sp_attach_schedule" => {
                schedule(job, schedule_names.iter().find_map(|name| self.schedules.get(name)).map(|at| &calls[*at]));
            }
            "sp_add_alert" => job.event("an alert is raised"),
            "sp_add_jobserver" => job.runs_on(call.get("server_name").unwrap_or_default()),
            _ => {}
        }
    }
}

/// With no call, the schedule was made elsewhere.
fn schedule(job: &mut Job, call: Option<&Call>) {
    if call.is_none_or(|call| call.number("enabled") != Some(0)) {
        timing::add(job, &|name| call?.number(name));
    }
}

fn step(job: &mut Job, call: &Call) {
    let (name, subsystem) = (call.get("step_name").unwrap_or_default(), call.get("subsystem").unwrap_or("TSQL"));
    job.step(name, subsystem);
    call.get("proxy_name").into_iter().for_each(|proxy| job.credential("proxy", proxy));
    let command = call.get("command").unwrap_or_default();
    match &*subsystem.to_lowercase() {
        _ if command.starts_with('@') && !command.contains(' ') => {
            job.unresolved(format!("the command of step {name} is put together when the script runs"));
        }
        "tsql" => {
            let database = call.get("database_name").filter(|name| !name.starts_with('@')).unwrap_or("master");
            job.show(&format!("T-SQL in {database}"));
            job.actions.push(Action::Sql(Session::at(Dialect::Tsql, None, Some(database)), command.to_owned()));
        }
        "cmdexec" => job.run_on_windows(command),
        "ssis" => job.run_on_windows(&format!("dtexec {}", command.replace(['\r', '\n'], " "))),
        "powershell" => {
            job.show("PowerShell");
            job.actions.push(Action::PowerShell(command.to_owned()));
        }
        _ => job.unresolved(format!("step {name} is for the subsystem {subsystem}")),
    }
    job.actions.extend(call.get("output_file_name").map(|file| Action::Writes(file.to_owned())));
}
