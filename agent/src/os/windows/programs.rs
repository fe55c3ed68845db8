//! The programs that the agent runs: each in a job of its own, which Windows ends whole if its starter dies.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::ptr::{null, null_mut};

use dimout_model::{Millis, Result};
use dimout_os::{owned, succeeded};
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::IO::DeviceIoControl;
use windows_sys::Win32::System::Ioctl::{FSCTL_SET_SPARSE, FSCTL_SET_ZERO_DATA};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenProcess, PROCESS_SET_QUOTA, PROCESS_SUSPEND_RESUME, PROCESS_TERMINATE,
    TerminateProcess,
};

use crate::os::User;

/// Who alone may be able to change an action, and how to bring that about.
pub const TRUSTED: [&str; 2] = [
    "administrators",
    r"end its name in .exe, .cmd, .bat or .ps1, and keep it in a folder such as C:\Program Files\dimout\actions",
];
/// The variables without which no program works.
pub const VITAL_VARIABLES: [&str; 1] = ["SystemRoot"];
const ENDINGS: [&str; 4] = ["exe", "cmd", "bat", "ps1"];

#[link(name = "ntdll")]
unsafe extern "system" {
    /// The standard library does not give out the thread that `ResumeThread` would need.
    fn NtResumeProcess(process: HANDLE) -> i32;
}

/// Windows lets nobody remove or overwrite a program that runs.
pub fn this_program() -> Result<Command> {
    crate::again()
}

/// The file of the program that has this name, with or without its ending.
pub fn named(folder: &Path, name: &str) -> PathBuf {
    let mut files = ENDINGS.iter().map(|ending| folder.join(format!("{name}.{ending}")));
    files.find(|file| file.is_file()).unwrap_or_else(|| folder.join(name))
}

fn ends_in(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

pub fn is_executable(path: &Path, _: &std::fs::Metadata) -> bool {
    ENDINGS.iter().any(|ending| ends_in(path, ending))
}

pub fn command(program: &Path) -> Command {
    if !ends_in(program, "ps1") {
        return Command::new(program);
    }
    let mut command = Command::new(dimout_os::system_folder().join(r"System32\WindowsPowerShell\v1.0\powershell.exe"));
    command.args(["-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File"]).arg(program);
    command
}

/// A program, and all that it starts.
pub struct Group {
    process: OwnedHandle,
    /// Before Windows 8, a process that is in a job already cannot enter another.
    job: Option<OwnedHandle>,
}

impl Group {
    /// It waits to begin until `of` has put it in its job.
    pub fn prepare(command: &mut Command) {
        command.creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW);
    }

    pub fn of(child: u32) -> io::Result<Self> {
        // SAFETY: the handles are new, and open when they are used.
        unsafe {
            let process = owned(OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE | PROCESS_SUSPEND_RESUME, 0, child))?;
            let job = owned(CreateJobObjectW(null(), null())).ok().filter(|job| {
                set_limits(job, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE).is_ok()
                    && AssignProcessToJobObject(job.as_raw_handle(), process.as_raw_handle()) != 0
            });
            let group = Self { process, job };
            if NtResumeProcess(group.process.as_raw_handle()) < 0 {
                group.kill();
            }
            Ok(group)
        }
    }

    /// Windows has no gentler way for a program without a window.
    pub fn ask_to_end(&self) {
        self.kill();
    }

    pub fn kill(&self) {
        // SAFETY: the handles are open.
        unsafe {
            self.job.iter().for_each(|job| _ = TerminateJobObject(job.as_raw_handle(), 1));
            TerminateProcess(self.process.as_raw_handle(), 1);
        }
    }
}

impl Drop for Group {
    /// What it has left in the background goes on.
    fn drop(&mut self) {
        self.job.iter().for_each(|job| _ = set_limits(job, 0));
    }
}

fn set_limits(job: &OwnedHandle, flags: u32) -> io::Result<()> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags;
    let (kind, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: the limits are of the kind and size that are said.
    succeeded(unsafe { SetInformationJobObject(job.as_raw_handle(), kind, (&raw const limits).cast(), size) })
}

pub fn killed() -> ExitStatus {
    ExitStatus::from_raw(1)
}

/// No server here goes by who is at the other end of a socket.
pub async fn acting_as<T>(_: u32, work: impl Future<Output = T>) -> io::Result<T> {
    Ok(work.await)
}

/// Every step runs as the agent does.
pub fn prepare_step(_: &mut Command, _: Option<&User>) -> Result<()> {
    Ok(())
}

/// A file that goes with its last user, so that secrets are left nowhere. On a full disk there is none.
pub fn output_file(folder: &Path, kept: usize) -> Option<File> {
    let file = tempfile::tempfile_in(folder)
        .ok()
        .filter(|_| dimout_os::free_bytes(folder).is_ok_and(|it| it > kept as f64))?;
    control(&file, FSCTL_SET_SPARSE, &[]);
    Some(file)
}

/// Gives the disk back all but the last `kept` bytes.
pub fn trim(file: &File, kept: usize) {
    control(file, FSCTL_SET_ZERO_DATA, &[0, file.metadata().map_or(0, |it| it.len()).saturating_sub(kept as u64)]);
}

fn control(file: &File, code: u32, input: &[u64]) {
    let (start, size) = (if input.is_empty() { null() } else { input.as_ptr().cast() }, size_of_val(input) as u32);
    // SAFETY: the input is as long as is said, and there is no output.
    unsafe { DeviceIoControl(file.as_raw_handle(), code, start, size, null_mut(), 0, &mut 0, null_mut()) };
}

// A dead guard's programs have ended with it, so there is nothing to note or to end.

pub fn note_running(_: &Path) -> Result<()> {
    Ok(())
}

pub fn note_idle(_: &Path) -> Result<()> {
    Ok(())
}

pub fn end_orphans(_: &Path, _: Millis) {}
