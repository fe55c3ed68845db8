//! One comparison of a shadow run, and what the coordinator may hear of it.

use std::path::{Path, PathBuf};

use dimout_agent::config::{Config, Database};
use dimout_model::clock::timestamp;
use dimout_model::{Clock, Code, Failure, Millis, Result};
use dimout_proto::shadow::{Comparison, Counts, Errand, Source, Task, Terms};
use dimout_reconcile::{Options, Progress, Report};
use dimout_rules::shadow::ledger::Threshold;
use dimout_rules::shadow::sides::{Place, is_query};
use globset::GlobBuilder;

use super::{Reach, compare, live, patterns, place, rules};

const SIDES: [&str; 2] = ["the old side", "the new side"];

pub struct Outcome {
    pub comparison: Comparison,
    /// With values and causes in full, for this host's eyes. None if a side was missing.
    pub report: Result<Option<Report>>,
}

/// `local` gives what the terms leave open: memory, the route, the place to spill and the file to write.
pub fn carry_out(task: &Task, reach: Reach, local: &Options, values: bool, progress: &Progress) -> Outcome {
    let mut comparison = begin(task);
    let report = attempt(task, reach, local, progress, &mut comparison).map(|found| {
        let (report, threshold) = found?;
        let Report { old_rows, new_rows, only_old, only_new, changed, within_tolerance, .. } = report;
        comparison.counts = Some(Counts { old_rows, new_rows, only_old, only_new, changed, within_tolerance });
        comparison.patterns = patterns::of(&report, &threshold, values);
        Some(report)
    });
    if let Err(failure) = &report {
        comparison.failed = cause(failure, values);
    }
    Outcome { comparison, report }
}

fn begin(task: &Task) -> Comparison {
    // A query may hold values.
    let shown = |side: &Source| match place(side.name.as_ref()) {
        Ok(Place::Live { server, what }) if is_query(what) => {
            format!("a query of {}", server.split('?').next().unwrap_or(server))
        }
        Ok(_) => side.name.clone(),
        Err(_) => String::new(),
    };
    let (job_id, period, compared) = (task.job_id.clone(), task.period.clone(), task.sides.iter().map(shown).collect());
    Comparison { job_id, version: task.version, period, compared, ..Comparison::default() }
}

/// The words of an error about a file's content may quote it.
fn cause(failure: &Failure, values: bool) -> String {
    match failure.code {
        _ if values => failure.message.clone(),
        Code::Unavailable | Code::Refused | Code::Forbidden => failure.message.clone(),
        // The rest lists the header, which in a file that has none is its first row.
        Code::NotFound => failure.message.split(';').next().unwrap_or_default().to_owned(),
        Code::Ambiguous => "a date could be day-first or month-first; add --dates to the terms".into(),
        _ => "a side is not a table that fits the terms; `dimout reconcile` on its host says where".into(),
    }
}

fn attempt(
    task: &Task,
    mut reach: Reach,
    local: &Options,
    progress: &Progress,
    comparison: &mut Comparison,
) -> Result<Option<(Report, Threshold)>> {
    let (Some(Terms { rules, material, period_column, .. }), [old, new]) = (&task.terms, &task.sides[..]) else {
        return Err(Failure::internal("the task is incomplete"));
    };
    let threshold: Threshold = material.parse()?;
    let (out, temp, weigh) = (local.out.clone(), local.temp.clone(), threshold.column().map(Into::into));
    let fixed = rules::options(rules)?;
    let options = Options { out, temp, weigh, memory: local.memory, stream: local.stream || fixed.stream, ..fixed };
    if !period_column.is_empty() {
        reach.period =
            Some(live::Period { column: period_column.clone(), bounds: [task.from.clone(), task.to.clone()] });
    }
    let (mut missing, mut late) = (Vec::new(), Vec::new());
    for (side, source) in SIDES.iter().zip([old, new]) {
        match finished(source, &options)? {
            Finished::Never => missing.push(format!("{side} is not there")),
            Finished::At(at) if source.not_before.is_some_and(|start| at < start) => {
                missing.push(format!("{side} was last written before the period, at {:.0}", timestamp(at)));
            }
            Finished::At(at) if at > source.late_after => late.push(format!("{side} is as of {:.0}", timestamp(at))),
            _ => {}
        }
    }
    (comparison.missing, comparison.late) = (missing.join(", and "), late.join(", and "));
    if !missing.is_empty() {
        return Ok(None);
    }
    let report = compare([old, new].map(|side| Path::new(&side.name)), &reach, &options, progress)?;
    // A table is there whether or not its job has run.
    let sides = SIDES.iter().zip([(old, report.old_rows), (new, report.new_rows)]);
    let empty = sides.filter(|(_, (side, rows))| *rows == 0 && place(side.name.as_ref()) != Ok(Place::Files));
    comparison.missing = empty.map(|(side, _)| format!("{side} has no rows")).collect::<Vec<_>>().join(", and ");
    Ok(comparison.missing.is_empty().then_some((report, threshold)))
}

enum Finished {
    Never,
    At(Millis),
    /// A table that keeps its periods apart does not say when it got one.
    Unknown,
}

fn finished(source: &Source, options: &Options) -> Result<Finished> {
    let path = Path::new(&source.name);
    if place(path)? != Place::Files || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) {
        return Ok(source.not_before.map_or(Finished::Unknown, |_| Finished::At(Clock::from_env().now())));
    }
    let mut latest = None;
    for file in files_of(path, options)? {
        let written = jiff::Timestamp::try_from(fs_err::metadata(file)?.modified()?).map_err(Failure::invalid)?;
        latest = latest.max(Some(written.as_millisecond()));
    }
    Ok(latest.map_or(Finished::Never, Finished::At))
}

fn files_of(path: &Path, options: &Options) -> Result<Vec<PathBuf>> {
    // So that a missing folder is a missing side, and no failure.
    let is_plain = |part: &&Path| !part.to_string_lossy().contains(['*', '?', '[', '{']);
    if path.ancestors().find(is_plain).is_some_and(|folder| folder.try_exists().is_ok_and(|is_there| !is_there)) {
        return Ok(Vec::new());
    }
    dimout_reconcile::files(path, options)
        .or_else(|it| if it.code == Code::NotFound { Ok(Vec::new()) } else { Err(it) })
}

/// A task that came from the coordinator to an agent, which reads only what its host allows.
pub fn errand(errand: Errand) -> Comparison {
    let (mut task, options) = (errand.task.unwrap_or_default(), Options::default());
    let (begun, host) = (begin(&task), Config { root: errand.root.into(), ..Config::default() });
    for side in &mut task.sides {
        match allowed(&side.name, &errand.allowed, &host, &options) {
            Ok(local) => side.name = local,
            Err(failure) => return Comparison { failed: cause(&failure, errand.values), ..begun },
        }
    }
    let database = |it: dimout_proto::shadow::Database| Database {
        name: it.name,
        url: it.url,
        password_file: it.password_file.map(Into::into),
    };
    let reach = Reach {
        databases: errand.databases.into_iter().map(database).collect(),
        actions: errand.actions.map(Into::into),
        ..Reach::default()
    };
    Comparison { compared: begun.compared, ..carry_out(&task, reach, &options, errand.values, &|_, _| {}).comparison }
}

/// The side's name as this process finds it.
fn allowed(name: &str, patterns: &[String], host: &Config, options: &Options) -> Result<String> {
    let check = |what: &Path| {
        let fits = |pattern: &String| {
            GlobBuilder::new(pattern)
                .literal_separator(true)
                .case_insensitive(dimout_model::paths::is_windows(pattern))
                .build()
                .is_ok_and(|it| it.compile_matcher().is_match(what))
        };
        let refusal =
            || Failure::new(Code::Forbidden, format!("[allow] compare in the host's agent.toml does not cover {name}"));
        if patterns.iter().any(fits) { Ok(()) } else { Err(refusal()) }
    };
    if let Place::Live { server, what } = Place::of(name)? {
        if server.contains("://") || is_query(what) {
            return Err(Failure::refused("an agent takes no query or address from the coordinator"));
        }
        return check(Path::new(&format!("{server}:{}", live::table_parts(what)?.join(".")))).map(|()| name.to_owned());
    }
    let (path, local) = (Path::new(name), host.local(name.as_ref()));
    if !path.is_absolute() || name.contains("..") || local.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) {
        return Err(Failure::refused(format!("{name} is not the plain, absolute path of a file or folder")));
    }
    // First the name, so that nothing is told of what lies elsewhere; then each file, with its links followed.
    check(path).or_else(|_| check(&path.join("part")))?;
    for file in files_of(&local, options)? {
        check(&host.on_host(&dimout_os::plain(fs_err::canonicalize(file)?)))?;
    }
    Ok(local.to_string_lossy().into_owned())
}
