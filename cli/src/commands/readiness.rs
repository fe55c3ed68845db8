//! `dimout readiness`.

use dimout_model::Result;
use dimout_proto::cutover::{NameRequest, Readiness, cutovers_client::CutoversClient};

use crate::output::{Answer, table};
use crate::views::{life, pairs};
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job or a wave [default: every job that is shadowing or ready]
    name: Option<String>,
}

pub fn run(Arguments { name }: Arguments, context: &Context) -> Result<Answer> {
    let readiness = call!(context, CutoversClient::assess, NameRequest { name: name.unwrap_or_default() })?;
    context.print(&readiness, text)?;
    Ok(if readiness.ready { Answer::Yes } else { Answer::No })
}

fn verdict(readiness: &Readiness) -> String {
    format!("{} of {}, {}", readiness.score, readiness.of, if readiness.ready { "ready" } else { "blocked" })
}

fn text(readiness: &Readiness) -> String {
    let mut text = format!("{}: {}\n\n", readiness.name, verdict(readiness));
    let Some(life) = &readiness.life else {
        if readiness.jobs.is_empty() {
            return "No job is shadowing. Begin with `dimout shadow start JOB`.".into();
        }
        let rows = readiness.jobs.iter().map(|job| [job.name.clone(), verdict(job), job.blocked_by.join("\n")]);
        return text + &table(["job", "readiness", "open"], rows);
    };
    if let Some(cutover) = &life.cutover {
        text += &pairs(life::cutover(cutover));
    }
    for item in &readiness.items {
        let weight = if item.weight == 0 { " ".to_owned() } else { item.weight.to_string() };
        text += &format!(
            "{}  {weight}  {}\n{:9}{}\n",
            if item.met { "met " } else { "OPEN" },
            item.title,
            "",
            item.evidence
        );
        if let Some(next) = &item.next {
            text += &format!("{:9}next: {next}\n", "");
            text.extend(item.link.iter().map(|link| format!("{:9}{link}\n", "")));
        }
    }
    text
}
