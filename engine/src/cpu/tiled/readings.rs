//! Reads gauges after each step of a sweep, while their rows are in a tile's rings.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::gauges::{Gauge, Readings};
use crate::storage::Slab;

/// The values of a slab's own gauges over one sweep.
#[derive(Default)]
pub struct SweepReadings {
    /// Sorted by their slice.
    pub gauges: Vec<Gauge>,
    steps: usize,
    /// For each gauge and step. Each starts as the sweep's input, which a sleeping cell keeps.
    values: Vec<AtomicU64>,
}

impl SweepReadings {
    pub fn new(gauges: &[Gauge], slab: &Slab, steps: usize) -> SweepReadings {
        let gauges: Vec<_> = gauges.iter().filter(|it| it.is_in(&slab.own)).copied().collect();
        let values = gauges.iter().flat_map(|it| std::iter::repeat_n(it.read(slab), steps));
        let values = values.map(|value| AtomicU64::new(value.to_bits())).collect();
        SweepReadings { gauges, steps, values }
    }

    /// `gauge` is a place in [`Self::gauges`], and `step` counts from the sweep's first.
    pub fn set(&self, gauge: usize, step: usize, value: f64) {
        self.values[gauge * self.steps + step].store(value.to_bits(), Relaxed);
    }

    pub fn add_to(&self, readings: &mut Readings) {
        for (gauge, values) in self.gauges.iter().zip(self.values.chunks(self.steps.max(1))) {
            let values = values.iter().map(|value| f64::from_bits(value.load(Relaxed)));
            readings.list(gauge.index).extend(values);
        }
    }
}
