//! One sweep of the compiled kernels, on halos that may still travel while it computes.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use super::TiledExecutor;
use super::activity::Activity;
use super::readings::SweepReadings;
use super::sweep::{Forecast, Sweep};
use crate::effects::Report;
use crate::error::Result;
use crate::executor::{Advance, HaloSource, Results};
use crate::geometry::{Area, PIECE, shell, volume};
use crate::reduce::Accumulator;
use crate::stages::{Stage, Stager};
use crate::system::lock;

/// While everything is awake, the activity is sampled again after computing this many vectors.
const VECTORS_BETWEEN_LOOKS: usize = 1 << 20;

/// What is known from earlier sweeps.
#[derive(Default)]
pub struct History {
    stager: Stager,
    pub activity: Option<Activity>,
    next_look: i32,
    /// Reductions of the current state.
    pub accumulators: Vec<Accumulator>,
    /// What the last sweep took, without waiting for halos.
    computing: Duration,
}

/// What the parts of one sweep have in common.
#[derive(Default)]
struct Round {
    stages: Vec<Stage>,
    accumulators: Vec<Accumulator>,
    readings: SweepReadings,
    /// The first of the accumulators that are due after the last step.
    last_accumulators: usize,
    /// Whether a step after the first wakes every cell.
    is_disturbed: bool,
    before: Option<Activity>,
    after: Option<Activity>,
    report: Mutex<Report>,
    has_slept: AtomicBool,
}

impl TiledExecutor {
    pub(super) fn take_sweep(
        &mut self,
        advance: &Advance,
        steps: Range<i32>,
        halos: &mut dyn HaloSource,
        results: &mut Results,
    ) -> Result<()> {
        let (tracks, began) = (self.kernels.program.tracks, Instant::now());
        let mut round = self.stage(advance, steps.clone());
        let mut forecasts =
            tracks && round.before.is_none() && steps.start >= self.history.next_look;
        let mut waited = Duration::ZERO;
        let mut interior = timed(&mut waited, || self.interior_if_late(halos));
        // A forecast needs the halos. It is not worth waiting for if the interior alone is busy.
        if forecasts && let Some(area) = &interior {
            forecasts = self.look(&round, area, steps.start)? != Forecast::Busy;
            if forecasts {
                interior = None;
            }
        }
        if round.before.is_some() {
            round.after = Some(Activity::new(&self.slab, self.kernels.program.vector_cells));
            self.recall_accumulators(&round);
        }
        round.report = Mutex::new(std::mem::take(&mut results.report));
        let mut rest = vec![self.slab.own.clone()];
        if let Some(interior) = interior {
            self.compute(&round, &interior, halos)?;
            rest = shell(&self.slab.own, &interior);
        }
        timed(&mut waited, || halos.wait(Duration::MAX));
        self.receive(halos, round.before.as_ref())?;
        if forecasts {
            self.forecast(&mut round, steps.start)?;
        }
        for area in &rest {
            self.compute(&round, area, halos)?;
        }
        self.slab.swap();
        let has_slept = round.has_slept.into_inner();
        // Following what is awake takes margins, which cost a circling torus more than they save.
        let is_useful = |after: &Activity| match self.schedule.circles {
            true => after.awake.total() == 0,
            false => round.before.is_none() || has_slept,
        };
        self.history.activity = round.after.filter(is_useful);
        round.readings.add_to(&mut results.readings);
        results.reduced.extend(round.accumulators.iter().map(Accumulator::partial));
        results.report = std::mem::take(&mut lock(&round.report));
        self.history.accumulators = round.accumulators.split_off(round.last_accumulators);
        self.history.computing = began.elapsed().saturating_sub(waited);
        Ok(())
    }

    fn stage(&mut self, advance: &Advance, steps: Range<i32>) -> Round {
        let TiledExecutor { environment, kernels, slab, history, .. } = self;
        let readings = SweepReadings::new(&environment.gauges, slab, steps.len());
        let mut round = Round { before: history.activity.take(), readings, ..Round::default() };
        for step in steps.clone() {
            round.last_accumulators = round.accumulators.len();
            let due = advance.reductions_after(step);
            round.accumulators.extend(due.map(|it| environment.accumulator(slab, it)));
            let wakes_all = history.stager.stage(
                (environment, &kernels.program),
                step,
                advance.shared_at(step),
                round.last_accumulators..round.accumulators.len(),
                &mut round.stages,
            );
            if wakes_all {
                round.before = None;
                round.is_disturbed |= step > steps.start;
            }
        }
        round
    }

    fn receive(&mut self, halos: &mut dyn HaloSource, activity: Option<&Activity>) -> Result<()> {
        while let Some((area, message)) = halos.receive()? {
            let awake = self.slab.unpack_halo(&area, &message)?.awake;
            let Some(activity) = activity else { continue };
            for (row, (line, cells)) in self.slab.runs(&area).into_iter().enumerate() {
                let all = 0..cells.len();
                for run in awake.as_ref().map_or(std::slice::from_ref(&all), |runs| &runs[row]) {
                    activity.wake(line, &(cells.start + run.start..cells.start + run.end));
                }
            }
        }
        Ok(())
    }

    /// The cells that need no halo. Computing them first costs margins, so that is done only if the
    /// halos take longer than those would.
    fn interior_if_late(&self, halos: &mut dyn HaloSource) -> Option<Area> {
        let (mut interior, mut margins) = (self.slab.own.clone(), 0.0);
        for (axis, inner) in interior.iter_mut().enumerate() {
            let (own, held) = (&self.slab.own[axis], &self.slab.held[axis]);
            let unit = if axis == 0 { self.schedule.alignment.max(PIECE) as isize } else { 1 };
            let [low, high] = [held.start < own.start, own.end < held.end]
                .map(|has| self.halo_depth[axis] as isize * isize::from(has));
            inner.start += (low + unit - 1) / unit * unit;
            if high > 0 {
                inner.end = own.start + (own.len() as isize - high) / unit * unit;
            }
            margins += (low + high) as f64 / inner.len() as f64;
        }
        if margins == 0.0 || margins > 1.0 || volume(&interior) == 0 {
            return None;
        }
        (!halos.wait(self.history.computing.mul_f64(margins / 2.0))).then_some(interior)
    }

    /// Decides, from a sample, whether to follow what is awake from this sweep on.
    fn forecast(&mut self, round: &mut Round, step: i32) -> Result<()> {
        let cells = self.kernels.program.vector_cells;
        let forecast = self.look(round, &self.slab.own.clone(), step)?;
        // Cells that fell asleep in the first step would miss what wakes all in a later one.
        if forecast == Forecast::Quiet && !round.is_disturbed {
            round.before = Some(Activity::hopeful(&self.slab, cells));
            self.recall_accumulators(round);
        }
        round.after = (forecast != Forecast::Busy).then(|| Activity::new(&self.slab, cells));
        Ok(())
    }

    fn look(&mut self, round: &Round, area: &Area, step: i32) -> Result<Forecast> {
        let vectors = volume(&self.slab.own) / self.kernels.program.vector_cells;
        self.history.next_look =
            step.saturating_add((VECTORS_BETWEEN_LOOKS / (vectors + 1)) as i32 + 16);
        self.sweep_of(round, area).forecast(&self.workspaces[0])
    }

    /// Rows that sleep keep the leaves that they have now.
    fn recall_accumulators(&mut self, round: &Round) {
        let mut known = std::mem::take(&mut self.history.accumulators);
        for accumulator in &round.accumulators {
            let index = known.iter().position(|each| each.reduction == accumulator.reduction);
            let index = index.unwrap_or_else(|| {
                let is_masked = self.environment.world.masked;
                known.push(self.environment.reduce(&self.slab, accumulator.reduction, is_masked));
                known.len() - 1
            });
            accumulator.start_from(&known[index]);
        }
    }

    fn compute(&self, round: &Round, area: &Area, halos: &mut dyn HaloSource) -> Result<()> {
        if volume(area) == 0 {
            return Ok(());
        }
        let halos = (self.halo_depth != [0; 3]).then(|| Mutex::new(halos));
        let poll = || halos.iter().flat_map(Mutex::try_lock).for_each(|mut halos| halos.poll());
        self.sweep_of(round, area).run(&self.environment.pool, &self.workspaces, &poll)
    }

    fn sweep_of<'a>(&'a self, round: &'a Round, area: &'a Area) -> Sweep<'a> {
        Sweep {
            model: &self.environment.model,
            world: &self.environment.world,
            program: &self.kernels.program,
            native: &self.kernels.native,
            schedule: &self.schedule,
            slab: &self.slab,
            area,
            stages: &round.stages,
            accumulators: &round.accumulators,
            readings: &round.readings,
            before: round.before.as_ref(),
            after: round.after.as_ref(),
            report: &round.report,
            has_slept: &round.has_slept,
        }
    }
}

/// Adds the time that some work takes to `total`.
fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = work();
    *total += began.elapsed();
    result
}
