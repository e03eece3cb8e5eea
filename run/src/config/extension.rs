//! What the settings add to the model: gauges, a record of the time, and interpolation.

use std::path::Path;
use std::sync::Arc;

use camelot_rasters::align::{self, NamedPoint};
use camelot_rasters::{file_and_part, hexagons};
use camelot_runtime::files::{Clock, Layer, PointTable, with_extension};
use camelot_runtime::parameter;
use carpet_lang::ir::{Extension, Gauge, Model};

use super::Config;
use super::groups::GaugeConfig;
use super::world::Geometry;
use crate::error::{Error, Result};

/// With `records_time`, the time is recorded even if the clock has no unit.
pub fn extended(
    model: &Arc<Model>,
    config: &Config,
    geometry: &Geometry,
    records_time: bool,
) -> Result<Arc<Model>> {
    let (clock, gauges) = (
        Clock::new(model, config.time.clock.as_deref())?,
        gauges(model, &config.gauges, geometry)?,
    );
    let is_timed =
        clock.unit.is_some() || !clock.counts_steps() && (records_time || !gauges.is_empty());
    let series = config.parameters.series.iter().map(|series| &series.0);
    let linear = series.filter(|name| {
        config.parameters.interpolate.contains(name) && drives_substate(model, name)
    });
    let interpolated = linear.filter(|name| can_interpolate(model, name)).cloned().collect();
    let time_series = is_timed.then(|| time_series(model, &clock));
    Ok(with_extension(model, Extension { time_series, gauges, interpolated })?)
}

/// `new` with as much of the extension of `old` as suits it.
pub fn carried_over(old: &Model, new: &Arc<Model>, clock: &Clock) -> Result<Arc<Model>> {
    let Extension { time_series: timed, gauges, mut interpolated } = old.extension.clone();
    let gauges = gauges.into_iter().filter_map(|gauge| {
        let substate = new.substate(&old.substates[gauge.substate].name)?;
        (gauge.element < new.substates[substate].fields.count)
            .then_some(Gauge { substate, ..gauge })
    });
    let ty = |model: &Model, name: &str| Layer::single(model, name).ok().map(|layer| layer.ty);
    interpolated.retain(|name| can_interpolate(new, name) && ty(old, name) == ty(new, name));
    let time_series = timed.map(|_| time_series(new, clock));
    Ok(with_extension(new, Extension { time_series, gauges: gauges.collect(), interpolated })?)
}

/// Whether a series of this name is one of rasters. A parameter comes before a substate.
pub fn drives_substate(model: &Model, name: &str) -> bool {
    parameter(model, name).is_err() && Layer::find(model, name).is_ok()
}

fn can_interpolate(model: &Model, name: &str) -> bool {
    let substate = model.substate(name).map(|index| &model.substates[index]);
    substate.is_some_and(|it| it.ty.is_float() && !it.is_array)
}

fn time_series(model: &Model, clock: &Clock) -> String {
    let name = match clock.unit {
        Some(unit) if clock.counts_steps() => unit.name(),
        _ => clock.name(),
    };
    if own_series(model).iter().any(|own| own == name) {
        format!("{name}@clock")
    } else {
        name.into()
    }
}

fn own_series(model: &Model) -> &[String] {
    &model.series
        [..model.time_series().unwrap_or(model.series.len() - model.extension.gauges.len())]
}

fn gauges(model: &Model, config: &GaugeConfig, geometry: &Geometry) -> Result<Vec<Gauge>> {
    match (config.file.is_some() || !config.points.is_empty(), &config.substates[..]) {
        (false, []) => return Ok(Vec::new()),
        (true, [_, ..]) => {}
        (false, _) => {
            let cause = "`--gauge` needs the points, from `--gauges FILE` or `--gauge-at NAME=X,Y`";
            return Err(Error::Usage(cause.into()));
        }
        (true, []) => {
            let flag = if config.file.is_some() { "--gauges" } else { "--gauge-at" };
            return Err(Error::Usage(format!(
                "`{flag}` needs a substate to record, as in `--gauge h`"
            )));
        }
    }
    if model.dimension != 2 {
        return Err(Error::Usage("gauges need a model of dimension 2".into()));
    }
    let (mut points, mut gauges) = (Vec::new(), Vec::new());
    if let Some(file) = &config.file {
        points = points_in(file, geometry)?;
        if points.is_empty() {
            return Err(Error::at(file)("it has no points"));
        }
    }
    let given = config.points.iter().cloned();
    points.extend(given.map(|(name, place)| NamedPoint { name, place }));
    let mut taken: std::collections::HashSet<_> = own_series(model).iter().cloned().collect();
    for written in &config.substates {
        let layer = Layer::single(model, written)?;
        let element =
            layer.fields.first.index() - model.substates[layer.substate].fields.first.index();
        for point in &points {
            let (series, cell) = (
                format!("{written}@{}", point.name),
                cell_of(model, point, geometry)
                    .map_err(|cause| config.fault(&point.name, cause))?,
            );
            if !taken.insert(series.clone()) {
                return Err(
                    config.fault(&point.name, format!("`{series}` would be recorded twice"))
                );
            }
            gauges.push(Gauge { series, substate: layer.substate, element, cell });
        }
    }
    Ok(gauges)
}

impl GaugeConfig {
    /// Names the file or the flag that this gauge comes from.
    pub fn fault(&self, gauge: &str, cause: String) -> Error {
        match &self.file {
            Some(file) if self.points.iter().all(|point| point.0 != gauge) => {
                Error::at(file)(cause)
            }
            _ => Error::Fault(format!("`--gauge-at`: {cause}")),
        }
    }
}

fn points_in(name: &Path, Geometry { georef, .. }: &Geometry) -> Result<Vec<NamedPoint>> {
    let (file, column) = file_and_part(name);
    Ok(match align::is_vector(name) {
        true => align::read_points(name, georef.as_ref())?,
        false => PointTable::read(&file)?.named(column.as_deref(), georef.as_ref())?,
    })
}

fn cell_of(
    model: &Model,
    NamedPoint { name, place }: &NamedPoint,
    Geometry { world, .. }: &Geometry,
) -> Result<[usize; 3], String> {
    let [column, row] =
        [0, 1].map(|axis| (place[axis] - world.map_edge[axis]) / world.map_stride[axis]);
    if (0.0..world.size[0] as f64).contains(&column) && (0.0..world.size[1] as f64).contains(&row) {
        let cell = if model.is_hexagonal() {
            hexagons::cell_at([column, row])
        } else {
            [column as i64, row as i64]
        };
        let [column, row] =
            [0, 1].map(|axis| cell[axis].clamp(0, world.size[axis] as i64 - 1) as usize);
        return Ok([column, row, 0]);
    }
    let [xs, ys] = [0, 1].map(|axis| {
        let (edge, far) = (
            world.map_edge[axis],
            world.map_edge[axis] + world.map_stride[axis] * world.size[axis] as f64,
        );
        format!("from {} to {}", edge.min(far), edge.max(far))
    });
    Err(format!(
        "the gauge `{name}`, at ({}, {}), is off the map, which has x {xs} and y {ys}",
        place[0], place[1]
    ))
}
