//! The ledger of differences.

use std::collections::BTreeMap;

use dimout_tests::Browser;
use serde_json::json;

use super::{Team, lines};

const START: &str =
    "shadow start revenue --replacement flow/revenue --key id --old old_{date}.csv --new new_{date}.csv";
const KINDS: [(&str, usize); 6] = [
    ("new-bug", 146),
    ("legacy-bug", 196),
    ("rounding", 91),
    ("boundary", 81),
    ("nondeterminism", 127),
    ("source-changed", 46),
];
const WEEKS: [usize; 9] = [238, 141, 96, 67, 48, 34, 26, 20, 17];

/// For each of sixty days, how many differences of each kind.
fn schedule() -> Vec<[usize; 6]> {
    // A swap takes two rows, and an odd number of them one more.
    let mut lots: Vec<(usize, usize, usize)> = Vec::new();
    for (kind, (name, count)) in KINDS.into_iter().enumerate() {
        let (size, lots_of_it) = if name == "nondeterminism" { (2, count / 2) } else { (1, count) };
        let size_of = |lot| size + if lot == 0 { count % size } else { 0 };
        lots.extend((0..lots_of_it).map(|lot| (lot * 10_000 / lots_of_it, kind, size_of(lot))));
    }
    lots.sort_unstable();
    let mut days = vec![[0; 6]; 60];
    for (week, mut left) in WEEKS.into_iter().enumerate() {
        for day in (week * 7..(week * 7 + 7).min(60)).cycle() {
            let Some(at) = lots.iter().position(|lot| lot.2 <= left) else { break };
            let (_, kind, size) = lots.remove(at);
            (days[day][kind], left) = (days[day][kind] + size, left - size);
        }
    }
    days
}

/// Old and new, with the faults that such jobs have.
fn outputs(date: &str, counts: [usize; 6]) -> [String; 2] {
    let mut kinds: Vec<_> = (0..6).flat_map(|kind| vec![KINDS[kind].0; counts[kind]]).collect();
    kinds.resize(100, "");
    let first_swapped = kinds.iter().position(|kind| *kind == "nondeterminism").unwrap_or(0);
    [false, true].map(|is_new| {
        let rows = kinds.iter().enumerate().map(|(id, kind)| {
            let is = |planted, in_new| *kind == planted && is_new == in_new;
            let region = if is("new-bug", true) { "NORTH" } else { "north" };
            let (sign, cents) = (if is("legacy-bug", false) { "-" } else { "" }, 25 + u8::from(is("rounding", true)));
            let hour = 10 + u8::from(is("boundary", true));
            let rank =
                if is("nondeterminism", true) { first_swapped + (id - first_swapped + 1) % counts[4] } else { id };
            let status = if is("source-changed", true) { "returned" } else { "sold" };
            format!(
                "{}{id:02},{region},{sign}{}.{cents},{date} {hour}:00:00,{rank},{status}\n",
                date.replace('-', ""),
                40 + id
            )
        });
        format!("id,region,amount,booked,rank,status\n{}", rows.collect::<String>())
    })
}

#[test]
fn sixty_days_come_to_the_figures_of_the_method() {
    let team = Team::new();
    team.run(&format!("{START} --material amount=5000")).ok();
    for counts in schedule() {
        let date = team.coordinator.clock.now().strftime("%F").to_string();
        let [old, new] = outputs(&date, counts);
        team.write(&format!("old_{date}.csv"), &old);
        team.write(&format!("new_{date}.csv"), &new);
        team.json("reconcile --record revenue");
        team.coordinator.clock.advance("1d");
    }
    team.json("reconcile --record revenue --period 2027-03");

    let (ledger, mut numbers) = (team.json("ledger revenue"), BTreeMap::<_, Vec<_>>::new());
    assert_eq!(ledger["kinds"], json!({"open": 687}));
    let patterns = lines(&ledger["entries"], &["pattern/column", "pattern/shape", "pattern/proposed"]);
    for (pattern, number) in patterns.into_iter().zip(lines(&ledger["entries"], &["number"])) {
        numbers.entry(pattern).or_default().push(number);
    }
    let by_name = [
        ("amount negated null", "legacy-bug"),
        ("rank permuted nondeterminism", "nondeterminism"),
        ("region letter-case null", "new-bug"),
        ("status other null", "source-changed"),
    ];
    for (pattern, kind) in by_name {
        let entries = numbers.remove(pattern).unwrap_or_else(|| panic!("no {pattern} among {numbers:?}")).join(",");
        team.run(&format!("ledger explain revenue {entries} --kind {kind} --reason 'looked into'")).ok();
    }
    assert_eq!(Vec::from_iter(numbers.keys()), ["amount rounded rounding", "booked shifted boundary"]);
    team.run("ledger rule revenue --column amount --within 0.01 --kind rounding --reason 'half to even'").ok();
    let ledger = team.json("ledger rule revenue --column booked --within 1h --kind boundary --reason 'local time'");
    assert_eq!(ledger["kinds"], json!(BTreeMap::from(KINDS)));
    assert_eq!(
        json!([ledger["differences"], ledger["irreducible"], ledger["irreducible_percent"]]),
        json!([687, 345, 50.2])
    );
    assert_eq!(lines(&ledger["weeks"], &["differences"]), WEEKS.map(|count| count.to_string()));
    assert!(team.run("ledger revenue").ok().starts_with("revenue: 687 differences, 50.2% irreducible"));

    let browser = Browser::start();
    browser.open(team.json("link")["url"].as_str().unwrap());
    browser.follow("Shadow runs");
    browser.follow("revenue");
    browser.assert_shows(&[
        "687 differences",
        "50.2% irreducible",
        "345 of 687",
        "legacy-bug 196",
        "amount, within 0.01",
    ]);
    let height =
        "const heights = [...document.querySelector('svg').querySelectorAll('rect')].map(it => it.getBBox().height);
                  return Math.round(heights.reduce((a, b) => a + b) / 160 * 238)";
    assert_eq!(browser.script(height), 687, "the bars are to scale");
    browser.click("(//summary[. = 'Explain'])[1]");
    browser.script("document.querySelector('details[open] [name=reason]').value = 'a <b>second</b> look'");
    browser.script("window.isOld = true; document.querySelector('details[open] form').submit()");
    dimout_tests::eventually("the explanation shows", || browser.text().contains("a <b>second</b> look"));
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn a_rule_has_its_bound_and_a_material_bug_waits_for_its_owner() {
    let team = Team::new();
    team.run(&format!("{START} --every day --material amount=100")).ok();
    team.run("set revenue owner=finance compute_cost=59.80 engineering_cost=96").ok();
    let day = |day: u32, rows: &str| {
        team.coordinator.clock.set(&format!("2027-03-0{day}T04:00:00Z"));
        team.write(&format!("old_2027-03-0{day}.csv"), "id,amount\n1,100.00\n2,100.01\n3,7.00\n");
        team.write(&format!("new_2027-03-0{day}.csv"), &format!("id,amount\n{rows}"));
        team.json("reconcile --record revenue")["recorded"]["passed"] == true
    };
    let states = || lines(&team.json("ledger revenue")["entries"], &["state"]);
    assert!(team.run("ledger rule revenue --column amount --kind rounding --reason why").failed().contains("no bound"));
    team.run("ledger rule revenue --column amount --within 0.03 --kind rounding --reason 'half to even'").ok();
    assert!(day(1, "1,100.01\n2,100.01\n3,7.03\n") && !day(2, "1,100.00\n2,100.01\n3,7.04\n"));
    assert!(day(2, "1,100.00\n2,100.01\n3,7.00\n"));
    assert_eq!(states(), ["gone", "accepted", "accepted"]);

    assert!(!day(3, "2,100.01\n3,7.00\n") && !day(4, "1,100.00\n3,7.00\n"));
    team.run("ledger explain revenue 4 5 --kind legacy-bug --reason 'cancelled orders were counted'").ok();
    assert_eq!(states()[..2], ["undecided", "accepted"]);
    team.coordinator.clock.advance("10d");
    assert!(team.run("ledger decide revenue 2 ship-right --reason sure").failed().contains("for finance to decide"));
    team.run("ledger decide revenue 2 hold --by Finance --reason 'after the audit'").ok();
    assert_eq!(states()[0], "held");
    team.coordinator.clock.advance("2d");
    team.run("ledger decide revenue 2 ship-right --by finance --reason 'audit done'").ok();
    team.coordinator.clock.advance("5d");
    let waits = lines(&team.json("ledger revenue")["explanations"], &["wait/owner", "wait/days", "wait/cost"]);
    assert_eq!(waits[1], "finance 12.0 1869.60");
    team.run("ledger withdraw revenue 1 --reason 'too wide'").ok();
    assert_eq!(states(), ["accepted", "accepted", "gone", "open", "open"]);
}

#[test]
fn the_page_decides_and_withdraws() {
    let team = Team::new();
    team.run(&format!("{START} --every day")).ok();
    team.write("old_2027-03-01.csv", "id,amount\n1,-5\n");
    team.write("new_2027-03-01.csv", "id,amount\n1,5\n");
    team.json("reconcile --record revenue");
    team.run("ledger explain revenue 1 --kind legacy-bug --owner finance --reason 'wrong sign'").ok();
    let browser = Browser::start();
    browser.open(team.json("link")["url"].as_str().unwrap());
    browser.follow("Shadow runs");
    browser.follow("revenue");
    let submit = |form: &str, fields: serde_json::Value, state: &str| {
        browser.click(&format!("//summary[. = '{form}']"));
        let form = "document.querySelector('details[open] form')";
        browser.script(&format!("Object.entries({fields}).forEach(([name, text]) => {form}[name].value = text)"));
        browser.script(&format!("window.isOld = true; {form}.querySelector('button').click()"));
        let loaded = || browser.script("return !window.isOld && document.readyState") == "complete";
        dimout_tests::eventually("the page comes back", loaded);
        assert_eq!(lines(&team.json("ledger revenue")["entries"], &["state"]), [state]);
    };
    submit("Decide", json!({"choice": "hold", "reason": "after the audit"}), "held");
    submit("Decide", json!({"choice": "ship-right", "reason": "audit done"}), "accepted");
    browser.assert_shows(&["ship-right", "finance"]);
    submit("Withdraw", json!({"reason": "not the old job's fault"}), "open");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn a_wave_stands_for_its_jobs() {
    let team = Team::new();
    for job in ["stock", "junk", "other"] {
        team.run(&format!("run --job {job} -- true")).ok();
    }
    team.run("waves add first revenue stock junk").ok();
    team.run("disposition junk delete --reason unread").ok();
    team.run("shadow start other --replacement flow/other").ok();
    team.run(START).ok();
    assert!(team.run("shadow start first --key code").failed().contains("stock has no replacement"));
    team.run("disposition stock rebuild --replacement flow/stock --reason needed").ok();
    assert_eq!(lines(&team.json("shadow start first --key code")["runs"], &["job"]), ["revenue", "stock"]);
    let rules = |job| lines(&team.json(&format!("shadow show {job}"))["terms"], &["terms/rules/0", "terms/last_day"]);
    assert_eq!([rules("revenue"), rules("stock")], [["--key=id "], ["--key=code "]]);
    assert_eq!(lines(&team.json("ledger wave:first")["ledgers"], &["job"]), ["revenue", "stock"]);
    team.run("shadow stop first --reason postponed").ok();
    assert_eq!((&*rules("stock")[1], rules("other").len()), ("--key=code 2027-03-01", 1));
}
