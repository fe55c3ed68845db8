//! The daily files of two old jobs, and those of their replacements, which differ as real ones do.

use dimout_model::{Failure, Result};
use jiff::{ToSpan, civil::Date, tz::TimeZone};

use super::estate::Estate;

pub struct Pair {
    pub job: &'static str,
    pub replacement: &'static str,
    /// The old side and the new, within the estate's folder.
    pub sides: [&'static str; 2],
    /// The key, a place and an amount.
    pub columns: [&'static str; 3],
    /// How many, up to yesterday.
    days: i32,
}

/// Long enough to hold a month end.
pub const MARGIN: Pair = Pair {
    job: "daily_margin.sh",
    replacement: "airflow/margin",
    sides: ["etl01/srv/finance/margin_{date}.csv", "etl01/srv/lake/margin_{date}.csv"],
    columns: ["order_id", "region", "margin"],
    days: 31,
};

pub const STOCK: Pair = Pair {
    job: "stock_levels.py",
    replacement: "airflow/stock",
    sides: ["etl01/srv/out/stock_{date}.csv", "etl01/srv/lake/stock_{date}.csv"],
    columns: ["sku", "depot", "worth"],
    days: 3,
};

/// In files older than so many days, the replacement has lost a region.
const BUG_UNTIL: i32 = 27;

pub fn write(estate: &Estate) -> Result<()> {
    [MARGIN, STOCK].iter().try_for_each(|pair| pair.days(estate).try_for_each(|day| pair.write(estate, day, true)))
}

impl Pair {
    pub fn days(&self, estate: &Estate) -> impl Iterator<Item = Date> + use<> {
        self.first_day(estate).series(1.day()).take(self.days as usize)
    }

    pub fn first_day(&self, estate: &Estate) -> Date {
        estate.today - self.days.days()
    }

    pub fn file(&self, side: usize, day: Date) -> String {
        self.sides[side].replace("{date}", &day.to_string())
    }

    pub fn write(&self, estate: &Estate, day: Date, has_bug: bool) -> Result<()> {
        let age = (estate.today - day).get_days();
        let mut texts = [(); 2].map(|()| self.columns.join(",") + "\n");
        for row in 0..200 {
            let (key, cents) = (100_000 - age * 200 + row, 1500 + (row * 7919 + age * 104_729) % 80_000);
            let place = ["north", "east", "south", "west"][row as usize % 4];
            let line = |place, cents: i32| format!("{key},{place},{}.{:02}\n", cents / 100, cents % 100);
            texts[0] += &line(place, cents);
            let is_past_midnight = age % 3 == 1 && row >= 198;
            let is_lost = has_bug && age > BUG_UNTIL && row % 12 == 0;
            let is_rounded = row % 9 == 1 && row / 9 < 3 + age / 3;
            if !is_past_midnight {
                texts[1] += &line(if is_lost { "" } else { place }, cents + i32::from(is_rounded));
            }
        }
        let written = TimeZone::UTC.to_timestamp(day.at(5, 2, 0, 0)).map_err(Failure::internal)?;
        for (side, text) in texts.iter().enumerate() {
            estate.write(&self.file(side, day), text)?;
            fs_err::File::open(estate.path(&self.file(side, day)))?
                .file()
                .set_modified(written.try_into().map_err(Failure::internal)?)?;
        }
        Ok(())
    }
}
