//! Reads a grid through GDAL, with its scale, offset, masks and alpha bands applied.

use std::ffi::CStr;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::codec::Decoder;
use crate::codec::convert::{self, Source};
use crate::error::{Result, bail, place};
use crate::geo::gdal::{Dataset, SpatialReference};
use crate::geo::georef::{CONTROL_POINTS, Georef};
use crate::geo::sidecar;
use crate::grid::Header;
use crate::grid::nodata::{ESRI_DEFAULT, Marker};
use crate::values::kind::{FIRST_INEXACT, Kind};

const VALUES_AT_ONCE: usize = 1 << 18;
const MOST_ROW_VALUES: usize = 8 << 20;
/// The ends of the names of variables that only say where and when the others are.
const COORDINATES: [&str; 6] = ["bnds", "bounds", "lat", "lon", "latitude", "longitude"];

/// In the place of a substate's name, where only the grid is wanted.
pub const ANY_VARIABLE: &str = "*";

/// `reason` names what the fast reader of this format does not understand, as in "its mask".
pub fn open(
    path: &Path,
    (format, driver): (&'static str, &CStr),
    reason: &str,
) -> Result<(Header, Box<dyn Decoder>)> {
    let dataset = Dataset::open(path, Some(driver), &format!("reading {reason}"))?;
    let shape = [dataset.rows, dataset.columns, dataset.bands.len()];
    convert::check_expansion(&shape, path.metadata()?.len())?;
    Raster::new(dataset, path)?.decoder(format)
}

/// Some bands of a dataset, which its clones share.
#[derive(Clone)]
pub struct Raster {
    dataset: Arc<Mutex<Dataset>>,
    /// The dataset's bands of values, and those of transparency.
    pub bands: Vec<usize>,
    alphas: Vec<usize>,
    pub wkt: Option<String>,
    /// The marker of a band that declares none.
    pub default_marker: Option<f64>,
}

impl Raster {
    fn new(dataset: Dataset, path: &Path) -> Result<Raster> {
        let (alphas, bands): (Vec<_>, Vec<_>) =
            (0..dataset.bands.len()).partition(|&band| dataset.bands[band].is_alpha);
        if bands.is_empty() {
            bail!("it has no band of values");
        }
        // CF lets a grid of longitudes and latitudes go without a system.
        let is_longitude = |(key, unit): &(String, String)| {
            key.ends_with("#units")
                && unit.to_lowercase().replace("degrees", "degree").starts_with("degree_e")
        };
        let is_in_degrees =
            dataset.geotransform.is_some_and(|it| it[0].abs() <= 361.0 && it[3].abs() <= 91.0);
        let wkt = match &dataset.wkt {
            Some(wkt) => Some(wkt.clone()),
            None if is_in_degrees && dataset.metadata(c"").iter().any(is_longitude) => {
                Some(SpatialReference::parse("EPSG:4326", "its coordinate system")?.to_wkt()?)
            }
            None => sidecar::read_prj(path)?,
        };
        // GDAL does not apply the default marker of an ESRI ASCII grid.
        let is_ascii =
            ["asc", "grd", "txt", "dat"].iter().any(|it| crate::codec::has_extension(path, it));
        let default_marker = is_ascii.then_some(ESRI_DEFAULT);
        Ok(Raster { dataset: Arc::new(Mutex::new(dataset)), bands, alphas, wkt, default_marker })
    }

    /// Opens a file of any format. `part` is a variable, a band, or both with a colon between.
    /// Of several variables, the one named `usual` is taken unless `part` names another.
    pub fn open(path: &Path, part: Option<&str>, usual: &str) -> Result<Raster> {
        path.metadata()?;
        let mut dataset = Dataset::open(path, None, "reading it")?;
        let mut parts = part.into_iter().flat_map(|part| part.split(':')).map(str::trim).peekable();
        let (subdatasets, is_name) =
            (dataset.subdatasets(), |part: &&str| part.parse::<usize>().is_err());
        if dataset.bands.is_empty() && !subdatasets.is_empty() {
            let name = choose_variable(&subdatasets, parts.next_if(is_name), usual)?;
            dataset = dataset.open_subdataset(name)?;
        } else if !dataset.bands.is_empty()
            && let Some(only) = dataset.band_item(0, "NETCDF_VARNAME")
            && let Some(named) = parts.next_if(is_name)
        {
            choose_variable(&[only], Some(named), usual)?;
        }
        if dataset.geotransform.is_none()
            && dataset.metadata(c"GEOLOCATION").is_empty()
            && !dataset.bands.is_empty()
            && dataset.band_item(0, "NETCDF_VARNAME").is_some()
        {
            dataset = dataset.reopen_plain_netcdf()?;
        }
        let raster = Raster::new(dataset, path)?;
        let Some(named) = parts.next() else { return Ok(raster) };
        let count = raster.bands.len();
        let is_it = |index: &usize| {
            named.parse() == Ok(index + 1)
                || raster.dataset().band_description(raster.bands[*index]) == named
        };
        match (0..count).find(is_it) {
            Some(index) => Ok(raster.with_bands(index..index + 1)),
            None => bail!("it has no band `{named}`; its bands go from 1 to {count}"),
        }
    }

    pub fn dataset(&self) -> MutexGuard<'_, Dataset> {
        self.dataset.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `places` are among its present bands.
    pub fn with_bands(&self, places: Range<usize>) -> Raster {
        let (dataset, alphas, wkt) = (self.dataset.clone(), self.alphas.clone(), self.wkt.clone());
        Raster { dataset, bands: self.bands[places].into(), alphas, wkt, ..*self }
    }

    pub fn is_scaled(&self) -> bool {
        let dataset = self.dataset();
        self.bands.iter().any(|&band| dataset.bands[band].is_scaled())
    }

    /// All but the place on the map, which only a north-up raster has.
    pub fn header(&self, format: &'static str) -> Header {
        let (is_scaled, dataset) = (self.is_scaled(), self.dataset());
        let first = &dataset.bands[self.bands[0]];
        let kind = if is_scaled { Kind::F64 } else { first.kind };
        Header {
            nodata: first.nodata,
            bands: self.bands.len(),
            units: self.bands.iter().map(|&band| dataset.bands[band].unit.clone()).collect(),
            ..Header::new(format, &[dataset.rows, dataset.columns], Some(kind))
        }
    }

    pub fn decoder(self, format: &'static str) -> Result<(Header, Box<dyn Decoder>)> {
        let (mut header, dataset) = (self.header(format), self.dataset());
        header.georef = match dataset.geotransform {
            Some(transform) => {
                Some(Georef { crs: self.wkt.clone(), ..Georef::from_geotransform(transform)? })
            }
            None if dataset.has_control_points => bail!("{CONTROL_POINTS}"),
            None if !dataset.metadata(c"GEOLOCATION").is_empty() => {
                bail!(
                    "the map is placed by arrays of coordinates; name a north-up grid with `--like`"
                )
            }
            None => None,
        };
        // One band of floats needs no detour through doubles, and the converter finds its marker.
        let is_plain = self.bands.len() == 1
            && header.stored == Some(Kind::F32)
            && self.alphas.is_empty()
            && !dataset.bands[self.bands[0]].has_mask();
        drop(dataset);
        let converted = match is_plain {
            true => header.clone(),
            false => Header { stored: Some(Kind::F64), nodata: None, ..header.clone() },
        };
        let rows = Rows { raster: self, wanted: 0..1, is_plain, next: 0 };
        Ok((header, convert::decoder(converted, rows, true).1))
    }

    /// It reads all the cells.
    pub fn has_missing_cells(&self) -> Result<bool> {
        let (dataset, mut floats) = (self.dataset(), Vec::new());
        let count = (VALUES_AT_ONCE / dataset.columns).max(1);
        for &index in &self.bands {
            let band = &dataset.bands[index];
            let declared = band.nodata.or(self.default_marker);
            if band.has_mask() || !self.alphas.is_empty() {
                return Ok(true);
            } else if declared.is_none() && !band.kind.is_float() {
                continue;
            }
            // As a float, a value near the marker may pass for it, which only costs time.
            let marker = Marker::new(
                declared.map(|it| f64::from(it.clamp(f32::MIN.into(), f32::MAX.into()) as f32)),
            );
            for first in (0..dataset.rows).step_by(count) {
                floats.clear();
                dataset.append_floats(
                    index,
                    &(first..dataset.rows.min(first + count)),
                    &mut floats,
                )?;
                let values = floats.as_chunks().0.iter().map(|bytes| f32::from_ne_bytes(*bytes));
                // Unlike `any`, a fold vectorises.
                if values
                    .fold(false, |found, it| found | it.is_infinite() | marker.matches(it.into()))
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// With NaN for every missing cell.
    fn values(&self, dataset: &Dataset, index: usize, rows: &Range<usize>) -> Result<Vec<f64>> {
        let band = &dataset.bands[index];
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
        if band.is_scaled() {
            values.iter_mut().for_each(|value| *value = *value * band.scale + band.offset);
        }
        Ok(values)
    }
}

/// `names` are as GDAL has them, and end in that of the variable.
fn choose_variable<'a>(names: &'a [String], chosen: Option<&str>, usual: &str) -> Result<&'a str> {
    let short = |name: &'a str| name.rsplit(':').next().unwrap_or(name).trim_start_matches('/');
    let is_coordinate = |name: &str| {
        let last_word = name.rsplit('_').next().unwrap_or(name);
        COORDINATES.iter().any(|word| word.eq_ignore_ascii_case(last_word))
    };
    let (wanted, all) = (chosen.unwrap_or(usual), names.iter().map(String::as_str));
    let maps: Vec<_> = all.clone().filter(|name| !is_coordinate(short(name))).collect();
    let exact = all.clone().find(|name| short(name) == wanted);
    let found = exact.or(all.clone().find(|name| short(name).eq_ignore_ascii_case(wanted)));
    let listed = maps.iter().map(|name| short(name)).collect::<Vec<_>>().join(", ");
    match (found, chosen, &maps[..]) {
        (Some(name), ..) | (None, None, &[name]) => Ok(name),
        (None, None, &[name, ..]) if usual == ANY_VARIABLE => Ok(name),
        (None, Some(chosen), _) => bail!("it has no variable `{chosen}`; it has {listed}"),
        (None, None, _) => {
            bail!("it has several variables; choose one with FILE:NAME from {listed}")
        }
    }
}

struct Rows {
    raster: Raster,
    wanted: Range<usize>,
    /// Whether the rows come as they are stored, and not as doubles.
    is_plain: bool,
    next: usize,
}

impl Source for Rows {
    fn append(&mut self, _: usize, stored: &mut Vec<u8>) -> Result<()> {
        let (dataset, bands) = (self.raster.dataset(), &self.raster.bands[self.wanted.clone()]);
        if dataset.columns * bands.len() > MOST_ROW_VALUES {
            bail!(
                "rows of {} cells in {} bands are too long to read",
                dataset.columns,
                bands.len()
            );
        }
        let count = (VALUES_AT_ONCE / (dataset.columns * bands.len())).max(1);
        // Stopping at the end of a row of blocks lets GDAL's copy of them go.
        let block_rows = dataset.bands[bands[0]].block_rows;
        let whole_blocks = (self.next + count) / block_rows * block_rows;
        let end = if whole_blocks > self.next { whole_blocks } else { self.next + count };
        let rows = self.next..end.min(dataset.rows);
        if self.is_plain {
            dataset.append_floats(bands[0], &rows, stored)?;
        } else {
            let values = bands.iter().map(|&band| self.raster.values(&dataset, band, &rows));
            interleave(&values.collect::<Result<Vec<_>>>()?, stored);
        }
        if rows.end.is_multiple_of(block_rows) || rows.end == dataset.rows {
            dataset.drop_cache(bands);
        }
        self.next = rows.end;
        Ok(())
    }

    fn choose_bands(&mut self, bands: Range<usize>) {
        self.wanted = bands;
    }
}

/// Appends the bytes of each cell's value in every band.
pub fn interleave(bands: &[Vec<f64>], stored: &mut Vec<u8>) {
    stored.reserve(8 * bands.len() * bands[0].len());
    for cell in 0..bands[0].len() {
        bands.iter().for_each(|band| stored.extend_from_slice(&band[cell].to_ne_bytes()));
    }
}
