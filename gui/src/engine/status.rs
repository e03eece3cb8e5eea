//! All that the window is told of the run, apart from its cells.

use std::collections::BTreeSet;
use std::sync::Arc;

use camelot_run::{Block, Intervention, Result};
use camelot_runtime::files::Calendar;
use camelot_scheduler::{EventLog, Forecast, IdleNode, Rules};
use carpet_lang::Bits;
use carpet_lang::ir::Model;

use super::driver::{Driver, Motion};
use super::probe::Probe;
use super::{Curve, NotFinite, Pointed};
use crate::grid::GridInfo;

pub struct Status {
    pub grid: GridInfo,
    /// The model with which the run began.
    pub first_model: Arc<Model>,
    /// Whether the run has been started again since. It is still drawn until the new one is.
    pub is_outdated: bool,
    pub requests_handled: usize,
    pub edits_handled: usize,
    /// Whether the engine has nothing to add while the run stands still.
    pub is_refined: bool,
    pub step: i32,
    pub first: i32,
    pub furthest: i32,
    pub calendar: Calendar,
    /// What the clock reads, and where the settings end the run.
    pub time: f64,
    pub until: Option<f64>,
    /// The step at which the clock will read that, if it keeps the pace that it has had.
    pub end_step: Option<i32>,
    /// The seconds that all steps have taken.
    pub spent: f64,
    pub is_playing: bool,
    /// The step that it is hurrying to.
    pub goal: Option<i32>,
    pub is_recording: bool,
    pub is_aborted: bool,
    pub writes_files: bool,
    /// In steps a second.
    pub pace: f64,
    /// The parameters, by slot.
    pub values: Vec<Bits>,
    /// The names of those that a series sets.
    pub driven: Vec<String>,
    pub log: Arc<Vec<Intervention>>,
    /// How many of those have been made.
    pub made: usize,
    pub marks: Vec<i32>,
    pub records: Vec<Curve>,
    pub not_finite: Vec<NotFinite>,
    pub pointed: Option<Pointed>,
    pub probed: Option<[usize; 3]>,
    /// For each layer, at the probed cell.
    pub traces: Vec<Curve>,
    /// The nodes that have cells, in order.
    pub blocks: Vec<Block>,
    pub drained: BTreeSet<String>,
    pub idle: Vec<IdleNode>,
    pub event_log: EventLog,
    pub rules: Rules,
    /// Of the steps that are left, at full speed.
    pub forecast: Option<Forecast>,
}

impl Status {
    pub fn is_running(&self) -> bool {
        !self.is_outdated && (self.is_playing || self.goal.is_some())
    }

    /// Whether the curves are drawn against the clock, and not against steps.
    pub fn has_times(&self) -> bool {
        self.grid.model.time_series().is_some()
    }
}

impl Driver<'_> {
    pub fn status(&mut self) -> Result<Status> {
        let Driver { run, watcher, history, .. } = self;
        let pointed = watcher.pointed(run)?;
        let records = watcher.records.curves(run, self.motion == Motion::Paused);
        let (made, step) = (run.interventions().0.len(), run.step());
        let (event_log, rules) = (run.scheduler().event_log(), run.scheduler().rules());
        let (model, blocks) = (run.model().clone(), run.blocks());
        Ok(Status {
            is_outdated: false,
            first_model: self.launcher.project.model.clone(),
            requests_handled: self.requests_handled,
            edits_handled: self.edits_handled,
            is_refined: watcher.changed.is_none(),
            step,
            first: history.first,
            furthest: history.furthest,
            calendar: run.calendar().clone(),
            time: run.time_stamp().time,
            until: run.until(),
            end_step: history.end_step(run),
            spent: history.spent,
            is_playing: self.motion == Motion::Playing,
            goal: if let Motion::Seeking(goal) = self.motion { Some(goal) } else { None },
            is_recording: self.recording.is_some(),
            is_aborted: run.is_aborted(),
            writes_files: self.launcher.has_files,
            pace: self.pace.steps_a_second,
            values: run.values().into(),
            driven: model
                .parameters()
                .map(|it| it.name.clone())
                .filter(|it| run.is_driven(it))
                .collect(),
            log: run.settings().at.clone().into(),
            made,
            marks: history.marks.iter().map(|mark| mark.step).collect(),
            records,
            not_finite: watcher.statistics.not_finite.clone(),
            pointed,
            probed: watcher.probe.as_ref().map(|probe| probe.cell),
            traces: watcher.probe.as_mut().map(Probe::curves).unwrap_or_default(),
            blocks,
            drained: self.drained.clone(),
            idle: run.scheduler().idle_nodes(step),
            event_log,
            rules,
            forecast: run.scheduler().time_left().filter(|it| it.step <= step),
            grid: GridInfo::of(run),
        })
    }
}
