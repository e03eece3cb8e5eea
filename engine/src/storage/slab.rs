//! One node's box of the grid. Each plane is stored apart.

use std::ops::Range;

use camelot_codegen::Stored;
use carpet_lang::{FieldId, Ty};

use super::cells::{decode, encode};
use super::{Memory, Plane};
use crate::error::Result;
use crate::geometry::{Area, Grid, PIECE, batches, intersection, lines, volume};

/// Cells are converted this many at a time.
const BATCH: usize = 1 << 16;

pub struct Slab {
    pub grid: Grid,
    /// The cells that this node computes.
    pub own: Area,
    /// The own cells with the halo: copies of other nodes' cells around them.
    pub held: Area,
    pub(crate) fields: Vec<Field>,
}

pub struct Field {
    pub stored: Stored,
    pub planes: Vec<Plane>,
}

impl Slab {
    /// Zeros of these types, without a halo. Memory that is never written costs nothing.
    pub fn zeros(grid: Grid, own: Area, types: impl Iterator<Item = Ty>) -> Result<Slab> {
        let mut slab = Slab { grid, held: own.clone(), own, fields: Vec::new() };
        for ty in types {
            slab.add_field(Stored::Plain(ty))?;
        }
        Ok(slab)
    }

    /// Zeros in the same box and the same forms.
    pub(crate) fn zeros_like(&self) -> Result<Slab> {
        let mut slab =
            Slab { own: self.own.clone(), held: self.held.clone(), fields: vec![], ..*self };
        self.fields.iter().try_for_each(|field| slab.add_field(field.stored))?;
        Ok(slab)
    }

    /// Adds a field of zeros.
    fn add_field(&mut self, stored: Stored) -> Result<()> {
        let row_bytes = match stored {
            Stored::Plain(ty) => self.held[0].len() * ty.bytes(),
            Stored::Digits { .. } => self.held[0].len().div_ceil(64) * 8,
        };
        let (length, earlier) =
            (row_bytes * self.held[1].len() * self.held[2].len(), self.planes().count());
        let planes = (0..stored.planes()).map(|plane| {
            let current = Memory::new(length, 2 * (earlier + plane))?;
            Ok(Plane {
                cell_bits: stored.cell_bits(),
                row_bytes,
                current,
                spare: None,
                padded: None,
            })
        });
        self.fields.push(Field { stored, planes: planes.collect::<Result<_>>()? });
        Ok(())
    }

    /// Moves to another part of the grid, where it keeps the cells that it has. Puts the fields
    /// into other forms, with a halo of this depth. One field at a time exists twice.
    pub fn reform(&mut self, own: Area, storage: &[Stored], mut halo: [usize; 3]) -> Result<()> {
        // Words of bits must start at the same cells on every node.
        halo[0] = halo[0].next_multiple_of(if self.grid.cut == 0 { PIECE } else { 64 });
        let held = self.grid.with_halo(&own, halo);
        let kept = intersection(&own, &self.own);
        let mut old = Slab {
            held: std::mem::replace(&mut self.held, held),
            own: std::mem::replace(&mut self.own, own),
            fields: vec![],
            ..*self
        };
        for (field, &stored) in std::mem::take(&mut self.fields).into_iter().zip(storage) {
            if field.stored == stored && (&old.own, &old.held) == (&self.own, &self.held) {
                self.fields.push(field);
                continue;
            }
            let ty = common_type(field.stored, stored);
            old.fields = vec![field];
            self.add_field(stored)?;
            for area in batches(&kept, BATCH) {
                let values = old.read(FieldId::new(0), &area, ty);
                self.write(FieldId::new(self.fields.len() - 1), &area, &values, ty);
            }
        }
        Ok(())
    }

    pub(crate) fn add_spares(&mut self, is_written: impl Fn(FieldId) -> bool) -> Result<()> {
        let planes = FieldId::enumerate(&mut self.fields)
            .flat_map(|(index, field)| field.planes.iter_mut().map(move |plane| (index, plane)));
        for (colour, (_, plane)) in planes.enumerate().filter(|(_, (field, _))| is_written(*field))
        {
            let mut spare = Memory::new(plane.current.len(), 2 * colour + 1)?;
            spare.copy_from_slice(&plane.current);
            plane.spare = Some(spare);
        }
        Ok(())
    }

    pub(crate) fn planes(&self) -> impl Iterator<Item = &Plane> {
        self.fields.iter().flat_map(|field| &field.planes)
    }

    pub(crate) fn planes_mut(&mut self) -> impl Iterator<Item = &mut Plane> {
        self.fields.iter_mut().flat_map(|field| &mut field.planes)
    }

    /// Makes a sweep's output the current state, or takes that back.
    pub(crate) fn swap(&mut self) {
        for plane in self.planes_mut() {
            if let Some(spare) = &mut plane.spare {
                std::mem::swap(&mut plane.current, spare);
            }
        }
    }

    /// Where a coordinate is stored along an axis. One beyond a torus's edge that no halo holds
    /// is the cell that it wraps to.
    #[inline]
    pub(crate) fn position(&self, axis: usize, coordinate: isize) -> usize {
        let held = &self.held[axis];
        (if held.contains(&coordinate) {
            coordinate - held.start
        } else {
            coordinate.rem_euclid(self.grid.size[axis])
        }) as usize
    }

    /// The number of a row among those stored.
    #[inline]
    pub(crate) fn line(&self, row: isize, slice: isize) -> usize {
        self.position(2, slice) * self.held[1].len() + self.position(1, row)
    }

    /// Each stored row of a box, with the positions of the box's cells in it.
    pub(crate) fn runs(&self, area: &Area) -> Vec<(usize, Range<usize>)> {
        if volume(area) == 0 {
            return Vec::new();
        }
        let first = self.position(0, area[0].start);
        let cells = first..first + area[0].len();
        lines(area).map(|(row, slice)| (self.line(row, slice), cells.clone())).collect()
    }

    pub fn read(&self, field: FieldId, area: &Area, ty: Ty) -> Vec<u8> {
        let mut values = vec![0; volume(area) * ty.bytes()];
        self.read_into(field, area, ty, &mut values);
        values
    }

    pub(crate) fn read_into(&self, field: FieldId, area: &Area, ty: Ty, mut values: &mut [u8]) {
        let Field { stored, planes } = &self.fields[field];
        let mut rows = Vec::new();
        for (line, xs) in self.runs(area) {
            rows.clear();
            rows.extend(planes.iter().map(|plane| plane.row(line)));
            let here;
            (here, values) = values.split_at_mut(xs.len() * ty.bytes());
            decode(*stored, &rows, xs, ty, here);
        }
    }

    /// The cells of a box within one row, if they are stored as `ty`.
    pub(crate) fn plain_row(&self, field: FieldId, row: &Area, ty: Ty) -> Option<&[u8]> {
        let Field { stored, planes } = &self.fields[field];
        let (line, first) = (self.line(row[1].start, row[2].start), self.position(0, row[0].start));
        (*stored == Stored::Plain(ty))
            .then(|| &planes[0].row(line)[first * ty.bytes()..][..row[0].len() * ty.bytes()])
    }

    pub fn write(&mut self, field: FieldId, area: &Area, mut values: &[u8], ty: Ty) {
        let runs = self.runs(area);
        let Field { stored, planes } = &mut self.fields[field];
        for (line, xs) in runs {
            let here;
            (here, values) = values.split_at(xs.len() * ty.bytes());
            let write = |rows: &mut [&mut [u8]]| encode(here, ty, *stored, rows, xs.start);
            match &mut planes[..] {
                [plane] => write(&mut [plane.row_mut(line)]),
                all => {
                    write(&mut all.iter_mut().map(|plane| plane.row_mut(line)).collect::<Vec<_>>())
                }
            }
        }
    }

    /// Frees the planes that only a sweep and its rewinding need.
    pub(crate) fn drop_spares(&mut self) {
        self.planes_mut().for_each(|plane| plane.spare = None);
    }
}

/// A type through which values pass from one stored form of a field to another.
pub(super) fn common_type(from: Stored, to: Stored) -> Ty {
    match (from, to) {
        (Stored::Plain(ty), _) | (_, Stored::Plain(ty)) => ty,
        _ => Ty::I16,
    }
}
