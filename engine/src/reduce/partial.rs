//! The parts of a reduction that nodes have, and how they are joined.

use carpet_lang::action::Reducer;
use carpet_lang::{Bits, Ty};
use serde::{Deserialize, Serialize};

/// The value of `2^height` leaves from leaf `first` on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Subtree {
    pub(super) first: usize,
    pub(super) height: u32,
    pub(super) value: Bits,
}

/// Some nodes' part of a reduction: the largest whole subtrees of their leaves, in order.
#[derive(Debug, Serialize, Deserialize)]
pub struct Partial {
    pub(super) reducer: Reducer,
    /// The field's declared type.
    pub(super) ty: Ty,
    pub(super) subtrees: Vec<Subtree>,
}

impl Partial {
    /// Of no cells.
    pub(crate) fn empty(reducer: Reducer, ty: Ty) -> Partial {
        Partial { reducer, ty, subtrees: Vec::new() }
    }

    pub(crate) fn identity(reducer: Reducer, ty: Ty) -> Bits {
        identity(reducer, ty)
    }

    /// Adds the part of other nodes, whose leaves may lie between its own.
    pub fn join(&mut self, other: Partial) {
        let mut all = std::mem::take(&mut self.subtrees);
        all.extend(other.subtrees);
        if is_ordered(self.reducer, self.ty) {
            all.sort_by_key(|it| it.first);
            all.iter().for_each(|it| self.add_subtree(it.first, it.height, it.value));
        } else {
            let join = |a: Subtree, b: Subtree| Subtree {
                value: combine(self.reducer, self.ty, a.value, b.value),
                ..a
            };
            let only = all.drain(..).reduce(join);
            all.extend(only);
            self.subtrees = all;
        }
    }

    /// Adds the `2^height` leaves from leaf `first` on, which come after all that it has.
    pub(crate) fn add_subtree(&mut self, first: usize, height: u32, value: Bits) {
        let mut right = Subtree { first, height, value };
        while let Some(left) = self.subtrees.pop_if(|left| {
            left.height == right.height && left.first ^ right.first == 1 << right.height
        }) {
            let value = combine(self.reducer, self.ty, left.value, right.value);
            right = Subtree { first: left.first, height: left.height + 1, value };
        }
        self.subtrees.push(right);
    }

    /// For a reducer to which the order does not matter: adds values from leaf `first` on.
    pub(crate) fn add_in_any_order(&mut self, first: usize, values: &[Bits]) {
        let all = values.iter().copied().reduce(|a, b| combine(self.reducer, self.ty, a, b));
        all.into_iter().for_each(|value| self.add_subtree(first, 0, value));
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

/// Whether the result depends on the order in which values are joined.
pub(crate) fn is_ordered(reducer: Reducer, ty: Ty) -> bool {
    ty.is_float() && matches!(reducer, Reducer::Sum | Reducer::Product)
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
pub(crate) fn identity(reducer: Reducer, ty: Ty) -> Bits {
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
pub(crate) fn combine(reducer: Reducer, ty: Ty, a: Bits, b: Bits) -> Bits {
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
