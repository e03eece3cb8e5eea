//! Prepares what kernels are handed at each stage of a sweep.

use std::ops::Range;
use std::sync::Arc;

use camelot_codegen::{Evaluated, Program};
use carpet_lang::Bits;

use crate::changes::Changes;
use crate::executor::Environment;

/// One process in one step.
#[derive(Clone)]
pub struct Stage {
    pub step: i32,
    pub process: usize,
    pub shared: Arc<[Bits]>,
    /// For the single kernel and for the dense one.
    pub uniforms: Arc<[Vec<Bits>; 2]>,
    pub tables: Arc<[u8]>,
    /// The sweep's accumulators that are due after this stage.
    pub accumulators: Range<usize>,
}

#[derive(Default)]
pub struct Stager {
    changes: Changes,
    /// For each process, those of the last step.
    uniforms: Vec<Arc<[Vec<Bits>; 2]>>,
    known: Vec<[Evaluated; 2]>,
}

impl Stager {
    /// Adds the stages of one step, and says whether it must wake every cell.
    pub fn stage(
        &mut self,
        (environment, program): (&Environment, &Program),
        step: i32,
        shared: &Arc<[Bits]>,
        accumulators: Range<usize>,
        stages: &mut Vec<Stage>,
    ) -> bool {
        let Stager { changes, uniforms, known } = self;
        changes.begin_step(environment, program, step, shared);
        uniforms.resize(program.kernels.len(), Arc::default());
        known.resize(program.kernels.len(), Default::default());
        for (process, kernel) in program.kernels.iter().enumerate() {
            let variants = [&kernel.single, &kernel.dense];
            let moves = variants.into_iter().flatten().any(|variant| variant.uniforms.reads_step());
            if changes.is_fresh || moves {
                for (variant, known) in variants.into_iter().zip(&mut known[process]) {
                    variant
                        .iter()
                        .for_each(|it| it.uniforms.evaluate(&changes.inputs(environment), known));
                }
                uniforms[process] =
                    Arc::new(known[process].each_ref().map(|it| it.results.clone()));
            }
            let is_last = process + 1 == program.kernels.len();
            stages.push(Stage {
                step,
                process,
                shared: shared.clone(),
                uniforms: uniforms[process].clone(),
                tables: changes.tables.clone(),
                accumulators: if is_last { accumulators.clone() } else { 0..0 },
            });
        }
        program.tracks && changes.wakes_all(environment, program)
    }
}
