//! The list of commands. Each has a file with its `Arguments` and its `run`.

mod reconcile;
mod sql;

mod accept_gaps;
mod alerts;
mod audit;
mod brownout;
mod completions;
mod consumers;
mod cost;
mod cutover;
mod decommission;
#[cfg_attr(windows, path = "demo_on_windows.rs")]
mod demo;
mod disposition;
mod doctor;
mod export;
mod forgotten;
mod headline;
mod history;
mod hosts;
mod impact;
mod import;
mod inventory;
mod ledger;
mod lineage;
mod link;
mod login;
mod logout;
mod manual;
mod mentions;
mod operators;
mod plan;
mod readiness;
mod rehearsal;
mod report;
mod rollback;
mod run;
mod scan;
mod schedule;
pub mod serve;
mod set;
mod settings;
mod shadow;
mod sheet;
mod show;
mod stage;
mod store;
mod tell;
mod timetable;
mod tokens;
mod unused;
mod up;
mod waves;
mod wrap;

use dimout_model::Result;

use crate::{Context, output::Answer};

macro_rules! commands {
    ($($(#[$help:meta])* $variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($(#[$help])* $variant(Box<$module::Arguments>),)*
        }

        impl Command {
            pub fn run(self, context: &Context) -> Result<Answer> {
                match self {
                    $(Self::$variant(arguments) => $module::run(*arguments, context),)*
                }
            }
        }
    };
}

commands! {
    /// See a whole migration on a made-up estate; it needs no root and changes nothing
    Demo => demo,
    /// Run a coordinator, and an agent for this host
    Up => up,
    /// Run a coordinator
    Serve => serve,
    /// Back up the coordinator's store, restore it, or move it to PostgreSQL
    Store => store,
    /// List the jobs, datasets and consumers in some files or on a disk, with no coordinator
    Scan => scan,
    /// Add old logs and exports to the coordinator; nothing counts twice
    Import => import,
    /// List the jobs and datasets, and who uses them
    Inventory => inventory,
    /// Show one job, or one dataset with its consumers and evidence
    Show => show,
    /// Record facts, such as owner=finance or critical=no
    Set => set,
    /// List what can go, with the evidence, and what is unknown, with the reason
    Unused => unused,
    /// Accept gaps in the coverage of a dataset or host, in your name
    AcceptGaps => accept_gaps,
    /// List all that breaks downstream of a job or dataset
    Impact => impact,
    /// List missed runs, overruns, silent failures, and order kept only by the clock
    Alerts => alerts,
    /// List consumers; name, merge or ignore one, or confirm a sweeper
    Consumers => consumers,
    /// List the addresses that use something and have no agent
    Forgotten => forgotten,
    /// Plan, hold and abort short, announced outages that show who still needs something
    Brownout => brownout,
    /// Export the jobs and their facts as CSV or Excel, and import them again
    Sheet => sheet,
    /// Put the jobs in order: learning first, or safest first
    Plan => plan,
    /// Decide to rebuild, absorb, delete or leave a job, or list proposals
    Disposition => disposition,
    /// Propose, list and edit waves, with their bridges
    Waves => waves,
    /// Show where a job or wave stands, or move it to another stage
    Stage => stage,
    /// Show what is left of retired jobs, with the commands that remove it; attest, hold or keep an item
    Decommission => decommission,
    /// Exit with 1 while anything that was to be removed is still open; or export and verify a signed pack
    Audit => audit,
    /// Record that a job now runs unchanged in a new orchestrator
    Wrap => wrap,
    /// Show what runs when, and for how long
    Timetable => timetable,
    /// Show what the overlap of old and new costs, planned against actual
    Cost => cost,
    /// Sum up the estate for a sponsor
    Headline => headline,
    /// Write where the migration stands as one HTML file, to mail or print
    Report => report,
    /// Print the dependency graph for OpenLineage, Graphviz or Mermaid
    Export => export,
    /// List, invite, revoke and retire hosts
    Hosts => hosts,
    /// Say what each host can and cannot see, and what would mend it
    Doctor => doctor,
    /// List, add and remove the people who may use the coordinator, and change their roles
    Operators => operators,
    /// Print a link that signs you in to the pages
    Link => link,
    /// Sign in to a coordinator on another machine
    Login => login,
    /// Revoke this machine's login
    Logout => logout,
    /// List, add and revoke API tokens
    Tokens => tokens,
    /// List or change the settings
    Settings => settings,
    /// List the decisions in the audit trail, latest first
    History => history,
    /// Show the tables that SQL reads and writes
    Sql => sql,
    /// Compare two tables exactly, and explain how they differ
    Reconcile => reconcile,
    /// Run a job beside its replacement, and see how each day compared
    Shadow => shadow,
    /// List a shadow run's differences; explain them, and record decisions
    Ledger => ledger,
    /// Draft, check, schedule and run the way back to an old job, and time it
    Rehearsal => rehearsal,
    /// Go back to the old job in earnest, by its runbook, and stay there
    Rollback => rollback,
    /// Say whether a job or wave is ready to cut over, and what is still open
    Readiness => readiness,
    /// Tell the consumers of a job or wave the day of the cutover, or record that you have
    Tell => tell,
    /// Cut a job or wave over to its replacement; then show which consumers have moved
    Cutover => cutover,
    /// Run a command, and record that as a run of a job
    Run => run,
    /// List, add and remove the senders of OpenLineage events
    Lineage => lineage,
    /// Show when a cron expression fires next
    Schedule => schedule,
    /// List the files of a repository that mention a known table or path
    Mentions => mentions,
    /// Print a shell's completion script
    Completions => completions,
    /// Write the man pages
    Manual => manual,
}
