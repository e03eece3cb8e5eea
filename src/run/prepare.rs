//! From settings to a loaded simulation. Everything that can be refused is refused here.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_rasters::Georef;
use camelot_runtime::files::{
    Appearance, Clock, Inputs, Nodata, NodataCounts, Outputs, Series, Table, read_text, real_path,
};
use camelot_runtime::{Checkpoint, Simulation};
use camelot_scheduler::{OwnJob, Scheduler};
use carpet_lang::World;
use carpet_lang::ir::{Boundary, Model};

use serde::Deserialize;

use super::checkpoints::Checkpoints;
use super::nodes::launch;
use super::settings::Settings;
use crate::messages::{Failure, Outcome, read_model};
use crate::resume::FIXED;

pub struct Prepared {
    pub simulation: Simulation,
    pub scheduler: Scheduler,
    pub settings: Settings,
    pub outputs: Outputs,
    pub checkpoints: Checkpoints,
    pub clock: Clock,
    pub nodata: NodataCounts,
    /// Every grid and table that the run reads.
    pub inputs: Vec<PathBuf>,
}

/// `given` is the file on the command line: the model, or a run file that names it.
pub fn prepare(given: &Path, flags: Settings, job: Option<OwnJob>) -> Outcome<Prepared> {
    let (path, settings) = super::file::resolve(given, flags)?;
    let model = read_model(&path)?;
    let inputs = Inputs::open(&model, &settings.load)?;
    let world = world(&model, &path, &settings, &inputs)?;
    let sources = model.sources.files.iter().skip(1).map(|file| path.with_file_name(&file.name));
    let texts = sources.chain([path.clone(), given.into(), path.with_extension("cnf")]).collect();
    let (scheduler, simulation) = launch(&settings, job, (Arc::new(model), world), 0)?;
    let mut prepared = equip((scheduler, simulation), settings, inputs.georef(), texts)?;
    prepared.nodata = inputs.load(&mut prepared.simulation, &nodata(&prepared.settings))?;
    Ok(prepared)
}

/// A run that is only to be looked at, with none of its outputs.
pub struct Loaded {
    pub simulation: Simulation,
    pub scheduler: Scheduler,
}

pub fn load(given: &Path, flags: Settings, job: Option<OwnJob>) -> Outcome<Loaded> {
    let (path, settings) = super::file::resolve(given, flags)?;
    let model = Arc::new(read_model(&path)?);
    let inputs = Inputs::open(&model, &settings.load)?;
    let world = world(&model, &path, &settings, &inputs)?;
    let (scheduler, mut simulation) = launch(&settings, job, (model.clone(), world), 0)?;
    set_parameters(&mut simulation, &settings, &Clock::new(&model, settings.clock.as_deref())?)?;
    inputs.load(&mut simulation, &nodata(&settings))?;
    Ok(Loaded { simulation, scheduler })
}

fn nodata(settings: &Settings) -> Nodata {
    Nodata { domain: settings.domain.clone(), values: settings.nodata.clone() }
}

/// The run in a checkpoint, under these flags and otherwise its own.
pub fn restore(path: &Path, flags: Settings, job: Option<OwnJob>) -> Outcome<Prepared> {
    let given = serde_json::to_value(&flags)?;
    let mut fixed = FIXED.iter().map(|flag| flag.replace('_', "-"));
    if let Some(flag) =
        fixed.find(|flag| !given[flag].is_null() && given[flag] != serde_json::json!([]))
    {
        return Err(Failure::Usage(format!("`--{flag}` is settled by the checkpoint")));
    }
    let checkpoint = Checkpoint::open(path)?;
    let settings = flags.over(Settings::deserialize(checkpoint.settings())?);
    let georef = checkpoint.georef().cloned();
    let step = checkpoint.step();
    if let Some(steps) = settings.steps.filter(|&steps| steps < step) {
        let message = format!("{} is at step {step}, which is past {steps}", path.display());
        return Err(Failure::Fault(message));
    }
    let (scheduler, mut simulation) =
        launch(&settings, job, (checkpoint.model().clone(), checkpoint.world().clone()), step)?;
    checkpoint.restore(&mut simulation)?;
    let mut prepared = equip((scheduler, simulation), settings, georef.as_ref(), vec![])?;
    prepared.simulation.reopen_files()?;
    Ok(prepared)
}

/// Sets the parameters and makes the outputs ready. `texts` are inputs that none may replace.
fn equip(
    (scheduler, mut simulation): (Scheduler, Simulation),
    settings: Settings,
    georef: Option<&Georef>,
    texts: Vec<PathBuf>,
) -> Outcome<Prepared> {
    let model = simulation.model().clone();
    let clock = Clock::new(&model, settings.clock.as_deref())?;
    let tables = set_parameters(&mut simulation, &settings, &clock)?;
    if let Some(folder) = &settings.out {
        std::fs::create_dir_all(folder)
            .map_err(|error| Failure::Fault(format!("{}: {error}", folder.display())))?;
    }
    let outputs = outputs(&model, simulation.world(), &settings, georef)?;
    let checkpoints = Checkpoints::new(&settings, &scheduler, &mut simulation, georef.cloned())?;
    let grids: Vec<_> = settings.load.iter().map(|(_, file)| file.clone()).collect();
    let texts = [texts, tables.clone(), settings.grid.iter().cloned().collect()].concat();
    check_clashes(&settings, &texts, &grids)?;
    simulation.protect(texts.into_iter().chain(grids.clone()).chain(settings.written().cloned()));
    let inputs = [grids, tables].concat();
    Ok(Prepared {
        simulation,
        scheduler,
        settings,
        outputs,
        checkpoints,
        clock,
        nodata: NodataCounts::default(),
        inputs,
    })
}

/// Gives the tables that it read.
fn set_parameters(
    simulation: &mut Simulation,
    settings: &Settings,
    clock: &Clock,
) -> Outcome<Vec<PathBuf>> {
    let mut tables = Vec::new();
    for (name, value) in &settings.set {
        let numbers = match value.strip_prefix('@').map(file_and_column) {
            Some((file, column)) => {
                let table = Table::read(&file)?;
                tables.push(file);
                table.column(table.choose(column, name, None)?, |cell| {
                    carpet_lang::Ty::F64.parse(cell).map(|_| cell.to_owned())
                })?
            }
            None => value.split(',').map(String::from).collect(),
        };
        simulation.set(name, &numbers)?;
    }
    for (name, source) in &settings.series {
        let (file, column) = file_and_column(source);
        let series = Series::new(
            simulation.model(),
            name,
            &Table::read(&file)?,
            column,
            clock,
            settings.series_every,
        )?;
        simulation.drive(series)?;
        tables.push(file);
    }
    Ok(tables)
}

/// A grid may be saved over the one that it was loaded from, but nothing else may be lost.
fn check_clashes(settings: &Settings, texts: &[PathBuf], grids: &[PathBuf]) -> Outcome {
    let written: Vec<_> = settings.written().collect();
    for (index, &file) in written.iter().enumerate() {
        let is_it = |other: &PathBuf| real_path(other) == real_path(file);
        let problem =
            if texts.iter().any(is_it) || index >= settings.save.len() && grids.iter().any(is_it) {
                "is an input of this run, and would be lost"
            } else if written[..index].iter().copied().any(is_it) {
                "would be saved twice"
            } else {
                continue;
            };
        return Err(Failure::Fault(format!("{} {problem}", file.display())));
    }
    Ok(())
}

fn world(model: &Model, path: &Path, settings: &Settings, inputs: &Inputs) -> Outcome<World> {
    let size = match (&settings.size, inputs.size()) {
        (Some(size), _) => {
            extents(model, &size.0).map_err(|cause| Failure::Fault(format!("`--size`: {cause}")))?
        }
        (None, Some(size)) => size,
        (None, None) => configured_size(model, &path.with_extension("cnf"))?,
    };
    let mut world = World { seed: settings.seed.unwrap_or(1), ..World::new(model, size) };
    inputs.describe(model, &mut world)?;
    if let Some(words) = &settings.boundary {
        let axes = Boundary::per_axis(&words.split(',').collect::<Vec<_>>(), model.dimension);
        world.boundary = axes.map_err(|cause| Failure::Fault(format!("`--boundary`: {cause}")))?;
    } else if inputs.georef().is_some() && model.boundary.is_none() {
        let message = "a map does not wrap round, and the model names no boundary: give `--boundary fixed`, \
                       `clamp` or `torus`, or put `boundary fixed;` in `cadef`";
        return Err(Failure::Fault(message.into()));
    }
    Ok(world)
}

fn extents(model: &Model, given: &[usize]) -> Result<[usize; 3], String> {
    if given.len() < model.dimension || given[model.dimension..].iter().any(|&extent| extent != 1) {
        let example = ["512", "512x256", "512x256x64"][model.dimension - 1];
        return Err(format!(
            "the model has dimension {}, so its size is like {example}",
            model.dimension
        ));
    }
    Ok([0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(1)))
}

/// The size in the first line of a CAMELot configuration file.
fn configured_size(model: &Model, path: &Path) -> Outcome<[usize; 3]> {
    let Some(path) =
        [path.into(), path.with_extension("CNF")].into_iter().find(|path: &PathBuf| path.exists())
    else {
        return Err(Failure::Usage(
            "give `--size`, or `--load` a file to take the size from".into(),
        ));
    };
    let text = read_text(&path)?;
    let (index, line) =
        text.lines().enumerate().find(|(_, line)| !line.trim().is_empty()).unwrap_or_default();
    let numbers: Vec<_> = line
        .split([' ', '\t', ',', ';', '\r'])
        .filter(|word| !word.is_empty())
        .map_while(|word| word.parse().ok())
        .take(3)
        .collect();
    extents(model, &numbers).map_err(|cause| {
        Failure::Fault(format!("{}:{}: {}", path.display(), index + 1, cause.replace('x', " ")))
    })
}

fn outputs(
    model: &Model,
    world: &World,
    settings: &Settings,
    georef: Option<&Georef>,
) -> Outcome<Outputs> {
    if let Some(every) = settings.every {
        if !settings.save.iter().any(|(_, file)| Outputs::takes_frames(file)) {
            return Err(Failure::Usage(
                "`--every` needs a `--save` to a .gif, or to a name with {step} in it".into(),
            ));
        }
        if settings.clock.is_none() && every.fract() != 0.0 {
            return Err(Failure::Usage(
                "without `--clock`, `--every` is a whole number of steps".into(),
            ));
        }
    }
    settings
        .records
        .iter()
        .chain(&settings.report)
        .try_for_each(|file| camelot_rasters::check_file(file))?;
    let (colours, ranges) = (settings.colours.unwrap_or_default(), settings.range.clone());
    let appearance =
        Appearance { colours, ranges, shade: settings.shade.clone(), slice: settings.slice };
    Ok(Outputs::new(model, world, georef, &settings.save, &appearance)?)
}

/// Splits `FILE[:COLUMN]`, unless the whole is the name of a file.
fn file_and_column(text: &str) -> (PathBuf, Option<&str>) {
    let mut splits =
        text.rmatch_indices(':').map(|(at, _)| (PathBuf::from(&text[..at]), Some(&text[at + 1..])));
    match splits.clone().find(|(file, _)| file.exists()).or(splits.next()) {
        Some(split) if !Path::new(text).exists() => split,
        _ => (text.into(), None),
    }
}
