//! `dimout scan`: the coordinator's own ingest and queries, on a store that lasts for one command.

use dimout_model::findings::Findings;
use dimout_model::{Clock, Result};
use dimout_proto::exports::ReportRequest;
use dimout_proto::inventory::{ListRequest, Listing};

use crate::access::{Caller, Role};
use crate::ingest::{self, Origin};
use crate::store::{Id, Store};
use crate::{App, exports, hosts, inventory};

pub struct Scan {
    app: App,
    host: Id,
}

impl Scan {
    pub async fn new(clock: Clock) -> Result<Self> {
        let app = App::new(Store::in_memory().await?, clock, String::new(), String::new()).await?;
        let mut db = app.store.write().await?;
        let host = hosts::ensure(&mut db, "").await?;
        db.commit().await?;
        Ok(Self { app, host })
    }

    /// Findings belong to the host last named in any, or to a nameless one.
    pub async fn add(&mut self, findings: Findings) -> Result<()> {
        let mut db = self.app.store.write().await?;
        if let Some(facts) = &findings.host {
            self.host = hosts::ensure(&mut db, &facts.name).await?;
        }
        let origin = Origin { host: self.host, received: self.app.clock.now(), clock_error: 0, keep_history: false };
        ingest::store(&mut db, &origin, findings).await?;
        db.commit().await
    }

    pub async fn list(&self, request: ListRequest) -> Result<Listing> {
        inventory::map_names(&self.app).await?;
        inventory::list(&self.app, &viewer(), request).await
    }

    /// As one HTML file. `all` is as for a listing.
    pub async fn report(&self, all: bool) -> Result<String> {
        inventory::map_names(&self.app).await?;
        Ok(exports::report(&self.app, &viewer(), ReportRequest { all }).await?.text)
    }
}

fn viewer() -> Caller {
    Caller::Operator { name: "scan".into(), role: Role::Viewer }
}
