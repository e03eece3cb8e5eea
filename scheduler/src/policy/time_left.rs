//! How long the rest of a run will take, going by the steps that it has taken.
//!
//! The recent past is cut into equal spans of time. If their paces only scatter, the run is
//! expected to go on at their mean. If they climb or fall, as when a fire spreads or dies, the
//! trend is expected to last as long again.

use super::event_log::Forecast;

const SPANS: usize = 4;
/// The first part of a run says little, since it has to get its memory and warm the caches.
const WARM_UP: f64 = 0.2;
/// The past is consulted for as long as the forecast looks ahead, but for at least so many seconds.
const SHORTEST_MEMORY: f64 = 2.0;
/// Paces whose logarithms differ by less than this are noise.
const NOISE: f64 = 0.15;
/// In a trend each span adds this part of the change. Otherwise it is a jump, as when a job starts.
const LEAST_PART_OF_TREND: f64 = 0.12;
/// However steady the past, a machine's speed wanders by this part. A forecast that looks far
/// beyond what has been seen allows for it several times.
const DRIFT: f64 = 0.04;
/// The seconds between the samples that are kept, and the most that are.
const SHORTEST_GAP: f64 = 5e-4;
const MOST_SAMPLES: usize = 512;

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub step: i32,
    /// The reading of the model's clock.
    pub time: f64,
    /// The seconds that the steps have taken.
    pub seconds: f64,
}

/// A run ends at whichever of these comes first.
#[derive(Clone, Copy, Debug, Default)]
pub struct End {
    pub step: Option<i32>,
    pub time: Option<f64>,
}

#[derive(Default)]
pub struct ProgressHistory(Vec<Progress>);

/// Steps, or the time on the clock.
type Measure = fn(&Progress) -> f64;

impl ProgressHistory {
    /// Says whether the sample is news. A run that has gone back starts its history afresh.
    pub fn add(&mut self, now: Progress) -> bool {
        match self.0.last() {
            Some(last) if now.step < last.step => self.0.clear(),
            Some(last) if now.step == last.step => return false,
            Some(last) if self.0.len() > SPANS && now.seconds - last.seconds < SHORTEST_GAP => {
                return false;
            }
            _ => {}
        }
        if self.0.len() == MOST_SAMPLES {
            self.0 = self.0.iter().copied().step_by(2).collect();
        }
        self.0.push(now);
        self.0.len() > 1
    }

    /// Whether there is a sample for each span, besides that of the warm-up.
    pub fn is_long_enough(&self) -> bool {
        self.0.len() > SPANS + 1
    }

    /// The seconds that a step has taken of late.
    pub fn step_seconds(&self) -> Option<f64> {
        Some(mean_pace(&self.paces(|it| it.step.into(), f64::INFINITY)?.0))
    }

    /// There is none if the end is not known, or if the run has come no nearer to it.
    pub fn forecast(&self, end: End) -> Option<Forecast> {
        let ends: [(Measure, _); 2] =
            [(|it| it.step.into(), end.step.map(f64::from)), (|it| it.time, end.time)];
        let forecasts = ends.into_iter().filter_map(|(measure, end)| self.until(measure, end?));
        forecasts.reduce(|a, b| Forecast {
            left: a.left.min(b.left),
            low: a.low.min(b.low),
            high: a.high.min(b.high),
            ..a
        })
    }

    fn until(&self, measure: Measure, end: f64) -> Option<Forecast> {
        let now = self.0.last()?;
        let ahead = (end - measure(now)).max(0.0);
        let rough = ahead * mean_pace(&self.paces(measure, f64::INFINITY)?.0);
        let (paces, seen) = self.paces(measure, rough.max(SHORTEST_MEMORY))?;
        let [first, .., latest] = paces;
        let changes: Vec<_> = paces.windows(2).map(|pair| (pair[1] / pair[0]).ln()).collect();
        let (change, is_monotonic) =
            ((latest / first).ln(), paces.is_sorted() || paces.iter().rev().is_sorted());
        let (typical, others) = if !is_monotonic || change.abs() < NOISE {
            (
                mean_pace(&paces),
                [f64::min, f64::max].map(|pick| paces.into_iter().fold(first, pick)),
            )
        } else if changes.iter().any(|each| each / change < LEAST_PART_OF_TREND) {
            (latest, [first, latest])
        } else {
            // A span's pace is that of its middle, and slow spans cover less.
            let half = |pace: f64| seen * mean_pace(&paces) / pace / SPANS as f64 / 2.0;
            let slope = (latest - first) / (seen - half(first) - half(latest));
            // The mean pace ahead, if the trend lasts so far. No step gets quite free.
            let lasting = |reach: f64| {
                (latest + slope * (half(latest) + reach * (1.0 - reach / 2.0 / ahead)))
                    .max(latest / 4.0)
            };
            (lasting(seen.min(ahead)), [lasting(ahead), latest])
        };
        let doubt = 1.0 + DRIFT * (ahead / seen + std::f64::consts::E).ln();
        let seconds = |pace: f64| if ahead > 0.0 { pace * ahead } else { 0.0 };
        Some(Forecast {
            step: now.step,
            seconds: now.seconds,
            left: seconds(typical),
            low: seconds(others.into_iter().fold(typical, f64::min) / doubt),
            high: seconds(others.into_iter().fold(typical, f64::max) * doubt),
        })
    }

    /// The seconds for a unit of the measure in each span of at most the last `memory` seconds, and
    /// the units that they cover in all.
    fn paces(&self, measure: Measure, memory: f64) -> Option<([f64; SPANS], f64)> {
        let (first, now) = (self.0.first()?, self.0.last()?);
        let warm = self.0.get(usize::from(self.0.len() > 2))?.seconds;
        let past = (1.0 - WARM_UP) * (now.seconds - first.seconds);
        let span = past.min(now.seconds - warm).min(memory) / SPANS as f64;
        let before = |spans: usize| self.reached(measure, now.seconds - span * spans as f64);
        let paces =
            std::array::from_fn(|index| span / (before(SPANS - index - 1) - before(SPANS - index)));
        let is_sound = paces.iter().all(|pace: &f64| pace.is_finite() && *pace > 0.0);
        is_sound.then(|| (paces, before(0) - before(SPANS)))
    }

    fn reached(&self, measure: Measure, seconds: f64) -> f64 {
        let next = self.0.partition_point(|it| it.seconds < seconds).min(self.0.len() - 1);
        let (from, to) = (&self.0[next.saturating_sub(1)], &self.0[next]);
        let part = (to.seconds - seconds) / (to.seconds - from.seconds).max(f64::MIN_POSITIVE);
        measure(to) - (measure(to) - measure(from)) * part.clamp(0.0, 1.0)
    }
}

/// The spans last equally long, so it is their rates that are averaged.
fn mean_pace(paces: &[f64; SPANS]) -> f64 {
    SPANS as f64 / paces.iter().map(|pace| pace.recip()).sum::<f64>()
}
