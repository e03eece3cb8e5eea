//! The menus and the run's controls at the top, and the line at the bottom.

use camelot_run::words::{number, rate, time_left};
use camelot_runtime::Stride;
use eframe::egui::{self, Align, Layout, MenuBar, RichText, Slider, ThemePreference, Ui, vec2};

use crate::command::{Button, Command, Purpose};
use crate::engine::{MessageKind, Pointed, Request, Status};
use crate::view::View;

/// The far end of the speed slider stands for no limit.
const FASTEST: f64 = 100_000.0;

/// What the top bar has of an open document.
pub struct Controls<'a> {
    pub view: &'a View,
    pub status: Option<&'a Status>,
    pub activity: Option<&'static str>,
    /// In steps a second.
    pub limit: &'a mut Option<f64>,
}

pub fn top(ui: &mut Ui, open: Option<Controls>, queue: &mut Vec<Command>) {
    ui.add_space(3.0);
    ui.horizontal(|ui| {
        ui.allocate_ui(vec2(250.0, 22.0), |ui| {
            MenuBar::new().ui(ui, |ui| menus(ui, open.as_ref(), queue))
        });
        if let Some(open) = open {
            ui.separator();
            controls(ui, open, queue);
        }
    });
    ui.add_space(2.0);
}

fn menus(ui: &mut Ui, open: Option<&Controls>, queue: &mut Vec<Command>) {
    let items = |ui: &mut Ui, queue: &mut Vec<Command>, buttons: &[Button]| {
        for &button in buttons {
            let item = egui::Button::new(button.label())
                .shortcut_text(ui.ctx().format_shortcut(&button.shortcut()));
            if ui.add_enabled(open.is_some() || !button.needs_document(), item).clicked() {
                queue.push(Command::Button(button));
            }
        }
    };
    ui.menu_button("File", |ui| {
        use Button::*;
        items(ui, queue, &[New, Start, Open, Save, SaveAs, Quit])
    });
    ui.menu_button("Run", |ui| {
        items(
            ui,
            queue,
            &[
                Button::PlayOrPause,
                Button::Step,
                Button::StepBack,
                Button::Reset,
                Button::Apply,
                Button::Undo,
                Button::Redo,
            ],
        )
    });
    ui.menu_button("Export", |ui| {
        let is_live = open.and_then(|it| it.status).is_some_and(|status| !status.is_outdated);
        ui.add_enabled_ui(is_live, |ui| exports(ui, open.map(|it| it.view), queue));
        ui.separator();
        items(ui, queue, &[Button::WriteOutputs]);
    });
    ui.menu_button("View", |ui| {
        items(ui, queue, &[Button::Fit, Button::Find]);
        ui.separator();
        let chosen = ui.options(|options| options.theme_preference);
        for (theme, name) in [
            (ThemePreference::Light, "Light"),
            (ThemePreference::Dark, "Dark"),
            (ThemePreference::System, "As the system"),
        ] {
            if ui.selectable_label(theme == chosen, name).clicked() {
                queue.push(Command::Theme(theme));
            }
        }
        ui.separator();
        egui::gui_zoom::zoom_menu_buttons(ui);
    });
    ui.menu_button("Help", |ui| {
        for (page, name) in
            [("gui", "This window"), ("language", "Language reference"), ("tutorial", "Tutorial")]
        {
            if ui.button(name).clicked() {
                queue.push(Command::ShowPage(page));
            }
        }
        items(ui, queue, &[Button::Help]);
    });
}

fn exports(ui: &mut Ui, view: Option<&View>, queue: &mut Vec<Command>) {
    let mut item = |ui: &mut Ui, label: &str, command| {
        if ui.button(label).clicked() {
            queue.push(command);
        }
    };
    item(ui, "Figure of the view…", Command::AskAboutFigure(false));
    item(ui, "Film of the view…", Command::AskAboutFigure(true));
    ui.separator();
    let panes = view.into_iter().flat_map(|view| view.panes.iter().enumerate());
    for (index, pane) in panes.filter(|(_, pane)| pane.baseline.is_none()) {
        let kinds = [
            ("Picture", Purpose::Picture(index)),
            ("Animation", Purpose::Animation(index)),
            ("Raster", Purpose::Raster(index)),
        ];
        for (kind, purpose) in kinds {
            item(ui, &format!("{kind} of {}…", pane.layer), Command::Choose(purpose));
        }
    }
    item(ui, "Records…", Command::Choose(Purpose::Records));
    if view.is_some_and(|view| view.line.len() > 1) {
        item(ui, "Profile…", Command::Choose(Purpose::Profile));
    }
    item(ui, "Totals…", Command::Choose(Purpose::Totals));
    item(ui, "Checkpoint…", Command::Choose(Purpose::Checkpoint));
    item(ui, "Run file up to this step…", Command::Choose(Purpose::Replay));
}

fn controls(
    ui: &mut Ui,
    Controls { status, activity, limit: chosen, .. }: Controls,
    queue: &mut Vec<Command>,
) {
    let play = if status.is_some_and(Status::is_running) { "❚❚ Pause" } else { "▶ Play" };
    for (button, label) in
        [(Button::Reset, "↺ Reset"), (Button::PlayOrPause, play), (Button::Step, "▶❙ Step")]
    {
        let widget = egui::Button::new(label)
            .selected(button == Button::PlayOrPause)
            .min_size(vec2(72.0, 0.0));
        let pressed = ui.add(widget).on_hover_text(ui.ctx().format_shortcut(&button.shortcut()));
        if pressed.clicked() {
            queue.push(Command::Button(button));
        }
    }
    ui.separator();
    let (label, mut limit) = (ui.label("Speed"), chosen.unwrap_or(FASTEST));
    let slider = Slider::new(&mut limit, 1.0..=FASTEST)
        .logarithmic(true)
        .custom_formatter(|it, _| {
            if it >= FASTEST { "no limit".into() } else { format!("{it:.0} steps/s") }
        })
        .custom_parser(|text| {
            text.split_whitespace().next().map(|it| it.parse().unwrap_or(FASTEST))
        });
    if ui.add(slider).labelled_by(label.id).changed() {
        *chosen = Some(limit).filter(|&limit| limit < FASTEST);
        queue.push(Command::Request(Request::Limit(*chosen)));
    }
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        let Some(status) = status else { return };
        let cells = status.grid.world.size.iter().product::<usize>() as f64;
        let text = match activity {
            Some(activity) => format!("{activity}…"),
            None if status.is_recording => "Filming…".into(),
            None if status.is_playing && status.pace > 0.0 => {
                // Under a speed limit, the time that is left is the user's choice.
                let forecast = status.forecast.filter(|it| it.left > 0.0 && chosen.is_none());
                forecast.map(|it| time_left(it) + ", ").unwrap_or_default()
                    + &rate(status.pace * cells)
            }
            None if status.is_aborted => "The model has ended the run".into(),
            None => format!(
                "{} cells",
                status.grid.model.show_size(status.grid.world.size).replace('x', " × ")
            ),
        };
        ui.add(egui::Label::new(RichText::new(text).weak()).truncate());
    });
}

/// `hint` is for when there is no notice and no cell under the pointer.
pub fn bottom(
    ui: &mut Ui,
    pointed: Option<String>,
    hint: &str,
    notice: &mut Option<(MessageKind, String)>,
) {
    ui.horizontal(|ui| match (pointed, notice.clone()) {
        (Some(text), None | Some((MessageKind::Done, _))) => {
            drop(ui.add(egui::Label::new(RichText::new(text).monospace()).truncate()))
        }
        (_, Some((tone, text))) => {
            if ui.small_button("✕").accessible_name("Dismiss").clicked() {
                *notice = None;
            }
            let colour = if tone == MessageKind::Error {
                ui.visuals().error_fg_color
            } else {
                ui.visuals().text_color()
            };
            let line = RichText::new(text.lines().next().unwrap_or_default()).color(colour);
            ui.add(egui::Label::new(line).truncate().show_tooltip_when_elided(false))
                .on_hover_text(text);
        }
        _ => drop(ui.weak(hint)),
    });
}

pub fn under_pointer(status: &Status, view: &View) -> Option<String> {
    let (Pointed { cell, step, values }, grid) = (status.pointed.as_ref()?, &status.grid);
    let axes = ["x", "y", "z"].iter().zip(cell).take(grid.model.dimension);
    let mut parts =
        vec![axes.map(|(axis, at)| format!("{axis} {}", at + 1)).collect::<Vec<_>>().join(", ")];
    if let Some(step) = step {
        parts[0] += &format!(", step {step}");
    }
    if grid.georef.is_some() {
        let [east, north] = grid.point_at(grid.centre_of([cell[0], cell[1]]));
        let decimals = (1.0 - grid.world.map_stride[0].abs().log10()).max(0.0) as usize;
        parts.push(format!("map {east:.decimals$}, {north:.decimals$}"));
    }
    if values.is_empty() {
        parts.push("outside the domain".into());
    }
    for overlay in
        view.overlays.iter().filter(|overlay| overlay.style.is_shown && grid.model.dimension > 1)
    {
        if let Some(cells) =
            overlay.file.cells.as_ref().filter(|it| !it.is_mask() && it.fits(grid.world.size))
        {
            let value = Some(cells.sample(cell.map(Stride::one))[0]).filter(|it| !it.is_nan());
            parts.extend(value.map(|value| format!("{} {}", overlay.title, number(value))));
        }
    }
    parts.extend(values.iter().map(|(name, value)| format!("{name} {}", number(*value))));
    Some(parts.join("   "))
}
