//! A slider for each parameter, and the log of interventions.

use std::collections::HashMap;

use camelot_run::words::number;
use camelot_run::{Action, ExtraKeys};
use carpet_lang::Ty;
use eframe::egui::{self, DragValue, Grid, RichText, Role, Slider, SliderClamping, Ui, WidgetInfo};

use super::study_form::{Parameter, is_varied, parameters, vary};
use crate::command::{Button, Command, Tab};
use crate::engine::{Request, Status};
use crate::theme::{accent, section};

const MOST_ENTRIES: usize = 200;

#[derive(Default)]
pub struct SliderState {
    /// Values that the engine has not heard of yet, each with the number of its request.
    sent: HashMap<String, (f64, usize)>,
    /// Each slider's far end, which stays put while it is dragged.
    ends: HashMap<String, f64>,
    /// The parameter that the drag in hand has changed.
    dragged: Option<String>,
}

pub struct Steer<'a> {
    pub sliders: &'a mut SliderState,
    pub status: &'a Status,
    /// Those of the run file, which say what a study varies.
    pub keys: &'a mut ExtraKeys,
    pub requests_sent: usize,
    pub can_undo: bool,
    pub can_redo: bool,
}

pub fn show(ui: &mut Ui, steer: Steer, queue: &mut Vec<Command>) {
    let Steer { sliders, status, keys, requests_sent, can_undo, can_redo } = steer;
    sliders.sent.retain(|_, sent| sent.1 > status.requests_handled);
    section(ui, "Parameters");
    let all = parameters(status);
    if all.is_empty() {
        ui.weak("The model has none.");
    }
    let longest = all.iter().map(|it| it.name.len()).max().unwrap_or(0);
    ui.spacing_mut().slider_width = (ui.available_width() - 7.3 * longest as f32 - 146.0).max(50.0);
    Grid::new("parameters").num_columns(4).min_col_width(0.0).show(ui, |ui| {
        for parameter @ Parameter { name, ty, .. } in &all {
            if let Some(chosen) = row(ui, sliders, parameter, keys, queue) {
                sliders.sent.insert(name.clone(), (chosen, requests_sent + 1));
                let continues = sliders.dragged.replace(name.clone()).as_ref() == Some(name);
                let action = Action::Set { name: name.clone(), value: ty.show(ty.of_f64(chosen)) };
                queue.push(Command::Request(Request::Intervene(action, continues)));
            }
            ui.end_row();
        }
    });
    if !ui.input(|input| input.pointer.any_down()) {
        sliders.dragged = None;
    }
    section(ui, "Interventions");
    ui.horizontal(|ui| {
        for (is_possible, button) in [(can_undo, Button::Undo), (can_redo, Button::Redo)] {
            if ui.add_enabled(is_possible, egui::Button::new(button.label())).clicked() {
                queue.push(Command::Button(button));
            }
        }
    });
    log(ui, status, queue);
}

/// Says what sets a parameter, or offers to vary it in a study.
fn mark(ui: &mut Ui, parameter: &Parameter, keys: &mut ExtraKeys, queue: &mut Vec<Command>) {
    let name = &parameter.name;
    if parameter.is_driven {
        ui.label(RichText::new("∿").size(17.0).color(accent(ui, 1)))
            .on_hover_text("A series sets this. A value that you choose lasts until its next row.")
            .widget_info(|| {
                WidgetInfo::labeled(Role::Image, true, format!("A series drives {name}"))
            });
    } else if parameter.is_steered {
        ui.weak("↻").on_hover_text("The model's steering sets this.").widget_info(|| {
            WidgetInfo::labeled(Role::Image, true, format!("Steering sets {name}"))
        });
    } else {
        let button = egui::Button::selectable(is_varied(keys, name), "↔").small();
        let button = ui.add(button).on_hover_text("Vary it in a study");
        if button.accessible_name(format!("Vary {name} in a study")).clicked() {
            vary(keys, parameter);
            queue.push(Command::ShowTab(Tab::Study));
        }
    }
}

/// Gives the new value, if the user has chosen one.
fn row(
    ui: &mut Ui,
    state: &mut SliderState,
    parameter: &Parameter,
    keys: &mut ExtraKeys,
    queue: &mut Vec<Command>,
) -> Option<f64> {
    let (name, ty, held) = (&*parameter.name, parameter.ty, parameter.value);
    let before = state.sent.get(name).map_or(held, |sent| sent.0);
    let end = state.ends.entry(name.into()).or_insert(0.0);
    if *end == 0.0
        || (before / *end > 1.0 || before / *end < 0.0) && !ui.ctx().egui_is_using_pointer()
    {
        *end = far_end(before, ty);
    }
    let (mut value, label) = (before, ui.monospace(name));
    mark(ui, parameter, keys, queue);
    let slider = Slider::new(&mut value, end.min(0.0)..=end.max(0.0))
        .clamping(SliderClamping::Never)
        .show_value(false);
    let slid = ui
        .add(if ty.is_integer() { slider.integer() } else { slider })
        .accessible_name(format!("{name} slider"));
    let field = DragValue::new(&mut value)
        .speed(end.abs() / 400.0)
        .max_decimals(if ty.is_integer() { 0 } else { 15 })
        .custom_formatter(
            |value, _| if value.abs() < 1e10 { number(value) } else { format!("{value:e}") },
        )
        .update_while_editing(false);
    let typed = ui.add(field).labelled_by(label.id);
    ((slid.changed() || typed.changed()) && value != before && value.is_finite()).then_some(value)
}

/// A round number with room for the value to double.
fn far_end(value: f64, ty: Ty) -> f64 {
    let least = if value == 0.0 || !value.is_finite() { 1.0 } else { 2.0 * value.abs() };
    camelot_rasters::round_up(least).max(if ty.is_integer() { 10.0 } else { 0.0 }).copysign(value)
}

fn log(ui: &mut Ui, status: &Status, queue: &mut Vec<Command>) {
    if status.log.is_empty() {
        ui.weak("Move a slider or paint on the map. Each change is logged here with its step, and the saved run file makes it again.");
        return;
    }
    for (index, entry) in status.log.iter().enumerate().rev().take(MOST_ENTRIES) {
        let text = match &entry.action {
            Action::Rule { .. } => format!("{} change the rule", entry.step),
            Action::Stamp { name, corner, .. } => {
                format!("{} stamp {name} at {corner:?}", entry.step)
            }
            _ => format!("{:.60}", entry.to_string()),
        };
        ui.horizontal(|ui| {
            let remove = ui
                .add_enabled(!status.is_running(), egui::Button::new("✕").small())
                .accessible_name(format!("Remove {text}"));
            if remove.clicked() {
                queue.push(Command::Request(Request::RemoveIntervention(index)));
            }
            let text = RichText::new(text).monospace();
            ui.add(
                egui::Label::new(if index < status.made { text } else { text.weak() }).truncate(),
            );
        });
    }
}
