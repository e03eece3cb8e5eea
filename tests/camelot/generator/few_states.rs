//! Rules over a few small integers, for bit planes and narrow lanes.

use fastrand::Rng;

use super::{Pick, initialiser, lattice, sum_around};
use crate::program::{Program, Variable};

pub fn generate(rng: &mut Rng, seed: u64) -> Program {
    let mut program = lattice(rng, seed);
    let count = program.offsets.len();
    let states = rng.usize(3..7);
    let mut number_type = rng.pick(&["char", "unsigned char", "short", "int"]);
    let (start, term, rule): (String, &str, _) = match seed % 6 {
        0 => {
            let (born, survives) = (random_counts(count, rng), random_counts(count, rng));
            let rule = match rng.bool() {
                true => format!("update(cell_s, cell_s ? {survives} : {born});"),
                false => format!(
                    "if (!({survives})) update(cell_s, 0);
                     if (!cell_s && ({born})) update(cell_s, 1);"
                ),
            };
            ("noise(0) % 3 == 0".into(), "@", rule)
        }
        // Generations: a cell that does not survive fades through the other states.
        1 => (
            format!("noise(0) % 2 * (noise(1) % {states})"),
            "(@ == 1)",
            format!(
                "switch (cell_s) {{\ncase 0: update(cell_s, {}); break;\ncase 1: if ({}) break;\n\
                 default: update(cell_s, (cell_s + 1) % {states});\n}}",
                random_counts(count, rng),
                random_counts(count, rng),
            ),
        ),
        // Cyclic, with a parameter as the threshold.
        2 => (
            "noise(0) % 3".into(),
            "(@ == (cell_s + 1) % 3)",
            format!(
                "if (around >= {}) update(cell_s, cell_s == 2 ? 0 : cell_s + 1);",
                if count < 8 { "1 + level / 3" } else { "level" }
            ),
        ),
        // A sandpile, whose piles outgrow their start.
        3 => (
            format!("noise(0) % {}", count + 2),
            &format!("(@ >= {count})"),
            format!(
                "int grain = GetX % 8 == 1 && GetY % 4 == 1;\n\
                 update(cell_s, cell_s - (cell_s >= {count} ? {count} : 0) + around + grain);"
            ),
        ),
        // A table of states from -1 to 1.
        4 => {
            number_type = rng.pick(&["char", "int"]);
            let length = 2 * count + 1;
            let table = initialiser(3, || initialiser(length, || rng.i8(-1..=1).to_string()));
            program.declarations = format!("const char table[3][{length}] = {table};\n");
            let rule = format!("update(cell_s, table[cell_s + 1][around + {count}]);");
            ("noise(0) % 3 - 1".into(), "@", rule)
        }
        // Spins on alternate sublattices, against thresholds that are float parameters.
        _ => {
            number_type = rng.pick(&["char", "short"]);
            let rule = "if ((GetX + GetY + step) % 2) return;\n\
                if (around * cell_s > -bias || around < gain - level) update(cell_s, -cell_s);";
            ("noise(0) % 2 * 2 - 1".into(), "@", rule.into())
        }
    };
    program.substates.push(Variable::new(number_type, "s", &[]));
    program.init = format!("update(cell_s, {start});\n");
    program.processes.push(format!("{}{rule}\n", sum_around(&program, "int", term, rng)));
    if seed / 6 % 2 == 1 {
        add_counter(&mut program, rng);
    }
    Program { updates: 1_500_000 / (count + 4), ..program }
}

/// A condition that holds for some values of `around`, as comparisons or as a bit mask.
fn random_counts(most: usize, rng: &mut Rng) -> String {
    let mut counts: Vec<_> = (1..=most).filter(|_| rng.u8(..4) == 0).collect();
    // Without a low count most rules die out.
    counts.push(rng.usize(1..=most.div_ceil(4).min(2)));
    if rng.bool() {
        return format!("{} >> around & 1", counts.iter().fold(0, |mask, n| mask | 1 << n));
    }
    counts.iter().map(|n| format!("around == {n}")).collect::<Vec<_>>().join(" || ")
}

/// A substate that starts at 0 and leaves every range seen so far, until its type wraps.
fn add_counter(program: &mut Program, rng: &mut Rng) {
    let number_type = rng.pick(&["char", "unsigned char", "short", "unsigned short", "int"]);
    program.substates.push(Variable::new(number_type, "age", &[]));
    let next = rng.pick(&[
        "cell_s > 0 ? cell_age + 1 : 0",
        "cell_age + (cell_s > 0 ? 23 : -9)",
        "near_age[0] * 3 - cell_s",
        "min(cell_age + cell_s * cell_s, 5 * level)",
    ]);
    let code =
        format!("update(cell_age, {next});\nif (cell_age % 7 == 5) update(cell_s, !cell_s);\n");
    match rng.bool() {
        true => program.processes[0] += &code,
        false => program.processes.push(code),
    }
}
