//! What the host's own `[allow]` lets the coordinator change.

use std::path::Path;

use dimout_model::clock::DAY;
use dimout_model::{Failure, Millis, Result, duration, paths};
use globset::GlobBuilder;

use crate::config::{Allow, Config};

pub fn of(config: &Config) -> Result<&Allow> {
    config.allow.as_ref().ok_or_else(|| {
        Failure::refused("this host's agent only observes")
            .hint("add an [allow] section to its agent.toml and restart it; docs/brownouts.md has an example")
    })
}

/// `*` stays within a folder and `**` does not. Only the paths of Linux mind their case.
pub fn matcher(patterns: &[String]) -> Result<impl Fn(&Path) -> bool + use<>> {
    let compile = |pattern: &String| {
        let is_path = Path::new(pattern).is_absolute();
        let glob = GlobBuilder::new(pattern)
            .literal_separator(true)
            .case_insensitive(!is_path || paths::is_windows(pattern))
            .build();
        let glob = glob.map_err(|error| Failure::invalid(format!("[allow] in agent.toml: {error}")))?;
        Ok((is_path, glob.compile_matcher()))
    };
    let globs = patterns.iter().map(compile).collect::<Result<Vec<_>>>()?;
    Ok(move |name: &Path| globs.iter().any(|(is_path, glob)| *is_path == name.is_absolute() && glob.is_match(name)))
}

pub fn not_covered(key: &str, name: impl std::fmt::Display) -> Failure {
    Failure::refused(format!("the host's [allow] does not cover {name}"))
        .hint(format!("add it to `{key}` under [allow] in the host's agent.toml, and restart the agent"))
}

pub fn require(key: &str, patterns: &[String], name: &str) -> Result<()> {
    if matcher(patterns)?(Path::new(name)) { Ok(()) } else { Err(not_covered(key, name)) }
}

pub fn length(allow: &Allow, length: Millis) -> Result<()> {
    let longest = allow.longest.unwrap_or(DAY);
    if length > longest {
        let (length, longest) = (duration::words(length), duration::words(longest));
        return Err(Failure::refused(format!("{length} is longer than the host's limit of {longest}"))
            .hint("ask for less, or raise `longest` under [allow] in the host's agent.toml"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_only_its_own_kind_and_depth() {
        let patterns = ["/srv/out/**", "/data/*.csv", "dwh:legacy.*", "**/x"].map(String::from);
        let covers = matcher(&patterns).unwrap();
        for name in ["/srv/out/a/b.csv", "/data/a.csv", "dwh:Legacy.Orders"] {
            assert!(covers(Path::new(name)), "{name}");
        }
        for name in ["/srv/outer/a", "/srv/OUT/a", "/data/a/b.csv", "dwh:sales.orders", "account:dwh:legacy.a", "/x"] {
            assert!(!covers(Path::new(name)), "{name}");
        }
    }
}
