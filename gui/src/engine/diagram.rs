//! The space-time diagram of a grid of one dimension: its latest states, evenly spaced in time.

use std::collections::VecDeque;
use std::sync::Arc;

use camelot_runtime::files::Layer;
use camelot_runtime::{Distribution, Stride};

use super::viewport::{Cells, SampledLayer};

/// The diagram has up to so many rows.
pub const TIME_ROWS: usize = 320;

pub struct Diagram {
    rows: VecDeque<Row>,
    /// The steps from one row to the next.
    interval: i32,
    /// The rows up to this step lack cells or layers that have come into view since.
    outdated: Option<i32>,
}

pub struct Row {
    pub step: i32,
    xs: Stride,
    layers: Arc<[Layer]>,
    cells: Cells,
    ranges: Vec<Distribution>,
}

impl Default for Diagram {
    fn default() -> Diagram {
        Diagram { rows: VecDeque::new(), interval: 1, outdated: None }
    }
}

impl Row {
    pub fn new(step: i32, xs: Stride, layers: Arc<[Layer]>, cells: Cells) -> Row {
        let ranges = cells.layers.iter().map(|it| Distribution::of(it, &cells.outside, None));
        Row { step, xs, layers, ranges: ranges.collect(), cells }
    }

    fn layer(&self, name: &str) -> Option<usize> {
        self.layers.iter().position(|layer| layer.name == name)
    }

    /// Where the row has the cell at this x, if it was kept and lies within the domain.
    fn index(&self, x: usize) -> Option<usize> {
        let offset = x.checked_sub(self.xs.first)?;
        let index = offset / self.xs.step;
        let is_kept = offset % self.xs.step == 0 && index < self.xs.count;
        (is_kept && self.cells.outside.get(index) != Some(&1)).then_some(index)
    }

    /// Each layer's value at this x, if the row has it.
    pub fn values(&self, x: usize) -> Option<Vec<(String, f64)>> {
        Some(self.cells.named(&self.layers, self.index(x)?))
    }
}

impl Diagram {
    pub fn interval(&self) -> i32 {
        self.interval
    }

    /// Another interval begins another diagram.
    pub fn set_interval(&mut self, interval: i32) {
        if interval != self.interval {
            *self = Diagram { interval, ..Diagram::default() };
        }
    }

    pub fn invalidate(&mut self) {
        self.outdated = self.rows.back().map(|row| row.step);
    }

    /// Drops the rows from this step on.
    pub fn cut_back(&mut self, step: i32) {
        self.rows.truncate(self.rows.partition_point(|row| row.step < step));
        self.outdated = self.outdated.min(Some(step - 1));
    }

    /// A row that does not follow on from the last begins another diagram.
    pub fn push(&mut self, row: Row) {
        if self.rows.back().is_some_and(|last| last.step != row.step - self.interval) {
            self.rows.clear();
        }
        if self.rows.len() == TIME_ROWS {
            self.rows.pop_front();
        }
        self.rows.push_back(row);
    }

    /// Whether it has all that is in view, for every step from this one on.
    pub fn reaches_back_to(&self, step: i32) -> bool {
        let has_row = self.rows.front().is_some_and(|row| row.step <= step);
        self.interval == 1 && has_row && self.outdated < Some(step)
    }

    pub fn row(&self, index: usize) -> Option<&Row> {
        self.rows.get(index)
    }

    pub fn steps(&self) -> Vec<i32> {
        self.rows.iter().map(|row| row.step).collect()
    }

    /// The distribution of a layer over all the rows.
    pub fn range(&self, name: &str) -> Distribution {
        let mut all = Distribution::new(None);
        let ranges = self.rows.iter().filter_map(|row| Some(&row.ranges[row.layer(name)?]));
        ranges.for_each(|range| all.join(range));
        all
    }

    /// A layer at these cells and rows. What the diagram lacks counts as outside the domain.
    pub fn sampled(&self, name: &str, axes @ [xs, rows]: [Stride; 2]) -> SampledLayer {
        let mut sampled = SampledLayer { axes, values: Vec::new(), outside: Vec::new() };
        for row in rows.coordinates().map(|index| self.rows.get(index)) {
            let kept = row.and_then(|row| Some((row, &row.cells.layers[row.layer(name)?])));
            for x in xs.coordinates() {
                let value = kept.and_then(|(row, values)| Some(values[row.index(x)?]));
                sampled.values.push(value.unwrap_or(0.0));
                sampled.outside.push(value.is_none().into());
            }
        }
        sampled
    }
}
