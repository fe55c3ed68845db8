//! Checklists, items, and what is left of them all.

use dimout_coordinator::decommission::WAIT_FOR_STANDBY;
use dimout_proto::decommission::{
    AuditReport, BurnDown, Checklist, History, Item, Items, LeftoverList, Retirement, Tally,
};

use super::{or_dash, pairs, section};
use crate::output::table;

fn state(item: &Item) -> String {
    [item.state.as_str()].into_iter().chain(item.marks()).collect::<Vec<_>>().join(", ")
}

fn items(items: &[Item]) -> String {
    let row =
        |item: &Item| [item.id.clone(), item.what.clone(), item.title(), or_dash(&item.host), state(item), item.note()];
    table(["id", "what", "name", "host", "state", "note"], items.iter().map(row))
}

fn with_owners(items: &[Item]) -> String {
    let row = |item: &Item| {
        [
            item.id.clone(),
            item.what.clone(),
            item.title(),
            or_dash(&item.host),
            state(item),
            item.owner.clone(),
            item.due.clone(),
            item.jobs.join(", "),
        ]
    };
    table(["id", "what", "name", "host", "state", "owner", "due", "jobs"], items.iter().map(row))
}

/// A name may hold a line break, and what follows it must stay a remark.
fn remark(text: &str) -> String {
    format!("  # {}\n", text.replace(char::is_control, " "))
}

/// Lines that can be pasted into a shell. Each command is on a line of its own, never wrapped.
/// During the standby it is a remark, so that pasting them all does not destroy the way back.
fn commands(items: &[Item]) -> String {
    let mut text = String::new();
    for item in items.iter().filter(|item| item.status == "open" || item.command.is_some()) {
        let on = item.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
        let notes = match &item.command {
            _ if !item.blocked_by.is_empty() => format!(": not offered, since {}", item.blocked_by.join("; ")),
            None if item.state == "unknown" => {
                format!(": remove it, then: dimout decommission attest {} --evidence TEXT", item.id)
            }
            None => ": remove it by hand".to_owned(),
            Some(_) if item.cautions.is_empty() => String::new(),
            Some(_) => format!(": {}", item.cautions.join("; ")),
        };
        text += &remark(&format!("{} {}{on}{notes}", item.what, item.name));
        let is_early = item.cautions.iter().any(|caution| caution == WAIT_FOR_STANDBY);
        let line = |command: &String| if is_early { remark(command) } else { format!("  {command}\n") };
        text.extend(item.command.iter().map(line));
    }
    if text.is_empty() { text } else { format!("\nTo remove (dimout runs none of this):\n{text}") }
}

pub fn checklist(list: &Checklist) -> String {
    let open = list.items.iter().filter(|item| item.status == "open").count();
    let verdict =
        if list.complete { "complete".to_owned() } else { format!("{open} of {} items open", list.items.len()) };
    let standby = list.standby.clone().unwrap_or_default();
    let late =
        standby.late_readers.iter().map(|late| format!("{} wanted {} at {}", late.who, late.output, or_dash(&late.at)));
    let quarantines = standby.quarantines.iter().map(|id| format!("dimout brownout show {id}"));
    let about = pairs([
        ("stage", list.stage.clone()),
        ("owner", list.owner.clone()),
        ("due", list.due.clone()),
        ("standby", standby.to_string()),
        ("late readers", late.collect::<Vec<_>>().join("\n")),
        ("quarantine", quarantines.collect::<Vec<_>>().join("\n")),
        ("doubts", list.doubts.join("\n")),
    ]);
    format!("{}: {verdict}\n{about}{}{}", list.job, items(&list.items), commands(&list.items))
}

pub fn changed(changed: &Items) -> String {
    with_owners(&changed.items)
}

pub fn history(history: &History) -> String {
    let item = history.item.clone().unwrap_or_default();
    let said = |statement: &Option<_>| statement.as_ref().map(ToString::to_string).unwrap_or_default();
    let about = pairs([
        ("state", state(&item)),
        ("cause", item.cause().into()),
        ("host", item.host().into()),
        ("jobs", item.jobs.join(", ")),
        ("shared with", item.shared_with.join(", ")),
        ("owner", item.owner.clone()),
        ("due", item.due.clone()),
        ("retention", item.retention().into()),
        ("checked with", item.action().into()),
        ("attested", said(&item.attested)),
        ("legal hold", said(&item.legal_hold)),
        ("archive", said(&item.archive)),
        ("kept", said(&item.kept)),
    ]);
    let checks = history
        .checks
        .iter()
        .map(|check| [or_dash(&check.at), check.state.clone(), check.by.clone(), check.cause().into()]);
    let checks = table(["when", "state", "on the word of", "cause"], checks);
    format!("{} {}\n{about}{checks}{}", item.what, item.title(), commands(std::slice::from_ref(&item)))
}

pub fn audit(report: &AuditReport, limit: u32) -> String {
    let total = report.total.clone().unwrap_or_default();
    if total == Tally::default() {
        return "Nothing is being decommissioned.".to_owned();
    }
    let listed = if report.items.is_empty() { String::new() } else { with_owners(&report.items) + "\n" };
    let more = if limit > 0 && report.items.len() == limit as usize {
        format!("These are the first {limit}; --limit 0 lists all.\n")
    } else {
        String::new()
    };
    format!("{listed}{more}{}: {total}.", if report.complete { "Complete" } else { "Not complete" })
}

pub fn burn_down(burn: &BurnDown) -> String {
    let total = burn.total.clone().unwrap_or_default();
    if total == Tally::default() {
        return "Nothing is being decommissioned. A job gets its checklist at `dimout cutover`, or at `dimout disposition JOB delete`.".to_owned();
    }
    let row = |name: String, it: &Tally| {
        let [open, overdue, gone, attested, shared, kept] =
            [it.open, it.overdue, it.gone, it.attested, it.shared, it.kept].map(|count| count.to_string());
        [name, open, overdue, gone, attested, shared, kept]
    };
    let header = |first| [first, "open#", "overdue#", "gone#", "attested#", "shared#", "kept#"];
    let groups = [("kind", &burn.kinds), ("wave", &burn.waves), ("owner", &burn.owners)];
    let tables = groups.map(|(by, tallies)| table(header(by), tallies.iter().map(|it| row(it.name.clone(), it))));
    let jobs =
        burn.jobs.iter().filter_map(|job| job.tally.as_ref().map(|it| row(format!("{} ({})", it.name, job.stage), it)));
    let savings = format!(
        "Savings: {} a day booked, {} so far; {} a day to come.",
        burn.saving_booked, burn.saved, burn.saving_to_come
    );
    format!("{}\n{}\n{total}.\n{savings}", tables.join("\n"), table(header("job"), jobs))
}

pub fn leftovers(list: &LeftoverList) -> String {
    if list.leftovers.is_empty() {
        return "No account, key or output was found that belongs to no job.".to_owned();
    }
    let rows = list
        .leftovers
        .iter()
        .map(|it| [it.what.clone(), it.name.clone(), it.host.clone(), or_dash(&it.place), it.evidence.clone()]);
    table(["what", "name", "host", "in", "evidence"], rows)
        + "\nTo track one: dimout decommission add NAME --what WHAT --host HOST [--in PLACE] --owner NAME --by DATE"
}

pub fn retirement(it: &Retirement) -> String {
    let said = |statement: &Option<_>| statement.as_ref().map(ToString::to_string).unwrap_or_default();
    let obstacles = if it.destroyed.is_some() { String::new() } else { it.obstacles.join("\n") };
    let about = pairs([
        ("last check", said(&it.last_check)),
        ("destroyed", said(&it.destroyed)),
        ("runs", it.runs.join(", ")),
        ("in the way", obstacles),
    ]);
    let talkers = it.talkers.iter().map(|talker| [talker.who.clone(), talker.what.clone(), or_dash(&talker.last_seen)]);
    let next = match it.destroyed {
        Some(_) => String::new(),
        None => format!("\nOnce it is destroyed: dimout hosts retire {} --destroyed EVIDENCE", it.host),
    };
    format!(
        "{} is {}\n{about}{}{}{next}",
        it.host,
        it.state,
        section("Talks to it", ["who", "uses", "last seen"], talkers),
        items(&it.items)
    )
}
