//! What a run's settings add to a checked model: gauges, a record of the time, and substates that
//! are interpolated between frames.
//!
//! These become ordinary series, substates and processes. So nodes, checkpoints and plots need to
//! know nothing of where they came from.

use serde::{Deserialize, Serialize};

use super::action::Action;
use super::{
    Expr, ExprKind, Model, Neighbour, Op, Place, Routine, Stmt, Storage, Substate, Update,
};
use crate::source::Span;

/// Checkpoints store it, so its names must not change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extension {
    /// The series that gets the clock's reading whenever another series gets a point.
    pub time_series: Option<String>,
    pub gauges: Vec<Gauge>,
    /// Floating-point substates that are no arrays.
    pub interpolated: Vec<String>,
}

/// One field of one cell, which is recorded. Checkpoints store it, so its names must not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    pub series: String,
    pub substate: usize,
    pub element: usize,
    /// Along x, y and z, from 0.
    pub cell: [usize; 3],
}

/// Before each step, an interpolated substate becomes `frame + weight * change`.
pub struct InterpolationNames {
    /// A substate with the last frame whose time has come.
    pub frame: String,
    /// A substate with the next frame less that one.
    pub change: String,
    /// A parameter with the part of the time between the two that has passed.
    pub weight: String,
}

impl InterpolationNames {
    pub fn of(substate: &str) -> InterpolationNames {
        let [frame, change, weight] =
            ["frame", "change", "weight"].map(|part| format!("{substate}@{part}"));
        InterpolationNames { frame, change, weight }
    }
}

/// Whether camelot has added a substate, a parameter or a process. No name of C's has this sign.
pub fn is_internal(name: &str) -> bool {
    name.contains('@')
}

impl Model {
    /// `None` if the extension names what the model lacks.
    pub fn extended(mut self, extension: Extension) -> Option<Model> {
        let span = Span::default();
        if let Some(name) = &extension.time_series {
            self.actions.push((span, Action::Record(self.series.len())));
            self.series.push(name.clone());
        }
        if !extension.gauges.is_empty() {
            self.actions.push((span, Action::RecordGauges(self.series.len())));
        }
        for gauge in &extension.gauges {
            let is_sound = |it: &&Substate| gauge.element < it.fields.count && self.dimension == 2;
            self.substates.get(gauge.substate).filter(is_sound)?;
            self.series.push(gauge.series.clone());
        }
        let updates = extension.interpolated.iter().map(|name| self.interpolation(name));
        let body: Vec<_> = updates.collect::<Option<_>>()?;
        if !body.is_empty() {
            self.processes.insert(0, Routine::once("interpolation", body));
            self.merge_processes();
        }
        Some(Model { extension, ..self })
    }

    /// The action that records the time, and the one that records the gauges.
    pub fn extension_actions(&self) -> [Option<usize>; 2] {
        let gauges = (!self.extension.gauges.is_empty()).then(|| self.actions.len() - 1);
        let end = gauges.unwrap_or(self.actions.len());
        [self.extension.time_series.is_some().then(|| end - 1), gauges]
    }

    /// The place among the series of the one that records the time.
    pub fn time_series(&self) -> Option<usize> {
        let Extension { time_series, gauges, .. } = &self.extension;
        time_series.is_some().then(|| self.series.len() - gauges.len() - 1)
    }

    /// Declares what interpolating a substate needs, and gives the statement that does it.
    fn interpolation(&mut self, name: &str) -> Option<Stmt> {
        let (substate, names) = (self.substate(name)?, InterpolationNames::of(name));
        let (ty, span) = (self.substates[substate].ty, Span::default());
        let [frame, change] = [names.frame, names.change].map(|name| {
            let (neighbour, substate) = (Neighbour::At([0; 3]), self.add_substate(name, ty));
            let element = Expr::int(0, span).into();
            Expr { ty, span, kind: ExprKind::Cell { neighbour, substate, element } }
        });
        let place = Place::whole(self.add_variable(names.weight, ty, Storage::Parameter));
        let weight = Expr { ty, span, kind: ExprKind::Read(place) };
        Some(Stmt::Update(Update::of(substate, frame.with(Op::Add, weight.with(Op::Mul, change)))))
    }
}
