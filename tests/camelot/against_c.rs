//! The reference interpreter agrees with gcc, which shares none of its code.

use fastrand::Rng;

use crate::generator::{Flavour, seeds};
use crate::grid::Saved;
use crate::harness::Scratch;
use crate::scenario::{Edges, Scenario};
use crate::variations::REFERENCE;

#[test]
fn general_programs() {
    check_flavour(Flavour::General, 48);
}

#[test]
fn few_state_programs() {
    check_flavour(Flavour::FewStates, 12);
}

#[test]
fn sparse_programs() {
    check_flavour(Flavour::Sparse, 6);
}

#[test]
fn smooth_programs() {
    check_flavour(Flavour::Smooth, 12);
}

#[test]
fn structured_programs() {
    check_flavour(Flavour::Structured, 12);
}

fn check_flavour(flavour: Flavour, count: u64) {
    let (mut runs, mut lively_runs) = (0, 0);
    for seed in seeds(count) {
        let scratch = Scratch::new(&format!("{flavour:?} seed {seed} against C"));
        let program = flavour.generate(seed, true);
        let subject = program.install(&scratch);
        let executable = program.compile_as_c(&scratch);
        let rng = &mut Rng::with_seed(seed);
        let edges = Edges::in_turn(seed, subject.dimension, rng);
        for scenario in Scenario::awkward(&subject, &edges, rng) {
            let arguments = format!("{} {REFERENCE}", scenario.prepare(&scratch, &subject, rng));
            let Scenario { size: [x, y, z], steps, seed: level, .. } = scenario;
            let map = if edges.has_domain { "domain.asc" } else { "" };
            let run_c = |steps| {
                let arguments = format!("{x} {y} {z} {steps} {level} {} {map}", edges.boundary);
                let outcome = scratch.execute(&executable, &arguments).succeeded();
                Saved::collect(&scratch, outcome.command, "c", &subject.substates)
            };
            let expected = run_c(steps);
            let found = Saved::run(&scratch, &arguments, "found", &subject.substates);
            expected.assert_same_bits(&found, subject.dimension);
            if x > 32 {
                runs += 1;
                lively_runs += usize::from(is_lively(&run_c(steps / 2), &expected));
            }
        }
    }
    // Grids that died or filled with NaN would agree whatever the compiler did.
    assert!(runs < 12 || 4 * lively_runs >= 3 * runs, "only {lively_runs} of {runs} runs lived");
}

/// Whether the first substate went on changing, in different ways in different cells.
fn is_lively(halfway: &Saved, last: &Saved) -> bool {
    let (before, after) = (halfway.grids[0].1.numbers(), last.grids[0].1.numbers());
    let changes = before.iter().zip(&after).map(|(a, b)| b - a).filter(|change| !change.is_nan());
    let changes: Vec<_> = changes.collect();
    changes.iter().any(|&change| change != changes[0])
}
