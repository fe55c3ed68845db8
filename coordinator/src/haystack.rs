//! Many short texts in one buffer, so that a million can be searched in a few milliseconds.

use dimout_model::{Failure, Result};
use regex::bytes::RegexBuilder;

#[derive(Default)]
pub struct Haystack {
    /// Each text ends with a NUL, which nothing from the store holds.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Haystack {
    pub fn push(&mut self, text: &str) {
        self.bytes.extend(text.as_bytes());
        self.ends.push(self.bytes.len());
        self.bytes.push(0);
    }

    pub fn get(&self, place: usize) -> &[u8] {
        &self.bytes[place.checked_sub(1).map_or(0, |before| self.ends[before] + 1)..self.ends[place]]
    }

    /// The places of those that hold `text`, in any letter case.
    pub fn holding(&self, text: &str) -> Result<Vec<usize>> {
        if text.is_empty() {
            return Ok((0..self.ends.len()).collect());
        }
        let needle = RegexBuilder::new(&regex::escape(&crate::store::storable(text))).case_insensitive(true).build();
        let needle = needle.map_err(|_| Failure::invalid("that is too long to search for"))?;
        let (mut places, mut place, mut from) = (Vec::new(), 0, 0);
        while let Some(end) = needle.shortest_match_at(&self.bytes, from) {
            place += self.ends[place..].iter().take_while(|its_end| **its_end < end).count();
            places.push(place);
            from = self.ends[place];
        }
        Ok(places)
    }
}

#[cfg(test)]
mod tests {
    use super::Haystack;

    #[test]
    fn finds_what_a_plain_search_of_each_text_finds() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut word = |most| -> String {
            (0..random.usize(..most)).filter_map(|_| random.choice(['a', 'A', 'b', 'é', 'É', '.', '%'])).collect()
        };
        let texts: Vec<_> = (0..200).map(|_| word(8)).collect();
        let mut haystack = Haystack::default();
        texts.iter().for_each(|text| haystack.push(text));
        for needle in (0..200).map(|_| word(4)) {
            let holds = |place: &usize| texts[*place].to_lowercase().contains(&needle.to_lowercase());
            assert_eq!(haystack.holding(&needle).unwrap(), (0..200).filter(holds).collect::<Vec<_>>(), "{needle}");
        }
        assert!((0..200).all(|place| haystack.get(place) == texts[place].as_bytes()));
    }
}
