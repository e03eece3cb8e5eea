//! Under Setup: the layers that are loaded, and how their files are to be understood.

use std::path::{Path, PathBuf};

use camelot_rasters::align::Resampling;
use camelot_run::{MapUnit, Settings};
use carpet_lang::ir::Model;
use eframe::egui::Ui;

use super::forms::{choice, file, form, optional, removable, typed, words};
use crate::command::{Command, Purpose};

pub fn show(ui: &mut Ui, settings: &mut Settings, model: &Model, queue: &mut Vec<Command>) {
    if settings.load.is_empty() && settings.series.is_empty() && settings.like.is_none() {
        return;
    }
    form("layers").show(ui, |ui| {
        let mut load = std::mem::take(&mut settings.load);
        load.retain_mut(|(name, file)| layer(ui, settings, name, file));
        settings.load = load;
        let unsaid = if model.domain.is_some() { "the model's" } else { "by all layers" };
        let (before, loaded) = (settings.domain.clone(), settings.load.iter().map(|it| &*it.0));
        choice(ui, "Domain", &mut settings.domain, unsaid, words(loaded));
        if settings.domain != before {
            settings.nodata.retain(|nodata| Some(&nodata.0) != settings.domain.as_ref());
        }
        if model.dimension == 2 {
            file(ui, "Grid like", &mut settings.like, Purpose::Like, queue);
            typed(ui, "Coordinate system", ("crs", "EPSG:32633"), &mut settings.crs);
        }
        let units = [(MapUnit::Metres, "metres".into()), (MapUnit::Own, "the map's own".into())];
        choice(ui, "Map unit", &mut settings.map_unit, "the model's", units);
    });
}

/// The rows of one layer. Says whether it stays.
fn layer(ui: &mut Ui, settings: &mut Settings, name: &str, path: &mut PathBuf) -> bool {
    let (file, band_before) = file_and_band(path);
    ui.monospace(name);
    let is_removed = ui.horizontal(|ui| removable(ui, &file)).inner;
    ui.end_row();
    let mut band = band_before;
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    if band.is_some() || extension == "tif" || extension == "tiff" {
        optional(ui, &format!("Band for {name}"), &mut band, 1, 1..=u16::MAX);
    } else if !["asc", "npy", "png"].iter().any(|it| extension == *it)
        && !camelot_rasters::is_pattern(path)
    {
        *path = path.to_str().map_or(path.clone(), |source| part(ui, name, source).into());
    }
    resampling(ui, settings, name);
    if band != band_before {
        *path = file.clone();
        if let Some(band) = band {
            path.as_mut_os_string().push(format!(":{band}"));
        }
    }
    let given = settings.nodata.iter().find(|nodata| nodata.0 == name);
    let before = given.map(|it| it.1.parse().ok().filter(|it: &f64| it.is_finite()).unwrap_or(0.0));
    let mut value = before;
    if !camelot_rasters::is_pattern(&file) {
        optional(ui, &format!("NODATA in {name} is"), &mut value, 0.0, f64::MIN..=f64::MAX);
    }
    if value != before || is_removed {
        settings.nodata.retain(|nodata| nodata.0 != name);
        settings.domain.take_if(|domain| domain == name);
        if let (Some(value), false) = (value, is_removed) {
            settings.nodata.push((name.into(), value.to_string()));
        }
    }
    !is_removed
}

/// A row for the variable, the field or the column of a file. Gives the file's name with that.
pub fn part(ui: &mut Ui, name: &str, source: &str) -> String {
    let own_name = source.rfind('/').map_or(0, |at| at + 1);
    let end = source[own_name..].find(':').map_or(source.len(), |at| own_name + at);
    let mut part = source.get(end + 1..).map(String::from);
    typed(ui, &format!("Part for {name}"), ("domain", "variable, field, column"), &mut part);
    part.map_or(source[..end].into(), |part| format!("{}:{part}", &source[..end]))
}

/// A row for how a layer is brought onto the grid, if layers are.
pub fn resampling(ui: &mut Ui, settings: &mut Settings, name: &str) {
    let before = settings.resample.iter().find(|each| each.0 == name).map(|each| each.1);
    if before.is_none() && settings.like.is_none() && settings.crs.is_none() {
        return;
    }
    let (mut method, all) = (
        before,
        [Resampling::Nearest, Resampling::Bilinear, Resampling::Average, Resampling::Touched],
    );
    choice(
        ui,
        &format!("Resample {name}"),
        &mut method,
        "as suits it",
        all.map(|it| (it, format!("{it:?}").to_lowercase())),
    );
    if method != before {
        settings.resample.retain(|each| each.0 != name);
        settings.resample.extend(method.map(|method| (name.to_owned(), method)));
    }
}

/// Splits `FILE:2` by its spelling alone, since a panel must not wait for the disk.
fn file_and_band(path: &Path) -> (PathBuf, Option<u16>) {
    let split = path.to_str().and_then(|text| text.rsplit_once(':'));
    match split.map(|(file, band)| (file, band.parse())) {
        Some((file, Ok(band))) => (file.into(), Some(band)),
        _ => (path.into(), None),
    }
}
