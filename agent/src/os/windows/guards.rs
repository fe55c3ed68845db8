//! A guard as a process: how it is started, found, asked and reached.
//!
//! Only administrators can write in a hold's folder, so its files stand in for signals. Each is written in place.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dimout_model::Result;
use dimout_os::security::Private;
use dimout_os::{owned, succeeded, wide, write_all_at};
use windows_sys::Win32::Foundation::{
    ERROR_PIPE_CONNECTED, ERROR_SHARING_VIOLATION, FILETIME, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation,
    WAIT_TIMEOUT,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_SHARE_DELETE, FILE_SHARE_READ, PIPE_ACCESS_DUPLEX, SECURITY_ANONYMOUS,
};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Pipes::{
    ConnectNamedPipe, CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES,
};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, GetCurrentProcess, GetProcessTimes,
    OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE, TerminateProcess,
    WaitForSingleObject,
};

use crate::changes::hold::Wish;

const WISHES: [Wish; 4] = [Wish::Abort, Wish::Keep, Wish::Lost, Wish::Stop];
/// What Windows allows a program whose console or session ends.
const TIME_TO_UNDO: Duration = Duration::from_secs(20);

/// This guard's hold, and its own name.
static OWN: OnceLock<(PathBuf, String)> = OnceLock::new();
static IS_ENDING: AtomicBool = AtomicBool::new(false);

/// A pid and the time of its start, since a pid is soon given out again. All are of one length.
fn name_of(pid: u32, process: HANDLE) -> io::Result<String> {
    let [mut made, mut ended, mut system, mut own] = [FILETIME::default(); 4];
    // SAFETY: the handle is open, and each time has room.
    succeeded(unsafe { GetProcessTimes(process, &raw mut made, &raw mut ended, &raw mut system, &raw mut own) })?;
    Ok(format!("{pid:010}-{:08x}{:08x}", made.dwHighDateTime, made.dwLowDateTime))
}

pub fn wish() -> Option<Wish> {
    let asked = OWN.get().and_then(|(hold, name)| {
        let text = std::fs::read_to_string(hold.join("wish")).ok()?;
        let word = text.strip_prefix(name)?.trim().to_owned();
        WISHES.into_iter().find(|wish| format!("{wish:?}") == word)
    });
    IS_ENDING.load(Ordering::Relaxed).then_some(Wish::Stop).or(asked)
}

/// The first thing that a guard does.
pub fn listen() -> Result<()> {
    extern "system" fn ending(_: u32) -> i32 {
        IS_ENDING.store(true, Ordering::Relaxed);
        // The process is ended when this returns.
        std::thread::sleep(TIME_TO_UNDO);
        1
    }
    // SAFETY: the handler runs on a thread of its own.
    unsafe { SetConsoleCtrlHandler(Some(ending), 1) };
    Ok(())
}

/// So that it outlives the agent.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: no pointers. Without this, whoever reads the agent's output would wait for the guard too.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    let apart = CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP;
    command.current_dir(dimout_os::system_folder());
    // Not every job lets its processes leave.
    command.creation_flags(apart | CREATE_BREAKAWAY_FROM_JOB).spawn().or_else(|_| command.creation_flags(apart).spawn())
}

pub struct Guard {
    process: OwnedHandle,
    name: String,
    hold: PathBuf,
}

impl Guard {
    pub fn ask(&self, wish: Wish) {
        let line = format!("{} {:<8}", self.name, format!("{wish:?}"));
        _ = File::options()
            .write(true)
            .open(self.hold.join("wish"))
            .and_then(|it| write_all_at(&it, line.as_bytes(), 0));
    }

    /// One that is suspended is found out by being late.
    pub fn is_frozen(&self) -> bool {
        false
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(self.process.as_raw_handle(), 1) };
    }
}

/// Only one process can have the file open for writing, and it puts its name there.
pub fn lock(hold: &Path) -> io::Result<Option<fs_err::File>> {
    let path = hold.join("lock");
    let file = match File::options().write(true).share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE).open(&path) {
        Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION.cast_signed()) => return Ok(None),
        file => file?,
    };
    // SAFETY: no pointers.
    let name = name_of(std::process::id(), unsafe { GetCurrentProcess() })?;
    // A guard that cannot be asked still undoes, and one that is late for that is replaced.
    let wishes = File::options().write(true).create(true).truncate(false).open(hold.join("wish"));
    _ = wishes.and_then(|wishes| write_all_at(&wishes, &[b' '; 64], 0));
    _ = write_all_at(&file, name.as_bytes(), 0);
    OWN.get_or_init(|| (hold.to_owned(), name));
    Ok(Some(fs_err::File::from_parts(file, path)))
}

pub fn holder(hold: &Path) -> io::Result<Option<Guard>> {
    let name = String::from_utf8_lossy(&fs_err::read(hold.join("lock"))?).into_owned();
    let alive = || {
        let pid = name.split('-').next()?.parse().ok()?;
        let rights = PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE | PROCESS_TERMINATE;
        // SAFETY: the handle is new.
        let process = unsafe { owned(OpenProcess(rights, 0, pid)) }.ok()?;
        // SAFETY: the handle is open.
        let runs = unsafe { WaitForSingleObject(process.as_raw_handle(), 0) } == WAIT_TIMEOUT;
        (runs && name_of(pid, process.as_raw_handle()).ok()? == name).then_some(process)
    };
    Ok(alive().map(|process| Guard { process, name, hold: hold.to_owned() }))
}

/// Between an agent and the desk of a session's guard: a pipe that only administrators can open.
pub type Line = File;

/// Each call, as it comes. The pipe's name is written down only once the pipe is this guard's.
pub fn take_calls(hold: &Path) -> io::Result<impl Iterator<Item = Line> + Send + use<>> {
    let name = format!(r"\\.\pipe\dimout-{:032x}", fastrand::u128(..));
    let mut next = pipe(&name, FILE_FLAG_FIRST_PIPE_INSTANCE)?;
    fs_err::write(hold.join("socket"), format!("{} {name}", OWN.get().map_or("", |(_, own)| own)))?;
    let accept = move || {
        // SAFETY: the handle is open, and the call waits.
        let called = succeeded(unsafe { ConnectNamedPipe(next.as_raw_handle(), null_mut()) });
        let fresh = pipe(&name, 0).inspect_err(|_| std::thread::sleep(Duration::from_millis(100))).ok()?;
        let line = std::mem::replace(&mut next, fresh);
        called.err().is_none_or(|it| it.raw_os_error() == Some(ERROR_PIPE_CONNECTED.cast_signed())).then_some(line)
    };
    Ok(std::iter::repeat_with(accept).flatten())
}

fn pipe(name: &str, first: u32) -> io::Result<File> {
    let (name, private, room) = (wide(name), Private::new()?, 64 << 10);
    let (mode, kind) = (PIPE_ACCESS_DUPLEX | first, PIPE_REJECT_REMOTE_CLIENTS);
    let attributes = private.attributes();
    // SAFETY: the name ends in zero, both outlive the call, and the handle is new.
    unsafe { owned(CreateNamedPipeW(name.as_ptr(), mode, kind, PIPE_UNLIMITED_INSTANCES, room, room, 0, &attributes)) }
        .map(File::from)
}

/// Anybody can take a dead guard's pipe's name, so the guard must still be alive once the pipe is open.
pub fn call(hold: &Path) -> io::Result<Line> {
    let text = fs_err::read_to_string(hold.join("socket"))?;
    let (guard, name) = text.split_once(' ').ok_or(io::ErrorKind::NotFound)?;
    let line = File::options().read(true).write(true).security_qos_flags(SECURITY_ANONYMOUS).open(name)?;
    holder(hold)?.filter(|holder| holder.name == guard).map(|_| line).ok_or(io::ErrorKind::NotFound.into())
}
