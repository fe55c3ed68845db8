//! What this process takes of its host.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

/// Of all its threads so far, and none of its children.
pub fn processor_time() -> io::Result<Duration> {
    Ok(clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)?.into())
}

/// In bytes, without the pages of files, which the kernel can take back at any time.
pub fn own_memory() -> io::Result<u64> {
    let pages = fs_err::read_to_string("/proc/self/statm")?;
    let field = |index| pages.split(' ').nth(index).and_then(|pages| pages.parse::<u64>().ok()).unwrap_or(0);
    Ok(field(1).saturating_sub(field(2)) * procfs::page_size())
}

/// Replaces this process with a fresh one of the same id and arguments. It returns only if it cannot.
pub fn start_anew() -> io::Error {
    let replace = |program: &std::path::Path| Command::new(program).args(std::env::args_os().skip(1)).exec();
    // By its path it keeps its name, by which init scripts find it. An upgrade may have removed that file.
    _ = std::env::current_exe().map(|path| replace(&path));
    replace("/proc/self/exe".as_ref())
}
