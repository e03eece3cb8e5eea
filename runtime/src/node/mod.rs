//! A node within a run: one slab, and the threads that sweep it.

mod advance;
mod arrange;
mod edit;
mod halo;
mod sample;
mod usage;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use camelot_codegen::{Program, Stored};
use carpet_lang::World;
use carpet_lang::action::Reduction;
use carpet_lang::ir::Model;

use self::advance::Recollection;
use self::halo::Exchange;
pub use self::sample::Sample;
use self::usage::Meter;
pub use self::usage::Usage;
use crate::checkpoint::Piece;
use crate::command::{Beginning, Reply, Work};
use crate::effects::Effects;
use crate::error::Result;
use crate::geometry::{Area, Grid, lines};
use crate::kernel::Native;
use crate::pool::Pool;
use crate::reduce::{Row, Tally, region_area};
use crate::schedule::Schedule;
use crate::storage::Slab;
use crate::sweep::Workspace;
use crate::transport::Post;
use crate::{distribution, view};

pub struct Node {
    model: Arc<Model>,
    world: World,
    pool: Pool,
    workspaces: Vec<Mutex<Workspace>>,
    slab: Slab,
    regions: Vec<Area>,
    code: Option<Arc<Code>>,
    engine: Option<Arc<Engine>>,
    memory: Recollection,
    meter: Meter,
    /// What the cells asked for in the last steps, as far as it has not been fetched.
    effects: Effects,
    /// Those of a checkpoint that have not been fetched.
    pieces: VecDeque<Piece>,
}

struct Code {
    program: Program,
    /// Without it the interpreter runs.
    native: Option<Native>,
}

struct Engine {
    code: Arc<Code>,
    schedule: Schedule,
    exchange: Exchange,
}

impl Node {
    pub fn new(
        Beginning { model, world, partition, threads }: &Beginning,
        rank: usize,
    ) -> Result<Node> {
        let mut slab = Slab::new(Grid::new(model, world), partition.part(rank));
        // The mask costs nothing until it is written.
        (0..=model.field_count())
            .try_for_each(|field| slab.add_field(Stored::Plain(model.field_type(field))))?;
        let regions = (0..model.regions.len()).map(|region| region_area(model, world, region));
        Ok(Node {
            model: model.clone(),
            world: world.clone(),
            pool: Pool::new(threads[rank])?,
            workspaces: (0..threads[rank]).map(|_| Mutex::default()).collect(),
            slab,
            regions: regions.collect(),
            code: None,
            engine: None,
            memory: Recollection::default(),
            meter: Meter::default(),
            effects: Effects::default(),
            pieces: VecDeque::new(),
        })
    }

    pub fn execute(&mut self, work: &Work, post: &mut Post) -> Result<Reply> {
        let mut reply = Reply::default();
        match work {
            Work::Write { field, first, values } => self.edit(*field, *first, values),
            Work::Read { field, cells } => {
                let own = self.slab.own_cells();
                let cells = cells.start.max(own.start)..cells.end.min(own.end);
                reply.values = self.slab.read(*field, cells, self.model.field_type(*field));
            }
            Work::View { field, axes } => {
                reply.values =
                    view::sample(&self.slab, *field, *axes, self.model.field_type(*field))
            }
            Work::Distribution { field, axes, bins, is_masked } => {
                let (cells, ty) = ((&self.slab, &self.pool), self.model.field_type(*field));
                let mask = is_masked.then(|| self.model.field_count());
                let part = distribution::of_slab(cells, (*field, ty), mask, *axes, *bins);
                reply.distributions.push(part);
            }
            Work::Load(program, library) => {
                let native = library.as_ref().map(|it| Native::load(it, program)).transpose()?;
                self.code = Some(Code { program: Program::clone(program), native }.into());
            }
            Work::Arrange(arrangement) => self.arrange(arrangement, post)?,
            Work::Advance(advance) => self.advance(advance, post, &mut reply)?,
            Work::FetchEffects => self.hand_over_effects(post.rank(), &mut reply)?,
            Work::Rewind => {
                self.slab.swap();
                self.memory = Recollection::default();
            }
            Work::Reduce { reductions, is_masked } => {
                self.world.masked = *is_masked;
                reply.reduced =
                    reductions.iter().map(|&each| self.tally_now(each).partial()).collect()
            }
            Work::Time(sample) => reply.usage.push(self.time(sample, post.rank())?),
            Work::Pack(packing) => {
                self.pieces = packing.pieces(&self.model, &self.slab, &self.pool).into()
            }
            Work::Fetch(blocks) => {
                let count = self.pieces.partition_point(|piece| piece.block < blocks.end);
                reply.pieces = self.pieces.drain(..count).collect();
            }
        }
        Ok(reply)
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
        let tally = self.tally(reduction);
        let [xs, rows, slices] = &tally.area;
        let bands = ((xs.len() * rows.len() * slices.len()) >> 16).clamp(1, 64);
        self.pool.for_each(bands, usize::MAX, |_, band| {
            let end = |band: usize| slices.start + (slices.len() * band / bands) as isize;
            for (row, slice) in lines(&[0..0, rows.clone(), end(band)..end(band + 1)]) {
                self.reduce_row(&tally, xs, [row, slice]);
            }
        });
        tally
    }

    /// Gives the tally the whole pieces `xs` of one row, as they are now.
    fn reduce_row(&self, tally: &Tally, xs: &Range<isize>, [row, slice]: [isize; 2]) {
        let (slab, field) = (&self.slab, tally.reduction.field);
        let (line, mask) =
            (slab.line(row, slice), self.world.masked.then(|| self.model.field_count()));
        let row_of = |field: usize| move |plane: usize| slab.fields[field].planes[plane].row(line);
        let (values, outside) = (row_of(field), mask.map(|mask| (mask, row_of(mask))));
        let values = Row { stored: slab.fields[field].stored, plane: &values };
        let outside =
            outside.as_ref().map(|(mask, plane)| Row { stored: slab.fields[*mask].stored, plane });
        tally.add(xs, [row, slice], slab.held[0].start, &values, outside.as_ref());
    }
}
