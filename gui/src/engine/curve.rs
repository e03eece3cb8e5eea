//! Thins a long series for a plot, and keeps every peak and trough that the plot has room for.

use camelot_study::Score;

/// A curve has the lowest and the highest point of up to so many stretches of its series.
const MOST_STRETCHES: usize = 1024;

/// A step and a value.
pub type Point = (i32, f64);

/// A series as it is plotted.
#[derive(Clone, Default)]
pub struct Curve {
    pub name: String,
    /// Times and finite values of the series, among them its first, its last and its extremes.
    pub points: Vec<[f64; 2]>,
    /// The latest value, which may be NaN.
    pub latest: Option<f64>,
    pub is_gauge: bool,
    pub observed: Vec<[f64; 2]>,
    /// How well the series matches those so far.
    pub score: Option<(Score, f64)>,
}

/// The extremes of a growing series, so that a curve costs only a look at the new points.
#[derive(Default)]
pub struct Envelope {
    /// A stretch has 2 to the power of this many points. Doubling keeps a curve from shimmering.
    level: u32,
    /// For each whole stretch, its lowest and its highest point in order, unless none is finite.
    stretches: Vec<Option<[Point; 2]>>,
}

impl Envelope {
    /// To be called when the series has been cut to this length.
    pub fn cut_back(&mut self, length: usize) {
        if length < self.stretches.len() << self.level {
            *self = Envelope::default();
        }
    }

    /// `series` begins with the points that the last call had, unless it has been cut back.
    pub fn curve(&mut self, name: &str, series: &[Point], time_of: impl Fn(i32) -> f64) -> Curve {
        while series.len() >> self.level > MOST_STRETCHES {
            let pairs = self.stretches.chunks_exact(2);
            self.stretches = pairs.map(|it| extremes(it.iter().flatten().flatten())).collect();
            self.level += 1;
        }
        let new = series[self.stretches.len() << self.level..].chunks_exact(1 << self.level);
        let rest = extremes(new.remainder());
        self.stretches.extend(new.map(extremes));
        let inner = self.stretches.iter().chain([&rest]).flatten().flatten();
        let kept = series.first().into_iter().chain(inner).chain(series.last());
        let mut points: Vec<_> = kept
            .filter(|it| it.1.is_finite())
            .map(|&(step, value)| [time_of(step), value])
            .collect();
        points.dedup();
        Curve {
            name: name.into(),
            points,
            latest: series.last().map(|point| point.1),
            ..Curve::default()
        }
    }
}

fn extremes<'a>(points: impl IntoIterator<Item = &'a Point>) -> Option<[Point; 2]> {
    let mut finite = points.into_iter().enumerate().filter(|(_, point)| point.1.is_finite());
    let mut low = finite.next()?;
    let mut high = low;
    for next in finite {
        low = if next.1.1 < low.1.1 { next } else { low };
        high = if next.1.1 > high.1.1 { next } else { high };
    }
    Some(if low.0 <= high.0 { [*low.1, *high.1] } else { [*high.1, *low.1] })
}
