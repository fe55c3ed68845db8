//! A folder for each hold: `hold.json` says what changes and how to undo it, and `log` has a line
//! for each phase. Both are plain text, and synced before anybody acts on them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dimout_model::{Failure, Millis, Result};
use dimout_os::{sync_folder, write_all_at};
use serde::{Deserialize, Serialize};

use super::hold::{Phase, Terms};
use super::targets::Plan;
use crate::os::guards::{self, Guard};
use crate::state::private_folder;

const VERSION: u32 = 1;
/// The log is this many blanks from the start, so that a full disk cannot refuse a line.
const RESERVED: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub struct Header {
    version: u32,
    pub terms: Terms,
    pub end_when_lost: bool,
    pub plan: Plan,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub phase: Phase,
    pub at: Millis,
    pub cause: String,
    pub notes: Vec<String>,
}

pub struct Journal {
    pub id: String,
    pub folder: PathBuf,
    pub header: Header,
}

/// The ids of the holds in an agent's folder.
pub fn ids(state: &Path) -> Result<Vec<String>> {
    let entries = match fs_err::read_dir(state.join("holds")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let written = entries.into_iter().filter(|entry| entry.path().join("hold.json").exists());
    Ok(written.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
}

pub fn folder_of(state: &Path, id: &str) -> Result<PathBuf> {
    if id.is_empty() || id.len() > 40 || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(Failure::invalid(format!("\"{id}\" is not the id of a hold")));
    }
    Ok(state.join("holds").join(id))
}

pub fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = fs_err::File::create(path)?;
    file.write_all(bytes).and_then(|()| file.sync_all())
}

impl Journal {
    pub fn create(state: &Path, id: &str, terms: Terms, end_when_lost: bool, plan: Plan) -> Result<Self> {
        let folder = folder_of(state, id)?;
        if folder.join("hold.json").exists() {
            return Err(Failure::refused(format!("hold {id} has been here before")));
        }
        let header = Header { version: VERSION, terms, end_when_lost, plan };
        let write = || -> Result<()> {
            private_folder(&folder)?;
            write_synced(&folder.join("lock"), b"")?;
            write_synced(&folder.join("log"), &[b' '; RESERVED])?;
            write_synced(&folder.join("hold.new"), &serde_json::to_vec_pretty(&header).map_err(Failure::internal)?)?;
            fs_err::rename(folder.join("hold.new"), folder.join("hold.json"))?;
            Ok(folder.ancestors().take(3).try_for_each(sync_folder)?)
        };
        write().inspect_err(|_| _ = fs_err::remove_dir_all(&folder))?;
        Ok(Self { id: id.to_owned(), folder, header })
    }

    pub fn open(state: &Path, id: &str) -> Result<Self> {
        let folder = folder_of(state, id)?;
        let path = folder.join("hold.json");
        let header = serde_json::from_slice::<Header>(&fs_err::read(&path)?).ok();
        let header = header.filter(|header| header.version == VERSION).ok_or_else(|| {
            Failure::invalid(format!("{} is damaged, or from another version of dimout", path.display()))
                .hint("carry out by hand what it lists under \"undo\", then remove its folder")
        })?;
        Ok(Self { id: id.to_owned(), folder, header })
    }

    /// A line that a power cut tore is left out: nobody acted on it.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let log = fs_err::read(self.folder.join("log"))?;
        let used = &log[..bstr::ByteSlice::rfind_byte(&log[..], b'\n').unwrap_or(0)];
        Ok(used.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    pub fn phase(&self) -> Result<Phase> {
        Ok(self.entries()?.last().map(|entry| entry.phase).unwrap_or_default())
    }

    /// Only the holder of the lock may.
    pub fn record(&self, entry: &Entry) -> Result<()> {
        self.gate("before", entry.phase);
        let path = self.folder.join("log");
        let end = fs_err::read(&path)?.trim_ascii_end().len();
        if entry.phase == Phase::Stuck && end > RESERVED / 2 {
            return Ok(());
        }
        let line = format!("\n{}\n", serde_json::to_string(entry).map_err(Failure::internal)?);
        let log = fs_err::OpenOptions::new().write(true).open(path)?;
        let write = |bytes: &[u8]| write_all_at(log.file(), bytes, end as u64).and_then(|()| log.sync_data());
        write(line.as_bytes()).inspect_err(|_| _ = write(format!("{:<1$}", '\n', line.len()).as_bytes()))?;
        self.gate("after", entry.phase);
        Ok(())
    }

    /// Makes this process the hold's only guard, for as long as the file is kept.
    pub fn lock(&self) -> Result<Option<fs_err::File>> {
        Ok(guards::lock(&self.folder)?)
    }

    /// Not to be asked by the guard itself.
    pub fn guard(&self) -> Result<Option<Guard>> {
        Ok(guards::holder(&self.folder)?)
    }

    /// Lets the fault tests of a debug build stop a guard beside any one write. While the agent's
    /// folder has a file such as `gate/before-held`, a guard waits there, and leaves its name beside it.
    fn gate(&self, side: &str, phase: Phase) {
        let gate = self.folder.join(format!("../../gate/{side}-{}", phase.word()));
        if cfg!(debug_assertions) && gate.exists() {
            _ = std::fs::write(gate.with_file_name(format!("{}.{}", self.id, std::process::id())), "");
            while gate.exists() {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        }
    }

    pub fn remove(&self) -> Result<()> {
        fs_err::remove_file(self.folder.join("hold.json"))?;
        Ok(fs_err::remove_dir_all(&self.folder)?)
    }
}
