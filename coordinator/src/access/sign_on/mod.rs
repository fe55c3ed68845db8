//! Single sign-on through OpenID Connect. The provider says who somebody is; whether they get in is decided here.

mod provider;

pub use provider::Provider;

use dimout_model::clock::DAY;
use dimout_model::{Code, Failure, Millis, Result};
use serde_json::Value;

use super::{Role, operators, sessions};
use crate::App;
use crate::settings::Setting;
use crate::store::{Db, Id, sql};
use crate::trail::Decision;

/// The provider is asked again after this, so whoever has left it is out within a day.
pub const LASTS: Millis = DAY;

const BY: &str = "single sign-on";

pub const SETTINGS: &[Setting] =
    &[provider::ISSUER, provider::CLIENT, provider::SECRET_FILE, provider::SCOPES, NAME_CLAIM, ROLES_CLAIM, ROLES];

const NAME_CLAIM: Setting = Setting {
    name: "sso_name_claim",
    default: "email",
    help: "The claim that gives a person's name; email counts only if the provider has verified it",
    check: |_| Ok(()),
};

const ROLES_CLAIM: Setting = Setting {
    name: "sso_roles_claim",
    default: "groups",
    help: "The claim whose values sso_roles names; a dot goes into an object, as in realm_access.roles",
    check: |_| Ok(()),
};

const ROLES: Setting = Setting {
    name: "sso_roles",
    default: "",
    help: "Who gets in without being named, such as data-platform=operator, finance=viewer",
    check: |text| roles(text).map(drop),
};

fn roles(text: &str) -> Result<Vec<(&str, Role)>> {
    let items = text.split([',', ';']).map(str::trim).filter(|item| !item.is_empty());
    let wrong = |item| Failure::invalid(format!("\"{item}\" is not VALUE=ROLE")).hint("write it like finance=viewer");
    items
        .map(|item| {
            let (value, role) =
                item.rsplit_once('=').filter(|(value, _)| !value.is_empty()).ok_or_else(|| wrong(item))?;
            Ok((value.trim(), role.trim().parse()?))
        })
        .collect()
}

/// The claims have been verified. Gives a session's cookie.
pub async fn let_in(app: &App, claims: &Value) -> Result<String> {
    let mut db = app.store.write().await?;
    let name = name_in(claims, &NAME_CLAIM.text(&mut db).await?)?;
    // Only this is sure never to pass to another person.
    let subject = Value::from([claims["iss"].clone(), claims["sub"].clone()]).to_string();
    let query = "SELECT role, sso_subject, lapses FROM operators WHERE lower(name) = $1";
    let known: Option<(String, Option<String>, Option<Millis>)> = sql!(query, &name).optional(&mut db).await?;
    if known.as_ref().is_some_and(|(_, bound, _)| !bound.as_ref().is_some_and(|it| it.is_empty() || *it == subject)) {
        return Err(Failure::new(Code::Forbidden, format!("the name {name} belongs to another account here"))
            .hint("an admin can remove that operator, and add it again with --sso"));
    }
    let (until, was) = (app.clock.now() + LASTS, known.as_ref().map(|(role, ..)| role));
    if known.as_ref().is_none_or(|(.., lapses)| lapses.is_some()) {
        let Some(role) = role_by_claim(&mut db, claims).await? else {
            if was.is_some() {
                let decision = Decision::new(BY, "remove operator").reason("no claim gives them a role any more");
                operators::remove(app, &mut db, decision, &name).await?;
                db.commit().await?;
            }
            return Err(Failure::new(Code::Forbidden, format!("{name} has signed on, and has no role here")).hint(
                "an admin gives one with `dimout operators add NAME --role viewer --sso`, or the setting sso_roles",
            ));
        };
        match was {
            None => _ = operators::add(app, &mut db, BY, &name, role, true).await?,
            Some(was) if *was != role.to_string() => {
                let decision = Decision::new(BY, "change role").on(Id::NONE, &name);
                decision.detail(format!("{was} → {role}")).record(app, &mut db).await?;
            }
            Some(_) => {}
        }
        let update = "UPDATE operators SET role = $2, lapses = $3 WHERE name = $1";
        sql!(update, &name, role.to_string(), until).run(&mut db).await?;
    }
    sql!("UPDATE operators SET sso_subject = $2 WHERE name = $1", &name, subject).run(&mut db).await?;
    let cookie = sessions::open(app, &mut db, "cookie", &name, until).await?;
    db.commit().await?;
    Ok(cookie)
}

fn name_in(claims: &Value, claim: &str) -> Result<String> {
    let refused = |why| Failure::new(Code::Forbidden, why).hint("an admin can check sso_scopes and sso_name_claim");
    let given = claim_at(claims, claim).as_str();
    // The Kelvin sign is no K, and yet its lower case is k.
    if given.is_some_and(|name| name.contains('\u{212a}')) {
        return Err(refused(format!("the claim {claim} holds a letter that only looks like K")));
    }
    let name = given.map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| refused(format!("the provider did not give the claim {claim}")))?;
    if claim == "email" && claims["email_verified"] != true && claims["email_verified"] != "true" {
        return Err(refused(format!("the provider has not verified that {name} is your address")));
    }
    Ok(name)
}

/// The greatest that any of its values gives.
async fn role_by_claim(db: &mut Db, claims: &Value) -> Result<Option<Role>> {
    let (claim, given) = (claim_at(claims, &ROLES_CLAIM.text(db).await?), ROLES.text(db).await?);
    let values = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
    Ok(roles(&given)?.into_iter().filter(|(value, _)| values.iter().any(|it| it == value)).map(|(_, role)| role).max())
}

/// A claim's own name may hold dots, as one that is a URL does.
fn claim_at<'c>(claims: &'c Value, name: &str) -> &'c Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |within, part| &within[part]))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_become_another_by_its_lower_case() {
        let name = |email| super::name_in(&serde_json::json!({ "email": email, "email_verified": true }), "email").ok();
        assert_eq!(name("Kiosk@example.com").as_deref(), Some("kiosk@example.com"));
        assert_eq!(name("\u{212a}iosk@example.com"), None);
    }
}
