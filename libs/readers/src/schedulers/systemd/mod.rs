//! systemd's timers and path units, each with the service that it starts.

mod unit;

use std::collections::BTreeMap;

use dimout_model::clock::{DAY, SECOND};
use dimout_model::command::{self, among, file_name};
use dimout_model::findings::trigger::On;
use dimout_model::schedule::{self, Schedule};
use dimout_model::{Failure, Millis, Result, duration, mask};
pub use unit::{Name, Unit, environment};

use super::formats::beside;
use super::{Format, Job, Table, housekeeping};
use crate::scripts::{Action, Files};

pub static FORMAT: Format = Format { recognise, read };

const TIMES: &str = "OnCalendar OnActiveSec OnBootSec OnStartupSec OnUnitActiveSec OnUnitInactiveSec";

/// Settings that change what a command can reach, or whether it runs.
const CONFINING: &str = "DynamicUser Group SupplementaryGroups RootDirectory RootImage BindPaths BindReadOnlyPaths \
    LoadCredential LoadCredentialEncrypted SetCredential RuntimeDirectory StateDirectory PAMName UMask PrivateNetwork \
    ProtectSystem ReadOnlyPaths InaccessiblePaths ExecCondition";

/// Finds a unit by its name.
type Loader<'a> = &'a dyn Fn(&str) -> Option<Unit>;

/// A timer or a path unit, with all that bears on it.
pub struct Starter<'a> {
    pub name: Name<'a>,
    pub unit: Unit,
    /// Whose systemd it belongs to: root's is the system's. The home is empty if it is not known.
    pub user: &'a str,
    pub home: &'a str,
}

impl Starter<'_> {
    pub fn service(&self) -> String {
        let named = self.unit.last("Timer.Unit").or_else(|| self.unit.last("Path.Unit"));
        named.map_or_else(
            || format!("{}.service", self.name.stem()),
            |name| self.name.expand(name, self.user, self.home),
        )
    }

    /// Problems go to `table`.
    pub fn job(&self, load: Loader, table: &mut Table) -> Job {
        let service_name = self.service();
        let service = &load(&service_name);
        let expand = |text: &str| Name(&service_name).expand(text, self.user, self.home);
        let user =
            service.as_ref().and_then(|unit| unit.last("Service.User")).map_or_else(|| self.user.to_owned(), expand);
        let mut job = Job::named("systemd", &format!("{}:{}", self.user, self.name.0), self.name.stem(), &user);
        job.definition.aliases = vec![self.name.0.to_owned(), service_name.clone()];
        self.times(&mut job, table);
        for path in self.unit.list(|name| name.starts_with("Path.Path") || name == "Path.DirectoryNotEmpty") {
            let within = if path.name.ends_with("NotEmpty") { "/*" } else { "" };
            job.watch(&format!(
                "{}{within}",
                self.name.expand(&path.value, self.user, self.home).trim_end_matches('/')
            ));
        }
        match service {
            Some(service) => {
                commands(&mut job, service, &expand);
                companions(&mut job, service, &expand, load);
            }
            None => {
                job.definition.unknown = format!("{service_name} was not found");
                table.about(
                    &job,
                    format!("starts {service_name}, which was not found"),
                    "supply it, or remove the timer",
                );
            }
        }
        job
    }

    fn times(&self, job: &mut Job, table: &mut Table) {
        for setting in self.unit.list(|name| name.strip_prefix("Timer.").is_some_and(|key| among(TIMES, key))) {
            let value = self.name.expand(&setting.value, self.user, self.home);
            let schedule = match &setting.name["Timer.".len()..] {
                "OnCalendar" => Schedule::calendar_event(&value).map(|_| value),
                "OnUnitActiveSec" | "OnUnitInactiveSec" => {
                    span(&value).map(|it| format!("every {}", schedule::length(it)))
                }
                _ => Ok("@reboot".to_owned()),
            };
            match schedule {
                Ok(schedule) => job.schedule(schedule),
                Err(failure) => table.problem(setting.line, failure),
            }
            job.definition.line = if job.definition.line == 0 { setting.line } else { job.definition.line };
        }
    }
}

/// A time span of systemd.time(7).
fn span(text: &str) -> Result<Millis> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    match (number.parse::<u32>(), unit.trim()) {
        (Ok(seconds), "") => Ok(Millis::from(seconds) * SECOND),
        (Ok(months), "M" | "month" | "months") => Ok(Millis::from(months) * 3044 * (DAY / 100)),
        (Ok(years), "y" | "year" | "years") => Ok(Millis::from(years) * 36525 * (DAY / 100)),
        _ => duration::parse(text),
    }
}

fn commands(job: &mut Job, service: &Unit, expand: &dyn Fn(&str) -> String) {
    let values = |key: &str| service.values(&format!("Service.{key}")).into_iter().map(expand).collect::<Vec<_>>();
    let texts = |key| values(key).iter().map(|line| unit::shell_text(line)).collect::<Vec<_>>();
    let assignments = values("Environment").into_iter().flat_map(|line| shell_words::split(&line).unwrap_or_default());
    let pairs =
        assignments.filter_map(|word| command::assignment(&word).map(|(name, value)| (name.into(), value.into())));
    job.variables = pairs.collect::<BTreeMap<_, _>>().into();
    let default = if job.definition.key.starts_with("systemd:root:") { "/" } else { "~" };
    let folder = values("WorkingDirectory").pop().unwrap_or_else(|| default.to_owned());
    let folder = folder.trim_start_matches('-');
    job.actions.extend((folder != "~").then(|| Action::Enter(folder.to_owned())));
    for file in values("EnvironmentFile") {
        job.actions
            .push(Action::Settings { path: file.trim_start_matches('-').to_owned(), optional: file.starts_with('-') });
    }
    for (key, action) in [("StandardInput", Action::Reads as fn(_) -> _), ("StandardOutput", Action::Writes)] {
        let file = values(key).pop().and_then(|value| Some(value.split_once(":/")?.1.to_owned()));
        job.actions.extend(file.map(|path| action(format!("/{path}"))));
    }
    let main = texts("ExecStart").join(" && ");
    let lines = ["ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost", "ExecStopPost"].map(values).concat();
    let prefixes = |line: &str| line[..line.len() - line.trim_start_matches(unit::PREFIXES).len()].to_owned();
    let text = |line: &String| unit::shell_text(line) + if prefixes(line).contains('-') { " || true" } else { "" };
    job.text = lines.iter().map(text).collect::<Vec<_>>().join("\n");
    job.is_confined = lines.iter().any(|line| prefixes(line).contains(['+', '!']))
        || CONFINING.split_whitespace().any(|key| !values(key).is_empty());
    let of = &mut job.definition;
    of.command = mask::command(&main);
    of.work = command::work(&of.user, folder, &main);
    of.housekeeping = command::main_program(&main).is_some_and(|program| housekeeping::is_unit(&of.name, &program));
}

/// The other services that run to their end as part of this one's run. A server that it needs is none.
fn companions(job: &mut Job, service: &Unit, expand: &dyn Fn(&str) -> String, load: Loader) {
    let named =
        |key: &str| service.values(key).iter().flat_map(|list| list.split_whitespace()).map(expand).collect::<Vec<_>>();
    let started = ["Unit.Requires", "Unit.Wants", "Unit.BindsTo", "Unit.OnSuccess"].map(named).concat();
    for name in started.iter().filter(|name| name.ends_with(".service")) {
        let ends = |unit: &Unit| {
            unit.last("Service.Type") == Some("oneshot") && unit.last("Service.RemainAfterExit").is_none()
        };
        let Some(other) = load(name).filter(ends) else { continue };
        if named("Unit.After").contains(name) {
            job.trigger(On::Job(Name(name).stem().to_owned()), "ends");
        }
        job.step(name, "service");
        let lines = other.values("Service.ExecStart").into_iter().map(|line| Name(name).expand(line, "", ""));
        job.actions.extend(lines.map(|line| Action::Shell(unit::shell_text(&line))));
    }
}

fn recognise(_: &str, head: &str) -> bool {
    let mut lines = head.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    let is_unit = lines.clone().next().is_some_and(|first| among("[Unit] [Timer] [Service] [Path] [Install]", first));
    is_unit && lines.any(|line| among("[Timer] [Service] [Path]", line))
}

/// A timer and its service give one job, whichever of them is read.
fn read(path: &str, text: &str, files: &dyn Files) -> Result<Table> {
    let load = |name: &str| {
        let named = [Some(name.to_owned()), Name(name).template()].into_iter().flatten();
        named
            .filter_map(|name| beside(files, path, &name))
            .next()
            .map(|(at, text)| (at, with_drop_ins(files, path, name, &text)))
    };
    let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
    let name = match file_name(folder).strip_suffix(".d").filter(|_| path.ends_with(".conf")) {
        Some(unit) => {
            let whole = beside(files, folder, unit).ok_or_else(|| {
                Failure::invalid(format!("{path} only amends {unit}, which is not there")).hint("supply that too")
            })?;
            return read(&whole.0, &whole.1, files);
        }
        None => file_name(path),
    };
    let own = with_drop_ins(files, path, name, text);
    let is_starter =
        |unit: &Unit| !unit.list(|name| name.starts_with("Timer.") || name.starts_with("Path.")).is_empty();
    let user = if path.contains("systemd/user/") { "" } else { "root" };
    let starter = |name, unit| Starter { name: Name(name), unit, user, home: "" };
    let mut table = Table::new(path, "systemd");
    if is_starter(&own) {
        // `systemctl cat` prints both into one file.
        let joined = own.last("Service.ExecStart").map(|_| own.clone());
        let starter = starter(name, own);
        let job = starter.job(
            &|name| load(name).map(|(_, unit)| unit).or_else(|| joined.clone().filter(|_| name == starter.service())),
            &mut table,
        );
        table.add(job);
        return Ok(table);
    }
    let namesake = [".timer", ".path"].map(|kind| format!("{}{kind}", Name(name).stem())).into_iter();
    let others = std::iter::once_with(|| files.names(folder)).flatten().filter(|other| other.ends_with(".timer"));
    for other in namesake.chain(others) {
        let Some((at, unit)) = load(&other) else { continue };
        let starter = Starter { name: Name(&other), unit, user, home: "" };
        if starter.service() == name || Name(&starter.service()).template().is_some_and(|it| it == name) {
            return read(&at, &files.read(&at)?.text, files);
        }
    }
    let job = starter(name, Unit::default())
        .job(&|other| (Name(other).stem() == Name(name).stem()).then(|| own.clone()), &mut table);
    table.about(
        &job,
        "is a service with no timer beside it, so its schedule is not known",
        "supply its timer, if it has one",
    );
    table.add(job);
    Ok(table)
}

fn with_drop_ins(files: &dyn Files, path: &str, name: &str, text: &str) -> Unit {
    let here = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
    load(files, &[here.to_owned()], name, text)
}

/// The unit `name` from its own text and its drop-ins under `folders`, of which the first wins.
pub fn load(files: &dyn Files, folders: &[String], name: &str, text: &str) -> Unit {
    let (mut unit, mut drop_ins) = (Unit::parse(text), BTreeMap::new());
    for folder in folders.iter().rev() {
        for within in Name(name).drop_in_folders().iter().map(|within| format!("{folder}/{within}")) {
            let names = files.names(&within).into_iter().filter(|name| name.ends_with(".conf"));
            drop_ins.extend(names.map(|name| (name.clone(), format!("{within}/{name}"))));
        }
    }
    drop_ins.values().filter_map(|path| files.read(path).ok()).for_each(|file| unit.add_drop_in(&file.text));
    unit
}
