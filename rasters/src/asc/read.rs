use std::fs::{self, File};
use std::path::Path;

use super::words::Words;
use super::{header, numbers};
use crate::error::{Result, bail, place};
use crate::format::Decoder;
use crate::kind::Number;
use crate::{Band, Header, Kind};

pub fn open(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    let file = File::open(path)?;
    let bytes = file.metadata()?.len();
    let mut words = Words::new(file)?;
    let mut header = header::read(&mut words)?;
    let (rows, columns) = (header.shape[0], header.shape[1]);
    // A value takes at least a digit and a blank.
    if rows.saturating_mul(columns) as u64 > bytes / 2 {
        bail!("the file is cut short: {bytes} bytes cannot hold {rows} rows of {columns} values");
    }
    if let Some(georef) = &mut header.georef {
        georef.crs = projection(path)?;
    }
    let marker = header.nodata.unwrap_or(f64::NAN);
    Ok((header, Box::new(Cells { words, rows, columns, marker })))
}

fn projection(grid: &Path) -> Result<Option<String>> {
    let mut siblings = ["prj", "PRJ"].into_iter().map(|extension| grid.with_extension(extension));
    let Some(path) = siblings.find(|path| path.is_file()) else { return Ok(None) };
    match fs::read(&path) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(error) => bail!("cannot read {}: {error}", path.display()),
    }
}

struct Cells {
    words: Words,
    rows: usize,
    columns: usize,
    marker: f64,
}

impl Decoder for Cells {
    fn read(&mut self, position: usize, count: usize, kind: Kind) -> Result<Band> {
        let (rows, columns) = (self.rows, self.columns);
        let mut band = Band { values: vec![0; count * kind.bytes()], missing: Vec::new() };
        for (i, value) in band.values.chunks_exact_mut(kind.bytes()).enumerate() {
            let word = self.words.current();
            let Some(real) = numbers::real(word) else {
                if word.is_empty() {
                    let read = position + i;
                    bail!("the file ends after {read} values, short of {rows} rows of {columns}");
                }
                bail!("{}: {} is not a number", self.place(position + i), self.words.quoted());
            };
            if self.is_missing(real) {
                band.missing.resize(count, false);
                band.missing[i] = true;
            } else if refine(word, real, kind).and_then(|it| kind.store(it, value)).is_none() {
                bail!("{}: {}", self.place(position + i), refusal(&self.words, real, kind));
            }
            self.words.advance()?;
        }
        if position + count == rows * columns && !self.words.current().is_empty() {
            let (line, word) = (self.words.line(), self.words.quoted());
            bail!("line {line}: {word} follows the last of {rows} rows of {columns} values");
        }
        Ok(band)
    }
}

impl Cells {
    fn is_missing(&self, value: f64) -> bool {
        // Programs print the lowest float32 with different digits in the header and in the cells.
        let is_lowest_single = |value| (-3.4029e38..-3.4028e38).contains(&value);
        value.is_nan()
            || value == self.marker
            || (is_lowest_single(self.marker) && is_lowest_single(value))
    }

    fn place(&self, position: usize) -> String {
        format!("line {}, {}", self.words.line(), place(&[self.rows, self.columns], position))
    }
}

/// From here on, a float64 stands for more than one integer.
const FIRST_INEXACT: f64 = (1u64 << 53) as f64;

/// Goes back to the digits where `real`, their nearest float64, is not enough for `kind`.
#[inline]
fn refine(word: &[u8], real: f64, kind: Kind) -> Option<Number> {
    if real.is_infinite() && word.iter().any(u8::is_ascii_digit) {
        return None;
    }
    // Rounding twice goes wrong only from a tie between two float32s, which ends in 28 zeros.
    if kind == Kind::F32 && real != 0.0 && real.to_bits().trailing_zeros() >= 28 {
        let single = numbers::real::<f32>(word).filter(|single| single.is_finite());
        return Some(Number::Real(single.map_or(real, f64::from)));
    }
    if !kind.is_float() && real.abs() >= FIRST_INEXACT {
        return numbers::integer(word);
    }
    Some(Number::Real(real))
}

fn refusal(words: &Words, real: f64, kind: Kind) -> String {
    let is_long = matches!(kind, Kind::I64 | Kind::U64) && real.abs() >= FIRST_INEXACT;
    kind.refusal(words.quoted()) + if is_long { " in plain digits" } else { "" }
}
