//! Has the interpreter look into flagged vectors, on the tile's rings.

use std::ops::Range;

use camelot_codegen::StepInputs;
use carpet_lang::{Bits, FieldId};

use super::frame::Block;
use super::sweep::Sweep;
use super::tile::Tile;
use crate::cpu::traps::Search;
use crate::geometry::{intersection, shifted};
use crate::stages::Stage;
use crate::storage::get_cell;

impl Tile<'_> {
    /// Interprets the tile's own cells among these, for their faults and what they print.
    pub(super) fn search(&mut self, stage: usize, cells: &Range<isize>, [rows, slices]: &Block) {
        let Sweep { model, world, program, slab, report, .. } = *self.sweep;
        let Stage { step, process, ref shared, .. } = self.sweep.stages[stage];
        let origin = self.frame.origin;
        let search = Search {
            inputs: StepInputs { model, world, shared, step, moving: &[] },
            is_init: program.is_init,
            process,
            grid: &slab.grid,
            report,
            read: &|field, at| self.input(stage, field, [0, 1, 2].map(|it| at[it] - origin[it])),
        };
        let area = intersection(&[cells.clone(), rows.clone(), slices.clone()], &self.frame.own);
        if search.run(&shifted(&area, origin), self.has_failed && stage + 1 == self.stages) {
            self.fail(stage);
        }
    }

    pub(super) fn fail(&mut self, stage: usize) {
        (self.stages, self.has_failed) = (stage + 1, true);
    }

    fn input(&self, stage: usize, field: FieldId, [x, row, slice]: [isize; 3]) -> Bits {
        let Tile { sweep, rings, first_planes, .. } = self;
        let plane = |position: usize| {
            let plane = first_planes[field] + position;
            let ring = rings.planes[plane].as_ref().expect("the stencil has what a routine reads");
            rings.row(ring, rings.table(stage, plane), row, slice)
        };
        let x = (x + rings.padding as isize) as usize;
        get_cell(sweep.program.storage[field], plane, x, sweep.model.field_type(field))
    }
}
