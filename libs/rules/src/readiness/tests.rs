use dimout_model::clock::MINUTE;
use jiff::{ToSpan, civil::date};

use super::{Item::*, *};
use crate::shadow::periods::{Every, Outcome, between};

const TODAY: Date = date(2027, 3, 10);

fn pair(every: &[Every], first_day: Date, last_day: Date) -> Pair {
    let periods = between(every, first_day, last_day).into_iter().filter(|period| period.last <= last_day);
    let periods = periods.map(|period| Compared { period, outcome: Outcome::Equal, unsettled: false });
    Pair { first_day, periods: periods.collect() }
}

fn all_met(days: i32) -> Evidence {
    let pairs = vec![pair(&[Every::Day], TODAY - (days - 1).days(), TODAY)];
    Evidence {
        parallel: Parallel { today: TODAY, pairs, crossed_month_end: true, ..Parallel::default() },
        told: Some(super::Told { on: TODAY, consumers: 2, untold: Vec::new(), delivered: true, announced: None }),
        rollback: Rollback { claimed: Some(HOUR), passed: Some(TODAY), ..Rollback::default() },
        owner: Some("none".into()),
    }
}

fn open(evidence: &Evidence) -> Vec<Item> {
    Item::ALL.iter().copied().filter(|item| !evidence.judge(*item).is_met()).collect()
}

fn open_after(change: impl FnOnce(&mut Evidence)) -> Vec<Item> {
    let mut evidence = all_met(30);
    change(&mut evidence);
    open(&evidence)
}

#[test]
fn all_but_the_rehearsal_is_14_of_17() {
    let weight = |items: &[Item]| items.iter().map(|item| item.weight()).sum::<u32>();
    let open = open_after(|it| it.rollback.passed = None);
    assert_eq!((weight(Item::ALL) - weight(&open), weight(Item::ALL)), (14, 17));
    assert_eq!(open.iter().map(|item| item.title()).collect::<Vec<_>>(), ["a rollback has been rehearsed"]);
}

#[test]
fn no_evidence_scores_nothing() {
    assert_eq!(open(&Evidence::default()), Item::ALL[..8]);
}

#[test]
fn it_takes_14_days() {
    assert_eq!(open(&all_met(13)), [Differences, Green]);
    assert_eq!(open(&all_met(14)), []);
}

#[test]
fn a_bad_period_blocks_for_exactly_14_days() {
    let faults: [(Outcome, bool, &[Item]); 5] = [
        (Outcome::Missed, false, &[Differences, Green]),
        (Outcome::Missing, false, &[Differences, Green]),
        (Outcome::Failed, false, &[Differences, Green]),
        (Outcome::Late, false, &[Green]),
        (Outcome::Differs, true, &[Differences]),
    ];
    for (outcome, unsettled, blocked) in faults {
        for age in 0..30 {
            let open = open_after(|it| {
                let one = &mut it.parallel.pairs[0].periods[29 - age];
                (one.outcome, one.unsettled) = (outcome, unsettled);
            });
            assert_eq!(open, if age < 14 { blocked } else { &[] }, "{outcome}, {age} days ago");
        }
    }
}

#[test]
fn a_monthly_job_needs_its_last_two_runs() {
    let from = |month| pair(&[Every::Month], date(2027, month, 1), TODAY);
    assert_eq!(open_after(|it| it.parallel.pairs = vec![from(2)]), [Differences, Green]);
    let mut evidence = all_met(14);
    evidence.parallel.pairs = vec![from(1)];
    assert_eq!((open(&evidence), evidence.parallel.since()), (vec![], date(2027, 1, 1)));
    evidence.parallel.pairs[0].periods[0].outcome = Outcome::Late;
    assert_eq!(open(&evidence), [Green]);
}

#[test]
fn a_measurement_outweighs_the_claim() {
    assert!(all_met(14).judge(Restart).evidence.starts_with("claimed, not measured"));
    assert_eq!(open_after(|it| it.rollback.measured = Some(220 * MINUTE)), [Restart]);
    assert_eq!(open_after(|it| it.rollback.claimed = Some(2 * HOUR)), [Restart]);
    assert_eq!(open_after(|it| (it.rollback.claimed, it.rollback.measured) = (Some(2 * HOUR), Some(MINUTE))), []);
}

#[test]
fn each_other_fault_opens_its_own_item() {
    assert_eq!(open_after(|it| it.rollback.stale = vec!["the runbook changed".into()]), [Rehearsed]);
    assert_eq!(open_after(|it| it.told.as_mut().unwrap().untold = vec!["bi".into()]), [Item::Told]);
    assert_eq!(open_after(|it| it.told.as_mut().unwrap().delivered = false), [Item::Told]);
    assert_eq!(open_after(|it| it.parallel.replacement.faults = vec!["it failed".into()]), [Green]);
    assert_eq!(open_after(|it| (it.parallel.accepted, it.parallel.without_reason) = (2, 1)), [Reasons]);
    assert_eq!(open_after(|it| it.parallel.crossed_month_end = false), [MonthEnd]);
    assert_eq!(open_after(|it| it.parallel.deadline = Some("06:00".into())), [Deadline]);
}
