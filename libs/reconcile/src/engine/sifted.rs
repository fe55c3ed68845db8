//! The scan of what a database has left of two tables: some rows, and totals of the equal rest.

use std::sync::atomic::AtomicU64;

use dimout_model::{Failure, Result};
use foldhash::HashMap;

use super::Job;
use super::aggregate::Aggregate;
use super::fingerprint::Factors;
use super::lane::{Lane, Lanes};
use super::scan::{Scanned, Scanner, merge};
use crate::sieve::{Layout, SET_ASIDE, Sifted};
use crate::values::{Kind, ODD, Sum};
use crate::{Batch, Cells, Number, Span, Texts, Value};

const MOST_SPELLINGS: usize = 50_000;
const MOST_ROWS_AT_ONCE: usize = 4096;

/// Some lines of a batch, of which one may come several times.
struct Lines<'a> {
    batch: &'a Batch<'a>,
    numbers: &'a [usize],
}

struct Reader<'a, 'b> {
    job: &'a Job<'a>,
    layouts: &'b [Layout],
    scanners: [Scanner<'a, 'b>; 2],
    lanes: Lanes,
    /// For each side, field and value of a spelled key.
    spellings: HashMap<(usize, usize, Value), Value>,
    set_aside: u64,
}

pub(super) fn scan<'a>(job: &'a Job<'a>, sifted: &Sifted) -> Result<Scanned<'a>> {
    let (factors, rows_read) = (Factors::draw(job.plan.fields.len()), [0, 0].map(AtomicU64::new));
    let scanners = [0, 1].map(|side| Scanner::new(job, side, &factors, &rows_read[side]));
    let (lanes, spellings) = Default::default();
    let mut reader = Reader { job, layouts: &sifted.layouts, scanners, lanes, spellings, set_aside: 0 };
    sifted.lines.read(&mut |batch| reader.take(batch))?;
    let [old, new] = reader.scanners.map(Scanner::close);
    Ok(Scanned { set_aside: Some(reader.set_aside), ..merge(job, [old?, new?])? })
}

fn unreadable() -> Failure {
    Failure::refused("a total was too big for the server")
}

fn number(batch: &Batch, column: usize, line: usize) -> Result<Number> {
    let Value::Text(text) = batch.columns[column].value(line) else { return Err(unreadable()) };
    Number::parse(&text).ok_or_else(unreadable)
}

fn count(batch: &Batch, column: usize, line: usize) -> Result<u64> {
    number(batch, column, line)?.count_of(0).and_then(|count| count.try_into().ok()).ok_or_else(unreadable)
}

fn values(lane: Lane, kind: Kind, rows: usize) -> Vec<Value> {
    match lane {
        Lane::Text { texts, .. } => (0..rows).map(|row| Cells::Text(texts).value(row)).collect(),
        Lane::Words { words, odd } => {
            let mut odd = odd.iter().map(|(_, value)| value.clone());
            words.iter().filter_map(|word| if *word == ODD { odd.next() } else { Some(kind.value(*word)) }).collect()
        }
    }
}

/// So many times a value, as a column of this kind sums it.
fn multiple(value: &Value, kind: Kind, times: u64) -> Value {
    let mut sum = Sum::default();
    match kind.word(value) {
        ODD => sum.add(value),
        word => sum.add_word(kind, word),
    }
    Value::Number(sum.exact(kind).times(&Number::new(times.into(), 0)))
}

impl Lines<'_> {
    /// As rows of a side, with each field's cell from the column that `column` names.
    fn as_rows<T>(
        &self,
        job: &Job,
        side: usize,
        column: impl Fn(usize) -> usize,
        visit: impl FnOnce(&Batch) -> T,
    ) -> T {
        let pick = |at: usize| match self.batch.columns[column(at)] {
            Cells::Text(texts) => (texts.bytes, self.numbers.iter().map(|line| texts.span(*line)).collect()),
            _ => unreachable!("lines are texts"),
        };
        let picked: Vec<(&[u8], Vec<Span>)> = (0..job.plan.fields.len()).map(pick).collect();
        let mut columns = vec![Cells::Values(&[]); job.sides[side].head().columns.len()];
        for (field, (bytes, spans)) in job.plan.fields.iter().zip(&picked) {
            columns[field.places[side].unwrap_or_default()] = Cells::Text(Texts { bytes, spans, codes: None });
        }
        visit(&Batch { rows: self.numbers.len(), columns, ticket: None })
    }
}

impl Reader<'_, '_> {
    fn take(&mut self, batch: &Batch) -> Result<()> {
        let mut sorted: [Vec<usize>; 3] = Default::default();
        for line in 0..batch.rows {
            let sort = count(batch, 0, line)?.min(SET_ASIDE as u64) as usize;
            for _ in 0..if sort == SET_ASIDE { 1 } else { count(batch, 1, line)? } {
                sorted[sort].push(line);
                if sorted[sort].len() == MOST_ROWS_AT_ONCE {
                    self.take_sorted(sort, &Lines { batch, numbers: &std::mem::take(&mut sorted[sort]) })?;
                }
            }
        }
        let mut filled = sorted.iter().enumerate().filter(|(_, numbers)| !numbers.is_empty());
        filled.try_for_each(|(sort, numbers)| self.take_sorted(sort, &Lines { batch, numbers }))
    }

    fn take_sorted(&mut self, sort: usize, lines: &Lines) -> Result<()> {
        let (job, layouts, side) = (self.job, self.layouts, sort % SET_ASIDE);
        lines.as_rows(
            job,
            side,
            |at| layouts[at].value[side],
            |rows| {
                self.check_spellings(sort, rows)?;
                if sort == SET_ASIDE { self.take_totals(lines, rows) } else { self.scanners[side].take(rows) }
            },
        )
    }

    fn check_spellings(&mut self, sort: usize, rows: &Batch) -> Result<()> {
        let (plan, side) = (self.job.plan, sort % SET_ASIDE);
        for (at, field) in plan.fields.iter().enumerate().filter(|(at, _)| self.layouts[*at].is_spelled_key) {
            let cells = rows.columns[field.places[side].unwrap_or_default()];
            let values = values(self.lanes.make(plan, side, at, rows)?, field.kind, rows.rows);
            for (row, value) in values.into_iter().enumerate() {
                for side in (0..2).filter(|side| sort == SET_ASIDE || sort == *side) {
                    let text = cells.value(row);
                    let known = self.spellings.entry((side, at, value.clone())).or_insert_with(|| text.clone());
                    if *known != text || self.spellings.len() > MOST_SPELLINGS {
                        return Err(Failure::refused(format!("{} may spell one key in several ways", field.name)));
                    }
                }
            }
        }
        Ok(())
    }

    /// What was set aside is the same on both sides, so it is read as the old side spells it.
    fn take_totals(&mut self, lines: &Lines, least: &Batch) -> Result<()> {
        let (job, plan, layouts) = (self.job, self.job.plan, self.layouts);
        let counts = |column| lines.numbers.iter().map(|line| count(lines.batch, column, *line)).collect();
        let rows: Result<Vec<u64>> = counts(1);
        let rows = rows?;
        self.set_aside += rows.iter().sum::<u64>();
        for totals in self.scanners.iter_mut().flat_map(|scanner| &mut scanner.totals) {
            totals.start(plan, self.lanes.make(plan, 0, totals.field, least)?, least.rows)?;
            totals.weigh(&rows);
        }
        let mut ranges = vec![Aggregate::default(); plan.fields.len()];
        let greatest = |at: usize| layouts[at].spread.as_ref().map_or(layouts[at].value[0], |spread| spread.greatest);
        lines.as_rows(job, 0, greatest, |greatest| {
            let mut fields = plan.fields.iter().zip(&mut ranges).enumerate();
            fields.try_for_each(|(at, (field, range))| {
                self.lanes.make(plan, 0, at, greatest).map(|lane| _ = range.add(field.kind, lane))
            })
        })?;

        for (at, (field, mut range)) in plan.fields.iter().zip(ranges).enumerate() {
            let lane = self.lanes.make(plan, 0, at, least)?;
            range.add(field.kind, lane);
            let (filled, sums): (Vec<u64>, Vec<Value>) = match &layouts[at].spread {
                None => {
                    let each = values(lane, field.kind, least.rows).into_iter().zip(&rows);
                    let sum = |value: &Value, rows| field.kind.is_number().then(|| multiple(value, field.kind, rows));
                    let filled = |value: &Value, rows| if *value == Value::Null { 0 } else { rows };
                    each.map(|(value, rows)| (filled(&value, *rows), sum(&value, *rows).unwrap_or(Value::Null))).unzip()
                }
                Some(spread) => {
                    let filled: Vec<u64> = counts(spread.filled)?;
                    let sum = |(line, filled): (&usize, &u64)| {
                        let mut parts = spread.sum.iter().filter(|_| *filled > 0);
                        let sum = parts.try_fold(Number::ZERO, |sum, (column, unit)| {
                            number(lines.batch, *column, *line).map(|part| sum.plus(&part.times(unit)))
                        });
                        sum.map(Value::Number)
                    };
                    let sums = lines.numbers.iter().zip(&filled).map(sum).collect::<Result<_>>()?;
                    (filled, sums)
                }
            };
            for scanner in &mut self.scanners {
                let aggregate = &mut scanner.aggregates[at];
                aggregate.merge_range(&range);
                aggregate.nulls += rows.iter().sum::<u64>() - filled.iter().sum::<u64>();
                sums.iter().for_each(|sum| aggregate.sum.add(sum));
                scanner.totals.iter_mut().for_each(|totals| totals.add_sums(at, &sums));
                if field.distinct {
                    scanner.note_values(at, lane, least.rows)?;
                }
            }
        }
        Ok(())
    }
}
