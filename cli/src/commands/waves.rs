//! `dimout waves`.

use dimout_model::Result;
use dimout_proto::lifecycle::{EditWaveRequest, lifecycle_client::LifecycleClient};
use dimout_proto::plan::{AdoptWavesRequest, JobName, ProvideRequest, WavePlan, WavesRequest, plan_client::PlanClient};

use crate::arguments::Paging;
use crate::output::Answer;
use crate::views::{or_dash, section};
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Why, for the audit trail
    #[arg(long, global = true, default_value = "", hide_default_value = true)]
    reason: String,
    #[command(flatten)]
    paging: Paging,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the waves, their bridges, systems of record and warnings (the default)
    List(Paging),
    /// Show the waves that follow from domains and dependencies
    Propose {
        /// Make them the plan
        #[arg(long)]
        apply: bool,
        /// Even if there are waves already; those under way stay
        #[arg(long, requires = "apply")]
        replace: bool,
    },
    /// Put jobs, or another wave's jobs, in a wave, which is made if need be
    Add {
        /// The wave's name
        wave: String,
        /// Jobs or waves
        #[arg(required = true)]
        jobs: Vec<String>,
    },
    /// Take jobs out of a wave
    Remove {
        /// The wave's name
        wave: String,
        /// Jobs or waves
        #[arg(required = true)]
        jobs: Vec<String>,
    },
    /// Give a wave another name
    Rename {
        /// The wave's name
        wave: String,
        /// Its new name
        name: String,
    },
    /// Give a wave another place in the order; 1 is first
    Move {
        /// The wave's name
        wave: String,
        /// Its new place
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        position: u32,
    },
    /// Delete a wave; its jobs are then in none
    Delete {
        /// The wave's name
        wave: String,
    },
    /// Record how a dataset's consumers are provided for; "" takes that back
    Bridge {
        /// A dataset: its id, name or path
        dataset: String,
        /// How its consumers are provided for
        how: String,
    },
}

pub fn run(Arguments { action, reason, paging }: Arguments, context: &Context) -> Result<Answer> {
    let paging = if let Some(Action::List(paging)) = action { paging } else { paging };
    // After an edit the whole plan is worked out anew, so that the edit shows.
    let only_looks = matches!(action, None | Some(Action::List(_) | Action::Propose { apply: false, .. }));
    let page = paging.page(context).filter(|_| only_looks);
    let list = |propose| call!(context, PlanClient::waves, WavesRequest { propose, page });
    let edit = |request| call!(context, LifecycleClient::edit_wave, request).and_then(|_| list(false));
    let of = |wave| EditWaveRequest { wave, reason: reason.clone(), ..EditWaveRequest::default() };
    let plan = match action.unwrap_or(Action::List(paging)) {
        Action::List(_) => list(false),
        Action::Propose { apply: false, .. } => list(true),
        Action::Propose { replace, .. } => {
            call!(context, PlanClient::adopt_waves, AdoptWavesRequest { replace, reason })
        }
        Action::Add { wave, jobs } => edit(EditWaveRequest { add: jobs, ..of(wave) }),
        Action::Remove { wave, jobs } => edit(EditWaveRequest { remove: jobs, ..of(wave) }),
        Action::Rename { wave, name } => edit(EditWaveRequest { rename: name, ..of(wave) }),
        Action::Move { wave, position } => edit(EditWaveRequest { position, ..of(wave) }),
        Action::Delete { wave } => edit(EditWaveRequest { delete: true, ..of(wave) }),
        Action::Bridge { dataset, how } => call!(context, PlanClient::provide, ProvideRequest { dataset, how }),
    }?;
    context.print_page(&plan, (&plan.extent, page), text)
}

fn text(plan: &WavePlan) -> String {
    let names = |jobs: &[JobName]| jobs.iter().map(|job| job.name.as_str()).collect::<Vec<_>>().join(", ");
    let within = |job: &str, wave: &Option<String>| format!("{job} ({})", wave.as_deref().unwrap_or("no wave"));
    let waves = plan.waves.iter().zip(plan.extent.unwrap_or_default().offset + 1..).map(|(wave, number)| {
        let more = if wave.more_jobs > 0 { format!(" and {} more", wave.more_jobs) } else { String::new() };
        [number.to_string(), wave.name.clone(), or_dash(&wave.stage), names(&wave.jobs) + &more]
    });
    let bridges = plan.bridges.iter().map(|one| {
        let [from, to] = [within(&one.producer, &one.producer_wave), within(&one.consumer, &one.consumer_wave)];
        [one.dataset.clone(), from, to, one.direction.clone(), or_dash(&one.provided)]
    });
    let records = (plan.records.iter())
        .map(|one| [one.dataset.clone(), one.system.clone(), one.writers.join(", "), or_dash(&one.passes_in)]);
    let next = match (plan.proposed, plan.waves.len(), plan.unplaced.len()) {
        (true, ..) => "This is a proposal. Add --apply to make it the plan.".to_owned(),
        (_, 0, _) => "There are no waves yet. Try: dimout waves propose".to_owned(),
        (.., 0) => String::new(),
        _ => format!("In no wave: {}", names(&plan.unplaced)),
    };
    [
        section("Waves", ["#", "wave", "stage", "jobs"], waves),
        section("Bridges", ["dataset", "producer", "consumer", "direction", "provided"], bridges),
        section("Systems of record", ["dataset", "system", "written by", "passes over in"], records),
        plan.warnings.iter().map(|warning| format!("Warning: {warning}\n")).collect(),
        next,
    ]
    .concat()
}
