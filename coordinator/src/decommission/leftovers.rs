//! Accounts, keys and outputs that belong to no job and are on no checklist.

use dimout_model::{Millis, Result};
use dimout_proto::checks::Probe;
use dimout_proto::decommission::{Leftover, LeftoverList, LeftoversRequest};
use dimout_rules::decommission::What;
use dimout_rules::rhythm::date_of;
use dimout_rules::verdict::{LEAST_SILENCE, Verdict};
use foldhash::{HashMap, HashSet};

use super::gather::{Surroundings, is_made};
use super::item::{Item, probe};
use super::review;
use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::datasets::{self, Depth};
use crate::inventory::{Use, jobs};
use crate::paging::cut;
use crate::store::{Db, Id, Pick, sql};

pub async fn leftovers(
    app: &App,
    caller: &Caller,
    LeftoversRequest { page }: LeftoversRequest,
) -> Result<LeftoverList> {
    caller.operator(Role::Viewer)?;
    let all = app.digest("leftovers", page, find).await?;
    Ok(LeftoverList { leftovers: cut(&all, page).to_vec(), extent: all.extent(all.len(), page) })
}

async fn find(app: App) -> Result<Vec<Leftover>> {
    review::catch_up(&app).await?;
    let (db, now) = (&mut *app.store.read().await?, app.clock.now());
    let mut jobs = jobs::load(db, &Pick::All).await?;
    jobs.retain(|job| !job.gone);
    let around = Surroundings::load(db, &jobs).await?;
    let mut taken = HashSet::default();
    let listed = Item::all(db, "status <> 'withdrawn'", Vec::new()).await?;
    for item in jobs.iter().flat_map(|job| around.belongings(job)).chain(listed) {
        // Some job signs in there, and there is no telling with which of the account's keys.
        if item.what() == What::AuthorizedKey && item.probe.mark.is_empty() {
            taken.insert(Item::new(Id(item.host), "", probe(What::SystemAccount, &item.probe.name, "")).id());
        }
        taken.extend([item.id(), Id(item.dataset), Item::new(Id(item.host), "", item.probe).id()]);
    }
    taken.extend(
        jobs.iter().flat_map(|job| &job.ties).filter(|tie| tie.how == Use::Writes).filter_map(|tie| tie.dataset),
    );

    let mut leftovers = accounts(db, &around, &taken, now).await?;
    let watched: Vec<Id> = sql!(
        "SELECT DISTINCT dataset_id FROM names WHERE present = 1 AND first_received < $1 AND kind <> 'endpoint'",
        now - LEAST_SILENCE
    )
    .column(db)
    .await?;
    for ids in Vec::from_iter(watched.into_iter().filter(|id| !taken.contains(id))).chunks(10_000) {
        let datasets = datasets::load(db, &Pick::These(ids.to_vec()), Depth::Totals, now).await?;
        for dataset in &datasets.list {
            let judgement = dataset.judge(&datasets.policy);
            if judgement.verdict == Verdict::Unused
                && !dataset.usage.iter().any(|usage| now - usage.totals.last < LEAST_SILENCE && usage.totals.writes > 0)
            {
                let (host, place) =
                    (datasets.host_of(dataset).unwrap_or_default(), crate::known(dataset.database.clone()));
                let evidence = format!("no job writes it; {}", judgement.reason);
                leftovers.push(Leftover {
                    what: dataset.kind.clone(),
                    name: dataset.name.clone(),
                    host,
                    place,
                    evidence,
                });
            }
        }
    }
    leftovers.sort_by(|a, b| (&a.host, &a.what, &a.name, &a.place).cmp(&(&b.host, &b.what, &b.name, &b.place)));
    Ok(leftovers)
}

/// No sensor proves that an account is unused, so the evidence says only what was not seen, and since when.
async fn accounts(db: &mut Db, around: &Surroundings, taken: &HashSet<Id>, now: Millis) -> Result<Vec<Leftover>> {
    let zone = crate::settings::zone(db).await?;
    let query =
        "SELECT c.host_id, c.account, n.kind, MAX(e.last_seen) FROM consumers c JOIN edges e ON e.consumer_id = c.id
                 JOIN names n ON n.id = e.name_id WHERE c.account <> '' GROUP BY 1, 2, 3";
    let mut last_seen = HashMap::<(Id, String, bool), Millis>::default();
    for (host, account, kind, at) in sql!(query).all::<(Id, String, String, Millis)>(db).await? {
        let known = last_seen.entry((host, account, kind == "table")).or_default();
        *known = at.max(*known);
    }
    let hosts = "SELECT id, joined FROM hosts h WHERE NOT EXISTS (SELECT 1 FROM retirements r WHERE r.host_id = h.id AND length(r.destroyed) > 0)";
    let joined: HashMap<Id, Option<Millis>> = sql!(hosts).all(db).await?.into_iter().collect();
    let query = "SELECT host_id, name, MIN(db), '' FROM accounts a
                 WHERE NOT EXISTS (SELECT 1 FROM catalog_objects o WHERE o.host_id = a.host_id AND o.owner = a.name)
                 AND (can_sign_in = 1 OR NOT EXISTS (SELECT 1 FROM grants g WHERE g.host_id = a.host_id AND g.account = a.name))
                 GROUP BY host_id, name UNION ALL SELECT host_id, account, '', fingerprint FROM census";
    let rows: Vec<(Id, String, String, String)> = sql!(query).all(db).await?;
    let existing: HashSet<_> =
        rows.iter().filter(|row| row.2.is_empty() && row.3.is_empty()).map(|row| (row.0, &row.1)).collect();
    let mut leftovers = Vec::new();
    for (host, name, database, mark) in rows.iter().filter(|row| is_made(&row.1) && row.1 != "dimout") {
        let what = match (database.is_empty(), mark.is_empty()) {
            (false, _) => What::DatabaseAccount,
            (_, true) => What::SystemAccount,
            _ => What::AuthorizedKey,
        };
        let id = |what, mark: &str| Item::new(*host, "", Probe { mark: mark.into(), ..probe(what, name, "") }).id();
        let seen = last_seen.get(&(*host, name.clone(), what == What::DatabaseAccount)).copied();
        let is_orphan = what == What::AuthorizedKey && !existing.contains(&(*host, name));
        let is_used = seen.is_some_and(|at| now - at < LEAST_SILENCE)
            || what == What::AuthorizedKey && taken.contains(&id(What::SystemAccount, ""));
        let Some(joined) = joined.get(host).filter(|_| !taken.contains(&id(what, mark)) && (is_orphan || !is_used))
        else {
            continue;
        };
        let evidence = match (seen, joined) {
            _ if is_orphan => "its account is not in /etc/passwd".to_owned(),
            (Some(at), _) => format!("no job uses it; last seen on {}", date_of(at, &zone)),
            (None, Some(joined)) => {
                format!("no job uses it; not seen since its host joined on {}", date_of(*joined, &zone))
            }
            (None, None) => "no job uses it; its host has no agent to see other uses".to_owned(),
        };
        let (host, place) =
            (around.directory.name(*host).unwrap_or_default(), crate::known(format!("{database}{mark}")));
        leftovers.push(Leftover { what: what.to_string(), name: name.clone(), host, place, evidence });
    }
    Ok(leftovers)
}
