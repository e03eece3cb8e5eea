//! On each kind of series another predictor is best. The forecaster must be near it on all.

use camelot_scheduler::{Forecaster, PREDICTORS};
use fastrand::Rng;

/// The mean error of the forecaster, and that of each predictor alone.
fn errors(series: impl Iterator<Item = f64>) -> (f64, Vec<f64>) {
    let (mut forecaster, mut own, mut each) =
        (Forecaster::default(), 0.0, vec![0.0; PREDICTORS.len()]);
    for value in series {
        if let Some(forecast) = forecaster.forecast() {
            own += (value - forecast).abs();
            each.iter_mut()
                .zip(forecaster.guesses())
                .for_each(|(sum, guess)| *sum += (value - guess).abs());
        }
        forecaster.add(value);
    }
    (own, each)
}

#[test]
fn it_is_near_the_best_predictor_everywhere_and_no_single_one_is() {
    type Shape = fn(usize, &mut Rng) -> f64;
    let shapes: [(&str, Shape); 4] = [
        ("steady", |_, rng| 0.7 + 0.2 * rng.f64()),
        ("stepped", |time, rng| [1.0, 0.25, 0.5][time / 60 % 3] - 0.01 * rng.f64()),
        ("spiky", |_, rng| if rng.u8(..12) == 0 { 0.2 } else { 0.95 + 0.02 * rng.f64() }),
        ("periodic", |time, rng| 0.6 + 0.3 * (time as f64 / 7.0).sin() + 0.01 * rng.f64()),
    ];
    let mut worst = vec![0.0f64; PREDICTORS.len()];
    for (name, shape) in shapes {
        let mut rng = Rng::with_seed(1);
        let (own, each) = errors((0..2000).map(|time| shape(time, &mut rng)));
        let best = each.iter().copied().fold(f64::INFINITY, f64::min);
        assert!(own < 1.15 * best, "{name}: {own} against {each:?}");
        worst.iter_mut().zip(each).for_each(|(worst, error)| *worst = worst.max(error / best));
    }
    assert!(worst.iter().all(|&ratio| ratio > 1.3), "{worst:?}");
}

#[test]
fn the_predictors_compute_what_they_are_named_for() {
    let forecaster = Forecaster::from(vec![8.0, 0.0, 4.0, f64::NAN, 2.0, 16.0]);
    let smoothed = [0.0, 4.0, 2.0, 16.0].iter().fold(8.0, |mean, value| 0.85 * mean + 0.15 * value);
    let expected = [16.0, 9.5, smoothed, 5.5, 6.0, 4.0, 4.0, 4.0];
    assert!(
        forecaster
            .guesses()
            .iter()
            .zip(expected)
            .all(|(found, expected)| (found - expected).abs() < 1e-12)
    );
}
