//! What a scheduler needs to know of a model and its nodes, found without taking a step.

use std::sync::Arc;
use std::time::Instant;

use camelot_codegen::{Range, Target};
use camelot_engine::cpu::widest_vectors;
use camelot_engine::geometry::Grid;
use camelot_engine::gpu::GpuInfo;
use camelot_engine::{Advance, Code, Job, Plan, Tuning};
use carpet_lang::ir::Model;
use carpet_lang::{Bits, FieldId, World};
use serde::{Deserialize, Serialize};

use super::capacity::{check_size, needed_bytes};
use super::{Backend, Coordinator, Options, Period};
use crate::error::Result;
use crate::protocol::{Sample, Usage, Work};

/// The cells of a sample, which a node repeats to fill a grid of up to so many for each thread.
const SAMPLE_CELLS: [usize; 2] = [1 << 13, 1 << 20];

/// What a model's step asks of machines. The axes are x, y and z.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Demand {
    pub dimension: usize,
    pub size: [usize; 3],
    pub wraps: [bool; 3],
    /// In cells, of one step.
    pub reach: [usize; 3],
    /// The bytes of a cell: in a halo, when it moves to another node, and in memory.
    pub halo_bytes: f64,
    pub moved_bytes: f64,
    pub memory_bytes: f64,
    /// For each number of steps between exchanges, a guess at the seconds for a step of the whole
    /// grid in tiles, on one core. Their ratios are better than their size.
    pub step_seconds: Vec<(usize, f64)>,
    /// The same for steps in place, if slabs can take them.
    pub in_place_seconds: Option<f64>,
}

/// A guess at the seconds for a step of the whole grid on a GPU, or why that cannot run the model.
pub fn guess_on_gpu(
    gpu: &GpuInfo,
    model: &Model,
    world: &World,
    options: &Options,
) -> Result<f64, String> {
    if options.backend == Backend::Interpreter {
        return Err("`--backend interpreter` runs on processors only".into());
    }
    let target = Target::new(widest_vectors(), options.without.clone());
    let compile = |present: Option<&[Range]>| {
        let program =
            camelot_codegen::compile_for_gpu(model, world, (&target, gpu.features), present).0;
        program.lack(gpu.features).map_or(Ok(program), |lack| Err(format!("{} {lack}", gpu.name)))
    };
    compile(None)?;
    let code = Code::Gpu(
        compile(Some(&camelot_codegen::likely_ranges(model, world)))?.into(),
        gpu.clone(),
    );
    Ok(Demand::of(model, world, options, &code, model.feedback().is_some()).least_seconds())
}

impl Demand {
    pub fn cells(&self) -> f64 {
        self.size.iter().map(|&cells| cells as f64).product()
    }

    /// The slowest axis, along which slabs are cut. A row is one unit of it.
    pub fn last_axis(&self) -> usize {
        self.dimension - 1
    }

    pub fn rows(&self) -> usize {
        self.size[self.last_axis()]
    }

    /// The least of the guesses at a step.
    pub fn least_seconds(&self) -> f64 {
        let guesses = self.step_seconds.iter().map(|it| it.1).chain(self.in_place_seconds);
        guesses.fold(f64::INFINITY, f64::min)
    }

    /// Before there are cells to specialise for.
    pub fn guess(model: &Model, world: &World, options: &Options) -> Result<Demand> {
        check_size(world)?;
        let vectors = options.vectors.unwrap_or_else(widest_vectors);
        let target = Target::new(vectors, options.without.clone());
        let present = vec![Range::new(0, 1); world.fields(model).count];
        let code = match options.backend {
            Backend::Native | Backend::Cranelift => {
                let compiled = camelot_codegen::compile(model, world, &target, Some(&present));
                Code::Cpu(compiled.program.into(), None)
            }
            Backend::Interpreter => Code::interpreted(model, world, false),
        };
        Ok(Demand::of(model, world, options, &code, model.feedback().is_some()))
    }

    fn of(
        model: &Model,
        world: &World,
        options: &Options,
        code: &Code,
        is_stepwise: bool,
    ) -> Demand {
        let grid = Grid::new(model, world);

        let written = FieldId::enumerate(code.storage())
            .filter(|(field, _)| code.written().any(|it| it == *field));
        let halo_bits: usize =
            written.map(|(_, stored)| stored.planes() * stored.cell_bits()).sum();

        let job = Job {
            grid: &grid,
            extent: grid.size.map(|cells| cells as usize),
            boxes: 1,
            has_margins: false,
            threads: 1,
            has_reductions: false,
            tuning: options.tuning_for(model, code, is_stepwise),
        };
        let single = code.best_plan(&Job { tuning: Tuning { fuse: Some(1), ..job.tuning }, ..job });
        let in_tiles =
            code.plans(&Job { tuning: Tuning { needs_tiles: true, ..job.tuning }, ..job });
        let (axes, reach) = (model.tile_axes(), code.step_reach());
        let cells: f64 = world.size.iter().map(|&cells| cells as f64).product();
        Demand {
            dimension: model.dimension,
            size: world.size,
            wraps: axes.map(|axis| grid.wraps(axis)),
            reach: axes.map(|axis| reach[axis]),
            halo_bytes: halo_bits as f64 / 8.0,
            moved_bytes: model.cell_bytes() as f64,
            memory_bytes: needed_bytes(model, world, options.backend) / cells,
            step_seconds: in_tiles.iter().map(|it| (it.fused(), it.step_seconds)).collect(),
            in_place_seconds: single.ok().filter(Plan::is_in_place).map(|it| it.step_seconds),
        }
    }
}

impl Coordinator {
    pub fn demand(&mut self) -> Result<Demand> {
        self.demand_if(self.is_stepwise)
    }

    /// How many times as fast the steps are thought to be if they can be fused.
    pub fn gain_from_fusing(&mut self) -> Result<f64> {
        Ok(self.demand_if(true)?.least_seconds() / self.demand_if(false)?.least_seconds())
    }

    fn demand_if(&mut self, is_stepwise: bool) -> Result<Demand> {
        self.prepare()?;
        let code = self.installed.as_ref().expect("it has just been prepared").code();
        Ok(Demand::of(&self.model, &self.world, &self.options, code, is_stepwise))
    }

    /// The sweep that is timed starts at `step`, with the parameters and variables in `shared`.
    pub fn time_nodes(
        &mut self,
        ranks: &[usize],
        (fused, seconds): (usize, f64),
        step: i32,
        shared: Arc<[Bits]>,
    ) -> Result<Vec<Usage>> {
        let demand = self.demand()?;
        let guess = demand.least_seconds();
        let threads = self.cluster.members().iter().map(|member| member.threads).max().unwrap_or(1);
        let (axis, all_rows) = (demand.last_axis(), demand.rows());
        let affordable = seconds / 4.0 / (guess * fused as f64) * all_rows as f64;
        let rows = (affordable as usize).min(SAMPLE_CELLS[1] / self.grid.cross_section()) * threads;
        let rows = rows.max(1).next_multiple_of(self.grid.unit()).min(all_rows);
        let mut world = self.world.clone();
        world.size[axis] = rows;
        // Cells outside the domain would be passed over.
        let (middle, fields) = (self.cell_count() / 2, self.model.fields());
        let cells = middle..self.cell_count().min(middle + SAMPLE_CELLS[0]);
        let cells = fields.iter().map(|field| Ok(self.read(field, cells.clone())?.into()));
        let cells = cells.collect::<Result<_>>()?;
        let mut installed = self.installed.take().expect("it has just been prepared");
        let loaded = self.load(&mut installed, ranks);
        self.installed = Some(installed);
        loaded?;
        let step = step.min(i32::MAX - 256);
        let advance = Advance::plain(step..step + fused as i32, shared);
        let sample = Sample { world, cells, advance, seconds };
        let mut usage: Vec<Usage> = self.ask(ranks.into(), Work::Time(sample.into()))?;
        // A small grid that wraps has margins too.
        let margins = if demand.wraps[axis] { (fused - 1) * demand.reach[axis] } else { 0 };
        let scale = all_rows as f64 / (rows + margins) as f64 / fused as f64;
        for Usage { computing, running, .. } in &mut usage {
            (*computing, *running) = (*computing * scale, *running * scale);
        }
        Ok(usage)
    }

    /// Takes one sweep on the real slabs and takes it back, up to so many times or for so long.
    pub fn try_sweeps(&mut self, plan: &Advance, count: usize, seconds: f64) -> Result<Period> {
        self.collect_usage()?;
        let start = Instant::now();
        let (mut period, mut each) = (Period::default(), Vec::new());
        for sweep in 0..count {
            self.tell(self.workers(), Work::AllowRewind)?;
            let began = Instant::now();
            let mut usage = self
                .step_nodes(|follows_edit| Work::Advance { advance: plan.clone(), follows_edit })?
                .usage;
            let took = began.elapsed().as_secs_f64();
            if usage.is_empty() {
                usage = self.ask(self.workers(), Work::Usage)?;
            }
            self.rewind()?;
            // The first sweep also has to get its memory.
            if sweep == 1 {
                (period, each) = Default::default();
            }
            each.extend(usage.iter().map(|it| (it.rank, it.running)));
            period.add(self.cluster.members().len(), usage, took);
            period.steps += plan.steps.len();
            period.seconds += took;
            if start.elapsed().as_secs_f64() + took > seconds {
                break;
            }
        }
        // In so short a trial one hiccup would count for much, so a typical sweep stands for all.
        each.sort_by(|a: &(usize, f64), b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        for own in each.chunk_by(|a, b| a.0 == b.0) {
            let (rank, typical) = own[(own.len() - 1) / 3];
            let Usage { running, computing, .. } = &mut period.usage[rank];
            let part = typical * own.len() as f64 / running.max(f64::MIN_POSITIVE);
            (*running, *computing) = (*running * part, *computing * part);
        }
        Ok(period)
    }
}
