//! The pages, in a real browser.

mod acts;
mod every_page;
mod exports;
mod lists;
mod scene;
mod whole_loop;

use dimout_tests::{Browser, Estate, eventually};

const ODD_FILE: &str = "/srv/out/<b>R&D<b>.csv";

#[test]
fn a_person_signs_in_and_follows_a_job_to_the_readers_of_its_file() {
    let estate = Estate::new();
    let (coordinator, host) = (estate.coordinator(), estate.host("etl01"));
    host.write("/etc/cron.d/revenue", "30 2 * * * etl /opt/etl/revenue.sh\n");
    host.write("/etc/cron.d/broken", "0 25 * * * etl true\n");
    host.write("/opt/etl/revenue.sh", "#!/bin/sh\nsort /srv/in/rates.csv > /srv/out/revenue.csv\n");
    host.write("/srv/in/rates.csv", "EUR,1.1\n");
    host.write(ODD_FILE, "");
    let _agent = host.agent(&coordinator, "");
    coordinator.wait_for_coverage(&["/srv/in/rates.csv", ODD_FILE]);
    host.cron_fires("02:30");
    host.sh_as("finance", "cat /srv/out/revenue.csv").ok();
    eventually("the run and the read are in", || {
        coordinator.inventory().dataset("/srv/out/revenue.csv")["verdict"] == "in-use"
            && coordinator.json(&["show", "revenue.sh"])["runs"][0]["exit_status"] == 0
    });

    let (browser, home) = (Browser::start(), format!("http://{}/", coordinator.web_address()));
    browser.open(&home);
    browser.assert_shows(&["Sign in", "dimout link"]);
    assert!(!browser.text().contains("revenue"));
    assert_ne!(browser.errors(), serde_json::json!([]), "its console tells of the refusal");

    browser.open(&coordinator.url);
    assert_eq!(browser.script("return location.href"), home, "the link's secret leaves the address bar");
    assert_eq!(browser.script("return document.cookie"), "");
    assert_ne!(browser.script("return document.styleSheets[0].cssRules.length"), 0);
    browser.assert_shows(&["1 of 1 hosts reporting", "revenue.sh etl01 etl 30 2 * * *", "/etc/cron.d/broken:1"]);
    browser.assert_shows(&[ODD_FILE]);

    browser.follow("revenue.sh");
    browser.assert_shows(&["etl on etl01", "/etc/cron.d/revenue:1", "reads /srv/in/rates.csv file its code, and seen"]);
    browser.follow("/srv/out/revenue.csv");
    browser.assert_shows(&["in-use", "finance etl01 cat", "fanotify canary read", "revenue.sh writes"]);

    browser.click("//summary[. = 'Change facts']");
    browser.fill("owner", "Finance <i>team</i>");
    browser.follow("Save");
    browser.assert_shows(&["owner Finance <i>team</i>"]);
    assert_eq!(coordinator.inventory().dataset("/srv/out/revenue.csv")["facts"]["owner"], "Finance <i>team</i>");

    browser.follow("Datasets");
    browser.fill("search", "R&D");
    browser.follow("Filter");
    assert!(!browser.text().contains("rates.csv"));
    browser.follow(ODD_FILE);
    browser.assert_shows(&[ODD_FILE, "unknown"]);

    assert_eq!(browser.errors(), serde_json::json!([]));

    browser.follow("Sign out");
    browser.open(&format!("{home}jobs"));
    assert!(!browser.text().contains("revenue"));
}
