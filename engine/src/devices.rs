//! The kinds of executor: the code that each takes, how it is planned, and how it is started.
//! A new device is a new variant of [`Code`], [`Executable`] and [`Tiling`].

use std::sync::Arc;

use camelot_codegen::{Program, Stencil, Stored};
use carpet_lang::ir::Model;
use carpet_lang::{FieldId, World};
use serde::{Deserialize, Serialize};

use crate::cpu::{self, Kernels, Library, Schedule};
use crate::error::{Error, Result};
use crate::executor::{Environment, Executor};
use crate::interpreter::{InterpreterExecutor, Routines};
use crate::job::Job;
use crate::storage::Slab;

/// A model's `init` or its processes, for one kind of executor. It can travel to a node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Code {
    Interpreter(Routines),
    /// It can be planned before its library is built.
    Cpu(Box<Program>, Option<Library>),
}

/// Code that has been loaded on a node.
#[derive(Clone)]
pub enum Executable {
    Interpreter(Routines),
    Cpu(Arc<Kernels>),
}

/// One way to take steps on one slab.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// What a step is thought to take with every cell awake.
    pub step_seconds: f64,
    pub tiling: Tiling,
    /// The rows of halo that one sweep reads on either side.
    pub halo_depth: usize,
}

/// How one kind of executor goes through its box.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Tiling {
    /// A plain loop over the cells, a step at a time.
    Plain,
    Cpu(Schedule),
}

impl Plan {
    /// The most steps in a sweep.
    pub fn fused(&self) -> usize {
        match self.tiling {
            Tiling::Plain => 1,
            Tiling::Cpu(schedule) => schedule.fused,
        }
    }
}

impl Code {
    pub fn interpreted(model: &Model, world: &World, is_init: bool) -> Code {
        Code::Interpreter(Routines::new(model, world, is_init))
    }

    pub fn is_init(&self) -> bool {
        match self {
            Code::Interpreter(routines) => routines.is_init,
            Code::Cpu(program, _) => program.is_init,
        }
    }

    /// Only `init` can do nothing.
    pub fn has_work(&self) -> bool {
        !self.is_init()
            || match self {
                Code::Interpreter(routines) => !routines.stencils.is_empty(),
                Code::Cpu(program, _) => {
                    program.kernels.iter().any(|it| it.can_trap || !it.stencil.writes.is_empty())
                }
            }
    }

    /// The form of each field in memory.
    pub fn storage(&self) -> &[Stored] {
        match self {
            Code::Interpreter(routines) => &routines.storage,
            Code::Cpu(program, _) => &program.storage,
        }
    }

    fn stencils(&self) -> Vec<&Stencil> {
        match self {
            Code::Interpreter(routines) => routines.stencils.iter().collect(),
            Code::Cpu(program, _) => program.kernels.iter().map(|it| &it.stencil).collect(),
        }
    }

    /// The fields that a step writes, some perhaps more than once.
    pub fn written(&self) -> impl Iterator<Item = FieldId> {
        self.stencils().into_iter().flat_map(|stencil| stencil.writes.iter().copied())
    }

    /// How far one step reaches along an axis.
    pub fn step_reach(&self, axis: usize) -> usize {
        Stencil::joint_reach(self.stencils())[axis]
    }

    /// The best plan for each number of steps in a sweep. There is none if a single step reaches
    /// further than a tile is wide.
    pub fn plans(&self, job: &Job) -> Vec<Plan> {
        let reach = if job.slabs > 1 { self.step_reach(job.grid.cut) } else { 0 };
        match self {
            Code::Interpreter(routines) => {
                let cells = job.thickness * job.grid.cross_section();
                let step_seconds = routines.step_seconds(cells, job.threads);
                vec![Plan { step_seconds, tiling: Tiling::Plain, halo_depth: reach }]
            }
            Code::Cpu(program, _) => {
                let plans = cpu::candidates(program, job).into_iter().map(|(seconds, it)| Plan {
                    step_seconds: seconds,
                    tiling: Tiling::Cpu(it),
                    halo_depth: it.fused * reach,
                });
                plans.collect()
            }
        }
    }

    pub fn best_plan(&self, job: &Job) -> Result<Plan> {
        let plans = self.plans(job).into_iter();
        plans.min_by(|a, b| a.step_seconds.total_cmp(&b.step_seconds)).ok_or(Error::TooWide)
    }

    /// The same without letting cells sleep, so that its speed does not depend on their values.
    pub fn always_awake(mut self) -> Code {
        if let Code::Cpu(program, _) = &mut self {
            program.tracks = false;
        }
        self
    }

    pub fn load(&self) -> Result<Executable> {
        match self {
            Code::Interpreter(routines) => Ok(Executable::Interpreter(routines.clone())),
            Code::Cpu(program, Some(library)) => {
                Ok(Executable::Cpu(Kernels::load(program, library)?.into()))
            }
            Code::Cpu(_, None) => Err(Error::Load("the kernels have not been built".into())),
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
            (Executable::Interpreter(routines), _) => {
                Box::new(InterpreterExecutor::new(environment, routines.clone(), slab))
            }
            (Executable::Cpu(_), _) => {
                let routines = Routines::new(&environment.model, &environment.world, false);
                Box::new(InterpreterExecutor::new(environment, routines, slab))
            }
        })
    }
}
