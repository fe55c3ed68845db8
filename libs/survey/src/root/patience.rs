//! A call on a dead mount cannot be interrupted, so another thread makes it and may be left behind.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use super::{Unread, mounts};

type Work = Box<dyn FnOnce(&Trail) + Send>;

/// Where a worker is, and where it must not go.
#[derive(Default)]
pub struct Trail {
    at: Mutex<PathBuf>,
    /// A mount counts as hung for as long as the worker that it holds is alive.
    hung: Vec<(PathBuf, Weak<Trail>)>,
}

impl Trail {
    pub fn enter(&self, local: &Path) -> Result<(), Unread> {
        if self.hung.iter().any(|(mount, worker)| local.starts_with(mount) && worker.strong_count() > 0) {
            return Err(Unread::Hung);
        }
        local.clone_into(&mut self.at());
        Ok(())
    }

    fn at(&self) -> MutexGuard<'_, PathBuf> {
        self.at.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Patience {
    limit: Duration,
    trail: Arc<Trail>,
    worker: Option<mpsc::Sender<Work>>,
}

impl Default for Patience {
    fn default() -> Self {
        Self { limit: Duration::from_secs(10), trail: Arc::default(), worker: None }
    }
}

impl Patience {
    pub fn wait_for<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Trail) -> Result<T, Unread> + Send + 'static,
    ) -> Result<T, Unread> {
        let worker = match self.worker.take() {
            Some(worker) => worker,
            None => {
                let ((worker, queue), trail) = (mpsc::channel::<Work>(), self.trail.clone());
                std::thread::Builder::new()
                    .name("survey".into())
                    .spawn(move || queue.iter().for_each(|work| work(&trail)))?;
                worker
            }
        };
        let (reply, answer) = mpsc::sync_channel(1);
        _ = worker.send(Box::new(move |trail| _ = reply.send(work(trail))));
        match answer.recv_timeout(self.limit) {
            Ok(answer) => {
                self.worker = Some(worker);
                answer
            }
            Err(RecvTimeoutError::Disconnected) => Err(std::io::Error::other("its worker has gone").into()),
            Err(RecvTimeoutError::Timeout) => {
                let mut hung = self.trail.hung.clone();
                hung.retain(|(_, worker)| worker.strong_count() > 0);
                hung.push((mounts::holding(&self.trail.at()), Arc::downgrade(&self.trail)));
                self.trail = Arc::new(Trail { at: Mutex::default(), hung });
                Err(Unread::Hung)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hung_place_is_waited_for_once_and_tried_again_when_it_answers() {
        let mut patience = Patience { limit: Duration::from_millis(500), ..Patience::default() };
        let (release, held) = mpsc::channel::<()>();
        let hang = move |trail: &Trail| trail.enter(Path::new("/dead")).map(|()| _ = held.recv());
        assert_eq!(patience.wait_for(hang), Err(Unread::Hung));
        patience.limit = Duration::from_secs(60);
        let mut enter = |path: &'static str| patience.wait_for(move |trail| trail.enter(Path::new(path)));
        assert_eq!((enter("/dead/a"), enter("/alive")), (Err(Unread::Hung), Ok(())));
        drop(release);
        assert!((0..6000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            enter("/dead/a").is_ok()
        }));
    }
}
