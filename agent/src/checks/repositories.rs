//! Code at the head of its repository. Git is never run: a repository's settings can name programs.

use dimout_proto::checks::{Answer, Probe};
use dimout_rules::decommission::commands::word;
use dimout_rules::decommission::copies::is_copy;
use dimout_rules::decommission::{State, What};

use super::git::Repository;
use super::looking::{Looking, Memory, Seen, found, said, split};

/// The repository that has a script at its head, or may have.
pub fn holding(looking: &Looking<'_>, script: &str) -> Option<Probe> {
    let real = looking.root.look(script).map_or_else(|_| script.to_owned(), |look| look.path.display().to_string());
    let real = dimout_model::paths::comparable(&real);
    let is_checkout = |top: &&str| looking.root.look(&format!("{top}/.git")).is_ok();
    let top = real.rmatch_indices('/').map(|(at, _)| &real[..at]).find(is_checkout)?;
    let probe = found(What::Repository, &real[top.len() + 1..], if top.is_empty() { "/" } else { top });
    let is_untracked = at_head(looking, &probe, &mut Memory::default()).is_ok_and(|it| it.state == State::Gone.word());
    (!is_untracked).then_some(probe)
}

pub fn at_head(looking: &Looking<'_>, probe: &Probe, memory: &mut Memory) -> Seen {
    let Some(repository) = Repository::open(looking, probe.place.trim_end_matches('/'))? else {
        return match memory.elsewhere || memory.identity.is_none() {
            true => Err(format!("there is no repository at {}, so its head cannot be seen from here", probe.place)),
            false => looking.gone(&[format!("{}/.git", probe.place)], memory),
        };
    };
    let heads = repository.heads()?;
    looking.remember(&probe.place, memory);
    (memory.identity, memory.elsewhere) = (Some([0; 3]), memory.elsewhere || repository.has_remote()?);
    let (folder, name) = split(&probe.name);
    let git = format!("git -C {} --literal-pathspecs", word(&probe.place));
    for (label, commit) in &heads {
        let names = repository.names(commit, folder)?;
        let (state, name) = match names.iter().find(|other| is_copy(name, other)) {
            _ if names.iter().any(|other| other == name) => (State::Present, probe.name.clone()),
            Some(copy) => (State::Disabled, format!("{folder}/{copy}").trim_start_matches('/').to_owned()),
            None => continue,
        };
        let push = if memory.elsewhere { format!(" && {git} push") } else { String::new() };
        let command = match label.as_str() {
            _ if repository.is_bare => String::new(),
            "HEAD" => format!(
                "{git} rm -q -- {0} && {git} commit -m {1} -- {0}{push}",
                word(&name),
                word(&format!("Remove {name}"))
            ),
            _ => format!("{git} push"),
        };
        return Ok(Answer { command, ..said(state, format!("{label} has {name}")) });
    }
    Ok(said(State::Gone, if memory.elsewhere { "also at its remote, as last fetched" } else { "" }))
}
