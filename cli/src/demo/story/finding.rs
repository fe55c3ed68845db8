//! What runs, and who reads it.

use dimout_model::Result;
use serde_json::Value;

use crate::demo::guide::{Guide, list, require, text};
use crate::demo::history::DAYS;
use crate::demo::outputs::MARGIN;

const OUTPUT: &str = "etl01:/srv/finance/margin_{date}.csv";
/// The twelfth is a workbook that only the sheet of facts knows.
const JOBS_ON_HOSTS: usize = 11;

fn named<'a>(things: &'a Value, name: &str) -> &'a Value {
    list(things).iter().find(|it| it["name"] == name).unwrap_or(&Value::Null)
}

/// Gives the id of the job that the story follows.
pub async fn discovery(guide: &mut Guide<'_>) -> Result<String> {
    guide.begin("Discovery");
    // Its addresses are made up too, and no name server is to be asked about them.
    guide.run("settings zone=UTC reverse_dns=no").await?;
    let is_read = |listing: &Value| {
        let has_readers = |name| !list(&named(&listing["datasets"], name)["consumers"]).is_empty();
        list(&listing["jobs"]).len() == JOBS_ON_HOSTS
            && ["/srv/finance/margin_{date}.csv", "/srv/out/stock_{date}.csv"].into_iter().all(has_readers)
            && !list(&named(&listing["jobs"], MARGIN.job)["undocumented"]).is_empty()
    };
    guide.until("inventory", "the agents have read their hosts", is_read).await?;
    guide.show("sheet import facts.csv --apply", "--reason 'from the teams'").await?;
    let listing = guide.show("inventory", "").await?;
    let [jobs, datasets] = ["jobs", "datasets"].map(|things| list(&listing[things]).len());
    guide.say(format!(
        "Three agents have read crontabs, code and {DAYS} days of logs: {jobs} jobs and {datasets} datasets."
    ));
    guide.link("/jobs");
    let job = named(&listing["jobs"], MARGIN.job);
    guide.say(format!("{} reads {}, which its code never names.", MARGIN.job, text(&job["undocumented"][0])));
    guide.link(&format!("/graph/{}", text(&job["id"])));
    Ok(text(&job["id"]).to_owned())
}

pub async fn brownout(guide: &mut Guide<'_>) -> Result<()> {
    guide.begin("Brownout");
    guide.say("Only the dashboard is known to read its output, but the finance share logs nothing except failures.");
    guide.run(&format!("set {OUTPUT} critical=no --reason 'agreed with finance'")).await?;
    let start = "brownout start etl01:margin_{date}.csv --for 4h --begin close-finance-share --undo open-finance-share";
    let window = guide.show(start, "--announced 'in the finance meeting, a week ago'").await?;
    let id = text(&window["id"]);
    let is_found = |window: &Value| window["refused"][0]["new"] == true;
    let window = guide.until(&format!("brownout show {id}"), "somebody new is refused", is_found).await?;
    let [user, client] = ["user", "client"].map(|field| text(&window["refused"][0][field]));
    guide.say(format!("The share is closed, and Samba's log names a reader that nobody knew of: {user} at {client}."));
    guide.show(&format!("brownout abort {id}"), "--reason 'treasury needs it'").await?;
    require(guide.estate.read("etl01/etc/samba/finance.conf")?.contains("yes"), "the share would be open again")?;
    guide.say("The share is open again.");
    guide.link(&format!("/brownouts/{id}"));
    Ok(())
}
