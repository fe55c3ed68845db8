//! Items that people add.

use dimout_model::{Failure, Result, family};
use dimout_proto::checks::Probe;
use dimout_proto::decommission::{AddRequest, Items};
use dimout_rules::decommission::{ANY_SERVER, Kind, What};

use super::batch::Batch;
use super::item::{Item, probe};
use super::{checklists, date, offer, review};
use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::{Sort, find};
use crate::plan::lifecycle::checked_name;
use crate::store::{Id, Pick};
use crate::trail::Decision;

pub async fn add(app: &App, caller: &Caller, request: AddRequest) -> Result<Items> {
    let who = caller.operator(Role::Operator)?;
    let what = if request.what.is_empty() { What::Other } else { request.what.parse()? };
    let (probe, due) =
        (described(what, checked_name(&request.name, "an item")?, request.place.trim())?, date(&request.due)?);
    let mut db = app.store.write().await?;
    let job = match request.job.trim() {
        "" if request.owner.trim().is_empty() || due.is_none() => {
            return Err(
                Failure::invalid("an item of no job needs an owner and a date").hint("give --job, or --owner and --by")
            );
        }
        "" => None,
        typed => {
            let job = checklists::named(&mut db, typed).await?.life.id;
            Some(find(&mut db, &job.to_string(), &[Sort::Job]).await?)
        }
    };
    let (host, host_name) = match (request.host.trim(), &job) {
        ("", _) if !what.can_be_seen() => (Id::NONE, String::new()),
        ("", Some(job)) => (job.host, job.host_name.clone()),
        ("", None) => return Err(Failure::invalid(format!("a {what} lies on a host")).hint("name it with --host")),
        (typed, _) => find(&mut db, typed, &[Sort::Host]).await.map(|host| (host.id, host.name))?,
    };
    let mut new = Item::new(host, &host_name, probe);
    if !request.kind.is_empty() && what == What::Other {
        new.kind = request.kind.parse::<Kind>()?.to_string();
    }
    if matches!(what, What::File | What::Table) {
        let dataset = find(&mut db, &format!("{host_name}:{}", new.name()), Sort::DATASET).await;
        new.dataset = dataset.map_or(0, |dataset| dataset.id.0);
    }
    (new.jobs, new.stands_alone) = (job.iter().map(|job| job.id.0).collect(), job.is_none());
    let (id, words) = (new.id(), new.in_words());
    let mut batch = Batch::load(&mut db, &Pick::one(id).on("id")).await?;
    let item = batch.merge(new);
    if !request.owner.trim().is_empty() {
        item.given_owner = checked_name(&request.owner, "an owner")?.to_owned();
    }
    due.into_iter().for_each(|due| item.given_due = due.to_string());
    let (subject, name) = job.as_ref().map_or((host, &host_name), |job| (job.id, &job.name));
    Decision::new(who, "add item").on(subject, name).detail(words).reason(&request.reason).record(app, &mut db).await?;
    batch.settle(app, &mut db).await?;
    checklists::changed(&mut db).await?;
    db.commit().await?;
    app.wake();

    // Whether it is shared is known only after a review.
    review::catch_up(app).await?;
    let db = &mut *app.store.read().await?;
    let item = Item::find(db, &id.to_string()).await?;
    Ok(Items { items: offer::replies(db, vec![item], None, app.clock.now()).await? })
}

/// `within` is what holds it.
fn described(what: What, name: &str, within: &str) -> Result<Probe> {
    let needs = |holder: &str| match within {
        "" => Err(Failure::invalid(format!("a {what} needs {holder}")).hint("give that with --in")),
        _ => Ok(within),
    };
    let path = |path: &str| match dimout_model::paths::is_absolute(path) && path.len() > 1 {
        true if !path.starts_with('/') => Ok(path.trim_end_matches(['/', '\\']).to_lowercase().replace('/', "\\")),
        true => Ok(path.trim_end_matches('/').to_owned()),
        false => Err(Failure::invalid(format!("\"{path}\" is not an absolute path"))),
    };
    Ok(match what {
        What::Entry => {
            return Err(
                Failure::invalid("an entry is listed with its job").hint("retire that job, or use --what other")
            );
        }
        What::Host => return Err(Failure::invalid("a host is retired as a whole").hint("dimout hosts retire HOST")),
        What::File => probe(what, "", &String::from_utf8_lossy(&family::of(path(name)?.as_bytes()))),
        _ if what.is_a_path() => probe(what, "", &path(name)?),
        What::Repository => probe(what, name.trim_start_matches('/'), &path(needs("its repository's folder")?)?),
        What::Table => Probe { database: needs("its database")?.into(), ..probe(what, &name.to_lowercase(), "") },
        What::DatabaseAccount => Probe { database: needs("a database of its server")?.into(), ..probe(what, name, "") },
        What::Database => Probe { database: name.into(), ..probe(what, "", "") },
        What::AuthorizedKey if !needs("its fingerprint")?.starts_with("SHA256:") => {
            return Err(
                Failure::invalid(format!("\"{within}\" is not a fingerprint")).hint("`ssh-keygen -lf FILE` prints it")
            );
        }
        What::AuthorizedKey | What::Account => Probe { mark: within.into(), ..probe(what, name, "") },
        What::Pgpass | What::Netrc => {
            Probe { mark: ANY_SERVER.into(), ..probe(what, name, &path(needs("its file")?)?) }
        }
        What::MyCnf => probe(what, name, &path(needs("its file")?)?),
        What::Agent => probe(what, super::retiring::AGENT, ""),
        _ => probe(what, name, ""),
    })
}
