//! Reading a grid of any format, band by band.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::codec::Decoder;
use crate::error::{Error, Fault, Result, bail};
use crate::formats::{self, gdal::Raster};
use crate::grid::{Header, nodata};
use crate::values::Band;
use crate::values::kind::Kind;
use crate::values::rounding::Rounding;

/// What `camelot info` calls a format that only GDAL reads.
pub(crate) const OF_GDAL: &str = "a raster that GDAL reads";

/// Opens a grid and reads its header. `FILE:2` opens only the second band, and `FILE:rain` one
/// variable.
pub fn open(name: &Path) -> Result<Reader, Error> {
    open_for(name, "")
}

/// As [`open`]. Of several variables, that named like the substate is taken unless another is named.
pub fn open_for(name: &Path, substate: &str) -> Result<Reader, Error> {
    let (path, part) = file_and_part(name);
    let opened = match formats::opener(&path) {
        Some(open) => open(&path).and_then(|opened| {
            let mut reader = Reader::new(&path, opened);
            part.map_or(Ok(()), |part| reader.keep_band(&part))?;
            Ok(reader)
        }),
        None => match Raster::open(&path, part.as_deref(), substate) {
            Err(Fault(cause)) if !formats::is_known(&path) && cause.contains("GDAL") => {
                Err(formats::unknown_type())
            }
            raster => raster.and_then(|it| Ok(Reader::new(&path, it.decoder(OF_GDAL)?))),
        },
    };
    opened.map_err(|fault| fault.in_file(&path))
}

/// Whether the name has the extension of a usual format.
pub fn is_readable(path: &Path) -> bool {
    formats::is_known(path) || formats::is_known(&file_and_part(path).0)
}

/// Splits `FILE[:PART]`, unless the whole is the name of a file. A part is a band or a column.
pub fn file_and_part(name: &Path) -> (PathBuf, Option<String>) {
    let text = name.to_str().unwrap_or_default();
    let splits = text.rmatch_indices(':').map(|(at, _)| (Path::new(&text[..at]), &text[at + 1..]));
    let mut splits = splits.filter(|(file, _)| !file.is_dir());
    let last = splits.clone().next().filter(|(_, part)| !part.contains('/'));
    match splits.find(|(file, _)| file.exists()).or(last) {
        Some((file, part)) if !name.exists() => (file.into(), Some(part.into())),
        _ => (name.into(), None),
    }
}

/// An open grid. After an error it is of no further use.
pub struct Reader {
    path: PathBuf,
    header: Header,
    decoder: Box<dyn Decoder>,
    position: usize,
    /// The bands that are read from each cell, from 0. There are none until they are chosen.
    bands: Range<usize>,
    rounding: Option<Rounding>,
    undeclared_marker: Option<f64>,
    /// What has been done to bring it onto a grid, for people.
    pub(crate) treatment: Option<String>,
}

impl Reader {
    pub(crate) fn new(path: &Path, (header, decoder): (Header, Box<dyn Decoder>)) -> Reader {
        Reader {
            path: path.into(),
            bands: if header.bands == 1 { 0..1 } else { 0..0 },
            header,
            decoder,
            position: 0,
            rounding: None,
            undeclared_marker: None,
            treatment: None,
        }
    }

    /// What has been done to bring it onto a grid, if anything has.
    pub fn treatment(&self) -> Option<&str> {
        self.treatment.as_deref()
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Makes `read` give every band of each cell in turn, unless one was chosen. Call it first.
    pub fn all_bands(&mut self) {
        self.default_to(0..self.header.bands);
    }

    /// Makes `read` give band 1, unless another was chosen. Call it first.
    pub fn first_band(&mut self) {
        self.default_to(0..1);
    }

    fn default_to(&mut self, bands: Range<usize>) {
        if self.bands.is_empty() {
            self.decoder.choose_bands(bands.clone());
            self.bands = bands;
        }
    }

    /// Makes the file look as if it had only the band of this number.
    fn keep_band(&mut self, number: &str) -> Result<()> {
        let count = self.header.bands;
        let Some(index) = (1..=count).position(|band| number.trim().parse() == Ok(band)) else {
            bail!("it has no band `{number}`; its bands go from 1 to {count}");
        };
        self.default_to(index..index + 1);
        self.header.bands = 1;
        self.header.units = self.header.units.get(index).cloned().into_iter().collect();
        Ok(())
    }

    /// Refuses a file of several bands unless it has been said which to read.
    pub fn check_band(&self) -> Result<(), Error> {
        if !self.bands.is_empty() {
            return Ok(());
        }
        let (count, path) = (self.header.bands, self.path.display());
        Err(Fault(format!("it has {count} bands; choose one, as in `{path}:1`"))
            .in_file(&self.path))
    }

    /// The next `count` values, converted to `kind`. Float kinds round to the nearest value; any
    /// other loss is an error, and so is anything but blanks after the last value.
    pub fn read(&mut self, count: usize, kind: Kind) -> Result<Band, Error> {
        self.check_band()?;
        let Reader { header, bands, .. } = self;
        let left = header.shape.iter().product::<usize>() * bands.len() - self.position;
        if kind == Kind::F32 && self.position == 0 {
            self.rounding = Some(Rounding::new(&header.shape, bands.len()));
        }
        let band = if count > left {
            Err(Fault(format!("{count} more values are wanted, but only {left} are left")))
        } else {
            self.decoder.read(self.position, count, kind, self.rounding.as_mut())
        };
        let band = band.map_err(|fault| fault.in_file(&self.path))?;
        if header.nodata.is_none() && self.undeclared_marker.is_none() {
            self.undeclared_marker = nodata::customary_marker(&band.values, kind);
        }
        self.position += count;
        Ok(band)
    }

    /// What is doubtful about the values that have been read.
    pub fn warnings(&self) -> Vec<String> {
        let marker = self.undeclared_marker.map(|marker| {
            format!(
                "some cells are {marker:?}, and count as values, since the file does not declare \
                 that as its NODATA marker"
            )
        });
        let all = marker.into_iter().chain(self.rounding.as_ref().and_then(Rounding::warning));
        all.map(|warning| format!("{}: {warning}", self.path.display())).collect()
    }
}
