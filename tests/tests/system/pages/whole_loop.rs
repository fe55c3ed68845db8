//! One migration from end to end: the pages of each of the demo's stages, and then each everyday act.

use dimout_tests::{Axe, Browser, Demo, Estate, eventually};
use jiff::{Timestamp, ToSpan};
use nix::sys::signal::Signal;
use serde_json::json;

use super::every_page::faults;

const JOB: &str = "daily_margin.sh";

/// For each stage: what the pages that it links to show, in their order, and further pages with what they show.
type Stage = (&'static [&'static str], &'static [(&'static str, &'static str)]);

const STAGES: [Stage; 6] = [
    (&["board_pack.xlsx", "finance.rebates"], &[("/", "3 of 3 hosts"), ("/jobs/JOB", "undocumented")]),
    (&["treasury"], &[("/brownouts", "aborted")]),
    (&["a join drops the region"], &[("/shadows", "airflow/margin")]),
    (&["is expired", "it shows the old figures"], &[("/rehearsals", "passed"), ("/cutovers/JOB", "15 of 17")]),
    (&["Cut over"], &[("/cutovers", JOB)]),
    (&["reopened"], &[("/decommission", JOB), ("/", "12")]),
];

/// Checks the page that is open.
#[track_caller]
fn inspect(browser: &Browser, name: &str, phrase: &str) {
    eventually(&format!("{name} shows {phrase}"), || browser.text().contains(phrase));
    browser.assert_shows(&["This is a demo."]);
    assert_eq!(faults(browser, &format!("loop {name}")), [""; 0]);
}

#[test]
fn a_person_follows_the_demo_and_then_does_each_everyday_act() {
    let axe = Axe::fetch();
    let estate = Estate::new();
    let host = estate.host("laptop");
    let mut demo = Demo::start(&host, "etl", "");
    demo.share_network();
    let (browser, sign_in) = (Browser::start(), demo.links().remove(0));
    let site = sign_in.split("/sign-in/").next().unwrap();
    browser.add_axe(&axe);
    browser.be_phone(false);
    browser.open(&sign_in);

    let (job, mut visited) = (demo.json(&["show", JOB])["job"]["id"].take(), 1);
    for (stage, (linked, further)) in STAGES.into_iter().enumerate() {
        let links = demo.links().split_off(visited);
        assert_eq!(links.len(), linked.len(), "{links:?}");
        visited += links.len();
        let further = further
            .iter()
            .map(|(path, phrase)| (site.to_owned() + &path.replace("JOB", job.as_str().unwrap()), phrase));
        for (page, (link, phrase)) in links.into_iter().zip(linked).chain(further).enumerate() {
            browser.open(&link);
            inspect(&browser, &format!("{stage} {page}"), phrase);
        }
        demo.next_stage();
    }

    let [differences, runbook, checklist, _] = &demo.links()[visited..] else { panic!("{:?}", demo.links()) };
    browser.open(&format!("{site}/datasets"));
    browser.follow("/srv/out/shipments.csv");
    browser.click("//summary[. = 'Change facts']");
    browser.click("//select[@name = 'critical']/option[. = 'no']");
    browser.follow("Save");
    assert_eq!(demo.json(&["show", "/srv/out/shipments.csv"])["dataset"]["facts"]["critical"], "no");

    browser.follow("Plan a brownout");
    let at = (Timestamp::now() + 48.hours()).strftime("%FT%H:%M").to_string();
    // What a date field takes from the keyboard depends on the locale.
    browser.script(&format!("document.querySelector('[name=at]').value = '{at}'"));
    browser.fill("announced", "at the stand-up");
    browser.follow("Preview");
    browser.follow("Schedule this plan");
    inspect(&browser, "brownout", "scheduled");
    browser.follow("Call it off");
    assert_eq!(demo.json(&["brownout", "list", "/srv/out/shipments.csv"])["brownouts"][0]["state"], "cancelled");

    let unsettled = || demo.json(&["shadow", "show", "stock_levels.py"])["summary"]["unsettled"].as_u64().unwrap();
    let before = unsettled();
    browser.open(differences);
    browser.click("//summary[. = 'Explain']");
    browser.click("//details[@open]//option[. = 'rounding']");
    browser.fill("reason", "half to even");
    browser.follow("Save");
    inspect(&browser, "classified", "half to even");
    assert_eq!(unsettled(), before - 1);

    browser.open(runbook);
    browser.follow("Rehearse now");
    inspect(&browser, "manual step", "Tick off");
    browser.follow("Tick off");
    eventually("the rehearsal passes", || {
        demo.json(&["rehearsal", "list", "stock_levels.py"])["rehearsals"][0]["passed"] == true
    });

    browser.open(checklist);
    browser.follow("the contract with the printers");
    browser.fill("text", "their letter of March");
    browser.follow("Attest");
    inspect(&browser, "attested", "their letter of March");
    assert_eq!(demo.json(&["decommission", "item", "the contract with the printers"])["item"]["state"], "attested");

    assert_eq!(browser.errors(), json!([]));
    browser.open(&format!("{site}/no-such-page"));
    browser.assert_shows(&["This is a demo."]);
    demo.process.signal(Signal::SIGINT);
    assert_eq!((demo.process.wait(), demo.traces()), (Some(0), Vec::new()));
}
