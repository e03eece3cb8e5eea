//! A total for each label, which does not depend on the order of the cells.

use carpet_lang::action::Reducer;
use carpet_lang::{Bits, Ty};
use serde::{Deserialize, Serialize};

use crate::reduce::{combine, identity, is_ordered};

/// A sum of floats in fixed point, after Demmel and Nguyen's binned sums.
///
/// Each term is cut at every 64th bit of the range of `double`, and each part is added to the bin of
/// its place, with no carry. The highest bin that a term has reached is kept, and the one below it.
/// So at least 64 bits below the largest term count, and no order can change them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct BinnedSum {
    top: u32,
    /// The highest, and then the next.
    bins: [i128; 2],
    /// The sum of the terms that are not finite.
    unbounded: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Total {
    Sum(BinnedSum),
    Other(Bits),
}

/// The labels that some cells have, in order, with their totals.
#[derive(Debug, Serialize, Deserialize)]
pub struct Totals {
    reducer: Reducer,
    ty: Ty,
    count: usize,
    present: Vec<(usize, Total)>,
}

pub struct TotalsInProgress {
    empty: Totals,
    /// For each label, its place among the totals from 1, or else 0.
    places: Vec<u32>,
    totals: Vec<(usize, Total)>,
}

/// The magnitude of a finite term is the first times 2 to the power of the second - 1074.
fn digits_and_place(term: f64) -> (u64, u32) {
    let (exponent, fraction) = ((term.to_bits() >> 52) as u32 & 0x7ff, term.to_bits() << 12 >> 12);
    (fraction | u64::from(exponent > 0) << 52, exponent.max(1) - 1)
}

impl BinnedSum {
    /// As `add` for each, but quick for the terms that lie within the two bins.
    #[inline]
    fn add_all(&mut self, terms: impl Iterator<Item = f64>) {
        let mut bins = [0; 2];
        for term in terms.filter(|&term| term != 0.0) {
            let (digits, place) = digits_and_place(term);
            let shift = (place + 64).wrapping_sub(64 * self.top);
            if shift <= 128 - f64::MANTISSA_DIGITS && term.is_finite() {
                let (shifted, sign) =
                    (u128::from(digits) << shift, i128::from(term.to_bits() as i64 >> 63));
                bins[0] += ((shifted >> 64) as i128 ^ sign) - sign;
                bins[1] += (i128::from(shifted as u64) ^ sign) - sign;
            } else {
                self.join(&BinnedSum {
                    top: self.top,
                    bins: std::mem::take(&mut bins),
                    unbounded: 0.0,
                });
                self.add(term);
            }
        }
        self.bins = [self.bins[0] + bins[0], self.bins[1] + bins[1]];
    }

    #[cold]
    fn add(&mut self, term: f64) {
        if !term.is_finite() {
            self.unbounded += term;
            return;
        }
        let (digits, place) = digits_and_place(term);
        let (shifted, sign) = (u128::from(digits) << (place % 64), if term < 0.0 { -1 } else { 1 });
        let [high, low] = [shifted >> 64, shifted << 64 >> 64].map(|part| sign * part as i128);
        let (top, bins) =
            if high == 0 { (place / 64, [low, 0]) } else { (place / 64 + 1, [high, low]) };
        self.join(&BinnedSum { top, bins, unbounded: 0.0 });
    }

    #[inline]
    fn join(&mut self, other: &BinnedSum) {
        let top = self.top.max(other.top);
        let [ours, theirs] = [&*self, other].map(|sum| match top - sum.top {
            0 => sum.bins,
            1 => [0, sum.bins[0]],
            _ => [0; 2],
        });
        (self.top, self.bins) = (top, [ours[0] + theirs[0], ours[1] + theirs[1]]);
        self.unbounded += other.unbounded;
    }

    fn value(&self) -> f64 {
        let (high, low) = (self.bins[0] + (self.bins[1] >> 64), self.bins[1] as u64);
        // What is dropped from a sum of more than 127 bits lies far below those of a `double`.
        let dropped = (129 - high.unsigned_abs().leading_zeros()).saturating_sub(64).min(64);
        let digits = (high << (64 - dropped)) + (i128::from(low) >> dropped);
        let exponent = 64 * (self.top as i32 - 1) - 1074 + dropped as i32;
        let factors = [exponent / 2, exponent - exponent / 2]
            .map(|it| f64::from_bits(((it + 1023) as u64) << 52));
        digits as f64 * factors[0] * factors[1] + self.unbounded
    }
}

impl TotalsInProgress {
    pub fn new(reducer: Reducer, ty: Ty, count: usize) -> TotalsInProgress {
        TotalsInProgress {
            empty: Totals::empty(reducer, ty, count),
            places: vec![0; count],
            totals: vec![],
        }
    }

    /// Gives the place of the first label that is too large, if one is.
    pub fn add(
        &mut self,
        labels: &[Bits],
        values: &[Bits],
        outside: Option<&[u8]>,
    ) -> Result<(), usize> {
        let (&Totals { reducer, ty, count, .. }, mut end) = (&self.empty, 0);
        // Neighbours mostly share a label.
        for same in labels.chunk_by(|a, b| a == b) {
            let (label, cells) = (same[0] as usize, end..end + same.len());
            end = cells.end;
            let mut cells =
                cells.filter(|&at| outside.is_none_or(|flags| flags[at] == 0)).peekable();
            match cells.peek() {
                Some(_) if (same[0] as i64) < 0 => continue,
                Some(&first) if label >= count => return Err(first),
                Some(_) => {}
                None => continue,
            }
            if self.places[label] == 0 {
                self.totals.push((label, Total::empty(reducer, ty)));
                self.places[label] = self.totals.len() as u32;
            }
            let (all, values) = (&values[end - same.len()..end], cells.map(|at| values[at]));
            match &mut self.totals[self.places[label] as usize - 1].1 {
                Total::Sum(sum) if outside.is_none() && ty == Ty::F32 => {
                    sum.add_all(all.iter().map(|&it| Ty::F32.to_f64(it)))
                }
                Total::Sum(sum) if outside.is_none() => {
                    sum.add_all(all.iter().map(|&it| ty.to_f64(it)))
                }
                Total::Sum(sum) => sum.add_all(values.map(|it| ty.to_f64(it))),
                Total::Other(total) if reducer == Reducer::Count => {
                    *total += values.filter(|&it| Ty::Bool.convert(ty, it) == 1).count() as Bits;
                }
                Total::Other(total) => {
                    let values = values.filter(|&it| !ty.is_float() || !ty.to_f64(it).is_nan());
                    let values = values.map(|it| reducer.ty(ty).convert(ty, it));
                    *total = values.fold(*total, |all, it| combine(reducer, ty, all, it));
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Totals {
        self.totals.sort_unstable_by_key(|it| it.0);
        Totals { present: self.totals, ..self.empty }
    }
}

impl Total {
    fn empty(reducer: Reducer, ty: Ty) -> Total {
        match is_ordered(reducer, ty) {
            true => Total::Sum(BinnedSum::default()),
            false => Total::Other(identity(reducer, ty)),
        }
    }
}

impl Totals {
    pub(super) fn empty(reducer: Reducer, ty: Ty, count: usize) -> Totals {
        Totals { reducer, ty, count, present: Vec::new() }
    }

    pub(super) fn join(&mut self, other: Totals) {
        let Totals { reducer, ty, present, .. } = self;
        present.extend(other.present);
        present.sort_by_key(|it| it.0);
        present.dedup_by(|later, kept| {
            match (&mut kept.1, &later.1) {
                _ if kept.0 != later.0 => return false,
                (Total::Sum(kept), Total::Sum(later)) => kept.join(later),
                (Total::Other(kept), Total::Other(later)) => {
                    *kept = combine(*reducer, *ty, *kept, *later)
                }
                _ => unreachable!("the totals of one reduction are of one kind"),
            }
            true
        });
    }

    /// A label that no cell has gets 0.
    pub(super) fn results(&self) -> Vec<Bits> {
        let mut results = vec![0; self.count];
        for (label, total) in &self.present {
            results[*label] = match total {
                Total::Sum(sum) if sum.value().is_nan() => f64::NAN.to_bits(),
                Total::Sum(sum) => sum.value().to_bits(),
                Total::Other(bits) => *bits,
            };
        }
        results
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(terms: &[f64]) -> BinnedSum {
        let mut sum = BinnedSum::default();
        sum.add_all(terms.iter().copied());
        sum
    }

    #[test]
    fn one_term_comes_back_as_it_is() {
        for term in [0.0, 1.0, -0.1, 5e-324, -f64::MIN_POSITIVE, f64::MAX, 1e300, f64::INFINITY] {
            assert_eq!(sum(&[term]).value(), term);
        }
    }

    #[test]
    fn what_a_plain_loop_rounds_away_is_kept() {
        assert_eq!(sum(&[1e16, 1.0, -1e16]).value(), 1.0);
        assert_eq!(sum(&[0.1; 1000]).value(), 100.0);
        assert_eq!(sum(&[f64::MAX, f64::MAX, -f64::MAX]).value(), f64::MAX);
        assert!(sum(&[f64::INFINITY, 1.0, f64::NEG_INFINITY]).value().is_nan());
    }

    #[test]
    fn no_order_and_no_split_changes_a_sum() {
        let mut terms: Vec<_> =
            (1..500).map(|it| (f64::from(it) * 1.7).tan().powi(it % 31)).collect();
        let whole = sum(&terms).value();
        for cut in [1, 7, 250, 498] {
            terms.rotate_left(cut);
            terms.reverse();
            let mut joined = sum(&terms[..cut]);
            joined.join(&sum(&terms[cut..]));
            assert_eq!(joined.value().to_bits(), whole.to_bits());
        }
        let mut singly = BinnedSum::default();
        terms.iter().for_each(|&term| singly.add(term));
        assert_eq!(singly.bins, sum(&terms).bins);
    }
}
