//! What the events of Windows' Security log say of the shares, and when their silence counts.
//!
//! The agent lists each share now and then. Two such canaries that both show in the log, with no event lost and
//! no change to auditing between them, prove the stretch from one to the other.

use std::collections::BTreeMap;
use std::path::Path;

use dimout_model::findings::{Coverage, DatasetRef, Findings, Scope};
use dimout_model::paths::comparable;
use dimout_model::{Clock, Millis};
use dimout_readers::{Grain, Options};

pub const SENSOR: &str = "windows-security";
const USES: [&str; 3] = ["4656", "4663", "5145"];
/// The log stopped, dropped events, was cleared, was full or met a bad event; or the audit policy was changed.
const LOSSES: [&str; 8] = ["1100", "1101", "1102", "1104", "1108", "4612", "4719", "4912"];
const AUDIT_LIST_CHANGED: &str = "4907";

/// For the events that matter here.
pub fn query() -> String {
    let ids = USES.iter().chain(&LOSSES).chain([&AUDIT_LIST_CHANGED]).map(|id| format!("EventID={id}"));
    format!("*[System[{}]]", ids.collect::<Vec<_>>().join(" or "))
}

pub struct Audit {
    /// This program's path, as `comparable` spells it.
    program: String,
    pid: u32,
    /// By each share's folder.
    canaries: BTreeMap<String, Canaries>,
}

#[derive(Default)]
struct Canaries {
    /// The last that was heard, unless anything was lost since.
    heard: Option<Millis>,
    awaited: Option<Millis>,
}

/// No value can hold a `<`, so none can pass for a mark.
fn field<'a>(event: &'a str, mark: &str) -> &'a str {
    event.split_once(mark).and_then(|(_, rest)| rest.split('<').next()).unwrap_or_default()
}

fn path_in(event: &str, name: &str) -> String {
    let text = field(event, &format!("<Data Name='{name}'>"));
    comparable(&text.replace("&apos;", "'").replace("&amp;", "&")).into_owned()
}

fn lies_in(path: &str, folder: &str) -> bool {
    Path::new(&*comparable(path)).starts_with(&*comparable(folder))
}

impl Audit {
    pub fn new(program: &str, pid: u32) -> Self {
        Self { program: comparable(program).into_owned(), pid, canaries: BTreeMap::new() }
    }

    /// These shares, and no others, are about to be listed. All earlier events have been taken in.
    pub fn await_canaries(&mut self, shares: &[String], now: Millis) {
        self.canaries.retain(|share, canaries| shares.contains(share) && canaries.awaited.is_none());
        shares.iter().for_each(|share| self.canaries.entry(share.clone()).or_default().awaited = Some(now));
    }

    pub fn is_heard(&self, share: &str) -> bool {
        self.canaries.get(share).is_some_and(|canaries| canaries.heard.is_some())
    }

    /// Canaries are awaited, and none has been heard.
    pub fn is_deaf(&self) -> bool {
        !self.canaries.is_empty() && self.canaries.values().all(|canaries| canaries.awaited.is_some())
    }

    pub fn lose_all(&mut self) {
        self.canaries.clear();
    }

    /// The uses of files in `shares`, and the coverage that is proved. `lists_changed` gets the shares
    /// in which an audit list was edited.
    pub fn take_in(&mut self, events: &[String], shares: &[String], lists_changed: &mut Vec<String>) -> Findings {
        let (mut findings, mut others) = (Findings::default(), String::new());
        for original in events {
            let event = &original.replace('"', "'");
            match field(event, "<EventID>") {
                id if LOSSES.contains(&id) => self.lose_all(),
                AUDIT_LIST_CHANGED => {
                    for share in shares.iter().filter(|share| lies_in(&path_in(event, "ObjectName"), share)) {
                        self.canaries.remove(share);
                        lists_changed.push(share.clone());
                    }
                }
                _ if path_in(event, "ProcessName") != self.program => others.extend([original, "\n"]),
                "4663" => findings.coverage.extend(self.hear(event)),
                _ => {}
            }
        }
        if !others.is_empty() && !read_uses(&others, shares, &mut findings) {
            findings.coverage.clear();
            self.lose_all();
        }
        findings
    }

    fn hear(&mut self, event: &str) -> Option<Coverage> {
        let pid = u32::from_str_radix(field(event, "<Data Name='ProcessId'>0x"), 16).ok()?;
        let listed = path_in(event, "ObjectName");
        let is_it = |share: &str| pid == self.pid && Path::new(&*comparable(share)) == Path::new(&listed);
        let (share, canaries) = self.canaries.iter_mut().find(|(share, _)| is_it(share))?;
        let to = canaries.awaited.take()?;
        let from = canaries.heard.replace(to).filter(|from| *from < to)?;
        let proof = "canary read, and an audit entry for Everyone".into();
        Some(Coverage { sensor: SENSOR.into(), scope: Some(Scope::files(share.as_str())), from, to, proof })
    }
}

/// False if any event could not be understood.
fn read_uses(events: &str, shares: &[String], findings: &mut Findings) -> bool {
    let is_wanted = |dataset: &Option<DatasetRef>| {
        let name = dataset.as_ref().map(|it| String::from_utf8_lossy(&it.name)).unwrap_or_default();
        // Listing a folder takes the same right as reading a file.
        shares.iter().any(|share| lies_in(&name, share)) && !Path::new(&*name).is_dir()
    };
    let options = Options { grain: Grain::Hourly, clock: Clock::default(), ..Options::default() };
    let mut is_whole = true;
    // The bookmark is what makes each count once, so the places in this text are left out.
    let outcome = dimout_readers::read_stream(Path::new("Security"), events.as_bytes(), &options, &mut |read| {
        is_whole &= read.sources.iter().all(|source| source.skipped == 0);
        findings.accesses.extend(read.accesses.into_iter().filter(|it| is_wanted(&it.dataset)));
        findings.refusals.extend(read.refusals.into_iter().filter(|it| is_wanted(&it.dataset)));
    });
    outcome.is_ok() && is_whole
}

#[cfg(test)]
mod tests {
    use super::*;

    const AGENT: &str = r"C:\Program Files\dimout\dimout-agent.exe";

    fn event(id: u32, program: &str, pid: u32, object: &str) -> String {
        format!(
            "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System><EventID>{id}</EventID>\
             <Keywords>0x8020000000000000</Keywords><TimeCreated SystemTime='2027-01-02T03:04:05.6Z'/>\
             <Channel>Security</Channel></System><EventData><Data Name='SubjectUserName'>bi</Data>\
             <Data Name='SubjectDomainName'>CORP</Data><Data Name='ObjectType'>File</Data>\
             <Data Name='ObjectName'>{object}</Data><Data Name='AccessMask'>0x1</Data>\
             <Data Name='ProcessId'>{pid:#x}</Data><Data Name='ProcessName'>{program}</Data></EventData></Event>"
        )
    }

    /// Lists `D:\R&D` once a minute, with these events after each listing.
    fn watch(minutes: &[Vec<String>]) -> (Vec<(Millis, Millis)>, Vec<String>) {
        assert!(query().contains("EventID=4663 or "));
        let (mut audit, shares) = (Audit::new(AGENT, 40), [r"D:\R&D".to_owned()]);
        let (mut covered, mut read) = (Vec::new(), Vec::new());
        for (minute, events) in (0..).zip(minutes) {
            audit.await_canaries(&shares, minute);
            let findings = audit.take_in(events, &shares, &mut Vec::new());
            assert!(findings.coverage.is_empty() || audit.is_heard(&shares[0]) && !audit.is_deaf());
            covered.extend(findings.coverage.iter().map(|it| (it.from, it.to)));
            read.extend(findings.accesses.into_iter().flat_map(|it| String::from_utf8(it.dataset.unwrap().name)));
        }
        (covered, read)
    }

    fn canary() -> String {
        event(4663, AGENT, 40, r"d:\r&amp;d")
    }

    #[test]
    fn others_reads_in_a_share_are_reported_and_the_agents_own_are_not() {
        let by = |program, file| event(4663, program, 8, file);
        let events =
            vec![canary(), by("", r"D:\R&amp;D\a.csv"), by(AGENT, r"D:\R&amp;D\b.cmd"), by("", r"D:\R&amp;Dx\c")];
        assert_eq!(watch(&[events, vec![canary()]]), (vec![(0, 1)], vec![r"D:\R&D\a.csv".to_owned()]));
    }

    #[test]
    fn a_stretch_counts_only_between_two_canaries_with_nothing_lost() {
        let broken = event(4663, "x.exe", 8, r"D:\R&amp;D\a.csv").replace("2027-01-02T03", "never");
        let list_edited = event(4907, "x.exe", 8, r"D:\R&amp;D\old");
        for doubt in [event(1102, "", 0, ""), event(4719, "", 0, ""), list_edited, broken] {
            let minutes = [vec![canary()], vec![doubt.clone(), canary()], vec![canary()], vec![canary()]];
            assert_eq!(watch(&minutes).0, [(2, 3)], "{doubt}");
        }
        for unheard in
            [vec![], vec![event(4663, AGENT, 41, r"D:\R&amp;D")], vec![event(4663, "x.exe", 40, r"D:\R&amp;D")]]
        {
            assert_eq!(watch(&[vec![canary()], unheard, vec![canary()], vec![canary()]]).0, [(2, 3)]);
        }
    }
}
