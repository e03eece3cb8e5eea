//! The reference executor: a plain loop over the cells, with the interpreter for each.
//!
//! It shares no tiles, rings or boundary code with the compiled kernels, which are tested against
//! it. Every sweep is one step.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use camelot_codegen::{Stencil, Stored};
use carpet_lang::action::Reduction;
use carpet_lang::interpret::{Context, Interpreter};
use carpet_lang::ir::{Boundary, Model, Offset};
use carpet_lang::{Bits, FieldId, World};
use serde::{Deserialize, Serialize};

use crate::effects::{Report, Turn};
use crate::error::Result;
use crate::executor::{Advance, Environment, Executor, HaloSource, Results};
use crate::geometry::{Area, Stride};
use crate::reduce::Partial;
use crate::storage::{HaloFields, Memory, Slab, sample};
use crate::system::lock;

/// The cells that a thread takes at a time.
const CHUNK: usize = 1 << 10;
/// Roughly what one routine takes for one cell.
const SECONDS_PER_TURN: f64 = 2e-7;

/// What the interpreter runs: `init`, or the processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Routines {
    pub(crate) is_init: bool,
    /// The declared type of each field, and of the mask if there is one.
    pub(crate) storage: Vec<Stored>,
    pub(crate) stencils: Vec<Stencil>,
}

pub struct InterpreterExecutor {
    environment: Environment,
    routines: Routines,
    /// Its spare planes hold the input of the last sweep, for the fields that this has written.
    slab: Slab,
}

/// One routine in one step.
struct Stage<'a> {
    step: i32,
    process: usize,
    shared: &'a [Bits],
    /// The cells that later stages need, which may reach into the halo.
    area: Area,
    report: Mutex<&'a mut Report>,
    has_faulted: AtomicBool,
}

/// The new values of consecutive stored cells, for each field that a stage writes.
type Targets<'a> = Vec<Option<&'a mut [u8]>>;

impl Routines {
    pub fn new(model: &Model, world: &World, is_init: bool) -> Routines {
        let fields = world.fields(model).iter();
        let routines = model.routines(is_init).iter();
        Routines {
            is_init,
            storage: fields.map(|field| Stored::Plain(model.field_type(field))).collect(),
            stencils: routines.map(|it| Stencil::of_routine(model, world, it)).collect(),
        }
    }

    pub(crate) fn step_seconds(&self, cells: usize, threads: usize) -> f64 {
        SECONDS_PER_TURN * (self.stencils.len() * cells) as f64 / threads as f64
    }
}

impl InterpreterExecutor {
    pub fn new(environment: Environment, routines: Routines, slab: Slab) -> InterpreterExecutor {
        InterpreterExecutor { environment, routines, slab }
    }

    /// The own cells, with the part of the halo that the routines after this one read.
    fn needed_after(&self, process: usize) -> Area {
        let (Slab { grid, own, held, .. }, later) =
            (&self.slab, &self.routines.stencils[process + 1..]);
        [0, 1, 2].map(|axis| {
            let margin = Stencil::joint_reach(later)[axis];
            let has_halo = held[axis] != own[axis];
            grid.grow(axis, &own[axis], if has_halo { margin } else { 0 })
        })
    }

    /// Gives every cell of the stage its turn, and then makes the new values the current ones.
    fn run(&mut self, stage: &Stage) -> Result<()> {
        let mut next = Vec::new();
        for &field in &self.routines.stencils[stage.process].writes {
            let current = &self.slab.fields[field].planes[0].current;
            let mut copy = Memory::new(current.len(), 0)?;
            copy.copy_from_slice(current);
            next.push((field, copy));
        }
        let count = self.slab.held.iter().map(Range::len).product::<usize>().div_ceil(CHUNK);
        let untouched = |_| self.slab.fields.iter().map(|_| None).collect();
        let mut chunks: Vec<Targets> = (0..count).map(untouched).collect();
        for (field, values) in &mut next {
            let parts =
                values.chunks_mut(CHUNK * self.environment.model.field_type(*field).bytes());
            chunks.iter_mut().zip(parts).for_each(|(chunk, part)| chunk[*field] = Some(part));
        }
        let chunks: Vec<_> = chunks.into_iter().map(Mutex::new).collect();
        self.environment.pool.for_each(count, usize::MAX, |_, chunk| {
            self.run_chunk(stage, chunk * CHUNK, &mut lock(&chunks[chunk]));
        });
        drop(chunks);
        for (field, values) in next {
            let plane = &mut self.slab.fields[field].planes[0];
            let old = std::mem::replace(&mut plane.current, values);
            plane.spare.get_or_insert(old);
        }
        Ok(())
    }

    fn run_chunk(&self, stage: &Stage, first: usize, targets: &mut Targets) {
        let Environment { model, world, .. } = &self.environment;
        let Slab { grid, own, held, .. } = &self.slab;
        let body = &model.routines(self.routines.is_init)[stage.process].body;
        let mut interpreter = Interpreter::new(model, world, stage.shared, stage.step);
        let [width, rows, slices] = held.each_ref().map(Range::len);
        for stored in first..(first + CHUNK).min(width * rows * slices) {
            let position = [stored % width, stored / width % rows, stored / width / rows];
            let at = [0, 1, 2].map(|axis| held[axis].start + position[axis] as isize);
            let is_within = |area: &Area| (0..3).all(|axis| area[axis].contains(&at[axis]));
            let turn = is_within(own).then(|| Turn::new(stage.step, stage.process, grid.index(at)));
            // After a fault, only own cells that come before the first known one still matter.
            let is_needless = stage.has_faulted.load(Relaxed)
                && turn.is_none_or(|turn| lock(&stage.report).has_fault_by(turn));
            if !is_within(&stage.area) || is_needless {
                continue;
            }
            let mut cell = Cell {
                model,
                slab: &self.slab,
                at,
                index: stored - first,
                targets,
                actions: vec![],
            };
            let fault = interpreter.run(body, &mut cell).err();
            if fault.is_some() {
                stage.has_faulted.store(true, Relaxed);
            }
            if let Some(turn) = turn
                && (fault.is_some() || !cell.actions.is_empty())
            {
                lock(&stage.report).add(turn, cell.actions, fault);
            }
        }
    }
}

impl Executor for InterpreterExecutor {
    fn read(&self, field: FieldId, area: &Area, values: &mut [u8]) {
        self.slab.read_into(field, area, self.environment.model.field_type(field), values);
    }

    fn write(&mut self, field: FieldId, area: &Area, values: &[u8]) {
        self.slab.write(field, area, values, self.environment.model.field_type(field));
    }

    fn sample(&self, field: FieldId, axes: [Stride; 3]) -> Vec<u8> {
        sample(&self.slab, field, axes, self.environment.model.field_type(field))
    }

    fn reduce(&self, reduction: Reduction, is_masked: bool) -> Partial {
        self.environment.reduce(&self.slab, reduction, is_masked).partial()
    }

    fn pack_halo(&self, area: &Area, fields: HaloFields) -> Vec<u8> {
        let is_written = |field| self.routines.stencils.iter().any(|it| it.writes.contains(&field));
        self.slab.pack_halo(area, |field| fields == HaloFields::All || is_written(field), None)
    }

    fn sweep(
        &mut self,
        advance: &Advance,
        steps: Range<i32>,
        halos: &mut dyn HaloSource,
        results: &mut Results,
    ) -> Result<()> {
        assert_eq!(steps.len(), 1, "the interpreter's plan fuses no steps");
        halos.wait(Duration::MAX);
        while let Some((area, message)) = halos.receive()? {
            self.slab.unpack_halo(&area, &message)?;
        }
        self.slab.drop_spares();
        let step = steps.start;
        for process in 0..self.routines.stencils.len() {
            let stage = Stage {
                step,
                process,
                shared: advance.shared_at(step),
                area: self.needed_after(process),
                report: Mutex::new(&mut results.report),
                has_faulted: AtomicBool::new(false),
            };
            self.run(&stage)?;
            if stage.has_faulted.into_inner() {
                break;
            }
        }
        results.readings.take(&self.environment.gauges, &self.slab);
        let is_masked = self.environment.world.masked;
        results.reduced.extend(advance.reductions_after(step).map(|it| self.reduce(it, is_masked)));
        Ok(())
    }

    /// The spare planes keep every sweep's input.
    fn allow_rewind(&mut self) {}

    fn rewind(&mut self) {
        self.slab.swap();
    }

    fn cost_profile(&self) -> Vec<f64> {
        vec![1.0]
    }

    fn into_slab(mut self: Box<Self>) -> Result<Slab> {
        self.slab.drop_spares();
        Ok(self.slab)
    }
}

struct Cell<'a, 't> {
    model: &'a Model,
    slab: &'a Slab,
    at: [isize; 3],
    /// Its place within `targets`.
    index: usize,
    targets: &'a mut Targets<'t>,
    actions: Vec<(usize, Vec<Bits>)>,
}

impl Context for Cell<'_, '_> {
    fn coordinates(&self) -> [i32; 3] {
        // The order of the axes is its own inverse.
        let size = self.slab.grid.size;
        self.model.tile_axes().map(|axis| self.at[axis].rem_euclid(size[axis]) as i32 + 1)
    }

    fn read(&self, field: FieldId, offset: Offset) -> Bits {
        let (grid, axes, mut at) = (&self.slab.grid, self.model.tile_axes(), self.at);
        for axis in 0..3 {
            at[axis] += offset[axes[axis]] as isize;
            match grid.boundary[axis] {
                Boundary::Clamp => at[axis] = at[axis].clamp(0, grid.size[axis] - 1),
                Boundary::Fixed if !(0..grid.size[axis]).contains(&at[axis]) => return 0,
                Boundary::Fixed | Boundary::Torus => {}
            }
        }
        let ty = self.model.field_type(field);
        let row = self.slab.fields[field].planes[0].row(self.slab.line(at[1], at[2]));
        ty.load(&row[self.slab.position(0, at[0]) * ty.bytes()..])
    }

    fn update(&mut self, field: FieldId, value: Bits) {
        let ty = self.model.field_type(field);
        let values = self.targets[field].as_mut().expect("the stencil has what a routine writes");
        ty.store(value, &mut values[self.index * ty.bytes()..]);
    }

    fn act(&mut self, action: usize, values: Vec<Bits>) -> Option<()> {
        self.actions.push((action, values));
        Some(())
    }
}
