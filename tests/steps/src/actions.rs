use dimout_tests::eventually;

use super::*;

#[test]
fn an_agent_without_root_runs_actions_once_and_undoes_what_is_owed_in_reverse() {
    let scene = Scene::new("etl", |_| ALLOW.into());
    for name in ["a", "b", "undo-a", "undo-b", "undo-c"] {
        scene.action(name, "date +%s%3N; echo $DIMOUT_RUN >&2");
    }
    scene.action("c", "echo no room; exit 3");
    let session = scene.open(false);
    let a = session.done(action("a", "undo-a"));
    let (at, run) = a.output.split_once('\n').unwrap();
    assert!((a.started.unwrap()..=a.ended.unwrap() + 1).contains(&at.parse().unwrap()) && run == "rehearsal", "{a:?}");
    session.order(&a.id, action("a", "undo-a"), MINUTE);
    let b = session.done(action("b", "undo-b"));
    let [c] = session.expect([(action("c", "undo-c"), "failed", "c failed")]);
    assert_eq!((c.exit_status, &*c.output, c.changed), (Some(3), "no room", true));
    session.done(Kind::Undo(b.id.clone()));
    session.expect([(Kind::Undo(b.id), "done", "nothing to undo")]);

    session.release("undone");
    assert_eq!(scene.diary(), "a b c undo-b undo-c undo-a");
    let words = scene.store(async |db| steps::words(db, session.id).await);
    let own: Vec<_> = words.iter().filter(|word| word.id.contains('.')).map(|word| &word.undoes).collect();
    assert_eq!(own, [&c.id, &a.id]);
    session.expect([(action("a", ""), "failed", "it never began")]);
}

#[test]
fn a_timeout_or_an_abort_ends_the_whole_group_and_a_step_that_is_done_leaves_its_daemon() {
    let scene = Scene::plain();
    scene.action("stubborn", "(trap '' TERM; exec sleep 600) & echo $! > /tmp/stubborn; wait");
    scene.action("slow", "sleep 600 & echo $! > /tmp/slow; wait");
    scene.action("daemon", "sleep 600 & echo $! > /tmp/daemon");
    let session = scene.open(false);
    session.order("late", action("stubborn", ""), 3000);
    session.order("unwanted", action("slow", ""), HOUR);
    session.done(action("daemon", ""));
    eventually("it runs", || scene.host.path("/tmp/slow").exists());
    scene.store(async |db| steps::abort(db, session.id, "unwanted").await);
    let [late, unwanted] = ["late", "unwanted"].map(|id| session.last_word(id));
    assert!(
        late.timed_out && late.state == "failed" && late.ended.unwrap() - late.started.unwrap() >= 3000,
        "{late:?}"
    );
    assert!(!unwanted.timed_out && unwanted.summary.contains("called off"), "{unwanted:?}");
    eventually("they are gone", || !["/tmp/stubborn", "/tmp/slow"].iter().any(|pid| is_alive(&scene.host.read(pid))));
    session.release("undone");
    assert!(is_alive(&scene.host.read("/tmp/daemon")));
}

#[test]
fn a_host_says_beforehand_what_it_would_refuse_and_runs_no_code_but_that_which_was_checked() {
    let scene = Scene::new("root", |host| {
        host.write("/etc/cron.d/jobs", "1 2 * * * etl /opt/other.py\n");
        ALLOW.into()
    });
    ["to-old", "to-new", "open"].iter().for_each(|name| scene.action(name, ""));
    scene.host.sh("chmod 777 /etc/dimout/actions/open").ok();
    assert_eq!(scene.ask(action("to-olt", "to-new")).hint, "did you mean to-old?");
    for (kind, why) in [
        (action("to-old", "gone"), "there is no action"),
        (action("../../../bin/true", ""), "not the name of an action"),
        (action("open", ""), "only root can change"),
        (Kind::Run(job("etl", "/opt/other.py")), "does not cover other.py"),
        (Kind::Pause(job("etl", "/opt/other.py")), "does not cover other.py"),
        (Kind::Resume(job("etl", "/opt/gone.sh")), "no longer has that job"),
    ] {
        assert!(scene.ask(kind).refusal.contains(why), "{why}");
    }
    let digest = scene.ask(action("to-old", "to-new")).digest;
    assert_eq!((digest.len(), &scene.ask(action("to-new", "to-old")).digest), (64, &digest));

    scene.action("to-new", "true");
    let session = scene.open(false);
    let work = Some(Work { kind: Some(action("to-old", "to-new")) });
    let order = Order { id: "old".into(), work, timeout: MINUTE, digest, abort: false };
    scene.store(async |db| steps::order(db, session.id, &order).await);
    let word = session.last_word("old");
    assert!(word.summary.contains("has changed") && word.started.is_none() && !word.changed, "{word:?}");
    session.expect([(action("open", ""), "failed", "only root can change")]);
    session.release("undone");
    assert_eq!(scene.diary(), "");
}

#[test]
fn secrets_are_in_no_word_and_nowhere_in_the_agents_folder() {
    let scene = Scene::new("root", |host| {
        host.write("/etc/cron.d/jobs", "REGION=cronsecret\n1 2 * * * etl /opt/a.sh --password linesecret\n");
        host.write(
            "/opt/a.sh",
            "#!/bin/sh\nset -x\nDB_PASS=scriptsecret\necho \"rows: 12, $REGION, $2 and $DB_PASS\"\n",
        );
        host.write("/etc/bi.pw", "filesecret\n");
        ALLOW.into()
    });
    scene.action("talk", "seq 200000; x=$(cat /etc/bi.pw); echo \"$x\"; echo mysql://bi:urlsecret@db01/dwh; echo end");
    let session = scene.open(false);
    let run = Kind::Run(job("etl", "/opt/a.sh --password linesecret"));
    let [ran, talked] = session.expect([(run, "done", ""), (action("talk", ""), "done", "")]);
    assert!(ran.output.ends_with("rows: 12, ***, *** and ***"), "{}", ran.output);
    assert!(talked.output.ends_with("200000\n***\nmysql://bi:***@db01/dwh\nend") && talked.output.len() < 5000);
    assert!(!format!("{ran:?}{talked:?}").contains("secret"));
    let found = scene.host.sh(&format!("grep -rlE '(cron|line|script|file|url)secret' {}", Agent::STATE));
    assert_eq!(found.stdout, "");
}
