//! The disk of a stopped Windows machine: its name, its time zone and its scheduled tasks.

mod collected;
mod registry;
#[cfg(windows)]
mod running;

use collected::Collected;
use dimout_model::findings::HostFacts;
use dimout_model::mask;
use dimout_readers::schedulers::windows::{job_file, xml};
use registry::Registry;

use crate::{Root, Survey};

/// The key that lists a running machine's shares, and the path of its problems.
pub const SHARES_KEY: &str = r"SYSTEM\CurrentControlSet\Services\LanmanServer\Shares";

/// Folders of tasks inside one another.
const DEEPEST: usize = 16;

/// `folder` is Windows' own, such as `C:\Windows`.
pub fn find(root: &Root, folder: &str, survey: &mut Survey) {
    let collected = Collected::open(root, survey);
    let hive = |name: &str, survey: &mut Survey| {
        collected.is_none().then(|| Registry::open(root, &format!(r"{folder}\System32\config\{name}"), survey))?
    };
    let system = hive("SYSTEM", survey);
    let told = collected.as_ref().map(|told| (told.host_name(), told.zone()));
    let (name, zone) = told.or(system.as_ref().map(|hive| (hive.host_name(), hive.zone()))).unwrap_or_default();
    if zone.is_none() && system.is_some() {
        let hint = "its next runs are reckoned in UTC; check them in Task Scheduler";
        survey.unread.problem(&format!(r"{folder}\System32\config\SYSTEM"), 0, "it names no known time zone", hint);
    }
    let (name, zone) = (name.unwrap_or_default(), zone.unwrap_or("UTC").to_owned());
    survey.host = HostFacts { name, zone, flavour: "windows".to_owned(), ..HostFacts::default() };

    #[cfg(windows)]
    if root.is_running_windows() {
        running::find_shares(root, survey);
    }

    let (top, mut tasks) = (format!(r"{folder}\System32\Tasks"), Vec::new());
    files(root, &top, 0, survey, &mut tasks);
    let old =
        survey.list(root, &format!(r"{folder}\Tasks")).into_iter().filter(|name| name.to_lowercase().ends_with(".job"));
    tasks.extend(old.map(|name| format!(r"{folder}\Tasks\{name}")));
    let read = |path: &String| {
        root.read(path, None).map(|file| match path.strip_prefix(&top) {
            Some(installed_as) => xml::read(path, &dimout_readers::xml::text(&file.bytes), Some(installed_as)),
            None => job_file::read(path, &file.bytes),
        })
    };
    for (path, outcome) in tasks.iter().zip(root.each(&tasks, read)) {
        match survey.noting(path, outcome) {
            Some(Ok(table)) => survey.tables.push(table),
            Some(Err(failure)) => survey.refused(path, failure),
            None => {}
        }
    }

    let has_ids = survey.jobs().any(|(_, job)| job.definition.user.starts_with("S-1-"));
    let software = has_ids.then(|| hive("SOFTWARE", survey)).flatten();
    let usual = [
        ("systemroot", folder),
        ("windir", folder),
        ("systemdrive", "C:"),
        ("programfiles", r"C:\Program Files"),
        ("programdata", r"C:\ProgramData"),
    ];
    let own = system.iter().flat_map(Registry::variables).chain(collected.iter().flat_map(Collected::variables));
    let own = own.filter(|(name, _)| !mask::is_secret_name(name));
    let variables = own.chain(usual.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let variables = std::sync::Arc::new(variables.collect::<std::collections::BTreeMap<_, _>>());
    for job in survey.tables.iter_mut().flat_map(|table| &mut table.jobs) {
        job.variables = variables.clone();
        if let Some(name) = software.as_ref().and_then(|hive| hive.user_name(&job.definition.user)) {
            let credentials = job.definition.declared.iter_mut().flat_map(|given| &mut given.credentials);
            credentials.for_each(|credential| credential.account.clone_from(&name));
            job.definition.user = name;
        }
    }
}

fn files(root: &Root, folder: &str, depth: usize, survey: &mut Survey, found: &mut Vec<String>) {
    for path in survey.list(root, folder).into_iter().map(|name| format!(r"{folder}\{name}")) {
        match root.status(&path, None) {
            Ok(status) if !status.is_folder => found.push(path),
            Ok(_) if depth < DEEPEST && root.link(&path).is_none() => files(root, &path, depth + 1, survey, found),
            outcome => _ = survey.noting(&path, outcome),
        }
    }
}
