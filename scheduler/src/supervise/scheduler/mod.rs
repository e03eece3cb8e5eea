//! Drives a real run by the manager's decisions: launches it, probes it, moves it and recovers it.

mod auto_gpu;
mod calibrate;
mod check;
mod predict;
mod recover;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use camelot_runtime::{
    Cluster, Demand, Link, Options, Placement, Result, Simulation, guess_on_gpu,
    remove_abandoned_folders,
};
use carpet_lang::World;
use carpet_lang::ir::Model;

use self::auto_gpu::AutoGpu;

use self::check::CheckTimers;
use self::predict::Outlook;
use self::recover::LossHistory;
use crate::config::rules::{Rules, checkpoint_interval};
use crate::error::{loss_in, refused};
use crate::policy::cost::{Plan, Resource, Workload};
use crate::policy::cut::Block;
use crate::policy::event_log::{Event, EventLog, Kind};
use crate::policy::manager::{Manager, Remaining};
use crate::policy::monitor::{Availability, LinkReadings, Monitor, Node};
use crate::policy::planner::Planner;
use crate::supervise::inventory::{Inventory, NodeRank};
use crate::supervise::links::{link_ends, measure_links};
use crate::supervise::nodes::sync_nodes;
use crate::supervise::request::{Balance, Nodes, Request};
use crate::sync::lock;

/// The parts of a run's time that may go into measuring its links, timing its nodes, and trying
/// sweeps on its real blocks.
const LINK_BUDGET: f64 = 0.005;
const NODE_BUDGET: f64 = 0.005;
const TRIAL_BUDGET: f64 = 0.013;

/// Call [`Self::choose_plan`] once the simulation has started, and [`Self::check_if_due`] between steps.
pub struct Scheduler(Arc<Mutex<Supervisor>>);

/// A node that has no cells.
#[derive(Clone, Debug, serde::Serialize)]
pub struct IdleNode {
    pub name: String,
    pub reason: String,
}

/// The scheduler's state. The simulation's recovery policy locks it too, so the lock is never held
/// across a call that may recover.
struct Supervisor {
    request: Request,
    inventory: Inventory,
    /// A run on threads of this process has no manager until it is calibrated.
    manager: Option<Manager>,
    event_log: EventLog,
    began: Instant,
    /// The step at which this run took over.
    first_step: i32,
    timers: CheckTimers,
    losses: LossHistory,
    outlook: Outlook,
    /// For each node, whether the user had withdrawn it when that was last looked at.
    withdrawn: Vec<bool>,
    auto_gpu: AutoGpu,
}

impl Scheduler {
    /// Starts the nodes, and gives them a grid of zeros for a run that is at `step`.
    pub fn launch(
        mut request: Request,
        (model, world, options): (Arc<Model>, World, Options),
        step: i32,
    ) -> Result<(Scheduler, Simulation)> {
        if let Nodes::Shares(shares) = &request.nodes {
            let is_valid = |share: &f64| (0.0..1e100).contains(share);
            if !shares.iter().all(is_valid) || shares.iter().all(|&share| share == 0.0) {
                return Err(refused("shares cannot be negative, and one must be above 0"));
            }
            request.balance = Balance::Off;
        }
        remove_abandoned_folders();
        let mut supervisor = Supervisor {
            began: Instant::now(),
            auto_gpu: AutoGpu::new(&request)?,
            inventory: Inventory::new(&mut request)?,
            request,
            manager: None,
            event_log: EventLog::default(),
            first_step: step,
            timers: CheckTimers::new(world.seed),
            losses: LossHistory::default(),
            outlook: Outlook::default(),
            withdrawn: Vec::new(),
        };
        let is_supervised = supervisor.inventory.is_supervised();
        // There is no simulation yet to recover, and nothing to lose by starting over.
        let mut simulation = loop {
            let error = match supervisor.begin(&model, &world, &options) {
                Ok(simulation) => break simulation,
                Err(error) => error,
            };
            let can_restart = is_supervised && supervisor.inventory.running().next().is_some();
            match loss_in(&error) {
                Some(loss) if can_restart => supervisor.count_loss(loss, step)?,
                _ => return Err(error),
            }
        };
        let supervisor = Arc::new(Mutex::new(supervisor));
        if is_supervised {
            simulation.heal_with(Box::new(recover::Recovery(supervisor.clone())));
        }
        Ok((Scheduler(supervisor), simulation))
    }

    /// Takes on a run that is at `step` on the same nodes, after [`Simulation::reset`].
    pub fn reset_for_run(&self, step: i32, steps: Option<i32>) {
        let mut supervisor = lock(&self.0);
        (supervisor.first_step, supervisor.request.steps, supervisor.began) =
            (step, steps, Instant::now());
        (supervisor.event_log, supervisor.losses, supervisor.outlook) = Default::default();
    }

    /// Leaves a time in which a front end has held the run out of the deadline and of the log.
    pub fn discount(&self, pause: Duration) {
        let began = &mut lock(&self.0).began;
        *began = Instant::now().min(*began + pause);
    }

    /// Sets the step at which the run ends, if that is known.
    pub fn set_steps(&self, steps: Option<i32>) {
        lock(&self.0).request.steps = steps;
    }

    /// Probes the real kernels and shares the rows out. One node without a deadline has nothing to
    /// decide, so it is probed only if this `insists`.
    pub fn choose_plan(&self, simulation: &mut Simulation, insists: bool) -> Result<()> {
        loop {
            let outcome = lock(&self.0).calibrate(simulation, insists);
            match outcome {
                Err(error) => simulation.heal(error)?,
                done => return done,
            }
        }
    }

    /// Makes a check if one is due, and acts on it.
    pub fn check_if_due(&self, simulation: &mut Simulation) -> Result<()> {
        self.take_gpu_if_it_pays(simulation)?;
        let outcome = lock(&self.0).check(simulation);
        outcome.or_else(|error| simulation.heal(error))
    }

    /// The next step after `step` at which the run must stop for a check.
    pub fn next_check(&self, step: i32) -> i32 {
        let every = lock(&self.0).check_every();
        every.map_or(i32::MAX, |every| (step / every + 1).saturating_mul(every))
    }

    /// Whether it is a run on a grid or over MPI, which keeps checkpoints unasked.
    pub fn is_spread(&self, simulation: &mut Simulation) -> bool {
        lock(&self.0).inventory.is_uneven() || !simulation.cluster().is_in_process()
    }

    /// The seconds to leave between checkpoints that each take `cost` seconds.
    pub fn checkpoint_interval(&self, cost: f64) -> f64 {
        let supervisor = lock(&self.0);
        checkpoint_interval(
            cost,
            supervisor.inventory.failure_rate(),
            supervisor.losses.has_needed_disk,
        )
    }

    pub fn log(&self, step: i32, kind: Kind, reason: String, file: Option<String>) {
        lock(&self.0).log_with(step, kind, reason, file);
    }

    pub fn event_log(&self) -> EventLog {
        lock(&self.0).event_log.clone()
    }

    pub fn rules(&self) -> Rules {
        lock(&self.0).request.rules
    }

    pub fn set_rules(&self, rules: Rules) {
        let mut supervisor = lock(&self.0);
        supervisor.request.rules = rules;
        supervisor.manager.iter_mut().for_each(|manager| manager.rules = rules);
    }

    /// Takes a node's rows away at the next check, or lets it have some again.
    pub fn drain(&self, name: &str, is_drained: bool) {
        lock(&self.0).inventory.withdraw(name, is_drained);
    }

    /// The nodes that have no cells in a run that is at `step`.
    pub fn idle_nodes(&self, step: i32) -> Vec<IdleNode> {
        let supervisor = lock(&self.0);
        let Some(manager) = &supervisor.manager else { return Vec::new() };
        let (busy, remaining) = (manager.plan.nodes(), supervisor.remaining(step));
        let idle = manager.monitor.nodes.iter().enumerate().filter(|it| !busy.contains(&it.0));
        let idle = idle.map(|(index, node)| {
            let reason = match (&node.availability, supervisor.request.balance) {
                (Availability::Barred(why), _) => why.clone(),
                (_, Balance::Auto) => manager.why_unused(index, remaining),
                (_, Balance::Off) => "its fixed share is less than a row".into(),
                (_, Balance::Random) => "`--balance random` has given it no rows".into(),
            };
            IdleNode { name: node.name.clone(), reason }
        });
        idle.collect()
    }

    /// Looks at the manager, if there is one.
    pub fn inspect<T>(&self, look: impl FnOnce(&Manager) -> T) -> Option<T> {
        lock(&self.0).manager.as_ref().map(look)
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        let mut supervisor = lock(&self.0);
        // A driver's compiler may crash if the process exits under it.
        if let AutoGpu::Opening(_, thread) = std::mem::take(&mut supervisor.auto_gpu) {
            let _ = thread.join();
        }
        let nodes = supervisor.manager.as_ref().map(|manager| &manager.monitor.nodes);
        supervisor.inventory.save_records(|node| Some(nodes?.get(node)?.readings.clone()));
    }
}

impl Supervisor {
    fn begin(
        &mut self,
        model: &Arc<Model>,
        world: &World,
        options: &Options,
    ) -> Result<Simulation> {
        let mut cluster = self.start(model, world, options)?;
        let is_plain = !self.inventory.is_uneven() && self.request.cut.is_none();
        let placement = match is_plain && cluster.is_in_process() {
            true => {
                let shares: Vec<_> = self.fixed_shares().iter().map(|&(_, share)| share).collect();
                Placement::in_order(model, world, &shares)
            }
            false => self.plan_roughly(&mut cluster, Demand::guess(model, world, options)?)?,
        };
        Simulation::on(cluster, &placement, model.clone(), world.clone(), options.clone())
    }

    fn start(&mut self, model: &Model, world: &World, options: &Options) -> Result<Cluster> {
        self.inventory.stage_all()?;
        self.check_no_node_is_missing()?;
        let cluster = self.inventory.start()?;
        for NodeRank { node, rank } in self.inventory.running().collect::<Vec<_>>() {
            if let Some(Err(why)) =
                cluster.members()[rank].gpu().map(|gpu| guess_on_gpu(gpu, model, world, options))
            {
                self.inventory.leave_out(node, &why);
            }
        }
        self.inventory.check_any_is_left()?;
        self.check_no_node_is_missing()?;
        self.log_warnings(self.first_step);
        Ok(cluster)
    }

    /// Refuses to go on without a node under `--balance off`.
    fn check_no_node_is_missing(&self) -> Result<()> {
        let unavailable = self.inventory.unavailable_nodes();
        if self.request.balance == Balance::Off && !unavailable.is_empty() {
            return Err(refused(format!(
                "fixed shares, as with `--balance off`, need every node:{unavailable}"
            )));
        }
        Ok(())
    }

    /// Chooses where to load the cells, going by the links and the compiler's guess at a step.
    fn plan_roughly(&mut self, cluster: &mut Cluster, demand: Demand) -> Result<Placement> {
        self.reset_manager(demand);
        self.measure_all_links(cluster, self.first_step)?;

        let plan = match self.request.balance == Balance::Auto && self.inventory.is_uneven() {
            true => self.best_plan(self.first_step)?,
            false => self.fixed_plan(),
        };
        let placement = self.placement(&plan);
        self.manager().plan = plan;
        Ok(placement)
    }

    /// Starts the monitor afresh on this demand, with what is known of the nodes' links and CPUs.
    fn reset_manager(&mut self, demand: Demand) {
        let steps = self.request.steps.map_or(f64::INFINITY, |end| (end - self.first_step).into());
        let (work, mut nodes) =
            (Workload { steps, cut: self.request.cut, ..Workload::dense(demand) }, Vec::new());
        sync_nodes(&self.inventory, &mut nodes, work.guessed_seconds());
        let earlier = self.manager.take().map_or(vec![], |manager| manager.monitor.nodes);
        nodes.iter_mut().zip(earlier).for_each(|(node, earlier)| node.readings = earlier.readings);
        let monitor = Monitor::new(nodes, work);
        let plan = Planner { work: &monitor.work, nodes: &monitor.resources() }
            .with_shares(&self.fixed_shares());
        self.manager = Some(Manager::new(monitor, self.request.rules, plan));
    }

    fn manager(&mut self) -> &mut Manager {
        self.manager.as_mut().expect("only a managed run gets here")
    }

    fn sync_nodes(&mut self) {
        let Some(manager) = &mut self.manager else { return };
        let Monitor { nodes, work, .. } = &mut manager.monitor;
        sync_nodes(&self.inventory, nodes, work.guessed_seconds());
        let before = std::mem::replace(&mut self.withdrawn, self.inventory.withdrawn());
        if before.iter().zip(&self.withdrawn).any(|(&was, &is)| was && !is) {
            manager.reconsider();
        }
    }

    /// Measures every link, and discards older readings, which say less than one probe now.
    fn measure_all_links(&mut self, cluster: &mut Cluster, step: i32) -> Result<()> {
        let (start, seconds) = (Instant::now(), LINK_BUDGET * self.seconds_left(step));
        let nodes = &mut self.manager.as_mut().expect("it is managed").monitor.nodes;
        let link_ends = link_ends(&self.inventory, nodes);
        let replace = |readings: &mut LinkReadings, link| *readings = LinkReadings::of(link);
        measure_links(&self.inventory, nodes, cluster, &link_ends, seconds.min(2.0), replace)?;
        self.event_log.probing += start.elapsed().as_secs_f64();
        Ok(())
    }

    fn remaining(&self, step: i32) -> Remaining {
        let step_seconds = self.manager.as_ref().map_or(1.0, |manager| manager.plan.step_seconds);
        // A run that ends when the model says so is taken to be half over, or just begun.
        let unknown = f64::from(step - self.first_step).max(2.0 / step_seconds);
        let deadline =
            if self.request.steps.is_some() { self.request.rules.deadline() } else { None };
        Remaining {
            steps: self.request.steps.map_or(unknown, |end| f64::from((end - step).max(0))),
            seconds: deadline.map(|deadline| deadline - self.began.elapsed().as_secs_f64()),
        }
    }

    fn seconds_left(&mut self, step: i32) -> f64 {
        self.remaining(step).steps * self.manager().plan.step_seconds
    }

    fn best_plan(&mut self, step: i32) -> Result<Plan> {
        let remaining = self.remaining(step);
        let manager = self.manager();
        manager.best(remaining, false).ok_or_else(|| {
            let Monitor { nodes, work, .. } = &manager.monitor;
            let needed =
                camelot_runtime::show_bytes(work.demand.memory_bytes * work.demand.cells());
            let lines = nodes.iter().enumerate().map(|(index, node)| {
                let has = || match node.device_memory < node.resource().memory {
                    true => format!(
                        "its GPU has room for {}",
                        camelot_runtime::show_bytes(node.device_memory)
                    ),
                    false => format!(
                        "its machine has {} to give",
                        camelot_runtime::show_bytes(node.resource().memory)
                    ),
                };
                format!(
                    "\n  node `{}`: {}",
                    node.name,
                    manager.why_ineligible(index).unwrap_or_else(has)
                )
            });
            refused(format!(
                "the nodes cannot take a grid that needs {needed} of memory:{}",
                lines.collect::<String>()
            ))
        })
    }

    /// Each present node with its share of the rows, where no plan chooses the shares.
    fn fixed_shares(&self) -> Vec<(usize, f64)> {
        let share = |node: usize| {
            if let Nodes::Shares(shares) = &self.request.nodes { shares[node] } else { 1.0 }
        };
        let present = (0..self.inventory.entries.len())
            .filter(|&node| self.inventory.availability(node) == Availability::Present);
        present.map(|node| (node, share(node))).collect()
    }

    fn fixed_plan(&mut self) -> Plan {
        let mut shares = self.fixed_shares();
        // The nodes that had the rows may all have been lost.
        if shares.iter().all(|&(_, share)| share == 0.0) {
            shares.iter_mut().for_each(|(_, share)| *share = 1.0);
        }
        let monitor = &self.manager().monitor;
        let planner = Planner { work: &monitor.work, nodes: &monitor.resources() };
        let order = planner.in_order(&shares.iter().map(|&(node, _)| node).collect::<Vec<_>>());
        shares.sort_by_cached_key(|(node, _)| order.iter().position(|other| other == node));
        planner.with_shares(&shares)
    }

    fn placement(&self, plan: &Plan) -> Placement {
        let monitor = &self.manager.as_ref().expect("it is managed").monitor;
        let nodes = || plan.blocks.iter().map(|block| &monitor.nodes[block.node]);
        let is_late = |node: &Node| node.machine != 0 || node.resource().stall > 0.0;
        let has_late_halos = plan.blocks.len() > 1 && nodes().any(is_late);
        // A busy node answers after half a stall, in the mean.
        let link_to = |node: &Node| {
            let Resource { far, stall, .. } = node.resource();
            Link { latency: far.latency + stall / 2.0, ..far }
        };
        let with_rank = |block: &Block| (self.inventory.rank_of(block.node), block.cells.clone());
        Placement {
            blocks: plan.blocks.iter().map(with_rank).collect(),
            // Where halos come at once, the engine knows better what suits the caches.
            depth: if has_late_halos { Some(plan.depth) } else { None },
            link: nodes().map(link_to).fold(Link::SHARED, Link::worst),
        }
    }

    /// Moves the rows, unless they are where the plan wants them.
    fn apply(&mut self, simulation: &mut Simulation, plan: Plan) -> Result<()> {
        let placement = self.placement(&plan);
        let now = simulation.placement();
        if placement.blocks != now.blocks || placement.depth != now.depth {
            simulation.place(&placement)?;
        }
        self.manager().adopt(plan);
        Ok(())
    }

    fn log_warnings(&mut self, step: i32) {
        for warning in std::mem::take(&mut self.inventory.warnings) {
            self.log(step, Kind::Warning, warning);
        }
    }

    fn log(&mut self, step: i32, kind: Kind, reason: String) {
        self.log_with(step, kind, reason, None);
    }

    fn log_with(&mut self, step: i32, kind: Kind, reason: String, file: Option<String>) {
        let event = Event { step, seconds: self.began.elapsed().as_secs_f64(), kind, reason, file };
        self.request.listener.iter().for_each(|listener| listener(&event));
        self.event_log.events.push(event);
    }
}
