//! What can be told of a job from its command line alone: its name and its key.

pub(crate) mod lexer;
mod work;
mod wrappers;

pub use work::work;
pub use wrappers::{Runs, SHELLS, among, assignment, file_name, program, runs};
use xxhash_rust::xxh3::xxh3_64;

use crate::mask;
use lexer::Word;

/// The `Definition.key` of the job that runs `text` as `user`. A crontab, cron's log and a live
/// `sh -c` all have the same text, so they agree without talking to each other.
///
/// The key is a hash of the masked command, so a guess at a password cannot be checked against it. Ten
/// more bits tell `load.sh east` from `load.sh west`; nothing in a credential's place goes into them.
pub fn key(user: &str, text: &str) -> String {
    let masked = mask::Masked::of(text.trim());
    let shown = xxh3_64(format!("{user}\0{}", masked.text).as_bytes());
    format!("{shown:016x}{:03x}", xxh3_64(masked.arguments.as_bytes()) & 0x3ff)
}

/// The unquoted words of each simple command, without redirections. Expansions stay as written.
pub fn simple_commands(text: &str) -> Vec<Vec<String>> {
    let tokens = lexer::tokens(text);
    let unquoted = |at: usize| {
        let word = Word::new(tokens[at].raw);
        word.restore(&word.text, str::to_owned)
    };
    lexer::commands(&tokens).into_iter().map(|words| words.into_iter().map(unquoted).collect()).collect()
}

/// The file name of the main script or program, seen through guards and wrappers.
pub fn name(text: &str) -> String {
    main_program(text).map_or_else(|| "command".to_owned(), |path| file_name(&path).to_owned())
}

/// The main script or program as it is written. For `run-parts`, the folder.
pub fn main_program(text: &str) -> Option<String> {
    let mut candidates = Vec::new();
    gather(&mask::command(text), &mut candidates);
    candidates.retain(|(_, path)| !file_name(path).is_empty() && file_name(path) != mask::HIDDEN);
    candidates.into_iter().min_by_key(|(part, _)| *part).map(|(_, path)| path)
}

/// The likeliest to be a job's purpose comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Script,
    Program,
    Chore,
    Guard,
}

const GUARDS: &str =
    "cd pushd test [ [[ command which type sleep export set umask ulimit true false : exit fi done } for . source";
const CHORES: &str = "echo printf date mkdir touch rm cat logger tee mountpoint pgrep pidof grep mail mailx kinit";

fn gather(masked: &str, candidates: &mut Vec<(Part, String)>) {
    for words in simple_commands(masked) {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let mut words = &words[..];
        while let Runs::Command(at) = runs(words) {
            words = &words[at..];
        }
        let (first, name) = (words[0], file_name(words[0]));
        let (part, path) = match runs(words) {
            Runs::Shell(at) => {
                gather(words[at], candidates);
                (Part::Guard, first)
            }
            _ if assignment(first).is_some() => continue,
            Runs::Script(at) if among(GUARDS, name) => (Part::Chore, words[at]),
            _ if among(GUARDS, name) => (Part::Guard, first),
            Runs::Script(at) | Runs::Module(at) => (Part::Script, words[at]),
            Runs::Code(_) => (Part::Chore, first),
            _ if among(CHORES, name) => (Part::Chore, first),
            _ if name == "run-parts" => {
                (Part::Script, words.iter().rfind(|word| word.contains('/')).map_or(first, |w| w))
            }
            _ if among(" /bin/ /sbin/ /usr/bin/ /usr/sbin/", first.trim_end_matches(name)) && !name.contains('.') => {
                (Part::Program, first)
            }
            _ => (Part::Script, first),
        };
        candidates.push((part, path.to_owned()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_named_for_its_main_script() {
        for (text, expected) in [
            ("/opt/etl/nightly_revenue.sh >> /var/log/x.log 2>&1", "nightly_revenue.sh"),
            ("cd /opt/etl && ./load.sh east | mail -s done ops", "load.sh"),
            ("flock -n /run/x.lock nice -n 10 timeout 1h /opt/venv/bin/python3.11 -u etl/load.py", "load.py"),
            ("/usr/bin/flock -w 5 /run/x.lock -c 'cd /opt; sh load'", "load"),
            (". ~/.profile; PGPASSWORD=x psql -f /opt/a.sql", "psql"),
            ("test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }", "cron.daily"),
            ("[ -x /usr/lib/a ] && if [ ! -d /run/systemd/system ]; then /usr/lib/a; fi", "a"),
            ("perl -e 'sleep 9' && certbot -q renew", "certbot"),
            ("/bin/bash -l -c \"python3 -m etl.load --to=/opt/o.json\"", "etl.load"),
            ("su - etl -c '$HOME/bin/feed.pl'", "feed.pl"),
            ("\"/opt/o'brien/load.sh\" east", "load.sh"),
            (r"sh /opt/etl/bob\'s.sh", "bob's.sh"),
            ("java -Xmx1g -jar /opt/feed.jar", "feed.jar"),
        ] {
            assert_eq!(name(text), expected, "{text}");
        }
    }

    #[test]
    fn a_key_tells_arguments_apart_and_says_nothing_of_credentials() {
        assert_ne!(key("etl", "/opt/load.sh east"), key("etl", "/opt/load.sh west"));
        assert_ne!(key("etl", "/opt/load.sh"), key("root", "/opt/load.sh"));
        assert_eq!(key("etl", "/opt/load.sh"), key("etl", "/opt/load.sh \t"));
        for text in [
            "mysql -pSECRET",
            "PGPASSWORD=SECRET psql",
            "sqlplus scott/SECRET@db",
            "load.sh --token SECRET",
            "load.sh --password=SECRET",
            "curl https://a:SECRET@b/c?d=SECRET",
            "echo SECRET | kinit etl",
            "sh -c 'sshpass -p SECRET ssh a'",
        ] {
            assert_eq!(key("etl", text), key("etl", &text.replace("SECRET", "other")), "{text}");
        }
    }
}
