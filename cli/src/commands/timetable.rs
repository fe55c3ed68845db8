//! `dimout timetable`.

use dimout_model::Result;
use dimout_proto::plan::{Times, TimetableRequest, plan_client::PlanClient};

use crate::arguments::Paging;
use crate::output::Answer;
use crate::views::{or_dash, section};
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// The first day [default: today]
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// How many days
    #[arg(long, default_value_t = 35, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    days: u32,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(Arguments { from, days, paging }: Arguments, context: &Context) -> Result<Answer> {
    let page = paging.page(context);
    let times = call!(context, PlanClient::timetable, TimetableRequest { from: from.unwrap_or_default(), days, page })?;
    context.print_page(&times, (&times.extent, page), text)
}

fn text(times: &Times) -> String {
    let jobs = times.jobs.iter().map(|job| {
        let [host, schedule, usual, deadline] = [&job.host, &job.schedule, &job.usual(), &job.deadline].map(or_dash);
        [job.name.clone(), host, schedule, or_dash(&job.first), usual, deadline, job.runs.to_string()]
    });
    let days = (times.days.iter()).map(|day| {
        [format!("{} {}", day.weekday, day.date), day.runs.to_string(), day.marks.join(", "), day.rare.join(", ")]
    });
    section("Jobs", ["job", "host", "schedule", "first run", "takes", "deadline", "runs#"], jobs)
        + &section(&format!("Days, in {}", times.zone), ["day", "runs#", "calendar", "rare jobs"], days)
}
