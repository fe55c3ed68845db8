//! Short-lived secrets: a link, which a browser trades for a cookie, and a code, which a CLI trades for a token.

use dimout_model::clock::{DAY, HOUR, MINUTE};
use dimout_model::{Code, Failure, Millis, Result};
use dimout_proto::access::{Link, LoginCode, SignInLinkRequest};

use super::{Caller, Role, hash, operators, secret, with_address};
use crate::App;
use crate::store::{Db, Id, sql};
use crate::trail::Decision;

const LINK_LASTS: Millis = HOUR;
const CODE_LASTS: Millis = 15 * MINUTE;
pub const COOKIE_LASTS: Millis = 7 * DAY;

pub async fn sign_in_link(app: &App, caller: &Caller, request: SignInLinkRequest) -> Result<Link> {
    let expires = app.clock.now() + LINK_LASTS;
    let secret = hand_out(app, caller, &request.person, "link", expires).await?;
    Ok(Link { url: format!("{}/sign-in/{secret}", app.site), expires: Some(expires.into()) })
}

pub async fn make_login_code(app: &App, caller: &Caller, request: SignInLinkRequest) -> Result<LoginCode> {
    let expires = app.clock.now() + CODE_LASTS;
    let secret = hand_out(app, caller, &request.person, "code", expires).await?;
    Ok(LoginCode { code: with_address(app, secret), expires: Some(expires.into()) })
}

/// One for somebody else lets its holder act in their name, so it is on record.
async fn hand_out(app: &App, caller: &Caller, person: &str, kind: &str, expires: Millis) -> Result<String> {
    let who = caller.person(if person.is_empty() { Role::Viewer } else { Role::Admin })?;
    let mut db = app.store.write().await?;
    let name = if person.is_empty() { who.to_owned() } else { operators::named(&mut db, person).await?.name };
    if name != who {
        Decision::new(who, "invite to sign in").on(Id::NONE, &name).detail(kind).record(app, &mut db).await?;
    }
    let secret = open(app, &mut db, kind, &name, expires).await?;
    db.commit().await?;
    Ok(secret)
}

/// The cookie's value.
pub async fn trade_link(app: &App, link: &str) -> Result<String> {
    let Caller::Operator { name, .. } = holder(app, "link", link).await? else {
        return Err(Failure::new(Code::Unauthenticated, "this link has expired, or is wrong")
            .hint("`dimout link` prints a new one"));
    };
    let mut db = app.store.write().await?;
    let cookie = open(app, &mut db, "cookie", &name, app.clock.now() + COOKIE_LASTS).await?;
    db.commit().await?;
    Ok(cookie)
}

/// Whose it was. It works once.
pub(super) async fn spend_code(app: &App, db: &mut Db, code: &str) -> Result<String> {
    let spend = "DELETE FROM sessions WHERE hash = $1 AND kind = 'code' AND expires >= $2 RETURNING operator";
    sql!(spend, hash(code), app.clock.now()).column(db).await?.pop().ok_or_else(|| {
        Failure::new(Code::Unauthenticated, "this code has expired, has been used, or is wrong")
            .hint("the page \"Your access\" gives a new one, as does `dimout link --cli`")
    })
}

pub async fn by_cookie(app: &App, cookie: &str) -> Result<Caller> {
    holder(app, "cookie", cookie).await
}

pub async fn close(app: &App, cookie: &str) -> Result<()> {
    let mut db = app.store.write().await?;
    sql!("DELETE FROM sessions WHERE hash = $1", hash(cookie)).run(&mut db).await?;
    db.commit().await
}

pub(super) async fn open(app: &App, db: &mut Db, kind: &str, operator: &str, expires: Millis) -> Result<String> {
    let secret = secret();
    sql!("DELETE FROM sessions WHERE expires < $1", app.clock.now()).run(db).await?;
    sql!("INSERT INTO sessions VALUES ($1, $2, $3, $4)", hash(&secret), kind, operator, expires).run(db).await?;
    Ok(secret)
}

async fn holder(app: &App, kind: &str, secret: &str) -> Result<Caller> {
    let holder = sql!(
        "SELECT o.name, o.role FROM sessions s JOIN operators o ON o.name = s.operator
         WHERE s.hash = $1 AND s.kind = $2 AND s.expires >= $3 AND COALESCE(o.lapses, $3) >= $3",
        hash(secret),
        kind,
        app.clock.now()
    );
    Ok(match holder.optional::<(String, String)>(&mut *app.store.read().await?).await? {
        Some((name, role)) => Caller::Operator { name, role: role.parse()? },
        None => Caller::Nobody,
    })
}
