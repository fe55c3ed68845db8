//! Runs the steps in turn, each on all cores, within the memory.

pub mod aggregate;
mod fingerprint;
mod gather;
mod join;
pub mod keep;
mod lane;
mod pairing;
pub mod row;
mod scan;
mod sifted;
mod store;
pub mod totals;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use dimout_model::{Failure, Result};

use crate::export::Export;
use crate::plan::Plan;
use crate::sieve::{Sieve, Sifted};
use crate::{Options, Report, Side, explain};
use scan::Scanned;
pub use scan::Summary;
use store::Budget;

/// Is told, from any thread, the name of the step and how many more rows it has done.
pub type Progress<'a> = dyn Fn(&'static str, u64) + Sync + 'a;

/// What all steps share.
struct Job<'a> {
    sides: [&'a dyn Side; 2],
    plan: &'a Plan,
    budget: Budget,
    threads: usize,
    /// The bytes that one thread may use for a table or a sort.
    share: usize,
    /// The bytes that a thread collects before it stores them.
    run_size: usize,
    progress: &'a Progress<'a>,
    failed: AtomicBool,
}

/// Compares two sides. `options.out` appears only if all goes well.
pub fn reconcile(old: &dyn Side, new: &dyn Side, options: &Options, progress: &Progress) -> Result<Report> {
    compare([old, new], options, progress, scan::scan)
}

/// The same answer, from what `sift` leaves of two tables. Of `samples` only the heads are used.
pub fn reconcile_sifted(
    samples: [&dyn Side; 2],
    options: &Options,
    progress: &Progress,
    sift: impl FnOnce(&Sieve) -> Result<Sifted>,
) -> Result<Report> {
    compare(samples, options, progress, |job| sifted::scan(job, &sift(&Sieve::of(job.plan))?))
}

fn compare(
    sides: [&dyn Side; 2],
    options: &Options,
    progress: &Progress,
    scan: impl for<'a> FnOnce(&'a Job<'a>) -> Result<Scanned<'a>>,
) -> Result<Report> {
    let plan = Plan::new(sides, options)?;
    let export = options.out.as_deref().map(|path| Export::create(path, &plan, options.memory / 4)).transpose()?;
    let job = Job::new(sides, &plan, options, progress);

    let Scanned { mut summary, records, kept, set_aside } = scan(&job)?;
    let distinct = join::count_distinct(&job, &records)?;
    let unsettled = join::join(&job, records, summary.rows)?;
    let buckets = gather::gather(&job, kept, &unsettled)?;
    let notes = [sides[0].finish()?, sides[1].finish()?].concat();
    let tally = pairing::compare(&job, &buckets, export.as_ref())?;
    summary.rows = summary.rows.map(|rows| rows + set_aside.unwrap_or(0));
    let mut report = explain::report(&plan, &summary, &distinct, tally);
    report.notes.splice(0..0, notes);
    (report.spilled_bytes, report.equal_in_engine) = (job.budget.spilled(), set_aside);
    export.map(Export::finish).transpose()?;
    Ok(report)
}

impl<'a> Job<'a> {
    fn new(sides: [&'a dyn Side; 2], plan: &'a Plan, options: &Options, progress: &'a Progress) -> Self {
        const PROGRAM: usize = 16 << 20;
        let memory = options.memory;
        // Shorter runs and smaller tables would save little memory, and cost many small reads.
        let run_size = (memory / 256).clamp((memory / 4).min(256 << 10), 2 << 20);
        let reading = sides.iter().map(|side| side.head().working_memory).max().unwrap_or(0);
        let each_thread = reading + 8 * run_size + (4 << 20);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = (memory / 2 / each_thread).clamp(if reading > memory / 4 { 1 } else { 2 }, cores.max(2));
        let set_aside = memory / 8 + options.out.as_ref().map_or(0, |_| memory / 4);
        Self {
            sides,
            plan,
            budget: Budget::new(memory.saturating_sub(PROGRAM + threads * each_thread + set_aside), &options.temp),
            threads,
            share: (memory / 8 / threads).max(memory.min(2 << 20)),
            run_size,
            progress,
            failed: AtomicBool::new(false),
        }
    }

    /// Runs `work` once on each thread, and gives the error that came first.
    fn on_each_thread<T: Send>(&self, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        let work = |thread| work(thread).map_err(|failure| (self.failed.swap(true, Relaxed), failure));
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..self.threads).map(|thread| scope.spawn(move || work(thread))).collect();
            let panicked = |_| Err((false, Failure::internal("the comparison broke off; a file may be damaged")));
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(panicked)).collect()
        });
        match outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).min_by_key(|(later, _)| *later) {
            Some((_, failure)) => Err(failure.clone()),
            None => Ok(outcomes.into_iter().flatten().collect()),
        }
    }

    /// Shares `count` tasks among the threads, each of which has a state of its own.
    fn share_out<T: Send>(
        &self,
        count: usize,
        start: impl Fn() -> T + Sync,
        task: impl Fn(&mut T, usize) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let next = AtomicUsize::new(0);
        self.on_each_thread(|_| {
            let mut state = start();
            while let Some(number) = Some(next.fetch_add(1, Relaxed)).filter(|number| *number < count) {
                self.carry_on()?;
                task(&mut state, number)?;
            }
            Ok(state)
        })
    }

    fn carry_on(&self) -> Result<()> {
        if self.failed.load(Relaxed) { Err(Failure::internal("another thread failed")) } else { Ok(()) }
    }
}

/// Runs `work`, which must be inlined, compiled for AVX2 if the processor has it.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        use std::is_x86_feature_detected as has;
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt") {
            // SAFETY: the processor has each feature that the function is compiled for.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}
