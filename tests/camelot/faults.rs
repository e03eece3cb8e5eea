//! A fault names the same line, step and cell however the run is arranged, and only real ones do.

use fastrand::Rng;

use crate::generator::{Pick, seeds};
use crate::grid::npy;
use crate::harness::Scratch;
use crate::scenario::{Edges, Subject};
use crate::variations::{Engine, REFERENCE, assert_same_bits};

#[test]
fn division_by_zero() {
    check_first_fault(["sum += 100 / !BAD;", "sum += 100L % (1 - BAD);"], 6);
}

#[test]
fn index_outside_an_array() {
    check_first_fault(["local[3 + BAD] = sum;", "sum += table[-BAD];"], 6);
}

#[test]
fn index_outside_a_neighbourhood_or_substate() {
    check_first_fault(["sum += near_s[7 + BAD];", "update(cell_flow[1 + BAD], sum);"], 6);
}

#[test]
fn failed_assert() {
    check_first_fault(["assert(!BAD);", "if (BAD) assert(sum < 0);"], 6);
}

#[test]
fn endless_loop() {
    check_first_fault(["while (BAD) sum++;", "for (;;) if (!BAD) break;"], 1);
}

#[test]
fn a_long_loop_under_the_limit_ends() {
    let scratch = Scratch::new("long loop");
    scratch.write(
        "model.cpt",
        "cadef { dimension 2; state (int s); }
         { int n = 0; while (n < (GetX == 2 ? 9990000 : 3)) n++;
           assert(GetX != 2 || n == 9990000); }",
    );
    for engine in Engine::all() {
        scratch
            .camelot(&format!("run model.cpt --size 3x1 --steps 2 {}", engine.flags()))
            .succeeded();
    }
}

/// `one` is 1 only in real cells: not outside the domain, past a row's end or beyond an edge.
const NEAR_MISSES: &str = "
cadef { dimension 2; state (int s, one; char ground); neighbor near = moore(1);
        parameter (int zero 0; int far 1000000); }
const int table[4] = {3, 1, 4, 1};
int share(int of, int among) { if (among == 0) return 0; return of / among; }
init { update(cell_one, 1); update(cell_s, random(7)); }
{
  int d = cell_s % 8 - 2, sum = 60 / cell_one + table[cell_one - 1], local[3] = {1, 2, 3};
  assert(cell_one == 1 && GetX >= 1 && GetX <= DimX && GetY >= 1 && GetY <= DimY);
  for (int n = cell_one; n != 1;) n *= 2;
  if (d != 0) sum += 60 / d;
  sum += (d && 60 % d) + (!d || 60 / d > 20) + share(60, d);
  sum += d >= 0 && d < 4 ? table[d] : 0;
  if (d >= 0) sum += near_s[d + 2];
  for (int i = d; i >= 0 && i < 3; i++) local[i] += sum;
  if (d > 0) for (int n = d; n != 0; n--) sum += 60 / n;
  switch (d) { case 0: break; case 1: assert(d == 1); default: sum += 60 / d; }
  if (cell_s < 0) { sum += far / zero + table[far]; assert(zero); while (!zero) sum++; }
  for (int i = 0; i < zero; i++) sum += 1 / zero;
  for (int i = 0; i < 8; i++) if (InDomain(near[i])) sum += near_s[i] / near_one[i];
  update(cell_s, (sum + local[2]) & 255);
  if (d == 0) return;
  update(cell_s, (sum + local[1] + 60 / d) & 255);
}";

#[test]
fn what_is_not_executed_never_faults() {
    let scratch = Scratch::new("near misses");
    scratch.write("model.cpt", NEAR_MISSES);
    let subject = Subject {
        file: "model.cpt".into(),
        dimension: 2,
        substates: vec!["s".into()],
        map_layer: "ground".into(),
        has_level: false,
        is_hexagonal: false,
        updates: 40_000,
    };
    let rng = &mut Rng::with_seed(seeds(1).start);
    for (boundary, has_domain) in [("fixed", false), ("torus,clamp", true)] {
        let mut engines = Engine::all();
        engines.push(Engine::without(&["branch-skipping"], 0));
        let edges = Edges { boundary: boundary.into(), has_domain };
        assert_same_bits(&scratch, &subject, &edges, &engines, rng);
    }
}

/// A planned fault. The order of the fields is the order in which faults count.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fault {
    step: usize,
    process: usize,
    cell: usize,
    statement: usize,
}

/// Each of two processes holds both statements, which fault when `BAD` is 1. The loaded substate
/// `due` says when and where that is, so that one kernel serves every trial.
fn check_first_fault(statements: [&str; 2], trials: u64) {
    let mut model =
        "cadef { dimension 2; state (int due, s, flow[2]); neighbor near = moore(1); }\n\
                     const int table[70] = {1, 2, 3};\n"
            .to_owned();
    let mut lines = [[0; 2]; 2];
    for (process, lines) in lines.iter_mut().enumerate() {
        model += &format!("process p{process} {{\nint sum = near_s[1] & 7, local[4];\n");
        for (i, statement) in statements.iter().enumerate() {
            let is_due = format!("(cell_due == 4 * step + {})", 2 * process + i + 1);
            model += &(statement.replace("BAD", &is_due) + "\n");
            lines[i] = model.lines().count();
        }
        // Most of the grid comes to rest, so faults must also wake quiet tiles.
        model += "update(cell_s, (sum + local[3]) & (cell_due ? 7 : 0));\n}\n";
    }
    for seed in seeds(trials) {
        let scratch = Scratch::new(&format!("fault seed {seed}"));
        scratch.write("model.cpt", &model);
        let rng = &mut Rng::with_seed(seed);
        let (width, height) = (rng.pick(&[5, 65, 130]), rng.pick(&[2, 9, 23]));
        let faults = plan_faults(width * height, rng);
        let mut due = vec![0; width * height];
        for Fault { step, process, cell, statement } in &faults {
            due[*cell] = (4 * step + 2 * process + statement + 1) as i32;
        }
        scratch.write("due.npy", npy(&[height as u64, width as u64], due));

        let first = faults.iter().min().unwrap();
        let facts = [
            format!("model.cpt:{}", lines[first.process][first.statement]),
            format!("step {}", first.step),
            format!("cell ({}, {})", first.cell % width + 1, first.cell / width + 1),
        ];
        let mut engines = Engine::all();
        engines.push(Engine::without(&["branch-skipping", "unrolling"], 0));
        let schedules = engines.iter().chain(&engines[1..]).map(|e| e.with_random_schedule(rng));
        for flags in [REFERENCE.to_owned()].into_iter().chain(schedules) {
            let arguments = format!("run model.cpt --load due=due.npy --steps 13 {flags}");
            let outcome = scratch.camelot(&arguments).exited_with(1);
            for fact in &facts {
                let mut followers = outcome.stderr.split(fact).skip(1);
                let is_stated =
                    followers.any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
                assert!(is_stated, "expected {facts:?} from\n{outcome}");
            }
        }
    }
}

/// One fault, and rivals that a vector, a tile, a node or a fused sweep may well meet before it.
fn plan_faults(cells: usize, rng: &mut Rng) -> [Fault; 5] {
    let (step, process, cell) = (rng.usize(..12), rng.usize(..2), rng.usize(2..cells - 2));
    let first = Fault { step, process, cell, statement: rng.usize(..2) };
    let next_process = Fault { step: step + process, process: 1 - process, ..first };
    [
        first,
        Fault { cell: cell + 1, statement: 0, ..first },
        Fault { cell: rng.usize(cell + 2..cells), ..first },
        Fault { cell: rng.usize(1..cell), ..next_process },
        Fault { cell: 0, step: step + 1, ..first },
    ]
}
