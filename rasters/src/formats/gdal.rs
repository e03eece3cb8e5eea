//! Reads a grid through GDAL, with its scale, offset, masks and alpha bands applied.

use std::ffi::CStr;
use std::ops::Range;
use std::path::Path;

use crate::codec::Decoder;
use crate::codec::convert::{self, Source};
use crate::error::{Result, bail, place};
use crate::geo::gdal::Dataset;
use crate::geo::georef::{CONTROL_POINTS, Georef};
use crate::geo::sidecar;
use crate::grid::Header;
use crate::grid::nodata::{ESRI_DEFAULT, Marker};
use crate::values::kind::{FIRST_INEXACT, Kind};

const VALUES_AT_ONCE: usize = 1 << 18;
const MOST_ROW_VALUES: usize = 8 << 20;

/// `reason` names what the fast reader of this format does not understand, as in "its mask".
pub fn open(
    path: &Path,
    (format, driver): (&'static str, &CStr),
    reason: &str,
) -> Result<(Header, Box<dyn Decoder>)> {
    let dataset = Dataset::open(path, driver, &format!("reading {reason}"))?;
    let shape = [dataset.rows, dataset.columns];
    convert::check_expansion(&[shape[0], shape[1], dataset.bands.len()], path.metadata()?.len())?;
    if dataset.columns * dataset.bands.len() > MOST_ROW_VALUES {
        bail!("rows of {} cells in {} bands are too long to read", shape[1], dataset.bands.len());
    }
    let (alphas, bands): (Vec<_>, Vec<_>) =
        (0..dataset.bands.len()).partition(|&band| dataset.bands[band].is_alpha);
    let Some(first) = bands.first().map(|&band| &dataset.bands[band]) else {
        bail!("it has no band of values");
    };
    let georef = match dataset.geotransform {
        Some(transform) => {
            let crs =
                dataset.wkt.clone().map_or_else(|| sidecar::read_prj(path), |it| Ok(Some(it)));
            Some(Georef { crs: crs?, ..Georef::from_geotransform(transform)? })
        }
        None if dataset.has_control_points => bail!("{CONTROL_POINTS}"),
        None => None,
    };
    // GDAL does not apply the default marker of an ESRI ASCII grid.
    let default_marker = (driver == c"AAIGrid").then_some(ESRI_DEFAULT);
    let is_scaled = dataset.bands.iter().any(|band| (band.scale, band.offset) != (1.0, 0.0));
    let header = Header {
        georef,
        nodata: first.nodata,
        bands: bands.len(),
        units: bands.iter().map(|&band| dataset.bands[band].unit.clone()).collect(),
        ..Header::new(format, &shape, Some(if is_scaled { Kind::F64 } else { first.kind }))
    };
    // The rows come as float64, with NaN for every missing cell.
    let converted = Header { stored: Some(Kind::F64), nodata: None, ..header.clone() };
    let rows = Rows { dataset, wanted: 0..1, bands, alphas, default_marker, next: 0 };
    Ok((header, convert::decoder(converted, rows, true).1))
}

struct Rows {
    dataset: Dataset,
    /// The dataset's bands of values, and those of transparency.
    bands: Vec<usize>,
    alphas: Vec<usize>,
    wanted: Range<usize>,
    default_marker: Option<f64>,
    next: usize,
}

impl Source for Rows {
    fn append(&mut self, _: usize, stored: &mut Vec<u8>) -> Result<()> {
        let (dataset, bands) = (&self.dataset, &self.bands[self.wanted.clone()]);
        let count = (VALUES_AT_ONCE / (dataset.columns * bands.len())).max(1);
        // Stopping at the end of a row of blocks lets GDAL's copy of them go.
        let block_rows = dataset.bands[bands[0]].block_rows;
        let whole_blocks = (self.next + count) / block_rows * block_rows;
        let end = if whole_blocks > self.next { whole_blocks } else { self.next + count };
        let rows = self.next..end.min(dataset.rows);
        let values = bands.iter().map(|&band| self.values(band, &rows));
        let values = values.collect::<Result<Vec<_>>>()?;
        for cell in 0..rows.len() * dataset.columns {
            values.iter().for_each(|band| stored.extend_from_slice(&band[cell].to_ne_bytes()));
        }
        if rows.end.is_multiple_of(block_rows) {
            dataset.drop_cache();
        }
        self.next = rows.end;
        Ok(())
    }

    fn choose_bands(&mut self, bands: Range<usize>) {
        self.wanted = bands;
    }
}

impl Rows {
    fn values(&self, index: usize, rows: &Range<usize>) -> Result<Vec<f64>> {
        let (dataset, band) = (&self.dataset, &self.dataset.bands[index]);
        let (mut values, marker) =
            (dataset.values(index, rows)?, Marker::new(band.nodata.or(self.default_marker)));
        values.iter_mut().filter(|it| marker.matches(**it)).for_each(|it| *it = f64::NAN);
        let alphas = self.alphas.iter().map(|&alpha| dataset.values(alpha, rows));
        for mask in dataset.mask(index, rows).transpose().into_iter().chain(alphas) {
            let hidden = values.iter_mut().zip(mask?).filter(|(_, opacity)| *opacity == 0.0);
            hidden.for_each(|(value, _)| *value = f64::NAN);
        }
        if !band.kind.is_float()
            && let Some(at) = values.iter().position(|value| value.abs() >= FIRST_INEXACT)
        {
            bail!(
                "{}: an integer this large loads exactly only from a plain GeoTIFF or a .npy",
                place(&[dataset.rows, dataset.columns], rows.start * dataset.columns + at)
            );
        }
        if (band.scale, band.offset) != (1.0, 0.0) {
            values.iter_mut().for_each(|value| *value = *value * band.scale + band.offset);
        }
        Ok(values)
    }
}
