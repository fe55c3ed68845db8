//! Where a host's databases, shares and cron write their logs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use dimout_model::command::{among, file_name};
use dimout_model::findings::Findings;
use dimout_readers::{Grain, Options};
use jiff::tz::TimeZone;

use crate::{Root, Survey, settings};

/// Packages' own places. A `*` stands for any part of one name.
const USUAL: &[&str] = &[
    "/var/log/postgresql/*.log",
    "/var/log/postgresql/*.csv",
    "/var/log/postgresql/*.json",
    "/var/log/cron",
    "/var/log/cron.log",
    "/var/log/syslog",
    "/var/log/messages",
    "/var/log/auth.log",
    "/var/log/secure",
    "/var/log/samba/*audit*.log",
    "/var/log/xferlog",
    "/var/log/vsftpd.log",
    "/var/log/audit/audit.log",
    "/var/lib/mysql/server_audit.log",
];
/// The system's logs, which may well hold nothing of interest.
const GENERAL: &str = "syslog messages auth secure cron audit";
const POSTGRES: &[&str] = &[
    "/etc/postgresql/*/*/postgresql.conf",
    "/var/lib/pgsql/data/postgresql.conf",
    "/var/lib/pgsql/*/data/postgresql.conf",
    "/var/lib/postgresql/data/postgresql.conf",
    "C:/Program Files/PostgreSQL/*/data/postgresql.conf",
];
const MYSQL: &[&str] = &["/etc/my.cnf", "/etc/my.cnf.d/*.cnf", "/etc/mysql/my.cnf", "/etc/mysql/*conf.d/*.cnf"];

pub fn find(root: &Root, survey: &mut Survey) {
    let mut logs: Vec<_> =
        USUAL.iter().filter(|usual| !matching(root, usual).is_empty()).map(|usual| usual.to_string()).collect();
    for file in POSTGRES.iter().flat_map(|pattern| matching(root, pattern)) {
        logs.extend(collected(root, survey, &file));
    }
    for file in MYSQL.iter().flat_map(|pattern| matching(root, pattern)) {
        let text = survey.text(root, &file).unwrap_or_default();
        let is_log = |name: &str| {
            let name = name.replace('-', "_");
            ["general_log_file", "slow_query_log_file", "server_audit_file_path"].contains(&&*name)
        };
        logs.extend(settings(&text).filter(|(name, _)| is_log(name)).map(|(_, path)| within("/var/lib/mysql", path)));
    }
    survey.logs.extend(logs.into_iter().map(Into::into));
}

/// Reads the logs that were found and their rotated copies, but for those that `is_wanted` turns down.
pub fn read(
    root: &Root,
    survey: &mut Survey,
    grain: Grain,
    is_wanted: impl Fn(&Path) -> bool,
    sink: &mut dyn FnMut(Findings),
) {
    let zone = TimeZone::get(&survey.host.zone).unwrap_or(TimeZone::UTC);
    let options = Options { zone, grain, ..Options::default() };
    let patterns = survey.logs.iter().flat_map(|log| ["", "[.-]*"].map(|ending| format!("{}{ending}", log.display())));
    let paths: BTreeSet<_> = patterns.flat_map(|pattern| matching(root, &pattern)).collect();
    let mut seen = BTreeSet::<PathBuf>::new();
    for path in paths {
        let Some((file, real)) = survey.noting(&path, root.stream(&path)) else { continue };
        if file.metadata().is_ok_and(|it| it.len() == 0) || !is_wanted(&real) || !seen.insert(real) {
            continue;
        }
        let is_general = among(GENERAL, file_name(&path).split(['.', '-']).next().unwrap_or_default());
        // Each file is a reader of its own, since it may be a copy of another.
        let mut sink = |mut findings: Findings| {
            findings.span.iter_mut().for_each(|span| span.reader.clone_from(&path));
            sink(findings);
        };
        if let Err(why) = dimout_readers::read_file(path.as_ref(), file, &options, &mut sink)
            && !is_general
        {
            survey.unread.problem(&path, 0, why.message, why.hint.unwrap_or_default());
        }
    }
}

/// The files of PostgreSQL's own collector, if it is on.
fn collected(root: &Root, survey: &mut Survey, file: &str) -> Option<String> {
    let folder = file.rsplit_once('/')?.0;
    let data = survey.setting(root, file, "data_directory").unwrap_or_else(|| folder.to_owned());
    let altered = format!("{data}/postgresql.auto.conf");
    let mut setting = |name| survey.setting(root, &altered, name).or_else(|| survey.setting(root, file, name));
    setting("logging_collector").filter(|value| ["on", "true", "yes", "1"].contains(&&*value.to_lowercase()))?;
    Some(format!("{}/*", within(&data, &setting("log_directory").unwrap_or_else(|| "log".to_owned()))))
}

fn within(folder: &str, path: &str) -> String {
    Path::new(folder).join(path).display().to_string()
}

fn matching(root: &Root, pattern: &str) -> Vec<String> {
    let mut parts = pattern.split('/');
    let mut paths = Vec::from_iter(parts.next().map(str::to_owned));
    for part in parts {
        let glob = globset::Glob::new(part).ok().filter(|_| part.contains('*')).map(|glob| glob.compile_matcher());
        let within = |folder: &String| {
            let names = match &glob {
                Some(glob) => root.names(folder).into_iter().flatten().filter(|name| glob.is_match(name)).collect(),
                None => vec![part.to_owned()],
            };
            names.into_iter().map(|name| format!("{folder}/{name}")).collect::<Vec<_>>()
        };
        paths = paths.iter().flat_map(within).collect();
    }
    paths.retain(|path| root.has(path));
    paths
}
