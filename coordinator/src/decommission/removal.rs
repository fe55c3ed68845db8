//! The commands that follow from the inventory alone. An agent that sees a thing gives a better one.

use dimout_model::command::main_program;
use dimout_model::findings::Definition;
use dimout_rules::decommission::What;
use dimout_rules::decommission::commands::{self, Server, word};

use super::item::Item;
use crate::inventory::jobs::{Defined, Job};

/// Empty where a scheduler has no command that dimout knows.
pub fn entries(job: &Job, has_own_file: bool) -> String {
    let of_origin = |entries: &[&Defined]| {
        let (origin, first) = (&entries.first()?.origin, &entries.first()?.definition);
        match first.scheduler.as_str() {
            "windows-tasks" => Some(format!("schtasks /Delete /TN {}", commands::powershell(first.aliases.first()?))),
            "sql-agent" => {
                Some(format!("EXEC msdb.dbo.sp_delete_job @job_name = N{};", Server::Other.text(&first.name)))
            }
            "autosys" if word(&first.name) == first.name => Some(format!("echo 'delete_job: {}' | jil", first.name)),
            _ if !origin.starts_with('/') => None,
            "cron" | "anacron" if first.line > 0 => {
                let lines = entries.iter().map(|one| Some((Some(one.definition.line), telltale(&one.definition)?)));
                Some(commands::delete_lines(origin, &lines.collect::<Option<Vec<_>>>()?))
            }
            "systemd" => {
                let owner = first.key.starts_with("systemd:user:").then(|| format!("--machine={}@.host", first.user));
                let systemctl =
                    owner.map_or("systemctl".to_owned(), |owner| format!("systemctl --user {}", word(&owner)));
                let disable = format!("{systemctl} disable --now -- {}", word(first.aliases.first()?));
                // A template serves other instances too.
                Some(match has_own_file {
                    false => disable,
                    true => format!("{disable}; {} && {systemctl} daemon-reload", commands::remove(&[origin])),
                })
            }
            _ if has_own_file => Some(commands::remove(&[origin])),
            _ => None,
        }
    };
    let mut entries: Vec<_> = job.definitions.iter().collect();
    entries.sort_by_key(|one| &one.origin);
    entries.chunk_by(|one, next| one.origin == next.origin).filter_map(of_origin).collect::<Vec<_>>().join(" && ")
}

/// Some text that a job's line is sure to hold. A name with quotes in it is masked, but its plain end will do.
pub fn telltale(definition: &Definition) -> Option<&str> {
    if main_program(&definition.command).is_some() {
        return Some(&definition.name);
    }
    let script = definition.declared.as_ref()?.code.first()?;
    script.rsplit(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).next().filter(|end| end.len() > 3)
}

pub fn of(item: &Item) -> Option<String> {
    let (name, place) = (&item.probe.name, &item.probe.place);
    let seen = item.answer.as_ref().filter(|answer| answer.state != "unknown" && item.probe.action.is_empty());
    match (item.what(), seen) {
        // What is left of it, such as a renamed copy, only the agent knows.
        (What::Entry, Some(left)) if left.state == "disabled" && !left.command.is_empty() => Some(left.command.clone()),
        (What::Entry, _) if !item.command.is_empty() => Some(item.command.clone()),
        (What::Host, _) => Some(format!("dimout hosts retire {}", word(name))),
        (What::Agent, _) => Some(format!("dimout hosts revoke {}", word(&item.host_name))),
        (What::Storage, _) => commands::remove_stored(name),
        (_, Some(answer)) => crate::known(answer.command.clone()),
        (What::Share, _) => None,
        (what, _) if what.is_a_path() && place.starts_with('/') && !place.contains(['{', '\\']) => {
            Some(commands::remove(&[place]))
        }
        (what, _) if what.is_a_path() && place.get(1..3) == Some(":\\") && !place.contains('{') => {
            Some(commands::remove(&[place]))
        }
        (What::SystemAccount, _) if !name.contains('\\') => Some(format!("userdel -- {}", word(name))),
        (What::DatabaseAccount, _) => Some(Server::Other.run("", &format!("DROP USER {}", identifier(name)))),
        (What::Table, _) => {
            let parts: Vec<_> = name.split('.').map(identifier).collect();
            Some(Server::Other.run("", &format!("DROP TABLE {}", parts.join("."))))
        }
        _ => None,
    }
}

/// The inventory has lost a table's letter case, so a name is quoted only where it must be.
fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain { name.to_owned() } else { Server::Other.name(name) }
}
