//! Definitions that a tool saves as a document: ETL jobs, procedures, workbooks, reports and Access databases.

mod datastage;
mod expression;
mod informatica;
mod pentaho;
mod procedures;
mod reports;
mod ssis;
mod talend;
#[cfg(test)]
mod tests;
mod workbooks;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::LazyLock;

use dimout_model::findings::{DatasetRef, Declared, Definition, Definitions, Findings, Problem, Problems, Source};
use dimout_model::{Failure, Result};
use dimout_sql::Dialect;

use crate::scripts::{UNKNOWN, is_rooted, label, tidy};

/// Bytes of a file that is read whole.
pub const LARGEST: u64 = 256 << 20;
const HEAD: usize = 64 << 10;
const ENDINGS: &str =
    "dtsx ispac ktr kjb hpl hwf item dsx isx xml xlsx xlsm xlsb xls xltx xltm rdl rdlc rsd mdb mde accdb accde";

pub(crate) struct Format {
    name: &'static str,
    recognise: fn(&File) -> bool,
    read: fn(&File) -> Result<Vec<Definition>>,
    /// How many bytes it needs.
    pub wanted: u64,
}

impl Format {
    const fn new(name: &'static str, recognise: fn(&File) -> bool, read: fn(&File) -> Result<Vec<Definition>>) -> Self {
        Self { name, recognise, read, wanted: u64::MAX }
    }
}

static FORMATS: &[&Format] = &[
    &ssis::PACKAGE,
    &ssis::PROJECT,
    &informatica::FORMAT,
    &pentaho::FORMAT,
    &talend::FORMAT,
    &datastage::FORMAT,
    &datastage::ARCHIVE,
    &reports::FORMAT,
    &ACCESS,
    &workbooks::FORMAT,
];

static ACCESS: Format = Format {
    wanted: 0,
    ..Format::new(
        "access",
        |file| matches!(file.bytes.get(4..19), Some(b"Standard Jet DB" | b"Standard ACE DB")),
        |file| {
            let job = file.itself("database", "access");
            Ok(vec![Definition { unknown: "dimout does not look inside Access databases".to_owned(), ..job }])
        },
    )
};

/// Whether a file of this name is worth opening in a search.
pub fn is_named_so(name: &str) -> bool {
    // It is asked of every file on a disk.
    static ALL: LazyLock<foldhash::HashSet<&str>> =
        LazyLock::new(|| ENDINGS.split(' ').chain(procedures::ENDINGS.split(' ')).collect());
    // Office keeps a lock file beside each open workbook.
    ALL.contains(&*ending_of(name)) && !name.starts_with("~$")
}

/// How many bytes [`read`] needs of a file that starts with `head`.
pub fn wanted(path: &Path, head: &[u8]) -> u64 {
    Format::of(path, head).or_else(|| Format::of_sql(path, head)).map_or(0, |format| format.wanted)
}

/// A file that a search has come upon. One that defines no job gives no findings, and nor does SQL
/// outside a routine, since nothing says that it is ever run.
pub fn read(path: &Path, bytes: &[u8]) -> Result<Findings> {
    let head = &bytes[..bytes.len().min(HEAD)];
    let Some(format) = Format::of(path, head).or_else(|| Format::of_sql(path, head)) else {
        return Ok(Findings::default());
    };
    let file = File::new(path, bytes);
    let mut jobs = format.jobs(&file)?;
    jobs.retain(|job| job.kind != procedures::SCRIPT);
    Ok(if jobs.is_empty() { Findings::default() } else { format.findings(&file, jobs) })
}

/// A workbook that takes nothing in and runs nothing. It matters only if something reads it.
pub fn stands_alone(job: &Definition) -> bool {
    let is_inert =
        |it: &Declared| it.reads.is_empty() && it.connections.is_empty() && it.macros.is_empty() && !it.partial;
    job.kind == "spreadsheet" && job.declared.as_ref().is_some_and(is_inert)
}

impl Format {
    pub fn of(path: &Path, head: &[u8]) -> Option<&'static Self> {
        let file = File::new(path, head);
        FORMATS.iter().copied().find(|format| (format.recognise)(&file))
    }

    /// Logs and schedulers' scripts hold SQL too, so this is asked last.
    pub fn of_sql(path: &Path, head: &[u8]) -> Option<&'static Self> {
        Some(&procedures::FORMAT).filter(|format| (format.recognise)(&File::new(path, head)))
    }

    /// A file that somebody named.
    pub fn read_given(&self, path: &Path, bytes: &[u8], dialect: Option<Dialect>) -> Result<Findings> {
        let file = File { dialect, ..File::new(path, bytes) };
        match self.jobs(&file)? {
            jobs if jobs.is_empty() => Err(Failure::invalid(format!("{} defines no job", file.name))
                .hint("export the jobs too, and not only what they use")),
            jobs => Ok(self.findings(&file, jobs)),
        }
    }

    fn jobs(&self, file: &File) -> Result<Vec<Definition>> {
        // The libraries for binary formats trust some of what they read.
        catch_unwind(AssertUnwindSafe(|| (self.read)(file)))
            .unwrap_or_else(|_| Err(file.damaged("it cannot be parsed")))
    }

    fn findings(&self, file: &File, definitions: Vec<Definition>) -> Findings {
        let problems = definitions.iter().filter(|job| !job.unknown.is_empty()).map(|job| Problem {
            line: job.line.into(),
            message: format!("the contents of {} are unknown: {}", job.name, job.unknown),
            hint: "ask its owner what it uses, and record that with dimout set NAME reads=… writes=…".to_owned(),
        });
        let path = file.name.clone();
        Findings {
            problems: vec![Problems { path: path.clone(), problems: problems.collect() }],
            sources: vec![Source {
                path: path.clone(),
                format: self.name.to_owned(),
                statements: definitions.len() as u64,
                skipped: 0,
            }],
            definitions: vec![Definitions { origin: path, definitions }],
            ..Findings::default()
        }
    }
}

struct File<'a> {
    /// As it was given.
    name: String,
    /// Absolute.
    path: String,
    ending: String,
    /// The root element, if it is XML.
    root: String,
    bytes: &'a [u8],
    dialect: Option<Dialect>,
}

impl<'a> File<'a> {
    fn new(path: &Path, bytes: &'a [u8]) -> Self {
        let name = path.display().to_string();
        let absolute = std::path::absolute(path).ok().filter(|_| !is_rooted(&name));
        let path = tidy(&absolute.map_or_else(|| name.clone(), |path| path.display().to_string()));
        let root = crate::xml::root_name(&bytes[..bytes.len().min(HEAD)]).unwrap_or_default();
        Self { ending: ending_of(&name), name, path, root, bytes, dialect: None }
    }

    fn text(&self) -> std::borrow::Cow<'a, str> {
        crate::xml::text(self.bytes)
    }

    fn holds(&self, text: &str) -> bool {
        self.text().contains(text)
    }

    fn folder(&self) -> &str {
        self.path.rsplit_once(['/', '\\']).map_or(UNKNOWN, |(folder, _)| folder)
    }

    /// Where a path that the file gives leads.
    fn beside(&self, path: &str) -> String {
        let stands = is_rooted(path) || path.contains("://") || path.starts_with("file:") || path.starts_with(UNKNOWN);
        if stands { path.to_owned() } else { tidy(&format!("{}/{path}", self.folder())) }
    }

    fn job(&self, kind: &str, tool: &str, name: &str) -> Definition {
        let name = if name.trim().is_empty() { stem_of(&self.path).to_owned() } else { label(name) };
        let key = format!("{tool}:{}:{name}", self.path);
        Definition {
            key,
            name,
            kind: kind.to_owned(),
            scheduler: tool.to_owned(),
            enabled: true,
            ..Definition::default()
        }
    }

    /// The job that is the whole file, and goes by its name.
    fn itself(&self, kind: &str, tool: &str) -> Definition {
        let job = self.job(kind, tool, name_of(&self.path));
        Definition { is: Some(DatasetRef::file(&*self.path)), aliases: vec![self.path.clone()], ..job }
    }

    fn damaged(&self, why: impl std::fmt::Display) -> Failure {
        Failure::invalid(format!("{} is damaged: {why}", self.name)).hint("take a new copy of it")
    }
}

fn name_of(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn stem_of(path: &str) -> &str {
    name_of(path).rsplit_once('.').map_or(name_of(path), |(stem, _)| stem)
}

fn ending_of(path: &str) -> String {
    name_of(path).rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default()
}

/// The first that is not empty.
fn first<S: AsRef<str> + Default>(texts: impl IntoIterator<Item = S>) -> S {
    texts.into_iter().find(|text| !text.as_ref().is_empty()).unwrap_or_default()
}

/// The text, or else the stand-in for what is set at run time.
fn or_unknown(text: &str) -> &str {
    first([text, UNKNOWN])
}
