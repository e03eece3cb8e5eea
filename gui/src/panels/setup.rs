//! The settings of the run file.

use std::path::PathBuf;

use camelot_rasters::Compression;
use camelot_run::{DeviceChoice, Settings, Size};
use camelot_scheduler::{Balance, Transport};
use carpet_lang::ir::Model;
use eframe::egui::{DragValue, Ui};

use super::forms::{choice, file, form, optional, removable, typed, words};
use crate::command::{Button, Command, Purpose};
use crate::engine::Status;
use crate::saving::USUAL_STEPS;
use crate::theme::section;

pub struct Setup<'a> {
    pub settings: &'a mut Settings,
    /// The last one without errors.
    pub model: Option<&'a Model>,
    pub status: Option<&'a Status>,
    /// Whether a checkpoint has settled the grid and the inputs.
    pub is_settled: bool,
}

pub fn show(
    ui: &mut Ui,
    Setup { settings, model, status, is_settled }: Setup,
    queue: &mut Vec<Command>,
) {
    let Some(model) = model else {
        ui.weak("The model has errors. Mend them under Model.");
        return;
    };
    let (size, step) = (status.map(|it| it.grid.world.size), status.map_or(0, |it| it.step));
    section(ui, "Grid");
    form("grid").show(ui, |ui| {
        optional(ui, "Steps", &mut settings.steps, step.max(USUAL_STEPS), 0..=i32::MAX);
        typed(ui, "Until", ("until", "a time or a date"), &mut settings.until);
        if !is_settled {
            grid(ui, settings, model, size);
        }
    });
    if !is_settled {
        section(ui, "Input layers");
        inputs(ui, settings, model, queue);
        super::series::time(ui, settings, model);
        super::series::gauges(ui, settings, model, queue);
    }
    section(ui, "Outputs");
    outputs(ui, settings, model, queue);
}

pub fn ask_for_restart(ui: &mut Ui, queue: &mut Vec<Command>) {
    ui.horizontal(|ui| {
        ui.colored_label(ui.visuals().warn_fg_color, "These settings take a new start.");
        if ui.button("Restart").clicked() {
            queue.push(Command::Button(Button::Reset));
        }
    });
}

fn grid(ui: &mut Ui, settings: &mut Settings, model: &Model, running: Option<[usize; 3]>) {
    ui.label("Size");
    ui.horizontal(|ui| {
        let has_raster = settings.load.iter().any(|(_, file)| !camelot_rasters::is_pattern(file));
        let has_map = settings.size.is_none() && (has_raster || settings.like.is_some());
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
    super::inputs::show(ui, settings, model, queue);
    super::series::show(ui, settings, model);
    ui.horizontal(|ui| {
        adder(ui, "Load a layer", model.own_substates().map(|it| &it.name), Purpose::Layer, queue);
        adder(
            ui,
            "Drive a parameter",
            model.parameters().map(|it| &it.name),
            Purpose::Series,
            queue,
        );
    });
    adder(ui, "Drive a substate", model.own_substates().map(|it| &it.name), Purpose::Series, queue);
}

fn outputs(ui: &mut Ui, settings: &mut Settings, model: &Model, queue: &mut Vec<Command>) {
    listed(ui, "saves", &mut settings.save);
    adder(ui, "Save a substate", model.own_substates().map(|it| &it.name), Purpose::Output, queue);
    match settings.save.iter().any(|(_, file)| camelot_runtime::files::Outputs::takes_frames(file))
        || model.reads_next_time
    {
        true => {
            drop(form("frames").show(ui, |ui| {
                optional(ui, "A frame every", &mut settings.every, 100.0, 1e-9..=1e15)
            }))
        }
        false => settings.every = None,
    }
    if settings
        .save
        .iter()
        .any(|(_, file)| file.extension().is_some_and(|it| it == "tif" || it == "tiff"))
    {
        let none = [(Compression::None, "none".into())];
        form("storage")
            .show(ui, |ui| choice(ui, "Compression", &mut settings.compress, "Deflate", none));
    }
    ui.weak("The command line writes these, and Export does when you ask. Pictures look as the first pane does.");
}

pub fn placement(ui: &mut Ui, settings: &mut Settings, queue: &mut Vec<Command>) {
    form("placement").show(ui, |ui| {
        file(ui, "Grid file", &mut settings.grid, Purpose::Grid, queue);
        if settings.grid.is_none() && settings.shares.is_empty() {
            optional(ui, "Nodes here", &mut settings.nodes, 2, 1..=256);
        }
        if settings.grid.is_none() {
            devices(ui, &mut settings.device);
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

fn devices(ui: &mut Ui, devices: &mut Vec<DeviceChoice>) {
    let names: Vec<_> = devices.iter().map(|&device| String::from(device)).collect();
    let given = Some(names.join(",")).filter(|list| !["", "auto"].contains(&&**list));
    let usual = ["cpu", "cuda:0", "opencl:0", "cpu,cuda:0", "cpu,opencl:0"];
    let other = given.as_deref().filter(|list| !usual.contains(list));
    let mut chosen = given.clone();
    choice(ui, "Devices", &mut chosen, "a GPU if it pays", words(usual.into_iter().chain(other)));
    if chosen != given {
        *devices = chosen.iter().flat_map(|list| list.split(',')).flat_map(str::parse).collect();
    }
}
