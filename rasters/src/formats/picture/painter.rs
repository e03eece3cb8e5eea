//! Colours rows of cells, on a hill shade if asked.

use super::page::PAPER;
use super::scale::Scale;
use super::sink::Rgb;

#[derive(Clone, Copy)]
pub struct Cell {
    /// `None` where missing, which a NaN that the model has computed is not.
    pub value: Option<f64>,
    /// NaN where missing.
    pub height: f64,
}

pub struct Painter {
    scale: Scale,
    is_shaded: bool,
    spacing: [f64; 2],
    /// The last three rows.
    window: [Vec<Cell>; 3],
}

impl Painter {
    pub fn new(scale: Scale, is_shaded: bool, spacing: [f64; 2]) -> Painter {
        Painter { scale, is_shaded, spacing, window: Default::default() }
    }

    /// Gives the colours of the previous row, whose slopes depend on this one.
    pub fn push(&mut self, row: Vec<Cell>) -> Vec<Rgb> {
        self.window.rotate_left(1);
        self.window[2] = row;
        (0..self.window[1].len()).map(|column| self.colour(column)).collect()
    }

    fn colour(&self, column: usize) -> Rgb {
        let Cell { value, height } = self.window[1][column];
        let is_bare = |value: f64| self.is_shaded && value == 0.0 || self.scale.hides(value);
        let shown = value.filter(|&value| !is_bare(value));
        match (shown, self.is_shaded && height.is_finite()) {
            (None, false) => PAPER,
            (None, true) => [(70.0 + 180.0 * self.light(column)) as u8; 3],
            (Some(value), true) if !value.is_nan() => {
                lit(self.scale.colour(value), self.light(column) * 2f64.sqrt())
            }
            (Some(value), _) => self.scale.colour(value),
        }
    }

    /// From 0 to 1, under the cartographer's sun: in the north-west, 45° high.
    fn light(&self, column: usize) -> f64 {
        let height =
            |row: usize, column| self.window[row].get(column).map(|cell: &Cell| cell.height);
        let here = self.window[1][column].height;
        let rise = |before: Option<f64>, after: Option<f64>| match [before, after]
            .map(|height| height.filter(|height| height.is_finite()))
        {
            [Some(before), Some(after)] => (after - before) / 2.0,
            [before, after] => after.unwrap_or(here) - before.unwrap_or(here),
        };
        let east = rise(height(1, column.wrapping_sub(1)), height(1, column + 1)) / self.spacing[0];
        let south = rise(height(0, column), height(2, column)) / self.spacing[1];
        ((0.5f64.sqrt() + (east + south) / 2.0) / (1.0 + east * east + south * south).sqrt())
            .max(0.0)
    }
}

/// The colours of rows of so many cells, as a picture would have them. `heights` may be empty, and
/// `spacing` is the distance across and down between the cells, in the unit of those.
pub fn paint(
    scale: &Scale,
    (values, heights): (&[f64], &[f64]),
    width: usize,
    spacing: [f64; 2],
) -> Vec<Rgb> {
    let mut painter = Painter::new(scale.clone(), !heights.is_empty(), spacing);
    let mut colours = Vec::with_capacity(values.len());
    for (row, values) in values.chunks(width).chain([&[][..]]).enumerate() {
        let height = |at: usize| heights.get(row * width + at).copied().unwrap_or(f64::NAN);
        let cells = values
            .iter()
            .enumerate()
            .map(|(at, &value)| Cell { value: Some(value), height: height(at) });
        colours.extend(painter.push(cells.collect()));
    }
    colours
}

/// Level ground has light 1. Shadows stay faint, so that the colour bar still applies.
pub fn lit(colour: Rgb, light: f64) -> Rgb {
    colour.map(|channel| (f64::from(channel) * (0.7 + 0.3 * light.min(1.0)) + 0.5) as u8)
}
