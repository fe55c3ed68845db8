//! The rule, for coordinator and agent alike, by which two changes on one host are in each other's way.

use std::path::Path;

use dimout_model::{family, paths};

use crate::changes::Preview;

impl Preview {
    pub fn overlaps(&self, other: &Self) -> bool {
        let within = |inner: &str, outer: &str| {
            let (inner, outer) = (&*paths::comparable(inner), &*paths::comparable(outer));
            let family = family::of(inner.as_bytes());
            [inner, &String::from_utf8_lossy(&family)].iter().any(|inner| Path::new(inner).starts_with(outer))
        };
        self.touches.iter().any(|one| other.touches.iter().any(|another| within(one, another) || within(another, one)))
    }
}
