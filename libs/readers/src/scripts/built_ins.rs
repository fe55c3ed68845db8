//! The procedures that come with a database server, and that reach beyond the tables in the text.

use std::sync::LazyLock;

use dimout_sql::Tables;
use regex::Regex;

use super::found::Use;
use super::{Follower, Session, UNKNOWN};

impl Follower<'_> {
    pub(super) fn built_ins(&mut self, session: &Session, code: &str, tables: &Tables) {
        static GIVEN: LazyLock<Regex> = LazyLock::new(|| {
            let names = r"dbms_(?:mview|snapshot)\.refresh|dbms_scheduler\.run_job";
            Regex::new(&format!(r"(?i)\b({names})\s*\(\s*(?:\w+\s*=>\s*)?(?:'([^']*)'\s*[,)])?"))
                .expect("a fixed pattern")
        });
        if !tables.calls.is_empty() {
            self.started_by_sql(code, &tables.calls);
        }
        let called: Vec<_> = tables.calls.iter().chain(&tables.functions).map(|name| name.to_lowercase()).collect();
        let calls = |names: &str| names.split(' ').any(|name| called.iter().any(|call| call.contains(name)));
        self.found.declared.sends_outward |= calls("sp_send_dbmail xp_sendmail utl_mail. utl_smtp.");
        // They name a directory object, an address or code that is not followed.
        self.found.opaque |= calls("utl_file.fopen utl_http. dbms_datapump. dbms_job.submit dbms_scheduler.create_job");
        for found in GIVEN.captures_iter(if calls("dbms_") { code } else { "" }) {
            let (name, given) = (found[1].to_lowercase(), found.get(2).map_or(UNKNOWN, |given| given.as_str()));
            match name.ends_with("run_job") {
                _ if !calls(&name) => {}
                true => self.found.starts(given),
                false => given.split(',').for_each(|view| self.table(Use::Write, session, view.trim())),
            }
        }
    }

    /// SQL Server's procedures that start a job, a package or a command.
    fn started_by_sql(&mut self, code: &str, calls: &[String]) {
        static START: LazyLock<Regex> = LazyLock::new(|| {
            let job = r"(sp_start_job|xp_cmdshell)\]?\s*(?:@job_name\s*=\s*)?";
            let package = r"(create_execution)\b\]?(?:[^;]*?@package_name\s*=\s*)?";
            Regex::new(&format!(r"(?i)\b(?:{job}|{package})(?:N?'((?:[^']|'')*)')?")).expect("a fixed pattern")
        });
        for found in START.captures_iter(code) {
            let name = found.get(1).or(found.get(2)).map_or(String::new(), |name| name.as_str().to_lowercase());
            let text = found.get(3).map_or(UNKNOWN.to_owned(), |text| text.as_str().replace("''", "'"));
            match &*name {
                _ if !calls.iter().any(|call| call.to_lowercase().ends_with(&name)) => {}
                "xp_cmdshell" => self.apart(|this| this.batch(&text)),
                _ => self.found.starts(&text),
            }
        }
    }
}
