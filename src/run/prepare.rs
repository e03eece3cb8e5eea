//! From settings to a loaded simulation. Everything that can be refused is refused here.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_runtime::files::{
    Appearance, Clock, Inputs, Nodata, NodataCounts, Outputs, Series, Table, read_text, real_path,
};
use camelot_runtime::{Options, Simulation, Tuning};
use carpet_lang::World;
use carpet_lang::ir::{Boundary, Model};

use super::settings::Settings;
use crate::messages::{Failure, Outcome};

pub struct Prepared {
    pub simulation: Simulation,
    pub outputs: Outputs,
    pub clock: Clock,
    pub nodata: NodataCounts,
    /// Every grid and table that the run reads.
    pub inputs: Vec<PathBuf>,
}

/// `given` is the file on the command line: the model, or a run file that names it.
pub fn prepare(model: Model, path: &Path, given: &Path, settings: &Settings) -> Outcome<Prepared> {
    let inputs = Inputs::open(&model, &settings.load)?;
    let world = world(&model, path, settings, &inputs)?;
    if settings.steps.is_none() && !model.calls_abort() {
        return Err(Failure::Usage("give `--steps`: the model never calls `cpt_abort`".into()));
    }
    let clock = Clock::new(&model, settings.clock.as_deref())?;
    let outputs = outputs(&model, &world, settings, &inputs)?;
    let model = Arc::new(model);
    let mut simulation = Simulation::new(model.clone(), world, options(settings))?;
    let mut read = Vec::new();
    for (name, value) in &settings.set {
        let numbers = match value.strip_prefix('@').map(file_and_column) {
            Some((file, column)) => {
                let table = Table::read(&file)?;
                read.push(file);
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
        let table = Table::read(&file)?;
        simulation.drive(Series::new(
            &model,
            name,
            &table,
            column,
            &clock,
            settings.series_every,
        )?)?;
        read.push(file);
    }
    if let Some(folder) = &settings.out {
        std::fs::create_dir_all(folder)
            .map_err(|error| Failure::Fault(format!("{}: {error}", folder.display())))?;
    }
    let sources = model.sources.files.iter().skip(1).map(|file| path.with_file_name(&file.name));
    let texts =
        sources.chain([path.into(), given.into(), path.with_extension("cnf")]).chain(read.clone());
    let texts: Vec<_> = texts.map(|file| real_path(&file)).collect();
    // A grid may be saved over the one that it was loaded from, but nothing else may be lost.
    let mut written = Vec::new();
    for file in settings.written() {
        if texts.contains(&real_path(file)) {
            return Err(Failure::Fault(format!(
                "{} is an input of this run, and would be lost",
                file.display()
            )));
        } else if written.contains(&real_path(file)) {
            return Err(Failure::Fault(format!("{} would be saved twice", file.display())));
        }
        written.push(real_path(file));
    }
    read.extend(settings.load.iter().map(|(_, file)| file.clone()));
    let grids: Vec<_> = read.iter().map(|file| real_path(file)).collect();
    if let Some(file) = settings
        .records
        .iter()
        .chain(&settings.report)
        .find(|file| grids.contains(&real_path(file)))
    {
        return Err(Failure::Fault(format!(
            "{} is an input of this run, and would be lost",
            file.display()
        )));
    }
    simulation.protect([texts, written, grids].concat());
    let nodata = inputs.load(
        &mut simulation,
        &Nodata { domain: settings.domain.clone(), values: settings.nodata.clone() },
    )?;
    Ok(Prepared { simulation, outputs, clock, nodata, inputs: read })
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

fn outputs(model: &Model, world: &World, settings: &Settings, inputs: &Inputs) -> Outcome<Outputs> {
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
    Ok(Outputs::new(model, world, inputs.georef(), &settings.save, &appearance)?)
}

fn options(settings: &Settings) -> Options {
    let mut options = Options::default();
    // More nodes than this are refused anyway, and would not fit in memory.
    let equal = vec![1.0; settings.nodes.unwrap_or(1).min(1 << 16)];
    options.shares = if settings.shares.is_empty() { equal } else { settings.shares.clone() };
    options.threads = settings.threads.unwrap_or((options.threads / options.shares.len()).max(1));
    options.backend = settings.backend.unwrap_or(options.backend);
    options.target.vectors = settings.vectors.unwrap_or(options.target.vectors);
    options.target.without = settings.without.clone();
    let tile = settings.tile.as_ref().map(|tile| [tile.0[0], tile.0[tile.0.len() - 1]]);
    options.tuning = Tuning { fuse: settings.fuse, tile };
    options.out = settings.out.clone().unwrap_or(options.out);
    options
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
