//! The questions that the window asks before it goes on. Each says whether it stays open.

use std::path::Path;

use camelot_runtime::files::Layer;
use carpet_lang::ir::Model;
use eframe::egui::{Button, DragValue, Id, Modal, Slider, TextEdit, Ui};

use super::forms::form;
use crate::command::{Command, Purpose};
use crate::document::file_name;
use crate::figure::FigureSettings;
use crate::view::View;

/// What a layer that has been dropped on the window is for.
pub fn dropped(ui: &mut Ui, path: &Path, model: Option<&Model>, queue: &mut Vec<Command>) -> bool {
    let asked = Modal::new(Id::unique("dropped")).show(ui.ctx(), |ui| {
        ui.heading(file_name(path));
        let layers = model.into_iter().flat_map(Layer::all).take(24);
        let loads = layers.map(|it| (format!("Load into {}", it.name), Purpose::Layer(it.name)));
        let others = [
            ("It is the observed extent", Purpose::Footprint),
            ("Lay it over the map", Purpose::Overlay),
            ("Look at it by itself", Purpose::Open),
        ];
        let rows = [loads.collect(), Vec::from(others.map(|(label, it)| (label.to_owned(), it)))];
        let chosen = rows.map(|choices: Vec<_>| {
            let row =
                |ui: &mut Ui| choices.into_iter().filter(|it| ui.button(&it.0).clicked()).last();
            ui.horizontal_wrapped(row).inner
        });
        chosen.into_iter().flatten().next()
    });
    let stays = !asked.should_close() && asked.inner.is_none();
    queue.extend(asked.inner.map(|(_, purpose)| Command::Chosen(purpose, path.into())));
    stays
}

/// How a figure or a film is to look. `pixels` is its size under those settings.
pub fn figure(
    ui: &mut Ui,
    (settings, view): (&mut FigureSettings, &mut View),
    (is_film, pixels): (bool, [usize; 2]),
    queue: &mut Vec<Command>,
) -> bool {
    let asked = Modal::new(Id::unique("figure")).show(ui.ctx(), |ui| {
        ui.heading(if is_film {
            "A film of the steps so far"
        } else {
            "A figure of what is in view"
        });
        form("figure").show(ui, |ui| {
            let label = ui.label("Width");
            let field =
                DragValue::new(&mut settings.width).range(200..=FigureSettings::LONGEST_SIDE);
            ui.add(field.speed(10.0).suffix(" pixels").update_while_editing(false))
                .labelled_by(label.id);
            ui.end_row();
            let label = ui.label("Lettering");
            ui.add(Slider::new(&mut settings.lettering, 0.5..=2.0).prefix("× "))
                .labelled_by(label.id);
            ui.end_row();
            if is_film {
                let label = ui.label("Frames");
                let field = DragValue::new(&mut settings.frames).range(2..=10_000);
                ui.add(field.update_while_editing(false)).labelled_by(label.id);
                ui.end_row();
                let label = ui.label("Frames a second");
                // Browsers slow a GIF down that has more.
                let field = DragValue::new(&mut settings.frame_rate).range(1..=50).speed(0.2);
                ui.add(field.update_while_editing(false)).labelled_by(label.id);
                ui.end_row();
            }
            labels(ui, view);
        });
        let ([width, height], millimetres) = (pixels, pixels[0] as f64 * 25.4 / 300.0);
        ui.weak(format!("{width} × {height} pixels, or {millimetres:.0} mm wide at 300 dpi"));
        ui.horizontal(|ui| {
            let is_accepted = ui.add(Button::new("Choose the file…").selected(true)).clicked();
            if is_accepted {
                queue.push(Command::Choose(Purpose::Figure(*settings, is_film)));
            }
            !ui.button("Cancel").clicked() && !is_accepted
        })
        .inner
    });
    asked.inner && !asked.should_close()
}

/// A row for each name that the figure has, in which to give another.
fn labels(ui: &mut Ui, view: &mut View) {
    let panes = view.panes.iter_mut().filter(|_| view.shows_result).map(|pane| {
        let kind = if pane.baseline.is_some() { "the difference in " } else { "" };
        (format!("{kind}{}", pane.layer), &mut pane.label)
    });
    let overlays = view.overlays.iter_mut().filter(|overlay| overlay.style.is_shown);
    for (name, label) in panes.chain(overlays.map(|it| (it.title.clone(), &mut it.label))) {
        let heading = ui.label(format!("Label of {name}"));
        ui.add(TextEdit::singleline(label).desired_width(200.0)).labelled_by(heading.id);
        ui.end_row();
    }
}
