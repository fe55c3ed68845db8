//! What the estate has been doing, written as its crontabs and as the logs of cron, PostgreSQL, sshd and Samba.

use std::collections::BTreeMap;

use dimout_model::{Failure, Result};
use jiff::civil::{Date, Weekday};
use jiff::{SignedDuration, Timestamp, ToSpan, tz::TimeZone};

use super::estate::{BI01, ETL01, Estate};

pub const DAYS: i32 = 90;
pub const SFTP_LOG: &str = "etl01/var/log/auth.log";
pub const SAMBA_LOG: &str = "etl01/var/log/samba/audit.log";
const POSTGRES_LOG: &str = "db01/var/log/postgresql/postgresql-15-main.log";

#[derive(Clone, Copy)]
enum Days {
    All,
    Working,
    Weekly(Weekday),
    FirstOfMonth,
}

/// Something that happens at a time of day.
struct Habit(Days, (i8, i8), &'static [Act]);

enum Act {
    /// Host, user and script. It lasts about so many seconds, and the acts after it are its own.
    Cron(&'static str, &'static str, &'static str, i64),
    /// Account, program, client and statement.
    Query(&'static str, &'static str, &'static str, &'static str),
    /// The dashboard fetches the day's margins.
    Fetch,
    /// The depots open the day's stock levels.
    Open,
}

use Act::{Cron, Fetch, Open, Query};

#[rustfmt::skip]
const HABITS: &[Habit] = &[
    Habit(Days::All, (0, 45), &[Query("dba", "psql", "198.51.100.60", "CALL sales.load_orders()")]),
    Habit(Days::All, (1, 30), &[Cron("etl01", "etl", "/opt/etl/fetch_rates.sh", 20)]),
    Habit(Days::All, (2, 30), &[
        Cron("etl01", "margin", "/opt/etl/daily_margin.sh", 840),
        Query("margin", "psql", ETL01, "SELECT * FROM sales.orders JOIN sales.costs USING (sku)"),
        // No script names this table.
        Query("margin", "psql", ETL01, "SELECT * FROM finance.rebates"),
    ]),
    Habit(Days::All, (5, 0), &[
        Cron("etl01", "etl", "/opt/etl/stock_levels.py", 95),
        Query("etl", "psycopg2", ETL01, "SELECT sku, depot, worth FROM stock.levels"),
    ]),
    Habit(Days::All, (6, 0), &[Cron("bi01", "bi", "/opt/bi/refresh_dashboard.sh", 30), Fetch]),
    // Somebody presses Refresh.
    Habit(Days::Weekly(Weekday::Thursday), (14, 25), &[Fetch]),
    Habit(Days::Working, (7, 10), &[Open]),
    Habit(Days::Working, (18, 0), &[
        Cron("etl01", "etl", "/opt/etl/carrier_feed.sh", 50),
        Query("etl", "psql", ETL01, "COPY (SELECT * FROM sales.shipments) TO STDOUT CSV"),
    ]),
    Habit(Days::FirstOfMonth, (4, 0), &[
        Cron("etl01", "etl", "/opt/etl/close_month.sh", 2400),
        Query("etl", "psql", ETL01, "CALL finance.close_month()"),
    ]),
    Habit(Days::FirstOfMonth, (10, 20), &[Query("controller", "Excel", "198.51.100.74", "SELECT * FROM finance.ledger")]),
    Habit(Days::Weekly(Weekday::Sunday), (4, 0), &[
        Query("bi", "psycopg2", BI01, "SELECT * FROM sales.customers JOIN sales.orders USING (customer)"),
    ]),
    Habit(Days::Weekly(Weekday::Monday), (9, 15), &[Query("marketing", "Tableau", "198.51.100.87", "SELECT * FROM sales.orders")]),
];

impl Days {
    fn hold(self, day: Date) -> bool {
        match self {
            Self::All => true,
            Self::Working => day.weekday().to_monday_one_offset() <= 5,
            Self::Weekly(weekday) => day.weekday() == weekday,
            Self::FirstOfMonth => day.day() == 1,
        }
    }

    fn cron_fields(self) -> String {
        match self {
            Self::All => "* * *".into(),
            Self::Working => "* * 1-5".into(),
            Self::Weekly(weekday) => format!("* * {}", weekday.to_sunday_zero_offset()),
            Self::FirstOfMonth => "1 * *".into(),
        }
    }
}

pub fn write(estate: &Estate, now: Timestamp) -> Result<()> {
    let mut logs = BTreeMap::<String, Vec<(Timestamp, String)>>::new();
    let mut pid = 1000;
    for Habit(days, (hour, minute), acts) in HABITS {
        if let [Cron(host, user, script, _), ..] = acts {
            let name = script.rsplit(['/', '.']).nth(1).unwrap_or(script);
            let line = format!("{minute} {hour} {} {user} {script}\n", days.cron_fields());
            estate.write(&format!("{host}/etc/cron.d/{name}"), &line)?;
        }
        for day in (estate.today - DAYS.days()).series(1.day()).filter(|day| days.hold(*day)) {
            let start = TimeZone::UTC.to_timestamp(day.at(*hour, *minute, 0, 0)).map_err(Failure::internal)?;
            // So that no run is left half done.
            if start + SignedDuration::from_hours(1) > now {
                break;
            }
            for (turn, act) in (0..).zip(*acts) {
                pid += 2;
                for (log, at, line) in act.lines(day, start + SignedDuration::from_secs(1 + 4 * turn), pid) {
                    logs.entry(log).or_default().push((at, line));
                }
            }
        }
    }
    for (path, mut lines) in logs {
        lines.sort();
        estate.write(&path, &lines.into_iter().map(|(_, line)| line).collect::<String>())?;
    }
    Ok(())
}

impl Act {
    fn lines(&self, day: Date, at: Timestamp, pid: u32) -> Vec<(String, Timestamp, String)> {
        match *self {
            Cron(host, user, script, seconds) => {
                let end = at + SignedDuration::from_secs(seconds + seconds * i64::from(pid % 7) / 40);
                let line = |at, word| {
                    let text = format!("{at:.6} {host} CRON[{pid}]: ({user}) {word} ([{}] {script})\n", pid + 1);
                    (format!("{host}/var/log/cron.log"), at, text)
                };
                vec![line(at, "CMD"), line(end, "END")]
            }
            Query(user, program, client, sql) => {
                let prefix = format!(
                    "{} UTC [{pid}] user={user},db=dwh,app={program},client={client}",
                    at.strftime("%F %T%.3f")
                );
                vec![(POSTGRES_LOG.into(), at, format!("{prefix} LOG:  statement: {sql}\n"))]
            }
            Fetch => vec![(SFTP_LOG.into(), at, dashboard_fetches(at, pid, &format!("/srv/finance/margin_{day}.csv")))],
            Open => {
                vec![(
                    SAMBA_LOG.into(),
                    at,
                    samba_opens(at, "depots|198.51.100.45", "ok", &format!("/srv/out/stock_{day}.csv")),
                )]
            }
        }
    }
}

pub fn dashboard_fetches(at: Timestamp, pid: u32, path: &str) -> String {
    let session = |word| format!("session {word} for local user bi from [{BI01}]");
    let messages = [session("opened"), format!("open \"{path}\" flags READ mode 0666"), session("closed")];
    messages.map(|message| format!("{at:.6} etl01 internal-sftp[{pid}]: {message}\n")).concat()
}

pub fn samba_opens(at: Timestamp, user_and_client: &str, outcome: &str, path: &str) -> String {
    format!("{at:.6} etl01 smbd_audit: {user_and_client}|create_file|{outcome}|0x120089|file|open|{path}\n")
}
