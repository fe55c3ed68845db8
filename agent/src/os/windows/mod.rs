//! Windows' system calls, each subject behind a small safe interface.

pub mod events;
pub mod folders;
pub(crate) mod guards;
pub mod mounts;
pub mod programs;
pub mod shell;
pub mod system;
pub mod usage;

use windows_sys::Win32::System::Threading::{GetCurrentThread, SetThreadPriority, THREAD_PRIORITY_BELOW_NORMAL};

/// Above zero, the calling thread gives way to others.
pub fn set_niceness(niceness: i32) {
    if niceness > 0 {
        // SAFETY: no pointers.
        unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_BELOW_NORMAL) };
    }
}

/// Windows takes back unused pages by itself.
pub mod memory {
    pub fn shed_code() -> std::io::Result<()> {
        Ok(())
    }

    pub fn shed_freed() {}
}

/// SYSTEM owns the machine with or without its privileges, so none is given up.
pub mod privileges {
    pub fn keep_only_those_for_observing() -> std::io::Result<()> {
        Ok(())
    }
}
