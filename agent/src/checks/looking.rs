//! One round of looks at a host's files, and what makes an absence count.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use dimout_model::paths;
use dimout_proto::checks::{Answer, Probe};
use dimout_rules::decommission::{State, What};
use dimout_survey::{Root, Unread};
use serde::{Deserialize, Serialize};

use super::{Scheduled, accounts, entries, files, passwords, repositories};
use crate::os::mounts::Mounts;

/// What is kept of a thing from when it was there. It stays on the host.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The mounts that have held it, as the host names them.
    pub mounts: BTreeSet<PathBuf>,
    pub identity: Option<[i64; 3]>,
    /// Those with the name of a copy that stood beside it already, and so are not the thing renamed.
    pub neighbours: Vec<String>,
    /// An account's home, a key's fingerprint, or the `[[database]]` that had it.
    pub note: String,
    pub elsewhere: bool,
}

/// An error is the cause of `unknown`.
pub type Seen = Result<Answer, String>;

pub fn said(state: State, cause: impl Into<String>) -> Answer {
    Answer { state: state.to_string(), cause: cause.into(), ..Answer::default() }
}

pub fn found(what: What, name: &str, place: &str) -> Probe {
    Probe { what: what.to_string(), name: name.into(), place: place.into(), ..Probe::default() }
}

pub fn answer(probe: &Probe, seen: Seen) -> Answer {
    Answer { id: probe.id, ..seen.unwrap_or_else(|cause| said(State::Unknown, cause)) }
}

/// A path's folder and its name.
pub fn split(path: &str) -> (&str, &str) {
    path.trim_end_matches('/').rsplit_once('/').unwrap_or(("", path))
}

type Listing = Result<Rc<[String]>, String>;

pub struct Looking<'a> {
    pub root: &'a Root,
    pub scheduled: &'a Scheduled,
    top: &'a Path,
    mounts: OnceCell<Option<Mounts>>,
    fstab: OnceCell<Vec<PathBuf>>,
    listings: RefCell<HashMap<String, Listing>>,
}

impl<'a> Looking<'a> {
    pub fn new(root: &'a Root, top: &'a Path, scheduled: &'a Scheduled) -> Self {
        Self { root, scheduled, top, mounts: OnceCell::new(), fstab: OnceCell::new(), listings: RefCell::default() }
    }

    /// None for what files cannot tell.
    pub fn answer(&self, probe: &Probe, memory: &mut Memory) -> Option<Answer> {
        let is_windows = cfg!(windows) && self.top == Path::new(dimout_os::WHOLE_HOST);
        let spelled = |path: &String| if is_windows { paths::comparable(path).into_owned() } else { path.clone() };
        let probe = &Probe {
            place: spelled(&probe.place),
            origins: probe.origins.iter().map(spelled).collect(),
            ..probe.clone()
        };
        let seen = match probe.what.parse().ok()? {
            What::SystemAccount | What::AuthorizedKey if is_windows => {
                Err("the agent cannot look up accounts on Windows; use a check action, or attest it".into())
            }
            // The inventory spells such bytes out, and a listing leaves such names out.
            _ if probe.place.contains("\\x") || probe.place.contains('\u{fffd}') => Err("its name is not UTF-8".into()),
            what if what != What::Entry && !probe.place.is_empty() && is_windows != paths::is_windows(&probe.place) => {
                Err("its path is not one on this host's own disks".into())
            }
            What::Entry => entries::entry(self, probe, memory),
            What::Script => files::single(self, &probe.place, memory)
                .map(|answer| Answer { found: Vec::from_iter(repositories::holding(self, &probe.place)), ..answer }),
            What::SshKey => accounts::private_key(self, &probe.place, memory),
            What::Keytab | What::Certificate | What::SecretFile => files::single(self, &probe.place, memory),
            What::File => files::output(self, &probe.place, memory),
            What::Share => entries::share(self, &probe.place),
            What::Repository => repositories::at_head(self, probe, memory),
            What::SystemAccount => accounts::system(self, &probe.name, memory),
            What::AuthorizedKey => accounts::authorized(self, probe, memory),
            what @ (What::Pgpass | What::Netrc | What::MyCnf) => passwords::entry(self, what, probe, memory),
            _ => return None,
        };
        Some(Answer { elsewhere: memory.elsewhere, ..answer(probe, seen) })
    }

    /// Empty for a folder that is not there.
    pub fn list(&self, folder: &str) -> Listing {
        let list = || match self.root.folder(&format!("{folder}/")) {
            Ok(names) if paths::is_windows(&format!("{folder}/")) => {
                Ok(BTreeSet::from_iter(names.iter().map(|name| name.to_lowercase())).into_iter().collect())
            }
            Ok(names) => Ok(names.into()),
            Err(Unread::Missing) => Ok([].into()),
            Err(why) => Err(format!("{folder}/ {why}")),
        };
        self.listings.borrow_mut().entry(folder.to_owned()).or_insert_with(list).clone()
    }

    /// None for a file that is not there.
    pub fn text(&self, path: &str) -> Result<Option<String>, String> {
        match self.root.file(path) {
            Ok(file) => Ok(Some(file.text())),
            Err(Unread::Missing) => Ok(None),
            Err(why) => Err(format!("{path} {why}")),
        }
    }

    fn local(&self, path: &Path) -> PathBuf {
        dimout_os::beneath(self.top, path)
    }

    fn mounts(&self) -> Option<&Mounts> {
        self.mounts.get_or_init(|| Mounts::read().ok()).as_ref()
    }

    /// Notes where a thing that is there lies.
    pub fn remember(&self, path: &str, memory: &mut Memory) {
        let Ok(look) = self.root.look(path) else { return };
        memory.identity = Some(look.identity);
        if let Some(mount) = self.mounts().and_then(|mounts| mounts.above(&self.local(&look.path))) {
            memory.elsewhere = mount.is_network();
            memory.mounts.extend(mount.point.strip_prefix(self.top).map(|point| Path::new("/").join(point)));
        }
    }

    /// `gone`, provided that the disks on which these paths would lie are there to be looked at.
    pub fn gone<S: AsRef<str>>(&self, paths: &[S], memory: &Memory) -> Seen {
        let is_mounted = |point: &PathBuf| {
            let local = self.local(point);
            point.parent().is_none()
                || self.mounts().and_then(|all| all.above(&local)).is_some_and(|it| it.point == local)
        };
        let mut needed: Vec<_> = memory.mounts.iter().collect();
        for path in paths.iter().map(|path| Path::new(path.as_ref())) {
            let folder = path.parent().unwrap_or(path);
            let (nearest, next) = self.root.nearest_folder(folder).ok_or("the root cannot be read")?;
            let is_listed = |name: &std::ffi::OsStr| {
                self.list(paths::comparable(&nearest.to_string_lossy()).trim_end_matches('/'))
                    .map(|names| names.iter().any(|it| name == &**it))
            };
            if next != nearest && next.file_name().map_or(Ok(false), is_listed)? {
                return Err(format!("{} leads to no folder that can be read", next.display()));
            }
            // A copy of a host has its disks' content in plain folders.
            let is_copied = |point: &Path| {
                self.top.parent().is_some() && self.list(&point.to_string_lossy()).is_ok_and(|it| !it.is_empty())
            };
            let holds_it = |point: &&PathBuf| path.starts_with(point) || next.starts_with(point);
            needed.extend(self.fstab().iter().filter(holds_it).filter(|point| !is_copied(point)));
        }
        match needed.into_iter().find(|point| !is_mounted(point)) {
            Some(point) => Err(format!("{} is not mounted", point.display())),
            None => Ok(said(State::Gone, "")),
        }
    }

    fn fstab(&self) -> &[PathBuf] {
        self.fstab.get_or_init(|| {
            let text = self.text("/etc/fstab").ok().flatten().unwrap_or_default();
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let points = lines.filter_map(|line| line.split_whitespace().nth(1)).filter(|point| point.starts_with('/'));
            let points = points.map(|point| point.replace("\\040", " "));
            points.map(|point| self.root.look(&point).map_or_else(|_| point.into(), |look| look.path)).collect()
        })
    }
}
