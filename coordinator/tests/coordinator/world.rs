//! A running coordinator with a clock that tests move, and hosts that say what they are told to.

use std::sync::atomic::{AtomicU64, Ordering};

use dimout_coordinator::access::Caller;
use dimout_coordinator::backup::Place;
use dimout_coordinator::store::{Id, Sql};
use dimout_coordinator::{App, Options, Running, hosts, ingest, inventory};
use dimout_model::findings::{Findings, HostFacts};
use dimout_model::{Clock, Millis, Result};
use dimout_proto::agent::{Batch, JoinRequest};
use dimout_proto::inventory::{DatasetDetail, JobDetail, ListRequest, Listing, ShowRequest, Shown};
use dimout_proto::token::Token;
use dimout_tests::Postgres;
use prost::Message;
use tempfile::TempDir;

pub struct World {
    pub app: App,
    pub admin: Caller,
    pub place: Place,
    batches: AtomicU64,
    _running: Running,
    folder: TempDir,
    _postgres: Option<Postgres>,
}

impl World {
    pub async fn on_sqlite() -> Self {
        Self::start(None).await
    }

    pub async fn on_postgres() -> Self {
        Self::start(Some(Postgres::builder().start())).await
    }

    async fn start(postgres: Option<Postgres>) -> Self {
        let folder = TempDir::new().unwrap();
        let database = postgres.as_ref().map(|postgres| postgres.url("postgres"));
        let place = Place { data: folder.path().join("data"), database };
        let running = dimout_coordinator::start(Options {
            data: place.data.clone(),
            listen: "127.0.0.1:0".into(),
            web: "127.0.0.1:0".into(),
            site: Default::default(),
            advertise: None,
            database: place.database.clone(),
            machine: "coordinator".into(),
            operator: "admin".into(),
            clock: Clock::with_offset_file(&folder.path().join("clock")),
        })
        .await
        .unwrap();
        let (app, admin) = (running.app.clone(), running.admin.clone());
        let world =
            Self { app, admin, place, batches: AtomicU64::new(1), _running: running, folder, _postgres: postgres };
        world.set("reverse_dns", "no").await.unwrap();
        world
    }

    pub fn now(&self) -> Millis {
        self.app.clock.now()
    }

    /// Puts the clock so far ahead of the machine's.
    pub fn travel(&self, ahead: Millis) {
        std::fs::write(self.folder.path().join("clock"), format!("{:+}", ahead / 1000)).unwrap();
    }

    pub async fn set(&self, name: &str, value: &str) -> Result<()> {
        let request = dimout_proto::settings::ChangeRequest {
            values: [(name.into(), value.into())].into(),
            reason: String::new(),
        };
        dimout_coordinator::settings::change(&self.app, &self.admin, request).await.map(drop)
    }

    pub async fn invite(&self, count: u32) -> Token {
        let request = dimout_proto::hosts::InviteRequest { count, valid_for: None };
        hosts::invite(&self.app, &self.admin, request).await.unwrap().token.parse().unwrap()
    }

    /// Gives the agent's certificate and key.
    pub async fn join(&self, token: &Token, host: &str) -> Result<String> {
        let key = rcgen::KeyPair::generate().unwrap();
        let signing_request = rcgen::CertificateParams::default().serialize_request(&key).unwrap().pem().unwrap();
        let request = JoinRequest { secret: token.secret.clone(), host: host.into(), signing_request };
        Ok(hosts::join(&self.app, &Caller::Nobody, request).await?.certificate + &key.serialize_pem())
    }

    pub async fn add_host(&self, name: &str, address: &str) {
        self.join(&self.invite(1).await, name).await.unwrap();
        let host = Some(HostFacts {
            name: name.into(),
            zone: "UTC".into(),
            addresses: vec![address.into()],
            ..HostFacts::default()
        });
        self.report(name, Findings { host, ..Findings::default() }).await;
    }

    pub fn batch(&self, findings: &Findings) -> Batch {
        let number = self.batches.fetch_add(1, Ordering::Relaxed);
        Batch { epoch: "first".into(), number, findings: findings.encode_to_vec(), sent_at: self.now(), backlog: 0 }
    }

    pub async fn report(&self, host: &str, findings: Findings) {
        self.send(host, self.batch(&findings)).await;
    }

    /// Returns once the mappings have caught up.
    pub async fn send(&self, host: &str, batch: Batch) {
        let receipts = ingest::receive(&self.app, &Caller::Agent { host: Id::host(host) }, vec![batch]).await.unwrap();
        assert_eq!(receipts.len(), 1);
        inventory::map_names(&self.app).await.unwrap();
        inventory::trace_jobs(&self.app).await.unwrap();
    }

    pub async fn rows(&self, table: &str) -> i64 {
        let count = Sql::new(format!("SELECT COUNT(*) FROM {table}"), Vec::new());
        count.one::<(i64,)>(&mut self.app.store.read().await.unwrap()).await.unwrap().0
    }

    pub async fn list(&self) -> Listing {
        inventory::list(&self.app, &self.admin, ListRequest::default()).await.unwrap()
    }

    pub async fn show(&self, name: &str) -> Result<Shown> {
        inventory::show(&self.app, &self.admin, ShowRequest { name: name.into(), page: None }).await
    }

    pub async fn job(&self, name: &str) -> JobDetail {
        self.show(name).await.unwrap().job.unwrap()
    }

    pub async fn detail(&self, name: &str) -> DatasetDetail {
        self.show(name).await.unwrap().dataset.unwrap()
    }

    pub async fn dataset(&self, name: &str) -> dimout_proto::inventory::Dataset {
        self.detail(name).await.dataset.unwrap()
    }

    /// Says that a catalog of `dwh` on `host` lists these tables, and these views of them.
    pub async fn catalog(&self, host: &str, tables: &[&str], views: &[(&str, &str)]) {
        self.report(host, crate::make::catalog(self.now(), tables, views)).await;
    }
}
