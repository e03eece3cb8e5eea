//! A grid that exists only in numbers. Changes of load, links and life are replayed through the
//! real planner and manager, and through a planner that is told the truth as soon as it holds.

use camelot_runtime::{Link, Period, Usage, backup_cost, backup_interval};

use crate::config::rules::{Rules, checkpoint_interval, failure_rate};
use crate::policy::cost::{Plan, Resource, Workload, stall_at};
use crate::policy::cut::Block;
use crate::policy::event_log::{Check, Event, EventLog, Kind, NodeCheck, Prediction};
use crate::policy::manager::{Manager, Remaining};
use crate::policy::monitor::{Availability, LinkReadings, Monitor, Node};
use crate::policy::planner::{Goal, Planner};

/// The seconds between checks, and those from a failure until the survivors run.
const PERIOD: f64 = 0.25;
const RELAUNCH: f64 = 2.0;
/// Links are measured this many seconds apart.
const BETWEEN_LINKS: f64 = 3.0;
/// Shares are charted for up to so many nodes.
const CHARTED: usize = 16;

pub struct SimulatedGrid {
    /// The nodes as they are at the start, with one reading in each series.
    pub nodes: Vec<Node>,
    pub work: Workload,
    pub steps: f64,
    pub rules: Rules,
    /// The changes, in the order of their times.
    pub changes: Vec<Change>,
    /// The seconds that a checkpoint costs.
    pub checkpoint: f64,
    /// By up to what part a measurement is off.
    pub noise: f64,
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub seconds: f64,
    pub node: usize,
    pub what: ChangeKind,
}

#[derive(Clone, Copy, Debug)]
pub enum ChangeKind {
    /// The part of its processors that the node gets.
    Cpu(f64),
    /// The node's link to other sites.
    Link(Link),
    Down,
    Up,
}

/// The nodes as they really are at some time.
struct ActualGrid<'a> {
    grid: &'a SimulatedGrid,
    nodes: Vec<Resource>,
    is_up: Vec<bool>,
    seconds: f64,
    pending: &'a [Change],
}

impl<'a> ActualGrid<'a> {
    fn new(grid: &'a SimulatedGrid) -> ActualGrid<'a> {
        let nodes = grid.nodes.iter().map(Node::resource).collect();
        ActualGrid {
            grid,
            nodes,
            is_up: vec![true; grid.nodes.len()],
            seconds: 0.0,
            pending: &grid.changes,
        }
    }

    /// Lets time pass, and gives the changes that it brought.
    fn pass(&mut self, seconds: f64) -> &'a [Change] {
        self.seconds += seconds;
        let past;
        (past, self.pending) = self
            .pending
            .split_at(self.pending.partition_point(|it| it.seconds <= self.seconds + 1e-9));
        for &Change { node, what, .. } in past {
            match what {
                ChangeKind::Cpu(cpu) => {
                    let Resource { rate, stall, .. } = &mut self.nodes[node];
                    (*rate, *stall) = (self.grid.nodes[node].speed * cpu, stall_at(cpu));
                }
                ChangeKind::Link(link) => self.nodes[node].far = link,
                ChangeKind::Down => self.is_up[node] = false,
                ChangeKind::Up => self.is_up[node] = true,
            }
        }
        past
    }

    fn until_next_change(&self) -> Option<f64> {
        self.pending.first().map(|next| next.seconds - self.seconds)
    }
}

impl SimulatedGrid {
    /// The seconds that the run takes a planner that knows the future. It has the best plan at
    /// every moment, and pays nothing for moves, checkpoints or failures. `None` if the nodes that
    /// are left cannot hold the grid.
    pub fn oracle_seconds(&self) -> Option<f64> {
        let (mut actual, mut steps) = (ActualGrid::new(self), self.steps);
        loop {
            let usable: Vec<_> = (0..self.nodes.len()).filter(|&node| actual.is_up[node]).collect();
            let planner = Planner { work: &self.work, nodes: &actual.nodes };
            let plan = planner.choose(&usable, Goal::Efficiency(self.rules.efficiency()));
            let rate = plan.map_or(0.0, |plan| 1.0 / plan.step_seconds);
            match actual.until_next_change() {
                Some(seconds) if seconds * rate < steps => {
                    steps -= seconds * rate;
                    actual.pass(seconds);
                }
                _ => {
                    return Some(actual.seconds + steps / rate)
                        .filter(|seconds| seconds.is_finite());
                }
            }
        }
    }

    /// The seconds that the run takes the manager, and what it did. Without `balances`, it has
    /// every node with equal shares, and only recovers from failures.
    pub fn run(&self, balances: bool) -> Option<(f64, EventLog)> {
        let monitor = Monitor::new(self.nodes.clone(), self.work.clone());
        let plan =
            Planner { work: &self.work, nodes: &monitor.resources() }.with_shares(&[(0, 1.0)]);
        let mut run = Replay {
            actual: ActualGrid::new(self),
            manager: Manager::new(monitor, self.rules, plan),
            event_log: EventLog::default(),
            random: fastrand::Rng::with_seed(self.seed),
            balances,
            done: 0.0,
            saved: Checkpoint::default(),
            backed_up: Checkpoint::default(),
            has_needed_disk: false,
            failures: 0,
            next_links: 0.0,
        };
        run.start()?;
        let Plan { step_seconds, efficiency, .. } = run.manager.plan;
        let stepping = Some(step_seconds * self.steps);
        run.event_log.predicted =
            Some(Prediction { stepping, step_seconds, efficiency, probed: true, step: 0 });
        while run.done < self.steps {
            run.period()?;
        }
        Some((run.actual.seconds, run.event_log))
    }
}

struct Replay<'a> {
    actual: ActualGrid<'a>,
    manager: Manager,
    event_log: EventLog,
    random: fastrand::Rng,
    balances: bool,
    /// The steps that have been taken.
    done: f64,
    saved: Checkpoint,
    backed_up: Checkpoint,
    has_needed_disk: bool,
    failures: u32,
    next_links: f64,
}

/// When a checkpoint or a backup was taken, and the steps that it holds.
#[derive(Clone, Copy, Default)]
struct Checkpoint {
    seconds: f64,
    steps: f64,
}

impl Replay<'_> {
    fn remaining(&self) -> Remaining {
        let seconds =
            self.actual.grid.rules.deadline().map(|deadline| deadline - self.actual.seconds);
        Remaining { steps: self.actual.grid.steps - self.done, seconds }
    }

    /// Launches on all the nodes that are up, waiting for more if those cannot hold the grid.
    fn start(&mut self) -> Option<()> {
        loop {
            for (node, &is_up) in self.manager.monitor.nodes.iter_mut().zip(&self.actual.is_up) {
                node.availability = if is_up {
                    Availability::Present
                } else {
                    Availability::Barred("it has failed".into())
                };
            }
            if let Some(mut plan) = self.manager.best(self.remaining(), false) {
                if !self.balances {
                    let planner =
                        Planner { work: &self.actual.grid.work, nodes: &self.actual.nodes };
                    let up: Vec<_> = (0..self.actual.nodes.len())
                        .filter(|&node| self.actual.is_up[node])
                        .collect();
                    plan = planner.with_shares(
                        &planner
                            .in_order(&up)
                            .into_iter()
                            .map(|node| (node, 1.0))
                            .collect::<Vec<_>>(),
                    );
                }
                self.manager.plan = plan;
                return Some(());
            }
            self.actual.pass(self.actual.until_next_change()?);
        }
    }

    /// Steps until the next check, and acts on it.
    fn period(&mut self) -> Option<()> {
        let (grid, plan) = (self.actual.grid, self.manager.plan.clone());
        let real = grid.work.reprice(&self.actual.nodes, &plan, Some(plan.depth));
        let steps =
            (PERIOD / real.step_seconds).max(plan.depth as f64).ceil().min(grid.steps - self.done);
        let is_heard = self.manager.needs_timings(real.step_seconds, self.balances);
        let period = is_heard.then(|| self.measure(&real, steps));
        self.done += steps;
        if self.elapse(steps * real.step_seconds)? || self.done >= grid.steps || self.save(&plan)? {
            return Some(());
        }
        let Some(period) = period else { return Some(()) };
        let forecasts: Vec<_> =
            self.manager.monitor.nodes.iter().take(CHARTED).map(Node::cpu).collect();
        self.manager.observe(&period);
        if self.manager.monitor.suspects_links() {
            let nodes = self.manager.monitor.nodes.iter_mut().zip(&self.actual.nodes);
            nodes.for_each(|(node, actual)| node.readings.far = LinkReadings::of(actual.far));
        }
        self.record_check(&forecasts);
        if !self.balances {
            return Some(());
        }
        let Some(decision) = self.manager.decide(self.remaining()) else {
            return Some(());
        };
        let cost = self.manager.cost_of(&self.actual.nodes, &decision.plan);
        if self.manager.needs_start(&decision.plan) {
            let waiting = self
                .manager
                .monitor
                .nodes
                .iter_mut()
                .filter(|node| node.availability == Availability::Waiting);
            waiting.for_each(|node| node.availability = Availability::Present);
            self.saved = Checkpoint { seconds: self.actual.seconds, steps: self.done };
        }
        self.log(decision.kind, decision.reason());
        self.manager.adopt(decision.plan);
        self.elapse(cost).map(drop)
    }

    /// Takes a backup and a checkpoint, if they are due. Says whether a node failed meanwhile.
    fn save(&mut self, plan: &Plan) -> Option<bool> {
        let (grid, now) = (self.actual.grid, self.actual.seconds);
        let largest = plan.blocks.iter().map(Block::volume).fold(0.0, f64::max);
        let bytes = largest * grid.work.demand.moved_bytes;
        let cost = backup_cost(bytes, bytes);
        if now - self.backed_up.seconds > backup_interval(cost, PERIOD) {
            if self.elapse(cost)? {
                return Some(true);
            }
            self.backed_up = Checkpoint { seconds: now, steps: self.done };
        }
        let rate = failure_rate(self.failures, now, self.actual.nodes.len());
        if now - self.saved.seconds
            > checkpoint_interval(grid.checkpoint, rate, self.has_needed_disk)
        {
            if self.elapse(grid.checkpoint)? {
                return Some(true);
            }
            self.saved = Checkpoint { seconds: self.actual.seconds, steps: self.done };
        }
        Some(false)
    }

    /// What the nodes would report of these steps. Those without rows are sensed.
    fn measure(&mut self, real: &Plan, steps: f64) -> Period {
        let (grid, mut is_idle) = (self.actual.grid, vec![true; self.actual.nodes.len()]);
        let mut blurred = |value: f64| value * (1.0 + grid.noise * (2.0 * self.random.f64() - 1.0));
        let usage = real.blocks.iter().enumerate().map(|(index, block)| {
            is_idle[block.node] = false;
            let work = steps
                * grid.work.profile.within(&block.cells)
                * grid.work.inflation(&real.blocks, index, real.depth);
            let (running, computing) = (
                work / grid.nodes[block.node].speed,
                blurred(work / self.actual.nodes[block.node].rate),
            );
            Usage {
                rank: block.node,
                computing: computing.max(running),
                running,
                waiting: 0.0,
                profile: vec![],
            }
        });
        let usage = usage.collect();
        for (index, node) in
            self.manager.monitor.nodes.iter_mut().enumerate().filter(|(index, _)| is_idle[*index])
        {
            node.readings.cpu.add(blurred(self.actual.nodes[index].rate / node.speed).min(1.0));
        }
        if self.actual.seconds >= self.next_links {
            self.next_links = self.actual.seconds + BETWEEN_LINKS;
            let nodes = self.manager.monitor.nodes.iter_mut().zip(&self.actual.nodes);
            let changed = nodes.filter(|(node, actual)| node.readings.far.forecast() != actual.far);
            changed.for_each(|(node, actual)| node.readings.far.add(actual.far));
        }
        let seconds = steps * real.step_seconds;
        Period { steps: steps as usize, seconds, node_seconds: seconds, usage }
    }

    /// Lets time pass, and says whether a running node failed in it. The run has then recovered.
    fn elapse(&mut self, seconds: f64) -> Option<bool> {
        let (mut changes, mut has_failed) = (self.actual.pass(seconds), false);
        while let Some(lost) = self.apply_changes(changes) {
            self.log(Kind::Failure, format!("node `{}` died", self.actual.grid.nodes[lost].name));
            // Buddies are neighbours, and those that fail together take both copies with them.
            let is_up = |block: &Block| self.actual.is_up[block.node];
            let mut pairs = self.manager.plan.blocks.windows(2);
            let needs_disk = !pairs.all(|pair| pair.iter().any(is_up))
                || !self.manager.plan.blocks.iter().any(is_up);
            if needs_disk || self.backed_up.steps < self.saved.steps {
                self.backed_up = self.saved;
            }
            self.has_needed_disk |= needs_disk;
            (self.done, self.failures, has_failed) =
                (self.backed_up.steps, self.failures + 1, true);
            self.start()?;
            self.log(
                Kind::Recovery,
                format!(
                    "the run goes on from step {} on {} nodes",
                    self.done,
                    self.manager.plan.blocks.len()
                ),
            );
            changes = self.actual.pass(RELAUNCH + self.actual.grid.checkpoint);
            self.backed_up.seconds = self.actual.seconds;
        }
        Some(has_failed)
    }

    /// Tells the monitor which nodes have come and gone. Gives a running node that has gone down.
    fn apply_changes(&mut self, changes: &[Change]) -> Option<usize> {
        let mut lost = None;
        for &Change { node: index, what, .. } in changes {
            let node = &mut self.manager.monitor.nodes[index];
            match what {
                ChangeKind::Down if node.availability == Availability::Present => {
                    lost = Some(index)
                }
                ChangeKind::Down => node.availability = Availability::Barred("it is down".into()),
                ChangeKind::Up if node.availability != Availability::Present => {
                    node.availability = Availability::Waiting
                }
                _ => {}
            }
        }
        lost
    }

    fn record_check(&mut self, forecasts: &[f64]) {
        let Manager { monitor, plan, measured, .. } = &self.manager;
        let charted = if monitor.nodes.len() <= CHARTED { forecasts } else { &[] };
        let nodes = charted
            .iter()
            .enumerate()
            .map(|(node, &forecast)| NodeCheck::new(monitor, plan, node, forecast))
            .collect();
        self.event_log.add_check(Check {
            step: self.done as i32,
            seconds: self.actual.seconds,
            efficiency: *measured,
            nodes,
        });
    }

    fn log(&mut self, kind: Kind, reason: String) {
        self.event_log.events.push(Event {
            step: self.done as i32,
            seconds: self.actual.seconds,
            kind,
            reason,
            file: None,
        });
    }
}
