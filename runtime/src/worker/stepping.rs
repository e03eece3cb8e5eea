//! Takes a batch of steps on one node: in sweeps that the coordinator has planned, or one at a time
//! with a replica of steering between them.

use std::ops::Range;

use camelot_engine::{Advance, HaloFields, Results};
use carpet_lang::Bits;
use carpet_lang::action::Reduction;

use super::all_reduce::{Parts, all_reduce};
use super::node::Node;
use crate::error::Result;
use crate::protocol::{MOST_HEARD_ALWAYS, Stepped};
use crate::steering::{Replica, ReplicaPlan, Replicated};
use crate::transport::{Endpoint, Purpose};

impl Node {
    /// Takes the steps in sweeps of equal length, each after an exchange of halos.
    pub(super) fn advance(
        &mut self,
        advance: &Advance,
        endpoint: &mut Endpoint,
    ) -> Result<Stepped> {
        let (first, count) = (advance.steps.start, advance.steps.len());
        let sweeps = count.div_ceil(self.fused);
        let end = |sweep: usize| first + (count * sweep / sweeps) as i32;
        let mut results = Results::default();
        self.meter.start(endpoint.count() > 1);
        for steps in (0..sweeps).map(|sweep| end(sweep)..end(sweep + 1)) {
            self.send_halos(endpoint);
            self.sweep(advance, steps, endpoint, &mut results)?;
        }
        self.reply(results, None, endpoint)
    }

    /// Takes steps until the plan ends or steering needs the coordinator.
    pub(super) fn steer(&mut self, plan: &ReplicaPlan, endpoint: &mut Endpoint) -> Result<Stepped> {
        let (model, world) = (self.environment.model.clone(), self.environment.world.clone());
        let visible = self.visible.clone();
        let mut replica = Replica::new(&model, &world, &visible, plan);
        let mut advance = Advance::plain(plan.steps.clone(), replica.shared.clone());
        let (mut results, mut known, mut report) = (Results::default(), Vec::new(), None);
        self.meter.start(endpoint.count() > 1);
        self.send_halos(endpoint);
        for step in plan.steps.clone() {
            advance.shared[0].1.clone_from(&replica.shared);
            advance.reductions.clear();
            advance.reductions.extend(replica.expected.iter().map(|&reduction| (step, reduction)));
            self.sweep(&advance, step..step + 1, endpoint, &mut results)?;
            let (has_faulted, is_last) =
                (results.report.fault.is_some(), step + 1 == plan.steps.end);
            if has_faulted && report.is_none() {
                report = Some(replica.report(step, Vec::new()));
            }
            // Halos do not wait for steering, so they travel together with the reductions.
            if !is_last {
                self.send_halos(endpoint);
            }
            known.clear();
            let parts = (!has_faulted).then(|| std::mem::take(&mut results.reduced));
            let mut goes_on =
                self.combine(&replica.expected, parts, &mut known, endpoint)? && !is_last;
            let mut failure = Ok(());
            goes_on = goes_on
                && replica.steer(step, &mut |reduction| {
                    let answer = self.answer(reduction, has_faulted, &mut known, endpoint);
                    answer.map_err(|error| failure = Err(error)).ok()?
                });
            failure?;
            if !goes_on {
                if !is_last {
                    self.exchange.incoming(endpoint, &mut self.meter).discard()?;
                    self.halo_fields = HaloFields::All;
                }
                if report.is_none() && self.ranks.first() == Some(&endpoint.rank()) {
                    report = Some(replica.report(step, known));
                }
                break;
            }
        }
        self.reply(Results { reduced: Vec::new(), ..results }, report, endpoint)
    }

    /// The result of a reduction after the last step. There is none if any node's cells have faulted.
    fn answer(
        &mut self,
        reduction: Reduction,
        has_faulted: bool,
        known: &mut Vec<(Reduction, Bits)>,
        endpoint: &mut Endpoint,
    ) -> Result<Option<Bits>> {
        if !known.iter().any(|it| it.0 == reduction) {
            let is_masked = self.environment.world.masked;
            let parts = (!has_faulted).then(|| vec![self.executor().reduce(reduction, is_masked)]);
            self.combine(&[reduction], parts, known, endpoint)?;
        }
        Ok(known.iter().find(|it| it.0 == reduction).map(|it| it.1))
    }

    /// Adds the results over all nodes to `known`, unless it learns of a fault. It says which.
    pub(super) fn combine(
        &mut self,
        reductions: &[Reduction],
        mut parts: Parts,
        known: &mut Vec<(Reduction, Bits)>,
        endpoint: &mut Endpoint,
    ) -> Result<bool> {
        if self.ranks.len() > 1 {
            if reductions.is_empty() {
                return Ok(true);
            }
            parts = self.meter.wait(|| all_reduce(endpoint, &self.ranks, parts))?;
        }
        let results = parts.iter().flatten().map(|part| part.result());
        known.extend(reductions.iter().copied().zip(results));
        Ok(parts.is_some())
    }

    pub(super) fn send_halos(&mut self, endpoint: &mut Endpoint) {
        let fields = std::mem::replace(&mut self.halo_fields, HaloFields::Written);
        self.exchange.send(self.executor(), fields, endpoint);
        endpoint.release_paced(false);
        if endpoint.count() > 1 {
            endpoint.meter.count_occasion(Purpose::Sweep);
        }
    }

    /// The first halos have been sent.
    fn sweep(
        &mut self,
        advance: &Advance,
        steps: Range<i32>,
        endpoint: &mut Endpoint,
        results: &mut Results,
    ) -> Result<()> {
        // An executor can take back one phase only, so a trial takes no more.
        match self.environment.model.phases.is_some() && !self.is_trial && !self.loaded.0.is_init()
        {
            true => self.step_in_phases(advance, steps.start, endpoint, results),
            false => self.sweep_once(advance, steps, endpoint, results),
        }
    }

    pub(super) fn sweep_once(
        &mut self,
        advance: &Advance,
        steps: Range<i32>,
        endpoint: &mut Endpoint,
        results: &mut Results,
    ) -> Result<()> {
        let executor = self.executor.as_deref_mut().expect("the cells are arranged first");
        let mut halos = self.exchange.incoming(endpoint, &mut self.meter);
        match results.report.fault {
            None => Ok(executor.sweep(advance, steps, &mut halos, results)?),
            // It only keeps the others from waiting, since one may find an earlier fault.
            Some(_) => Ok(halos.discard()?),
        }
    }

    fn reply(
        &mut self,
        Results { reduced, readings, report }: Results,
        replicated: Option<Replicated>,
        endpoint: &Endpoint,
    ) -> Result<Stepped> {
        let executor = self.executor.as_deref().expect("the cells are arranged first");
        self.meter.stop(|| executor.cost_profile());
        let is_heard = self.ranks.len() <= MOST_HEARD_ALWAYS;
        let usage = Vec::from_iter(is_heard.then(|| self.meter.take(endpoint.rank())));
        self.effects = report.effects;
        let effects = self.next_effects(endpoint.rank())?;
        Ok(Stepped {
            reduced,
            readings,
            replicated: replicated.map(Box::new),
            fault: report.fault,
            effects,
            usage,
        })
    }
}
