//! Runs steering ahead on guesses, to plan as many steps as can be taken at once.

use camelot_engine::Advance;
use camelot_engine::geometry::PIECE;
use carpet_lang::action::Reduction;
use carpet_lang::ir::Model;
use carpet_lang::{Bits, World};

use super::{Pause, SteeringState};

/// The leaves that the reductions of one sweep may have between them.
const MOST_LEAVES: usize = 1 << 21;

impl SteeringState {
    /// Up to `most` steps. If any but the last rests on a guess, they are one sweep of `fused`.
    pub fn speculate(
        &self,
        setting @ (model, world): (&Model, &World),
        most: usize,
        fused: usize,
        pause: &Pause,
    ) -> Advance {
        let first = self.step();
        let mut plan = Advance::plain(first..first + most as i32, self.values().clone());
        if !self.is_needed(model) {
            return plan;
        }
        let leaves = world.size[0].div_ceil(PIECE) * world.size[1] * world.size[2];
        let guess = |reduction: Reduction| self.guesses.get(&reduction).copied().unwrap_or(0);
        // A second speculation on other guesses shows where steering hangs on what it is told.
        let (mut variables, mut doubt) = (self.variables.clone(), None);
        let mut step = first;
        while step < plan.steps.end {
            let mut asked = Vec::new();
            let result = self.pass(
                setting,
                &variables,
                &model.steering,
                [step, step + 1],
                (
                    &mut |reduction| {
                        if !asked.contains(&reduction) {
                            asked.push(reduction);
                        }
                        Some(guess(reduction))
                    },
                    &[],
                ),
            );
            let mut is_last = result.breaks
                || result.cell_query.is_some()
                || result.fault.is_some()
                || pause.is_due(&result.variables.values);
            if !asked.is_empty() || doubt.is_some() {
                let from = doubt.as_ref().unwrap_or(&variables);
                let mut other = |reduction| Some(another(model, reduction, guess(reduction)));
                let other = self
                    .pass(setting, from, &model.steering, [step, step + 1], (&mut other, &[]))
                    .variables;
                is_last |= !self.visible.are_same(&other.values, &result.variables.values);
                plan.steps.end =
                    plan.steps.end.min((step + 1).max(first + fused.min(self.patience) as i32));
                doubt = Some(other);
            }
            is_last |= (plan.reductions.len() + 2 * asked.len()) * leaves > MOST_LEAVES
                && !asked.is_empty();
            plan.reductions.extend(asked.into_iter().map(|reduction| (step, reduction)));
            step += 1;
            if is_last {
                plan.steps.end = step;
            } else if !self.visible.are_same(&variables.values, &result.variables.values) {
                plan.shared.push((step, result.variables.values.clone()));
            }
            variables = result.variables;
        }
        plan
    }
}

/// A result that differs from the guess.
fn another(model: &Model, reduction: Reduction, guess: Bits) -> Bits {
    match model.field_type(reduction.field) {
        ty if reduction.reducer.ty(ty).is_float() => {
            (f64::from_bits(guess) * 1.001 + 1e-300).to_bits()
        }
        _ => guess.wrapping_add(1),
    }
}
