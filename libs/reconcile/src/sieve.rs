//! What a database that holds both tables must know to set equal rows aside, and the form of its answer.
//!
//! It may set aside a key that has one row on each side, if the two are certainly equal; in a bag, any equal number
//! of identical rows. It may always do less. Two keys of one side that are equal here must be one key to it.

use jiff::tz::TimeZone;

use crate::plan::Plan;
use crate::values::{Kind, Spelling};
use crate::{Decimal, Declared, Number, Side, Value};

pub struct Sieve {
    /// The key's come first.
    pub fields: Vec<Mesh>,
    pub keys: usize,
    pub is_bag: bool,
}

/// How one column is compared. Pairs are of the old side and the new.
pub struct Mesh {
    pub name: String,
    pub places: [usize; 2],
    pub kind: Kind,
    /// Of times that name none.
    pub zones: [Option<TimeZone>; 2],
    /// Texts that stand for null.
    pub nulls: Vec<Vec<u8>>,
    spellings: [Spelling; 2],
    /// Each of its values has totals of its own, or is counted.
    pub each_value: bool,
    /// Each of its days has.
    pub each_day: bool,
    /// The size of the largest number among the first rows.
    pub largest: f64,
}

impl Sieve {
    pub(crate) fn of(plan: &Plan) -> Self {
        let fields = plan.fields.iter().enumerate().map(|(at, field)| {
            let by = |period: bool| plan.by.iter().any(|by| by.0 == at && by.1.is_some() == period);
            let sizes = field.samples.iter().flatten().filter_map(|value| match value {
                Value::Number(number) if field.kind == Kind::Float => Some(number.nearest_float().abs()),
                _ => None,
            });
            Mesh {
                name: field.name.clone(),
                places: field.places.map(Option::unwrap_or_default),
                kind: field.kind,
                zones: field.spellings.each_ref().map(|spelling| spelling.zone.clone()),
                nulls: field.spellings[0].nulls.clone(),
                spellings: field.spellings.clone(),
                each_value: field.distinct || by(false) || (by(true) && !field.kind.is_time()),
                each_day: by(true),
                largest: sizes.fold(0.0, f64::max),
            }
        });
        Self { fields: fields.collect(), keys: plan.keys, is_bag: plan.is_bag }
    }
}

impl Mesh {
    /// Whether a text that both sides hold is one value.
    pub fn reads_alike(&self, declared: [Declared; 2]) -> bool {
        let [old, new] = &self.spellings;
        // What a server prints for a number or a time has no comma, and begins with the year.
        let typed = declared != [Declared::Text; 2];
        let no_comma = ![old.decimal, new.decimal].contains(&Some(Decimal::Comma));
        old.zone == new.zone && (old.order == new.order || typed) && (old.decimal == new.decimal || typed && no_comma)
    }
}

/// The `Sifted::lines` that begin with this stand for rows that were set aside. Those with 0 or 1 are rows of that side.
pub const SET_ASIDE: usize = 2;

pub struct Sifted {
    /// Texts. The first cell says what a line is, and the second for how many rows of a side it stands.
    pub lines: Box<dyn Side>,
    /// One for each of the sieve's fields.
    pub layouts: Vec<Layout>,
}

/// Where in a line the cells of one field are.
pub struct Layout {
    /// For each side. Of rows that were set aside, the old side's least.
    pub value: [usize; 2],
    /// None, if the rows of a line always have one value.
    pub spread: Option<Spread>,
    /// A key that the database tells apart by its spelling, which is checked to be the only one of its value.
    pub is_spelled_key: bool,
}

pub struct Spread {
    pub greatest: usize,
    /// How many are not null.
    pub filled: usize,
    /// The parts of the sum, each with what it counts.
    pub sum: Vec<(usize, Number)>,
}
