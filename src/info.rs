//! `camelot info`.

use std::path::{Path, PathBuf};

use camelot_rasters::{Georef, Kind};
use camelot_run::Result;
use camelot_run::words::number;
use camelot_runtime::{Checkpoint, Options, Simulation, Statistics};

use crate::messages::{print, warn};

/// Show the size, type, georeference and statistics of a raster, a pattern or a checkpoint
#[derive(clap::Args)]
#[command(after_help = "Example:\n  camelot info dem.tif")]
pub struct Arguments {
    /// Anything that --load or resume takes
    file: PathBuf,
}

const BAND: usize = 1 << 17;

pub fn info(arguments: &Arguments) -> Result {
    let rows = if Checkpoint::is_one(&arguments.file) {
        checkpoint(&arguments.file)
    } else {
        raster(&arguments.file)
    }?;
    print(&rows.iter().map(|(name, value)| format!("{name:12} {value}\n")).collect::<String>())
}

type Rows = Vec<(String, String)>;

fn checkpoint(path: &Path) -> Result<Rows> {
    let checkpoint = Checkpoint::open(path)?;
    let (georef, planned) = (checkpoint.georef().cloned(), checkpoint.settings()["steps"].as_i64());
    let (model, world) = (checkpoint.model().clone(), checkpoint.world().clone());
    let mut simulation = Simulation::new(model, world, Options::default())?;
    checkpoint.restore(&mut simulation)?;
    let (model, world) = (simulation.model().clone(), simulation.world());
    let mut rows = vec![
        ("format", "checkpoint".into()),
        ("model", model.sources.files[0].name.clone()),
        ("size", model.show_size(world.size)),
        (
            "step",
            format!(
                "{}{}",
                simulation.step(),
                planned.map(|steps| format!(" of {steps}")).unwrap_or_default()
            ),
        ),
        ("seed", world.seed.to_string()),
    ];
    rows.extend(georef.iter().flat_map(map_rows));
    let mut rows = owned(rows);
    for substate in model.own_substates() {
        let Statistics { min, max, sum } = simulation.statistics(substate.fields)?;
        rows.push((
            substate.name.clone(),
            format!(
                "{}, from {} to {}, sum {}",
                substate.ty,
                number(min),
                number(max),
                number(sum)
            ),
        ));
    }
    Ok(rows)
}

fn owned(rows: Vec<(&str, String)>) -> Rows {
    rows.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

fn map_rows(map: &Georef) -> Vec<(&'static str, String)> {
    let mut rows = vec![
        ("upper left", format!("{}, {}", map.west, map.north)),
        ("cell size", format!("{} x {}", map.cell_width, map.cell_height)),
    ];
    rows.extend(map.crs_name().map(|name| ("coordinates", name)));
    rows
}

fn raster(path: &Path) -> Result<Rows> {
    let mut reader = camelot_rasters::open(path)?;
    reader.first_band();
    let header = reader.header().clone();
    let cells: usize = header.shape.iter().product();
    let (mut valid, mut not_zero, mut min, mut max, mut sum) =
        (0usize, 0usize, f64::INFINITY, f64::NEG_INFINITY, 0.0);
    for first in (0..cells).step_by(BAND) {
        let band = reader.read(BAND.min(cells - first), Kind::F64)?;
        let values =
            band.values.as_chunks().0.iter().map(|bytes| f64::from_ne_bytes(*bytes)).enumerate();
        let mut band_sum = 0.0;
        for (_, value) in
            values.filter(|(at, value)| band.missing.get(*at) != Some(&true) && !value.is_nan())
        {
            (valid, not_zero) = (valid + 1, not_zero + usize::from(value != 0.0));
            (min, max, band_sum) = (min.min(value), max.max(value), band_sum + value);
        }
        sum += band_sum;
    }
    reader.warnings().into_iter().for_each(warn);
    let size: Vec<_> = header.shape.iter().rev().map(usize::to_string).collect();
    let mut rows = vec![("format", header.format.to_owned()), ("size", size.join("x"))];
    rows.extend(
        (header.bands > 1)
            .then(|| ("bands", format!("{}; the figures below are of the first", header.bands))),
    );
    rows.extend(header.stored.map(|kind| ("type", format!("{kind:?}").to_lowercase())));
    rows.extend(header.description.clone().map(|text| ("description", text)));
    rows.extend(header.unit().map(|unit| ("unit", unit)));
    rows.extend(header.georef.iter().flat_map(map_rows));
    rows.extend(header.nodata.map(|marker| ("NODATA", format!("{marker:?}"))));
    rows.push(("valid cells", format!("{valid} of {cells}, {not_zero} not zero")));
    let figures = [("min", min), ("max", max), ("mean", sum / valid as f64), ("sum", sum)];
    if valid > 0 {
        rows.extend(figures.map(|(name, value)| (name, number(value))));
    }
    Ok(owned(rows))
}
