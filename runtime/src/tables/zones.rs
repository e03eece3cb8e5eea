//! The time zone that a table gives apart from its dates: in their heading, or in a column.

use camelot_rasters::table::{has_zone, read_offset};

use super::table::Table;
use crate::error::Result;

const HEADINGS: [&str; 5] = ["tz", "tz_cd", "timezone", "time zone", "time_zone"];
/// The names in the `tz_cd` of the US Geological Survey, with their hours. Elsewhere some of them
/// mean other zones.
const AMERICAN: [(&str, f64); 12] = [
    ("AST", -4.0),
    ("EDT", -4.0),
    ("EST", -5.0),
    ("CDT", -5.0),
    ("CST", -6.0),
    ("MDT", -6.0),
    ("MST", -7.0),
    ("PDT", -7.0),
    ("PST", -8.0),
    ("AKDT", -8.0),
    ("AKST", -9.0),
    ("HST", -10.0),
];

pub fn is_heading(heading: &str) -> bool {
    HEADINGS.iter().any(|it| heading.trim().eq_ignore_ascii_case(it))
}

/// The seconds by which each row's time is ahead of UTC, beyond what the `columns` of its date and
/// its time say themselves.
pub fn offsets(table: &Table, columns: &[usize]) -> Result<Vec<f64>> {
    let rows = table.words(0).len();
    let unknown = |zone: &str| {
        format!("the time zone `{zone}` is not known; write its offset, as in UTC+01:00")
    };
    if columns.iter().any(|&column| has_zone(table.words(column)[0])) {
        return Ok(vec![0.0; rows]);
    }
    if let Some(column) = table.header().iter().position(|heading| is_heading(heading)) {
        let is_american = table.header()[column].eq_ignore_ascii_case("tz_cd");
        let offset = |(row, zone): (usize, &str)| {
            let named =
                AMERICAN.iter().find(|it| is_american && it.0 == zone).map(|it| it.1 * 3600.0);
            named
                .or(read_offset(zone))
                .map_or_else(|| table.refuse_cell(row, column, &unknown(zone)), Ok)
        };
        return table.words(column).into_iter().enumerate().map(offset).collect();
    }
    let named =
        columns.iter().find_map(|&column| Some((column, zone_in(table.header().get(column)?)?)));
    match named.map(|(column, zone)| (column, zone, read_offset(zone))) {
        None => Ok(vec![0.0; rows]),
        Some((.., Some(offset))) => Ok(vec![offset; rows]),
        Some((column, zone, None)) => table.refuse_cell(0, column, &unknown(zone)),
    }
}

/// As in `Time (UTC+02:00)`, `Date Time, GMT-05:00` and `Datum [MESZ]`.
fn zone_in(heading: &str) -> Option<&str> {
    if let Some(start) = heading.find("UTC").or(heading.find("GMT")) {
        let is_part = |it: char| it.is_ascii_digit() || " +-:".contains(it);
        let length =
            heading[start + 3..].find(|it| !is_part(it)).unwrap_or(heading.len() - start - 3);
        return Some(heading[start..start + 3 + length].trim());
    }
    let is_name = |word: &&str| {
        matches!(word.len(), 3 | 4)
            && word.bytes().all(|it| it.is_ascii_uppercase())
            && word.ends_with(['T', 'Z'])
            && *word != "ZEIT"
    };
    heading.split(|it: char| !it.is_alphabetic()).skip(1).find(is_name)
}
