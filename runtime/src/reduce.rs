//! Reductions whose result does not depend on who computes which cells.
//!
//! Each row is cut into pieces of [`PIECE`] cells. A piece is reduced in 32 interleaved lanes,
//! which are then folded in halves; the pieces, in the order of a plain loop, are the leaves of a
//! binary tree. A node folds the whole subtrees that it owns.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, cast_slice};
use carpet_lang::action::{Reducer, Reduction};
use carpet_lang::interpret::{Interpreter, Nowhere};
use carpet_lang::ir::Model;
use carpet_lang::{Bits, Stored, Ty, World};
use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use crate::geometry::{Area, PIECE, overlap};
use crate::storage::{Slab, decode, extreme, ones};

const LANES: usize = 32;

/// The value of `2^height` leaves from leaf `first` on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Subtree {
    first: usize,
    height: u32,
    value: Bits,
}

/// A field's row, as its planes hold it.
pub struct Row<'a> {
    stored: Stored,
    planes: [&'a [u8]; 8],
}

impl<'a> Row<'a> {
    #[inline]
    pub fn new(stored: Stored, plane: impl Fn(usize) -> &'a [u8]) -> Row<'a> {
        let planes = std::array::from_fn(|at| if at < stored.planes() { plane(at) } else { &[] });
        Row { stored, planes }
    }

    fn planes(&self) -> &[&'a [u8]] {
        &self.planes[..self.stored.planes()]
    }
}

/// A reduction in progress over a node's cells.
pub struct Tally {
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

impl Tally {
    pub fn new(reduction: Reduction, ty: Ty, region: &Area, slab: &Slab) -> Tally {
        let area = [0, 1, 2].map(|axis| overlap(&region[axis], &slab.own[axis]));
        let (pieces_per_row, rows_per_slice) =
            ((slab.grid.size[0] as usize).div_ceil(PIECE), slab.grid.size[1] as usize);
        let mut tally =
            Tally { reduction, ty, area, pieces_per_row, rows_per_slice, first: 0, leaves: vec![] };
        if tally.area.iter().all(|range| !range.is_empty()) {
            tally.first = tally.leaf(tally.area.clone().map(|range| range.start));
            let last = tally.leaf(tally.area.clone().map(|range| range.end - 1));
            let nothing = identity(reduction.reducer, ty);
            tally.leaves = (tally.first..=last).map(|_| AtomicU64::new(nothing)).collect();
        } else {
            tally.area = Area::default();
        }
        tally
    }

    fn leaf(&self, [x, row, slice]: [isize; 3]) -> usize {
        (slice as usize * self.rows_per_slice + row as usize) * self.pieces_per_row
            + x as usize / PIECE
    }

    pub fn start_from(&self, earlier: &Tally) {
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
        let leaves = &self.leaves[self.leaf([xs.start, row, slice]) - self.first..];
        for (leaf, start) in
            leaves.iter().zip((xs.start / PIECE as isize * PIECE as isize..xs.end).step_by(PIECE))
        {
            let piece = overlap(&(start..start + PIECE as isize), &xs);
            let cells = (piece.start - origin) as usize..(piece.end - origin) as usize;
            leaf.store(self.piece(cells, values, outside), Relaxed);
        }
    }

    fn piece(&self, cells: Range<usize>, values: &Row, outside: Option<&Row>) -> Bits {
        let reducer = self.reduction.reducer;
        // Cells outside the domain hold 0, which these do not notice.
        let is_blind =
            matches!(reducer, Reducer::Sum | Reducer::Count | Reducer::BitOr | Reducer::BitXor);
        let missing = outside
            .filter(|_| !is_blind)
            .map_or(0, |outside| plain(Reducer::Count, outside, cells.clone()));
        match (reducer, outside) {
            (Reducer::Cells, _) => cells.len() as u64 - missing,
            (_, Some(outside)) if missing > 0 => {
                let (ty, mut flags, mut all) = (self.ty, [0; PIECE], [0u64; PIECE]);
                let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut all);
                decode(
                    outside.stored,
                    outside.planes(),
                    cells.clone(),
                    Ty::U8,
                    &mut flags[..cells.len()],
                );
                decode(
                    values.stored,
                    values.planes(),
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
                    _ => plain(reducer, &Row::new(Stored::Plain(ty), |_| bytes), 0..kept),
                }
            }
            _ => plain(reducer, values, cells),
        }
    }

    /// The largest whole subtrees of this node's leaves, in order.
    pub fn subtrees(&self) -> Vec<Subtree> {
        let mut values: Vec<_> = self.leaves.iter().map(|leaf| leaf.load(Relaxed)).collect();
        let (mut subtrees, mut rest, mut first) = (Vec::new(), &mut values[..], self.first);
        while !rest.is_empty() {
            let height = first.trailing_zeros().min(rest.len().ilog2());
            let whole;
            (whole, rest) = rest.split_at_mut(1 << height);
            for count in (0..height).rev().map(|level| 1 << level) {
                (0..count).for_each(|at| {
                    whole[at] =
                        combine(self.reduction.reducer, self.ty, whole[2 * at], whole[2 * at + 1])
                });
            }
            subtrees.push(Subtree { first, height, value: whole[0] });
            first += 1 << height;
        }
        subtrees
    }
}

/// The result, from the subtrees of all nodes in order.
pub fn result(reducer: Reducer, ty: Ty, subtrees: &[Subtree]) -> Bits {
    let total = total(reducer, ty, subtrees);
    match f64::from_bits(total) {
        _ if !reducer.ty(ty).is_float() => total,
        value if value.is_nan() => f64::NAN.to_bits(),
        // As in a loop that starts from 0, no sum is -0.
        value if reducer == Reducer::Sum => (value + 0.0).to_bits(),
        _ => total,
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

#[inline]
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
            numbers(reducer, ty, &row.planes()[0][cells.start * ty.bytes()..cells.end * ty.bytes()])
        }
        (stored, Reducer::Min | Reducer::Max) => {
            extreme(stored, row.planes(), cells, reducer == Reducer::Max)
        }
        (_, Reducer::Count) => ones(row.planes(), cells).into(),
        (Stored::Digits { is_signed: false, .. }, Reducer::Sum) => {
            let digits = row.planes().iter().enumerate();
            digits
                .map(|(position, plane)| u64::from(ones(&[plane], cells.clone())) << position)
                .sum()
        }
        (stored, _) => {
            let mut values = [0i16; PIECE];
            let values = bytemuck::cast_slice_mut(&mut values[..cells.len()]);
            decode(stored, row.planes(), cells, Ty::I16, values);
            numbers(reducer, Ty::I16, values)
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn numbers(reducer: Reducer, ty: Ty, bytes: &[u8]) -> Bits {
    macro_rules! real {
        ($real:ident, $whole:ident) => {{
            let values: &[$real] = cast_slice(bytes);
            // Integers in the order of the floats, with -0 below +0. It is its own inverse.
            let key = |bits: $whole| bits ^ (bits >> ($whole::BITS - 1) & $whole::MAX);
            let keys = |nan: $real| {
                values
                    .iter()
                    .map(move |&x| key(if x.is_nan() { nan } else { x }.to_bits() as $whole))
            };
            let back = |found: $whole| f64::from($real::from_bits(key(found) as _)).to_bits();
            match reducer {
                Reducer::Sum => in_lanes(values, -0.0, |a, b| a + b),
                Reducer::Product => in_lanes(values, 1.0, |a, b| a * b),
                Reducer::Min => back(keys($real::INFINITY).fold($whole::MAX, Ord::min)),
                Reducer::Max => back(keys($real::NEG_INFINITY).fold($whole::MIN, Ord::max)),
                _ => values.iter().map(|&x| u32::from(x != 0.0)).sum::<u32>().into(),
            }
        }};
    }
    macro_rules! whole {
        ($ty:ident, $sum:ident) => {{
            let values = cast_slice::<_, $ty>(bytes).iter().copied();
            match reducer {
                Reducer::Sum => {
                    values.fold(0 as $sum, |sum, x| sum.wrapping_add(x as $sum)) as Bits
                }
                Reducer::Product => {
                    values.fold(1, |product: Bits, x| product.wrapping_mul(x as Bits))
                }
                Reducer::Min => values.fold($ty::MAX, Ord::min) as Bits,
                Reducer::Max => values.fold($ty::MIN, Ord::max) as Bits,
                Reducer::BitAnd => values.fold(!0, |all, x| all & x) as Bits,
                Reducer::BitOr => values.fold(0, |any, x| any | x) as Bits,
                Reducer::BitXor => values.fold(0, |odd, x| odd ^ x) as Bits,
                _ => values.map(|x| u16::from(x != 0)).sum::<u16>().into(),
            }
        }};
    }
    match ty {
        Ty::F32 => real!(f32, i32),
        Ty::F64 => real!(f64, i64),
        Ty::I8 => whole!(i8, i16),
        Ty::U8 | Ty::Bool => whole!(u8, u16),
        Ty::I16 => whole!(i16, i32),
        Ty::U16 => whole!(u16, i32),
        Ty::I32 => whole!(i32, i64),
        Ty::U32 => whole!(u32, i64),
        Ty::I64 => whole!(i64, i64),
        Ty::U64 => whole!(u64, u64),
    }
}

#[inline(always)]
fn in_lanes<T: Pod + Into<f64>>(
    values: &[T],
    nothing: f64,
    join: impl Fn(f64, f64) -> f64,
) -> Bits {
    let mut lanes = [nothing; LANES];
    let (whole, rest) = values.as_chunks::<LANES>();
    for chunk in whole {
        lanes = std::array::from_fn(|lane| join(lanes[lane], chunk[lane].into()));
    }
    if !rest.is_empty() {
        let mut last = [nothing; LANES];
        last.iter_mut().zip(rest).for_each(|(slot, &value)| *slot = value.into());
        lanes = std::array::from_fn(|lane| join(lanes[lane], last[lane]));
    }
    let lanes: [f64; 16] = std::array::from_fn(|lane| join(lanes[lane], lanes[lane + 16]));
    let lanes: [f64; 8] = std::array::from_fn(|lane| join(lanes[lane], lanes[lane + 8]));
    let lanes: [f64; 4] = std::array::from_fn(|lane| join(lanes[lane], lanes[lane + 4]));
    join(join(lanes[0], lanes[2]), join(lanes[1], lanes[3])).to_bits()
}
