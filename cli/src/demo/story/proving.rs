//! That the replacement is right, and that there is a way back.

use dimout_model::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::civil::Date;
use serde_json::Value;

use crate::demo::estate::Estate;
use crate::demo::guide::{Guide, list, require, text};
use crate::demo::outputs::{MARGIN, Pair};

const STEP_FOR_TREASURY: &str = r#"
[[step]]
name = "Treasury reopens its workbook"
manual = true
check = true
covers = ["treasury"]
after = ["Check that it can still sign in"]
"#;

/// The command, and its further arguments.
pub fn start_shadow(estate: &Estate, pair: &Pair) -> [String; 2] {
    let [old, new] = pair.sides.map(|side| shell_words::quote(&estate.path(side).to_string_lossy()).into_owned());
    [
        format!("shadow start {} --replacement {} --key {}", pair.job, pair.replacement, pair.columns[0]),
        format!(
            "--old {old} --new {new} --every day --from {} --reason 'both outputs were kept'",
            pair.first_day(estate)
        ),
    ]
}

pub async fn compare(guide: &Guide<'_>, pair: &Pair, days: impl IntoIterator<Item = Date>) -> Result<()> {
    let record = async |day| guide.run(&format!("reconcile --record {} --period {day}", pair.job)).await.map(drop);
    stream::iter(days).map(record).buffered(3).try_collect().await
}

pub async fn differences(guide: &mut Guide<'_>, id: &str) -> Result<()> {
    guide.begin("Differences");
    let (estate, job) = (guide.estate, MARGIN.job);
    let [start, terms] = start_shadow(estate, &MARGIN);
    guide.show(&start, &terms).await?;
    compare(guide, &MARGIN, MARGIN.days(estate)).await?;
    let ledger = guide.run(&format!("ledger {job}")).await?;
    guide.say(format!(
        "The old and new outputs of {} days have {} differences.",
        MARGIN.days(estate).count(),
        ledger["differences"]
    ));

    let bugs: Vec<_> = list(&ledger["entries"]).iter().filter(|entry| entry["pattern"]["column"] == "region").collect();
    let numbers = bugs.iter().map(|entry| entry["number"].to_string()).collect::<Vec<_>>().join(",");
    guide.show(&format!("ledger explain {job} {numbers} --kind new-bug"), "--reason 'a join drops the region'").await?;
    let days: Vec<Date> = bugs.iter().filter_map(|entry| text(&entry["period"]).parse().ok()).collect();
    days.iter().try_for_each(|day| MARGIN.write(estate, *day, false))?;
    compare(guide, &MARGIN, days).await?;
    let rounding = format!("ledger rule {job} --column margin --within 0.01 --kind rounding");
    guide.show(&rounding, "--reason 'the old job cuts off where the replacement rounds'").await?;
    let boundary = format!("ledger rule {job} --shape only-old --most-rows 2 --kind boundary");
    guide.show(&boundary, "--reason 'the day now ends at midnight UTC'").await?;
    let run = guide.run(&format!("shadow show {job}")).await?;
    require(run["summary"]["unsettled"] == 0, "every difference would be settled")?;
    guide.say("The bug is fixed and its days are compared again. The rest is accepted, each kind with its reason.");
    guide.link(&format!("/shadows/{id}"));
    Ok(())
}

pub async fn rehearsal(guide: &mut Guide<'_>) -> Result<()> {
    guide.begin("Rehearsal");
    let run = guide.show("rehearsal run margin.toml", "").await?;
    let failed = list(&run["steps"]).iter().find(|step| step["outcome"] == "failed").unwrap_or(&Value::Null);
    let uncovered = list(&run["findings"]).iter().any(|it| it["kind"] == "uncovered-consumer");
    require(text(&failed["output"]).contains("expired") && uncovered, "the first rehearsal would find two faults")?;
    guide.say(format!("The way back fails: {}, and no step looks after treasury.", text(&failed["output"]).trim()));
    guide.link(&format!("/rehearsals/{}", text(&run["id"])));

    guide.estate.write("db01/etc/margin-password", "valid\n")?;
    guide.estate.append("margin.toml", STEP_FOR_TREASURY)?;
    guide.say("The password is renewed, and the runbook gets a manual step.");
    let run = guide.show("rehearsal run margin.toml", "--no-wait").await?;
    let id = text(&run["id"]);
    let waits =
        |run: &Value| !run["ended"].is_null() || list(&run["steps"]).iter().any(|it| !list(&it["asks"]).is_empty());
    guide.until(&format!("rehearsal show {id}"), "the manual step is due", waits).await?;
    guide.show(&format!("rehearsal tick {id}"), "--note 'it shows the old figures'").await?;
    let run = guide.run(&format!("rehearsal show {id} --wait")).await?;
    require(run["passed"] == true, "the second rehearsal would pass")?;
    let seconds = run["seconds"].as_f64().unwrap_or_default();
    guide.say(format!("It passes: the way back took {seconds:.1} s, and the dashboard was seen to read the old file."));
    guide.link(&format!("/rehearsals/{id}"));
    Ok(())
}
