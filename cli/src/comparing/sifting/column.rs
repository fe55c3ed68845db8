//! How an engine can be certain that two cells of a column are equal, and total the column exactly.

use dimout_model::{Failure, Result};
use dimout_reconcile::sieve::Mesh;
use dimout_reconcile::{Declared, Kind, Number};

use super::dialect::{Class, Dialect};
use super::zone;

/// Pairs are of the old side and the new.
#[derive(Default)]
pub struct Column {
    /// What comes back of a cell.
    pub carried: [String; 2],
    /// Whether one column of a union holds both sides' without changing any.
    pub is_shared: bool,
    /// What is compared, where that is not what is carried.
    pub compared: Option<[String; 2]>,
    /// Whether `compared` tells apart all that `carried` does.
    pub is_digest: bool,
    /// What a cell that is not null must meet for its row to be set aside.
    pub usual: [Option<String>; 2],
    /// What is put around a carried cell as it is sent.
    pub sent: [(&'static str, &'static str); 2],
    pub sum: Sum,
    /// The engine cannot total it, so each value has a line of its own.
    pub is_listed: bool,
    /// It is compared as text, though it will be read as something else.
    pub is_spelled: bool,
}

#[derive(Default)]
pub enum Sum {
    #[default]
    None,
    Carried(Class),
    /// Of compared doubles that have so many decimal places.
    Places(u32),
    /// Of compared doubles below this power of two.
    Bits(i32),
}

/// Doubles are summed as two integers of so many bits, which hold every bit of those within `ORDERS` of the top.
const LIMB: i32 = 62;
const ORDERS: i32 = 70;

struct Sides<'a> {
    dialect: Dialect,
    mesh: &'a Mesh,
    cells: [String; 2],
    types: [&'a str; 2],
    classes: [Class; 2],
}

fn each<T>(make: impl FnMut(usize) -> T) -> [T; 2] {
    [0, 1].map(make)
}

pub fn of(dialect: Dialect, mesh: &Mesh, types: [&str; 2], declared: [Declared; 2]) -> Result<Column> {
    let classes = types.map(|name| dialect.class(name));
    let sides = Sides { dialect, mesh, cells: mesh.places.map(|place| format!("c{place}")), types, classes };
    let all = |among: &[Class]| classes.iter().all(|class| among.contains(class));
    let could_be_typed = |null: &Vec<u8>| {
        let words = ["t", "f", "true", "false", "nan", "infinity", "-infinity"];
        null.iter().any(u8::is_ascii_digit) || words.iter().any(|word| null.eq_ignore_ascii_case(word.as_bytes()))
    };
    let natively = !mesh.nulls.iter().any(could_be_typed);
    let is_number = natively && mesh.kind.is_number();
    Ok(match mesh.kind {
        Kind::Number { .. } if natively && all(&[Class::Integer, Class::Decimal]) => sides.exact(),
        _ if is_number && all(&[Class::Integer, Class::Decimal, Class::Double]) => sides.doubles(),
        _ if is_number && all(&[Class::Single]) => sides.singles(),
        Kind::Time { .. } if natively && all(&[Class::Local, Class::Instant]) => sides.times(),
        Kind::Text if all(&[Class::Bytes]) && mesh.nulls.is_empty() => {
            Column { sent: [("decode(", ", 'hex')"); 2], ..sides.texts(&[]) }
        }
        _ if classes.iter().any(|class| [Class::Bytes, Class::Single, Class::Double].contains(class)) => {
            return Err(Failure::refused(format!("the server cannot tell which values of {} are equal", mesh.name)));
        }
        Kind::Text => sides.texts(&mesh.nulls),
        Kind::Flag if natively && all(&[Class::Flag]) => sides.texts(&[]),
        _ if mesh.reads_alike(declared) => Column { is_listed: true, is_spelled: true, ..sides.texts(&[]) },
        _ => return Err(Failure::refused(format!("the two sides spell {} in different ways", mesh.name))),
    })
}

impl Sides<'_> {
    fn texts(&self, nulls: &[Vec<u8>]) -> Column {
        let nulls = nulls.iter().map(|null| self.dialect.literal(null)).collect::<Vec<_>>().join(", ");
        let carried = each(|side| match self.dialect.bytes(&self.cells[side], self.types[side]) {
            text if nulls.is_empty() => text,
            text => format!("CASE WHEN {text} NOT IN ({nulls}) THEN {text} END"),
        });
        let [old, new] = carried.each_ref().map(|text| self.dialect.digest(text));
        Column {
            carried,
            is_shared: true,
            compared: old.zip(new).map(Into::into),
            is_digest: true,
            ..Column::default()
        }
    }

    /// With no zeros at the end of its fraction.
    fn digits(&self, side: usize) -> String {
        let text = self.dialect.text(&self.cells[side]);
        let trimmed = format!("TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {text}))");
        format!("CASE WHEN {text} LIKE '%.%' AND {text} NOT LIKE '%E%' THEN {trimmed} ELSE {text} END")
    }

    /// Not NaN, infinite, or too long to count as a number.
    fn is_finite(&self, side: usize) -> Option<String> {
        let cell = &self.cells[side];
        (self.types[side] == "NUMERIC").then(|| format!("abs({cell}) < 1e100 AND scale({cell}) < 100"))
    }

    fn exact(&self) -> Column {
        // Elsewhere, a union of two decimal types can round.
        let is_shared = self.dialect == Dialect::Postgres
            || self.classes == [Class::Integer; 2]
            || (self.dialect == Dialect::Spark && self.types[0] == self.types[1]);
        Column {
            carried: self.cells.clone(),
            is_shared,
            compared: (!is_shared).then(|| each(|side| self.digits(side))),
            usual: each(|side| self.is_finite(side)),
            sum: Sum::Carried(self.classes[0]),
            ..Column::default()
        }
    }

    /// No two decimals of up to 15 digits read as one double, so such a decimal can be compared as its double.
    fn doubles(&self) -> Column {
        let dialect = self.dialect;
        let doubles = each(|side| match (self.classes[side], self.types[side], &self.cells[side]) {
            (_, "FLOAT4", cell) => dialect.double(&dialect.text(cell)),
            (Class::Double, _, cell) => cell.clone(),
            (.., cell) => {
                let double = dialect.double(&dialect.text(cell));
                format!("CASE WHEN LENGTH({}) <= 15 THEN {double} END", self.digits(side))
            }
        });
        let sum = match self.mesh.kind {
            Kind::Number { scale } => Sum::Places(scale),
            _ => Sum::Bits((self.mesh.largest.log2() as i32).clamp(-200, 200) + 16),
        };
        let usual = doubles.each_ref().map(|double| {
            let below = |limit: f64| format!("ABS({double}) < {}", dialect.constant(limit));
            Some(match sum {
                Sum::Bits(top) => {
                    format!("{} AND ({double} = 0 OR NOT {})", below(2_f64.powi(top)), below(2_f64.powi(top - ORDERS)))
                }
                _ => {
                    let power = 10_u64.pow(self.mesh.kind.places()) as f64;
                    let (limit, power) = (below(1e15 / power), dialect.constant(power));
                    let whole = dialect.rounded(&format!("{double} * {power}"));
                    format!("CASE WHEN {limit} THEN {whole} / {power} = {double} END")
                }
            })
        });
        // Adding zero makes one of 0 and -0.
        let compared = doubles.map(|double| format!("({double} + {})", dialect.constant(0.0)));
        Column { carried: self.cells.clone(), compared: Some(compared), usual, sum, ..Column::default() }
    }

    fn singles(&self) -> Column {
        let carried =
            each(|side| format!("({} + {})", self.dialect.double(&self.cells[side]), self.dialect.constant(0.0)));
        Column { carried, is_shared: true, sent: [("CAST(", " AS FLOAT)"); 2], is_listed: true, ..Column::default() }
    }

    fn times(&self) -> Column {
        let dialect = self.dialect;
        let zones = each(|side| self.mesh.zones[side].as_ref().filter(|_| self.classes[side] == Class::Local));
        let offsets = each(|side| zones[side].map(|zone| zone::offset(zone, &self.cells[side])));
        let usual = each(|side| match (dialect.is_usual_time(&self.cells[side]), &offsets[side]) {
            (usual, None) => usual,
            (usual, Some(offset)) => format!("{usual} AND ({offset}) IS NOT NULL"),
        });
        let compared = each(|side| {
            let time = dialect.timestamp(&self.cells[side]);
            let time = offsets[side].as_ref().map_or(time.clone(), |offset| dialect.earlier(&time, offset));
            format!("CASE WHEN {} THEN {time} END", dialect.is_usual_time(&self.cells[side]))
        });
        // MariaDB's types do not say how many places their seconds have.
        let is_shared = dialect != Dialect::MariaDb && self.types[0] == self.types[1];
        let is_bare = |side: usize| dialect == Dialect::MariaDb && self.classes[side] == Class::Instant;
        Column {
            carried: self.cells.clone(),
            is_shared,
            compared: (!is_shared || zones != [None; 2] || self.mesh.each_day).then_some(compared),
            usual: usual.map(Some),
            sent: each(|side| if is_bare(side) { ("CONCAT(", ", 'Z')") } else { ("", "") }),
            ..Column::default()
        }
    }
}

impl Sum {
    /// Aggregates of the rows for which `when` holds, each with what it counts.
    pub fn parts(&self, dialect: Dialect, when: &str, carried: &str, compared: &str) -> Vec<(String, Number)> {
        let sum = |cell: &str, class| dialect.sum(&format!("CASE WHEN {when} THEN {cell} END"), class);
        let whole = |double: &str| sum(&dialect.integer(double), Class::Integer);
        let times = |double: &str, factor: f64| format!("({double}) * {}", dialect.constant(factor));
        match *self {
            Self::None => Vec::new(),
            Self::Carried(class) => vec![(sum(carried, class), Number::new(1, 0))],
            Self::Places(places) => {
                let scaled = dialect.rounded(&times(compared, 10_u64.pow(places) as f64));
                vec![(whole(&scaled), Number::new(1, -(places as i32)))]
            }
            Self::Bits(top) => {
                let scaled = times(compared, 2_f64.powi(LIMB - top));
                let high = dialect.rounded(&scaled);
                let low = times(&format!("{scaled} - {high}"), 2_f64.powi(LIMB));
                vec![
                    (whole(&high), Number::power_of_two(top - LIMB)),
                    (whole(&low), Number::power_of_two(top - 2 * LIMB)),
                ]
            }
        }
    }
}
