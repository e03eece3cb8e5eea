//! Brings layers onto a run's grid: rasters by reprojecting, resampling and cropping, and vectors
//! by burning. GDAL does the work.

mod stack;
mod stack_times;
mod vector;
mod warp;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::stack::{Stack, files_behind, fits_pattern};
pub use self::stack_times::FrameTimes;
pub use self::vector::{NamedPoint, burn, burn_points, from_degrees, is_vector, read_points};
use crate::error::{Error, Fault, Result, bail};
use crate::formats::{
    self,
    gdal::{ANY_VARIABLE, Raster},
};
use crate::geo::gdal::{Dataset, SpatialReference, VectorFile};
use crate::geo::georef::{Georef, misalignment};
use crate::geo::{crs::Crs, sidecar};
use crate::grid::xyz;
use crate::reader::{Reader, file_and_part, open_for};

/// The cells of a map.
#[derive(Clone, Debug, PartialEq)]
pub struct MapGrid {
    /// Columns and rows.
    pub size: [usize; 2],
    pub georef: Georef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resampling {
    Nearest,
    Bilinear,
    Average,
    /// For polygons: every cell that one touches, and not only those whose centre it covers.
    Touched,
}

/// What a layer is to become.
#[derive(Clone, Debug)]
pub struct Target {
    pub substate: String,
    pub is_integer: bool,
    /// Without one, the layer is taken as it is.
    pub grid: Option<MapGrid>,
    pub resampling: Option<Resampling>,
    /// Whether the cores are free, as they are before the first step.
    pub takes_all_cores: bool,
}

/// Opens a raster, and aligns it unless it lies on the grid or has no place of its own.
pub fn open_aligned(name: &Path, target: &Target) -> Result<Reader, Error> {
    let (path, part) = file_and_part(name);
    let plain = open_for(name, &target.substate);
    let Some(grid) = &target.grid else { return plain };
    if plain.as_ref().is_ok_and(|reader| !grid.differs_from(reader)) {
        return plain;
    }
    let raster = match (Raster::open(&path, part.as_deref(), &target.substate), plain) {
        // Its own reader knows of more sidecars than GDAL does.
        (Ok(raster), Ok(plain)) => {
            let own = plain.header().georef.as_ref().and_then(Crs::of);
            own.map(Crs::wkt).transpose().map(|wkt| {
                let mut raster = raster;
                raster.wkt = wkt.map(String::from);
                raster
            })
        }
        (Ok(raster), Err(_)) if warp::is_placed(&raster) => Ok(raster),
        (_, Err(error)) => return Err(error),
        (Err(fault), Ok(_)) => Err(fault),
    };
    raster
        .and_then(|raster| warp::open(&path, raster, grid, target))
        .map_err(|it| it.in_file(&path))
}

impl MapGrid {
    /// The grid of a raster, reprojected to `crs` and with square cells of `cell_size`, if those are
    /// given. A raster that names no system is taken to be in `crs`.
    pub fn of(name: &Path, crs: Option<&str>, cell_size: Option<f64>) -> Result<MapGrid, Error> {
        let (path, plain) = (file_and_part(name).0, open_for(name, ANY_VARIABLE));
        let own = plain.as_ref().ok().and_then(|reader| {
            let [columns, rows, _] = xyz(&reader.header().shape);
            Some(MapGrid { size: [columns, rows], georef: reader.header().georef.clone()? })
        });
        let raster = || Raster::open(&path, file_and_part(name).1.as_deref(), ANY_VARIABLE);
        let grid = match (own, plain) {
            (Some(own), _) if crs.is_none() && cell_size.is_none() => Ok(own),
            (None, Err(error)) if !raster().is_ok_and(|it| warp::is_placed(&it)) => {
                return Err(error);
            }
            (None, Ok(_)) => {
                Err(Fault("it has no place on a map, so it cannot give the grid".into()))
            }
            (own, _) => {
                raster().and_then(|raster| MapGrid::reprojected(&raster, own, crs, cell_size))
            }
        };
        grid.map_err(|fault| fault.in_file(&path))
    }

    fn reprojected(
        raster: &Raster,
        own: Option<MapGrid>,
        crs: Option<&str>,
        cell_size: Option<f64>,
    ) -> Result<MapGrid> {
        const NEED: &str = "reprojecting it";
        let from = match &own {
            Some(own) => own.wkt()?,
            None => raster.wkt.clone(),
        };
        let to = crs.map(|crs| SpatialReference::parse(crs, NEED)).transpose()?;
        let (mut arguments, mut is_moved) = (Vec::new(), false);
        if let (Some(from), Some(to)) = (&from, &to) {
            is_moved = !SpatialReference::parse(from, NEED)?.is_same(to);
            arguments.extend(["-s_srs".into(), from.clone()]);
        }
        if let (Some(own), Some(to), None) = (&own, &to, &from)
            && own.georef.looks_like_degrees([own.size[0], own.size[1], 1])
            && !to.is_geographic()
        {
            bail!("it names no coordinate system, and its cells look like degrees; give it a .prj");
        }
        let wkt = to.map(|to| to.to_wkt()).transpose()?.or(from);
        if let Some(wkt) = &wkt
            && (is_moved || raster.dataset().geotransform.is_none())
        {
            arguments.extend(["-t_srs".into(), wkt.clone()]);
        } else if let Some(own) = own
            && cell_size
                .is_none_or(|side| [side; 2] == [own.georef.cell_width, own.georef.cell_height])
        {
            return Ok(MapGrid {
                georef: Georef { crs: wkt, geo_keys: None, ..own.georef },
                ..own
            });
        }
        if let Some(side) = cell_size {
            arguments.extend(["-tr".into(), side.to_string(), side.to_string()]);
        }
        let (size, transform) = raster.dataset().warped_extent(&arguments)?;
        Ok(MapGrid { size, georef: Georef { crs: wkt, ..Georef::from_geotransform(transform)? } })
    }

    fn differs_from(&self, reader: &Reader) -> bool {
        let (header, size) = (reader.header(), [self.size[0], self.size[1], 1]);
        let layers = [("", Some(&self.georef)), ("", header.georef.as_ref())];
        header.georef.is_some()
            && (xyz(&header.shape) != size || misalignment(layers, size).is_some())
    }

    fn wkt(&self) -> Result<Option<String>> {
        Ok(Crs::of(&self.georef).map(Crs::wkt).transpose()?.map(String::from))
    }

    /// Why a layer that lies wholly off the grid is refused.
    fn misses<T>(&self, has_system: bool) -> Result<T> {
        let [[west, north], [east, south]] = self.georef.corners([self.size[0], self.size[1], 1]);
        let cure = match (Crs::of(&self.georef), has_system) {
            (None, true) => ". The grid names no coordinate system, so give it with `--crs EPSG:N`",
            (Some(_), false) => {
                ". The file names no coordinate system, so it is taken to have the grid's"
            }
            _ => "",
        };
        bail!(
            "it lies wholly off the grid, which has x from {west} to {east} and y from {south} to {north}{cure}"
        )
    }
}

/// The file of a layer, and those that it refers to, such as a mosaic's tiles or a shapefile's table.
pub fn files_of(name: &Path) -> Vec<PathBuf> {
    let path = file_and_part(name).0;
    let mut files = vec![path.clone()];
    if formats::opener(&path).is_none() && formats::is_known(&path) {
        let of_raster = Dataset::open(&path, None, "").map(|dataset| dataset.files());
        let listed = of_raster.or_else(|_| VectorFile::open(&path).map(|file| file.files()));
        let sidecars =
            sidecar::sidecars_read_by_gdal(&std::path::absolute(&path).unwrap_or_default());
        files.extend(listed.into_iter().flatten().skip(1).filter(|file| !sidecars.contains(file)));
    }
    files
}
