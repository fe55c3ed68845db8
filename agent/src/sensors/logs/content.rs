//! A log file's bytes, and how to know them again under another name or compressed.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::path::Path;
use std::time::SystemTime;

use dimout_readers::text;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// How much of a file's start, and of the last bytes read, a print is made of.
const SAMPLE: usize = 4096;

/// An inode, told from a later use of its number where the file system keeps the time of birth.
/// The device is left out, since its number may change at a boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity(u64, Option<SystemTime>);

impl Identity {
    pub fn of(path: &Path, metadata: &Metadata) -> Self {
        Self(dimout_os::number(path, metadata), metadata.created().ok())
    }

    pub fn of_open(file: &File) -> io::Result<Self> {
        Ok(Self(dimout_os::number_and_links(file)?.0, file.metadata()?.created().ok()))
    }
}

/// Tells whether a file starts with the `length` bytes that were read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Print {
    pub length: u64,
    head: u64,
    tail: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Holds,
    /// It begins the same but ends sooner, as a copy does that was made before the last lines were written.
    Shorter,
    Differs,
}

pub struct Content {
    pub file: File,
    /// The zeros before the first line, where the file was emptied under a writer that kept its place.
    zeros: u64,
    /// For a compressed file, its bytes and how many have been read.
    unpacked: Option<(text::Stream, u64)>,
}

impl Content {
    /// Regular files only, and without moving the access time.
    pub fn open(path: &Path) -> io::Result<Self> {
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut content = Self { file: dimout_os::open_quietly(path)?, zeros: 0, unpacked: None };
        let mut start = content.read(0, SAMPLE)?;
        while let zeros @ 1.. = start.iter().take_while(|&&byte| byte == 0).count() {
            content.zeros += zeros as u64;
            start = content.read(0, 1 << 20)?;
        }
        if text::is_compressed(&start) {
            content.unpacked = Some((content.unpack()?, 0));
        }
        Ok(content)
    }

    pub fn is_compressed(&self) -> bool {
        self.unpacked.is_some()
    }

    fn unpack(&self) -> io::Result<text::Stream> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        text::decompress(file)
    }

    /// Up to `length` bytes. Going backwards in a compressed file is slow.
    pub fn read(&mut self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        if self.unpacked.as_ref().is_some_and(|(_, position)| *position > offset) {
            self.unpacked = Some((self.unpack()?, 0));
        }
        let Some((stream, position)) = &mut self.unpacked else {
            let left = self.file.metadata()?.len().saturating_sub(self.zeros + offset);
            let mut bytes = vec![0; left.min(length as u64) as usize];
            let read = dimout_os::read_at(&self.file, &mut bytes, self.zeros + offset)?;
            bytes.truncate(read);
            return Ok(bytes);
        };
        // After an error the stream's place is not known, so it will be opened anew.
        let (start, mut bytes) = (std::mem::replace(position, u64::MAX), Vec::new());
        let skipped = io::copy(&mut stream.take(offset - start), &mut io::sink())?;
        stream.take(length as u64).read_to_end(&mut bytes)?;
        *position = start + skipped + bytes.len() as u64;
        Ok(bytes)
    }

    pub fn likeness(&mut self, print: &Print) -> io::Result<Likeness> {
        let sample = print.length.min(SAMPLE as u64);
        if sample == 0 {
            return Ok(Likeness::Holds);
        }
        let head = self.read(0, sample as usize)?;
        if xxh3_64(&head) != print.head {
            return Ok(Likeness::Differs);
        }
        Ok(match self.read(print.length - sample, sample as usize)? {
            tail if tail.len() < sample as usize => Likeness::Shorter,
            tail if xxh3_64(&tail) == print.tail => Likeness::Holds,
            _ => Likeness::Differs,
        })
    }
}

/// The first and the last bytes that were read.
#[derive(Default)]
pub struct Samples {
    length: u64,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Samples {
    pub fn of(content: &mut Content, length: u64) -> io::Result<Self> {
        let sample = length.min(SAMPLE as u64);
        Ok(Self {
            length,
            head: content.read(0, sample as usize)?,
            tail: content.read(length - sample, sample as usize)?,
        })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// The next bytes, or `None` if the file no longer holds those before them.
    pub fn read_on(&mut self, content: &mut Content, most: usize) -> io::Result<Option<Vec<u8>>> {
        // One read takes both, so that the file cannot be emptied and filled again in between.
        let again = if content.is_compressed() { 0 } else { self.tail.len() };
        let mut bytes = content.read(self.length - again as u64, again + most)?;
        if !bytes.starts_with(&self.tail[..again]) || self.length == 0 && bytes.starts_with(b"\0") {
            return Ok(None);
        }
        bytes.drain(..again);
        self.length += bytes.len() as u64;
        self.head.extend(bytes.iter().take(SAMPLE - self.head.len()));
        self.tail.extend(&bytes[bytes.len().saturating_sub(SAMPLE)..]);
        self.tail.drain(..self.tail.len().saturating_sub(SAMPLE));
        Ok(Some(bytes))
    }

    pub fn print(&self) -> Print {
        Print { length: self.length, head: xxh3_64(&self.head), tail: xxh3_64(&self.tail) }
    }
}
