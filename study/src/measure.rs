//! What is taken from each member's grid at its end.

use std::path::PathBuf;
use std::str::FromStr;

use camelot_rasters::{Kind, rounded_threshold};
use camelot_run::{Result, Run};
use camelot_runtime::files::{Extent, Layer, check_alignment};
use carpet_lang::Ty;
use carpet_lang::ir::Model;

pub const COMPARISONS: [&str; 6] = [">=", "<=", "==", "!=", ">", "<"];

/// A substate, or whether it meets a condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub name: String,
    pub condition: Option<(&'static str, f64)>,
    /// A member counts only in the cells where this condition holds.
    pub(crate) filter: Option<Box<Measure>>,
}

/// What a map makes of the members' values in each cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// Of a condition, that is its probability.
    Mean,
    Min,
    Max,
    StandardDeviation,
    /// From 0 to 100.
    Percentile(f64),
}

/// `h=FILE`, `h>0.1=FILE` or `h[h>0]:90=FILE`.
#[derive(Clone, Debug)]
pub struct MapRequest {
    pub measure: Measure,
    pub statistic: Statistic,
    pub file: PathBuf,
}

/// The value at which a recorded series should end.
#[derive(Clone, Debug)]
pub struct Target {
    pub name: String,
    pub value: f64,
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Target, String> {
        let (name, value) = text.rsplit_once('=').unwrap_or_default();
        let value = value.trim().parse().ok().filter(|value: &f64| value.is_finite());
        Ok(Target {
            name: name.trim().into(),
            value: value.ok_or("expected a name, `=` and a number")?,
        })
    }
}

impl MapRequest {
    /// From `h=FILE` or `h[h>0]=FILE`.
    pub fn of_values(text: &str, statistic: Statistic) -> Result<MapRequest, String> {
        let (subject, file) = split_at_file(text)?;
        Ok(MapRequest { measure: Measure::of_values(subject)?, statistic, file })
    }

    /// The maps that the keys of a run file ask for, in the order of a sweep's previews.
    pub fn of_keys(keys: &camelot_run::ExtraKeys) -> Vec<MapRequest> {
        let read = |(key, text): (&str, &str)| match key {
            "probability" => text.parse().ok(),
            "mean" => MapRequest::of_values(text, Statistic::Mean).ok(),
            "std" => MapRequest::of_values(text, Statistic::StandardDeviation).ok(),
            "min" => MapRequest::of_values(text, Statistic::Min).ok(),
            "max" => MapRequest::of_values(text, Statistic::Max).ok(),
            "percentile" => MapRequest::of_percentile(text).ok(),
            _ => None,
        };
        keys.iter().filter_map(read).collect()
    }

    /// What the map shows, such as "probability of h>0.1".
    pub fn title(&self) -> String {
        let measure = &self.measure;
        match self.statistic {
            _ if measure.is_condition() => format!("probability of {measure}"),
            Statistic::Mean => format!("mean {measure}"),
            Statistic::Min => format!("least {measure}"),
            Statistic::Max => format!("greatest {measure}"),
            Statistic::StandardDeviation => format!("standard deviation of {measure}"),
            Statistic::Percentile(level) => format!("percentile {level} of {measure}"),
        }
    }

    /// From `h:90=FILE` or `h[h>0]:90=FILE`.
    pub fn of_percentile(text: &str) -> Result<MapRequest, String> {
        let (subject, file) = split_at_file(text)?;
        let (subject, level) = subject.rsplit_once(':').unwrap_or_default();
        let level =
            level.trim().trim_end_matches('%').parse().ok().filter(|it| (0.0..=100.0).contains(it));
        let level = level.ok_or(
            "expected a substate, `:`, a number from 0 to 100, `=` and a file: 'h:90=FILE'",
        )?;
        Ok(MapRequest {
            measure: Measure::of_values(subject)?,
            statistic: Statistic::Percentile(level),
            file,
        })
    }
}

/// At the first `=` that is not in brackets.
fn split_at_file(text: &str) -> Result<(&str, PathBuf), String> {
    let is_outside = |&(at, _): &(usize, &str)| {
        text[..at].matches('[').count() == text[..at].matches(']').count()
    };
    let at = text.match_indices('=').find(is_outside).map_or(0, |found| found.0);
    match (text[..at].trim(), text.get(at + 1..).unwrap_or_default().trim()) {
        ("", _) | (_, "") => Err("expected a name, `=` and a file".into()),
        (subject, file) => Ok((subject, file.into())),
    }
}

impl FromStr for MapRequest {
    type Err = String;

    fn from_str(text: &str) -> Result<MapRequest, String> {
        let request = || {
            let (name, comparison, rest) = split_at_comparison(text)?;
            let (level, file) = camelot_run::named::<PathBuf>(rest).ok()?;
            Some(MapRequest {
                measure: Measure::of_condition(name, comparison, &level)?,
                statistic: Statistic::Mean,
                file,
            })
        };
        request().ok_or("expected a condition, `=` and a file, in quotes: 'h>0.1=FILE'".into())
    }
}

fn split_at_comparison(text: &str) -> Option<(&str, &'static str, &str)> {
    let (name, rest) = text.split_at(text.find(['<', '>', '=', '!'])?);
    let comparison = COMPARISONS.into_iter().find(|sign| rest.starts_with(sign))?;
    Some((name, comparison, &rest[comparison.len()..]))
}

impl Measure {
    fn of_condition(name: &str, comparison: &'static str, level: &str) -> Option<Measure> {
        let condition = Some((comparison, level.trim().parse().ok()?));
        Some(Measure { name: name.trim().into(), condition, filter: None })
    }

    /// From `h`, `flow[2]` or `h[arrival>0]`.
    fn of_values(text: &str) -> Result<Measure, String> {
        let is_index = |at: usize| text[at + 1..].trim_start().starts_with(char::is_numeric);
        let Some((at, _)) = text.match_indices('[').find(|(at, _)| !is_index(*at)) else {
            return Ok(Measure { name: text.trim().into(), condition: None, filter: None });
        };
        let parts = text[at + 1..].trim_end().strip_suffix(']').and_then(split_at_comparison);
        let filter = parts
            .and_then(|(name, comparison, level)| Measure::of_condition(name, comparison, level));
        let filter = filter.ok_or("expected a condition in the brackets, as in 'h[h>0.1]'")?;
        Ok(Measure { name: text[..at].trim().into(), condition: None, filter: Some(filter.into()) })
    }

    pub fn is_condition(&self) -> bool {
        self.condition.is_some()
    }

    pub fn check(&self, model: &Model) -> Result<Ty> {
        self.filter.as_ref().map(|filter| filter.check(model)).transpose()?;
        Ok(Layer::single(model, &self.name)?.ty)
    }

    /// Whether each of these values of that type meets the condition. NaN meets none.
    pub fn flags(&self, values: &[f64], ty: Ty) -> Vec<u8> {
        let (comparison, level) = self.condition.unwrap_or(("!=", 0.0));
        let level = rounded_threshold(level, if ty == Ty::F32 { Kind::F32 } else { Kind::F64 });
        let [below, at, above] = [["<", "<=", "!="], ["==", "<=", ">="], [">", ">=", "!="]]
            .map(|signs| signs.contains(&comparison));
        let meets =
            |value: f64| below & (value < level) | at & (value == level) | above & (value > level);
        values.iter().map(|&value| meets(value).into()).collect()
    }

    /// For each cell a flag, or without a condition the bytes of a `double`, which is NaN where a
    /// filter leaves the cell out.
    pub fn take(&self, run: &mut Run, maps: Extent) -> Result<Vec<u8>> {
        let model = run.model().clone();
        let own =
            Extent { name: "the member", size: run.world().file_size(), georef: run.georef() };
        check_alignment(&model, [own, maps])?;
        let mut values = run.cells(&self.name)?;
        if let Some(filter) = &self.filter {
            let flags = filter.flags(&run.cells(&filter.name)?, filter.check(&model)?);
            values
                .iter_mut()
                .zip(flags)
                .filter(|(_, flag)| *flag == 0)
                .for_each(|(value, _)| *value = f64::NAN);
        }
        Ok(match self.condition {
            Some(_) => self.flags(&values, self.check(&model)?),
            None => bytemuck::cast_slice(&values).into(),
        })
    }
}

impl std::fmt::Display for Measure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.filter.iter().try_for_each(|filter| write!(f, " where {filter}"))?;
        self.condition.iter().try_for_each(|(comparison, level)| write!(f, "{comparison}{level}"))
    }
}
