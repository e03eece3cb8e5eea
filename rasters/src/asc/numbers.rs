//! Numbers as grid files spell them.

use fast_float2::FastFloat;

use crate::kind::Number;

/// Also takes a decimal comma, and `null` for NaN.
#[inline]
pub fn real<T: FastFloat>(word: &[u8]) -> Option<T> {
    fast_float2::parse(word).ok().or_else(|| respelled(word))
}

fn respelled<T: FastFloat>(word: &[u8]) -> Option<T> {
    if word.eq_ignore_ascii_case(b"null") {
        return fast_float2::parse("nan").ok();
    }
    let mut buffer = [0; 64];
    let copy = buffer.get_mut(..word.len())?;
    copy.copy_from_slice(word);
    *copy.iter_mut().find(|byte| **byte == b',')? = b'.';
    fast_float2::parse(copy).ok()
}

/// Reads `12` or `12.00` exactly, even beyond the 53 bits of a float.
pub fn integer(word: &[u8]) -> Option<Number> {
    let text = str::from_utf8(word).ok()?;
    let (digits, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    if fraction.bytes().any(|digit| digit != b'0') {
        return None;
    }
    digits.parse().map(Number::Signed).or_else(|_| digits.parse().map(Number::Unsigned)).ok()
}
