//! Commands for a person to type, in the host's own shell.

use std::path::Path;

pub fn quoted(path: &Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into_owned()
}

pub fn run(program: &Path, variables: &[(&str, &str)]) -> String {
    let settings = variables.iter().map(|(name, value)| format!("{name}={} ", shell_words::quote(value)));
    settings.chain([quoted(program)]).collect()
}

/// It replaces nothing.
pub fn rename(from: &Path, to: &Path) -> String {
    format!("mv -n {} {}", quoted(from), quoted(to))
}
