//! Scheduler entries and shares, as the survey finds them, and the traces of those that it no longer does.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use dimout_model::paths;
use dimout_proto::checks::{Answer, Probe};
use dimout_rules::decommission::{State, WHOLE_FILE, commands};
use dimout_survey::{SHARES_KEY, Survey, is_crontab};

use super::files;
use super::looking::{Looking, Memory, Seen, said};

/// What the checks need of a survey. Its paths are `comparable`.
#[derive(Default)]
pub struct Scheduled {
    /// By key: where it is defined, and whether it is enabled.
    entries: HashMap<String, (String, bool)>,
    /// The origins and lines that define something.
    lines: BTreeSet<(String, u32)>,
    /// Paths that could not be read, each with the reason.
    unread: Vec<(String, String)>,
    /// Origins that were read and not understood.
    broken: BTreeSet<String>,
    /// The code of the enabled jobs.
    pub(super) code: BTreeSet<String>,
    pub(crate) shares: Vec<String>,
}

impl Scheduled {
    pub fn of(survey: &Survey) -> Self {
        let spelled = |path: &str| paths::comparable(path).into_owned();
        let definitions = || survey.jobs().map(|(origin, job)| (spelled(origin), &job.definition));
        let declared = definitions().filter(|(_, it)| it.enabled).filter_map(|(_, it)| it.declared.as_ref());
        let broken = survey.tables.iter().filter(|table| table.jobs.is_empty() && !table.problems.is_empty());
        let unread = survey.unread.problems.iter();
        Self {
            entries: definitions().map(|(origin, it)| (it.key.clone(), (origin, it.enabled))).collect(),
            lines: definitions().map(|(origin, it)| (origin, it.line)).collect(),
            unread: unread.filter_map(|it| Some((spelled(&it.path), it.problems.first()?.message.clone()))).collect(),
            broken: broken.map(|table| spelled(&table.origin)).collect(),
            code: declared.flat_map(|declared| &declared.code).map(|path| spelled(path)).collect(),
            shares: survey.shares.iter().map(|share| spelled(&share.path)).collect(),
        }
    }

    /// Fails if something that could not be read holds `path`, or is beneath it.
    fn could_read(&self, path: &str) -> Result<(), String> {
        let hides = |unread: &str| Path::new(path).starts_with(unread) || Path::new(unread).starts_with(path);
        self.unread
            .iter()
            .find(|(unread, _)| hides(unread))
            .map_or(Ok(()), |(unread, why)| Err(format!("{unread}: {why}")))
    }
}

pub fn entry(looking: &Looking<'_>, probe: &Probe, memory: &mut Memory) -> Seen {
    let scheduled = looking.scheduled;
    if let Some((origin, enabled)) =
        probe.keys.iter().filter_map(|key| scheduled.entries.get(key)).max_by_key(|it| it.1)
    {
        if probe.origins.first() == Some(origin) {
            looking.remember(origin, memory);
        }
        return Ok(said(if *enabled { State::Present } else { State::Disabled }, format!("it is in {origin}")));
    }
    if probe.origins.is_empty() {
        scheduled.could_read(dimout_os::WHOLE_HOST)?;
    }
    for origin in &probe.origins {
        let left = if probe.mark == WHOLE_FILE {
            own_file(looking, origin, memory)?
        } else {
            lines(looking, probe, origin, memory)?
        };
        if let Some(answer) = left {
            return Ok(answer);
        }
        if scheduled.broken.contains(origin) && looking.text(origin)?.is_some_and(|text| names(&text, &probe.name)) {
            return Err(format!("{origin} still names it, and is not understood"));
        }
        scheduled.could_read(origin)?;
    }
    looking.gone(&probe.origins, memory)
}

/// Where the file is the entry, as with a timer, a script in cron.daily or an ETL tool's package.
fn own_file(looking: &Looking<'_>, origin: &str, memory: &mut Memory) -> Result<Option<Answer>, String> {
    let mut answer = files::single(looking, origin, memory)?;
    if files::exists(looking, origin)?
        && !looking.root.look(origin).is_ok_and(|look| look.path != Path::new("/dev/null"))
    {
        answer = Answer { command: answer.command, ..said(State::Disabled, format!("{origin} is masked")) };
    }
    if answer.state != State::Gone.word() {
        return Ok(Some(answer));
    }
    let Some(service) = origin.strip_suffix(".timer").map(|stem| format!("{stem}.service")) else { return Ok(None) };
    let left =
        Answer { command: commands::remove(&[&service]), ..said(State::Disabled, format!("{service} is still there")) };
    Ok(files::exists(looking, &service)?.then_some(left))
}

/// What is left of an entry in a form that no scheduler reads: a line behind a remark, or a copy of its file.
fn lines(looking: &Looking<'_>, probe: &Probe, origin: &str, memory: &Memory) -> Result<Option<Answer>, String> {
    let program = if probe.place.is_empty() { &probe.name } else { &probe.place };
    // The coordinator chooses the file and the word, and must not be able to spell out a secret by asking.
    if !is_crontab(origin) {
        return Ok(None);
    }
    let lines = |path: &str, text: &str| -> Vec<_> {
        let is_another = |number| path == origin && looking.scheduled.lines.contains(&(path.to_owned(), number));
        let is_entry = |line: &str| names(line, program) && line.contains(['*', '@']);
        let own = (1..).zip(text.lines()).filter(|(number, line)| is_entry(line) && !is_another(*number));
        own.map(|(number, _)| (Some(number), program.as_str())).collect()
    };
    let is_missing = looking.text(origin)?.is_none();
    let copies = files::copies(looking, origin, memory.identity.filter(|_| is_missing))?;
    for path in [origin].into_iter().chain(copies.iter().map(String::as_str)) {
        let lines = lines(path, &looking.text(path)?.unwrap_or_default());
        if let Some((Some(number), _)) = lines.first() {
            let cause = format!("it is still written at {path}:{number}");
            return Ok(Some(Answer { command: commands::delete_lines(path, &lines), ..said(State::Disabled, cause) }));
        }
    }
    Ok(None)
}

/// Whole, and not as a part of a longer name.
fn names(text: &str, name: &str) -> bool {
    let goes_on = |c: char| c.is_alphanumeric() || "._-".contains(c);
    text.match_indices(name)
        .any(|(at, _)| !text[..at].ends_with(goes_on) && !text[at + name.len()..].starts_with(goes_on))
}

pub fn share(looking: &Looking<'_>, path: &str) -> Seen {
    if looking.scheduled.shares.iter().any(|share| share == path) {
        return Ok(said(State::Present, ""));
    }
    for settings in ["/etc/samba", "/etc/exports", "/etc/exports.d", SHARES_KEY] {
        looking.scheduled.could_read(settings)?;
    }
    for file in ["/etc/samba/smb.conf", "/etc/exports"] {
        let names_it =
            |line: &str| line.split([' ', '\t', '=', '"', '#', ';']).any(|word| word.trim_end_matches('/') == path);
        if let Some(at) = looking.text(file)?.unwrap_or_default().lines().position(names_it) {
            return Ok(said(State::Disabled, format!("it is still written at {file}:{}", at + 1)));
        }
    }
    Ok(said(State::Gone, ""))
}

#[cfg(test)]
mod tests {
    use dimout_proto::checks::Probes;

    use super::*;

    #[test]
    fn a_path_of_windows_is_never_gone_from_a_linux_host() {
        let top = tempfile::tempdir().unwrap();
        std::fs::create_dir(top.path().join("etc")).unwrap();
        std::fs::write(top.path().join("etc/passwd"), "").unwrap();
        for (what, place) in [("script", r"D:\etl\a.cmd"), ("file", r"\\files\out\a.csv"), ("file", "D:/out/a.csv")] {
            let probe = Probe { what: what.into(), place: place.into(), ..Probe::default() };
            let answers = crate::checks::inspect(top.path(), &Probes { version: 1, probes: vec![probe] }).unwrap();
            assert_eq!(answers.answers[0].state, "unknown", "{place}");
        }
    }

    #[test]
    fn asking_for_an_entry_tells_nothing_of_a_secret() {
        let top = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(top.path().join("etc/cron.d")).unwrap();
        for (path, text) in [
            ("etc/passwd", "root:x:0:0::/:/bin/sh\n"),
            ("etc/pgpass", "*:*:*:etl:windmill\n"),
            ("etc/cron.d/a", "# off since May: 0 3 * * * root PGPASSWORD=windmill /opt/a.sh\n"),
        ] {
            std::fs::write(top.path().join(path), text).unwrap();
        }
        let state = |origin: &str, place: &str| {
            let probe =
                Probe { what: "entry".into(), place: place.into(), origins: vec![origin.into()], ..Probe::default() };
            let probes = Probes { version: 1, probes: vec![Probe { name: "a.sh".into(), ..probe }] };
            crate::checks::inspect(top.path(), &probes).unwrap().answers.remove(0).state
        };
        assert_eq!(state("/etc/cron.d/a", "/opt/a.sh"), "disabled");
        assert_eq!(state("/etc/cron.d/a", "PGPASSWORD=w"), state("/etc/cron.d/a", "PGPASSWORD=x"));
        assert_eq!(state("/etc/pgpass", "windmill"), state("/etc/pgpass", "sawmill"));
    }
}
