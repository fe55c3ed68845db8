//! The one statement that compares. It reads each side once, so it sees one snapshot:
//!
//! 1. `u` is both sides, one below the other, and `w` counts the rows of each key and those that are alike.
//! 2. `s` marks the rows that are set aside, and drops the new side's copies of them.
//! 3. The result has a line for each other row, and a few for the totals of those.

use dimout_model::{Failure, Result};
use dimout_reconcile::Side;
use dimout_reconcile::sieve::{Layout, SET_ASIDE, Sieve, Spread};

use super::column::{self, Column};
use super::dialect::Dialect;
use crate::comparing::live::Live;

/// PostgreSQL selects at most 1,664 expressions, and a column takes up to eight.
const MOST_COLUMNS: usize = 200;

#[derive(Default)]
struct Parts {
    /// For each side.
    united: [Vec<String>; 2],
    usual: [Vec<String>; 2],
    compared: Vec<String>,
    grouped: Vec<String>,
    sent: Vec<String>,
}

pub fn of(dialect: Dialect, sieve: &Sieve, sides: [&Live; 2]) -> Result<(String, Vec<Layout>)> {
    if sieve.fields.len() > MOST_COLUMNS {
        return Err(Failure::refused(format!("a server compares at most {MOST_COLUMNS} columns")));
    }
    if sides.iter().any(|side| side.relation.types.is_empty()) {
        return Err(Failure::refused("a side has no columns"));
    }
    let mut parts = Parts::default();
    parts.send("sort".into());
    parts.send("COUNT(*)".into());
    let mut layouts = Vec::new();
    for (at, mesh) in sieve.fields.iter().enumerate() {
        let types = [0, 1].map(|side| &*sides[side].relation.types[mesh.places[side]]);
        let declared = [0, 1].map(|side| sides[side].head().columns[mesh.places[side]].declared);
        let mut column = column::of(dialect, mesh, types, declared)?;
        column.is_listed |= mesh.each_value;
        let layout = parts.add(dialect, at, &column, mesh.places);
        layouts.push(Layout { is_spelled_key: column.is_spelled && at < sieve.keys, ..layout });
        if mesh.each_day && !column.is_listed {
            let time = &parts.compared[at];
            parts.grouped.push(format!("CAST({time} AS DATE)"));
            // In every zone, a day begins at a quarter of an hour of UTC.
            let quarter = format!("EXTRACT(HOUR FROM {time}) * 4 + FLOOR(EXTRACT(MINUTE FROM {time}) / 15)");
            parts.grouped.extend(mesh.zones.iter().any(Option::is_some).then_some(quarter));
        }
    }

    let united = [0, 1].map(|side| {
        let (usual, cells) = (parts.usual[side].concat(), parts.united[side].join(", "));
        let usual = format!("CASE WHEN {}{usual} THEN 1 ELSE 0 END", dialect.premise());
        format!("SELECT {side} AS side, {usual} AS usual, {cells} FROM ({}) t", sides[side].relation.select)
    });
    let key = if sieve.keys == 0 {
        String::new()
    } else {
        format!("PARTITION BY {}", parts.compared[..sieve.keys].join(", "))
    };
    let row = format!("PARTITION BY {}, usual", parts.compared.join(", "));
    let counted = format!(
        "SELECT u.*, COUNT(*) OVER ({key}) AS of_key, COUNT(*) OVER ({row}) AS alike, SUM(side) OVER ({row}) AS in_new \
         FROM ({}) u",
        united.join(" UNION ALL ")
    );
    let is_equal = format!(
        "usual = 1 AND alike = of_key AND alike = 2 * in_new{}",
        if sieve.is_bag { "" } else { " AND alike = 2" }
    );
    let sorted = format!(
        "SELECT w.*, CASE WHEN {is_equal} THEN {SET_ASIDE} ELSE side END AS sort FROM ({counted}) w \
         WHERE side = 0 OR NOT ({is_equal})"
    );
    let statement =
        format!("SELECT {} FROM ({sorted}) s GROUP BY sort, {}", parts.sent.join(", "), parts.grouped.join(", "));
    Ok((statement, layouts))
}

impl Parts {
    /// Gives its place in a line.
    fn send(&mut self, cell: String) -> usize {
        self.sent.push(format!("{cell} AS r{}", self.sent.len()));
        self.sent.len() - 1
    }

    fn unite(&mut self, name: String, cells: [&str; 2]) -> String {
        self.united.iter_mut().zip(cells).for_each(|(list, cell)| list.push(format!("{cell} AS {name}")));
        name
    }

    fn add(&mut self, dialect: Dialect, at: usize, column: &Column, places: [usize; 2]) -> Layout {
        let [old, new] = &column.carried;
        let carried = match column.is_shared {
            true => vec![self.unite(format!("o{at}"), [old, new])],
            false => vec![self.unite(format!("o{at}"), [old, "NULL"]), self.unite(format!("n{at}"), ["NULL", new])],
        };
        let compared = match &column.compared {
            Some([old, new]) => self.unite(format!("x{at}"), [old, new]),
            None => carried[0].clone(),
        };
        for ((all, usual), place) in self.usual.iter_mut().zip(&column.usual).zip(places) {
            all.extend(usual.as_ref().map(|usual| format!(" AND (c{place} IS NULL OR {usual})")));
        }

        let is_aside = format!("sort = {SET_ASIDE}");
        let telling = if column.is_digest { std::slice::from_ref(&compared) } else { &carried };
        self.grouped.extend(telling.iter().map(|cell| match column.is_listed {
            true => cell.clone(),
            false => format!("CASE WHEN NOT ({is_aside}) THEN {cell} END"),
        }));
        let extreme = |which: &str, side: usize| {
            let (before, after) = column.sent[side];
            format!("{before}{which}({}){after}", carried[side])
        };
        let value: Vec<usize> = (0..carried.len()).map(|side| self.send(extreme("MIN", side))).collect();
        let spread = (!column.is_listed).then(|| {
            let sum = column.sum.parts(dialect, &is_aside, &carried[0], &compared);
            Spread {
                greatest: self.send(extreme("MAX", 0)),
                filled: self.send(format!("COUNT({})", carried[0])),
                sum: sum.into_iter().map(|(part, unit)| (self.send(part), unit)).collect(),
            }
        });
        self.compared.push(compared);
        Layout { value: [value[0], value[value.len() - 1]], spread, is_spelled_key: false }
    }
}
