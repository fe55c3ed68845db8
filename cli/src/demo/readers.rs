//! Stand-ins for two readers and their file servers. They follow what the hosts' actions have set, and log as servers do.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use dimout_model::Result;
use jiff::{Timestamp, ToSpan};

use super::estate::Estate;
use super::history::{SAMBA_LOG, SFTP_LOG, dashboard_fetches, samba_opens};

/// Something that a reader does soon after a setting has changed, and then ever more rarely.
struct Urge {
    setting: &'static str,
    value: String,
    changed: Instant,
    next: Duration,
}

impl Urge {
    fn new(estate: &Estate, setting: &'static str) -> Result<Self> {
        Ok(Self { setting, value: estate.read(setting)?, changed: Instant::now(), next: Duration::MAX })
    }

    /// The setting's value, if it is time.
    fn due(&mut self, estate: &Estate) -> Option<&str> {
        // It is empty while an action writes it.
        let value = estate.read(self.setting).ok().filter(|value| !value.is_empty())?;
        if value != self.value {
            (self.value, self.changed, self.next) = (value, Instant::now(), Duration::from_secs(1));
        }
        let is_due = self.changed.elapsed() >= self.next;
        if is_due {
            self.next = self.changed.elapsed() * 2;
        }
        is_due.then_some(self.value.trim())
    }
}

pub async fn keep_reading(estate: &Estate) -> Result<Infallible> {
    let mut workbook = Urge::new(estate, "etl01/etc/samba/finance.conf")?;
    let mut dashboard = Urge::new(estate, "bi01/etc/dashboard-source")?;
    let file = format!("margin_{}.csv", estate.today - 1.day());
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let now = Timestamp::now();
        // This share logs only failures, which is why nobody knows of treasury.
        if workbook.due(estate) == Some("available = no") {
            let path = format!("/srv/finance/{file}");
            estate.append(SAMBA_LOG, &samba_opens(now, "treasury|198.51.100.93", "fail (Permission denied)", &path))?;
        }
        if let Some(folder) = dashboard.due(estate) {
            estate.append(SFTP_LOG, &dashboard_fetches(now, 900, &format!("{folder}/{file}")))?;
        }
    }
}
