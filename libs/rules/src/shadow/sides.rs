//! What the name of a side stands for, and how a period's dates go into it.

use dimout_model::mask::{self, Url};
use dimout_model::{Failure, Result};
use jiff::{ToSpan, civil::Date};

use super::periods::days;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place<'a> {
    /// A file, a folder or a pattern.
    Files,
    /// `URL#WHAT`, or `NAME:WHAT` for a database in `agent.toml`, or `action:NAME`.
    Live { server: &'a str, what: &'a str },
}

impl<'a> Place<'a> {
    pub fn of(name: &'a str) -> Result<Self> {
        let Some((front, rest)) = name.split_once(':') else { return Ok(Self::Files) };
        // One letter is a drive.
        if front.len() < 2 || !front.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return Ok(Self::Files);
        }
        let (server, what) =
            if rest.starts_with("//") { name.split_once('#').unwrap_or((name, "")) } else { (front, rest) };
        // Passwords are often not escaped, so one may hold a `#` or a space.
        let in_account = [server, name.split(char::is_whitespace).next().unwrap_or(name)].iter().any(|url| {
            let account = url.strip_prefix(front).and_then(|url| url.strip_prefix("://")?.rsplit_once('@'));
            account.is_some_and(|(account, _)| account.split('/').next().unwrap_or(account).contains(':'))
        });
        if in_account || ["password=", "token="].iter().any(|name| server.to_lowercase().contains(name)) {
            return Err(Failure::refused("a password in a URL would show in the list of processes")
                .hint("leave it out, and use --password-file, PGPASSWORD or ~/.pgpass"));
        }
        if what.trim().is_empty() {
            let server = if Url::parse(server).is_some() { mask::url(server) } else { front.to_owned() };
            return Err(Failure::invalid(format!("no table or query is named in {server}"))
                .hint("write postgres://USER@HOST/DATABASE#SCHEMA.TABLE, or a query after the #"));
        }
        Ok(Self::Live { server, what: what.trim() })
    }
}

pub fn is_query(what: &str) -> bool {
    let first = what.trim_start_matches(['(', ' ']).split(char::is_whitespace).next().unwrap_or_default();
    let is_verb = ["select", "with", "table", "values"].iter().any(|verb| first.eq_ignore_ascii_case(verb));
    (is_verb && what.contains(char::is_whitespace)) || what.starts_with("--") || what.starts_with("/*")
}

pub fn is_dated(name: &str) -> bool {
    ["{date", "{yesterday", "{from", "{to}", "{to:"].iter().any(|mark| name.contains(mark))
}

/// Fills in `{date}`, `{yesterday}`, `{from}` and `{to}`, each with an optional `:%FORMAT`, for the
/// days from `first` to `last`. Several dates become a pattern, `{A,B}`, which only files can take.
pub fn fill(name: &str, first: Date, last: Date) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), name);
    while let Some((before, (inside, after))) = rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?))) {
        let (word, format) = inside.split_once(':').unwrap_or((inside, "%Y-%m-%d"));
        let dates: Vec<Date> = match word {
            "date" => days(first, last).collect(),
            "yesterday" => days(first, last).map(|day| day.saturating_sub(1.day())).collect(),
            "from" => vec![first],
            "to" => vec![last.saturating_add(1.day())],
            _ => Vec::new(),
        };
        let texts = dates.into_iter().map(|day| jiff::fmt::strtime::format(format, day));
        let mut texts = texts.collect::<Result<Vec<_>, _>>().map_err(|_| {
            Failure::invalid(format!("{{{inside}}} is not a way to write a date")).hint("write it like {date:%Y%m%d}")
        })?;
        texts.dedup();
        filled += before;
        filled += &match &texts[..] {
            [] => format!("{{{inside}}}"),
            [text] => text.clone(),
            _ if Place::of(name)? == Place::Files => format!("{{{}}}", texts.join(",")),
            _ => {
                return Err(Failure::invalid(format!("{{{inside}}} stands for many days of a month"))
                    .hint("use {from} and {to} in a query, or compare with --every day"));
            }
        };
        rest = after;
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn dates_are_filled_in_and_other_braces_stay() {
        let (first, last) = (date(2027, 1, 30), date(2027, 1, 31));
        assert_eq!(fill("/{a,b}/{date:%Y%m}/r_{yesterday}.csv", last, last).unwrap(), "/{a,b}/202701/r_2027-01-30.csv");
        assert_eq!(fill("/{date:%m}/{date:%d}", first, last).unwrap(), "/01/{30,31}");
        assert_eq!(fill("dwh:SELECT '{from}', '{to}'", first, last).unwrap(), "dwh:SELECT '2027-01-30', '2027-02-01'");
        assert!(fill("dwh:t_{date}", first, last).is_err() && fill("/{date:%H}", last, last).is_err());
    }

    #[test]
    fn a_password_is_refused_and_never_quoted() {
        for name in [
            "postgres://a:hunter2@b/c#t",
            "mysql://a:hun#ter2@b/c#t",
            "mysql://a:hun ter2@b/c#t",
            "postgres://b/c?password=hunter2#t",
        ] {
            let failure = Place::of(name).unwrap_err();
            assert!(failure.message.starts_with("a password") && !failure.message.contains("hun"), "{name}");
        }
        assert_eq!(Place::of("mysql://a@b:1/c#t"), Ok(Place::Live { server: "mysql://a@b:1/c", what: "t" }));
        assert_eq!(["C:\\a.csv", "./dwh:a", "/a/10:30.csv"].map(Place::of), [const { Ok(Place::Files) }; 3]);
    }
}
