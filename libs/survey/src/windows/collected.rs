//! What `deploy/collect/collect.ps1` writes down in place of the registry hives, which hold secrets.

use windows_timezones::WindowsTimezone;

use crate::{Root, Survey, settings};

const FILE: &str = r"C:\dimout-collected.txt";

pub struct Collected(String);

impl Collected {
    pub fn open(root: &Root, survey: &mut Survey) -> Option<Self> {
        #[cfg(windows)]
        if root.is_running_windows() {
            return None;
        }
        let collected = Self(survey.text(root, FILE)?);
        if collected.zone().is_none() {
            let hint = "its next runs are reckoned in UTC; check them in Task Scheduler";
            survey.unread.problem(FILE, 0, "it names no known time zone", hint);
        }
        Some(collected)
    }

    fn value(&self, name: &str) -> Option<&str> {
        settings(&self.0).find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn host_name(&self) -> Option<String> {
        self.value("host").map(str::to_lowercase)
    }

    pub fn zone(&self) -> Option<&'static str> {
        self.value("zone")?.parse().ok().map(WindowsTimezone::tzdb_id)
    }

    /// With their names in lower case.
    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        settings(&self.0).filter_map(|(key, value)| Some((key.strip_prefix('%')?.to_lowercase(), value.to_owned())))
    }
}
