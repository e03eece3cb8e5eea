//! The volume, the area and the extremes of a pane, on its plane or within a region of it.

use camelot_rasters::{Kind, rounded_threshold};
use camelot_run::{Result, Run};
use camelot_runtime::Stride;
use camelot_runtime::files::Layer;

use super::sampling::Sample;
use super::viewport::{Subject, Viewport, bands};
use crate::grid::GridInfo;

#[derive(Clone)]
pub struct Totals {
    /// The cells whose value is larger in size than the threshold, or than 0.
    pub cells: f64,
    pub area: f64,
    /// The sum of each one's value times its area.
    pub volume: f64,
    /// Without a threshold, these take in the cells of 0 too. Without any cell, `min` is above `max`.
    pub min: f64,
    pub max: f64,
    pub is_exact: bool,
}

/// Neumaier's sum, which keeps what each addition rounds away.
#[derive(Default)]
struct Sum {
    rounded: f64,
    rest: f64,
}

impl Sum {
    fn add(&mut self, term: f64) {
        let (old, new) = (self.rounded, self.rounded + term);
        self.rest += if old.abs() >= term.abs() { old - new + term } else { term - new + old };
        self.rounded = new;
    }

    fn value(&self) -> f64 {
        if self.rounded.is_finite() { self.rounded + self.rest } else { self.rounded }
    }
}

impl Totals {
    pub const HEADINGS: [&str; 6] = ["volume", "area", "cells", "mean", "min", "max"];

    /// A cell lies in the region if its centre does.
    pub fn measure(
        run: &mut Run,
        viewport: &Viewport,
        subject: &Subject,
        has_time: bool,
    ) -> Result<Totals> {
        let (grid, region) = (GridInfo::of(run), &viewport.region);
        let kind = match subject.baseline {
            Some(_) => Kind::F64,
            None => Layer::single(&grid.model, &subject.layer)?.kind(),
        };
        let threshold = rounded_threshold(subject.threshold.unwrap_or(0.0), kind);
        let sample = Sample::of(bounds(region, grid.extent(viewport.plane)), has_time);
        let spacing = grid.spacing_by_row(viewport.plane);
        let (mut cells, mut area, mut volume) = (0u64, Sum::default(), Sum::default());
        let (mut min, mut max) = (f64::INFINITY, f64::NEG_INFINITY);
        for band @ [across, down] in bands(sample.cells) {
            let (values, outside) = subject.fetch(run, viewport.cells(band))?;
            for (row, y) in down.coordinates().enumerate() {
                let (edges, shift) = (crossings(region, y as f64 + 0.5), grid.centre_of([0, y])[0]);
                let (mut count, mut sum) = (0, Sum::default());
                for (at, x) in (row * across.count..).zip(across.coordinates()) {
                    let is_within = region.is_empty()
                        || edges.partition_point(|&edge| edge <= x as f64 + shift) % 2 == 1;
                    if !is_within || outside.get(at) == Some(&1) {
                        continue;
                    }
                    let value = values[at];
                    let counts = value.abs() > threshold || value.is_nan();
                    if counts || subject.threshold.is_none() {
                        (min, max) = (min.min(value), max.max(value));
                    }
                    if counts {
                        count += 1;
                        sum.add(value);
                    }
                }
                let [width, height] = spacing(y as f64 + 0.5);
                cells += count;
                area.add(count as f64 * width * height);
                volume.add(sum.value() * width * height);
            }
        }
        let [cells, area, volume] =
            [cells as f64, area.value(), volume.value()].map(|total| total * sample.weight);
        Ok(Totals { cells: cells.round(), area, volume, min, max, is_exact: sample.is_exact })
    }

    /// In the order of [`Self::HEADINGS`]. What no cell gives is `None`.
    pub fn numbers(&self) -> [Option<f64>; 6] {
        let Totals { cells, area, volume, min, max, .. } = *self;
        let [min, max] = [min, max].map(|extreme| (min <= max).then_some(extreme));
        [Some(volume), Some(area), Some(cells), (cells > 0.0).then_some(volume / area), min, max]
    }
}

/// The cells around a polygon, or without one all. There is at least one.
fn bounds(polygon: &[[f64; 2]], extent: [usize; 2]) -> [Stride; 2] {
    [0, 1].map(|axis| {
        let ends = || polygon.iter().map(|corner| corner[axis]);
        let first =
            ends().reduce(f64::min).map_or(0, |low| (low - 1.0) as usize).min(extent[axis] - 1);
        let end = ends().reduce(f64::max).map_or(usize::MAX, |high| high.ceil() as usize);
        Stride { first, step: 1, count: end.clamp(first + 1, extent[axis]) - first }
    })
}

/// Where the sides of a polygon cross a level line, from left to right.
fn crossings(polygon: &[[f64; 2]], y: f64) -> Vec<f64> {
    let sides = polygon.iter().zip(polygon.iter().cycle().skip(1));
    let crossed = sides.filter(|(from, to)| (from[1] <= y) != (to[1] <= y));
    let mut places: Vec<_> = crossed
        .map(|(from, to)| from[0] + (y - from[1]) / (to[1] - from[1]) * (to[0] - from[0]))
        .collect();
    places.sort_by(f64::total_cmp);
    places
}
