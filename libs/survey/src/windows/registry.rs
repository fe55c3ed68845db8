//! The few values that are wanted from the registry, or from a stopped machine's hives. SAM and SECURITY are never opened.

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};

use dimout_model::Failure;
use regf::RegistryHive;
use windows_timezones::WindowsTimezone;

use crate::{Root, Survey};

/// Bytes.
const LARGEST: u64 = 1 << 30;

pub enum Registry {
    Hive(Box<RegistryHive>),
    /// By its name. A running machine keeps its hives' files to itself.
    #[cfg(windows)]
    Running(String),
}

/// The library trusts some of what it reads.
fn guarded<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok().flatten()
}

impl Registry {
    /// A hive that is absent or damaged is a problem.
    pub fn open(root: &Root, path: &str, survey: &mut Survey) -> Option<Self> {
        #[cfg(windows)]
        if root.is_running_windows() {
            return Some(Self::Running(path.rsplit('\\').next()?.to_owned()));
        }
        let hive = survey.noting(path, root.stream(path)).and_then(|(file, _)| {
            let mut bytes = Vec::new();
            file.take(LARGEST).read_to_end(&mut bytes).ok()?;
            guarded(|| RegistryHive::from_bytes(bytes).ok())
        });
        if hive.is_none() {
            let failure = Failure::invalid(
                "this registry hive cannot be read, so the names and the time zone in it are not known",
            );
            survey.refused(path, failure.hint("mount the whole system disk of a machine that was shut down"));
        }
        hive.map(|hive| Self::Hive(hive.into()))
    }

    /// A key's values that are text, with their names in lower case.
    fn values(&self, key: &str) -> Vec<(String, String)> {
        let values = match self {
            Self::Hive(hive) => guarded(|| {
                let values = hive.open_key(key).ok()?.values().ok()?;
                Some(values.iter().filter_map(|it| Some((it.name(), it.string_data().ok()?))).collect::<Vec<_>>())
            }),
            #[cfg(windows)]
            Self::Running(hive) => super::running::values(&format!(r"{hive}\{key}")).ok(),
        };
        // What follows a string's end in its cell is left over from an earlier value.
        let tidy = |(name, text): (String, String)| Some((name.to_lowercase(), text.split('\0').next()?.to_owned()));
        values.into_iter().flatten().filter_map(tidy).collect()
    }

    fn text(&self, key: &str, name: &str) -> Option<String> {
        let is_it = |(own, text): &(String, String)| own.eq_ignore_ascii_case(name) && !text.is_empty();
        self.values(key).into_iter().find(is_it).map(|(_, text)| text)
    }

    /// A key of the control set that the machine last started with.
    fn control(&self, key: &str) -> String {
        match self {
            Self::Hive(hive) => {
                let current = guarded(|| hive.open_key("Select").ok()?.value("Current").ok()?.dword_data().ok());
                format!(r"ControlSet{:03}\Control\{key}", current.unwrap_or(1))
            }
            #[cfg(windows)]
            Self::Running(_) => format!(r"CurrentControlSet\Control\{key}"),
        }
    }

    pub fn host_name(&self) -> Option<String> {
        self.text(&self.control(r"ComputerName\ComputerName"), "ComputerName").map(|name| name.to_lowercase())
    }

    /// Its IANA name. Windows 2003 has only the second of these values.
    pub fn zone(&self) -> Option<&'static str> {
        let names =
            ["TimeZoneKeyName", "StandardName"].map(|name| self.text(&self.control("TimeZoneInformation"), name));
        names.into_iter().flatten().find_map(|name| name.parse::<WindowsTimezone>().ok()).map(WindowsTimezone::tzdb_id)
    }

    /// The machine's own, with their names in lower case.
    pub fn variables(&self) -> Vec<(String, String)> {
        let values = self.values(&self.control(r"Session Manager\Environment"));
        values.into_iter().filter(|(_, value)| !value.contains(['%', ';'])).collect()
    }

    /// By its profile's folder, which every account that has run a task has.
    pub fn user_name(&self, id: &str) -> Option<String> {
        let folder =
            self.text(&format!(r"Microsoft\Windows NT\CurrentVersion\ProfileList\{id}"), "ProfileImagePath")?;
        folder.rsplit('\\').next().map(str::to_owned)
    }
}
