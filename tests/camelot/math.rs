//! `math.h` is within 2 ulp of gcc's `long double` functions, with the same bits everywhere.

use std::f64::consts::FRAC_PI_2;
use std::fs;

use fastrand::Rng;

use crate::generator::{Pick, seeds};
use crate::grid::{Saved, npy};
use crate::harness::Scratch;
use crate::variations::{Engine, REFERENCE};

pub const UNARY: &str = "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh \
                         tanh asinh acosh atanh cbrt erf erfc sqrt fabs floor ceil trunc \
                         rint round";
pub const BINARY: &str = "pow atan2 hypot fmod remainder fmin fmax fdim copysign";
/// Unary too, but kept out of generated programs: they are long, or do not return a real.
const RARE: &str = "exp10 tgamma lgamma logb ilogb signbit llround llrint";
/// C defines these exactly: a `floor` that is 1 ulp off is simply wrong.
const EXACT: &str = "sqrt fabs floor ceil trunc rint round fmod remainder fmin fmax fdim copysign \
                     fma ldexp scalbn nextafter logb ilogb signbit llround llrint";
/// Below -2 `lgamma` has zeros, near which its bound is 2 of these rather than 2 ulp: 2^-59.
const LGAMMA_LEAST_ULP: f64 = f64::EPSILON / 128.0;
const RANDOM_INPUTS: usize = 30_000;

#[test]
fn float_functions() {
    check("float");
}

#[test]
fn double_functions() {
    check("double");
}

fn check(real: &str) {
    let seed = seeds(1).start;
    let scratch = Scratch::new(&format!("math {real} seed {seed}"));
    let unary = UNARY.split(' ').chain(RARE.split(' ')).map(|name| (name, "x"));
    let binary = BINARY.split(' ').map(|name| (name, "x, y"));
    let others = [("nextafter", "x, y"), ("fma", "x, y, z"), ("ldexp", "x, n"), ("scalbn", "x, n")];
    let calls: Vec<_> = unary.chain(binary).chain(others).collect();
    let inputs = inputs(real == "float", &mut Rng::with_seed(seed));
    let found = run_everywhere(&scratch, real, &calls, &inputs);
    let exact = run_long_double(&scratch, real, &calls, &inputs);

    let mut failures = String::new();
    for (f, (name, _)) in calls.iter().enumerate() {
        let bound = if EXACT.split(' ').any(|exact| exact == *name) { 0.501 } else { 2.0 };
        // C lets these two return either zero.
        let signed_zeros = !matches!(*name, "fmin" | "fmax");
        let (found, exact) = (found.grids[f].1.numbers(), &exact[f * inputs.len()..]);
        let error = |i: usize| {
            let is_relaxed = *name == "lgamma" && inputs[i][0] < -2.0;
            let weight = if is_relaxed { (exact[i][1] / LGAMMA_LEAST_ULP).min(1.0) } else { 1.0 };
            ulps(found[i], exact[i], signed_zeros) * weight
        };
        let worst = (0..inputs.len()).max_by(|&a, &b| error(a).total_cmp(&error(b))).unwrap();
        if error(worst) > bound {
            let (ulps, input) = (error(worst), inputs[worst]);
            let (found, expected) = (found[worst], exact[worst][0]);
            failures += &format!(
                "{name} is {ulps:.2} ulp off at [x, y, z, n] = {input:?}: \
                 {found:?}, not {expected:?}\n"
            );
        }
    }
    assert!(failures.is_empty(), "{failures}{}", found.command);
}

/// `residual` is what the exact value exceeds `rounded` by, in units of `ulp`.
fn ulps(found: f64, [rounded, ulp, residual]: [f64; 3], signed_zeros: bool) -> f64 {
    let are_zeros = signed_zeros && found == 0.0 && rounded == 0.0;
    if found.is_finite() && rounded.is_finite() && !are_zeros {
        ((found - rounded) / ulp - residual).abs()
    } else if found.to_bits() == rounded.to_bits() || found.is_nan() && rounded.is_nan() {
        0.0
    } else {
        f64::INFINITY
    }
}

/// Rows of x, y, z and n: every pair of special values, then random ones on many scales.
fn inputs(single: bool, rng: &mut Rng) -> Vec<[f64; 4]> {
    let narrow = |value: f64| if single { f64::from(value as f32) } else { value };
    let (limits, exponent) = match single {
        true => ([f32::MAX, f32::MIN_POSITIVE, 1e-45, f32::EPSILON].map(f64::from), 150),
        false => ([f64::MAX, f64::MIN_POSITIVE, 5e-324, f64::EPSILON], 1075),
    };
    let [.., epsilon] = limits;
    let near_ties = [1.0 + epsilon, 1.0 - epsilon / 2.0, 0.5 - epsilon / 4.0, 1.0 / epsilon + 1.0];
    let plain = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 10.0, FRAC_PI_2, 1e22, f64::INFINITY];
    let magnitudes = [&limits[..], &near_ties, &plain].concat();
    let special: Vec<_> = magnitudes.iter().flat_map(|&m| [m, -m]).chain([f64::NAN]).collect();

    let mut pairs: Vec<_> =
        special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y])).collect();
    let mut random = || {
        let unit = rng.f64() * 2.0 - 1.0;
        match rng.u8(..10) {
            0..=3 => unit * rng.pick(&[1.0, 1.0, 4.0, 30.0, 110.0, 750.0, 1100.0, 1e6]),
            4 => libm::ldexp(unit, rng.i32(-exponent..exponent)),
            5 => libm::ldexp(unit, rng.i32(-60..60)),
            6 | 7 => rng.pick(&[1.0, 1.0, -1.0]) + libm::ldexp(unit, -rng.i32(0..50)),
            8 => f64::from(rng.i32(-80..80)) / 2.0,
            _ => (unit * rng.pick(&[10.0, 1e3, 1e7])).round() * FRAC_PI_2,
        }
    };
    pairs.extend((0..RANDOM_INPUTS).map(|_| [random(), random()]));
    // The zeros of `lgamma`, a pole, and where `tgamma` and `erfc` leave the range.
    for centre in [2.0, -2.457_024_738_220_8, -2.747_682_646_727_4, -7.0, 171.6, -171.5, 27.0] {
        pairs.extend((0..200).map(|i| [centre + libm::ldexp(rng.f64() - 0.5, -i / 4), 1.0]));
    }
    let complete = |pair: [f64; 2]| {
        let [x, y] = pair.map(narrow);
        // Against the rounded product, only a fused multiply-add leaves anything.
        let addends = [-x * y, rng.f64(), rng.pick(&special)];
        let most = rng.pick(&[10, exponent, 2 * exponent, i32::MAX]);
        [x, y, narrow(rng.pick(&addends)), rng.i32(-most..=most).into()]
    };
    pairs.into_iter().map(complete).collect()
}

fn run_everywhere(
    scratch: &Scratch,
    real: &str,
    calls: &[(&str, &str)],
    inputs: &[[f64; 4]],
) -> Saved {
    let suffix = if real == "float" { "f" } else { "" };
    let outputs: Vec<_> = calls.iter().map(|(name, _)| format!("of_{name}")).collect();
    let mut model = format!(
        "#include <math.h>\ncadef {{ dimension 1; state ({real} x, y, z, {}; int n); }}\n\
         {{\n{real} x = cell_x, y = cell_y, z = cell_z;\nint n = cell_n;\n",
        outputs.join(", ")
    );
    for (name, arguments) in calls {
        let suffix = if *name == "signbit" { "" } else { suffix };
        model += &format!("update(cell_of_{name}, {name}{suffix}({arguments}));\n");
    }
    scratch.write("model.cpt", model + "}\n");

    let mut arguments = "run model.cpt --steps 1".to_owned();
    for (i, name) in ["x", "y", "z", "n"].into_iter().enumerate() {
        let (shape, column) = ([inputs.len() as u64], inputs.iter().map(|row| row[i]));
        let bytes = match (name, real) {
            ("n", _) => npy(&shape, column.map(|value| value as i32)),
            (_, "float") => npy(&shape, column.map(|value| value as f32)),
            _ => npy(&shape, column),
        };
        scratch.write(&format!("{name}.npy"), bytes);
        arguments += &format!(" --load {name}={name}.npy");
    }
    let run = |flags: &str, prefix| {
        Saved::run(scratch, &format!("{arguments} {flags}"), prefix, &outputs)
    };
    let expected = run(REFERENCE, "expected");
    for engine in Engine::all() {
        expected.assert_same_bits(&run(&engine.flags(), "found"), 1);
    }
    expected
}

/// For each call, then each input: the result rounded to `real`, its ulp, and the residual.
fn run_long_double(
    scratch: &Scratch,
    real: &str,
    calls: &[(&str, &str)],
    inputs: &[[f64; 4]],
) -> Vec<[f64; 3]> {
    let (limits, suffix) = if real == "float" { ("FLT", "f") } else { ("DBL", "") };
    let calls: String =
        calls.iter().map(|(name, args)| format!("EACH({name}l({args}))\n")).collect();
    let source = format!(
        r#"#define _GNU_SOURCE
        #include <float.h>
        #include <limits.h>
        #include <math.h>
        #include <stdio.h>
        #define nextafterl nextafter{suffix}
        // What C leaves open, CARPET defines.
        #define signbitl(x) (x == x && signbit(x))
        #define ilogbl(x) (x != x || x == 0 ? INT_MIN : ilogbl(x))
        #define SATURATE(x) (x != x ? 0 : (long)fminl(fmaxl(x, LONG_MIN), LONG_MAX))
        #define llroundl(x) SATURATE(roundl(x))
        #define llrintl(x) SATURATE(rintl(x))
        #define EACH(call) for (rewind(in); fread(row, sizeof row, 1, in);) {{ \
            long double x = row[0], y = row[1], z = row[2]; int n = row[3]; put(call, out); }}
        void put(long double exact, FILE *out) {{
          {real} rounded = exact;
          long double ulp = fmaxl(exp2l(logbl(exact)), {limits}_MIN) * {limits}_EPSILON;
          fwrite((double[]){{rounded, ulp, (exact - rounded) / ulp}}, sizeof(double), 3, out);
        }}
        int main(void) {{
          FILE *in = fopen("inputs.bin", "rb"), *out = fopen("exact.bin", "wb");
          double row[4];
          {calls}
        }}"#
    );
    scratch.write("exact.c", source);
    let bytes: Vec<_> = inputs.iter().flatten().flat_map(|value| value.to_ne_bytes()).collect();
    scratch.write("inputs.bin", bytes);
    scratch.execute(scratch.compile_c("exact"), "").succeeded();
    let bytes = fs::read(scratch.path("exact.bin")).unwrap();
    let numbers: Vec<_> = bytes.as_chunks().0.iter().map(|&b| f64::from_ne_bytes(b)).collect();
    numbers.as_chunks().0.to_vec()
}
