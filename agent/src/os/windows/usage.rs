//! What this process takes of its host.

use std::io;
use std::time::Duration;

use windows_sys::Win32::Foundation::{FILETIME, HANDLE};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessTimes};

/// A `PROCESS_MEMORY_COUNTERS`. Its last two sizes are the private bytes, and their peak.
#[repr(C)]
#[derive(Default)]
struct Counters {
    length_and_faults: [u32; 2],
    sizes: [usize; 8],
}

#[link(name = "kernel32")]
unsafe extern "system" {
    fn K32GetProcessMemoryInfo(process: HANDLE, counters: *mut Counters, length: u32) -> i32;
}

/// Of all its threads so far, and none of its children.
pub fn processor_time() -> io::Result<Duration> {
    let [mut began, mut ended, mut kernel, mut user] = [FILETIME { dwLowDateTime: 0, dwHighDateTime: 0 }; 4];
    // SAFETY: each pointer is to a time of our own.
    if unsafe { GetProcessTimes(GetCurrentProcess(), &mut began, &mut ended, &mut kernel, &mut user) } == 0 {
        return Err(io::Error::last_os_error());
    }
    let ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Ok(Duration::from_nanos((ticks(kernel) + ticks(user)) * 100))
}

/// In bytes, without the pages of files.
pub fn own_memory() -> io::Result<u64> {
    let mut counters = Counters::default();
    // SAFETY: the counters are as long as they are said to be.
    if unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size_of::<Counters>() as u32) } == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(counters.sizes[6] as u64)
}

/// A process cannot replace itself here. It fails with this, and the service manager starts another.
pub fn start_anew() -> io::Error {
    io::Error::other("the agent is over its limit of memory")
}
