//! Who reads and writes which files, and when nobody could have done so unseen.
//!
//! The `listener` (or, without root, the `fallback`) notes what happens in [`Seen`]. The `coverage`
//! thread keeps the marks in place and proves them, the `walk` lists what exists, and the `report`
//! turns what was seen into findings twice a second. On `windows` only the walk is the same, and the `audit` takes the place of the rest.

#[cfg(any(windows, test))]
mod audit;
#[cfg(unix)]
mod counted;
#[cfg(unix)]
mod coverage;
#[cfg(unix)]
mod fallback;
#[cfg(unix)]
mod holders;
#[cfg(unix)]
mod listener;
#[cfg(unix)]
mod moves;
#[cfg_attr(windows, expect(dead_code, reason = "no job's own files are told apart there"))]
mod noise;
#[cfg(unix)]
mod part;
#[cfg(unix)]
mod report;
#[cfg(unix)]
mod seen;
pub(super) mod shares;
#[cfg(unix)]
mod tree;
mod walk;
#[cfg(windows)]
mod windows;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[cfg(unix)]
use dimout_model::{Failure, Result};

use self::shares::Watched;
#[cfg(windows)]
pub use self::windows::run;
#[cfg(unix)]
use self::{listener::Listener, report::Reporter, seen::Seen};
use super::Context;

/// What the threads of this sensor have in common.
struct Files {
    context: Context,
    watched: Mutex<Arc<Watched>>,
    #[cfg(unix)]
    seen: Arc<Mutex<Seen>>,
    walks: Mutex<walk::Walks>,
    /// Set when any thread ends, so that all do.
    over: AtomicBool,
}

impl Files {
    fn watched(&self) -> Arc<Watched> {
        lock(&self.watched).clone()
    }

    /// False once it is time to end.
    fn sleep(&self, length: Duration) -> bool {
        self.context.sleep(length) && !self.is_over()
    }

    fn is_over(&self) -> bool {
        self.over.load(Ordering::Relaxed)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the sensor when the thread that holds it ends, by a panic too.
struct Vital<'a>(&'a Files);

impl Drop for Vital<'_> {
    fn drop(&mut self) {
        self.0.over.store(true, Ordering::Relaxed);
    }
}

#[cfg(unix)]
pub fn run(context: &Context) -> Result<()> {
    let files = Arc::new(Files {
        context: context.clone(),
        watched: Mutex::default(),
        seen: Arc::default(),
        walks: Mutex::default(),
        over: AtomicBool::new(false),
    });
    let listener =
        if context.config.watch_machine { Listener::open(&files) } else { Err(std::io::ErrorKind::Unsupported.into()) };
    let thread = |name: &str| std::thread::Builder::new().name(name.into());
    // Not waited for, since it may hang on a dead mount.
    let walker = files.clone();
    thread("walk").spawn(move || walk::keep_walking(&walker))?;
    let mut reporter = Reporter::new(&files, if listener.is_ok() { "fanotify" } else { "notify" });
    std::thread::scope(|scope| {
        let _vital = Vital(&files);
        if let Ok(listener) = &listener {
            thread("listen").spawn_scoped(scope, || (Vital(&files), listener.keep_listening()).1)?;
        }
        let coverage =
            thread("coverage").spawn_scoped(scope, || (Vital(&files), coverage::keep(&files, &listener)).1)?;
        while files.sleep(Duration::from_millis(500)) {
            reporter.report_unless_a_job_is_new()?;
        }
        coverage.join().map_err(|_| Failure::internal("a bug in dimout"))?
    })?;
    reporter.finish()
}
