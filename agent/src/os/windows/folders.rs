//! Looks into folders.

use std::fs::Metadata;
use std::io;
use std::path::Path;

use dimout_os::security::audits_reads;

/// Visits all beneath `top`, following no links, until `visit` says false. An error is a folder that
/// could not be listed whole.
pub fn walk(top: &Path, mut visit: impl FnMut(&Path, io::Result<Metadata>) -> bool) {
    for entry in walkdir::WalkDir::new(top) {
        let go_on = match entry {
            Ok(entry) if entry.file_type().is_dir() => true,
            Ok(entry) => visit(entry.path(), entry.metadata().map_err(Into::into)),
            Err(error) => match (error.path().unwrap_or(top).to_owned(), io::Error::from(error)) {
                (_, error) if error.kind() == io::ErrorKind::NotFound => true,
                (folder, error) => visit(&folder, Err(error)),
            },
        };
        if !go_on {
            return;
        }
    }
}

/// No folder above one that is watched can be renamed, which a deployment of scripts may need to do.
pub fn is_harmless_to_watch(folder: &Path) -> bool {
    let spelled = |path: &Path| dimout_model::paths::comparable(&path.to_string_lossy()).into_owned();
    Path::new(&spelled(folder)).starts_with(spelled(&dimout_os::system_folder()))
}

/// Why reads of this file of the share at `top` can go unseen, if they can.
pub fn hides_reads(top: &Path, path: &Path, file: &Metadata) -> Option<&'static str> {
    let links = || dimout_os::open_with(path, 0).and_then(|it| dimout_os::number_and_links(&it)).map_or(1, |it| it.1);
    if file.is_symlink() || links() > 1 {
        return Some(crate::os::LINK);
    }
    // One that was moved here keeps the audit list that it had.
    (!audits_reads(path) && path.exists() && audits_reads(top)).then_some("it lacks the share's audit entry")
}

/// Windows Server keeps no access times unless it is told to.
pub fn last_read(_: &Metadata) -> Option<dimout_model::Millis> {
    None
}
