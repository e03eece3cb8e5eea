//! The settings of the run file.

use std::path::PathBuf;

use camelot_run::{Settings, Size};
use camelot_scheduler::{Balance, Transport};
use carpet_lang::ir::Model;
use eframe::egui::{self, ComboBox, DragValue, Grid, Ui, emath::Numeric};

use crate::command::{Button, Command, Purpose};
use crate::document::{Origin, file_name};
use crate::saving::USUAL_STEPS;
use crate::session::Session;
use crate::theme::section;

pub fn show(ui: &mut Ui, session: &mut Session, queue: &mut Vec<Command>) {
    ask_for_restart(ui, session, queue);
    let Some(model) = session.sound_model.clone() else {
        ui.weak("The model has errors. Mend them under Model.");
        return;
    };
    let size = session.status.as_ref().map(|status| status.grid.world.size);
    let (is_settled, step) =
        (session.document.origin == Origin::Checkpoint, session.live().map_or(0, |it| it.step));
    let settings = &mut session.document.settings;
    section(ui, "Grid");
    form("grid").show(ui, |ui| {
        optional(ui, "Steps", &mut settings.steps, step.max(USUAL_STEPS), 0..=i32::MAX);
        if !is_settled {
            grid(ui, settings, &model, size);
        }
    });
    if !is_settled {
        section(ui, "Input layers");
        inputs(ui, settings, &model, queue);
    }
    section(ui, "Outputs");
    outputs(ui, settings, &model, queue);
}

pub fn ask_for_restart(ui: &mut Ui, session: &Session, queue: &mut Vec<Command>) {
    if session.is_stale() && !session.is_expendable() {
        ui.horizontal(|ui| {
            ui.colored_label(ui.visuals().warn_fg_color, "These settings take a new start.");
            if ui.button("Restart").clicked() {
                queue.push(Command::Button(Button::Reset));
            }
        });
    }
}

pub fn form(name: &str) -> Grid {
    Grid::new(name).num_columns(2).min_col_width(96.0).spacing([8.0, 6.0])
}

/// A row for a number that may be left unsaid.
pub fn optional<T: Numeric>(
    ui: &mut Ui,
    name: &str,
    value: &mut Option<T>,
    usual: T,
    range: std::ops::RangeInclusive<T>,
) {
    let mut is_given = value.is_some();
    ui.checkbox(&mut is_given, name);
    let (mut number, speed) = (
        value.unwrap_or(usual),
        if T::INTEGRAL || usual.to_f64() == 0.0 { 0.2 } else { 0.005 * usual.to_f64() },
    );
    let field = DragValue::new(&mut number).range(range).speed(speed).update_while_editing(false);
    ui.add_enabled(is_given, field).accessible_name(format!("{name} value"));
    *value = is_given.then_some(number);
    ui.end_row();
}

/// A row for one of some words, or none.
pub fn choice<T: PartialEq>(
    ui: &mut Ui,
    name: &str,
    value: &mut Option<T>,
    unsaid: &str,
    options: impl IntoIterator<Item = (T, String)>,
) {
    let (label, options) = (ui.label(name), Vec::from_iter(options));
    let chosen = options
        .iter()
        .find(|option| Some(&option.0) == value.as_ref())
        .map_or(unsaid.into(), |it| it.1.clone());
    let list = ComboBox::from_id_salt(name).selected_text(chosen).width(150.0).show_ui(ui, |ui| {
        ui.selectable_value(value, None, unsaid);
        options
            .into_iter()
            .for_each(|(option, text)| drop(ui.selectable_value(value, Some(option), text)));
    });
    list.response.labelled_by(label.id);
    ui.end_row();
}

pub fn words<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<(String, String)> {
    words.into_iter().map(|word| (word.into(), word.into())).collect()
}

fn grid(ui: &mut Ui, settings: &mut Settings, model: &Model, running: Option<[usize; 3]>) {
    ui.label("Size");
    ui.horizontal(|ui| {
        let has_map = settings.size.is_none()
            && settings.load.iter().any(|(_, file)| !camelot_rasters::is_pattern(file));
        let given = settings
            .size
            .as_ref()
            .map(|size| &size.0[..])
            .or(running.as_ref().map(|it| &it[..]))
            .unwrap_or(&[]);
        let before: Vec<_> =
            (0..model.dimension).map(|axis| given.get(axis).copied().unwrap_or(256)).collect();
        let mut size = before.clone();
        for (cells, axis) in size.iter_mut().zip(["x", "y", "z"]) {
            let field = DragValue::new(cells)
                .range(1..=carpet_lang::limits::AXIS_LENGTH)
                .update_while_editing(false);
            ui.add_enabled(!has_map, field)
                .accessible_name(format!("Size along {axis}"))
                .on_disabled_hover_text("That of the layers");
        }
        if size != before {
            settings.size = Some(Size(size));
        }
    });
    ui.end_row();
    optional(ui, "Cell size", &mut settings.cell_size, 10.0, 1e-9..=1e9);
    let given = settings.boundary.clone().filter(|words| words.contains(','));
    choice(
        ui,
        "Boundary",
        &mut settings.boundary,
        "the model's",
        words(["fixed", "clamp", "torus"].into_iter().chain(given.as_deref())),
    );
    let (label, mut seed) = (ui.label("Seed"), settings.seed.unwrap_or(1));
    if ui
        .add(DragValue::new(&mut seed).speed(0.1).update_while_editing(false))
        .labelled_by(label.id)
        .changed()
    {
        settings.seed = Some(seed);
    }
    ui.end_row();
}

/// A file's name with a button that takes it away. Says whether that was pressed.
pub fn removable(ui: &mut Ui, path: &std::path::Path) -> bool {
    let is_removed =
        ui.small_button("✕").accessible_name(format!("Remove {}", file_name(path))).clicked();
    ui.add(egui::Label::new(file_name(path)).truncate().show_tooltip_when_elided(false))
        .on_hover_text(path.display().to_string());
    is_removed
}

fn listed<T: Into<PathBuf> + Clone>(ui: &mut Ui, id: &str, files: &mut Vec<(String, T)>) {
    if files.is_empty() {
        return;
    }
    form(id).show(ui, |ui| {
        files.retain(|(name, file)| {
            ui.monospace(name);
            let is_removed = ui.horizontal(|ui| removable(ui, &file.clone().into())).inner;
            ui.end_row();
            !is_removed
        })
    });
}

fn adder<'a>(
    ui: &mut Ui,
    title: &str,
    names: impl Iterator<Item = &'a String>,
    purpose: fn(String) -> Purpose,
    queue: &mut Vec<Command>,
) {
    ui.menu_button(title, |ui| {
        let chosen = names.filter(|name| ui.button(format!("{name}…")).clicked());
        queue.extend(chosen.map(|name| Command::Choose(purpose(name.clone()))));
    });
}

fn inputs(ui: &mut Ui, settings: &mut Settings, model: &Model, queue: &mut Vec<Command>) {
    super::layers::show(ui, settings, model);
    listed(ui, "series", &mut settings.series);
    ui.horizontal(|ui| {
        adder(ui, "Load a layer", model.substates.iter().map(|it| &it.name), Purpose::Layer, queue);
        adder(
            ui,
            "Drive a parameter",
            model.parameters().map(|it| &it.name),
            Purpose::Series,
            queue,
        );
    });
    form("meanings").show(ui, |ui| {
        if !settings.series.is_empty() {
            choice(
                ui,
                "Clock",
                &mut settings.clock,
                "steps",
                words(model.parameters().filter(|it| it.is_steered).map(|it| &*it.name)),
            );
            optional(ui, "A row every", &mut settings.series_every, 1.0, 1e-9..=1e15);
        }
    });
}

fn outputs(ui: &mut Ui, settings: &mut Settings, model: &Model, queue: &mut Vec<Command>) {
    listed(ui, "saves", &mut settings.save);
    adder(ui, "Save a substate", model.substates.iter().map(|it| &it.name), Purpose::Output, queue);
    match settings.save.iter().any(|(_, file)| camelot_runtime::files::Outputs::takes_frames(file))
    {
        true => {
            drop(form("frames").show(ui, |ui| {
                optional(ui, "A frame every", &mut settings.every, 100.0, 1e-9..=1e15)
            }))
        }
        false => settings.every = None,
    }
    ui.weak("The command line writes these, and Export does when you ask. Pictures look as the first pane does.");
}

pub fn placement(ui: &mut Ui, settings: &mut Settings, queue: &mut Vec<Command>) {
    form("placement").show(ui, |ui| {
        ui.label("Grid file");
        ui.horizontal(|ui| match &settings.grid {
            Some(path) if removable(ui, path) => settings.grid = None,
            Some(_) => {}
            None => {
                if ui.button("Choose…").clicked() {
                    queue.push(Command::Choose(Purpose::Grid));
                }
            }
        });
        ui.end_row();
        if settings.grid.is_none() && settings.shares.is_empty() {
            optional(ui, "Nodes here", &mut settings.nodes, 2, 1..=256);
        }
        optional(ui, "Threads each", &mut settings.threads, 1, 1..=1024);
        choice(
            ui,
            "Transport",
            &mut settings.transport,
            "as the nodes need",
            [(Transport::Threads, "threads".into()), (Transport::Mpi, "MPI".into())],
        );
        choice(
            ui,
            "Shares",
            &mut settings.balance,
            "follow the load",
            [(Balance::Off, "stay equal".into())],
        );
    });
}
