//! Counts formulas, and the values that were typed over or among them, as the cells go by in rows.

const COLUMNS: usize = 16_384;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Cell {
    #[default]
    Empty,
    Text,
    Number,
    Formula,
}

/// An unbroken run of filled cells down one column.
#[derive(Clone, Copy, Default)]
struct Run {
    next_row: usize,
    last: [Cell; 2],
    formulas: u64,
    numbers: u64,
    /// Numbers with a formula to the left and to the right.
    flanked: u64,
    /// Text with a formula above and below.
    texts: u64,
}

impl Run {
    fn typed(&self) -> u64 {
        let numbers = match self {
            run if run.formulas >= run.numbers.max(2) => run.numbers,
            // A whole column of inputs may lie between two of formulas.
            run if run.flanked == 1 || run.flanked * 2 < run.numbers => run.flanked,
            _ => 0,
        };
        numbers + self.texts
    }
}

#[derive(Default)]
pub struct Tally {
    runs: Vec<Run>,
    /// The row and column after the last cell, and the two cells before that.
    next: (usize, usize),
    left: [Cell; 2],
    formulas: u64,
    typed: u64,
}

impl Tally {
    pub fn add(&mut self, row: usize, column: usize, cell: Cell) {
        if cell == Cell::Empty || column >= COLUMNS {
            return;
        }
        self.runs.resize(self.runs.len().max(column + 1), Run::default());
        let left = if self.next == (row, column) { self.left } else { Default::default() };
        if cell == Cell::Formula && left == [Cell::Formula, Cell::Number] {
            self.runs[column - 1].flanked += 1;
        }
        (self.next, self.left) = ((row, column + 1), [left[1], cell]);
        let run = &mut self.runs[column];
        if run.next_row != row {
            self.typed += std::mem::take(run).typed();
        }
        run.texts += u64::from(cell == Cell::Formula && run.last == [Cell::Formula, Cell::Text]);
        run.formulas += u64::from(cell == Cell::Formula);
        run.numbers += u64::from(cell == Cell::Number);
        (run.next_row, run.last) = (row.saturating_add(1), [run.last[1], cell]);
        self.formulas += u64::from(cell == Cell::Formula);
    }

    pub fn end_sheet(&mut self) {
        self.typed += self.runs.drain(..).map(|run| run.typed()).sum::<u64>();
        self.left = Default::default();
    }

    /// Formulas and typed values.
    pub fn finish(mut self) -> (u64, u64) {
        self.end_sheet();
        (self.formulas, self.typed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overrides_count_and_inputs_do_not() {
        for (sheet, expected) in [
            ("ttt 11= 111 11= 11=", (3, 1)),
            ("t 1 1 1 =", (1, 0)),
            ("= t = =", (3, 1)),
            ("t111 t=1= t111", (2, 1)),
            ("=1= =1= =1=", (6, 0)),
            ("= = . 1", (2, 0)),
        ] {
            let mut tally = Tally::default();
            for (row, cells) in sheet.split(' ').enumerate() {
                for (column, sign) in cells.chars().enumerate() {
                    let kinds = [Cell::Empty, Cell::Text, Cell::Number, Cell::Formula];
                    tally.add(row, column, kinds[".t1=".find(sign).unwrap()]);
                }
            }
            assert_eq!(tally.finish(), expected, "{sheet}");
        }
    }
}
