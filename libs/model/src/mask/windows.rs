//! What may be shown of a Windows command line. Each word is put to the same allow-list as a shell's.

use std::sync::LazyLock;

use regex::Regex;

use super::arguments::Arguments;
use super::names::made_of;
use super::{HIDDEN, LONGEST, looks_random};
use crate::command::among;

/// They take `/P` for `-P`, with the value joined on.
const SQL_CLIENTS: &str = "sqlcmd osql isql bcp";
const SCRIPTS: &str = "bat cmd ps1 vbs js wsf py pl r jar sql dtsx kjb ktr";

/// The words, with their quotes, and the operators between them.
fn words(line: &str) -> impl Iterator<Item = &str> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[12]?>>?(?:&[12])?|<|[&|]+|(?:"[^"]*"?|[^\s"<>&|])+"#).expect("a fixed pattern")
    });
    WORD.find_iter(line).map(|word| word.as_str())
}

fn unquoted(word: &str) -> String {
    word.replace("\\\"\"", "").replace("\"\\\"", "").replace('"', "")
}

fn ending(word: &str) -> String {
    word.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default()
}

/// Masks a line for `cmd.exe`.
pub fn windows(line: &str) -> String {
    if line.len() > LONGEST {
        return HIDDEN.to_owned();
    }
    let (mut shown, words) = (String::new(), words(line).collect::<Vec<_>>());
    let is_operator = |word: &&str| word.starts_with(['&', '|']);
    for part in words.split_inclusive(is_operator) {
        let name = unquoted(part[0]).rsplit(['\\', '/']).next().unwrap_or_default().to_lowercase();
        let name = name.trim_end_matches(".exe");
        let mut arguments = Arguments::of(if name == "osql" { "sqlcmd" } else { name });
        for (at, raw) in part.iter().enumerate() {
            let word = unquoted(raw);
            // An unquoted password with `&` or `>` in it looks like two commands.
            let start = raw.as_ptr() as usize - line.as_ptr() as usize;
            let is_spaced = line[..start].ends_with(char::is_whitespace);
            let is_glued = !is_spaced && shown.trim_end_matches(['&', '|', '<', '>']).ends_with(HIDDEN);
            shown += if is_spaced && !shown.is_empty() { " " } else { "" };
            shown += &match stand_in(&word, name) {
                _ if is_glued && !raw.starts_with(['&', '|', '<', '>']) => HIDDEN.to_owned(),
                _ if raw.trim_start_matches(['1', '2']).starts_with(['&', '|', '<', '>']) => (*raw).to_owned(),
                _ if at == 0 && (is_path(&word) || made_of(&word, "_-.\\/") && !looks_random(&word)) => {
                    (*raw).to_owned()
                }
                _ if at == 0 => HIDDEN.to_owned(),
                Some(stand_in) if arguments.next(&stand_in).text == stand_in => (*raw).to_owned(),
                Some(_) => HIDDEN.to_owned(),
                None => match arguments.next(&word).text {
                    same if same == word => (*raw).to_owned(),
                    masked => masked,
                },
            };
        }
    }
    shown
}

/// A word as a shell's user would have written it, which the allow-list judges in its place.
fn stand_in(word: &str, program: &str) -> Option<String> {
    if is_path(word) {
        return Some("/opt/a.txt".into());
    }
    let switch = word.strip_prefix(['/', '-']).filter(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic()))?;
    let is_word = switch.chars().all(|c| c.is_ascii_alphabetic()) && !looks_random(switch);
    let may_hold_password = switch.starts_with(['p', 'P'])
        && !among("password pwd pass path par parameter project package purge", &switch.to_lowercase());
    let has_long_names = word.starts_with('/') || among("powershell pwsh", program);
    match switch.len() {
        1 => Some(format!("-{switch}")),
        _ if among(SQL_CLIENTS, program) && word.starts_with('/') => Some(format!("-{switch}")),
        _ if among("de decrypt rp", &switch.to_lowercase()) => Some("--password".into()),
        _ if is_word && has_long_names && !may_hold_password => Some(format!("--{}", switch.to_lowercase())),
        _ if word.starts_with('/') && word.contains(':') => Some(format!("-p{switch}")),
        _ => None,
    }
}

/// `C:\in`, `\\filer\share`, `%HOME%\in` or `bin\load.bat`, with nothing else in the same quotes.
fn is_path(word: &str) -> bool {
    let (first, rest) = word.split_once('\\').unwrap_or((word, ""));
    let is_drive = first.len() == 2 && first.ends_with(':');
    let is_variable = first.len() > 2 && first.starts_with('%') && first.ends_with('%');
    let is_anchored = !rest.is_empty() && (is_drive || is_variable || among(" . ..", first));
    let body = if is_drive { rest } else { word };
    // `"C:\load.bat secret"` is a command, and the name of no file.
    let goes_on = body.split(' ').rev().skip(1).any(|piece| {
        piece.rsplit_once('.').is_some_and(|(_, last)| last.starts_with(char::is_alphabetic) && !last.contains('\\'))
    }) || body.rsplit('\\').next().is_some_and(|last| last.contains(' ') && !last.contains('.'));
    (is_anchored || among(SCRIPTS, &ending(word)) && !word.contains(' '))
        && made_of(body, "\\_-.()$%*?{}~ ")
        && !goes_on
        && !body.split(' ').skip(1).any(|piece| piece.starts_with('-') && piece.len() > 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn programs_paths_and_switches_are_shown() {
        for line in [
            r#""C:\Program Files (x86)\PowerShell\7\pwsh.exe" -NoProfile -File C:\scripts\Backup-File.ps1 settings.json"#,
            r"cmd.exe /c %ETL%\bin\load.bat >> \\filer\logs$\load.log 2>&1",
            r#"dtexec /ISSERVER "\"\SSISDB\Sales\Load\Orders.dtsx\"" /X"#,
            r"sqlcmd -S db01 -d dwh -i D:\sql\a.sql && C:\etl\next.cmd",
        ] {
            assert_eq!(windows(line), line);
        }
    }

    #[test]
    fn no_password_is_shown() {
        for line in [
            "sqlcmd -U sa -P SECRET",
            "sqlcmd /U sa /PSECRET",
            r"C:\Tools\BCP.EXE t out C:\a.csv -PSECRET",
            r"dtexec /F C:\a.dtsx /De SECRET",
            r#"dtexec /CONN "a;Password=SECRET;""#,
            r"net use \\filer\in SECRET /user:etl",
            r"load.exe /password:SECRET",
            r"load.exe /Password C:\SECRET",
            r#"cmd /c "C:\load.bat SECRET""#,
            r#"cmd /c "C:\load SECRET""#,
            r#"powershell -Command "C:\a.ps1 -Password SECRET""#,
            "load.exe -p a&SECRET",
            "set PW=SECRET&& load.exe",
            "winscp.com sftp://etl:SECRET@partner/in",
        ] {
            assert!(!windows(line).contains("SECRET"), "{}", windows(line));
        }
    }
}
