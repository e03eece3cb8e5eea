//! An observed footprint, and how a simulated one compares.

use std::path::Path;

use camelot_rasters::{ColourMap, Georef, Kind, Look};
use camelot_run::{Error, Result};
use camelot_runtime::files::ReferenceLayer;
use carpet_lang::World;
use carpet_lang::ir::Model;

use crate::maps::MapGrid;
use crate::measure::Measure;

/// A flag for each cell.
pub struct ObservedArea(pub Vec<u8>);

impl ObservedArea {
    /// A file with one value besides 0 is a mask. To any other the condition is applied. A raster
    /// on another grid is refused unless this `aligns` it.
    pub fn read(
        measure: &Measure,
        file: &Path,
        grid: (&Model, &World, Option<&Georef>),
        aligns: bool,
    ) -> Result<ObservedArea> {
        let (ty, mut mark, mut is_mask) = (measure.check(grid.0)?, None, true);
        // Until the last band it is open which holds, so each cell gets a bit for either.
        let mut flags = Vec::new();
        ReferenceLayer { file, substate: &measure.name, kind: Kind::F64, aligns }.read(
            grid,
            |values| {
                for (&value, meets) in values.iter().zip(measure.flags(values, ty)) {
                    let is_marked = value != 0.0 && !value.is_nan();
                    is_mask &= !is_marked || *mark.get_or_insert(value) == value;
                    flags.push(u8::from(is_marked) << 1 | meets);
                }
            },
        )?;
        flags.iter_mut().for_each(|flag| *flag = if is_mask { *flag >> 1 } else { *flag & 1 });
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

    pub(crate) fn draw(&self, simulated: &[u8], map_grid: &MapGrid, path: &Path) -> Result {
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
