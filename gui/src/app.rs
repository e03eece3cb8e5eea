//! The state of the window.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use camelot_runtime::files::{check_model, includes_beside};
use carpet_lang::analysis::Index;
use eframe::egui::{self, ViewportCommand};

use crate::chooser::Chooser;
use crate::command::{Checked, Command, Purpose};
use crate::document::Document;
use crate::engine::{MessageKind, Status};
use crate::session::Session;
use crate::store::{Places, SavedWork};
use crate::tasks::TaskThread;

/// Unsaved work reaches the disk at least this often.
const BETWEEN_DRAFTS: Duration = Duration::from_millis(700);

pub struct App {
    pub(crate) window: egui::Context,
    pub(crate) places: Places,
    pub(crate) session: Option<Session>,
    /// Whether the start page is in front of the session.
    pub(crate) is_at_start: bool,
    pub(crate) saved_work: SavedWork,
    /// The examples' pictures, once they have been shown.
    pub(crate) gallery: Vec<egui::TextureHandle>,
    pub(crate) chooser: Option<Chooser>,
    /// A raster that has been dropped, until the user says what it is.
    pub(crate) dropped: Option<PathBuf>,
    /// A draft that the user has asked to discard, until that is confirmed.
    pub(crate) discarding: Option<u128>,
    pub(crate) notice: Option<(MessageKind, String)>,
    pub(crate) queue: Vec<Command>,
    pub(crate) files: TaskThread,
    pub(crate) checker: TaskThread,
    drafted: Option<DraftCheck>,
    title: String,
}

/// The last time that the session's document was checked for unsaved work.
struct DraftCheck {
    document: Document,
    time: Instant,
    has_draft: bool,
}

impl App {
    pub fn new(window: &egui::Context, places: Places, file: Option<PathBuf>) -> App {
        crate::theme::install(window);
        let mut app = App {
            window: window.clone(),
            places,
            session: None,
            is_at_start: true,
            saved_work: SavedWork::default(),
            gallery: Default::default(),
            chooser: None,
            dropped: None,
            discarding: None,
            notice: None,
            queue: Vec::from_iter(file.map(|file| Command::Chosen(Purpose::Open, file))),
            files: TaskThread::new(window),
            checker: TaskThread::new(window),
            drafted: None,
            title: String::new(),
        };
        app.read_saved_work();
        app
    }

    /// Whether all that has been asked for is done and shown, and the run stands still.
    pub fn is_at_rest(&self) -> bool {
        let is_still = |session: &Session| {
            let is_done =
                |it: &Status| it.requests_handled == session.engine.requests_sent && it.is_refined;
            let is_paused = session.live().is_some_and(is_done) && !session.is_running();
            session.undo.requests.is_empty() && (session.failure.is_some() || is_paused)
        };
        self.queue.is_empty()
            && self.files.is_idle()
            && self.checker.is_idle()
            && self.session.iter().all(is_still)
    }

    /// Has new text checked, and takes up new settings where that loses nothing.
    pub(crate) fn follow_edits(&mut self) {
        let Some(session) = &mut self.session else { return };
        let Document { text, model, settings, .. } = &session.document;
        let is_new = session.checked.as_ref().is_none_or(|it| it.text != *text);
        if self.checker.is_idle() && (is_new || session.editor.wants_checking) {
            session.editor.wants_checking = false;
            let (text, path, macros) = (text.clone(), model.clone(), settings.define.clone());
            self.checker.add(move || {
                let (model, sources, diagnostics) = match check_model(&path, &text, &macros) {
                    Ok((model, warnings)) => {
                        let sources = model.sources.clone();
                        (Some(model.into()), sources, warnings)
                    }
                    Err(rejected) => (None, rejected.sources, rejected.diagnostics),
                };
                let index = Index::new(&path.to_string_lossy(), &text, &includes_beside(&path));
                Ok(Some(Command::Checked(
                    Checked { text, model, diagnostics, sources, index }.into(),
                )))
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
        let known = self.drafted.as_ref().filter(|known| known.document.id == session.document.id);
        let whole = session.whole();
        match known {
            Some(known) if known.document == whole => return,
            Some(known) if !is_urgent && known.time.elapsed() < BETWEEN_DRAFTS => {
                return self.window.request_repaint_after(BETWEEN_DRAFTS);
            }
            _ => {}
        }
        let (is_changed, places, draft) = (whole.is_changed(), self.places.clone(), whole.clone());
        if is_changed {
            self.files.add(move || places.keep_draft(draft).map(|()| None));
        } else if known.is_some_and(|known| known.has_draft) {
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
        (self.drafted, self.title) = (
            Some(DraftCheck { document: whole, time: Instant::now(), has_draft: is_changed }),
            title,
        );
    }

    pub(crate) fn read_saved_work(&mut self) {
        let places = self.places.clone();
        self.files.add(move || Ok(Some(Command::SavedWorkRead(places.saved_work()))));
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.keep_draft(true);
    }
}
