//! An open document with its run, and what each panel remembers of it.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use camelot_run::{Action, Intervention, Settings};
use carpet_lang::ir::Model;
use eframe::egui;

use crate::command::Checked;
use crate::document::{Document, Origin};
use crate::engine::{Engine, MOST_LINES, Order, Sight, Status, Tone};
use crate::panels::{editor, plots, steer, tools};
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
    /// The text and the groundwork with which the run began.
    launched: (String, Settings),
    /// Its interventions, as far as is known. They outlive a failure of the engine.
    log: Arc<Vec<Intervention>>,
    /// What the engine was last told.
    aimed: Settings,
    pub sight: Option<Sight>,
    pub pointer: Option<[usize; 3]>,
    pub status: Option<Status>,
    pub activity: Option<&'static str>,
    pub failure: Option<String>,
    pub lines: VecDeque<(Tone, String)>,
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
    pub fn new(
        document: Document,
        camelot: PathBuf,
        window: &egui::Context,
        previous: Option<Engine>,
    ) -> Session {
        let steps = document.settings.steps.map(|steps| (f64::from(steps) / SHOWING).max(25.0));
        let mut session = Session {
            engine: Engine::start(document.clone(), camelot, window, previous),
            launched: launched(&document),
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
            lines: VecDeque::new(),
            editor: Default::default(),
            sliders: Default::default(),
            tools: Default::default(),
            plots: Default::default(),
        };
        session.document.history = None;
        session.engine.order(Order::Limit(session.limit));
        session
    }

    /// From the first step, with the text and the settings as they are now.
    pub fn restart(&mut self, camelot: PathBuf, window: &egui::Context) {
        let previous = self.engine.retire();
        // The run file's own stay, unless they have been taken out.
        let kept = Intervention::texts(&self.log);
        self.document.settings.at.retain(|each| kept.contains(&each.to_string()));
        self.log = self.document.settings.at.clone().into();
        self.engine = Engine::start(self.document.clone(), camelot, window, Some(previous));
        (self.launched, self.aimed) = (launched(&self.document), self.document.settings.clone());
        (self.sight, self.pointer, self.failure, self.sliders) = Default::default();
        self.status.iter_mut().for_each(|status| status.is_outdated = true);
        self.engine.order(Order::Limit(self.limit));
    }

    /// Makes the parameters that have been moved the ones to start with.
    pub fn keep_parameters(&mut self) {
        let made = self.status.iter().flat_map(|status| &status.log[..status.made]);
        let is_own = |name: &str| {
            self.sound_model.iter().all(|it| camelot_runtime::parameter(it, name).is_ok())
        };
        for each in made.filter(|each| !self.document.settings.at.contains(each)) {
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
        let notable = news.lines.iter().rfind(|line| line.0 != Tone::Printed).cloned();
        self.lines.extend(news.lines);
        self.lines.drain(..self.lines.len().saturating_sub(MOST_LINES));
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
            self.status = Some(status);
        }
        news.frame.into_iter().for_each(|frame| self.view.take_frame(frame));
        if news.failure.is_some() {
            (self.failure, self.status, self.view.frame) = (news.failure, None, None);
        }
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
        let kept = Intervention::texts(&self.document.settings.at);
        self.log.iter().any(|each| !kept.contains(&each.to_string()))
    }

    /// Whether starting again would lose so little that nobody need be asked.
    pub fn is_expendable(&self) -> bool {
        !self.is_steered() && self.live().is_none_or(|status| status.spent < WORTH_ASKING)
    }

    /// Whether the settings have changed in a way that takes a restart.
    pub fn is_stale(&self) -> bool {
        self.launched.1 != self.document.groundwork()
    }

    /// Whether the editor has another rule than the one that runs.
    pub fn has_new_rule(&self) -> bool {
        let running =
            self.live().map_or(&self.launched.0, |it| &it.ground.model.sources.files[0].text);
        *running != self.document.text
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
    pub fn take_saved(&mut self, saved: Document) {
        let (was_stale, document) = (self.is_stale(), &mut self.document);
        if saved.origin != document.origin {
            document.settings = saved.settings;
        }
        // A rule that was applied here is in the editor, with which a new start begins.
        let is_own = |each: &&Intervention| {
            !matches!(each.action, Action::Rule { .. })
                || document.settings.at.iter().any(|it| it.step == each.step)
        };
        document.settings.at = saved.saved.1.at.iter().filter(is_own).cloned().collect();
        (document.origin, document.model) = (saved.origin, saved.model);
        (document.run_file, document.saved) = (saved.run_file, saved.saved);
        if !was_stale {
            self.launched.1 = document.groundwork();
        }
    }

    /// The document with the settings that its run began with, and the course that it has taken.
    pub fn as_launched(&self) -> Document {
        let Settings { save, every, records, report, .. } = self.document.settings.clone();
        let settings = Settings { save, every, records, report, ..self.launched.1.clone() };
        Document { settings, ..self.whole() }
    }

    /// The document with the course of its run.
    pub fn whole(&self) -> Document {
        Document {
            history: Some((self.launched.0.clone(), self.log.to_vec())),
            ..self.document.clone()
        }
    }
}

fn launched(document: &Document) -> (String, Settings) {
    (document.first_text().into(), document.groundwork())
}
