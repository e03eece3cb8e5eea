//! The window: its state, and the order in which a frame is made.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use camelot_runtime::files::check_model;
use eframe::egui::{self, Ui, ViewportCommand};

use crate::chores::Chores;
use crate::command::{Button, Checked, Command, Purpose};
use crate::document::Document;
use crate::engine::{Status, Tone};
use crate::panels::{self, chooser::Chooser};
use crate::session::Session;
use crate::store::{Places, Shelf};

/// Unsaved work reaches the disk at least this often.
const BETWEEN_DRAFTS: Duration = Duration::from_millis(700);

pub struct App {
    pub(crate) window: egui::Context,
    pub(crate) places: Places,
    pub(crate) session: Option<Session>,
    /// Whether the start page is in front of the session.
    pub(crate) is_at_start: bool,
    pub(crate) shelf: Shelf,
    pub(crate) gallery: panels::start::Gallery,
    pub(crate) chooser: Option<Chooser>,
    /// A raster that has been dropped, until the user says what it is.
    pub(crate) dropped: Option<PathBuf>,
    /// A draft that the user has asked to discard, until that is confirmed.
    pub(crate) discarding: Option<u128>,
    pub(crate) notice: Option<(Tone, String)>,
    pub(crate) queue: Vec<Command>,
    pub(crate) files: Chores,
    checker: Chores,
    /// The session's document as it was last looked at, when, and whether it has a draft.
    drafted: Option<(Document, Instant, bool)>,
    title: String,
}

impl App {
    pub fn new(window: &egui::Context, places: Places, file: Option<PathBuf>) -> App {
        crate::theme::install(window);
        let mut app = App {
            window: window.clone(),
            places,
            session: None,
            is_at_start: true,
            shelf: Shelf::default(),
            gallery: Default::default(),
            chooser: None,
            dropped: None,
            discarding: None,
            notice: None,
            queue: Vec::from_iter(file.map(|file| Command::Chosen(Purpose::Open, file))),
            files: Chores::new(window),
            checker: Chores::new(window),
            drafted: None,
            title: String::new(),
        };
        app.read_shelf();
        app
    }

    pub fn ui(&mut self, ui: &mut Ui) {
        self.queue.extend(self.files.finished().into_iter().chain(self.checker.finished()));
        self.hear_input(ui);
        self.act_on_queue();
        if let Some(session) = &mut self.session {
            if ui.input(|input| {
                input.pointer.any_down() || input.pointer.delta() != egui::Vec2::ZERO
            }) {
                session.engine.stir();
            }
            // Another program may have changed a file that the model includes.
            session.editor.wants_checking |=
                ui.input(|input| input.events.contains(&egui::Event::WindowFocused(true)));
            self.notice = session.listen().or(self.notice.take());
        }
        panels::show(ui, self);
        if !self.queue.is_empty() {
            // The engine asks for a frame itself, when it has something to show for an order.
            if !self.queue.iter().all(|command| matches!(command, Command::Order(_))) {
                self.window.request_repaint();
            }
            self.act_on_queue();
        }
        self.follow_edits();
        self.keep_draft(false);
    }

    /// Whether all that has been asked for is done and shown, and the run stands still.
    pub fn is_at_rest(&self) -> bool {
        let is_still = |session: &Session| {
            let is_done =
                |it: &Status| it.orders_heard == session.engine.orders_sent && it.is_settled;
            let is_paused = session.live().is_some_and(is_done) && !session.is_running();
            session.undo.requests.is_empty() && (session.failure.is_some() || is_paused)
        };
        self.queue.is_empty()
            && self.files.is_idle()
            && self.checker.is_idle()
            && self.session.iter().all(is_still)
    }

    fn hear_input(&mut self, ui: &Ui) {
        let is_typing = ui.ctx().text_edit_focused();
        ui.input_mut(|input| {
            self.queue.extend(
                input.raw.dropped_files.iter().map(|it| Command::Dropped(it.path().into())),
            );
            let buttons =
                Button::ALL.into_iter().filter(|it| !(is_typing && it.yields_to_typing()));
            let pressed = buttons
                .filter(|it| self.chooser.is_none() && input.consume_shortcut(&it.shortcut()));
            self.queue.extend(pressed.map(Command::Button));
        });
    }

    fn act_on_queue(&mut self) {
        while !self.queue.is_empty() {
            std::mem::take(&mut self.queue).into_iter().for_each(|command| self.act(command));
        }
    }

    /// Has new text checked, and takes up new settings where that loses nothing.
    fn follow_edits(&mut self) {
        let Some(session) = &mut self.session else { return };
        let Document { text, model, .. } = &session.document;
        let is_new = session.checked.as_ref().is_none_or(|it| it.text != *text);
        if self.checker.is_idle() && (is_new || session.editor.wants_checking) {
            session.editor.wants_checking = false;
            let (text, path) = (text.clone(), model.clone());
            self.checker.add(move || {
                let (model, sources, diagnostics) = match check_model(&path, &text) {
                    Ok((model, warnings)) => {
                        let sources = model.sources.clone();
                        (Some(model.into()), sources, warnings)
                    }
                    Err(rejected) => (None, rejected.sources, rejected.diagnostics),
                };
                Ok(Some(Command::Checked(Checked { text, model, diagnostics, sources }.into())))
            });
        }
        let is_choosing = self.window.egui_is_using_pointer() || self.window.text_edit_focused();
        if session.is_stale() && session.is_expendable() && !is_choosing {
            session.restart();
        }
    }

    /// Keeps unsaved work on the disk, and the title true.
    pub(crate) fn keep_draft(&mut self, is_urgent: bool) {
        let Some(session) = &self.session else { return };
        let known = self.drafted.as_ref().filter(|known| known.0.id == session.document.id);
        let whole = session.whole();
        match known {
            Some(known) if known.0 == whole => return,
            Some(known) if !is_urgent && known.1.elapsed() < BETWEEN_DRAFTS => {
                return self.window.request_repaint_after(BETWEEN_DRAFTS);
            }
            _ => {}
        }
        let (is_changed, places, draft) = (whole.is_changed(), self.places.clone(), whole.clone());
        if is_changed {
            self.files.add(move || places.keep_draft(&draft).map(|()| None));
        } else if known.is_some_and(|known| known.2) {
            self.files.add(move || {
                places.drop_draft(draft.id);
                Ok(None)
            });
        }
        let title =
            format!("{}{} - camelot", whole.name(), if is_changed { " (unsaved)" } else { "" });
        if title != self.title {
            self.window.send_viewport_cmd(ViewportCommand::Title(title.clone()));
        }
        (self.drafted, self.title) = (Some((whole, Instant::now(), is_changed)), title);
    }

    pub(crate) fn read_shelf(&mut self) {
        let places = self.places.clone();
        self.files.add(move || Ok(Some(Command::Shelved(places.shelf()))));
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.keep_draft(true);
    }
}
