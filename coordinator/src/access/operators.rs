//! The people who may use the coordinator, and their roles.

use dimout_model::{Failure, Millis, Result};
use dimout_proto::access::*;

use super::{Caller, Role};
use crate::App;
use crate::store::{Db, Id, sql};
use crate::trail::Decision;

const COLUMNS: &str = "name, role, added, sso_subject, lapses";
type Row = (String, String, Millis, Option<String>, Option<Millis>);

pub async fn add_operator(app: &App, caller: &Caller, request: AddOperatorRequest) -> Result<Identity> {
    let who = caller.person(Role::Admin)?;
    let mut db = app.store.write().await?;
    let added = add(app, &mut db, who, &request.name, request.role.parse()?, false).await?;
    let identity = issue(app, &mut db, &added.name).await?;
    db.commit().await?;
    Ok(identity)
}

pub async fn admit(app: &App, caller: &Caller, request: AdmitRequest) -> Result<Operator> {
    let who = caller.person(Role::Admin)?;
    let mut db = app.store.write().await?;
    let added = add(app, &mut db, who, &request.name, request.role.parse()?, request.sso).await?;
    db.commit().await?;
    Ok(added)
}

pub async fn list_operators(app: &App, caller: &Caller, _: ListOperatorsRequest) -> Result<Operators> {
    caller.operator(Role::Admin)?;
    let rows = sql!(format!("SELECT {COLUMNS} FROM operators ORDER BY name"));
    Ok(Operators { operators: rows.all(&mut *app.store.read().await?).await?.into_iter().map(operator).collect() })
}

/// It holds at once, for every session and token. A role that came from a claim no longer follows the claim.
pub async fn change_role(app: &App, caller: &Caller, request: ChangeRoleRequest) -> Result<Operator> {
    let (who, role) = (caller.person(Role::Admin)?, request.role.parse::<Role>()?.to_string());
    let mut db = app.store.write().await?;
    let person = other(&mut db, who, &request.name, "change your own role").await?;
    sql!("UPDATE operators SET role = $2, lapses = NULL WHERE name = $1", &person.name, &role).run(&mut db).await?;
    let decision = Decision::new(who, "change role").on(Id::NONE, &person.name);
    decision.detail(format!("{} → {role}", person.role)).reason(&request.reason).record(app, &mut db).await?;
    db.commit().await?;
    Ok(Operator { role, lapses: None, ..person })
}

pub async fn remove_operator(app: &App, caller: &Caller, request: RemoveOperatorRequest) -> Result<Operator> {
    let who = caller.operator(Role::Admin)?;
    let mut db = app.store.write().await?;
    let person = other(&mut db, who, &request.name, "remove yourself").await?;
    remove(app, &mut db, Decision::new(who, "remove operator"), &person.name).await?;
    db.commit().await?;
    Ok(person)
}

/// With every way in that they had.
pub(super) async fn remove<'a>(app: &App, db: &mut Db, decision: Decision<'a>, name: &'a str) -> Result<()> {
    sql!("DELETE FROM operators WHERE name = $1", name).run(db).await?;
    let revoke = "UPDATE certificates SET revoked = $2 WHERE operator = $1 AND revoked IS NULL";
    sql!(revoke, name, app.clock.now()).run(db).await?;
    sql!("DELETE FROM sessions WHERE operator = $1", name).run(db).await?;
    sql!("DELETE FROM tokens WHERE operator = $1", name).run(db).await?;
    decision.on(Id::NONE, name).record(app, db).await
}

/// Whoever can start the coordinator can read its store, so they are an admin in any case.
pub async fn local_admin(app: &App, name: &str) -> Result<Identity> {
    let mut db = app.store.write().await?;
    let is_lesser = "SELECT added FROM operators WHERE name = $1 AND (role <> 'admin' OR lapses IS NOT NULL)";
    if sql!(is_lesser, name).optional::<(Millis,)>(&mut db).await?.is_some() {
        let decision = Decision::new(name, "remove operator").reason("an account of this name started the coordinator");
        remove(app, &mut db, decision, name).await?;
    }
    insert(app, &mut db, name, name, Role::Admin, false).await?;
    let identity = issue(app, &mut db, name).await?;
    db.commit().await?;
    Ok(identity)
}

pub(super) async fn named(db: &mut Db, name: &str) -> Result<Operator> {
    let query = format!("SELECT {COLUMNS} FROM operators WHERE lower(name) = lower($1) ORDER BY name = $1");
    sql!(query, name.trim()).optional(db).await?.map(operator).ok_or_else(|| {
        Failure::not_found(format!("there is no operator called {name}")).hint("`dimout operators` lists them")
    })
}

/// Nobody can lock themselves out, so one admin always remains.
async fn other(db: &mut Db, who: &str, name: &str, act: &str) -> Result<Operator> {
    let person = named(db, name).await?;
    if person.name == who {
        return Err(Failure::refused(format!("you cannot {act}")).hint("ask another admin"));
    }
    Ok(person)
}

pub(super) async fn add(app: &App, db: &mut Db, who: &str, name: &str, role: Role, sso: bool) -> Result<Operator> {
    let name = if sso { name.trim().to_lowercase() } else { name.trim().to_owned() };
    if name.is_empty() || name.len() > 200 || name.contains(char::is_control) {
        return Err(Failure::invalid("an operator needs a name of at most 200 characters, on one line"));
    }
    if named(db, &name).await.is_ok() || !insert(app, db, who, &name, role, sso).await? {
        return Err(Failure::refused(format!("there is already an operator called {name}"))
            .hint("`dimout operators role` changes a role; to replace an identity, remove the operator first"));
    }
    named(db, &name).await
}

/// False if the name is taken.
async fn insert(app: &App, db: &mut Db, who: &str, name: &str, role: Role, sso: bool) -> Result<bool> {
    let insert = "INSERT INTO operators VALUES ($1, $2, $3, $4, NULL) ON CONFLICT DO NOTHING";
    let added = sql!(insert, name, role.to_string(), app.clock.now(), sso.then_some("")).run(db).await? == 1;
    if added {
        let detail = format!("role {role}{}", if sso { ", by single sign-on" } else { "" });
        Decision::new(who, "add operator").on(Id::NONE, name).detail(detail).record(app, db).await?;
    }
    Ok(added)
}

async fn issue(app: &App, db: &mut Db, name: &str) -> Result<Identity> {
    let issued = app.authority.operator(name)?;
    let insert = "INSERT INTO certificates (fingerprint, operator, issued) VALUES ($1, $2, $3)";
    sql!(insert, issued.fingerprint, name, app.clock.now()).run(db).await?;
    Ok(Identity { address: app.address.clone(), authority: app.authority.fingerprint.clone(), pem: issued.pem })
}

fn operator((name, role, added, subject, lapses): Row) -> Operator {
    Operator { name, role, added: Some(added.into()), sso: subject.is_some(), lapses: lapses.map(Into::into) }
}
