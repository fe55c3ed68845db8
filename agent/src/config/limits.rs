//! `[limits]`: how much of its host the agent may take.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Value;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// In cores, on average.
    #[serde(deserialize_with = "percentage")]
    pub cpu: f64,
    /// In bytes.
    #[serde(deserialize_with = "size")]
    pub memory: u64,
    #[serde(deserialize_with = "size")]
    disk: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { cpu: 0.5, memory: 256_000_000, disk: 1_000_000_000 }
    }
}

impl Limits {
    /// The bytes of findings that may wait. Their store takes up to twice that.
    pub fn for_outbox(&self) -> u64 {
        self.disk / 4
    }

    /// The bytes of all shares' listings. While a share is listed it has two.
    pub fn for_listings(&self) -> u64 {
        self.disk / 4
    }
}

/// A number, or text, as it was written.
fn written<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        _ => String::new(),
    })
}

fn percentage<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let percent = written(deserializer)?.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    let cores = percent.filter(|percent| (1.0..=100_000.0).contains(percent)).map(|percent| percent / 100.0);
    cores.ok_or_else(|| D::Error::custom("give a percentage of one core, from 1 up, such as 50"))
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let size = dimout_model::size::parse(&written(deserializer)?, 1_000_000);
    size.map_err(|_| D::Error::custom("give a size from 1MB up, in quotes, such as \"512MB\""))
}
