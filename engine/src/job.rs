//! What an executor's plan is chosen for.

use serde::{Deserialize, Serialize};

use crate::geometry::Grid;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub grid: &'a Grid,
    /// The cells of the box along each axis, and how many boxes exchange halos.
    pub extent: [usize; 3],
    pub boxes: usize,
    /// Whether to plan for computing a margin beyond the box, as one of several must.
    pub has_margins: bool,
    pub threads: usize,
    pub has_reductions: bool,
    pub tuning: Tuning,
}

impl Job<'_> {
    /// Whether it has margins along an axis, besides those of a torus.
    pub(crate) fn is_cut(&self, axis: usize) -> bool {
        let is_part = |axis: usize| self.extent[axis] < self.grid.size[axis] as usize;
        is_part(axis) || self.has_margins && axis == self.grid.cut && !(0..3).any(is_part)
    }
}

/// What the user has fixed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tuning {
    pub fuse: Option<usize>,
    /// The most cells along x, and along each other axis.
    pub tile: Option<[usize; 2]>,
    /// Whether even single steps are to go through tiles.
    pub needs_tiles: bool,
}
