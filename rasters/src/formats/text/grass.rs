//! The header of a GRASS ASCII grid, with lines like `north: 250`.

use super::words::Words;
use crate::error::{Fault, Result, bail, quoted};
use crate::geo::georef::Georef;
use crate::grid::Header;
use crate::values::numbers;

const KEYS: [&str; 9] =
    ["north", "south", "east", "west", "rows", "cols", "null", "type", "multiplier"];

/// Leaves `words` at the first cell. Also gives the word for a missing cell.
pub fn read(words: &mut Words) -> Result<(Header, Vec<u8>)> {
    let mut entries: Vec<(&str, usize, Vec<u8>)> = Vec::new();
    while let Some(key) = key(words.current()) {
        let line = words.line();
        if entries.iter().any(|entry| entry.0 == key) {
            bail!("line {line}: {key} is given twice");
        }
        let mut value = words.current()[key.len() + 1..].to_vec();
        if value.is_empty() {
            words.advance()?;
            if words.line() != line {
                bail!("line {line}: {key} has no value");
            }
            value = words.current().to_vec();
        }
        entries.push((key, line, value));
        words.advance()?;
    }

    let find = |key| entries.iter().find(|entry| entry.0 == key);
    let number = |key, wanted, is_valid: &dyn Fn(f64) -> bool| {
        let Some((_, line, word)) = find(key) else { bail!("the header has no `{key}:`") };
        let value = numbers::real(word).or_else(|| degrees(word));
        value.filter(|&value: &f64| value.is_finite() && is_valid(value)).ok_or_else(|| {
            Fault(format!("line {line}: {key} must be {wanted}, not {}", quoted(word)))
        })
    };
    let count = |key| number(key, "a whole number above 0", &|n| n >= 1.0 && n.fract() == 0.0);
    let (rows, columns) = (count("rows")?, count("cols")?);
    let south = number("south", "a number", &|_| true)?;
    let west = number("west", "a number", &|_| true)?;
    let north = number("north", "a number above south", &|north| north > south)?;
    let east = number("east", "a number above west", &|east| east > west)?;
    if find("multiplier").is_some() {
        number("multiplier", "1, as cells are loaded unscaled", &|factor| factor == 1.0)?;
    }

    let null = find("null").map_or(b"*".to_vec(), |entry| entry.2.clone());
    let (cell_width, cell_height) = ((east - west) / columns, (north - south) / rows);
    let header = Header {
        georef: Some(Georef { west, north, cell_width, cell_height, ..Georef::default() }),
        nodata: find("null").map(|_| numbers::real(&null).unwrap_or(f64::NAN)),
        ..Header::new("GRASS ASCII", &[rows as usize, columns as usize], None)
    };
    Ok((header, null))
}

pub fn key(word: &[u8]) -> Option<&'static str> {
    let name = &word[..word.iter().position(|&byte| byte == b':')?];
    KEYS.into_iter().find(|key| name.eq_ignore_ascii_case(key.as_bytes()))
}

/// GRASS writes latitudes and longitudes as `45:30:15N`.
fn degrees(word: &[u8]) -> Option<f64> {
    let (hemisphere, parts) = word.split_last()?;
    let sign = match hemisphere.to_ascii_uppercase() {
        b'N' | b'E' => 1.0,
        b'S' | b'W' => -1.0,
        _ => return None,
    };
    let parts = parts.splitn(3, |&byte| byte == b':').zip([1.0, 60.0, 3600.0]);
    parts.map(|(part, per_degree)| Some(sign * numbers::real::<f64>(part)? / per_degree)).sum()
}
