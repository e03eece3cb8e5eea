//! One node's part of the grid. Each plane is stored apart, row after row, with no padding.

use std::ops::Range;

use camelot_codegen::Stored;
use carpet_lang::Ty;

use super::Memory;
use super::cells::{copy_cells, decode, encode};
use crate::error::Result;
use crate::geometry::{Area, Grid, PIECE, overlap};

/// Cells are converted this many at a time.
const BATCH: usize = 1 << 16;

pub struct Slab {
    pub grid: Grid,
    /// The cells that this node computes.
    pub own: Area,
    /// Those with the halo: copies of other nodes' cells on either side.
    pub held: Area,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub stored: Stored,
    pub planes: Vec<Plane>,
}

pub struct Plane {
    pub cell_bits: usize,
    pub row_bytes: usize,
    pub current: Memory,
    /// Where a sweep writes, if it writes this plane. It then holds the sweep's input.
    pub spare: Option<Memory>,
}

impl Slab {
    pub fn new(grid: Grid, part: Range<isize>) -> Slab {
        Slab { grid, own: grid.slab(part.clone()), held: grid.slab(part), fields: Vec::new() }
    }

    /// Adds a field of zeros.
    pub fn add_field(&mut self, stored: Stored) -> Result<()> {
        let row_bytes = match stored {
            Stored::Plain(ty) => self.held[0].len() * ty.bytes(),
            Stored::Digits { .. } => self.held[0].len().div_ceil(64) * 8,
        };
        let (length, earlier) =
            (row_bytes * self.held[1].len() * self.held[2].len(), self.planes().count());
        let planes = (0..stored.planes()).map(|plane| {
            let current = Memory::new(length, 2 * (earlier + plane))?;
            Ok(Plane { cell_bits: stored.cell_bits(), row_bytes, current, spare: None })
        });
        self.fields.push(Field { stored, planes: planes.collect::<Result<_>>()? });
        Ok(())
    }

    /// Moves to another part of the grid, where it keeps the cells that it has. Puts the fields
    /// into other forms, with a halo of this depth. One field at a time exists twice.
    pub fn reform(&mut self, part: Range<isize>, storage: &[Stored], halo: usize) -> Result<()> {
        let cut = self.grid.cut;
        // Words of bits must start at the same cells on every node.
        let room = if cut == 0 { halo.next_multiple_of(PIECE) } else { halo };
        let held =
            self.grid.slab(self.grid.grow(cut, &part, if part.is_empty() { 0 } else { room }));
        let cells = self.grid.cells(&overlap(&part, &self.own[cut]));
        let mut old = Slab {
            held: std::mem::replace(&mut self.held, held),
            own: std::mem::replace(&mut self.own, self.grid.slab(part)),
            fields: vec![],
            ..*self
        };
        for (field, &stored) in std::mem::take(&mut self.fields).into_iter().zip(storage) {
            if field.stored == stored && (&old.own, &old.held) == (&self.own, &self.held) {
                self.fields.push(field);
                continue;
            }
            let ty = match (field.stored, stored) {
                (Stored::Plain(ty), _) | (_, Stored::Plain(ty)) => ty,
                _ => Ty::I16,
            };
            old.fields = vec![field];
            self.add_field(stored)?;
            for first in cells.clone().step_by(BATCH) {
                let values = old.read(0, first..cells.end.min(first + BATCH), ty);
                self.write(self.fields.len() - 1, first, &values, ty);
            }
        }
        Ok(())
    }

    pub fn add_spares(&mut self, is_written: impl Fn(usize) -> bool) -> Result<()> {
        let planes =
            self.fields.iter_mut().enumerate().flat_map(|(index, field)| {
                field.planes.iter_mut().map(move |plane| (index, plane))
            });
        for (colour, (_, plane)) in planes.enumerate().filter(|(_, (field, _))| is_written(*field))
        {
            let mut spare = Memory::new(plane.current.len(), 2 * colour + 1)?;
            spare.copy_from_slice(&plane.current);
            plane.spare = Some(spare);
        }
        Ok(())
    }

    pub fn planes(&self) -> impl Iterator<Item = &Plane> {
        self.fields.iter().flat_map(|field| &field.planes)
    }

    pub fn planes_mut(&mut self) -> impl Iterator<Item = &mut Plane> {
        self.fields.iter_mut().flat_map(|field| &mut field.planes)
    }

    /// Makes a sweep's output the current state, or takes that back.
    pub fn swap(&mut self) {
        for plane in self.planes_mut() {
            if let Some(spare) = &mut plane.spare {
                std::mem::swap(&mut plane.current, spare);
            }
        }
    }

    /// Where a coordinate is stored along an axis. One beyond a torus's edge that no halo holds
    /// is the cell that it wraps to.
    #[inline]
    pub fn position(&self, axis: usize, coordinate: isize) -> usize {
        let held = &self.held[axis];
        (if held.contains(&coordinate) {
            coordinate - held.start
        } else {
            coordinate.rem_euclid(self.grid.size[axis])
        }) as usize
    }

    /// The number of a row among those stored.
    #[inline]
    pub fn line(&self, row: isize, slice: isize) -> usize {
        self.position(2, slice) * self.held[1].len() + self.position(1, row)
    }

    /// The node's cells in the order of a plain loop, where they are consecutive.
    pub fn own_cells(&self) -> Range<usize> {
        self.grid.cells(&self.own[self.grid.cut])
    }

    /// The row and slice of each row that has some of these cells, with their xs.
    pub fn rows_of(&self, cells: Range<usize>) -> impl Iterator<Item = ([isize; 2], Range<isize>)> {
        let [width, rows, _] = self.grid.size;
        let cells = cells.start as isize..cells.end as isize;
        (cells.start / width..(cells.end + width - 1) / width).map(move |line| {
            let xs = overlap(&(cells.start - line * width..cells.end - line * width), &(0..width));
            ([line % rows, line / rows], xs)
        })
    }

    /// Each stored row that has some of these own cells, with their positions in it.
    pub fn runs(&self, cells: Range<usize>) -> Vec<(usize, Range<usize>)> {
        let runs = self.rows_of(cells).map(|([row, slice], xs)| {
            let first = self.position(0, xs.start);
            (self.line(row, slice), first..first + xs.len())
        });
        runs.collect()
    }

    pub fn read(&self, field: usize, cells: Range<usize>, ty: Ty) -> Vec<u8> {
        let Field { stored, planes } = &self.fields[field];
        let mut values = vec![0; cells.len() * ty.bytes()];
        let mut rest = &mut values[..];
        for (line, xs) in self.runs(cells) {
            let rows: Vec<_> = planes.iter().map(|plane| plane.row(line)).collect();
            let here;
            (here, rest) = rest.split_at_mut(xs.len() * ty.bytes());
            decode(*stored, &rows, xs, ty, here);
        }
        values
    }

    pub fn write(&mut self, field: usize, first: usize, mut values: &[u8], ty: Ty) {
        let runs = self.runs(first..first + values.len() / ty.bytes());
        let Field { stored, planes } = &mut self.fields[field];
        for (line, xs) in runs {
            let mut rows: Vec<_> = planes.iter_mut().map(|plane| plane.row_mut(line)).collect();
            let here;
            (here, values) = values.split_at(xs.len() * ty.bytes());
            encode(here, ty, *stored, &mut rows, xs.start);
        }
    }
}

impl Plane {
    #[inline]
    pub fn row(&self, line: usize) -> &[u8] {
        &self.current[line * self.row_bytes..][..self.row_bytes]
    }

    /// Gives cells of a row the values that they had before the last sweep.
    pub fn take_back(&mut self, line: usize, cells: Range<usize>) {
        let row = line * self.row_bytes..(line + 1) * self.row_bytes;
        if let Some(spare) = &self.spare {
            copy_cells(
                &mut self.current[row.clone()],
                cells.start,
                &spare[row],
                cells,
                self.cell_bits,
            );
        }
    }

    pub fn row_mut(&mut self, line: usize) -> &mut [u8] {
        &mut self.current[line * self.row_bytes..][..self.row_bytes]
    }
}
