//! Sign-ins with retired accounts, and calls to and from retired hosts.

use dimout_model::{Millis, Result};
use dimout_proto::values::Time;
use dimout_rules::decommission::{State, What, Word};
use foldhash::HashMap;

use super::word;
use crate::decommission::DIMOUT;
use crate::decommission::item::Item;
use crate::hosts::Directory;
use crate::store::{Db, Id, Pick, sql};

/// By host, sort and name: the latest use, and who made it.
#[derive(Default)]
pub struct Uses(HashMap<(Id, What, String), (Millis, String)>);

impl Uses {
    pub async fn load(db: &mut Db, items: &[Item]) -> Result<Self> {
        let cleared =
            |what: &'static [What]| items.iter().filter(move |item| item.cleared != 0 && what.contains(&item.what()));
        let mut uses = Self::default();
        let accounts = || cleared(&[What::SystemAccount, What::DatabaseAccount]);
        if let Some(since) = accounts().map(|item| item.cleared).min() {
            let query = format!(
                "SELECT c.host_id, c.account, n.kind, c.client, MAX(e.last_seen) FROM consumers c JOIN edges e ON e.consumer_id = c.id
                 JOIN names n ON n.id = e.name_id WHERE {} AND e.last_seen > $1 AND (n.kind <> 'endpoint' OR e.refused > 0) GROUP BY 1, 2, 3, 4",
                accounts().map(|item| Id(item.host)).collect::<Pick>().on("c.host_id")
            );
            for (host, account, kind, client, at) in
                sql!(query, since).all::<(Id, String, String, String, Millis)>(db).await?
            {
                let what = if kind == "file" { What::SystemAccount } else { What::DatabaseAccount };
                let how = if kind == "endpoint" { "somebody tried to sign in with it" } else { "it was used" };
                let from = if client.is_empty() { String::new() } else { format!(" from {client}") };
                uses.note((host, what, account), at, format!("{how}{from}"));
            }
        }
        let Some(since) = cleared(&[What::Host]).map(|item| item.cleared).min() else { return Ok(uses) };
        let (hosts, directory) = (
            cleared(&[What::Host]).map(|item| Id(item.host)).collect::<Pick>().on("a.host_id"),
            Directory::load(db).await?,
        );
        let query = format!(
            "SELECT a.host_id, a.address, c.host_id, COALESCE(j.name, ''), MAX(c.opened) FROM connections c
             JOIN host_addresses a ON a.address = c.remote_address LEFT JOIN job_keys k ON k.key_id = c.key_id
             LEFT JOIN jobs j ON j.id = k.job_id WHERE {hosts} AND c.closed > $1 AND c.opened > $1 GROUP BY 1, 2, 3, 4"
        );
        for (host, address, caller, job, at) in sql!(query, since).all::<(Id, String, Id, String, Millis)>(db).await? {
            // Its address may have been given to another host.
            if directory.resolve(caller, &address).is_none_or(|owner| owner == host) {
                let job = if job.is_empty() { String::new() } else { format!("{job} on ") };
                let who = format!("{job}{} called it", directory.name(caller).unwrap_or_default());
                uses.note((host, What::Host, directory.name(host).unwrap_or_default()), at, who);
            }
        }
        Ok(uses)
    }

    fn note(&mut self, key: (Id, What, String), at: Millis, who: String) {
        let known = self.0.entry(key).or_default();
        *known = std::mem::take(known).max((at, who));
    }

    pub fn latest(&self, item: &Item) -> Option<Word> {
        let used = self.0.get(&(Id(item.host), item.what(), item.probe.name.clone()));
        let (at, who) = used.filter(|(at, _)| item.cleared != 0 && *at > item.cleared)?;
        Some(word(State::Present, format!("{who} at {}", Time::from(*at)), DIMOUT, *at))
    }
}
