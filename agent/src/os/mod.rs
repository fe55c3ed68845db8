//! What the agent asks of the operating system. The modules that both systems have give the same interface.

#[cfg(unix)]
mod linux;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use linux::*;
#[cfg(windows)]
pub use windows::*;

const LINK: &str = "it is a link, or holds many, and a read under the file's other name is not counted here";

/// Whom a job is run as.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct User {
    pub uid: u32,
    /// Its own comes last.
    pub groups: Vec<u32>,
    pub home: std::path::PathBuf,
    /// The host's `root`.
    pub root: std::path::PathBuf,
}
