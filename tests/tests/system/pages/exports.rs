//! The exports, as the tools that they are for read them.

use std::fs;
use std::process::Command;

use dimout_tests::{Browser, Coordinator, crate_file, dimout, npm_file, python, run};
use serde_json::{Value, json};

/// Each of its parts means something to HTML, Graphviz, Mermaid or Markdown.
const ODD: &str = r#"/srv/<img src=x>"]; a -> b &amp; \N #35; _i_ `c` fa:fa-user $$x$$ direction TB end.csv"#;

fn crontab() -> String {
    format!(
        "0 1 * * * etl sort '{ODD}' > /srv/out/a.csv\n0 2 * * * bi sort /srv/out/a.csv > /srv/out/b.csv\n\
         0 3 * * * etl psql -h db01 -d dwh -c 'INSERT INTO sales.totals SELECT * FROM sales.orders'\n\
         0 4 * * * etl curl -o /srv/in/rates.csv https://rates.example.com/daily.csv\n"
    )
}

fn estate() -> Coordinator {
    let coordinator = Coordinator::start(&[]);
    let file = coordinator.data().with_file_name("crontab");
    fs::write(&file, crontab()).unwrap();
    coordinator.run(&["import", file.to_str().unwrap(), "--host", "etl01"]).ok();
    coordinator
}

#[test]
fn graphviz_and_mermaid_draw_every_edge_and_keep_names_as_text() {
    let coordinator = estate();
    let (file, browser) = (coordinator.data().with_file_name("graph.gv"), Browser::start());
    browser.open("about:blank");
    let mermaid = fs::read_to_string(npm_file("mermaid@11.17.2", "dist/mermaid.min.js")).unwrap();
    browser.dev_tools("Runtime.evaluate", json!({ "expression": mermaid }));
    for (around, edges) in [(&[][..], 8), (&["/srv/out/a.csv"], 4), (&["/srv/out/a.csv", "--depth", "1"], 2)] {
        let export = |format| coordinator.run(&[&["export", format], around].concat()).ok();
        let shows_odd = json!([edges, edges > 2, 0]);
        let read_back = |svg: &str, edge: &str| {
            browser.script(&format!(
                "return Promise.resolve({svg}).then(svg => {{ document.body.innerHTML = svg; const count = it => document.querySelectorAll(it).length;
                   return [count('{edge}'), document.body.textContent.replaceAll('\\u2060', '').includes({}), count('img, em, i, code')] }})",
                json!(ODD)
            ))
        };
        fs::write(&file, export("graphviz")).unwrap();
        let svg = run(Command::new("dot").arg("-Tsvg").arg(&file)).ok();
        assert_eq!(read_back(&json!(svg).to_string(), "g.edge"), shows_odd, "{}", export("graphviz"));
        let drawn = format!("mermaid.render('graph', {}).then(it => it.svg)", json!(export("mermaid")));
        assert_eq!(read_back(&drawn, ".flowchart-link"), shows_odd, "{}", export("mermaid"));
    }
    let as_json = coordinator.json(&["export", "mermaid"])["text"].take();
    assert_eq!(as_json.as_str().unwrap().trim_end(), coordinator.run(&["export", "mermaid"]).ok());
}

#[test]
fn open_lineage_events_pass_its_schema() {
    // OpenLineage's own packages leave the schema out. This one has it word for word, from release 1.50.0.
    let schema = crate_file("datafusion-openlineage@0.0.12", "tests/schemas/openlineage/OpenLineage.json");
    let coordinator = estate();
    let (lines, file) = (coordinator.run(&["export", "openlineage"]).ok(), coordinator.data().with_file_name("events"));
    let check = "import json, sys; from jsonschema import Draft202012Validator as V
schema = V(json.load(open(sys.argv[1])), format_checker=V.FORMAT_CHECKER)
for line in open(sys.argv[2]): schema.validate(json.loads(line))";
    let validate = |text: &str| {
        fs::write(&file, text).unwrap();
        run(python(&["jsonschema==4.25.1", "rfc3339-validator==0.1.4", "rfc3986-validator==0.1.1"])
            .args(["-c", check])
            .arg(&schema)
            .arg(&file))
    };
    validate(&lines).ok();
    validate(&lines.replace("urn:dimout:", "no URI ")).failed();

    let events: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let named = |list: &Value| {
        list.as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", it["namespace"].as_str().unwrap(), it["name"].as_str().unwrap()))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut flows: Vec<_> =
        events.iter().map(|event| format!("{} → {}", named(&event["inputs"]), named(&event["outputs"]))).collect();
    flows.sort();
    assert_eq!(
        flows,
        [
            "db://db01 dwh.sales.orders → db://db01 dwh.sales.totals",
            &format!("file://etl01 {ODD} → file://etl01 /srv/out/a.csv"),
            "file://etl01 /srv/out/a.csv → file://etl01 /srv/out/b.csv",
            "https://rates.example.com daily.csv → file://etl01 /srv/in/rates.csv",
        ]
    );
    let names: std::collections::BTreeSet<_> = events.iter().map(|event| event["job"]["name"].to_string()).collect();
    assert_eq!(names.len(), 4, "two jobs called sort stay two");
}

#[test]
fn a_scan_writes_its_report_over_nothing_but_a_report() {
    let folder = tempfile::tempdir().unwrap();
    let [input, report] = ["crontab", "report.html"].map(|name| folder.path().join(name).display().to_string());
    fs::write(&input, crontab()).unwrap();
    assert!(dimout(&["scan", "--report", &input, &input]).failed().contains("is not a report"));
    assert_eq!(fs::read_to_string(&input).unwrap(), crontab());
    for _ in 0..2 {
        assert_eq!(
            dimout(&["scan", &input, "--report", &report, "--json"]).json()["jobs"].as_array().unwrap().len(),
            4
        );
    }
    let browser = Browser::start();
    browser.open(&format!("file://{report}"));
    browser.assert_shows(&["Scan report", "4 jobs", "Dependencies", ODD]);
    assert_eq!(browser.script("return document.querySelectorAll('a, script, [src]').length"), 0);
    assert_eq!(browser.errors(), json!([]));
}
