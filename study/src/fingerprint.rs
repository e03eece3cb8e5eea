//! The texts that are hashed to tell whether a folder holds this study or another.
//!
//! Users' study folders hold these digests, so every byte of the texts is frozen. They look like
//! Rust's `Debug` output, but are spelt out so that renaming a type or a field cannot change them.
//! `{:?}` is used only to quote a string or a path, and to write a number.

use std::path::PathBuf;

use camelot_run::Settings;
use carpet_lang::Ty;

use crate::comparison::Observations;
use crate::design::{Design, Factor};
use crate::measure::{MapRequest, Measure, Statistic, Target};
use crate::member::Role;
use crate::vary::{Span, Values, Varied};

/// Joins the digest of the project, its steps and outputs, and the text of a sweep or a fit.
pub fn of_study(project_digest: &str, settings: &Settings, design: &str) -> String {
    let path = |path: &Option<PathBuf>| option(path.as_ref(), |path| format!("{path:?}"));
    let until = settings.until.as_ref().map(|time| format!(", until {time:?}")).unwrap_or_default();
    format!(
        "({project_digest:?}, {}, ({}, {}, {}, {}, {}), {design:?}{until})",
        option(settings.steps, |steps| steps.to_string()),
        list(&settings.save, |(name, file)| format!("({name:?}, {file:?})")),
        option(settings.every, |every| format!("{every:?}")),
        path(&settings.records),
        path(&settings.report),
        path(&settings.checkpoint),
    )
}

pub fn of_sweep(design: &Design, maps: &[MapRequest], [x, y, z]: [usize; 3]) -> String {
    format!(
        "(Design {{ columns: {}, factors: {}, replicates: {}, seed: {}, count: {} }}, {}, [{x}, {y}, {z}])",
        list(&design.columns, |(name, kind)| format!("({name:?}, {})", role(*kind))),
        list(&design.factors, factor),
        design.replicates,
        design.seed,
        design.count(),
        list(maps, |map| measure(&map.measure) + statistic(map.statistic)),
    )
}

pub fn of_fit(
    parameters: &[Varied],
    footprint: Option<&MapRequest>,
    targets: &[Target],
    evaluations: usize,
    [x, y, z]: [usize; 3],
) -> String {
    let map = |map: &MapRequest| {
        format!("MapRequest {{ measure: {}, file: {:?} }}", measure(&map.measure), map.file)
    };
    format!(
        "({}, {}, {}, {evaluations}, [{x}, {y}, {z}])",
        list(parameters, varied),
        option(footprint, map),
        list(targets, |it| format!("Target {{ name: {:?}, value: {:?} }}", it.name, it.value)),
    )
}

/// What follows the text of a sweep or a fit that has these. A fit's own text has its footprint.
pub fn of_observations(footprint: Option<&MapRequest>, observations: &Observations) -> String {
    let footprint = footprint.map(|it| format!(" match {} {:?}", measure(&it.measure), it.file));
    let series = observations
        .series
        .iter()
        .map(|it| format!(" {} {:?} {:?}", observations.score, it.record, it.file));
    footprint.into_iter().chain(series).collect()
}

/// The values are kept for percentiles, so their levels can change.
fn statistic(statistic: Statistic) -> &'static str {
    match statistic {
        Statistic::Mean => "",
        Statistic::Min => " min",
        Statistic::Max => " max",
        Statistic::StandardDeviation => " std",
        Statistic::Percentile(_) => " percentile",
    }
}

fn factor(factor: &Factor) -> String {
    match factor {
        Factor::Rows(rows) => format!("Rows({})", list(rows, |row| texts(row))),
        Factor::Spaced(range, of, count) => {
            format!("Spaced({}, {}, {count})", span(range), ty(*of))
        }
        Factor::Samples(ranges, count) => {
            let ranges = list(ranges, |(range, of)| format!("({}, {})", span(range), ty(*of)));
            format!("Samples({ranges}, {count})")
        }
    }
}

fn varied(varied: &Varied) -> String {
    let values = match &varied.values {
        Values::Listed(values) => format!("Listed({})", texts(values)),
        Values::Spaced(range, count) => format!("Spaced({}, {count})", span(range)),
        Values::Any(range) => format!("Any({})", span(range)),
    };
    format!("Varied {{ name: {:?}, values: {values} }}", varied.name)
}

fn span(span: &Span) -> String {
    let [low, high] = span.ends;
    format!("Span {{ ends: [{low:?}, {high:?}], is_logarithmic: {} }}", span.is_logarithmic)
}

fn measure(measure: &Measure) -> String {
    let condition = option(measure.condition, |(sign, level)| format!("({sign:?}, {level:?})"));
    let filter = measure.filter.as_ref().map(|it| format!(" where {}", self::measure(it)));
    format!(
        "Measure {{ name: {:?}, condition: {condition} }}{}",
        measure.name,
        filter.unwrap_or_default()
    )
}

fn role(role: Role) -> &'static str {
    match role {
        Role::Parameter => "Parameter",
        Role::Input => "Input",
        Role::Seed => "Seed",
        Role::Label => "Label",
        Role::Series => "Series",
        Role::Weight => "Weight",
    }
}

fn ty(ty: Ty) -> &'static str {
    match ty {
        Ty::Bool => "Bool",
        Ty::I8 => "I8",
        Ty::U8 => "U8",
        Ty::I16 => "I16",
        Ty::U16 => "U16",
        Ty::I32 => "I32",
        Ty::U32 => "U32",
        Ty::I64 => "I64",
        Ty::U64 => "U64",
        Ty::F32 => "F32",
        Ty::F64 => "F64",
    }
}

fn texts(texts: &[String]) -> String {
    list(texts, |text| format!("{text:?}"))
}

fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    format!("[{}]", items.iter().map(show).collect::<Vec<_>>().join(", "))
}

fn option<T>(item: Option<T>, show: impl Fn(T) -> String) -> String {
    item.map_or("None".into(), |item| format!("Some({})", show(item)))
}
