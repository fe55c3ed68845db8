use std::process::Command;

use jiff::ToSpan;
use jiff::civil::{Weekday, date, time};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn firings(schedule: &Schedule, zone: &str, after: &str, count: usize) -> String {
    let zone = TimeZone::get(zone).unwrap();
    let firings = schedule.firings(zone.to_timestamp(after.parse().unwrap()).unwrap(), &zone).take(count);
    firings.map(|at| zone.to_datetime(at).strftime("%m-%d %H:%M").to_string()).collect::<Vec<_>>().join(", ")
}

#[test]
fn rules_fire_when_a_wall_calendar_says() {
    for (text, expected) in [
        ("at 18:00 on last day", "01-31 18:00, 02-28 18:00, 03-31 18:00"),
        ("at 06:00 on 2nd Tue and Feb,Apr", "02-09 06:00, 04-13 06:00, 02-08 06:00"),
        ("at 06:00 on last Mon-Fri", "01-29 06:00, 02-26 06:00, 03-31 06:00"),
        ("at 06:00 on 1st,2nd-last day", "01-30 06:00, 02-01 06:00, 02-27 06:00"),
        ("at 06:00 on Mon,Fri and every 2 weeks since 2026-12-27", "01-11 06:00, 01-15 06:00, 01-25 06:00"),
        ("at 06:00 on 31st day and every 3 months since 2026-10-01", "01-31 06:00, 07-31 06:00, 10-31 06:00"),
        ("at 23:00 and every 45m for 1h30m on Sat", "01-02 23:00, 01-02 23:45, 01-03 00:30"),
        ("at 00:00 and every 7h on 2027-01-01", "01-02 04:00, 01-02 11:00, 01-02 18:00"),
        ("at *:10,*:25 on every day", "01-02 00:10, 01-02 00:25, 01-02 01:10"),
        ("at 06:00 on every day from 2027-03-01T07:00 until 2027-03-03", "03-02 06:00, 03-03 06:00"),
        ("at 06:00 on last day moved to next Mon-Fri", "02-01 06:00, 03-01 06:00, 03-31 06:00"),
        ("at 06:00 on (1st day and May) moved to previous Mon-Fri", "04-30 06:00, 05-01 06:00, 05-01 06:00"),
        ("at 06:00 on Sun in +05:30", "01-03 01:30, 01-10 01:30, 01-17 01:30"),
        ("at 02:30 on 2027-03-27..2027-03-29", "03-27 02:30, 03-28 03:30, 03-29 02:30"),
        ("at 06:00 on 30th day and Feb", ""),
    ] {
        let schedule = Schedule::parse(text).unwrap();
        assert_eq!(firings(&schedule, "Europe/Berlin", "2027-01-02", 3), expected, "{text}");
        assert_eq!(schedule.words(), text);
    }
}

#[test]
fn a_missing_calendar_gives_no_firings_and_is_named() {
    let schedule = Schedule::parse("at 20:00 on 1st calendar WORK").unwrap();
    let calendars = |holidays| {
        schedule.clone().with_calendars(&move |name| match name {
            "WORK" => Some("on Mon-Fri and not calendar HOLIDAYS"),
            _ => holidays,
        })
    };
    assert_eq!(firings(&calendars(None), "UTC", "2026-12-15", 2), "");
    assert_eq!(calendars(None).missing_calendars(), ["HOLIDAYS"]);
    assert_eq!(firings(&calendars(Some("on 2027-01-01")), "UTC", "2026-12-15", 2), "01-04 20:00, 02-01 20:00");
    assert!(!calendars(Some("on calendar WORK or calendar WORK")).is_foreseeable());
    assert!(Schedule::parse(&format!("on {}Mon", "(".repeat(100_000))).is_err());
}

fn days() -> impl Strategy<Value = Days> {
    let day = (0..900).prop_map(|days: i32| date(2026, 6, 1) + days.days());
    let weekday = (0..7_i8).prop_map(|day| Weekday::from_monday_zero_offset(day).unwrap());
    let unit = prop::sample::select(vec![Unit::Days, Unit::Weeks, Unit::Months]);
    let simple = prop_oneof![
        prop::collection::vec(weekday, 0..6).prop_map(Days::weekdays),
        prop::collection::vec(1..=12_i8, 0..9).prop_map(Days::months),
        prop::collection::vec(day.clone(), 0..40).prop_map(Days::dates),
        (1..9_u32, unit, day).prop_map(|(count, unit, start)| Days::stride(count, unit, start)),
    ];
    simple.prop_recursive(3, 8, 2, |inner| {
        prop_oneof![
            (inner.clone(), prop::collection::vec(-31..=31_i8, 1..4)).prop_map(|(days, places)| days.nth(places)),
            inner.clone().prop_map(Days::others),
            (inner.clone(), inner.clone()).prop_map(|(one, other)| one.and(other)),
            (inner.clone(), inner.clone()).prop_map(|(one, other)| one.or(other)),
            (inner.clone(), any::<bool>(), inner).prop_map(|(days, later, to)| days.moved(later, to)),
        ]
    })
}

/// Now and then out of range, so that refusals are compared too.
fn part(low: u32, high: u32) -> impl Strategy<Value = String> {
    let (value, step) = (prop_oneof![40 => low..=high, 1 => high + 1..high + 3], 1..=(high - low) / 2);
    let item = prop_oneof![
        4 => value.clone().prop_map(|value| format!("{value:02}")),
        1 => (value.clone(), value.clone()).prop_map(|(a, b)| format!("{}..{}", a.min(b), a.max(b))),
        1 => (low..=(low + high) / 2 + 1, step.clone()).prop_map(|(first, step)| format!("{first}/{step}")),
        1 => (value.clone(), value, step).prop_map(|(a, b, step)| format!("{}..{}/{step}", a.min(b), a.max(b))),
    ];
    prop_oneof![2 => Just("*".to_owned()), 3 => prop::collection::vec(item, 1..3).prop_map(|items| items.join(","))]
}

fn event() -> impl Strategy<Value = String> {
    let one_of = |list: &'static str| prop::sample::select(list.split('|').collect::<Vec<_>>());
    let date = prop_oneof![
        3 => Just(String::new()),
        2 => (one_of("|*-|*-|2027..2031-|28/2-"), part(1, 12), part(1, 31)).prop_map(|(y, m, d)| format!("{y}{m}-{d}")),
        // systemd 252 takes three off its limit of 28 for each item of this list.
        1 => (part(1, 12), part(1, 23)).prop_map(|(month, day)| format!("*-{month}~{day}")),
    ];
    let second = prop_oneof![3 => Just(String::new()), 1 => part(0, 59).prop_map(|second| format!(":{second}"))];
    let weekdays = one_of("|||||Mon|sun|Mon..Fri|Sat,Sunday|Tue-Thu,Sat|Wed,|Fri..Mon");
    let zone = one_of("|||| UTC| Asia/Kolkata| America/Sao_Paulo");
    let spelled = (weekdays, date, part(0, 23), part(0, 59), second, zone).prop_map(|(w, d, h, m, s, zone)| {
        format!("{w} {d} {h}:{m}{s}{zone}").split_whitespace().collect::<Vec<_>>().join(" ")
    });
    let short =
        one_of("minutely|hourly|daily|weekly UTC|Monthly|quarterly|semiannually|yearly|Sat|*-02~01|@1900000000");
    prop_oneof![15 => spelled, 1 => short.prop_map(str::to_owned)]
}

/// None if systemd refuses the event. Around a change of the clock it may give up, which is no answer.
fn by_systemd(event: &str, zone: &str, after: i64) -> Result<Option<Vec<String>>, TestCaseError> {
    let mut command = Command::new("systemd-analyze");
    command.env("TZ", zone).args(["calendar", "--iterations=5", &format!("--base-time=@{after}"), event]);
    let output = command.output().expect("systemd-analyze is installed");
    prop_assume!(!String::from_utf8_lossy(&output.stderr).contains("Infinite loop"));
    let text = String::from_utf8(output.stdout).unwrap();
    let times = text.lines().filter_map(|line| line.strip_suffix(" UTC")?.split_once(": "));
    let times = times.filter(|(label, _)| !label.contains("form"));
    Ok(output.status.success().then(|| times.map(|(_, time)| time[4..].to_owned()).collect()))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_rule_reads_back_with_the_same_firings(days in days(), hours in prop::collection::vec(0..24_i8, 0..7)) {
        let rule = Rule::at(hours.iter().map(|hour| time(*hour, 30, 0, 0)), days);
        let read = Schedule::parse(&rule.to_string()).unwrap();
        let of = |schedule| firings(schedule, "America/New_York", "2027-01-01", 8);
        let written = Schedule::Rule(rule.into());
        prop_assert_eq!(of(&read), of(&written));
    }

    #[test]
    fn timers_agree_with_systemd(
        event in event(),
        zone in prop::sample::select(vec!["UTC", "Europe/Berlin", "America/New_York", "Australia/Sydney"]),
        // Any time in two years, or the day before one of those zones changes its clocks.
        after in prop_oneof![
            1_798_761_600..1_861_920_000_i64,
            (prop::sample::select(vec![1_806_195_600, 1_824_944_400, 1_805_007_600, 1_825_567_200_i64]), 0..86_400_i64)
                .prop_map(|(change, before)| change - 1 - before),
        ],
    ) {
        let (here, start) = (TimeZone::get(zone).unwrap(), Timestamp::from_second(after).unwrap());
        let ours = Schedule::parse(&event).ok().map(|schedule| {
            schedule.firings(start, &here).take(5).map(|at| at.strftime("%F %T").to_string()).collect::<Vec<_>>()
        });
        prop_assert_eq!(ours, by_systemd(&event, zone, after)?);
    }
}
