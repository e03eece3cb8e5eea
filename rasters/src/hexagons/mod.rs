//! Hexagons in rows, of which the second, the fourth and so on lie half a cell to the right.
//!
//! Places are counted from the grid's corner, in widths of a cell across and in rows down.

mod marks;
mod resample;

pub use self::resample::{Direction, Method, Resampler};

/// The distance between rows, if that between neighbours is 1.
pub const ROW_SPACING: f64 = 0.866_025_403_784_438_6;

/// The centre of a cell, whose column and row count from 0.
pub fn centre([column, row]: [i64; 2]) -> [f64; 2] {
    [column as f64 + 0.5 + 0.5 * (row & 1) as f64, row as f64 + 0.5]
}

/// The cell at a place. It may lie off the grid.
pub fn cell_at([x, y]: [f64; 2]) -> [i64; 2] {
    let above = (y - 0.5).floor() as i64;
    let [upper, lower] = [above, above + 1].map(|row| {
        let cell = [(x - 0.5 * (row & 1) as f64).floor() as i64, row];
        let [across, down] = [x - centre(cell)[0], (y - centre(cell)[1]) * ROW_SPACING];
        (across * across + down * down, cell)
    });
    if upper.0 < lower.0 { upper.1 } else { lower.1 }
}

/// The corners of a cell, from its centre.
pub const CORNERS: [[f64; 2]; 6] = {
    let third = 1.0 / 3.0;
    [
        [0.0, -2.0 * third],
        [0.5, -third],
        [0.5, third],
        [0.0, 2.0 * third],
        [-0.5, third],
        [-0.5, -third],
    ]
};

/// The hexagons that cover a map and each have the area of one of its cells: their number across
/// and down, and the distance between their columns and between their rows.
pub fn covering([columns, rows]: [usize; 2], [width, height]: [f64; 2]) -> ([usize; 2], [f64; 2]) {
    let across = (width * height / ROW_SPACING).sqrt();
    let down = across * ROW_SPACING;
    // Half of the rows end half a cell further right.
    let counts = [columns as f64 * width / across - 0.25, rows as f64 * height / down];
    (counts.map(|count| count.round().max(1.0) as usize), [across, down])
}
