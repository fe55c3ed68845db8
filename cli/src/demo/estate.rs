//! The made-up hosts, each a folder.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use dimout_model::Result;
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::{history, outputs};

/// The addresses are reserved for examples.
pub const HOSTS: [(&str, &str); 3] = [("etl01", ETL01), ("db01", "198.51.100.21"), ("bi01", BI01)];
pub const ETL01: &str = "198.51.100.11";
pub const BI01: &str = "198.51.100.31";

const FILES: &str = include_str!("estate.txt");
const PASSWD: &str = "root:x:0:0::/root:/bin/sh\netl:x:2101:2101::/home/etl:/bin/sh\n\
    margin:x:2102:2102::/home/margin:/bin/sh\nbi:x:2103:2103::/home/bi:/bin/sh\n";

#[derive(Clone)]
pub struct Estate {
    pub folder: PathBuf,
    /// In UTC, as every host's clock is.
    pub today: Date,
}

impl Estate {
    pub fn build(folder: &Path) -> Result<Self> {
        let now = Timestamp::now();
        let estate = Self { folder: folder.to_owned(), today: TimeZone::UTC.to_datetime(now).date() };
        for file in FILES.split("\n--- ").skip(1) {
            let (path, text) = file.split_once('\n').unwrap_or((file, ""));
            estate.write(path, &format!("{}\n", text.trim_end()))?;
        }
        let addresses = HOSTS.map(|(host, address)| format!("{address} {host}\n")).concat();
        for (host, _) in HOSTS {
            for (name, text) in [("hostname", host), ("hosts", &addresses), ("passwd", PASSWD), ("timezone", "UTC")] {
                estate.write(&format!("{host}/etc/{name}"), text)?;
            }
        }
        history::write(&estate, now)?;
        outputs::write(&estate)?;
        Ok(estate)
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.join(path)
    }

    /// With set modes whatever the umask, since agents judge by them who may read a script or change an action.
    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.path(path);
        fs_err::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        for folder in path.ancestors().skip(1).take_while(|folder| *folder != self.folder) {
            fs_err::set_permissions(folder, Permissions::from_mode(0o755))?;
        }
        fs_err::write(&path, text)?;
        Ok(fs_err::set_permissions(path, Permissions::from_mode(if text.starts_with("#!") { 0o755 } else { 0o644 }))?)
    }

    pub fn append(&self, path: &str, text: &str) -> Result<()> {
        Ok(fs_err::File::options().append(true).open(self.path(path))?.write_all(text.as_bytes())?)
    }

    pub fn read(&self, path: &str) -> Result<String> {
        Ok(fs_err::read_to_string(self.path(path))?)
    }
}
