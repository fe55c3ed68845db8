//! Reads each side once. Every row leaves a record for the join, and a way to get it back.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dimout_model::{Failure, Result};

use super::Job;
use super::aggregate::Aggregate;
use super::fingerprint::{Factors, Fingerprints, mix};
use super::join::{BUCKETS, Record, bucket_of};
use super::keep::keep;
use super::lane::{Lane, Lanes};
use super::store::{Buckets, Place, Store};
use super::totals::Totals;
use crate::Batch;
use crate::values::NULL;

/// The layers that need no join. Pairs are of the old side and the new.
pub struct Summary {
    pub rows: [u64; 2],
    pub aggregates: [Vec<Aggregate>; 2],
    pub totals: [Vec<Totals>; 2],
}

/// What one thread noted of one side, for the join.
pub struct Records<'a> {
    pub side: usize,
    pub rows: Buckets<'a>,
    /// For each value of a field whose distinct values are counted: the field, and a hash.
    pub values: Buckets<'a>,
}

/// The batches that one thread read of one side.
pub struct Kept<'a> {
    pub side: usize,
    pub store: Store<'a>,
    pub batches: Vec<KeptBatch>,
}

pub struct KeptBatch {
    pub first_row: u32,
    pub rows: u32,
    /// Whether `place` holds the side's ticket, or packed lanes.
    pub is_ticket: bool,
    pub place: Place,
}

pub struct Scanned<'a> {
    pub summary: Summary,
    pub records: Vec<Records<'a>>,
    pub kept: Vec<Kept<'a>>,
    /// Rows of each side that are in the summary's aggregates and totals, and nowhere else.
    pub set_aside: Option<u64>,
}

/// One thread's work on one side.
pub(super) struct Scanner<'a, 'b> {
    job: &'a Job<'a>,
    factors: &'b Factors,
    rows_read: &'b AtomicU64,
    pub aggregates: Vec<Aggregate>,
    pub totals: Vec<Totals>,
    records: Records<'a>,
    kept: Kept<'a>,
    lanes: Lanes,
    fingerprints: Fingerprints,
    keys: Vec<u64>,
    packed: Vec<u8>,
}

pub(super) fn scan<'a>(job: &'a Job<'a>) -> Result<Scanned<'a>> {
    let (factors, rows_read) = (Factors::draw(job.plan.fields.len()), [0, 0].map(AtomicU64::new));
    let scan_side = |side: usize| {
        let mut scanner = Scanner::new(job, side, &factors, &rows_read[side]);
        job.sides[side].read(&mut |batch| scanner.take(batch))?;
        scanner.close()
    };
    // Threads start on different sides, since a compressed file is unpacked by one at a time.
    let scanners = job.on_each_thread(|thread| Ok([scan_side(thread % 2)?, scan_side(1 - thread % 2)?]))?;
    merge(job, scanners.into_iter().flatten())
}

fn no_totals(job: &Job) -> Vec<Totals> {
    job.plan.by.iter().map(|by| Totals::new(job.plan, *by, job.share * 2 / job.plan.by.len())).collect()
}

fn no_aggregates(job: &Job) -> Vec<Aggregate> {
    vec![Aggregate::default(); job.plan.fields.len()]
}

/// Of scanners that have been closed.
pub(super) fn merge<'a, 'b>(job: &Job, scanners: impl IntoIterator<Item = Scanner<'a, 'b>>) -> Result<Scanned<'a>> {
    let (aggregates, totals) = ([0, 1].map(|_| no_aggregates(job)), [0, 1].map(|_| no_totals(job)));
    let summary = Summary { rows: [0; 2], aggregates, totals };
    let mut all = Scanned { summary, records: Vec::new(), kept: Vec::new(), set_aside: None };
    for Scanner { aggregates, totals, records, kept, rows_read, .. } in scanners {
        let summary = &mut all.summary;
        summary.rows[kept.side] = rows_read.load(Relaxed);
        summary.aggregates[kept.side].iter_mut().zip(&aggregates).for_each(|(all, more)| all.merge(more));
        summary.totals[kept.side].iter_mut().zip(totals).try_for_each(|(all, more)| all.merge(more, job.plan))?;
        all.records.push(records);
        all.kept.push(kept);
    }
    Ok(all)
}

impl<'a, 'b> Scanner<'a, 'b> {
    pub fn new(job: &'a Job<'a>, side: usize, factors: &'b Factors, rows_read: &'b AtomicU64) -> Self {
        let buckets = || Buckets::new(&job.budget, BUCKETS, job.run_size);
        Self {
            job,
            factors,
            rows_read,
            aggregates: no_aggregates(job),
            totals: no_totals(job),
            records: Records { side, rows: buckets(), values: buckets() },
            kept: Kept { side, store: Store::new(&job.budget), batches: Vec::new() },
            lanes: Lanes::default(),
            fingerprints: Fingerprints::default(),
            keys: Vec::new(),
            packed: Vec::new(),
        }
    }

    /// Also frees its buffers.
    pub fn close(self) -> Result<Self> {
        let Records { side, rows, values } = self.records;
        let records = Records { side, rows: rows.close()?, values: values.close()? };
        let (lanes, fingerprints, keys, packed) = Default::default();
        Ok(Self { records, lanes, fingerprints, keys, packed, ..self })
    }

    /// For the count of a field's distinct values.
    pub fn note_values(&mut self, field: usize, lane: Lane, rows: usize) -> Result<()> {
        note_values(&mut self.records.values, self.factors, field, lane, rows)
    }

    pub fn take(&mut self, batch: &Batch) -> Result<()> {
        let (records, kept) = (&mut self.records, &mut self.kept);
        let (plan, side) = (self.job.plan, kept.side);
        self.job.carry_on()?;
        let first_row = self.rows_read.fetch_add(batch.rows as u64, Relaxed);
        if first_row + batch.rows as u64 >= u64::from(u32::MAX) {
            return Err(Failure::refused(format!("{} has over 4,294,967,294 rows", plan.names[side]))
                .hint("compare it a period at a time"));
        }
        for totals in &mut self.totals {
            totals.start(plan, self.lanes.make(plan, side, totals.field, batch)?, batch.rows)?;
        }
        self.fingerprints.start(self.factors, batch.rows);
        self.keys.clear();
        self.keys.resize(if plan.keys == 0 { batch.rows } else { 0 }, 0);
        self.packed.clear();
        for (at, field) in plan.fields.iter().enumerate() {
            let lane = self.lanes.make(plan, side, at, batch)?;
            self.fingerprints.add(self.factors, at, lane);
            if at + 1 == plan.keys {
                self.keys.extend(self.fingerprints.so_far().map(mix));
            }
            let extent = self.aggregates[at].add(field.kind, lane);
            self.totals.iter_mut().for_each(|totals| totals.add(at, field.kind, lane));
            if batch.ticket.is_none() {
                keep(&mut self.packed, lane, extent);
            }
            if field.distinct {
                note_values(&mut records.values, self.factors, at, lane, batch.rows)?;
            }
        }
        for ((key, fingerprint), row) in self.keys.iter().zip(self.fingerprints.so_far()).zip(first_row as u32..) {
            records.rows.push(bucket_of(*key), &Record::new(*key, row, fingerprint).to_bytes());
        }
        let place = kept.store.put(&[batch.ticket.unwrap_or(&self.packed)])?;
        let (first_row, rows) = (first_row as u32, batch.rows as u32);
        kept.batches.push(KeptBatch { first_row, rows, is_ticket: batch.ticket.is_some(), place });
        (self.job.progress)("reading", rows.into());
        records.rows.pause()
    }
}

fn note_values(values: &mut Buckets, factors: &Factors, field: usize, lane: Lane, rows: usize) -> Result<()> {
    let mut hashes = Fingerprints::default();
    hashes.start(factors, rows);
    hashes.add(factors, field, lane);
    let is_null = |row: usize| match lane {
        Lane::Words { words, .. } => words[row] == NULL,
        Lane::Text { texts, empty_is_null } => {
            texts.span(row).is_null() || empty_is_null && texts.span(row).size() == 0
        }
    };
    for (_, hash) in hashes.so_far().enumerate().filter(|(row, _)| !is_null(*row)) {
        values.push(bucket_of(mix(hash)), &((field as u128) << 64 | u128::from(hash)).to_le_bytes());
    }
    values.pause()
}
