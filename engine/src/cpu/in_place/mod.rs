//! The executor that takes one step at a time, from plane to plane.
//!
//! It suits a model whose steps cannot be fused, and a rule so heavy that fusing gains nothing.
//! Planes are padded with ghost cells, so kernels read and write them directly, and no cell is
//! copied. A step may last only microseconds, so all that can be is worked out beforehand.
//!
//! On a deep halo it takes several steps in a row, each with a narrower margin of others' cells.

mod awake;
mod following;
mod ghosts;
mod halos;
mod layout;
mod pass;
mod reductions;
mod step;

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use carpet_lang::action::Reduction;
use carpet_lang::{FieldId, Fields};

use self::awake::{Found, VectorSet};
use self::following::Following;
use self::ghosts::set_ghosts;
use self::layout::Layout;
use self::pass::Arguments;
use self::reductions::Along;
use self::step::Process;
use super::kernel::Kernels;
use super::schedule::Schedule;
use crate::changes::Changes;
use crate::error::Result;
use crate::executor::{Advance, Environment, Executor, HaloSource, Results, profile_bands};
use crate::geometry::{Area, Stride, lines, volume};
use crate::reduce::Partial;
use crate::storage::{HaloFields, Slab, sample};
use crate::system::lock;

pub(crate) struct InPlaceExecutor {
    environment: Environment,
    kernels: Arc<Kernels>,
    threads: usize,
    slab: Slab,
    layout: Layout,
    arguments: Arguments,
    processes: Vec<Process>,
    changes: Changes,
    /// Whether fields are away from home, as after every other step, and whether they slide.
    is_odd: bool,
    slides: bool,
    /// What is awake, while few enough cells are.
    following: Option<Following>,
    /// Otherwise: the steps until that is looked at again, and between the next two looks.
    steps_to_look: usize,
    between_looks: usize,
    /// Whether a look can go by a sample of rows, or has to take a whole step.
    can_sample: bool,
    /// The reductions that went along with the last step.
    along: Vec<Along>,
    /// The slices that one step reaches.
    step_reach: usize,
    /// The slices of the halo, on each side, that the rest of the sweep reads after this step.
    margin: usize,
    /// The slices that may have changed in the last sweep.
    changed: Vec<Range<usize>>,
    /// Each halo's last cells, for when its sender says that they have not changed.
    halos: Vec<(Area, Vec<u8>)>,
    /// The own cells of the fields that steps write, if a step may be taken back.
    saved: Vec<(FieldId, Vec<u8>)>,
}

impl InPlaceExecutor {
    pub fn new(
        environment: Environment,
        kernels: Arc<Kernels>,
        schedule: &Schedule,
        mut slab: Slab,
    ) -> Result<InPlaceExecutor> {
        let layout = Layout::new(&kernels.program, schedule, &mut slab)?;
        let mut executor = InPlaceExecutor {
            arguments: Arguments::new(&kernels.program, &slab, &layout),
            processes: Process::all(&kernels.program, &slab, &layout, schedule.fused),
            step_reach: kernels.program.step_reach()[2],
            environment,
            kernels,
            threads: schedule.threads,
            slab,
            layout,
            changes: Changes::default(),
            is_odd: false,
            slides: false,
            following: None,
            steps_to_look: 0,
            between_looks: 0,
            can_sample: true,
            along: Vec::new(),
            margin: 0,
            changed: Vec::new(),
            halos: Vec::new(),
            saved: Vec::new(),
        };
        executor.mend_ghosts(executor.all_fields(), &executor.slab.held.clone());
        Ok(executor)
    }

    fn all_fields(&self) -> Fields {
        Fields::up_to(self.slab.fields.len())
    }

    /// The slices of a box, counted from the first that is held.
    fn slices_of(&self, area: &Area) -> Range<usize> {
        let first = (area[2].start - self.slab.held[2].start) as usize;
        first..first + area[2].len()
    }

    fn mend_ghosts(&mut self, fields: Fields, area: &Area) {
        for field in fields.iter().filter(|&field| self.layout.fields[field].has_ghosts) {
            let plane = &self.slab.fields[field].planes[0];
            // SAFETY: `self` is borrowed mutably.
            unsafe { set_ghosts(&self.layout, plane, self.slices_of(area)) };
        }
    }

    /// These cells of a row have changed from outside, as if in the last step.
    fn wake(&mut self, (row, slice): (isize, isize), cells: Range<usize>) {
        let (Some(following), program) = (&mut self.following, &self.kernels.program) else {
            return;
        };
        let (row, slice) = (row as usize, (slice - self.slab.held[2].start) as usize);
        // Kernels wake the vectors on either side too.
        let end = (cells.end.div_ceil(program.vector_cells) + 1).min(self.arguments.all.per_row());
        let first = (cells.start / program.vector_cells).saturating_sub(1);
        for strip in first / 64..end.div_ceil(64) {
            let [low, high] = [first, end].map(|vector| vector.saturating_sub(64 * strip).min(64));
            let vectors = !0 >> (64 - (high - low)) << low;
            following.wake(program, &self.layout, Found { strip, row, slice, vectors });
        }
    }

    /// The vectors that the next step starts on, while cells sleep.
    fn awake(&self) -> Option<&VectorSet> {
        self.following.as_ref().map(|following| &following.todo[0])
    }
}

impl Executor for InPlaceExecutor {
    fn read(&self, field: FieldId, area: &Area, values: &mut [u8]) {
        self.slab.read_into(field, area, self.environment.model.field_type(field), values);
    }

    fn write(&mut self, field: FieldId, area: &Area, values: &[u8]) {
        if volume(area) > 0 {
            self.slab.write(field, area, values, self.environment.model.field_type(field));
            self.mend_ghosts(Fields::one(field), area);
            lines(area)
                .for_each(|line| self.wake(line, area[0].start as usize..area[0].end as usize));
        }
    }

    fn row_in_memory(&self, field: FieldId, row: &Area) -> Option<&[u8]> {
        self.slab.plain_row(field, row, self.environment.model.field_type(field))
    }

    fn sample(&self, field: FieldId, axes: [Stride; 3]) -> Vec<u8> {
        sample(&self.slab, field, axes, self.environment.model.field_type(field))
    }

    fn reduce(&self, reduction: Reduction, is_masked: bool) -> Partial {
        let InPlaceExecutor { environment, kernels, layout, slab, .. } = self;
        match &self.following {
            Some(Following { kept, .. }) if is_masked == environment.world.masked => {
                lock(kept).reduce(environment, (&kernels.program, layout), slab, reduction)
            }
            _ => environment.reduce(slab, reduction, is_masked).partial(),
        }
    }

    fn pack_halo(&self, area: &Area, fields: HaloFields) -> Vec<u8> {
        self.halo_of(area, fields)
    }

    fn sweep(
        &mut self,
        advance: &Advance,
        steps: Range<i32>,
        halos: &mut dyn HaloSource,
        results: &mut Results,
    ) -> Result<()> {
        self.receive(halos)?;
        if steps.len() > 1 && advance.rests_on_guess() {
            self.allow_rewind();
        }
        self.changed.clear();
        let (report, has_failed) =
            (Mutex::new(std::mem::take(&mut results.report)), AtomicBool::new(false));
        for step in steps.clone() {
            if step + 1 < steps.end {
                halos.poll();
            }
            self.margin = (steps.end - 1 - step) as usize * self.step_reach;
            self.take_step(advance, step, (&report, &has_failed), &mut results.reduced);
            results.readings.take(&self.environment.gauges, &self.slab);
            if self.margin > 0 {
                self.note_changed_slices();
            }
        }
        results.report = std::mem::take(&mut lock(&report));
        Ok(())
    }

    fn allow_rewind(&mut self) {
        let InPlaceExecutor {
            environment: Environment { model, .. }, kernels, slab, saved, ..
        } = self;
        if saved.is_empty() {
            let written =
                Fields::up_to(slab.fields.len()).iter().filter(|&it| kernels.program.writes(it));
            saved.extend(
                written.map(|it| (it, vec![0; volume(&slab.own) * model.field_type(it).bytes()])),
            );
        }
        for (field, values) in saved {
            slab.read_into(*field, &slab.own, model.field_type(*field), values);
        }
    }

    fn rewind(&mut self) {
        for (field, values) in std::mem::take(&mut self.saved) {
            self.write(field, &self.slab.own.clone(), &values);
        }
        self.changes = Changes::default();
    }

    fn cost_profile(&self) -> Vec<f64> {
        let Some(awake) = self.awake() else { return vec![1.0] };
        // Bands differ by a row, which the planner takes them not to. One that sleeps is not quite free.
        let cost = |area: Area| awake.count(&self.slices_of(&area)) as f64 / area[2].len() as f64;
        profile_bands(&self.slab).map(|area| cost(area) + 0.01).collect()
    }

    fn into_slab(mut self: Box<Self>) -> Result<Slab> {
        self.layout.unpad(&mut self.slab)?;
        Ok(self.slab)
    }
}
