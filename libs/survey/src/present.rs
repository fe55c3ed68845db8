//! One job as it is at this moment, with all that is needed to run it. None of it may leave the host.

use std::sync::Arc;

use dimout_readers::schedulers::Job;
use dimout_readers::scripts::{self, Files, Secrets};

use crate::accounts::{Account, Accounts};
use crate::follow::AsUser;
use crate::{Root, Survey};

pub struct Present {
    pub job: Job,
    pub origin: String,
    /// `None` if the host's files do not have its user.
    pub account: Option<Arc<Account>>,
    /// The text of its scripts and settings.
    pub code: Vec<String>,
    pub secrets: Secrets,
}

impl Present {
    /// The job that has this key, or had it before one of its twins was switched on or off.
    pub fn find(root: &Root, origin: &str, key: &str) -> Option<Self> {
        let survey = Survey::of_schedulers(root);
        let is_twin = |job: &Job| job.definition.key.split('~').next() == key.split('~').next();
        let twins = survey.jobs().filter(|(place, job)| *place == origin && is_twin(job));
        let job = twins.min_by_key(|(_, job)| job.definition.key != key)?.1.clone();
        Some(Self { origin: origin.to_owned(), ..Self::of(root, job) })
    }

    pub fn of(root: &Root, job: Job) -> Self {
        let accounts = Accounts::of(root, &mut Survey::default());
        let files = AsUser::new(root, &accounts, &job.definition.user);
        let mut secrets = scripts::secrets(&job, &files.account.home, &files);
        let code = std::mem::take(&mut secrets.code).into_iter().filter_map(|path| Some(files.read(&path).ok()?.text));
        let code = code.collect();
        let account = Some(files.account).filter(|account| account.uid != u32::MAX);
        Self { job, origin: String::new(), account, code, secrets }
    }
}
