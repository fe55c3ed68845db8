//! Just enough of git's files to list a folder at a repository's head.

mod packs;

use std::io::Read;

use bstr::ByteSlice;
use dimout_survey::Unread;

use super::looking::Looking;

/// Bytes, for a commit or one folder's tree.
const LARGEST_OBJECT: u64 = 16 << 20;
const MOST_HOPS: usize = 8;

pub struct Repository<'a> {
    looking: &'a Looking<'a>,
    /// What holds `HEAD`, and what holds the rest. They differ for a linked work tree.
    own: String,
    common: String,
    pub is_bare: bool,
}

impl<'a> Repository<'a> {
    pub fn open(looking: &'a Looking<'a>, top: &str) -> Result<Option<Self>, String> {
        let from =
            |folder: &str, path: &str| if path.starts_with('/') { path.to_owned() } else { format!("{folder}/{path}") };
        let own = match looking.root.file(&format!("{top}/.git")) {
            Ok(link) => from(top, link.text().trim().trim_start_matches("gitdir: ")),
            Err(Unread::Missing) => top.to_owned(),
            Err(_) => format!("{top}/.git"),
        };
        let common = looking.text(&format!("{own}/commondir"))?.map_or(own.clone(), |path| from(&own, path.trim()));
        Ok(looking.text(&format!("{own}/HEAD"))?.map(|_| Self { looking, is_bare: own == top, own, common }))
    }

    pub fn has_remote(&self) -> Result<bool, String> {
        Ok(self.looking.text(&format!("{}/config", self.common))?.is_some_and(|text| text.contains("[remote ")))
    }

    /// The commits of `HEAD` and, for each remote, of its own head and of the same branch there.
    pub fn heads(&self) -> Result<Vec<(String, Vec<u8>)>, String> {
        let head = self.looking.text(&format!("{}/HEAD", self.own))?.unwrap_or_default();
        let commit = self.resolve(head.trim())?.ok_or_else(|| format!("the head of {} is not understood", self.own))?;
        let mut heads = vec![("HEAD".to_owned(), commit)];
        let config = self.looking.text(&format!("{}/config", self.common))?.unwrap_or_default();
        for remote in config.lines().filter_map(|line| line.trim().strip_prefix("[remote \"")?.strip_suffix("\"]")) {
            for branch in head.trim().strip_prefix("ref: refs/heads/").into_iter().chain(["HEAD"]) {
                let label = format!("{remote}/{branch}");
                heads.extend(self.resolve(&format!("ref: refs/remotes/{label}"))?.map(|commit| (label, commit)));
            }
        }
        Ok(heads)
    }

    fn resolve(&self, text: &str) -> Result<Option<Vec<u8>>, String> {
        let mut text = text.to_owned();
        for _ in 0..MOST_HOPS {
            let Some(name) = text.trim().strip_prefix("ref: ") else { return Ok(hex::decode(text.trim()).ok()) };
            let next = match self.looking.text(&format!("{}/{name}", self.common))? {
                None => (self.looking.text(&format!("{}/packed-refs", self.common))?.unwrap_or_default().lines())
                    .find_map(|line| Some(line.strip_suffix(name)?.strip_suffix(' ')?.to_owned())),
                loose => loose,
            };
            let Some(next) = next else { break };
            text = next;
        }
        Ok(None)
    }

    /// The names in `folder` at a commit; none if there is no such folder.
    pub fn names(&self, commit: &[u8], folder: &str) -> Result<Vec<String>, String> {
        let damaged = || format!("a commit or tree in {} is not understood", self.common);
        let tree = self.object(commit)?.lines().next().and_then(|line| hex::decode(line.strip_prefix(b"tree ")?).ok());
        let mut entries = entries_of(&self.object(&tree.ok_or_else(damaged)?)?, commit.len()).ok_or_else(damaged)?;
        for step in folder.split('/').filter(|step| !step.is_empty()) {
            let Some(entry) = entries.iter().find(|entry| entry.is_folder && entry.name == step) else {
                return Ok(Vec::new());
            };
            entries = entries_of(&self.object(&entry.id)?, commit.len()).ok_or_else(damaged)?;
        }
        Ok(entries.into_iter().map(|entry| entry.name).collect())
    }

    fn object(&self, id: &[u8]) -> Result<Vec<u8>, String> {
        let (name, objects) = (hex::encode(id), format!("{}/objects", self.common));
        let loose = || {
            let bytes =
                inflate(self.looking.root.opened(&format!("{objects}/{}/{}", name.get(..2)?, &name[2..])).ok()?)?;
            Some(bytes.split_once_str("\0")?.1.to_vec())
        };
        let packs = self.looking.list(&format!("{objects}/pack"))?;
        let packed = |index: &String| {
            let open = |ending| {
                self.looking.root.opened(&format!("{objects}/pack/{}.{ending}", index.strip_suffix(".idx")?)).ok()
            };
            packs::Pack { index: open("idx")?, data: open("pack")? }.object(id)
        };
        loose()
            .or_else(|| packs.iter().find_map(packed))
            .ok_or_else(|| format!("the object {name} cannot be read in {objects}"))
    }
}

struct Entry {
    is_folder: bool,
    name: String,
    id: Vec<u8>,
}

fn entries_of(mut tree: &[u8], id_length: usize) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    while !tree.is_empty() {
        let (head, rest) = tree.split_once_str("\0")?;
        let ((mode, name), (id, rest)) = (head.split_once_str(" ")?, rest.split_at_checked(id_length)?);
        entries.push(Entry { is_folder: mode == b"40000", name: name.to_str_lossy().into_owned(), id: id.to_vec() });
        tree = rest;
    }
    Some(entries)
}

fn inflate(packed: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = flate2::read::ZlibDecoder::new(packed).take(LARGEST_OBJECT).read_to_end(&mut bytes).ok()?;
    ((length as u64) < LARGEST_OBJECT).then_some(bytes)
}
