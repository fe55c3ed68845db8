//! Forgotten hosts: addresses that use something and have no agent.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use dimout_model::{Failure, Millis, Result};
use dimout_proto::discovery::*;
use foldhash::{HashMap, HashSet};

use crate::access::{Caller, Role};
use crate::hosts::{Directory, plain_address};
use crate::paging::cut;
use crate::settings::Setting;
use crate::store::{Id, Pick, insert_many, row, sql};
use crate::trail::Decision;
use crate::{App, known, known_time};

pub const REVERSE_DNS: Setting = Setting {
    name: "reverse_dns",
    default: "yes",
    help: "Whether forgotten hosts are named by asking this machine's resolver: yes or no",
    check: |text| ["yes", "no"].contains(&text).then_some(()).ok_or_else(|| Failure::invalid("give yes or no")),
};

const LOOKUPS_PER_CALL: usize = 64;
const LOOKUP_WAIT: Duration = Duration::from_secs(1);

/// The consumers at one address.
#[derive(Default)]
struct Stranger {
    consumers: Vec<Id>,
    users: BTreeSet<String>,
    programs: BTreeSet<String>,
}

pub async fn forgotten(
    app: &App,
    caller: &Caller,
    ForgottenRequest { page }: ForgottenRequest,
) -> Result<ForgottenHosts> {
    caller.operator(Role::Viewer)?;
    let all = app.digest("forgotten", page, strangers).await?;
    let mut db = app.store.read().await?;
    let names: HashMap<String, String> =
        sql!("SELECT address, name FROM address_names").all(&mut db).await?.into_iter().collect();
    let may_look_up = REVERSE_DNS.text(&mut db).await? == "yes";
    drop(db);

    let named = |host: &ForgottenHost| ForgottenHost { name: names.get(&host.address).cloned(), ..host.clone() };
    let mut hosts: Vec<_> = cut(&all, page).iter().map(named).collect();
    if may_look_up {
        let nameless = hosts.iter_mut().filter(|host| host.name.is_none()).take(LOOKUPS_PER_CALL);
        futures_util::future::join_all(nameless.map(look_up)).await;
    }
    Ok(ForgottenHosts { hosts, extent: all.extent(all.len(), page) })
}

async fn strangers(app: App) -> Result<Vec<ForgottenHost>> {
    let db = &mut *app.store.read().await?;
    let directory = Directory::load(db).await?;
    let with_agents = "SELECT id FROM hosts WHERE joined IS NOT NULL AND revoked IS NULL";
    let with_agents: HashSet<Id> = sql!(with_agents).column(db).await?.into_iter().collect();
    let clients = "SELECT c.id, c.host_id, c.client, c.account, c.program FROM consumers c
                   LEFT JOIN consumer_notes n ON n.consumer_id = c.id WHERE c.client <> '' AND n.set_aside IS NULL";
    let mut strangers = HashMap::<String, Stranger>::default();
    for (id, server, client, user, program) in sql!(clients).all::<(Id, Id, String, String, String)>(db).await? {
        if !directory.resolve(server, &client).is_some_and(|host| host == server || with_agents.contains(&host)) {
            let stranger = strangers.entry(plain_address(&client)).or_default();
            stranger.consumers.push(id);
            stranger.users.extend(known(user));
            stranger.programs.extend(known(program));
        }
    }
    let mut hosts = Vec::new();
    for (address, Stranger { consumers, users, programs }) in strangers {
        // Of two sensors that saw the same, the greater count.
        let uses = format!(
            "SELECT COUNT(DISTINCT dataset_id), CAST(COALESCE(SUM(accesses), 0) AS BIGINT), COALESCE(MAX(last), 0) FROM
             (SELECT n.dataset_id, MAX(e.reads + e.writes + e.refused) AS accesses, MAX(e.last_seen) AS last FROM edges e
             JOIN names n ON n.id = e.name_id WHERE {} GROUP BY e.consumer_id, e.name_id, n.dataset_id) x",
            Pick::These(consumers).on("e.consumer_id")
        );
        let (datasets, accesses, last): (i64, i64, Millis) = sql!(uses).one(db).await?;
        hosts.push(ForgottenHost {
            address,
            name: None,
            datasets: datasets.unsigned_abs(),
            accesses: accesses.unsigned_abs(),
            last_seen: known_time(last),
            users: users.into_iter().collect(),
            programs: programs.into_iter().collect(),
        });
    }
    hosts.retain(|host| host.datasets > 0);
    hosts.sort_by(|a, b| (b.datasets, b.accesses, &a.address).cmp(&(a.datasets, a.accesses, &b.address)));
    Ok(hosts)
}

async fn look_up(host: &mut ForgottenHost) {
    let Ok(address) = host.address.parse::<IpAddr>() else { return };
    let lookup = tokio::task::spawn_blocking(move || dns_lookup::lookup_addr(&address).ok());
    host.name = tokio::time::timeout(LOOKUP_WAIT, lookup).await.ok().and_then(Result::ok).flatten();
}

pub async fn name_addresses(app: &App, caller: &Caller, request: NameAddressesRequest) -> Result<NamedAddresses> {
    let who = caller.operator(Role::Operator)?;
    let names: HashMap<_, _> = request.names.iter().map(|(address, name)| (plain_address(address), name)).collect();
    let named = names.len() as u64;
    let mut db = app.store.write().await?;
    let rows = names.into_iter().map(|(address, name)| row![address, name]).collect();
    insert_many(&mut db, "address_names", "ON CONFLICT (address) DO UPDATE SET name = excluded.name", rows).await?;
    Decision::new(who, "name addresses").detail(format!("{named} from a list")).record(app, &mut db).await?;
    db.commit().await?;
    Ok(NamedAddresses { named })
}
