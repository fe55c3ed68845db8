//! Switching over, and taking away what is left.

use dimout_model::Result;
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde_json::Value;

use crate::demo::guide::{Guide, list, require, text};
use crate::demo::outputs::MARGIN;

const SCRIPT_AND_CRONTAB: [&str; 2] = ["etl01/opt/etl/daily_margin.sh", "etl01/etc/cron.d/daily_margin"];

pub async fn cutover(guide: &mut Guide<'_>, id: &str) -> Result<()> {
    guide.begin("Cutover");
    let job = MARGIN.job;
    let before = guide.show(&format!("readiness {job}"), "").await?;
    // Not the day on which the demo began, since it may have been paused overnight.
    let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
    guide.say(format!("{} of {}. Still open: {}.", before["score"], before["of"], text(&before["blocked_by"][0])));
    guide.show(&format!("tell {job} --on {today}"), "--announced 'in the finance meeting'").await?;
    guide.estate.write("bi01/etc/dashboard-source", "/srv/lake\n")?;
    let after = guide.run(&format!("readiness {job}")).await?;
    guide.show(&format!("cutover {job} --decommission-by {} --owner finance", today + 60.days()), "").await?;
    guide
        .say(format!("At {} of {}, {} takes over, with no override.", after["score"], after["of"], MARGIN.replacement));
    guide.link(&format!("/cutovers/{id}"));
    Ok(())
}

pub async fn decommission(guide: &mut Guide<'_>, id: &str) -> Result<()> {
    guide.begin("Decommission");
    let (estate, job) = (guide.estate, MARGIN.job);
    let show = format!("decommission show {job}");
    let entry = |checklist: &Value| {
        list(&checklist["items"]).iter().find(|it| it["kind"] == "job").cloned().unwrap_or_default()
    };
    guide.until(&show, "its crontab is found", |checklist| entry(checklist)["state"] == "present").await?;
    guide.run(&format!("decommission end-standby {job} --reason 'a demo has no month to wait'")).await?;
    let checklist = guide.show(&show, "").await?;
    let open = list(&checklist["items"]).iter().filter(|item| item["status"] == "open").count();
    guide.say(format!("It leaves {open} things behind. dimout removes none of them; the demo does, and agents check."));

    let texts = SCRIPT_AND_CRONTAB.map(|file| estate.read(file));
    let outputs = MARGIN.days(estate).map(|day| MARGIN.file(0, day));
    for file in SCRIPT_AND_CRONTAB.map(String::from).into_iter().rev().chain(outputs) {
        fs_err::remove_file(estate.path(&file))?;
    }
    fs_err::remove_dir_all(estate.path("etl01/home/margin"))?;
    let shares = estate.read("etl01/etc/samba/smb.conf")?;
    estate.write("etl01/etc/samba/smb.conf", shares.split("[finance]").next().unwrap_or_default())?;
    let accounts = estate.read("etl01/etc/passwd")?;
    let others = accounts.split_inclusive('\n').filter(|line| !line.starts_with("margin:"));
    estate.write("etl01/etc/passwd", &others.collect::<String>())?;
    guide.show("decommission attest database-account:margin", "--evidence 'dropped, ticket DB-1207'").await?;
    guide.until(&show, "the job is gone", |checklist| checklist["stage"] == "gone").await?;
    guide.say("The job is gone.");

    SCRIPT_AND_CRONTAB.into_iter().zip(texts).try_for_each(|(file, text)| estate.write(file, &text?))?;
    let is_back = |checklist: &Value| {
        list(&checklist["items"]).iter().filter(|item| item["reopened"] == true).count() == SCRIPT_AND_CRONTAB.len()
    };
    let checklist = guide.until(&show, "its items reopen", is_back).await?;
    require(checklist["stage"] == "decommissioning", "the job would no longer be gone")?;
    guide.say("Then configuration management puts its script and crontab back, and the checklist reopens.");
    guide.link(&format!("/decommission/jobs/{id}"));
    Ok(())
}
