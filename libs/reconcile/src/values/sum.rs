//! Sums that lose nothing, and so do not depend on the order of the rows.

use super::{Kind, NULL, Number, ODD, Value};

#[derive(Clone, Default)]
pub struct Sum {
    /// Of the words of a column of [`Kind::Number`].
    pub words: i128,
    rest: Option<Box<Rest>>,
}

#[derive(Clone)]
struct Rest {
    decimal: Window,
    binary: Window,
    /// What is too long for the windows.
    long: Number,
}

/// A sum of digits for each exponent from `first` on.
#[derive(Clone, Default)]
struct Window {
    first: i32,
    sums: Vec<i128>,
}

impl Window {
    #[inline]
    fn at(&mut self, exponent: i32) -> &mut i128 {
        if self.sums.is_empty() {
            self.first = exponent;
        } else if exponent < self.first {
            self.sums.splice(0..0, (exponent..self.first).map(|_| 0));
            self.first = exponent;
        }
        let place = (exponent - self.first) as usize;
        if place >= self.sums.len() {
            self.sums.resize(place + 1, 0);
        }
        &mut self.sums[place]
    }

    fn entries(&self) -> impl Iterator<Item = (i32, i128)> {
        (self.first..).zip(self.sums.iter().copied())
    }
}

impl Sum {
    #[inline]
    fn rest(&mut self) -> &mut Rest {
        let empty = || Box::new(Rest { decimal: Window::default(), binary: Window::default(), long: Number::ZERO });
        self.rest.get_or_insert_with(empty)
    }

    #[inline]
    pub fn add_word(&mut self, kind: Kind, word: i64) {
        if word == NULL || word == ODD || word == 0 {
            return;
        }
        if kind != Kind::Float {
            self.words += i128::from(word);
            return;
        }
        let (exponent, fraction) = ((word.abs() >> 52) as i32, word.abs() & ((1 << 52) - 1));
        let digits = fraction | i64::from(exponent > 0) << 52;
        *self.rest().binary.at(exponent.max(1) - 1075) += i128::from(digits * word.signum());
    }

    pub fn add(&mut self, value: &Value) {
        let Value::Number(number) = value else { return };
        let rest = self.rest();
        let added = number.parts().and_then(|(digits, exponent)| {
            let sum = rest.decimal.at(exponent);
            sum.checked_add(digits).map(|more| *sum = more)
        });
        if added.is_none() {
            rest.long = rest.long.plus(number);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.words += other.words;
        let Some(rest) = &other.rest else { return };
        let decimal = rest.decimal.entries().map(|(exponent, digits)| Number::new(digits, exponent));
        decimal.chain([rest.long.clone()]).for_each(|number| self.add(&Value::Number(number)));
        rest.binary.entries().for_each(|(exponent, digits)| *self.rest().binary.at(exponent) += digits);
    }

    pub fn exact(&self, kind: Kind) -> Number {
        let words = Number::new(self.words, -(kind.places() as i32));
        let Some(rest) = &self.rest else { return words };
        let decimal = rest.decimal.entries().map(|(exponent, digits)| Number::new(digits, exponent));
        let binary = rest.binary.entries().filter(|(_, digits)| *digits != 0);
        let binary = binary.map(|(exponent, digits)| Number::power_of_two(exponent).times(&Number::new(digits, 0)));
        decimal.chain(binary).fold(words.plus(&rest.long), |sum, number| sum.plus(&number))
    }

    /// A sum of floats is rounded once, at the end.
    pub fn total(&self, kind: Kind) -> Number {
        let exact = self.exact(kind);
        match (kind == Kind::Float).then(|| exact.nearest_float().into()) {
            Some(Value::Number(rounded)) => rounded,
            _ => exact,
        }
    }
}
