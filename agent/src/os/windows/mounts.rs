//! The drives, and which of them are other machines'.

use std::io;
use std::path::{Path, PathBuf};

use windows_sys::Win32::Storage::FileSystem::{GetDriveTypeW, GetLogicalDrives};

const DRIVE_REMOTE: u32 = 4;

pub struct Mount {
    pub point: PathBuf,
    is_network: bool,
}

impl Mount {
    pub fn is_network(&self) -> bool {
        self.is_network
    }
}

pub struct Mounts {
    drives: Vec<Mount>,
    /// It stands for every `\\server\share`.
    servers: Mount,
}

impl Mounts {
    pub fn read() -> io::Result<Self> {
        // SAFETY: no pointers.
        let present = unsafe { GetLogicalDrives() };
        let drive = |(_, letter)| {
            let point = PathBuf::from(format!(r"{letter}:\"));
            // SAFETY: the name ends in zero.
            Mount { is_network: unsafe { GetDriveTypeW(dimout_os::wide(&point).as_ptr()) } == DRIVE_REMOTE, point }
        };
        let drives = (0..).zip('A'..='Z').filter(|(bit, _)| present >> bit & 1 == 1).map(drive).collect();
        Ok(Self { drives, servers: Mount { point: r"\\".into(), is_network: true } })
    }

    /// Told without touching the path.
    pub fn above(&self, path: &Path) -> Option<&Mount> {
        let server = path.as_os_str().as_encoded_bytes().starts_with(br"\\").then_some(&self.servers);
        server.or_else(|| self.drives.iter().find(|drive| path.starts_with(&drive.point)))
    }
}
