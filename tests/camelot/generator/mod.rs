//! Seeded random programs, in flavours that reach different optimisations.

mod adaptive;
mod expressions;
mod few_states;
mod general;
mod smooth;
mod sparse;
mod structured;

use std::ops::Range;

use fastrand::Rng;

use crate::program::{Program, Variable};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavour {
    General,
    FewStates,
    Sparse,
    Smooth,
    Adaptive,
    Structured,
}

impl Flavour {
    /// A portable program means the same in C: no `math.h`, draws or effects that depend on order.
    pub fn generate(self, seed: u64, portable: bool) -> Program {
        let rng = &mut Rng::with_seed(4 * seed + self as u64);
        let mut program = match self {
            Self::General => general::generate(rng, seed, portable),
            Self::FewStates => few_states::generate(rng, seed),
            Self::Sparse => sparse::generate(rng, seed, portable),
            Self::Adaptive => adaptive::generate(rng, seed),
            Self::Structured => structured::generate(rng, seed, portable),
            Self::Smooth => smooth::generate(rng, seed, portable),
        };
        // The layer that a domain's map is loaded into.
        program.substates.push(Variable::new("char", "ground", &[]));
        program
    }
}

/// `0..count`, or the range in `CAMELOT_TEST_SEEDS`.
pub fn seeds(count: u64) -> Range<u64> {
    let Ok(text) = std::env::var("CAMELOT_TEST_SEEDS") else { return 0..count };
    let range = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    range.filter(|range| !range.is_empty()).expect("CAMELOT_TEST_SEEDS should look like 100..200")
}

pub trait Pick {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T;

    /// One of the words that spaces separate.
    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }
}

impl Pick for Rng {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.usize(..choices.len())].clone()
    }
}

/// A program that so far has only a dimension and a neighbourhood, of at most 26 cells.
fn lattice(rng: &mut Rng, seed: u64) -> Program {
    let dimension = [2, 2, 2, 3, 2, 1, 2][seed as usize % 7];
    let radius = rng.pick(&[1, 1, 2, 3]);
    let shape = rng.pick(&["moore", "vonneumann", "lopsided"]);
    let mut program = regular_lattice(dimension, shape, radius);
    if shape == "lopsided" {
        rng.shuffle(&mut program.offsets);
        program.offsets.truncate(rng.usize(3..8));
        program.shorthand = None;
    } else if program.offsets.len() > 26 {
        program = regular_lattice(dimension, shape, 1);
    }
    program.shorthand = program.shorthand.filter(|_| rng.bool());
    program
}

fn regular_lattice(dimension: usize, shape: &str, radius: i32) -> Program {
    let span = |axis| if axis < dimension { -radius..=radius } else { 0..=0 };
    let offsets = span(2)
        .flat_map(|z| span(1).flat_map(move |y| span(0).map(move |x| [x, y, z])))
        .filter(|&offset| offset != [0; 3])
        .filter(|[x, y, z]| shape != "vonneumann" || x.abs() + y.abs() + z.abs() <= radius);
    let shorthand = Some(format!("{shape}({radius})"));
    Program { dimension, offsets: offsets.collect(), shorthand, ..Program::default() }
}

/// Declares `around` as a sum over the neighbours, as a loop or in full. In `term`, `@` stands
/// for the neighbour's `s` and `#` for its index.
fn sum_around(program: &Program, number_type: &str, term: &str, rng: &mut Rng) -> String {
    let spelling = rng.u8(..3);
    let term = |i: &str| term.replace('@', &program.neighbour("s", i, spelling)).replace('#', i);
    let count = program.offsets.len();
    if rng.bool() {
        let body = format!("around += {};", term("i"));
        format!("{number_type} around = 0;\nfor (int i = 0; i < {count}; i++) {body}\n")
    } else {
        let terms: Vec<_> = (0..count).map(|i| term(&i.to_string())).collect();
        format!("{number_type} around = {};\n", terms.join(" + "))
    }
}

/// `{a, b, …}`
fn initialiser(length: usize, element: impl FnMut() -> String) -> String {
    let elements: Vec<_> = std::iter::repeat_with(element).take(length).collect();
    format!("{{{}}}", elements.join(", "))
}
