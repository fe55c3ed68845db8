use std::ffi::{CString, OsStr};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, User, access, geteuid, gethostname};

/// The `root` that stands for this machine itself.
pub const WHOLE_HOST: &str = "/";

pub fn host_name() -> String {
    gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn user_name() -> Option<String> {
    User::from_uid(geteuid()).ok().flatten().map(|user| user.name)
}

pub fn is_admin() -> bool {
    geteuid().is_root()
}

/// Where programs keep their state: the system's folder for root, and else the user's own.
pub fn state_folder() -> PathBuf {
    let own = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let own = own.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    own.filter(|_| !is_admin()).unwrap_or_else(|| "/var/lib".into())
}

pub fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// What `canonicalize` gave, as people write it.
pub fn plain(path: PathBuf) -> PathBuf {
    path
}

/// Where this process finds a path of the host whose files lie at `root`.
pub fn beneath(root: &Path, on_host: &Path) -> PathBuf {
    root.join(on_host.strip_prefix("/").unwrap_or(on_host))
}

/// Makes a folder, and any above it, that only this user can enter.
pub fn private_folder(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes a new file that only this user can open.
pub fn create_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
}

/// Refuses settings or state that any user could have put there. Here, only root can write in the usual places.
pub fn check_not_planted(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Whether nobody can change it but root and this user.
pub fn only_admins_change(path: &Path) -> io::Result<bool> {
    fs_err::metadata(path).map(|it| it.mode() & 0o022 == 0 && [0, geteuid().as_raw()].contains(&it.uid()))
}

/// Whether its mode gives any right to others than its owner.
pub fn has_open_mode(file: &Metadata) -> bool {
    file.mode() & 0o077 != 0
}

pub fn can_write(folder: &Path) -> bool {
    access(folder, AccessFlags::W_OK).is_ok()
}

/// For reading, without moving the access time or waiting for a pipe's other end.
pub fn open_quietly(path: &Path) -> io::Result<File> {
    let open = |flags| File::options().read(true).custom_flags(flags | libc::O_NONBLOCK).open(path);
    open(libc::O_NOATIME).or_else(|_| open(0))
}

/// Whether a file can be kept open without getting in the way of those who write, move or remove it.
pub const HOLDING_IS_HARMLESS: bool = true;

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub fn sync_folder(folder: &Path) -> io::Result<()> {
    fs_err::File::open(folder)?.sync_all()
}

/// Fails with `AlreadyExists` rather than replace anything.
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    let [old, new] = [from, to].map(|path| CString::new(path.as_os_str().as_bytes()));
    let (old, new, here) = (old?, new?, libc::AT_FDCWD);
    // SAFETY: both names end in NUL and outlive the call.
    if unsafe { libc::syscall(libc::SYS_renameat2, here, old.as_ptr(), here, new.as_ptr(), libc::RENAME_NOREPLACE) }
        == 0
    {
        return Ok(());
    }
    // Network file systems and old kernels lack that flag.
    match fs_err::symlink_metadata(to) {
        Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => fs_err::rename(from, to),
        Err(error) => Err(error),
    }
}

/// The number by which its file system knows a file under any name. `metadata` is that of `path`.
pub fn number(_: &Path, metadata: &Metadata) -> u64 {
    metadata.ino()
}

/// That number, and how many names the file has.
pub fn number_and_links(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|it| (it.ino(), it.nlink()))
}

/// On the disk that holds it, for this user.
pub fn free_bytes(folder: &Path) -> io::Result<f64> {
    let disk = nix::sys::statvfs::statvfs(folder)?;
    let blocks = if is_admin() { disk.blocks_free() } else { disk.blocks_available() };
    Ok(blocks as f64 * disk.fragment_size() as f64)
}
