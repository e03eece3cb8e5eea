//! What an executor's plan is chosen for.

use serde::{Deserialize, Serialize};

use crate::geometry::Grid;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub grid: &'a Grid,
    /// The slab's extent on the cut axis, and how many slabs exchange halos.
    pub thickness: usize,
    pub slabs: usize,
    /// Whether to plan for computing a margin beyond the slab, as one slab of several must.
    pub has_margins: bool,
    pub threads: usize,
    pub has_reductions: bool,
    pub tuning: Tuning,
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
