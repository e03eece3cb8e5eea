//! The extremes and the histogram of some cells of a field. The nodes count, so no cell travels.

use std::sync::Mutex;

use carpet_lang::Ty;
use serde::{Deserialize, Serialize};

use crate::command::Work;
use crate::error::Result;
use crate::files::numbers;
use crate::pool::Pool;
use crate::simulation::Simulation;
use crate::storage::Slab;
use crate::view::{Stride, own_part, sample};

/// A thread decodes up to this many cells at a time.
const BLOCK: usize = 1 << 14;

/// The equal intervals of a histogram.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bins {
    /// Where the first bin begins.
    pub start: f64,
    pub width: f64,
    pub count: usize,
}

/// How the values of some cells within the domain are spread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distribution {
    /// The least finite value, or infinity if no value is finite.
    pub min: f64,
    /// The greatest finite value, or minus infinity.
    pub max: f64,
    pub finite: u64,
    pub zeros: u64,
    pub nans: u64,
    pub infinities: u64,
    /// For each bin, its finite values other than 0.
    pub counts: Vec<u64>,
}

impl Simulation {
    /// The distribution of the cells at these x, y and z. Without bins it has no counts.
    pub fn distribution(
        &mut self,
        field: usize,
        axes: [Stride; 3],
        bins: Option<Bins>,
    ) -> Result<Distribution> {
        let is_masked = self.world.masked;
        let reply =
            self.call_viewed(axes, |axes| Work::Distribution { field, axes, bins, is_masked })?;
        let mut all = Distribution::new(bins);
        reply.distributions.iter().for_each(|part| all.join(part));
        Ok(all)
    }
}

impl Bins {
    /// The bin of a value. The first and the last also take what lies beyond them.
    pub fn index(self, value: f64) -> usize {
        // Halving keeps the widest span finite.
        let place = (value / 2.0 - self.start / 2.0) / (self.width / 2.0);
        (place as usize).min(self.count - 1)
    }
}

impl Distribution {
    /// The distribution of no values.
    pub fn new(bins: Option<Bins>) -> Distribution {
        Distribution {
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
            finite: 0,
            zeros: 0,
            nans: 0,
            infinities: 0,
            counts: vec![0; bins.map_or(0, |bins| bins.count)],
        }
    }

    /// The distribution of these values, apart from those for which `outside` has a 1.
    pub fn of(values: &[f64], outside: &[u8], bins: Option<Bins>) -> Distribution {
        let mut all = Distribution::new(bins);
        for (index, &value) in values.iter().enumerate() {
            if outside.get(index) == Some(&1) {
                continue;
            }
            if !value.is_finite() {
                all.nans += u64::from(value.is_nan());
                all.infinities += u64::from(value.is_infinite());
                continue;
            }
            all.finite += 1;
            all.zeros += u64::from(value == 0.0);
            all.min = if value < all.min { value } else { all.min };
            all.max = if value > all.max { value } else { all.max };
            if let Some(bins) = bins {
                all.counts[bins.index(value)] += u64::from(value != 0.0);
            }
        }
        all
    }

    /// Adds other cells, which were counted in the same bins.
    pub fn join(&mut self, other: &Distribution) {
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.finite += other.finite;
        self.zeros += other.zeros;
        self.nans += other.nans;
        self.infinities += other.infinities;
        self.counts.iter_mut().zip(&other.counts).for_each(|(own, more)| *own += more);
    }
}

/// This node's part. The axes are those of a tile, and `mask` is the field of the domain.
pub fn of_slab(
    (slab, pool): (&Slab, &Pool),
    (field, ty): (usize, Ty),
    mask: Option<usize>,
    axes: [Stride; 3],
    bins: Option<Bins>,
) -> Distribution {
    let (blocks, all) = (blocks(own_part(slab, axes)), Mutex::new(Distribution::new(bins)));
    pool.for_each(blocks.len(), usize::MAX, |_, index| {
        let values = numbers(ty, &sample(slab, field, blocks[index], ty), &[]);
        let outside = mask.map(|mask| sample(slab, mask, blocks[index], Ty::U8));
        let part = Distribution::of(&values, &outside.unwrap_or_default(), bins);
        all.lock().expect("joining cannot panic").join(&part);
    });
    all.into_inner().expect("joining cannot panic")
}

/// Cuts the cells into boxes of up to [`BLOCK`] cells.
fn blocks(axes: [Stride; 3]) -> Vec<[Stride; 3]> {
    let (mut blocks, mut room) = (vec![axes], BLOCK);
    for (axis, whole) in axes.into_iter().enumerate() {
        let length = whole.count.clamp(1, room);
        room /= length;
        let cut = |mut block: [Stride; 3]| {
            (0..whole.count).step_by(length).map(move |skipped| {
                let (first, count) =
                    (whole.first + skipped * whole.step, length.min(whole.count - skipped));
                block[axis] = Stride { first, count, ..whole };
                block
            })
        };
        blocks = blocks.into_iter().flat_map(cut).collect();
    }
    blocks
}
