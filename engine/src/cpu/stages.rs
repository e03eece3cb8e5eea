//! Prepares what kernels are handed at each step, and sees when sleeping cells must all wake.

use std::ops::Range;
use std::sync::Arc;

use camelot_codegen::{Program, Variant};
use carpet_lang::ir::Model;
use carpet_lang::{Bits, World};

use crate::cpu::sweep::Stage;

/// Steering counts as at work for this many steps after it has changed something.
const STEERING_LINGERS: i32 = 8;

#[derive(Default)]
pub struct Stager {
    /// The stages of the last step, each with the values that sleeping cells rely on.
    last: Vec<(Stage, Vec<Bits>)>,
    last_change: Option<i32>,
    was_steering: bool,
}

impl Stager {
    /// Adds the stages of one step, and says whether it must wake every cell.
    pub fn stage(
        &mut self,
        (model, world, program): (&Model, &World, &Program),
        step: i32,
        shared: &Arc<[Bits]>,
        accumulators: Range<usize>,
        stages: &mut Vec<Stage>,
    ) -> bool {
        let earlier = self.last.first().map(|(stage, _)| stage);
        let has_changed = earlier
            .is_some_and(|stage| !Arc::ptr_eq(&stage.shared, shared) && stage.shared != *shared);
        self.last_change = if has_changed { Some(step) } else { self.last_change };
        let is_steering = self.last_change.is_some_and(|change| step - change < STEERING_LINGERS);
        let tables = match earlier {
            Some(stage) if !has_changed => stage.tables.clone(),
            _ => program.tables(model, shared).into(),
        };
        let mut wakes_all = earlier.is_none();
        let is_fresh = earlier.is_none() || has_changed || is_steering != self.was_steering;

        let mut last = std::mem::take(&mut self.last).into_iter();
        for (process, kernel) in program.kernels.iter().enumerate() {
            let (earlier, mut watched) =
                last.next().map_or((None, vec![]), |(stage, watched)| (Some(stage), watched));
            let variants = [&kernel.single, &kernel.dense];
            let moves = variants.into_iter().flatten().any(|variant| variant.uniforms.reads_step());
            let evaluate = |variant: &Variant| {
                variant.uniforms.evaluate(model, world, shared, step, is_steering)
            };
            let uniforms = match earlier {
                Some(stage) if !is_fresh && !moves => stage.uniforms,
                _ => Arc::new(
                    variants.map(|variant| variant.as_ref().map(evaluate).unwrap_or_default()),
                ),
            };
            if program.tracks && (is_fresh || kernel.watch.reads_step()) {
                let before = std::mem::replace(
                    &mut watched,
                    kernel.watch.evaluate(model, world, shared, step),
                );
                wakes_all |= kernel.watch.wakes_all(&before, &watched, self.was_steering);
            }
            let accumulators =
                if process + 1 == program.kernels.len() { accumulators.clone() } else { 0..0 };
            let stage = Stage {
                step,
                process,
                shared: shared.clone(),
                uniforms,
                tables: tables.clone(),
                accumulators,
            };
            stages.push(stage.clone());
            self.last.push((stage, watched));
        }
        self.was_steering = is_steering;
        wakes_all
    }
}
