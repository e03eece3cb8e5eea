//! The values that stand for missing cells.

use crate::kind::Number;
use crate::{Kind, Summary};

pub const UNANNOUNCED: &str = "a cell is missing, though the summary says that none is";

#[inline(always)]
pub fn is_missing(value: f64, marker: f64) -> bool {
    value.is_nan() | (value == marker) | (is_lowest_single(marker) & is_lowest_single(value))
}

/// Programs print the lowest float32 with different digits in the header and in the cells.
#[inline(always)]
pub fn is_lowest_single(value: f64) -> bool {
    (-3.4029e38..-3.4028e38).contains(&value)
}

/// The customary -9999, or else a round number that `kind` can hold, well outside the values.
pub fn choose_marker(summary: &Summary, kind: Kind) -> Option<String> {
    let nines = (4..8).map(|digits| "9".repeat(digits));
    let sizes = nines.chain((8..39).map(|exponent| format!("1e{exponent}")));
    let extreme = match kind {
        Kind::U8 => Some("255"),
        Kind::I16 => Some("-32768"),
        Kind::U16 => Some("65535"),
        Kind::U32 => Some("4294967295"),
        _ => None,
    };
    let is_clear = |text: &String| {
        let marker: f64 = text.parse().expect("a candidate is a number");
        // A GIS may compare as float32, and with a tolerance.
        let margin = marker.abs() * 1e-5;
        !(summary.min - margin..=summary.max + margin).contains(&marker)
            && kind.store(Number::Real(marker), &mut [0; 8][..kind.bytes()]).is_some()
    };
    let negative = sizes.clone().map(|size| format!("-{size}"));
    let mut candidates = negative.chain(extreme.map(String::from)).chain(sizes);
    candidates.find(is_clear).or_else(|| kind.is_float().then(|| "nan".to_owned()))
}
