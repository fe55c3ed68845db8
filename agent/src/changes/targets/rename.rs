//! Files moved aside within their folders, where they cannot be denied.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use dimout_model::{Failure, Result};
use dimout_os::{can_write, number, plain, rename_new, sync_folder};
use dimout_proto::changes::Target;
use serde::{Deserialize, Serialize};

use super::file_set::FileSet;
use super::{Change, Plan, Reversible, Scene, path_bytes};
use crate::os::shell;

/// More could not be put back within two seconds.
const MOST_FILES: usize = 5000;

#[derive(Serialize, Deserialize)]
pub struct Rename {
    files: Vec<Moved>,
}

#[derive(Serialize, Deserialize)]
struct Moved {
    #[serde(with = "path_bytes")]
    path: PathBuf,
    /// The inode of its folder.
    folder: u64,
}

impl Moved {
    fn at(path: PathBuf) -> Result<Self> {
        let folder = check_folder(&path)?;
        Ok(Self { folder: number(folder, &fs_err::metadata(folder)?), path })
    }
}

/// Hidden, so that neither a `*.csv` nor cron picks it up.
pub fn beside(path: &Path, ending: &str) -> PathBuf {
    let name: OsString = [".".as_ref(), path.file_name().unwrap_or_default(), ending.as_ref()].into_iter().collect();
    path.with_file_name(name)
}

pub fn aside(path: &Path) -> PathBuf {
    beside(path, ".dimout")
}

/// Whether anything has that name. Not being able to tell is an error, never a no.
pub fn found(path: &Path) -> io::Result<Option<std::fs::Metadata>> {
    match fs_err::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        metadata => metadata.map(Some),
    }
}

/// Gives what was moved aside a name of its own, for good.
pub fn keep_both(path: &Path, scene: &mut Scene) -> Result<()> {
    let kept = beside(path, &format!(".before-{}", scene.folder.file_name().unwrap_or_default().display()));
    rename_new(&aside(path), &kept)?;
    scene.note(format!(
        "{} was changed during the window and stays so; the earlier version is {}",
        path.display(),
        kept.display()
    ));
    Ok(())
}

/// Refuses a folder that cannot be written, or that a link has replaced since the plan.
pub fn check_folder(file: &Path) -> Result<&Path> {
    let folder = file.parent().unwrap_or(file);
    if plain(fs_err::canonicalize(folder)?) != folder || !can_write(folder) {
        return Err(Failure::refused(format!("{} is not a folder that the agent can write", folder.display())));
    }
    Ok(folder)
}

pub fn check_free(path: &Path) -> Result<()> {
    match found(&aside(path))? {
        Some(_) => Err(Failure::refused(format!("{} is in the way", aside(path).display()))
            .hint("another window may be open on it; if not, move that file away")),
        None => Ok(()),
    }
}

pub fn plan(set: &FileSet, mut files: Vec<PathBuf>, target: &Target, why: Option<&str>) -> Result<Plan> {
    let because = why.map(|why| format!(", since {why}")).unwrap_or_default();
    if target.writes {
        return Err(Failure::refused(format!("writes cannot be stopped by renaming{because}"))
            .hint("deny only reads, or pause the job that writes"));
    }
    if !(1..=MOST_FILES).contains(&files.len()) {
        return Err(Failure::refused(format!(
            "{} files would have to be renamed{because}; it takes 1 to {MOST_FILES}",
            files.len()
        )));
    }
    files.sort();
    files.iter().try_for_each(|file| check_free(file))?;
    let steps = vec![format!("rename {} to .NAME.dimout, in the same folder", set.in_words())];
    let undo = files.iter().map(|file| shell::rename(&aside(file), file)).collect();
    let change = Change::Rename(Rename { files: files.into_iter().map(Moved::at).collect::<Result<_>>()? });
    Ok(Plan::new("rename", change, Vec::new(), steps, undo).limits([
        &*format!("The files are renamed{because}. Who fails to find them cannot be seen."),
        if cfg!(windows) {
            "Files written during the window stay readable. A file that is open at the start may call the window off."
        } else {
            "Files written during the window, open files and hard links stay readable."
        },
        "A backup or mirror taken during the window has the files under their temporary names.",
    ]))
}

impl Rename {
    fn sync(&self) -> io::Result<()> {
        let folders: std::collections::BTreeSet<_> = self.files.iter().filter_map(|file| file.path.parent()).collect();
        folders.into_iter().filter(|folder| folder.exists()).try_for_each(sync_folder)
    }
}

impl Reversible for Rename {
    fn check(&self, _: &mut Scene) -> Result<()> {
        self.files.iter().try_for_each(|file| check_folder(&file.path).and(check_free(&file.path)))
    }

    fn apply(&self, _: &mut Scene) -> Result<()> {
        for Moved { path, .. } in &self.files {
            check_folder(path)?;
            rename_new(path, &aside(path))?;
        }
        Ok(self.sync()?)
    }

    fn undo(&self, scene: &mut Scene) -> Result<()> {
        let mut put_back = |Moved { path, folder }: &Moved| -> Result<()> {
            let above = path.parent().unwrap_or(path);
            match (found(&aside(path))?, found(path)?) {
                (Some(_), None) => rename_new(&aside(path), path)?,
                (Some(_), Some(_)) => keep_both(path, scene)?,
                (None, Some(_)) => {}
                // A mount that is not there yet, at boot, looks like an empty folder or none.
                (None, None) if found(above)?.is_none_or(|found| number(above, &found) != *folder) => {
                    return Err(Failure::unavailable(format!(
                        "{} is not to be found; is it mounted?",
                        aside(path).display()
                    )));
                }
                (None, None) => scene.note(format!("{} was deleted during the window", path.display())),
            }
            Ok(())
        };
        // One that fails does not hold up the others.
        let outcomes: Vec<_> = self.files.iter().map(&mut put_back).collect();
        outcomes.into_iter().collect::<Result<()>>().and(self.sync().map_err(Into::into))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_written_meanwhile_is_kept_beside_the_old_one() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path().canonicalize().unwrap();
        let [plain, rewritten] = [&b"caf\xe9.csv"[..], b"b.csv"].map(|name| folder.join(dimout_os::path_of(name)));
        let files = [&plain, &rewritten]
            .map(|path| fs_err::write(path, "old").map(|()| Moved::at(path.clone()).unwrap()).unwrap());
        let change: Rename = serde_json::from_value(serde_json::json!(Rename { files: files.into() })).unwrap();
        let mut scene = crate::changes::targets::scene(Path::new("b1"));
        change.apply(&mut scene).unwrap();
        assert!(!plain.exists());
        fs_err::write(&rewritten, "new").unwrap();
        change.undo(&mut scene).unwrap();
        change.undo(&mut scene).unwrap();
        let texts =
            [plain, rewritten, folder.join(".b.csv.before-b1")].map(|path| fs_err::read_to_string(path).unwrap());
        assert_eq!(texts, ["old", "new", "old"]);
        assert_eq!(scene.notes.len(), 1);
    }
}
