//! Brownouts. The text of a dry run is the change request.

use dimout_model::duration;
use dimout_proto::brownout::{Ladder, Window, Windows};

use super::{or_dash, pairs, section};
use crate::output::table;

fn lines(title: &str, lead: &str, lines: &[String]) -> String {
    if lines.is_empty() {
        String::new()
    } else {
        format!("{title}\n{}\n", lines.iter().map(|line| format!("  {lead}{line}\n")).collect::<String>())
    }
}

pub fn window(window: &Window) -> String {
    let is_dry_run = window.id.is_none();
    let when =
        format!("{} to {} ({})", or_dash(&window.starts), or_dash(&window.ends), duration::words(window.length()));
    let about = pairs([
        ("id", window.id().into()),
        (
            "state",
            [&window.state]
                .into_iter()
                .chain(&window.cause)
                .filter(|_| !is_dry_run)
                .cloned()
                .collect::<Vec<_>>()
                .join(": "),
        ),
        ("denies", format!("{} ({})", window.deny, window.method)),
        ("when", when),
        ("enforced for", window.enforced().unwrap_or_default()),
        ("refused", window.refused_in_brief().unwrap_or_default()),
        ("plan", window.plan.clone()),
        ("by", window.by.clone()),
        ("why", window.reason().into()),
        ("announced", window.announced().into()),
        ("change", window.change_reference().into()),
        ("approved by", window.approved_by().into()),
        ("notices to", window.recipients.join(", ")),
        ("no address", window.untold.join(", ")),
        ("link to reply", window.reply_link().into()),
    ]);
    let refused = window.refused.iter().flat_map(|refused| &refused.list).filter_map(|one| {
        let (consumer, known) = (one.consumer.as_ref()?, if one.new { "new" } else { "known" });
        Some([consumer.to_string(), known.into(), consumer.refused.to_string(), or_dash(&consumer.last_seen)])
    });
    let jobs =
        window.jobs.iter().map(|one| [one.job.clone(), one.what.clone(), or_dash(&one.at), or_dash(&one.exit_status)]);
    let shrunk = window
        .shrunk
        .iter()
        .map(|one| [one.dataset.clone(), one.job.clone(), one.bytes_before.to_string(), one.bytes.to_string()]);
    let expected = window.expected.iter().map(|one| {
        let (due, writes) = (
            one.due.map(|due| if due { "yes" } else { "no" }),
            one.writes.as_ref().map(|writes| writes.names.join(", ")),
        );
        [one.who.clone(), or_dash(&one.rhythm), or_dash(&due), or_dash(&writes)]
    });
    let late = window.notices.iter().filter(|notice| notice.error.is_some());
    let late = late.map(|one| [one.occasion.clone(), one.to.clone(), one.state.clone(), one.error().into()]);
    let replies = window.replies.iter().map(|one| {
        let says = if one.asks_abort { "please abort" } else { "I use this" };
        [one.id.clone(), one.who.clone(), says.into(), one.words.clone(), or_dash(&one.settlement)]
    });
    let title = if is_dry_run { "Change request: brownout" } else { "Brownout" };
    format!("{title} of {} {} on {}\n{about}", window.kind, window.name, window.host)
        + &lines("It would be refused", "- ", &window.obstacles)
        + &lines("Notes", "- ", &window.notes)
        + &lines("The undo is being tried again. To do it by hand, on the host", "", &window.by_hand)
        + &section("Replies", ["id", "who", "says", "words", "settled"], replies)
        + &section("Refused", ["who", "known", "times#", "last"], refused)
        + &section("Jobs that failed or were skipped", ["job", "what", "when", "exit status"], jobs)
        + &section("Outputs that shrank", ["output", "job", "bytes before#", "bytes now#"], shrunk)
        + &section("Expected to fail", ["who", "comes", "in this window", "writes"], expected)
        + &section("Notices not delivered", ["occasion", "to", "state", "error"], late)
        + &lines("What it cannot stop or see", "- ", &window.limits)
        + &lines("The change", "", &window.change)
        + &lines("Its undo, which the host runs by itself at the end", "", &window.undo)
}

pub fn list(windows: &Windows) -> String {
    if windows.brownouts.is_empty() {
        return "No brownout has been held. `dimout brownout plan NAME` proposes some.".into();
    }
    let rows = windows.brownouts.iter().map(|one| {
        let (enforced, refused) = (or_dash(&one.enforced()), or_dash(&one.refused_in_brief()));
        [
            one.id().into(),
            one.name.clone(),
            one.state.clone(),
            or_dash(&one.starts),
            duration::words(one.length()),
            enforced,
            refused,
        ]
    });
    table(["id", "of", "state", "starts", "planned", "enforced", "refused"], rows)
}

pub fn aborted(windows: &Windows) -> String {
    let line = |one: &Window| {
        let next = format!(", and not yet known to be undone. On {}, run: dimout-agent restore", one.host);
        format!("Brownout {} of {} is {}{}\n", one.id(), one.name, one.state, if one.is_open() { &next } else { "." })
    };
    if windows.brownouts.is_empty() {
        "No window is open.".into()
    } else {
        windows.brownouts.iter().map(line).collect()
    }
}

pub fn ladder(ladder: &Ladder) -> String {
    let rows = ladder.windows.iter().map(|rung| {
        let length = rung.ends.unwrap_or_default().millis - rung.starts.unwrap_or_default().millis;
        [or_dash(&rung.starts), duration::words(length), rung.catches.join("\n")]
    });
    section(&format!("Windows for {}", ladder.name), ["at", "for", "catches"], rows)
        + &lines("They cannot catch", "- ", &ladder.cannot_catch)
        + "Next: dimout brownout schedule NAME --at TIME --for DURATION --dry-run"
}
