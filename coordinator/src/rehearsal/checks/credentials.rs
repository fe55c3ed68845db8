//! Credentials that no longer work, or soon will not. A sign-in that was tried outranks a catalog.

use dimout_model::{Millis, Result};
use dimout_proto::rehearsal::Finding;
use dimout_proto::steps::Credential;
use dimout_proto::values::Time;

use super::Weight;
use crate::inventory::jobs::Job;
use crate::rehearsal::PASS_LASTS;
use crate::store::{Db, Pick, sql};

pub async fn of(db: &mut Db, job: &Job, tried: &[Credential], now: Millis) -> Result<Vec<Finding>> {
    let mut all = tried.to_vec();
    for declared in job.declared().flat_map(|declared| &declared.credentials) {
        if !all.iter().any(|one| one.account == declared.account && one.place == declared.place) {
            let (account, place, target) = (declared.account.clone(), declared.place.clone(), declared.target.clone());
            all.push(Credential { account, place, target, expires: declared.expires, ..Credential::default() });
        }
    }
    let tables: Pick = job.ties.iter().filter(|tie| tie.kind == "table").filter_map(|tie| tie.dataset).collect();
    let query = format!(
        "SELECT DISTINCT a.name, a.can_sign_in, a.expires FROM accounts a
         JOIN datasets d ON d.host_id = a.host_id AND d.db = a.db WHERE {}",
        tables.on("d.id")
    );
    let accounts: Vec<(String, i64, Option<Millis>)> = sql!(query).all(db).await?;
    let is_key = |one: &Credential| {
        let mut declared = job.declared().flat_map(|declared| &declared.credentials);
        declared.any(|it| it.place == one.place && ["ssh-key", "netrc", "certificate"].contains(&it.kind.as_str()))
    };
    // A pass must not outlast a credential that it rests on.
    let soon = now + PASS_LASTS.duration(db).await?;
    let mut findings = Vec::new();
    for one in &all {
        let account = accounts.iter().find(|(name, ..)| *name == one.account && !is_key(one));
        let is_locked = account.is_some_and(|(_, can_sign_in, _)| *can_sign_in == 0);
        let expires = one.expires.or(account.and_then(|(.., expires)| *expires));
        let finding = judge(job, one, is_locked, expires, now, soon).filter(|finding| !findings.contains(finding));
        findings.extend(finding);
    }
    Ok(findings)
}

fn judge(
    job: &Job,
    one: &Credential,
    is_locked: bool,
    expires: Option<Millis>,
    now: Millis,
    soon: Millis,
) -> Option<Finding> {
    let parts = [("for", &one.account), ("at", &one.target), ("in", &one.place)];
    let parts = parts.iter().filter(|(_, value)| !value.is_empty()).map(|(word, value)| format!(" {word} {value}"));
    let what = format!("the credential of {}{}", job.name, parts.collect::<String>());
    let (weight, kind, how) = match (one.state.as_str(), expires) {
        ("valid", Some(at)) if at <= now => return None,
        (_, Some(at)) if at <= now => (Weight::Fails, "expired-credential", format!("expired at {}", Time::from(at))),
        ("expired", _) => (Weight::Fails, "expired-credential", "has expired".into()),
        ("refused", _) => (Weight::Fails, "refused-credential", format!("does not sign in: {}", one.why)),
        (state, _) if is_locked && state != "valid" => (Weight::Fails, "refused-credential", "is locked".into()),
        (_, Some(at)) if at <= soon => (Weight::Note, "expiring-credential", format!("expires at {}", Time::from(at))),
        ("unknown", _) => (Weight::Note, "credential-untried", format!("could not be tried: {}", one.why)),
        _ => return None,
    };
    let hint = if kind == "credential-untried" { "" } else { "renew it, or the old job cannot be restarted" };
    Some(weight.finding(kind, format!("{what} {how}"), hint))
}
