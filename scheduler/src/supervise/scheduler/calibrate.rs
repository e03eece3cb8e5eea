//! Before the first step: short probes of the real kernels, the plan, and the prediction.

use std::time::Instant;

use camelot_runtime::{NodeInfo, Period, Result, Simulation};

use super::{NODE_BUDGET, Supervisor, TRIAL_BUDGET};
use crate::policy::cost::Plan;
use crate::policy::event_log::Prediction;
use crate::policy::manager::Manager;
use crate::policy::monitor::Availability;
use crate::policy::profile::Profile;
use crate::supervise::inventory::NodeRank;
use crate::supervise::request::Balance;

/// A run that a first timing puts under so many seconds is probed no further.
const SHORTEST_PROBED_RUN: f64 = 0.4;
/// The most seconds for timing the nodes, and for trying the real blocks.
const LONGEST_NODE_TIMING: f64 = 0.25;
const LONGEST_TRIAL: f64 = 0.5;
/// Before the first step, a plan must save this part of the time to be worth moving rows for.
pub(super) const LEAST_GAIN: f64 = 0.03;

impl Supervisor {
    pub(super) fn calibrate(&mut self, simulation: &mut Simulation, insists: bool) -> Result<()> {
        let (step, has_deadline) = (simulation.step(), self.request.rules.deadline().is_some());
        let is_alone = self.inventory.entries.len() == 1 && self.manager.is_none();
        if is_alone && !has_deadline && !insists
            || self.request.steps.is_some_and(|end| end <= step)
            || simulation.is_aborted()
        {
            return Ok(());
        }
        let placed = self.manager.as_ref().map(|manager| manager.plan.clone());
        self.reset_manager(simulation.demand()?);
        let manager = self.manager();
        manager.monitor.work.steps_at_once = simulation.steps_at_once();
        manager.plan = placed.unwrap_or(manager.plan.clone());
        manager.plan = manager.repriced(None);

        let start = Instant::now();
        let fused = simulation.fused_steps().unwrap_or(1);
        let sweeps = (TRIAL_BUDGET * self.remaining(step).steps / fused as f64) as usize;
        let step_seconds = self.time_a_step(simulation, sweeps > 2)?;
        let seconds = step_seconds * self.remaining(step).steps;
        if seconds > SHORTEST_PROBED_RUN || has_deadline {
            self.probe(simulation, seconds, sweeps - usize::from(sweeps > 2))?;
        } else {
            let Manager { monitor, plan, .. } = self.manager();
            monitor.work.profile =
                Profile::even(monitor.work.demand.size, step_seconds / plan.step_seconds);
            if self.inventory.is_uneven() {
                self.improve(simulation, LEAST_GAIN)?;
            }
        }
        self.event_log.probing += start.elapsed().as_secs_f64();
        let manager = self.manager();
        let Plan { step_seconds, efficiency, .. } = manager.repriced(Some(manager.plan.depth));
        manager.plan = Plan { step_seconds, efficiency, ..manager.plan.clone() };
        manager.measured = efficiency;
        let nodes = &manager.monitor.nodes;
        let in_use: f64 =
            manager.plan.nodes().into_iter().map(|it| nodes[it].resource().rate).sum();
        let ideal_part = efficiency * in_use / nodes.iter().map(|it| it.speed).sum::<f64>();
        let stepping = self.request.steps.map(|end| f64::from(end - step) * step_seconds);
        self.outlook.least_seconds = stepping.map(|it| it * ideal_part.min(1.0));
        let prediction = Prediction { stepping, step_seconds, efficiency, probed: true, step };
        self.event_log.predicted.get_or_insert(prediction);
        simulation.take_period()?;
        Ok(())
    }

    /// The seconds for a step, from one sweep on the real blocks or else on a sample of the cells.
    /// The compiler's guess will not do, since it cannot know how long loops run.
    fn time_a_step(&mut self, simulation: &mut Simulation, on_real_blocks: bool) -> Result<f64> {
        if on_real_blocks {
            let trial = simulation.try_sweeps(1, 0.0)?;
            return Ok(trial.seconds / trial.steps as f64);
        }
        // A sweep of fused steps may cost more in margins than the whole of so short a run.
        let (blocks, fused) = (simulation.blocks(), simulation.fused_steps().unwrap_or(1));
        let alone = simulation.time_nodes(&[blocks[0].0], 1, 0.0)?[0].running;
        let work = &self.manager().monitor.work;
        let [real, single] = [fused, 1].map(|depth| work.stepping(true, depth).slowdown);
        Ok(alone * real / single / blocks.len() as f64)
    }

    /// Times the nodes, and tries so many sweeps, for a run of about so many seconds.
    fn probe(&mut self, simulation: &mut Simulation, seconds: f64, sweeps: usize) -> Result<()> {
        if self.inventory.entries.len() > 1 || sweeps == 0 {
            self.time_nodes(simulation, NODE_BUDGET * seconds)?;
            self.improve(simulation, LEAST_GAIN)?;
        }
        if sweeps > 0 {
            let mut trial =
                simulation.try_sweeps(sweeps, LONGEST_TRIAL.min(TRIAL_BUDGET * seconds))?;
            self.index_usage_by_node(&mut trial);
            let manager = self.manager();
            manager.monitor.observe_trial(&manager.plan, &trial);
            // So short a trial shows only work that is far from even.
            self.improve(simulation, 5.0 * LEAST_GAIN)?;
        }
        Ok(())
    }

    /// Finds each running node's speed and its share of its processors.
    pub(super) fn time_nodes(&mut self, simulation: &mut Simulation, seconds: f64) -> Result<()> {
        let is_present =
            |it: &NodeRank| self.inventory.availability(it.node) == Availability::Present;
        let (nodes, ranks): (Vec<_>, Vec<_>) =
            self.inventory.running().filter(is_present).map(|it| (it.node, it.rank)).unzip();
        let fused = simulation.fused_steps().unwrap_or(1);
        let usage = simulation.time_nodes(&ranks, fused, seconds.min(LONGEST_NODE_TIMING))?;
        let members = simulation.cluster().members();
        let kind = |rank: usize| {
            let NodeInfo { machine, processor, threads, device, .. } = &members[rank];
            (machine, processor, threads, device)
        };
        let monitor = &mut self.manager().monitor;
        for (node, own) in nodes.into_iter().zip(&usage) {
            // Like nodes of one machine differ only by noise.
            let alike = usage.iter().filter(|other| kind(other.rank) == kind(own.rank));
            let least = alike.map(|other| other.running).fold(f64::INFINITY, f64::min);
            monitor.nodes[node].speed = monitor.work.stepping(true, fused).slowdown / least;
            monitor.nodes[node].readings.cpu = vec![own.running / own.computing].into();
        }
        Ok(())
    }

    /// Takes up the best plan, if the nodes must change or it gains `least_gain` beyond its cost.
    pub(super) fn improve(&mut self, simulation: &mut Simulation, least_gain: f64) -> Result<()> {
        let plan = match self.request.balance {
            Balance::Auto => self.best_plan(simulation.step())?,
            _ => self.manager().repriced(None),
        };
        let (steps, manager) = (self.remaining(simulation.step()).steps, self.manager());
        let now = manager.repriced(Some(manager.plan.depth));
        let saving = steps * (now.step_seconds * (1.0 - least_gain) - plan.step_seconds);
        let is_better = plan.blocks.len() != now.blocks.len()
            || now.nodes().into_iter().any(|node| manager.why_ineligible(node).is_some())
            || saving > manager.cost_of(&manager.monitor.resources(), &plan);
        self.apply(simulation, if is_better { plan } else { now })
    }

    /// Replaces the ranks in a period's usage by the indices of their nodes.
    pub(super) fn index_usage_by_node(&self, period: &mut Period) {
        let running = self
            .inventory
            .running()
            .filter_map(|NodeRank { node, rank }| Some((node, period.usage.get(rank)?)));
        period.usage = running
            .map(|(node, usage)| camelot_runtime::Usage { rank: node, ..usage.clone() })
            .collect();
    }
}
