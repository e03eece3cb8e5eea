//! Under Setup: the layers that are loaded, and how their files are to be understood.

use std::path::{Path, PathBuf};

use camelot_run::{MapUnit, Settings};
use carpet_lang::ir::Model;
use eframe::egui::Ui;

use super::setup::{choice, form, optional, removable, words};

pub fn show(ui: &mut Ui, settings: &mut Settings, model: &Model) {
    if settings.load.is_empty() {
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
    }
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

/// Splits `FILE:2` by its spelling alone, since a panel must not wait for the disk.
fn file_and_band(path: &Path) -> (PathBuf, Option<u16>) {
    let split = path.to_str().and_then(|text| text.rsplit_once(':'));
    match split.map(|(file, band)| (file, band.parse())) {
        Some((file, Ok(band))) => (file.into(), Some(band)),
        _ => (path.into(), None),
    }
}
