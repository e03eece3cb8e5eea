//! Fetches the cells that are in view, and follows a probed one.

use std::collections::VecDeque;

use camelot_rasters::Slice;
use camelot_run::{Result, Run};
use camelot_runtime::Stride;
use camelot_runtime::files::{Layer, numbers};

/// A grid of one dimension is drawn against so many of its latest states.
pub const TIME_ROWS: usize = 320;
/// Of such a grid, so many cells are kept whole; of a longer one, those in view.
const WHOLE_LINE: usize = 4096;
/// The whole plane is fetched with up to so many cells along each axis.
const OVERVIEW: usize = 160;
/// So many layers are read under the pointer, probed, or kept against time.
const MOST_LAYERS: usize = 24;
const MOST_PROBED: usize = 4000;

/// What the window wants to draw.
#[derive(Clone, PartialEq)]
pub struct Sight {
    pub layers: Vec<String>,
    pub terrain: Option<String>,
    /// In two dimensions, z = 0.
    pub plane: Slice,
    /// Across and down.
    pub axes: [Stride; 2],
}

pub struct Frame {
    pub sight: Sight,
    pub detail: Sheet,
    /// All of the plane, coarsely, unless the detail has that.
    pub overview: Option<Sheet>,
    /// In one dimension, the step of each row.
    pub row_steps: Vec<i32>,
}

/// Evenly spaced cells, with NaN outside the domain.
pub struct Sheet {
    pub axes: [Stride; 2],
    pub layers: Vec<Vec<f64>>,
    pub heights: Vec<f64>,
}

#[derive(Default)]
pub struct Watcher {
    sight: Option<Sight>,
    /// Whether the window has the frame of this sight and state.
    is_drawn: bool,
    pub pointer: Option<[usize; 3]>,
    pub probed: Option<[usize; 3]>,
    /// The step and each layer's value.
    pub trace: Vec<(i32, Vec<f64>)>,
    rows: VecDeque<(i32, Stride, Vec<Vec<f64>>)>,
}

impl Sight {
    /// Which of x, y and z run across and down.
    pub fn axes_of(plane: Slice) -> [usize; 2] {
        [[1, 2], [0, 2], [0, 1]][plane.axis]
    }
}

impl Watcher {
    pub fn look(&mut self, sight: Sight) {
        (self.sight, self.is_drawn) = (Some(sight), false);
    }

    pub fn probe(&mut self, cell: Option<[usize; 3]>, run: &mut Run) -> Result {
        (self.probed, self.trace) = (cell, Vec::new());
        self.follow(run)
    }

    /// To be called whenever the cells have changed.
    pub fn follow(&mut self, run: &mut Run) -> Result {
        let (step, width) = (run.step(), run.size()[0]);
        self.is_drawn = false;
        if let Some(cell) = self.probed {
            self.trace.retain(|point| point.0 < step);
            if self.trace.len() >= MOST_PROBED {
                self.trace = std::mem::take(&mut self.trace).into_iter().step_by(2).collect();
            }
            self.trace.push((step, read_cell(run, cell)?));
        }
        if run.simulation().model().dimension == 1 {
            let in_view =
                self.sight.as_ref().map(|sight| sight.axes[0]).filter(|_| width > WHOLE_LINE);
            let xs = in_view.unwrap_or(spread(width, WHOLE_LINE));
            let layers = layers(run);
            self.rows.retain(|row| row.0 < step);
            self.rows.push_back((
                step,
                xs,
                fetch(run, &layers, [xs, Stride::one(0), Stride::one(0)])?,
            ));
            self.rows.drain(..self.rows.len().saturating_sub(TIME_ROWS));
        }
        Ok(())
    }

    /// `None` if nothing has changed, or what is asked for is not in this model.
    pub fn frame(&mut self, run: &mut Run) -> Result<Option<Frame>> {
        let Some(sight) = self.sight.clone().filter(|_| !self.is_drawn) else { return Ok(None) };
        let model = run.simulation().model().clone();
        let names = sight.layers.iter().chain(&sight.terrain);
        let Ok(wanted) =
            names.map(|name| Layer::single(&model, name)).collect::<Result<Vec<_>, _>>()
        else {
            return Ok(None);
        };
        let is_line = model.dimension == 1;
        if is_line {
            self.follow(run)?;
        }
        self.is_drawn = true;
        let (along, size) = (Sight::axes_of(sight.plane), run.size());
        let extent = if is_line { [size[0], TIME_ROWS] } else { along.map(|axis| size[axis]) };
        let mut sheet = |axes: [Stride; 2]| -> Result<Sheet> {
            let mut strides = [Stride::one(sight.plane.index); 3];
            (strides[along[0]], strides[along[1]]) = (axes[0], axes[1]);
            let mut layers = match is_line {
                true => {
                    wanted.iter().map(|layer| self.against_time(layer.fields.start, axes)).collect()
                }
                false => fetch(run, &wanted, strides)?,
            };
            let heights = layers.pop_if(|_| sight.terrain.is_some()).unwrap_or_default();
            Ok(Sheet { axes, layers, heights })
        };
        let is_whole =
            (0..2).all(|axis| sight.axes[axis].count * sight.axes[axis].step >= extent[axis]);
        let overview =
            (!is_whole).then(|| sheet(extent.map(|cells| spread(cells, OVERVIEW)))).transpose()?;
        let detail = sheet(sight.axes)?;
        Ok(Some(Frame {
            detail,
            overview,
            row_steps: self.rows.iter().map(|row| row.0).collect(),
            sight,
        }))
    }

    fn against_time(&self, field: usize, [xs, rows]: [Stride; 2]) -> Vec<f64> {
        let cells = rows.coordinates().flat_map(|row| xs.coordinates().map(move |x| (x, row)));
        let value = |(x, row): (usize, usize)| {
            let (_, kept, layers) = self.rows.get(row)?;
            layers.get(field)?.get(x.checked_sub(kept.first)? / kept.step).copied()
        };
        cells.map(|cell| value(cell).unwrap_or(f64::NAN)).collect()
    }
}

fn spread(cells: usize, most: usize) -> Stride {
    let step = cells.div_ceil(most);
    Stride { first: 0, step, count: cells.div_ceil(step) }
}

fn layers(run: &mut Run) -> Vec<Layer> {
    Layer::all(run.simulation().model()).into_iter().take(MOST_LAYERS).collect()
}

/// The value of each of the first layers.
pub fn read_cell(run: &mut Run, cell: [usize; 3]) -> Result<Vec<f64>> {
    let layers = layers(run);
    Ok(fetch(run, &layers, cell.map(Stride::one))?.concat())
}

fn fetch(run: &mut Run, layers: &[Layer], axes: [Stride; 3]) -> Result<Vec<Vec<f64>>> {
    let simulation = run.simulation();
    let mask = simulation.world().masked.then(|| simulation.model().field_count());
    let outside = mask.map(|mask| simulation.view(mask, axes)).transpose()?.unwrap_or_default();
    let values = |layer: &Layer| {
        Ok(numbers(layer.ty, &simulation.view(layer.fields.start, axes)?, &outside))
    };
    layers.iter().map(values).collect()
}
