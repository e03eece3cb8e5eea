//! What a checkpoint keeps of a run apart from its cells.
//!
//! Things are known by their names or places in the source, which no later compiler can change.
//! Numbers are kept as their bits, since JSON has no infinity.

use std::path::PathBuf;

use carpet_lang::Bits;
use carpet_lang::action::{Action, Stream, Text};
use carpet_lang::ir::{Model, Storage, Variable};
use carpet_lang::source::Span;
use serde::{Deserialize, Serialize};

use super::Helm;
use crate::error::Result;
use crate::files::Series;
use crate::simulation::Simulation;

#[derive(Serialize, Deserialize)]
pub struct Logbook {
    pub step: i32,
    is_aborted: bool,
    /// Parameters and variables that outlive a step. Those of one name are in the source's order.
    variables: Vec<(String, Vec<Bits>)>,
    series: Vec<Series>,
    records: Vec<(String, Vec<(i32, Bits)>)>,
    colour_ranges: Vec<Option<[Bits; 2]>>,
    /// Every file that the model has written or may append to, within the output folder, with its length.
    files: Vec<(PathBuf, u64)>,
    /// The open ones, each with an `fopen` that sets its variable.
    open: Vec<(Span, PathBuf)>,
    strings: Vec<(String, Vec<u8>)>,
}

fn lasting(model: &Model) -> impl Iterator<Item = &Variable> {
    let outlives =
        |variable: &&Variable| variable.storage == Storage::Parameter || variable.is_steered;
    model.variables.iter().filter(outlives)
}

fn openings(model: &Model) -> impl Iterator<Item = (Span, Stream)> {
    model.actions.iter().filter_map(|(span, action)| match action {
        Action::Open { stream, .. } => Some((*span, *stream)),
        _ => None,
    })
}

impl Logbook {
    /// Made to fit another model. A variable whose first value has been edited takes the new one.
    pub(crate) fn carried_over(mut self, old: &Model, new: &Model) -> Logbook {
        let kept = std::mem::take(&mut self.variables);
        let mut kept: Vec<_> = lasting(old).zip(kept).collect();
        let variables = lasting(new).map(|variable| {
            let is_same = |(it, _): &(&Variable, _)| {
                (&it.name, it.ty, &it.initial) == (&variable.name, variable.ty, &variable.initial)
            };
            let found = kept.iter().position(is_same).map(|index| kept.remove(index).1);
            found.unwrap_or_else(|| (variable.name.clone(), variable.initial.clone()))
        });
        self.variables = variables.collect();
        self.series.retain(|series| series.fits(old, new));
        self.records.retain(|(name, _)| new.series.contains(name));
        let ranges = new.substates.iter().map(|it| self.colour_ranges[old.substate(&it.name)?]);
        self.colour_ranges = ranges.collect();
        let name = |model: &Model, stream| match stream {
            Stream::Variable(variable) => Some(model.variables[variable].name.clone()),
            _ => None,
        };
        let open = openings(new).filter_map(|(span, stream)| {
            let (before, _) = openings(old).find(|it| name(old, it.1) == name(new, stream))?;
            Some((span, self.open.iter().find(|open| open.0 == before)?.1.clone()))
        });
        self.open = open.collect();
        Logbook { is_aborted: false, ..self }
    }
}

impl Helm {
    pub(crate) fn logbook(&mut self, model: &Model) -> Result<Logbook> {
        // A file that is appended to only later must be cut back as well.
        let appended = model.actions.iter().filter_map(|(_, action)| match action {
            Action::Open { name: name @ Text::Literal(_), append: true, .. } => {
                Some(self.text.name(name))
            }
            _ => None,
        });
        let files = self.text.lengths(appended.collect())?;
        let records = self
            .records
            .iter()
            .map(|points| points.iter().map(|&(step, value)| (step, value.to_bits())).collect());
        Ok(Logbook {
            step: self.step.unwrap_or(0),
            is_aborted: self.is_aborted,
            variables: lasting(model)
                .map(|each| (each.name.clone(), self.course.values[each.slots()].into()))
                .collect(),
            series: self.series.clone(),
            records: model.series.iter().cloned().zip(records).collect(),
            colour_ranges: self
                .colour_ranges
                .iter()
                .map(|range| range.map(|ends| ends.map(f64::to_bits)))
                .collect(),
            files,
            open: openings(model)
                .filter_map(|(span, stream)| Some((span, self.text.name_of(stream)?.into())))
                .collect(),
            strings: self
                .text
                .buffers
                .iter()
                .map(|(&variable, text)| (model.variables[variable].name.clone(), text.clone()))
                .collect(),
        })
    }

    /// `None` if the logbook does not fit the model.
    pub(crate) fn restore(&mut self, model: &Model, mut logbook: Logbook) -> Option<()> {
        let mut values = self.course.values.to_vec();
        for variable in lasting(model) {
            let kept = logbook
                .variables
                .iter()
                .position(|kept| kept.0 == variable.name && kept.1.len() == variable.length)?;
            values[variable.slots()].copy_from_slice(&logbook.variables.remove(kept).1);
        }
        self.course.values = values.into();
        (self.step, self.is_aborted) = (Some(logbook.step), logbook.is_aborted);
        self.series = logbook
            .series
            .into_iter()
            .map(|series| series.attached(model))
            .collect::<Option<_>>()?;
        for (name, points) in logbook.records {
            let series = model.series.iter().position(|each| *each == name)?;
            self.records[series] =
                points.into_iter().map(|(step, bits)| (step, f64::from_bits(bits))).collect();
        }
        for (range, kept) in self.colour_ranges.iter_mut().zip(logbook.colour_ranges) {
            *range = kept.map(|ends| ends.map(f64::from_bits));
        }
        for (name, text) in logbook.strings {
            let named =
                model.variables.iter().enumerate().filter(|(_, variable)| variable.name == name);
            self.text.buffers.extend(named.map(|(variable, _)| (variable, text.clone())));
        }
        let streams = openings(model).filter_map(|(span, stream)| {
            Some((stream, logbook.open.iter().find(|open| open.0 == span)?.1.clone()))
        });
        self.to_reopen = streams.collect();
        self.to_cut_back = logbook.files;
        Some(())
    }
}

impl Simulation {
    /// Puts the files that a restored model prints to back as they were at its checkpoint.
    pub fn reopen_files(&mut self) -> Result<()> {
        for (name, length) in std::mem::take(&mut self.helm.to_cut_back) {
            if !self.helm.text.cut_back(&name, length).map_err(crate::Error::Refused)? {
                self.note(
                    format!(
                        "{} lacks what the model printed before the checkpoint",
                        name.display()
                    ),
                    false,
                );
            }
        }
        for (stream, name) in std::mem::take(&mut self.helm.to_reopen) {
            self.helm.text.open(stream, &name, true).map_err(crate::Error::Refused)?;
            self.helm.course.open.insert(stream);
        }
        Ok(())
    }
}
