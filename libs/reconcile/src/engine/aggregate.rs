//! One side's nulls, sum, least and greatest value of one column.

use super::lane::Lane;
use super::vectorized;
use crate::values::{Kind, NULL, ODD, Sum};
use crate::{Span, Texts, Value};

#[derive(Clone, Default)]
pub struct Aggregate {
    pub nulls: u64,
    pub sum: Sum,
    words: Option<(i64, i64)>,
    /// Of texts and odd values.
    others: Option<(Value, Value)>,
}

/// The extremes of one lane, which tell how tightly it can be packed.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    Words(i64, i64),
    /// Of the texts that are not empty.
    Texts(&'a [u8], &'a [u8]),
    Nothing,
}

impl Aggregate {
    pub fn add<'a>(&mut self, kind: Kind, lane: Lane<'a>) -> Extent<'a> {
        match lane {
            Lane::Words { words, odd } => {
                for (_, value) in odd {
                    self.sum.add(value);
                    // A text among numbers is neither the least nor the greatest of them.
                    if !matches!(value, Value::Text(_)) {
                        self.widen(value, value);
                    }
                }
                self.add_words(kind, words)
            }
            Lane::Text { texts, empty_is_null } => self.add_texts(texts, empty_is_null),
        }
    }

    fn add_words<'a>(&mut self, kind: Kind, words: &[i64]) -> Extent<'a> {
        let (least, greatest, nulls, sum) = vectorized(
            #[inline(always)]
            move || {
                let (mut least, mut greatest, mut nulls) = (i64::MAX, NULL, 0);
                // The halves are summed apart, since vectors have no 128-bit sums.
                let (mut high, mut low, mut negatives) = (0_u64, 0_u64, 0_u64);
                for &word in words {
                    let counted = if word > ODD { word as u64 } else { 0 };
                    least = least.min(if word > ODD { word } else { i64::MAX });
                    greatest = greatest.max(word);
                    nulls += u64::from(word == NULL);
                    high += counted >> 32;
                    low += counted & 0xffff_ffff;
                    negatives += counted >> 63;
                }
                (least, greatest, nulls, (i128::from(high) << 32) + i128::from(low) - (i128::from(negatives) << 64))
            },
        );
        self.nulls += nulls;
        match kind {
            Kind::Float => words.iter().for_each(|word| self.sum.add_word(kind, *word)),
            _ => self.sum.words += sum,
        }
        if greatest <= ODD {
            return Extent::Nothing;
        }
        self.words = Some(self.words.map_or((least, greatest), |(a, b)| (a.min(least), b.max(greatest))));
        Extent::Words(least, greatest)
    }

    fn add_texts<'a>(&mut self, texts: Texts<'a>, empty_is_null: bool) -> Extent<'a> {
        let count = |(empty, marked): (u32, u32), span: &Span, times: u32| {
            (empty + times * u32::from(span.size() == 0), marked + times * u32::from(span.is_null()))
        };
        let ((empty, marked), extremes) = match texts.codes {
            None => vectorized(
                #[inline(always)]
                move || {
                    let counts = texts.spans.iter().fold((0, 0), |counts, span| count(counts, span, 1));
                    (counts, extremes(texts.bytes, texts.spans))
                },
            ),
            Some(codes) => {
                let mut uses = vec![0; texts.spans.len()];
                codes.iter().for_each(|code| uses[*code as usize] += 1);
                let used = texts.spans.iter().zip(uses).filter(|(_, uses)| *uses > 0);
                let counts = used.clone().fold((0, 0), |counts, (span, uses)| count(counts, span, uses));
                (counts, extremes(texts.bytes, &used.map(|(span, _)| *span).collect::<Vec<_>>()))
            }
        };
        self.nulls += u64::from(if empty_is_null { empty } else { marked });
        if !empty_is_null && empty > marked {
            self.widen(&"".into(), &"".into());
        }
        let Some((least, greatest)) = extremes else { return Extent::Nothing };
        if !matches!(&self.others, Some((Value::Text(a), Value::Text(b))) if **a <= *least && *greatest <= **b) {
            self.widen(&Value::Text(least.to_vec()), &Value::Text(greatest.to_vec()));
        }
        Extent::Texts(least, greatest)
    }

    fn widen(&mut self, low: &Value, high: &Value) {
        let (least, greatest) = self.others.get_or_insert_with(|| (low.clone(), high.clone()));
        if low < least {
            *least = low.clone();
        }
        if high > greatest {
            *greatest = high.clone();
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.nulls += other.nulls;
        self.sum.merge(&other.sum);
        self.merge_range(other);
    }

    pub fn merge_range(&mut self, other: &Self) {
        self.words = self.words.into_iter().chain(other.words).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        other.others.iter().for_each(|(least, greatest)| self.widen(least, greatest));
    }

    /// The least and the greatest value, which are null if all are.
    pub fn range(&self, kind: Kind) -> (Value, Value) {
        let ranges = self.words.map(|(a, b)| (kind.value(a), kind.value(b))).into_iter().chain(self.others.clone());
        ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((Value::Null, Value::Null))
    }
}

/// The least and the greatest text that is not empty.
#[inline(always)]
fn extremes<'a>(bytes: &'a [u8], spans: &[Span]) -> Option<(&'a [u8], &'a [u8])> {
    // Ranks order as the texts do: 15 bytes and the length. Only texts of 16 bytes or more can tie.
    let rank = |span: Span| span.front(bytes).swap_bytes() & !0xff | span.size().min(16) as u128;
    let first = *spans.iter().find(|span| span.size() > 0)?;
    let (mut least, mut greatest) = (first.of(bytes), first.of(bytes));
    let (mut low, mut width) = (rank(first), 0);
    for &span in spans {
        let rank = rank(span);
        let above = rank.wrapping_sub(low);
        // One branch, rarely taken: empty texts and short extremes come too often to be guessed.
        let outside = (above > width) & (span.size() > 0);
        let tied = ((above == 0) | (above == width)) & (span.size() > 15);
        if std::hint::select_unpredictable(outside, true, tied) {
            let text = span.of(bytes);
            if text < least {
                (least, width, low) = (text, low + width - rank, rank);
            } else if text > greatest {
                (greatest, width) = (text, above);
            }
        }
    }
    Some((least, greatest))
}
