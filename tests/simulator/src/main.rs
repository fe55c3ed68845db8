//! The simulator as a program, which `tests/bench/fleet.py` drives. Each line of its input is answered by one of JSON:
//! a number sets the findings a second of all agents together, "reads" gives each host's acknowledged reads,
//! "identities" gives what `--identities` takes, and anything else gives the tally.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Parser;
use dimout_proto::token::Token;
use dimout_simulator::{Agent, Fleet};
use serde_json::json;

#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Arguments {
    /// From `dimout hosts invite --count N`
    token: Token,
    /// The coordinator's addresses, which the agents take in turn. With one, the kernel is slow to find free ports
    #[arg(required = true)]
    addresses: Vec<String>,
    #[arg(long)]
    agents: u32,
    /// The number of the first host
    #[arg(long, default_value_t = 0)]
    first: u32,
    /// The (consumer, dataset) pairs of each host
    #[arg(long, default_value_t = 56)]
    pairs: usize,
    /// Of hosts that have joined before
    #[arg(long)]
    identities: Option<PathBuf>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { token, addresses, agents, first, pairs, identities } = Arguments::parse();
    let (fleet, runtime) = (Arc::new(Fleet::new(token, pairs.max(1))), tokio::runtime::Runtime::new()?);
    if let Some(file) = identities {
        fleet.tally().identities = serde_json::from_slice(&std::fs::read(file)?)?;
    }
    for (host, address) in (first..first + agents).zip(addresses.iter().cycle()) {
        runtime.spawn(Agent::new(fleet.clone(), address.clone(), host).run());
    }
    for line in std::io::stdin().lines() {
        let (line, mut tally) = (line?, fleet.tally());
        if let Ok(rate) = line.parse::<f64>() {
            tally.rate = rate / f64::from(agents);
        }
        let answer = match line.as_str() {
            "reads" => json!(tally.reads),
            "identities" => json!(tally.identities),
            _ => json!({
                "held": tally.held,
                "waiting": tally.waiting,
                "waiting_batches": tally.waiting_batches,
                "acknowledged": tally.acknowledged,
                "acknowledged_batches": tally.acknowledged_batches,
                "longest_wait": std::mem::take(&mut tally.longest_wait).as_secs_f64(),
                "failures": tally.failures,
            }),
        };
        drop(tally);
        println!("{answer}");
    }
    runtime.shutdown_background();
    Ok(())
}
