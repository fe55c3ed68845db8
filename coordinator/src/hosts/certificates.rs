//! How long an agent's certificate counts, and the way back for a host that was off for longer.

use dimout_model::clock::{DAY, SECOND};
use dimout_model::{Clock, Code, Failure, Millis, Result, duration};
use dimout_proto::hosts::{Host, ReadmitRequest};

use crate::App;
use crate::access::{Caller, Role};
use crate::inventory::{self, Sort};
use crate::settings::Setting;
use crate::store::{Db, Id, Pick, sql};
use crate::trail::Decision;

pub const LIFE: Setting = Setting {
    name: "certificate_life",
    default: "90d",
    help: "How long an agent's certificate counts. It is renewed at each start, and after a third of this",
    check: |text| match duration::parse(text)? {
        life if life >= 3 * SECOND => Ok(()),
        _ => Err(Failure::invalid("that leaves an agent no time to renew").hint("give a length such as 90d")),
    },
};

/// Certificates expire by the machine's clock, which no offset moves.
pub fn machine_time() -> Millis {
    Clock::default().now()
}

pub fn revoked() -> Failure {
    Failure::new(Code::Unauthenticated, "this certificate has been revoked")
        .hint("a host joins again with a new token; a person asks an admin for a new identity")
}

/// For a certificate that is not revoked. Neither failure is final, so the agent keeps its findings and tries again.
pub fn in_force(superseded: Option<Millis>, expires: Option<Millis>) -> Result<()> {
    if superseded.is_some() {
        return Err(Failure::refused("another certificate of this host has taken the place of this one"));
    }
    not_expired(expires)
}

pub fn not_expired(expires: Option<Millis>) -> Result<()> {
    match expires {
        Some(at) if at <= machine_time() => Err(Failure::refused("this agent's certificate has expired")
            .hint("at the coordinator, run `dimout hosts readmit HOST`; the agent then renews it by itself")),
        _ => Ok(()),
    }
}

pub async fn record(db: &mut Db, fingerprint: &str, host: Id, now: Millis, superseded: bool) -> Result<()> {
    let expires = machine_time() + LIFE.duration(db).await?;
    let insert =
        "INSERT INTO certificates (fingerprint, host_id, issued, expires, superseded) VALUES ($1, $2, $3, $4, $5)";
    sql!(insert, fingerprint, host, now, expires, superseded.then_some(now)).run(db).await.map(drop)
}

pub async fn readmit(app: &App, caller: &Caller, request: ReadmitRequest) -> Result<Host> {
    let who = caller.operator(Role::Admin)?;
    let mut db = app.store.write().await?;
    let host = inventory::find(&mut db, &request.host, &[Sort::Host]).await?;
    let extend = "UPDATE certificates SET expires = $3 WHERE host_id = $1 AND revoked IS NULL AND superseded IS NULL
                  AND expires <= $2";
    let until = machine_time() + DAY.min(LIFE.duration(&mut db).await? / 2).max(10 * SECOND);
    if sql!(extend, host.id, machine_time(), until).run(&mut db).await? == 0 {
        return Err(Failure::refused(format!("{} has no certificate that has expired", host.name))
            .hint("a host that was revoked joins again with a token from `dimout hosts invite`"));
    }
    Decision::new(who, "readmit host").on(host.id, &host.name).reason(&request.reason).record(app, &mut db).await?;
    let host = super::load(&mut db, &Pick::one(host.id), app.clock.now()).await?.pop().unwrap_or_default();
    db.commit().await?;
    Ok(host)
}
