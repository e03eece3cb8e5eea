//! Finds the extremes of what a dense kernel writes, while the values are in registers.
//!
//! A row's last vector has lanes beyond the row's end. So what that one adds is set aside when the
//! row is done, and only its real lanes count in the end. No vector needs a mask.

use carpet_lang::Op;

use super::{Registers, Selector};
use crate::cpu::vector::{Accumulator, Stmt, Type, Value};
use crate::graph::PlaneId;
use crate::program::Extreme;

impl Selector<'_> {
    pub(super) fn declare_extremes(&mut self) {
        for (slot, extreme) in self.function.extremes.clone().into_iter().enumerate() {
            let ty = Type::Vector(self.shape.model.field_type(extreme.field));
            for part in 0..self.count(ty) {
                let [so_far, before, at_ends] = [(); 3].map(|()| self.fresh(ty));
                let after_row = self.apart(|this| {
                    let next = this.better(extreme, so_far, at_ends);
                    this.push(Stmt::Assign { target: at_ends, next });
                    this.push(Stmt::Assign { target: so_far, next: before });
                });
                self.function.after_row.extend(after_row);
                self.function.accumulators.push(Accumulator {
                    slot,
                    part,
                    so_far,
                    before,
                    at_ends,
                });
            }
        }
    }

    /// `values` are those of the rule's stores.
    pub(super) fn accumulate_extremes(&mut self, values: &[Registers]) {
        for Accumulator { slot, part, so_far, before, .. } in self.function.accumulators.clone() {
            let extreme = self.function.extremes[slot];
            self.push(Stmt::Assign { target: before, next: so_far });
            let stores = self.rule.stores.iter().zip(values);
            let written = stores.filter(|(store, _)| store.plane == PlaneId::of(extreme.field));
            let next =
                written.fold(so_far, |all, (_, value)| self.better(extreme, value[part], all));
            self.push(Stmt::Assign { target: so_far, next });
        }
    }

    /// It is `best` where `value` is NaN.
    fn better(&mut self, extreme: Extreme, value: Value, best: Value) -> Value {
        let op = if extreme.is_greatest { Op::Max } else { Op::Min };
        self.arithmetic(op, vec![vec![value], vec![best]])[0]
    }
}
