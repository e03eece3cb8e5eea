//! Between steps: monitor, analyse, plan and execute.

use std::time::{Duration, Instant};

use camelot_runtime::{Period, Result, Simulation};

use super::{NODE_BUDGET, Supervisor};
use crate::policy::cost::TIME_SLICE;
use crate::policy::cut::{Block, SLABS};
use crate::policy::event_log::{Check, Kind, NodeCheck};
use crate::policy::manager::Decision;
use crate::policy::monitor::{Availability, LinkReadings};
use crate::policy::planner::Planner;
use crate::supervise::links::{link_ends, measure_links};
use crate::supervise::request::Balance;

/// The seconds of stepping between checks by default, and the fewest that show anything.
const USUAL_PERIOD: f64 = 0.2;
const SHORTEST_PERIOD: f64 = 0.02;
/// Sensing a busy node takes a little from its owner, so it is not done at every check.
const BETWEEN_SENSING: Duration = Duration::from_millis(700);
/// The pause after measuring a link is this many times what that took, and at least the minimum.
const LINK_PAUSE_FACTOR: u32 = 300;
const MINIMUM_LINK_PAUSE: Duration = Duration::from_secs(3);

const STEPS_BETWEEN_SHUFFLES: i32 = 5;

/// When each periodic measurement was last made, or is next due.
pub struct CheckTimers {
    checked_at: Option<i32>,
    /// The steps and the seconds of the period in hand, at its latest check that heard no node.
    unheard: (usize, f64),
    checks: usize,
    sensed: Instant,
    next_link: Instant,
    links: usize,
    /// The earliest time at which a slow period may cause all links to be measured.
    next_all_links: Instant,
    random: fastrand::Rng,
}

impl CheckTimers {
    pub fn new(seed: u64) -> CheckTimers {
        CheckTimers {
            checked_at: None,
            unheard: (0, 0.0),
            checks: 0,
            sensed: Instant::now(),
            next_link: Instant::now() + MINIMUM_LINK_PAUSE,
            links: 0,
            next_all_links: Instant::now(),
            random: fastrand::Rng::with_seed(seed),
        }
    }
}

impl Supervisor {
    pub(super) fn check_every(&self) -> Option<i32> {
        if !self.has_choice() {
            return None;
        }
        let random = (self.request.balance == Balance::Random).then_some(STEPS_BETWEEN_SHUFFLES);
        self.request.rules.check_every().or(random)
    }

    fn has_choice(&self) -> bool {
        self.manager.is_some()
            && (self.inventory.entries.len() > 1 || self.inventory.has_grid_file())
    }

    pub(super) fn check(&mut self, simulation: &mut Simulation) -> Result<()> {
        let (step, every) = (simulation.step(), self.check_every());
        if !self.has_choice()
            || every.is_some_and(|every| step % every != 0)
            || self.timers.checked_at == Some(step)
        {
            return Ok(());
        }
        if self.request.balance == Balance::Random {
            self.timers.checked_at = Some(step);
            return self.shuffle(simulation);
        }
        let Period { steps, seconds, .. } = *simulation.period();
        let (earlier_steps, earlier) =
            Some(self.timers.unheard).filter(|it| it.0 <= steps).unwrap_or_default();
        if seconds - earlier < if every.is_some() { SHORTEST_PERIOD } else { USUAL_PERIOD } {
            return Ok(());
        }
        (self.timers.checked_at, self.timers.unheard) = (Some(step), (steps, seconds));
        let (pace, may_act) = (
            (seconds - earlier) / (steps - earlier_steps) as f64,
            self.request.balance != Balance::Off,
        );
        if every.is_none() && !self.manager().needs_timings(pace, may_act) {
            return Ok(());
        }
        self.timers.unheard = (0, 0.0);
        self.monitor(simulation)?;
        if self.request.balance == Balance::Off {
            return Ok(());
        }
        let remaining = self.remaining(step);
        match self.manager().decide(remaining) {
            Some(decision) => self.execute(simulation, decision),
            None => Ok(()),
        }
    }

    fn monitor(&mut self, simulation: &mut Simulation) -> Result<()> {
        let (step, mut period) = (simulation.step(), simulation.take_period()?);
        self.index_usage_by_node(&mut period);
        let forecasts: Vec<_> =
            self.manager().monitor.nodes.iter().map(|node| node.cpu()).collect();
        self.manager().observe(&period);
        self.sample_idle_nodes(simulation);
        self.record_check(step, &forecasts);
        if self.request.balance == Balance::Off {
            return Ok(());
        }
        self.timers.checks += 1;
        if self.timers.checks.is_multiple_of(8) {
            self.manager().monitor.work.steps_at_once = simulation.steps_at_once();
        }
        self.inventory.refresh();
        self.log_warnings(step);
        self.sync_nodes();
        let start = Instant::now();
        if self.manager().monitor.suspects_links() && start >= self.timers.next_all_links {
            self.measure_all_links(simulation.cluster(), step)?;
            self.timers.next_all_links = start + start.elapsed() * LINK_PAUSE_FACTOR;
        }
        self.measure_next_link(simulation)
    }

    fn sample_idle_nodes(&mut self, simulation: &mut Simulation) {
        let manager = self.manager.as_mut().expect("it is managed");
        let (busy, demand) = (manager.plan.nodes(), &manager.monitor.work.demand);
        let idle: Vec<_> = self.inventory.running().filter(|it| !busy.contains(&it.node)).collect();
        let is_due = {
            // The request is piggybacked on steps, which must wait for the slowest answer.
            let nodes = idle.iter().map(|it| &manager.monitor.nodes[it.node]);
            let delays =
                nodes.map(|node| node.readings.far.forecast().latency + TIME_SLICE / node.cpu());
            let pause = Duration::from_secs_f64(100.0 * delays.fold(0.0, f64::max));
            self.timers.sensed.elapsed() >= BETWEEN_SENSING.max(pause)
        };
        let mut ranks = Vec::new();
        if is_due {
            self.timers.sensed = Instant::now();
            ranks.extend(idle.iter().map(|it| it.rank));
        }
        let (nodes, cell_bytes) = (&mut manager.monitor.nodes, demand.memory_bytes);
        for (rank, sample) in simulation.cluster().sense_later(ranks) {
            for node in idle.iter().filter(|it| it.rank == rank).map(|it| it.node) {
                let peers = manager
                    .plan
                    .blocks
                    .iter()
                    .filter(|block| nodes[block.node].machine == nodes[node].machine);
                let held = peers.map(Block::volume).sum::<f64>() * cell_bytes;
                nodes[node].observe_load(sample, held);
            }
        }
    }

    fn measure_next_link(&mut self, simulation: &mut Simulation) -> Result<()> {
        let start = Instant::now();
        let nodes = &mut self.manager.as_mut().expect("it is managed").monitor.nodes;
        let link_ends =
            if start >= self.timers.next_link { link_ends(&self.inventory, nodes) } else { vec![] };
        if !link_ends.is_empty() {
            self.timers.links += 1;
            let one = &link_ends[self.timers.links % link_ends.len()..][..1];
            measure_links(
                &self.inventory,
                nodes,
                simulation.cluster(),
                one,
                0.1,
                LinkReadings::add,
            )?;
            self.timers.next_link =
                Instant::now() + MINIMUM_LINK_PAUSE.max(start.elapsed() * LINK_PAUSE_FACTOR);
            self.event_log.probing += start.elapsed().as_secs_f64();
        }
        Ok(())
    }

    fn record_check(&mut self, step: i32, forecasts: &[f64]) {
        let seconds = self.began.elapsed().as_secs_f64();
        let manager = self.manager();
        let nodes = forecasts.iter().enumerate();
        let nodes = nodes.map(|(node, &forecast)| {
            NodeCheck::new(&manager.monitor, &manager.plan, node, forecast)
        });
        let check = Check { step, seconds, efficiency: manager.measured, nodes: nodes.collect() };
        self.event_log.add_check(check);
    }

    fn execute(&mut self, simulation: &mut Simulation, mut decision: Decision) -> Result<()> {
        let step = simulation.step();
        if self.manager().needs_start(&decision.plan) {
            // A checkpoint that is being written must finish first.
            if simulation.is_checkpointing() {
                return Ok(());
            }
            let before = self.manager().plan.clone();
            self.restart(simulation)?;
            // What was guessed of the new nodes has now been measured.
            let plan = self.best_plan(step)?;
            let manager = self.manager();
            let is_same = plan.nodes() == before.nodes();
            manager.plan = before;
            decision = manager.decision(
                plan,
                if is_same { "a new node does not pay".into() } else { decision.cause },
            );
        }
        self.log(step, decision.kind, decision.reason());
        self.outlook.forget_pace();
        self.apply(simulation, decision.plan)
    }

    /// Starts all nodes afresh, with those that have been waiting, and probes them.
    pub(super) fn restart(&mut self, simulation: &mut Simulation) -> Result<()> {
        let step = simulation.step();
        simulation.relocate(|| {
            let mut cluster = self.inventory.start()?;
            self.log_warnings(step);
            self.sync_nodes();
            self.measure_all_links(&mut cluster, step)?;
            let plan = self.best_plan(step).unwrap_or_else(|_| self.fixed_plan());
            let placement = self.placement(&plan);
            self.manager().plan = plan;
            Ok((cluster, placement))
        })?;
        // The profile is in units of the speeds, so those that were known keep their level.
        let before: Vec<_> = self.manager().monitor.nodes.iter().map(|node| node.speed).collect();
        let seconds = NODE_BUDGET * self.seconds_left(step);
        self.time_nodes(simulation, seconds)?;
        let nodes = &mut self.manager().monitor.nodes;
        let present =
            || (0..before.len()).filter(|&node| nodes[node].availability == Availability::Present);
        let level = present().next().map_or(1.0, |node| before[node] / nodes[node].speed);
        present().collect::<Vec<_>>().into_iter().for_each(|node| nodes[node].speed *= level);
        Ok(())
    }

    fn shuffle(&mut self, simulation: &mut Simulation) -> Result<()> {
        let mut shares = self.fixed_shares();
        let random = &mut self.timers.random;
        random.shuffle(&mut shares);
        for (index, (_, share)) in shares.iter_mut().enumerate() {
            *share =
                if index > 0 && random.u8(..4) == 0 { 0.0 } else { 0.01 + random.f64().powi(2) };
        }
        let cut = [random.usize(1..=3), random.usize(1..=2)];
        let manager = self.manager();
        let planner = Planner { work: &manager.monitor.work, nodes: &manager.monitor.resources() };
        let has_gpu = planner.has_gpu(&shares.iter().map(|it| it.0).collect::<Vec<_>>());
        let cut = planner.work.cut.unwrap_or(if has_gpu { SLABS } else { cut });
        let plan = planner.with_shares_and_cut(&shares, cut);
        let decision = manager.decision(plan, "`--balance random` asks for it".into());
        self.log(simulation.step(), Kind::Rebalance, decision.reason());
        self.apply(simulation, decision.plan)
    }
}
