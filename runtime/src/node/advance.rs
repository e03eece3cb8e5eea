//! A node's steps: sweep after sweep, each on halos that travel while it computes.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use super::{Engine, Node};
use crate::command::{Advance, Reply};
use crate::effects::Effects;
use crate::error::Result;
use crate::geometry::{Area, PIECE};
use crate::reduce::Tally;
use crate::stages::Stager;
use crate::sweep::{Activity, Forecast, Outcome, Stage, Sweep};
use crate::transport::Post;

/// While everything is awake, a node looks again after computing this many vectors.
const VECTORS_BETWEEN_LOOKS: usize = 1 << 20;

/// What a node knows from earlier sweeps.
#[derive(Default)]
pub struct Recollection {
    has_halos: bool,
    stager: Stager,
    pub activity: Option<Activity>,
    next_look: i32,
    /// Reductions of the current state.
    pub tallies: Vec<Tally>,
    /// What the last sweep took.
    seconds: f64,
}

/// What the parts of one sweep have in common.
#[derive(Default)]
struct Round {
    stages: Vec<Stage>,
    tallies: Vec<Tally>,
    /// The first of the tallies that are due after the last step.
    last_tallies: usize,
    /// Whether a step after the first wakes every cell.
    is_disturbed: bool,
    before: Option<Activity>,
    after: Option<Activity>,
}

impl Node {
    pub(super) fn advance(
        &mut self,
        advance: &Advance,
        post: &mut Post,
        reply: &mut Reply,
    ) -> Result<()> {
        let engine = self.engine.clone().expect("the cells are arranged first");
        if advance.follows_edit {
            self.memory.has_halos = false;
        }
        self.effects = Effects::default();
        let (first, count) = (advance.steps.start, advance.steps.len());
        let sweeps = count.div_ceil(engine.schedule.fused);
        let end = |sweep: usize| first + (count * sweep / sweeps) as i32;
        self.meter.start(post.count() > 1);
        for steps in (0..sweeps).map(|sweep| end(sweep)..end(sweep + 1)) {
            let everything = !std::mem::replace(&mut self.memory.has_halos, true);
            engine.exchange.send(&self.slab, self.memory.activity.as_ref(), post, everything);
            if reply.fault.is_none() {
                self.sweep(&engine, advance, steps, (post, everything), reply)?;
            } else {
                // It only keeps the others from waiting, since one may find an earlier fault.
                engine.exchange.receive(&mut self.slab, None, post, everything)?;
            }
        }
        let activity = self.memory.activity.as_ref().map(|it| (it, &engine.code.program));
        reply.usage.push(self.meter.finish(post.rank(), &self.slab, activity));
        self.hand_over_effects(post.rank(), reply)
    }

    pub(super) fn hand_over_effects(&mut self, rank: usize, reply: &mut Reply) -> Result<()> {
        reply.effects = self.effects.take_batch()?;
        if !self.effects.is_empty() {
            reply.ranks_with_more_effects.push(rank);
        }
        Ok(())
    }

    fn sweep(
        &mut self,
        engine: &Engine,
        advance: &Advance,
        steps: Range<i32>,
        (post, everything): (&mut Post, bool),
        reply: &mut Reply,
    ) -> Result<()> {
        let (program, began) = (&engine.code.program, self.meter.computed());
        let mut round = self.stage(engine, advance, steps.clone());
        let mut forecasts =
            program.tracks && round.before.is_none() && steps.start >= self.memory.next_look;
        let mut parts = self.parts_if_late(engine, post);
        // A forecast needs the halos. It is not worth waiting for if the interior alone is busy.
        if let Some([_, interior, _]) = parts.as_ref().filter(|_| forecasts) {
            forecasts = self.look(engine, &round, interior, steps.start)? != Forecast::Busy;
            parts.take_if(|_| forecasts);
        }
        if round.before.is_some() {
            round.after = Some(Activity::new(&self.slab, program.vector_cells));
            self.recall_tallies(&round);
        }
        let mut outcome =
            Outcome { effects: std::mem::take(&mut self.effects), ..Outcome::default() };
        let mut rest = vec![self.slab.own.clone()];
        if let Some([low, interior, high]) = parts {
            outcome = self.compute(engine, &round, &interior, outcome, post)?;
            rest = vec![low, high];
        }
        self.meter.wait(|| post.awaits(&engine.exchange.senders(), Duration::MAX));
        engine.exchange.receive(&mut self.slab, round.before.as_ref(), post, everything)?;
        if forecasts {
            self.forecast(engine, &mut round, steps.start)?;
        }
        for area in &rest {
            outcome = self.compute(engine, &round, area, outcome, post)?;
        }
        self.slab.swap();
        // Following what is awake takes margins, which cost a circling torus more than they save.
        let is_useful = |after: &Activity| match engine.schedule.circles {
            true => after.awake.total() == 0,
            false => round.before.is_none() || outcome.has_slept,
        };
        self.memory.activity = round.after.filter(is_useful);
        reply.reduced.extend(round.tallies.iter().map(Tally::partial));
        self.memory.tallies = round.tallies.split_off(round.last_tallies);
        self.memory.seconds = self.meter.computed() - began;
        self.effects = outcome.effects;
        reply.fault = outcome.fault;
        Ok(())
    }

    fn stage(&mut self, engine: &Engine, advance: &Advance, steps: Range<i32>) -> Round {
        let mut round = Round { before: self.memory.activity.take(), ..Round::default() };
        for step in steps.clone() {
            let shared =
                &advance.shared[advance.shared.partition_point(|change| change.0 <= step) - 1].1;
            let due = &advance.reductions
                [advance.reductions.partition_point(|request| request.0 < step)..];
            round.last_tallies = round.tallies.len();
            let due = due.iter().take_while(|request| request.0 == step);
            round.tallies.extend(due.map(|request| self.tally(request.1)));
            if self.memory.stager.stage(
                (&self.model, &self.world, &engine.code.program),
                step,
                shared,
                round.last_tallies..round.tallies.len(),
                &mut round.stages,
            ) {
                round.before = None;
                round.is_disturbed |= step > steps.start;
            }
        }
        round
    }

    /// The slab's two edges with the interior between them, which needs no halo. Cutting it up
    /// costs margins, so that is done only if the halos take longer than those would.
    fn parts_if_late(&mut self, engine: &Engine, post: &mut Post) -> Option<[Area; 3]> {
        let (grid, depth) = (self.slab.grid, engine.exchange.depth as isize);
        let (own, held) = (&self.slab.own[grid.cut], &self.slab.held[grid.cut]);
        let unit = if grid.cut == 0 { engine.schedule.alignment.max(PIECE) as isize } else { 1 };
        let [low, high] =
            [held.start < own.start, own.end < held.end].map(|has| depth * isize::from(has));
        let start = own.start + (low + unit - 1) / unit * unit;
        let end =
            if high == 0 { own.end } else { own.start + (own.len() as isize - high) / unit * unit };
        let margins = (low + high) as f64 / (end - start).max(1) as f64;
        if margins == 0.0 || margins > 1.0 || end <= start {
            return None;
        }
        let patience = Duration::from_secs_f64(self.memory.seconds * margins / 2.0);
        let is_late = !self.meter.wait(|| post.awaits(&engine.exchange.senders(), patience));
        is_late.then(|| [own.start..start, start..end, end..own.end].map(|part| grid.slab(part)))
    }

    /// Decides, from a sample, whether to follow what is awake from this sweep on.
    fn forecast(&mut self, engine: &Engine, round: &mut Round, step: i32) -> Result<()> {
        let cells = engine.code.program.vector_cells;
        let forecast = self.look(engine, round, &self.slab.own.clone(), step)?;
        // Cells that fell asleep in the first step would miss what wakes all in a later one.
        if forecast == Forecast::Quiet && !round.is_disturbed {
            round.before = Some(Activity::hopeful(&self.slab, cells));
            self.recall_tallies(round);
        }
        round.after = (forecast != Forecast::Busy).then(|| Activity::new(&self.slab, cells));
        Ok(())
    }

    fn look(&mut self, engine: &Engine, round: &Round, area: &Area, step: i32) -> Result<Forecast> {
        let vectors = self.slab.own_cells().len() / engine.code.program.vector_cells;
        self.memory.next_look =
            step.saturating_add((VECTORS_BETWEEN_LOOKS / (vectors + 1)) as i32 + 16);
        self.sweep_of(engine, round, area, Outcome::default()).forecast(&self.workspaces[0])
    }

    /// Rows that sleep keep the leaves that they have now.
    fn recall_tallies(&mut self, round: &Round) {
        let mut known = std::mem::take(&mut self.memory.tallies);
        for tally in &round.tallies {
            let index = known.iter().position(|each| each.reduction == tally.reduction);
            let index = index.unwrap_or_else(|| {
                known.push(self.tally_now(tally.reduction));
                known.len() - 1
            });
            tally.start_from(&known[index]);
        }
    }

    fn compute(
        &self,
        engine: &Engine,
        round: &Round,
        area: &Area,
        so_far: Outcome,
        post: &mut Post,
    ) -> Result<Outcome> {
        if area.iter().any(Range::is_empty) {
            return Ok(so_far);
        }
        let post = (engine.exchange.depth > 0).then(|| Mutex::new(post));
        let poll = || post.iter().flat_map(Mutex::try_lock).for_each(|mut post| post.poll());
        self.sweep_of(engine, round, area, so_far).run(&self.pool, &self.workspaces, &poll)
    }

    fn sweep_of<'a>(
        &'a self,
        engine: &'a Engine,
        round: &'a Round,
        area: &'a Area,
        so_far: Outcome,
    ) -> Sweep<'a> {
        Sweep {
            model: &self.model,
            world: &self.world,
            program: &engine.code.program,
            native: engine.code.native.as_ref(),
            schedule: &engine.schedule,
            slab: &self.slab,
            area,
            stages: &round.stages,
            tallies: &round.tallies,
            before: round.before.as_ref(),
            after: round.after.as_ref(),
            outcome: Mutex::new(so_far),
        }
    }
}
