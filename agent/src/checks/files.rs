//! Scripts, key files and outputs: there, set aside under another name, or gone.

use std::collections::BTreeSet;

use dimout_model::family::{self, DATE};
use dimout_model::paths;
use dimout_proto::checks::Answer;
use dimout_rules::decommission::copies::{is_attic, is_copy, is_marked};
use dimout_rules::decommission::{State, What, commands};

use super::looking::{Looking, Memory, Seen, found, said, split};

/// In a larger folder, a renamed file is told by its name alone.
const MOST_TO_COMPARE: usize = 500;
/// More outputs than this are named by a pattern.
const MOST_NAMED: usize = 20;
const MOST_FOLDERS: usize = 20_000;

pub fn exists(looking: &Looking<'_>, path: &str) -> Result<bool, String> {
    let (folder, name) = split(path);
    // The listing has a link that leads nowhere, and a look finds what a folder mounts on demand.
    Ok(looking.list(folder)?.binary_search_by(|other| other.as_str().cmp(name)).is_ok()
        || looking.root.look(path).is_ok())
}

fn is_folder(looking: &Looking<'_>, path: &str) -> bool {
    looking.root.look(path).is_ok_and(|look| look.is_folder)
}

/// Where a folder that is missing may be now, since it or one above it was renamed, or put in one such as `old`.
fn moved(looking: &Looking<'_>, folder: &str) -> Vec<String> {
    let mut ends = folder.match_indices('/').map(|(at, _)| at).chain([folder.len()]).filter(|end| *end > 0);
    let Some(end) = ends.find(|end| !is_folder(looking, &folder[..*end])) else { return Vec::new() };
    let ((above, name), rest) = (split(&folder[..end]), &folder[end..]);
    let beside = looking.list(above).unwrap_or_default();
    let renamed = beside.iter().filter(|it| is_copy(name, it)).map(|it| format!("{above}/{it}{rest}"));
    let stowed = beside.iter().filter(|it| is_attic(it)).map(|it| format!("{above}/{it}/{name}{rest}"));
    renamed.chain(stowed).filter(|place| is_folder(looking, place)).collect()
}

/// What `path` may have been renamed or copied to: beside it, in a folder such as `old` there, or with its folder.
pub fn copies(looking: &Looking<'_>, path: &str, identity: Option<[i64; 3]>) -> Result<Vec<String>, String> {
    let (folder, name) = split(path);
    let (above, folder_name) = split(folder);
    let attics = looking.list(folder)?.iter().filter(|it| is_attic(it)).map(|it| format!("{folder}/{it}")).collect();
    let mut others: BTreeSet<String> = attics;
    others.extend(moved(looking, folder));
    let beside = looking.list(above).unwrap_or_default();
    others.extend(beside.iter().filter(|it| is_copy(folder_name, it)).map(|it| format!("{above}/{it}")));
    let mut copies = Vec::new();
    for within in [folder].into_iter().chain(others.iter().map(String::as_str)) {
        let names = looking.list(within)?;
        for other in names.iter() {
            let is_same = |other: &str| looking.root.look(other).is_ok_and(|look| Some(look.identity) == identity);
            let whole = format!("{within}/{other}");
            if whole != path
                && (other == name
                    || is_copy(name, other)
                    || identity.is_some() && names.len() <= MOST_TO_COMPARE && is_same(&whole))
                && !is_folder(looking, &whole)
            {
                copies.push(whole);
            }
        }
    }
    Ok(copies)
}

pub fn single(looking: &Looking<'_>, path: &str, memory: &mut Memory) -> Seen {
    let is_there = exists(looking, path)?;
    let mut all = copies(looking, path, memory.identity.filter(|_| !is_there))?;
    all.retain(|copy| !looking.scheduled.code.contains(copy));
    let answer = match all.first() {
        _ if is_there => {
            looking.remember(path, memory);
            all.insert(0, path.to_owned());
            said(State::Present, "")
        }
        Some(copy) => said(State::Disabled, format!("it is still there as {copy}")),
        None => return looking.gone(&[path], memory),
    };
    // `db.conf.prod` may be a copy of `db.conf` or another's settings, which only a person can tell.
    let is_sure = |copy: &String| {
        let (name, other) = (split(path).1, split(copy).1);
        name == other
            || is_marked(name, other)
            || looking.root.look(copy).is_ok_and(|look| Some(look.identity) == memory.identity)
    };
    all.retain(is_sure);
    Ok(Answer { command: if all.is_empty() { String::new() } else { commands::remove(&all) }, ..answer })
}

/// The members of a family, and what else lies among them, were the folder `top` at `place`.
fn members(looking: &Looking<'_>, pattern: &str, top: &str, place: &str) -> Result<[Vec<String>; 2], String> {
    let placed = |path: &str| format!("{place}{}", &path[top.len()..]);
    let (mut members, mut others) = (Vec::new(), Vec::new());
    let mut folders = vec![top.to_owned()];
    let mut visited = 0;
    while let Some(folder) = folders.pop() {
        visited += 1;
        if visited > MOST_FOLDERS {
            return Err(format!("it spreads over more than {MOST_FOLDERS} folders"));
        }
        for path in looking.list(&placed(&folder))?.iter().map(|name| format!("{folder}/{name}")) {
            if *family::of(path.as_bytes()) == *pattern.as_bytes() {
                members.push(path);
            } else if may_lead_to(pattern, &path) && is_folder(looking, &placed(&path)) {
                folders.push(path);
            } else {
                others.push(path);
            }
        }
    }
    Ok([members, others])
}

/// A file, a folder or a family.
pub fn output(looking: &Looking<'_>, pattern: &str, memory: &mut Memory) -> Seen {
    let fixed = pattern.split(DATE).next().unwrap_or(pattern);
    let top = fixed.rsplit_once('/').map_or("", |(top, _)| top);
    for place in moved(looking, top) {
        if !members(looking, pattern, top, &place)?[0].is_empty() {
            return Ok(said(State::Disabled, format!("it is still there in {place}")));
        }
    }
    let [members, others] = members(looking, pattern, top, top)?;
    let is_set_aside =
        |path: &&String| is_copy(split(pattern).1, split(&String::from_utf8_lossy(&family::of(path.as_bytes()))).1);
    let mut copies = others
        .iter()
        .filter(is_set_aside)
        .map(|path| String::from_utf8_lossy(&family::of(path.as_bytes())).into_owned());
    let shares = looking
        .scheduled
        .shares
        .iter()
        .filter(|share| pattern.starts_with(&format!("{}/", share.trim_end_matches('/'))));
    let shares = shares.map(|share| found(What::Share, "", share)).collect();
    let Some(first) = members.iter().min() else {
        return match copies.find(|copy| !memory.neighbours.contains(copy)) {
            Some(copy) => Ok(said(State::Disabled, format!("it is still there as {copy}"))),
            None => looking.gone(&[format!("{top}/{DATE}")], memory),
        };
    };
    if memory.identity.is_none() {
        memory.neighbours = copies.collect::<BTreeSet<_>>().into_iter().collect();
    }
    looking.remember(first, memory);
    // An output changes with each run, and is not told by its identity.
    memory.identity = Some([0; 3]);
    let cause =
        if pattern.contains(DATE) { format!("{} of its files are there", members.len()) } else { String::new() };
    let command = match is_folder(looking, first) {
        // Others may keep things in a folder, and rmdir leaves one that is not empty.
        true if !paths::is_windows(first) => removal(pattern, &members, &others).replacen("rm", "rmdir", 1),
        true => String::new(),
        false => removal(pattern, &members, &others),
    };
    Ok(Answer { command, found: shares, ..said(State::Present, cause) })
}

/// Whether a folder may lie on the way to members. A date may be spelled as three folders.
fn may_lead_to(pattern: &str, folder: &str) -> bool {
    let Some((fixed, rest)) = pattern.split_once(DATE) else { return false };
    let deepest = pattern.matches('/').count() + 2 * (1 + rest.matches(DATE).count());
    let starts_a_date = folder.strip_prefix(fixed).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    starts_a_date && folder.matches('/').count() < deepest
}

/// By patterns with a digit in the place of each digit, unless one of them would take a stranger too.
fn removal(pattern: &str, members: &[String], others: &[String]) -> String {
    let (before, after) =
        (pattern.split(DATE).next().unwrap_or_default(), pattern.rsplit(DATE).next().unwrap_or_default());
    let shape = |path: &String| {
        Some(path.strip_prefix(before)?.strip_suffix(after)?.replace(|c: char| c.is_ascii_digit(), "0"))
    };
    let shapes: Option<BTreeSet<_>> = members.iter().map(shape).collect();
    let shapes = shapes.filter(|_| !paths::is_windows(pattern));
    match shapes
        .filter(|shapes| members.len() > MOST_NAMED && !others.iter().filter_map(shape).any(|it| shapes.contains(&it)))
    {
        None => commands::remove(&members[..members.len().min(MOST_NAMED)]),
        Some(shapes) => shapes.iter().fold("rm --".to_owned(), |command, shape| {
            let quoted = |text: &str| if text.is_empty() { String::new() } else { commands::word(text) };
            let middle: Vec<_> = shape.split('0').map(quoted).collect();
            format!("{command} {}{}{}", quoted(before), middle.join("[0-9]"), quoted(after))
        }),
    }
}
