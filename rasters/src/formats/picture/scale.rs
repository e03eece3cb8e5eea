//! From values to colours, and the labels of the colour bar.

use super::sink::Rgb;
use crate::grid::Summary;
use crate::grid::look::{Look, NAN_COLOUR};
use crate::values::kind::Kind;

/// Up to this many whole numbers get a block each in the colour bar.
const MOST_CLASSES: f64 = 12.0;
/// The ratio of the ends of a logarithmic scale, if nothing gives it a low end above 0.
const LOG_SPAN: f64 = 1e4;

#[derive(Clone)]
pub struct Scale {
    range: [f64; 2],
    /// Whether some values lie below the range, and above it.
    is_exceeded: [bool; 2],
    is_whole: bool,
    is_logarithmic: bool,
    threshold: Option<f64>,
    palette: Vec<Rgb>,
    names: Vec<String>,
}

impl Scale {
    pub fn new(summary: &Summary, look: &Look, kind: Kind) -> Scale {
        let Summary { min, max, .. } = *summary;
        let has_values = min.is_finite() && max.is_finite() && min <= max;
        let threshold = look.threshold.map(|level| rounded_threshold(level, kind));
        let hidden = look.threshold.unwrap_or(0.0);
        let mut range = look.range.unwrap_or(match has_values {
            true if min >= 0.0 && max > hidden => [min.max(hidden), max],
            true => [min, max],
            false => [0.0; 2],
        });
        let is_logarithmic = look.logarithmic && range[1] > 0.0;
        if is_logarithmic && range[0] <= 0.0 {
            let is_between = 0.0 < hidden && hidden < range[1];
            range[0] = if is_between { hidden } else { range[1] / LOG_SPAN };
        }
        let hides_the_low = threshold.is_some() && min >= -hidden && range[0] <= hidden;
        Scale {
            range,
            is_exceeded: [
                has_values && min < range[0] && !hides_the_low,
                has_values && max > range[1],
            ],
            is_whole: !kind.is_float()
                && !is_logarithmic
                && range.iter().all(|end| end.fract() == 0.0),
            is_logarithmic,
            threshold,
            names: look.classes.clone(),
            palette: (0..256).map(|level| look.colours.colour(f64::from(level) / 255.0)).collect(),
        }
    }

    pub fn range(&self) -> [f64; 2] {
        self.range
    }

    /// Whether the threshold leaves this value undrawn.
    pub fn hides(&self, value: f64) -> bool {
        self.threshold.is_some_and(|threshold| value.abs() <= threshold)
    }

    pub fn colour(&self, value: f64) -> Rgb {
        if value.is_nan() {
            return NAN_COLOUR;
        }
        // The cast clamps infinities, and turns the NaN of a constant grid into level 0.
        self.palette[usize::from((self.fraction(value) * 256.0) as u8)]
    }

    /// The colour at `fraction` of the way along the bar.
    pub fn bar_colour(&self, fraction: f64) -> Rgb {
        match self.classes() {
            Some(classes) => self.colour(self.range[0] + (fraction * classes).floor()),
            None => self.palette[usize::from((fraction * 256.0) as u8)],
        }
    }

    /// The labels, each with its fraction of the way along the bar.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let [low, high] = self.range;
        let (values, step): (Vec<_>, _) = match self.classes() {
            Some(classes) => {
                ((0..classes as u8).map(|class| low + f64::from(class)).collect(), 1.0)
            }
            None if self.is_logarithmic && high / low >= 10.0 => (self.round_ratios(), high),
            None => self.round_values(),
        };
        let ticks = values.iter().enumerate().map(|(index, &value)| {
            let is_end = [index == 0, index + 1 == values.len()];
            let sign = match [0, 1].map(|end| is_end[end] && self.is_exceeded[end]) {
                [true, false] => "≤ ",
                [false, true] => "≥ ",
                _ => "",
            };
            let place = self.classes().map_or(self.fraction(value), |n| (index as f64 + 0.5) / n);
            let largest = if self.is_logarithmic { value } else { low.abs().max(high.abs()) };
            let number = || format!("{sign}{}", label(value, step, largest));
            (place, self.names.get(index).cloned().unwrap_or_else(number))
        });
        ticks.collect()
    }

    /// The ends, and the multiples of a round step that do not crowd them.
    fn round_values(&self) -> (Vec<f64>, f64) {
        let [low, high] = self.range;
        let step = round_up((high / 7.0 - low / 7.0).max(1e-300));
        let multiples = (0..9).map(|n| ((low / step).ceil() + f64::from(n)) * step);
        let inner = multiples.filter(|&value| (0.1..=0.9).contains(&self.fraction(value)));
        let mut values: Vec<_> = [low].into_iter().chain(inner).chain([high]).collect();
        values.dedup();
        (values, step)
    }

    /// The ends, and the powers of ten that do not crowd them or each other.
    fn round_ratios(&self) -> Vec<f64> {
        let [low, high] = self.range;
        let [first, last] = self.range.map(|end| end.log10().ceil() as i32);
        let exponents = (first..=last).step_by(1 + (last - first) as usize / 7);
        let powers = exponents.map(|exponent| 10f64.powi(exponent));
        let inner = powers.filter(|&value| (0.1..=0.9).contains(&self.fraction(value)));
        [low].into_iter().chain(inner).chain([high]).collect()
    }

    fn fraction(&self, value: f64) -> f64 {
        if self.is_logarithmic {
            let [low, high] = self.range;
            return (value.max(low) / low).ln() / (high / low).ln();
        }
        // Halving keeps the widest range finite.
        let [low, high] = self.range.map(|end| end / 2.0);
        (value / 2.0 - low) / (high - low)
    }

    /// The number of whole values, if they are few enough for a block each.
    pub fn classes(&self) -> Option<f64> {
        let count = self.range[1] - self.range[0] + 1.0;
        (self.range[0] == self.range[1] || (self.is_whole && count <= MOST_CLASSES))
            .then_some(count)
    }
}

/// As `cell_h > 0.1f` would have it: a float that was set to 0.1 is not above that.
pub fn rounded_threshold(level: f64, kind: Kind) -> f64 {
    if kind == Kind::F32 { f64::from(level as f32) } else { level }
}

/// The first of 1, 2, 5, 10, 20 and so on, in any decade, that is not below a positive number.
pub fn round_up(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|n| n * power >= least).unwrap_or(10.0) * power
}

/// Keeps a digit or two more than `step` needs and at least four, less the zeros at the end.
fn label(value: f64, step: f64, largest: f64) -> String {
    let decimals = ((value.abs() / step).log10().floor() + 2.0).clamp(3.0, 16.0) as usize;
    let rounded: f64 = format!("{value:.decimals$e}").parse().expect("a printed number");
    let text = match rounded {
        0.0 => "0".to_owned(),
        _ if (1e-3..1e7).contains(&largest) && rounded.abs() >= 1e-4 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    };
    text.replace('-', "−")
}
