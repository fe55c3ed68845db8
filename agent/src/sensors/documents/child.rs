//! The process that parses one document. Anybody who can write to a share chooses what it parses, so it
//! has no rights and no files, and little time and memory. The agent feeds it through a pipe.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use dimout_model::findings::Findings;
use dimout_model::{Failure, Result};
use dimout_readers::{documents, schedulers, xml};
use nix::sys::resource::{Resource, setrlimit};
use nix::unistd::{Gid, Uid, setgroups, setresgid, setresuid};
use prost::Message;

const NOBODY: u32 = 65_534;
const MEMORY: u64 = 512 << 20;
const LARGEST_FILE: u64 = 128 << 20;
const LARGEST_ANSWER: u64 = 2 << 20;
const PROCESSOR_SECONDS: u64 = 60;
/// It gives way to every other process, so it may be kept waiting.
const LONGEST: Duration = Duration::from_secs(600);
const HEAD: u64 = 64 << 10;

/// What the file defines, or its problem. An error says nothing of the file.
pub fn parse(name: &str, mut file: &File) -> Result<Findings> {
    let mut command = crate::again()?;
    command.args(["read-document", "--", name]).env_clear().current_dir("/");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let (answered, answer) = mpsc::channel();
    let (fed, bytes, status) = std::thread::scope(|scope| {
        let feeder = scope.spawn(move || {
            let mut buffer = vec![0; HEAD as usize];
            loop {
                match file.read(&mut buffer)? {
                    // A child that has stopped reading has all that it needs.
                    length if length == 0 || input.write_all(&buffer[..length]).is_err() => return io::Result::Ok(()),
                    _ => {}
                }
            }
        });
        scope.spawn(move || {
            let mut bytes = Vec::new();
            _ = output.take(LARGEST_ANSWER).read_to_end(&mut bytes);
            _ = answered.send(bytes);
        });
        let bytes = answer.recv_timeout(LONGEST).unwrap_or_default();
        _ = child.kill();
        let status = child.wait();
        (feeder.join(), bytes, status)
    });
    fed.map_err(|_| Failure::internal("a bug in dimout"))??;
    status?;
    let Ok(Findings { mut definitions, mut problems, mut sources, calendars, .. }) =
        Findings::decode_length_delimited(&bytes[..])
    else {
        let limits = format!(
            "{PROCESSOR_SECONDS} s, {} MiB of memory and {} MiB of findings",
            MEMORY >> 20,
            LARGEST_ANSWER >> 20
        );
        let failure = Failure::refused(format!("it could not be read within the agent's limits of {limits}"));
        return Ok(problem(name, failure.hint("copy it to another machine, and give it to dimout import")));
    };
    // It may speak of this file alone.
    definitions.retain(|it| it.origin == name);
    problems.retain(|it| it.path == name);
    sources.retain(|it| it.path == name);
    Ok(Findings { definitions, problems, sources, calendars, ..Findings::default() })
}

/// `dimout-agent read-document`.
pub fn serve(name: &str) -> Result<()> {
    confine().map_err(Failure::internal)?;
    let findings = read(name).unwrap_or_else(|failure| problem(name, failure));
    let mut output = io::stdout().lock();
    output.write_all(&findings.encode_length_delimited_to_vec())?;
    Ok(output.flush()?)
}

fn confine() -> nix::Result<()> {
    crate::os::set_niceness(19);
    // Before Linux 3.17 the first hash table opens /dev/urandom.
    _ = std::hash::RandomState::new();
    if Uid::effective().is_root() {
        let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
        setgroups(&[])?;
        setresgid(group, group, group)?;
        setresuid(user, user, user)?;
    }
    crate::os::privileges::keep_none().map_err(|_| nix::Error::EPERM)?;
    // With no descriptor to spare, it can open no file and no socket.
    let limits = [
        (Resource::RLIMIT_NOFILE, 0),
        (Resource::RLIMIT_NPROC, 0),
        (Resource::RLIMIT_CORE, 0),
        (Resource::RLIMIT_DATA, MEMORY),
        (Resource::RLIMIT_CPU, PROCESSOR_SECONDS),
    ];
    limits.into_iter().try_for_each(|(resource, limit)| setrlimit(resource, limit, limit))
}

fn read(name: &str) -> Result<Findings> {
    let (path, mut input, mut bytes) = (Path::new(name), io::stdin().lock(), Vec::new());
    input.by_ref().take(HEAD).read_to_end(&mut bytes)?;
    let is_export = schedulers::format_of(name, &xml::text(&bytes)).is_some();
    input
        .take(if is_export { LARGEST_FILE } else { documents::wanted(path, &bytes).min(LARGEST_FILE) })
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        let failure = Failure::refused(format!("it is larger than {} MiB", LARGEST_FILE >> 20));
        return Err(failure.hint("copy it to another machine, and give it to dimout import"));
    }
    schedulers::read_alone(name, &bytes).unwrap_or_else(|| documents::read(path, &bytes))
}

fn problem(name: &str, failure: Failure) -> Findings {
    let mut findings = Findings::default();
    findings.problem(name, 0, failure.message, failure.hint.unwrap_or_default());
    findings
}
