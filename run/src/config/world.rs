//! The size, edges and map of a run's grid, from its settings and the heads of its inputs.

use std::path::{Path, PathBuf};

use camelot_rasters::Georef;
use camelot_runtime::files::{Extent, Inputs, hexagons, read_text};
use carpet_lang::World;
use carpet_lang::ir::{Boundary, MapUnit, Model};

use super::groups::{WorldConfig, square_cells};
use crate::error::{Error, Result};

/// A run's grid, and its place on the map.
#[derive(Clone)]
pub struct Geometry {
    /// The size, the edges and what else the model can see of the grid.
    pub world: World,
    /// There is none unless an input or `--cell-size` gives one.
    pub georef: Option<Georef>,
}

impl Geometry {
    pub(crate) fn extent(&self) -> Extent<'_> {
        Extent { name: "the grid", size: self.world.file_size(), georef: self.georef.as_ref() }
    }
}

pub fn geometry(
    model: &Model,
    path: &Path,
    config: &WorldConfig,
    inputs: &Inputs,
) -> Result<Geometry> {
    let size = match (&config.size, inputs.size()) {
        (Some(size), _) => {
            extents(model, &size.0).map_err(|cause| Error::Fault(format!("`--size`: {cause}")))?
        }
        (None, Some(size)) => size,
        (None, None) => configured_size(model, &path.with_extension("cnf"))?,
    };
    let mut world = World { seed: config.seed, ..World::new(model, size) };
    inputs.describe(model, &mut world)?;
    if let Some(words) = &config.boundary {
        let axes = Boundary::per_axis(&words.split(',').collect::<Vec<_>>(), model.dimension);
        world.boundary = axes.map_err(|cause| Error::Fault(format!("`--boundary`: {cause}")))?;
    } else if inputs.georef().is_some() && model.boundary.is_none() {
        let message = "a map does not wrap round, and the model names no boundary: give `--boundary fixed`, \
                       `clamp` or `torus`, or put `boundary fixed;` in `cadef`";
        return Err(Error::Fault(message.into()));
    }
    let georef =
        inputs.georef().cloned().or(config.cell_size.map(|side| square_cells(side, size[1])));
    if let Some(map) = &georef {
        (world.map_edge, world.map_stride) =
            ([map.west, map.north], [map.cell_width, -map.cell_height]);
        if model.is_hexagonal() {
            hexagons::cover(&mut world, map);
        }
    }
    check_wrapping(model, &world)?;
    Ok(Geometry { world, georef })
}

pub fn check_wrapping(model: &Model, world: &World) -> Result {
    if model.is_hexagonal() && world.boundary[1] == Boundary::Torus && world.size[1] % 2 == 1 {
        let message =
            "hexagons wrap round only on an even number of rows: change `--size`, or the boundary";
        return Err(Error::Fault(message.into()));
    }
    Ok(())
}

/// Why no model that takes cell sizes for metres can run on these inputs, if that is so.
pub fn unit_refusal(inputs: &Inputs) -> Option<String> {
    let (file, cause) = inputs.why_not_in_metres()?;
    Some(format!(
        "{}: the model uses cell sizes, which it takes for metres, but {cause}. If the model works \
         in the map's own unit, give `--map-unit own`, or put `map_unit own;` in `cadef`",
        file.display()
    ))
}

pub fn needs_metres(model: &Model, config: &WorldConfig) -> bool {
    model.uses_cell_size && config.map_unit.unwrap_or(model.map_unit) == MapUnit::Metres
}

fn extents(model: &Model, given: &[usize]) -> Result<[usize; 3], String> {
    if given.len() < model.dimension || given[model.dimension..].iter().any(|&extent| extent != 1) {
        let example = ["512", "512x256", "512x256x64"][model.dimension - 1];
        return Err(format!(
            "the model has dimension {}, so its size is like {example}",
            model.dimension
        ));
    }
    Ok([0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(1)))
}

/// The size in the first line of a CAMELot configuration file.
fn configured_size(model: &Model, path: &Path) -> Result<[usize; 3]> {
    let Some(path) =
        [path.into(), path.with_extension("CNF")].into_iter().find(|path: &PathBuf| path.exists())
    else {
        return Err(Error::Usage("give `--size`, or `--load` a file to take the size from".into()));
    };
    let text = read_text(&path)?;
    let (index, line) =
        text.lines().enumerate().find(|(_, line)| !line.trim().is_empty()).unwrap_or_default();
    let numbers: Vec<_> = line
        .split([' ', '\t', ',', ';', '\r'])
        .filter(|word| !word.is_empty())
        .map_while(|word| word.parse().ok())
        .take(3)
        .collect();
    extents(model, &numbers).map_err(|cause| {
        Error::Fault(format!("{}:{}: {}", path.display(), index + 1, cause.replace('x', " ")))
    })
}
