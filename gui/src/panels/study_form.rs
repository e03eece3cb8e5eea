//! What a study varies and makes: a form for the keys of the run file.

use std::path::Path;

use camelot_run::ExtraKeys;
use camelot_run::words::number;
use camelot_study::{MapRequest, Span, Values, Varied};
use carpet_lang::Ty;
use eframe::egui::{DragValue, Ui};

use super::forms::{form, number_field, typed_if};
use super::observations;
use crate::command::Command;
use crate::document::stem;
use crate::engine::Status;
use crate::study::{StudyKind, USUAL_SAMPLES, varied};
use crate::theme::section;
use crate::view::Pane;

/// Of a longer array, only so many elements are offered.
const MOST_ELEMENTS: usize = 12;
const USUAL_EVALUATIONS: usize = 200;

/// One number among the model's parameters.
pub struct Parameter {
    pub name: String,
    pub ty: Ty,
    pub value: f64,
    pub is_driven: bool,
    pub is_steered: bool,
}

pub fn parameters(status: &Status) -> Vec<Parameter> {
    let elements = status.grid.model.parameters().flat_map(|whole| {
        whole.slots().enumerate().take(MOST_ELEMENTS).map(|(element, slot)| Parameter {
            name: match whole.length {
                1 => whole.name.clone(),
                _ => format!("{}[{element}]", whole.name),
            },
            ty: whole.ty,
            value: whole.ty.show(status.values[slot]).parse().unwrap_or(0.0),
            is_driven: status.driven.contains(&whole.name),
            is_steered: whole.is_steered,
        })
    });
    elements.collect()
}

pub fn is_varied(keys: &ExtraKeys, name: &str) -> bool {
    varied(keys).iter().any(|each| each.name == name)
}

/// From half its value to twice that, unless it is varied already.
pub fn vary(keys: &mut ExtraKeys, Parameter { name, ty, value, .. }: &Parameter) {
    let ends = match value / 2.0 {
        0.0 => [0.0, 1.0],
        half if ty.is_integer() => [half.trunc(), 2.0 * value],
        half => [half, 2.0 * value],
    };
    let ends = [ends[0].min(ends[1]), ends[0].max(ends[1])];
    if !is_varied(keys, name) {
        let values = Values::Any(Span { ends, is_logarithmic: false });
        replace(keys, name, Some(Varied { name: name.clone(), values }));
    }
}

/// Leaves the other entries of `vary` as they are spelt, and keeps `samples` in step.
fn replace(keys: &mut ExtraKeys, name: &str, new: Option<Varied>) {
    let mut all: Vec<_> = keys.all("vary").into_iter().map(String::from).collect();
    let old = all.iter().position(|text| text.split('=').next().map(str::trim) == Some(name));
    all.splice(old.map_or(all.len()..all.len(), |at| at..at + 1), new.map(|it| it.to_string()));
    keys.set("vary", all);
    let samples = keys.get("samples").map_or(USUAL_SAMPLES.to_string(), String::from);
    keys.set("samples", has_ranges(keys).then_some(samples));
}

fn has_ranges(keys: &ExtraKeys) -> bool {
    varied(keys).iter().any(|each| matches!(each.values, Values::Any(_)))
}

pub struct StudyForm<'a> {
    pub keys: &'a mut ExtraKeys,
    pub kind: StudyKind,
    pub status: &'a Status,
    /// The first pane, whose substate new maps are of.
    pub pane: &'a Pane,
    /// The run file, after which new maps are named.
    pub run_file: &'a Path,
}

pub fn show(ui: &mut Ui, mut study: StudyForm, queue: &mut Vec<Command>) {
    section(ui, "Vary");
    ranges(ui, &mut study);
    form("runs").show(ui, |ui| match study.kind {
        StudyKind::Fit => count(ui, study.keys, ("Evaluations", "evaluations"), USUAL_EVALUATIONS),
        StudyKind::Sweep => {
            if has_ranges(study.keys) {
                count(ui, study.keys, ("Samples", "samples"), USUAL_SAMPLES);
            }
            count(ui, study.keys, ("Replicates", "replicates"), 1);
        }
    });
    if study.kind == StudyKind::Sweep {
        section(ui, "Maps");
        maps(ui, &mut study);
    }
    section(ui, "Compare with");
    let StudyForm { keys, status, kind, .. } = study;
    observations::footprint(ui, keys, &status.grid.model, queue);
    let records: Vec<_> = status.records.iter().map(|record| &*record.name).collect();
    observations::series(ui, keys, &records, queue);
    if kind == StudyKind::Fit && !records.is_empty() {
        form("targets").show(ui, |ui| targets(ui, keys, records[0]));
    }
}

fn ranges(ui: &mut Ui, StudyForm { keys, kind, status, .. }: &mut StudyForm) {
    let (all, mut parameters) = (varied(keys), parameters(status));
    parameters.retain(|it| !it.is_steered && !it.is_driven || is_varied(keys, &it.name));
    if parameters.is_empty() {
        ui.weak("The model has no parameter that can be varied.");
    }
    for parameter @ Parameter { name, value, .. } in &parameters {
        let (own, title) = (all.iter().find(|it| it.name == *name), format!("Vary {name}"));
        ui.horizontal(|ui| {
            if ui.checkbox(&mut own.is_some(), name).accessible_name(title).changed() {
                if own.is_some() { replace(keys, name, None) } else { vary(keys, parameter) }
            }
            ui.weak(number(*value));
        });
        if let Some(before) = own {
            let mut own = before.clone();
            ui.horizontal(|ui| values(ui, &mut own, *kind));
            if own.to_string() != before.to_string() {
                replace(keys, name, Some(own));
            }
        }
    }
    // What the model lacks, or what cannot be read, can only be taken away.
    let is_offered = |text: &str| {
        text.parse().is_ok_and(|own: Varied| parameters.iter().any(|it| it.name == own.name))
    };
    listed(ui, keys, "vary", |text| (!is_offered(text)).then(|| text.into()));
}

fn values(ui: &mut Ui, Varied { name, values }: &mut Varied, kind: StudyKind) {
    ui.add_space(18.0);
    ui.spacing_mut().item_spacing.x = 4.0;
    let (mut span, mut count) = match values {
        Values::Listed(all) => return drop(ui.label(all.join(", "))),
        Values::Spaced(span, count) => (*span, *count),
        Values::Any(span) => (*span, 0),
    };
    ui.add(number_field(&mut span.ends[0])).accessible_name(format!("Lowest {name}"));
    ui.label("to");
    ui.add(number_field(&mut span.ends[1])).accessible_name(format!("Highest {name}"));
    let is_positive = span.ends.iter().all(|&end| end > 0.0);
    span.is_logarithmic &= is_positive;
    let log = eframe::egui::Checkbox::new(&mut span.is_logarithmic, "log");
    ui.add_enabled(is_positive, log).accessible_name(format!("Space {name} logarithmically"));
    if kind == StudyKind::Sweep {
        let field = DragValue::new(&mut count).speed(0.1).update_while_editing(false);
        let field = field.custom_formatter(|it, _| {
            if it == 0.0 { "sampled".into() } else { format!("{it} values") }
        });
        let field = field.custom_parser(|text| {
            text.split_whitespace().next().map(|it| it.parse().unwrap_or(0.0))
        });
        ui.add(field)
            .on_hover_text("So many evenly spaced values, or with 0 a Latin hypercube sample")
            .accessible_name(format!("Values of {name}"));
    }
    *values = if count == 0 { Values::Any(span) } else { Values::Spaced(span, count) };
}

fn count(ui: &mut Ui, keys: &mut ExtraKeys, (name, key): (&str, &str), usual: usize) {
    let (label, before) =
        (ui.label(name), keys.get(key).and_then(|it| it.parse().ok()).unwrap_or(usual));
    let mut count = before;
    let field = DragValue::new(&mut count).range(1..=1_000_000).update_while_editing(false);
    if ui.add(field.clamp_existing_to_range(false)).labelled_by(label.id).changed()
        && count != before
    {
        keys.set(key, [count.to_string()]);
    }
    ui.end_row();
}

/// Each value of a key that has a label, with a button that takes it away.
fn listed(ui: &mut Ui, keys: &mut ExtraKeys, key: &str, label: impl Fn(&str) -> Option<String>) {
    let mut all: Vec<_> = keys.all(key).into_iter().map(String::from).collect();
    all.retain(|text| {
        let Some(label) = label(text) else { return true };
        ui.horizontal(|ui| {
            let is_removed =
                ui.small_button("✕").accessible_name(format!("Remove {label}")).clicked();
            ui.label(label);
            !is_removed
        })
        .inner
    });
    keys.set(key, all);
}

fn maps(ui: &mut Ui, StudyForm { keys, status, pane, run_file, .. }: &mut StudyForm) {
    let mut chances: Vec<_> = keys.all("probability").into_iter().map(String::from).collect();
    let mut number = 0;
    chances.retain_mut(|text| {
        number += 1;
        ui.horizontal(|ui| {
            let is_removed = ui
                .small_button("✕")
                .accessible_name(format!("Remove hazard map {number}"))
                .clicked();
            ui.label("Probability of");
            if let Ok(MapRequest { mut measure, file, .. }) = text.parse()
                && observations::condition(
                    ui,
                    &format!("hazard {number}"),
                    &mut measure,
                    &status.grid.model,
                )
            {
                *text = format!("{measure}={}", file.display());
            }
            !is_removed
        })
        .inner
    });
    keys.set("probability", chances);
    let layer = &pane.layer;
    let matched = keys.get("match").and_then(|text| text.parse::<MapRequest>().ok());
    let condition = match matched.filter(|request| request.measure.name == *layer) {
        Some(request) => request.measure.to_string(),
        None => format!("{layer}>{}", pane.threshold.unwrap_or(0.0)),
    };
    let kinds = [
        ("probability", "Hazard map", condition),
        ("mean", "Mean", layer.clone()),
        ("std", "Standard deviation", layer.clone()),
        ("min", "Least", layer.clone()),
        ("max", "Greatest", layer.clone()),
        ("percentile", "Percentile 90", format!("{layer}:90")),
    ];
    for (key, ..) in &kinds[1..] {
        listed(ui, keys, key, |text| {
            Some(format!("{key} of {}", text.rsplit_once('=').map_or(text, |it| it.0)))
        });
    }
    ui.menu_button("Add a map", |ui| {
        for (key, name, subject) in kinds {
            if ui.button(format!("{name} of {layer}")).clicked() {
                let extension = if status.grid.model.dimension == 2 { "tif" } else { "npy" };
                let names =
                    (1..).map(|it| if it == 1 { key.into() } else { format!("{key}-{it}") });
                let mut files = names.map(|it| {
                    run_file.with_file_name(format!("{}-{it}.{extension}", stem(run_file)))
                });
                let taken = MapRequest::of_keys(keys);
                let file = files
                    .find(|file| taken.iter().all(|map| map.file.file_name() != file.file_name()));
                let new = format!("{subject}={}", file.expect("the names do not end").display());
                let all: Vec<_> =
                    keys.all(key).into_iter().map(String::from).chain([new]).collect();
                keys.set(key, all);
            }
        }
    });
}

/// A row for each value at which a record is to end, and one for another.
fn targets(ui: &mut Ui, keys: &mut ExtraKeys, record: &str) {
    let mut all: Vec<_> = keys.all("target").into_iter().map(|it| Some(it.to_owned())).collect();
    all.push(None);
    let check = |text: &str| text.parse::<camelot_study::Target>().map(drop);
    for (index, target) in all.iter_mut().enumerate() {
        typed_if(
            ui,
            &format!("Last value {}", index + 1),
            (&check, &format!("{record}=950")),
            target,
        );
    }
    keys.set("target", all.into_iter().flatten());
}
