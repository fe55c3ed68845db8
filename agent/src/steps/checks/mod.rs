//! The checks that are built in. Each runs in a process of its own, so that one timeout serves all
//! steps: it reads a `Check` on standard input, and prints a word.

mod fresh;
mod sign_in;

use std::io::Write;

use dimout_model::{Failure, Result};
use dimout_proto::steps::Word;
pub use fresh::plan as fresh;
use prost::Message;
use serde::{Deserialize, Serialize};
pub use sign_in::plan as sign_in;

use super::book::{self, DONE};
use super::launch::Launch;

#[derive(Serialize, Deserialize)]
enum Check {
    Fresh(fresh::Check),
    SignIn(sign_in::Check),
}

impl Check {
    /// With none of the agent's variables, which could lend a password that the job does not have.
    fn launch(&self) -> Result<Launch> {
        let input = serde_json::to_vec(self).map_err(Failure::internal)?;
        let clock = dimout_model::clock::OFFSET_FILE_VARIABLE;
        let kept = crate::os::programs::VITAL_VARIABLES.into_iter().chain([clock]);
        let variables = Some(kept.filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?))).collect());
        Ok(Launch { arguments: vec!["check".into()], variables, input, answers: true, ..Launch::default() })
    }
}

pub fn run() -> Result<()> {
    let check = serde_json::from_reader(std::io::stdin().lock()).map_err(|_| Failure::invalid("that is no check"))?;
    let mut credentials = Vec::new();
    let outcome = crate::run::runtime()?.block_on(async {
        match check {
            Check::Fresh(check) => check.run().await,
            Check::SignIn(check) => check.run(&mut credentials).await,
        }
    });
    let word = match outcome {
        Ok(summary) => Word { state: DONE.into(), summary, ..Word::default() },
        Err(why) => book::refusal("", why),
    };
    let mut out = std::io::stdout();
    Ok(out.write_all(&Word { credentials, ..word }.encode_to_vec()).and_then(|()| out.flush())?)
}
