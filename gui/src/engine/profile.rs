//! The terrain and the panes' values along a line.

use camelot_run::{Result, Run};
use camelot_runtime::Stride;

use super::viewport::{Subject, Viewport};
use crate::grid::GridInfo;

/// While the run goes on, a longer line gets so many points.
const MOST_POINTS: f64 = 1024.0;
/// So many points are fetched together, with the box of cells around them.
const GROUP: usize = 64;

#[derive(Clone)]
pub struct Profile {
    pub points: Vec<ProfilePoint>,
    /// For each pane, its value at each point. It is NaN outside the domain.
    pub values: Vec<Vec<f64>>,
    /// Empty without a terrain.
    pub heights: Vec<f64>,
    pub is_exact: bool,
}

#[derive(Clone, Copy)]
pub struct ProfilePoint {
    /// Along the line, from its start.
    pub distance: f64,
    pub place: [f64; 2],
    pub cell: [usize; 2],
}

impl Profile {
    /// It has a point for each column or row that the line passes, with the values of the cell there.
    pub fn measure(run: &mut Run, viewport: &Viewport, has_time: bool) -> Result<Profile> {
        let (grid, line) = (GridInfo::of(run), &viewport.line);
        let extent = grid.extent(viewport.plane);
        let sides = || line.array_windows().filter_map(|&side| clipped(side, extent));
        let cells: f64 = sides().map(cells_along).sum();
        let step = if has_time { 1 } else { (cells / MOST_POINTS).ceil().max(1.0) as usize };
        let points = points(&grid, viewport, step);
        let terrain = viewport.terrain.as_deref().map(Subject::of);
        let mut along = |subject: &Subject| {
            let mut values = Vec::with_capacity(points.len());
            for group in points.chunks(GROUP) {
                let around @ [across, down] = [0, 1].map(|axis| {
                    let ends = group.iter().map(|point| point.cell[axis]);
                    let (first, last) =
                        ends.fold((usize::MAX, 0), |(a, b), at| (a.min(at), b.max(at)));
                    Stride { first, step, count: (last - first) / step + 1 }
                });
                let (fetched, _) = subject.fetch(run, viewport.cells(around))?;
                values.extend(group.iter().map(|ProfilePoint { cell: [x, y], .. }| {
                    fetched[(y - down.first) / step * across.count + (x - across.first) / step]
                }));
            }
            Ok(values)
        };
        Ok(Profile {
            values: viewport.panes.iter().map(&mut along).collect::<Result<_>>()?,
            heights: terrain.as_ref().map(along).transpose()?.unwrap_or_default(),
            points,
            is_exact: step == 1,
        })
    }
}

/// About `step` cells apart, with cells whose coordinates are multiples of that.
fn points(grid: &GridInfo, viewport: &Viewport, step: usize) -> Vec<ProfilePoint> {
    let (extent, spacing) = (grid.extent(viewport.plane), grid.spacing_by_row(viewport.plane));
    let length = |from: [f64; 2], to: [f64; 2]| {
        let [width, height] = spacing((from[1] + to[1]) / 2.0);
        ((to[0] - from[0]) * width).hypot((to[1] - from[1]) * height)
    };
    let (mut points, mut passed) = (Vec::<ProfilePoint>::new(), 0.0);
    for &[start, end] in viewport.line.array_windows() {
        if let Some(side @ [from, to]) = clipped([start, end], extent) {
            let count = (cells_along(side) / step as f64).ceil().max(1.0);
            for index in 0..=count as usize {
                let part = index as f64 / count;
                let place = [0, 1].map(|axis| from[axis] + part * (to[axis] - from[axis]));
                let at = grid.cell_at(place);
                let cell = [0, 1]
                    .map(|axis| (at[axis].max(0) as usize).min(extent[axis] - 1) / step * step);
                let distance = passed + length(start, place);
                if index > 0 || points.last().is_none_or(|last| last.cell != cell) {
                    points.push(ProfilePoint { distance, place, cell });
                }
            }
        }
        passed += length(start, end);
    }
    points
}

fn cells_along([from, to]: [[f64; 2]; 2]) -> f64 {
    (to[0] - from[0]).abs().max((to[1] - from[1]).abs())
}

/// The part of a straight line that lies on the plane.
fn clipped([from, to]: [[f64; 2]; 2], extent: [usize; 2]) -> Option<[[f64; 2]; 2]> {
    let (mut enters, mut leaves) = (0f64, 1f64);
    for axis in 0..2 {
        let (run, far) = (to[axis] - from[axis], extent[axis] as f64);
        if run == 0.0 && !(0.0..=far).contains(&from[axis]) {
            return None;
        } else if run != 0.0 {
            let [one, other] = [0.0, far].map(|edge| (edge - from[axis]) / run);
            (enters, leaves) = (enters.max(one.min(other)), leaves.min(one.max(other)));
        }
    }
    let at = |part: f64| [0, 1].map(|axis| from[axis] + part * (to[axis] - from[axis]));
    (enters <= leaves).then(|| [at(enters), at(leaves)])
}
