//! `dimout brownout`.

use dimout_coordinator::paging;
use dimout_model::{Millis, Result};
use dimout_proto::brownout::brownouts_client::BrownoutsClient;
use dimout_proto::brownout::*;

use crate::arguments::Paging;
use crate::output::Answer;
use crate::views::brownout as views;
use crate::{Context, arguments, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    paging: Paging,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the brownouts, latest first (the default)
    List {
        /// Only those of this dataset or job
        name: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Propose a ladder of windows, each of which catches somebody new
    Plan {
        /// A dataset or job: its id, name or path
        name: String,
        /// The longest window to propose
        #[arg(long, default_value = "24h", value_name = "DURATION", value_parser = arguments::duration)]
        longest: Millis,
    },
    /// Deny access now; it returns once that is so
    Start(What),
    /// Announce a window, and hold it when its time comes
    Schedule {
        /// RFC 3339, or like "2027-03-31 09:00" in the estate's zone
        #[arg(long, value_name = "TIME")]
        at: String,
        #[command(flatten)]
        what: What,
    },
    /// Show one window: who was refused, what failed, and what it could not see
    Show {
        /// Its id; or its dataset or job, for the open or else the latest one
        id: String,
    },
    /// Approve a scheduled window as a second person, or record a change board's approval
    Approve {
        /// Its id; or its dataset or job, for the open or else the latest one
        id: String,
        /// The change board's reference
        #[arg(long, value_name = "REFERENCE")]
        change: Option<String>,
        /// Why, for the audit trail
        #[arg(long)]
        reason: Option<String>,
    },
    /// Record that people were told of a scheduled window in some other way
    Announced {
        /// Its id; or its dataset or job, for the open or else the latest one
        id: String,
        /// Where and when
        how: String,
    },
    /// Record that a consumer's "I use this" no longer holds
    Settle {
        /// Its id, as `brownout show` gives it
        reply: String,
        /// What became of it
        #[arg(long)]
        reason: String,
    },
    /// Give access back now, or cancel a window that is still to come
    Abort {
        /// Its id; or its dataset or job, for the open or else the latest one
        #[arg(required_unless_present = "all")]
        id: Option<String>,
        /// Every window, open or to come
        #[arg(long, conflicts_with = "id")]
        all: bool,
        /// Why, for the notice and the audit trail
        #[arg(long)]
        reason: Option<String>,
    },
}

#[derive(clap::Args)]
struct What {
    /// A file, file family, folder, table or view; a job, to pause it; or account:DATABASE:NAME, to lock it
    name: String,
    /// How long
    #[arg(long = "for", default_value = "4h", value_name = "DURATION", value_parser = arguments::duration)]
    length: Millis,
    /// What to deny
    #[arg(long, default_value = "reads", value_parser = ["reads", "writes", "both"])]
    deny: String,
    /// Show the exact change, its undo and who would fail, as a change request; change nothing
    #[arg(long)]
    dry_run: bool,
    /// Where and when people were told, if not by dimout
    #[arg(long, value_name = "TEXT")]
    announced: Option<String>,
    /// Send the notices here too
    #[arg(long, value_name = "ADDRESS")]
    notify: Vec<String>,
    /// A change board's approval of exactly this plan
    #[arg(long, value_name = "REFERENCE")]
    change: Option<String>,
    /// Refuse unless this is still the plan of that dry run
    #[arg(long, value_name = "PLAN")]
    plan: Option<String>,
    /// End the window at the first consumer that was not known
    #[arg(long)]
    abort_on_new: bool,
    /// Have the host end the window if it loses the coordinator
    #[arg(long)]
    abort_when_lost: bool,
    /// Rename it, and not deny or revoke
    #[arg(long)]
    rename: bool,
    /// One of the host's own actions, in place of a built-in change
    #[arg(long, value_name = "ACTION", requires = "undo", conflicts_with = "rename")]
    begin: Option<String>,
    /// The action that undoes it
    #[arg(long, value_name = "ACTION", requires = "begin")]
    undo: Option<String>,
    /// Say that an account is not critical; all else takes `dimout set NAME critical=no`
    #[arg(long)]
    not_critical: bool,
    /// Why, for the notices and the audit trail
    #[arg(long)]
    reason: Option<String>,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    let window = match arguments.action.unwrap_or(Action::List { name: None, paging: arguments.paging }) {
        Action::List { name, paging: rows } => {
            let (request, page) = (ListRequest { name: name.unwrap_or_default() }, rows.page(context));
            let all = call!(context, BrownoutsClient::list, request)?.brownouts;
            let shown = Windows { brownouts: paging::cut(&all, page).to_vec() };
            return context.print_page(&shown, (&paging::extent(all.len(), page), page), views::list);
        }
        Action::Plan { name, longest } => {
            return context
                .print(&call!(context, BrownoutsClient::plan, PlanRequest { name, longest })?, views::ladder);
        }
        Action::Abort { id, all, reason } => {
            let request = AbortRequest { id: id.unwrap_or_default(), all, reason: reason.unwrap_or_default() };
            let windows = call!(context, BrownoutsClient::abort, request)?;
            context.print(&windows, views::aborted)?;
            return Ok(if windows.brownouts.iter().any(Window::is_open) { Answer::No } else { Answer::Yes });
        }
        Action::Start(what) => call!(context, BrownoutsClient::start, what.request(String::new()))?,
        Action::Schedule { at, what } => call!(context, BrownoutsClient::start, what.request(at))?,
        Action::Show { id } => call!(context, BrownoutsClient::show, ShowRequest { id })?,
        Action::Settle { reply, reason } => call!(context, BrownoutsClient::settle, SettleRequest { reply, reason })?,
        Action::Announced { id, how } => call!(context, BrownoutsClient::announced, AnnouncedRequest { id, how })?,
        Action::Approve { id, change, reason } => {
            let request = ApproveRequest { id, change: change.unwrap_or_default(), reason: reason.unwrap_or_default() };
            call!(context, BrownoutsClient::approve, request)?
        }
    };
    context.print(&window, views::window)?;
    Ok(if window.obstacles.is_empty() { Answer::Yes } else { Answer::No })
}

impl What {
    fn request(self, at: String) -> StartRequest {
        let Self { name, length, deny, dry_run, notify, abort_on_new, abort_when_lost, rename, not_critical, .. } =
            self;
        let texts = [self.announced, self.change, self.plan, self.begin, self.undo, self.reason];
        let [announced, change, plan, begin, undo, reason] = texts.map(Option::unwrap_or_default);
        StartRequest {
            name,
            length,
            at,
            deny,
            rename,
            begin,
            undo,
            announced,
            notify,
            change,
            plan,
            abort_on_new,
            abort_when_lost,
            not_critical,
            dry_run,
            reason,
        }
    }
}
