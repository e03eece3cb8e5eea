//! What replaces a session's run by another: a new start, Undo and Redo, and some saves.

use std::sync::Arc;

use camelot_run::{Action, Intervention, Settings};
use camelot_runtime::files::{real_path, sources_of};

use super::Session;
use crate::document::{Document, Edited, Origin, with_launch_settings};
use crate::engine::{Engine, MessageKind, Request, Revision};
use crate::prune::prune_inputs;
use crate::saving::Saved;
use crate::undo::{Entry, Launch};

impl Session {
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
        let mut log = self.own_log().to_vec();
        log.retain(|each| saved.contains(&each.to_string()));
        let history = Some((self.launch.text.clone(), log.clone()));
        let edited = Document { history, ..self.whole() }.edited();
        let model = self.editor_model().cloned();
        if let (Edited::Rule(index), Some(model)) = (edited, &model)
            && let Action::Rule { sources, .. } = &mut log[index].action
        {
            *sources = sources_of(model);
        }
        self.restarts += 1;
        let (mut launch, mut left_out) =
            (Launch { id: self.restarts, member: None, ..self.launch.clone() }, vec![]);
        if begins_with_text || !matches!(edited, Edited::Rule(_)) {
            (launch.text, launch.includes) = (self.document.text.clone(), Vec::new());
        }
        if let Some(model) = model
            && launch.text != self.launch.text
            && self.document.origin != Origin::Checkpoint
        {
            let mut settings = Settings { at: log, ..self.document.settings.clone() };
            left_out = prune_inputs(&mut settings, &model);
            self.document.settings = with_launch_settings(&settings, &self.document.settings);
            log = settings.at;
        }
        launch.settings = self.document.launch_settings();
        let is_browsing = matches!(self.document.origin, Origin::Frames(_)) && self.log.is_empty();
        let is_same =
            (&launch.text, &launch.settings) == (&self.launch.text, &self.launch.settings);
        if !(is_browsing || is_same && self.is_untouched() && self.member().is_none()) {
            self.undo.push(present);
        }
        self.engine.take_back_files();
        self.start(launch, log.into());
        if !left_out.is_empty() {
            let text = format!("Left out, as they do not suit this rule: {}", left_out.join(", "));
            self.messages.add((MessageKind::Warning, text));
        }
    }

    /// Replaces the engine by one that runs this.
    pub(super) fn start(&mut self, launch: Launch, log: Arc<Vec<Intervention>>) {
        (self.launch, self.log) = (launch, log);
        let (document, previous) = (self.as_launched(), self.engine.shut_down());
        self.aimed = document.settings.clone();
        self.engine = Engine::start(document, self.host.clone(), Some(previous));
        (self.viewport, self.pointer, self.compared, self.failure, self.sliders) =
            Default::default();
        self.status.iter_mut().for_each(|status| status.is_outdated = true);
        self.messages.begin_run();
        self.engine.request(Request::Limit(self.limit));
    }

    /// Starts a run again, and takes it to where it was.
    pub(super) fn resume(&mut self, Entry { launch, revision }: Entry) {
        self.start(launch, revision.log);
        self.engine.request(Request::GoTo(revision.step));
    }

    /// Gives the launch of a run that is to take the present one's place, which Undo brings back.
    pub(super) fn next_launch(&mut self) -> Launch {
        self.undo.push(self.present());
        self.restarts += 1;
        self.engine.take_back_files();
        Launch { id: self.restarts, ..self.launch.clone() }
    }

    /// The run is worked out again up to the present step, so that the gauge has all of it.
    pub fn place_gauge(&mut self, point: [f64; 2], layer: String) {
        let (revision, mut launch) = (self.present().revision, self.next_launch());
        let series = self.status.iter().flat_map(|status| &status.grid.model.series);
        let taken: Vec<_> = series.filter_map(|name| Some(name.split_once('@')?.1)).collect();
        let mut names = (1..).map(|number| format!("g{number}"));
        let is_free = |name: &String| {
            !taken.contains(&&**name) && launch.settings.gauge_at.iter().all(|it| it.0 != *name)
        };
        let name = names.find(is_free).expect("the names do not end");
        let of_member = launch.member.as_mut().map(|(member, _)| &mut member.settings);
        for settings in
            [&mut self.document.settings, &mut launch.settings].into_iter().chain(of_member)
        {
            settings.gauge_at.push((name.clone(), point));
            if !settings.gauge.contains(&layer) {
                settings.gauge.push(layer.clone());
            }
        }
        self.resume(Entry { launch, revision });
    }

    pub(super) fn present(&self) -> Entry {
        let (step, furthest) =
            self.live().map_or((0, 0), |it| (it.goal.unwrap_or(it.step), it.furthest));
        let revision = Revision { log: self.log.clone(), step, furthest };
        Entry { launch: self.launch.clone(), revision }
    }

    pub(super) fn serve_undo(&mut self) {
        while self.failure.is_some()
            || self.live().is_some_and(|status| status.edits_handled == self.engine.edits_sent)
        {
            let Some(direction) = self.undo.requests.pop_front() else { return };
            let Some(entry) = self.undo.go(direction, self.present()) else { continue };
            if entry.launch.id == self.launch.id && self.failure.is_none() {
                self.engine.request(Request::Restore(entry.revision));
            } else {
                let settings = &mut self.document.settings;
                *settings = with_launch_settings(&entry.launch.settings, settings);
                self.engine.take_back_files();
                self.resume(entry);
            }
        }
    }

    /// Edits that were made while it was being written stay.
    pub fn take_saved(&mut self, saved: Saved) {
        let Saved { sent, relocated, document, has_new_log, warnings } = saved;
        let follow = |settings: &Settings, new: &Settings| {
            settings.merge(&sent.settings, new).map_or(settings.clone(), |it| it.settings)
        };
        for launch in self.undo.launches().chain([&mut self.launch]) {
            let settings = follow(&launch.settings, &relocated);
            launch.settings = with_launch_settings(&settings, &Settings::default());
        }
        let at = document.settings.at.clone();
        let settings = Settings { at, ..follow(&self.document.settings, &document.settings) };
        let text =
            if self.document.text == sent.text { &document.text } else { &self.document.text };
        let is_relocated = document.run_file != sent.run_file
            && (document.model != sent.model
                || relocated.out != sent.settings.out.as_deref().map(real_path));
        let mut keys = self.document.keys.clone();
        keys.merge(&sent.keys, &document.keys);
        self.document = Document { text: text.clone(), settings, keys, history: None, ..document };
        let mut present = self.present();
        if has_new_log {
            present.launch = Launch { member: None, ..self.next_launch() };
            present.revision.log = self.document.settings.at.clone().into();
            self.resume(present);
        } else if is_relocated && self.live().is_none_or(|status| status.writes_files) {
            self.host.files = self.host.files.renewed().into();
            self.resume(present);
        }
        warnings.into_iter().for_each(|text| self.messages.add((MessageKind::Warning, text)));
    }
}
