//! A few active cells on a still background, to tempt the engine into skipping the wrong tile.

use fastrand::Rng;

use super::{Pick, lattice, regular_lattice, sum_around};
use crate::program::{Program, Variable};

pub fn generate(rng: &mut Rng, seed: u64, portable: bool) -> Program {
    let program = if seed % 5 == 4 { gliders(rng) } else { particles(rng, seed, portable) };
    Program { updates: 200_000, ..program }
}

/// Life: a glider about to leave by a corner, one crossing the grid, and a blinker.
fn gliders(rng: &mut Rng) -> Program {
    let mut program = regular_lattice(2, "moore", 1);
    program.substates.push(Variable::new("char", "s", &[]));
    program.declarations = "const char glider[3][3] = {{0, 1, 0}, {0, 0, 1}, {1, 1, 1}};
        int glider_at(int x, int y) {
        return x >= 0 && x < 3 && y >= 0 && y < 3 && glider[y][x];
        }\n"
    .into();
    program.init = "int blinker = GetX == DimX / 2 && GetY >= 2 && GetY <= 4;
        int gliders = glider_at(4 - GetX, 4 - GetY) || glider_at(GetX - 12, GetY - 8);
        update(cell_s, blinker || gliders);\n"
        .into();
    let rule = "update(cell_s, around == 3 || (around == 2 && cell_s));\n";
    program.processes.push(sum_around(&program, "int", "@", rng) + rule);
    program
}

/// Bits 1 and 2 of `s` travel, each in its own direction. Cells with bit 4 stay and play tricks.
fn particles(rng: &mut Rng, seed: u64, portable: bool) -> Program {
    let mut program = lattice(rng, seed);
    let count = program.offsets.len();
    let [first, second] = [0, rng.usize(1..count)].map(|i| format!("near_s[{i}]"));
    program.substates = vec![
        Variable::new(rng.pick(&["char", "short", "int"]), "s", &[]),
        Variable::new("int", "mark", &[]),
        Variable::new(rng.pick(&["float", "double"]), "w", &[]),
    ];
    program.init = "if (GetX == 2 % DimX + 1 && GetY == 1 && GetZ == 1) update(cell_s, 3);
        if (GetX == DimX && GetY == DimY && GetZ == DimZ) update(cell_s, 3);
        if (GetX == DimX / 2 && GetY == DimY / 2 + 1) update(cell_s, 7);
        if (noise(0) % 900 == 0) update(cell_s, noise(1) % 8);\n"
        .into();
    // While the gate is shut the whole grid can look finished.
    let gate = rng.pick(&["1", "1", "step % 2", "step % 7 < 3", "step < 2 || step > 4 * level"]);
    let travel = format!("({first} & 1) | ({second} & 2) | (cell_s & ~3)");
    program.processes.push(format!("if ({gate}) update(cell_s, {travel});\n"));

    let chance = if portable { "noise(step) % 5 == 0" } else { "uniform() < 0.2f" };
    let tricks = [
        // Blinkers, which look still after two or three steps; the last flips only a zero's sign.
        "if (cell_s & 4) update(cell_s, cell_s ^ 8);".into(),
        "if (cell_s & 4) update(cell_mark, (cell_mark + 1) % 3);".into(),
        "if (cell_s & 4) update(cell_w, -cell_w);".into(),
        // Cells that sit still until their time, or their luck, comes.
        "if (!(cell_s & 4)) return;\n\
         if (step > cell_mark + 4) { update(cell_mark, step); update(cell_s, cell_s | 3); }"
            .into(),
        format!("if (cell_s & 4 && {chance}) update(cell_s, cell_s | 2);"),
        format!("if (step == {} && noise(2) % 200 == 0) update(cell_s, 1);", rng.u8(3..11)),
        "if (cell_s & 1) update(cell_mark, cell_mark + step);".into(),
        // A stain that spreads and comes to rest.
        format!(
            "if (cell_s & 4) update(cell_w, 8);\nelse if (near_w[{0}] > cell_w + gain) \
             update(cell_w, (cell_w + near_w[{0}]) / 2);",
            rng.usize(..count)
        ),
    ];
    for trick in [&tricks[seed as usize % tricks.len()], &rng.pick(&tricks)] {
        match rng.bool() {
            true => *program.processes.last_mut().unwrap() += &format!("{trick}\n"),
            false => program.processes.push(format!("{trick}\n")),
        }
    }
    if seed % 3 == 1 {
        // A flash that is gone by the end of the step, but which a neighbour saw.
        program.processes.push("if (cell_s & 4) update(cell_s, cell_s | 16);\n".into());
        program.processes.push(format!(
            "update(cell_s, cell_s & ~16);\nif ({first} & 16) update(cell_mark, cell_mark + 1);\n"
        ));
    }
    program
}
