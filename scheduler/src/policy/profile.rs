//! How a step's work is spread over the rows. Quiet tiles and branches make rows unequal.

use std::ops::Range;

/// Points of (rows, the work of all rows before), with straight lines between them. The work of a
/// step with every cell awake is 1.
#[derive(Clone, Debug)]
pub struct Profile(Vec<(f64, f64)>);

impl Profile {
    pub fn even(rows: usize, work: f64) -> Profile {
        Profile(vec![(0.0, 0.0), (rows as f64, work)])
    }

    /// Builds a profile from slabs that lie end to end, each with the work of its equal bands.
    pub fn of_bands(slabs: impl IntoIterator<Item = (Range<usize>, Vec<f64>)>) -> Profile {
        let (mut points, mut sum) = (vec![(0.0, 0.0)], 0.0);
        for (rows, bands) in slabs {
            let height = rows.len() as f64 / bands.len() as f64;
            for (band, work) in (1..).zip(bands) {
                // No row is quite free, or there would be no telling where to cut.
                sum += work.max(1e-15 * height);
                points.push((rows.start as f64 + f64::from(band) * height, sum));
            }
        }
        Profile(points)
    }

    pub fn total(&self) -> f64 {
        self.0[self.0.len() - 1].1
    }

    pub fn before(&self, row: f64) -> f64 {
        self.interpolate(row, |point| point)
    }

    /// The row before which there is this much work.
    pub fn row_after(&self, work: f64) -> f64 {
        self.interpolate(work, |(row, work)| (work, row))
    }

    pub fn within(&self, rows: &Range<usize>) -> f64 {
        self.before(rows.end as f64) - self.before(rows.start as f64)
    }

    /// The work of so many equal bands of these rows.
    pub fn bands(&self, rows: &Range<usize>, count: usize) -> Vec<f64> {
        let end = |band: usize| {
            self.before(rows.start as f64 + (rows.len() * band) as f64 / count as f64)
        };
        (0..count).map(|band| end(band + 1) - end(band)).collect()
    }

    fn interpolate(&self, at: f64, axes: impl Fn((f64, f64)) -> (f64, f64)) -> f64 {
        let next = self.0.partition_point(|&point| axes(point).0 < at).clamp(1, self.0.len() - 1);
        let ((x0, y0), (x1, y1)) = (axes(self.0[next - 1]), axes(self.0[next]));
        if x1 > x0 { y0 + (y1 - y0) * ((at - x0) / (x1 - x0)).clamp(0.0, 1.0) } else { y1 }
    }
}
