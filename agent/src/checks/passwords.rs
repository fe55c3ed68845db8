//! One entry in a file of passwords that others may share. The password itself is never kept.

use dimout_model::command::among;
use dimout_proto::checks::{Answer, Probe};
use dimout_rules::decommission::{ANY_SERVER, State, What, commands};

use super::files;
use super::looking::{Looking, Memory, Seen, said};

pub fn entry(looking: &Looking<'_>, what: What, probe: &Probe, memory: &mut Memory) -> Seen {
    let copies = files::copies(looking, &probe.place, None)?;
    for path in [&probe.place].into_iter().chain(&copies) {
        let text = looking.text(path)?.unwrap_or_default();
        let lines: Vec<_> = text.lines().map(|line| line.trim_start_matches(['#', ';', ' ', '\t'])).collect();
        let (own, guard) = match what {
            What::Pgpass => {
                (pgpass(&lines, probe), Some(format!(":{}:", if probe.name.is_empty() { "*" } else { &probe.name })))
            }
            What::Netrc => {
                let own = netrc(&lines, probe);
                // An entry that shares its line, or takes several, is for a person to cut out.
                let is_alone =
                    |at: &usize| lines[*at].matches("machine").count() == 1 && lines[*at].contains("password");
                let guard = own.iter().all(is_alone).then(|| "machine".to_owned());
                (own, guard)
            }
            _ => (my_cnf(&lines, probe), Some("password".to_owned())),
        };
        let Some(first) = own.first() else { continue };
        looking.remember(path, memory);
        let is_remark =
            |at: &usize| text.lines().nth(*at).is_some_and(|line| line.trim_start().starts_with(['#', ';']));
        let answer = match *path == probe.place && !own.iter().all(is_remark) {
            true => said(State::Present, ""),
            false => said(State::Disabled, format!("it is still written at {path}:{}", first + 1)),
        };
        let delete = |guard: String| {
            commands::delete_lines(path, &Vec::from_iter(own.iter().map(|at| (Some(*at as u32 + 1), &*guard))))
        };
        return Ok(Answer { command: guard.map(delete).unwrap_or_default(), ..answer });
    }
    looking.gone(&[&probe.place], memory)
}

fn pgpass(lines: &[&str], probe: &Probe) -> Vec<usize> {
    let is_own = |at: &usize| {
        let [host, _, database, account, _, ..] = lines[*at].split(':').collect::<Vec<_>>()[..] else { return false };
        let named = |field| if among("* localhost 127.0.0.1", field) || field.starts_with('/') { "" } else { field };
        let server = format!("{}/{}", named(host), named(database));
        named(account) == probe.name && (probe.mark == ANY_SERVER || server.trim_matches('/') == probe.mark)
    };
    (0..lines.len()).filter(is_own).collect()
}

fn netrc(lines: &[&str], probe: &Probe) -> Vec<usize> {
    let words: Vec<_> =
        lines.iter().enumerate().flat_map(|(at, line)| line.split_whitespace().map(move |word| (at, word))).collect();
    let entries = words.chunk_by(|_, next| next.1 != "machine").filter(|entry| {
        let has = |key, value: &str| entry.windows(2).any(|pair| pair[0].1 == key && pair[1].1 == value);
        (probe.mark == ANY_SERVER || has("machine", &probe.mark))
            && (probe.name.is_empty() || has("login", &probe.name))
    });
    entries.map(|entry| entry[0].0).collect()
}

/// The passwords in the sections that name this user, or none.
fn my_cnf(lines: &[&str], probe: &Probe) -> Vec<usize> {
    let value = |at: usize, key: &str| {
        lines[at]
            .split_once('=')
            .filter(|(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim().trim_matches(['"', '\'']))
    };
    let numbers: Vec<_> = (0..lines.len()).collect();
    let sections = numbers.chunk_by(|_, next| !lines[*next].starts_with('['));
    let own = sections
        .filter(|section| section.iter().find_map(|at| value(*at, "user")).is_none_or(|user| user == probe.name));
    own.flatten().copied().filter(|at| value(*at, "password").is_some()).collect()
}
