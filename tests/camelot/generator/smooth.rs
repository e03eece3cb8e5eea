//! Floating-point stencils, for fused steps and shared rows.

use fastrand::Rng;

use super::{Pick, initialiser, lattice, sum_around};
use crate::program::{Program, Variable};

pub fn generate(rng: &mut Rng, seed: u64, portable: bool) -> Program {
    let mut program = lattice(rng, seed);
    let count = program.offsets.len();
    let (real, suffix) = [("float", "f"), ("double", "")][seed as usize % 2];
    program.substates = vec![Variable::new(real, "s", &[]), Variable::new(real, "t", &[])];
    program.init = "update(cell_s, noise(0) % 1000 / 999.0);
        update(cell_t, noise(1) % 1000 / 1999.0);\n"
        .into();
    let weights = initialiser(count, || format!("0.{}{suffix}", rng.u8(1..10)));
    program.declarations = format!("const {real} weight[{count}] = {weights};\n");

    let term = rng.pick(&["@", "@", "weight[#] * @", "(InDomain(near[#]) ? @ : cell_s)"]);
    let mut code = sum_around(&program, real, term, rng);
    let pace = rng.pick(&["gain", "dt", "(gain - cell_ground * 0.25f)"]);
    code += &format!("{real} change = {pace} * (around / {count} - cell_s);\n");
    if !portable && rng.bool() {
        let force = [format!("sin{suffix}(cell_s)"), format!("exp{suffix}(-cell_t * cell_t)")];
        code += &format!("change += 0.01f * ({} - uniform());\n", rng.pick(&force));
    }
    program.processes = match seed % 3 {
        // Diffusion, with `t` as a coefficient that is never written.
        0 => vec![code + "update(cell_s, cell_s + change * (1 - cell_t));\n"],
        // Reaction and diffusion.
        1 => vec![
            code + "update(cell_s, cell_s + change - cell_s * cell_t * cell_t * 0.1f);
                update(cell_t, (cell_t + near_t[0]) / 2 + 0.02f * (cell_s - cell_t));\n",
        ],
        // A wave on a staggered grid, whose two processes add their reaches.
        _ => vec![
            code + "update(cell_t, 0.9f * cell_t + change);\n",
            format!("update(cell_s, cell_s + 0.25f * (cell_t + near_t[{}]));\n", count - 1),
        ],
    };
    Program { updates: 1_000_000 / (count + 6), ..program }
}
