//! Takes out of settings what a model does not have, as happens when its rule is replaced.
//! Each function gives the entries that it took out, as flags.

use std::sync::Arc;

use camelot_run::{Action, Intervention, Settings, TimedIntervention};
use camelot_runtime::files::{Clock, Layer, Outputs};
use camelot_runtime::parameter;
use carpet_lang::ir::Model;

use crate::document::{file_name, rule_model};

/// The inputs and the interventions of a run that begins with this model.
pub fn prune_inputs(settings: &mut Settings, model: &Arc<Model>) -> Vec<String> {
    let mut removed = Removed::default();
    let has_layer = |name: &str| Layer::find(model, name).is_ok();
    let suits = |model: &Arc<Model>, action: &Action| {
        Intervention::check_all(model, &[Intervention { step: 0, action: action.clone() }]).is_ok()
    };
    removed.named("load", &mut settings.load, |name, _| has_layer(name), |it| file_name(it));
    removed.named("nodata", &mut settings.nodata, |name, _| has_layer(name), String::clone);
    removed.single("domain", &mut settings.domain, |name| has_layer(name));
    let is_settable =
        |name: &str, value: &String| match value.starts_with('@') || model.is_open_array(name) {
            true => parameter(model, name).is_ok(),
            false => suits(model, &Action::Set { name: name.into(), value: value.clone() }),
        };
    removed.named("set", &mut settings.set, is_settable, String::clone);
    let is_mentioned = |name: &str, _: &String| model.sources.words().any(|word| word == name);
    removed.named("define", &mut settings.define, is_mentioned, String::clone);
    // Times that were counted by a clock mean nothing without it.
    let has_clock = Clock::new(model, settings.clock.as_deref()).is_ok();
    removed.single("clock", &mut settings.clock, |_| has_clock);
    removed.single("every", &mut settings.every, |_| has_clock);
    removed.single("start", &mut settings.start, |_| has_clock);
    removed.single("until", &mut settings.until, |_| has_clock);
    let can_drive = |name: &str| has_clock && (parameter(model, name).is_ok() || has_layer(name));
    removed.named(
        "series",
        &mut settings.series,
        |name, _| can_drive(name),
        |it| file_name(it.as_ref()),
    );
    removed.listed("interpolate", &mut settings.interpolate, can_drive);
    removed.listed("hold", &mut settings.hold, can_drive);
    removed.listed("gauge", &mut settings.gauge, has_layer);
    if settings.gauge.is_empty() {
        (settings.gauges, settings.gauge_at) = Default::default();
    }
    settings.resample.retain(|(name, _)| has_layer(name));
    let is_unfit = |each: &mut TimedIntervention| {
        !has_clock || !matches!(each.action, Action::Rule { .. }) && !suits(model, &each.action)
    };
    removed
        .0
        .extend(settings.at_times.extract_if(.., is_unfit).map(|each| format!("--at '{each}'")));
    let axes = |words: &String| words.split(',').count();
    removed
        .single("boundary", &mut settings.boundary, |it| [1, model.dimension].contains(&axes(it)));
    settings.size.take_if(|size| {
        size.0.len() < model.dimension || size.0[model.dimension..].iter().any(|&cells| cells > 1)
    });
    let mut current = Some(model.clone());
    settings.at.retain(|each| {
        let Some(model) = &current else { return true };
        if matches!(each.action, Action::Rule { .. }) {
            // After a rule that has errors or has not been read, nothing can be judged.
            current = rule_model(&each.action);
        } else if !suits(model, &each.action) {
            removed.0.push(format!("--at '{each}'"));
            return false;
        }
        true
    });
    removed.0
}

/// The outputs of a run that begins with this model.
pub fn prune_outputs(settings: &mut Settings, first: &Arc<Model>) -> Vec<String> {
    let is_reached = |each: &&Intervention| settings.steps.is_none_or(|end| each.step <= end);
    let rules = settings.at.iter().filter(is_reached);
    let rules = rules.filter(|each| matches!(each.action, Action::Rule { .. }));
    let models = [Some(first.clone())].into_iter().chain(rules.map(|it| rule_model(&it.action)));
    let Some(models) = models.collect::<Option<Vec<_>>>() else { return Vec::new() };
    let last = &models[models.len() - 1];
    let form = |model: &Model, name: &str| {
        Layer::find(model, name).ok().map(|layer| (layer.ty, layer.fields.count))
    };
    let is_constant = |name: &str| models.iter().all(|it| form(it, name) == form(last, name));
    let (mut removed, has_frames) = (Removed::default(), settings.every.is_some());
    let is_saved = |name: &str, file: &std::path::PathBuf| {
        let is_framed = has_frames && Outputs::takes_frames(file);
        let fits = |(_, elements)| elements == 1 || !camelot_rasters::is_picture(file);
        form(last, name).is_some_and(fits) && (!is_framed || is_constant(name))
    };
    removed.named("save", &mut settings.save, is_saved, |it| file_name(it));
    let has_frames = has_frames && settings.save.iter().any(|it| Outputs::takes_frames(&it.1));
    removed.single("every", &mut settings.every, |_| has_frames || first.reads_next_time);
    let has_range = |name: &str, _: &[f64; 2]| form(last, name).is_some();
    removed.named("range", &mut settings.range, has_range, |[low, high]| format!("{low}:{high}"));
    let is_there = |name: &str| form(last, name).is_some();
    removed.named("threshold", &mut settings.threshold, |name, _| is_there(name), f64::to_string);
    removed.listed("log-scale", &mut settings.log_scale, is_there);
    let is_shade = |name: &String| form(last, name).is_some() && (!has_frames || is_constant(name));
    removed.single("shade", &mut settings.shade, is_shade);
    removed.single("slice", &mut settings.slice, |_| last.dimension == 3);
    removed.0
}

#[derive(Default)]
struct Removed(Vec<String>);

impl Removed {
    fn single<T: ToString>(
        &mut self,
        flag: &str,
        value: &mut Option<T>,
        stays: impl Fn(&T) -> bool,
    ) {
        if let Some(value) = value.take_if(|value| !stays(value)) {
            self.0.push(format!("--{flag} {}", value.to_string()));
        }
    }

    fn listed(&mut self, flag: &str, names: &mut Vec<String>, stays: impl Fn(&str) -> bool) {
        self.0.extend(
            names.extract_if(.., |name| !stays(name)).map(|name| format!("--{flag} {name}")),
        );
    }

    fn named<T>(
        &mut self,
        flag: &str,
        entries: &mut Vec<(String, T)>,
        stays: impl Fn(&str, &T) -> bool,
        show: impl Fn(&T) -> String,
    ) {
        let removed = entries.extract_if(.., |(name, value)| !stays(name, value));
        self.0.extend(removed.map(|(name, value)| format!("--{flag} {name}={}", show(&value))));
    }
}
