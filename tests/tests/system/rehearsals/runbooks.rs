//! What is refused before anything runs, what makes a pass stale, and runbooks of copies and waves.

use dimout_tests::{eventually, until};
use serde_json::json;

use super::{HEAD, JOB, Rehearsing, Scene, action, lines, ran};

#[test]
fn a_bad_runbook_is_refused_with_its_line_before_anything_runs() {
    let (scene, good) = (Scene::new(), Scene::two_steps());
    for (from, to, why) in [
        ("undo = 'b-new'", "udno = 'b-new'", ":12: unknown key `udno`"),
        ("undo = 'b-new'", "", ":9: the step \"b\" changes something and has no undo"),
        ("undo = 'b-new'", "undo = 'b-new'\ntimeout = 'soon'", ":13: \"soon\" is not a length of time"),
        ("undo = 'b-new'", "undo = 'b-new'\nwithin = '1h'", ":13: a step of the kind action takes no within"),
        ("undo = 'b-new'", "undo = 'b-new'\nafter = ['z']", ":13: no step is called \"z\""),
        (
            "undo = 'a-new'",
            "undo = 'a-new'\nafter = 'b'",
            ":8: these steps form a cycle: \"a\" is after \"b\" is after \"a\"",
        ),
        ("'etl01'\naction = 'b", "'etl99'\naction = 'b", ":10: no host is called \"etl99\""),
        ("'b-old'", "'b-older'", ":11: etl01: there is no action"),
        ("'b-new'", "'../../../bin/true'", ":11: etl01:"),
        ("action = 'b-old'", "builtin = 'restart'", ":11: there is no built-in \"restart\""),
        ("action = 'b-old'", "action = 'b-old'\nmanual = true", ":9: a step has exactly one of"),
        ("name = 'b'", "name = 'A'", ":9: two steps are called"),
        ("name = 'b'", "name = 'b", ":9: "),
        ("'revenue.sh'", "'nothing.sh'", ":1: no job or wave is called"),
    ] {
        scene.assert_refused(&good.replace(from, to), &format!("runbook.toml{why}"));
    }
    let run = format!("{good}[[step]]\nname = 'run'\nbuiltin = 'run'\n");
    scene.assert_refused(&run, ":14: dimout does not run revenue.sh: it is not recorded as safe");
    scene.dimout.run(&["set", JOB, "rerunnable=yes"]).ok();
    scene.host.write("/etc/cron.d/new", "0 3 * * * etl /opt/etl/new.sh\n");
    scene.host.write("/opt/etl/new.sh", "#!/bin/sh\ndate > /srv/out/revenue.csv\n");
    eventually("the replacement is listed", || scene.dimout.inventory().job("new.sh")["writes"][0].is_string());
    scene.dimout.run(&["stage", JOB, "--replacement", "new.sh"]).ok();
    scene.assert_refused(&run, "it shares a target with its replacement");
    scene.host.append("/opt/etl/revenue.sh", "mail -s revenue close@example.com < /srv/out/revenue.csv\n");
    eventually("it is seen to mail", || scene.dimout.inventory().job(JOB)["sends_outward"] == true);
    scene.assert_refused(&run, "it sends something outward");
    assert_eq!(ran(&scene.host), [""; 0]);
    assert_eq!(scene.dimout.json(&["rehearsal", "runbooks"])["runbooks"], json!([]));
}

#[test]
fn a_pass_does_not_count_while_its_host_is_away() {
    let mut scene = Scene::new();
    assert_eq!(scene.rehearse(&Scene::two_steps())["passed"], true);
    let stale = |scene: &Scene| scene.dimout.json(&["rehearsal", "show", JOB])["stale"].clone();
    scene.agent.process.kill();
    until("the pass is stale", || {
        scene.estate.clock.advance("4m");
        Some(stale(&scene)).filter(|why| *why == json!(["the host etl01 is away"])).ok_or("it is not")
    });
    scene.agent.restart();
    scene.dimout.wait_for_hosts();
    assert_eq!(stale(&scene), json!([]));
}

#[test]
fn a_pass_goes_stale_when_what_it_rests_on_changes() {
    let (scene, runbook) =
        (Scene::new(), Scene::two_steps() + "covers = 'finance'\n[[step]]\nname = 'job'\nbuiltin = 'resume'\n");
    let stale = || {
        scene.dimout.json(&["readiness", JOB]);
        scene.dimout.json(&["rehearsal", "runbooks"])["runbooks"][0]["stale"].to_string()
    };
    let goes_stale = |why: &str| {
        until(why, || Some(stale()).filter(|stale| stale.contains(why)).ok_or_else(stale));
        assert_eq!(scene.rehearse(&runbook)["passed"], true);
        assert_eq!(stale(), "[]");
    };
    assert_eq!(scene.rehearse(&runbook)["passed"], true);
    scene.dimout.run(&["rehearsal", "save", &scene.dimout.file(&format!("# only a comment\n{runbook}"))]).ok();
    scene.estate.clock.advance("29d");
    scene.dimout.wait_for_hosts();
    assert_eq!(stale(), "[]");
    scene.estate.clock.advance("2d");
    scene.dimout.wait_for_hosts();
    goes_stale("more than 30d old");
    scene.dimout.run(&["rehearsal", "save", &scene.dimout.file(&runbook.replace("1h", "2h"))]).ok();
    goes_stale("the runbook has changed");
    scene.host.append("/etc/dimout/actions/b-new", "true\n");
    goes_stale("the action b-old or b-new on etl01 has changed");
    scene.host.sh("sed -i s/day/Day/ /opt/etl/revenue.sh").ok();
    goes_stale("the code of revenue.sh on etl01 has changed");
    scene.host.sh("sed -i s/^30/45/ /etc/cron.d/revenue").ok();
    goes_stale("the job revenue.sh has changed");
    scene.dimout.wait_for_coverage(&["/srv/out/revenue.csv"]);
    scene.host.sh_as("finance", "cat /srv/out/revenue.csv").ok();
    goes_stale("there is a new consumer, finance@etl01");
    scene.host.write("/srv/fail-a-new", "");
    assert_eq!(scene.rehearse(&runbook)["state"], "failed");
    assert!(stale().contains("failed"));
    scene.host.sh("mv /srv/fail-a-new /srv/fail-a-old").ok();
    assert_eq!(scene.rehearse(&runbook)["state"], "stuck");
    assert!(stale().contains("is stuck"));
}

#[test]
fn a_copy_is_labelled_and_counts_only_by_the_setting() {
    let scene = Scene::new();
    scene.dimout.run(&["rehearsal", "save", &scene.dimout.file(&[HEAD, &action("a", "etl01")].concat())]).ok();
    let head = format!("{HEAD}copy = 'staging'\n");
    scene.assert_refused(&format!("{head}[[step]]\nname = 'job'\nbuiltin = 'resume'\n"), "must not resume the real");
    let run = scene.rehearse(&(head + &action("b", "etl01")));
    assert!(
        run["passed"] == true && run["copy"] == "staging" && run["stale"].to_string().contains("copies_count"),
        "{run:#}"
    );
    let score = || scene.dimout.json(&["readiness", JOB])["score"].as_u64().unwrap();
    let without = score();
    scene.dimout.run(&["settings", "copies_count=yes"]).ok();
    assert_eq!(score(), without + 3);

    scene.host.write("/srv/ran", "");
    scene.dimout.cut_over(JOB);
    scene.dimout.run(&["rollback", JOB]).ok();
    assert_eq!(ran(&scene.host), ["a-old"]);
}

#[test]
fn a_wave_runs_its_runbooks_side_by_side_and_a_draft_runs_as_it_is() {
    let scene = Scene::new();
    scene.host.write("/etc/cron.d/stock", "0 4 * * * etl /opt/etl/stock.sh\n");
    scene.host.write("/opt/etl/stock.sh", "#!/bin/sh\ndate > /srv/out/stock.csv\n");
    eventually("it is listed", || scene.dimout.inventory().job("stock.sh").is_object());
    scene.dimout.run(&["waves", "add", "money", JOB, "stock.sh"]).ok();
    scene.dimout.run(&["rehearsal", "save", &scene.dimout.file(&[HEAD, &action("a", "etl01")].concat())]).ok();
    assert_eq!(scene.dimout.refusal(&["rehearsal", "run", "money"])["message"], "stock.sh has no runbook");
    let stock = HEAD.replace(JOB, "stock.sh") + &action("b", "etl01");
    scene.dimout.run(&["rehearsal", "save", &scene.dimout.file(&stock)]).ok();
    scene.host.write("/srv/gate-a-old", "");
    let id = scene.dimout.json(&["rehearsal", "run", "money", "--no-wait"])["id"].as_str().unwrap().to_owned();
    let expected = ["revenue.sh: a running", "stock.sh: b done"];
    scene.dimout.show_when(&id, "b has overtaken a", |run| lines(&run["steps"], &["name", "outcome"]) == expected);
    scene.host.sh("rm /srv/gate-a-old").ok();
    let run = scene.dimout.state(&id, "passed");
    assert_eq!([&run["steps"][0]["critical"], &run["steps"][1]["critical"]], [true, false]);

    let id = scene.dimout.begin(&scene.dimout.run(&["rehearsal", "draft", "money"]).ok());
    for job in [JOB, "stock.sh"] {
        let step = format!("Catch {job} up");
        scene.dimout.at_step(&id, "steps", &step);
        scene.dimout.run(&["rehearsal", "tick", &id, &step]).ok();
    }
    assert_eq!(lines(&scene.dimout.state(&id, "passed")["jobs"], &["name"]), [JOB, "stock.sh"]);

    scene.dimout.run(&["rehearsal", "save", &scene.dimout.file(&stock)]).ok();
    let kept = scene.dimout.json(&["rehearsal", "runbooks", JOB])["runbooks"][0].take();
    assert!(kept["name"] == "money" && kept["stale"] == json!(["the runbook has changed"]), "{kept:#}");
    assert!(scene.dimout.refusal(&["rehearsal", "run", "money"]).to_string().contains("would run twice"));
}

#[test]
fn the_old_job_is_run_and_its_output_is_checked() {
    let scene = Scene::new();
    scene.host.write("/opt/etl/revenue.sh", "#!/bin/sh\nprintf 'id,amount\\n1,10\\n' > /srv/out/revenue.csv\n");
    scene.host.write("/srv/out/new.csv", "id,amount\n1,11\n");
    scene.host.sh("touch -d '3 hours ago' /srv/out/revenue.csv").ok();
    scene.dimout.run(&["set", JOB, "rerunnable=yes"]).ok();
    let sides = ["--old", "/srv/out/revenue.csv", "--new", "/srv/out/new.csv"];
    scene.dimout.run(&[&["shadow", "start", JOB, "--replacement", "v2", "--key", "id"][..], &sides].concat()).ok();
    let step = |kind: &str| format!("[[step]]\nname = '{kind}'\nbuiltin = '{kind}'\n");
    let checks = step("fresh") + "output = '/srv/out/revenue.csv'\nwithin = '1h'\n" + &step("reconciles");
    let outcomes = |steps: &str| lines(&scene.rehearse(&format!("{HEAD}{steps}"))["steps"], &["outcome"]);
    assert_eq!(outcomes(&checks), ["failed", "skipped"]);
    assert_eq!(outcomes(&(step("run") + &checks)), ["done", "done", "failed"]);
    scene.host.write("/srv/out/new.csv", "id,amount\n1,10\n");
    assert_eq!(scene.rehearse(&[HEAD, &step("run"), &checks].concat())["passed"], true);
    let run = scene.rehearse(&[HEAD, &checks].concat());
    assert!(run["passed"] == false && run["findings"][0]["kind"] == "only-checks", "{run:#}");
}
