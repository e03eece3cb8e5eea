//! Reads a grid that has a header, after which the ends of lines mean nothing.

use std::path::Path;

use super::words::Words;
use super::{esri, grass};
use crate::codec::Decoder;
use crate::error::{Result, bail, place};
use crate::formats::gdal;
use crate::geo::georef::Georef;
use crate::geo::sidecar;
use crate::grid::Header;
use crate::grid::nodata::{ESRI_DEFAULT, Marker};
use crate::table;
use crate::values::kind::Kind;
use crate::values::rounding::Rounding;
use crate::values::text_file::open_text;
use crate::values::{Band, numbers};

/// Bounds the search for a header in a file that has none.
const MOST_TITLE_WORDS: usize = 1000;

pub fn open_headed(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    match find_header(path)? {
        Some(words) => open(path, words),
        None => bail!(
            "this is not an ESRI ASCII grid, which starts with lines like `ncols 40` and \
             `nrows 30`; a grid without a header needs the extension .txt or .csv"
        ),
    }
}

/// For extensions that say nothing about the format.
pub fn open_any(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    match find_header(path) {
        Ok(Some(words)) => open(path, words),
        // A line of a table can be one overlong word.
        _ => table::open_grid(path),
    }
}

/// Stops at the first line that starts with a key.
fn find_header(path: &Path) -> Result<Option<Words>> {
    let mut words = Words::new(open_text(path)?)?;
    let mut previous_line = 0;
    for _ in 0..MOST_TITLE_WORDS {
        let word = words.current();
        if words.line() > previous_line && esri::key(word).or(grass::key(word)).is_some() {
            return Ok(Some(words));
        }
        previous_line = words.line();
        words.advance()?;
    }
    Ok(None)
}

fn open(path: &Path, mut words: Words) -> Result<(Header, Box<dyn Decoder>)> {
    let (mut header, null) = match grass::key(words.current()) {
        Some(_) => grass::read(&mut words).map(|(header, null)| (header, Some(null)))?,
        None => (esri::read(&mut words)?, None),
    };
    if let Some(sidecar) = sidecar::for_gdal(path, true) {
        let driver = if null.is_some() { c"GRASSASCIIGrid" } else { c"AAIGrid" };
        return gdal::open(path, (header.format, driver), &sidecar.display().to_string());
    }
    let (rows, columns) = (header.shape[0], header.shape[1]);
    // A value takes at least a digit and a blank.
    let bytes = path.metadata()?.len();
    if rows.saturating_mul(columns) as u64 > bytes / 2 {
        bail!("the file is cut short: {bytes} bytes cannot hold {rows} rows of {columns} values");
    }
    if let Some(georef) = &mut header.georef {
        georef.crs = sidecar::read_prj(path)?;
    }
    header.georef.take_if(|georef| *georef == Georef::placeholder(rows));
    let marker = Marker::new(header.nodata.or(null.is_none().then_some(ESRI_DEFAULT)));
    Ok((header, Box::new(Cells { words, rows, columns, marker, null })))
}

struct Cells {
    words: Words,
    rows: usize,
    columns: usize,
    marker: Marker,
    /// A word for a missing cell that is not a number.
    null: Option<Vec<u8>>,
}

impl Decoder for Cells {
    fn read(
        &mut self,
        position: usize,
        count: usize,
        kind: Kind,
        mut rounding: Option<&mut Rounding>,
    ) -> Result<Band> {
        let (rows, columns) = (self.rows, self.columns);
        let mut band = Band::zeros(count, kind);
        for i in 0..count {
            let word = self.words.current();
            let null = || (self.null.as_deref() == Some(word)).then_some(f64::NAN);
            let Some(real) = numbers::real(word).or_else(null) else {
                if word.is_empty() {
                    let read = position + i;
                    bail!("the file ends after {read} values, short of {rows} rows of {columns}");
                }
                bail!("{}: {} is not a number", self.place(position + i), self.words.quoted());
            };
            let is_missing = self.marker.matches(real);
            if let Some(rounding) = &mut rounding {
                rounding.observe(if is_missing { f64::NAN } else { real });
            }
            if is_missing {
                band.mark_missing(i, kind);
            } else if let Err(cause) = numbers::store(word, real, kind, band.value_mut(i, kind)) {
                bail!("{}: {cause}", self.place(position + i));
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
    fn place(&self, position: usize) -> String {
        format!("line {}, {}", self.words.line(), place(&[self.rows, self.columns], position))
    }
}
