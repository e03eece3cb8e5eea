//! Where each panel goes, and which part of the state it gets.

use eframe::egui::{CentralPanel, Frame, Panel, ScrollArea, Ui};

use crate::app::App;
use crate::command::{Command, Tab};
use crate::document::Origin;
use crate::panels::timeline::Timeline;
use crate::panels::{
    bars, dialogs, editor, help, layers, map, nodes, notes, plots, setup, start, steer, study,
    timeline, tools,
};
use crate::session::Session;
use crate::undo::Direction;

pub fn show(ui: &mut Ui, app: &mut App) {
    let App { session, is_at_start, queue, notice, .. } = app;
    let mut open = if *is_at_start { None } else { session.as_mut() };
    let controls = open.as_deref_mut().map(|Session { view, status, activity, limit, .. }| {
        bars::Controls { view, status: status.as_ref(), activity: *activity, limit }
    });
    Panel::top("menus").show(ui, |ui| bars::top(ui, controls, queue));
    let pointed = open.as_deref().filter(|session| session.pointer.is_some());
    let pointed = pointed.and_then(|it| bars::under_pointer(it.status.as_ref()?, &it.view));
    let hint = match open.as_deref() {
        Some(session) if session.view.relief().is_some() => {
            "Drag to turn, scroll to zoom, and drag with the right button to pan."
        }
        Some(_) => "Scroll to zoom, drag to pan. Space plays and pauses.",
        None => "Drop a model, a run file, a checkpoint or a raster on this window.",
    };
    Panel::bottom("notice").show(ui, |ui| bars::bottom(ui, pointed, hint, notice));
    match open {
        Some(session) => workspace(ui, session, queue),
        None => {
            let behind = session.as_ref().map(|session| &session.document);
            CentralPanel::default_margins()
                .show(ui, |ui| start::show(ui, &mut app.start, behind, queue));
        }
    }
    help::show(ui, &mut app.help);
    dialogs(ui, app);
}

fn workspace(ui: &mut Ui, session: &mut Session, queue: &mut Vec<Command>) {
    // Code needs more room than sliders do, so each keeps a width of its own.
    let (id, width) = match session.tab {
        Tab::Model => ("code", 0.44 * ui.available_width()),
        _ => ("side", 330.0),
    };
    let panel = Panel::left(id).default_size(width.min(760.0)).min_size(320.0);
    panel.max_size(0.7 * ui.available_width()).show(ui, |ui| side(ui, session, queue));
    let Session { document, status, view, pictures, messages, study, .. } = session;
    let (state, status, study) = (&mut session.plots, status.as_ref(), study.as_ref());
    let height = (0.24 * ui.available_height()).clamp(150.0, 240.0);
    Panel::bottom("plots").resizable(true).default_size(height).min_size(34.0).show(ui, |ui| {
        plots::show(ui, plots::Plots { state, status, view, pictures, messages, study }, queue)
    });
    let line = match (&document.origin, status) {
        (Origin::Frames(frames), _) => {
            Timeline::Frames(frames, document.settings.load.first().map(|load| &load.1))
        }
        (_, Some(status)) => Timeline::Steps(status, document.settings.steps),
        _ => Timeline::Empty,
    };
    Panel::bottom("timeline").show(ui, |ui| timeline::show(ui, line, queue));
    let grid = status.map(|status| &status.grid);
    Panel::top("tools").show(ui, |ui| tools::bar(ui, &mut session.tools, view, grid, queue));
    if let Some(member) = session.member() {
        Panel::top("member").show(ui, |ui| study::banner(ui, member, queue));
    }
    let well = Frame::new().fill(ui.visuals().extreme_bg_color);
    CentralPanel::no_frame().frame(well).show(ui, |ui| {
        let Session { status: Some(status), view, pictures, tools, .. } = session else {
            return map::without_run(ui, session.failure.as_deref(), session.activity);
        };
        let sight = map::show(ui, map::Map { view, pictures, tools, status }, queue);
        session.look(sight, ui.pixels_per_point());
    });
}

fn side(ui: &mut Ui, session: &mut Session, queue: &mut Vec<Command>) {
    ui.add_space(4.0);
    ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 1.0;
        for (tab, name) in [
            (Tab::Model, "Model"),
            (Tab::Setup, "Setup"),
            (Tab::Steer, "Steer"),
            (Tab::Layers, "Layers"),
            (Tab::Study, "Study"),
            (Tab::Nodes, "Nodes"),
        ] {
            ui.selectable_value(&mut session.tab, tab, name);
        }
    });
    ui.separator();
    notes::show(ui, &mut session.messages, session.status.as_ref());
    if session.tab == Tab::Model {
        let has_new_rule = session.has_new_rule();
        let Session { editor: state, document, checked, .. } = session;
        let (id, text, checked) = (document.id, &mut document.text, checked.as_ref());
        return editor::show(ui, editor::Editor { state, id, text, checked, has_new_rule }, queue);
    }
    // What is too wide must scroll, or the panel would grow with every frame.
    let area = ScrollArea::both().id_salt(session.tab as u8).auto_shrink(false);
    area.show(ui, |ui| form(ui, session, queue));
}

fn form(ui: &mut Ui, session: &mut Session, queue: &mut Vec<Command>) {
    if session.is_stale() && !session.is_expendable() {
        setup::ask_for_restart(ui, queue);
    }
    let Session { document, status, view, pictures, study, undo, engine, .. } = session;
    let (run_file, settings, keys) =
        (document.opened().to_owned(), &mut document.settings, &mut document.keys);
    match (session.tab, status.as_ref()) {
        (Tab::Setup, status) => {
            let (model, is_settled) =
                (session.sound_model.as_deref(), document.origin == Origin::Checkpoint);
            setup::show(ui, setup::Setup { settings, model, status, is_settled }, queue)
        }
        (Tab::Nodes, status) => nodes::show(ui, settings, status, &mut view.shows_blocks, queue),
        (Tab::Steer, Some(status)) => {
            let [can_undo, can_redo] = [Direction::Undo, Direction::Redo].map(|it| undo.can(it));
            let (sliders, requests_sent) = (&mut session.sliders, engine.requests_sent);
            steer::show(
                ui,
                steer::Steer { sliders, status, keys, requests_sent, can_undo, can_redo },
                queue,
            )
        }
        (Tab::Layers, Some(status)) => {
            layers::show(ui, layers::Layers { view, keys, status, pictures }, queue)
        }
        (Tab::Study, Some(status))
            if matches!(document.origin, Origin::Files | Origin::Example) =>
        {
            let (state, has_folder) = (&mut session.study_panel, document.origin == Origin::Files);
            let form = study::StudyForm {
                keys,
                kind: state.kind,
                status,
                pane: &view.panes[0],
                run_file: &run_file,
            };
            study::show(
                ui,
                study::StudyPanel { state, form, study: study.as_ref(), has_folder },
                queue,
            )
        }
        (Tab::Study, Some(_)) => drop(ui.weak("A study starts from a model or a run file.")),
        _ => {}
    }
}

fn dialogs(
    ui: &mut Ui,
    App { session, chooser, dropped, figure, figure_settings, queue, .. }: &mut App,
) {
    chooser.take_if(|chooser| !chooser.show(ui, queue));
    let model = session.as_ref().and_then(|session| session.sound_model.as_deref());
    dropped.take_if(|path| !dialogs::dropped(ui, path, model, queue));
    figure.take_if(|&mut is_film| {
        let settings = &mut figure_settings[usize::from(is_film)];
        let shown = session.as_mut().and_then(|it| Some((it.page(*settings)?, &mut it.view)));
        shown.is_none_or(|(page, view)| {
            !dialogs::figure(ui, (settings, view), (is_film, page.pixels()), queue)
        })
    });
}
