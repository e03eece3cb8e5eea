//! The rows of cells that reductions read.

use std::ops::Range;

use camelot_codegen::Stored;
use carpet_lang::FieldId;

use super::extremes;
use crate::geometry::{Area, Lines, lines};
use crate::storage::{Plane, Slab};

/// A field's row, as its planes hold it.
pub(crate) struct Row<'a> {
    pub stored: Stored,
    pub plane: &'a dyn Fn(usize) -> &'a [u8],
}

impl<'a> Row<'a> {
    pub(super) fn planes(&self) -> Planes<'a> {
        let mut planes = Planes([&[]; 8], self.stored.planes());
        (0..planes.1).for_each(|position| planes.0[position] = (self.plane)(position));
        planes
    }
}

/// The rows of up to eight planes, and how many there are.
pub struct Planes<'a>([&'a [u8]; 8], usize);

impl<'a> std::ops::Deref for Planes<'a> {
    type Target = [&'a [u8]];

    fn deref(&self) -> &Self::Target {
        &self.0[..self.1]
    }
}

/// Some cells of some rows of a plane, with those of the mask.
#[derive(Clone)]
pub struct PlaneRows<'a> {
    lines: Lines,
    /// The first row and slice that are stored.
    first: [isize; 2],
    rows_per_slice: usize,
    cells: Range<usize>,
    values: &'a Plane,
    outside: Option<&'a Plane>,
}

impl<'a> PlaneRows<'a> {
    /// For a box of own cells, of a field that has one plane.
    pub fn new(slab: &'a Slab, field: FieldId, mask: Option<FieldId>, area: &Area) -> Self {
        let plane = |field: FieldId| &slab.fields[field].planes[0];
        let first = (area[0].start - slab.held[0].start).max(0) as usize;
        PlaneRows {
            lines: lines(area),
            first: [slab.held[1].start, slab.held[2].start],
            rows_per_slice: slab.held[1].len(),
            cells: first..first + area[0].len(),
            values: plane(field),
            outside: mask.map(plane),
        }
    }
}

impl<'a> Iterator for PlaneRows<'a> {
    type Item = extremes::Cells<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<extremes::Cells<'a>> {
        let (row, slice) = self.lines.next()?;
        let (row, slice) = ((row - self.first[0]) as usize, (slice - self.first[1]) as usize);
        let (bytes, cells) = (self.values.cell_bits / 8, self.cells.clone());
        let values = &self.values.row_in(slice, row, self.rows_per_slice)
            [cells.start * bytes..cells.end * bytes];
        Some(match self.outside {
            Some(outside) => {
                (values, Some(&outside.row_in(slice, row, self.rows_per_slice)[cells]))
            }
            None => (values, None),
        })
    }
}
