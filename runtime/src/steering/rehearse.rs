//! Runs steering ahead on guesses, to plan as many steps as can be taken at once.

use carpet_lang::Bits;
use carpet_lang::action::Reduction;

use super::Pause;
use crate::command::Advance;
use crate::geometry::PIECE;
use crate::simulation::Simulation;

/// The leaves that the reductions of one sweep may have between them.
const MOST_LEAVES: usize = 1 << 21;

impl Simulation {
    /// Up to `most` steps. If any but the last rests on a guess, they are one sweep of `fused`.
    pub(crate) fn rehearse(&self, most: usize, fused: usize, pause: Pause) -> Advance {
        let (helm, first, setting) = (&self.helm, self.step(), (&*self.model, &self.world));
        let mut plan = Advance {
            steps: first..first + most as i32,
            shared: vec![(first, helm.course.values.clone())],
            ..Advance::default()
        };
        if !self.is_steered() {
            return plan;
        }
        let leaves = self.cell_count() / self.world.size[0] * self.world.size[0].div_ceil(PIECE);
        let guess = |reduction: Reduction| helm.guesses.get(&reduction).copied().unwrap_or(0);
        // A second rehearsal on other guesses shows where steering hangs on what it is told.
        let (mut course, mut doubt) = (helm.course.clone(), None);
        let mut step = first;
        while step < plan.steps.end {
            let mut asked = Vec::new();
            let passage = helm.pass(
                setting,
                &course,
                &self.model.steering,
                [step, step + 1],
                &mut |reduction| {
                    asked.extend((!asked.contains(&reduction)).then_some(reduction));
                    Some(guess(reduction))
                },
            );
            let mut is_last =
                passage.breaks || passage.fault.is_some() || pause(&passage.course.values);
            if !asked.is_empty() || doubt.is_some() {
                let from = doubt.as_ref().unwrap_or(&course);
                let mut other = |reduction| Some(self.another(reduction, guess(reduction)));
                let other = helm
                    .pass(setting, from, &self.model.steering, [step, step + 1], &mut other)
                    .course;
                is_last |= !helm.looks_the_same(&other.values, &passage.course.values);
                plan.steps.end =
                    plan.steps.end.min((step + 1).max(first + fused.min(helm.patience) as i32));
                doubt = Some(other);
            }
            is_last |= (plan.reductions.len() + 2 * asked.len()) * leaves > MOST_LEAVES
                && !asked.is_empty();
            plan.reductions.extend(asked.into_iter().map(|reduction| (step, reduction)));
            step += 1;
            if is_last {
                plan.steps.end = step;
            } else if !helm.looks_the_same(&course.values, &passage.course.values) {
                plan.shared.push((step, passage.course.values.clone()));
            }
            course = passage.course;
        }
        plan
    }

    fn another(&self, reduction: Reduction, guess: Bits) -> Bits {
        match self.model.field_type(reduction.field) {
            ty if reduction.reducer.ty(ty).is_float() => {
                (f64::from_bits(guess) * 1.001 + 1e-300).to_bits()
            }
            _ => guess.wrapping_add(1),
        }
    }
}
