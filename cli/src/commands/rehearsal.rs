//! `dimout rehearsal`.

use std::io::Read;
use std::path::Path;

use dimout_model::{Failure, Millis, Result};
use dimout_proto::rehearsal::rehearsals_client::RehearsalsClient;
use dimout_proto::rehearsal::*;

use crate::arguments::{self, Paging};
use crate::following::follow;
use crate::output::Answer;
use crate::views::rehearsal as views;
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List rehearsals and real rollbacks, latest first (the default)
    List {
        /// Only those of this job or wave
        name: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Print a first runbook for a job or wave, from the inventory
    Draft {
        /// A job or a wave
        name: String,
    },
    /// Say what a runbook lacks; nothing is run or stored
    Check(Which),
    /// Check a runbook, and make it the one that its jobs are rolled back by
    Save {
        /// The runbook's file
        file: String,
        /// Why, for the audit trail
        #[arg(long)]
        reason: Option<String>,
    },
    /// List the stored runbooks, with what their last check found
    Runbooks {
        /// Only those of this job or wave, with their text
        name: Option<String>,
    },
    /// Store a runbook, rehearse it now, and wait for the end
    Run {
        #[command(flatten)]
        what: What,
        /// Return once it has begun
        #[arg(long)]
        no_wait: bool,
    },
    /// Announce a rehearsal, and hold it when its time comes
    Schedule {
        #[command(flatten)]
        what: What,
        /// RFC 3339, or like "2027-03-31 09:00"
        #[arg(long, value_name = "TIME", required_unless_present = "every")]
        at: Option<String>,
        /// Again and again, as a cron expression: "0 10 * * Tue"
        #[arg(long, value_name = "EXPR")]
        every: Option<String>,
        /// The zone of --at and --every [default: the estate's]
        #[arg(long, value_name = "ZONE")]
        tz: Option<String>,
    },
    /// Show one run: its timeline, critical path, findings and trend
    Show {
        /// Its id; or its job or wave, for the open or else the latest one
        id: String,
        /// Follow it to its end
        #[arg(long)]
        wait: bool,
    },
    /// Tick off a manual step, or say what became of one that is stuck
    Tick {
        /// Its id; or its job or wave, for the open or else the latest one
        id: String,
        /// Its number or name, if several wait
        step: Option<String>,
        /// What became of the step
        #[arg(long = "as", default_value = "done", value_parser = ["done", "failed", "not-done", "retry"])]
        said: String,
        /// For the timeline and the audit trail
        #[arg(long)]
        note: Option<String>,
    },
    /// Approve a scheduled rehearsal as a second person, or record a change board's approval
    Approve {
        /// Its id; or its job or wave, for the open or else the latest one
        id: String,
        /// The change board's reference
        #[arg(long, value_name = "REFERENCE")]
        change: Option<String>,
        /// Why, for the audit trail
        #[arg(long)]
        reason: Option<String>,
    },
    /// Undo the finished steps in reverse, or cancel a rehearsal that is still to come
    Abort {
        /// Its id; or its job or wave, for the open or else the latest one
        id: String,
        /// End a stuck run as it stands, and leave its hosts changed
        #[arg(long, requires = "reason")]
        abandon: bool,
        /// Why, for the notice and the audit trail
        #[arg(long)]
        reason: Option<String>,
    },
}

#[derive(clap::Args)]
struct Which {
    /// A runbook's file; or a job or wave, for its stored runbook
    runbook: String,
    /// Of a job's stored runbooks, take the one for a copy
    #[arg(long)]
    copy: bool,
}

#[derive(clap::Args)]
struct What {
    #[command(flatten)]
    which: Which,
    /// The time to its deadline, when every host returns [default: what the steps' timeouts add up to]
    #[arg(long = "for", value_name = "DURATION", value_parser = arguments::duration)]
    length: Option<Millis>,
    /// Where and when people were told, if not by dimout
    #[arg(long, value_name = "TEXT")]
    announced: Option<String>,
    /// Send the notices here too
    #[arg(long, value_name = "ADDRESS")]
    notify: Vec<String>,
    /// A change board's approval
    #[arg(long, value_name = "REFERENCE")]
    change: Option<String>,
    /// Why, for the notices and the audit trail
    #[arg(long)]
    reason: Option<String>,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    let given = Option::<String>::unwrap_or_default;
    let run = match arguments.action.unwrap_or(Action::List { name: None, paging: Paging::default() }) {
        Action::List { name, paging } => {
            let request = ListRequest { name: given(name), page: paging.page(context) };
            let runs = call!(context, RehearsalsClient::list, request)?;
            return context.print(&runs, |runs| views::list(runs, paging.page(context)));
        }
        Action::Draft { name } => {
            return context
                .print(&call!(context, RehearsalsClient::draft, DraftRequest { name })?, |it| it.runbook.clone());
        }
        Action::Runbooks { name } => {
            let (with_text, request) = (name.is_some(), ListRequest { name: given(name), page: None });
            return context.print(&call!(context, RehearsalsClient::list_runbooks, request)?, |it| {
                views::runbooks(it, with_text)
            });
        }
        Action::Check(which) => {
            return check(context, CheckRequest { source: Some(which.source()?), ..Default::default() });
        }
        Action::Save { file, reason } => {
            return check(context, CheckRequest { source: Some(read(file)?), save: true, reason: given(reason) });
        }
        Action::Run { what, no_wait } => {
            let request = what.request()?;
            let run = call!(context, RehearsalsClient::start, request)?;
            if !no_wait {
                return conclude(context, run);
            }
            run
        }
        Action::Schedule { what, at, every, tz } => {
            let request = StartRequest { at: given(at), every: given(every), zone: given(tz), ..what.request()? };
            if request.at.trim().is_empty() && request.every.trim().is_empty() {
                return Err(Failure::invalid("say when, with --at or --every"));
            }
            call!(context, RehearsalsClient::start, request)?
        }
        Action::Show { id, wait } => match call!(context, RehearsalsClient::show, ShowRequest { id, unlike: None })? {
            run if wait => return conclude(context, run),
            run => run,
        },
        Action::Tick { id, step, said, note } => call!(
            context,
            RehearsalsClient::tick,
            TickRequest { id, step: given(step), r#as: said, note: given(note) }
        )?,
        Action::Approve { id, change, reason } => call!(
            context,
            RehearsalsClient::approve,
            ApproveRequest { id, change: given(change), reason: given(reason) }
        )?,
        Action::Abort { id, abandon, reason } => {
            let run = call!(context, RehearsalsClient::abort, AbortRequest { id, abandon, reason: given(reason) })?;
            let run = follow(context, run, |run| run.tasks().any(|task| !task.asks.is_empty()))?;
            context.print(&run, views::run)?;
            return Ok(if run.is_open() { Answer::No } else { Answer::Yes });
        }
    };
    context.print(&run, views::run)
}

/// Follows a run until it is over or stuck, and answers whether it passed.
pub fn conclude(context: &Context, run: Rehearsal) -> Result<Answer> {
    let run = follow(context, run, |run| run.state == "stuck")?;
    context.print(&run, views::run)?;
    Ok(if run.passed { Answer::Yes } else { Answer::No })
}

fn check(context: &Context, request: CheckRequest) -> Result<Answer> {
    let is_saving = request.save;
    let checked = call!(context, RehearsalsClient::check, request)?;
    context.print(&checked, |checked| views::runbooks(checked, false))?;
    let is_sound = checked.runbooks.iter().flat_map(|runbook| &runbook.findings).all(Finding::is_note);
    Ok(if is_sound || is_saving { Answer::Yes } else { Answer::No })
}

fn read(file: String) -> Result<Source> {
    // Enough to be refused as too large, in any encoding.
    let mut bytes = Vec::new();
    fs_err::File::open(&file)?.take(3 << 20).read_to_end(&mut bytes)?;
    Ok(Source { text: Some(dimout_readers::text::to_string(&bytes)), name: file, copy: false })
}

impl Which {
    /// A job is named for its script, so a file with a script's ending is never taken for a runbook.
    fn source(self) -> Result<Source> {
        let path = Path::new(&self.runbook);
        let is_file = match path.extension() {
            Some(ending) if ending.eq_ignore_ascii_case("toml") => true,
            ending => ending.is_none_or(|ending| ending.eq_ignore_ascii_case("txt")) && path.exists() && !path.is_dir(),
        };
        match is_file {
            true if self.copy => Err(Failure::invalid("a file says for itself whether it is for a copy")
                .hint("leave --copy out, and put copy = \"WHAT\" above its steps")),
            true => read(self.runbook),
            false => Ok(Source { name: self.runbook, text: None, copy: self.copy }),
        }
    }
}

impl What {
    fn request(self) -> Result<StartRequest> {
        let [announced, change, reason] = [self.announced, self.change, self.reason].map(Option::unwrap_or_default);
        let (source, length, notify) = (Some(self.which.source()?), self.length.unwrap_or(0), self.notify);
        Ok(StartRequest { source, length, announced, notify, change, reason, ..StartRequest::default() })
    }
}
