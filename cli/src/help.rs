//! The first page of help, which lists the commands in the order of a migration.

use clap::Subcommand;

use crate::commands::Command;

/// A command that is in none of these is listed under the last.
pub const GROUPS: [(&str, &str); 8] = [
    ("Start", "demo up serve hosts doctor link"),
    ("Take stock", "scan import inventory show set consumers forgotten impact alerts unused accept-gaps brownout"),
    ("Plan", "sheet plan disposition waves stage wrap timetable cost headline"),
    ("Prove the replacement", "reconcile shadow ledger run lineage rehearsal"),
    ("Switch over", "readiness tell cutover rollback decommission audit"),
    ("Report", "report export history"),
    ("Administer", "settings operators tokens login logout store"),
    ("Tools", "sql schedule mentions completions manual"),
];

pub fn template() -> String {
    let all = Command::augment_subcommands(clap::Command::new(""));
    let place = |name: &str| {
        let mut groups = GROUPS.iter().enumerate();
        let found = groups.find_map(|(group, (_, names))| Some((group, names.split(' ').position(|it| it == name)?)));
        found.unwrap_or((GROUPS.len() - 1, usize::MAX))
    };
    let mut commands: Vec<_> = all.get_subcommands().filter(|command| !command.is_hide_set()).collect();
    commands.sort_by_cached_key(|command| place(command.get_name()));
    let mut text = String::from("{about}\n\n{usage-heading} {usage}\n");
    for group in commands.chunk_by(|one, next| place(one.get_name()).0 == place(next.get_name()).0) {
        text += &format!("\n{}:\n", GROUPS[place(group[0].get_name()).0].0);
        for command in group {
            text += &format!("  {:<14}{}\n", command.get_name(), command.get_about().cloned().unwrap_or_default());
        }
    }
    text + "\nOptions:\n{options}\n\n`dimout COMMAND --help` says more. docs/walk.md goes through one migration."
}
