//! The values that `--vary` gives a parameter.

use std::str::FromStr;

use camelot_run::{Error, Result, named};
use carpet_lang::Ty;
use carpet_lang::ir::Model;

#[derive(Clone, Debug)]
pub struct Varied {
    pub name: String,
    pub values: Values,
}

#[derive(Clone, Debug)]
pub enum Values {
    Listed(Vec<String>),
    /// So many, from end to end.
    Spaced(Span, usize),
    /// To be drawn from, or searched.
    Any(Span),
}

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub ends: [f64; 2],
    pub is_logarithmic: bool,
}

impl FromStr for Varied {
    type Err = String;

    fn from_str(text: &str) -> Result<Varied, String> {
        let (name, values) = named::<String>(text)?;
        let mut parts: Vec<_> = values.split(':').map(str::trim).collect();
        let is_logarithmic = parts.pop_if(|last| last.eq_ignore_ascii_case("log")).is_some();
        let span = |low: &str, high: &str| {
            let ends: [f64; 2] = [low.parse().ok()?, high.parse().ok()?];
            let is_sound =
                ends.iter().all(|&end| end.is_finite() && (end > 0.0 || !is_logarithmic));
            is_sound.then_some(Span { ends, is_logarithmic })
        };
        let values = match parts[..] {
            [list] if !is_logarithmic => {
                Some(Values::Listed(list.split(',').map(|it| it.trim().into()).collect()))
            }
            [low, high] => span(low, high).map(Values::Any),
            [low, high, count] => {
                let count = count.parse().ok().filter(|&count| count > 0);
                span(low, high).zip(count).map(|(span, count)| Values::Spaced(span, count))
            }
            _ => None,
        };
        let forms = "expected p=1,2,5 or p=LOW:HIGH:COUNT or p=LOW:HIGH, perhaps with :log if both are above 0";
        Ok(Varied { name, values: values.ok_or(forms)? })
    }
}

impl Values {
    /// There is none for a list.
    pub fn span(&self) -> Option<Span> {
        match self {
            Values::Listed(_) => None,
            Values::Spaced(span, _) | Values::Any(span) => Some(*span),
        }
    }
}

/// As `--vary` takes it.
impl std::fmt::Display for Varied {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (span, count) = match &self.values {
            Values::Listed(values) => return write!(f, "{}={}", self.name, values.join(",")),
            Values::Spaced(span, count) => (span, format!(":{count}")),
            Values::Any(span) => (span, String::new()),
        };
        let [low, high] = span.ends.map(camelot_run::words::exact);
        let spacing = if span.is_logarithmic { ":log" } else { "" };
        write!(f, "{}={low}:{high}{count}{spacing}", self.name)
    }
}

impl Varied {
    /// Its type, if the model has it and that holds all its values.
    pub fn check(&self, model: &Model) -> Result<Ty> {
        let (name, (ty, slots)) = (&self.name, camelot_runtime::parameter(model, &self.name)?);
        if slots.len() > 1 {
            return Err(Error::Fault(format!(
                "`{name}` is an array; vary one element, as in `{name}[0]`"
            )));
        }
        let values = match &self.values {
            Values::Listed(values) => values.clone(),
            Values::Spaced(span, _) | Values::Any(span) => {
                let [low, high] = span.ends;
                if !(high - low).is_finite() {
                    return Err(Error::Fault(format!(
                        "`--vary {name}`: the range is too wide to divide"
                    )));
                }
                if ty.is_integer() && low.abs().max(high.abs()) >= (1u64 << 53) as f64 {
                    return Err(Error::Fault(format!(
                        "`--vary {name}`: a range of integers must lie within ±2⁵³; list the values instead"
                    )));
                }
                [0.0, 1.0].map(|it| span.at(it, ty)).into()
            }
        };
        let checked = values.iter().try_for_each(|value| ty.parse(value).map(drop));
        checked.map(|()| ty).map_err(|cause| Error::Fault(format!("`--vary {name}`: {cause}")))
    }
}

impl Span {
    /// The value so far from the first end to the second, with no more digits than tell it apart.
    pub fn at(self, fraction: f64, ty: Ty) -> String {
        let [low, high] = self.ends;
        let value = match self.is_logarithmic {
            true => libm::exp(libm::log(low) * (1.0 - fraction) + libm::log(high) * fraction),
            false => low * (1.0 - fraction) + high * fraction,
        };
        if ty.is_integer() {
            return (value.round() + 0.0).to_string();
        }
        let unit =
            if self.is_logarithmic { value.min((high - low).abs()) } else { (high - low).abs() };
        let digits = libm::log10(value.abs() / unit).ceil() + 7.0;
        let rounded = format!(
            "{value:.0$e}",
            if digits.is_nan() { 16 } else { digits.clamp(0.0, 16.0) as usize }
        );
        camelot_run::words::exact(if digits < -6.0 {
            0.0
        } else {
            rounded.parse().unwrap_or(value)
        })
    }

    /// As [`Self::at`], but each whole number has an equal part, also at the ends.
    pub fn drawn(self, fraction: f64, ty: Ty) -> String {
        let [low, high] = [self.ends[0].min(self.ends[1]), self.ends[0].max(self.ends[1])];
        let margin = if ty.is_integer() && !self.is_logarithmic { 0.499 } else { 0.0 };
        Span { ends: [low - margin, high + margin], ..self }.at(fraction, ty)
    }
}
