//! A file that is laid over the run or compared with it, read onto the run's cells.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_rasters::Kind;
use camelot_run::{Context, Error, Project, Result, Settings};
use camelot_runtime::files::{Layer, ReferenceLayer};
use camelot_runtime::{Checkpoint, Distribution, Stride, TemporaryFolder};
use camelot_study::{Measure, ObservedArea};

use crate::grid::GridInfo;

#[derive(Clone, PartialEq)]
pub struct LayerFile {
    pub path: PathBuf,
    pub role: Role,
    /// They stay while the file is read again.
    pub cells: Option<SharedCells>,
    pub state: Reading,
}

#[derive(Clone, PartialEq)]
pub enum Role {
    /// A mask if it has one value besides 0, and otherwise values.
    Overlay,
    /// Values, even if there is only one.
    StudyMap,
    /// The observed cells for this condition, as `--match` takes them.
    Footprint(Measure),
    /// What this substate was in another run.
    Baseline(String),
}

#[derive(Clone, PartialEq)]
pub enum Reading {
    Due,
    /// With the number by which the result is known.
    Begun(usize),
    Done,
    Failed(String),
}

/// Two are equal if they come from the same reading.
#[derive(Clone)]
pub struct SharedCells(Arc<LayerCells>);

pub struct LayerCells {
    size: [usize; 3],
    values: Values,
    pub range: Distribution,
}

enum Values {
    /// A flag for each cell, and in two dimensions for each square of 2, 4, 8 and more a side.
    Mask(Vec<Vec<u8>>),
    Single(Vec<f32>),
    Double(Vec<f64>),
}

impl LayerFile {
    pub fn new(path: PathBuf, role: Role) -> LayerFile {
        LayerFile { path, role, cells: None, state: Reading::Due }
    }

    /// Has it read again, for another grid.
    pub fn forget(&mut self) {
        (self.cells, self.state) = (None, Reading::Due);
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.state, Reading::Due | Reading::Begun(_))
    }

    pub fn failure(&self) -> Option<&str> {
        if let Reading::Failed(cause) = &self.state { Some(cause) } else { None }
    }

    pub fn read(&self, grid: &GridInfo, settings: &Settings) -> Result<SharedCells> {
        let GridInfo { model, world, georef, .. } = grid;
        let (place, file) = ((&**model, world, georef.as_ref()), &*self.path);
        let (substate, kind) = match &self.role {
            Role::Footprint(condition) => {
                return Ok(LayerCells::of_mask(
                    world.size,
                    ObservedArea::read(condition, file, place, true)?.0,
                ));
            }
            Role::Baseline(name) if Checkpoint::is_one(file) => {
                return of_checkpoint(file, name, grid);
            }
            // A file that the same run has written must differ from it by exactly 0.
            Role::Baseline(name) if Layer::single(model, name)?.kind() == Kind::F32 => {
                (&**name, Kind::F32)
            }
            Role::Baseline(name) => (&**name, Kind::F64),
            Role::Overlay | Role::StudyMap => ("", Kind::F32),
        };
        let (mut singles, mut doubles, mut range) = (vec![], vec![], Distribution::new(None));
        let nodata = match &self.role {
            Role::Baseline(name) => nodata_of(name, grid, settings),
            _ => f64::NAN,
        };
        ReferenceLayer { file, substate, kind, aligns: true }.read(place, |values| {
            range.join(&Distribution::of(values, &[], None));
            let values = values.iter().map(|&value| if value.is_nan() { nodata } else { value });
            match kind {
                Kind::F32 => singles.extend(values.map(|value| value as f32)),
                _ => doubles.extend(values),
            }
        })?;
        let is_marked = |value: &&f32| **value != 0.0 && !value.is_nan();
        let mark = singles.iter().find(is_marked);
        if self.role == Role::Overlay && singles.iter().filter(is_marked).all(|it| Some(it) == mark)
        {
            let flags = singles.iter().map(|value| is_marked(&value).into()).collect();
            return Ok(LayerCells::of_mask(world.size, flags));
        }
        let values =
            if kind == Kind::F32 { Values::Single(singles) } else { Values::Double(doubles) };
        Ok(SharedCells(LayerCells { size: world.size, values, range }.into()))
    }
}

/// What NODATA would become if a file were loaded into this substate: NaN for "off the map".
fn nodata_of(name: &str, GridInfo { model, .. }: &GridInfo, settings: &Settings) -> f64 {
    let given = settings.nodata.iter().find(|it| it.0 == name).and_then(|it| it.1.parse().ok());
    let is_domain = match &settings.domain {
        Some(domain) => domain == name,
        None => Layer::single(model, name).is_ok_and(|it| model.domain == Some(it.substate)),
    };
    given.unwrap_or(if is_domain { f64::NAN } else { 0.0 })
}

fn of_checkpoint(file: &Path, name: &str, grid: &GridInfo) -> Result<SharedCells> {
    // In the checkpoint's own `out`, the files of its run would be cut back.
    let scratch = TemporaryFolder::new()?;
    let settings = Settings { out: Some(scratch.path().into()), ..Settings::default() };
    let context = Context { is_watched: true, ..Context::default() };
    let mut run = Project::of_checkpoint(file, settings)?.launch(context)?;
    if !GridInfo::of(&run).has_cells_of(grid) {
        return Err(Error::at(file)("its run has another grid"));
    }
    let (values, range) = (Values::Double(run.cells(name)?), Distribution::new(None));
    Ok(SharedCells(LayerCells { size: run.size(), values, range }.into()))
}

impl LayerCells {
    fn of_mask(size: [usize; 3], flags: Vec<u8>) -> SharedCells {
        let (mut levels, mut width) = (vec![flags], size[0]);
        while size[2] == 1 && levels[levels.len() - 1].len() > 1 {
            let (finer, half) = (&levels[levels.len() - 1], width.div_ceil(2));
            let mut coarser = vec![0; half * (finer.len() / width).div_ceil(2)];
            for (y, row) in finer.chunks(width).enumerate() {
                for (flag, pair) in coarser[y / 2 * half..].iter_mut().zip(row.chunks(2)) {
                    *flag |= pair[0] | pair[pair.len() - 1];
                }
            }
            width = half;
            levels.push(coarser);
        }
        let (values, range) = (Values::Mask(levels), Distribution::new(None));
        SharedCells(LayerCells { size, values, range }.into())
    }

    pub fn is_mask(&self) -> bool {
        matches!(self.values, Values::Mask(_))
    }

    pub fn fits(&self, size: [usize; 3]) -> bool {
        self.size == size
    }

    /// The values of these cells, with NaN for NODATA.
    pub fn sample(&self, axes: [Stride; 3]) -> Vec<f64> {
        self.sample_level(axes, 0)
    }

    /// As [`Self::sample`], but a mark between the cells counts, so that a road stays whole.
    pub fn sample_for_drawing(&self, axes: [Stride; 3]) -> Vec<f64> {
        let Values::Mask(levels) = &self.values else { return self.sample(axes) };
        let level = axes[0].step.max(axes[1].step).next_power_of_two().ilog2() as usize;
        self.sample_level(axes, level.min(levels.len() - 1))
    }

    fn sample_level(&self, [xs, ys, zs]: [Stride; 3], level: usize) -> Vec<f64> {
        let width = self.size[0].div_ceil(1 << level);
        let mut sample = Vec::with_capacity(xs.count * ys.count * zs.count);
        for (y, z) in zs.coordinates().flat_map(|z| ys.coordinates().map(move |y| (y, z))) {
            let first = ((y >> level) + z * self.size[1]) * width;
            let indices = xs.coordinates().map(|x| first + (x >> level));
            match &self.values {
                Values::Mask(levels) => {
                    sample.extend(indices.map(|at| f64::from(levels[level][at])))
                }
                Values::Single(values) => sample.extend(indices.map(|at| f64::from(values[at]))),
                Values::Double(values) => sample.extend(indices.map(|at| values[at])),
            }
        }
        sample
    }
}

impl Deref for SharedCells {
    type Target = LayerCells;

    fn deref(&self) -> &LayerCells {
        &self.0
    }
}

impl PartialEq for SharedCells {
    fn eq(&self, other: &SharedCells) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
