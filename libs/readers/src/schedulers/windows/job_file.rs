//! The `.job` files of Windows XP and 2003 and of `at.exe`, by section 2.4 of \[MS-TSCH\].

use dimout_model::clock::MINUTE;
use dimout_model::findings::Findings;
use dimout_model::schedule::{Days, Rule, Unit};
use dimout_model::{Failure, Millis, Result};
use jiff::civil::{Date, Time};

use super::{execute, line, task};
use crate::schedulers::building::weekdays_of;
use crate::schedulers::{Job, Table, formats};
use crate::scripts::Action;

/// Where the program's name stands, after the part of fixed length.
const NAMES: usize = 70;
const TRIGGER_LENGTH: usize = 48;
const DISABLED: u32 = 4;
const HAS_END: u32 = 1;

pub fn recognise(head: &[u8]) -> bool {
    matches!(head, [_, 4..=10, 1, 0, ..]) && word(head, 20) == Some(NAMES as u16)
}

/// For a file that came without its host.
pub fn findings(path: &str, bytes: &[u8]) -> Result<Findings> {
    Ok(formats::handed_over(path, read(path, bytes)?))
}

pub fn read(path: &str, bytes: &[u8]) -> Result<Table> {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let job = job(name.rsplit_once('.').map_or(name, |(stem, _)| stem), bytes)
        .ok_or_else(|| Failure::invalid(format!("{path} is cut off or damaged")).hint("take a new copy of it"))?;
    Ok(Table { jobs: vec![job], ..Table::new(path, "windows-job") })
}

fn word(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn long(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn job(name: &str, bytes: &[u8]) -> Option<Job> {
    let mut at = NAMES;
    let mut text = || {
        let start = at + 2;
        at = start + 2 * usize::from(word(bytes, at)?);
        Some(encoding_rs::UTF_16LE.decode(bytes.get(start..at)?).0.trim_end_matches('\0').to_owned())
    };
    let (program, arguments, folder, author) = (text()?, text()?, text()?, text()?);
    // The account is kept elsewhere, with its password.
    let mut job = task(name, "");
    job.definition.enabled = long(bytes, 48)? & DISABLED == 0;
    job.owner(&author, "author");
    job.actions.push(Action::Enter(folder));
    execute(&mut job, &line(&program, &arguments));
    let triggers = usize::from(word(bytes, 22)?);
    for number in 0..usize::from(word(bytes, triggers)?) {
        trigger(&mut job, bytes.get(triggers + 2 + number * TRIGGER_LENGTH..)?)?;
    }
    Some(job)
}

fn trigger(job: &mut Job, bytes: &[u8]) -> Option<()> {
    let small = |at| i8::try_from(word(bytes, at)?).ok();
    let date = |at| Date::new(word(bytes, at)? as i16, small(at + 2)?, small(at + 4)?).ok();
    let (flags, [first, second, third]) = (long(bytes, 28)?, [36, 38, 40].map(|at| word(bytes, at).map(u32::from)));
    let set = |bits: u32, count: i8| (1..=count).filter(move |place| bits >> (place - 1) & 1 == 1);
    let days = match long(bytes, 32)? {
        _ if flags & DISABLED != 0 => return Some(()),
        0 => Days::dates([date(4)?]),
        1 => Days::stride(first?, Unit::Days, date(4)?),
        2 => weekdays_of(second?).and(Days::stride(first?, Unit::Weeks, date(4)?)),
        3 => Days::Every.nth(set(long(bytes, 36)?, 31)).and(Days::months(set(third?, 12))),
        4 => {
            let (week, weekdays) = (if first? == 5 { -1 } else { small(36)? }, second?);
            let each = (0..7).map(|day| weekdays & 1 << day).filter(|bit| *bit != 0);
            Days::any(each.map(|bit| weekdays_of(bit).nth([week]))).and(Days::months(set(third?, 12)))
        }
        kind => {
            match kind {
                5 => job.event(super::IDLE),
                6 => job.schedule("@reboot"),
                _ => job.event(super::SIGN_IN),
            }
            return Some(());
        }
    };
    let from = (!matches!(days, Days::Dates(_))).then_some(date(4)?.into());
    let until = if flags & HAS_END == 0 { None } else { Some(date(10)?.at(23, 59, 59, 0)) };
    let [lasting, every] = [long(bytes, 20)?, long(bytes, 24)?].map(|minutes| Millis::from(minutes) * MINUTE);
    let rule = Rule::at([Time::new(small(16)?, small(18)?, 0, 0).ok()?], days).repeated(every, Some(lasting));
    job.schedule(Rule { from, until, ..rule });
    Some(())
}
