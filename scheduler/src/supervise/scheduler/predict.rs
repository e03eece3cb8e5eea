//! Keeps the forecast of the time that is left, and fixes the run's prediction early on.

use super::{Scheduler, Supervisor};
use crate::policy::event_log::{Forecast, Kind, Prediction};
use crate::policy::time_left::{End, Progress, ProgressHistory};
use crate::supervise::request::Balance;
use crate::sync::lock;

/// The prediction is fixed between these parts of the run, as soon as the forecast has settled.
const OBSERVED_PARTS: [f64; 2] = [0.03, 0.25];
/// A forecast has settled if it stays within this part of itself while the run gets twice as long.
const SETTLED: f64 = 0.03;
/// Whatever the forecast does, the prediction is fixed after so many seconds.
const LONGEST_OBSERVED: f64 = 3.0;
/// The same, for a run that only the model can end.
const OBSERVED_WITHOUT_END: f64 = 0.3;
/// A forecast goes into the log when the run has got this part further.
const LOGGED_PART: f64 = 0.02;
const MOST_LOGGED: usize = 200;

#[derive(Default)]
pub struct Outlook {
    history: ProgressHistory,
    latest: Option<Forecast>,
    /// The first of the latest forecasts that agree.
    steady_since: Option<Forecast>,
    is_prediction_fixed: bool,
    has_warned: bool,
    /// What the probes say that the steps take on all nodes, with no other load and no waiting.
    pub(super) least_seconds: Option<f64>,
}

impl Outlook {
    /// Cells have moved, so the steps before say little of those to come.
    pub fn forget_pace(&mut self) {
        self.history = ProgressHistory::default();
    }
}

impl Scheduler {
    /// To be called before and after steps. `until` is the time at which the run ends, if any.
    pub fn observe_progress(&self, now: Progress, until: Option<f64>) {
        let mut supervisor = lock(&self.0);
        if supervisor.outlook.history.add(now) {
            let end = End { step: supervisor.request.steps, time: until };
            let Outlook { history, latest, steady_since, .. } = &mut supervisor.outlook;
            *latest = history.forecast(end);
            let agrees = |earlier: &Forecast| {
                latest.is_some_and(|it| (it.total() / earlier.total() - 1.0).abs() < SETTLED)
            };
            *steady_since = steady_since.filter(agrees).or(*latest);
            supervisor.predict(now);
            supervisor.log_forecast();
            supervisor.warn_of_deadline();
        }
    }

    /// The latest forecast. There is none for a run that only the model can end.
    pub fn time_left(&self) -> Option<Forecast> {
        lock(&self.0).outlook.latest
    }

    /// The seconds that the steps take at best. Until steps have been seen, this leaves out load
    /// and waiting, of which the short probes may have met far more than the run will.
    pub fn least_stepping(&self) -> Option<f64> {
        let supervisor = lock(&self.0);
        match supervisor.outlook.latest {
            Some(_) => supervisor.event_log.predicted?.stepping,
            None => supervisor.outlook.least_seconds,
        }
    }

    /// Whether enough steps have been seen for the event log's prediction to be final.
    pub fn is_prediction_fixed(&self) -> bool {
        lock(&self.0).outlook.is_prediction_fixed
    }
}

impl Supervisor {
    fn predict(&mut self, Progress { step, seconds, .. }: Progress) {
        let may_move = self.request.balance == Balance::Auto
            && self.inventory.entries.len() > 1
            && self.manager.as_ref().is_some_and(|manager| !manager.is_content());
        let Outlook { history, latest, steady_since, is_prediction_fixed, .. } = &mut self.outlook;
        let is_over = latest.is_some_and(|it| it.left == 0.0);
        if *is_prediction_fixed || is_over && self.event_log.predicted.is_some() {
            return;
        }
        let Some(step_seconds) = history.step_seconds() else { return };
        self.event_log.predicted = Some(Prediction {
            stepping: latest.map(|it| it.total()),
            step_seconds,
            efficiency: self.manager.as_ref().map_or(1.0, |manager| manager.measured),
            probed: true,
            step,
        });
        *is_prediction_fixed = match latest {
            _ if seconds >= LONGEST_OBSERVED => true,
            Some(forecast) => {
                let has_settled =
                    !may_move && steady_since.is_some_and(|it| 2.0 * it.seconds <= seconds);
                forecast.passed() >= OBSERVED_PARTS[usize::from(!has_settled)]
                    && history.is_long_enough()
            }
            None => seconds >= OBSERVED_WITHOUT_END,
        };
    }

    fn log_forecast(&mut self) {
        let logged = &mut self.event_log.forecasts;
        let is_new = |now: &Forecast| {
            logged.last().is_none_or(|last| (now.passed() - last.passed()).abs() >= LOGGED_PART)
        };
        if let Some(forecast) = self.outlook.latest.filter(is_new) {
            if logged.len() == MOST_LOGGED {
                *logged = logged.iter().copied().step_by(2).collect();
            }
            logged.push(forecast);
        }
    }

    /// Says so once if neither this pace nor any other nodes will meet the deadline.
    fn warn_of_deadline(&mut self) {
        let Outlook {
            latest: Some(forecast), is_prediction_fixed: true, has_warned: false, ..
        } = self.outlook
        else {
            return;
        };
        let remaining = self.remaining(forecast.step);
        let Some(seconds) = remaining.seconds.filter(|&it| forecast.low > it.max(0.0)) else {
            return;
        };
        let gain = self.manager.as_ref().and_then(|manager| {
            Some(manager.repriced(None).step_seconds / manager.best(remaining, true)?.step_seconds)
        });
        if forecast.low / gain.unwrap_or(1.0).max(1.0) > seconds {
            self.outlook.has_warned = true;
            let reason = format!(
                "the deadline will be missed: the rest takes about {:.1} s, and {:.1} s are left",
                forecast.left,
                seconds.max(0.0)
            );
            self.log(forecast.step, Kind::Warning, reason);
        }
    }
}
