//! The executor that fuses steps: it takes each tile through a whole sweep while it is in the cache.
//!
//! A tile streams its cells, with a margin, through rings of slices that stay in the cache. Each
//! process of each step is a *stage*, which follows the stage before it at a few slices' distance.
//! Tiles read the slab's current planes and write its spare ones, so they need nothing of each
//! other, and the sweep's input outlives it.

mod activity;
mod advance;
mod calls;
mod frame;
mod prefetch;
mod readings;
mod ring;
mod sleep;

mod sweep;
mod tile;
mod transfer;
mod traps;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use carpet_lang::FieldId;
use carpet_lang::action::Reduction;

use self::advance::History;
use self::ring::Workspace;
use self::sleep::cost_when_following;
use super::kernel::Kernels;
use super::schedule::Schedule;
use crate::error::Result;
use crate::executor::{Advance, Environment, Executor, HaloSource, Results, profile_bands};
use crate::geometry::{Area, PIECE, Stride, overlap};
use crate::reduce::Partial;
use crate::storage::{HaloFields, Slab, sample};

pub(crate) struct TiledExecutor {
    environment: Environment,
    kernels: Arc<Kernels>,
    schedule: Schedule,
    halo_depth: [usize; 3],
    slab: Slab,
    /// One for each thread.
    workspaces: Vec<Mutex<Workspace>>,
    history: History,
}

impl TiledExecutor {
    pub fn new(
        environment: Environment,
        kernels: Arc<Kernels>,
        schedule: Schedule,
        halo_depth: [usize; 3],
        mut slab: Slab,
    ) -> Result<TiledExecutor> {
        slab.add_spares(|field| kernels.program.writes(field))?;
        let workspaces = (0..environment.pool.threads()).map(|_| Mutex::default()).collect();
        let history = History::default();
        Ok(TiledExecutor { environment, kernels, schedule, halo_depth, slab, workspaces, history })
    }
}

impl Executor for TiledExecutor {
    fn read(&self, field: FieldId, area: &Area, values: &mut [u8]) {
        self.slab.read_into(field, area, self.environment.model.field_type(field), values);
    }

    /// Keeps true what is known from earlier sweeps, so that an edit costs in proportion to the
    /// cells that it touches.
    fn write(&mut self, field: FieldId, area: &Area, values: &[u8]) {
        let TiledExecutor { environment, slab, history, .. } = self;
        slab.write(field, area, values, environment.model.field_type(field));
        // A circling torus follows no activity: it is either all asleep or all awake.
        if self.schedule.circles {
            history.activity = None;
        }
        if let Some(activity) = &history.activity {
            slab.runs(area).iter().for_each(|(line, cells)| activity.note_edit(*line, cells));
        }
        let (xs, piece) = (&area[0], PIECE as isize);
        let pieces = xs.start / piece * piece..(xs.end + piece - 1) / piece * piece;
        let area = [overlap(&pieces, &slab.own[0]), area[1].clone(), area[2].clone()];
        for accumulator in history.accumulators.iter().filter(|it| it.reduction.field == field) {
            environment.reduce_area(slab, accumulator, &area, environment.world.masked);
        }
    }

    fn row_in_memory(&self, field: FieldId, row: &Area) -> Option<&[u8]> {
        self.slab.plain_row(field, row, self.environment.model.field_type(field))
    }

    fn sample(&self, field: FieldId, axes: [Stride; 3]) -> Vec<u8> {
        sample(&self.slab, field, axes, self.environment.model.field_type(field))
    }

    fn reduce(&self, reduction: Reduction, is_masked: bool) -> Partial {
        self.environment.reduce(&self.slab, reduction, is_masked).partial()
    }

    fn pack_halo(&self, area: &Area, fields: HaloFields) -> Vec<u8> {
        let (mut awake, mut has_changed) = (None, true);
        if let Some(activity) = &self.history.activity {
            let rows = self.slab.runs(area);
            let awake_runs = |(line, cells): &(usize, Range<usize>)| {
                let runs = activity.awake_runs(*line, cells).into_iter();
                runs.map(|run| run.start - cells.start..run.end - cells.start).collect()
            };
            awake = Some(rows.iter().map(awake_runs).collect());
            has_changed = rows.iter().any(|(line, cells)| activity.has_changed(*line, cells));
        }
        let is_sent =
            |field| fields == HaloFields::All || has_changed && self.kernels.program.writes(field);
        self.slab.pack_halo(area, is_sent, awake)
    }

    fn sweep(
        &mut self,
        advance: &Advance,
        steps: Range<i32>,
        halos: &mut dyn HaloSource,
        results: &mut Results,
    ) -> Result<()> {
        self.take_sweep(advance, steps, halos, results)
    }

    /// The spare planes keep every sweep's input.
    fn allow_rewind(&mut self) {}

    fn rewind(&mut self) {
        self.slab.swap();
        self.history = History::default();
    }

    fn cost_profile(&self) -> Vec<f64> {
        let Some(activity) = &self.history.activity else { return vec![1.0] };
        let (slab, program, cut) = (&self.slab, &self.kernels.program, self.slab.grid.cut);
        let costs = profile_bands(slab).map(|area| {
            let (rows, vectors) =
                (area[1].len() * area[2].len(), area[0].len().div_ceil(program.vector_cells));
            // Bands differ by a row, which the planner takes them not to.
            cost_when_following(program, activity.count(slab, &area), rows, vectors)
                / area[cut].len() as f64
        });
        costs.collect()
    }

    fn into_slab(mut self: Box<Self>) -> Result<Slab> {
        self.slab.drop_spares();
        Ok(self.slab)
    }
}
