//! The values that stand for missing cells.

use crate::grid::Summary;
use crate::values::kind::{Kind, Number};

pub const UNANNOUNCED: &str = "a cell is missing, though the summary says that none is";

/// The marker of an ESRI ASCII grid whose header names none.
pub const ESRI_DEFAULT: f64 = -9999.0;

/// The values that mean "missing": NaN, and the marker however it was rounded on the way.
#[derive(Clone, Copy)]
pub struct Marker {
    low: f64,
    high: f64,
}

impl Marker {
    pub fn new(declared: Option<f64>) -> Marker {
        let marker = declared.unwrap_or(f64::NAN);
        let [least, most] = match marker.abs() {
            // Programs print the largest float32 and float64 with any number of digits.
            3.39e38..3.5e38 => [3.39e38, 3.5e38],
            1.79e308.. => [1.79e308, f64::INFINITY],
            // No integer type holds it, so either it or the cells may have been a float32.
            size if size.fract() != 0.0 || size > 2e19 => {
                [1.0 - 2e-7, 1.0 + 2e-7].map(|it| it * size)
            }
            size => [size; 2],
        };
        let [low, high] = if marker < 0.0 { [-most, -least] } else { [least, most] };
        Marker { low, high }
    }

    #[inline(always)]
    pub fn matches(self, value: f64) -> bool {
        value.is_nan() | (self.low <= value) & (value <= self.high)
    }
}

/// The first of these values that is nearly always a marker, and not a measurement.
pub fn customary_marker(bytes: &[u8], kind: Kind) -> Option<f64> {
    fn any<const N: usize>(bytes: &[u8], test: impl Fn([u8; N]) -> bool) -> bool {
        bytes.as_chunks().0.iter().fold(false, |found, &value| found | test(value))
    }
    let is_customary =
        |value: f64| (value == ESRI_DEFAULT) | (value == -32768.0) | (value == f64::from(f32::MIN));
    kind.specialise(
        #[inline(always)]
        |kind| {
            let mut values = bytes.chunks_exact(kind.bytes()).map(|it| kind.load(it).real());
            // Unlike `any`, a fold vectorises.
            let has_any = match kind {
                Kind::F32 => any(bytes, |it| is_customary(f32::from_le_bytes(it).into())),
                Kind::F64 => any(bytes, |it| is_customary(f64::from_le_bytes(it))),
                _ => values.clone().fold(false, |found, value| found | is_customary(value)),
            };
            if has_any { values.find(|&value| is_customary(value)) } else { None }
        },
    )
}

/// The customary -9999, or else a round number that `kind` can hold, well outside the values.
pub fn choose_marker(summary: &Summary, kind: Kind) -> Option<String> {
    let nines = (4..8).map(|digits| "9".repeat(digits));
    let sizes = nines.chain((8..39).map(|exponent| format!("1e{exponent}")));
    let extreme = match kind {
        Kind::U8 => Some("255"),
        Kind::I16 => Some("-32768"),
        Kind::U16 => Some("65535"),
        Kind::U32 => Some("4294967295"),
        _ => None,
    };
    let is_clear = |text: &String| {
        let marker: f64 = text.parse().expect("a candidate is a number");
        // A GIS may compare as float32, and with a tolerance.
        let margin = marker.abs() * 1e-5;
        !(summary.min - margin..=summary.max + margin).contains(&marker)
            && kind.store(Number::Real(marker), &mut [0; 8][..kind.bytes()]).is_some()
    };
    let negative = sizes.clone().map(|size| format!("-{size}"));
    let mut candidates = negative.chain(extreme.map(String::from)).chain(sizes);
    candidates.find(is_clear).or_else(|| kind.is_float().then(|| "nan".to_owned()))
}
