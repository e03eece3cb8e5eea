//! Changes that are made to a run from outside, each at a step, so that they can be made again.

mod pattern;
pub mod shapes;
mod stored;
mod text;

use std::path::PathBuf;
use std::sync::Arc;

use camelot_runtime::files::{
    Layer, check_model, model_of, read_source, sources_of, with_overrides,
};
use camelot_runtime::parameter;
use carpet_lang::ir::Model;
use carpet_lang::source::Overrides;
use carpet_lang::{Bits, Ty};
use serde::{Deserialize, Serialize};

pub use self::pattern::{Pattern, Values};
use self::stored::{StoredAction, StoredIntervention};
use crate::error::{Error, Result};

/// An entry of `--at`. Its text is the step and then the action's, as in `120 set p=0.5`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredIntervention", into = "StoredIntervention")]
pub struct Intervention {
    /// It is made when so many steps are done.
    pub step: i32,
    /// What is done.
    pub action: Action,
}

/// An entry of `--at` that waits for the clock, as `t=3600 set p=0.5` does. Checkpoints store it,
/// so its names must not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimedIntervention {
    /// The clock's name.
    pub clock: String,
    /// A reading of the clock, or a date.
    pub time: String,
    /// What is done.
    pub action: Action,
}

/// Each can be parsed from the text that it shows. Cells count from 1, and may lie off the grid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredAction", into = "StoredAction")]
#[allow(missing_docs)]
pub enum Action {
    /// `set p=0.5`, `set rate=1,2,4`
    Set { name: String, value: String },
    /// `brush h=2 RADIUS X,Y X,Y ...`: the cells within the radius of the line through the points.
    Brush { name: String, value: String, radius: u32, path: Vec<Vec<i32>> },
    /// `fill h=2 X1:X2,Y1:Y2`
    Fill { name: String, value: String, ranges: Vec<[i32; 2]> },
    /// `stamp alive X,Y FILE`, `stamp alive X,Y [0,1,0;0,0,1;1,1,1]`: the cells that are not 0.
    Stamp { name: String, corner: Vec<i32>, pattern: Pattern },
    /// `load z=FILE[:PART]`: the cells for which the file has a value.
    Load { name: String, file: PathBuf },
    /// `rule FILE`. `sources` has the name and text of each of its files, once they are read.
    Rule { file: PathBuf, sources: Vec<(String, String)> },
}

impl Intervention {
    /// Entries are the same if their texts are, whether or not their files have been read.
    pub fn texts(log: &[Intervention]) -> Vec<String> {
        log.iter().map(ToString::to_string).collect()
    }
    /// Refuses a log, whose files have been read, unless all of it can be made from this model on.
    pub fn check_all(model: &Arc<Model>, log: &[Intervention]) -> Result {
        let next = |model: Arc<Model>, each: &Intervention| {
            Ok(each.action.check(&model)?.unwrap_or(model))
        };
        log.iter().try_fold(model.clone(), next).map(drop)
    }
}

impl Action {
    /// To go on under this model.
    pub fn rule(model: &Model) -> Action {
        Action::Rule {
            file: model.sources.files[0].name.clone().into(),
            sources: sources_of(model),
        }
    }

    pub(crate) fn file_mut(&mut self) -> Option<&mut PathBuf> {
        match self {
            Action::Stamp { pattern, .. } => pattern.file.as_mut(),
            Action::Load { file, .. } | Action::Rule { file, .. } => Some(file),
            _ => None,
        }
    }

    /// Takes in a stamp or a rule, so that a checkpoint does not need its file. A rule gets the
    /// macros of the model before it.
    pub(crate) fn read_files(&mut self, model: &Model) -> Result {
        match self {
            Action::Stamp { pattern: pattern @ Pattern { size: [0, ..], .. }, .. } => {
                *pattern = Pattern::read(&pattern.file.clone().unwrap_or_default())?
            }
            Action::Rule { file, sources } if sources.is_empty() => {
                let checked = check_model(file, &read_source(file)?, &model.overrides.macros);
                *sources = sources_of(&checked.map_err(|it| Error::Model(it.into()))?.0);
            }
            _ => {}
        }
        Ok(())
    }

    /// Refuses it unless it suits this model. Gives the model that follows, if that is another.
    pub(crate) fn check(&self, model: &Model) -> Result<Option<Arc<Model>>> {
        let axes = |count: usize| match count == model.dimension {
            true => Ok(()),
            false => {
                Err(Error::Fault(format!("a cell has {} coordinate(s) here", model.dimension)))
            }
        };
        match self {
            Action::Set { name, value } => {
                check_numbers(model, name, &value.split(',').collect::<Vec<_>>())?
            }
            Action::Brush { name, value, path, .. } => {
                bits(name, Layer::find(model, name)?.ty, value)?;
                path.iter().try_for_each(|point| axes(point.len()))?
            }
            Action::Fill { name, value, ranges } => {
                bits(name, Layer::find(model, name)?.ty, value)?;
                axes(ranges.len())?
            }
            Action::Stamp { name, corner, pattern } => {
                let (ty, values) = (Layer::find(model, name)?.ty, &pattern.values);
                if let Some(lost) = (0..values.len()).find(|&at| values.converted(at, ty).is_none())
                {
                    let value = values.show(lost);
                    return Err(Error::Fault(format!("`{name}`: `{ty}` cannot hold {value}")));
                }
                axes(corner.len())?
            }
            Action::Load { name, .. } => drop(Layer::find(model, name)?),
            Action::Rule { file, sources } => {
                let next = model_of(sources).ok_or_else(|| Error::at(file)("it has errors"))?;
                if next.dimension != model.dimension {
                    return Err(Error::at(file)(format!(
                        "the grid has dimension {}",
                        model.dimension
                    )));
                }
                if next.lattice != model.lattice {
                    return Err(Error::at(file)("the grid has another `lattice`"));
                }
                let lengths = model.overrides.lengths.clone();
                let overrides = Overrides { lengths, macros: next.overrides.macros.clone() };
                let next = with_overrides(&next.into(), &overrides);
                return next.map(Some).map_err(|it| Error::Model(it.into()));
            }
        }
        Ok(None)
    }
}

/// Refuses numbers that the parameter cannot take.
pub(crate) fn check_numbers(model: &Model, name: &str, numbers: &[impl AsRef<str>]) -> Result {
    let (ty, slots) = parameter(model, name)?;
    if numbers.len() != slots.len() {
        let (wanted, given) = (slots.len(), numbers.len());
        return Err(Error::Fault(format!("`{name}` takes {wanted} value(s), not {given}")));
    }
    numbers.iter().try_for_each(|number| bits(name, ty, number.as_ref()).map(drop))
}

pub(crate) fn bits(name: &str, ty: Ty, number: &str) -> Result<Bits> {
    ty.parse(number).map_err(|cause| Error::Fault(format!("`{name}`: {cause}")))
}
