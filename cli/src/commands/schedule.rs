//! `dimout schedule`: when a schedule fires next.

use dimout_model::schedule::Schedule;
use dimout_model::{Clock, Failure, Result, clock};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::{Context, output::Answer};

#[derive(clap::Args)]
pub struct Arguments {
    /// In quotes: cron's '30 2 * * 1-5', systemd's 'Mon..Fri 02:30', or any schedule that the inventory lists
    #[arg(value_name = "EXPR")]
    expression: String,
    /// An IANA time zone, such as Europe/Berlin [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// List the firings after this time; one with no offset is in the zone [default: now]
    #[arg(long, value_name = "TIME")]
    after: Option<String>,
    /// How many firings to list
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    count: u32,
    /// An export of AutoSys or Control-M calendars; may be repeated
    #[arg(long, value_name = "FILE")]
    calendars: Vec<std::path::PathBuf>,
}

#[derive(Serialize)]
struct Firings {
    description: String,
    next: Vec<String>,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    let mut calendars = Vec::new();
    for path in &arguments.calendars {
        dimout_readers::read_path(path, &Default::default(), &mut |findings| calendars.extend(findings.calendars))?;
    }
    let days = |name: &str| calendars.iter().rfind(|calendar| calendar.name == name).map(|calendar| &*calendar.days);
    let written = Schedule::parse(&arguments.expression)?;
    let schedule = written.clone().with_calendars(&days);
    if let Some(name) = schedule.missing_calendars().first() {
        return Err(
            Failure::not_found(format!("the calendar {name} is missing")).hint("name its export with --calendars FILE")
        );
    }
    let zone = arguments.tz.as_deref().map_or_else(|| Ok(TimeZone::system()), zone)?;
    let now = || Ok(clock::timestamp(Clock::from_env().now()));
    let after = arguments.after.map_or_else(now, |text| time(&text, &zone))?;
    let next = schedule.firings(after, &zone).take(arguments.count as usize);
    let next = next.map(|at| at.display_with_offset(zone.to_offset(at)).to_string()).collect();
    let never = schedule.is_foreseeable() && schedule.next_after(after, &zone).is_none();
    let description = written.words() + if never { ", which never comes" } else { "" };
    context.print(&Firings { description, next }, |firings| {
        format!("Runs {}.\n{}", firings.description, firings.next.join("\n"))
    })
}

fn zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).map_err(|_| {
        Failure::invalid(format!("\"{name}\" is not a time zone"))
            .hint("use an IANA name such as Europe/Berlin, or UTC")
    })
}

fn time(text: &str, zone: &TimeZone) -> Result<Timestamp> {
    text.parse().or_else(|_| zone.to_timestamp(text.parse::<DateTime>()?)).map_err(|_| {
        Failure::invalid(format!("\"{text}\" is not a time"))
            .hint("write it like 2027-03-31T23:50:00+02:00 or 2027-03-31")
    })
}
