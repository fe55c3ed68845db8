//! Writes a pack as its records come.

use std::io::{self, Write};

use dimout_model::Millis;
use dimout_model::clock::timestamp;
use dimout_proto::values::Time;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde::Serialize;
use serde_json::ser::Formatter;

use super::chain::{Chain, Header, OPENING, RECORD, RECORDS_PER_SEAL, Seal};
use super::page::Page;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Cutover,
    Item,
    Check,
    Rehearsal,
    Brownout,
    Comparison,
    Decision,
}

/// What every record has, whatever else its `data` holds.
#[derive(Serialize)]
pub struct Record {
    pub kind: Kind,
    pub at: Option<Time>,
    pub who: Option<String>,
    pub subject: String,
    /// A word or two, by which the page counts the records.
    pub outcome: String,
    pub detail: String,
}

pub struct Writer<'k> {
    key: &'k Ed25519KeyPair,
    header: Header,
    chain: Chain,
    records: u64,
    page: Page,
    out: Vec<u8>,
}

impl<'k> Writer<'k> {
    pub fn new(key: &'k Ed25519KeyPair, coordinator: &str, made_for: &str, now: Millis) -> Self {
        let (coordinator, made_for, made) = (coordinator.into(), made_for.into(), timestamp(now).to_string());
        let header = Header { key: hex::encode(key.public_key()), coordinator, made, made_for };
        let second_line = json_line(&header);
        let mut writer = Self { key, header, chain: Chain::default(), records: 0, page: Page::default(), out: vec![] };
        writer.line(OPENING.as_bytes());
        writer.line(&second_line);
        writer
    }

    pub fn add(&mut self, record: Record, data: &impl Serialize) {
        #[derive(Serialize)]
        struct Line<'a, T> {
            n: u64,
            #[serde(flatten)]
            record: &'a Record,
            data: T,
        }
        self.records += 1;
        let line = json_line(&Line { n: self.records, record: &record, data });
        let rest = [b"\",", &line[1..]].concat();
        self.chain.add(&rest);
        for part in [RECORD.as_bytes(), &self.chain.digits(), &rest] {
            self.out.extend_from_slice(part);
        }
        self.page.note(self.records, record);
        if self.records.is_multiple_of(RECORDS_PER_SEAL) {
            self.seal(Seal::SoFar);
        }
    }

    /// What has been written since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.out)
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.seal(Seal::AllRecords);
        let page = self.page.render(&self.header, &super::fingerprint_of(self.key));
        page.split_inclusive('\n').for_each(|line| self.line(line.as_bytes()));
        self.seal(Seal::Page);
        self.out
    }

    fn seal(&mut self, seal: Seal) {
        let signature = self.key.sign(&seal.message(&self.chain));
        self.line(seal.line(signature.as_ref()).as_bytes());
    }

    fn line(&mut self, line: &[u8]) {
        self.chain.add(line);
        self.out.extend_from_slice(line);
    }
}

fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::with_capacity(512);
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut line, WithinScript)).expect("messages are JSON");
    line.push(b'\n');
    line
}

/// JSON with no `<`, so that no name can end the element that holds the records.
struct WithinScript;

impl Formatter for WithinScript {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        let mut parts = fragment.split('<');
        writer.write_all(parts.next().unwrap_or_default().as_bytes())?;
        parts.try_for_each(|part| write!(writer, "\\u003c{part}"))
    }
}
