//! A time zone's rules as SQL, since an engine may have other rules than dimout's, or none.

use jiff::civil::{DateTime, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

const YEARS: [i16; 2] = [1980, 2050];

/// The seconds by which the local time `cell` is ahead of UTC. Null for a time that the clocks skipped, and beyond
/// [`YEARS`]. A time that came twice is the first of the two.
pub fn offset(zone: &TimeZone, cell: &str) -> String {
    let [first, last] = YEARS.map(|year| date(year, 1, 15).at(0, 0, 0, 0));
    let start = zone.to_timestamp(first).unwrap_or(Timestamp::UNIX_EPOCH);
    let mut before = zone.to_offset(start);
    // From each of these local times on, that offset holds.
    let mut stretches = vec![(DateTime::MIN, None), (first, Some(before.seconds()))];
    for change in zone.following(start) {
        let (at, after) = (before.to_datetime(change.timestamp()), change.offset());
        if at.year() >= last.year() {
            break;
        }
        let skipped = (after.seconds() - before.seconds()).max(0);
        stretches.extend((skipped > 0).then_some((at, None)));
        stretches.push((at.saturating_add(SignedDuration::from_secs(skipped.into())), Some(after.seconds())));
        before = after;
    }
    stretches.push((last, None));
    search(&stretches, cell)
}

fn search(stretches: &[(DateTime, Option<i32>)], cell: &str) -> String {
    if let [(_, offset)] = stretches {
        return offset.map_or_else(|| "NULL".into(), |seconds| seconds.to_string());
    }
    let (early, late) = stretches.split_at(stretches.len() / 2);
    let bound = late[0].0.strftime("%Y-%m-%d %H:%M:%S");
    format!("CASE WHEN {cell} < TIMESTAMP '{bound}' THEN {} ELSE {} END", search(early, cell), search(late, cell))
}
