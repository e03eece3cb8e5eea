//! The header of an ESRI ASCII grid, with lines like `ncols 40`.

use super::words::Words;
use crate::error::{Fault, Result, bail};
use crate::geo::georef::Georef;
use crate::grid::Header;
use crate::values::numbers;

const KEYS: [&str; 10] = [
    "ncols",
    "nrows",
    "xllcorner",
    "yllcorner",
    "xllcenter",
    "yllcenter",
    "cellsize",
    "dx",
    "dy",
    "nodata_value",
];

/// Leaves `words` at the first cell.
pub fn read(words: &mut Words) -> Result<Header> {
    let mut entries = Entries(Vec::new());
    while let Some(key) = key(words.current()) {
        let line = words.line();
        if entries.get(key).is_some() {
            bail!("line {line}: {key} is given twice");
        }
        words.advance()?;
        if words.current().is_empty() || words.line() != line {
            bail!("line {line}: {key} has no value");
        }
        let value = numbers::real(words.current());
        entries.0.push((
            key,
            validate(key, value).map_err(|wanted| {
                Fault(format!("line {line}: {key} must be {wanted}, not {}", words.quoted()))
            })?,
        ));
        words.advance()?;
    }
    // A misspelt key ends the header early, which is better reported than the keys after it.
    if !words.current().is_empty() && numbers::real::<f64>(words.current()).is_none() {
        bail!("line {}: {} is neither a header key nor a number", words.line(), words.quoted());
    }

    let (rows, columns) = (entries.require("nrows")?, entries.require("ncols")?);
    Ok(Header {
        georef: entries.georef(rows)?,
        nodata: entries.get("nodata_value"),
        ..Header::new("ESRI ASCII", &[rows as usize, columns as usize], None)
    })
}

pub fn key(word: &[u8]) -> Option<&'static str> {
    KEYS.into_iter().find(|key| word.eq_ignore_ascii_case(key.as_bytes()))
}

/// The error says what the key wants.
fn validate(key: &str, value: Option<f64>) -> Result<f64, &'static str> {
    match key {
        "ncols" | "nrows" => {
            value.filter(|&n| n >= 1.0 && n.fract() == 0.0).ok_or("a whole number above 0")
        }
        "cellsize" | "dx" | "dy" => {
            value.filter(|&size| size > 0.0 && size.is_finite()).ok_or("a number above 0")
        }
        "nodata_value" => value.ok_or("a number, `nan` or `null`"),
        _ => value.filter(|coordinate| coordinate.is_finite()).ok_or("a number"),
    }
}

struct Entries(Vec<(&'static str, f64)>);

impl Entries {
    fn get(&self, key: &str) -> Option<f64> {
        self.0.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    fn require(&self, key: &str) -> Result<f64> {
        self.get(key).ok_or_else(|| Fault(format!("the header has no {key}")))
    }

    /// The value of `usual`, or that of `other` plus `shift`.
    fn either(&self, usual: &str, other: &str, shift: f64) -> Result<f64> {
        match (self.get(usual), self.get(other).map(|value| value + shift)) {
            (Some(a), Some(b)) if a != b => bail!("{usual} and {other} contradict each other"),
            (None, Some(value)) => Ok(value),
            _ => self.require(usual),
        }
    }

    fn georef(&self, rows: f64) -> Result<Option<Georef>> {
        if self.0.iter().all(|(key, _)| matches!(*key, "ncols" | "nrows" | "nodata_value")) {
            return Ok(None);
        }
        let cell_width = self.either("cellsize", "dx", 0.0)?;
        let cell_height = self.either("cellsize", "dy", 0.0)?;
        let west = self.either("xllcorner", "xllcenter", -cell_width / 2.0)?;
        let south = self.either("yllcorner", "yllcenter", -cell_height / 2.0)?;
        let north = south + rows * cell_height;
        Ok(Some(Georef { west, north, cell_width, cell_height, ..Georef::default() }))
    }
}
