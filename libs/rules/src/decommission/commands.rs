//! The commands that a person can run to remove things. A name stays one word, whatever it holds.

use std::fmt::Write;

/// One word for a POSIX shell. Control characters are spelled out, since a terminal would not show them.
pub fn word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+:@,".contains(c)) {
        return text.to_owned();
    }
    if !text.contains(char::is_control) {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    let spelled = text.bytes().fold(String::new(), |mut spelled, byte| {
        _ = match byte {
            b' '..=b'~' if !b"'\\".contains(&byte) => write!(spelled, "{}", char::from(byte)),
            _ => write!(spelled, "\\{byte:03o}"),
        };
        spelled
    });
    format!("$'{spelled}'")
}

/// One word for PowerShell, which takes curly quotes for quotes too.
pub fn powershell(text: &str) -> String {
    let doubled = text.chars().flat_map(|c| "'‘’‚‛".contains(c).then_some(c).into_iter().chain([c]));
    format!("'{}'", doubled.collect::<String>())
}

pub fn remove<S: AsRef<str>>(paths: &[S]) -> String {
    if paths.iter().any(|path| dimout_model::paths::is_windows(path.as_ref())) {
        let words: Vec<_> = paths.iter().map(|path| powershell(&path.as_ref().replace('/', "\\"))).collect();
        return format!("Remove-Item -LiteralPath {}", words.join(", "));
    }
    paths.iter().fold("rm --".to_owned(), |command, path| format!("{command} {}", word(path.as_ref())))
}

/// Deletes the lines that hold some text. With a line's number, only that line, and only while it holds
/// the text: the file may have been edited since.
pub fn delete_lines(path: &str, lines: &[(Option<u32>, &str)]) -> String {
    let script = lines.iter().map(|(number, text)| {
        let literal = text.chars().flat_map(|c| r"\/.*[^$".contains(c).then_some('\\').into_iter().chain([c]));
        let delete = format!("/{}/d", literal.collect::<String>().replace('\n', r"\n"));
        format!(" -e {}", word(&number.map_or(delete.clone(), |number| format!("{number}{{{delete};}}"))))
    });
    format!("sed -i --follow-symlinks{} {}", script.collect::<String>(), word(path))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    Postgres,
    Mysql,
    /// One that quotes as the standard does, and whose client is not known.
    Other,
}

impl Server {
    pub fn name(self, name: &str) -> String {
        let quote = if self == Self::Mysql { "`" } else { "\"" };
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }

    pub fn text(self, text: &str) -> String {
        let text = text.replace('\'', "''");
        match self {
            Self::Postgres if text.contains('\\') => format!("E'{}'", text.replace('\\', r"\\")),
            Self::Mysql => format!("'{}'", text.replace('\\', r"\\")),
            _ => format!("'{text}'"),
        }
    }

    pub fn run(self, database: &str, sql: &str) -> String {
        match self {
            // Unlike -d, the variable is never taken for a connection string.
            Self::Postgres => format!("PGDATABASE={} psql -c {}", word(database), word(sql)),
            Self::Mysql => format!("mysql -e {}", word(sql)),
            Self::Other => format!("{sql};"),
        }
    }
}

/// For a prefix or an object in a store. None for a whole bucket, or for a name with a part that varies.
pub fn remove_stored(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    rest.split_once('/')
        .filter(|(_, path)| !path.trim_matches('/').is_empty() && !url.contains(['{', '*', '?', '[']))?;
    let (object, prefix) = (word(url.trim_end_matches('/')), word(&format!("{}/", url.trim_end_matches('/'))));
    match scheme {
        "s3" => Some(format!("aws s3 rm {object} && aws s3 rm --recursive {prefix}")),
        "gs" => Some(format!("gsutil rm -r {object}")),
        "hdfs" => Some(format!("hdfs dfs -rm -r {object}")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn odd_name(random: &mut fastrand::Rng) -> String {
        let letters: Vec<_> = "ab '\"\\$`*?[]{}()!#&|;<>~^.-=%é\n\t\u{1b}".chars().collect();
        (0..random.usize(1..12)).map(|_| letters[random.usize(..letters.len())]).collect()
    }

    fn bash(script: &str) -> String {
        String::from_utf8(Command::new("bash").args(["-c", script]).output().unwrap().stdout).unwrap()
    }

    #[test]
    fn a_shell_reads_any_name_back_as_one_word() {
        let mut random = fastrand::Rng::with_seed(10);
        let names: Vec<_> = (0..500).map(|_| odd_name(&mut random)).collect();
        let words: Vec<_> = names.iter().map(|name| word(name)).collect();
        assert!(!words.concat().contains(char::is_control));
        let read = bash(&format!(r"printf '%s\0' {}", words.join(" ")));
        assert_eq!(read.split_terminator('\0').collect::<Vec<_>>(), names);
    }

    #[test]
    fn only_the_line_that_still_holds_the_text_is_deleted() {
        let (mut random, folder) = (fastrand::Rng::with_seed(10), tempfile::tempdir().unwrap());
        let path = format!("{}/a 'b", folder.path().display());
        for _ in 0..40 {
            let text = format!("{}x", odd_name(&mut random).replace('\n', "/"));
            std::fs::write(&path, format!("{text}\n1 {text} 2\nabx\n")).unwrap();
            bash(&delete_lines(&path, &[(Some(2), &text), (Some(3), &format!("{text}y"))]));
            assert_eq!(std::fs::read_to_string(&path).unwrap(), format!("{text}\nabx\n"));
        }
    }

    #[test]
    fn a_whole_bucket_is_never_offered() {
        assert_eq!(["s3://lake", "s3://lake/", "s3://lake/{date}"].map(remove_stored), [None, None, None]);
        assert_eq!(remove_stored("gs://lake/a b").unwrap(), "gsutil rm -r 'gs://lake/a b'");
    }
}
