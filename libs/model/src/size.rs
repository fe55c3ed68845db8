//! Sizes as people write them.

use crate::{Failure, Result};

/// In bytes: `512MB`, `64M` and `1.5GiB`. A bare number counts bytes, and so most likely falls short of `least`.
pub fn parse(text: &str, least: u64) -> Result<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let base: f64 = if unit.contains('i') { 1024.0 } else { 1000.0 };
    let power = ["", "k", "m", "g", "t"].iter().position(|name| *name == unit.trim_end_matches(['b', 'i']));
    let bytes = number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * base.powi(power as i32));
    match bytes {
        Some(bytes) if bytes >= least as f64 => Ok(bytes as u64),
        _ => Err(Failure::invalid("give a size such as 512MB or 2GB")),
    }
}
