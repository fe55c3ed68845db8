//! Resolves a path where this program runs on Windows: among the machine's own drives, or within a mounted disk.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::windows::fs::MetadataExt;
use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::LazyLock;

use super::Unread;
use super::patience::Trail;
use crate::accounts::Account;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{1}")]
pub struct Fault(ErrorKind, String);

impl Fault {
    pub(super) fn hint(&self) -> Option<&'static str> {
        (self.0 == ErrorKind::PermissionDenied).then_some("run as an administrator, and let SYSTEM read it")
    }
}

impl From<io::Error> for Unread {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => Self::Missing,
            kind => Self::Failed(Fault(kind, error.to_string())),
        }
    }
}

#[derive(Clone)]
pub struct Top(Place);

#[derive(Clone)]
pub struct Place {
    metadata: Metadata,
    /// As the host sees it.
    pub path: PathBuf,
    /// As this process does.
    pub local: PathBuf,
}

impl Top {
    pub fn open(path: &Path) -> io::Result<Self> {
        let is_whole = path == Path::new(dimout_os::WHOLE_HOST);
        let local = if is_whole { path.to_owned() } else { dimout_os::plain(path.canonicalize()?) };
        let metadata = if is_whole { dimout_os::system_folder().metadata()? } else { local.metadata()? };
        if metadata.is_dir() {
            Ok(Self(Place { metadata, path: "/".into(), local }))
        } else {
            Err(ErrorKind::NotADirectory.into())
        }
    }

    pub fn at_rest(&self, _any_case: bool) -> Self {
        self.clone()
    }

    pub fn running_windows(&self) -> Option<&'static str> {
        static FOLDER: LazyLock<String> = LazyLock::new(|| dimout_os::system_folder().display().to_string());
        (self.0.local == Path::new(dimout_os::WHOLE_HOST)).then(|| FOLDER.as_str())
    }

    pub fn place(&self) -> &Place {
        &self.0
    }

    pub fn walk(&self, path: &Path, _: Option<&Account>, trail: Option<&Trail>) -> Result<Place, Unread> {
        let top = &self.0.local;
        let named = match self.running_windows() {
            Some(_) => match path.components().next() {
                Some(Component::Prefix(it)) if matches!(it.kind(), Prefix::Disk(_)) => {
                    Path::new(it.as_os_str()).join("\\").join(path.components().skip(1).collect::<PathBuf>())
                }
                Some(Component::Prefix(_)) => return Err(Unread::Elsewhere),
                // Any user may make `C:\etc`.
                _ => return Err(Unread::Missing),
            },
            None => top.join(path.components().filter(|it| *it != Component::RootDir).collect::<PathBuf>()),
        };
        trail.map_or(Ok(()), |trail| trail.enter(&named))?;
        let local = dimout_os::plain(named.canonicalize()?);
        let inside = local.strip_prefix(top).map_err(|_| Unread::Elsewhere)?;
        let path = match self.running_windows() {
            Some(_) => local.clone(),
            None => format!("/{}", inside.display()).replace('\\', "/").into(),
        };
        Ok(Place { metadata: local.metadata()?, path, local })
    }
}

impl Place {
    pub fn is_folder(&self) -> bool {
        self.metadata.is_dir()
    }

    pub fn is_executable(&self) -> bool {
        true
    }

    /// No account has a number here.
    pub fn owner(&self) -> u32 {
        u32::MAX
    }

    pub fn identity(&self) -> [i64; 3] {
        let (number, file) = (dimout_os::number(&self.local, &self.metadata), &self.metadata);
        [number, file.file_size(), file.last_write_time()].map(u64::cast_signed)
    }

    pub fn names(&self) -> Result<Vec<String>, Unread> {
        if !self.is_folder() {
            return Err(Unread::Missing);
        }
        let names = self.local.read_dir()?.map(|entry| Ok(entry?.file_name().into_string().ok()));
        names.filter_map(Result::transpose).collect()
    }

    pub fn link(&self, name: &str) -> Result<OsString, Unread> {
        Ok(self.local.join(name).read_link()?.into())
    }

    pub fn open_regular(&self, _: Option<&Account>) -> Result<(File, Metadata), Unread> {
        if !self.metadata.is_file() {
            return Err(Unread::Irregular);
        }
        let file = File::open(&self.local)?;
        Ok(file.metadata().map(|metadata| (file, metadata))?)
    }
}
