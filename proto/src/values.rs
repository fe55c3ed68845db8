//! The messages of `values.proto`. Two are written out, to give them their JSON form.

use std::fmt;

use dimout_model::{Millis, clock};
use serde::{Serialize, Serializer};

pub use crate::packages::dimout::values::{Extent, Page};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct Time {
    #[prost(int64, tag = "1")]
    pub millis: Millis,
}

impl From<Millis> for Time {
    fn from(millis: Millis) -> Self {
        Self { millis }
    }
}

/// To the second, in UTC, for people.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", clock::timestamp(self.millis).strftime("%Y-%m-%d %H:%M:%SZ"))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&clock::timestamp(self.millis))
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, prost::Message)]
#[serde(transparent)]
pub struct Names {
    #[prost(string, repeated, tag = "1")]
    pub names: Vec<String>,
}

impl<S: Into<String>> FromIterator<S> for Names {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        Self { names: names.into_iter().map(Into::into).collect() }
    }
}
