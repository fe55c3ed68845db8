//! What /proc says of a process. Each answer is `None` or empty once the process has gone.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use bstr::ByteSlice;
use dimout_model::Millis;

/// The kernel cuts a process's name to this many bytes.
const LONGEST_NAME: usize = 15;

fn read(pid: u32, name: &str, limit: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(512);
    File::open(format!("/proc/{pid}/{name}")).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub fn pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// The name of its program, or of the script that it was started as.
pub fn program(pid: u32) -> Option<String> {
    let name = read(pid, "comm", 64)?;
    let name = name.trim_end().to_str_lossy();
    // Started as /proc/self/exe, as a guard is.
    if name == "exe"
        && let Some(path) = arguments(pid).first()
    {
        return path.rsplit('/').next().map(str::to_owned);
    }
    let whole = (name.len() == LONGEST_NAME).then(|| {
        let arguments = arguments(pid).into_iter().take(3);
        arguments.filter_map(|path| Some(path.rsplit('/').next()?.to_owned())).find(|whole| {
            // A program that rewrites its arguments may have put more than its name there.
            whole.starts_with(&*name) && !whole.contains([' ', '=', ':', '@'])
        })
    });
    // Samba adds its client, as in `smbd[192.0.2.7]`.
    Some(whole.flatten().unwrap_or_else(|| name.split('[').next().unwrap_or_default().to_owned()))
}

/// `None` in the midst of an exec, or once it has ended.
pub fn has_variable(pid: u32, name: &str) -> Option<bool> {
    let all = read(pid, "environ", 256 << 10).filter(|all| !all.is_empty())?;
    Some(all.split_str(&[0]).any(|pair| pair.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.starts_with(b"="))))
}

/// They may hold secrets, and never leave the host.
pub fn arguments(pid: u32) -> Vec<String> {
    let bytes = read(pid, "cmdline", 64 << 10).unwrap_or_default();
    bytes
        .strip_suffix(&[0])
        .into_iter()
        .flat_map(|all| all.split_str(&[0]))
        .map(|one| one.to_str_lossy().into())
        .collect()
}

/// Its parent and its real user.
pub fn parent_and_user(pid: u32) -> Option<(u32, u32)> {
    let status = read(pid, "status", 512)?;
    let field = |name: &str| {
        let line = status.split_str("\n").find_map(|line| line.strip_prefix(name.as_bytes()))?;
        line.fields().next()?.to_str().ok()?.parse().ok()
    };
    field("PPid:").zip(field("Uid:"))
}

/// How long it has been running.
pub fn age(pid: u32) -> Option<Millis> {
    let stat = read(pid, "stat", 1024)?;
    let ticks: Millis = stat.rsplit_once_str(")")?.1.fields().nth(19)?.to_str().ok()?.parse().ok()?;
    let since_boot = nix::time::clock_gettime(nix::time::ClockId::CLOCK_BOOTTIME).ok()?;
    Some((std::time::Duration::from(since_boot).as_millis() as Millis - ticks * 10).max(0))
}

pub fn standard_input(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/fd/0")).ok()
}

pub fn mount_namespace(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/ns/mnt")).ok()
}

/// Each descriptor's link in /proc, and what it names.
fn descriptors(pid: u32) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let links = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().map(|entry| entry.path());
    links.filter_map(|link| fs::read_link(&link).ok().map(|target| (link, target)))
}

/// The inodes of its sockets.
pub fn sockets(pid: u32) -> impl Iterator<Item = u32> {
    descriptors(pid)
        .filter_map(|(_, target)| target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok())
}

/// What it holds open for reading, or mapped: a link in /proc to each, and its path as the process sees it.
pub fn held(pid: u32) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    // A link's own mode tells how its file was opened.
    let readable = |link: &PathBuf| link.symlink_metadata().is_ok_and(|link| link.permissions().mode() & 0o400 != 0);
    let open = descriptors(pid).filter(move |(link, target)| target.is_absolute() && readable(link));
    let maps = File::open(format!("/proc/{pid}/maps")).into_iter().flat_map(|maps| BufReader::new(maps).split(b'\n'));
    let mapped = maps.map_while(Result::ok).filter_map(move |line| {
        let path = OsStr::from_bytes(&line[line.find_byte(b'/')?..]).into();
        let (start, end) = line.fields().next()?.to_str().ok()?.split_once('-')?;
        let [start, end] = [start, end].map(|address| address.trim_start_matches('0'));
        Some((format!("/proc/{pid}/map_files/{start}-{end}").into(), path))
    });
    open.chain(mapped)
}
