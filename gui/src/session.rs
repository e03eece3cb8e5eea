//! An open document with its run, and what each panel remembers of it.

use std::sync::Arc;

use camelot_run::{Action, Intervention, Settings};
use camelot_runtime::files::{real_path, sources_of};
use carpet_lang::ir::Model;

use crate::command::Checked;
use crate::document::{Document, Edited, Origin, with_groundwork};
use crate::engine::{Engine, Host, Order, Revision, Sight, Status, Tone};
use crate::messages::Messages;
use crate::panels::{editor, plots, steer, tools};
use crate::prune::prune_inputs;
use crate::saving::Saved;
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
    pub sight: Option<Sight>,
    pub pointer: Option<[usize; 3]>,
    pub status: Option<Status>,
    pub activity: Option<&'static str>,
    pub failure: Option<String>,
    pub messages: Messages,
    /// In steps a second.
    pub limit: Option<f64>,
    pub tab: Tab,
    pub view: View,
    pub editor: editor::State,
    pub sliders: steer::State,
    pub tools: tools::State,
    pub plots: plots::State,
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
                settings: document.groundwork(),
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
            sight: None,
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
        session.engine.order(Order::Limit(session.limit));
        session
    }

    /// From the first step, with the text and the settings as they are now, and with the
    /// interventions that have been saved. A saved change of rule brings the text in at its step.
    pub fn restart(&mut self) {
        self.start_over(false)
    }

    /// As [`Self::restart`], but the editor's text is the rule from the first step on.
    pub fn restart_with_text(&mut self) {
        self.start_over(true)
    }

    fn start_over(&mut self, begins_with_text: bool) {
        let (present, saved) = (self.present(), Intervention::texts(&self.document.saved.1.at));
        let mut log = self.log.to_vec();
        log.retain(|each| saved.contains(&each.to_string()));
        let history = Some((self.launch.text.clone(), log.clone()));
        let edited = Document { history, ..self.whole() }.edited();
        let model = self.editor_model().cloned();
        if let (Some(Edited::Rule(index)), Some(model)) = (edited, &model)
            && let Action::Rule { sources, .. } = &mut log[index].action
        {
            *sources = sources_of(model);
        }
        self.restarts += 1;
        let (mut launch, mut left_out) =
            (Launch { id: self.restarts, ..self.launch.clone() }, vec![]);
        if begins_with_text || !matches!(edited, Some(Edited::Rule(_))) {
            (launch.text, launch.includes) = (self.document.text.clone(), Vec::new());
        }
        if let Some(model) = model
            && launch.text != self.launch.text
            && self.document.origin != Origin::Checkpoint
        {
            let mut settings = Settings { at: log, ..self.document.settings.clone() };
            left_out = prune_inputs(&mut settings, &model);
            self.document.settings = with_groundwork(&settings, &self.document.settings);
            log = settings.at;
        }
        launch.settings = self.document.groundwork();
        let is_browsing = matches!(self.document.origin, Origin::Frames(_)) && self.log.is_empty();
        let is_same =
            (&launch.text, &launch.settings) == (&self.launch.text, &self.launch.settings);
        if !(is_browsing || is_same && self.is_untouched()) {
            self.undo.push(present);
        }
        self.start(launch, log.into());
        if !left_out.is_empty() {
            let text = format!("Left out, as they do not suit this rule: {}", left_out.join(", "));
            self.messages.add((Tone::Warning, text));
        }
    }

    /// Replaces the engine by one that runs this.
    fn start(&mut self, launch: Launch, log: Arc<Vec<Intervention>>) {
        (self.launch, self.log) = (launch, log);
        let settings = with_groundwork(&self.launch.settings, &self.document.settings);
        let previous = self.engine.retire();
        self.aimed = settings.clone();
        let document = Document { settings, ..self.whole() };
        self.engine = Engine::start(document, self.host.clone(), Some(previous));
        (self.sight, self.pointer, self.failure, self.sliders) = Default::default();
        self.status.iter_mut().for_each(|status| status.is_outdated = true);
        self.messages.begin_run();
        self.engine.order(Order::Limit(self.limit));
    }

    /// Starts a run again, and takes it to where it was.
    fn resume(&mut self, Entry { launch, revision }: Entry) {
        self.start(launch, revision.log);
        self.engine.order(Order::GoTo(revision.step));
    }

    fn present(&self) -> Entry {
        let (step, furthest) =
            self.live().map_or((0, 0), |it| (it.goal.unwrap_or(it.step), it.furthest));
        let revision = Revision { log: self.log.clone(), step, furthest };
        Entry { launch: self.launch.clone(), revision }
    }

    fn serve_undo(&mut self) {
        while self.failure.is_some()
            || self.live().is_some_and(|status| status.edits_heard == self.engine.edits_sent)
        {
            let Some(direction) = self.undo.requests.pop_front() else { return };
            let Some(entry) = self.undo.go(direction, self.present()) else { continue };
            if entry.launch.id == self.launch.id && self.failure.is_none() {
                self.engine.order(Order::Restore(entry.revision));
            } else {
                let settings = &mut self.document.settings;
                *settings = with_groundwork(&entry.launch.settings, settings);
                self.resume(entry);
            }
        }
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

    /// Picks up the engine's news, and gives the last line that deserves to be pointed out.
    pub fn listen(&mut self) -> Option<(Tone, String)> {
        let news = self.engine.news();
        let notable =
            news.lines.iter().rfind(|it| matches!(it.0, Tone::Done | Tone::Error)).cloned();
        if let Some(step) = news.unprinted {
            self.messages.unprint(step);
        }
        news.lines.into_iter().for_each(|line| self.messages.add(line));
        for revision in news.revisions {
            self.undo.push(Entry { launch: self.launch.clone(), revision });
        }
        self.activity = news.activity.unwrap_or(self.activity);
        if let Some(status) = news.status {
            if self
                .status
                .as_ref()
                .is_some_and(|old| old.ground.world.size != status.ground.world.size)
            {
                (self.view.camera, self.view.frame) = Default::default();
            }
            self.view.suit(&status.ground);
            self.log = status.log.clone();
            self.launch.includes = sources_of(&status.first_model).split_off(1);
            self.status = Some(status);
        }
        news.frame.into_iter().for_each(|frame| self.view.take_frame(frame));
        if news.failure.is_some() {
            (self.failure, self.status, self.view.frame) = (news.failure, None, None);
        }
        self.serve_undo();
        let aims = |it: &Settings| {
            (it.steps, it.efficiency, it.minimum_efficiency, it.check_every, it.deadline)
        };
        if aims(&self.aimed) != aims(&self.document.settings) {
            self.aimed = self.document.settings.clone();
            self.engine.order(Order::Aim(self.aimed.clone().into()));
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
        self.launch.settings != self.document.groundwork()
    }

    /// Whether the editor has another rule than the one that runs.
    pub fn has_new_rule(&self) -> bool {
        let Some(running) = self.live().map(|status| &status.ground.model.sources.files) else {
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
        self.status.as_ref().map_or(2, |status| status.ground.model.dimension)
    }

    /// Has the run's own pictures look as the first pane does.
    pub fn adopt_look(&mut self) {
        let dimension = self.dimension();
        self.view.write_look(&mut self.document.settings, dimension);
    }

    /// Edits that were made while it was being written stay.
    pub fn take_saved(&mut self, saved: Saved) {
        let Saved { sent, relocated, document, has_new_log, warnings } = saved;
        let follow = |settings: &Settings, new: &Settings| {
            settings.merge(&sent.settings, new).map_or(settings.clone(), |it| it.settings)
        };
        for launch in self.undo.launches().chain([&mut self.launch]) {
            let settings = follow(&launch.settings, &relocated);
            launch.settings = with_groundwork(&settings, &Settings::default());
        }
        let at = document.settings.at.clone();
        let settings = Settings { at, ..follow(&self.document.settings, &document.settings) };
        let text =
            if self.document.text == sent.text { &document.text } else { &self.document.text };
        let is_relocated = document.run_file != sent.run_file
            && (document.model != sent.model
                || relocated.out != sent.settings.out.as_deref().map(real_path));
        self.document = Document { text: text.clone(), settings, history: None, ..document };
        let mut present = self.present();
        if has_new_log {
            self.undo.push(self.present());
            self.restarts += 1;
            present.launch.id = self.restarts;
            present.revision.log = self.document.settings.at.clone().into();
            self.resume(present);
        } else if is_relocated && self.live().is_some_and(|status| status.writes_files) {
            self.host.files = self.host.files.renewed().into();
            self.resume(present);
        }
        warnings.into_iter().for_each(|text| self.messages.add((Tone::Warning, text)));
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
