//! Finite volumes whose time step follows a reduction: for steps in place, steering on the nodes,
//! fluxes that two cells share, and the usual case away from edges and obstacles.

use fastrand::Rng;

use super::{Pick, regular_lattice};
use crate::program::{Program, Variable};

pub fn generate(rng: &mut Rng, seed: u64) -> Program {
    let dimension = if seed % 5 == 3 { 3 } else { 2 };
    let mut program = regular_lattice(dimension, "vonneumann", rng.pick(&[1, 1, 2]));
    let (real, f) = [("float", "f"), ("double", ""), ("float", "f")][seed as usize % 3];
    program.substates = ["s", "t", "fastest"].map(|name| Variable::new(real, name, &[])).into();
    // A puddle leaves most cells asleep, and some with zeros of either sign.
    let start = match seed % 2 {
        0 => "noise(0) % 1000 / 999.0",
        _ => "abs(GetX - DimX * 15 / 16) + abs(GetY - 2) < 3 ? 1.0 : noise(0) % 7 ? 0.0 : -0.0",
    };
    program.init = format!("update(cell_s, {start});\nupdate(cell_t, noise(1) % 4 * 0.125);\n");
    let flux = rng.pick(&[
        format!("(a - b) * sqrt{f}(fabs{f}(a - b) + fabs{f}(p - q)) / (1 + a * a + b * b)"),
        format!("(a - b) * pow{f}(a > b ? a : b, 1.6{f}) / bias"),
        format!("pow{f}(fabs{f}(p > q ? a : b), 1.3{f}) * (a - b) / 2"),
        format!("(cbrt{f}(a) * a - cbrt{f}(b) * b) * exp{f}(-p * q) / 3"),
        format!("a + b < 1e-3{f} ? 0 : (a - b) / (1 + hypot{f}(a, b) + log{f}(1 + p + q))"),
    ]);
    program.declarations =
        format!("{real} flux({real} a, {real} b, {real} p, {real} q) {{ return {flux}; }}\n");

    let other = rng.pick(&[
        "near_s[#]",
        "InDomain(near[#]) ? near_s[#] : cell_s",
        "near_ground[#] ? cell_s : near_s[#]",
    ]);
    let mut inflow = format!("{real} inflow = 0;\n");
    for (index, offset) in program.offsets.iter().enumerate() {
        let other = other.replace('#', &index.to_string());
        inflow += &match *offset < [0; 3] {
            true => format!("inflow += flux({other}, cell_s, near_t[{index}], cell_t);\n"),
            false => format!("inflow -= flux(cell_s, {other}, cell_t, near_t[{index}]);\n"),
        };
    }
    inflow += rng.pick(&[
        "",
        "if (GetY == 1 && GetX + 1 == DimX / 2) inflow += gain;\n",
        "if (GetX <= 1 || GetY > DimY - 1) inflow *= 0.5f;\n",
    ]);
    inflow += rng.pick(&[
        "",
        "assert(!(inflow > 1e30f));\n",
        "for (int i = 0; i < level; i++) inflow += 0.01f * near_s[i];\n",
    ]);
    program.processes = vec![inflow + &format!("update(cell_s, cell_s + ({real})dt * inflow);\n")];
    // A field may move twice in a step, or be overwritten after it has moved.
    let second = rng.pick(&[
        "",
        "update(cell_s, max(cell_s, 0.125f * near_s[0]));\n",
        "update(cell_t, max(cell_t, cell_s / 2));\nupdate(cell_s, min(cell_s, 0.9f));\n",
    ]);
    let fastest = rng.pick(&[
        "cell_s - near_s[1]",
        "cell_s > 0.95f ? sqrtf(-1) : cell_s",
        "-1 - cell_s",
        "1 + cell_s",
    ]);
    let fastest = format!("{second}update(cell_fastest, {fastest});\n");
    match second.is_empty() {
        true => program.processes[0] += &fastest,
        false => program.processes.push(fastest),
    }

    let measure = [
        "region_max(All, fastest)",
        "region_min(All, fastest)",
        "region_max(Part, s)",
        "region_mean(All, s)",
    ];
    // The sign of a zero counts, so that a wrong one changes the cells.
    program.steering = format!(
        "double found = {};\ndt = 0.1 / (1.5 + min(fabs(found), 4) + copysign(0.25, found));\n\
         if (step % 3 == 2) gain = 0.5 + 1e-3 * min(region_sum(All, s) + region_count(Part, t), 100);\n",
        measure[(seed / 2) as usize % measure.len()]
    );
    let bounds = ["start + 1:end - 1", "start:start + 9", ":"];
    program.regions = format!("region Part({});\n", bounds[..dimension].join(", "));
    Program { updates: 1_000_000 / (program.offsets.len() + 6), ..program }
}
