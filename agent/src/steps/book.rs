//! A session's `steps` file: a line of JSON before each step begins and another when it has ended.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use dimout_model::{Failure, Millis, Result};
use dimout_os::{read_at, sync_folder, write_all_at};
use dimout_proto::steps::Word;
use serde::{Deserialize, Serialize};

use super::schedulers::Switch;

pub const RUNNING: &str = "running";
pub const DONE: &str = "done";
pub const FAILED: &str = "failed";
pub const UNKNOWN: &str = "unknown";

/// Blanks that are kept ready for each step that has begun, so that a full disk cannot refuse the
/// lines of its end and of its undo.
const ROOM: u64 = 16 << 10;
const PIECE: usize = 32 << 10;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Undo {
    Action(PathBuf),
    Switch(Switch),
}

impl Undo {
    pub fn by_hand(&self) -> String {
        match self {
            Self::Action(path) => crate::os::shell::run(path, &[]),
            Self::Switch(switch) => switch.by_hand(),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Step {
    pub word: Word,
    pub undo: Option<Undo>,
    pub timeout: Millis,
    /// When it began, on the boot clock.
    pub since: Millis,
}

pub struct Book {
    path: PathBuf,
    /// In the order in which they began.
    pub steps: Vec<Step>,
    /// Where the last whole line ends.
    end: u64,
}

impl Book {
    pub fn of(folder: &Path) -> Self {
        Self { path: folder.join("steps"), steps: Vec::new(), end: 0 }
    }

    pub fn create(&self) -> Result<()> {
        crate::changes::journal::write_synced(&self.path, &[b' '; PIECE])?;
        Ok(sync_folder(self.path.parent().unwrap_or(&self.path))?)
    }

    /// Takes in what has been written since. A line that a power cut tore is left out: nobody acted on it.
    pub fn read(&mut self) -> Result<()> {
        let file = match fs_err::File::open(&self.path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
            file => file?,
        };
        let (mut text, mut piece) = (Vec::new(), vec![0; PIECE]);
        loop {
            let length = read_at(file.file(), &mut piece, self.end + text.len() as u64)?;
            text.extend(&piece[..length]);
            // No line has so many blanks in a row.
            if length < PIECE || piece.ends_with(&[b' '; 2 * super::output::LONGEST]) {
                break;
            }
        }
        let whole = text.rfind_byte(b'\n').map_or(0, |at| at + 1);
        text[..whole].lines().filter_map(|line| serde_json::from_slice(line).ok()).for_each(|step| self.take(step));
        self.end += whole as u64;
        Ok(())
    }

    /// Only the guard may. What could not be written is not taken in either.
    pub fn write(&mut self, step: Step) -> Result<()> {
        let line = format!("\n{}\n", serde_json::to_string(&step).map_err(Failure::internal)?);
        let file = fs_err::OpenOptions::new().write(true).open(&self.path)?;
        let end = self.end + line.len() as u64;
        if step.word.state == RUNNING && step.word.undoes.is_empty() {
            let open = self.steps.iter().filter(|step| step.word.state == RUNNING).count() + self.owed().len();
            let (size, wanted) = (file.metadata()?.len(), end + ROOM * (open as u64 + 1));
            if size < wanted {
                write_all_at(file.file(), &vec![b' '; (wanted - size) as usize + PIECE], size)?;
            }
        }
        let write = |bytes: &[u8]| write_all_at(file.file(), bytes, self.end).and_then(|()| file.sync_data());
        write(line.as_bytes()).inspect_err(|_| _ = write(&vec![b' '; line.len()]))?;
        self.end = end;
        self.take(step);
        Ok(())
    }

    pub fn take(&mut self, step: Step) {
        match self.steps.iter_mut().rfind(|known| known.word.id == step.word.id) {
            Some(known) => *known = step,
            None => self.steps.push(step),
        }
    }

    pub fn step(&self, id: &str) -> Option<&Step> {
        self.steps.iter().rfind(|step| step.word.id == id)
    }

    /// The latest undo of a step that began.
    pub fn attempt(&self, id: &str) -> Option<&Word> {
        self.steps.iter().map(|step| &step.word).rfind(|word| word.undoes == id && word.started.is_some())
    }

    /// The steps that have not been undone, last first.
    pub fn owed(&self) -> Vec<&Step> {
        let is_undone = |step: &Step| self.attempt(&step.word.id).is_some_and(|word| word.state == DONE);
        self.steps.iter().rev().filter(|step| step.undo.is_some() && !is_undone(step)).collect()
    }

    pub fn is_busy(&self) -> bool {
        self.steps.iter().any(|step| step.word.state == RUNNING)
    }
}

/// The last word on a step that never began.
pub fn refusal(id: &str, why: Failure) -> Word {
    let (summary, hint) = (why.message, why.hint.unwrap_or_default());
    Word { id: id.to_owned(), state: FAILED.into(), summary, hint, ..Word::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(id: &str, state: &str, undoes: &str) -> Step {
        let word =
            Word { id: id.into(), state: state.into(), undoes: undoes.into(), started: Some(1), ..Word::default() };
        Step { word, undo: undoes.is_empty().then(|| Undo::Action("/undo".into())), ..Step::default() }
    }

    #[test]
    fn whatever_began_is_owed_until_its_undo_is_done_and_a_torn_line_is_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let mut book = Book::of(folder.path());
        book.create().unwrap();
        for id in 0..300 {
            book.write(step(&id.to_string(), RUNNING, "")).unwrap();
            book.write(step(&id.to_string(), [DONE, FAILED, UNKNOWN][id % 3], "")).unwrap();
            book.write(step(&format!("u{id}"), if id < 297 { DONE } else { FAILED }, &id.to_string())).unwrap();
        }
        let file = std::fs::File::options().write(true).open(&book.path).unwrap();
        write_all_at(&file, b"\n{\"word\":{\"id\":\"torn", book.end).unwrap();

        let mut later = Book::of(folder.path());
        later.read().unwrap();
        later.write(step("u298b", DONE, "298")).unwrap();
        book.read().unwrap();
        for book in [book, later] {
            assert_eq!(book.owed().iter().map(|step| &*step.word.id).collect::<Vec<_>>(), ["299", "297"]);
        }
    }
}
