//! Finds the extremes of what a dense kernel writes, while the values are in registers.
//!
//! A row's last vector has lanes beyond the row's end. So what that one adds is set aside when the
//! row is done, and only its real lanes count in the end. No vector needs a mask.

use carpet_lang::Op;

use super::{Registers, Scope, Selector};
use crate::cpu::vector::{Accumulator, Stmt};
use crate::graph::PlaneId;

impl Selector<'_> {
    /// `values` are those of the rule's stores.
    pub(super) fn accumulate_extremes(&mut self, values: &[Registers]) {
        for (slot, extreme) in self.function.extremes.clone().into_iter().enumerate() {
            let op = if extreme.is_greatest { Op::Max } else { Op::Min };
            let stores = self.rule.stores.iter().zip(values);
            let written: Vec<_> = stores
                .filter(|it| it.0.plane == PlaneId::of(extreme.field))
                .map(|it| it.1)
                .collect();
            for (part, register) in written[0].iter().enumerate() {
                let [so_far, before, at_ends] = [(); 3].map(|()| self.fresh(register.ty));
                self.push(Stmt::Advance { window: before, next: so_far });
                // The second operand is the result if the first is NaN.
                let next = written.iter().fold(so_far, |all, registers| {
                    self.arithmetic(op, vec![vec![registers[part]], vec![all]])[0]
                });
                self.push(Stmt::Advance { window: so_far, next });

                self.scopes.push(Scope::default());
                let next = self.arithmetic(op, vec![vec![so_far], vec![at_ends]])[0];
                self.push(Stmt::Advance { window: at_ends, next });
                self.push(Stmt::Advance { window: so_far, next: before });
                self.function
                    .after_row
                    .extend(self.scopes.pop().into_iter().flat_map(|it| it.body));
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
}
