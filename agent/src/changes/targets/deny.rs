//! Files denied through fanotify. Nothing on disk changes, and the guard's death is the undo.

use dimout_model::findings::Sight;
use dimout_model::{Failure, Result};
use dimout_proto::changes::Target;
use nix::sys::statfs::statfs;
use serde::{Deserialize, Serialize};

use super::file_set::FileSet;
use super::listener::{self, Listener};
use super::{Change, Plan, Reversible, Scene};

/// NFS, SMB, CIFS, SMB2, Ceph and 9P, by `statfs`'s numbers.
const NETWORK_FILE_SYSTEMS: [u32; 6] = [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x00c3_6400, 0x0102_1997];

#[derive(Clone, Serialize, Deserialize)]
pub struct Deny {
    pub set: FileSet,
    pub reads: bool,
    pub writes: bool,
}

/// Why these files cannot be denied, if they cannot.
pub fn unavailable(set: &FileSet) -> Option<&'static str> {
    if statfs(&set.base).is_ok_and(|found| NETWORK_FILE_SYSTEMS.contains(&(found.filesystem_type().0 as u32))) {
        return Some("it is on a network file system, whose other clients fanotify cannot stop");
    }
    listener::obstacle()
}

/// What `doctor` says of brownouts of files.
pub fn sight() -> Sight {
    let lack = listener::obstacle().map(|why| {
        let fix = "run the agent as root, on a kernel with CONFIG_FANOTIFY_ACCESS_PERMISSIONS";
        (format!("who tries a file in a brownout: files are renamed, since {why}"), fix)
    });
    crate::sensors::sight("brownout", if lack.is_none() { "who is refused a file in a brownout" } else { "" }, [lack])
}

pub fn plan(set: FileSet, target: &Target) -> Plan {
    let what = match (target.reads, target.writes) {
        (true, false) => "for reading",
        (false, true) => "for writing",
        _ => "at all",
    };
    let steps = vec![format!("refuse to open {} {what} (fanotify; no file is touched)", set.in_words())];
    let undo = vec!["dimout-agent restore".into()];
    let limits = [
        Some("A file that is already open stays usable; listing, testing, moving and deleting are not stopped."),
        Some("A refused `cat in > out` leaves its output empty."),
        Some("A folder made during the window is covered only after a moment. Other mounts beneath it are not."),
        (!target.writes)
            .then_some("An open for both reading and writing counts as the producer's, and is let through."),
        target.reads.then_some("A producer that reads its own output back is refused like anybody else."),
        target.writes.then_some("A refused writer can still leave a new, empty file, or rename one into place."),
    ];
    let change = Change::Deny(Deny { set, reads: target.reads, writes: target.writes });
    Plan::new("deny", change, Vec::new(), steps, undo).limits(limits.into_iter().flatten()).witness("listener")
}

impl Reversible for Deny {
    fn check(&self, _: &mut Scene) -> Result<()> {
        unavailable(&self.set).map_or(Ok(()), |why| Err(Failure::unavailable(why)))
    }

    fn apply(&self, scene: &mut Scene) -> Result<()> {
        let listener = scene.listener.insert(Listener::start(self.clone(), &scene.folder, scene.deadline.boot)?);
        let file = self.set.walk().find(|entry| entry.file_type().is_file());
        match file.filter(|file| !listener.refuses(file.path())) {
            Some(file) => Err(Failure::unavailable(format!("{} could still be opened", file.path().display()))),
            None => Ok(()),
        }
    }

    fn undo(&self, scene: &mut Scene) -> Result<()> {
        scene.listener.take().into_iter().flat_map(Listener::stop).for_each(|note| scene.note(note));
        Ok(())
    }
}
