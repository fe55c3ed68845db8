//! Where `at` keeps its queue.

use dimout_readers::schedulers::at;

use crate::accounts::Accounts;
use crate::{Root, Survey};

/// Debian's, Red Hat's and SUSE's.
const SPOOLS: [&str; 3] = ["/var/spool/cron/atjobs", "/var/spool/at", "/var/spool/atjobs"];

pub fn find(root: &Root, accounts: &Accounts, survey: &mut Survey) {
    for spool in SPOOLS {
        // A job that is running is in the queue `=`, and has left its own.
        for name in
            survey.list(root, spool).into_iter().filter(|name| at::due(name).is_some() && !name.starts_with('='))
        {
            let path = format!("{spool}/{name}");
            let Some(file) = survey.noting(&path, root.read(&path, None)) else { continue };
            // atd passes over a file that is not executable.
            match at::read(&path, &file.text(), &|uid| accounts.name(uid).map(str::to_owned)) {
                Ok(mut table) => {
                    let is_executable = root.status(&path, None).is_ok_and(|status| status.is_executable);
                    table.jobs.iter_mut().for_each(|job| job.definition.enabled = is_executable);
                    survey.tables.push(table);
                }
                Err(failure) => survey.refused(&path, failure),
            }
        }
    }
}
