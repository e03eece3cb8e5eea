//! What a run fixes before its first step.

use serde::{Deserialize, Serialize};

use super::ty::Bits;
use super::{Boundary, Fields, HEXAGON_ROW_SPACING, Input, Model};
use crate::library::column_key;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct World {
    /// Cells along x, y and z; 1 on unused axes.
    pub size: [usize; 3],
    /// `Fixed` on unused axes.
    pub boundary: [Boundary; 3],
    pub seed: u64,
    /// Whether some cells lie outside the domain. One more field, after the model's, is then 1
    /// for those cells, and their other fields are 0.
    pub masked: bool,
    /// For each substate, whether it came from a file.
    pub loaded: Vec<bool>,
    pub map_edge: [f64; 2],
    pub map_stride: [f64; 2],
    /// The cells of the map that hexagons lie on, if there is one.
    pub squares: Option<Squares>,
}

/// Checkpoints store it, so its names must not change.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Squares {
    pub size: [usize; 2],
    /// The distance between the hexagons' columns and between their rows, in these cells.
    pub hexagon_stride: [f64; 2],
}

impl World {
    /// The model's own boundary, with no map and no files.
    pub fn new(model: &Model, size: [usize; 3]) -> World {
        let mut torus = [Boundary::Fixed; 3];
        torus[..model.dimension].fill(Boundary::Torus);
        World {
            size,
            boundary: model.boundary.unwrap_or(torus),
            seed: 1,
            masked: false,
            loaded: vec![false; model.substates.len()],
            map_edge: [0.5; 2],
            map_stride: [1.0, if model.is_hexagonal() { HEXAGON_ROW_SPACING } else { 1.0 }],
            squares: None,
        }
    }

    /// The cells that the run's files have along x, y and z.
    pub fn file_size(&self) -> [usize; 3] {
        self.squares.map_or(self.size, |Squares { size: [columns, rows], .. }| [columns, rows, 1])
    }

    /// The fields that a grid has: the model's, and the mask if there is one.
    pub fn fields(&self, model: &Model) -> Fields {
        if self.masked { model.fields_with_mask() } else { model.fields() }
    }

    /// Whether a neighbour outside the domain reads as the reader's own value, not as 0.
    pub fn mirrors_outside(&self) -> bool {
        self.masked && self.boundary != [Boundary::Fixed; 3]
    }

    pub fn input(&self, input: Input, step: i32, coordinates: [i32; 3]) -> Bits {
        match input {
            Input::Step => step as Bits,
            Input::Seed => self.seed,
            Input::Size(axis) => self.size[axis] as Bits,
            Input::Coordinate(axis) => coordinates[axis] as Bits,
            Input::ColumnKey => column_key(coordinates[0]).into(),
            Input::MapEdge(axis) => self.map_edge[axis].to_bits(),
            Input::MapStride(axis) => self.map_stride[axis].to_bits(),
        }
    }
}
