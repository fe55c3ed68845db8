//! Every page, found by following links: no console error, no serious finding of axe-core, and nothing wider than a phone.

use std::collections::{BTreeSet, VecDeque};

use dimout_tests::{Axe, Browser};
use serde_json::json;

use super::scene::Scene;

/// Another test sees to it that this table has every route.
const ROLES: &str = include_str!("../../../../coordinator/tests/coordinator/roles.rs");

/// No pages: one is for Prometheus, and a form leads to the other.
const UNLINKED: [&str; 2] = ["/metrics", "/audit-pack/file"];

fn routes() -> Vec<&'static str> {
    let rows = ROLES.lines().filter_map(|line| line.trim().strip_prefix("(\"GET ")?.split_once("\", "));
    rows.filter(|(_, who)| ["Viewer", "Operator", "Admin"].iter().any(|role| who.starts_with(role)))
        .map(|(route, _)| route)
        .filter(|route| !UNLINKED.contains(route))
        .collect()
}

fn route_of(link: &str) -> &'static str {
    let parts: Vec<_> = link.split('?').next().unwrap().split('/').collect();
    let fits = |route: &&str| {
        route.split('/').count() == parts.len()
            && route.split('/').zip(&parts).all(|(its, part)| its == *part || its.starts_with('{'))
    };
    routes()
        .into_iter()
        .filter(fits)
        .min_by_key(|route| route.matches('{').count())
        .unwrap_or_else(|| panic!("{link} leads nowhere"))
}

pub fn faults(browser: &Browser, name: &str) -> Vec<String> {
    browser.screenshot(name);
    browser.script("document.querySelectorAll('details').forEach(it => it.open = true)");
    let mut faults = browser.axe_findings(&[]);
    faults.extend((!browser.fits_the_window()).then(|| "it is wider than the window".into()));
    faults.extend(
        (browser.script("return document.querySelector('img')") != json!(null)).then(|| "a name became markup".into()),
    );
    browser.be_dark(true);
    browser.be_phone(true);
    faults.extend(browser.axe_findings(&["color-contrast"]));
    faults.extend((!browser.fits_the_window()).then(|| "it is wider than a phone".into()));
    browser.screenshot(&format!("phone {name}"));
    browser.be_dark(false);
    browser.be_phone(false);
    faults.extend(browser.errors().as_array().unwrap().iter().map(ToString::to_string));
    faults.into_iter().map(|fault| format!("{name}: {fault}")).collect()
}

#[test]
fn every_page_is_sound() {
    let axe = Axe::fetch();
    let scene = Scene::new().midway();
    let browser = scene.signed_in();
    browser.add_axe(&axe);
    browser.be_phone(false);
    let (job, dataset) = (scene.id("revenue.sh"), scene.id("sales.orders"));
    // Those with the most to show go first, and so stand for their routes.
    let first = ["jobs", "graph", "impact", "plan/jobs"].map(|page| format!("/{page}/{job}"));
    let mut waiting: VecDeque<_> =
        [format!("/datasets/{dataset}"), "/".into(), "/search?for=re".into()].into_iter().chain(first).collect();
    let (mut seen, mut all_faults) = (BTreeSet::new(), Vec::new());
    while let Some(link) = waiting.pop_front() {
        let part = link.split(['?', '&']).find(|field| field.starts_with("show=")).unwrap_or_default().to_owned();
        if link.contains("export=")
            || UNLINKED.iter().any(|route| link.starts_with(route))
            || !seen.insert((route_of(&link), part.clone()))
        {
            continue;
        }
        let asked =
            format!("return fetch({}).then(it => [it.status, it.headers.has('content-disposition')])", json!(link));
        let answer = browser.script(&asked);
        assert_eq!(answer[0], 200, "{link}");
        if answer[1] == false {
            browser.open(&scene.url(&link));
            let links = browser.script("return [...document.querySelectorAll('a[href^=\"/\"]')].map(it => it.getAttribute('href').split('#')[0])");
            waiting.extend(serde_json::from_value::<Vec<String>>(links).unwrap());
            all_faults.extend(faults(&browser, &format!("page{}{part}", route_of(&link))));
        }
    }
    let id = scene.coordinator.json(&["brownout", "list"])["brownouts"][0]["id"].take();
    browser.open(scene.coordinator.json(&["brownout", "show", id.as_str().unwrap()])["reply_link"].as_str().unwrap());
    all_faults.extend(faults(&browser, "reply"));
    let report = scene.coordinator.data().with_file_name("report.html");
    scene.coordinator.run(&["report", report.to_str().unwrap()]).ok();
    browser.open(&format!("file://{}", report.display()));
    browser.assert_shows(&[
        "Where it stands",
        "Dependencies",
        "Readiness to cut over",
        "Rehearsals",
        "Brownouts",
        "finance",
    ]);
    assert_eq!(browser.script("return document.querySelectorAll('a, script, form, [src]').length"), 0);
    all_faults.extend(faults(&browser, "report"));

    let unreached = routes().into_iter().filter(|route| seen.iter().all(|(seen, _)| seen != route));
    all_faults.extend(unreached.map(|route| format!("no link leads to {route}")));
    assert!(all_faults.is_empty(), "{}", all_faults.join("\n"));
}
