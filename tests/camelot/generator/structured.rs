//! Rules that pass structures around. Those that need not be C also have hexagons, the standard
//! library, a process that repeats, and reductions of expressions and by label.

use fastrand::Rng;

use super::{Pick, initialiser, lattice, sum_around};
use crate::program::{Program, Variable};

pub fn generate(rng: &mut Rng, seed: u64, portable: bool) -> Program {
    let mut program =
        if !portable && seed.is_multiple_of(2) { hexagons(rng) } else { lattice(rng, seed) };
    let (real, whole) = (rng.word("float double"), rng.word("char short int long"));
    program.substates = vec![Variable::new(real, "s", &[]), Variable::new(whole, "kind", &[])];
    program.init =
        "update(cell_s, noise(1) % 64 / 8.0);\nupdate(cell_kind, noise(2) % 4);\n".into();
    program.updates = 20_000;
    structures(&mut program, [real, whole], rng);
    if !portable {
        repetition(&mut program, rng);
        reductions(&mut program, rng);
    }
    program
}

/// The offsets only give the number of neighbours.
fn hexagons(rng: &mut Rng) -> Program {
    let (radius, count) = rng.pick(&[(1, 6), (1, 6), (2, 18)]);
    let (offsets, shorthand) = (vec![[0; 3]; count], Some(format!("hexagonal({radius})")));
    Program { dimension: 2, offsets, shorthand, is_hexagonal: true, ..Program::default() }
}

fn structures(program: &mut Program, [real, whole]: [&str; 2], rng: &mut Rng) {
    let row = || {
        let [a, b, c, d] = [(); 4].map(|()| rng.u8(1..9));
        rng.pick(&[
            format!("{{{{{a}, {b}}}, {{0.{c}, {d}}}}}"),
            format!("{{{a}, {b}, 0.{c}}}"),
            format!("{{.weights = {{0.{c}, 0.{d}}}, .at = {{.y = {b}}}}}"),
        ])
    };
    program.declarations = format!(
        "typedef struct Pair Pair;\nstruct Pair {{\n{real} x;\n{whole} y;\n}};\n\
         typedef struct {{\nPair at;\nfloat weights[2];\n}} Soil;\nconst Soil soils[] = {};\n",
        initialiser(4, row)
    );
    program.functions = "Pair blend(Pair a, struct Pair b) {\na.x = (a.x + b.x) / 2;\n\
         if (a.y == b.y) return a;\nreturn (Pair){a.x, a.y ^ b.y};\n}\n\
         void turn(Soil *soil, const Pair *by) {\nsoil->at = blend(soil->at, *by);\n\
         (*soil).weights[by->y & 1] += by[0].x / 8;\n}\n"
        .into();
    let statements = [
        "turn(&soil, &pairs[cell_kind & 1]);",
        "turn(&soil, pairs);",
        "pairs[noise(3) & 1] = blend(own, soils[step % 4].at);",
        "own = around > 4 * cell_s ? pairs[1] : blend(pairs[0], own);",
        "own = (Pair){own.y, own.x};",
        "soil = soils[own.y & 3];",
        "pairs[0] = pairs[1] = soil.at;",
        "own.x += blend(own, pairs[1]).x * gain + sizeof(Soil) + sizeof soils / sizeof soils[0];",
        "{\nSoil copy = {own, {soil.weights[1]}};\ncopy.at.y++;\nsoil = copy;\n}",
    ];
    let mut body = sum_around(program, real, "@", rng);
    body += &format!("around /= {};\n", program.offsets.len());
    body += "Soil soil = soils[cell_kind & 3];\nPair own = {cell_s, cell_kind}, pairs[2] = {own, {around, noise(step) % 4}};\n";
    (0..6).for_each(|_| body += &format!("{}\n", rng.pick(&statements)));
    body += "own = blend(blend(own, soil.at), pairs[step & 1]);\n\
             update(cell_s, (around + own.x / 16 + soil.weights[0] + noise(step) % 8) / 3);\n\
             update(cell_kind, (own.y + pairs[1].y + cell_kind + noise(4)) & 3);\n";
    program.processes.push(body);
}

/// The distance from some seeds, as far as 6.
fn repetition(program: &mut Program, rng: &mut Rng) {
    let ty = rng.word("char int float");
    program.substates.push(Variable::new(ty, "far", &[]));
    program.processes[0] += "update(cell_far, cell_kind == 0 && noise(step) % 16 == 0 ? 0 : 6);\n";
    let (count, cost) =
        (program.offsets.len(), rng.pick(&["1", "1 + (cell_kind == 2)", "1 + (mean > 1.5)"]));
    program.repeating = Some(program.processes.len());
    program.processes.push(format!(
        "{ty} least = cell_far;\nupdate(cell_far, 7);\nfor (int i = 0; i < {count}; i++)\n\
         if (InDomain(near[i])) least = min(least, near[i]_far + {cost});\nupdate(cell_far, least);\n"
    ));
    let slope = if program.dimension == 2 {
        rng.pick(&["Slope(s)", "Aspect(s) / 8", "SlopeY(kind)"])
    } else {
        "0"
    };
    program.processes.push(format!(
        "float flows[{count}];\nMinimiseDifferences(cell_s, 1, near_s, flows);\n\
         update(cell_s, cell_s + flows[cell_kind % {count}] / NeighborDistance(near, 0) + ({slope}) / 4 \
         + Lookup(cell_far, xs, rate) / 8 + totals[cell_kind] / (1 + fabs(totals[0])) / 64);\n"
    ));
    program.declarations += "const float xs[3] = {0, 2.5, 5};\n";
}

fn reductions(program: &mut Program, rng: &mut Rng) {
    program.declarations += "double mean, totals[4];\n";
    program.regions = "region Part (start + 1:end, :, :);\n".into();
    let expressions = [
        "s * s",
        "fabs(s - mean) + GetX",
        "kind == 2 ? s : far",
        "exp(-s) * rate[kind % 3]",
        "kind - far",
    ];
    for _ in 0..3 {
        let (gate, region) = (rng.pick(&["", "", "if (step % 3 == 1) "]), rng.word("All Part"));
        let (kind, expression) = (rng.word("sum max count"), rng.pick(&expressions));
        program.steering += &format!(
            "{gate}mean = mean / 2 + tanh(region_{kind}({region}, {expression}) / 1000);\n"
        );
    }
    let (gate, kind) = (rng.pick(&["", "if (step % 2) "]), rng.word("sum sum min max count"));
    program.steering +=
        &format!("{gate}region_{kind}_by(All, far > 5 ? -1 : kind, s / 7, totals);\n");
}
