//! Follows each job into its code, with no more rights than the job has.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dimout_model::Failure;
use dimout_model::findings::{DatasetKind, Declared, HostFacts};
use dimout_readers::schedulers::Table;
use dimout_readers::scripts::{self, Files, Text};

use crate::accounts::{Account, Accounts};
use crate::{Root, Survey};

pub struct AsUser<'a> {
    pub root: &'a Root,
    accounts: &'a Accounts,
    pub account: Arc<Account>,
}

impl<'a> AsUser<'a> {
    pub fn new(root: &'a Root, accounts: &'a Accounts, user: &str) -> Self {
        Self { root, accounts, account: accounts.named(user) }
    }
}

impl Files for AsUser<'_> {
    fn read(&self, path: &str) -> Result<Text, Failure> {
        let file =
            self.root.read(path, Some(&self.account)).map_err(|why| Failure::unavailable(&why).hint(why.hint()))?;
        Ok(Text { text: file.text(), owner: self.accounts.name(file.owner).unwrap_or_default().to_owned() })
    }

    fn exists(&self, path: &str) -> bool {
        self.root.status(path, Some(&self.account)).is_ok()
    }

    fn is_folder(&self, path: &str) -> bool {
        self.root.status(path, Some(&self.account)).is_ok_and(|status| status.is_folder)
    }

    fn names(&self, folder: &str) -> Vec<String> {
        self.root.list(folder).unwrap_or_default()
    }
}

pub fn jobs(root: &Root, survey: &mut Survey) {
    let Survey { tables, accounts, host, .. } = survey;
    root.each_mut(tables, |one| table(root, accounts, host, one));
    if !root.is_at_rest() {
        let declared = tables.iter().flat_map(|table| &table.jobs).flat_map(|job| &job.definition.declared);
        survey.folders.extend(declared.flat_map(|declared| folders(root, declared)));
    }
}

pub fn table(root: &Root, accounts: &Accounts, host: &HostFacts, table: &mut Table) {
    let mut problems = Vec::new();
    let short = |name: &str| name.split('.').next().unwrap_or(name).to_lowercase();
    for job in &mut table.jobs {
        if short(&job.definition.machine) == short(&host.name) {
            job.definition.machine.clear();
        }
        if job.definition.housekeeping {
            job.declare(None);
            continue;
        }
        let files = AsUser::new(root, accounts, &job.definition.user);
        if !job.definition.machine.is_empty() {
            // Its code is on another host.
            job.declare(scripts::follow(job, "", &scripts::NoFiles).declared);
            continue;
        }
        let followed = scripts::follow(job, &files.account.home, &files);
        job.declare(followed.declared);
        if job.definition.enabled {
            problems.extend(followed.problems.into_iter().map(|problem| (job.definition.line, problem)));
        }
    }
    problems.into_iter().for_each(|(line, problem)| table.problem(line, problem));
}

/// For each file that is named, the folder that holds it and all of its family.
fn folders(root: &Root, declared: &Declared) -> Vec<PathBuf> {
    let named = [&declared.reads, &declared.writes, &declared.named, &declared.flags].into_iter().flatten();
    let paths =
        named.filter(|dataset| dataset.kind() == DatasetKind::File).filter_map(|it| str::from_utf8(&it.name).ok());
    let folder_of = |path: &str| match path.split_once('{') {
        Some((fixed, _)) => Some(PathBuf::from(fixed.rsplit_once(std::path::is_separator)?.0)),
        None if root.status(path, None).is_ok_and(|status| status.is_folder) => Some(path.into()),
        None => Path::new(path).parent().map(Path::to_owned),
    };
    let resolved = |folder: PathBuf| root.status(&folder.to_string_lossy(), None).map_or(folder, |status| status.path);
    let folders = paths.filter_map(folder_of).filter(|folder| folder.is_absolute()).map(resolved);
    folders.filter(|folder| folder.parent().is_some()).collect()
}
