//! A leg's timeline, and the way back from one run to the next.

use dimout_model::Millis;
use dimout_proto::rehearsal::{Rehearsal, Task};
use dimout_proto::rehearsal_words::seconds_in_words;
use maud::{Markup, html};

use crate::web::parts;

const WIDTH: f64 = 1000.0;
/// So that a short step can be seen.
const THINNEST: f64 = 4.0;

/// Each bar is a picture of its own, so that the words beside it keep their size on a phone.
pub fn timeline(run: &Rehearsal, tasks: &[Task], now: Millis) -> Markup {
    let now = run.ended.map_or(now, |ended| ended.millis);
    let span = |task: &Task| Some((task.started?.millis, task.ended.map_or(now, |ended| ended.millis)));
    let first = tasks.iter().filter_map(span).map(|(from, _)| from).min().unwrap_or(now);
    let whole = tasks.iter().filter_map(span).map(|(_, to)| to - first).max().unwrap_or(0).max(1) as f64;
    let place = |at: Millis| (at - first) as f64 / whole * (WIDTH - THINNEST);
    let is_way_back = std::ptr::eq(tasks, &run.steps[..]);
    let is_undo = |task: &Task| !is_way_back && run.steps.iter().any(|step| step.name == task.name);
    let claim = Some(place(first + (run.claimed_seconds * 1000.0) as Millis)).filter(|at| is_way_back && *at < WIDTH);
    html! {
        @if let Some(measured) = run.measured().filter(|_| is_way_back) {
            p.problem[claim.is_some()] { (measured) @if claim.is_some() { " (the red line)" } }
        } @else if let Some(seconds) = run.forward_seconds.filter(|_| !is_way_back) { p { (seconds_in_words(seconds)) ", to put things on the replacement" } }
        ol.timeline {
            @for task in tasks {
                li value=(task.number) {
                    div {
                        @if is_undo(task) { span.quiet { "Undo: " } } (task.name) br;
                        span.quiet { (task.what) @if let Some(host) = &task.host { " on " (host) } }
                    }
                    div { (parts::badge(&task.outcome)) " " span.tight { (task.seconds.map(seconds_in_words).unwrap_or_default()) } }
                    svg viewBox={ "0 0 " (WIDTH) " 10" } preserveAspectRatio="none" role="img"
                        aria-label=(if task.critical { "On the critical path" } else { "Off the critical path" }) {
                        @if let Some((from, to)) = span(task) {
                            rect.critical[task.critical] data-state=(task.outcome) x=(place(from)) y="1" height="8"
                                width=((place(to) - place(from)).max(THINNEST)) {}
                        }
                        @if let Some(at) = claim { rect.claim x=(at) width="3" height="10" {} }
                    }
                    div.said {
                        @if let Some(cause) = &task.cause { span.quiet { (cause) } }
                        @if !task.output.is_empty() { pre { (task.output) } }
                    }
                }
            }
        }
    }
}

pub fn trend(run: &Rehearsal) -> Markup {
    if run.trend.len() < 2 {
        return html! {};
    }
    let longest = run.trend.iter().map(|one| one.seconds.max(one.claimed_seconds)).fold(0.001, f64::max);
    let place = |seconds: f64| seconds / longest * (WIDTH - THINNEST);
    html! {
        h2 { "The way back, run by run" }
        ol.timeline {
            @for one in &run.trend {
                li {
                    div { a href={ "/rehearsals/" (one.id) } { (parts::time(one.at)) } @if one.copy { " on a copy" } }
                    div { (parts::badge(&one.state)) " " span.tight { (seconds_in_words(one.seconds)) } }
                    svg viewBox={ "0 0 " (WIDTH) " 10" } preserveAspectRatio="none" role="img"
                        aria-label={ "Claimed: " (seconds_in_words(one.claimed_seconds)) } {
                        rect.critical data-state=(one.state) y="1" height="8" width=(place(one.seconds).max(THINNEST)) {}
                        rect.claim x=(place(one.claimed_seconds)) width="3" height="10" {}
                    }
                }
            }
        }
        p.quiet { "The red line is what was claimed." }
    }
}
