//! API tokens, and the logins of CLIs, which are tokens too. Each acts in its owner's name.

use dimout_model::clock::{DAY, HOUR};
use dimout_model::{Code, Failure, Millis, Result};
use dimout_proto::access::*;

use super::{Caller, Role, hash, operators, secret, sessions, with_address};
use crate::plan::lifecycle::checked_name;
use crate::store::{Db, Id, sql};
use crate::trail::Decision;
use crate::{App, known_time};

const USUAL: Millis = 90 * DAY;
const LONGEST: Millis = 400 * DAY;
const LOGIN_LASTS: Millis = 30 * DAY;

pub async fn add_token(app: &App, caller: &Caller, request: AddTokenRequest) -> Result<ApiToken> {
    let who = caller.person(Role::Viewer)?;
    let (role, lasts) = (request.role.parse()?, request.valid_for.unwrap_or(USUAL));
    caller.person(role)?;
    if !(1..=LONGEST).contains(&lasts) {
        return Err(Failure::invalid("a token lasts at most 400d"));
    }
    let mut db = app.store.write().await?;
    if operators::named(&mut db, who).await?.lapses.is_some() {
        return Err(Failure::refused(
            "your role comes from single sign-on and lapses within a day, and so would a token",
        )
        .hint("ask an admin to give you the role by name: dimout operators role NAME ROLE"));
    }
    let token = make(app, &mut db, who, checked_name(&request.name, "a token")?, Some(role), lasts).await?;
    db.commit().await?;
    Ok(token)
}

/// The code says who is calling.
pub async fn log_in(app: &App, _: &Caller, request: LogInRequest) -> Result<ApiToken> {
    let mut db = app.store.write().await?;
    let owner = sessions::spend_code(app, &mut db, &request.secret).await?;
    let name = format!("login on {}", checked_name(&request.machine, "a machine")?);
    let token = make(app, &mut db, &owner, &name, None, LOGIN_LASTS).await?;
    db.commit().await?;
    Ok(token)
}

async fn make(app: &App, db: &mut Db, owner: &str, name: &str, role: Option<Role>, lasts: Millis) -> Result<ApiToken> {
    let (id, secret, now) = (Id::random(), secret(), app.clock.now());
    let role = role.map(|role| role.to_string()).unwrap_or_default();
    sql!("DELETE FROM tokens WHERE expires < $1", now).run(db).await?;
    let insert = "INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6, $7, 0)";
    sql!(insert, id, hash(&secret), name, owner, role, now, now + lasts).run(db).await?;
    let token = load(db, Some(owner), now).await?.into_iter().find(|token| token.id == id.to_string());
    let token = token.ok_or_else(|| Failure::internal("a new token was not stored"))?;
    let detail = format!("{id}: role {}, until {}", token.role, token.expires.unwrap_or_default());
    Decision::new(owner, "add token").on(Id::NONE, name).detail(detail).record(app, db).await?;
    Ok(ApiToken { token: Some(with_address(app, secret)), ..token })
}

pub async fn list_tokens(app: &App, caller: &Caller, _: ListTokensRequest) -> Result<ApiTokens> {
    let owner = only_of(caller)?;
    Ok(ApiTokens { tokens: load(&mut *app.store.read().await?, owner, app.clock.now()).await? })
}

pub async fn revoke_token(app: &App, caller: &Caller, request: RevokeTokenRequest) -> Result<ApiToken> {
    // A token that may only look cannot switch off its owner's others.
    let needed = if matches!(caller, Caller::Token { .. }) { Role::Admin } else { Role::Viewer };
    let (who, typed) = (caller.operator(needed)?, request.token.trim());
    let mut db = app.store.write().await?;
    let mut found = load(&mut db, only_of(caller)?, app.clock.now()).await?;
    found.retain(|token| token.id == typed || token.name == typed);
    let token = match found.len() {
        1 => found.remove(0),
        0 => return Err(Failure::not_found("there is no token of this id or name").hint("`dimout tokens` lists them")),
        count => {
            let ambiguous = Failure::new(Code::Ambiguous, format!("{count} tokens are called {typed}"));
            return Err(ambiguous.hint("give the id that `dimout tokens` lists"));
        }
    };
    sql!("DELETE FROM tokens WHERE id = $1", token.id.parse::<Id>()?).run(&mut db).await?;
    let decision = Decision::new(who, "revoke token").on(Id::NONE, &token.name);
    decision.detail(format!("{}, of {}", token.id, token.owner)).record(app, &mut db).await?;
    db.commit().await?;
    Ok(token)
}

/// Whose tokens the caller may see. None: everybody's.
fn only_of(caller: &Caller) -> Result<Option<&str>> {
    let who = caller.operator(Role::Viewer)?;
    Ok(caller.operator(Role::Admin).is_err().then_some(who))
}

/// What a token may do now: never more than its owner.
fn role_of(own: &str, owners: &str) -> Result<Role> {
    let owners = owners.parse::<Role>()?;
    Ok(if own.is_empty() { owners } else { owners.min(own.parse()?) })
}

async fn load(db: &mut Db, owner: Option<&str>, now: Millis) -> Result<Vec<ApiToken>> {
    let query = "SELECT t.id, t.name, t.operator, t.role, o.role, t.added, t.expires, t.last_used
                 FROM tokens t JOIN operators o ON o.name = t.operator
                 WHERE t.expires >= $2 AND t.operator = COALESCE($1, t.operator) ORDER BY t.operator, t.added";
    let rows = sql!(query, owner, now).all::<(Id, _, _, String, String, Millis, Millis, _)>(db).await?.into_iter();
    rows.map(|(id, name, owner, own, owners, added, expires, last_used)| {
        let (id, role) = (id.to_string(), role_of(&own, &owners)?.to_string());
        let (added, expires, last_used) = (Some(added.into()), Some(expires.into()), known_time(last_used));
        Ok(ApiToken { id, name, owner, role, added, expires, last_used, token: None })
    })
    .collect()
}

pub fn is_bearer(header: &str) -> bool {
    header.split_once(' ').is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
}

/// The holder of the value of an `Authorization` header.
pub async fn by_bearer(app: &App, header: &str) -> Result<Caller> {
    let (secret, now) = (header.trim().rsplit([' ', '.']).next().unwrap_or_default(), app.clock.now());
    let query = "SELECT t.id, o.name, t.role, o.role, t.last_used FROM tokens t JOIN operators o ON o.name = t.operator
                 WHERE t.hash = $1 AND t.expires >= $2 AND COALESCE(o.lapses, $2) >= $2";
    let found = sql!(query, hash(secret), now).optional(&mut *app.store.read().await?).await?;
    let (id, name, own, owners, last_used): (Id, String, String, String, Millis) = found.ok_or_else(|| {
        Failure::new(Code::Unauthenticated, "this token or login has expired, has been revoked, or is wrong")
            .hint("sign in to the pages, where \"Your access\" gives a new token or a code for `dimout login`")
    })?;
    if now - last_used > HOUR {
        // Behind the call, which need not wait for its turn to write.
        let app = app.clone();
        tokio::spawn(async move {
            let mut db = app.store.write().await?;
            sql!("UPDATE tokens SET last_used = $2 WHERE id = $1", id, now).run(&mut db).await?;
            db.commit().await
        });
    }
    let role = role_of(&own, &owners)?;
    Ok(if own.is_empty() { Caller::Operator { name, role } } else { Caller::Token { name, role } })
}
