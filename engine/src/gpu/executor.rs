//! A slab on a device. Its copy on the host is brought up to date only where it is looked at.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use carpet_lang::FieldId;
use carpet_lang::action::Reduction;

use super::launches::Queue;
use super::open::Kernels;
use super::planes::Planes;
use super::schedule::Schedule;
use super::sweep::{History, Sweep};
use crate::error::{Error, Result};
use crate::executor::{Advance, Environment, Executor, HaloSource, Results, profile_bands};
use crate::geometry::{Area, Stride, intersection, strides_within};
use crate::reduce::Partial;
use crate::storage::{HaloFields, Slab, sample};
use crate::system::lock;

/// Slices of a sample that are further apart than this are fetched one by one.
const WIDEST_GAP: usize = 3;
/// What a tile that sleeps costs, beside one that is awake.
const COST_ASLEEP: f64 = 0.01;

pub(crate) struct GpuExecutor {
    environment: Environment,
    kernels: Arc<Kernels>,
    schedule: Schedule,
    history: History,
    cells: Mutex<Cells>,
}

struct Cells {
    /// Its halo is always the last that came.
    host: Slab,
    device: Planes,
    /// For each field, whether the device has newer cells.
    is_stale: Vec<bool>,
    /// That of a call which has no way to report it.
    failure: Option<Error>,
}

impl GpuExecutor {
    pub fn new(
        environment: Environment,
        kernels: Arc<Kernels>,
        schedule: Schedule,
        host: Slab,
    ) -> Result<GpuExecutor> {
        let tables =
            kernels.program.program.tables(&environment.model, &environment.model.initial_values());
        let device =
            Planes::new(&kernels, schedule, &host, tables.len(), environment.gauges.len())?;
        let cells = Cells { is_stale: vec![false; host.fields.len()], host, device, failure: None };
        let mut history = History::default();
        history.start_afresh();
        Ok(GpuExecutor { environment, kernels, schedule, history, cells: cells.into() })
    }

    /// With the host's copy of these cells up to date.
    fn fetched(&self, field: FieldId, area: &Area) -> MutexGuard<'_, Cells> {
        let mut cells = lock(&self.cells);
        cells.fetch(field, area);
        cells
    }

    fn cells_mut(&mut self) -> &mut Cells {
        self.cells.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn writes(&self, field: FieldId) -> bool {
        self.kernels.program.program.writes(field)
    }

    /// Puts the halos into the current copies, where they replace what the last sweep has left.
    fn receive(&self, halos: &mut dyn HaloSource) -> Result<()> {
        halos.wait(std::time::Duration::MAX);
        let Cells { host, device, .. } = &mut *lock(&self.cells);
        while let Some((area, message)) = halos.receive()? {
            let sent = host.unpack_halo(&area, &message)?.fields;
            for field in (0..host.fields.len()).map(FieldId::new) {
                if self.writes(field) || sent.contains(&field) {
                    device.upload(host, field, &area)?;
                }
            }
        }
        Ok(())
    }

    fn mark_stale(&mut self) {
        let kernels = self.kernels.clone();
        FieldId::enumerate(&mut self.cells_mut().is_stale)
            .for_each(|(field, it)| *it = kernels.program.program.writes(field));
    }
}

impl Cells {
    fn fetch(&mut self, field: FieldId, area: &Area) {
        if self.is_stale[field] {
            let fetched = self.device.download(&mut self.host, field, area);
            self.is_stale[field] = *area != self.host.own;
            self.note(fetched);
        }
    }

    fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.failure = Some(error)).ok()
    }
}

impl Executor for GpuExecutor {
    fn read(&self, field: FieldId, area: &Area, values: &mut [u8]) {
        self.fetched(field, area).host.read_into(
            field,
            area,
            self.environment.model.field_type(field),
            values,
        );
    }

    fn write(&mut self, field: FieldId, area: &Area, values: &[u8]) {
        self.history.wake_all();
        let cells = &mut *self.fetched(field, area);
        cells.host.write(field, area, values, self.environment.model.field_type(field));
        let written = cells.device.upload(&cells.host, field, area);
        cells.note(written);
    }

    fn sample(&self, field: FieldId, axes: [Stride; 3]) -> Vec<u8> {
        let mut cells = lock(&self.cells);
        let grid = cells.host.grid;
        match strides_within(&cells.host.own, axes)[grid.cut] {
            Stride { count: 0, .. } => {}
            slices if grid.cut > 0 && slices.step > WIDEST_GAP => slices
                .coordinates()
                .for_each(|at| cells.fetch(field, &grid.slab(at as isize..at as isize + 1))),
            all => cells.fetch(field, &grid.slab(all.first as isize..all.last() as isize + 1)),
        }
        sample(&cells.host, field, axes, self.environment.model.field_type(field))
    }

    fn reduce(&self, reduction: Reduction, is_masked: bool) -> Partial {
        let cells = &mut *lock(&self.cells);
        if is_masked == self.environment.world.masked {
            let mut queue =
                Queue::new(&self.environment, &self.kernels, &cells.host, &mut cells.device);
            let ran = queue
                .reduce(reduction)
                .and_then(|_| queue.flush())
                .map(|()| queue.outcome.reduced.pop());
            if let Some(Some(partial)) = cells.note(ran) {
                return partial;
            }
        }
        cells.fetch(
            reduction.field,
            &intersection(&self.environment.regions[reduction.region], &cells.host.own),
        );
        self.environment.reduce(&cells.host, reduction, is_masked).partial()
    }

    fn pack_halo(&self, area: &Area, fields: HaloFields) -> Vec<u8> {
        let mut cells = lock(&self.cells);
        for field in (0..cells.host.fields.len()).map(FieldId::new) {
            cells.fetch(field, area);
        }
        cells.host.pack_halo(area, |field| fields == HaloFields::All || self.writes(field), None)
    }

    fn sweep(
        &mut self,
        advance: &Advance,
        steps: Range<i32>,
        halos: &mut dyn HaloSource,
        results: &mut Results,
    ) -> Result<()> {
        self.check()?;
        self.receive(halos)?;
        self.mark_stale();
        let GpuExecutor { environment, kernels, schedule, history, cells } = self;
        let Cells { host, device, .. } = &mut *lock(cells);
        let queue = Queue::new(environment, kernels, host, device);
        Sweep::new(queue, *schedule, history, advance, steps).take(results)
    }

    /// The copies that a sweep begins with are kept.
    fn allow_rewind(&mut self) {}

    fn rewind(&mut self) {
        self.cells_mut().device.rewind();
        self.history.start_afresh();
        self.mark_stale();
    }

    fn cost_profile(&self) -> Vec<f64> {
        let (cells, gpu) = (&mut *lock(&self.cells), &self.kernels.program);
        let Some(since) = self.history.awake_since(gpu.program.kernels.len()) else {
            return vec![1.0];
        };
        let mut stamps = vec![0u64; cells.device.tiles.iter().product()];
        let read = cells
            .device
            .allocation
            .buffer()
            .read(cells.device.stamps, bytemuck::cast_slice_mut(&mut stamps));
        cells.note(read);
        let (slab, cut) = (&cells.host, cells.host.grid.cut);
        let layer = stamps.len() / cells.device.tiles[cut];
        let costs = profile_bands(slab).map(|band| {
            let [first, last] = [band[cut].start, band[cut].end - 1]
                .map(|at| (at - slab.held[cut].start) as usize / gpu.tile[cut]);
            let stamps = &stamps[first * layer..(last + 1) * layer];
            COST_ASLEEP
                + stamps.iter().filter(|&&stamp| stamp >= since).count() as f64
                    / stamps.len() as f64
        });
        costs.collect()
    }

    fn check(&mut self) -> Result<()> {
        self.cells_mut().failure.take().map_or(Ok(()), Err)
    }

    fn into_slab(self: Box<Self>) -> Result<Slab> {
        let mut cells = self.cells.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        let own = cells.host.own.clone();
        (0..cells.host.fields.len()).for_each(|field| cells.fetch(FieldId::new(field), &own));
        cells.failure.map_or(Ok(cells.host), Err)
    }
}
