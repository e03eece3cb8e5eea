//! Reduces expressions, and reduces by label, over the cells of any executor.

mod columns;
mod labels;

use std::sync::Mutex;

use camelot_codegen::Stored;
use carpet_lang::action::Reduction;
use carpet_lang::interpret::{Cause, Fault, Interpreter};
use carpet_lang::ir::{CellReduction, Model};
use carpet_lang::{Bits, FieldId, Ty};
use serde::{Deserialize, Serialize};

use self::columns::{Columns, Run};
use self::labels::{Totals, TotalsInProgress};
use crate::effects::{CellFault, Turn};
use crate::executor::{Environment, Executor};
use crate::geometry::{Area, Grid, PIECE, batches, lines, volume};
use crate::reduce::{Accumulator, Partial, Row};
use crate::system::lock;

/// The cells that a thread reads at a time, and those that it works on.
const BATCH: usize = 1 << 15;
const RUN: usize = 4 * PIECE;

/// One of the model's cell reductions, as steering has asked for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellQuery {
    pub reduction: usize,
    pub step: i32,
    /// The elements of its inputs, one variable after another.
    inputs: Vec<Bits>,
}

/// Some nodes' part of the answer.
#[derive(Debug, Serialize, Deserialize)]
pub enum CellResults {
    One(Partial),
    ByLabel(Totals),
    Fault(CellFault),
}

/// What one thread has found.
struct Share<'a> {
    columns: Columns<'a>,
    totals: Option<TotalsInProgress>,
    fault: Option<CellFault>,
    /// The values of a run, as a substate would hold them.
    packed: Vec<u64>,
}

impl CellQuery {
    /// `values` has all variables, by slot.
    pub fn new(model: &Model, reduction: usize, step: i32, values: &[Bits]) -> CellQuery {
        let slots = input_slots(model, &model.cell_reductions[reduction]);
        CellQuery { reduction, step, inputs: slots.map(|slot| values[slot]).collect() }
    }

    /// The part of the node that has the box `own`.
    pub fn answer(
        &self,
        executor: &dyn Executor,
        environment: &Environment,
        own: &Area,
    ) -> CellResults {
        let Environment { model, world, pool, regions, .. } = environment;
        let (written, grid) = (&model.cell_reductions[self.reduction], Grid::new(model, world));
        let CellReduction { reducer, region, ref value, ref labels, .. } = *written;
        let reduction = Reduction { reducer, region, field: FieldId::new(0) };
        let accumulator = Accumulator::new(reduction, value.ty, &regions[region], (&grid, own));
        let new_share = || {
            let mut interpreter = Interpreter::new(model, world, &[], self.step);
            let values = interpreter.values_mut();
            input_slots(model, written).zip(&self.inputs).for_each(|(slot, it)| values[slot] = *it);
            Share {
                columns: Columns::new((model, world), written, interpreter),
                totals: labels.as_ref().map(|it| TotalsInProgress::new(reducer, value.ty, it.1)),
                fault: None,
                packed: vec![0; RUN],
            }
        };
        let shares: Vec<Mutex<Option<Share>>> = (0..pool.threads()).map(|_| None.into()).collect();
        let whole_rows = BATCH.max(accumulator.area[0].len());
        let parts: Vec<_> =
            batches(&accumulator.area, whole_rows).filter(|it| volume(it) > 0).collect();
        pool.for_each(parts.len(), usize::MAX, |thread, part| {
            let mut share = lock(&shares[thread]);
            share.get_or_insert_with(new_share).add(executor, (&grid, &parts[part]), &accumulator);
        });
        let mut results = match labels {
            Some((_, count)) => CellResults::ByLabel(Totals::empty(reducer, value.ty, *count)),
            None => CellResults::One(accumulator.partial()),
        };
        for share in shares.iter().filter_map(|share| lock(share).take()) {
            let totals = share.totals.map(|it| CellResults::ByLabel(it.finish()));
            share
                .fault
                .map(CellResults::Fault)
                .or(totals)
                .into_iter()
                .for_each(|it| results.join(it));
        }
        results
    }
}

fn input_slots(model: &Model, reduction: &CellReduction) -> impl Iterator<Item = usize> {
    reduction.inputs.iter().flat_map(|&variable| model.variables[variable].slots())
}

impl Share<'_> {
    fn add(
        &mut self,
        executor: &dyn Executor,
        (grid, part): (&Grid, &Area),
        accumulator: &Accumulator,
    ) {
        self.columns.read(executor, part);
        let xs = &part[0];
        for (line, (row, slice)) in lines(part).enumerate() {
            // Runs end where pieces do, so that sums keep their order.
            for start in (xs.start - xs.start % RUN as isize..xs.end).step_by(RUN) {
                let run = start.max(xs.start)..xs.end.min(start + RUN as isize);
                let first = line * xs.len() + (run.start - xs.start) as usize;
                let run = Run { at: [run.start, row, slice], cells: first..first + run.len() };
                if let Err((place, fault)) = self.add_run(&run, accumulator) {
                    let turn = Turn::new(0, 0, grid.index(run.at) + place);
                    self.fault =
                        CellFault::earlier(self.fault.take(), Some(CellFault { turn, fault }));
                    return;
                }
            }
        }
    }

    /// A fault comes with its cell's place in the run.
    fn add_run(&mut self, run: &Run, accumulator: &Accumulator) -> Result<(), (usize, Fault)> {
        let evaluated = self.columns.evaluate(run);
        let ([values, labels], outside) = (self.columns.results(), self.columns.outside(run));
        if let (Some(totals), Some((label, count))) =
            (&mut self.totals, &self.columns.reduction.labels)
        {
            // A label may be out of range in a cell before the one whose expression has faulted.
            let sound = evaluated.as_ref().map_or_else(|(place, _)| *place, |()| labels.len());
            totals.add(&labels[..sound], values, outside).map_err(|place| {
                let cause = Cause::Label { label: labels[place] as i64, count: *count };
                (place, Fault { span: label.span, cause })
            })?;
            return evaluated;
        }
        let (ty, packed) = (accumulator.ty, bytemuck::cast_slice_mut::<_, u8>(&mut self.packed));
        pack(ty, values, packed);
        // As in a substate, cells outside the domain hold 0.
        for (value, _) in
            packed.chunks_mut(ty.bytes()).zip(outside.unwrap_or_default()).filter(|it| *it.1 != 0)
        {
            value.fill(0);
        }
        let ([x, row, slice], packed) = (run.at, &*packed);
        let (values, flags) = (|_| packed, |_| outside.unwrap_or_default());
        let outside = outside.map(|_| Row { stored: Stored::Plain(Ty::U8), plane: &flags });
        let values = Row { stored: Stored::Plain(ty), plane: &values };
        accumulator.add(
            &(x..x + run.cells.len() as isize),
            [row, slice],
            x,
            &values,
            outside.as_ref(),
        );
        evaluated
    }
}

fn pack(ty: Ty, values: &[Bits], bytes: &mut [u8]) {
    fn each<const N: usize>(values: &[Bits], bytes: &mut [u8]) {
        for (slot, value) in bytes.as_chunks_mut::<N>().0.iter_mut().zip(values) {
            slot.copy_from_slice(&value.to_le_bytes()[..N]);
        }
    }
    [each::<1>, each::<2>, each::<4>, each::<8>][ty.bytes().ilog2() as usize](values, bytes)
}

impl CellResults {
    pub fn join(&mut self, other: CellResults) {
        match (self, other) {
            (CellResults::One(own), CellResults::One(other)) => own.join(other),
            (CellResults::ByLabel(own), CellResults::ByLabel(other)) => own.join(other),
            (CellResults::Fault(own), CellResults::Fault(other)) if own.turn < other.turn => {}
            (own, other @ CellResults::Fault(_)) => *own = other,
            _ => {}
        }
    }

    /// Once every node's part is in.
    pub fn results(self) -> Result<Vec<Bits>, CellFault> {
        match self {
            CellResults::One(partial) => Ok(vec![partial.result()]),
            CellResults::ByLabel(totals) => Ok(totals.results()),
            CellResults::Fault(fault) => Err(fault),
        }
    }
}
