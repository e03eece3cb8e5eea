//! One cell's turn in the interpreter, for a cell that a kernel has flagged.

use carpet_lang::interpret::{Context, Fault, Interpreter};
use carpet_lang::ir::{Model, Offset, Stmt};
use carpet_lang::{Bits, FieldId};

use crate::geometry::Grid;

/// A process's input at these coordinates, which may lie beyond the grid's edge.
pub type Read<'a> = &'a dyn Fn(FieldId, [isize; 3]) -> Bits;

/// What a cell has done.
#[derive(Default)]
pub struct Taken {
    pub updates: Vec<(FieldId, Bits)>,
    pub actions: Vec<(usize, Vec<Bits>)>,
    pub fault: Option<Fault>,
}

struct Cell<'a> {
    model: &'a Model,
    grid: &'a Grid,
    at: [isize; 3],
    read: Read<'a>,
    taken: Taken,
}

pub fn take_turn(
    interpreter: &mut Interpreter,
    (model, grid): (&Model, &Grid),
    body: &[Stmt],
    at: [isize; 3],
    read: Read,
) -> Taken {
    let mut cell = Cell { model, grid, at, read, taken: Taken::default() };
    let fault = interpreter.run(body, &mut cell).err();
    Taken { fault, ..cell.taken }
}

impl Context for Cell<'_> {
    fn coordinates(&self) -> [i32; 3] {
        // The order of the axes is its own inverse.
        self.model.tile_axes().map(|axis| self.at[axis].rem_euclid(self.grid.size[axis]) as i32 + 1)
    }

    fn read(&self, field: FieldId, offset: Offset) -> Bits {
        let axes = self.model.tile_axes();
        (self.read)(field, [0, 1, 2].map(|axis| self.at[axis] + offset[axes[axis]] as isize))
    }

    fn update(&mut self, field: FieldId, value: Bits) {
        self.taken.updates.push((field, value));
    }

    fn act(&mut self, action: usize, values: Vec<Bits>) -> Option<()> {
        self.taken.actions.push((action, values));
        Some(())
    }
}
