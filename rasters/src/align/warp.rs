//! Reprojects, resamples and crops a raster, in strips of the grid.

use std::ops::Range;
use std::path::Path;

use super::{MapGrid, Resampling, Target};
use crate::codec::convert::{self, Source};
use crate::error::{Result, bail};
use crate::formats::gdal::{Raster, interleave};
use crate::geo::crs::Crs;
use crate::geo::gdal::{Dataset, SpatialReference};
use crate::grid::Header;
use crate::reader::{OF_GDAL, Reader};
use crate::values::kind::Kind;

const NEED: &str = "aligning it";
/// The values in a strip. Each costs GDAL some milliseconds to set up, and larger ones page faults.
const STRIP_VALUES: usize = 3 << 20;
/// Each thread first has to set up its own projections.
const WORTH_THREADS: usize = 500_000;
/// A grid's cell must cover so many of a layer's for those to count as finer.
const FINER: f64 = 1.05;
/// The part of a cell within which two corners are the same.
const TOLERANCE: f64 = 1e-3;

/// Whether GDAL can tell where its cells lie.
pub fn is_placed(raster: &Raster) -> bool {
    let dataset = raster.dataset();
    dataset.geotransform.is_some()
        || dataset.has_control_points
        || !dataset.metadata(c"GEOLOCATION").is_empty()
}

pub fn open(path: &Path, raster: Raster, grid: &MapGrid, target: &Target) -> Result<Reader> {
    Ok(Warp::plan(&raster, grid, target)?.open(path, raster))
}

/// How the bands of one raster come onto a grid.
#[derive(Clone)]
pub struct Warp {
    grid: MapGrid,
    /// For `gdalwarp`.
    arguments: Vec<String>,
    rounds: bool,
    treatment: String,
}

/// Where a grid lies among the cells of a raster.
struct Overlay {
    /// The raster's cells in one of the grid's.
    cells_per_cell: f64,
    /// Whether each of the grid's cells is one of the raster's.
    is_crop: bool,
}

impl Warp {
    pub fn plan(raster: &Raster, grid: &MapGrid, target: &Target) -> Result<Warp> {
        let (wkt, header) = (grid.wkt()?, raster.header(OF_GDAL));
        let (mut arguments, mut done, mut systems) = (Vec::new(), Vec::new(), None);
        if let (Some(from), Some(to)) = (&raster.wkt, &wkt) {
            let [own, theirs] = [from, to].map(|it| SpatialReference::parse(it, NEED));
            systems = Some([own?, theirs?]).filter(|[own, theirs]| !own.is_same(theirs));
            arguments.extend(["-s_srs".into(), from.clone()]);
            if systems.is_some() {
                done.push(format!("reprojected from {}", Crs::of_text(from)));
            }
        }
        if let Some(to) =
            wkt.filter(|_| raster.wkt.is_some() || raster.dataset().geotransform.is_none())
        {
            arguments.extend(["-t_srs".into(), to]);
        }
        let overlay = overlay(raster, grid, systems.as_ref())?;
        // Bytes are nearly always classes, whatever substate they go into.
        let has_classes = target.is_integer || matches!(header.stored, Some(Kind::U8 | Kind::I8));
        let method = match target.resampling {
            Some(Resampling::Touched) => bail!("`touched` is for polygons, and this is a raster"),
            _ if overlay.is_crop => "nearest",
            Some(Resampling::Nearest) => "nearest",
            Some(Resampling::Bilinear) => "bilinear",
            Some(Resampling::Average) => "average",
            None if has_classes => "nearest",
            None if overlay.cells_per_cell > FINER => "average",
            None => "bilinear",
        };
        let size = format!("{}x{}", header.shape[1], header.shape[0]);
        done.push(match overlay.is_crop {
            true => format!("cropped from {size} cells"),
            false => format!("resampled ({method}) from {size} cells"),
        });
        // Overviews would make the result hang on a file that the user may not know of.
        let options = ["-r", method.trim_end_matches("est"), "-ovr", "NONE", "-dstnodata", "None"];
        arguments.extend(options.map(String::from));
        if target.takes_all_cores && grid.size[0] * grid.size[1] > WORTH_THREADS {
            arguments.extend(["-wo", "NUM_THREADS=ALL_CPUS"].map(String::from));
        }
        let rounds = target.is_integer && method != "nearest";
        Ok(Warp { grid: grid.clone(), arguments, rounds, treatment: done.join(" and ") })
    }

    /// `raster` has bands of the dataset that was planned for.
    pub fn open(&self, path: &Path, raster: Raster) -> Reader {
        let own = raster.header(OF_GDAL);
        let is_narrow = matches!(own.stored, Some(Kind::F32 | Kind::I16 | Kind::U16 | Kind::U8));
        let is_plain = is_narrow && own.bands == 1 && !self.rounds;
        let header = Header {
            shape: vec![self.grid.size[1], self.grid.size[0]],
            georef: Some(self.grid.georef.clone()),
            stored: Some(if is_plain { Kind::F32 } else { Kind::F64 }),
            ..own
        };
        let strips =
            Strips { warp: self.clone(), raster, wanted: 0..1, is_plain, has_gaps: None, next: 0 };
        let (_, decoder) =
            convert::decoder(Header { nodata: None, ..header.clone() }, strips, true);
        let mut reader = Reader::new(path, (header, decoder));
        reader.treatment = Some(self.treatment.clone());
        reader
    }
}

/// Refuses a raster that has no cell on the grid. `systems` are its own and the grid's, if they differ.
fn overlay(
    raster: &Raster,
    grid: &MapGrid,
    systems: Option<&[SpatialReference; 2]>,
) -> Result<Overlay> {
    let dataset = raster.dataset();
    let Some([x0, x_by_column, x_by_row, y0, y_by_column, y_by_row]) = dataset.geotransform else {
        return Ok(Overlay { cells_per_cell: 1.0, is_crop: false });
    };
    let ([width, height], map) = (grid.size.map(|it| it as f64), &grid.georef);
    let [across, down] = [(width / 2.0).floor(), (height / 2.0).floor()];
    let middle = [[across, down], [across + 1.0, down], [across, down + 1.0]];
    let lattice =
        (0..81).map(|it| [width * f64::from(it % 9) / 8.0, height * f64::from(it / 9) / 8.0]);
    let on_map =
        |[x, y]: [f64; 2]| [map.west + x * map.cell_width, map.north - y * map.cell_height];
    let points: Vec<_> = middle.into_iter().chain(lattice).map(on_map).collect();
    let points = match systems {
        Some([own, theirs]) => theirs.transform_all(&points, own),
        None => points.into_iter().map(Some).collect(),
    };
    // Longitudes may count from 0 to 360.
    let wraps = systems.is_some_and(|[own, _]| own.is_geographic())
        && x0 + x_by_column * dataset.columns as f64 > 181.0;
    let determinant = x_by_column * y_by_row - x_by_row * y_by_column;
    let in_cells = |[x, y]: [f64; 2]| {
        let [x, y] = [if wraps && x < 0.0 { x + 360.0 } else { x } - x0, y - y0];
        [x * y_by_row - y * x_by_row, y * x_by_column - x * y_by_column].map(|it| it / determinant)
    };
    let cells: Vec<_> = points.into_iter().map(|point| point.map(in_cells)).collect();
    let overlaps = |axis: usize, length: usize| {
        let along = || cells.iter().flatten().map(|cell| cell[axis]);
        along().any(|it| it > TOLERANCE) && along().any(|it| it < length as f64 - TOLERANCE)
    };
    if !overlaps(0, dataset.columns) || !overlaps(1, dataset.rows) {
        return grid.misses(raster.wkt.is_some());
    }
    let [Some(corner), Some(right), Some(below), ..] = cells[..] else {
        return Ok(Overlay { cells_per_cell: 1.0, is_crop: false });
    };
    let [[a, b], [c, d]] = [right, below].map(|it| [it[0] - corner[0], it[1] - corner[1]]);
    let errors = [(a - 1.0) * width, b * width, c * height, (d - 1.0) * height];
    let mut errors = errors.into_iter().chain(corner.map(|it| it - it.round()));
    Ok(Overlay {
        cells_per_cell: (a * d - b * c).abs(),
        is_crop: errors.all(|it| it.abs() < TOLERANCE),
    })
}

struct Strips {
    warp: Warp,
    raster: Raster,
    wanted: Range<usize>,
    /// Whether there is one band, which floats hold as it is.
    is_plain: bool,
    has_gaps: Option<bool>,
    next: usize,
}

impl Strips {
    /// GDAL is several times quicker if it need not look out for NODATA, which most files declare
    /// and few have. A raster with far more cells than the grid is not worth searching.
    fn may_have_gaps(&mut self) -> Result<bool> {
        if self.has_gaps.is_none() {
            let (raster, [columns, rows]) =
                (self.raster.with_bands(self.wanted.clone()), self.warp.grid.size);
            let cells: usize = raster.header(OF_GDAL).shape.iter().product();
            self.has_gaps = Some(cells > 4 * columns * rows || raster.has_missing_cells()?);
        }
        Ok(self.has_gaps == Some(true))
    }
}

impl Source for Strips {
    fn append(&mut self, _: usize, stored: &mut Vec<u8>) -> Result<()> {
        let has_gaps = self.may_have_gaps()?;
        let Warp { grid: MapGrid { size: [columns, all_rows], georef }, arguments, rounds, .. } =
            &self.warp;
        let (source, bands) = (self.raster.dataset(), &self.raster.bands[self.wanted.clone()]);
        let rows = (STRIP_VALUES / (columns * bands.len())).clamp(1, all_rows - self.next);
        let kind = if self.is_plain { Kind::F32 } else { Kind::F64 };
        let strip = Dataset::in_memory(
            [*columns, rows, bands.len()],
            kind,
            georef.geotransform(self.next),
        )?;
        let (first, mut arguments) = (&source.bands[bands[0]], arguments.clone());
        if !has_gaps {
            arguments.extend(["-srcnodata", "None"].map(String::from));
        } else if first.nodata.is_none() && !first.has_mask() {
            let marker = self.raster.default_marker.or(first.kind.is_float().then_some(f64::NAN));
            arguments
                .extend(marker.into_iter().flat_map(|it| ["-srcnodata".into(), it.to_string()]));
        }
        if bands.len() == source.bands.len() {
            source.warp_into(&strip, &arguments)?;
        } else {
            let numbers = bands.iter().flat_map(|band| ["-b".into(), (band + 1).to_string()]);
            let mut choice: Vec<_> = numbers.collect();
            if first.has_mask() {
                choice.extend(["-mask".into(), format!("mask,{}", bands[0] + 1)]);
            }
            source.with_translation(&choice, |chosen| chosen.warp_into(&strip, &arguments))?;
        }
        source.drop_cache(bands);
        self.next += rows;
        if self.is_plain {
            return strip.append_floats(0, &(0..rows), stored);
        }
        let values = bands.iter().enumerate().map(|(place, &band)| {
            let (mut values, band) = (strip.values(place, &(0..rows))?, &source.bands[band]);
            for value in &mut values {
                let scaled =
                    if band.is_scaled() { *value * band.scale + band.offset } else { *value };
                *value = if *rounds { scaled.round() } else { scaled };
            }
            Ok(values)
        });
        interleave(&values.collect::<Result<Vec<_>>>()?, stored);
        Ok(())
    }

    fn choose_bands(&mut self, bands: Range<usize>) {
        self.wanted = bands;
    }
}
