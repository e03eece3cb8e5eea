//! Between steps: monitor, analyse, plan and execute.

use std::time::{Duration, Instant};

use camelot_runtime::{Result, Simulation};

use super::{Core, PROBING};
use crate::policy::event_log::{Check, Kind, NodeCheck};
use crate::policy::manager::Decision;
use crate::policy::monitor::{LinkReadings, Standing};
use crate::policy::planner::Planner;
use crate::supervise::request::Balance;
use crate::supervise::survey::{measure_links, outposts};

/// The seconds of stepping between checks by default, and the fewest that show anything.
const USUAL_PERIOD: f64 = 0.2;
const SHORTEST_PERIOD: f64 = 0.02;
/// Sensing a busy node takes a little from its owner, so it is not done at every check.
const BETWEEN_SENSING: Duration = Duration::from_millis(700);
/// A link is measured again after this many times what that took, and no sooner than this.
const BETWEEN_LINKS: (u32, Duration) = (300, Duration::from_secs(3));
/// The seconds for which a system lets one process run while others wait.
const TURN: f64 = 0.003;
const RANDOM_STEPS: i32 = 5;

/// When things were last looked at.
pub struct Rounds {
    checked_at: Option<i32>,
    checks: usize,
    sensed: Instant,
    next_link: Instant,
    links: usize,
    /// Not before this are all links measured on suspicion.
    next_survey: Instant,
    random: fastrand::Rng,
}

impl Rounds {
    pub fn new(seed: u64) -> Rounds {
        Rounds {
            checked_at: None,
            checks: 0,
            sensed: Instant::now(),
            next_link: Instant::now() + BETWEEN_LINKS.1,
            links: 0,
            next_survey: Instant::now(),
            random: fastrand::Rng::with_seed(seed),
        }
    }
}

impl Core {
    pub(super) fn check_every(&self) -> Option<i32> {
        let random = (self.request.balance == Balance::Random).then_some(RANDOM_STEPS);
        self.request.rules.check_every().or(random).filter(|_| self.has_choice())
    }

    fn has_choice(&self) -> bool {
        self.manager.is_some() && (self.fleet.entries.len() > 1 || self.fleet.has_grid_file())
    }

    pub(super) fn attend(&mut self, simulation: &mut Simulation) -> Result<()> {
        let (step, every) = (simulation.step(), self.check_every());
        if !self.has_choice()
            || every.is_some_and(|every| step % every != 0)
            || self.rounds.checked_at == Some(step)
        {
            return Ok(());
        }
        if self.request.balance == Balance::Random {
            self.rounds.checked_at = Some(step);
            return self.shuffle(simulation);
        }
        if simulation.period().seconds
            < if every.is_some() { SHORTEST_PERIOD } else { USUAL_PERIOD }
        {
            return Ok(());
        }
        self.rounds.checked_at = Some(step);
        self.monitor(simulation)?;
        if self.request.balance == Balance::Off {
            return Ok(());
        }
        let outlook = self.outlook(step);
        match self.manager().decide(outlook) {
            Some(decision) => self.execute(simulation, decision),
            None => Ok(()),
        }
    }

    fn monitor(&mut self, simulation: &mut Simulation) -> Result<()> {
        let (step, mut period) = (simulation.step(), simulation.take_period());
        self.by_node(&mut period);
        let forecasts: Vec<_> =
            self.manager().monitor.nodes.iter().map(|node| node.cpu()).collect();
        self.manager().observe(&period);
        self.sense_idle_nodes(simulation);
        self.record_check(step, &forecasts);
        if self.request.balance == Balance::Off {
            return Ok(());
        }
        self.rounds.checks += 1;
        if self.rounds.checks.is_multiple_of(8) {
            self.manager().monitor.work.steps_at_once = simulation.steps_at_once();
        }
        self.fleet.refresh();
        self.pass_on_warnings(step);
        self.enlist();
        let start = Instant::now();
        if self.manager().monitor.suspects_links() && start >= self.rounds.next_survey {
            self.survey_links(simulation.cluster(), step)?;
            self.rounds.next_survey = start + start.elapsed() * BETWEEN_LINKS.0;
        }
        self.measure_a_link(simulation)
    }

    fn sense_idle_nodes(&mut self, simulation: &mut Simulation) {
        let manager = self.manager.as_mut().expect("it is managed");
        let (busy, demand) = (manager.plan.nodes(), &manager.monitor.work.demand);
        let idle: Vec<_> = self.fleet.running().filter(|(node, _)| !busy.contains(node)).collect();
        let is_due = {
            // The steps that the question goes with must wait for the slowest answer.
            let nodes = idle.iter().map(|(node, _)| &manager.monitor.nodes[*node]);
            let delays = nodes.map(|node| node.readings.far.forecast().latency + TURN / node.cpu());
            let pause = Duration::from_secs_f64(100.0 * delays.fold(0.0, f64::max));
            self.rounds.sensed.elapsed() >= BETWEEN_SENSING.max(pause)
        };
        if is_due {
            self.rounds.sensed = Instant::now();
        }
        let ranks = idle.iter().filter(|_| is_due).map(|(_, rank)| *rank).collect();
        let (nodes, row_bytes) = (&mut manager.monitor.nodes, demand.memory_bytes);
        for (rank, vitals) in simulation.cluster().sense_later(ranks) {
            for &(node, _) in idle.iter().filter(|each| each.1 == rank) {
                let mates = manager
                    .plan
                    .slabs
                    .iter()
                    .filter(|slab| nodes[slab.node].machine == nodes[node].machine);
                let held = mates.map(|slab| slab.rows.len()).sum::<usize>() as f64 * row_bytes;
                nodes[node].sense(vitals, held);
            }
        }
    }

    fn measure_a_link(&mut self, simulation: &mut Simulation) -> Result<()> {
        let start = Instant::now();
        let nodes = &mut self.manager.as_mut().expect("it is managed").monitor.nodes;
        let outposts =
            if start >= self.rounds.next_link { outposts(&self.fleet, nodes) } else { vec![] };
        if !outposts.is_empty() {
            self.rounds.links += 1;
            let one = &outposts[self.rounds.links % outposts.len()..][..1];
            measure_links(&self.fleet, nodes, (simulation.cluster(), one), 0.1, LinkReadings::add)?;
            self.rounds.next_link =
                Instant::now() + BETWEEN_LINKS.1.max(start.elapsed() * BETWEEN_LINKS.0);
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
            // The checkpoint in hand is left to finish first.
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
        self.apply(simulation, decision.plan)
    }

    /// Starts all nodes afresh, with those that have been waiting, and probes them.
    fn restart(&mut self, simulation: &mut Simulation) -> Result<()> {
        let step = simulation.step();
        simulation.relocate(|| {
            let mut cluster = self.fleet.start()?;
            self.pass_on_warnings(step);
            self.enlist();
            self.survey_links(&mut cluster, step)?;
            let plan = self.best_plan(step).unwrap_or_else(|_| self.fixed_plan());
            let placement = self.placement(&plan);
            self.manager().plan = plan;
            Ok((cluster, placement))
        })?;
        // The profile is in units of the speeds, so those that were known keep their level.
        let before: Vec<_> = self.manager().monitor.nodes.iter().map(|node| node.speed).collect();
        let seconds = PROBING[1] * self.seconds_left(step);
        self.time_nodes(simulation, seconds)?;
        let nodes = &mut self.manager().monitor.nodes;
        let present =
            || (0..before.len()).filter(|&node| nodes[node].standing == Standing::Present);
        let level = present().next().map_or(1.0, |node| before[node] / nodes[node].speed);
        present().collect::<Vec<_>>().into_iter().for_each(|node| nodes[node].speed *= level);
        Ok(())
    }

    fn shuffle(&mut self, simulation: &mut Simulation) -> Result<()> {
        let mut shares = self.fixed_shares();
        let random = &mut self.rounds.random;
        random.shuffle(&mut shares);
        for (index, each) in shares.iter_mut().enumerate() {
            each.1 =
                if index > 0 && random.u8(..4) == 0 { 0.0 } else { 0.01 + random.f64().powi(2) };
        }
        let manager = self.manager();
        let plan = Planner { work: &manager.monitor.work, nodes: &manager.monitor.resources() }
            .impose(&shares);
        let decision = manager.decision(plan, "`--balance random` asks for it".into());
        self.log(simulation.step(), Kind::Rebalance, decision.reason());
        self.apply(simulation, decision.plan)
    }
}
