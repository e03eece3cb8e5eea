//! Reduces the pieces of a row, as fast as it can be read.
//!
//! The loops are plain and the helpers always inlined, so that they vectorise for each processor.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::cast_slice;
use carpet_lang::action::Reducer;
use carpet_lang::{Bits, Ty};
use multiversion::multiversion;

use crate::geometry::PIECE;

const LANES: usize = 32;

/// Sets a leaf for each piece of each row of numbers. The first piece of a row has `head` of them.
/// The extremes of floats are not its job.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn reduce(reducer: Reducer, ty: Ty, rows: &[(&[u8], &[AtomicU64])], head: usize) {
    macro_rules! each_piece {
        ($ty:ty, $piece:ident => $value:expr) => {{
            for &(bytes, leaves) in rows {
                let (mut rest, mut length) = (cast_slice::<_, $ty>(bytes), head);
                for leaf in leaves {
                    let $piece;
                    ($piece, rest) = rest.split_at(length.min(rest.len()));
                    leaf.store($value, Relaxed);
                    length = PIECE;
                }
            }
        }};
    }
    macro_rules! fold {
        ($ty:ty, $nothing:expr, $of:expr, $join:expr, $result:expr) => {
            each_piece!($ty, piece => $result(in_lanes(piece, $nothing, $of, $join)))
        };
    }
    macro_rules! real {
        ($real:ident, $whole:ident) => {{
            match reducer {
                Reducer::Sum => fold!($real, -0.0, f64::from, |a, b| a + b, f64::to_bits),
                Reducer::Product => fold!($real, 1.0, f64::from, |a, b| a * b, f64::to_bits),
                _ => fold!($real, 0, |x| $whole::from(x != 0.0), $whole::wrapping_add, widened),
            }
        }};
    }
    macro_rules! whole {
        ($ty:ident, $sum:ident) => {
            match reducer {
                Reducer::Sum => fold!($ty, 0, $sum::from, $sum::wrapping_add, widened),
                Reducer::Min => fold!($ty, $ty::MAX, |x| x, Ord::min, widened),
                Reducer::Max => fold!($ty, $ty::MIN, |x| x, Ord::max, widened),
                Reducer::Count => fold!($ty, 0, |x| $sum::from(x != 0), $sum::wrapping_add, widened),
                _ => each_piece!($ty, piece => rarely(reducer, piece.iter().copied().map(widened))),
            }
        };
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

fn rarely(reducer: Reducer, values: impl Iterator<Item = Bits>) -> Bits {
    match reducer {
        Reducer::Product => values.fold(1, Bits::wrapping_mul),
        Reducer::BitAnd => values.fold(!0, |all, x| all & x),
        Reducer::BitOr => values.fold(0, |any, x| any | x),
        _ => values.fold(0, |odd, x| odd ^ x),
    }
}

#[inline(always)]
fn widened(value: impl Into<i128>) -> Bits {
    value.into() as Bits
}

/// Lane `l` takes every 32nd value from the `l`-th on. What is left over goes to the last lanes,
/// and the lanes are then folded in halves. Fewer than 32 values are taken in order.
#[inline(always)]
fn in_lanes<T: Copy, A: Copy>(
    values: &[T],
    nothing: A,
    of: impl Fn(T) -> A,
    join: impl Fn(A, A) -> A,
) -> A {
    let ((whole, rest), Some(last)) = (values.as_chunks::<LANES>(), values.last_chunk::<LANES>())
    else {
        return values.iter().fold(nothing, |all, &value| join(all, of(value)));
    };
    let mut lanes = [nothing; LANES];
    for chunk in whole {
        for lane in 0..LANES {
            lanes[lane] = join(lanes[lane], of(chunk[lane]));
        }
    }
    if !rest.is_empty() {
        let first = (LANES - rest.len()) as u32;
        for lane in 0..LANES {
            let joined = join(lanes[lane], of(last[lane]));
            lanes[lane] =
                std::hint::select_unpredictable(lane as u32 >= first, joined, lanes[lane]);
        }
    }
    // Hidden from the optimiser, which would otherwise shape the loops above to suit the end.
    let mut lanes = std::hint::black_box(lanes);
    for half in [16, 8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}
