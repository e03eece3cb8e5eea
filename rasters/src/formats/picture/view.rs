//! Which cells of the grid a picture shows, and how large.

use crate::error::{Result, bail};
use crate::geo::georef::Georef;
use crate::grid::Layout;
use crate::grid::look::Slice;
use crate::hexagons::ROW_SPACING;

/// Small grids are enlarged until their longer side has at least this many pixels.
const LEAST_SIDE: usize = 720;
const LONGEST_STRIP: usize = 2048;

pub struct View {
    /// The plane of a three-dimensional grid.
    pub slice: Option<Slice>,
    /// The cells shown across and down.
    pub cells: [usize; 2],
    /// The pixels across and down that they take.
    pub pixels: [usize; 2],
    /// Only every so-manyth cell shows.
    pub thinning: usize,
    pub is_hexagonal: bool,
    first: usize,
    /// From one cell shown to the next, across and down, in positions of the grid.
    strides: [usize; 2],
    passed: usize,
}

pub fn check_slice(layout: &Layout, slice: Option<Slice>) -> Result<()> {
    match slice {
        Some(slice) if layout.shape.len() < 3 && slice != (Slice { axis: 2, index: 0 }) => {
            bail!("there is no slice {slice}: the grid does not have three dimensions")
        }
        Some(slice) if slice.index >= layout.xyz()[slice.axis] => {
            bail!("there is no slice {slice}: the planes go from 1 to {}", layout.xyz()[slice.axis])
        }
        _ => Ok(()),
    }
}

impl View {
    pub fn new(layout: &Layout, slice: Option<Slice>, longest_side: usize) -> View {
        let lengths @ [x, y, z] = layout.xyz();
        let strides = [1, x, x * y];
        let slice = slice.unwrap_or(Slice { axis: 2, index: z / 2 });
        let axes = [[1, 2], [0, 2], [0, 1]][slice.axis];
        let [columns, rows] = axes.map(|axis| lengths[axis]);

        let longest_side = if rows == 1 { longest_side.min(LONGEST_STRIP) } else { longest_side };
        let thinning = columns.max(rows).div_ceil(longest_side);
        let cells = [columns, rows].map(|length| length.div_ceil(thinning));
        let side = cells[0].max(cells[1]);
        let zoom = LEAST_SIDE.div_ceil(side).min(longest_side / side);
        // A grid that is only a line would be too thin to see.
        let least_breadth = side * zoom / if rows == 1 { 12 } else { 40 };
        let mut pixels = cells.map(|length| length * zoom.max(least_breadth / length));
        if layout.look.hexagonal {
            pixels[1] = (pixels[1] as f64 * ROW_SPACING).round() as usize;
        }
        View {
            is_hexagonal: layout.look.hexagonal,
            slice: (layout.shape.len() >= 3).then_some(slice),
            cells,
            pixels,
            thinning,
            first: slice.index * strides[slice.axis],
            strides: axes.map(|axis| strides[axis] * thinning),
            passed: 0,
        }
    }

    /// Passes the next cell that shows and gives its position, unless that is `end` or beyond.
    pub fn next_before(&mut self, end: usize) -> Option<usize> {
        let (row, column) = (self.passed / self.cells[0], self.passed % self.cells[0]);
        let position = self.first + row * self.strides[1] + column * self.strides[0];
        let is_due = row < self.cells[1] && position < end;
        self.passed += usize::from(is_due);
        is_due.then_some(position)
    }

    /// The distances across and down between the cells shown, in the unit of heights.
    pub fn spacing(&self, layout: &Layout) -> [f64; 2] {
        let cell = layout.georef.as_ref().map_or([1.0; 2], Georef::ground_spacing);
        cell.map(|length| length * self.thinning as f64)
    }
}
