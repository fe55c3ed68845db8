//! The estate's calendar, and the approval that a change needs. Both bind every kind of change.

pub mod bookings;

use dimout_model::{Failure, Millis, Result};
use dimout_rules::coverage::Span;
use dimout_rules::shadow::periods::{Period, start_of};
use dimout_rules::windows::{Blackouts, Calendar, Weekly};
use jiff::{civil::Date, tz::TimeZone};

use crate::settings::{self, Setting};
use crate::store::Db;

pub(crate) const SETTINGS: &[Setting] = &[BLACKOUTS, WORKING_HOURS, BACKUP_TIMES, APPROVAL];

const BLACKOUTS: Setting = Setting {
    name: "blackouts",
    default: "",
    help: "Dates on which nothing is changed, such as 2027-03-31, 2027-12-20..2028-01-04",
    check: |text| text.parse::<Blackouts>().map(drop),
};

const WORKING_HOURS: Setting = Setting {
    name: "working_hours",
    default: "",
    help: "When somebody is in, such as Mon-Fri 09:00-17:00; a window must begin and end within them",
    check: |text| text.parse::<Weekly>().map(drop),
};

const BACKUP_TIMES: Setting = Setting {
    name: "backup_times",
    default: "",
    help: "When backups run, such as 01:00-03:00, Sun 12:00-18:00; plans avoid them",
    check: |text| text.parse::<Weekly>().map(drop),
};

const APPROVAL: Setting = Setting {
    name: "approval",
    default: "none",
    help: "What a change needs first: none, change (a change board's reference), second-person, or both",
    check: |text| match text {
        "none" | "change" | "second-person" | "both" => Ok(()),
        _ => Err(Failure::invalid(format!("\"{text}\" is not a kind of approval"))
            .hint("use none, change, second-person or both")),
    },
};

pub async fn load(db: &mut Db) -> Result<Calendar> {
    Ok(Calendar {
        zone: settings::zone(db).await?,
        blackouts: BLACKOUTS.text(db).await?.parse()?,
        working_hours: WORKING_HOURS.text(db).await?.parse()?,
        backups: BACKUP_TIMES.text(db).await?.parse()?,
    })
}

/// The approval that a change still lacks, in words.
pub async fn lacking_approval(db: &mut Db, has_change: bool, has_second_person: bool) -> Result<Option<&'static str>> {
    Ok(match APPROVAL.text(db).await?.as_str() {
        "change" | "both" if !has_change => Some("a change board's approval"),
        "second-person" | "both" if !has_second_person => Some("a second person's approval"),
        _ => None,
    })
}

/// A time with no offset is in the estate's zone.
pub fn parse_time(text: &str, zone: &TimeZone) -> Result<Millis> {
    let local = || text.trim().parse().ok().and_then(|time| zone.to_ambiguous_timestamp(time).unambiguous().ok());
    text.trim().parse().ok().or_else(local).map(jiff::Timestamp::as_millisecond).ok_or_else(|| {
        Failure::invalid(format!("\"{text}\" is not one certain time"))
            .hint("write it like 2027-03-31T09:00:00Z, or \"2027-03-31 09:00\"")
    })
}

/// As a notice gives it.
pub fn words(at: Millis, zone: &TimeZone) -> String {
    dimout_model::clock::timestamp(at).to_zoned_datetime(zone.clone()).strftime("%a %Y-%m-%d %H:%M %Z").to_string()
}

/// From a day's first moment to the next day's.
pub fn day(date: Date, zone: &TimeZone) -> Span {
    Span { from: start_of(date, zone), to: Period::day(date).end(zone) }
}
