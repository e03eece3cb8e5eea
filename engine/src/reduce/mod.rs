//! Reductions whose result does not depend on who computes which cells.
//!
//! Each row is cut into pieces of [`PIECE`] cells. A piece is reduced in 32 interleaved lanes;
//! the pieces, in the order of a plain loop, are the leaves of a
//! binary tree. A node folds the whole subtrees that it owns.

mod extremes;
mod pieces;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use camelot_codegen::Stored;
use carpet_lang::action::{Reducer, Reduction};
use carpet_lang::interpret::{Interpreter, Nowhere};
use carpet_lang::ir::Model;
use carpet_lang::{Bits, FieldId, Ty, World};
use serde::{Deserialize, Serialize};

use crate::geometry::{Area, Lines, PIECE, lines, overlap};
use crate::storage::{Plane, Slab, decode, extreme, ones};

/// The value of `2^height` leaves from leaf `first` on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Subtree {
    first: usize,
    height: u32,
    value: Bits,
}

/// Some nodes' part of a reduction: the largest whole subtrees of their leaves, in order.
#[derive(Debug, Serialize, Deserialize)]
pub struct Partial {
    reducer: Reducer,
    /// The field's declared type.
    ty: Ty,
    subtrees: Vec<Subtree>,
}

/// A field's row, as its planes hold it.
pub(crate) struct Row<'a> {
    pub stored: Stored,
    pub plane: &'a dyn Fn(usize) -> &'a [u8],
}

impl<'a> Row<'a> {
    fn planes(&self) -> Planes<'a> {
        let mut planes = Planes([&[]; 8], self.stored.planes());
        (0..planes.1).for_each(|position| planes.0[position] = (self.plane)(position));
        planes
    }
}

/// The rows of up to eight planes, and how many there are.
struct Planes<'a>([&'a [u8]; 8], usize);

impl<'a> std::ops::Deref for Planes<'a> {
    type Target = [&'a [u8]];

    fn deref(&self) -> &Self::Target {
        &self.0[..self.1]
    }
}

/// A reduction in progress over a node's cells.
pub(crate) struct Accumulator {
    pub reduction: Reduction,
    /// The field's declared type.
    ty: Ty,
    /// The node's cells within the region.
    pub area: Area,
    pieces_per_row: usize,
    rows_per_slice: usize,
    first: usize,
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

impl Accumulator {
    pub fn new(reduction: Reduction, ty: Ty, region: &Area, slab: &Slab) -> Accumulator {
        let area = [0, 1, 2].map(|axis| overlap(&region[axis], &slab.own[axis]));
        let (pieces_per_row, rows_per_slice) =
            ((slab.grid.size[0] as usize).div_ceil(PIECE), slab.grid.size[1] as usize);
        let mut accumulator = Accumulator {
            reduction,
            ty,
            area,
            pieces_per_row,
            rows_per_slice,
            first: 0,
            leaves: vec![],
        };
        if accumulator.area.iter().all(|range| !range.is_empty()) {
            accumulator.first = accumulator.leaf(accumulator.area.clone().map(|range| range.start));
            let last = accumulator.leaf(accumulator.area.clone().map(|range| range.end - 1));
            let nothing = identity(reduction.reducer, ty);
            accumulator.leaves =
                (accumulator.first..=last).map(|_| AtomicU64::new(nothing)).collect();
        } else {
            accumulator.area = Area::default();
        }
        accumulator
    }

    fn leaf(&self, [x, row, slice]: [isize; 3]) -> usize {
        (slice as usize * self.rows_per_slice + row as usize) * self.pieces_per_row
            + x as usize / PIECE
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
        let [first, last] = [xs.start, xs.end - 1].map(|x| self.leaf([x, row, slice]) - self.first);
        let (leaves, reducer) = (&self.leaves[first..=last], self.reduction.reducer);
        let (cells, head) = (
            (xs.start - origin) as usize..(xs.end - origin) as usize,
            PIECE - xs.start as usize % PIECE,
        );
        // Cells outside the domain hold 0, which these do not notice.
        let is_blind =
            matches!(reducer, Reducer::Sum | Reducer::Count | Reducer::BitOr | Reducer::BitXor);
        let pieces = (cells.start + head..).step_by(PIECE);
        let pieces =
            pieces.map(|end| end.saturating_sub(PIECE).max(cells.start)..end.min(cells.end));
        match (values.stored, if is_blind { None } else { outside }) {
            _ if is_float_extreme(reducer, self.ty) => {
                let (values, outside) = ((values.plane)(0), outside.map(|it| (it.plane)(0)));
                for (leaf, piece) in leaves.iter().zip(pieces) {
                    let bytes = piece.start * self.ty.bytes()..piece.end * self.ty.bytes();
                    let cells = (&values[bytes], outside.map(|it| &it[piece]));
                    leaf.store(extremes::extreme(reducer, self.ty, [cells].into_iter()), Relaxed);
                }
            }
            (Stored::Plain(ty), None) if reducer != Reducer::Cells => {
                pieces::reduce(
                    reducer,
                    ty,
                    &(values.plane)(0)[cells.start * ty.bytes()..cells.end * ty.bytes()],
                    head,
                    leaves,
                );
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
        if !ty.is_float() || !matches!(reducer, Reducer::Sum | Reducer::Product) {
            let values = self.leaves.iter().map(|leaf| leaf.load(Relaxed));
            return self.partial_in_any_order(values);
        }
        let mut values: Vec<_> = self.leaves.iter().map(|leaf| leaf.load(Relaxed)).collect();
        let (mut subtrees, mut rest, mut first) = (Vec::new(), &mut values[..], self.first);
        while !rest.is_empty() {
            let height = first.trailing_zeros().min(rest.len().ilog2());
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
        let subtree = |value| Subtree { first: self.first, height: 0, value };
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
        let (reducer, ty, [xs, rows, own]) = (self.reduction.reducer, self.ty, &self.area);
        let plane = |field: FieldId| &slab.fields[field].planes[0];
        let (values, outside) = (plane(self.reduction.field), mask.map(plane));
        let (first, rows_per_slice) =
            (slab.held.each_ref().map(|it| it.start), self.rows_per_slice);
        let cells = (xs.start - first[0]) as usize..(xs.end - first[0]) as usize;
        let lines = lines(&[0..0, rows.clone(), overlap(own, slices)]);
        let rows =
            PlaneRows { lines, first_slice: first[2], rows_per_slice, cells, values, outside };
        extremes::extreme(reducer, ty, rows)
    }
}

/// Some cells of some rows of a plane, with those of the mask.
#[derive(Clone)]
struct PlaneRows<'a> {
    lines: Lines,
    first_slice: isize,
    rows_per_slice: usize,
    cells: Range<usize>,
    values: &'a Plane,
    outside: Option<&'a Plane>,
}

impl<'a> Iterator for PlaneRows<'a> {
    type Item = extremes::Cells<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<extremes::Cells<'a>> {
        let (row, slice) = self.lines.next()?;
        let (row, slice) = (row as usize, (slice - self.first_slice) as usize);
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

fn is_float_extreme(reducer: Reducer, ty: Ty) -> bool {
    ty.is_float() && matches!(reducer, Reducer::Min | Reducer::Max)
}

/// Joins neighbours, level by level, until the first holds all. The length is a power of two.
fn fold(values: &mut [Bits], join: impl Fn(Bits, Bits) -> Bits) {
    for count in (0..values.len().ilog2()).rev().map(|level| 1 << level) {
        (0..count).for_each(|at| values[at] = join(values[2 * at], values[2 * at + 1]));
    }
}

impl Partial {
    /// Adds the part of the nodes that come next.
    pub fn join(&mut self, next: Partial) {
        for mut right in next.subtrees {
            while let Some(left) = self.subtrees.pop_if(|left| {
                left.height == right.height && left.first ^ right.first == 1 << right.height
            }) {
                let value = combine(self.reducer, self.ty, left.value, right.value);
                right = Subtree { first: left.first, height: left.height + 1, value };
            }
            self.subtrees.push(right);
        }
    }

    /// Once every node's part is in.
    pub fn result(&self) -> Bits {
        let total = total(self.reducer, self.ty, &self.subtrees);
        match f64::from_bits(total) {
            _ if !self.reducer.ty(self.ty).is_float() => total,
            value if value.is_nan() => f64::NAN.to_bits(),
            // As in a loop that starts from 0, no sum is -0.
            value if self.reducer == Reducer::Sum => (value + 0.0).to_bits(),
            _ => total,
        }
    }
}

/// Leaves that nobody has change nothing.
fn total(reducer: Reducer, ty: Ty, subtrees: &[Subtree]) -> Bits {
    match subtrees {
        [] => identity(reducer, ty),
        [only] => only.value,
        [first, .., last] => {
            let height = (first.first ^ last.first).ilog2().max(first.height);
            let (left, right) = subtrees.split_at(
                subtrees.partition_point(|each| each.first >> height == first.first >> height),
            );
            combine(reducer, ty, total(reducer, ty, left), total(reducer, ty, right))
        }
    }
}

/// The value that changes no other, to the bit: so for a sum it is -0.
fn identity(reducer: Reducer, ty: Ty) -> Bits {
    let result = reducer.ty(ty);
    let extreme = |value: f64| if ty == Ty::U64 { ty.of_f64(value) } else { result.of_f64(value) };
    match reducer {
        Reducer::Min => extreme(f64::INFINITY),
        Reducer::Max => extreme(f64::NEG_INFINITY),
        Reducer::BitAnd => !0,
        Reducer::Product => result.of_f64(1.0),
        _ => result.of_f64(-0.0),
    }
}

#[inline(always)]
fn combine(reducer: Reducer, ty: Ty, a: Bits, b: Bits) -> Bits {
    let (x, y) = (f64::from_bits(a), f64::from_bits(b));
    let is_less = || match ty {
        Ty::F32 | Ty::F64 => x.total_cmp(&y).is_lt(),
        Ty::U64 => a < b,
        _ => (a as i64) < b as i64,
    };
    match reducer {
        Reducer::Sum if ty.is_float() => (x + y).to_bits(),
        Reducer::Product if ty.is_float() => (x * y).to_bits(),
        Reducer::Sum | Reducer::Count | Reducer::Cells => a.wrapping_add(b),
        Reducer::Product => a.wrapping_mul(b),
        Reducer::Min | Reducer::Max => [b, a][usize::from(is_less() == (reducer == Reducer::Min))],
        Reducer::BitAnd => a & b,
        Reducer::BitOr => a | b,
        Reducer::BitXor => a ^ b,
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
    pieces::reduce(reducer, ty, bytes, PIECE, &leaf);
    leaf[0].load(Relaxed)
}
