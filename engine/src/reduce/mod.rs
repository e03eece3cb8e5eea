//! Reductions whose result does not depend on who computes which cells.
//!
//! Each row is cut into pieces of [`PIECE`] cells. A piece is reduced in 32 interleaved lanes;
//! the pieces, in the order of a plain loop, are the leaves of a
//! binary tree. A node folds the whole subtrees that it owns.

mod extremes;
mod partial;
mod pieces;
mod rows;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use camelot_codegen::Stored;
use carpet_lang::action::{Reducer, Reduction};
use carpet_lang::interpret::{Interpreter, Nowhere};
use carpet_lang::ir::Model;
use carpet_lang::{Bits, FieldId, Ty, World};

pub use self::partial::Partial;
use self::partial::Subtree;
pub(crate) use self::partial::{combine, identity, is_ordered};
use self::rows::PlaneRows;
pub(crate) use self::rows::Row;
use crate::geometry::{Area, Grid, PIECE, intersection, lines, overlap, runs_within, volume};
use crate::storage::{Slab, decode, extreme, ones};

/// A reduction in progress over a node's cells.
pub(crate) struct Accumulator {
    pub reduction: Reduction,
    /// The field's declared type.
    pub ty: Ty,
    /// The node's cells within the region.
    pub area: Area,
    /// In pieces: the whole grid, and the box that has leaves here.
    all_pieces: Area,
    pieces: Area,
    leaves: Vec<AtomicU64>,
}

/// The cells of a region, in the axes of a tile. They may lie beyond the grid.
pub fn region_area(model: &Model, world: &World, region: usize) -> Area {
    let interpreter = Interpreter::new(model, world, &[], 0);
    model.tile_axes().map(|axis| {
        let [first, last] = [0, 1].map(|end| {
            interpreter.value(&model.regions[region].bounds[axis][end], &Nowhere) as isize
        });
        first - 1..last
    })
}

/// A slab's cells within a region, and the numbers of the pieces from their first to their last.
pub(crate) struct Pieces {
    pub area: Area,
    pub numbers: Range<usize>,
}

impl Pieces {
    pub fn new(region: &Area, (grid, own): (&Grid, &Area)) -> Pieces {
        let area = intersection(region, own);
        if area.iter().any(Range::is_empty) {
            return Pieces { area: Area::default(), numbers: 0..0 };
        }
        let [first, last] = [area.clone().map(|it| it.start), area.clone().map(|it| it.end - 1)]
            .map(|at| piece_of(piece_shape(grid), at));
        Pieces { area, numbers: first..last + 1 }
    }
}

/// The pieces of a row, and the rows of a slice.
fn piece_shape(grid: &Grid) -> [usize; 2] {
    [(grid.size[0] as usize).div_ceil(PIECE), grid.size[1] as usize]
}

fn piece_of([pieces, rows]: [usize; 2], [x, row, slice]: [isize; 3]) -> usize {
    (slice as usize * rows + row as usize) * pieces + x as usize / PIECE
}

impl Accumulator {
    pub fn new(
        reduction: Reduction,
        ty: Ty,
        region: &Area,
        (grid, own): (&Grid, &Area),
    ) -> Accumulator {
        let (area, nothing) =
            (Pieces::new(region, (grid, own)).area, identity(reduction.reducer, ty));
        let in_pieces = |[xs, rows, slices]: Area| {
            let unit = PIECE as isize;
            [xs.start / unit..(xs.end + unit - 1) / unit, rows, slices]
        };
        // Leaves that change nothing fill the gaps between rows, so that subtrees are few and large.
        let mut spanned = area.clone();
        let slowest = area.iter().rposition(|range| range.len() > 1).unwrap_or(0);
        spanned[..slowest].clone_from_slice(&own[..slowest]);
        let (all_pieces, pieces) = (in_pieces(grid.whole()), in_pieces(spanned));
        let leaves = (0..volume(&pieces)).map(|_| AtomicU64::new(nothing)).collect();
        Accumulator { reduction, ty, area, all_pieces, pieces, leaves }
    }

    /// The place among [`Self::leaves`] of a cell's piece.
    fn leaf(&self, [x, row, slice]: [isize; 3]) -> usize {
        let [pieces, rows, slices] = &self.pieces;
        let line = (slice - slices.start) as usize * rows.len() + (row - rows.start) as usize;
        line * pieces.len() + (x as usize / PIECE - pieces.start as usize)
    }

    pub fn start_from(&self, earlier: &Accumulator) {
        self.leaves
            .iter()
            .zip(&earlier.leaves)
            .for_each(|(leaf, earlier)| leaf.store(earlier.load(Relaxed), Relaxed));
    }

    /// Reduces the whole pieces `xs` of one row. Cell `origin` is at the start of the planes.
    pub fn add(
        &self,
        xs: &Range<isize>,
        [row, slice]: [isize; 2],
        origin: isize,
        values: &Row,
        outside: Option<&Row>,
    ) {
        let xs = overlap(xs, &self.area[0]);
        if xs.is_empty() || !self.area[1].contains(&row) || !self.area[2].contains(&slice) {
            return;
        }
        let [first, last] = [xs.start, xs.end - 1].map(|x| self.leaf([x, row, slice]));
        let (leaves, reducer) = (&self.leaves[first..=last], self.reduction.reducer);
        let (cells, head) = (
            (xs.start - origin) as usize..(xs.end - origin) as usize,
            PIECE - xs.start as usize % PIECE,
        );

        let pieces = (cells.start + head..).step_by(PIECE);
        let pieces =
            pieces.map(|end| end.saturating_sub(PIECE).max(cells.start)..end.min(cells.end));
        match (values.stored, if is_blind(reducer) { None } else { outside }) {
            _ if is_float_extreme(reducer, self.ty) => {
                let (values, outside) = ((values.plane)(0), outside.map(|it| (it.plane)(0)));
                for (leaf, piece) in leaves.iter().zip(pieces) {
                    let bytes = piece.start * self.ty.bytes()..piece.end * self.ty.bytes();
                    let cells = (&values[bytes], outside.map(|it| &it[piece]));
                    leaf.store(extremes::extreme(reducer, self.ty, [cells].into_iter()), Relaxed);
                }
            }
            (Stored::Plain(ty), None) if reducer != Reducer::Cells => {
                let bytes = &(values.plane)(0)[cells.start * ty.bytes()..cells.end * ty.bytes()];
                pieces::reduce(reducer, ty, &[(bytes, leaves)], head);
            }
            (_, outside) => {
                for (leaf, piece) in leaves.iter().zip(pieces) {
                    leaf.store(self.piece(piece, values, outside), Relaxed);
                }
            }
        }
    }

    fn piece(&self, cells: Range<usize>, values: &Row, outside: Option<&Row>) -> Bits {
        let reducer = self.reduction.reducer;
        let missing = outside.map_or(0, |outside| plain(Reducer::Count, outside, cells.clone()));
        match (reducer, outside) {
            (Reducer::Cells, _) => cells.len() as u64 - missing,
            (_, Some(outside)) if missing > 0 => {
                let (ty, mut flags, mut all) = (self.ty, [0; PIECE], [0u64; PIECE]);
                let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut all);
                decode(
                    outside.stored,
                    &outside.planes(),
                    cells.clone(),
                    Ty::U8,
                    &mut flags[..cells.len()],
                );
                decode(
                    values.stored,
                    &values.planes(),
                    cells.clone(),
                    ty,
                    &mut bytes[..cells.len() * ty.bytes()],
                );
                let mut kept = 0;
                for at in (0..cells.len()).filter(|&at| flags[at] == 0) {
                    bytes.copy_within(at * ty.bytes()..(at + 1) * ty.bytes(), kept * ty.bytes());
                    kept += 1;
                }
                match kept {
                    0 => identity(reducer, ty),
                    _ => numbers(reducer, ty, &bytes[..kept * ty.bytes()]),
                }
            }
            _ => plain(reducer, values, cells),
        }
    }

    pub fn partial(&self) -> Partial {
        let (reducer, ty) = (self.reduction.reducer, self.ty);
        if !is_ordered(reducer, ty) {
            let values = self.leaves.iter().map(|leaf| leaf.load(Relaxed));
            return self.partial_in_any_order(values);
        }
        let mut values: Vec<_> = self.leaves.iter().map(|leaf| leaf.load(Relaxed)).collect();
        let (mut subtrees, mut rest) = (Vec::new(), &mut values[..]);
        for Range { start: mut first, end } in runs_within(&self.all_pieces, &self.pieces) {
            while first < end {
                let height = first.trailing_zeros().min((end - first).ilog2());
                let whole;
                (whole, rest) = rest.split_at_mut(1 << height);
                // Each gets a loop of its own, in which `combine` has no choice to make.
                match reducer {
                    Reducer::Sum => fold(whole, |a, b| combine(Reducer::Sum, Ty::F64, a, b)),
                    _ => fold(whole, |a, b| combine(Reducer::Product, Ty::F64, a, b)),
                }
                subtrees.push(Subtree { first, height, value: whole[0] });
                first += 1 << height;
            }
        }
        Partial { reducer, ty, subtrees }
    }

    /// For a reducer to which the order does not matter: the part that has these values.
    pub fn partial_in_any_order(&self, values: impl Iterator<Item = Bits>) -> Partial {
        let (reducer, ty) = (self.reduction.reducer, self.ty);
        let value = match (reducer, ty.is_float()) {
            (Reducer::Min, true) => values.reduce(|a, b| combine(Reducer::Min, Ty::F64, a, b)),
            (Reducer::Max, true) => values.reduce(|a, b| combine(Reducer::Max, Ty::F64, a, b)),
            (Reducer::Count, _) => values.reduce(Bits::wrapping_add),
            _ => values.reduce(|a, b| combine(reducer, ty, a, b)),
        };
        let subtree = |value| Subtree { first: 0, height: 0, value };
        let subtrees = if self.leaves.is_empty() { None } else { value.map(subtree) };
        Partial { reducer, ty, subtrees: Vec::from_iter(subtrees) }
    }

    /// The value that changes no other.
    pub fn identity(&self) -> Bits {
        identity(self.reduction.reducer, self.ty)
    }

    pub fn join(&self, a: Bits, b: Bits) -> Bits {
        combine(self.reduction.reducer, self.ty, a, b)
    }

    /// Whether [`Self::extreme_in`] can stand in for its leaves.
    pub fn is_extreme(&self) -> bool {
        is_float_extreme(self.reduction.reducer, self.ty)
    }

    /// The extreme of its cells in these slices of a slab.
    pub fn extreme_in(&self, slab: &Slab, slices: &Range<isize>, mask: Option<FieldId>) -> Bits {
        let area = [self.area[0].clone(), self.area[1].clone(), overlap(&self.area[2], slices)];
        let rows = PlaneRows::new(slab, self.reduction.field, mask, &area);
        extremes::extreme(self.reduction.reducer, self.ty, rows)
    }

    /// Reduces the whole pieces of a box of a slab.
    pub fn add_area(&self, slab: &Slab, area: &Area, mask: Option<FieldId>) {
        let (Reduction { reducer, field, .. }, area) =
            (self.reduction, intersection(area, &self.area));
        if area[0].is_empty() {
            return;
        }
        // Short rows cost more to find than to add, so the usual sums take many at a time.
        if let (Stored::Plain(ty), true) = (slab.fields[field].stored, is_blind(reducer)) {
            let (head, ends) =
                (PIECE - area[0].start as usize % PIECE, [area[0].start, area[0].end - 1]);
            let mut rows = PlaneRows::new(slab, field, None, &area).zip(lines(&area));
            loop {
                let (mut batch, mut count) = ([(&[][..], &[][..]); 16], 0);
                for (slot, ((bytes, _), (row, slice))) in batch.iter_mut().zip(&mut rows) {
                    let [first, last] = ends.map(|x| self.leaf([x, row, slice]));
                    (*slot, count) = ((bytes, &self.leaves[first..=last]), count + 1);
                }
                pieces::reduce(reducer, ty, &batch[..count], head);
                if count < batch.len() {
                    return;
                }
            }
        }
        for (row, slice) in lines(&area) {
            let line = slab.line(row, slice);
            let row_of =
                |field: FieldId| move |plane: usize| slab.fields[field].planes[plane].row(line);
            let (values, outside) =
                (row_of(field), mask.map(|it| (slab.fields[it].stored, row_of(it))));
            let values = Row { stored: slab.fields[field].stored, plane: &values };
            let outside = outside.as_ref().map(|(stored, plane)| Row { stored: *stored, plane });
            self.add(&area[0], [row, slice], slab.held[0].start, &values, outside.as_ref());
        }
    }
}

/// Cells outside the domain hold 0, which these do not notice.
fn is_blind(reducer: Reducer) -> bool {
    matches!(reducer, Reducer::Sum | Reducer::Count | Reducer::BitOr | Reducer::BitXor)
}

fn is_float_extreme(reducer: Reducer, ty: Ty) -> bool {
    ty.is_float() && matches!(reducer, Reducer::Min | Reducer::Max)
}

/// Joins neighbours, level by level, until the first holds all. The length is a power of two.
fn fold(values: &mut [Bits], join: impl Fn(Bits, Bits) -> Bits) {
    for count in (0..values.len().ilog2()).rev().map(|level| 1 << level) {
        (0..count).for_each(|at| values[at] = join(values[2 * at], values[2 * at + 1]));
    }
}

/// Reduces cells that all lie in the domain.
fn plain(reducer: Reducer, row: &Row, cells: Range<usize>) -> Bits {
    match (row.stored, reducer) {
        (Stored::Plain(ty), _) => {
            numbers(reducer, ty, &(row.plane)(0)[cells.start * ty.bytes()..cells.end * ty.bytes()])
        }
        (stored, Reducer::Min | Reducer::Max) => {
            extreme(stored, &row.planes(), cells, reducer == Reducer::Max)
        }
        (_, Reducer::Count) => ones(&row.planes(), cells).into(),
        (Stored::Digits { is_signed: false, .. }, Reducer::Sum) => {
            let planes = row.planes();
            let digits = planes.iter().enumerate();
            digits
                .map(|(position, plane)| u64::from(ones(&[plane], cells.clone())) << position)
                .sum()
        }
        (stored, _) => {
            let mut values = [0i16; PIECE];
            let values = bytemuck::cast_slice_mut(&mut values[..cells.len()]);
            decode(stored, &row.planes(), cells, Ty::I16, values);
            numbers(reducer, Ty::I16, values)
        }
    }
}

/// One piece.
fn numbers(reducer: Reducer, ty: Ty, bytes: &[u8]) -> Bits {
    let leaf = [AtomicU64::new(0)];
    pieces::reduce(reducer, ty, &[(bytes, &leaf)], PIECE);
    leaf[0].load(Relaxed)
}
