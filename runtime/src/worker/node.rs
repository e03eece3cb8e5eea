//! A worker within a run: its box of the grid, and the executor that computes it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use camelot_engine::effects::Effects;
use camelot_engine::geometry::{Area, Grid, intersection, volume};
use camelot_engine::gpu::Gpu;
use camelot_engine::system::ThreadPool;
use camelot_engine::{Code, Distribution, Environment, Executable, Executor, HaloFields, Slab};
use carpet_lang::FieldId;

use super::halo::Exchange;
use super::usage::Meter;
use crate::checkpoint::Piece;
use crate::error::Result;
use crate::protocol::{Beginning, EffectBatch, Reply, Work};
use crate::steering::Visible;
use crate::transport::Endpoint;

/// New values are compared with the present ones so many at a time.
const COMPARED: usize = 16;

pub struct Node {
    pub(super) environment: Environment,
    pub(super) gpu: Option<Arc<Gpu>>,
    pub(super) grid: Grid,
    pub(super) own: Area,
    /// `None` only while the cells are being arranged.
    pub(super) executor: Option<Box<dyn Executor>>,
    /// What was last loaded, which the executor may not yet run.
    pub(super) loaded: (Code, Executable),
    pub(super) exchange: Exchange,
    /// The ranks that have cells, in the order of their boxes.
    pub(super) ranks: Vec<usize>,
    /// The most steps in a sweep.
    pub(super) fused: usize,
    /// What the other nodes need in the halos of the next sweep.
    pub(super) halo_fields: HaloFields,
    /// Whether the next sweep is only timed, and then taken back.
    pub(super) is_trial: bool,
    pub(super) meter: Meter,
    pub(super) visible: Arc<Visible>,
    /// What the cells asked for in the last steps, as far as it has not been fetched.
    pub(super) effects: Effects,
    /// The pieces of a checkpoint that have not been fetched.
    pieces: VecDeque<Piece>,
}

impl Node {
    /// Until code is loaded, the interpreter holds the cells in their declared types.
    pub fn new(beginning: &Beginning, rank: usize, gpu: Option<Arc<Gpu>>) -> Result<Node> {
        let Beginning { model, world, partition, threads } = beginning;
        let pool = Arc::new(ThreadPool::new(threads[rank])?);
        let environment = Environment::new(model.clone(), world.clone(), pool);
        let grid = Grid::new(model, world);
        let own = partition.area(rank).clone();
        // Loading may still find cells outside the domain, so there is always room for the mask.
        let types = model.fields_with_mask().iter().map(|field| model.field_type(field));
        let code = Code::interpreted(model, world, false);
        let executable = code.load(None)?;
        let slab = Slab::zeros(grid, own.clone(), types)?;
        Ok(Node {
            visible: Visible::of(&environment.model).into(),
            executor: Some(executable.start(environment.clone(), slab, None)?),
            environment,
            grid,
            own,
            loaded: (code, executable),
            exchange: Exchange::default(),
            ranks: Vec::new(),
            fused: 1,
            halo_fields: HaloFields::All,
            is_trial: false,
            meter: Meter::new(gpu.is_some()),
            gpu,
            effects: Effects::default(),
            pieces: VecDeque::new(),
        })
    }

    pub fn execute(&mut self, work: &Work, endpoint: &mut Endpoint) -> Result<Reply> {
        let mut reply = Reply::Done;
        if let Work::Advance { follows_edit: true, .. } | Work::Steer { follows_edit: true, .. } =
            work
        {
            self.halo_fields = HaloFields::All;
        }
        match work {
            Work::Write { field, cells, values, is_running } => {
                let (bytes, mut rest) =
                    (self.environment.model.field_type(*field).bytes(), &values[..]);
                for run in self.grid.runs(&self.own, cells.clone()) {
                    let here;
                    (here, rest) = rest.split_at(run.len() * bytes);
                    self.set(*field, run.start, here, *is_running);
                }
            }
            Work::Read { field, cells } => {
                reply = Reply::Values(self.read(*field, cells.clone()).into())
            }
            Work::View { field, axes } => {
                reply = Reply::Values(self.executor().sample(*field, *axes).into())
            }
            Work::Distribution { field, axes, bins, is_masked } => {
                self.environment.world.masked = *is_masked;
                let (executor, cells) = (self.executor(), (*field, *axes));
                let part =
                    Distribution::of_executor(executor, &self.environment, &self.own, cells, *bins);
                reply = Reply::Distributions(vec![part]);
            }
            Work::Load(code) => self.loaded = (code.clone(), code.load(self.gpu.as_ref())?),
            Work::Arrange(arrangement) => self.arrange(arrangement, endpoint)?,
            Work::Advance { advance, .. } => {
                reply = Reply::Stepped(self.advance(advance, endpoint)?)
            }
            Work::Steer { plan, .. } => reply = Reply::Stepped(self.steer(plan, endpoint)?),
            Work::Usage => reply = Reply::Usage(vec![self.meter.take(endpoint.rank())]),
            Work::AllowRewind => {
                self.executor_mut().allow_rewind();
                self.is_trial = true;
            }
            Work::FetchEffects => reply = Reply::Effects(self.next_effects(endpoint.rank())?),
            Work::Rewind => {
                self.executor_mut().rewind();
                (self.halo_fields, self.is_trial) = (HaloFields::All, false);
            }
            Work::Reduce { reductions, is_masked } => {
                let parts = reductions.iter().map(|&it| self.executor().reduce(it, *is_masked));
                reply = Reply::Reduced(parts.collect());
            }
            Work::ReduceCells { query, is_masked } => {
                self.environment.world.masked = *is_masked;
                reply = Reply::CellsReduced(Some(query.answer(
                    self.executor(),
                    &self.environment,
                    &self.own,
                )));
            }
            Work::Time(sample) => reply = Reply::Usage(vec![self.time(sample, endpoint.rank())?]),
            Work::Pack(packing) => {
                let (executor, grid, own) = (self.executor(), &self.grid, &self.own);
                let Environment { model, pool, .. } = &self.environment;
                let read = |field, cells| {
                    read_cells(executor, (grid, own), field, cells, model.field_type(field).bytes())
                };
                self.pieces = packing.pieces((grid, own), read, pool).into();
            }
            Work::Fetch(blocks) => {
                let count = self.pieces.partition_point(|piece| piece.block < blocks.end);
                reply = Reply::Pieces(self.pieces.drain(..count).collect());
            }
        }
        self.executor_mut().check()?;
        Ok(reply)
    }

    pub(super) fn executor(&self) -> &dyn Executor {
        self.executor.as_deref().expect("a failure to arrange the cells ends the run")
    }

    pub(super) fn executor_mut(&mut self) -> &mut dyn Executor {
        self.executor.as_deref_mut().expect("a failure to arrange the cells ends the run")
    }

    /// Its own among these cells.
    fn read(&self, field: FieldId, cells: Range<usize>) -> Vec<u8> {
        let bytes = self.environment.model.field_type(field).bytes();
        read_cells(self.executor(), (&self.grid, &self.own), field, cells, bytes)
    }

    pub(super) fn write(&mut self, field: FieldId, first: usize, mut values: &[u8]) {
        let bytes = self.environment.model.field_type(field).bytes();
        for area in self.grid.boxes(first..first + values.len() / bytes) {
            let here;
            (here, values) = values.split_at(volume(&area) * bytes);
            self.executor_mut().write(field, &area, here);
        }
    }

    pub(super) fn read_into(&self, field: FieldId, first: usize, values: &mut [u8]) {
        let count = values.len() / self.environment.model.field_type(field).bytes();
        copy_cells(self.executor(), field, self.grid.boxes(first..first + count).collect(), values);
    }

    /// While the run `is_running`, each row is written only from its first new value to its last,
    /// so that the cells around may sleep on.
    pub(super) fn set(&mut self, field: FieldId, first: usize, values: &[u8], is_running: bool) {
        if !is_running {
            return self.write(field, first, values);
        }
        let bytes = self.environment.model.field_type(field).bytes();
        let (width, end) = (self.grid.size[0] as usize, first + values.len() / bytes);
        let part =
            |cells: &Range<usize>| (cells.start - first) * bytes..(cells.end - first) * bytes;
        let (mut runs, mut copy) = (Vec::<Range<usize>>::new(), None);
        for row in first / width..end.div_ceil(width) {
            let cells = first.max(row * width)..end.min((row + 1) * width);
            let in_place = self
                .grid
                .boxes(cells.clone())
                .next()
                .and_then(|row| self.executor().row_in_memory(field, &row));
            let old = in_place.unwrap_or_else(|| {
                &copy.get_or_insert_with(|| self.read(field, first..end))[part(&cells)]
            });
            let new = &values[part(&cells)];
            if old == new {
                continue;
            }
            let pairs = || old.chunks(COMPARED * bytes).zip(new.chunks(COMPARED * bytes));
            let differ = |(old, new): (&[u8], &[u8])| old != new;
            let [low, high] = [pairs().position(differ), pairs().rposition(differ)]
                .map(|at| cells.start + COMPARED * at.expect("they differ"));
            let high = cells.end.min(high + COMPARED);
            match runs.last_mut() {
                Some(run) if run.end == low => run.end = high,
                _ => runs.push(low..high),
            }
        }
        runs.iter().for_each(|run| self.write(field, run.start, &values[part(run)]));
    }

    pub(super) fn next_effects(&mut self, rank: usize) -> Result<EffectBatch> {
        let effects = self.effects.take_batch()?;
        let ranks_with_more = if self.effects.is_empty() { vec![] } else { vec![rank] };
        Ok(EffectBatch { effects, ranks_with_more })
    }
}

/// The `own` among some cells, of a field whose values have so many bytes.
fn read_cells(
    executor: &dyn Executor,
    (grid, own): (&Grid, &Area),
    field: FieldId,
    cells: Range<usize>,
    bytes: usize,
) -> Vec<u8> {
    let parts: Vec<_> = grid.boxes(cells).map(|area| intersection(&area, own)).collect();
    let mut values = vec![0; parts.iter().map(volume).sum::<usize>() * bytes];
    copy_cells(executor, field, parts, &mut values);
    values
}

fn copy_cells(executor: &dyn Executor, field: FieldId, parts: Vec<Area>, mut values: &mut [u8]) {
    let bytes = values.len() / parts.iter().map(volume).sum::<usize>().max(1);
    for area in parts.iter().filter(|area| volume(area) > 0) {
        let here;
        (here, values) = values.split_at_mut(volume(area) * bytes);
        executor.read(field, area, here);
    }
}
