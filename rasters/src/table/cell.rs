//! What a cell of a table looks like.

use super::dates;
use crate::values::numbers;

/// How tables say that they have no value, in lower case. Any spreadsheet error does too.
const MISSING: [&str; 17] = [
    "na", "n/a", "n.a.", "nd", "n.d.", "n.r.", "nan", "null", "none", "nodata", "no data",
    "missing", "trace", "*", "-", "--", "?",
];
const UNITS: [&str; 22] = [
    "mm", "cm", "m", "km", "in", "ft", "s", "sec", "min", "h", "hr", "d", "kg", "t", "deg", "degC",
    "degrees", "K", "Pa", "hPa", "kPa", "cfs",
];
/// A word that starts as a number and has more letters than this is a title, as in "2024 survey".
const MOST_STRAY_LETTERS: usize = 4;

/// What the reader of a table expects to find in it.
#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    /// Whether a cell is a heading that the reader looks for.
    pub is_heading: &'a dyn Fn(&str) -> bool,
    /// Whether a word is a value as a number would be, such as the name of a file.
    pub is_value: &'a dyn Fn(&str) -> bool,
}

impl Vocabulary<'_> {
    /// For a table of numbers whose headings do not matter.
    pub const NONE: Vocabulary<'static> =
        Vocabulary { is_heading: &|_| false, is_value: &|_| false };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Empty,
    Number,
    /// A date, a time of day, or both.
    Time,
    Missing,
    /// Nearly a number, as `2 m` and `1O` are.
    Damaged,
    Word,
}

impl Class {
    pub fn of(field: &[u8], vocabulary: Vocabulary) -> Class {
        let text = String::from_utf8_lossy(field);
        let is_error = field.starts_with(b"#")
            && (field.ends_with(b"!") || field.ends_with(b"?") || field.ends_with(b"##"))
            && !field.iter().any(|byte| byte.is_ascii_lowercase() || *byte == b' ');
        let unsigned = text.trim_start_matches(['-', '+', '\u{2212}', '.', '<', '>', '~', '\'']);
        let has_letter_for_digit =
            matches!(field, [b'O' | b'o' | b'l', b'.' | b',', b'0'..=b'9', ..]);
        if field.is_empty() {
            Class::Empty
        } else if is_error || MISSING.contains(&text.to_lowercase().trim_start_matches('#')) {
            Class::Missing
        } else if numbers::real::<f64>(field).is_some() || (vocabulary.is_value)(&text) {
            Class::Number
        } else if dates::is_time(&text) {
            Class::Time
        } else if (unsigned.starts_with(char::is_numeric) || has_letter_for_digit)
            && text.chars().filter(|it| it.is_alphabetic()).count() <= MOST_STRAY_LETTERS
        {
            Class::Damaged
        } else {
            Class::Word
        }
    }

    pub fn is_value(self) -> bool {
        matches!(self, Class::Number | Class::Time)
    }
}

pub(super) fn is_unit(field: &[u8]) -> bool {
    let text = String::from_utf8_lossy(field);
    let has_signs = text.starts_with(['(', '[']) || text.contains(['/', '%', '°', '^', '²', '³']);
    has_signs && !is_quantity(field) || UNITS.contains(&&*text)
}

/// Whether a cell is a number with something around it, as `5%`, `1/2` and `(5)` are. The units
/// `1/s` and `10^3 m` are not, and neither are the widths `20d` and `14n` of USGS's columns.
pub(super) fn is_quantity(field: &[u8]) -> bool {
    let text = String::from_utf8_lossy(field);
    let text = text.trim_start_matches(['(', '[', '-', '+', '\u{2212}', '.', '<', '>', '~', ' ']);
    let is_reciprocal =
        text.strip_prefix("1/").is_some_and(|it| it.starts_with(char::is_alphabetic));
    let is_width = matches!(text.trim_start_matches(char::is_numeric), "s" | "d" | "n");
    let is_scaled = text.starts_with("10^") && text.contains(char::is_alphabetic);
    text.starts_with(char::is_numeric) && !is_reciprocal && !is_width && !is_scaled
}

/// Whether the mark in a number such as `2,500` or `2.500` may part thousands, not decimals.
pub fn may_part_thousands(field: &[u8], mark: u8) -> bool {
    matches!(field, [.., it, _, _, _] if *it == mark)
        && !matches!(field, [b'0', ..] | [b'-', b'0', ..])
}
