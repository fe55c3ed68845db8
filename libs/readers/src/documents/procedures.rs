//! Files of SQL. Each routine is a job, and so are the statements outside them.

use std::borrow::Cow;
use std::sync::LazyLock;

use dimout_model::clock::{DAY, HOUR, MINUTE, SECOND};
use dimout_model::command::among;
use dimout_model::findings::{DatasetRef, Definition};
use dimout_model::schedule::{self, Days, Rule};
use dimout_model::{Millis, Result};
use dimout_sql::{Dialect, Routine};
use foldhash::HashMap;
use regex::{Regex, RegexSet};

use super::expression::pattern;
use super::{File, Format, name_of};
use crate::scripts::{Gathering, Session, Use, is_sql};
use crate::xml::Lines;

pub(super) static FORMAT: Format = Format::new("sql", recognise, read);

pub const ENDINGS: &str = "sql prc proc sp spl pls plb pks tpb pkb pck pkg fnc trg ddl hql q bteq btq tsql psql pgsql";
/// The kind of the job that a file's loose statements make.
pub const SCRIPT: &str = "script";

/// What only one dialect writes. The dialect with the most of its signs is taken.
const SIGNS: [(Dialect, &str); 20] = [
    (Dialect::Tsql, r"^\s*go\s*$"),
    (Dialect::Tsql, r"\b(?:create|alter)\s+proc\b|\bnocount\b|\bcreate\s+or\s+alter\b|\bdbo\b"),
    (Dialect::Tsql, r"\bdeclare\s+@|\bexec(?:ute)?\s*\(?\s*@|\bproc(?:edure)?\s+\S+\s*\(?\s*@|\bexec\s+[\w.]+"),
    (Dialect::Tsql, r"\b(?:from|into|procedure|join)\s+[\[#]"),
    (Dialect::Oracle, r"^\s*/\s*$"),
    (Dialect::Oracle, r"\bvarchar2\b|\bdbms_\w+\.|\bpackage\s+body\b|\b(?:non)?editionable\b"),
    (Dialect::Oracle, r"\b(?:procedure|function)\s+[\w.$]+\s*(?:\([^;]*?\))?\s*(?:return\s+\S+\s+)?(?:is|wrapped)\b"),
    (Dialect::Postgres, r"\blanguage\s+'?(?:plpgsql|plpython)"),
    (Dialect::Postgres, r"\bas\s+\$\w*\$"),
    (Dialect::Postgres, r"^\\\w|\bsearch_path\b|\bperform\s"),
    (Dialect::Mysql, r"^\s*delimiter\s"),
    (Dialect::Mysql, r"\bdefiner\s*=|\bengine\s*="),
    (Dialect::Mysql, r"\b(?:procedure|function|exists)\s+`"),
    (Dialect::Teradata, r"^\s*\.(?:logon|if|run|quit|export|set)\b"),
    (Dialect::Teradata, r"\b(?:multiset|volatile)\s+table\b|\bcollect\s+stat|\bprimary\s+index\b|^\s*locking\s"),
    (
        Dialect::Teradata,
        r"^\s*(?:sel|del)\s|^\s*replace\s+(?:procedure|macro|view)\b|\bcreate\s+macro\b|^\s*update\s+\S+\s+from\b",
    ),
    (Dialect::Hive, r"\binsert\s+overwrite\b|\bstored\s+as\b|\blateral\s+view\b"),
    (Dialect::Snowflake, r"\blanguage\s+javascript\b"),
    (Dialect::Snowflake, r"\bexecute\s+as\s+(?:caller|owner)\s+as\s+[$']"),
    (Dialect::Bigquery, r"`[\w-]+\.\w+\.\w+`"),
];

/// It neither reads nor writes the table's rows, and fails without the table.
static STATISTICS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?im)^\s*collect\s+(?:summary\s+)?stat[^;]*?\son\s+(?:temporary\s+)?([\w."]+)"#));

fn recognise(file: &File) -> bool {
    static ROUTINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?im)^\s*create\s+(?:or\s+\w+\s+)?(?:definer\S+\s+)?(?:proc|procedure|function|package\s+body)\s")
    });
    static STATEMENT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?im)^\s*(?:create|alter|select|insert|update|delete|merge)\s"));
    let text = text_of(file);
    // Programs of other kinds share some of the endings.
    let is_binary = file.bytes.contains(&0) && !STATEMENT.is_match(&text) && file.holds("\0");
    let is_text = !is_binary && !text.trim().is_empty() && file.root.is_empty();
    is_text
        && (among(ENDINGS, &file.ending)
            || among("txt ", &file.ending) && !text.starts_with("#!") && (is_sql(&text) || ROUTINE.is_match(&text)))
}

/// A copy may be padded with NULs, and UTF-16 that has lost its byte order mark is full of them.
fn text_of<'a>(file: &File<'a>) -> Cow<'a, str> {
    let text = file.text();
    if text.contains('\0') { text.replace('\0', "").into() } else { text }
}

fn dialect_of(text: &str) -> Dialect {
    static SET: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(SIGNS.map(|(_, sign)| format!("(?imR){}", sign.replace(r"\b", r"(?-u:\b)"))))
            .expect("fixed patterns")
    });
    let seen: Vec<_> =
        SET.matches(&text[..text.floor_char_boundary(1 << 20)]).into_iter().map(|at| SIGNS[at].0).collect();
    seen.iter().copied().rev().max_by_key(|dialect| seen.iter().filter(|it| *it == dialect).count()).unwrap_or_default()
}

fn read(file: &File) -> Result<Vec<Definition>> {
    let text = text_of(file);
    let dialect = file.dialect.unwrap_or_else(|| dialect_of(&text));
    let (routines, lines) = (dimout_sql::routines(&text, dialect), Lines::of(&text));
    let mut by_leaf = HashMap::<String, Vec<&Routine>>::default();
    routines.iter().for_each(|it| by_leaf.entry(leaf(&it.name).to_lowercase()).or_default().push(it));
    // Overloads, and one routine that is defined twice, make one job.
    let (mut jobs, mut places) = (Vec::<(Definition, Gathering)>::new(), HashMap::default());
    for routine in &routines {
        let name = routine.name.to_lowercase();
        let session = Session::at(dialect, None, Some(&routine.database));
        let key = format!("{}:{}:{name}", routine.kind, if name.is_empty() { &file.path } else { &session.database });
        let place = *places.entry(key.clone()).or_insert_with(|| {
            let job = match routine.kind {
                "statements" => Definition {
                    aliases: vec![file.path.clone()],
                    ..file.job(SCRIPT, dialect.name(), name_of(&file.path))
                },
                _ => Definition {
                    key,
                    is: Some(DatasetRef::table(&session.database, &name)),
                    ..file.job("procedure", dialect.name(), &name)
                },
            };
            let line = if name.is_empty() { 0 } else { lines.at_offset(routine.start) };
            jobs.push((Definition { line, ..job }, Gathering::new(&file.name)));
            jobs.len() - 1
        });
        let (job, found) = &mut jobs[place];
        *found.declared().lines.get_or_insert(0) += routine.text.trim().lines().count() as u64;
        if routine.is_wrapped {
            "it is wrapped".clone_into(&mut job.unknown);
            continue;
        }
        if routine.is_external {
            found.unresolved("runs code that is not SQL");
        } else {
            found.sql(&session, &routine.text);
        }
        for named in STATISTICS.captures_iter(&routine.text).take_while(|_| dialect == Dialect::Teradata) {
            found.table(Use::Named, &session, "", &named[1]);
        }
        if routine.kind == "event" {
            event(job, &text[routine.start..]);
        }
        if let Some(table) = &routine.fired_by {
            job.command = format!("when {} is written", table.to_lowercase());
            found.table(Use::Read, &session, "", table);
        }
        // Only its definition tells a function of the site's own from one that is built in.
        for function in dimout_sql::tables(&routine.text, dialect).functions {
            let alike = by_leaf.get(&leaf(&function).to_lowercase()).into_iter().flatten();
            for called in alike.filter(|it| it.name != routine.name).take(1) {
                found.table(Use::Call, &session, "", if function.contains('.') { &function } else { &called.name });
            }
        }
    }
    let jobs = jobs.into_iter().filter_map(|(job, found)| {
        let mut it = found.finish();
        // A package's members call one another by their bare names.
        for call in it.calls.iter_mut().filter(|_| dialect == Dialect::Oracle) {
            let bare = String::from_utf8_lossy(&call.name).into_owned();
            let member = format!("{}.{bare}", job.name.rsplit_once('.').unwrap_or_default().0);
            if by_leaf.get(&bare).is_some_and(|alike| alike.iter().any(|it| it.name.eq_ignore_ascii_case(&member))) {
                call.name = member.into();
            }
        }
        let is_empty = it.reads.is_empty() && it.writes.is_empty() && it.calls.is_empty() && it.starts.is_empty();
        let is_frame = job.kind == SCRIPT || job.key.starts_with("package:");
        let is_wanted = !is_frame || !is_empty || !job.unknown.is_empty() || places.len() == 1;
        is_wanted.then(|| Definition { declared: job.unknown.is_empty().then_some(it), ..job })
    });
    Ok(jobs.collect())
}

/// MySQL runs an event by the clock. `text` begins with its definition.
fn event(job: &mut Definition, text: &str) {
    static HEAD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?is)\bon\s+schedule\s+(?:every\s+'?(\d{1,6})'?\s+(second|minute|hour|day|week)\s)?(.*?)\bdo\b")
    });
    let Some(found) = HEAD.captures(text) else { return };
    let part = |at| found.get(at).map_or(String::new(), |it| it.as_str().to_lowercase());
    let units = [("second", SECOND), ("minute", MINUTE), ("hour", HOUR), ("day", DAY), ("week", 7 * DAY)];
    let every =
        units.iter().find(|(name, _)| *name == part(2)).zip(part(1).parse::<Millis>().ok().filter(|it| *it > 0));
    job.schedule = match every {
        Some(((_, unit), count)) => format!("every {}", schedule::length(count * unit)),
        None => Rule::at([], Days::Unknown).to_string(),
    };
    let words = part(3);
    job.enabled = !words.split('\'').step_by(2).any(|part| part.contains("disable") && !part.contains("disable on"));
}

fn leaf(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
