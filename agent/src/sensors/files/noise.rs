//! Tells a job's data from all else that any program opens. Paths are as the host names them.

use std::path::Path;

use bstr::ByteSlice;
use dimout_model::paths;

#[rustfmt::skip]
const SYSTEM_FOLDERS: &[&str] = &[
    "/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/nix", "/proc", "/run", "/sbin", "/snap", "/sys", "/usr",
    "/var/cache", "/var/lib/apt", "/var/lib/dpkg", "/var/lib/rpm", "/var/lib/samba", "/var/lib/sss", "/var/lib/sudo",
    "/var/lib/systemd", "/var/lock", "/var/log/btmp", "/var/log/journal", "/var/log/lastlog", "/var/log/wtmp", "/var/mail",
    "/var/run", "/var/spool/anacron", "/var/spool/cron", "/var/spool/exim4", "/var/spool/mail", "/var/spool/postfix",
];
const LIBRARY_FOLDERS: &[&str] =
    &[".gnupg", ".ssh", "__pycache__", "site-packages", "dist-packages", "node_modules", "perl5", "zoneinfo"];
#[rustfmt::skip]
const CODE: &[&str] = &[
    "awk", "bash", "class", "jar", "js", "ksh", "lock", "mo", "php", "pid", "pl", "pm", "ps1", "py", "pyc", "r", "rb", "sh", "so",
];
const DATA: &[&str] = &["avro", "csv", "dat", "dbf", "parquet", "psv", "tsv", "xls", "xlsm", "xlsx"];
const TEMPORARY: &[&str] = &["crdownload", "filepart", "part", "partial", "swp", "temp", "tmp"];

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

/// Not a share, though a job names it: the system's own, or one that everybody uses.
pub fn is_no_share(folder: &Path) -> bool {
    let is_everybodys =
        ["/", "/home", "/opt", "/tmp", "/var", "/var/lib", "/var/log", "/var/tmp"].map(Path::new).contains(&folder);
    is_everybodys || belongs_to_system(folder) || belongs_to_windows(&paths::comparable(&folder.to_string_lossy()))
}

fn belongs_to_windows(folder: &str) -> bool {
    ["c:/", "c:/programdata", "c:/temp", "c:/users"].contains(&folder)
        || ["c:/windows", "c:/program files", "c:/program files (x86)"]
            .iter()
            .any(|it| Path::new(folder).starts_with(it))
}

pub fn belongs_to_system(folder: &Path) -> bool {
    let is_local = folder.starts_with("/usr/local") && folder.components().count() > 3 && !is_local_software(folder);
    !is_local && SYSTEM_FOLDERS.iter().any(|system| folder.starts_with(system))
}

fn is_local_software(path: &Path) -> bool {
    let part = path.iter().nth(3).unwrap_or_default();
    ["bin", "etc", "include", "lib", "lib64", "libexec", "sbin", "share"].iter().any(|known| part == *known)
}

/// Programs, their libraries and their key rings, wherever they lie.
pub fn is_code(path: &Path) -> bool {
    has_extension(path, CODE)
        || name(path).contains_str(".so.")
        || name(path) == b"pyvenv.cfg"
        || path.iter().any(|part| LIBRARY_FOLDERS.iter().any(|library| part == *library))
}

/// The system's files, caches and users' settings. What is plainly a table of data is never that.
pub fn is_upkeep(path: &Path) -> bool {
    let is_hidden = path.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));

    (is_hidden || belongs_to_system(path))
        && (!has_extension(path, DATA) || path.starts_with("/usr/share") || path.starts_with("/usr/lib"))
}

/// The upkeep that is to be met in a share too, when a job names a file in its user's home.
pub fn is_setting_or_cache(path: &Path) -> bool {
    let is_in_home = path.starts_with("/root") || path.starts_with("/home");
    is_in_home && is_upkeep(path)
}

/// Named as programs name what they mean to rename or delete.
pub fn looks_temporary(path: &Path) -> bool {
    let name = name(path);
    let by_rsync = name.starts_with(b".") && path.extension().is_some_and(|random| random.len() == 6);
    let by_mkstemp = [("tmp", 11), ("sed", 9)]
        .iter()
        .any(|(start, length)| name.len() == *length && name.starts_with(start.as_bytes()) && !name.contains(&b'.'));
    by_rsync
        || by_mkstemp
        || has_extension(path, TEMPORARY)
        || name.ends_with(b"~")
        || ["~$", "sh-thd", ".~lock."].iter().any(|start| name.starts_with(start.as_bytes()))
        || path.iter().any(|part| part.len() == 14 && part.as_encoded_bytes().starts_with(b"tmp."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_told_from_the_rest() {
        let is_noise = |path| is_code(Path::new(path)) || is_upkeep(Path::new(path));
        for path in ["/home/bob/rates.csv", "/etc/etl/map.csv", "/tmp/handover", "/usr/local/etl/in.txt", "/library/a"]
        {
            assert!(!is_noise(path), "{path}");
        }
        for path in [
            "/etc/ld.so.cache",
            "/usr/share/distro-info/debian.csv",
            "/usr/local/lib/a",
            "/opt/oracle/libclntsh.so.19.1",
            "/opt/venv/lib/site-packages/a/iris.csv",
            "/home/etl/.pgpass",
            "/home/etl/.cache/pip/x",
        ] {
            assert!(is_noise(path), "{path}");
        }
    }
}
