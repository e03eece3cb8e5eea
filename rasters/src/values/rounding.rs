//! Notices when rounding to `float` makes neighbours equal, which turns slopes into flats.

/// The part of the slopes that may be flattened without a word.
const TOLERATED: f64 = 0.05;

#[derive(Default)]
pub struct Rounding {
    /// The last value in each column. A grid with one row keeps none.
    above: Vec<f64>,
    left: f64,
    column: usize,
    slopes: u64,
    flattened: u64,
}

impl Rounding {
    pub fn new(shape: &[usize], bands: usize) -> Rounding {
        let row = match shape {
            [rest @ .., columns] if rest.iter().any(|&length| length > 1) => columns * bands,
            _ => 0,
        };
        Rounding { above: vec![f64::NAN; row], left: f64::NAN, ..Rounding::default() }
    }

    /// Takes each value in turn as the file has it, with NaN for one that is missing.
    #[inline]
    pub fn observe(&mut self, value: f64) {
        let above = self.above.get_mut(self.column).map(|it| std::mem::replace(it, value));
        for neighbour in [std::mem::replace(&mut self.left, value), above.unwrap_or(f64::NAN)] {
            // The last digits of a float64 are noise from its own rounding.
            let is_slope = (value - neighbour).abs() > value.abs() * 1e-13;
            self.slopes += u64::from(is_slope);
            self.flattened += u64::from(is_slope & (value as f32 == neighbour as f32));
        }
        self.column = if self.column + 1 >= self.above.len() { 0 } else { self.column + 1 };
    }

    pub fn warning(&self) -> Option<String> {
        let part = self.flattened as f64 / self.slopes as f64;
        (part > TOLERATED).then(|| {
            format!(
                "rounding to `float` flattens {:.0}% of the slopes between its cells; declare the \
                 substate `double` to keep them",
                100.0 * part
            )
        })
    }
}
