//! A dataset's reads by day, with the days that nobody watched drawn in: a blank day means silence only if it was watched.

use dimout_model::Millis;
use dimout_proto::inventory::{Coverage, Day};
use dimout_rules::coverage::Span;
use dimout_rules::rhythm::date_of;
use foldhash::HashMap;
use jiff::{ToSpan, civil::Date, tz::TimeZone};
use maud::{Markup, html};

use crate::calendar;
use crate::web::parts;

/// The 400 days that it takes to speak for a yearly reader.
const WEEKS: i32 = 58;
const STEP: i32 = 17;
const SQUARE: i32 = 14;
/// Room for the names of weekdays and months.
const LEFT: i32 = 30;
const TOP: i32 = 16;
const LEVELS: f64 = 4.0;

#[derive(Debug, PartialEq)]
enum Sight<'a> {
    Watched,
    /// Before coverage began or after it ended, for the whole day or a part.
    Unwatched,
    Gap {
        reason: &'a str,
        state: &'a str,
    },
}

fn sight(day: Span, coverage: &Coverage) -> Sight<'_> {
    let Some((from, to)) = coverage.from.zip(coverage.to) else { return Sight::Unwatched };
    let touching = coverage.gaps.iter().filter(|gap| {
        gap.from.zip(gap.to).is_some_and(|(from, to)| from.millis < day.to && day.from < to.millis.max(from.millis + 1))
    });
    let gap = touching.min_by_key(|gap| ["open", "accepted", "allowed"].iter().position(|state| *state == gap.state));
    let is_outside = day.from < from.millis || to.millis < day.from;
    match gap {
        Some(gap) if gap.state != "allowed" || !is_outside => Sight::Gap { reason: &gap.reason, state: &gap.state },
        _ if is_outside => Sight::Unwatched,
        _ => Sight::Watched,
    }
}

pub fn draw(days: &[Day], coverage: &Coverage, zone: &TimeZone, now: Millis) -> Markup {
    let reads: HashMap<Date, u64> = days.iter().filter_map(|day| Some((day.date.parse().ok()?, day.reads))).collect();
    let today = date_of(now, zone);
    let first = today - (i32::from(today.weekday().to_monday_zero_offset()) + (WEEKS - 1) * 7).days();
    let shown: Vec<_> = (first.series(1.day()).take_while(|day| *day <= today))
        .map(|day| (day, reads.get(&day).copied().unwrap_or(0), sight(calendar::day(day, zone), coverage)))
        .collect();
    let most = shown.iter().map(|(_, reads, _)| *reads).max().unwrap_or(0);
    let count = |holds: fn(u64, &Sight) -> bool| shown.iter().filter(|(_, reads, sight)| holds(*reads, sight)).count();
    let summary = format!(
        "Days with a read: {}. Watched and silent: {}. With a gap: {}.",
        count(|reads, _| reads > 0),
        count(|reads, sight| reads == 0 && *sight == Sight::Watched),
        count(|_, sight| matches!(sight, Sight::Gap { .. })),
    );
    html! {
        div.scroll.heat tabindex="0" {
            svg viewBox={ "0 0 " (LEFT + WEEKS * STEP) " " (TOP + 7 * STEP) } role="img" aria-label=(summary) {
                @for (row, name) in [(0, "Mon"), (2, "Wed"), (4, "Fri")] { text x="0" y=(TOP + row * STEP + 11) { (name) } }
                @for (place, (day, reads, sight)) in (0..).zip(&shown) {
                    @let (x, y) = (LEFT + place / 7 * STEP, TOP + place % 7 * STEP);
                    @if day.day() == 1 && place / 7 < WEEKS - 1 { text x=(x) y="10" { (day.strftime(if day.month() == 1 { "%Y" } else { "%b" })) } }
                    (square((x, y), level(*reads, most), sight, &format!("{}: {}", day.strftime("%a %Y-%m-%d"), in_words(*reads, sight))))
                }
            }
        }
        p.key {
            span.quiet { (summary) }
            @let gap = |state| Sight::Gap { reason: "", state };
            @for (level, sight, label) in [
                (0, Sight::Unwatched, "not watched".to_owned()), (0, Sight::Watched, "watched, no read".into()),
                (4, Sight::Watched, format!("read, up to {} a day", parts::count(most))), (0, gap("open"), "gap".into()),
                (0, gap("accepted"), "gap that is accepted or brief".into()),
            ] {
                span { svg viewBox={ "-1 -1 " (SQUARE + 2) " " (SQUARE + 2) } aria-hidden="true" { (square((0, 0), level, &sight, &label)) } (label) }
            }
        }
    }
}

/// On a scale of logarithms, so that one busy day does not wash out the rest.
fn level(reads: u64, most: u64) -> u32 {
    ((reads as f64).ln_1p() / (most.max(1) as f64).ln_1p() * LEVELS).ceil() as u32
}

fn in_words(reads: u64, sight: &Sight) -> String {
    let seen = match reads {
        0 => "no read seen".to_owned(),
        1 => "1 read".to_owned(),
        _ => format!("{} reads", parts::count(reads)),
    };
    match sight {
        Sight::Watched => seen,
        Sight::Unwatched => format!("{seen}; not watched throughout"),
        Sight::Gap { reason, state } => format!("{seen}; {state} gap: {reason}"),
    }
}

fn square((x, y): (i32, i32), level: u32, sight: &Sight, title: &str) -> Markup {
    html! {
        rect.day.unwatched[*sight != Sight::Watched] data-level=(level) x=(x) y=(y) width=(SQUARE) height=(SQUARE) rx="2" { title { (title) } }
        @if let Sight::Gap { state, .. } = sight {
            path.gap data-state=(state) d={ "M" (x + 2) " " (y + 2) "l10 10" @if *state == "open" { "m0 -10l-10 10" } } {}
        }
    }
}

#[cfg(test)]
mod tests {
    use dimout_model::clock::DAY;
    use dimout_proto::inventory::Gap;

    use super::*;

    #[test]
    fn only_a_day_that_was_watched_throughout_looks_silent() {
        let gap = |from: Millis, to: Millis, state: &str| Gap {
            from: Some(from.into()),
            to: Some(to.into()),
            state: state.into(),
            ..Gap::default()
        };
        let gaps = vec![
            gap(3 * DAY, 3 * DAY + 5, "allowed"),
            gap(3 * DAY + 9, 4 * DAY, "open"),
            gap(5 * DAY, 5 * DAY, "open"),
        ];
        let coverage = Coverage { from: Some((DAY + 1).into()), to: Some((6 * DAY + 1).into()), gaps };
        let sights: Vec<_> =
            (0..8).map(|day| sight(Span { from: day * DAY, to: (day + 1) * DAY }, &coverage)).collect();
        let open = || Sight::Gap { reason: "", state: "open" };
        use Sight::{Unwatched, Watched};
        assert_eq!(sights, [Unwatched, Unwatched, Watched, open(), Watched, open(), Watched, Unwatched]);
        assert_eq!(sight(Span { from: 0, to: DAY }, &Coverage::default()), Unwatched);
        assert_eq!([0, 1, 1_000_000].map(|reads| level(reads, 1_000_000)), [0, 1, 4]);
    }
}
