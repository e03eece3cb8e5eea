//! `Settings`, the flat form in which users and front ends describe a run.

use std::path::{Path, PathBuf};

use camelot_codegen::{Technique, Vectors};
use camelot_rasters::{ColourMap, Slice};
use camelot_runtime::Backend;
use camelot_runtime::files::Appearance;
use camelot_scheduler::{Balance, Transport};
use carpet_lang::ir::MapUnit;
use clap::Parser;
use serde::{Deserialize, Serialize};

use super::stored::StoredSettings;
use crate::error::{Error, Result};
use crate::interventions::Intervention;
use crate::values::{Size, boundary, fraction, named, positive, range, several, size, word};

/// The flags of `run` that a checkpoint has settled.
pub const FIXED: [&str; 11] = [
    "size",
    "cell_size",
    "map_unit",
    "seed",
    "boundary",
    "load",
    "domain",
    "nodata",
    "series",
    "series_every",
    "clock",
];

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Flags {
    #[command(flatten)]
    settings: Settings,
}

/// The flags of `camelot run`, each under its own name.
#[derive(clap::Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredSettings", into = "StoredSettings")]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// Cells along x, y and z [default: the size of the loaded files]
    #[arg(long, value_name = "XxYxZ", value_parser = size)]
    pub size: Option<Size>,
    /// The side of a cell in map units, where no loaded map says [default: 1]
    #[arg(long, value_name = "LENGTH", value_parser = positive)]
    pub cell_size: Option<f64>,
    /// metres, or own if the model works in whatever unit the map has [default: the model's, or metres]
    #[arg(long, value_name = "UNIT", value_parser = word::<MapUnit>)]
    pub map_unit: Option<MapUnit>,
    /// How many steps to take; a model that calls cpt_abort needs none
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..))]
    pub steps: Option<i32>,
    /// Set a parameter: p=0.6, rate=1,2,4 or rate=@FILE[:COLUMN]
    #[arg(long, value_name = "NAME=VALUE", value_parser = named::<String>)]
    pub set: Vec<(String, String)>,
    /// Decides every random draw [default: 1]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// torus, fixed or clamp; one word, or one for each axis with commas
    #[arg(long, value_parser = boundary)]
    pub boundary: Option<String>,
    /// Intervene at a step, as in '120 set p=0.5' or '300 fill h=2 10:20,5:9'
    #[arg(long, value_name = "'STEP ACTION'")]
    pub at: Vec<Intervention>,

    /// Load a substate from a file, or from one of its bands
    #[arg(long, value_name = "NAME=FILE[:BAND]", value_parser = named::<PathBuf>, help_heading = "Inputs")]
    pub load: Vec<(String, PathBuf)>,
    /// This layer's NODATA cells lie outside the domain
    #[arg(long, value_name = "NAME", help_heading = "Inputs")]
    pub domain: Option<String>,
    /// This layer's NODATA cells are ordinary cells with this value
    #[arg(long, value_name = "NAME=VALUE", value_parser = named::<String>, help_heading = "Inputs")]
    pub nodata: Vec<(String, String)>,
    /// Drive a parameter from a table
    #[arg(long, value_name = "NAME=FILE[:COLUMN]", value_parser = named::<String>, help_heading = "Inputs")]
    pub series: Vec<(String, String)>,
    /// The time from one row of a table to the next, where it has no column for that
    #[arg(long, value_name = "T", value_parser = positive, help_heading = "Inputs")]
    pub series_every: Option<f64>,
    /// Count series and --every in this parameter, not in steps
    #[arg(long, value_name = "NAME", help_heading = "Inputs")]
    pub clock: Option<String>,

    /// Save a substate at the end; the extension picks the format
    #[arg(long, value_name = "NAME=FILE", value_parser = named::<PathBuf>, help_heading = "Outputs")]
    pub save: Vec<(String, PathBuf)>,
    /// Also save at each N-th step, to files with {step} in their name and to .gif files
    #[arg(long, value_name = "N", value_parser = positive, help_heading = "Outputs")]
    pub every: Option<f64>,
    /// Write the recorded series as CSV
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    pub records: Option<PathBuf>,
    /// Write the times, statistics, records and settings as JSON
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    pub report: Option<PathBuf>,
    /// Where the model's own fopen and cpt_save write [default: .]
    #[arg(long, value_name = "DIR", help_heading = "Outputs")]
    pub out: Option<PathBuf>,
    /// Keep a checkpoint here, from time to time and at the end
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    pub checkpoint: Option<PathBuf>,
    /// Write the checkpoint at each N-th step [default: as its cost allows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..), help_heading = "Outputs")]
    pub checkpoint_every: Option<i32>,
    /// Go on from this checkpoint if it exists, and keep the run there until it has succeeded
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    pub restart_file: Option<PathBuf>,
    /// The digest by which a restart file is known to belong to this run.
    #[arg(skip)]
    #[doc(hidden)]
    pub digest: Option<String>,
    /// No progress, notes or summary
    #[arg(long, short, help_heading = "Outputs")]
    pub quiet: bool,

    /// viridis, magma, inferno, plasma, cividis, turbo, blues, greys or red-blue
    #[arg(long, alias = "colors", value_name = "MAP", help_heading = "Pictures")]
    pub colours: Option<ColourMap>,
    /// The values at the ends of a substate's colour bar
    #[arg(long, value_name = "NAME=LOW:HIGH", value_parser = range, help_heading = "Pictures")]
    pub range: Vec<(String, [f64; 2])>,
    /// Draw over a hill shade of this substate
    #[arg(long, value_name = "NAME", help_heading = "Pictures")]
    pub shade: Option<String>,
    /// The plane of a 3-D grid to draw, such as z=12 [default: the middle z]
    #[arg(long, help_heading = "Pictures")]
    pub slice: Option<Slice>,

    /// Threads for each node [default: the cores, shared out]
    #[arg(long, value_name = "N", value_parser = several, help_heading = NODES)]
    pub threads: Option<usize>,
    /// Nodes on this machine [default: 1]
    #[arg(long, value_name = "N", value_parser = several, help_heading = NODES)]
    pub nodes: Option<usize>,
    /// One node for each number, with a slab in proportion to it for good
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "nodes", help_heading = NODES)]
    pub shares: Vec<f64>,
    /// Let the scheduler choose among the nodes in this file
    #[arg(long, value_name = "GRID.toml", conflicts_with_all = ["nodes", "shares"], help_heading = NODES)]
    pub grid: Option<PathBuf>,
    /// threads or mpi [default: mpi if a node names a host, or under mpirun or srun]
    #[arg(long, value_parser = word::<Transport>, help_heading = NODES)]
    pub transport: Option<Transport>,
    /// auto; off for equal shares on every node; or random, as a test [default: auto]
    #[arg(long, value_parser = word::<Balance>, help_heading = NODES)]
    pub balance: Option<Balance>,
    /// Take the fastest nodes that keep this efficiency [default: the model's, or 0.5]
    #[arg(long, value_name = "E", value_parser = fraction, help_heading = NODES)]
    pub efficiency: Option<f64>,
    /// Under this, act at once and give up nodes [default: 3/4 of the efficiency]
    #[arg(long, value_name = "E", value_parser = fraction, help_heading = NODES)]
    pub minimum_efficiency: Option<f64>,
    /// Steps between the scheduler's checks [default: several checks a second]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..), help_heading = NODES)]
    pub check_every: Option<i32>,
    /// Take the fewest nodes that finish in time, or refuse if none will
    #[arg(long, value_name = "SECONDS", value_parser = positive, help_heading = NODES)]
    pub deadline: Option<f64>,

    /// native or interpreter [default: native]
    #[arg(long, value_parser = word::<Backend>, help_heading = SPEED)]
    pub backend: Option<Backend>,
    /// avx512, avx2 or baseline [default: this processor's widest]
    #[arg(long, help_heading = SPEED)]
    pub vectors: Option<Vectors>,
    /// Leave out fusion, quiet-tiles, bit-planes, narrow-lanes, branch-skipping, row-sharing or unrolling
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = SPEED)]
    pub without: Vec<Technique>,
    /// Steps in a sweep, at most
    #[arg(long, value_name = "N", value_parser = several, help_heading = SPEED)]
    pub fuse: Option<usize>,
    /// Cells of a tile along x and along the other axes, at most
    #[arg(long, value_name = "WxH", value_parser = size, help_heading = SPEED)]
    pub tile: Option<Size>,
}

const NODES: &str = "Nodes (none of these changes a result)";
const SPEED: &str = "Speed (none of these changes a result)";

impl Settings {
    /// From flags as `camelot run` takes them, such as `["--size", "64x64", "--set", "p=0.3"]`.
    pub fn parse(flags: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Settings> {
        let parsed = Flags::try_parse_from(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        parsed.map(|flags| flags.settings).map_err(|error| {
            let message = error.render().to_string();
            let first = message.lines().next().unwrap_or_default();
            Error::Usage(first.trim_start_matches("error: ").into())
        })
    }

    /// Gives each file that is read, and each that is written, another name.
    pub fn map_paths(
        &mut self,
        mut input: impl FnMut(&Path) -> PathBuf,
        mut output: impl FnMut(&Path) -> PathBuf,
    ) {
        let inputs = self.load.iter_mut().map(|(_, file)| file).chain(&mut self.grid);
        for file in inputs.chain(self.at.iter_mut().filter_map(|it| it.action.file_mut())) {
            *file = input(file);
        }
        for (_, table) in &mut self.series {
            *table = input(table.as_ref()).display().to_string();
        }
        for (_, value) in &mut self.set {
            if let Some(table) = value.strip_prefix('@') {
                *value = format!("@{}", input(table.as_ref()).display());
            }
        }
        let Settings { records, report, out, checkpoint, restart_file, .. } = self;
        let others = [records, report, out, checkpoint, restart_file].into_iter().flatten();
        self.save.iter_mut().map(|(_, file)| file).chain(others).for_each(|it| *it = output(it));
    }

    /// These settings with nothing to write.
    pub fn without_outputs(self) -> Settings {
        let (save, every, records, report, checkpoint, checkpoint_every, restart_file) =
            Default::default();
        Settings {
            save,
            every,
            records,
            report,
            checkpoint,
            checkpoint_every,
            restart_file,
            ..self
        }
    }

    /// These settings without the ones for nodes and speed, none of which changes a result.
    pub fn on_this_machine(self) -> Settings {
        let (threads, nodes, shares, grid, transport, balance) = Default::default();
        let (efficiency, minimum_efficiency, check_every, deadline) = Default::default();
        let (vectors, without, fuse, tile) = Default::default();
        let rest = Settings { threads, nodes, shares, grid, transport, balance, ..self };
        let rest = Settings { efficiency, minimum_efficiency, check_every, deadline, ..rest };
        Settings { vectors, without, fuse, tile, ..rest }
    }

    /// These settings without all that has gone into a run's state.
    pub(crate) fn without_inputs(self) -> Settings {
        let (size, seed, boundary, load, domain, nodata) = Default::default();
        let (series, series_every, clock, set, at) = Default::default();
        let rest = Settings { size, seed, boundary, load, domain, nodata, ..self };
        Settings { series, series_every, clock, set, at, cell_size: None, map_unit: None, ..rest }
    }

    /// How the pictures are to look.
    pub fn appearance(&self) -> Appearance {
        let (colours, ranges) = (self.colours.unwrap_or_default(), self.range.clone());
        Appearance { colours, ranges, shade: self.shade.clone(), slice: self.slice }
    }

    /// Every file that the run is asked for.
    pub fn written(&self) -> impl Iterator<Item = &PathBuf> {
        self.save
            .iter()
            .map(|(_, file)| file)
            .chain(&self.records)
            .chain(&self.report)
            .chain(&self.checkpoint)
    }

    /// What a checkpoint keeps: the outputs and the plan. The inputs are in it already, and the
    /// next machine may be another.
    pub(crate) fn for_resuming(&self) -> Settings {
        let kept = self.clone();
        Settings {
            steps: kept.steps,
            clock: kept.clock,
            boundary: kept.boundary,
            at: kept.at,
            digest: kept.digest,
            save: kept.save,
            every: kept.every,
            records: kept.records,
            report: kept.report,
            out: kept.out,
            checkpoint: kept.checkpoint,
            checkpoint_every: kept.checkpoint_every,
            colours: kept.colours,
            range: kept.range,
            shade: kept.shade,
            slice: kept.slice,
            ..Settings::default()
        }
    }

    /// These settings, with `base` wherever they say nothing. Lists by name add to those of `base`.
    pub fn over(self, base: Settings) -> Settings {
        fn by_name<T>(mut base: Vec<(String, T)>, own: Vec<(String, T)>) -> Vec<(String, T)> {
            base.retain(|(name, _)| own.iter().all(|other| other.0 != *name));
            base.into_iter().chain(own).collect()
        }
        fn whole<T>(base: Vec<T>, own: Vec<T>) -> Vec<T> {
            if own.is_empty() { base } else { own }
        }
        let has_raster = self.load.iter().any(|(_, file)| !camelot_rasters::is_pattern(file));
        let is_placed = self.nodes.is_some() || !self.shares.is_empty() || self.grid.is_some();
        let (nodes, shares, grid) = match is_placed {
            true => (self.nodes, self.shares, self.grid),
            false => (base.nodes, base.shares, base.grid),
        };
        let is_set = |(name, _): &(String, String)| self.set.iter().any(|other| other.0 == *name);
        let series = base.series.into_iter().filter(|series| !is_set(series)).collect();
        Settings {
            size: if has_raster { self.size } else { self.size.or(base.size) },
            cell_size: self.cell_size.or(base.cell_size),
            map_unit: self.map_unit.or(base.map_unit),
            steps: self.steps.or(base.steps),
            set: by_name(base.set, self.set),
            seed: self.seed.or(base.seed),
            boundary: self.boundary.or(base.boundary),
            at: [base.at, self.at].concat(),
            load: by_name(base.load, self.load),
            domain: self.domain.or(base.domain),
            nodata: by_name(base.nodata, self.nodata),
            series: by_name(series, self.series),
            series_every: self.series_every.or(base.series_every),
            clock: self.clock.or(base.clock),
            every: if self.save.is_empty() { self.every.or(base.every) } else { self.every },
            save: whole(base.save, self.save),
            records: self.records.or(base.records),
            report: self.report.or(base.report),
            out: self.out.or(base.out),
            checkpoint: self.checkpoint.or(base.checkpoint),
            checkpoint_every: self.checkpoint_every.or(base.checkpoint_every),
            restart_file: self.restart_file.or(base.restart_file),
            digest: self.digest,
            quiet: self.quiet || base.quiet,
            colours: self.colours.or(base.colours),
            range: by_name(base.range, self.range),
            shade: self.shade.or(base.shade),
            slice: self.slice.or(base.slice),
            threads: self.threads.or(base.threads),
            nodes,
            shares,
            grid,
            transport: self.transport.or(base.transport),
            balance: self.balance.or(base.balance),
            efficiency: self.efficiency.or(base.efficiency),
            minimum_efficiency: self.minimum_efficiency.or(base.minimum_efficiency),
            check_every: self.check_every.or(base.check_every),
            deadline: self.deadline.or(base.deadline),
            backend: self.backend.or(base.backend),
            vectors: self.vectors.or(base.vectors),
            without: whole(base.without, self.without),
            fuse: self.fuse.or(base.fuse),
            tile: self.tile.or(base.tile),
        }
    }
}
