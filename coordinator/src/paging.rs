//! Pages of lists, and the kept answers from which a large estate's pages are cut.

use std::any::Any;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use dimout_model::{Failure, Millis, Result};
use dimout_proto::values::{Extent, Page};
use foldhash::HashMap;

use crate::App;
use crate::store::sql;

/// From these sizes on, going over the whole estate takes longer than a person should wait for a page.
const LARGE: [(&str, i64); 2] = [("jobs", 2_000), ("datasets", 10_000)];
const MOST_KEPT: usize = 32;
/// An answer is renewed once it is this many times as old as it took to work out.
const REST: u32 = 5;

/// The part of `items` that `page` asks for.
pub fn cut<T>(items: &[T], page: Option<Page>) -> &[T] {
    let Some(Page { limit, offset }) = page else { return items };
    let rest = items.get(offset as usize..).unwrap_or_default();
    &rest[..rest.len().min(limit as usize)]
}

/// For a list that was worked out just now.
pub fn extent(total: usize, page: Option<Page>) -> Option<Extent> {
    Some(Extent { total: total as u64, offset: page.map_or(0, |page| page.offset.into()), as_of: None })
}

pub struct Digest<T> {
    value: Arc<T>,
    /// When it was worked out, if not for this call.
    pub as_of: Option<Millis>,
}

impl<T> Digest<T> {
    pub fn extent(&self, total: usize, page: Option<Page>) -> Option<Extent> {
        extent(total, page).map(|extent| Extent { as_of: self.as_of.map(Into::into), ..extent })
    }
}

impl<T> Deref for Digest<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

#[derive(Clone)]
struct Kept {
    value: Arc<dyn Any + Send + Sync>,
    as_of: Millis,
    /// None while it is being renewed.
    renew_at: Option<Instant>,
}

#[derive(Default)]
pub struct Digests {
    kept: Mutex<HashMap<String, Kept>>,
    /// One is worked out at a time, which leaves processors and connections for pages and ingest.
    turn: tokio::sync::Mutex<()>,
}

impl Digests {
    pub(crate) fn forget(&self) {
        self.kept().clear();
    }

    fn kept(&self) -> MutexGuard<'_, HashMap<String, Kept>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl App {
    /// What `work` gives. For a page of a large estate that is its last answer under this key, which is
    /// renewed behind the call. Hold no connection to the store while asking.
    pub async fn digest<T, F>(
        &self,
        key: &str,
        page: Option<Page>,
        work: impl FnOnce(App) -> F + Send + 'static,
    ) -> Result<Digest<T>>
    where
        T: Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let erased = move |app| -> Work {
            let work = work(app);
            Box::pin(async move { Ok(Arc::new(work.await?) as _) })
        };
        let (value, as_of) = self.any_digest(key.to_owned(), page.is_some(), Box::new(erased)).await?;
        let value = value.downcast().map_err(|_| Failure::internal(format!("two answers are kept as {key}")))?;
        Ok(Digest { value, as_of })
    }

    async fn any_digest(&self, key: String, may_be_kept: bool, work: Start) -> Result<(Answer, Option<Millis>)> {
        if !may_be_kept || !self.is_large().await? {
            return Ok((work(self.clone()).await?, None));
        }
        let known = self.digests.kept().get_mut(&key).map(|kept| {
            let is_due = kept.renew_at.take_if(|at| *at <= Instant::now()).is_some();
            (kept.clone(), is_due)
        });
        let kept = match known {
            Some((kept, false)) => kept,
            Some((kept, true)) => {
                drop(self.renew(key, work));
                kept
            }
            None => self.renew(key, work).await.map_err(Failure::internal)??,
        };
        Ok((kept.value, Some(kept.as_of)))
    }

    /// On a thread of its own, as it computes for long between its queries. It goes on if the caller leaves.
    fn renew(&self, key: String, work: Start) -> tokio::sync::oneshot::Receiver<Result<Kept>> {
        let (app, runtime, (done, answer)) =
            (self.clone(), tokio::runtime::Handle::current(), tokio::sync::oneshot::channel());
        let renewal = async move {
            let _turn = app.digests.turn.lock().await;
            let made_meanwhile = app.digests.kept().get(&key).filter(|kept| kept.renew_at.is_some()).cloned();
            if let Some(kept) = made_meanwhile {
                return Ok(kept);
            }
            let (as_of, started) = (app.clock.now(), Instant::now());
            let value = work(app.clone()).await;
            let mut all = app.digests.kept();
            // If it failed, the next caller is to see why, not an answer that grows ever older.
            all.remove(&key);
            let rest = (started.elapsed() * REST).max(Duration::from_secs(1));
            let kept = Kept { value: value?, as_of, renew_at: Some(Instant::now() + rest) };
            if all.len() >= MOST_KEPT {
                let oldest = all.values().map(|kept| kept.as_of).min();
                all.retain(|_, kept| Some(kept.as_of) != oldest);
            }
            all.insert(key, kept.clone());
            Ok(kept)
        };
        std::thread::spawn(move || done.send(runtime.block_on(renewal)).ok());
        answer
    }

    pub(crate) async fn is_large(&self) -> Result<bool> {
        let db = &mut *self.store.read().await?;
        for (table, rows) in LARGE {
            let beyond = format!("SELECT id FROM {table} LIMIT 1 OFFSET {}", rows - 1);
            if !sql!(beyond).column::<i64>(db).await?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

type Answer = Arc<dyn Any + Send + Sync>;
type Work = futures_util::future::BoxFuture<'static, Result<Answer>>;
type Start = Box<dyn FnOnce(App) -> Work + Send>;
