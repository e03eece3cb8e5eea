//! A node: one slab, the threads that sweep it, and its end of the transport.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use carpet_lang::action::Reduction;
use carpet_lang::ir::Model;
use carpet_lang::{Program, Stored, World};

use crate::command::{Advance, Command, Installation, Reply};
use crate::error::Result;
use crate::geometry::{Area, Grid, Partition, lines};
use crate::halo::Exchange;
use crate::kernel::Native;
use crate::pool::Pool;
use crate::reduce::{Row, Tally, region_area};
use crate::schedule::{Schedule, step_reach};
use crate::stages::Stager;
use crate::storage::Slab;
use crate::sweep::{Activity, Forecast, Sweep, Workspace};
use crate::transport::Transport;

/// While everything is awake, a node looks again after computing this many vectors.
const VECTORS_BETWEEN_LOOKS: usize = 1 << 20;

pub struct Node {
    model: Arc<Model>,
    world: World,
    partition: Partition,
    transport: Box<dyn Transport>,
    pool: Pool,
    workspaces: Vec<Mutex<Workspace>>,
    slab: Slab,
    regions: Vec<Area>,
    engine: Option<Engine>,
    memory: Recollection,
}

struct Engine {
    program: Program,
    native: Option<Native>,
    schedule: Schedule,
    exchange: Exchange,
}

/// What a node knows from earlier sweeps, all of which an edit makes void.
#[derive(Default)]
struct Recollection {
    has_halos: bool,
    stager: Stager,
    activity: Option<Activity>,
    next_look: i32,
    /// Reductions of the current state.
    tallies: Vec<Tally>,
}

impl Node {
    pub fn new(
        model: Arc<Model>,
        world: World,
        partition: Partition,
        threads: usize,
        transport: Box<dyn Transport>,
    ) -> Result<Node> {
        let mut slab = Slab::new(Grid::new(&model, &world), partition.part(transport.rank()));
        // The mask costs nothing until it is written.
        (0..=model.field_count())
            .try_for_each(|field| slab.add_field(Stored::Plain(model.field_type(field))))?;
        let regions =
            (0..model.regions.len()).map(|region| region_area(&model, &world, region)).collect();
        let (pool, workspaces) =
            (Pool::new(threads)?, (0..threads).map(|_| Mutex::default()).collect());
        Ok(Node {
            model,
            world,
            partition,
            transport,
            pool,
            workspaces,
            slab,
            regions,
            engine: None,
            memory: Recollection::default(),
        })
    }

    pub fn execute(&mut self, command: &Command) -> Result<Reply> {
        let mut reply = Reply::default();
        let own = self.slab.own_cells();
        let within = |cells: Range<usize>| {
            Some(cells.start.max(own.start)..cells.end.min(own.end))
                .filter(|cells| !cells.is_empty())
        };
        match command {
            Command::Write { field, first, values } => {
                let ty = self.model.field_type(*field);
                self.world.masked |= *field == self.model.field_count();
                if let Some(cells) = within(*first..first + values.len() / ty.bytes()) {
                    let values = &values
                        [(cells.start - first) * ty.bytes()..(cells.end - first) * ty.bytes()];
                    self.slab.write(*field, cells.start, values, ty);
                }
                self.memory = Recollection::default();
            }
            Command::Read { field, cells } => {
                let ty = self.model.field_type(*field);
                reply.values = within(cells.clone())
                    .map(|cells| self.slab.read(*field, cells, ty))
                    .unwrap_or_default();
            }
            Command::Install(installation) => self.install(installation)?,
            Command::Advance(advance) => self.advance(advance, &mut reply)?,
            Command::Rewind => {
                self.slab.swap();
                self.memory = Recollection::default();
            }
            Command::Reduce(reductions) => {
                reply.reduced =
                    reductions.iter().map(|&each| self.tally_now(each).subtrees()).collect()
            }
        }
        Ok(reply)
    }

    fn install(
        &mut self,
        Installation { world, program, library, schedule }: &Installation,
    ) -> Result<()> {
        let (grid, rank) = (self.slab.grid, self.transport.rank());
        let depth = if self.partition.is_split() {
            schedule.fused * step_reach(program)[grid.cut]
        } else {
            0
        };
        self.slab.reform(&program.storage, |field| program.writes(field), depth)?;
        let native = library.as_ref().map(|library| Native::load(library, program)).transpose()?;
        let exchange = Exchange::new(&grid, &self.partition, rank, depth);
        self.engine =
            Some(Engine { program: program.clone(), native, schedule: *schedule, exchange });
        (self.world, self.memory) = (world.clone(), Recollection::default());
        Ok(())
    }

    fn advance(&mut self, advance: &Advance, reply: &mut Reply) -> Result<()> {
        let engine = self.engine.take().expect("a program is installed first");
        let (first, count) = (advance.steps.start, advance.steps.len());
        let sweeps = count.div_ceil(engine.schedule.fused);
        let end = |sweep: usize| first + (count * sweep / sweeps) as i32;
        for steps in (0..sweeps).map(|sweep| end(sweep)..end(sweep + 1)) {
            let (start, everything) =
                (Instant::now(), !std::mem::replace(&mut self.memory.has_halos, true));
            engine.exchange.send(&self.slab, &mut *self.transport, everything)?;
            engine.exchange.receive(&mut self.slab, &mut *self.transport, everything)?;
            let exchanged = Instant::now();
            // After a fault a node only keeps the others from waiting: one may find an earlier one.
            if reply.fault.is_none() {
                self.sweep(&engine, advance, steps, reply)?;
            }
            reply.waiting_seconds += (exchanged - start).as_secs_f64();
            reply.computing_seconds += exchanged.elapsed().as_secs_f64();
        }
        self.engine = Some(engine);
        Ok(())
    }

    fn sweep(
        &mut self,
        engine: &Engine,
        advance: &Advance,
        steps: Range<i32>,
        reply: &mut Reply,
    ) -> Result<()> {
        let program = &engine.program;
        let (mut stages, mut tallies) = (Vec::new(), Vec::new());
        let (mut last_tallies, mut is_disturbed) = (0, false);
        for step in steps.clone() {
            let shared =
                &advance.shared[advance.shared.partition_point(|change| change.0 <= step) - 1].1;
            let due = &advance.reductions
                [advance.reductions.partition_point(|request| request.0 < step)..];
            last_tallies = tallies.len();
            tallies.extend(
                due.iter()
                    .take_while(|request| request.0 == step)
                    .map(|request| self.tally(request.1)),
            );
            if self.memory.stager.stage(
                (&self.model, &self.world, program),
                step,
                shared,
                last_tallies..tallies.len(),
                &mut stages,
            ) {
                self.memory.activity = None;
                is_disturbed |= step > steps.start;
            }
        }
        let (mut before, after) = (self.memory.activity.take(), std::cell::OnceCell::new());
        let mut sweep = Sweep {
            model: &self.model,
            world: &self.world,
            program,
            native: engine.native.as_ref(),
            schedule: &engine.schedule,
            slab: &self.slab,
            stages: &stages,
            tallies: &tallies,
            before: None,
            after: None,
            outcome: Mutex::default(),
        };
        let mut looks = before.is_some();
        if program.tracks && !looks && steps.start >= self.memory.next_look {
            let forecast = sweep.forecast(&self.workspaces[0])?;
            // Cells that fell asleep in the first step would miss what wakes all in a later one.
            before = (forecast == Forecast::Quiet && !is_disturbed)
                .then(|| Activity::hopeful(&self.slab, program.vector_cells));
            looks = forecast != Forecast::Busy;
            let vectors = self.slab.own_cells().len() / program.vector_cells;
            self.memory.next_look =
                steps.start.saturating_add((VECTORS_BETWEEN_LOOKS / (vectors + 1)) as i32 + 16);
        }
        sweep.before = before.as_ref();
        sweep.after =
            looks.then(|| after.get_or_init(|| Activity::new(&self.slab, program.vector_cells)));
        // Rows that sleep keep the leaves that they have now.
        let mut known = std::mem::take(&mut self.memory.tallies);
        for tally in tallies.iter().filter(|_| before.is_some()) {
            let index = known
                .iter()
                .position(|each| each.reduction == tally.reduction)
                .unwrap_or(known.len());
            if index == known.len() {
                known.push(self.tally_now(tally.reduction));
            }
            tally.start_from(&known[index]);
        }
        let outcome = sweep.run(&self.pool, &self.workspaces)?;
        self.slab.swap();
        // Following what is awake takes margins, which cost a circling torus more than they save.
        let is_useful = |after: &Activity| match engine.schedule.circles {
            true => after.awake.total() == 0,
            false => before.is_none() || outcome.has_slept,
        };
        self.memory.activity = after.into_inner().filter(is_useful);
        reply.reduced.extend(tallies.iter().map(Tally::subtrees));
        self.memory.tallies = tallies.split_off(last_tallies);
        reply.spoken.extend(outcome.spoken);
        reply.fault = outcome.fault;
        Ok(())
    }

    fn tally(&self, reduction: Reduction) -> Tally {
        Tally::new(
            reduction,
            self.model.field_type(reduction.field),
            &self.regions[reduction.region],
            &self.slab,
        )
    }

    /// A reduction of the current state.
    fn tally_now(&self, reduction: Reduction) -> Tally {
        let (tally, slab) = (self.tally(reduction), &self.slab);
        let mask = self.world.masked.then(|| self.model.field_count());
        let [xs, rows, slices] = &tally.area;
        let bands = ((xs.len() * rows.len() * slices.len()) >> 16).clamp(1, 64);
        self.pool.for_each(bands, usize::MAX, |_, band| {
            let end = |band: usize| slices.start + (slices.len() * band / bands) as isize;
            for (row, slice) in lines(&[0..0, rows.clone(), end(band)..end(band + 1)]) {
                let line = slab.line(row, slice);
                let row_of =
                    |field: usize| move |plane: usize| slab.fields[field].planes[plane].row(line);
                let (values, outside) =
                    (row_of(reduction.field), mask.map(|mask| (mask, row_of(mask))));
                let values = Row { stored: slab.fields[reduction.field].stored, plane: &values };
                let outside = outside
                    .as_ref()
                    .map(|(mask, plane)| Row { stored: slab.fields[*mask].stored, plane });
                tally.add(xs, [row, slice], slab.held[0].start, &values, outside.as_ref());
            }
        });
        tally
    }
}
