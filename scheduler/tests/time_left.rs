//! Forecasts of the time that is left, on runs whose true time follows from a formula.

use camelot_scheduler::{End, Forecast, Progress, ProgressHistory};
use fastrand::Rng;

const STEPS: i32 = 10_000;

/// The forecast after so many steps, and the seconds that the rest then takes.
fn forecast(after: i32, end: End, mut pace: impl FnMut(i32) -> f64) -> (Forecast, f64) {
    let (mut history, mut seconds) = (ProgressHistory::default(), 0.0);
    for step in 0..=after {
        history.add(Progress { step, time: f64::from(step) / 2.0, seconds });
        seconds += pace(step);
    }
    (history.forecast(end).unwrap(), (after..STEPS).map(pace).sum())
}

fn by_steps(after: i32, pace: impl FnMut(i32) -> f64) -> (Forecast, f64) {
    forecast(after, End { step: Some(STEPS), time: None }, pace)
}

#[track_caller]
fn assert_near((forecast, truth): (Forecast, f64), part: f64) {
    assert!((forecast.left / truth - 1.0).abs() < part, "{forecast:?} for {truth}");
    assert!((forecast.low..forecast.high).contains(&truth), "{forecast:?} for {truth}");
}

#[test]
fn a_slow_start_and_noise_do_not_count() {
    let mut rng = Rng::with_seed(1);
    assert_near(
        by_steps(300, |step| if step == 0 { 0.5 } else { 0.01 * (0.8 + 0.4 * rng.f64()) }),
        0.02,
    );
}

#[test]
fn growing_and_dying_activity_is_followed() {
    assert_near(by_steps(5000, |step| 1e-3 + 1e-6 * f64::from(step)), 0.1);
    assert_near(by_steps(5000, |step| 1.2e-2 - 1e-6 * f64::from(step)), 0.25);
}

#[test]
fn a_machine_that_gets_busy_is_noticed() {
    assert_near(by_steps(5000, |step| if step < 4000 { 0.01 } else { 0.03 }), 0.02);
}

#[test]
fn the_clock_ends_a_run_before_its_steps_do() {
    let end = End { step: Some(100 * STEPS), time: Some(f64::from(STEPS) / 2.0) };
    assert_near(forecast(1000, end, |_| 0.01), 1e-6);
}
