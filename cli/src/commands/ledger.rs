//! `dimout ledger`.

use dimout_model::Result;
use dimout_proto::shadow::{shadow_client::ShadowClient, *};
use dimout_rules::shadow::ledger::State;

use super::shadow::waves;
use crate::output::Answer;
use crate::views::{count, or_dash, section};
use crate::{Context, client::call};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Arguments {
    /// A job or a wave
    #[arg(required = true)]
    job: Option<String>,
    /// List the settled entries too
    #[arg(long)]
    all: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Give entries a kind
    Explain {
        /// A job: its id, name or path
        job: String,
        /// Their numbers, as `dimout ledger JOB` gives them
        #[arg(required = true, value_delimiter = ',')]
        entries: Vec<u32>,
        #[command(flatten)]
        why: Why,
    },
    /// Give a kind to all differences within a bound, past and future
    Rule {
        /// A job: its id, name or path
        job: String,
        /// Only differences in this column
        #[arg(long)]
        column: Option<String>,
        /// As `--json` names it, such as rounded, shifted or only-old
        #[arg(long)]
        shape: Option<String>,
        /// Only differences in this pair of outputs
        #[arg(long, value_name = "NAME")]
        pair: Option<String>,
        /// The greatest difference: a number, or a time such as 1h
        #[arg(long, value_name = "BOUND")]
        within: Option<String>,
        /// The most rows in one period
        #[arg(long, value_name = "N")]
        most_rows: Option<u64>,
        #[command(flatten)]
        why: Why,
    },
    /// Record the owner's decision on a legacy bug above the threshold
    Decide {
        /// A job: its id, name or path
        job: String,
        /// Its number, as `dimout ledger JOB` gives it
        explanation: u32,
        /// copy-bug, ship-right, fix-both or hold
        decision: String,
        /// Who decided [default: you]
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
        /// Why; it is kept with your name and the date
        #[arg(long)]
        reason: String,
    },
    /// Take back an explanation or a rule; its entries are open again
    Withdraw {
        /// A job: its id, name or path
        job: String,
        /// Its number, as `dimout ledger JOB` gives it
        explanation: u32,
        /// Why; it is kept with your name and the date
        #[arg(long)]
        reason: String,
    },
}

#[derive(clap::Args)]
struct Why {
    /// new-bug, legacy-bug, rounding, boundary, nondeterminism or source-changed
    #[arg(long)]
    kind: String,
    /// Why; it is kept with your name and the date
    #[arg(long)]
    reason: String,
    /// Who must decide on a legacy bug [default: the job's owner]
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
}

#[derive(serde::Serialize)]
struct Ledgers {
    ledgers: Vec<Ledger>,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    if let Some(jobs) = arguments.job.as_ref().map(|name| waves::jobs(context, name)).transpose()?.flatten() {
        let runs = waves::runs(context, &jobs)?.runs.into_iter();
        let ledgers = runs.map(|run| call!(context, ShadowClient::show_ledger, ShowRequest { job: run.job_id }));
        return context.print(&Ledgers { ledgers: ledgers.collect::<Result<_>>()? }, |all| match &all.ledgers[..] {
            [] => "No job of this wave has a shadow run.".to_owned(),
            all => all.iter().map(|ledger| show(ledger, arguments.all)).collect(),
        });
    }
    let explain = |job, entries, rule, Why { kind, reason, owner }| {
        let request = ExplainRequest { job, entries, rule, kind, reason, owner: owner.unwrap_or_default() };
        call!(context, ShadowClient::explain, request)
    };
    let ledger = match arguments.action {
        None => call!(context, ShadowClient::show_ledger, ShowRequest { job: arguments.job.unwrap_or_default() }),
        Some(Action::Explain { job, entries, why }) => explain(job, entries, None, why),
        Some(Action::Rule { job, column, shape, pair, within, most_rows, why }) => {
            explain(job, Vec::new(), Some(Rule { pair, column, shape, within, most_rows }), why)
        }
        Some(Action::Decide { job, explanation, decision, by, reason }) => {
            let request = DecideRequest { job, explanation, decision, by: by.unwrap_or_default(), reason };
            call!(context, ShadowClient::decide, request)
        }
        Some(Action::Withdraw { job, explanation, reason }) => {
            call!(context, ShadowClient::withdraw, WithdrawRequest { job, explanation, reason })
        }
    };
    context.print(&ledger?, |ledger| show(ledger, arguments.all))
}

fn show(ledger: &Ledger, all: bool) -> String {
    let kinds = |counts: &std::collections::BTreeMap<String, u64>| {
        counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect::<Vec<_>>().join(", ")
    };
    let headline = ledger.irreducible_percent.map_or_else(
        || format!("{}: no day's differences so far.\n\n", ledger.job),
        |percent| {
            let total = count(ledger.differences, "difference");
            format!("{}: {total}, {percent:.1}% irreducible: {}.\n\n", ledger.job, kinds(&ledger.kinds))
        },
    );
    let weeks = ledger.weeks.iter().map(|week| [week.from.clone(), week.differences.to_string(), kinds(&week.kinds)]);
    let explanations = ledger.explanations.iter().map(|one| {
        let reason = format!("{} ({}, {})", one.reason, one.by, or_dash(&one.at));
        [
            one.number.to_string(),
            one.kind.clone(),
            or_dash(&one.rule),
            one.entries.to_string(),
            reason,
            or_dash(&one.wait),
        ]
    });
    let entries =
        ledger.entries.iter().filter(|entry| all || !entry.state.parse().is_ok_and(State::is_settled)).map(|one| {
            let (period, rows) =
                (format!("{} {}", one.period, one.pair), or_dash(&one.pattern.as_ref().map(|it| it.rows)));
            [one.number.to_string(), period, rows, or_dash(&one.pattern), one.state.clone(), one.kind_in_words()]
        });
    [
        headline,
        section("By week", ["from", "differences#", "kinds"], weeks),
        section("Explanations", ["no.", "kind", "rule", "entries#", "reason", "decision"], explanations),
        section(
            if all { "Entries" } else { "To settle" },
            ["no.", "period", "rows", "pattern", "state", "kind"],
            entries,
        ),
    ]
    .concat()
}
