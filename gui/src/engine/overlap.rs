//! How the cells that meet a condition lie on those that were observed to.

use camelot_run::{Result, Run};
use camelot_runtime::Stride;
use camelot_study::Measure;

use super::sampling::Sample;
use super::viewport::{Subject, bands_of_planes};
use crate::layer_file::SharedCells;

/// In cells.
#[derive(Clone, Copy, Default)]
pub struct Overlap {
    pub both: f64,
    pub only_observed: f64,
    pub only_simulated: f64,
    pub is_exact: bool,
}

impl Overlap {
    pub fn measure(
        run: &mut Run,
        (measure, observed): &(Measure, SharedCells),
        has_time: bool,
    ) -> Result<Overlap> {
        let (ty, subject) = (measure.check(run.model())?, Subject::of(&measure.name));
        let sample = Sample::of(run.size().map(Stride::all), has_time);
        let mut counts = [0u64; 4];
        for band in bands_of_planes(sample.cells) {
            let simulated = measure.flags(&subject.fetch(run, band)?.0, ty);
            for (simulated, observed) in simulated.into_iter().zip(observed.sample(band)) {
                counts[usize::from(2 * simulated) + usize::from(observed != 0.0)] += 1;
            }
        }
        let [_, only_observed, only_simulated, both] = counts.map(|it| it as f64 * sample.weight);
        Ok(Overlap { both, only_observed, only_simulated, is_exact: sample.is_exact })
    }

    /// Intersection over union.
    pub fn ratio(&self) -> f64 {
        self.both / (self.both + self.only_observed + self.only_simulated).max(1.0)
    }
}

impl std::fmt::Display for Overlap {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.is_exact {
            true => write!(f, "overlap {:.3}", self.ratio()),
            false => write!(f, "overlap about {:.2}", self.ratio()),
        }
    }
}
