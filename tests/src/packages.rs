//! Single files out of packages on npm and crates.io, which are fetched once and kept beside the built programs.
//! Not for a test that is in an [`crate::Estate`] already, whose network has no way out.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use crate::built;

/// `package` is like `axe-core@4.14.1`.
#[track_caller]
pub fn npm_file(package: &str, file: &str) -> PathBuf {
    unpacked(package, file, r#"tar -xzf "$(npm pack --silent "$1")" --strip-components=1 "package/$2""#)
}

#[track_caller]
pub fn crate_file(package: &str, file: &str) -> PathBuf {
    let script = r#"CARGO_HOME=${CARGO_HOME:-$HOME/.cargo} name=$(echo "$1" | tr @ -)
        cargo info --quiet --registry crates-io "$1" >/dev/null &&
        for archive in "$CARGO_HOME"/registry/cache/*/"$name.crate"; do tar -xzf "$archive" --strip-components=1 "$name/$2"; done"#;
    unpacked(package, file, script)
}

#[track_caller]
fn unpacked(package: &str, file: &str, script: &str) -> PathBuf {
    let folder = built("dimout").with_file_name("packages").join(package);
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !folder.join("unpacked").exists() {
        let output =
            Command::new("sh").args(["-c", script, "sh", package, file]).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "cannot fetch {package}: {}", String::from_utf8_lossy(&output.stderr));
        fs::write(folder.join("unpacked"), "").unwrap();
    }
    folder.join(file)
}
