//! A bundle: the findings of a scan in one file, for a host that can have no agent. After its first line
//! it is gzip, whose checksum tells of damage, around the requests that `import` would have sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use dimout_model::findings::Findings;
use dimout_model::{Clock, Failure, Result};
use dimout_proto::imports::{AddRequest, Disk};
use flate2::write::GzEncoder;
use prost::Message;

const FIRST_LINE: &[u8] = b"dimout bundle 1\n";
/// Bytes of one request.
const LARGEST_PART: u32 = 256 << 20;

pub struct Writer {
    path: PathBuf,
    draft: GzEncoder<tempfile::NamedTempFile>,
    host: String,
    /// Set while the parts are those of a whole disk.
    disk: Option<Disk>,
}

impl Writer {
    /// A file that is there already is replaced only if it is a bundle, and only by a whole one.
    pub fn create(path: &Path) -> Result<Self> {
        if path.exists() && !is_bundle(path) {
            return Err(Failure::refused(format!("{} is there already, and is no bundle", path.display()))
                .hint("choose another name"));
        }
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        let mut file = tempfile::NamedTempFile::new_in(&folder).map_err(|error| {
            Failure::unavailable(format!("{} cannot be written: {}", path.display(), error.kind()))
                .hint("name a folder that you may write in")
        })?;
        file.write_all(FIRST_LINE)?;
        Ok(Self {
            path: path.to_owned(),
            draft: GzEncoder::new(file, flate2::Compression::fast()),
            host: String::new(),
            disk: None,
        })
    }

    /// What follows, until [`Self::end_disk`], is all that one host's disk defines.
    pub fn begin_disk(&mut self) {
        self.disk = Some(Disk { taken: Clock::from_env().now(), ..Disk::default() });
    }

    pub fn add(&mut self, path: &Path, findings: &Findings) -> Result<()> {
        findings.host.iter().for_each(|facts| self.host.clone_from(&facts.name));
        let stamp = self.disk.as_mut().map(|disk| {
            let origins: std::collections::HashSet<_> = findings.definitions.iter().map(|it| &it.origin).collect();
            let unread = findings.problems.iter().filter(|it| !it.problems.is_empty() && !origins.contains(&it.path));
            disk.unread.extend(unread.map(|it| it.path.clone()));
            disk.origins.extend(origins.into_iter().cloned());
            Disk { taken: disk.taken, ..Disk::default() }
        });
        self.write(path, findings, stamp)
    }

    /// `left_out` are the folders that were not looked at.
    pub fn end_disk(&mut self, top: &Path, left_out: impl Iterator<Item = String>) -> Result<()> {
        let mut disk = self.disk.take().unwrap_or_default();
        disk.unread.extend(left_out);
        self.write(top, &Findings::default(), Some(Disk { is_last: true, ..disk }))
    }

    fn write(&mut self, path: &Path, findings: &Findings, disk: Option<Disk>) -> Result<()> {
        let (host, path) = (self.host.clone(), std::path::absolute(path)?.display().to_string());
        let part = AddRequest { host, read_on: this_machine(), path, findings: findings.encode_to_vec(), disk }
            .encode_to_vec();
        self.draft.write_all(&u32::try_from(part.len()).map_err(Failure::internal)?.to_le_bytes())?;
        Ok(self.draft.write_all(&part)?)
    }

    pub fn finish(self) -> Result<()> {
        let file = self.draft.finish()?;
        file.as_file().sync_all()?;
        Ok(file.persist(&self.path).map(drop).map_err(|refused| refused.error)?)
    }
}

pub fn this_machine() -> String {
    dimout_os::host_name()
}

pub fn is_bundle(path: &Path) -> bool {
    let mut start = [0; FIRST_LINE.len()];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == FIRST_LINE
}

/// Hands over no part unless the whole bundle is sound.
pub fn read(path: &Path, sink: &mut dyn FnMut(AddRequest, Findings)) -> Result<()> {
    let damaged =
        |_| Failure::invalid(format!("{} is cut off or damaged", path.display())).hint("copy the bundle again");
    parts(path, &mut |_, _| {}).and_then(|()| parts(path, sink)).map_err(damaged)
}

fn parts(path: &Path, sink: &mut dyn FnMut(AddRequest, Findings)) -> std::io::Result<()> {
    let mut file = BufReader::new(std::fs::File::open(path)?);
    file.seek_relative(FIRST_LINE.len() as i64)?;
    let mut content = BufReader::new(flate2::bufread::GzDecoder::new(file));
    while !content.fill_buf()?.is_empty() {
        let (mut length, mut part) = ([0; 4], Vec::new());
        content.read_exact(&mut length)?;
        content.by_ref().take(u32::from_le_bytes(length).min(LARGEST_PART).into()).read_to_end(&mut part)?;
        let mut request = AddRequest::decode(&part[..])?;
        let findings = Findings::decode(&std::mem::take(&mut request.findings)[..])?;
        sink(request, findings);
    }
    Ok(())
}
