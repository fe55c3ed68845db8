//! Where jobs stand.

use dimout_proto::lifecycle::{Cutover, Life, Lives};

use super::{or_dash, pairs, section};
use crate::output::table;

pub fn text(lives: &Lives) -> String {
    let row = |life: &Life| {
        let disposition = life.disposition.as_ref().map(|disposition| &disposition.kind);
        let is_overridden = life.cutover.as_ref().is_some_and(|cutover| cutover.overridden.is_some());
        let stage = format!("{}{}", life.stage, if is_overridden { " (overridden)" } else { "" });
        [life.name.clone(), stage, or_dash(&disposition), or_dash(&life.replacement), or_dash(&life.wave)]
    };
    match &lives.jobs[..] {
        [] => "It holds no jobs.".to_owned(),
        [life] => one(life),
        lives => table(["job", "stage", "disposition", "replacement", "wave"], lives.iter().map(row)),
    }
}

fn one(life: &Life) -> String {
    let decided =
        life.disposition.as_ref().map(|one| format!("{}: {} ({}, {})", one.kind, one.reason, one.by, or_dash(&one.at)));
    let about = [
        ("stage", Some(life.stage.clone())),
        ("disposition", decided),
        ("replacement", life.replacement.clone()),
        ("wrapped in", life.wrapped_in.clone()),
        ("wave", life.wave.clone()),
        ("next", life.next.clone()),
        ("it lacks", Some(life.missing.join("\n"))),
    ];
    let steps = life.steps.iter().map(|step| {
        [
            step.stage.clone(),
            or_dash(&step.at),
            step.by.clone(),
            step.basis.clone(),
            step.reason.clone().unwrap_or_default(),
        ]
    });
    let about = about.map(|(name, value)| (name, value.unwrap_or_default()));
    let about = pairs(about.into_iter().chain(life.cutover.iter().flat_map(cutover)));
    format!("{}\n{about}{}", life.name, section("Steps", ["stage", "since", "by", "basis", "why"], steps))
}

pub fn cutover(cutover: &Cutover) -> [(&'static str, String); 5] {
    [
        ("cut over", format!("{} by {}", or_dash(&cutover.at), cutover.by)),
        ("gone by", cutover.decommission_by.clone()),
        ("owner", cutover.owner.clone()),
        ("OVERRIDDEN", cutover.overridden.clone().unwrap_or_default()),
        ("open then", cutover.open.join("\n")),
    ]
}
