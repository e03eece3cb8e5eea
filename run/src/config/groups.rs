//! The settings sorted by the part of a run that uses them, with the defaults filled in.

use std::path::PathBuf;

use camelot_codegen::{Technique, Vectors};
use camelot_rasters::Georef;
use camelot_rasters::align::MapGrid;
use camelot_runtime::files::{Appearance, InputFiles};
use camelot_runtime::{Backend, Options, Tuning};
use camelot_scheduler::{Balance, Nodes, Transport};
use carpet_lang::action::Autonomic;
use carpet_lang::ir::MapUnit;

use super::settings::Settings;
use crate::values::{DeviceChoice, Size};

/// The settings that stay the same throughout a run. Interventions do not, so they are not here.
pub struct Config {
    pub steps: Option<i32>,
    pub time: TimeConfig,
    pub gauges: GaugeConfig,
    pub world: WorldConfig,
    pub inputs: InputConfig,
    pub parameters: ParameterConfig,
    pub outputs: OutputConfig,
    pub checkpoints: CheckpointConfig,
    pub placement: PlacementConfig,
    pub tuning: TuningConfig,
}

/// The grid, where the model and the loaded files do not decide it.
pub struct WorldConfig {
    pub size: Option<Size>,
    pub cell_size: Option<f64>,
    pub map_unit: Option<MapUnit>,
    pub seed: u64,
    pub boundary: Option<String>,
}

/// The grids to load. Runs with equal inputs start from the same cells.
#[derive(Clone, PartialEq)]
pub struct InputConfig {
    pub files: InputFiles,
    pub nodata: Vec<(String, String)>,
}

/// The macros, the parameters' values, and the tables and rasters that drive parameters and substates.
pub struct ParameterConfig {
    pub set: Vec<(String, String)>,
    pub define: Vec<(String, String)>,
    pub series: Vec<(String, String)>,
    pub series_every: Option<f64>,
    pub interpolate: Vec<String>,
    pub hold: Vec<String>,
}

pub struct TimeConfig {
    /// What counts the time, with any unit, unless the model says.
    pub clock: Option<String>,
    pub start: Option<String>,
    pub until: Option<String>,
}

pub struct GaugeConfig {
    pub file: Option<PathBuf>,
    /// Named points besides those in the file.
    pub points: Vec<(String, [f64; 2])>,
    pub substates: Vec<String>,
    pub every: Option<f64>,
}

pub struct OutputConfig {
    pub save: Vec<(String, PathBuf)>,
    /// The time from one frame to the next.
    pub every: Option<f64>,
    pub records: Option<PathBuf>,
    pub report: Option<PathBuf>,
    /// Where the model's own files go.
    pub folder: Option<PathBuf>,
    pub appearance: Appearance,
    /// Every file that the run is asked for: the saved grids first, and the checkpoint last.
    pub written: Vec<PathBuf>,
}

pub struct CheckpointConfig {
    pub file: Option<PathBuf>,
    /// The steps from one checkpoint to the next.
    pub every: Option<i32>,
    pub restart_file: Option<PathBuf>,
}

/// Which nodes to use, and how the scheduler is to manage them.
pub struct PlacementConfig {
    /// The blocks along each axis, if the user has fixed them.
    pub blocks: Option<Size>,
    pub nodes: Nodes,
    pub devices: Vec<DeviceChoice>,
    pub threads: Option<usize>,
    pub transport: Option<Transport>,
    pub balance: Balance,
    /// The goals that override the model's own.
    pub goals: Autonomic,
}

/// How each node computes its cells.
pub struct TuningConfig {
    pub backend: Backend,
    pub vectors: Option<Vectors>,
    pub without: Vec<Technique>,
    pub sweeps: Tuning,
}

impl Config {
    pub fn new(settings: &Settings) -> Config {
        let (appearance, written) = (settings.appearance(), settings.written().cloned().collect());
        // Every field is named, so a new setting does not compile until it has a group.
        let Settings {
            size,
            cell_size,
            map_unit,
            steps,
            set,
            define,
            seed,
            boundary,
            at: _,
            at_times: _,
            until,
            like,
            crs,
            resample,
            interpolate,
            hold,
            start,
            compress: _,
            gauges,
            gauge_at,
            gauge,
            gauge_every,
            load,
            domain,
            nodata,
            series,
            series_every,
            clock,
            save,
            every,
            records,
            report,
            out,
            checkpoint,
            checkpoint_every,
            restart_file,
            digest: _,
            quiet: _,
            colours: _,
            range: _,
            threshold: _,
            log_scale: _,
            shade: _,
            slice: _,
            threads,
            nodes,
            shares,
            grid,
            device,
            transport,
            balance,
            efficiency,
            minimum_efficiency,
            check_every,
            deadline,
            backend,
            vectors,
            without,
            fuse,
            tile,
            blocks,
        } = settings.clone();
        let nodes = match (grid, nodes) {
            (Some(path), _) => Nodes::Grid(path),
            (_, Some(count)) => Nodes::Count(count),
            _ if shares.is_empty() => settings.block_count().map_or(Nodes::Unstated, Nodes::Count),
            _ => Nodes::Shares(shares),
        };
        let check_every = check_every.map(f64::from);
        let tile = tile.map(|Size(extents)| [extents[0], extents[extents.len() - 1]]);
        let plain_grid =
            size.as_ref().zip(cell_size).and_then(|(Size(extents), side)| match extents[..] {
                [columns, rows] => {
                    Some(MapGrid { size: [columns, rows], georef: square_cells(side, rows) })
                }
                _ => None,
            });
        let files = InputFiles { load, like, crs, cell_size, resample, domain, plain_grid };
        Config {
            steps,
            time: TimeConfig { clock, start, until },
            gauges: GaugeConfig {
                file: gauges,
                points: gauge_at,
                substates: gauge,
                every: gauge_every,
            },
            world: WorldConfig { size, cell_size, map_unit, seed: seed.unwrap_or(1), boundary },
            inputs: InputConfig { files, nodata },
            parameters: ParameterConfig { set, define, series, series_every, interpolate, hold },
            outputs: OutputConfig {
                save,
                every,
                records,
                report,
                folder: out,
                appearance,
                written,
            },
            checkpoints: CheckpointConfig {
                file: checkpoint,
                every: checkpoint_every,
                restart_file,
            },
            placement: PlacementConfig {
                blocks,
                nodes,
                devices: device,
                threads,
                transport,
                balance: balance.unwrap_or_default(),
                goals: Autonomic { efficiency, minimum_efficiency, check_every, deadline },
            },
            tuning: TuningConfig {
                backend: backend.unwrap_or(Options::default().backend),
                vectors,
                without,
                sweeps: Tuning { fuse, tile, needs_tiles: false },
            },
        }
    }
}

/// The map of a grid that has only a cell size, with its lower left corner at the origin.
pub fn square_cells(side: f64, rows: usize) -> Georef {
    Georef { north: side * rows as f64, cell_width: side, cell_height: side, ..Georef::default() }
}
