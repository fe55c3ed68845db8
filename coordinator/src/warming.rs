//! Asks for a large estate's slow lists before a person does, and keeps them from growing old.

use std::time::Duration;

use dimout_model::Result;
use dimout_proto::discovery::{AlertsRequest, ConsumersRequest, ForgottenRequest, UnusedRequest};
use dimout_proto::plan::{HeadlineRequest, OrderRequest, ProposalsRequest, TimetableRequest, WavesRequest};
use dimout_proto::values::Page;

use crate::access::{Caller, Role};
use crate::store::sql;
use crate::{App, discovery, plan};

const EVERY: Duration = Duration::from_secs(30 * 60);
/// After a restart, a fleet's agents come back first.
const WAIT_FOR_EACH_HOST: Duration = Duration::from_millis(3);

pub fn start_tasks(app: &App) {
    let app = app.clone();
    tokio::spawn(async move {
        let hosts = async { sql!("SELECT COUNT(*) FROM hosts").one::<(i64,)>(&mut *app.store.read().await?).await };
        tokio::time::sleep(WAIT_FOR_EACH_HOST * hosts.await.map_or(0, |(hosts,)| hosts as u32)).await;
        loop {
            if let Err(failure) = ask(&app).await {
                tracing::warn!("working out the estate's lists: {failure}");
            }
            tokio::time::sleep(EVERY).await;
        }
    });
}

async fn ask(app: &App) -> Result<()> {
    if app.is_large().await? {
        let (me, page) = (&Caller::Operator { name: "dimout".into(), role: Role::Viewer }, Some(Page::default()));
        plan::headline(app, me, HeadlineRequest { page }).await?;
        discovery::alerts(app, me, AlertsRequest { page }).await?;
        plan::order(app, me, OrderRequest { page, ..Default::default() }).await?;
        discovery::unused(app, me, UnusedRequest { page }).await?;
        discovery::consumers(app, me, ConsumersRequest { page, ..Default::default() }).await?;
        discovery::forgotten(app, me, ForgottenRequest { page }).await?;
        crate::shadow::pages::summaries(app, me).await?;
        crate::cutover::pages::under_way(app, me).await?;
        crate::rehearsal::pages::runbooks(app, me).await?;
        plan::proposals(app, me, ProposalsRequest { page }).await?;
        plan::waves(app, me, WavesRequest { page, propose: false }).await?;
        plan::timetable(app, me, TimetableRequest { page, ..Default::default() }).await?;
    }
    Ok(())
}
