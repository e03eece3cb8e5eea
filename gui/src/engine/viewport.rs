//! What the window asks to see, what it gets, and how cells are fetched for it.

use camelot_rasters::Slice;
use camelot_run::{Result, Run};
use camelot_runtime::Stride;
use camelot_runtime::files::{Layer, numbers};

use super::figures::Figures;

/// What the window wants to draw.
#[derive(Clone, PartialEq)]
pub struct Viewport {
    pub layers: Vec<String>,
    pub terrain: Option<String>,
    /// In two dimensions, z = 0.
    pub plane: Slice,
    /// Across and down.
    pub axes: [Stride; 2],
    pub has_histograms: bool,
}

pub struct Frame {
    pub viewport: Viewport,
    /// The cells in view.
    pub detail: SampledLayers,
    /// All of the plane, coarsely, unless the detail has that.
    pub overview: Option<SampledLayers>,
    /// For each layer.
    pub figures: Vec<Figures>,
    /// In one dimension, the step of each row.
    pub row_steps: Vec<i32>,
}

/// The same cells of each layer, and of the terrain.
pub struct SampledLayers {
    pub layers: Vec<SampledLayer>,
    /// NaN outside the domain. Empty without a terrain.
    pub heights: Vec<f64>,
}

/// Evenly spaced cells of one layer.
pub struct SampledLayer {
    pub axes: [Stride; 2],
    pub values: Vec<f64>,
    /// A 1 for each cell outside the domain. It may be empty if there is none.
    pub outside: Vec<u8>,
}

/// Some cells of several layers. Those outside the domain are NaN.
pub struct Cells {
    pub layers: Vec<Vec<f64>>,
    pub outside: Vec<u8>,
}

impl Viewport {
    /// Which of x, y and z run across and down.
    pub fn axes_of(plane: Slice) -> [usize; 2] {
        [[1, 2], [0, 2], [0, 1]][plane.axis]
    }

    /// Along x, y and z, the cells of its plane that these are across and down.
    pub fn cells(&self, [across, down]: [Stride; 2]) -> [Stride; 3] {
        let (mut cells, axes) = ([Stride::one(self.plane.index); 3], Viewport::axes_of(self.plane));
        (cells[axes[0]], cells[axes[1]]) = (across, down);
        cells
    }
}

impl SampledLayer {
    /// `None` outside the domain.
    pub fn value(&self, index: usize) -> Option<f64> {
        (self.outside.get(index) != Some(&1)).then(|| self.values[index])
    }
}

impl Cells {
    pub fn fetch(run: &mut Run, layers: &[Layer], axes: [Stride; 3]) -> Result<Cells> {
        let outside = run.sample_outside_domain(axes)?;
        let values =
            |layer: &Layer| Ok(numbers(layer.ty, &run.sample(layer.fields.first, axes)?, &outside));
        Ok(Cells { layers: layers.iter().map(values).collect::<Result<_>>()?, outside })
    }

    /// The value of each layer at one of the cells.
    pub fn named(&self, layers: &[Layer], index: usize) -> Vec<(String, f64)> {
        layers.iter().zip(&self.layers).map(|(it, all)| (it.name.clone(), all[index])).collect()
    }
}

/// Up to `most` evenly spaced cells of an axis.
pub fn spread(cells: usize, most: usize) -> Stride {
    let step = cells.div_ceil(most);
    Stride { first: 0, step, count: cells.div_ceil(step) }
}
