//! Carries out commands.

mod files;
mod study;

use std::path::PathBuf;

use camelot_run::{Action, Pattern, Result};
use eframe::egui::ViewportCommand;

use self::files::{naming, use_in};
use crate::app::App;
use crate::chooser::{Chooser, examine, list};
use crate::command::{Button, Command, PlotTab, Purpose, Tab};
use crate::document::{Document, Origin, is_version};
use crate::engine::{Export, Host, MessageKind, ModelFiles, Request};
use crate::saving::Destination;
use crate::session::Session;
use crate::undo::Direction;

impl App {
    pub(crate) fn act(&mut self, command: Command) {
        let places = self.places.clone();
        match command {
            Command::Button(button) => self.press(button),
            Command::OpenExample(example) => self.open(move || {
                Ok(Document {
                    origin: Origin::Example,
                    ..Document::open(&places.unpack(example)?)?
                })
            }),
            Command::Choose(purpose) => {
                let naming = self.session.as_ref().map(naming).unwrap_or_default();
                let mut chooser = Chooser::new(purpose, naming);
                let folder =
                    if chooser.writes() { self.output_folder.clone() } else { places.folder };
                if places.has_system_dialog && self.dialog.is_idle() {
                    self.dialog.add(chooser.ask_the_system(&folder));
                }
                self.files.add(move || list(folder));
                self.chooser = Some(chooser);
            }
            Command::DialogClosed(true) => {
                self.places.has_system_dialog = false;
                self.chooser.iter_mut().for_each(|chooser| chooser.is_waiting = false);
            }
            Command::DialogClosed(false) => {
                drop(self.chooser.take_if(|chooser| chooser.is_waiting))
            }
            Command::Theme(theme) => {
                self.window.set_theme(theme);
                self.files.add(move || places.keep_theme(theme).map(|()| None));
            }
            Command::ShowPage(page) => self.help.open_page(page),
            Command::BackToDocument => self.is_at_start = false,
            Command::AskAboutFigure(is_film) => self.figure = Some(is_film),
            Command::Study(command) => self.act_on_study(command),
            Command::Browse(folder) => self.files.add(move || list(folder)),
            Command::Examine(purpose, path, extension) => {
                self.files.add(move || examine(purpose, path, extension))
            }
            Command::Doubted(path) => {
                self.chooser.iter_mut().for_each(|chooser| chooser.ask_to_confirm(path.clone()))
            }
            Command::Listed(folder, entries) => self
                .chooser
                .iter_mut()
                .for_each(|chooser| chooser.enter(folder.clone(), entries.clone())),
            Command::Chosen(purpose, path) => {
                if let Some(chooser) = self.chooser.take() {
                    self.places.folder = path.with_file_name("");
                    if chooser.writes() {
                        self.output_folder = self.places.folder.clone();
                    }
                }
                self.use_file(purpose, path)
            }
            Command::Dropped(path) => {
                let takes_layers =
                    |it: &Session| matches!(it.document.origin, Origin::Files | Origin::Example);
                let is_layer = !self.is_at_start && self.session.as_ref().is_some_and(takes_layers);
                match is_layer && camelot_rasters::is_readable(&path) {
                    true => self.dropped = Some(path),
                    false => self.use_file(Purpose::Open, path),
                }
            }
            Command::Discard(id) => {
                self.files.add(move || {
                    places.drop_draft(id);
                    Ok(Some(Command::SavedWorkRead(places.saved_work())))
                });
            }
            Command::Opened(document) => self.begin(*document),
            Command::SavedWorkRead(saved_work) => self.start.saved_work = saved_work,
            Command::Inform(text) => self.notice = Some((MessageKind::Done, text)),
            Command::Complain(text) => {
                self.chooser.iter_mut().for_each(|chooser| chooser.is_waiting = false);
                self.notice = Some((MessageKind::Error, text));
            }
            _ => self.act_on_session(command),
        }
    }

    fn act_on_session(&mut self, command: Command) {
        let Some(session) = &mut self.session else { return };
        match command {
            Command::Request(request) => {
                if let Some(refusal) = session.request(request) {
                    self.notice = Some((MessageKind::Error, refusal.into()));
                }
            }
            Command::ShowTab(tab) => session.tab = tab,
            Command::ShowPlot(tab) => session.plots.tab = Some(tab),
            Command::PlaceGauge(point, layer) => {
                let pointed = session.live().and_then(|status| status.pointed.as_ref());
                let refusal = match session.document.origin {
                    Origin::Checkpoint | Origin::Frames(_) => {
                        "A gauge needs a run from its first step. Probe follows a cell from here on"
                    }
                    _ if pointed.is_some_and(|cell| cell.values.is_empty()) => {
                        "That cell is outside the domain"
                    }
                    _ => {
                        session.plots.tab = Some(PlotTab::Gauges);
                        return session.place_gauge(point, layer);
                    }
                };
                self.notice = Some((MessageKind::Error, refusal.into()));
            }
            Command::LayerRead(reading, cells) => {
                if let Some(cause) = session.take_layer(reading, cells) {
                    self.notice = Some((MessageKind::Error, cause));
                }
            }
            Command::ShowFrame(path) => {
                session
                    .document
                    .settings
                    .load
                    .iter_mut()
                    .take(1)
                    .for_each(|load| load.1 = path.clone());
                session.restart()
            }
            Command::Checked(checked) => {
                session.sound_model = checked.model.clone().or(session.sound_model.take());
                let is_current = checked.text == session.document.text && !session.wants_checking;
                session.checked = Some(*checked);
                if is_current && std::mem::take(&mut session.wants_applying) {
                    self.apply();
                }
            }
            Command::PatternRead(pattern) => session.tools.take_pattern(pattern),
            Command::Saved(saved) if saved.document.id == session.document.id => {
                self.notice = Some((MessageKind::Done, format!("Saved {}", saved.document.name())));
                session.take_saved(*saved);
            }
            _ => {}
        }
    }

    fn open(&mut self, read: impl FnOnce() -> Result<Document> + Send + 'static) {
        self.files.add(|| Ok(Some(Command::Opened(read()?.into()))));
    }

    fn begin(&mut self, document: Document) {
        self.keep_draft(true);
        if document.origin != Origin::Example {
            self.places.folder = document.opened().with_file_name("");
            self.output_folder = self.places.folder.clone();
        }
        let previous = self.session.take().map(|mut session| session.engine.shut_down());
        let files = ModelFiles::new(self.places.store.join("files")).into();
        let host =
            Host { camelot: self.places.camelot.clone(), window: self.window.clone(), files };
        (self.session, self.is_at_start) = (Some(Session::new(document, host, previous)), false);
        self.list_studies();
        (self.notice, self.chooser, self.dropped) = (None, None, None);
    }

    fn press(&mut self, button: Button) {
        match button {
            Button::Open => return self.act(Command::Choose(Purpose::Open)),
            Button::Help => return self.help.is_open = !self.help.is_open,
            Button::New => {
                let places = self.places.clone();
                return self.open(move || {
                    Ok(Document {
                        origin: Origin::Example,
                        ..Document::open(&places.new_model()?)?
                    })
                });
            }
            Button::Quit => return self.window.send_viewport_cmd(ViewportCommand::Close),
            // A save that is under way may give the document another place.
            Button::Save if !self.files.is_idle() => {
                return self.files.add(|| Ok(Some(Command::Button(Button::Save))));
            }
            Button::Start => {
                self.keep_draft(true);
                self.read_saved_work();
                self.is_at_start = true;
                return self.act(Command::Request(Request::Pause));
            }
            _ => {}
        }
        if self.is_at_start {
            return;
        }
        let Some(session) = &mut self.session else { return };
        let request = match button {
            Button::PlayOrPause if session.is_running() => Request::Pause,
            Button::PlayOrPause => Request::Play,
            Button::Step => Request::Skip(1),
            Button::StepBack => Request::Skip(-1),
            Button::Undo | Button::Redo => {
                let direction =
                    if button == Button::Undo { Direction::Undo } else { Direction::Redo };
                self.notice = None;
                return session.undo.requests.push_back(direction);
            }
            // It is checked again first, since an included file may have changed.
            Button::Apply => {
                return (session.wants_checking, session.wants_applying) = (true, true);
            }
            Button::Reset => {
                session.keep_parameters();
                self.notice = None;
                return session.restart();
            }
            Button::Find => return (session.tab, session.editor.wants_search) = (Tab::Model, true),
            Button::Fit => return session.view.camera = Default::default(),
            Button::Save if session.document.has_place() => {
                let run_file = session.document.opened().into();
                return self.save(Destination::RunFile(run_file));
            }
            Button::Save
                if session.document.origin == Origin::Files
                    && !is_version(&session.document.model) =>
            {
                let only_text =
                    Document { text: session.document.saved.0.clone(), ..session.whole() };
                if only_text.is_changed() {
                    self.queue.push(Command::Choose(Purpose::RunFile));
                }
                return self.save(Destination::Model);
            }
            Button::Save | Button::SaveAs => return self.act(Command::Choose(Purpose::SaveAs)),
            Button::WriteOutputs => return self.write_outputs(),
            Button::Open | Button::Quit | Button::Start | Button::New | Button::Help => return,
        };
        session.engine.request(request);
    }

    /// The grid is kept if there is one worth keeping, and the new rule can take it.
    fn apply(&mut self) {
        let Some(session) = &mut self.session else { return };
        let Some(model) = session.editor_model().cloned() else {
            return self.notice =
                Some((MessageKind::Error, "The rule has errors, so the old one stays".into()));
        };
        let fits = session.live().is_some_and(|it| it.grid.model.dimension == model.dimension)
            && session.member().is_none();
        self.notice = None;
        match fits && (!session.is_untouched() || session.document.origin == Origin::Checkpoint) {
            true if session.has_new_rule() => {
                session.engine.request(Request::Intervene(Action::rule(&model), false))
            }
            true => {}
            false => session.restart_with_text(),
        }
    }

    fn save(&mut self, destination: Destination) {
        let Some(session) = &mut self.session else { return };
        if !matches!(destination, Destination::Model) {
            session.adopt_look();
        }
        let (document, places) = (session.whole(), self.places.clone());
        let furthest = session.live().map_or(0, |status| status.furthest);
        self.files.add(move || {
            let saved = document.save(destination, furthest)?;
            places.remember(saved.document.opened());
            Ok(Some(Command::Saved(saved.into())))
        });
    }

    fn write_outputs(&mut self) {
        let Some(session) = &mut self.session else { return };
        session.adopt_look();
        let settings = &session.document.settings;
        if session.document.origin == Origin::Example
            || settings.save.is_empty() && settings.records.is_none()
        {
            let advice = "Name some outputs under Setup and save the run file first, or use Export";
            return self.notice = Some((MessageKind::Error, advice.into()));
        }
        let grids = Export::Grids(settings.save.clone(), settings.appearance());
        let exports = [grids].into_iter().chain(settings.records.clone().map(Export::Records));
        exports.for_each(|export| session.engine.request(Request::Export(export)));
    }

    fn use_file(&mut self, purpose: Purpose, path: PathBuf) {
        let places = self.places.clone();
        match purpose {
            Purpose::Open => self.open(move || {
                let document = Document::open(&path)?;
                places.remember(&std::path::absolute(&path)?);
                Ok(document)
            }),
            Purpose::SaveAs => self.save(Destination::Copy(path)),
            Purpose::RunFile => self.save(Destination::RunFile(path)),
            Purpose::Pattern => {
                self.files.add(move || Ok(Some(Command::PatternRead(Pattern::read(&path)?))))
            }
            Purpose::Replay => self.save_replay(path),
            Purpose::Figure(settings, is_film) => {
                let session = self.session.as_mut();
                if let Some(Err(error)) =
                    session.map(|it| it.export_figure(settings, (path, is_film)))
                {
                    self.notice = Some((MessageKind::Error, error.to_string()));
                }
            }
            _ => self.session.iter_mut().for_each(|session| use_in(session, &purpose, &path)),
        }
    }

    fn save_replay(&mut self, path: PathBuf) {
        let Some(session) = &mut self.session else { return };
        let (mut document, step) =
            (session.as_launched(), session.live().map_or(0, |status| status.step));
        session.view.write_look(&mut document.settings, session.dimension());
        let grid = session.status.as_ref().map(|status| &status.grid);
        session.view.write_keys((&document.settings, grid), &mut document.keys);
        self.files.add(move || {
            document.save_replay(&path, step)?;
            Ok(Some(Command::Inform(format!("Wrote {}", path.display()))))
        });
    }
}
