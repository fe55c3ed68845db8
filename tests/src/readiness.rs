//! Brings a job close to ready, through the commands that a team would use.

use std::fs::{self, File};

use jiff::{ToSpan, civil::Date, tz::TimeZone};

use crate::Coordinator;

impl Coordinator {
    /// In UTC, by the injected clock.
    pub fn today(&self) -> Date {
        TimeZone::UTC.to_datetime(self.clock.now()).date()
    }

    /// Meets every item that needs no runbook, which gives 11 of 17. A runbook that claims at most an hour makes that
    /// 14, and a rehearsal that passes 17. The clock is not moved. Call it again once the clock has moved on by a day
    /// or there is a new consumer, and after a rollback.
    #[track_caller]
    pub fn meet_all_but_the_rollback(&self, job: &str, replacement: &str) {
        self.compare_a_fortnight(job, replacement);
        self.run(&["set", job, "owner=finance"]).ok();
        let on = self.today().to_string();
        self.run(&["tell", job, "--on", &on, "--announced", "at the weekly meeting"]).ok();
    }

    /// Starts a shadow run in the past, and compares equal files for the last 15 days and the last month end.
    #[track_caller]
    pub fn compare_a_fortnight(&self, job: &str, replacement: &str) {
        let (today, folder) = (self.today(), self.data().with_file_name("outputs"));
        fs::create_dir_all(&folder).unwrap();
        let mut days: Vec<_> = (today - 14.days()).series(1.day()).take(15).collect();
        if today.day() > 14 {
            days.insert(0, today.first_of_month() - 1.day());
        }
        let [old, new] = ["old", "new"].map(|side| format!("{}/{side}_{{date}}.csv", folder.display()));
        let start = ["shadow", "start", job, "--replacement", replacement, "--key", "id", "--every", "day"];
        let terms =
            ["--old", &old, "--new", &new, "--from", &days[0].to_string(), "--reason", "both outputs were kept"];
        self.run(&[&start[..], &terms].concat()).ok();
        for day in days {
            let written = TimeZone::UTC.to_timestamp(day.at(0, 0, 1, 0)).unwrap();
            for side in [&old, &new] {
                let path = side.replace("{date}", &day.to_string());
                fs::write(&path, "id,amount\n1,10.00\n").unwrap();
                File::options().write(true).open(path).unwrap().set_modified(written.try_into().unwrap()).unwrap();
            }
            self.run(&["reconcile", "--record", job, "--period", &day.to_string()]).ok();
        }
    }
}
