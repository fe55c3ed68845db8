//! Works out a window from a request, and all that stands in its way.

use dimout_model::clock::{DAY, SECOND};
use dimout_model::{Failure, Millis, Result, duration};
use dimout_proto::brownout::{Expected, StartRequest, Window};
use dimout_proto::token::fingerprint;
use dimout_rules::coverage::Span;
use dimout_rules::windows::not_sure_to_meet;

use super::dependents::{Dependents, is_critical, outputs, schedules};
use super::record::Record;
use super::subject::{self, Subject};
use crate::calendar::bookings::{self, Things};
use crate::inventory::{facts, jobs};
use crate::store::{Db, Id, Pick, sql};
use crate::{App, calendar, holds, known, notices};

/// The record, not yet stored, and the things on which it will be evidence.
pub async fn draft(app: &App, who: &str, request: StartRequest) -> Result<(Record, Vec<Id>)> {
    if !(SECOND..=366 * DAY).contains(&request.length) {
        return Err(Failure::invalid("a window lasts from a second to a year").hint("four hours is usual: --for 4h"));
    }
    let mut db = app.store.read().await?;
    let calendar = calendar::load(&mut db).await?;
    let at = known(request.at.clone()).map(|at| calendar::parse_time(&at, &calendar.zone)).transpose()?;
    if at.is_some_and(|at| at < app.clock.now()) {
        return Err(
            Failure::invalid(format!("{} has passed", request.at)).hint("name a later time, or use `brownout start`")
        );
    }
    let subject = Subject::find(&mut db, &request.name).await?;
    let mut target = subject.target(&mut db, &request, Vec::new()).await?;
    let dependents = Dependents::of(&mut db, &subject, target.reads, target.writes, app.clock.now()).await?;
    target.writers = dependents.writers();
    drop(db);
    let preview = holds::preview(app, subject.host, &target, request.length).await?;

    let db = &mut *app.store.read().await?;
    let from = at.unwrap_or(app.clock.now());
    let span = Span { from, to: from + request.length };
    let mut people = dependents.people();
    people.extend(
        facts::values(db, &subject.id.into_iter().collect())
            .await?
            .into_values()
            .filter_map(|mut facts| facts.remove("owner")),
    );
    people.remove("none");
    people.extend(request.notify.iter().map(|to| notices::address(to)).collect::<Result<Vec<_>>>()?);
    let (addresses, untold) = notices::audience(db, &people).await?;

    let mut limits = preview.limits.clone();
    if !can_see_refusals(db, subject.host, &preview.witness).await? && !preview.witness.is_empty() {
        limits.push("dimout reads no log of this database, so who was refused cannot be seen.".into());
    }
    if let [rhythms @ .., last] = &not_sure_to_meet(request.length)[..] {
        let (length, rhythms) = (
            duration::words(request.length),
            if rhythms.is_empty() { String::new() } else { rhythms.join(", ") + " or " },
        );
        limits.push(format!("In {length} it meets {rhythms}{last} consumers only if their time falls in it."));
    }
    if calendar.backups.touches(span, &calendar.zone) {
        limits.push("It falls in a backup time, and that backup may be incomplete.".into());
    }
    let expected = dependents.visitors(span).into_iter().map(|(expected, visitor)| Expected {
        due: expected.due.map(|_| visitor.visits.iter().any(|visit| visit.touches(span))),
        ..expected
    });
    let exactly = serde_json::json!([subject.host.0, subject.name, preview.change, request.length, at]);
    let window = Window {
        state: "dry-run".into(),
        subject_id: subject.id.map(|id| id.to_string()),
        host: dependents.datasets.consumers.hosts.name(subject.host).unwrap_or_default(),
        deny: match subject.kind.as_str() {
            "job" => "runs".into(),
            "account" => "sign-in".into(),
            _ => known(request.deny.clone()).unwrap_or("reads".into()),
        },
        method: preview.method.clone(),
        starts: Some(span.from.into()),
        ends: Some(span.to.into()),
        change: preview.change.clone(),
        undo: preview.undo.clone(),
        limits,
        plan: fingerprint(exactly.to_string().as_bytes())[..12].into(),
        expected: expected.collect(),
        by: who.into(),
        reason: known(request.reason.clone()),
        announced: known(request.announced.trim().into()),
        change_reference: known(request.change.trim().into()),
        recipients: notices::recipients(db, addresses).await?,
        untold,
        kind: subject.kind.clone(),
        name: subject.name.clone(),
        ..Window::default()
    };
    let own = if subject.kind == "account" { Vec::new() } else { subject.datasets(db).await? };
    let mut record =
        Record { id: Id::random().0, host: subject.host.0, window, request, target, preview, ..Record::default() };
    record.reply_secret = crate::access::secret();
    if let Some(job) = jobs::load(db, &subject.id.into_iter().collect()).await?.pop()
        && let Some((_, zone)) = schedules(&job).first()
    {
        (record.schedule, record.zone) = (job.reply().schedule().into(), zone.iana_name().unwrap_or("UTC").into());
    }
    Ok((record, own.into_iter().chain(subject.id).collect()))
}

pub async fn can_see_refusals(db: &mut Db, host: Id, witness: &str) -> Result<bool> {
    let formats = sql!("SELECT DISTINCT format FROM sources WHERE host_id = $1", host).column::<String>(db).await?;
    Ok(match witness {
        "listener" => true,
        "postgres" => formats.iter().any(|format| format.starts_with("postgres")),
        "mysql" => formats.iter().any(|format| format.starts_with("mariadb-")),
        _ => false,
    })
}

/// The rules that may forbid a window. They are asked when it is scheduled, and again at its start.
pub async fn obstacles(db: &mut Db, record: &Record, now: Millis) -> Result<Vec<Failure>> {
    let (subject, mut found) = (Subject::of(record), Vec::new());
    let dependents = Dependents::of(db, &subject, record.target.reads, record.target.writes, now).await?;
    found.extend(criticality(db, record, &subject).await?);
    let own: Vec<_> = dependents.datasets.list.iter().map(|dataset| dataset.id).collect();
    let spares_producers = record.preview.method == "revoke" && !record.target.writes;
    let is_spared = |job: &_| spares_producers && outputs(job).any(|output| own.contains(&output));
    let mut critical =
        dependents.critical(db, record.target.writes || subject.kind == "account", is_spared, now).await?;
    if ["job", "account"].contains(&&*subject.kind) {
        critical.extend(
            dependents
                .datasets
                .list
                .iter()
                .filter(|dataset| is_critical(&dataset.facts))
                .map(|dataset| dataset.name.clone()),
        );
    }
    if !critical.is_empty() {
        let message = format!("something critical still depends on {}: {}", subject.name, critical.join(", "));
        found.push(Failure::refused(message).hint("move that to the replacement first"));
    }
    if let Some(why) = calendar::load(db).await?.obstacle(record.span()) {
        found.push(Failure::refused(why).hint("`dimout brownout plan` proposes other times"));
    }
    found.extend(overlap(db, record).await?);
    Ok(found)
}

fn is_during(record: &Record, span: Span) -> bool {
    record.window.state == "stuck" || record.span().from < span.to && span.from < record.span().to
}

/// The job or datasets that a window takes away.
async fn taken_away(db: &mut Db, record: &Record) -> Result<Vec<Id>> {
    let subject = Subject::of(record);
    let touched = subject::touched(db, subject.host, &record.preview.touches).await?;
    Ok(subject.datasets(db).await?.into_iter().chain(subject.id).chain(touched).collect())
}

/// The windows that take away any of `things` during `span`, each with its name in words.
pub async fn clashes(db: &mut Db, things: &Things, span: Span) -> Result<Vec<(Id, String)>> {
    let mut found = Vec::new();
    for record in Record::all(db, "is_open = 1").await?.iter().filter(|record| is_during(record, span)) {
        if taken_away(db, record).await?.iter().any(|id| things.changed.contains(id) || things.needed.contains(id)) {
            found.push((record.id(), format!("brownout {} of {}", record.id(), record.window.name)));
        }
    }
    Ok(found)
}

pub async fn overlap(db: &mut Db, record: &Record) -> Result<Option<Failure>> {
    let (span, open) = (record.span(), Record::open_on(db, record.host()).await?);
    let things = Things { changed: taken_away(db, record).await?, needed: Vec::new() };
    if let Some((_, booked)) = bookings::clashes(db, record.id(), &things, span).await?.first() {
        return Ok(Some(
            Failure::refused(format!("it overlaps {booked}")).hint("choose another time, or abort that one"),
        ));
    }
    let in_time = |other: &Record| is_during(other, span);
    let other =
        open.iter().find(|other| other.id != record.id && in_time(other) && other.preview.overlaps(&record.preview));
    Ok(other.map(|other| {
        Failure::refused(format!(
            "it overlaps brownout {} of {}, which is {}",
            other.id(),
            other.window.name,
            other.window.state
        ))
        .hint("choose another time, or abort that one")
    }))
}

async fn criticality(db: &mut Db, record: &Record, subject: &Subject) -> Result<Option<Failure>> {
    let unsaid = |name: &str| Failure::refused(format!("nobody has said that {name} is not critical"));
    if subject.kind == "account" {
        return Ok(
            (!record.request.not_critical).then(|| unsaid(&subject.name).hint("if it is not, add --not-critical"))
        );
    }
    // What a link leads to, and the views that go dark with a table, count as well.
    let own: Vec<_> = subject.datasets(db).await?.into_iter().chain(subject.id).collect();
    let all: Pick = subject::touched(db, subject.host, &record.preview.touches)
        .await?
        .into_iter()
        .chain(own.iter().copied())
        .collect();
    let query = format!(
        "SELECT x.id, x.name, COALESCE(f.value, '') FROM (SELECT id, name FROM datasets WHERE {0} UNION ALL SELECT id, name FROM jobs WHERE {0}) x
         LEFT JOIN facts f ON f.subject_id = x.id AND f.name = 'critical' ORDER BY 2",
        all.on("id")
    );
    let said: Vec<(Id, String, String)> = sql!(query).all(db).await?;
    if let Some((_, name, _)) = said.iter().find(|(.., critical)| critical == "yes") {
        return Ok(Some(
            Failure::refused(format!("{name} is critical")).hint("a brownout is never held on anything critical"),
        ));
    }
    let must_be_said = |id: &Id| subject.id.map_or(own.contains(id), |subject| subject == *id);
    let unknown =
        said.iter().find(|(id, _, critical)| must_be_said(id) && critical.is_empty()).map(|(_, name, _)| name);
    let unknown = unknown.or(said.is_empty().then_some(&subject.name));
    Ok(unknown
        .map(|name| unsaid(name).hint(format!("if nobody would notice within a day: dimout set '{name}' critical=no"))))
}
