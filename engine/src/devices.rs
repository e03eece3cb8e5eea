//! The kinds of executor: the code that each takes, how it is planned, and how it is started.
//! A new device is a new variant of [`Code`], [`Executable`] and [`Tiling`].

use std::sync::Arc;

use camelot_codegen::gpu::GpuProgram;
use camelot_codegen::{Program, Stencil, Stored};
use carpet_lang::ir::Model;
use carpet_lang::{FieldId, World};
use serde::{Deserialize, Serialize};

use crate::cpu::{self, Kernels, Library, Schedule};
use crate::error::{Error, Result};
use crate::executor::{Environment, Executor};
use crate::gpu::{self, Gpu, GpuExecutor, GpuInfo};
use crate::interpreter::{InterpreterExecutor, Routines};
use crate::job::Job;
use crate::storage::Slab;

/// A model's `init` or its processes, for one kind of executor. It can travel to a node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Code {
    Interpreter(Routines),
    /// It can be planned before its library is built.
    Cpu(Box<Program>, Option<Library>),
    /// The node builds it, for a device like this.
    Gpu(Box<GpuProgram>, GpuInfo),
}

/// Code that has been loaded on a node.
#[derive(Clone)]
pub enum Executable {
    Interpreter(Routines),
    Cpu(Arc<Kernels>),
    Gpu(Arc<gpu::Kernels>),
}

/// One way to take steps on one slab.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// What a step is thought to take with every cell awake.
    pub step_seconds: f64,
    pub tiling: Tiling,
    /// How far one sweep reads into the halo along each axis.
    pub halo_depth: [usize; 3],
}

/// How one kind of executor goes through its box.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tiling {
    /// A plain loop over the cells, a step at a time.
    Plain,
    Cpu(Schedule),
    Gpu(gpu::Schedule),
}

impl Plan {
    /// The most steps in a sweep.
    pub fn fused(&self) -> usize {
        self.tiling.fused()
    }

    pub fn is_in_place(&self) -> bool {
        matches!(self.tiling, Tiling::Cpu(schedule) if schedule.in_place)
    }
}

impl Tiling {
    fn fused(self) -> usize {
        match self {
            Tiling::Plain => 1,
            Tiling::Cpu(schedule) => schedule.fused,
            Tiling::Gpu(schedule) => schedule.fused,
        }
    }
}

impl Code {
    pub fn interpreted(model: &Model, world: &World, is_init: bool) -> Code {
        Code::Interpreter(Routines::new(model, world, is_init))
    }

    /// What it is, unless it is interpreted.
    fn program(&self) -> Result<&Program, &Routines> {
        match self {
            Code::Interpreter(routines) => Err(routines),
            Code::Cpu(program, _) => Ok(program),
            Code::Gpu(gpu, _) => Ok(&gpu.program),
        }
    }

    pub fn is_init(&self) -> bool {
        self.program().map_or_else(|routines| routines.is_init, |program| program.is_init)
    }

    /// Only `init` can do nothing.
    pub fn has_work(&self) -> bool {
        !self.is_init()
            || match self.program() {
                Ok(program) => {
                    program.kernels.iter().any(|it| it.can_trap || !it.stencil.writes.is_empty())
                }
                Err(routines) => !routines.stencils.is_empty(),
            }
    }

    /// The form of each field in memory.
    pub fn storage(&self) -> &[Stored] {
        self.program().map_or_else(|routines| &routines.storage, |program| &program.storage)
    }

    fn stencils(&self) -> Vec<&Stencil> {
        match self.program() {
            Ok(program) => program.kernels.iter().map(|it| &it.stencil).collect(),
            Err(routines) => routines.stencils.iter().collect(),
        }
    }

    /// The fields that a step writes, some perhaps more than once.
    pub fn written(&self) -> impl Iterator<Item = FieldId> {
        self.stencils().into_iter().flat_map(|stencil| stencil.writes.iter().copied())
    }

    /// How far one step reaches along each axis.
    pub fn step_reach(&self) -> [usize; 3] {
        Stencil::joint_reach(self.stencils())
    }

    /// The best plan for each number of steps in a sweep. There is none if a single step reaches
    /// further than a tile is wide.
    pub fn plans(&self, job: &Job) -> Vec<Plan> {
        let reach = if job.boxes > 1 { self.step_reach() } else { [0; 3] };
        let plan = |step_seconds, tiling: Tiling| Plan {
            step_seconds,
            tiling,
            halo_depth: reach.map(|reach| tiling.fused() * reach),
        };
        match self {
            Code::Interpreter(routines) => {
                let cells = job.extent.iter().product();
                vec![plan(routines.step_seconds(cells, job.threads), Tiling::Plain)]
            }
            Code::Cpu(program, _) => cpu::candidates(program, job)
                .into_iter()
                .map(|(seconds, it)| plan(seconds, Tiling::Cpu(it)))
                .collect(),
            Code::Gpu(program, info) => gpu::candidates(program, info, job)
                .into_iter()
                .map(|(seconds, it)| plan(seconds, Tiling::Gpu(it)))
                .collect(),
        }
    }

    pub fn best_plan(&self, job: &Job) -> Result<Plan> {
        let plans = self.plans(job).into_iter();
        plans.min_by(|a, b| a.step_seconds.total_cmp(&b.step_seconds)).ok_or(Error::TooWide)
    }

    /// The same without letting cells sleep, so that its speed does not depend on their values.
    pub fn always_awake(mut self) -> Code {
        match &mut self {
            Code::Interpreter(_) => {}
            Code::Cpu(program, _) => program.tracks = false,
            Code::Gpu(gpu, _) => gpu.program.tracks = false,
        }
        self
    }

    /// `gpu` is the node's, if it has one.
    pub fn load(&self, gpu: Option<&Arc<Gpu>>) -> Result<Executable> {
        match self {
            Code::Interpreter(routines) => Ok(Executable::Interpreter(routines.clone())),
            Code::Cpu(program, Some(library)) => {
                Ok(Executable::Cpu(Kernels::load(program, library)?.into()))
            }
            Code::Cpu(_, None) => Err(Error::Load("the kernels have not been built".into())),
            Code::Gpu(program, _) => {
                let gpu = gpu.ok_or_else(|| Error::Device("it has no GPU".into()))?;
                Ok(Executable::Gpu(gpu.load(program)?.into()))
            }
        }
    }
}

impl Executable {
    /// `slab` has the code's storage and the plan's halo. Without a plan it only holds its cells.
    pub fn start(
        &self,
        environment: Environment,
        slab: Slab,
        plan: Option<&Plan>,
    ) -> Result<Box<dyn Executor>> {
        Ok(match (self, plan) {
            (
                Executable::Cpu(kernels),
                Some(&Plan { tiling: Tiling::Cpu(schedule), halo_depth, .. }),
            ) => cpu::start(environment, kernels.clone(), schedule, halo_depth, slab)?,
            (Executable::Gpu(kernels), Some(&Plan { tiling: Tiling::Gpu(schedule), .. })) => {
                Box::new(GpuExecutor::new(environment, kernels.clone(), schedule, slab)?)
            }
            (Executable::Interpreter(routines), _) => {
                Box::new(InterpreterExecutor::new(environment, routines.clone(), slab))
            }
            (Executable::Cpu(_) | Executable::Gpu(_), _) => {
                let routines = Routines::new(&environment.model, &environment.world, false);
                Box::new(InterpreterExecutor::new(environment, routines, slab))
            }
        })
    }
}
