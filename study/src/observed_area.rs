//! An observed footprint, and how a simulated one compares.

use std::path::Path;

use camelot_rasters::align::{self, Resampling, Target};
use camelot_rasters::{ColourMap, Kind, Look};
use camelot_run::{Error, Result};
use camelot_runtime::files::hexagons::{Method, Regridding};
use camelot_runtime::files::{Extent, check_alignment, numbers};
use carpet_lang::Ty;
use carpet_lang::ir::Model;

use crate::maps::MapGrid;
use crate::measure::MapRequest;

/// A flag for each cell.
pub struct ObservedArea(Vec<u8>);

impl ObservedArea {
    /// A file with one value besides 0 is a mask. To any other the condition is applied.
    pub fn read(
        MapRequest { measure, file, .. }: &MapRequest,
        model: &Model,
        map_grid: &MapGrid,
    ) -> Result<ObservedArea> {
        let (grid, substate) = (map_grid.extent().map_grid(), measure.name.clone());
        let target = Target {
            substate,
            is_integer: false,
            grid: None,
            resampling: Some(Resampling::Nearest),
            takes_all_cores: true,
        };
        let mut reader = match grid {
            Some(grid) if align::is_vector(file) => align::burn(file, &grid, &target)?,
            grid => align::open_aligned(
                file,
                &Target { grid: grid.filter(|_| map_grid.aligns()), ..target },
            )?,
        };
        let header = reader.header();
        let (name, georef) = (file.display().to_string(), header.georef.as_ref());
        let size = camelot_rasters::xyz(&header.shape);
        check_alignment(model, [Extent { name: &name, size, georef }, map_grid.extent()])?;
        let band = reader.read(size.iter().product(), Kind::F64)?;
        let (_, band) =
            Regridding::from_file(&map_grid.world, (Kind::F64, 1), Method::Nearest).pass(0, band);
        let values = numbers(Ty::F64, &band.values, bytemuck::cast_slice(&band.missing));
        let is_marked = |value: &&f64| **value != 0.0 && !value.is_nan();
        let mark = values.iter().find(is_marked);
        let flags = match values.iter().filter(is_marked).all(|value| Some(value) == mark) {
            true => values.iter().map(|value| is_marked(&value).into()).collect(),
            false => measure.flags(&values, measure.check(model)?),
        };
        match flags.contains(&1) {
            true => Ok(ObservedArea(flags)),
            false => Err(Error::at(file)(format!("it has no cell with {measure}"))),
        }
    }

    /// Intersection over union.
    pub fn overlap(&self, simulated: &[u8]) -> f64 {
        let count = |join: fn(u8, u8) -> u8| {
            self.0.iter().zip(simulated).map(|(&a, &b)| u64::from(join(a, b))).sum::<u64>() as f64
        };
        count(|a, b| a & b) / count(|a, b| a | b)
    }

    pub fn draw(&self, simulated: &[u8], map_grid: &MapGrid, path: &Path) -> Result {
        let classes = self
            .0
            .iter()
            .zip(simulated)
            .map(|(&a, &b)| [f64::NAN, 1.0, 3.0, 2.0][usize::from(a + 2 * b)]);
        let look = Look {
            title: "simulated and observed".into(),
            caption: format!("overlap {:.3}", self.overlap(simulated)),
            colours: ColourMap::Viridis,
            range: Some([1.0, 3.0]),
            classes: ["observed", "both", "simulated"].map(String::from).into(),
            ..Look::default()
        };
        map_grid.write(path, &classes.collect::<Vec<_>>(), Kind::U8, look)
    }
}
