//! A plain file beside the outbox, which outlasts damage to it. sled takes a ruined file for one that ends
//! early, or for an empty one, so only this can tell that something is missing, and since when.

use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use dimout_model::Millis;

/// Of each of its two lines.
const WIDTH: usize = 20;

pub struct Witness(PathBuf);

pub struct Seen {
    /// When nothing last waited, or 0.
    pub emptied: Millis,
    /// A batch that was once stored. It is not synced, so there may be later ones.
    pub number: u64,
}

impl Witness {
    pub fn of(state: &Path) -> Self {
        Self(state.join("witness"))
    }

    pub fn read(&self) -> Option<Seen> {
        let bytes = std::fs::read(&self.0).ok()?;
        let mut lines = bytes.chunks(WIDTH + 1).map(|line| str::from_utf8(line).ok()?.trim().parse::<u64>().ok());
        let mut next = || lines.next().flatten().unwrap_or(0);
        Some(Seen { emptied: next() as Millis, number: next() })
    }

    pub fn note_emptied(&self, at: Millis) {
        self.write(0, at.unsigned_abs());
    }

    pub fn note_stored(&self, number: u64) {
        self.write(WIDTH + 1, number);
    }

    /// In place, which a full disk allows.
    fn write(&self, offset: usize, value: u64) {
        let file = dimout_os::open_private(&self.0, std::fs::File::options().write(true));
        _ = file.and_then(|mut file| {
            file.seek(SeekFrom::Start(offset as u64))?;
            file.write_all(format!("{value:0WIDTH$}\n").as_bytes())
        });
    }
}
