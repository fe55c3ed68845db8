//! Steps that wait for a person or a consumer, and the pages on a phone.

use dimout_tests::{Browser, Clock, Estate, eventually};
use serde_json::json;

use super::{HEAD, JOB, Rehearsing, Scene, action, lines, ran};

const BY_HAND: &str = "[[step]]\nname = 'Finance <b>refreshes</b>'\nmanual = true\n";

/// Reads the old output, and waits until so many reads are known.
fn read_by(Scene { dimout, host, .. }: &Scene, user: &str, reads: u64) {
    host.sh_as(user, "cat /srv/out/revenue.csv").ok();
    eventually("the read is in", || {
        let consumers = dimout.inventory().dataset("/srv/out/revenue.csv")["consumers"].clone();
        consumers
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["user"] == user)
            .filter_map(|it| it["reads"].as_u64())
            .sum::<u64>()
            >= reads
    });
}

#[test]
fn only_a_read_after_the_step_counts_and_a_manual_step_is_on_the_clock() {
    let (scene, _store) = Scene::on_postgres();
    let dimout = &scene.dimout;
    dimout.wait_for_coverage(&["/srv/out/revenue.csv"]);
    let seen = "covers = 'bi'\n[[step]]\nname = 'see'\nbuiltin = 'seen'\nconsumer = 'finance'\n";
    let runbook = [&HEAD.replace("1h", "30m"), BY_HAND, seen].concat();
    let id = dimout.begin(&runbook);
    dimout.at_step(&id, "steps", "Finance <b>refreshes</b>");
    read_by(&scene, "finance", 1);
    scene.estate.clock.advance("40m");
    dimout.run(&["rehearsal", "tick", &id, "--note", "it was slow"]).ok();
    read_by(&scene, "bi", 1);
    read_by(&scene, "bi", 2);
    dimout.at_step(&id, "steps", "see");
    read_by(&scene, "finance", 2);
    let run = dimout.state(&id, "failed");
    assert_eq!(lines(&run["steps"], &["outcome"]), ["done", "done"]);
    assert!(
        run["steps"][0]["seconds"].as_f64() > Some(2400.0) && run["findings"][0]["kind"] == "over-claim",
        "{run:#}"
    );

    let id = dimout.begin(&runbook);
    dimout.at_step(&id, "steps", "Finance <b>refreshes</b>");
    scene.estate.clock.advance("61m");
    assert!(dimout.state(&id, "failed")["cause"].as_str().unwrap().contains("nobody ticked it off in 1h"));
}

#[test]
fn an_earlier_read_does_not_count_because_its_host_is_ahead_and_no_cutover_comes_between() {
    let ahead = Clock::default();
    ahead.advance("2m");
    let scene = Scene::with_host_clock(Estate::new(), &[], &ahead);
    let (dimout, wait) = (&scene.dimout, || [&ahead, &scene.estate.clock].iter().for_each(|it| it.advance("150s")));
    // Until the coordinator's clock reaches the agent's start, nothing is covered.
    wait();
    dimout.wait_for_coverage(&["/srv/out/revenue.csv"]);
    let id =
        dimout.begin(&[HEAD, BY_HAND, "[[step]]\nname = 'see'\nbuiltin = 'seen'\nconsumer = 'finance'\n"].concat());
    dimout.at_step(&id, "steps", "Finance <b>refreshes</b>");
    let terms = ["cutover", JOB, "--decommission-by", "2036-01-31", "--owner", "finance", "--override", "a test"];
    assert_eq!(dimout.refusal(&terms)["message"], "a rehearsal of revenue.sh is running");

    read_by(&scene, "finance", 1);
    dimout.run(&["rehearsal", "tick", &id]).ok();
    wait();
    (1..=2).for_each(|reads| read_by(&scene, "bi", reads));
    dimout.at_step(&id, "steps", "see");
    read_by(&scene, "finance", 2);
    wait();
    dimout.state(&id, "passed");
}

#[test]
fn a_real_rollback_sends_a_rehearsal_home_first() {
    let scene = Scene::new();
    scene.dimout.cut_over(JOB);
    let rehearsal = scene.dimout.begin(&[HEAD, &action("a", "etl01"), BY_HAND].concat());
    scene.dimout.at_step(&rehearsal, "steps", "Finance <b>refreshes</b>");
    let id = scene.dimout.json(&["rollback", JOB, "--no-wait"])["id"].as_str().unwrap().to_owned();
    scene.dimout.at_step(&id, "steps", "Finance <b>refreshes</b>");
    scene.dimout.state(&rehearsal, "aborted");
    assert_eq!(ran(&scene.host), ["a-old", "a-new", "a-old"]);
    assert_eq!(scene.dimout.json(&["rehearsal", "abort", &id])["state"], "aborted");
    assert_eq!(scene.host.read("/srv/state/a"), "new\n");
    assert_eq!(scene.dimout.json(&["stage", JOB])["jobs"][0]["stage"], "cut-over");
}

#[test]
fn a_person_ticks_off_and_aborts_from_a_phone() {
    let scene = Scene::new();
    scene.dimout.cut_over(JOB);
    let first = scene.dimout.begin(&[&Scene::two_steps(), BY_HAND].concat());
    let (browser, site) = (Browser::start(), format!("http://{}", scene.dimout.web_address()));
    let shows = |phrase: &str| eventually(phrase, || browser.text().contains(phrase));
    browser.open(&scene.dimout.url);
    browser.be_phone(true);
    browser.open(&format!("{site}/rehearsals/{first}"));
    shows("Tick off");
    browser.assert_shows(&["Finance <b>refreshes</b>", "action a-old on etl01", "now old"]);
    assert_eq!(browser.script("return document.documentElement.scrollWidth <= innerWidth && innerWidth < 500"), true);
    browser.fill("note", "from the train");
    browser.follow("Tick off");
    shows("passed");
    browser.assert_shows(&["said done: from the train"]);

    browser.follow(JOB);
    browser.follow("Rehearse now");
    shows("Tick off");
    browser.follow("Abort, and undo");
    shows("aborted");
    assert_eq!(ran(&scene.host)[4..], ["a-old", "b-old", "b-new", "a-new"]);
    browser.open(&format!("{site}/rehearsals"));
    browser.assert_shows(&["aborted", "passed", "after cutover"]);
    assert_eq!(browser.errors(), json!([]));
}
