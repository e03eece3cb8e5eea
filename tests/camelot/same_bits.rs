//! Back end, vectors, techniques, threads and nodes never change a result.

use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::generator::{Flavour, Pick, seeds};
use crate::grid::Saved;
use crate::harness::{REPOSITORY, Scratch};
use crate::scenario::{Edges, Scenario, Subject};
use crate::variations::{Engine, REFERENCE, assert_same_bits};

#[test]
fn general_programs() {
    check_flavour(Flavour::General, 10);
}

#[test]
fn few_state_programs() {
    check_flavour(Flavour::FewStates, 12);
}

#[test]
fn sparse_programs() {
    check_flavour(Flavour::Sparse, 10);
}

#[test]
fn smooth_programs() {
    check_flavour(Flavour::Smooth, 6);
}

#[test]
fn adaptive_programs() {
    check_flavour(Flavour::Adaptive, 7);
}

#[test]
fn structured_programs() {
    check_flavour(Flavour::Structured, 6);
}

/// Random schedules seldom leave the choice of tiles to the engine, as this needs.
#[test]
fn several_steps_in_place_on_deep_halos() {
    let flavours = [Flavour::Sparse, Flavour::General, Flavour::Sparse, Flavour::Smooth];
    let mut in_place = 0;
    for (seed, flavour) in seeds(8).zip(flavours.into_iter().cycle()) {
        let (scratch, rng) = (Scratch::new(&format!("deep {seed}")), &mut Rng::with_seed(seed));
        let subject = flavour.generate(seed, false).install(&scratch);
        let edges = Edges::in_turn(seed, subject.dimension, rng);
        for scenario in Scenario::awkward(&subject, &edges, rng) {
            let arguments = scenario.prepare(&scratch, &subject, rng);
            let run = |flags: &str, prefix| {
                Saved::run(&scratch, &format!("{arguments} {flags}"), prefix, &subject.substates)
            };
            let expected = run(REFERENCE, "expected");
            for nodes in
                ["--shares 1,1", "--shares 9,1,4 --threads 2", "--nodes 4 --balance random"]
            {
                let fuse = rng.pick(&[2, 3, 5, 8]);
                let found = run(
                    &format!("--without bit-planes --fuse {fuse} {nodes} --report found.json"),
                    "found",
                );
                expected.assert_same_bits(&found, subject.dimension);
                let schedule = scratch.json("found.json")["schedule"].take();
                in_place += usize::from(schedule["in_place"] == true && schedule["fused"] != 1);
            }
        }
    }
    assert!(in_place >= 10, "only {in_place} runs took several steps in place");
}

#[test]
fn examples() {
    let files = fs::read_dir(Path::new(REPOSITORY).join("examples")).unwrap();
    let mut files: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.is_file());
    files.sort();
    let names: Vec<_> = files.iter().map(|f| f.file_name().unwrap().to_str().unwrap()).collect();
    let examples: Vec<_> = names.iter().filter_map(|name| name.strip_suffix(".toml")).collect();
    assert!(!examples.is_empty(), "examples/ has no run files");
    for (turn, example) in (seeds(1).start..).zip(examples) {
        // A run file saves pictures beside itself.
        let scratch = Scratch::new(&format!("example {example}"));
        for (file, name) in files.iter().zip(&names) {
            fs::copy(file, scratch.path(name)).unwrap();
        }
        let subject = describe_example(example, &scratch.read(&format!("{example}.cpt")));
        // A map replaces an example's own start, so skip the turns whose main edges have one.
        check(&scratch, &subject, turn + turn / 2, None);
    }
}

fn check_flavour(flavour: Flavour, count: u64) {
    for seed in seeds(count) {
        let scratch = Scratch::new(&format!("{flavour:?} seed {seed}"));
        let subject = flavour.generate(seed, false).install(&scratch);
        // Bit planes would otherwise take the rules that narrow lanes are for.
        let narrow =
            (flavour == Flavour::FewStates).then(|| Engine::without(&["bit-planes"], seed));
        check(&scratch, &subject, seed, narrow);
    }
}

/// All combinations would take too many compilations, so successive turns share them out.
fn check(scratch: &Scratch, subject: &Subject, turn: u64, extra: Option<Engine>) {
    let rng = &mut Rng::with_seed(turn);
    let mut engines = Engine::all();
    let with_both_compilers = |engine: Engine| [engine.with_cranelift(), engine];
    engines
        .extend([Engine::without_one(turn)].into_iter().chain(extra).flat_map(with_both_compilers));
    let edges = Edges::in_turn(turn, subject.dimension, rng);
    assert_same_bits(scratch, subject, &edges, &engines, rng);

    let edges = Edges::in_turn(turn + 1, subject.dimension, rng);
    let engines = with_both_compilers(Engine::without_some(turn, rng));
    assert_same_bits(scratch, subject, &edges, &engines, rng);
}

pub fn describe_example(name: &str, source: &str) -> Subject {
    let code: Vec<_> = source.lines().map(|line| line.split("//").next().unwrap()).collect();
    let code = code.join(" ");
    let after = |keyword| code.split_once("cadef").unwrap().1.split_once(keyword).unwrap().1;
    let state = after("state").split(['(', ')']).nth(1).unwrap();
    let declarators: Vec<_> =
        state.split([',', ';']).filter_map(|item| item.split_whitespace().last()).collect();
    Subject {
        file: format!("{name}.toml"),
        dimension: after("dimension").trim_start()[..1].parse().unwrap(),
        substates: declarators.iter().map(|d| d.split('[').next().unwrap().into()).collect(),
        map_layer: declarators.iter().rfind(|d| !d.contains('[')).unwrap().to_string(),
        has_level: false,
        is_hexagonal: code.contains("lattice hexagonal"),
        updates: if code.contains("until stable") { 5_000 } else { 100_000 },
    }
}
