//! ARM gives the bits of x86. `scripts/test-platforms` builds the program, and `qemu-user` runs it.

use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::generator::{Flavour, seeds};
use crate::grid::Saved;
use crate::harness::{Outcome, REPOSITORY, Scratch};
use crate::scenario::{Edges, Scenario};
use crate::tools::installation;
use crate::variations::REFERENCE;

const TARGET: &str = "aarch64-unknown-linux-gnu";

/// A folder with `arm`, which runs the program for ARM with a `rustc` for ARM.
fn with_emulator(label: &str) -> Option<Scratch> {
    let tools = installation("arm", "complete")?;
    let program = format!("{REPOSITORY}/target/arm/{TARGET}/emulated/camelot");
    assert!(Path::new(&program).exists(), "`scripts/test-platforms` builds {program}");
    let scratch = Scratch::new(label);
    let rustc =
        format!(r#"exec {tools}/rustc --target {TARGET} -Clinker=aarch64-linux-gnu-gcc "$@""#);
    scratch.write_program("rustc", &rustc);
    let qemu =
        format!(r#"RUSTC=./rustc exec qemu-aarch64 -L /usr/aarch64-linux-gnu {program} "$@""#);
    scratch.write_program("arm", &qemu);
    Some(scratch)
}

fn on_arm(scratch: &Scratch, arguments: &str, backend: &str) -> Outcome {
    let arguments = format!("{arguments} --backend {backend} --report arm.json");
    let outcome = scratch.execute(scratch.path("arm"), &arguments).succeeded();
    assert_eq!(scratch.json("arm.json")["backend"], backend, "{outcome}");
    outcome
}

#[test]
fn random_programs() {
    for flavour in [Flavour::General, Flavour::FewStates, Flavour::Sparse, Flavour::Adaptive] {
        for seed in seeds(2) {
            let Some(scratch) = with_emulator(&format!("ARM {flavour:?} seed {seed}")) else {
                return;
            };
            let (subject, rng) =
                (flavour.generate(seed, false).install(&scratch), &mut Rng::with_seed(seed));
            let edges = Edges::in_turn(seed, subject.dimension, rng);
            let largest = Scenario::awkward(&subject, &edges, rng).into_iter().last().unwrap();
            let (arguments, names) = (largest.prepare(&scratch, &subject, rng), &subject.substates);
            let expected =
                Saved::run(&scratch, &format!("{arguments} {REFERENCE}"), "expected", names);
            let saves: String =
                names.iter().map(|name| format!(" --save {name}=found-{name}.npy")).collect();
            let without = if seed % 2 == 1 { "--without bit-planes" } else { "" };
            for backend in ["native", "cranelift"] {
                let outcome = on_arm(&scratch, &format!("{arguments} {saves} {without}"), backend);
                let found = Saved::collect(&scratch, outcome.command, "found", names);
                expected.assert_same_bits(&found, subject.dimension);
            }
        }
    }
}

/// The two make NaNs of opposite signs.
#[test]
fn files_and_text_are_the_same_bytes_even_for_nan() {
    let Some(scratch) = with_emulator("ARM bytes") else { return };
    let model = r#"#include <math.h>
        cadef { dimension 2; state (float f, sign; double d); neighbor n[1] ([-1,0]W); }
        init { update(cell_f, GetX % 3 - 1); update(cell_d, normal()); }
        {
          update(cell_f, sqrtf(W_f) + cell_f / cell_f);
          update(cell_sign, copysignf(1, sqrtf(W_f)));
          update(cell_d, pow(fabs(W_d), 0.7) + sin(cell_d) + fma(W_d, 0.1, log(cell_d + 2)));
        }
        steering { printf("%g %a\n", region_sum(all, f), region_max(all, d)); }"#;
    scratch.write("m.cpt", model.replace("neighbor", "region all(:, :); neighbor"));
    let run = "run m.cpt -q --size 37x5 --steps 2 --save f=f.npy --save sign=s.tif --save d=d.npy";
    let files = || ["f.npy", "s.tif", "d.npy"].map(|name| fs::read(scratch.path(name)).unwrap());
    let expected = (scratch.camelot(run).succeeded().stdout, files());
    for backend in ["native", "cranelift", "interpreter"] {
        let found = (on_arm(&scratch, run, backend).stdout, files());
        assert!(found == expected, "{backend} differs");
    }
    let source = scratch.execute(scratch.path("arm"), "check m.cpt --emit rust").succeeded().stdout;
    assert!(source.contains("vsqrtq_f32"), "the kernels do not use NEON");
}
