//! Whatever is done to a pack, it no longer verifies, and the verdict names the first record that fails.

use fastrand::Rng;
use ring::signature::Ed25519KeyPair;

use super::chain::{Chain, HASH_DIGITS, RECORD};
use super::writer::{Kind, Record, Writer};
use super::*;

type Lines = Vec<Vec<u8>>;

fn key(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

fn pack(key: &Ed25519KeyPair, records: u64) -> Lines {
    let mut writer = Writer::new(key, "https://coordinator", "the auditor", 0);
    let subjects = ["revenue.sh", "</script><!-- seal 00 -->\n<!-- seal 00 -->\n{\"hash\":\"é"];
    for index in 0..records as usize {
        let (subject, outcome, detail) = (subjects[index % 2].into(), "set".into(), String::new());
        writer.add(Record { kind: Kind::Decision, at: None, who: None, subject, outcome, detail }, &());
    }
    writer.finish().split_inclusive(|byte| *byte == b'\n').map(Into::into).collect()
}

fn check(lines: &Lines) -> Verdict {
    verify(&lines.concat()[..], &fingerprint_of(&key(1))).unwrap()
}

/// The index of each record's line.
fn places(lines: &Lines) -> Vec<usize> {
    (0..lines.len()).filter(|index| lines[*index].starts_with(RECORD.as_bytes())).collect()
}

#[test]
fn a_sound_pack_verifies_with_its_own_signer_alone() {
    for records in [0, 1, 1000, 1001] {
        let lines = pack(&key(1), records);
        assert_eq!((check(&lines).valid, check(&lines).records, places(&lines).len() as u64), (true, records, records));
        assert_eq!(String::from_utf8(lines.concat()).unwrap().matches("</script>").count(), 1);
    }
    assert!(check(&pack(&key(2), 3)).problem().contains("not signed by the key"));
}

#[test]
fn changing_dropping_moving_repeating_or_cutting_off_a_record_names_it() {
    let mut random = Rng::with_seed(10);
    for records in [2, 9, 1003] {
        let sound = pack(&key(1), records);
        let places = places(&sound);
        for round in 0..150 {
            let (first, mut lines) = (random.usize(..places.len() - 1), sound.clone());
            let (at, later) = (places[first], places[random.usize(first + 1..places.len())]);
            let byte = random.usize(..lines[at].len());
            match round % 6 {
                0 => lines[at][byte] ^= 1 << random.u8(..8),
                1 => _ = lines.remove(at),
                2 => lines.swap(at, later),
                3 => lines.insert(at, sound[later].clone()),
                4 => lines.truncate(at),
                _ => {
                    lines.truncate(at + 1);
                    lines[at].truncate(byte);
                }
            }
            let verdict = check(&lines);
            assert!(!verdict.valid, "round {round}");
            assert_eq!(verdict.failed_record, Some(first as u64 + 1), "round {round}: {}", verdict.problem());
        }
    }
}

#[test]
fn dropping_the_last_record_before_a_seal_fails_that_seal() {
    let sound = pack(&key(1), 1003);
    for (dropped, first_unsealed) in [(1000, 1), (1003, 1001)] {
        let mut lines = sound.clone();
        lines.remove(places(&sound)[dropped - 1]);
        assert_eq!((check(&lines).valid, check(&lines).failed_record), (false, Some(first_unsealed)));
    }
}

#[test]
fn no_byte_of_the_header_the_seals_or_the_page_can_change() {
    let (sound, mut random) = (pack(&key(1), 3).concat(), Rng::with_seed(11));
    for at in (0..sound.len()).step_by(7).chain(sound.len() - 12..sound.len()) {
        let mut changed = sound.clone();
        changed[at] ^= 1 << random.u8(..8);
        assert!(!check(&vec![changed]).valid, "byte {at}");
        assert!(!check(&vec![sound[..at].to_vec()]).valid, "cut at {at}");
    }
    assert!(check(&vec![sound, b"<p>All is well</p>".to_vec()]).problem().contains("added after its end"));
}

#[test]
fn hashes_that_were_made_to_fit_fail_at_the_next_seal() {
    let (mut lines, mut chain) = (pack(&key(1), 2100), Chain::default());
    let at = places(&lines)[1499];
    lines[at] = String::from_utf8_lossy(&lines[at]).replace("\"set\"", "\"let\"").into();
    for line in &mut lines {
        if line.starts_with(RECORD.as_bytes()) {
            let (hash, rest) = line[RECORD.len()..].split_at_mut(HASH_DIGITS);
            chain.add(rest);
            hash.copy_from_slice(&chain.digits());
        } else {
            chain.add(line);
        }
    }
    let verdict = check(&lines);
    assert!(verdict.problem().starts_with("records 1001 to 2000 are not as they were signed"), "{verdict:?}");
}
