//! Changes that are made to a run from outside, each at a step, so that they can be made again.

mod shapes;
mod text;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_rasters::Kind;
use camelot_runtime::files::{Layer, model_of, numbers, read_model, sources_of};
use camelot_runtime::parameter;
use carpet_lang::ir::Model;
use carpet_lang::{Bits, Ty};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::run::Run;

const LARGEST_PATTERN: usize = 1 << 24;

/// An entry of `--at`. Its text is the step and then the action's, as in `120 set p=0.5`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intervention {
    /// It is made when so many steps are done.
    pub step: i32,
    /// What is done.
    pub action: Action,
}

/// Each can be parsed from the text that it shows. Cells count from 1, and may lie off the grid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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
    /// `rule FILE`. `sources` has the name and text of each of its files, once they are read.
    Rule { file: PathBuf, sources: Vec<(String, String)> },
}

/// A small grid of numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    /// Where it comes from, unless it is written out.
    pub file: Option<PathBuf>,
    /// Along x, y and z.
    pub size: [usize; 3],
    /// With x fastest. They are all finite.
    pub values: Arc<[f64]>,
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

impl Pattern {
    /// From any file that `--load` takes.
    pub fn read(file: &Path) -> Result<Pattern> {
        let mut reader = camelot_rasters::open(file)?;
        let shape = reader.header().shape.clone();
        let count = shape.iter().product();
        if shape.len() > 3 || count > LARGEST_PATTERN {
            return Err(Error::at(file)(format!(
                "a stamp has up to 3 axes and {LARGEST_PATTERN} cells"
            )));
        }
        let values = numbers(Ty::F64, &reader.read(count, Kind::F64)?.values, &[]).into_iter();
        Ok(Pattern {
            file: Some(file.into()),
            size: camelot_rasters::xyz(&shape),
            values: values.map(|value| if value.is_finite() { value } else { 0.0 }).collect(),
        })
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
            Action::Rule { file, .. } => Some(file),
            _ => None,
        }
    }

    /// Takes in what it names, so that a checkpoint needs no other file.
    pub(crate) fn read_files(&mut self) -> Result {
        match self {
            Action::Stamp { pattern: pattern @ Pattern { size: [0, ..], .. }, .. } => {
                *pattern = Pattern::read(&pattern.file.clone().unwrap_or_default())?
            }
            Action::Rule { file, sources } if sources.is_empty() => {
                let (model, _) = read_model(file)?.map_err(|it| Error::Model(it.into()))?;
                *sources = sources_of(&model);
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
                let (ty, slots) = parameter(model, name)?;
                if value.split(',').count() != slots.len() {
                    return Err(Error::Fault(format!("`{name}` takes {} value(s)", slots.len())));
                }
                value.split(',').try_for_each(|number| bits(name, ty, number).map(drop))?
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
                let ty = Layer::find(model, name)?.ty;
                let is_lost =
                    |&&value: &&f64| ty.is_integer() && ty.to_f64(ty.of_f64(value)) != value;
                if let Some(value) = pattern.values.iter().find(is_lost) {
                    return Err(Error::Fault(format!("`{name}`: `{ty}` cannot hold {value}")));
                }
                axes(corner.len())?
            }
            Action::Rule { file, sources } => {
                let next = model_of(sources).ok_or_else(|| Error::at(file)("it has errors"))?;
                if next.dimension != model.dimension {
                    return Err(Error::at(file)(format!(
                        "the grid has dimension {}",
                        model.dimension
                    )));
                }
                return Ok(Some(next.into()));
            }
        }
        Ok(None)
    }
}

fn bits(name: &str, ty: Ty, number: &str) -> Result<Bits> {
    ty.parse(number).map_err(|cause| Error::Fault(format!("`{name}`: {cause}")))
}

impl Run {
    pub(crate) fn carry_out(&mut self, action: &Action) -> Result {
        let (model, size) = (self.simulation.model().clone(), self.size());
        let (name, value, runs) = match action {
            Action::Set { name, value } => {
                return Ok(self.simulation.set(name, &value.split(',').collect::<Vec<_>>())?);
            }
            Action::Rule { .. } => {
                return action.check(&model)?.map_or(Ok(()), |next| self.change_rule(next));
            }
            Action::Stamp { name, corner, pattern } => {
                let layer = Layer::find(&model, name)?;
                for (first, values) in shapes::stamp(size, corner, pattern) {
                    let values = values.iter().map(|&value| layer.ty.of_f64(value));
                    layer.write(&mut self.simulation, first, values)?;
                }
                return Ok(self.simulation.refresh_regions()?);
            }
            Action::Brush { name, value, radius, path } => {
                (name, value, shapes::stroke(size, path, *radius))
            }
            Action::Fill { name, value, ranges } => (name, value, shapes::block(size, ranges)),
        };
        let layer = Layer::find(&model, name)?;
        let value = bits(name, layer.ty, value)?;
        for cells in runs {
            layer.write(&mut self.simulation, cells.start, cells.map(|_| value))?;
        }
        Ok(self.simulation.refresh_regions()?)
    }

    fn change_rule(&mut self, model: Arc<Model>) -> Result {
        let (old, mut world) = (self.simulation.model().clone(), self.simulation.world().clone());
        let was_loaded = |name: &str| old.substate(name).is_some_and(|index| world.loaded[index]);
        let loaded = model.substates.iter().map(|substate| was_loaded(&substate.name)).collect();
        world.loaded = loaded;
        if self.settings.boundary.is_none() && model.boundary != old.boundary {
            world.boundary = carpet_lang::World::new(&model, world.size).boundary;
        }
        camelot_runtime::files::Clock::new(&model, self.settings.clock.as_deref())?;
        self.checkpoints.wait(&mut self.simulation, &self.scheduler)?;
        self.simulation.replace_model(model, world, &std::env::temp_dir())?;
        // The speeds and the plan were those of the old rule.
        if self.is_settled {
            self.scheduler.settle(&mut self.simulation, false)?;
        }
        Ok(())
    }
}
