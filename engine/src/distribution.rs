//! The extremes and the histogram of some cells of a field. The nodes count, so no cell travels.

use std::ops::Range;
use std::sync::Mutex;

use carpet_lang::{FieldId, Ty};
use serde::{Deserialize, Serialize};

use crate::executor::{Environment, Executor};
use crate::geometry::{Area, Stride, batches, strides_within};
use crate::system::lock;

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

    /// The distribution of the cells of a lattice that lie in an executor's `own` box.
    pub fn of_executor(
        executor: &dyn Executor,
        Environment { model, world, pool, .. }: &Environment,
        own: &Area,
        (field, axes): (FieldId, [Stride; 3]),
        bins: Option<Bins>,
    ) -> Distribution {
        let (blocks, all) =
            (blocks(strides_within(own, axes)), Mutex::new(Distribution::new(bins)));
        pool.for_each(blocks.len(), usize::MAX, |_, index| {
            let sample = |field| executor.sample(field, blocks[index]);
            let values = numbers(model.field_type(field), &sample(field), &[]);
            let outside = if world.masked { sample(model.mask_field()) } else { Vec::new() };
            let part = Distribution::of(&values, &outside, bins);
            lock(&all).join(&part);
        });
        lock(&all).clone()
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

/// Cuts the cells into boxes of up to [`BLOCK`] cells.
fn blocks(axes: [Stride; 3]) -> Vec<[Stride; 3]> {
    let places = batches(&axes.map(|axis| 0..axis.count as isize), BLOCK);
    let part = |Stride { first, step, .. }, places: &Range<isize>| Stride {
        first: first + places.start as usize * step,
        step,
        count: places.len(),
    };
    places.map(|places| [0, 1, 2].map(|axis| part(axes[axis], &places[axis]))).collect()
}

/// Values of this type as numbers, with NaN where `outside` has a 1.
pub fn numbers(ty: Ty, values: &[u8], outside: &[u8]) -> Vec<f64> {
    let mut numbers: Vec<f64> = match ty {
        Ty::F32 => values.as_chunks().0.iter().map(|it| f32::from_le_bytes(*it).into()).collect(),
        Ty::F64 => values.as_chunks().0.iter().map(|it| f64::from_le_bytes(*it)).collect(),
        Ty::I8 => values.iter().map(|&it| (it as i8).into()).collect(),
        _ => values.chunks(ty.bytes()).map(|value| ty.to_f64(ty.load(value))).collect(),
    };
    numbers.iter_mut().zip(outside).filter(|each| *each.1 == 1).for_each(|each| *each.0 = f64::NAN);
    numbers
}
