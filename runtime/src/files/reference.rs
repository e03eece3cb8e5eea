//! Reads a layer that a run is compared with, onto the run's own cells.

use std::path::Path;

use camelot_rasters::align::{self, Resampling, Target};
use camelot_rasters::{Georef, Kind};
use carpet_lang::World;
use carpet_lang::ir::Model;

use super::hexagons::{Method, Regridding};
use super::inputs::{Extent, burn, check_alignment, grid_for_vectors, is_vector};
use super::layer::type_of;
use super::{bands, numbers};
use crate::error::Result;

/// A raster, a vector layer or a table of points that does not go into the model.
pub struct ReferenceLayer<'a> {
    pub file: &'a Path,
    /// The variable to take from a file that has several.
    pub substate: &'a str,
    /// What its values are rounded to.
    pub kind: Kind,
    /// Whether a raster that lies on another grid is brought onto this one, or else refused.
    pub aligns: bool,
}

impl ReferenceLayer<'_> {
    /// Gives `take` the value of each cell, a band at a time, with NaN for NODATA.
    pub fn read(
        &self,
        (model, world, georef): (&Model, &World, Option<&Georef>),
        mut take: impl FnMut(&[f64]),
    ) -> Result<()> {
        let ReferenceLayer { file, substate, kind, aligns } = *self;
        let extent = Extent { name: "the grid", size: world.file_size(), georef };
        let target = Target {
            substate: substate.into(),
            is_integer: false,
            grid: extent.map_grid().filter(|_| aligns),
            resampling: Some(Resampling::Nearest),
            takes_all_cores: true,
        };
        let mut reader = match is_vector(file) {
            true => burn(file, &grid_for_vectors(model, file, extent.map_grid())?, &target)?,
            false => align::open_aligned(file, &target)?,
        };
        let (header, name) = (reader.header(), file.display().to_string());
        let (size, georef) = (camelot_rasters::xyz(&header.shape), header.georef.as_ref());
        check_alignment(model, [Extent { name: &name, size, georef }, extent])?;
        let mut regridding = Regridding::from_file(world, (kind, 1), Method::Nearest);
        for cells in bands(size.iter().product(), kind.bytes()) {
            let (_, band) = regridding.pass(cells.start, reader.read(cells.len(), kind)?);
            let missing: Vec<_> = band.missing.into_iter().map(u8::from).collect();
            take(&numbers(type_of(kind), &band.values, &missing));
        }
        Ok(())
    }
}
