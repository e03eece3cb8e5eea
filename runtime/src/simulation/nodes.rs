//! What a scheduler asks of a run: where its rows are, how fast its nodes are, and to move it.
//!
//! Ranks mean nothing after a node is lost. So these calls do not heal: they give the loss to the
//! scheduler, which calls [`Simulation::heal`] and then plans afresh.

use camelot_engine::Tiling;
use camelot_engine::cpu::Schedule;
use camelot_engine::gpu::GpuInfo;
use carpet_lang::World;
use carpet_lang::ir::Model;

use super::Simulation;
use crate::checkpoint::Label;
use crate::checkpoint::writer::Destination;
use crate::cluster::Cluster;
use crate::coordinator::{Cells, Coordinator, Demand, Period, Placement, guess_on_gpu};
use crate::error::{Error, Result};
use crate::protocol::Usage;
use crate::recovery::RecoveryPolicy;
use crate::steering::Pause;

impl Simulation {
    pub fn cluster(&mut self) -> &mut Cluster {
        &mut self.nodes.coordinator.cluster
    }

    /// A guess at the seconds for a step on a GPU, or why that cannot run the model.
    pub fn guess_on_gpu(&self, gpu: &GpuInfo) -> Result<f64, String> {
        guess_on_gpu(gpu, self.model(), self.world(), &self.nodes.coordinator.options)
    }

    /// Why none of its nodes could run another model, if they are all GPUs that cannot.
    pub fn why_unfit_for(&self, model: &Model) -> Option<String> {
        let Coordinator { cluster, world, options, .. } = &self.nodes.coordinator;
        let world = World { masked: world.masked, ..World::new(model, world.size) };
        let able = cluster.members().iter().filter(|member| member.is_able());
        let causes = able.map(|member| guess_on_gpu(member.gpu()?, model, &world, options).err());
        causes.collect::<Option<Vec<_>>>()?.pop()
    }

    /// The ranks that have cells, each with its block, in the order of their first cells.
    pub fn blocks(&self) -> Vec<(usize, Cells)> {
        self.nodes.coordinator.blocks()
    }

    /// The placement in force.
    pub fn placement(&self) -> Placement {
        self.nodes.coordinator.placement()
    }

    /// The schedule of the slab that takes longest. The interpreter and a GPU have none.
    pub fn schedule(&self) -> Option<&Schedule> {
        match &self.nodes.coordinator.plan()?.tiling {
            Tiling::Cpu(schedule) => Some(schedule),
            Tiling::Plain | Tiling::Gpu(_) => None,
        }
    }

    /// The most steps in a sweep, once the processes are installed.
    pub fn fused_steps(&self) -> Option<usize> {
        self.nodes.coordinator.plan().map(|plan| plan.fused())
    }

    /// The steps since the last [`Self::take_period`], or since rows last moved. Its usage may lag.
    pub fn period(&self) -> &Period {
        &self.timing().period
    }

    pub fn take_period(&mut self) -> Result<Period> {
        self.nodes.coordinator.collect_usage()?;
        Ok(std::mem::take(&mut self.nodes.coordinator.timing.period))
    }

    /// Keeps the time until the next step out of the run's.
    pub fn pause_clock(&mut self) {
        self.nodes.coordinator.timing.pause();
    }

    /// Moves rows between the nodes of a run that has started.
    pub fn place(&mut self, placement: &Placement) -> Result<()> {
        self.nodes.coordinator.place(placement)
    }

    /// What a step of a run that has started asks of machines.
    pub fn demand(&mut self) -> Result<Demand> {
        self.nodes.coordinator.demand()
    }

    /// If steering has to hear from the nodes after every sweep: the most steps that one can have.
    pub fn steps_at_once(&self) -> Option<usize> {
        if self.nodes.coordinator.is_stepwise() {
            return Some(1);
        }
        let most = 256.min((i32::MAX - self.step()) as usize);
        Some(self.speculate(most, most / 2, &Pause::default()).steps.len())
            .filter(|&steps| steps < most)
    }

    /// Has each of these ranks time sweeps of so many steps on the same small grid, for so long.
    /// Gives what a step of the whole grid would take on each, with every cell awake.
    pub fn time_nodes(
        &mut self,
        ranks: &[usize],
        fused: usize,
        seconds: f64,
    ) -> Result<Vec<Usage>> {
        let (step, values) = (self.step(), self.steering.values().clone());
        self.nodes.coordinator.time_nodes(ranks, (fused, seconds), step, values)
    }

    /// Takes the next sweep on the real slabs and takes it back, up to so many times or for so long.
    pub fn try_sweeps(&mut self, count: usize, seconds: f64) -> Result<Period> {
        let fused = self.nodes.coordinator.prepare()?.fused();
        let most = fused.min((i32::MAX - self.step()) as usize).max(1);
        let plan = self.speculate(most, fused, &Pause::default());
        self.nodes.coordinator.try_sweeps(&plan, count, seconds)
    }

    /// From now on the loss of a node is made good. To be called before anything is loaded, or just
    /// after [`Self::relocate`] has saved the cells.
    pub fn heal_with(&mut self, policy: Box<dyn RecoveryPolicy>) {
        self.nodes.heal_with(policy);
    }

    /// Goes on with other nodes if the error is a loss and there is a policy. Else gives it back.
    pub fn heal(&mut self, error: Error) -> Result<()> {
        self.nodes.heal(error)
    }

    /// Ends the nodes, and goes on with those that `launch` starts. No checkpoint may be in hand.
    pub fn relocate(
        &mut self,
        launch: impl FnOnce() -> Result<(Cluster, Placement)>,
    ) -> Result<()> {
        let scratch = Destination::Scratch(self.nodes.coordinator.options.out.clone());
        let header = self.header(&Label::default())?;
        self.nodes.relocate((&scratch, &header), launch)
    }
}
