//! Inviting a host, letting it join, and revoking it.

use dimout_model::clock::{DAY, HOUR};
use dimout_model::{Code, Failure, Millis, Result, duration};
use dimout_proto::agent::{JoinReply, JoinRequest};
use dimout_proto::hosts::{Host, Invitation, InviteRequest, RevokeRequest};
use dimout_proto::{token::Token, values::Time};

use crate::App;
use crate::access::{self, Caller, Role};
use crate::inventory::{self, Found, Sort};
use crate::store::{Db, Pick, sql};
use crate::trail::Decision;

const LONGEST_INVITATION: Millis = 30 * DAY;

pub async fn invite(app: &App, caller: &Caller, request: InviteRequest) -> Result<Invitation> {
    let who = caller.operator(Role::Admin)?;
    let valid_for = request.valid_for.unwrap_or(HOUR);
    if !(1..=LONGEST_INVITATION).contains(&valid_for) {
        return Err(Failure::invalid("a token lasts for some time, and at most 30 days"));
    }
    let (secret, count, expires) = (access::secret(), request.count.max(1), app.clock.now() + valid_for);
    let mut db = app.store.write().await?;
    sql!("INSERT INTO invitations VALUES ($1, $2, $3, $4)", access::hash(&secret), count, expires, who)
        .run(&mut db)
        .await?;
    let detail = format!("{count} within {}", duration::words(valid_for));
    Decision::new(who, "invite hosts").detail(detail).record(app, &mut db).await?;
    db.commit().await?;
    let token = Token { address: app.address.clone(), authority: app.authority.fingerprint.clone(), secret };
    Ok(Invitation { token: token.to_string(), count, expires: Some(expires.into()) })
}

/// The token is the credential here, whoever the caller is.
pub async fn join(app: &App, _: &Caller, request: JoinRequest) -> Result<JoinReply> {
    let now = app.clock.now();
    // Asked of a reader first, so that a stranger cannot hold up the one writer.
    check_invitation(&mut *app.store.read().await?, &request.secret, now).await?;
    let name = request.host.trim();
    if name.is_empty() || name.len() > 253 || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) {
        return Err(Failure::invalid(format!("{name:?} cannot be a host's name"))
            .hint("give --name letters, digits, dots, hyphens and underscores"));
    }
    let issued = app.authority.agent(name, &request.signing_request)?;

    let mut db = app.store.write().await?;
    let invited_by = check_invitation(&mut db, &request.secret, now).await?;
    let spend = "UPDATE invitations SET uses_left = uses_left - 1 WHERE hash = $1 AND uses_left > 0";
    if sql!(spend, access::hash(&request.secret)).run(&mut db).await? == 0 {
        return Err(used());
    }
    let host = super::ensure(&mut db, name).await?;
    let claim =
        "UPDATE hosts SET joined = $2, revoked = NULL WHERE id = $1 AND (joined IS NULL OR revoked IS NOT NULL)";
    if sql!(claim, host, now).run(&mut db).await? == 0 {
        return Err(Failure::refused(format!("a host called {name} has already joined"))
            .hint(format!("give another --name, or first run `dimout hosts revoke {name}`")));
    }
    // One that was revoked has its addresses count again, for every name, when it says them anew.
    sql!("DELETE FROM host_addresses WHERE host_id = $1", host).run(&mut db).await?;
    super::certificates::record(&mut db, &issued.fingerprint, host, now, false).await?;
    Decision::new(&invited_by, "admit host").on(host, name).record(app, &mut db).await?;
    db.commit().await?;
    tracing::info!("{name} has joined");
    Ok(JoinReply { certificate: issued.pem, authority: app.authority.certificate.clone() })
}

/// Gives the name of the person who made it.
async fn check_invitation(db: &mut Db, secret: &str, now: Millis) -> Result<String> {
    let invitation =
        sql!("SELECT uses_left, expires, invited_by FROM invitations WHERE hash = $1", access::hash(secret));
    match invitation.optional::<(i64, Millis, String)>(db).await? {
        None => Err(bad_token("the token is wrong: this coordinator did not issue it".into())),
        Some((0, ..)) => Err(used()),
        Some((_, expires, _)) if expires < now => {
            Err(bad_token(format!("the token expired at {}", Time::from(expires))))
        }
        Some((.., invited_by)) => Ok(invited_by),
    }
}

fn used() -> Failure {
    bad_token("the token has already been used".into())
}

fn bad_token(message: String) -> Failure {
    Failure::new(Code::Unauthenticated, message).hint("get a new one with `dimout hosts invite`")
}

/// What the host has reported stays.
pub async fn revoke(app: &App, caller: &Caller, request: RevokeRequest) -> Result<Host> {
    let who = caller.operator(Role::Admin)?;
    let now = app.clock.now();
    let mut db = app.store.write().await?;
    let host = inventory::find(&mut db, &request.host, &[Sort::Host]).await?;
    revoke_agent(app, &mut db, who, &host, &request.reason).await?;
    let revoked = super::load(&mut db, &Pick::one(host.id), now).await?.pop().unwrap_or_default();
    db.commit().await?;
    app.wake();
    Ok(revoked)
}

pub async fn revoke_agent(app: &App, db: &mut Db, who: &str, host: &Found, reason: &str) -> Result<()> {
    let (id, now) = (host.id, app.clock.now());
    let revoke = "UPDATE hosts SET revoked = $2 WHERE id = $1 AND joined IS NOT NULL AND revoked IS NULL";
    if sql!(revoke, id, now).run(db).await? == 0 {
        return Err(Failure::refused(format!("{} has no agent to revoke", host.name)));
    }
    sql!("UPDATE certificates SET revoked = $2 WHERE host_id = $1 AND revoked IS NULL", id, now).run(db).await?;
    Decision::new(who, "revoke host").on(id, &host.name).reason(reason).record(app, db).await
}
