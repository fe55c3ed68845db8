//! One job from discovery until it is gone, and back.

mod finding;
mod leaving;
mod proving;

use dimout_model::Result;

use super::guide::{Guide, text};
use super::outputs::{MARGIN, STOCK};

/// `pause` is awaited between the stages.
pub async fn walk(guide: &mut Guide<'_>, pause: impl AsyncFn(&Guide)) -> Result<()> {
    let job = finding::discovery(guide).await?;
    pause(guide).await;
    finding::brownout(guide).await?;
    pause(guide).await;
    proving::differences(guide, &job).await?;
    pause(guide).await;
    proving::rehearsal(guide).await?;
    pause(guide).await;
    leaving::cutover(guide, &job).await?;
    pause(guide).await;
    leaving::decommission(guide, &job).await?;
    pause(guide).await;
    leave_work(guide).await
}

async fn id_of(guide: &Guide<'_>, job: &str) -> Result<String> {
    let listing = guide.run(&format!("inventory --only jobs --search {job}")).await?;
    Ok(text(&listing["jobs"][0]["id"]).to_owned())
}

async fn leave_work(guide: &mut Guide<'_>) -> Result<()> {
    guide.begin("Your turn");
    let (stock, prices) = (id_of(guide, STOCK.job).await?, id_of(guide, "price_list.sh").await?);
    guide.run(&proving::start_shadow(guide.estate, &STOCK).join(" ")).await?;
    proving::compare(guide, &STOCK, STOCK.days(guide.estate)).await?;
    guide.say(format!("{} is beginning what {} went through. Classify its differences:", STOCK.job, MARGIN.job));
    guide.link(&format!("/shadows/{stock}"));
    guide.run("rehearsal save stock.toml").await?;
    guide.say("Rehearse its runbook, and tick off the manual step:");
    guide.link(&format!("/runbooks/{stock}"));
    guide.run("disposition price_list.sh delete --reason 'the printed catalogue has ended'").await?;
    guide.until("decommission show price_list.sh", "price_list.sh has a checklist", |_| true).await?;
    guide.run("decommission add 'the contract with the printers' --job price_list.sh").await?;
    guide.say("price_list.sh is to be deleted. Attest that the contract with the printers has ended:");
    guide.link(&format!("/decommission/jobs/{prices}"));
    Ok(())
}
