//! `dimout serve`: the coordinator.

use std::path::PathBuf;

pub use dimout_agent::os::system::told_to_stop as stop_signal;
use dimout_coordinator::{Options, Running, access, web::Site};
use dimout_model::{Clock, Result};
use serde::Serialize;

use crate::Context;
use crate::output::Answer;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where agents and the CLI connect; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:7420", value_name = "ADDRESS")]
    listen: String,
    /// Where the pages are served: over HTTPS anywhere but on loopback
    #[arg(long, default_value = "127.0.0.1:7421", value_name = "ADDRESS")]
    web: String,
    /// The pages' certificate chain, as PEM [default: one from the coordinator's own CA]
    #[arg(long, value_name = "FILE")]
    web_certificate: Option<PathBuf>,
    /// Its key, if that is in a file of its own
    #[arg(long, value_name = "FILE", requires = "web_certificate")]
    web_key: Option<PathBuf>,
    /// Where people reach the pages, if a proxy stands in front of them
    #[arg(long, value_name = "URL")]
    web_url: Option<String>,
    /// A line for the top of every page, such as "Staging"
    #[arg(long, value_name = "TEXT")]
    banner: Option<String>,
    /// Print the pages' address without a link that signs in, for a service whose output is logged
    #[arg(long)]
    no_link: bool,
    /// The name, or NAME:PORT, by which other machines reach this one
    #[arg(long, value_name = "NAME")]
    advertise: Option<String>,
    /// A PostgreSQL URL; its password can be in ~/.pgpass or PGPASSFILE [default: SQLite in the data folder]
    #[arg(long, env = "DIMOUT_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
}

#[derive(Serialize)]
pub struct Ready {
    pub address: String,
    /// Signs the one who started it in, unless `--no-link` was given.
    pub url: String,
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let stop = stop_signal()?;
        let (mut running, ready) = start(arguments, context).await?;
        context.print(&ready, |ready| format!("Agents connect to {}\nPages: {}", ready.address, ready.url))?;
        tokio::select! {
            failure = running.failure() => Err(failure),
            () = stop => Ok(Answer::Yes),
        }
    })
}

pub async fn start(arguments: Arguments, context: &Context) -> Result<(Running, Ready)> {
    dimout_agent::program::start_log();
    let Arguments { listen, web, web_certificate, web_key, web_url, banner, no_link, advertise, database } = arguments;
    let site = Site { url: web_url, certificate: web_certificate.into_iter().chain(web_key).collect(), banner };
    // Each agent takes one, and services are often started with a soft limit of 1,024.
    crate::os::allow_most_files()?;
    let (data, clock) = (context.data_folder(), Clock::from_env());
    let options =
        Options { data, listen, web, site, advertise, database, machine: machine_name(), operator: operator(), clock };
    let running = dimout_coordinator::start(options).await?;
    // Going over a large estate leaves gigabytes freed, in the arenas of many threads.
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(std::time::Duration::from_secs(15));
            dimout_agent::os::memory::shed_freed();
        }
    });
    let url = match no_link {
        true => running.app.site.clone(),
        false => access::sign_in_link(&running.app, &running.admin, Default::default()).await?.url,
    };
    let ready = Ready { address: running.app.address.clone(), url };
    Ok((running, ready))
}

pub fn machine_name() -> String {
    dimout_os::host_name()
}

/// The person behind `sudo`, if there is one, since the audit trail should name people.
fn operator() -> String {
    let account = dimout_os::user_name();
    std::env::var("SUDO_USER").ok().filter(|name| !name.is_empty()).or(account).unwrap_or_else(|| "admin".to_owned())
}
