//! Which host an address or a name stands for.

use std::net::{IpAddr, Ipv6Addr};

use dimout_model::Result;
use foldhash::HashMap;

use crate::store::{Db, Id, sql};

pub struct Directory {
    names: HashMap<Id, String>,
    /// `Id::NONE` where several hosts claim an address, as with a container bridge's.
    owners: HashMap<String, Id>,
}

impl Directory {
    pub async fn load(db: &mut Db) -> Result<Self> {
        let hosts: Vec<(Id, String)> = sql!("SELECT id, name FROM hosts WHERE name <> ''").all(db).await?;
        let addresses: Vec<(Id, String)> = sql!(
            "SELECT a.host_id, a.address FROM host_addresses a JOIN hosts h ON h.id = a.host_id WHERE h.revoked IS NULL"
        )
        .all(db)
        .await?;
        let mut owners = HashMap::<String, Id>::default();
        for (host, address) in addresses {
            let owner = owners.entry(address).or_insert(host);
            if *owner != host {
                *owner = Id::NONE;
            }
        }
        // The name that a host joined under outranks what any host says of itself.
        owners.extend(hosts.iter().map(|(id, name)| (name.to_lowercase(), *id)));
        Ok(Self { names: hosts.into_iter().collect(), owners })
    }

    pub fn name(&self, host: Id) -> Option<String> {
        self.names.get(&host).cloned()
    }

    /// The host that `place` means when `speaker` says it.
    pub fn resolve(&self, speaker: Id, place: &str) -> Option<Id> {
        let place = plain_address(place);
        if is_local(&place) {
            return Some(speaker);
        }
        let short_name = place.split_once('.').map(|(first, _)| first).filter(|_| place.parse::<IpAddr>().is_err());
        self.owners.get(&place).or_else(|| self.owners.get(short_name?))?.some()
    }
}

/// Splits `name`, `name:port`, `::1` or `[::1]:port`.
pub fn host_and_port(text: &str) -> (&str, Option<u16>) {
    let split = text.rsplit_once(':').filter(|_| text.parse::<Ipv6Addr>().is_err());
    match split.and_then(|(host, port)| Some((host, port.parse().ok()?))) {
        Some((host, port)) => (host.trim_matches(['[', ']']), Some(port)),
        None => (text.trim_matches(['[', ']']), None),
    }
}

/// In lower case, with no port, and an IPv4 address out of its IPv6 wrapping.
pub fn plain_address(place: &str) -> String {
    let host = host_and_port(place).0;
    host.parse::<IpAddr>().map_or_else(|_| host.to_lowercase(), |address| address.to_canonical().to_string())
}

/// The `partner:22` in `sftp://user@partner:22/in`.
pub fn server_of(endpoint: &str) -> &str {
    let rest = endpoint.split_once("://").map_or(endpoint, |(_, rest)| rest);
    let authority = rest.split('/').next().unwrap_or(rest);
    authority.rsplit('@').next().unwrap_or(authority)
}

pub fn is_local(place: &str) -> bool {
    matches!(place, "" | "local" | "localhost")
        || place.starts_with('/')
        || place.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
