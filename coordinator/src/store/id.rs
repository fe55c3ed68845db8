//! Row ids: 63 bits of a hash of the thing's identity, or random where it has none.

use std::{fmt, str::FromStr};

use dimout_model::Failure;
use ring::digest::{Context, SHA256};
use sqlx::{Any, Decode, Type, any::AnyTypeInfo, any::AnyValueRef, error::BoxDynError};

/// The 54 that are left give a host with a million names a chance of 1 in 36,000 that two are taken for one.
const SHARED_BITS: u32 = 9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub i64);

impl Id {
    pub const NONE: Self = Self(0);

    /// `sort` keeps a host, a job and a dataset of one name apart; `within` is usually the host.
    /// A cryptographic hash, so that one host cannot aim at another's rows. Ids within one thing share
    /// its first bits, so that a host's batch touches few pages of each index.
    pub fn of(sort: &str, within: Id, parts: &[&[u8]]) -> Self {
        let mut hash = Context::new(&SHA256);
        for part in [sort.as_bytes(), &within.0.to_le_bytes()].iter().chain(parts) {
            hash.update(&(part.len() as u32).to_le_bytes());
            hash.update(part);
        }
        let first_bytes = hash.finish().as_ref().iter().take(8).fold(0, |id, byte| id << 8 | i64::from(*byte));
        let own_bits = if within == Self::NONE { i64::MAX } else { i64::MAX >> SHARED_BITS };
        Self(first_bytes & own_bits | within.0 & !own_bits)
    }

    pub fn random() -> Self {
        Self::of("random", Self::NONE, &[crate::access::secret().as_bytes()])
    }

    pub fn host(name: &str) -> Self {
        Self::of("host", Self::NONE, &[name.to_lowercase().as_bytes()])
    }

    /// A condition on `column`: it holds an id that begins as typed.
    pub fn beginning_with(typed: &str, column: &str) -> String {
        let typed = typed.trim();
        let padded =
            |digit: &str| format!("{typed}{}", digit.repeat(16usize.saturating_sub(typed.len()))).parse::<Self>();
        match (padded("0"), padded("f")) {
            (Ok(first), Ok(last)) => format!("{column} BETWEEN {} AND {}", first.0, last.0),
            _ => "1 = 0".to_owned(),
        }
    }

    pub fn some(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for Id {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let id = i64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16);
        id.map(Self).ok_or_else(|| Failure::invalid(format!("\"{text}\" is not an id")).hint("an id has 16 hex digits"))
    }
}

impl Type<Any> for Id {
    fn type_info() -> AnyTypeInfo {
        <i64 as Type<Any>>::type_info()
    }

    fn compatible(found: &AnyTypeInfo) -> bool {
        <i64 as Type<Any>>::compatible(found)
    }
}

impl<'r> Decode<'r, Any> for Id {
    fn decode(value: AnyValueRef<'r>) -> Result<Self, BoxDynError> {
        <i64 as Decode<Any>>::decode(value).map(Self)
    }
}
