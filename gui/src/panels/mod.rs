//! The panels, and where each goes. They change only what they edit in place, such as the text or
//! the view; for all else they queue commands.

mod bars;
mod editor;
mod forms;
mod highlight;
mod layers;
mod map;
mod nodes;
mod notes;
mod overlays;
mod plots;
mod series;
mod setup;
mod start;
mod steer;
mod timeline;
mod tools;
mod typing;

use camelot_runtime::files::Layer;
use eframe::egui::{CentralPanel, Frame, Id, Modal, Panel, ScrollArea, Ui};

use crate::app::App;
use crate::command::{Command, Purpose};
use crate::document::file_name;
use crate::session::{Session, Tab};

pub fn show(ui: &mut Ui, app: &mut App) {
    let App { session, is_at_start, queue, notice, .. } = app;
    let mut open = if *is_at_start { None } else { session.as_mut() };
    Panel::top("menus").show(ui, |ui| bars::top(ui, open.as_deref_mut(), queue));
    Panel::bottom("notice").show(ui, |ui| bars::bottom(ui, open.as_deref(), notice));
    match open {
        Some(session) => workspace(ui, session, queue),
        None => drop(CentralPanel::default_margins().show(ui, |ui| start::show(ui, app))),
    }
    if let Some(chooser) = &mut app.chooser
        && !chooser.show(ui, &mut app.queue)
    {
        app.chooser = None;
    }
    ask_about_drop(ui, app);
}

fn workspace(ui: &mut Ui, session: &mut Session, queue: &mut Vec<Command>) {
    // Code needs more room than sliders do, so each keeps a width of its own.
    let (id, width) = if session.tab == Tab::Model {
        ("code", 0.44 * ui.available_width())
    } else {
        ("side", 330.0)
    };
    Panel::left(id)
        .default_size(width.min(760.0))
        .min_size(300.0)
        .max_size(0.7 * ui.available_width())
        .show(ui, |ui| {
            ui.add_space(4.0);
            ui.horizontal(|ui| {
                for (tab, name) in [
                    (Tab::Model, "Model"),
                    (Tab::Setup, "Setup"),
                    (Tab::Steer, "Steer"),
                    (Tab::Nodes, "Nodes"),
                ] {
                    ui.selectable_value(&mut session.tab, tab, name);
                }
            });
            ui.separator();
            notes::show(ui, session);
            let show = match session.tab {
                Tab::Model => return editor::show(ui, session, queue),
                Tab::Setup => setup::show,
                Tab::Steer => steer::show,
                Tab::Nodes => nodes::show,
            };
            // What is too wide must scroll, or the panel would grow with every frame.
            ScrollArea::both()
                .id_salt(session.tab as u8)
                .auto_shrink(false)
                .show(ui, |ui| show(ui, session, queue));
        });
    Panel::bottom("plots")
        .resizable(true)
        .default_size(160.0)
        .min_size(34.0)
        .show(ui, |ui| plots::show(ui, session, queue));
    Panel::bottom("timeline").show(ui, |ui| timeline::show(ui, session, queue));
    Panel::top("tools").show(ui, |ui| tools::bar(ui, session, queue));
    let well = Frame::new().fill(ui.visuals().extreme_bg_color);
    CentralPanel::no_frame().frame(well).show(ui, |ui| map::show(ui, session, queue));
}

fn ask_about_drop(ui: &mut Ui, app: &mut App) {
    let Some(path) = app.dropped.clone() else { return };
    let model = app.session.as_ref().and_then(|session| session.sound_model.as_ref());
    let asked = Modal::new(Id::unique("dropped")).show(ui.ctx(), |ui| {
        ui.heading(file_name(&path));
        let layers = model.iter().flat_map(|model| Layer::all(model)).take(24);
        let choices =
            layers.map(|layer| (format!("Load into {}", layer.name), Purpose::Layer(layer.name)));
        let mut choices = choices.chain([("Look at it by itself".into(), Purpose::Open)]);
        ui.horizontal_wrapped(|ui| {
            choices.by_ref().filter(|choice| ui.button(&choice.0).clicked()).last()
        })
        .inner
    });
    if asked.should_close() || asked.inner.is_some() {
        app.dropped = None;
    }
    app.queue.extend(asked.inner.map(|(_, purpose)| Command::Chosen(purpose, path)));
}
