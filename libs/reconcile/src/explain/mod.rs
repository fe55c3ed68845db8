//! Makes the report.

mod patterns;
mod shape;
mod tally;

use std::collections::{BTreeSet, HashSet};

pub use tally::Tally;

use crate::engine::{Summary, row, totals};
use crate::plan::{Field, Plan};
use crate::report::{Cell, ColumnReport, ColumnValues, Group, Report, ReportValues, Totals};
use crate::values::{Kind, Sum};
use crate::{Period, Value};

pub fn report(plan: &Plan, summary: &Summary, distinct: &[[u64; 2]], tally: Tally) -> Report {
    let columns = plan.fields.iter().zip(&tally.columns).enumerate().map(|(at, (field, counts))| {
        let (kind, aggregates) = (field.kind, [0, 1].map(|side| &summary.aggregates[side][at]));
        let ranges = aggregates.map(|aggregate| aggregate.range(kind));
        let differences = || counts.clusters.values().flat_map(|cluster| cluster.range.iter().flatten());
        let differences = differences().min().zip(differences().max());
        let column = ColumnReport {
            position: at,
            changed: counts.clusters.values().map(|cluster| cluster.rows).sum(),
            within_tolerance: counts.tolerated,
            compared_as: kind.name().into(),
            types: field.own_kinds.map(|kind| kind.map(|kind| kind.name().into())).into(),
            nulls: aggregates.map(|aggregate| aggregate.nulls).into(),
            distinct: field.distinct.then(|| distinct[at].into()),
            values: Some(ColumnValues {
                sum: kind.is_number().then(|| aggregates.map(|aggregate| total(kind, &aggregate.sum)).into()),
                least: ranges.each_ref().map(|(least, _)| kind.show(least)).into(),
                greatest: ranges.each_ref().map(|(_, greatest)| kind.show(greatest)).into(),
                differences: differences.map(|(a, b)| [a, b].map(|difference| patterns::amount(field, difference))),
            }),
        };
        (field.name.clone(), column)
    });
    let mut notes = plan.notes.clone();
    if tally.crowded && tally.changed + tally.only[0].min(tally.only[1]) > 0 && plan.keys < plan.fields.len() {
        let note = "a key has more rows than fit in memory, so its unequal rows were paired in no particular order";
        notes.push(format!("{note}; add a column to the key"));
    }
    let structure = &plan.structure;
    Report {
        equal: tally.only == [0, 0]
            && tally.changed == 0
            && structure.only_old.is_empty()
            && structure.only_new.is_empty(),
        old_rows: summary.rows[0],
        new_rows: summary.rows[1],
        only_old: tally.only[0],
        only_new: tally.only[1],
        changed: tally.changed,
        within_tolerance: tally.tolerated,
        duplicate_keys: tally.duplicates,
        key: plan.fields[..plan.keys].iter().filter(|_| !plan.is_bag).map(|field| field.name.clone()).collect(),
        suggested_key: plan.is_bag.then(|| suggest_key(&plan.fields[..plan.keys])).flatten(),
        structure: structure.clone(),
        columns: columns.collect(),
        totals: (0..plan.by.len()).map(|by| totals(plan, summary, by)).collect(),
        patterns: patterns::patterns(plan, summary, &tally),
        notes,
        spilled_bytes: 0,
        equal_in_engine: None,
        values: Some(ReportValues {
            duplicate_keys: tally.duplicate_keys.0.iter().map(|key| show_cells(plan, key)).collect(),
            weighed: plan.weighed.map(|at| plan.fields[at].name.clone()),
        }),
    }
}

fn total(kind: Kind, sum: &Sum) -> String {
    format!("{:.*}", kind.places() as usize, sum.total(kind))
}

/// A key or a whole row.
fn show_cells(plan: &Plan, bytes: &[u8]) -> Vec<Cell> {
    let cells = plan.fields.iter().zip(row::cells(bytes, &plan.fields));
    cells.map(|(field, cell)| field.kind.show(&row::value(field.kind, cell))).collect()
}

fn totals(plan: &Plan, summary: &Summary, by: usize) -> Totals {
    let ((at, period), sides) = (plan.by[by], [0, 1].map(|side| &summary.totals[side][by]));
    let summed = totals::summed(plan, at);
    let labels: BTreeSet<&Value> = sides.iter().flat_map(|totals| totals.labels.keys()).collect();
    let groups = labels.into_iter().map(|label| {
        let pair = sides.map(|totals| totals.labels.get(label).map(|group| &totals.groups[*group as usize]));
        let sums = summed.iter().map(|at| &plan.fields[*at]).enumerate().map(|(place, field)| {
            let sum = |group: &totals::Group| total(field.kind, &group.sums[place]);
            (field.name.clone(), pair.map(|group| group.map_or_else(|| total(field.kind, &Sum::default()), sum)).into())
        });
        let mut group = Group {
            label: plan.fields[at].kind.show(label),
            differs: false,
            rows: pair.map(|group| group.map_or(0, |group| group.rows)).into(),
            sums: sums.collect(),
        };
        group.differs = group.rows.old != group.rows.new || group.sums.values().any(|sum| sum.old != sum.new);
        if let (Some(Period::Month), Value::Time(_), Some(date)) = (period, label, &mut group.label) {
            date.truncate(date.len() - "-01".len());
        }
        group
    });
    let groups: Vec<Group> = groups.collect();
    let period = period.map_or("", |period| if period == Period::Day { ":day" } else { ":month" });
    Totals {
        by: format!("{}{period}", plan.fields[at].name),
        groups: groups.len() as u64,
        differing_groups: groups.iter().filter(|group| group.differs).count() as u64,
        values: Some(groups),
    }
}

/// The leftmost one, two or three columns that tell apart the first rows of both sides. Amounts are no keys.
fn suggest_key(fields: &[Field]) -> Option<Vec<String>> {
    let fit: Vec<&Field> =
        fields.iter().filter(|field| field.kind.places() == 0 && field.kind != Kind::Float).collect();
    let is_unique = |key: &Vec<&Field>| {
        (0..2).all(|side| {
            let (mut seen, rows) = (HashSet::new(), key.iter().map(|field| field.samples[side].len()).min());
            (0..rows.unwrap_or(0)).all(|row| seen.insert(key.iter().map(|f| &f.samples[side][row]).collect::<Vec<_>>()))
        })
    };
    let (fit, few) = (&fit, fit.len().min(8));
    let ones = fit.iter().map(|field| vec![*field]);
    let twos = (0..few).flat_map(|b| (0..b).map(move |a| vec![fit[a], fit[b]]));
    let threes = (0..few).flat_map(|c| (0..c).flat_map(move |b| (0..b).map(move |a| vec![fit[a], fit[b], fit[c]])));
    let key = ones.chain(twos).chain(threes).find(is_unique)?;
    Some(key.iter().map(|field| field.name.clone()).collect())
}
