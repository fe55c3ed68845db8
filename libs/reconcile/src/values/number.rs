//! Decimal numbers of any length.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, Sign};

use super::first;

/// Beyond these limits a spelling stays text, so that no cell can make arithmetic slow.
const MOST_DIGITS: usize = 1000;
const LARGEST_EXPONENT: u32 = 1000;

/// `digits` times ten to the `exponent`. The digits never end in zero, so each number has one form.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    digits: Digits,
    exponent: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Digits {
    Small(i128),
    /// Only what does not fit the other.
    Big(Box<BigInt>),
}

impl Number {
    pub const ZERO: Self = Self { digits: Digits::Small(0), exponent: 0 };

    pub fn new(mut digits: i128, mut exponent: i32) -> Self {
        if digits == 0 {
            return Self::ZERO;
        }
        // Division is many times quicker in 64 bits.
        while i64::try_from(digits).is_err() && digits & 1 == 0 && digits % 10 == 0 {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        if let Ok(mut short) = i64::try_from(digits) {
            while short % 10 == 0 {
                (short, exponent) = (short / 10, exponent + 1);
            }
            digits = short.into();
        }
        Self { digits: Digits::Small(digits), exponent }
    }

    pub(crate) fn from_big(mut digits: BigInt, mut exponent: i32) -> Self {
        loop {
            match i128::try_from(&digits) {
                Ok(small) => return Self::new(small, exponent),
                Err(_) if (&digits % 10_u32).sign() == Sign::NoSign => (digits, exponent) = (digits / 10, exponent + 1),
                Err(_) => return Self { digits: Digits::Big(Box::new(digits)), exponent },
            }
        }
    }

    pub fn power_of_two(exponent: i32) -> Self {
        let base = BigInt::from(if exponent < 0 { 5 } else { 2 });
        Self::from_big(base.pow(exponent.unsigned_abs()), exponent.min(0))
    }

    /// Reads `-12.50`, `+.5` or `1.25e-3`.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let negative = text.starts_with(b"-");
        let text = &text[usize::from(negative || text.starts_with(b"+"))..];
        let (text, exponent) = match text.iter().position(|byte| byte | 0x20 == b'e') {
            Some(at) => (&text[..at], str::from_utf8(&text[at + 1..]).ok()?.parse::<i32>().ok()?),
            None => (text, 0),
        };
        let point = text.iter().position(|&byte| byte == b'.');
        let (whole, fraction) = point.map_or((text, &[][..]), |at| (&text[..at], &text[at + 1..]));
        let (count, digits) = (whole.len() + fraction.len(), || whole.iter().chain(fraction));
        let fits = (1..=MOST_DIGITS).contains(&count) && exponent.unsigned_abs() <= LARGEST_EXPONENT;
        if !fits || !digits().all(u8::is_ascii_digit) {
            return None;
        }
        let exponent = exponent - fraction.len() as i32;
        if count <= 38 {
            let digits = digits().fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
            return Some(Self::new(if negative { -digits } else { digits }, exponent));
        }
        let digits = BigInt::parse_bytes(&[whole, fraction].concat(), 10)?;
        Some(Self::from_big(if negative { -digits } else { digits }, exponent))
    }

    /// The digits and the exponent, if the digits fit.
    pub(crate) fn parts(&self) -> Option<(i128, i32)> {
        match self.digits {
            Digits::Small(digits) => Some((digits, self.exponent)),
            Digits::Big(_) => None,
        }
    }

    /// This number as a whole count of tens to the `exponent`.
    pub(crate) fn count_of(&self, exponent: i32) -> Option<i128> {
        match self.parts()? {
            (0, _) => Some(0),
            (digits, own) if own == exponent => Some(digits),
            (digits, own) => digits.checked_mul(10_i128.checked_pow(u32::try_from(own - exponent).ok()?)?),
        }
    }

    fn big(&self, exponent: i32) -> BigInt {
        let power = BigInt::from(10).pow((self.exponent - exponent) as u32);
        match &self.digits {
            Digits::Small(digits) => power * digits,
            Digits::Big(digits) => power * &**digits,
        }
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        match self.count_of(exponent).zip(other.count_of(exponent)).and_then(|(a, b)| a.checked_add(b)) {
            Some(sum) => Self::new(sum, exponent),
            None => Self::from_big(self.big(exponent) + other.big(exponent), exponent),
        }
    }

    pub(crate) fn minus(&self, other: &Self) -> Self {
        self.plus(&other.negated())
    }

    pub(crate) fn times(&self, other: &Self) -> Self {
        let exponent = self.exponent + other.exponent;
        match self.parts().zip(other.parts()).and_then(|((a, _), (b, _))| a.checked_mul(b)) {
            Some(product) => Self::new(product, exponent),
            None => Self::from_big(self.big(self.exponent) * other.big(other.exponent), exponent),
        }
    }

    pub(crate) fn negated(&self) -> Self {
        match self.parts().and_then(|(digits, _)| digits.checked_neg()) {
            Some(digits) => Self { digits: Digits::Small(digits), exponent: self.exponent },
            None => Self::from_big(-self.big(self.exponent), self.exponent),
        }
    }

    pub(crate) fn abs(&self) -> Self {
        if self.is_negative() { self.negated() } else { self.clone() }
    }

    pub(crate) fn is_negative(&self) -> bool {
        match &self.digits {
            Digits::Small(digits) => *digits < 0,
            Digits::Big(digits) => digits.sign() == Sign::Minus,
        }
    }

    /// How many digits follow the point.
    pub(crate) fn places(&self) -> u32 {
        self.exponent.min(0).unsigned_abs()
    }

    /// How many digits precede the point.
    pub(crate) fn whole_digits(&self) -> u32 {
        let digits = self.parts().map_or(39, |(digits, _)| digits.unsigned_abs().checked_ilog10().map_or(0, |n| n + 1));
        digits.saturating_add_signed(self.exponent)
    }

    pub(crate) fn nearest_float(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.exponent.to_le_bytes());
        match &self.digits {
            Digits::Small(digits) => out.extend_from_slice(&digits.to_le_bytes()),
            Digits::Big(digits) => out.extend_from_slice(&digits.to_signed_bytes_le()),
        }
    }

    pub(super) fn decode(bytes: &[u8]) -> Self {
        let digits = match bytes[4..].try_into() {
            Ok(small) => Digits::Small(i128::from_le_bytes(small)),
            Err(_) => Digits::Big(Box::new(BigInt::from_signed_bytes_le(&bytes[4..]))),
        };
        Self { digits, exponent: i32::from_le_bytes(first(bytes)) }
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        match self.count_of(exponent).zip(other.count_of(exponent)) {
            Some((a, b)) => a.cmp(&b),
            None => self.big(exponent).cmp(&other.big(exponent)),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A precision adds zeros, and never cuts a digit.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = match &self.digits {
            Digits::Small(digits) => digits.unsigned_abs().to_string(),
            Digits::Big(digits) => digits.magnitude().to_string(),
        };
        let sign = if self.is_negative() { "-" } else { "" };
        if self.exponent.abs() > 80 {
            return write!(f, "{sign}{digits}e{}", self.exponent);
        }
        let (places, zeros) = (self.places() as usize, self.exponent.max(0) as usize);
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
        write!(f, "{sign}{whole:0>1}{:0<zeros$}", "")?;
        match f.precision().unwrap_or(0).max(places) {
            0 => Ok(()),
            shown => write!(f, ".{fraction:0>places$}{:0<1$}", "", shown - places),
        }
    }
}
