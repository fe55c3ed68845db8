//! Tells one command in the wrappings of different schedulers.

use super::{CHORES, GUARDS, Runs, among, assignment, file_name, key, runs, simple_commands};
use crate::mask;

const SYSTEM_FOLDERS: &str = " /bin/ /sbin/ /usr/bin/ /usr/sbin/";
/// `sh -c` inside one another.
const DEEPEST: usize = 4;

/// The `Definition.work` of shell text that starts in `folder`, which may be empty. It rests on the
/// programs and their arguments, and not on locks, interpreters, guards or where the output goes.
pub fn work(user: &str, folder: &str, text: &str) -> String {
    let mut commands = Vec::new();
    match gather(text, &mut folder.to_owned(), 0, &mut commands) {
        Some(()) if !commands.is_empty() => key(user, &commands.join("; ")),
        _ => String::new(),
    }
}

/// None if an argument is one that the key leaves out, since two commands might differ only there.
fn gather(text: &str, folder: &mut String, depth: usize, commands: &mut Vec<String>) -> Option<()> {
    for words in simple_commands(text) {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let mut words = &words[..];
        while let Runs::Command(at) = runs(words) {
            words = &words[at..];
        }
        let name = file_name(words[0]);
        let (words, is_script) = match runs(words) {
            Runs::Shell(at) => {
                (depth < DEEPEST).then(|| gather(words[at], folder, depth + 1, commands))??;
                continue;
            }
            _ if name == "cd" => {
                *folder = words.get(1).copied().unwrap_or_default().to_owned();
                continue;
            }
            _ if assignment(words[0]).is_some() || among(GUARDS, name) || among(CHORES, name) => continue,
            Runs::Script(at) | Runs::Module(at) => (&words[at..], true),
            _ => (words, words[0].contains('/')),
        };
        let program = match words[0] {
            path if path.starts_with('/') && among(SYSTEM_FOLDERS, path.trim_end_matches(file_name(path))) => {
                file_name(path).into()
            }
            path if is_script && !path.starts_with('/') => {
                format!("{}/{}", folder.trim_end_matches('/'), path.trim_start_matches("./"))
            }
            path => path.to_owned(),
        };
        let shown = mask::arguments(file_name(&program), &words[1..]);
        let mut pairs = words[1..].iter().zip(&shown);
        pairs.all(|(word, shown)| word == shown || mask::is_name(word)).then_some(())?;
        commands.push(shell_words::join([&*program].iter().chain(&words[1..])));
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappings_do_not_count_and_arguments_do() {
        let plain = work("etl", "", "/opt/etl/load.sh east");
        for text in [
            "flock -n /run/a.lock /bin/bash /opt/etl/load.sh east >> /var/log/a.log 2>&1",
            "cd /opt/etl && ./load.sh east | logger",
            "/bin/sh -c '[ -x /opt/etl/load.sh ] && nice /opt/etl/load.sh east'",
        ] {
            assert_eq!(work("etl", "", text), plain, "{text}");
        }
        for text in ["/opt/etl/load.sh west", "/opt/hr/load.sh east", "/opt/etl/load.sh east && /opt/etl/send.sh"] {
            assert_ne!(work("etl", "", text), plain, "{text}");
        }
        assert_ne!(work("root", "", "/opt/etl/load.sh east"), plain);
        assert_eq!(work("etl", "", "psql -c 'call load()'"), "");
    }
}
