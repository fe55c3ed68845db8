//! A real agent for each made-up host.

use std::process::Stdio;

use dimout_coordinator::Running;
use dimout_model::{Failure, Result};
use futures_util::future::{join_all, select_all, try_join_all};
use tokio::process::{Child, ChildStdin};

use super::estate::{Estate, HOSTS};
use crate::own_agent;

#[derive(Default)]
pub struct Agents {
    children: Vec<Child>,
    /// An agent stops when its input closes, so it does even if the demo is killed.
    lifelines: Vec<ChildStdin>,
}

impl Agents {
    pub async fn start(&mut self, estate: &Estate, running: &Running) -> Result<()> {
        let state = |host| estate.path(&format!("agents/{host}"));
        try_join_all(HOSTS.map(async |(host, _)| own_agent::join(running, &state(host), &estate.path(host)).await))
            .await?;
        for (host, _) in HOSTS {
            let mut command = own_agent::command("run", &state(host))?;
            command.args(["--exit-with-stdin", "--address", &running.local_address, "--config"]);
            command.arg(estate.path(&format!("{host}/etc/dimout/agent.toml")));
            command.env_clear().env("TMPDIR", &estate.folder).env("DIMOUT_LOG", "error");
            let mut child = command.stdout(Stdio::null()).spawn()?;
            self.lifelines.extend(child.stdin.take());
            self.children.push(child);
        }
        Ok(())
    }

    pub async fn failure(&mut self) -> Failure {
        select_all(self.children.iter_mut().map(|agent| Box::pin(own_agent::ended(agent)))).await.0
    }

    /// Each undoes its open changes first.
    pub async fn stop(mut self) {
        self.lifelines.clear();
        join_all(self.children.iter_mut().map(Child::wait)).await;
    }
}
