//! `Settings`, the flat form in which users and front ends describe a run.

use std::path::{Path, PathBuf};

use camelot_codegen::{Technique, Vectors};
use camelot_rasters::{ColourMap, Slice};
use camelot_runtime::Backend;
use camelot_runtime::files::Appearance;
use camelot_scheduler::{Balance, Transport};
use carpet_lang::ir::MapUnit;
use serde::{Deserialize, Serialize};

use super::keys::{Form, Key, settings};
use super::stored::StoredSettings;
use crate::interventions::Intervention;
use crate::values::{
    Size, at_least, boundary, fraction, named, parsed, positive, range, several, size, word,
};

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

// Each entry is a field of `Settings`, a flag and a key of run files: its help, its field and type,
// its name, and its `Form` with what messages call the value and the function that reads it. The
// names are frozen, since users' run files have them.
settings! {
    None => {
        /// Cells along x, y and z [default: the size of the loaded files]
        size: Option<Size> = "size" Single("XxYxZ", size),
        /// The side of a cell in map units, where no loaded map says [default: 1]
        cell_size: Option<f64> = "cell-size" Single("LENGTH", positive),
        /// metres, or own if the model works in whatever unit the map has [default: the model's, or metres]
        map_unit: Option<MapUnit> = "map-unit" Single("UNIT", word),
        /// How many steps to take; a model that calls cpt_abort needs none
        steps: Option<i32> = "steps" Single("N", at_least::<0>),
        /// Set a parameter: p=0.6, rate=1,2,4 or rate=@FILE[:COLUMN]
        set: Vec<(String, String)> = "set" Repeated("NAME=VALUE", named),
        /// Decides every random draw [default: 1]
        seed: Option<u64> = "seed" Single("N", parsed),
        /// torus, fixed or clamp; one word, or one for each axis with commas
        boundary: Option<String> = "boundary" Single("BOUNDARY", boundary),
        /// Intervene at a step, as in '120 set p=0.5' or '300 fill h=2 10:20,5:9'
        at: Vec<Intervention> = "at" Repeated("'STEP ACTION'", parsed),
    }

    Some("Inputs") => {
        /// Load a substate from a file, or from one of its bands
        load: Vec<(String, PathBuf)> = "load" Repeated("NAME=FILE[:BAND]", named),
        /// This layer's NODATA cells lie outside the domain
        domain: Option<String> = "domain" Single("NAME", parsed),
        /// This layer's NODATA cells are ordinary cells with this value
        nodata: Vec<(String, String)> = "nodata" Repeated("NAME=VALUE", named),
        /// Drive a parameter from a table
        series: Vec<(String, String)> = "series" Repeated("NAME=FILE[:COLUMN]", named),
        /// The time from one row of a table to the next, where it has no column for that
        series_every: Option<f64> = "series-every" Single("T", positive),
        /// Count series and --every in this parameter, not in steps
        clock: Option<String> = "clock" Single("NAME", parsed),
    }

    Some("Outputs") => {
        /// Save a substate at the end; the extension picks the format
        save: Vec<(String, PathBuf)> = "save" Repeated("NAME=FILE", named),
        /// Also save at each N-th step, to files with {step} in their name and to .gif files
        every: Option<f64> = "every" Single("N", positive),
        /// Write the recorded series as CSV
        records: Option<PathBuf> = "records" Path("FILE"),
        /// Write the times, statistics, records and settings as JSON
        report: Option<PathBuf> = "report" Path("FILE"),
        /// Where the model's own fopen and cpt_save write [default: .]
        out: Option<PathBuf> = "out" Path("DIR"),
        /// Keep a checkpoint here, from time to time and at the end
        checkpoint: Option<PathBuf> = "checkpoint" Path("FILE"),
        /// Write the checkpoint at each N-th step [default: as its cost allows]
        checkpoint_every: Option<i32> = "checkpoint-every" Single("N", at_least::<1>),
        /// Go on from this checkpoint if it exists, and keep the run there until it has succeeded
        restart_file: Option<PathBuf> = "restart-file" Path("FILE"),
        /// No progress, notes or summary
        quiet: bool = "quiet" Switch(),
    }

    Some("Pictures") => {
        /// viridis, magma, inferno, plasma, cividis, turbo, blues, greys or red-blue
        colours: Option<ColourMap> = "colours" Single("MAP", parsed),
        /// The values at the ends of a substate's colour bar
        range: Vec<(String, [f64; 2])> = "range" Repeated("NAME=LOW:HIGH", range),
        /// Draw over a hill shade of this substate
        shade: Option<String> = "shade" Single("NAME", parsed),
        /// The plane of a 3-D grid to draw, such as z=12 [default: the middle z]
        slice: Option<Slice> = "slice" Single("SLICE", parsed),
    }

    Some(NODES) => {
        /// Threads for each node [default: the cores, shared out]
        threads: Option<usize> = "threads" Single("N", several),
        /// Nodes on this machine [default: 1]
        nodes: Option<usize> = "nodes" Single("N", several),
        /// One node for each number, with a slab in proportion to it for good
        shares: Vec<f64> = "shares" Commas("LIST", parsed),
        /// Let the scheduler choose among the nodes in this file
        grid: Option<PathBuf> = "grid" Path("GRID.toml"),
        /// threads or mpi [default: mpi if a node names a host, or under mpirun or srun]
        transport: Option<Transport> = "transport" Single("TRANSPORT", word),
        /// auto; off for equal shares on every node; or random, as a test [default: auto]
        balance: Option<Balance> = "balance" Single("BALANCE", word),
        /// Take the fastest nodes that keep this efficiency [default: the model's, or 0.5]
        efficiency: Option<f64> = "efficiency" Single("E", fraction),
        /// Under this, act at once and give up nodes [default: 3/4 of the efficiency]
        minimum_efficiency: Option<f64> = "minimum-efficiency" Single("E", fraction),
        /// Steps between the scheduler's checks [default: several checks a second]
        check_every: Option<i32> = "check-every" Single("N", at_least::<1>),
        /// Take the fewest nodes that finish in time, or refuse if none will
        deadline: Option<f64> = "deadline" Single("SECONDS", positive),
    }

    Some(SPEED) => {
        /// native or interpreter [default: native]
        backend: Option<Backend> = "backend" Single("BACKEND", word),
        /// avx512, avx2 or baseline [default: this processor's widest]
        vectors: Option<Vectors> = "vectors" Single("VECTORS", parsed),
        /// Leave out fusion, quiet-tiles, bit-planes, narrow-lanes, branch-skipping, row-sharing or unrolling
        without: Vec<Technique> = "without" Commas("LIST", parsed),
        /// Steps in a sweep, at most
        fuse: Option<usize> = "fuse" Single("N", several),
        /// Cells of a tile along x and along the other axes, at most
        tile: Option<Size> = "tile" Single("WxH", size),
    }
}

const NODES: &str = "Nodes (none of these changes a result)";
const SPEED: &str = "Speed (none of these changes a result)";

impl Settings {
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
