//! Checks a pack, a line at a time, with nothing but its signer's fingerprint.

use std::io::{BufRead, Read};

use dimout_model::{Failure, Result};
use dimout_proto::pack::Verdict;
use dimout_proto::token::fingerprint;
use ring::signature::{ED25519, UnparsedPublicKey};

use super::chain::{Chain, HASH_DIGITS, Header, LONGEST_LINE, OPENING, RECORD, Seal};

/// It fails only if `signer` is no fingerprint, or `pack` cannot be read.
pub fn verify(pack: impl BufRead, signer: &str) -> Result<Verdict> {
    let signer = signer.to_lowercase().replace(|c: char| c == ':' || c.is_whitespace(), "");
    if signer.len() != HASH_DIGITS || hex::decode(&signer).is_err() {
        return Err(Failure::invalid("a fingerprint is 64 hex digits")
            .hint("ask the coordinator's admin for what `dimout audit fingerprint` prints"));
    }
    let mut reader = Reader { pack, line: vec![], lines: 0, chain: Chain::default(), key: vec![], read: 0, sealed: 0 };
    let outcome = reader.whole(&signer);
    let verdict = Verdict { records: reader.sealed, ..Verdict::default() };
    match outcome {
        Ok(header) => Ok(Verdict { valid: true, made: Some(header.made), made_for: Some(header.made_for), ..verdict }),
        Err(Stop::Fault(failed_record, problem)) => {
            Ok(Verdict { failed_record, line: Some(reader.lines), problem: Some(problem), ..verdict })
        }
        Err(Stop::Unreadable(error)) => Err(error.into()),
    }
}

enum Stop {
    Fault(Option<u64>, String),
    Unreadable(std::io::Error),
}

fn fault(problem: &str) -> Stop {
    Stop::Fault(None, problem.into())
}

struct Reader<R> {
    pack: R,
    line: Vec<u8>,
    lines: u64,
    chain: Chain,
    key: Vec<u8>,
    /// The records whose hashes agree, and those of them that a seal vouches for.
    read: u64,
    sealed: u64,
}

impl<R: BufRead> Reader<R> {
    fn whole(&mut self, signer: &str) -> Result<Header, Stop> {
        let header = self.header(signer)?;
        self.records()?;
        self.page()?;
        Ok(header)
    }

    /// False at the end.
    fn next(&mut self) -> Result<bool, Stop> {
        self.line.clear();
        self.lines += 1;
        let length = (&mut self.pack).take(LONGEST_LINE as u64).read_until(b'\n', &mut self.line);
        Ok(length.map_err(Stop::Unreadable)? > 0)
    }

    fn header(&mut self, signer: &str) -> Result<Header, Stop> {
        self.next()?;
        if self.line != OPENING.as_bytes() {
            let text = String::from_utf8_lossy(&self.line).replace('\0', "");
            return Err(fault(match text.contains("dimout-pack-1") {
                true => {
                    "its first line was changed, as by saving it from an editor or a browser; get the file as exported"
                }
                false => "it does not begin as an audit pack does",
            }));
        }
        self.chain.add(&self.line);
        self.next()?;
        let header = serde_json::from_slice::<Header>(&self.line).map_err(|_| fault("its header is damaged"))?;
        self.key = hex::decode(&header.key).map_err(|_| fault("the key in its header is damaged"))?;
        if fingerprint(&self.key) != signer {
            return Err(fault("it is not signed by the key of this fingerprint"));
        }
        self.chain.add(&self.line);
        Ok(header)
    }

    fn records(&mut self) -> Result<(), Stop> {
        loop {
            self.next()?;
            let Some(seal) = [Seal::SoFar, Seal::AllRecords].into_iter().find(|seal| self.is_at(*seal)) else {
                self.record()?;
                continue;
            };
            if !self.holds(seal) {
                let (first, last) = (self.sealed + 1, self.read);
                let problem = match last.checked_sub(first) {
                    None => format!("record {first} is missing, or the seal in its place was changed"),
                    Some(_) => format!(
                        "records {first} to {last} are not as they were signed: some after them are missing, \
                         or one was changed and the hashes made to fit, or their seal was"
                    ),
                };
                return Err(Stop::Fault(Some(first), problem));
            }
            self.sealed = self.read;
            if seal == Seal::AllRecords {
                return Ok(());
            }
        }
    }

    fn record(&mut self) -> Result<(), Stop> {
        let number = self.read + 1;
        let parts = self.line.strip_prefix(RECORD.as_bytes()).and_then(|line| line.split_at_checked(HASH_DIGITS));
        if let Some((hash, rest)) = parts {
            self.chain.add(rest);
            if hash == self.chain.digits() {
                self.read = number;
                return Ok(());
            }
        }
        let found = serde_json::from_slice::<serde_json::Value>(&self.line).ok().and_then(|line| line["n"].as_u64());
        let problem = match found {
            _ if !self.line.ends_with(b"\n") => format!("the pack is cut off at record {number}"),
            Some(found) if found != number => format!("record {number} is missing or moved: {found} is in its place"),
            _ if number == 1 => "record 1, or the header before it, was changed".to_owned(),
            _ => format!("record {number} was changed"),
        };
        Err(Stop::Fault(Some(number), problem))
    }

    fn page(&mut self) -> Result<(), Stop> {
        while self.next()? && !self.is_at(Seal::Page) {
            self.chain.add(&self.line);
        }
        if !self.line.ends_with(b"\n") {
            return Err(fault("the records are sound, but the page is cut off"));
        }
        if !self.holds(Seal::Page) {
            return Err(fault("the records are sound, but the page was changed"));
        }
        if self.next()? { Err(fault("something was added after its end")) } else { Ok(()) }
    }

    fn is_at(&self, seal: Seal) -> bool {
        self.line.starts_with(seal.frame().0.as_bytes())
    }

    fn holds(&mut self, seal: Seal) -> bool {
        let (before, after) = seal.frame();
        let digits = self.line[before.len()..].strip_suffix(after.as_bytes());
        let signature = digits.and_then(|digits| hex::decode(digits).ok()).unwrap_or_default();
        let key = UnparsedPublicKey::new(&ED25519, &self.key);
        let holds =
            seal.line(&signature).as_bytes() == self.line && key.verify(&seal.message(&self.chain), &signature).is_ok();
        self.chain.add(&self.line);
        holds
    }
}
