//! Commands for a person to type, in PowerShell.

use std::path::Path;

use dimout_rules::decommission::commands::powershell;

pub fn quoted(path: &Path) -> String {
    powershell(&path.to_string_lossy())
}

pub fn run(program: &Path, variables: &[(&str, &str)]) -> String {
    let settings = variables.iter().map(|(name, value)| format!("$env:{name} = {}; ", powershell(value)));
    settings.chain([format!("& {}", quoted(program))]).collect()
}

/// It replaces nothing.
pub fn rename(from: &Path, to: &Path) -> String {
    format!("[IO.File]::Move({}, {})", quoted(from), quoted(to))
}
