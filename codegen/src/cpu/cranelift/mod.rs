//! Turns the vector IR into machine code with Cranelift, for machines that have no `rustc`.
//!
//! Cranelift's registers have 128 bits. Its optimiser stays off: it would move all arithmetic to
//! after the last load, and so spill every value. Selection has already shared and ordered the
//! instructions, and the translator itself lifts addresses and uniforms out of the loops.

mod loops;
mod machine_code;
mod memory;
mod scalars;
mod statements;
mod translator;
mod vectors;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};

pub use self::machine_code::MachineCode;
use self::translator::translate;
pub use self::vectors::has_instruction;
use super::shape::Shape;
use super::vector::Function;
use crate::target::{Architecture, Vectors};

/// What every processor with AVX2 and FMA has.
const WITH_AVX2: [&str; 7] =
    ["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_avx", "has_avx2", "has_fma"];

/// The code of these kernels, for this program's own architecture.
pub fn compile(shape: &Shape, functions: &[Function]) -> Result<MachineCode, String> {
    let (isa, mut code) = (instruction_set(shape)?, MachineCode::default());
    for function in functions {
        let mut context = Context::for_function(translate(shape, function, &*isa));
        let compiled = context.compile(&*isa, &mut ControlPlane::default());
        code.add(&function.symbol, compiled.map_err(|error| format!("{:?}", error.inner))?)?;
    }
    Ok(code)
}

fn instruction_set(shape: &Shape) -> Result<OwnedTargetIsa, String> {
    let (mut flags, known) = (settings::builder(), "Cranelift has this setting");
    let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
    // Local arrays can be larger than the page that guards a stack.
    for (name, value) in [
        ("opt_level", "none"),
        ("enable_verifier", verifies),
        ("unwind_info", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).expect(known);
    }
    let mut builder = isa::lookup(target_lexicon::HOST).map_err(|error| error.to_string())?;
    if shape.architecture == Architecture::X86 && shape.vectors > Vectors::Baseline {
        WITH_AVX2.iter().for_each(|name| builder.enable(name).expect(known));
    }
    builder.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}
