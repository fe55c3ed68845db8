//! Guards that systemd starts, each in a unit of its own. The agent's caps and hardening then bind neither a guard nor
//! the jobs that it runs, and a guard outlives the killing of the agent's whole cgroup.
//!
//! The agent starts a guard as it does anywhere. That process calls `dimout-guard.socket`, and stands in for the real
//! guard until it has ended. If nobody answers, it is the guard itself.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use dimout_model::{Failure, Result};
use serde::{Deserialize, Serialize};

const SOCKET_VARIABLE: &str = "DIMOUT_GUARD_SOCKET";
/// How long systemd gets to start a guard. An undo cannot wait as long as a change that has not begun.
const TIME_TO_BEGIN: Duration = Duration::from_secs(10);
const TIME_TO_UNDO: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Order {
    state: PathBuf,
    id: String,
    begin: bool,
}

/// Whether another process took the hold, and has ended.
pub fn hand_over(state: &Path, id: &str, begin: bool) -> bool {
    let Some(socket) = std::env::var_os(SOCKET_VARIABLE) else { return false };
    let order = Order { state: state.to_owned(), id: id.to_owned(), begin };
    let Ok(mut line) = call(socket.as_ref(), &order) else { return false };
    _ = io::copy(&mut line, &mut io::sink());
    true
}

/// The other side speaks first, so one that comes too late gets no order.
fn call(socket: &Path, order: &Order) -> io::Result<UnixStream> {
    let mut line = UnixStream::connect(socket)?;
    line.set_read_timeout(Some(if order.begin { TIME_TO_BEGIN } else { TIME_TO_UNDO }))?;
    line.read_exact(&mut [0])?;
    line.set_read_timeout(None)?;
    line.write_all((serde_json::to_string(order)? + "\n").as_bytes())?;
    Ok(line)
}

/// Guards the hold that is named on standard input, which is the call.
pub fn answer() -> Result<()> {
    let mut line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // What a step leaves in the background must not keep the line open.
    nix::unistd::dup2_stdin(fs_err::File::open("/dev/null")?).map_err(io::Error::from)?;
    line.write_all(b"\n")?;
    let mut order = String::new();
    BufReader::new(&line).read_line(&mut order)?;
    let Order { state, id, begin } =
        serde_json::from_str(&order).map_err(|_| Failure::unavailable("the agent hung up before it named a hold"))?;
    super::guard(&state, &id, begin)
}
