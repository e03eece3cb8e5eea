//! `Settings`, the flat form in which users and front ends describe a run.

use std::path::{Path, PathBuf};

use camelot_codegen::{Technique, Vectors};
use camelot_rasters::align::Resampling;
use camelot_rasters::{ColourMap, Compression, Slice};
use camelot_runtime::Backend;
use camelot_runtime::files::{Appearance, gives_size};
use camelot_scheduler::{Balance, Transport};
use carpet_lang::ir::{MapUnit, Model};
use serde::{Deserialize, Serialize};

use super::keys::{Form, Key, settings};
use super::stored::StoredSettings;
use crate::interventions::{Intervention, TimedIntervention};
use crate::values::{
    DeviceChoice, Size, at_least, boundary, clock, crs, date, fraction, macro_definition, name,
    named, named_word, parsed, point, positive, range, several, size, threshold, time, word,
};

/// The flags of `run` that a checkpoint has settled.
pub const FIXED: [&str; 17] = [
    "define",
    "size",
    "cell_size",
    "map_unit",
    "seed",
    "boundary",
    "load",
    "domain",
    "nodata",
    "like",
    "crs",
    "resample",
    "clock",
    "start",
    "gauges",
    "gauge",
    "gauge_at",
];

// Each entry is a field of `Settings`, a flag and a key of run files: its help, its field and type,
// its name, and its `Form` with what messages call the value and the function that reads it. The
// names are frozen, since users' run files have them.
settings! {
    None => {
        /// Cells along x, y and z [default: the size of the loaded files]
        size: Option<Size> = "size" Single("XxYxZ", size),
        /// The side of a cell in map units, with --like or --crs or where no map says [default: 1]
        cell_size: Option<f64> = "cell-size" Single("LENGTH", positive),
        /// metres, or own if the model works in whatever unit the map has [default: the model's, or metres]
        map_unit: Option<MapUnit> = "map-unit" Single("UNIT", word),
        /// How many steps to take; a model that calls cpt_abort needs none
        steps: Option<i32> = "steps" Single("N", at_least::<0>),
        /// End when the clock reaches this time or date
        until: Option<String> = "until" Single("TIME", time),
        /// Set a parameter: p=0.6, rate=1,2,4 or rate=@FILE[:COLUMN]
        set: Vec<(String, String)> = "set" Repeated("NAME=VALUE", named),
        /// Define a macro, in place of any #define of it in the model
        define: Vec<(String, String)> = "define" Repeated("NAME=VALUE", macro_definition),
        /// Decides every random draw [default: 1]
        seed: Option<u64> = "seed" Single("N", parsed),
        /// torus, fixed or clamp; one word, or one for each axis with commas
        boundary: Option<String> = "boundary" Single("BOUNDARY", boundary),
        /// Intervene at a step or a time, as in '120 set p=0.5' or 't=3600 load z=breach.tif'
        at: Vec<Intervention> = "at" Repeated("'WHEN ACTION'", intervention),
    }

    Some("Inputs") => {
        /// Load a substate from a raster or a vector layer, or from its band, variable or field
        load: Vec<(String, PathBuf)> = "load" Repeated("NAME=FILE[:PART]", named),
        /// Take this raster's grid, and reproject, resample and crop the other layers to it
        like: Option<PathBuf> = "like" Path("FILE"),
        /// Reproject the grid to this coordinate system, or give it one
        crs: Option<String> = "crs" Single("EPSG:N", crs),
        /// nearest, bilinear or average; or touched, for every cell that a polygon touches
        resample: Vec<(String, Resampling)> = "resample" Repeated("NAME=METHOD", named_word),
        /// This layer's NODATA cells lie outside the domain
        domain: Option<String> = "domain" Single("NAME", parsed),
        /// This layer's NODATA cells are ordinary cells with this value
        nodata: Vec<(String, String)> = "nodata" Repeated("NAME=VALUE", named),
        /// Drive a parameter from a table, or a substate from a stack of rasters
        series: Vec<(String, String)> = "series" Repeated("NAME=FILE[:PART]", named),
        /// The time from one row or frame to the next, where the file does not say
        series_every: Option<f64> = "series-every" Single("T", positive),
        /// Go linearly from each row or frame of this series to the next
        interpolate: Vec<String> = "interpolate" Commas("NAME", name),
        /// Let the last row or frame of this series last, however long the run goes on
        hold: Vec<String> = "hold" Commas("NAME", name),
        /// Count time in this parameter, not in steps; the unit is seconds, minutes, hours or days
        clock: Option<String> = "clock" Single("NAME[:UNIT]", clock),
        /// The date at which the clock reads 0 [default: the first in the dated inputs]
        start: Option<String> = "start" Single("DATE", date),
    }

    Some("Outputs") => {
        /// Save a substate at the end; the extension picks the format
        save: Vec<(String, PathBuf)> = "save" Repeated("NAME=FILE", named),
        /// Also save at this interval, to .nc and .gif files and to names with {step}, {t} or {date}
        every: Option<f64> = "every" Single("T", positive),
        /// deflate or none, for GeoTIFFs [default: deflate]
        compress: Option<Compression> = "compress" Single("METHOD", word),
        /// Named points on the map: a table of name, x and y, or a vector layer
        gauges: Option<PathBuf> = "gauges" Path("FILE"),
        /// One more named point, in the coordinates of the map
        gauge_at: Vec<(String, [f64; 2])> = "gauge-at" Repeated("NAME=X,Y", point),
        /// Record this substate at each of those points, as SUBSTATE@NAME
        gauge: Vec<String> = "gauge" Commas("NAME", name),
        /// Read the gauges at this interval [default: after each step]
        gauge_every: Option<f64> = "gauge-every" Single("T", positive),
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
        /// Draw only the cells in which a substate is larger than this in size
        threshold: Vec<(String, f64)> = "threshold" Repeated("NAME=SIZE", threshold),
        /// Colour this substate by its logarithm
        log_scale: Vec<String> = "log-scale" Commas("NAME", name),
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
        /// The blocks along x, y and z, as in 2x3 [default: the scheduler's choice]
        blocks: Option<Size> = "blocks" Single("XxY", size),
        /// Let the scheduler choose among the nodes in this file
        grid: Option<PathBuf> = "grid" Path("GRID.toml"),
        /// auto, cpu, cuda[:N] or opencl[:N]; a list gives a node for each [default: auto]
        device: Vec<DeviceChoice> = "device" Commas("LIST", parsed),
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
        /// native, cranelift or interpreter [default: native, or cranelift without rustc]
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

fn intervention(settings: &mut Settings, text: &str) -> Result<(), String> {
    match TimedIntervention::is_one(text) {
        true => settings.at_times.push(parsed(text)?),
        false => settings.at.push(parsed(text)?),
    }
    Ok(())
}

impl Settings {
    /// Gives each file that is read, and each that is written, another name.
    pub fn map_paths(
        &mut self,
        mut input: impl FnMut(&Path) -> PathBuf,
        mut output: impl FnMut(&Path) -> PathBuf,
    ) {
        let Settings { load, grid, like, gauges, at, at_times, .. } = self;
        let inputs =
            load.iter_mut().map(|(_, file)| file).chain([grid, like, gauges].into_iter().flatten());
        let actions = at
            .iter_mut()
            .map(|it| &mut it.action)
            .chain(at_times.iter_mut().map(|it| &mut it.action));
        for file in inputs.chain(actions.filter_map(|action| action.file_mut())) {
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

    /// These settings with nothing to write. The times of frames stay if the model lands on them.
    pub fn without_outputs(self, model: &Model) -> Settings {
        let every = if model.reads_next_time { self.every } else { None };
        let (save, records, report, checkpoint, checkpoint_every, restart_file) =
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

    /// The number of nodes that `blocks` asks for.
    pub fn block_count(&self) -> Option<usize> {
        self.blocks.as_ref().map(Size::count)
    }

    /// These settings without the ones for nodes and speed, none of which changes a result.
    pub fn on_this_machine(self) -> Settings {
        let (threads, nodes, shares, grid, device, transport, balance) = Default::default();
        let (efficiency, minimum_efficiency, check_every, deadline) = Default::default();
        let (vectors, without, fuse, tile, blocks) = Default::default();
        let rest = Settings { threads, nodes, shares, grid, device, transport, balance, ..self };
        let rest = Settings { efficiency, minimum_efficiency, check_every, deadline, ..rest };
        Settings { vectors, without, fuse, tile, blocks, ..rest }
    }

    /// These settings without all that has gone into a run's state.
    pub fn without_inputs(self) -> Settings {
        let (size, cell_size, map_unit, seed, boundary, set, at, at_times) = Default::default();
        let (load, like, crs, resample, domain, nodata, gauges, gauge) = Default::default();
        let (series, series_every, interpolate, hold, clock, start) = Default::default();
        let rest =
            Settings { size, cell_size, map_unit, seed, boundary, set, at, at_times, ..self };
        let rest = Settings { load, like, crs, resample, domain, nodata, gauges, gauge, ..rest };
        Settings {
            series,
            series_every,
            interpolate,
            hold,
            clock,
            start,
            define: Vec::new(),
            gauge_at: Vec::new(),
            ..rest
        }
    }

    /// How the pictures are to look.
    pub fn appearance(&self) -> Appearance {
        let (colours, ranges) = (self.colours.unwrap_or_default(), self.range.clone());
        let compression = self.compress.unwrap_or_default();
        let nearest = self.resample.iter().filter(|it| it.1 == Resampling::Nearest);
        let (nearest, shade) = (nearest.map(|it| it.0.clone()).collect(), self.shade.clone());
        let (thresholds, logarithmic) = (self.threshold.clone(), self.log_scale.clone());
        let slice = self.slice;
        Appearance { colours, ranges, thresholds, logarithmic, shade, slice, compression, nearest }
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

    /// What a checkpoint keeps: the outputs, the plan and how to read the rasters that are still to
    /// come. The other inputs are in it already, and the next machine may be another.
    pub(crate) fn for_resuming(&self) -> Settings {
        let kept = self.clone();
        Settings {
            steps: kept.steps,
            until: kept.until,
            clock: kept.clock,
            start: kept.start,
            at_times: kept.at_times,
            series: kept.series,
            series_every: kept.series_every,
            interpolate: kept.interpolate,
            hold: kept.hold,
            like: kept.like,
            crs: kept.crs,
            resample: kept.resample,
            nodata: kept.nodata,
            compress: kept.compress,
            gauge_every: kept.gauge_every,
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
            threshold: kept.threshold,
            log_scale: kept.log_scale,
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
        let has_raster = self.load.iter().any(|(_, file)| gives_size(file));
        let device =
            if self.grid.is_some() { self.device } else { whole(base.device, self.device) };
        let is_placed = self.nodes.is_some() || !self.shares.is_empty() || self.grid.is_some();
        let (nodes, shares, grid) = match is_placed {
            true => (self.nodes, self.shares, self.grid),
            // Blocks say how many nodes there are.
            false if self.blocks.is_some() => (None, Vec::new(), base.grid),
            false => (base.nodes, base.shares, base.grid),
        };
        let is_given = |name: &String| {
            self.set.iter().any(|it| it.0 == *name) || self.load.iter().any(|it| it.0 == *name)
        };
        let series = base.series.into_iter().filter(|series| !is_given(&series.0)).collect();
        let is_driven = |name: &String| self.series.iter().any(|it| it.0 == *name);
        let load = base.load.into_iter().filter(|load| !is_driven(&load.0)).collect();
        let has_grid = self.like.is_some() || self.crs.is_some();
        // A cell size that stood for a plain grid must not resample a map.
        let keeps_cells = !has_grid || base.like.is_some() || base.crs.is_some();
        let has_end = self.steps.is_some() || self.until.is_some();
        let (steps, until) =
            if has_end { (self.steps, self.until) } else { (base.steps, base.until) };
        let joined = |base: Vec<String>, own: Vec<String>| {
            let kept: Vec<_> = base.into_iter().filter(|name| !own.contains(name)).collect();
            [kept, own].concat()
        };
        Settings {
            size: if has_raster || has_grid { self.size } else { self.size.or(base.size) },
            cell_size: if keeps_cells { self.cell_size.or(base.cell_size) } else { self.cell_size },
            map_unit: self.map_unit.or(base.map_unit),
            steps,
            until,
            set: by_name(base.set, self.set),
            define: by_name(base.define, self.define),
            seed: self.seed.or(base.seed),
            boundary: self.boundary.or(base.boundary),
            at: [base.at, self.at].concat(),
            at_times: [base.at_times, self.at_times].concat(),
            load: by_name(load, self.load),
            like: self.like.or(base.like),
            crs: self.crs.or(base.crs),
            resample: by_name(base.resample, self.resample),
            domain: self.domain.or(base.domain),
            nodata: by_name(base.nodata, self.nodata),
            series: by_name(series, self.series),
            series_every: self.series_every.or(base.series_every),
            interpolate: joined(base.interpolate, self.interpolate),
            hold: joined(base.hold, self.hold),
            clock: self.clock.or(base.clock),
            start: self.start.or(base.start),
            every: if self.save.is_empty() { self.every.or(base.every) } else { self.every },
            save: whole(base.save, self.save),
            compress: self.compress.or(base.compress),
            gauges: self.gauges.or(base.gauges),
            gauge_at: by_name(base.gauge_at, self.gauge_at),
            gauge: whole(base.gauge, self.gauge),
            gauge_every: self.gauge_every.or(base.gauge_every),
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
            threshold: by_name(base.threshold, self.threshold),
            log_scale: joined(base.log_scale, self.log_scale),
            shade: self.shade.or(base.shade),
            slice: self.slice.or(base.slice),
            threads: self.threads.or(base.threads),
            nodes,
            shares,
            grid,
            device,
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
            blocks: self.blocks.or(base.blocks.filter(|_| !is_placed)),
        }
    }
}
