//! Names in jobs' code that stand for many datasets: folders, `*.csv`, `rates_{name}.csv`.

use std::sync::LazyLock;

use dimout_model::family::DATE;
use regex::Regex;

use super::mapping::leaf_of;

static PARTS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{[^{}]*\}|\*|\?|[^{*?]+|\{").expect("a fixed pattern"));

fn is_variable(part: &str) -> bool {
    part.len() > 1 && part.starts_with('{') && part != DATE
}

/// Matches the names of the datasets that it could mean, and all that lies in such folders.
pub fn matcher(name: &str) -> Option<Regex> {
    let separator = if dimout_model::paths::is_windows(name) { r"/\\" } else { "/" };
    let parts = PARTS.find_iter(name).map(|part| match part.as_str() {
        "*" => format!("[^{separator}]*"),
        // Several of these may have become one `{date}`.
        "?" => format!(r"(?:\{{date\}}|[^{separator}])?"),
        part if is_variable(part) => ".+".to_owned(),
        text => regex::escape(text),
    });
    Regex::new(&format!("^{}(?:[{separator}].*)?$", parts.collect::<String>().trim_end_matches('/'))).ok()
}

/// `rates_{name}.csv` and `*.csv` say what is meant. `{name}.csv` says only that something is
/// chosen at run time.
pub fn is_telling(kind: &str, name: &str) -> bool {
    let last = if kind == "table" { leaf_of(name) } else { name.rsplit(['/', '\\']).next().unwrap_or(name) };
    !PARTS.find_iter(last.split('.').next().unwrap_or(last)).all(|part| is_variable(part.as_str()))
}

/// What every match begins with.
pub fn fixed_start(name: &str) -> &str {
    &name[..name.find(['{', '*', '?']).unwrap_or(name.len())]
}
