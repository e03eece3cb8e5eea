//! An open document with its run, and what each panel remembers of it.

mod member;
mod restart;
mod sight;
mod study;

use std::sync::Arc;

use camelot_run::{Action, Intervention, Settings};
use camelot_runtime::files::sources_of;
use carpet_lang::ir::Model;

use self::sight::Comparisons;
use crate::command::{Checked, Tab};
use crate::document::{Document, Origin, stem, with_launch_settings};
use crate::engine::{Engine, Host, MessageKind, Request, Status, Viewport};
use crate::layer_file::LayerFile;
use crate::messages::Messages;
use crate::panels::editor::EditorState;
use crate::panels::map::Sight;
use crate::panels::plots::PlotsState;
use crate::panels::steer::SliderState;
use crate::panels::study::StudyPanelState;
use crate::panels::tools::ToolsState;
use crate::scene::Pictures;
use crate::store::UNTITLED;
use crate::study::Study;
use crate::undo::{Entry, Launch, UndoStack};
use crate::view::View;

/// At first a planned run is slowed to take about so many seconds, and any other to this pace.
const SHOWING: f64 = 12.0;
const USUAL_PACE: f64 = 60.0;
/// In seconds of stepping.
const WORTH_ASKING: f64 = 5.0;

pub struct Session {
    pub document: Document,
    pub checked: Option<Checked>,
    /// The last text without errors.
    pub sound_model: Option<Arc<Model>>,
    /// Whether the text is to be checked again although it has not changed.
    pub wants_checking: bool,
    /// Whether the rule is to be applied as soon as it has been checked.
    pub wants_applying: bool,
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
    compared: Comparisons,
    viewport: Option<Viewport>,
    pub pointer: Option<[usize; 3]>,
    sight: Option<Sight>,
    pub status: Option<Status>,
    pub activity: Option<&'static str>,
    pub failure: Option<String>,
    pub messages: Messages,
    /// In steps a second.
    pub limit: Option<f64>,
    pub tab: Tab,
    pub view: View,
    pub pictures: Pictures,
    pub study: Option<Study>,
    /// Whether the result and each of the study's maps were shown before a member was opened.
    maps_put_aside: Option<(bool, Vec<bool>)>,
    pub study_panel: StudyPanelState,
    pub editor: EditorState,
    pub sliders: SliderState,
    pub tools: ToolsState,
    pub plots: PlotsState,
}

impl Session {
    pub fn new(document: Document, host: Host, previous: Option<Engine>) -> Session {
        let steps = document.settings.steps.map(|steps| (f64::from(steps) / SHOWING).max(25.0));
        let (view, warnings) = View::new(&document.settings, &document.keys);
        let is_new = document.origin == Origin::Example && stem(&document.model) == UNTITLED;
        let is_bare = document.run_file.is_none() && document.origin == Origin::Files;
        let mut session = Session {
            engine: Engine::start(document.clone(), host.clone(), previous),
            host,
            launch: Launch {
                id: 0,
                text: document.first_text().into(),
                includes: document.first_includes.clone(),
                settings: document.launch_settings(),
                member: None,
            },
            restarts: 0,
            undo: UndoStack::default(),
            log: document.log().to_vec().into(),
            aimed: document.settings.clone(),
            compared: Comparisons::default(),
            view,
            pictures: Pictures::default(),
            study: None,
            maps_put_aside: None,
            study_panel: StudyPanelState::default(),
            tab: if is_new || is_bare { Tab::Model } else { Tab::Steer },
            limit: Some(steps.unwrap_or(USUAL_PACE).round()),
            document,
            checked: None,
            sound_model: None,
            wants_checking: false,
            wants_applying: false,
            sight: None,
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
        let is_restored = session.document.history.take().is_some();
        session.engine.request(Request::Limit(session.limit));
        if session.document.origin == Origin::Example && !is_new && !is_restored {
            session.engine.request(Request::Play);
        }
        warnings.into_iter().for_each(|text| session.messages.add((MessageKind::Warning, text)));
        session
    }

    /// The entries of the log that come from moving a slider, and have not been saved.
    fn slider_moves(&self) -> Vec<Intervention> {
        let is_own = |name: &str| {
            self.sound_model.iter().all(|it| camelot_runtime::parameter(it, name).is_ok())
        };
        let made = self.status.iter().flat_map(|status| &status.log[..status.made]);
        let made: Vec<_> = match &self.launch.member {
            Some((_, own)) => own.log.iter().filter(|each| each.step <= own.step).collect(),
            None => made.collect(),
        };
        let moves = made.into_iter().filter(|each| {
            !self.document.saved.1.at.contains(each)
                && matches!(&each.action, Action::Set { name, .. } if is_own(name))
        });
        moves.cloned().collect()
    }

    /// Makes the parameters that have been moved the ones to start with.
    pub fn keep_parameters(&mut self) {
        start_with(&self.slider_moves(), &mut self.document.settings);
    }

    /// Passes a request on. A member of a study cannot be changed, so this may say why not.
    pub fn request(&mut self, request: Request) -> Option<&'static str> {
        if request.is_edit() && self.member().is_some() {
            self.sliders = Default::default();
            return Some(
                "This is a member of a study. Take its values, or go back to your run, to change it",
            );
        }
        self.engine.request(request);
        None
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
            if let Some(old) =
                self.status.as_ref().filter(|old| !old.grid.has_cells_of(&status.grid))
            {
                if old.grid.world.size != status.grid.world.size {
                    (self.view.camera, self.pictures) = Default::default();
                }
                self.view.files().for_each(LayerFile::forget);
            }
            self.view.fit_to(&status.grid);
            self.log = status.log.clone();
            if self.launch.member.is_none() {
                self.launch.includes = sources_of(&status.first_model).split_off(1);
            }
            self.status = Some(status);
        }
        update.frame.into_iter().for_each(|frame| self.pictures.take_frame(frame));
        if update.failure.is_some() {
            (self.failure, self.status, self.pictures.frame) = (update.failure, None, None);
            self.view.files().for_each(LayerFile::forget);
        }
        self.serve_undo();
        self.follow_study();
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
        self.status.as_ref().is_some_and(Status::is_running)
    }

    /// Whether starting again would lose nothing.
    pub fn is_untouched(&self) -> bool {
        !self.is_steered() && self.live().is_none_or(|it| it.furthest == it.first && !it.is_playing)
    }

    /// Whether the log has entries that a new start would not make again.
    fn is_steered(&self) -> bool {
        let kept = Intervention::texts(&self.document.saved.1.at);
        self.own_log().iter().any(|each| !kept.contains(&each.to_string()))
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

    /// Gives the document the view, and has the run's own pictures look as the first pane does.
    pub fn adopt_look(&mut self) {
        let dimension = self.dimension();
        self.view.write_look(&mut self.document.settings, dimension);
        let grid = self.status.as_ref().map(|status| &status.grid);
        self.view.write_keys((&self.document.settings, grid), &mut self.document.keys);
    }

    /// The document with the text and the settings that the run on the screen began with, and the
    /// course that it has taken.
    pub fn as_launched(&self) -> Document {
        let (mut document, mut launch) = (self.whole(), &self.launch.settings);
        if let Some(member) = self.member() {
            document.history = Some((member.sources[0].1.clone(), self.log.to_vec()));
            (document.first_includes, launch) = (member.sources[1..].into(), &member.settings);
        }
        Document { settings: with_launch_settings(launch, &self.document.settings), ..document }
    }

    /// The document with the course of its own run.
    pub fn whole(&self) -> Document {
        Document {
            history: Some((self.launch.text.clone(), self.own_log().to_vec())),
            first_includes: self.launch.includes.clone(),
            ..self.document.clone()
        }
    }

    fn own_log(&self) -> &[Intervention] {
        self.launch.member.as_ref().map_or(&self.log, |(_, own)| &own.log)
    }
}

/// Has the settings begin with the values that these interventions set.
fn start_with(moves: &[Intervention], settings: &mut Settings) {
    for each in moves {
        if let Action::Set { name, value } = &each.action {
            settings.set.retain(|set| set.0 != *name);
            settings.set.push((name.clone(), value.clone()));
        }
    }
}
