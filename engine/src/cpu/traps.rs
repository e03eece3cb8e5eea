//! Kernels only flag the vectors in which a cell faults or prints. The interpreter then runs those
//! cells again, on the kernel's input, to find out what happened.

use std::sync::Mutex;

use camelot_codegen::StepInputs;
use carpet_lang::interpret::{Context, Interpreter};
use carpet_lang::ir::Offset;
use carpet_lang::{Bits, FieldId};

use crate::effects::{Report, Turn};
use crate::geometry::{Area, Grid, lines};
use crate::system::lock;

/// One process in one step, as the interpreter repeats it.
pub struct Search<'a> {
    pub inputs: StepInputs<'a>,
    pub is_init: bool,
    pub process: usize,
    pub grid: &'a Grid,
    pub report: &'a Mutex<Report>,
    /// The process's input at these coordinates, which may lie beyond the grid's edge.
    pub read: &'a dyn Fn(FieldId, [isize; 3]) -> Bits,
}

impl Search<'_> {
    /// Gives these cells their turn, and says whether one has faulted. If the process
    /// `has_failed`, only cells that come before the first known fault still get theirs.
    pub fn run(&self, area: &Area, has_failed: bool) -> bool {
        let StepInputs { model, world, shared, step, .. } = self.inputs;
        let body = &model.routines(self.is_init)[self.process].body;
        let mut interpreter = Interpreter::new(model, world, shared, step);
        for (row, slice) in lines(area) {
            for at in area[0].clone().map(|x| [x, row, slice]) {
                let turn = Turn { step, process: self.process, cell: self.grid.index(at) };
                if has_failed && lock(self.report).has_fault_by(turn) {
                    return false;
                }
                let mut cell = Cell { search: self, at, actions: Vec::new() };
                let fault = interpreter.run(body, &mut cell).err();
                let has_faulted = fault.is_some();
                if has_faulted || !cell.actions.is_empty() {
                    lock(self.report).add(turn, cell.actions, fault);
                }
                if has_faulted {
                    return true;
                }
            }
        }
        false
    }
}

struct Cell<'a> {
    search: &'a Search<'a>,
    at: [isize; 3],
    actions: Vec<(usize, Vec<Bits>)>,
}

impl Context for Cell<'_> {
    fn coordinates(&self) -> [i32; 3] {
        // The order of the axes is its own inverse.
        self.search.inputs.model.tile_axes().map(|axis| self.at[axis] as i32 + 1)
    }

    fn read(&self, field: FieldId, offset: Offset) -> Bits {
        let axes = self.search.inputs.model.tile_axes();
        (self.search.read)(field, [0, 1, 2].map(|axis| self.at[axis] + offset[axes[axis]] as isize))
    }

    fn act(&mut self, action: usize, values: Vec<Bits>) -> Option<()> {
        self.actions.push((action, values));
        Some(())
    }
}
