//! Writes the profile and the totals as CSV.

use std::path::Path;

use camelot_run::words::{as_text, exact};
use camelot_run::{Error, Result, Run};
use camelot_runtime::files::Layer;
use carpet_lang::Ty;

use super::profile::Profile;
use super::totals::Totals;
use super::viewport::{Subject, Viewport};
use crate::grid::{GridInfo, axes_of};

pub fn write_profile(run: &mut Run, viewport: &Viewport, file: &Path) -> Result {
    let (Profile { points, values, heights, .. }, grid) =
        (Profile::measure(run, viewport, true)?, GridInfo::of(run));
    if points.is_empty() {
        return Err(Error::at(file)("there is no profile: draw a line on the map first"));
    }
    let terrain = viewport.terrain.as_deref().map(Subject::of);
    let columns = terrain.iter().zip([&heights]).chain(viewport.panes.iter().zip(&values));
    let mut kept: Vec<(&Subject, &Vec<f64>, Ty)> = Vec::new();
    for (subject, values) in columns {
        if kept.iter().all(|(other, ..)| other.title != subject.title) {
            kept.push((subject, values, Layer::single(&grid.model, &subject.layer)?.ty));
        }
    }
    let axes = axes_of(viewport.plane).map(|axis| ["x", "y", "z"][axis].to_owned());
    let names = kept.iter().map(|column| as_text(&column.0.title));
    let headings = ["distance".into()].into_iter().chain(axes).chain(names).collect();
    let rows = points.iter().enumerate().map(|(index, point)| {
        let place = match viewport.plane.axis {
            2 => grid.point_at(point.place),
            _ => point.place.map(|at| at + 0.5),
        };
        let values = kept.iter().map(|(subject, values, ty)| match values[index] {
            value if value.is_nan() => String::new(),
            value if subject.baseline.is_some() => exact(value),
            value => ty.show(ty.of_f64(value)),
        });
        [point.distance].into_iter().chain(place).map(exact).chain(values).collect()
    });
    write(file, headings, rows)
}

pub fn write_totals(run: &mut Run, viewport: &Viewport, file: &Path) -> Result {
    let mut rows = Vec::new();
    for subject in &viewport.panes {
        let numbers = Totals::measure(run, viewport, subject, true)?.numbers();
        let given = [run.step().into(), run.time(), subject.threshold.unwrap_or(0.0)].map(Some);
        let numbers = given.into_iter().chain(numbers).map(|it| it.map(exact).unwrap_or_default());
        rows.push([as_text(&subject.title)].into_iter().chain(numbers).collect());
    }
    let headings = ["substate", "step", "time", "threshold"].into_iter().chain(Totals::HEADINGS);
    write(file, headings.map(String::from).collect(), rows.into_iter())
}

fn write(file: &Path, headings: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> Result {
    Ok(camelot_rasters::write_file(file, |file| {
        let mut table = csv::Writer::from_writer(file);
        [headings].into_iter().chain(rows).try_for_each(|row| table.write_record(row))?;
        table.flush()
    })?)
}
