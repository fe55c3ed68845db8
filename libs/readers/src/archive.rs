//! A zip archive in memory, within limits. Nothing is ever unpacked to disk.

use std::io::{Cursor, Read};

use dimout_model::{Failure, Result};
use zip::ZipArchive;
use zip::result::ZipError;

pub const MOST_ENTRIES: usize = 20_000;
/// For all entries together, as the archive states it. An entry that belies its size is cut there.
pub const LARGEST_UNPACKED: u64 = 2 << 30;
/// For an entry that is read whole.
pub const LARGEST_ENTRY: u64 = 128 << 20;
/// For an archive that unpacks to more than that.
const MOST_GROWTH: u128 = 100;

pub struct Archive<'a> {
    name: String,
    zip: ZipArchive<Cursor<&'a [u8]>>,
    entries: Vec<String>,
}

pub fn is_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04")
}

impl<'a> Archive<'a> {
    /// Failures begin with `name`.
    pub fn open(name: &str, bytes: &'a [u8]) -> Result<Self> {
        let zip = ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(name, error))?;
        if zip.len() > MOST_ENTRIES {
            return Err(past_limit(format!("{name} holds more than {MOST_ENTRIES} files")));
        }
        let sizes = (0..zip.len()).filter_map(|at| zip.by_index_data(at).ok()).map(|entry| u128::from(entry.size()));
        let unpacked = sizes.sum::<u128>();
        if unpacked > LARGEST_UNPACKED.into() {
            return Err(past_limit(format!("{name} unpacks to more than {} GiB", LARGEST_UNPACKED >> 30)));
        }
        if unpacked > LARGEST_ENTRY.into() && unpacked > MOST_GROWTH * bytes.len() as u128 {
            return Err(past_limit(format!("{name} unpacks to more than {MOST_GROWTH} times its size")));
        }
        let entries = zip.file_names_raw().map(|entry| crate::text::name(entry).replace('\\', "/")).collect();
        Ok(Self { name: name.to_owned(), zip, entries })
    }

    /// The entries' paths, with `/` between their parts.
    pub fn names(&self) -> &[String] {
        &self.entries
    }

    /// Names are compared in any letter case.
    pub fn has(&self, entry: &str) -> bool {
        self.position(entry).is_some()
    }

    pub fn read(&mut self, entry: &str) -> Result<Vec<u8>> {
        let place = format!("{}!{entry}", self.name);
        let mut stream = self.stream(entry)?;
        if stream.limit() > LARGEST_ENTRY {
            return Err(past_limit(format!("{place} unpacks to more than {} MiB", LARGEST_ENTRY >> 20)));
        }
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).map_err(|error| damaged(&place, error))?;
        match stream.into_inner().read(&mut [0]) {
            Ok(0) => Ok(bytes),
            Ok(_) => Err(damaged(&place, "it is longer than the archive says")),
            Err(error) => Err(damaged(&place, error)),
        }
    }

    /// An entry as text, for [`crate::xml::parse`].
    pub fn text(&mut self, entry: &str) -> Result<String> {
        Ok(crate::xml::text(&self.read(entry)?).into_owned())
    }

    /// For an entry that is too large to hold.
    pub fn stream(&mut self, entry: &str) -> Result<std::io::Take<impl Read>> {
        let at = self.position(entry).ok_or_else(|| damaged(&self.name, format!("it lacks {entry}")))?;
        let file = self.zip.by_index(at).map_err(|error| match error {
            ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => {
                Failure::refused(format!("{} is encrypted", self.name)).hint("unpack it with its password")
            }
            error => damaged(&self.name, error),
        })?;
        let size = file.size();
        Ok(file.take(size))
    }

    fn position(&self, entry: &str) -> Option<usize> {
        let exact = self.zip.index_for_name_raw(entry.as_bytes());
        exact.or_else(|| self.entries.iter().position(|known| known.eq_ignore_ascii_case(entry)))
    }
}

fn damaged(name: &str, why: impl std::fmt::Display) -> Failure {
    Failure::invalid(format!("{name} is damaged: {why}")).hint("take a new copy of it")
}

fn past_limit(message: String) -> Failure {
    Failure::refused(message).hint("save it in smaller parts")
}

/// An archive of these entries.
#[cfg(test)]
pub(crate) fn pack(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut zip, bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;

    use super::*;

    #[test]
    fn an_entry_is_held_to_its_stated_size_and_that_to_the_limits() {
        let read = |size: u32| {
            let mut bytes = pack(&[("A/b.txt", b"12345")]);
            let at = bytes.find(b"PK\x01\x02").unwrap() + 24;
            bytes[at..at + 4].copy_from_slice(&size.to_le_bytes());
            Archive::open("f", &bytes).and_then(|mut archive| archive.read("a/B.txt")).map_err(|it| it.message)
        };
        assert_eq!(read(5).unwrap(), b"12345");
        assert!(read(2).unwrap_err().contains("is damaged"));
        assert_eq!(read(200 << 20).unwrap_err(), "f unpacks to more than 100 times its size");
        assert_eq!(read(3 << 30).unwrap_err(), "f unpacks to more than 2 GiB");
    }
}
