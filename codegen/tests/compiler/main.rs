//! Tests of the compiler from text to kernels. None of them runs a kernel.
//!
//! To accept a change to the snapshots, run with `INSTA_UPDATE=always` and review the difference.

mod kernels;
mod optimisations;
mod passes;

use camelot_codegen::{
    Compiled, KernelDumps, Target, Vectors, compile, dump_passes, likely_ranges,
};
use carpet_lang::World;
use carpet_lang::ir::Model;

/// Pairs each name with the text of its file in `models/`.
macro_rules! models {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("models/", $name, ".cpt")))),+] };
}

const MODELS: [(&str, &str); 8] = models![
    "bit_planes",
    "faults",
    "floats",
    "local_arrays",
    "loops",
    "narrow_lanes",
    "tables",
    "tracking"
];

fn checked(text: &str) -> Model {
    let no_includes = |_: &str| Err("the tests include no files".to_owned());
    carpet_lang::check("test.cpt", text, &no_includes).expect("the model has no errors").0
}

/// A target with every technique switched on.
fn target(vectors: Vectors) -> Target {
    Target::new(vectors, vec![])
}

/// The model's processes, compiled for the values that `init` leaves.
fn compiled(text: &str, target: &Target) -> Compiled {
    let model = checked(text);
    let world = World::new(&model, [1; 3]);
    compile(&model, &world, target, Some(&likely_ranges(&model, &world)))
}

/// The IR after each pass of the same compilation as [`compiled`].
fn dumped(text: &str, target: &Target) -> Vec<KernelDumps> {
    let model = checked(text);
    let world = World::new(&model, [1; 3]);
    dump_passes(&model, &world, target, Some(&likely_ranges(&model, &world)))
}
