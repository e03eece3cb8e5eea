//! Damages good models a few tokens at a time. Neither `check`, `compile` nor the analysis may panic.
//!
//! `MUTATIONS=100000` searches for longer.

use std::panic::catch_unwind;

use camelot_codegen::{Target, Vectors, compile, likely_ranges};
use carpet_lang::World;
use carpet_lang::analysis::{Index, highlights, indent_of_new_line};
use carpet_lang::source::normalised;

use crate::{CADEF, OLD_C, cases, check, with_stack};

const EXAMPLES: [&str; 5] = [
    include_str!("../../../examples/life.cpt"),
    include_str!("../../../examples/forest_fire.cpt"),
    include_str!("../../../examples/heat3d.cpt"),
    include_str!("cases/everything.cpt"),
    include_str!("cases/additions.cpt"),
];

/// Any word can stand for another of its group, which often leaves a model that compiles.
const GROUPS: [&str; 5] = [
    "+ - * / % < > <= == != && || & | ^ << >> ,",
    "= += -= *= /= %= <<= |=",
    "char short int long unsigned float double _Bool",
    "0 1 2 3 4 -1 31 64 255 2147483647 4294967295u 0x8000000000000000 0.5 0.5f 1e39f NAN step GetX \
     DimY rand()",
    "break continue return",
];

#[test]
fn damaged_models_never_panic() {
    let old = cases(OLD_C).map(|(_, source)| match source.contains("cadef") {
        true => source.to_owned(),
        false => [CADEF, source].concat(),
    });
    let models: Vec<_> = old.chain(EXAMPLES.repeat(4).into_iter().map(String::from)).collect();
    assert!(models.iter().all(|model| compiles(model)), "the models must start out sound");
    let models: Vec<_> = models.iter().map(|model| tokens(model)).collect();
    let count = std::env::var("MUTATIONS").map_or(1500, |count| count.parse().unwrap());
    let (mut compiled, mut failures) = (0, Vec::new());
    for seed in 0..count {
        let source = mutant(&models, seed);
        match catch_unwind(|| compiles(&source)) {
            Ok(accepted) => compiled += u64::from(accepted),
            Err(_) => {
                eprintln!("seed {seed}:\n{source}");
                failures.push(seed);
            }
        }
    }
    assert!(failures.is_empty(), "seeds {failures:?} panic");
    assert!(compiled > count / 10, "only {compiled} of {count} models reached the compiler");
}

fn compiles(source: &str) -> bool {
    with_stack(|| analyse(source));
    let Some(model) = check(source).0 else { return false };
    with_stack(|| {
        let target = Target::new(Vectors::Avx2, vec![]);
        let world = World::new(&model, [1; 3]);
        compile(&model, &world, &target, None);
        compile(&model, &world, &target, Some(&likely_ranges(&model, &world)));
    });
    true
}

/// As an editor would, whose user has typed only so far.
fn analyse(source: &str) {
    let source = normalised(source);
    let typed = &source[..source.floor_char_boundary(source.len() * (source.len() % 7 + 1) / 8)];
    for text in [&source, typed] {
        let index = Index::new("model.cpt", text, &|_| Err(String::new()));
        let _ = (index.complete(text, typed.len()), index.describe(typed.len()), highlights(text));
        let _ = (index.rename(typed.len(), "other"), indent_of_new_line(text));
    }
}

fn mutant(models: &[Vec<&str>], seed: u64) -> String {
    // SplitMix64, so that a seed means the same model for ever.
    let mut state = seed;
    let mut below = |limit: usize| {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ bits >> 31) % limit as u64) as usize
    };
    let mut tokens = models[below(models.len())].clone();
    let group = |token: &str| GROUPS.iter().find(|group| group.split(' ').any(|w| w == token));
    for _ in 0..1 + below(3) {
        let (at, other) = (below(tokens.len()), below(tokens.len()));
        let donor = &models[below(models.len())];
        match below(12) {
            0 => drop(tokens.remove(at)),
            1 => tokens.swap(at, other),
            2 => tokens[at] = tokens[other],
            3 => tokens.insert(at, donor[below(donor.len())]),
            _ => {
                let found = (at..tokens.len()).find_map(|at| Some((at, group(tokens[at])?)));
                if let Some((at, group)) = found {
                    let words: Vec<_> = group.split(' ').collect();
                    tokens[at] = words[below(words.len())];
                }
            }
        }
    }
    tokens.concat()
}

/// Words, operators, and every other character alone.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.".contains(byte) || *byte > 127;
    let is_operator = |byte: &u8| b"+-*/%<>=!&|^".contains(byte);
    let joins = |a: &u8, b: &u8| is_word(a) && is_word(b) || is_operator(a) && is_operator(b);
    text.as_bytes().chunk_by(joins).map(|token| str::from_utf8(token).unwrap()).collect()
}
