//! The oldest kernel that will do, and making up for the faults of old ones.

use std::ffi::CStr;

use dimout_model::{Failure, Result};

/// Before it, `fstat` refuses a descriptor that only names its file, and no crontab could be read safely.
const OLDEST: [u32; 2] = [3, 6];

pub fn refuse_if_too_old() -> Result<()> {
    // SAFETY: the structure is all bytes, and each of its names ends in NUL whether or not the call fills it.
    let release = unsafe {
        let mut names: libc::utsname = std::mem::zeroed();
        libc::uname(&mut names);
        CStr::from_ptr(names.release.as_ptr()).to_string_lossy().into_owned()
    };
    let numbers: Vec<u32> = release.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
    if numbers.is_empty() || numbers[..] >= OLDEST[..] {
        return Ok(());
    }
    let [major, minor] = OLDEST;
    Err(Failure::refused(format!("the agent needs Linux {major}.{minor} or later, and this is {release}"))
        .hint("gather this host's files with deploy/collect/collect.sh, and give them to `dimout import`"))
}

/// For a child of the agent, as it starts. Before Linux 3.18 it inherits the files of the events that the agent was
/// handling: a parser must not read them, nor a guard keep their disk busy.
pub fn close_inherited_files() {
    let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten();
    let open: Vec<i32> = open.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > libc::STDERR_FILENO) {
        // SAFETY: all that this program opens is closed on exec, so a descriptor without that flag has no owner here.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::close(descriptor);
            }
        }
    }
}
