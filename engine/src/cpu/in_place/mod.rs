//! The executor that takes one step at a time, from plane to plane.
//!
//! It suits a model whose steps cannot be fused, and a rule so heavy that fusing gains nothing.
//! Planes are padded with ghost cells, so kernels read and write them directly, and no cell is
//! copied. A step may last only microseconds, so all that can be is worked out beforehand.

mod awake;
mod following;
mod ghosts;
mod layout;
mod pass;
mod reductions;
mod step;

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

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
            processes: Process::all(&kernels.program, &slab, &layout),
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

    fn receive(&mut self, halos: &mut dyn HaloSource) -> Result<()> {
        halos.wait(Duration::MAX);
        while let Some((area, message)) = halos.receive()? {
            let unpacked = self.slab.unpack_halo(&area, &message)?;
            match (self.halos.iter_mut().find(|last| last.0 == area), !unpacked.fields.is_empty()) {
                (Some((_, last)), true) => *last = message,
                (Some((_, last)), false) => drop(self.slab.unpack_halo(&area, last)?),
                (None, _) => self.halos.push((area.clone(), message)),
            }
            self.mend_ghosts(self.all_fields(), &area);
            let all = 0..area[0].len();
            for (index, line) in lines(&area).enumerate() {
                let runs =
                    unpacked.awake.as_ref().map_or(std::slice::from_ref(&all), |it| &it[index]);
                runs.iter().for_each(|run| self.wake(line, run.clone()));
            }
        }
        Ok(())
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
        let (cells, width) = (self.kernels.program.vector_cells, area[0].len());
        let awake: Option<Vec<Vec<_>>> = self.awake().map(|awake| {
            let runs_in = |(row, slice)| awake.runs_in(self.slab.line(row, slice)).into_iter();
            let in_cells = |run: Range<usize>| run.start * cells..width.min(run.end * cells);
            lines(area).map(|line| runs_in(line).map(in_cells).collect()).collect()
        });
        let has_changed = awake.as_ref().is_none_or(|rows| rows.iter().any(|it| !it.is_empty()));
        let is_sent =
            |field| fields == HaloFields::All || has_changed && self.kernels.program.writes(field);
        self.slab.pack_halo(area, is_sent, awake)
    }

    fn sweep(
        &mut self,
        advance: &Advance,
        steps: Range<i32>,
        halos: &mut dyn HaloSource,
        results: &mut Results,
    ) -> Result<()> {
        assert_eq!(steps.len(), 1, "steps in place are not fused");
        self.receive(halos)?;
        let report = Mutex::new(std::mem::take(&mut results.report));
        self.take_step(advance, steps.start, &report, &mut results.reduced);
        results.readings.take(&self.environment.gauges, &self.slab);
        results.report = std::mem::take(&mut lock(&report));
        Ok(())
    }

    fn allow_rewind(&mut self) {
        let written = self.all_fields().iter().filter(|&field| self.kernels.program.writes(field));
        let own =
            |field| self.slab.read(field, &self.slab.own, self.environment.model.field_type(field));
        self.saved = written.map(|field| (field, own(field))).collect();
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
