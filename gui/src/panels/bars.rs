//! The menus and the run's controls at the top, and the line at the bottom.

use camelot_run::words::{number, rate};
use eframe::egui::{self, Align, Layout, MenuBar, RichText, Slider, Ui, vec2};

use crate::command::{Button, Command, Purpose};
use crate::engine::{MessageKind, Pointed, Request, Status};
use crate::session::Session;

/// The far end of the speed slider stands for no limit.
const FASTEST: f64 = 100_000.0;

pub fn top(ui: &mut Ui, session: Option<&mut Session>, queue: &mut Vec<Command>) {
    ui.add_space(3.0);
    ui.horizontal(|ui| {
        ui.allocate_ui(vec2(205.0, 22.0), |ui| {
            MenuBar::new().ui(ui, |ui| menus(ui, session.as_deref(), queue))
        });
        if let Some(session) = session {
            ui.separator();
            controls(ui, session, queue);
        }
    });
    ui.add_space(2.0);
}

fn menus(ui: &mut Ui, session: Option<&Session>, queue: &mut Vec<Command>) {
    let items = |ui: &mut Ui, queue: &mut Vec<Command>, buttons: &[Button]| {
        for &button in buttons {
            let item = egui::Button::new(button.label())
                .shortcut_text(ui.ctx().format_shortcut(&button.shortcut()));
            let is_possible =
                session.is_some() || [Button::Start, Button::Open, Button::Quit].contains(&button);
            queue.extend(
                ui.add_enabled(is_possible, item).clicked().then_some(Command::Button(button)),
            );
        }
    };
    ui.menu_button("File", |ui| {
        items(ui, queue, &[Button::Start, Button::Open, Button::Save, Button::SaveAs, Button::Quit])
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
        let panes = session.iter().flat_map(|session| session.view.panes.iter().enumerate());
        let grids = panes.flat_map(|(index, pane)| {
            let kinds = [
                ("Picture", Purpose::Picture(index)),
                ("Animation", Purpose::Animation(index)),
                ("Raster", Purpose::Raster(index)),
            ];
            kinds.map(|(kind, purpose)| (format!("{kind} of {}…", pane.layer), purpose))
        });
        let others = [
            ("Records…", Purpose::Records),
            ("Checkpoint…", Purpose::Checkpoint),
            ("Run file up to this step…", Purpose::Replay),
        ];
        for (label, purpose) in grids.chain(others.map(|(label, purpose)| (label.into(), purpose)))
        {
            let item = ui.add_enabled(
                session.is_some_and(|it| it.live().is_some()),
                egui::Button::new(label),
            );
            if item.clicked() {
                queue.push(Command::Choose(purpose));
            }
        }
        ui.separator();
        items(ui, queue, &[Button::WriteOutputs]);
    });
    ui.menu_button("View", |ui| {
        items(ui, queue, &[Button::Fit, Button::Find]);
        ui.separator();
        for (theme, name) in
            [(egui::ThemePreference::Light, "Light"), (egui::ThemePreference::Dark, "Dark")]
        {
            if ui.button(name).clicked() {
                ui.ctx().set_theme(theme);
            }
        }
        ui.separator();
        egui::gui_zoom::zoom_menu_buttons(ui);
    });
}

fn controls(ui: &mut Ui, session: &mut Session, queue: &mut Vec<Command>) {
    let play = if session.is_running() { "❚❚ Pause" } else { "▶ Play" };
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
    let (label, mut limit) = (ui.label("Speed"), session.limit.unwrap_or(FASTEST));
    let slider = Slider::new(&mut limit, 1.0..=FASTEST)
        .logarithmic(true)
        .custom_formatter(|it, _| {
            if it >= FASTEST { "no limit".into() } else { format!("{it:.0} steps/s") }
        })
        .custom_parser(|text| {
            text.split_whitespace().next().map(|it| it.parse().unwrap_or(FASTEST))
        });
    if ui.add(slider).labelled_by(label.id).changed() {
        session.limit = Some(limit).filter(|&limit| limit < FASTEST);
        queue.push(Command::Request(Request::Limit(session.limit)));
    }
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        let Some(status) = &session.status else { return };
        let cells = status.grid.world.size.iter().product::<usize>() as f64;
        let text = match session.activity {
            Some(activity) => format!("{activity}…"),
            None if status.is_recording => "Filming…".into(),
            None if status.is_playing && status.pace > 0.0 => rate(status.pace * cells),
            None if status.is_aborted => "The model has ended the run".into(),
            None => format!(
                "{} cells",
                status.grid.model.show_size(status.grid.world.size).replace('x', " × ")
            ),
        };
        ui.add(egui::Label::new(RichText::new(text).weak()).truncate());
    });
}

pub fn bottom(ui: &mut Ui, session: Option<&Session>, notice: &mut Option<(MessageKind, String)>) {
    let pointed = session
        .filter(|session| session.pointer.is_some())
        .and_then(|it| under_pointer(it.status.as_ref()?));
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
            ui.add(
                egui::Label::new(
                    RichText::new(text.lines().next().unwrap_or_default()).color(colour),
                )
                .truncate(),
            );
        }
        _ if session.is_some() => {
            drop(ui.weak("Scroll to zoom, drag to pan. Space plays and pauses."))
        }
        _ => drop(ui.weak("Drop a model, a run file, a checkpoint or a raster on this window.")),
    });
}

fn under_pointer(status: &Status) -> Option<String> {
    let (Pointed { cell, step, values }, grid) = (status.pointed.as_ref()?, &status.grid);
    let axes = ["x", "y", "z"].iter().zip(cell).take(grid.model.dimension);
    let mut parts =
        vec![axes.map(|(axis, at)| format!("{axis} {}", at + 1)).collect::<Vec<_>>().join(", ")];
    if let Some(step) = step {
        parts[0] += &format!(", step {step}");
    }
    if grid.georef.is_some() {
        let centre = match grid.model.is_hexagonal() {
            true => camelot_rasters::hexagons::centre([cell[0] as i64, cell[1] as i64]),
            false => [cell[0] as f64 + 0.5, cell[1] as f64 + 0.5],
        };
        let [east, north] =
            [0, 1].map(|it| grid.world.map_edge[it] + centre[it] * grid.world.map_stride[it]);
        let decimals = (1.0 - grid.world.map_stride[0].abs().log10()).max(0.0) as usize;
        parts.push(format!("map {east:.decimals$}, {north:.decimals$}"));
    }
    if values.is_empty() {
        parts.push("outside the domain".into());
    }
    parts.extend(values.iter().map(|(name, value)| format!("{name} {}", number(*value))));
    Some(parts.join("   "))
}
