//! Carries out commands.

use std::path::{Path, PathBuf};

use camelot_run::{Action, Pattern, Result};
use camelot_runtime::files::Appearance;
use camelot_runtime::files::gives_size;
use eframe::egui::ViewportCommand;

use crate::app::App;
use crate::chooser::{Chooser, examine, list};
use crate::command::{Button, Command, Purpose};
use crate::document::{Document, Origin, is_version};
use crate::engine::{Export, Host, MessageKind, ModelFiles, Request};
use crate::saving::Destination;
use crate::session::{Session, Tab};
use crate::undo::Direction;

/// An animation has about so many frames.
const FRAMES: i32 = 100;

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
                let chooser = Chooser::new(purpose, self.session.as_ref());
                let folder = self.places.folder.clone();
                self.files.add(move || list(folder));
                self.chooser = Some(chooser);
            }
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
                if self.chooser.take().is_some() {
                    self.places.folder = path.with_file_name("");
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
            Command::SavedWorkRead(saved_work) => self.saved_work = saved_work,
            Command::Inform(text) => self.notice = Some((MessageKind::Done, text)),
            Command::Complain(text) => self.notice = Some((MessageKind::Error, text)),
            _ => self.act_on_session(command),
        }
    }

    fn act_on_session(&mut self, command: Command) {
        let Some(session) = &mut self.session else { return };
        match command {
            Command::Request(request) => session.engine.request(request),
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
                let is_current =
                    checked.text == session.document.text && !session.editor.wants_checking;
                session.checked = Some(*checked);
                if is_current && std::mem::take(&mut session.editor.wants_applying) {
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
        }
        let plays = document.origin == Origin::Example && document.history.is_none();
        let previous = self.session.take().map(|mut session| session.engine.shut_down());
        let files = ModelFiles::new(self.places.store.join("files")).into();
        let host =
            Host { camelot: self.places.camelot.clone(), window: self.window.clone(), files };
        let mut session = Session::new(document, host, previous);
        if plays {
            session.engine.request(Request::Play);
        }
        (self.session, self.is_at_start) = (Some(session), false);
        (self.notice, self.chooser, self.dropped) = (None, None, None);
    }

    fn press(&mut self, button: Button) {
        match button {
            Button::Open => return self.act(Command::Choose(Purpose::Open)),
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
                return (session.editor.wants_checking, session.editor.wants_applying) =
                    (true, true);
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
            Button::Open | Button::Quit | Button::Start => return,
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
        let fits = session.live().is_some_and(|it| it.grid.model.dimension == model.dimension);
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
            _ => self.session.iter_mut().for_each(|session| use_in(session, &purpose, &path)),
        }
    }

    fn save_replay(&mut self, path: PathBuf) {
        let Some(session) = &mut self.session else { return };
        let (mut document, step) =
            (session.as_launched(), session.live().map_or(0, |status| status.step));
        session.view.write_look(&mut document.settings, session.dimension());
        self.files.add(move || {
            document.save_replay(&path, step)?;
            Ok(Some(Command::Inform(format!("Wrote {}", path.display()))))
        });
    }
}

fn use_in(session: &mut Session, purpose: &Purpose, path: &Path) {
    let (dimension, view, path) = (session.dimension(), &session.view, path.to_owned());
    let settings = &mut session.document.settings;
    let pane = |index: &usize| {
        let pane = &view.panes[*index];
        ((pane.layer.clone(), path.clone()), view.appearance(pane, dimension))
    };
    let export = match purpose {
        Purpose::Layer(name) => {
            settings.load.retain(|load| load.0 != *name);
            settings.series.retain(|series| series.0 != *name);
            settings.size.take_if(|_| gives_size(&path));
            return settings.load.push((name.clone(), path));
        }
        Purpose::Like => {
            return (settings.like, settings.size, settings.cell_size) = (Some(path), None, None);
        }
        Purpose::Gauges => {
            let shown = view.panes[0].layer.clone();
            if settings.gauge.is_empty() {
                settings.gauge.push(shown);
            }
            return settings.gauges = Some(path);
        }
        Purpose::Series(name) => {
            settings.load.retain(|load| load.0 != *name);
            settings.series.retain(|series| series.0 != *name);
            return settings.series.push((name.clone(), path.display().to_string()));
        }
        Purpose::Output(name) => return settings.save.push((name.clone(), path)),
        Purpose::Grid => {
            return (settings.grid, settings.nodes, settings.shares) = (Some(path), None, vec![]);
        }
        Purpose::Checkpoint => Export::Checkpoint(path, settings.clone().into()),
        Purpose::Records => Export::Records(path),
        Purpose::Picture(index) if dimension == 1 && camelot_rasters::is_picture(&path) => {
            let (grid, appearance) = pane(index);
            Export::Diagram(grid, appearance)
        }
        Purpose::Picture(index) | Purpose::Raster(index) => {
            let (grid, appearance) = pane(index);
            let compression = settings.compress.unwrap_or_default();
            Export::Grids(vec![grid], Appearance { compression, ..appearance })
        }
        Purpose::Animation(index) => {
            let (steps, (grid, appearance)) =
                (session.status.as_ref().map_or(0, |it| it.step - it.first), pane(index));
            Export::Animation(grid, appearance, (steps / FRAMES).max(1))
        }
        Purpose::Open | Purpose::SaveAs | Purpose::RunFile | Purpose::Replay | Purpose::Pattern => {
            return;
        }
    };
    session.engine.request(Request::Export(export));
}
