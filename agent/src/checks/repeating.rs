//! Slow questions, each asked on a thread of its own so that it holds up no other check.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::sensors::Context;

/// The asking ends when this is dropped.
pub struct Repeating<T>(Arc<Mutex<Option<Arc<T>>>>);

impl<T: Send + Sync + 'static> Repeating<T> {
    /// `ask` gives its answer, and the pause before it is asked again.
    pub fn start(context: &Context, mut ask: impl FnMut(&Context) -> (T, Duration) + Send + 'static) -> Self {
        let latest = Arc::<Mutex<_>>::default();
        let (context, wanted) = (context.clone(), Arc::downgrade(&latest));
        std::thread::spawn(move || {
            while wanted.strong_count() > 0 {
                let (answer, pause) = ask(&context);
                if let Some(latest) = wanted.upgrade() {
                    *latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(answer));
                }
                if !context.sleep(pause) {
                    return;
                }
            }
        });
        Self(latest)
    }

    /// None until the first answer.
    pub fn latest(&self) -> Option<Arc<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
