//! `dimout doctor`. The answer is no while any host misses something.

use dimout_model::Result;
use dimout_proto::hosts::{Diagnosis, DoctorRequest, hosts_client::HostsClient};

use crate::arguments::Paging;
use crate::output::Answer;
use crate::{Context, client::call};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this host
    host: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(Arguments { host, paging }: Arguments, context: &Context) -> Result<Answer> {
    let page = paging.page(context);
    let diagnosis = call!(context, HostsClient::doctor, DoctorRequest { host: host.unwrap_or_default(), page })?;
    context.print_page(&diagnosis, (&diagnosis.extent, page), text)?;
    Ok(if diagnosis.healthy { Answer::Yes } else { Answer::No })
}

fn text(diagnosis: &Diagnosis) -> String {
    if diagnosis.extent.unwrap_or_default().total == 0 {
        return "No host has joined. Start with: dimout hosts invite".to_owned();
    }
    let mut lines = Vec::new();
    for one in &diagnosis.hosts {
        lines.extend(one.host.iter().map(|host| format!("{} ({})", host.name, host.state)));
        for sight in &one.sights {
            let mark = if sight.misses.is_some() { "GAP" } else { "ok " };
            lines.push(format!("  {mark} {} {}", sight.sensor, sight.subject.as_deref().unwrap_or_default()));
            let said = [("sees", &sight.sees), ("misses", &sight.misses), ("mend", &sight.fix)];
            lines.extend(said.iter().filter_map(|(label, words)| Some(format!("      {label:<7}{}", words.as_ref()?))));
        }
        lines.push(String::new());
    }
    lines.join("\n")
}
