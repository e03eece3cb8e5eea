//! The interface between a worker and whatever computes its cells.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use carpet_lang::action::Reduction;
use carpet_lang::ir::Model;
use carpet_lang::{Bits, FieldId, World};
use serde::{Deserialize, Serialize};

use crate::effects::Report;
use crate::error::Result;
use crate::gauges::{Gauge, Readings};
use crate::geometry::{Area, Stride};
use crate::reduce::{Accumulator, Partial, region_area};
use crate::storage::{HaloFields, Slab};
use crate::system::ThreadPool;

/// A cost profile has up to so many bands.
const PROFILE_BANDS: usize = 32;

/// One box of cells on one device. Every executor gives the same bits.
///
/// Values are little-endian numbers of the field's declared type, with x fastest.
pub trait Executor: Send + Sync {
    /// Copies a box of its own cells.
    fn read(&self, field: FieldId, area: &Area, values: &mut [u8]);
    /// The cells of a box within one row, if they need no copy or conversion. A NaN may have any bits.
    fn row_in_memory(&self, _field: FieldId, _row: &Area) -> Option<&[u8]> {
        None
    }
    /// Sets a box of its own cells, to values within the ranges that its code was compiled for.
    fn write(&mut self, field: FieldId, area: &Area, values: &[u8]);
    /// Its own cells among those of a lattice.
    fn sample(&self, field: FieldId, axes: [Stride; 3]) -> Vec<u8>;
    /// Its part of a reduction. `is_masked` says whether some cells lie outside the domain.
    fn reduce(&self, reduction: Reduction, is_masked: bool) -> Partial;
    /// A box of its own cells, as the halo that another executor needs for its next sweep.
    fn pack_halo(&self, area: &Area, fields: HaloFields) -> Vec<u8>;
    /// Takes some of the steps of `advance`, no more than its plan fuses, on one set of halos.
    fn sweep(
        &mut self,
        advance: &Advance,
        steps: Range<i32>,
        halos: &mut dyn HaloSource,
        results: &mut Results,
    ) -> Result<()>;
    /// Makes ready for the next sweep to be taken back. One that rests on a guess always can be.
    fn allow_rewind(&mut self);

    /// Takes back the last sweep. The next needs halos of all fields.
    fn rewind(&mut self);
    /// The relative cost of equal bands of its box along the cut axis; one if they are alike.
    fn cost_profile(&self) -> Vec<f64>;
    /// Gives the failure of any call since the last check. What such a call gave means nothing.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }
    /// Gives up the cells, so that they can move or go to another executor.
    fn into_slab(self: Box<Self>) -> Result<Slab>;
}

/// Where the halos of one sweep come from.
pub trait HaloSource: Send {
    /// Whether all of them come within this time.
    fn wait(&mut self, patience: Duration) -> bool;
    /// Waits for the next one, and gives the box that it fills.
    fn receive(&mut self) -> Result<Option<(Area, Vec<u8>)>>;
    /// Large messages move only while this is called.
    fn poll(&mut self);
}

/// Steps to take, with all that steering has planned for them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Advance {
    pub steps: Range<i32>,
    /// The parameters and steering variables from each of these steps on, the first included.
    pub shared: Vec<(i32, Arc<[Bits]>)>,
    /// What to reduce after which step, in order.
    pub reductions: Vec<(i32, Reduction)>,
}

/// What sweeps have given besides new cells.
#[derive(Default)]
pub struct Results {
    /// One for each of the reductions that were due, even after a fault in the same sweep.
    pub reduced: Vec<Partial>,
    pub readings: Readings,
    pub report: Report,
}

/// What every executor of a run on one node starts from.
#[derive(Clone)]
pub struct Environment {
    pub model: Arc<Model>,
    pub world: World,
    pub pool: Arc<ThreadPool>,
    pub(crate) regions: Vec<Area>,
    pub(crate) gauges: Vec<Gauge>,
}

/// The equal bands of a slab that a cost profile is about.
pub(crate) fn profile_bands(slab: &Slab) -> impl Iterator<Item = Area> {
    let own = &slab.own[slab.grid.cut];
    let count = PROFILE_BANDS.min(own.len().div_ceil(slab.grid.unit()));
    let end = move |band: usize| own.start + (own.len() * band / count) as isize;
    (0..count).map(move |band| {
        let mut area = slab.own.clone();
        area[slab.grid.cut] = end(band)..end(band + 1);
        area
    })
}

impl Advance {
    /// Steps without reductions, during which the parameters stay as they are.
    pub fn plain(steps: Range<i32>, shared: Arc<[Bits]>) -> Advance {
        Advance { shared: vec![(steps.start, shared)], steps, reductions: Vec::new() }
    }

    /// The parameters and steering variables that cells read in a step.
    pub fn shared_at(&self, step: i32) -> &Arc<[Bits]> {
        &self.shared[self.shared.partition_point(|change| change.0 <= step) - 1].1
    }

    /// Whether steering may go another way than planned, once it has the results of the reductions.
    pub(crate) fn rests_on_guess(&self) -> bool {
        self.reductions.first().is_some_and(|(step, _)| step + 1 < self.steps.end)
    }

    pub fn reductions_after(&self, step: i32) -> impl Iterator<Item = Reduction> {
        let later = &self.reductions[self.reductions.partition_point(|request| request.0 < step)..];
        later.iter().take_while(move |request| request.0 == step).map(|request| request.1)
    }
}

impl Environment {
    pub fn new(model: Arc<Model>, world: World, pool: Arc<ThreadPool>) -> Environment {
        let regions = (0..model.regions.len()).map(|it| region_area(&model, &world, it)).collect();
        Environment { gauges: Gauge::all(&model), model, world, pool, regions }
    }

    /// A reduction over a slab that has not yet seen any cell.
    pub(crate) fn accumulator(&self, slab: &Slab, reduction: Reduction) -> Accumulator {
        let ty = self.model.field_type(reduction.field);
        Accumulator::new(reduction, ty, &self.regions[reduction.region], (&slab.grid, &slab.own))
    }

    /// A reduction of a slab's current cells.
    pub(crate) fn reduce(&self, slab: &Slab, reduction: Reduction, is_masked: bool) -> Accumulator {
        let accumulator = self.accumulator(slab, reduction);
        let [xs, rows, slices] = &accumulator.area;
        let bands = ((xs.len() * rows.len() * slices.len()) >> 16).clamp(1, 64);
        self.pool.for_each(bands, usize::MAX, |_, band| {
            let end = |band: usize| slices.start + (slices.len() * band / bands) as isize;
            let area = [xs.clone(), rows.clone(), end(band)..end(band + 1)];
            self.reduce_area(slab, &accumulator, &area, is_masked);
        });
        accumulator
    }

    /// Gives the accumulator the current cells of a box whose rows are whole pieces.
    pub(crate) fn reduce_area(
        &self,
        slab: &Slab,
        accumulator: &Accumulator,
        area: &Area,
        is_masked: bool,
    ) {
        accumulator.add_area(slab, area, is_masked.then(|| self.model.mask_field()));
    }
}
