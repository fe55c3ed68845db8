//! Coordinators that share a PostgreSQL store. All of them serve agents and people; one leads, and alone runs
//! what is scheduled. They wake each other when rows change.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use dimout_model::clock::HOUR;
use dimout_model::{Millis, Result};
use sqlx::postgres::PgListener;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::store::{Id, failure, sql};
use crate::{App, hosts};

const BEAT: Duration = Duration::from_secs(1);
/// A leader stops by itself well before another takes over, so no two clocks need agree.
const LEADS_FOR: Duration = Duration::from_secs(4);
const TAKE_OVER_AFTER: Duration = Duration::from_secs(8);
const CHANNEL: &str = "dimout";

#[derive(Default)]
pub struct Peers {
    known: Mutex<Known>,
    /// Rows were changed here, and the others have not been told.
    pub(crate) untold: Notify,
}

#[derive(Default)]
struct Known {
    leads_until: Option<Instant>,
    leads_since: Option<Millis>,
    addresses: Vec<String>,
}

impl Peers {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// When this process last took the lead. A lapse in which no other took it, as when the store is slow, is none.
    pub fn leads_since(&self) -> Option<Millis> {
        self.known().leads_since
    }

    /// Of all that have been at work within the hour, the latest first.
    pub fn addresses(&self) -> Vec<String> {
        self.known().addresses.clone()
    }
}

impl App {
    pub fn leads(&self) -> bool {
        self.store.shared_url().is_none() || self.peers.known().leads_until.is_some_and(|until| Instant::now() < until)
    }
}

/// `me` outlasts a restart, so that a leader that comes back at once need not wait for itself.
pub async fn start_tasks(app: &App, me: Id) -> Result<()> {
    let Some(url) = app.store.shared_url().map(str::to_owned) else { return Ok(()) };
    let mut watched = (Id::NONE, 0, Instant::now());
    beat(app, me, &mut watched).await?;
    let [beating, telling, listening] = [app; 3].map(App::clone);
    tokio::spawn(async move {
        loop {
            sleep(BEAT).await;
            if let Ok(Err(failure)) = timeout(LEADS_FOR, beat(&beating, me, &mut watched)).await {
                tracing::warn!("keeping in touch with other coordinators: {failure}");
            }
        }
    });
    // A wake-up that is lost only causes a delay, so neither of these minds a failure.
    tokio::spawn(async move {
        loop {
            telling.peers.untold.notified().await;
            if let Ok(mut db) = telling.store.read().await {
                _ = sql!(format!("NOTIFY {CHANNEL}, '{me}'")).run(&mut db).await;
            }
            sleep(Duration::from_millis(10)).await;
        }
    });
    tokio::spawn(async move {
        loop {
            _ = listen(&listening, &url, me).await;
            sleep(BEAT).await;
        }
    });
    Ok(())
}

/// `watched` is the leader and beat last seen, and since when.
async fn beat(app: &App, me: Id, watched: &mut (Id, i64, Instant)) -> Result<()> {
    // Each statement stands alone, and so waits for no writer's turn.
    let (db, started, now) = (&mut *app.store.read().await?, Instant::now(), hosts::machine_time());
    let (holder, beat): (Id, i64) = sql!("SELECT holder, beat FROM leadership").one(db).await?;
    if (holder, beat) != (watched.0, watched.1) {
        *watched = (holder, beat, Instant::now());
    }
    if [me, Id::NONE].contains(&holder) || watched.2.elapsed() >= TAKE_OVER_AFTER {
        let claim = sql!(
            "UPDATE leadership SET holder = $1, beat = beat + 1 WHERE holder = $2 AND beat = $3",
            me,
            holder,
            beat
        );
        let until = (claim.run(db).await? == 1).then_some(started + LEADS_FOR);
        let led_before = app.leads();
        if until.is_some() && (holder != me || app.peers.leads_since().is_none()) {
            app.peers.known().leads_since = Some(app.clock.now());
        }
        app.peers.known().leads_until = until;
        if app.leads() && !led_before {
            tracing::info!("this coordinator now runs what is scheduled");
            app.wake_here();
        }
    }
    let here = "INSERT INTO coordinators VALUES ($1, $2, $3, $4)
                ON CONFLICT (id) DO UPDATE SET address = excluded.address, release = excluded.release, seen = excluded.seen";
    sql!(here, me, &app.address, env!("CARGO_PKG_VERSION"), now).run(db).await?;
    let lately = "SELECT address FROM coordinators WHERE seen > $1 GROUP BY address ORDER BY MAX(seen) DESC LIMIT 16";
    let addresses = sql!(lately, now - HOUR).column(db).await?;
    app.peers.known().addresses = addresses;
    Ok(())
}

async fn listen(app: &App, url: &str, me: Id) -> Result<()> {
    let mut listener = PgListener::connect(url).await.map_err(failure)?;
    listener.listen(CHANNEL).await.map_err(failure)?;
    loop {
        if listener.recv().await.map_err(failure)?.payload() != me.to_string() {
            app.wake_here();
        }
    }
}
