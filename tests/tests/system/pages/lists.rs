//! Sorting, filtering, paging and exporting, in a small estate and in one that is cut into pages by the store.

use std::fs;

use dimout_tests::{Browser, Coordinator};
use serde_json::json;

fn estate_of(jobs: usize) -> (Coordinator, Browser) {
    let (coordinator, browser) = (Coordinator::start(&[]), Browser::start());
    let crontab = coordinator.data().with_file_name("crontab");
    let line =
        |job| format!("0 1 * * * etl /opt/job{job:04}.sh {} > /srv/out/{job}.csv\n", "< /srv/in/a.csv".repeat(job % 2));
    fs::write(&crontab, (0..jobs).map(line).collect::<String>()).unwrap();
    coordinator.run(&["import", crontab.to_str().unwrap(), "--host", "etl01"]).ok();
    coordinator.run(&["set", "job0007.sh", "owner==cmd|' /C calc'!A0"]).ok();
    browser.open(&coordinator.url);
    browser.follow("Jobs");
    (coordinator, browser)
}

fn names(browser: &Browser) -> Vec<String> {
    serde_json::from_value(
        browser.script("return [...document.querySelectorAll('tbody td:first-child')].map(it => it.innerText)"),
    )
    .unwrap()
}

fn exported(browser: &Browser) -> Vec<String> {
    let text = browser.script("return fetch(document.querySelector('a.export').href).then(it => it.text())");
    text.as_str().unwrap().lines().map(Into::into).collect()
}

#[test]
fn a_list_keeps_its_state_in_the_url_at_either_size() {
    for jobs in [120, 2100] {
        let (_coordinator, browser) = estate_of(jobs);
        assert_eq!(names(&browser).len(), 50);
        let all = exported(&browser);
        assert_eq!(all.len(), jobs + 1);
        assert!(all[8].starts_with("\"job0007.sh\"") && all[8].ends_with("\"'=cmd|' /C calc'!A0\""), "{}", all[8]);
        browser.follow("Job");
        browser.follow("Job");
        assert_eq!(names(&browser)[0], format!("job{:04}.sh", jobs - 1));
        browser.fill("search", "JOB00");
        browser.follow("Filter");
        browser.follow("Next");
        assert_eq!(browser.script("return location.search"), "?sort=-job&search=JOB00&page=2");
        browser.assert_shows(&["51 to 100 of 100"]);
        assert_eq!([&names(&browser)[0], &names(&browser)[49]], ["job0049.sh", "job0000.sh"]);
        let fitting = exported(&browser);
        assert_eq!((fitting.len(), &fitting[1][..12]), (101, "\"job0099.sh\""));

        browser.follow("Datasets");
        browser.follow("/srv/in/a.csv");
        browser.follow("Graph");
        let drawn = browser.script("return document.querySelectorAll('[data-node=job]').length").as_u64().unwrap();
        let more =
            browser.script("return document.querySelector('[data-node=vague] .title').textContent.replace(/\\D/g, '')");
        assert_eq!(
            drawn + more.as_str().unwrap().parse::<u64>().unwrap(),
            jobs as u64 / 2,
            "what is left out is counted"
        );
        assert_eq!(browser.errors(), json!([]));
    }
}
