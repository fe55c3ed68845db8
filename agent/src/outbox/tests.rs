use dimout_model::findings::Source;

use super::*;

const LIMIT: u64 = 256 << 20;

fn findings(name: &str) -> Findings {
    Findings { sources: vec![Source { path: name.into(), ..Source::default() }], ..Findings::default() }
}

/// sled lets go of its lock a moment after it is dropped.
fn open(state: &Path, limit: u64) -> Outbox {
    let attempt = |_| Outbox::open(state, Clock::default(), limit).inspect_err(|_| std::thread::sleep(PAUSE)).ok();
    const PAUSE: std::time::Duration = std::time::Duration::from_millis(20);
    (0..3000).find_map(attempt).unwrap()
}

fn empty(outbox: &Outbox) -> Vec<(Batch, Findings)> {
    let next = || {
        let batch = outbox.after(0)?;
        outbox.remove(batch.number);
        let findings = Findings::decode(&*batch.findings).unwrap();
        Some((batch, findings))
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn batches_keep_their_epoch_and_order_and_state_is_saved_with_them() {
    let state = tempfile::tempdir().unwrap();
    let outbox = open(state.path(), LIMIT);
    outbox.push(&findings("a"), vec![("logs/x".into(), Some(vec![1])), ("logs/y".into(), Some(vec![2]))]).unwrap();
    outbox.push(&Findings::default(), vec![("logs/y".into(), None)]).unwrap();
    let first_epoch = outbox.epoch.clone();
    drop(outbox);

    let outbox = open(state.path(), LIMIT);
    outbox.push(&findings("b"), Vec::new()).unwrap();
    let [(a, found_a), (b, found_b)] = &empty(&outbox)[..] else { panic!("two batches wait") };
    assert_eq!((found_a, found_b), (&findings("a"), &findings("b")));
    assert!(a.epoch == first_epoch && b.epoch != first_epoch);
    assert_eq!(outbox.saved("logs/").unwrap(), [("logs/x".to_owned(), vec![1])]);
    assert_eq!(*outbox.backlog.borrow(), 0);
}

#[test]
fn what_a_full_outbox_drops_becomes_a_gap_even_after_a_restart() {
    let state = tempfile::tempdir().unwrap();
    let outbox = open(state.path(), 1);
    outbox.push(&findings("kept"), Vec::new()).unwrap();
    outbox.push(&findings("dropped"), vec![("position".into(), Some(vec![1]))]).unwrap();
    let dropped_by = Clock::default().now();
    drop(outbox);

    let outbox = open(state.path(), 1);
    assert_eq!((empty(&outbox).len(), outbox.saved("").unwrap()), (1, Vec::new()));
    outbox.push(&findings("later"), Vec::new()).unwrap();
    let [(_, lost), (_, later)] = &empty(&outbox)[..] else { panic!("a gap and a batch wait") };
    assert!(lost.gaps.len() == 3 && lost.gaps.iter().all(|gap| (gap.from..=gap.to).contains(&dropped_by)), "{lost:?}");
    assert_eq!(*later, findings("later"));
}

#[test]
fn damage_becomes_a_gap_and_the_outbox_works_again() {
    for ruined in ["db", "conf"] {
        let state = tempfile::tempdir().unwrap();
        let began = Clock::default().now();
        open(state.path(), LIMIT).push(&findings("lost"), Vec::new()).unwrap();
        drop(open(state.path(), LIMIT));
        fs_err::write(state.path().join("outbox").join(ruined), [0xa5; 9000]).unwrap();

        let outbox = open(state.path(), LIMIT);
        outbox.push(&findings("later"), Vec::new()).unwrap();
        let [(_, first), (_, later)] = &empty(&outbox)[..] else { panic!("two batches wait after harm to {ruined}") };
        assert!(*first == findings("lost") || first.gaps.first().is_some_and(|gap| gap.from >= began), "{first:?}");
        assert_eq!(*later, findings("later"));
    }
}

#[test]
fn whatever_part_is_damaged_each_batch_comes_once_or_there_is_a_gap() {
    let mut losses = 0;
    for seed in 0..40 {
        let (state, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
        let outbox = open(state.path(), LIMIT);
        let sent: Vec<_> =
            (0..12).map(|number| findings(&number.to_string().repeat(random.usize(1..40_000)))).collect();
        sent.iter().for_each(|findings| outbox.push(findings, vec![("place".into(), Some(vec![1]))]).unwrap());
        drop(outbox);
        let blobs = fs_err::read_dir(state.path().join("outbox/blobs")).unwrap().map(|entry| entry.unwrap().path());
        let file = random.choice(blobs.collect::<Vec<_>>()).filter(|_| random.bool());
        let file = file.unwrap_or_else(|| state.path().join("outbox/db"));
        // sled may still be deleting a file that it no longer needs.
        let Ok(mut bytes) = fs_err::read(&file) else { continue };
        let from = random.usize(..bytes.len());
        match seed % 3 {
            0 => bytes.truncate(from),
            1 => bytes[from] ^= 1,
            _ => bytes[from..].iter_mut().take(4096).for_each(|byte| *byte = 0),
        }
        fs_err::write(file, bytes).unwrap();

        let (gaps, came): (Vec<_>, Vec<_>) =
            empty(&open(state.path(), LIMIT)).into_iter().map(|it| it.1).partition(|it| !it.gaps.is_empty());
        let mut left = sent.iter();
        assert!(came.iter().all(|one| left.any(|sent| sent == one)), "seed {seed}: changed, doubled or out of order");
        assert!(came.len() == sent.len() || !gaps.is_empty(), "seed {seed}: {} came, and no gap", came.len());
        losses += usize::from(came.len() < sent.len());
    }
    assert!(losses > 0);
}
