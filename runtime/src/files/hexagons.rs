//! A grid of hexagons on a map: its files have the map's squares, and its pictures the hexagons.

use std::path::Path;

pub use camelot_rasters::hexagons::Method;
use camelot_rasters::hexagons::{self, Direction, Resampler};
use camelot_rasters::{Band, Georef, Kind, Layout, Look, is_picture};
use carpet_lang::World;
use carpet_lang::ir::{Boundary, Model, Squares};

/// Passes the bands of a layer on, and resamples them if the cells are hexagons on a map.
pub struct Regridding {
    resampler: Option<Resampler>,
}

/// Covers a world of a map's squares with hexagons of the same area.
pub fn cover(world: &mut World, map: &Georef) {
    let (size, cell) = ([world.size[0], world.size[1]], [map.cell_width, map.cell_height]);
    let ([columns, rows], [across, down]) = hexagons::covering(size, cell);
    let rows = if world.boundary[1] == Boundary::Torus { rows.next_multiple_of(2) } else { rows };
    (world.size, world.map_stride) = ([columns, rows, 1], [across, -down]);
    world.squares = Some(Squares { size, hexagon_stride: [across / cell[0], down / cell[1]] });
}

/// The map of the world's own cells, of which half are shifted if they are hexagons.
pub fn map_of_cells(world: &World, map: &Georef) -> Georef {
    let [cell_width, cell_height] = world.map_stride.map(f64::abs);
    Georef { cell_width, cell_height, ..map.clone() }
}

/// What becomes of a layout of the world's own cells in this file.
pub fn lay_out(layout: Layout, (model, world): (&Model, &World), path: &Path) -> Layout {
    match world.squares {
        _ if model.is_hexagonal() && is_picture(path) => Layout {
            georef: layout.georef.map(|map| map_of_cells(world, &map)),
            look: Look { hexagonal: true, ..layout.look },
            ..layout
        },
        Some(Squares { size: [columns, rows], .. }) => {
            Layout { shape: vec![rows, columns], ..layout }
        }
        None => layout,
    }
}

impl Regridding {
    /// For cells of so many values of a kind.
    pub fn from_file(world: &World, cell: (Kind, usize), method: Method) -> Regridding {
        Regridding::new(Direction::ToHexagons, world, cell, method)
    }

    pub fn to_file(world: &World, layout: &Layout, method: Method) -> Regridding {
        match layout.look.hexagonal {
            true => Regridding { resampler: None },
            false => {
                let cell = (layout.kind, layout.components.unwrap_or(1));
                Regridding::new(Direction::ToSquares, world, cell, method)
            }
        }
    }

    fn new(direction: Direction, world: &World, cell: (Kind, usize), method: Method) -> Regridding {
        let resampler = world.squares.map(|Squares { size, hexagon_stride }| {
            Resampler::new(
                direction,
                [size, [world.size[0], world.size[1]]],
                hexagon_stride,
                cell,
                method,
            )
        });
        Regridding { resampler }
    }

    /// Takes the cells from `first` on, which follow the last. Gives those that they complete, after
    /// the number of the first.
    pub fn pass(&mut self, first: usize, band: Band) -> (usize, Band) {
        match &mut self.resampler {
            Some(resampler) => resampler.push(&band),
            None => (first, band),
        }
    }
}
