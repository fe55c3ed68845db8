//! `dimout plan` and `dimout cost` against the method's worked figures, and the plan from end to end.

use std::fs;

use dimout_tests::{Browser, Coordinator, dimout};
use serde_json::{Value, json};

const SHEET: &str = "Job;Kind;Consumers;Critical;Owner;Tests;Undocumented;Lines;Domain;Reads;Writes\n\
                     load.sh;cron;6;Y;none;N;2;80;Sales;;orders\n\
                     close.xlsx;spreadsheet;3;Y;finance;N;4;;Finance;orders;\n";

fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&dimout(&[arguments, &["--json"]].concat()).ok()).unwrap()
}

fn scores(plan: &Value) -> Value {
    let of = |job: &Value| json!(["name", "reach", "risk", "difficulty", "value"].map(|key| &job[key]));
    plan["jobs"].as_array().unwrap().iter().map(of).collect()
}

#[test]
#[ignore = "reads ../shared"]
fn corpus_estate_gives_the_published_scores() {
    let estate = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/examples/estate.csv");
    let published = json!([
        ["vendor_sftp_pull.sh", 18.0, 12.0, 3.8, 56.8],
        ["nightly_revenue.sh", 24.0, 14.0, 6.9, 48.7],
        ["informatica_wf_inventory", 14.0, 25.0, 17.0, 20.6],
        ["finance_close.xlsx", 12.0, 11.0, 7.0, 18.9],
        ["sp_load_orders", 20.0, 18.0, 21.7, 16.6],
        ["hourly_stock_sync.py", 6.0, 2.0, 4.6, 2.6],
    ]);
    assert_eq!(scores(&json(&["plan", "--from", estate])), published);
}

#[test]
fn cost_gives_the_worked_figures() {
    let command = "cost --planned-days 60 --actual-days 147 --compute 59.80 --engineering 96 --saving 23.40";
    let cost = json(&command.split(' ').collect::<Vec<_>>());
    let keys = ["planned", "actual", "actual_compute", "actual_engineering", "overrun", "times_plan", "repay_days"];
    assert_eq!(
        json!(keys.map(|key| &cost[key])),
        json!(["9348.00", "22902.60", "8790.60", "14112.00", "13554.60", "2.45", 579])
    );
}

#[test]
fn a_sheet_becomes_a_plan_on_the_command_line_and_the_pages() {
    let (coordinator, folder) = (Coordinator::start(&[]), tempfile::tempdir().unwrap());
    let [sheet, book] = ["jobs.csv", "jobs.xlsx"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    fs::write(&sheet, SHEET).unwrap();
    let browser = Browser::start();
    browser.open(coordinator.json(&["link"])["url"].as_str().unwrap());
    browser.follow("Plan");
    browser.follow("Sheet");
    browser.script(&format!(
        "const files = new DataTransfer(); files.items.add(new File([{}], 'jobs.csv'));
         document.querySelector('[name=file]').files = files.files",
        json!(SHEET)
    ));
    browser.follow("Preview");
    browser.assert_shows(&["Jobs to add: 2", "Nothing is changed yet"]);
    browser.follow("Apply");
    browser.assert_shows(&["Jobs added: 2"]);

    let expected = json!([["load.sh", 18.0, 12.0, 3.8, 56.8], ["close.xlsx", 12.0, 11.0, 7.0, 18.9]]);
    coordinator.run(&["sheet", "export", &book]).ok();
    assert!(coordinator.run(&["sheet", "export", &book]).failed().contains("is there already"));
    for plan in [json(&["plan", "--from", &sheet]), json(&["plan", "--from", &book]), coordinator.json(&["plan"])] {
        assert_eq!(scores(&plan), expected);
    }
    assert_eq!(coordinator.json(&["sheet", "import", &book, "--apply"])["changes"], json!([]));

    browser.follow("Waves");
    browser.follow("Propose waves from domains and dependencies");
    browser.follow("Adopt");
    browser.click("//a[contains(., 'bridges')]");
    browser.assert_shows(&["Finance", "old-to-new"]);
    browser.follow("Waves");
    assert!(coordinator.run(&["stage", "sales", "shadowing"]).failed().contains("it has no disposition"));
    coordinator.run(&["disposition", "sales", "rebuild", "--into", "dbt/orders", "--reason", "fragile"]).ok();
    browser.follow("load.sh");
    browser.assert_shows(&["18 = 6 consumers × 2 + 6 (critical)", "rebuild: fragile"]);
    browser.follow("Move");
    browser.assert_shows(&["ready rests on evidence"]);
    assert_eq!(coordinator.json(&["stage", "load.sh"])["jobs"][0]["stage"], "shadowing");
}
