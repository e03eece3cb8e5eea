//! Decides whether a model runs faster as a circuit on bit planes.

use carpet_lang::FieldId;
use carpet_lang::source::Span;

use super::lanes;
use crate::passes::{Pass, Pipeline, RulePair};
use crate::target::{Target, Vectors};

/// The most binary digits that a field on bit planes may have.
const MOST_DIGITS: u32 = 8;
/// The most gates that the circuits of all processes may have together.
const MOST_GATES: usize = 4000;
/// A gate serves 512 cells and [`lanes::cost`] counts for 64, so a circuit breaks even at 8.
const MOST_GATES_PER_INSTRUCTION: usize = 6;

/// Why a model's cells are not on bit planes.
#[derive(Clone, Copy)]
pub enum NotBits {
    SwitchedOff,
    /// This field has too many digits.
    Field(FieldId),
    /// The operation at this place has no circuit.
    Operation(Span),
    TooManyGates,
}

/// The finished circuits of each routine, if they beat lanes of `lane_width` bits.
pub fn try_bits(
    pipeline: &Pipeline,
    target: &Target,
    routines: &[RulePair],
    lane_width: u32,
) -> Result<Vec<RulePair>, NotBits> {
    if let Some(field) = pipeline.ranges.iter().position(|range| range.digits() > MOST_DIGITS) {
        return Err(NotBits::Field(FieldId::new(field)));
    }
    let circuit = |rule| pipeline.try_run(rule, &[Pass::BitPlanes]).map_err(NotBits::Operation);
    let mut circuits = Vec::new();
    for routine in routines {
        let plain = pipeline.run(&circuit(&routine.plain)?, gate_passes(target));
        circuits.push(RulePair { plain, tracked: circuit(&routine.tracked)? });
    }
    let gates: usize = circuits.iter().map(|circuit| circuit.plain.rule.cost(64)).sum();
    if gates > MOST_GATES
        || gates > MOST_GATES_PER_INSTRUCTION * lanes::cost(pipeline, routines, lane_width)
    {
        return Err(NotBits::TooManyGates);
    }
    for circuit in &mut circuits {
        circuit.tracked = pipeline.run(&circuit.tracked, gate_passes(target));
    }
    Ok(circuits)
}

/// The passes that fit a circuit to the gates that the target has.
pub fn gate_passes(target: &Target) -> &'static [Pass] {
    if target.vectors == Vectors::Avx512 { &[Pass::FuseLogic] } else { &[] }
}
