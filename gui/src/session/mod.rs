//! An open document with its run, and what each panel remembers of it.

pub mod panel_state;
mod restart;

use std::sync::Arc;

use camelot_run::{Action, Intervention, Settings};
use camelot_runtime::files::sources_of;
use carpet_lang::ir::Model;

use self::panel_state::{EditorState, PlotsState, SliderState, ToolsState};
use crate::command::Checked;
use crate::document::{Document, Origin};
use crate::engine::{Engine, Host, MessageKind, Request, Status, Viewport};
use crate::messages::Messages;
use crate::undo::{Entry, Launch, UndoStack};
use crate::view::View;

/// At first a planned run is slowed to take about so many seconds, and any other to this pace.
const SHOWING: f64 = 12.0;
const USUAL_PACE: f64 = 60.0;
/// In seconds of stepping.
const WORTH_ASKING: f64 = 5.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Model,
    Setup,
    Steer,
    Nodes,
}

pub struct Session {
    pub document: Document,
    pub checked: Option<Checked>,
    /// The last text without errors.
    pub sound_model: Option<Arc<Model>>,
    pub engine: Engine,
    host: Host,
    launch: Launch,
    /// The number of new starts so far.
    restarts: usize,
    pub undo: UndoStack,
    /// Its interventions, as far as is known. They outlive a failure of the engine.
    log: Arc<Vec<Intervention>>,
    /// What the engine was last told.
    aimed: Settings,
    pub viewport: Option<Viewport>,
    pub pointer: Option<[usize; 3]>,
    pub status: Option<Status>,
    pub activity: Option<&'static str>,
    pub failure: Option<String>,
    pub messages: Messages,
    /// In steps a second.
    pub limit: Option<f64>,
    pub tab: Tab,
    pub view: View,
    pub editor: EditorState,
    pub sliders: SliderState,
    pub tools: ToolsState,
    pub plots: PlotsState,
}

impl Session {
    pub fn new(document: Document, host: Host, previous: Option<Engine>) -> Session {
        let steps = document.settings.steps.map(|steps| (f64::from(steps) / SHOWING).max(25.0));
        let mut session = Session {
            engine: Engine::start(document.clone(), host.clone(), previous),
            host,
            launch: Launch {
                id: 0,
                text: document.first_text().into(),
                includes: document.first_includes.clone(),
                settings: document.launch_settings(),
            },
            restarts: 0,
            undo: UndoStack::default(),
            log: document.log().to_vec().into(),
            aimed: document.settings.clone(),
            view: View::new(&document.settings),
            tab: if document.run_file.is_none() && document.origin == Origin::Files {
                Tab::Model
            } else {
                Tab::Steer
            },
            limit: Some(steps.unwrap_or(USUAL_PACE).round()),
            document,
            checked: None,
            sound_model: None,
            viewport: None,
            pointer: None,
            status: None,
            activity: None,
            failure: None,
            messages: Messages::default(),
            editor: Default::default(),
            sliders: Default::default(),
            tools: Default::default(),
            plots: Default::default(),
        };
        session.document.history = None;
        session.engine.request(Request::Limit(session.limit));
        session
    }

    /// Makes the parameters that have been moved the ones to start with.
    pub fn keep_parameters(&mut self) {
        let made = self.status.iter().flat_map(|status| &status.log[..status.made]);
        let is_own = |name: &str| {
            self.sound_model.iter().all(|it| camelot_runtime::parameter(it, name).is_ok())
        };
        for each in made.filter(|each| !self.document.saved.1.at.contains(each)) {
            if let Action::Set { name, value } = &each.action
                && is_own(name)
            {
                self.document.settings.set.retain(|set| set.0 != *name);
                self.document.settings.set.push((name.clone(), value.clone()));
            }
        }
    }

    /// Picks up the engine's update, and gives the last line that deserves to be pointed out.
    pub fn poll(&mut self) -> Option<(MessageKind, String)> {
        let update = self.engine.update();
        let notable = update
            .lines
            .iter()
            .rfind(|it| matches!(it.0, MessageKind::Done | MessageKind::Error))
            .cloned();
        if let Some(step) = update.unprinted {
            self.messages.drop_printed_after(step);
        }
        update.lines.into_iter().for_each(|line| self.messages.add(line));
        for revision in update.revisions {
            self.undo.push(Entry { launch: self.launch.clone(), revision });
        }
        self.activity = update.activity.unwrap_or(self.activity);
        if let Some(status) = update.status {
            if self.status.as_ref().is_some_and(|old| old.grid.world.size != status.grid.world.size)
            {
                (self.view.camera, self.view.frame) = Default::default();
            }
            self.view.fit_to(&status.grid);
            self.log = status.log.clone();
            self.launch.includes = sources_of(&status.first_model).split_off(1);
            self.status = Some(status);
        }
        update.frame.into_iter().for_each(|frame| self.view.take_frame(frame));
        if update.failure.is_some() {
            (self.failure, self.status, self.view.frame) = (update.failure, None, None);
        }
        self.serve_undo();
        let aims = |it: &Settings| {
            (it.steps, it.efficiency, it.minimum_efficiency, it.check_every, it.deadline)
        };
        if aims(&self.aimed) != aims(&self.document.settings) {
            self.aimed = self.document.settings.clone();
            self.engine.request(Request::SetGoals(self.aimed.clone().into()));
        }
        notable
    }

    /// The status, unless that is of a run that has since been started again.
    pub fn live(&self) -> Option<&Status> {
        self.status.as_ref().filter(|status| !status.is_outdated)
    }

    pub fn is_running(&self) -> bool {
        self.live().is_some_and(|status| status.is_playing || status.goal.is_some())
    }

    /// Whether starting again would lose nothing.
    pub fn is_untouched(&self) -> bool {
        !self.is_steered() && self.live().is_none_or(|it| it.furthest == it.first && !it.is_playing)
    }

    /// Whether the log has entries that a new start would not make again.
    fn is_steered(&self) -> bool {
        let kept = Intervention::texts(&self.document.saved.1.at);
        self.log.iter().any(|each| !kept.contains(&each.to_string()))
    }

    /// Whether starting again would lose so little that nobody need be asked.
    pub fn is_expendable(&self) -> bool {
        !self.is_steered() && self.live().is_none_or(|status| status.spent < WORTH_ASKING)
    }

    /// Whether the settings have changed in a way that takes a restart.
    pub fn is_stale(&self) -> bool {
        self.launch.settings != self.document.launch_settings()
    }

    /// Whether the editor has another rule than the one that runs.
    pub fn has_new_rule(&self) -> bool {
        let Some(running) = self.live().map(|status| &status.grid.model.sources.files) else {
            return self.launch.text != self.document.text;
        };
        let has_new_include = self.editor_model().is_some_and(|model| {
            model.sources.files.iter().zip(running).any(|(new, old)| new.text != old.text)
        });
        running[0].text != self.document.text || has_new_include
    }

    /// The editor's text, if it has been checked and has no errors.
    pub fn editor_model(&self) -> Option<&Arc<Model>> {
        self.checked.as_ref().filter(|it| it.text == self.document.text)?.model.as_ref()
    }

    pub fn dimension(&self) -> usize {
        self.status.as_ref().map_or(2, |status| status.grid.model.dimension)
    }

    /// Has the run's own pictures look as the first pane does.
    pub fn adopt_look(&mut self) {
        let dimension = self.dimension();
        self.view.write_look(&mut self.document.settings, dimension);
    }

    /// The document with the settings that its run began with, and the course that it has taken.
    pub fn as_launched(&self) -> Document {
        let Settings { save, every, records, report, .. } = self.document.settings.clone();
        let settings = Settings { save, every, records, report, ..self.launch.settings.clone() };
        Document { settings, ..self.whole() }
    }

    /// The document with the course of its run.
    pub fn whole(&self) -> Document {
        Document {
            history: Some((self.launch.text.clone(), self.log.to_vec())),
            first_includes: self.launch.includes.clone(),
            ..self.document.clone()
        }
    }
}
