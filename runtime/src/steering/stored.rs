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

use super::model_files::FileProgress;
use super::{Record, SteeringState};
use crate::error::{Error, Result};
use crate::tables::{Series, StoredSeries};

/// Its names are those of the file, which must not change.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredSteering {
    pub step: i32,
    is_aborted: bool,
    #[serde(default)]
    before_abort: Option<BeforeAbort>,
    /// Parameters and variables that outlive a step. Those of one name are in the source's order.
    variables: NamedValues,
    series: Vec<StoredSeries>,
    /// Only format 1 has them in the header.
    #[serde(default, skip_serializing)]
    pub records: Vec<(String, Record)>,
    colour_ranges: Vec<Option<[Bits; 2]>>,
    #[serde(flatten)]
    files: FileProgress,
    /// The open ones, each with an `fopen` that sets its variable.
    open: OpenFiles,
    strings: Vec<(String, Vec<u8>)>,
}

type NamedValues = Vec<(String, Vec<Bits>)>;
type OpenFiles = Vec<(StoredSpan, PathBuf)>;

/// The place of an `fopen` in the source. Its names are those of the file, which must not change.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct StoredSpan {
    file: u32,
    start: u32,
    end: u32,
}

impl From<Span> for StoredSpan {
    fn from(Span { file, start, end }: Span) -> StoredSpan {
        StoredSpan { file, start, end }
    }
}

/// What steering started from when it called `cpt_abort`, so that it can be run to its end later.
#[derive(Clone, Serialize, Deserialize)]
pub struct BeforeAbort {
    variables: NamedValues,
    open: OpenFiles,
}

fn lasting(model: &Model) -> impl Iterator<Item = &Variable> {
    let outlives =
        |variable: &&Variable| variable.storage == Storage::Parameter || variable.is_steered;
    model.variables.iter().filter(outlives)
}

fn openings(model: &Model) -> impl Iterator<Item = (StoredSpan, Stream)> {
    model.actions.iter().filter_map(|(span, action)| match action {
        Action::Open { stream, .. } => Some(((*span).into(), *stream)),
        _ => None,
    })
}

impl StoredSteering {
    /// Made to fit another model. A variable whose first value has been edited takes the new one.
    pub(crate) fn carried_over(mut self, old: &Model, new: &Model) -> StoredSteering {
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
        StoredSteering { is_aborted: false, before_abort: None, ..self }
    }
}

impl SteeringState {
    pub(crate) fn stored(&mut self, model: &Model) -> Result<StoredSteering> {
        // A file that is appended to only later must be cut back as well.
        for (_, action) in &model.actions {
            if let Action::Open { name: name @ Text::Literal(_), append: true, .. } = action {
                self.text.files.track(self.text.name(name)).map_err(Error::Refused)?;
            }
        }
        self.text.flush()?;
        Ok(StoredSteering {
            step: self.step.unwrap_or(0),
            is_aborted: self.is_aborted,
            before_abort: self.before_abort.clone(),
            variables: self.variables(model),
            series: self.series.iter().map(Series::stored).collect(),
            records: model.series.iter().cloned().zip(self.records.iter().cloned()).collect(),
            colour_ranges: self
                .colour_ranges
                .iter()
                .map(|range| range.map(|ends| ends.map(f64::to_bits)))
                .collect(),
            files: self.text.files.progress(),
            open: self.open_files(model),
            strings: self
                .text
                .buffers
                .iter()
                .map(|(&variable, text)| (model.variables[variable].name.clone(), text.clone()))
                .collect(),
        })
    }

    fn variables(&self, model: &Model) -> NamedValues {
        lasting(model)
            .map(|it| (it.name.clone(), self.variables.values[it.slots()].into()))
            .collect()
    }

    fn open_files(&self, model: &Model) -> OpenFiles {
        let named = |(span, stream)| Some((span, self.text.name_of(stream)?.into()));
        openings(model).filter_map(named).collect()
    }

    /// Steering has called `cpt_abort`, and nothing of that run of it has been carried out yet.
    pub(super) fn note_abort(&mut self, model: &Model) {
        let (variables, open) = (self.variables(model), self.open_files(model));
        self.before_abort = Some(BeforeAbort { variables, open });
    }

    /// Goes back to before that, and says whether it is known. The files are still to reopen.
    pub(super) fn undo_abort(&mut self, model: &Model) -> bool {
        self.is_aborted = false;
        let before = self.before_abort.take();
        before.and_then(|it| self.restore_variables(model, it.variables, &it.open)).is_some()
    }

    fn restore_variables(
        &mut self,
        model: &Model,
        mut kept: NamedValues,
        open: &OpenFiles,
    ) -> Option<()> {
        let mut values = self.variables.values.to_vec();
        for variable in lasting(model) {
            let is_it =
                |kept: &(_, Vec<_>)| variable.name == kept.0 && kept.1.len() == variable.length;
            let found = kept.iter().position(is_it)?;
            values[variable.slots()].copy_from_slice(&kept.remove(found).1);
        }
        self.variables.values = values.into();
        let streams = openings(model).filter_map(|(span, stream)| {
            Some((stream, open.iter().find(|open| open.0 == span)?.1.clone()))
        });
        self.to_reopen = streams.collect();
        Some(())
    }

    /// `None` if what is stored does not fit the model.
    pub(crate) fn restore(&mut self, model: &Model, stored: StoredSteering) -> Option<()> {
        self.restore_variables(model, stored.variables, &stored.open)?;
        (self.step, self.is_aborted) = (Some(stored.step), stored.is_aborted);
        self.before_abort = stored.before_abort;
        self.series = stored
            .series
            .into_iter()
            .map(|series| series.attached(model))
            .collect::<Option<_>>()?;
        for (name, points) in stored.records {
            let series = model.series.iter().position(|each| *each == name)?;
            self.records[series] = points;
        }
        for (range, kept) in self.colour_ranges.iter_mut().zip(stored.colour_ranges) {
            *range = kept.map(|ends| ends.map(f64::from_bits));
        }
        for (name, text) in stored.strings {
            let named =
                model.variables.iter().enumerate().filter(|(_, variable)| variable.name == name);
            self.text.buffers.extend(named.map(|(variable, _)| (variable, text.clone())));
        }
        self.to_cut_back = stored.files;
        Some(())
    }

    /// Puts the files that the model prints to back as they were at its checkpoint, or without one
    /// as they were before the run. Names those that lack what it had printed by then.
    pub fn reopen_files(&mut self) -> Result<Vec<PathBuf>> {
        let progress = std::mem::take(&mut self.to_cut_back);
        let lacking = self.text.files.cut_back(progress).map_err(Error::Refused)?;
        self.reopen_streams()?;
        Ok(lacking)
    }

    pub(super) fn reopen_streams(&mut self) -> Result<()> {
        for (stream, name) in std::mem::take(&mut self.to_reopen) {
            self.text.open(stream, &name, true).map_err(Error::Refused)?;
            self.variables.open.insert(stream);
        }
        Ok(())
    }
}
