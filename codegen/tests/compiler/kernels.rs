//! Snapshots of the generated Rust, without the prelude that every program shares.

use camelot_codegen::Vectors;

use crate::{MODELS, compiled, target};

#[test]
fn generated_kernels_match_their_snapshots() {
    for (name, text) in MODELS {
        for vectors in [Vectors::Baseline, Vectors::Avx2, Vectors::Avx512] {
            let source = compiled(text, &target(vectors)).program.source;
            let (_prelude, kernels) = source.split_once(carpet_lang::ARITHMETIC_SOURCE).unwrap();
            insta::assert_snapshot!(format!("{name}-{vectors}"), kernels);
        }
    }
}
