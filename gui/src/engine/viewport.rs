//! What the window asks to see, what it gets, and how cells are fetched for it.

use camelot_rasters::Slice;
use camelot_run::{Result, Run};
use camelot_runtime::Stride;
use camelot_runtime::files::{Layer, TimeStamp, numbers};
use camelot_study::Measure;

use super::figures::Figures;
use super::overlap::Overlap;
use super::profile::Profile;
use super::totals::Totals;
use crate::grid::axes_of;
use crate::layer_file::SharedCells;

/// What the window wants to draw.
#[derive(Clone, PartialEq)]
pub struct Viewport {
    pub panes: Vec<Subject>,
    pub terrain: Option<String>,
    /// In two dimensions, z = 0.
    pub plane: Slice,
    /// Across and down.
    pub axes: [Stride; 2],
    /// The layers that arrows show across and down, and the cells that have one.
    pub arrows: Option<([String; 2], [Stride; 2])>,
    /// A condition, and the cells that were observed to meet it.
    pub footprint: Option<(Measure, SharedCells)>,
    /// The corners of the profile's line and of the region, as places on the plane.
    pub line: Vec<[f64; 2]>,
    pub region: Vec<[f64; 2]>,
    pub plot: Option<Plot>,
}

/// What is measured for the plots, beside the cells themselves.
#[derive(Clone, Copy, PartialEq)]
pub enum Plot {
    Histogram,
    Profile,
    Totals,
}

/// The values that a pane shows.
#[derive(Clone, PartialEq)]
pub struct Subject {
    pub layer: String,
    /// For people.
    pub title: String,
    /// It is taken off the layer's values.
    pub baseline: Option<SharedCells>,
    pub threshold: Option<f64>,
}

pub struct Frame {
    pub viewport: Viewport,
    pub stamp: TimeStamp,
    /// The cells in view.
    pub detail: SampledLayers,
    /// All of the plane, coarsely, unless the detail has that.
    pub overview: Option<SampledLayers>,
    /// For each pane.
    pub figures: Vec<Figures>,
    /// In one dimension, the step of each row.
    pub row_steps: Vec<i32>,
    /// For each of the cells that have an arrow, its parts across and down.
    pub arrows: Vec<[f64; 2]>,
    pub overlap: Option<Overlap>,
    pub profile: Option<Profile>,
    /// For each pane, if they are plotted.
    pub totals: Vec<Totals>,
}

/// The same cells of each pane, and of the terrain.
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
    /// Along x, y and z, the cells of its plane that these are across and down.
    pub fn cells(&self, [across, down]: [Stride; 2]) -> [Stride; 3] {
        let (mut cells, axes) = ([Stride::one(self.plane.index); 3], axes_of(self.plane));
        (cells[axes[0]], cells[axes[1]]) = (across, down);
        cells
    }

    /// The names of the layers that it needs.
    pub fn layers(&self) -> impl Iterator<Item = &String> {
        let arrows = self.arrows.iter().flat_map(|(layers, _)| layers);
        self.panes.iter().map(|pane| &pane.layer).chain(&self.terrain).chain(arrows)
    }
}

impl Frame {
    pub fn longest_arrow(&self) -> f64 {
        let lengths = self.arrows.iter().map(|[across, down]| across.hypot(*down));
        lengths.filter(|length| length.is_finite()).fold(0.0, f64::max)
    }
}

impl Subject {
    pub fn of(layer: &str) -> Subject {
        Subject { layer: layer.into(), title: layer.into(), baseline: None, threshold: None }
    }

    /// The values of these cells, and a 1 for each that has none. Those are NaN.
    pub fn fetch(&self, run: &mut Run, cells: [Stride; 3]) -> Result<(Vec<f64>, Vec<u8>)> {
        let layer = Layer::single(run.model(), &self.layer)?;
        let Cells { mut layers, mut outside } = Cells::fetch(run, &[layer], cells)?;
        let mut values = layers.remove(0);
        if let Some(baseline) = &self.baseline {
            outside.resize(values.len(), 0);
            for ((value, flag), before) in
                values.iter_mut().zip(&mut outside).zip(baseline.sample(cells))
            {
                *value -= before;
                *flag |= u8::from(before.is_nan());
            }
        }
        Ok((values, outside))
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

/// Cuts cells into bands of whole rows, so that a large grid is never fetched at once.
pub fn bands([across, down]: [Stride; 2]) -> impl Iterator<Item = [Stride; 2]> {
    const BAND: usize = 1 << 16;
    let rows = (BAND / across.count).max(1);
    (0..down.count).step_by(rows).map(move |row| {
        let (first, count) = (down.first + row * down.step, rows.min(down.count - row));
        [across, Stride { first, count, ..down }]
    })
}

/// As [`bands`], in each plane along z.
pub fn bands_of_planes([xs, ys, zs]: [Stride; 3]) -> impl Iterator<Item = [Stride; 3]> {
    zs.coordinates()
        .flat_map(move |z| bands([xs, ys]).map(move |[xs, ys]| [xs, ys, Stride::one(z)]))
}
