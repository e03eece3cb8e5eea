//! A slider for each parameter, and the log of interventions.

use camelot_run::Action;
use camelot_run::words::number;
use carpet_lang::Ty;
use eframe::egui::{self, DragValue, Grid, RichText, Slider, SliderClamping, Ui};

use crate::command::{Button, Command};
use crate::engine::{Request, Status};
use crate::session::Session;
use crate::session::panel_state::SliderState;
use crate::theme::section;
use crate::undo::Direction;

/// Of a longer array, only so many elements get a slider.
const MOST_ELEMENTS: usize = 12;
const MOST_ENTRIES: usize = 200;

pub fn show(ui: &mut Ui, session: &mut Session, queue: &mut Vec<Command>) {
    let is_running = session.is_running();
    let Session { status: Some(status), sliders, engine, undo, .. } = session else { return };
    sliders.sent.retain(|_, sent| sent.1 > status.requests_handled);
    section(ui, "Parameters");
    let model = &status.grid.model;
    if model.parameters().next().is_none() {
        ui.weak("The model has none.");
    }
    let longest = model
        .parameters()
        .map(|it| it.name.len() + if it.length > 1 { 3 } else { 0 })
        .max()
        .unwrap_or(0);
    ui.spacing_mut().slider_width = (ui.available_width() - 7.3 * longest as f32 - 120.0).max(50.0);
    Grid::new("parameters").num_columns(3).show(ui, |ui| {
        for parameter in model.parameters() {
            for (element, slot) in parameter.slots().enumerate().take(MOST_ELEMENTS) {
                let name = if parameter.length > 1 {
                    format!("{}[{element}]", parameter.name)
                } else {
                    parameter.name.clone()
                };
                let held = parameter.ty.show(status.values[slot]).parse().unwrap_or(0.0);
                if let Some(value) = row(ui, sliders, (&name, parameter.ty), held) {
                    sliders.sent.insert(name.clone(), (value, engine.requests_sent + 1));
                    let value = parameter.ty.show(parameter.ty.of_f64(value));
                    let continues = sliders.dragged.replace(name.clone()).as_ref() == Some(&name);
                    let action = Action::Set { name, value };
                    queue.push(Command::Request(Request::Intervene(action, continues)));
                }
                ui.end_row();
            }
        }
    });
    if !ui.input(|input| input.pointer.any_down()) {
        sliders.dragged = None;
    }
    section(ui, "Interventions");
    ui.horizontal(|ui| {
        for (direction, button) in
            [(Direction::Undo, Button::Undo), (Direction::Redo, Button::Redo)]
        {
            if ui.add_enabled(undo.can(direction), egui::Button::new(button.label())).clicked() {
                queue.push(Command::Button(button));
            }
        }
    });
    log(ui, status, is_running, queue);
}

/// Gives the new value, if the user has chosen one.
fn row(ui: &mut Ui, state: &mut SliderState, (name, ty): (&str, Ty), held: f64) -> Option<f64> {
    let before = state.sent.get(name).map_or(held, |sent| sent.0);
    let end = state.ends.entry(name.into()).or_insert(0.0);
    if *end == 0.0
        || (before / *end > 1.0 || before / *end < 0.0) && !ui.ctx().egui_is_using_pointer()
    {
        *end = far_end(before, ty);
    }
    let (mut value, label) = (before, ui.monospace(name));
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

fn log(ui: &mut Ui, status: &Status, is_running: bool, queue: &mut Vec<Command>) {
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
                .add_enabled(!is_running, egui::Button::new("✕").small())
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
