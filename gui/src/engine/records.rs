//! The recorded series as they are plotted: against the model's time, and beside observations.

use camelot_run::Run;
use camelot_study::{ObservedSeries, Score, SeriesRequest};

use super::curve::{Curve, Envelope};

/// While the run goes on, a longer series is not scored.
const MOST_SCORED: usize = 1 << 17;

#[derive(Default)]
pub struct Records {
    /// For each recorded series.
    envelopes: Vec<Envelope>,
    observed: Vec<ObservedSeries>,
    score: Score,
}

/// The clock's reading after each step that has recorded anything.
struct Times<'a>(Option<&'a [(i32, f64)]>);

impl Times<'_> {
    fn of(run: &Run) -> Times<'_> {
        Times(run.model().time_series().map(|index| run.records()[index].points()))
    }

    /// After so many steps. Without a record of the time, that is their number.
    fn after(&self, steps: i32) -> f64 {
        let Some(times) = self.0 else { return steps.into() };
        match times.partition_point(|time| time.0 < steps).checked_sub(1) {
            Some(last) => times[last].1,
            None if starts_in_setup(times) => times[0].1,
            None => 0.0,
        }
    }
}

/// Whether the first point comes from `setup`, which records at step 0 too.
fn starts_in_setup(points: &[(i32, f64)]) -> bool {
    points.get(1).is_some_and(|second| second.0 == 0)
}

impl Records {
    /// Gives the reasons why some of the tables cannot be used.
    pub fn observe(&mut self, run: &Run, requests: &[String], score: Score) -> Vec<String> {
        let (calendar, period) = (run.calendar(), run.settings().series_every);
        let read = |text: &String| {
            let request: SeriesRequest = text.parse()?;
            let series = camelot_run::series(run.model(), &request.record);
            series
                .and_then(|_| ObservedSeries::read(&request, calendar, period))
                .map_err(|it| it.to_string())
        };
        let mut failures = Vec::new();
        self.observed.clear();
        for request in requests {
            match read(request) {
                Ok(series) => self.observed.push(series),
                Err(cause) => failures.push(cause),
            }
        }
        self.score = score;
        failures
    }

    /// To be called whenever the run has moved.
    pub fn follow(&mut self, run: &Run, has_new_model: bool) {
        if has_new_model {
            self.envelopes.clear();
        }
        for (envelope, series) in self.envelopes.iter_mut().zip(run.records()) {
            envelope.cut_back(series.len());
        }
    }

    pub fn curves(&mut self, run: &Run, has_time: bool) -> Vec<Curve> {
        let (model, times) = (run.model(), Times::of(run));
        let has_clock = times.0.is_some() || run.calendar().clock.counts_steps();
        self.envelopes.resize_with(model.series.len(), Envelope::default);
        let mut curves = Vec::new();
        for (index, (name, series)) in model.series.iter().zip(run.records()).enumerate() {
            if model.time_series() == Some(index) {
                continue;
            }
            let mut curve =
                self.envelopes[index].curve(name, series.points(), |step| times.after(step + 1));
            let is_setup = starts_in_setup(series.points()) || run.step() == 0;
            if let (Some(first), true) = (curve.points.first_mut(), is_setup) {
                first[0] = times.after(0);
            }
            curve.is_gauge = model.extension.gauges.iter().any(|gauge| gauge.series == *name);
            if let Some(observed) = self.observed.iter().find(|it| it.request.record == *name) {
                let points = observed.points(run.calendar()).unwrap_or_default().into_iter();
                let placed = points.filter_map(|(at, value)| match observed.is_by_step() {
                    true if times.0.is_some() && at >= run.step().into() => None,
                    true => Some([times.after(at as i32 + 1), value]),
                    false => has_clock.then_some([at, value]),
                });
                curve.observed = placed.collect();
                if has_time || series.len() <= MOST_SCORED {
                    curve.score = observed.score(run, self.score).ok().map(|it| (self.score, it));
                }
            }
            curves.push(curve);
        }
        curves
    }
}
