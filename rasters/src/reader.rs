//! Reading a grid of any format, band by band.

use std::path::{Path, PathBuf};

use crate::error::Fault;
use crate::format::{self, Decoder};
use crate::{Band, Error, Header, Kind};

/// Opens a grid and reads its header.
pub fn open(path: &Path) -> Result<Reader, Error> {
    let (header, decoder) =
        format::opener(path).and_then(|open| open(path)).map_err(|fault| fault.in_file(path))?;
    Ok(Reader { path: path.to_owned(), header, decoder, position: 0, bands: 1 })
}

/// An open grid. After an error it is of no further use.
pub struct Reader {
    path: PathBuf,
    header: Header,
    decoder: Box<dyn Decoder>,
    position: usize,
    /// The values that are read from each cell.
    bands: usize,
}

impl Reader {
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Makes `read` give every band of each cell in turn, rather than band 1. Call it first.
    pub fn all_bands(&mut self) {
        assert_eq!(self.position, 0, "bands are chosen before reading");
        self.bands = self.header.bands;
        self.decoder.all_bands();
    }

    /// The next `count` values, converted to `kind`. Float kinds round to the nearest value; any
    /// other loss is an error, and so is anything but blanks after the last value.
    pub fn read(&mut self, count: usize, kind: Kind) -> Result<Band, Error> {
        let left = self.header.shape.iter().product::<usize>() * self.bands - self.position;
        let band = if count > left {
            Err(Fault(format!("{count} more values are wanted, but only {left} are left")))
        } else {
            self.decoder.read(self.position, count, kind)
        };
        let band = band.map_err(|fault| fault.in_file(&self.path))?;
        self.position += count;
        Ok(band)
    }
}
