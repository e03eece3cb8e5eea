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
use crate::figure::FigureSettings;
use crate::layer_file::Reading;
use crate::panels::help::HelpState;
use crate::panels::start::StartState;
use crate::session::Session;
use crate::store::Places;
use crate::study::Study;
use crate::tasks::TaskThread;

/// Unsaved work reaches the disk at least this often.
const BETWEEN_DRAFTS: Duration = Duration::from_millis(700);

pub struct App {
    pub(crate) window: egui::Context,
    pub(crate) places: Places,
    pub(crate) session: Option<Session>,
    /// Whether the start page is in front of the session.
    pub(crate) is_at_start: bool,
    pub(crate) start: StartState,
    pub(crate) help: HelpState,
    pub(crate) chooser: Option<Chooser>,
    /// Where files are first offered to be written. That of the last input may be read-only.
    pub(crate) output_folder: PathBuf,
    /// A raster that has been dropped, until the user says what it is.
    pub(crate) dropped: Option<PathBuf>,
    /// While the user is asked how a figure is to look: whether it is a film.
    pub(crate) figure: Option<bool>,
    /// Those of figures and those of films.
    pub(crate) figure_settings: [FigureSettings; 2],
    pub(crate) notice: Option<(MessageKind, String)>,
    pub(crate) queue: Vec<Command>,
    pub(crate) files: TaskThread,
    pub(crate) checker: TaskThread,
    /// Reads the layers that the run is compared with, and waits for the system's file dialog.
    pub(crate) layers: TaskThread,
    pub(crate) dialog: TaskThread,
    /// The number of those readings so far.
    readings: usize,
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
        window.set_theme(places.theme());
        let mut app = App {
            window: window.clone(),
            output_folder: places.folder.clone(),
            places,
            session: None,
            is_at_start: true,
            start: StartState::default(),
            help: HelpState::default(),
            chooser: None,
            dropped: None,
            figure: None,
            figure_settings: [
                FigureSettings::default(),
                FigureSettings { width: 1280, ..Default::default() },
            ],
            notice: None,
            queue: Vec::from_iter(file.map(|file| Command::Chosen(Purpose::Open, file))),
            files: TaskThread::new(window),
            checker: TaskThread::new(window),
            layers: TaskThread::detached(window),
            dialog: TaskThread::detached(window),
            readings: 0,
            drafted: None,
            title: String::new(),
        };
        app.read_saved_work();
        app
    }

    /// Whether all that has been asked for is done and shown, and the run and the study stand still.
    pub fn is_at_rest(&self) -> bool {
        let is_still = |session: &Session| {
            let is_done =
                |it: &Status| it.requests_handled == session.engine.requests_sent && it.is_refined;
            let is_paused = session.live().is_some_and(is_done) && !session.is_running();
            let is_idle =
                session.undo.requests.is_empty() && !session.study.iter().any(Study::is_running);
            is_idle && (session.failure.is_some() || is_paused && !session.view.is_reading())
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
        if self.checker.is_idle() && (is_new || session.wants_checking) {
            session.wants_checking = false;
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

    /// Has the next of the view's files read, if one is due.
    pub(crate) fn read_layers(&mut self) {
        let Some(Session { status: Some(status), view, document, .. }) = &mut self.session else {
            return;
        };
        let due = view.files().find(|file| file.state == Reading::Due);
        if let (Some(file), true) = (due, self.layers.is_idle() && !status.is_outdated) {
            self.readings += 1;
            file.state = Reading::Begun(self.readings);
            let (file, grid, reading) = (file.clone(), status.grid.clone(), self.readings);
            let settings = document.settings.clone();
            self.layers.add(move || {
                let cells = file.read(&grid, &settings).map_err(|error| error.to_string());
                Ok(Some(Command::LayerRead(reading, cells)))
            });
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
