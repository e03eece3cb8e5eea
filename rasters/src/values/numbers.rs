//! Numbers as grid files spell them.

use fast_float2::FastFloat;

use crate::error::quoted;
use crate::values::kind::{FIRST_INEXACT, Kind, Number};

/// Also takes what [`in_plain_spelling`] does, and `null` for NaN.
#[inline]
pub fn real<T: FastFloat>(word: &[u8]) -> Option<T> {
    fast_float2::parse(word).ok().or_else(|| respelled(word))
}

fn respelled<T: FastFloat>(word: &[u8]) -> Option<T> {
    if word.eq_ignore_ascii_case(b"null") {
        return fast_float2::parse("nan").ok();
    }
    // A grid with decimal commas comes here for every cell, so that case allocates nothing.
    let mut buffer = [0; 64];
    let copy = buffer.get_mut(..word.len())?;
    copy.copy_from_slice(word);
    copy.iter_mut().filter(|byte| **byte == b',').for_each(|comma| *comma = b'.');
    let plainly = || fast_float2::parse(in_plain_spelling(str::from_utf8(word).ok()?)).ok();
    fast_float2::parse(copy).ok().or_else(plainly)
}

/// A number with a decimal point and an ASCII minus. Thousands may be parted by blanks or
/// apostrophes, or by points or commas where the other is the decimal mark.
pub fn in_plain_spelling(number: &str) -> String {
    let number = number.replace('\u{2212}', "-");
    let (whole, fraction) = number.split_at(number.rfind(['.', ',']).unwrap_or(number.len()));
    let other_mark = if fraction.starts_with('.') { ',' } else { '.' };
    let groups: Vec<_> = whole.split([other_mark, ' ', '\u{a0}', '\u{202f}', '\'']).collect();
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups[0].trim_start_matches(['-', '+']);
    let is_grouped = (1..=3).contains(&first.len())
        && groups[1..].iter().all(|group| group.len() == 3 && is_digits(group));
    let whole = if is_grouped { groups.concat() } else { whole.into() };
    whole + &fraction.replace(',', ".")
}

/// Reads `12` or `12.00` exactly, even beyond the 53 bits of a float.
fn integer(word: &[u8]) -> Option<Number> {
    let text = str::from_utf8(word).ok()?;
    let (digits, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    if fraction.bytes().any(|digit| digit != b'0') {
        return None;
    }
    digits.parse().map(Number::Signed).or_else(|_| digits.parse().map(Number::Unsigned)).ok()
}

/// Writes `word`, whose nearest float64 is `real`, into `value`, or says why `kind` cannot hold it.
#[inline]
pub fn store(word: &[u8], real: f64, kind: Kind, value: &mut [u8]) -> Result<(), String> {
    refine(word, real, kind).and_then(|number| kind.store(number, value)).ok_or_else(|| {
        let is_long = matches!(kind, Kind::I64 | Kind::U64) && real.abs() >= FIRST_INEXACT;
        kind.refusal(quoted(word)) + if is_long { " in plain digits" } else { "" }
    })
}

/// Goes back to the digits where `real`, their nearest float64, is not enough for `kind`.
#[inline]
fn refine(word: &[u8], real: f64, kind: Kind) -> Option<Number> {
    if real.is_infinite() && word.iter().any(u8::is_ascii_digit) {
        return None;
    }
    // Rounding twice goes wrong only from a tie between two float32s, which ends in 28 zeros.
    if kind == Kind::F32 && real != 0.0 && real.to_bits().trailing_zeros() >= 28 {
        let single = self::real::<f32>(word).filter(|single| single.is_finite());
        return Some(Number::Real(single.map_or(real, f64::from)));
    }
    if !kind.is_float() && real.abs() >= FIRST_INEXACT {
        return integer(word);
    }
    Some(Number::Real(real))
}
