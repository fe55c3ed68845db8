//! The few values that are wanted from a stopped machine's registry hives. SAM and SECURITY are never opened.

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};

use dimout_model::Failure;
use regf::RegistryHive;
use windows_timezones::WindowsTimezone;

use crate::{Root, Survey};

/// Bytes.
const LARGEST: u64 = 1 << 30;

pub struct Registry(RegistryHive);

/// The library trusts some of what it reads.
fn guarded<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok().flatten()
}

impl Registry {
    /// A hive that is absent or damaged is a problem.
    pub fn open(root: &Root, path: &str, survey: &mut Survey) -> Option<Self> {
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
        hive.map(Self)
    }

    /// What follows a string's end in its cell is left over from an earlier value.
    fn text(&self, key: &str, name: &str) -> Option<String> {
        let text = guarded(|| self.0.open_key(key).ok()?.value(name).ok()?.string_data().ok())?;
        text.split('\0').next().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    /// A key of the control set that the machine last started with.
    fn control(&self, key: &str) -> String {
        let current = guarded(|| self.0.open_key("Select").ok()?.value("Current").ok()?.dword_data().ok());
        format!(r"ControlSet{:03}\Control\{key}", current.unwrap_or(1))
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
        let values = guarded(|| {
            let values = self.0.open_key(&self.control(r"Session Manager\Environment")).ok()?.values().ok()?;
            Some(
                values
                    .iter()
                    .filter_map(|it| Some((it.name().to_lowercase(), it.string_data().ok()?)))
                    .collect::<Vec<_>>(),
            )
        });
        values.into_iter().flatten().filter(|(_, value)| !value.contains(['%', ';'])).collect()
    }

    /// By its profile's folder, which every account that has run a task has.
    pub fn user_name(&self, id: &str) -> Option<String> {
        let folder =
            self.text(&format!(r"Microsoft\Windows NT\CurrentVersion\ProfileList\{id}"), "ProfileImagePath")?;
        folder.rsplit('\\').next().map(str::to_owned)
    }
}
