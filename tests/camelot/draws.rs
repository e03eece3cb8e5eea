//! Random draws have the right distribution, and none tells anything about another.

use std::f64::consts::SQRT_2;

use crate::grid::Saved;
use crate::harness::Scratch;

const SIZE: [usize; 3] = [128, 64, 48];
/// The few hundred statistics here all stay under this by chance, but for one time in 3,000.
const SIGMAS: f64 = 5.0;
const BINS: usize = 16;

#[test]
fn uniform() {
    let fields = draw("uniform()");
    assert_equally_likely(&pooled(&fields, |u| (u * 4096.0).floor()), 4096);
    assert_independent(&fields, |u| u);
}

#[test]
fn rand() {
    let fields = draw("rand()");
    assert_equally_likely(&pooled(&fields, |r| (r / 2f64.powi(19)).floor()), 4096);
    assert_equally_likely(&pooled(&fields, |r| (r / 1024.0).floor() % 1024.0), 1024);
    assert_equally_likely(&pooled(&fields, |r| r % 1024.0), 1024);
    assert_independent(&fields, |r| r / 2f64.powi(31));
    assert_independent(&fields, |r| r % 16.0 / 16.0);
}

#[test]
fn random_includes_both_ends() {
    assert_equally_likely(&pooled(&draw("random(6)"), |r| r), 7);
    // A plain remainder would favour the lowest third of this range.
    let thirds = pooled(&draw("random(1610612735)"), |r| (r / 2f64.powi(29)).floor());
    assert_equally_likely(&thirds, 3);
}

#[test]
fn normal() {
    let cumulative = |x: f64| libm::erfc(-x / SQRT_2) / 2.0;
    let fields = draw("normal()");
    let values = pooled(&fields, |x| x);
    let count = values.len() as f64;
    for (power, mean, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)] {
        let found = values.iter().map(|x| x.powi(power)).sum::<f64>() / count;
        assert_plausible(&format!("moment {power}"), (found - mean) / (variance / count).sqrt());
    }
    for edge in [-4.0, -3.0, -2.0, 2.0, 3.0, 4.0_f64] {
        let found = values.iter().filter(|&x| x / edge > 1.0).count() as f64;
        let expected = count * cumulative(-edge.abs());
        assert_plausible(&format!("the tail past {edge}"), (found - expected) / expected.sqrt());
    }
    assert_equally_likely(&pooled(&fields, |x| (cumulative(x) * 256.0).floor()), 256);
    assert_independent(&fields, cumulative);
}

/// One draw of every cell, with its name.
type Field = (&'static str, Vec<f64>);

fn draw(call: &str) -> Vec<Field> {
    let scratch = Scratch::new("draws");
    let model = format!(
        "cadef {{ dimension 3; state (double a, b, c, d); }}
         init {{ update(cell_d, {call}); }}
         process one {{ update(cell_a, {call}); update(cell_b, {call}); }}
         process two {{ update(cell_c, {call}); }}"
    );
    scratch.write("model.cpt", model);
    let [x, y, z] = SIZE;
    let run = |flags: &str, substates: &[&str]| {
        let names: Vec<_> = substates.iter().map(|name| name.to_string()).collect();
        let arguments = format!("run model.cpt --size {x}x{y}x{z} {flags}");
        Saved::run(&scratch, &arguments, "draws", &names).grids
    };
    let grids = run("--steps 1 --seed 1", &["a", "b", "c", "d"])
        .into_iter()
        .chain(run("--steps 2 --seed 1", &["a"]))
        .chain(run("--steps 1 --seed 2", &["a"]));
    let names = ["first draw", "next draw", "next process", "init", "next step", "next seed"];
    names.into_iter().zip(grids.map(|(_, grid)| grid.numbers())).collect()
}

fn pooled(fields: &[Field], map: impl Fn(f64) -> f64) -> Vec<f64> {
    fields.iter().flat_map(|(_, values)| values).map(|&value| map(value)).collect()
}

fn assert_equally_likely(values: &[f64], outcomes: usize) {
    let mut counts = vec![0.0; outcomes];
    for &value in values {
        let is_outcome = value.fract() == 0.0 && (0.0..outcomes as f64).contains(&value);
        assert!(is_outcome, "{value} is not one of 0..{outcomes}");
        counts[value as usize] += 1.0;
    }
    let expected = values.len() as f64 / outcomes as f64;
    let chi_square = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    assert_plausible(&format!("spread over {outcomes} outcomes"), sigmas(chi_square, outcomes - 1));
}

/// Pairs different fields at neighbouring cells too: a hash that merely adds the step or the seed
/// to a coordinate repeats itself one cell away.
fn assert_independent(fields: &[Field], to_unit: impl Fn(f64) -> f64) {
    let binned =
        |values: &[f64]| values.iter().map(|&v| (to_unit(v) * BINS as f64) as u8).collect();
    let bins: Vec<Vec<u8>> = fields.iter().map(|(_, values)| binned(values)).collect();
    let (row, layer, cells) = (SIZE[0], SIZE[0] * SIZE[1], bins[0].len());
    let mut pairs = vec![];
    for shift in [1, 2, 16, row - 1, row, row + 1, layer] {
        pairs.push((0, 0, shift));
    }
    for shift in [0, 1, row, layer, cells - 1, cells - row, cells - layer] {
        pairs.extend((1..fields.len()).map(|other| (0, other, shift)));
    }
    for first in 1..fields.len() {
        pairs.extend((first + 1..fields.len()).map(|second| (first, second, 0)));
    }
    for (first, second, shift) in pairs {
        let mut table = [[0.0; BINS]; BINS];
        let shifted = bins[second][shift..].iter().chain(&bins[second]);
        for (&a, &b) in bins[first].iter().zip(shifted) {
            table[usize::from(a)][usize::from(b)] += 1.0;
        }
        let pair = format!("{} and {}, {shift} cells on", fields[first].0, fields[second].0);
        assert_no_association(&pair, &table, cells as f64);
    }
}

fn assert_no_association(pair: &str, table: &[[f64; BINS]; BINS], count: f64) {
    let rows = table.map(|row| row.iter().sum::<f64>());
    let columns: [f64; BINS] = std::array::from_fn(|b| table.iter().map(|row| row[b]).sum());
    let (mut chi_square, mut covariance) = (0.0, 0.0);
    for (a, b) in (0..BINS * BINS).map(|i| (i / BINS, i % BINS)) {
        let expected = rows[a] * columns[b] / count;
        chi_square += (table[a][b] - expected).powi(2) / expected;
        covariance += (table[a][b] - expected) * (a * b) as f64 / count;
    }
    let variance = (BINS * BINS - 1) as f64 / 12.0;
    assert_plausible(&format!("correlation of {pair}"), covariance / variance * count.sqrt());
    assert_plausible(&format!("dependence of {pair}"), sigmas(chi_square, (BINS - 1).pow(2)));
}

/// Wilson and Hilferty's normal approximation to a chi-square.
fn sigmas(chi_square: f64, freedom: usize) -> f64 {
    let variance = 2.0 / (9.0 * freedom as f64);
    ((chi_square / freedom as f64).cbrt() - 1.0 + variance) / variance.sqrt()
}

#[track_caller]
fn assert_plausible(statistic: &str, sigmas: f64) {
    assert!(sigmas.abs() < SIGMAS, "{statistic} is {sigmas:.1} standard deviations off");
}
