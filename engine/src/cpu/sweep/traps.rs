//! Kernels only flag the vectors in which a cell faults or prints. The interpreter then runs those
//! cells again, on the tile's rings, to find out what happened.

use std::ops::Range;

use carpet_lang::interpret::{Context, Interpreter};
use carpet_lang::ir::Offset;
use carpet_lang::{Bits, FieldId};

use super::frame::Block;
use super::tile::Tile;
use crate::effects::Turn;
use crate::geometry::{Area, intersection, lines};
use crate::storage::get_cell;
use crate::system::lock;

impl Tile<'_> {
    /// Interprets the tile's own cells among these, for their faults and what they print.
    pub(super) fn search(&mut self, stage: usize, cells: &Range<isize>, [rows, slices]: &Block) {
        let area = [cells.clone(), rows.clone(), slices.clone()];
        self.interpret(stage, &intersection(&area, &self.frame.own));
    }

    pub(super) fn fail(&mut self, stage: usize) {
        (self.stages, self.has_failed) = (stage + 1, true);
    }

    /// After a fault, only cells that come before the first known one still get their turn.
    fn interpret(&mut self, stage: usize, area: &Area) {
        let (sweep, frame) = (self.sweep, self.frame);
        let now = &sweep.stages[stage];
        let body = &sweep.model.routines(sweep.program.is_init)[now.process].body;
        let mut interpreter = Interpreter::new(sweep.model, sweep.world, &now.shared, now.step);
        for (row, slice) in lines(area) {
            for x in area[0].clone() {
                let at = [x, row, slice];
                let cell =
                    sweep.slab.grid.index([0, 1, 2].map(|axis| frame.origin[axis] + at[axis]));
                let turn = Turn { step: now.step, process: now.process, cell };
                let is_searching = self.has_failed && stage + 1 == self.stages;
                if is_searching && lock(&sweep.outcome).report.has_fault_by(turn) {
                    return;
                }
                let mut cell = Cell { tile: self, stage, at, actions: Vec::new() };
                let fault = interpreter.run(body, &mut cell).err();
                let (actions, has_faulted) = (cell.actions, fault.is_some());
                if has_faulted || !actions.is_empty() {
                    lock(&sweep.outcome).report.add(turn, actions, fault);
                }
                if has_faulted {
                    self.fail(stage);
                }
            }
        }
    }
}

struct Cell<'a, 't> {
    tile: &'a Tile<'t>,
    stage: usize,
    at: [isize; 3],
    actions: Vec<(usize, Vec<Bits>)>,
}

impl Context for Cell<'_, '_> {
    fn coordinates(&self) -> [i32; 3] {
        // The order of the axes is its own inverse.
        let Tile { sweep, frame, .. } = self.tile;
        sweep.model.tile_axes().map(|axis| frame.real(sweep, axis, self.at[axis]) as i32 + 1)
    }

    fn read(&self, field: FieldId, offset: Offset) -> Bits {
        let Tile { sweep, rings, first_planes, .. } = self.tile;
        let axes = sweep.model.tile_axes();
        let [x, row, slice] = [0, 1, 2].map(|axis| self.at[axis] + offset[axes[axis]] as isize);
        let plane = |position: usize| {
            let plane = first_planes[field] + position;
            let ring = rings.planes[plane].as_ref().expect("the stencil has what a routine reads");
            rings.row(ring, rings.table(self.stage, plane), row, slice)
        };
        get_cell(
            sweep.program.storage[field],
            plane,
            (x + rings.padding as isize) as usize,
            sweep.model.field_type(field),
        )
    }

    fn act(&mut self, action: usize, values: Vec<Bits>) -> Option<()> {
        self.actions.push((action, values));
        Some(())
    }
}
