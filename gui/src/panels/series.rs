//! Under Setup: the clock, the series that follow it, and the gauges.

use camelot_run::Settings;
use camelot_run::words::exact;
use camelot_runtime::files::Layer;
use carpet_lang::ir::{Model, TimeUnit};
use eframe::egui::{Label, Ui};

use super::forms::{choice, file, form, listed_name, optional, removable, typed, words};
use super::inputs::{part, resampling};
use crate::command::{Command, Purpose};
use crate::theme::section;

pub fn show(ui: &mut Ui, settings: &mut Settings, model: &Model) {
    if settings.series.is_empty() {
        return;
    }
    form("series").show(ui, |ui| {
        let mut series = std::mem::take(&mut settings.series);
        series.retain_mut(|(name, source)| {
            ui.monospace(&*name);
            let is_removed = ui.horizontal(|ui| removable(ui, source.as_ref())).inner;
            ui.end_row();
            *source = part(ui, name, source);
            if model.substate(name).is_some() {
                resampling(ui, settings, name);
            }
            listed_name(ui, &format!("Interpolate {name}"), name, &mut settings.interpolate);
            listed_name(ui, &format!("Hold the last {name}"), name, &mut settings.hold);
            ui.end_row();
            if is_removed {
                settings.interpolate.retain(|each| each != name);
                settings.hold.retain(|each| each != name);
            }
            !is_removed
        });
        settings.series = series;
        optional(ui, "A row every", &mut settings.series_every, 1.0, 1e-9..=1e15);
    });
}

pub fn time(ui: &mut Ui, settings: &mut Settings, model: &Model) {
    section(ui, "Time");
    form("time").show(ui, |ui| {
        let given = settings.clock.clone().unwrap_or_default();
        let (name, unit) = given.split_once(':').unwrap_or((&given, ""));
        let before = [name, unit].map(|text| Some(text.to_owned()).filter(|it| !it.is_empty()));
        let [mut name, mut unit] = before.clone();
        let (usual, usual_unit) =
            model.clock.as_ref().map_or(("step", "none"), |it| (&it.0, it.1.name()));
        let steered = model.parameters().filter(|it| it.is_steered).map(|it| &*it.name);
        choice(
            ui,
            "Clock",
            &mut name,
            if usual == "step" { "steps" } else { usual },
            words(steered),
        );
        choice(ui, "Unit", &mut unit, usual_unit, words(TimeUnit::ALL.map(TimeUnit::name)));
        if [&name, &unit] != before.each_ref() {
            settings.clock = match unit {
                Some(unit) => Some(format!("{}:{unit}", name.as_deref().unwrap_or(usual))),
                None => name,
            };
        }
        typed(ui, "Start date", ("start", "the inputs' first"), &mut settings.start);
        settings.at_times.retain(|each| {
            let is_removed =
                ui.small_button("✕").accessible_name(format!("Remove {each}")).clicked();
            ui.add(Label::new(each.to_string()).truncate());
            ui.end_row();
            !is_removed
        });
        let mut added = None;
        typed(ui, "At a time", ("at", "t=3600 set p=0.5"), &mut added);
        settings.at_times.extend(added.and_then(|text| text.parse().ok()));
    });
}

pub fn gauges(ui: &mut Ui, settings: &mut Settings, model: &Model, queue: &mut Vec<Command>) {
    if model.dimension != 2 {
        return;
    }
    section(ui, "Gauges");
    form("gauges").show(ui, |ui| {
        let has_points = |it: &Settings| it.gauges.is_some() || !it.gauge_at.is_empty();
        let had_points = has_points(settings);
        file(ui, "Points", &mut settings.gauges, Purpose::Gauges, queue);
        let mut number = 0;
        settings.gauge_at.retain_mut(|(name, point)| {
            let mut text = Some(format!("{name}={}", point.map(exact).join(",")));
            number += 1;
            typed(ui, &format!("Gauge {number}"), ("gauge-at", "empty, to remove it"), &mut text);
            let edited =
                text.and_then(|text| Settings::parse(["--gauge-at", &text]).ok()?.gauge_at.pop());
            edited.map(|edited| (*name, *point) = edited).is_some()
        });
        if has_points(settings) {
            ui.label("Record");
            ui.menu_button(settings.gauge.join(", "), |ui| {
                for Layer { name, .. } in Layer::all(model) {
                    listed_name(ui, &name, &name, &mut settings.gauge);
                }
            });
            ui.end_row();
            optional(ui, "A reading every", &mut settings.gauge_every, 60.0, 1e-9..=1e15);
        }
        if had_points && (!has_points(settings) || settings.gauge.is_empty()) {
            (settings.gauges, settings.gauge_at, settings.gauge, settings.gauge_every) =
                Default::default();
        }
    });
}
