//! Kernels only flag the vectors in which a cell faults or prints. The interpreter then runs those
//! cells again, on the kernel's input, to find out what happened.

use std::sync::Mutex;

use camelot_codegen::StepInputs;
use carpet_lang::interpret::Interpreter;

use crate::effects::{Report, Turn};
use crate::geometry::{Area, Grid, lines};
use crate::system::lock;
use crate::turn::{Read, Taken, take_turn};

/// One process in one step, as the interpreter repeats it.
pub struct Search<'a> {
    pub inputs: StepInputs<'a>,
    pub is_init: bool,
    pub process: usize,
    pub grid: &'a Grid,
    pub report: &'a Mutex<Report>,
    pub read: Read<'a>,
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
                let turn = Turn::new(step, self.process, self.grid.index(at));
                if has_failed && lock(self.report).has_fault_by(turn) {
                    return false;
                }
                let Taken { actions, fault, .. } =
                    take_turn(&mut interpreter, (model, self.grid), body, at, self.read);
                let has_faulted = fault.is_some();
                if has_faulted || !actions.is_empty() {
                    lock(self.report).add(turn, actions, fault);
                }
                if has_faulted {
                    return true;
                }
            }
        }
        false
    }
}
