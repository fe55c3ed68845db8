//! Where cron and anacron keep their jobs.

use std::collections::BTreeMap;

use dimout_model::Failure;
use dimout_model::command::{self, among};
use dimout_readers::schedulers::crontab::{self, Form};
use dimout_readers::schedulers::{Job, Table};

use crate::accounts::Accounts;
use crate::{Root, Survey};

/// Debian's, SUSE's and Red Hat's.
const SPOOLS: [&str; 3] = ["/var/spool/cron/crontabs", "/var/spool/cron/tabs", "/var/spool/cron"];
/// With the schedule to assume where no line names the folder, as under SUSE's `run-crons`.
const PERIODIC: [(&str, &str); 5] = [
    ("/etc/cron.hourly", "@hourly"),
    ("/etc/cron.daily", "anacron 1"),
    ("/etc/cron.weekly", "anacron 7"),
    ("/etc/cron.monthly", "anacron @monthly"),
    ("/etc/cron.yearly", "anacron @yearly"),
];
const LEFTOVERS: &str = "dpkg-old dpkg-dist dpkg-new dpkg-tmp ucf-old ucf-dist rpmsave rpmorig rpmnew swp";

/// Whether a file at this place is one of lines that cron or anacron reads.
pub fn is_crontab(path: &str) -> bool {
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    among("/etc/crontab /etc/anacrontab", path) || folder == "/etc/cron.d" || SPOOLS.contains(&folder)
}

pub fn find(root: &Root, _: &Accounts, survey: &mut Survey) {
    let cronie = ["/etc/redhat-release", "/etc/SuSE-release", "/var/spool/cron/tabs", "/usr/sbin/crond"];
    let mut cron =
        Cron { root, survey, is_debian: root.has("/etc/debian_version") || !cronie.iter().any(|path| root.has(path)) };
    let mut tables = Vec::from_iter(cron.table("/etc/crontab", Form::System));
    let files = cron.files("/etc/cron.d");
    let read =
        |(path, _): &(String, _)| root.read(path, None).map(|file| crontab::read(path, &file.text(), Form::System));
    for ((path, name), table) in files.iter().zip(root.each(&files, read)) {
        tables.extend(cron.survey.noting(path, table).map(|table| cron.unless_ignored(table, name)));
    }
    for spool in SPOOLS {
        // `crontab` writes tmp.XXXXXX and then renames it.
        for (path, user) in cron.files(spool).into_iter().filter(|(_, name)| !name.starts_with("tmp.")) {
            tables.extend(cron.table(&path, Form::User(&user)));
        }
    }
    tables.extend(cron.table("/etc/anacrontab", Form::Anacron));
    for (folder, runner) in cron.runners(&tables) {
        tables.extend(cron.parts(&folder, &runner));
    }
    survey.tables.extend(tables);
}

struct Cron<'a> {
    root: &'a Root,
    survey: &'a mut Survey,
    is_debian: bool,
}

impl Cron<'_> {
    fn table(&mut self, path: &str, form: Form<'_>) -> Option<Table> {
        self.survey.text(self.root, path).map(|text| crontab::read(path, &text, form))
    }

    /// Path and name of each file, but for what editors and package managers leave behind.
    fn files(&mut self, folder: &str) -> Vec<(String, String)> {
        let names = self.survey.list(self.root, folder).into_iter().filter(|name| {
            let leftover = name.rsplit_once('.').is_some_and(|(_, last)| among(LEFTOVERS, last));
            !leftover && !name.starts_with(['.', '#']) && !name.ends_with('~')
        });
        let files = names.map(|name| (format!("{folder}/{name}"), name));
        files.filter(|(path, _)| !self.root.status(path, None).is_ok_and(|status| status.is_folder)).collect()
    }

    fn unless_ignored(&self, mut table: Table, name: &str) -> Table {
        let accepted = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if self.is_debian && !accepted && table.jobs.iter().any(|job| job.definition.enabled) {
            table.jobs.iter_mut().for_each(|job| job.definition.enabled = false);
            let ignored = Failure::invalid("Debian's cron ignores this file because of its name");
            table.problem(0, ignored.hint("if it should run, use only letters, digits, _ and - in the name"));
        }
        table
    }

    /// For each folder of scripts, the job that runs them.
    fn runners(&self, tables: &[Table]) -> BTreeMap<String, Job> {
        let assumed =
            PERIODIC.iter().map(|(folder, schedule)| (folder.to_string(), Job::new("cron", "root", schedule, "")));
        let mut runners: BTreeMap<_, _> = assumed.collect();
        // Debian's crontab and anacrontab both name the folders, and the crontab yields if anacron is installed.
        let preferred = if self.root.has("/usr/sbin/anacron") { "anacron" } else { "cron" };
        let mut jobs: Vec<_> =
            tables.iter().flat_map(|table| &table.jobs).filter(|job| job.text.contains("run-parts")).collect();
        jobs.sort_by_key(|job| (job.definition.enabled, job.definition.scheduler == preferred));
        for job in jobs {
            let folder = command::main_program(&job.text).filter(|folder| folder.starts_with('/'));
            runners.extend(folder.map(|folder| (folder.trim_end_matches('/').to_owned(), job.clone())));
        }
        runners
    }

    /// Each script is a job of its own, on the schedule of the line that runs the folder.
    fn parts(&mut self, folder: &str, runner: &Job) -> Vec<Table> {
        let files = self.files(folder);
        let part = |(path, name): (String, String)| {
            let status = self.survey.noting(&path, self.root.status(&path, None))?;
            let of = &runner.definition;
            let mut job = Job::new(&of.scheduler, &of.user, &of.schedule, &shell_words::quote(&path));
            job.definition.enabled = of.enabled && status.is_executable;
            job.definition.zone.clone_from(&of.zone);
            job.variables = runner.variables.clone();
            let table = Table { origin: path, format: "run-parts", jobs: vec![job], ..Table::default() };
            Some(self.unless_ignored(table, &name))
        };
        files.into_iter().filter_map(part).collect()
    }
}
