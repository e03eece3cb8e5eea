//! A run of a model, as every front end drives it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use carpet_lang::action::{Reducer, Reduction};
use carpet_lang::ir::Model;
use carpet_lang::{Bits, Program, Target, Technique, Ty, World};
use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::command::{Command, Installation, Reply};
use crate::error::{Result, refuse};
use crate::geometry::{Grid, Partition, overlap};
use crate::schedule::{Job, Schedule, Tuning, schedule};
use crate::steering::Helm;
use crate::{capacity, kernel, reduce};

/// How a run is carried out. None of it changes the result.
#[derive(Clone, Debug)]
pub struct Options {
    pub backend: Backend,
    pub target: Target,
    /// The relative size of each node's slab.
    pub shares: Vec<f64>,
    /// For each node.
    pub threads: usize,
    pub tuning: Tuning,
    /// The only folder in which the model can write.
    pub out: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Native,
    Interpreter,
}

impl Default for Options {
    /// Native code on one node with all the cores.
    fn default() -> Options {
        Options {
            backend: Backend::Native,
            target: Target { vectors: kernel::widest_vectors(), without: Vec::new() },
            shares: vec![1.0],
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            tuning: Tuning::default(),
            out: ".".into(),
        }
    }
}

pub struct Simulation {
    pub(crate) model: Arc<Model>,
    pub(crate) world: World,
    pub(crate) options: Options,
    pub(crate) grid: Grid,
    partition: Partition,
    cluster: Cluster,
    /// How the processes are installed, if they are.
    installed: Option<(Schedule, Vec<carpet_lang::Range>)>,
    pub(crate) helm: Helm,
    pub(crate) timing: Timing,
    notes: Vec<String>,
}

/// Times are in seconds.
#[derive(Clone, Debug, Default)]
pub struct Timing {
    /// The steps before this were taken by an earlier run.
    pub first_step: i32,
    pub compiling: f64,
    pub stepping: f64,
    pub nodes: Vec<NodeTiming>,
}

#[derive(Clone, Debug, Default)]
pub struct NodeTiming {
    /// Along the slowest axis.
    pub rows: usize,
    pub computing: f64,
    pub waiting: f64,
}

/// Of the cells within the domain. The least and the greatest ignore NaN.
#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    pub min: f64,
    pub max: f64,
    pub sum: f64,
}

impl Simulation {
    /// A grid of zeros. Set parameters and load files, then [`Self::start`].
    pub fn new(model: Arc<Model>, world: World, options: Options) -> Result<Simulation> {
        capacity::check(&model, &world, &options)?;
        let grid = Grid::new(&model, &world);
        let partition = Partition::new(&grid, &options.shares);
        let cluster = Cluster::start(&model, &world, &partition, options.threads)?;
        let nodes =
            partition.parts().map(|part| NodeTiming { rows: part.len(), ..NodeTiming::default() });
        let timing = Timing { nodes: nodes.collect(), ..Timing::default() };
        let helm = Helm::new(&model, options.out.clone());
        let notes = model.regions.iter().enumerate().filter_map(|(index, region)| {
            let (area, whole) = (reduce::region_area(&model, &world, index), grid.whole());
            let inside = [0, 1, 2].map(|axis| overlap(&area[axis], &whole[axis]));
            let problem = if inside.iter().any(Range::is_empty) {
                "has no cell in"
            } else {
                "reaches beyond"
            };
            (inside != area || area.iter().any(Range::is_empty))
                .then(|| format!("the region `{}` {problem} a grid of this size", region.name))
        });
        let notes = notes.collect();
        Ok(Simulation {
            model,
            world,
            options,
            grid,
            partition,
            cluster,
            installed: None,
            helm,
            timing,
            notes,
        })
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    /// The one that runs, which is the interpreter where there is no `rustc`.
    pub fn backend(&self) -> Backend {
        self.options.backend
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        self.installed.as_ref().map(|installed| &installed.0)
    }

    pub fn timing(&self) -> &Timing {
        &self.timing
    }

    /// What the user should be told, since this was last called.
    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }

    pub(crate) fn note(&mut self, note: String) {
        self.notes.extend((!self.notes.contains(&note)).then_some(note));
    }

    pub fn cell_count(&self) -> usize {
        self.world.size.iter().product()
    }

    /// The values of one field, in its declared type. Cells are numbered x fastest, from 0.
    pub fn read(&mut self, field: usize, cells: Range<usize>) -> Result<Vec<u8>> {
        let parts =
            self.call(Command::Read { field, cells })?.into_iter().map(|reply| reply.values);
        Ok(parts.reduce(|all, part| [all, part].concat()).unwrap_or_default())
    }

    /// Sets cells from `first` on. Those outside the domain must stay 0.
    pub fn write(&mut self, field: usize, first: usize, values: Vec<u8>) -> Result<()> {
        let ty = self.model.field_type(field);
        if let Some((_, ranges)) = self.installed.as_ref().filter(|_| ty.is_integer()) {
            let allowed = ranges[field].low..=ranges[field].high;
            if !values
                .chunks(ty.bytes())
                .all(|value| allowed.contains(&ty.to_integer(ty.load(value))))
            {
                // Back to the declared types, until the next step specialises for the new values.
                self.install(Program::interpreted(&self.model, &self.world, false), None)?;
                self.installed = None;
            }
        }
        self.call(Command::Write { field, first, values }).map(drop)
    }

    pub fn reduce(&mut self, reductions: &[Reduction]) -> Result<Vec<Bits>> {
        let replies = self.call(Command::Reduce(reductions.to_vec()))?;
        Ok(reductions
            .iter()
            .enumerate()
            .map(|(index, &each)| self.total(each, &replies, index))
            .collect())
    }

    /// Joins the nodes' parts of the `index`-th reduction in their replies.
    pub(crate) fn total(&self, reduction: Reduction, replies: &[Reply], index: usize) -> Bits {
        let subtrees: Vec<_> =
            replies.iter().flat_map(|reply| &reply.reduced[index]).copied().collect();
        reduce::result(reduction.reducer, self.model.field_type(reduction.field), &subtrees)
    }

    /// The results of some reducers over the whole of a field, each with its type.
    fn reduce_all<const N: usize>(
        &mut self,
        field: usize,
        reducers: [Reducer; N],
    ) -> Result<[(Ty, Bits); N]> {
        let results =
            self.reduce(&reducers.map(|reducer| Reduction { reducer, region: 0, field }))?;
        let ty = self.model.field_type(field);
        Ok(std::array::from_fn(|at| {
            (if ty == Ty::U64 { ty } else { reducers[at].ty(ty) }, results[at])
        }))
    }

    pub fn statistics(&mut self, fields: Range<usize>) -> Result<Statistics> {
        let mut all = Statistics { min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0 };
        for field in fields {
            let results = self.reduce_all(field, [Reducer::Min, Reducer::Max, Reducer::Sum])?;
            let [min, max, sum] = results.map(|(ty, bits)| ty.to_f64(bits));
            all = Statistics { min: all.min.min(min), max: all.max.max(max), sum: all.sum + sum };
        }
        Ok(all)
    }

    pub(crate) fn call(&mut self, command: Command) -> Result<Vec<Reply>> {
        self.cluster.call(command)
    }

    /// Installs `init`, unless it would do nothing, and says which.
    pub(crate) fn install_init(&mut self) -> Result<bool> {
        let (program, _) = self.compile(None);
        let has_work = program
            .kernels
            .iter()
            .any(|kernel| kernel.consults || !kernel.footprint.writes.is_empty());
        if has_work {
            self.build_and_install(program)?;
        }
        Ok(has_work)
    }

    /// Specialises the processes for the values that the grid holds, if that is still to do.
    pub(crate) fn prepare(&mut self) -> Result<Schedule> {
        if let Some((schedule, _)) = self.installed {
            return Ok(schedule);
        }
        let mut present = Vec::new();
        for field in 0..self.model.field_count() {
            let mut range = carpet_lang::Range::ZERO;
            if self.model.field_type(field).is_integer() && self.options.backend == Backend::Native
            {
                let [low, high] = self
                    .reduce_all(field, [Reducer::Min, Reducer::Max])?
                    .map(|(ty, bits)| ty.to_integer(bits));
                range = carpet_lang::Range::new(low.min(0), high.max(0));
            }
            present.push(range);
        }
        present.extend(self.world.masked.then_some(carpet_lang::Range::new(0, 1)));
        let (program, ranges) = self.compile(Some(&present));
        let schedule = self.build_and_install(program)?;
        self.installed = Some((schedule, ranges));
        Ok(schedule)
    }

    /// The program, and the values within which it is right.
    fn compile(
        &mut self,
        present: Option<&[carpet_lang::Range]>,
    ) -> (Program, Vec<carpet_lang::Range>) {
        if self.options.backend == Backend::Interpreter {
            let declared = (0..=self.model.field_count())
                .map(|field| carpet_lang::Range::of(self.model.field_type(field)));
            return (
                Program::interpreted(&self.model, &self.world, present.is_none()),
                declared.collect(),
            );
        }
        let start = Instant::now();
        let compiled =
            carpet_lang::compile(&self.model, &self.world, &self.options.target, present);
        self.timing.compiling += start.elapsed().as_secs_f64();
        (compiled.program, compiled.ranges)
    }

    fn build_and_install(&mut self, mut program: Program) -> Result<Schedule> {
        let (start, mut library) = (Instant::now(), None);
        if self.options.backend == Backend::Native {
            library =
                kernel::build(&std::mem::take(&mut program.source), self.options.target.vectors)?;
            if library.is_none() {
                self.note("there is no `rustc`, so the interpreter runs: the same result, far more slowly".into());
                self.options.backend = Backend::Interpreter;
                program = Program::interpreted(&self.model, &self.world, program.is_init);
            }
        }
        self.timing.compiling += start.elapsed().as_secs_f64();
        self.install(program, library)
    }

    fn install(&mut self, program: Program, library: Option<PathBuf>) -> Result<Schedule> {
        let Options { threads, mut tuning, .. } = self.options;
        if program.is_init || !self.options.target.uses(Technique::Fusion) {
            tuning.fuse = Some(1);
        }
        let has_reductions = self.helm.reduces();
        let job = Job {
            program: &program,
            grid: &self.grid,
            partition: &self.partition,
            threads,
            has_reductions,
            tuning,
        };
        let Some(schedule) = schedule(&job) else {
            return refuse("the processes together reach further along x than a tile is wide");
        };
        let installation = Installation { world: self.world.clone(), program, library, schedule };
        self.call(Command::Install(installation.into()))?;
        Ok(schedule)
    }
}
