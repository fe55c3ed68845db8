//! The layout of a pack, and the hash that runs through every line of it. `docs/audit.md` describes both.

use ring::digest::{Context, SHA256};

pub const OPENING: &str = "<!DOCTYPE html><html lang=\"en\"><head><meta charset=\"utf-8\">\
    <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
    <script type=\"application/x-ndjson\" id=\"dimout-pack-1\">\n";

/// A record's line is this, its hash in hex, and the rest, which is what the hash covers.
pub const RECORD: &str = "{\"hash\":\"";
pub const HASH_DIGITS: usize = 64;

/// Anybody can work out the hashes anew, so it is the seals that show roughly where a forger was at work.
pub const RECORDS_PER_SEAL: u64 = 1000;

pub const LONGEST_LINE: usize = 64 << 20;

/// A line that signs all that came before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seal {
    SoFar,
    AllRecords,
    Page,
}

impl Seal {
    /// What stands before and after the signature.
    pub fn frame(self) -> (&'static str, &'static str) {
        match self {
            Self::SoFar => ("{\"seal\":\"", "\"}\n"),
            Self::AllRecords => ("{\"last_seal\":\"", "\"}\n"),
            Self::Page => ("<!-- seal ", " -->\n"),
        }
    }

    pub fn line(self, signature: &[u8]) -> String {
        let (before, after) = self.frame();
        format!("{before}{}{after}", hex::encode(signature))
    }

    /// What is signed. It names the kind of seal, so that none can stand in for the last.
    pub fn message(self, chain: &Chain) -> Vec<u8> {
        [b"dimout pack ", self.frame().0.as_bytes(), &chain.0].concat()
    }
}

#[derive(Default)]
pub struct Chain([u8; 32]);

impl Chain {
    pub fn add(&mut self, bytes: &[u8]) {
        let mut hash = Context::new(&SHA256);
        hash.update(&self.0);
        hash.update(bytes);
        self.0.copy_from_slice(hash.finish().as_ref());
    }

    pub fn digits(&self) -> [u8; HASH_DIGITS] {
        let mut digits = [0; HASH_DIGITS];
        hex::encode_to_slice(self.0, &mut digits).expect("there are two digits to a byte");
        digits
    }
}

/// The second line.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Header {
    /// The Ed25519 public key, in hex.
    pub key: String,
    pub coordinator: String,
    pub made: String,
    pub made_for: String,
}
