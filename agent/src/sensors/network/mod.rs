//! Who connects to this host's services, and where its jobs connect.

mod incoming;
mod outgoing;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use dimout_model::findings::{Access, ConsumerRef, DatasetKind, DatasetRef, Findings, Gap, Scope, Sight};
use dimout_model::{Millis, Result};

use self::incoming::Services;
use self::outgoing::Outgoing;
use super::{Context, processes};
use crate::os::proc;
use crate::os::sockets::{self, Endings, Socket};

const SENSOR: &str = "network";
/// Connections that last are looked for this often; and every second if that is all that there is to go by.
const BETWEEN_LISTINGS: Duration = Duration::from_secs(10);
/// The most pairs of consumer and endpoint in one report.
const MOST_PAIRS: usize = 10_000;

/// What one second saw.
struct Report {
    now: Millis,
    /// The same moment, by the clock that cannot be set.
    steady: Instant,
    connections: HashMap<(ConsumerRef, DatasetRef), u64>,
    is_whole: bool,
    findings: Findings,
}

impl Report {
    fn time_of(&self, moment: Instant) -> Millis {
        let between = |early: Instant, late: Instant| late.duration_since(early).as_millis() as Millis;
        self.now - between(moment, self.steady) + between(self.steady, moment)
    }

    fn count(&mut self, consumer: ConsumerRef, endpoint: DatasetRef) {
        self.is_whole &= self.connections.len() < MOST_PAIRS;
        if self.connections.len() < MOST_PAIRS {
            *self.connections.entry((consumer, endpoint)).or_default() += 1;
        }
    }

    fn into_findings(mut self, since: Millis) -> Findings {
        let (sensor, at) = (SENSOR.to_owned(), self.now);
        self.findings.accesses.extend(self.connections.into_iter().map(|((consumer, endpoint), reads)| {
            let (dataset, consumer) = (Some(endpoint), Some(consumer));
            Access { sensor: sensor.clone(), dataset, consumer, reads, writes: 0, first: at, last: at }
        }));
        if !self.is_whole {
            let scope = Some(Scope { kind: DatasetKind::Endpoint.into(), ..Scope::default() });
            let reason = "connections came faster than the agent could count".into();
            self.findings.gaps.push(Gap { sensor, scope, from: since, to: at, reason });
        }
        self.findings
    }
}

pub fn run(context: &Context) -> Result<()> {
    let mut endings = Endings::open();
    let (mut services, mut outgoing) = (Services::new(context), Outgoing::new(context));
    let (mut said, mut listed, mut since) = (None, None::<Instant>, context.clock.now());
    // The ends of the connections that were open at the last listing, all of which have been counted.
    let mut known = HashSet::new();
    loop {
        let is_last = context.stopping();
        let (now, (connections, findings)) = (context.clock.now(), Default::default());
        let mut report = Report { now, steady: Instant::now(), connections, is_whole: true, findings };
        let mut ended = Vec::new();
        report.is_whole = endings.drain(|socket| ended.push(socket))?;
        let sight = sight(context, &endings);
        let is_due = !endings.tells_of_all() || listed.is_none_or(|listed| listed.elapsed() > BETWEEN_LISTINGS);
        let begun = processes::begun_connections(context);
        if is_due || !ended.is_empty() || !begun.is_empty() {
            services.refresh(&ended)?;
        }
        outgoing.begin(begun, &services, &mut report);
        let mut unowned: Vec<_> = ended.into_iter().filter(|socket| !known.remove(&socket.ends())).collect();
        let open = (is_due || is_last || outgoing.has_open()).then(sockets::established).transpose()?;
        if let Some(open) = open.as_ref().filter(|_| is_due) {
            let (new_in, new_out): (Vec<Socket>, _) =
                open.iter().filter(|socket| !known.contains(&socket.ends())).partition(|it| services.took(it));
            unowned.extend(new_in);
            unowned.extend(outgoing.adopt(new_out, &services, &mut report));
            (known, listed) = (open.iter().map(Socket::ends).collect(), Some(Instant::now()));
        }
        unowned
            .iter()
            .filter(|socket| !outgoing.explains(socket))
            .for_each(|socket| services.count(socket, &mut report));
        outgoing.follow_up(open.as_deref(), is_last, &mut report);
        report.findings.sights.extend(said.replace(sight.clone()).is_none_or(|said| said != sight).then_some(sight));
        let findings = report.into_findings(std::mem::replace(&mut since, now));
        if !findings.is_empty() {
            context.offer(findings)?;
        }
        if is_last {
            return Ok(());
        }
        context.sleep(Duration::from_secs(1));
    }
}

fn sight(context: &Context, endings: &Endings) -> Sight {
    let short = (!endings.tells_of_all()).then(|| {
        let misses = "connections shorter than a second, unless this host closes them first";
        (misses.into(), "use Linux 4.2 or later, with the module tcp_diag")
    });
    let jobs = processes::table(context).connects.obstacle().map(|error| {
        (format!("which job made a short connection ({error})"), "run as root on Linux 4.16 or later, with tracefs")
    });
    super::sight(SENSOR, "who connects to this host's services over TCP, and where its jobs connect", [short, jobs])
}

/// A process that holds each of the sockets, by inode.
fn owners(sockets: &[Socket]) -> HashMap<u32, u32> {
    let wanted: HashSet<_> = sockets.iter().map(|socket| socket.inode).collect();
    let mut owners = HashMap::new();
    for pid in proc::pids() {
        if owners.len() == wanted.len() {
            break;
        }
        owners.extend(proc::sockets(pid).filter(|inode| wanted.contains(inode)).map(|inode| (inode, pid)));
    }
    owners
}
