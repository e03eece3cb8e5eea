//! What was observed: the keys `match`, `observed` and `score`, for the map, the plots and studies.

use std::path::Path;

use camelot_run::ExtraKeys;
use camelot_study::{COMPARISONS, MapRequest, Measure, SeriesRequest};
use carpet_lang::ir::Model;
use eframe::egui::{ComboBox, Ui};

use super::forms::{layer_list, number_field, removable};
use crate::command::{Command, Purpose};

/// The observed extent, with the condition that the run's cells are to meet.
pub fn footprint(ui: &mut Ui, keys: &mut ExtraKeys, model: &Model, queue: &mut Vec<Command>) {
    let Some(text) = keys.get("match") else {
        if ui.button("Observed extent…").on_hover_text("A raster or polygons").clicked() {
            queue.push(Command::Choose(Purpose::Footprint));
        }
        return;
    };
    let request = text.parse::<MapRequest>();
    let file = request.as_ref().map_or(Path::new(text), |request| &request.file);
    if ui.horizontal(|ui| removable(ui, file)).inner {
        return keys.set("match", None);
    }
    match request {
        Err(cause) => drop(ui.colored_label(ui.visuals().error_fg_color, cause)),
        Ok(MapRequest { mut measure, file, .. }) => {
            ui.horizontal(|ui| {
                ui.label("Matches");
                if condition(ui, "observed", &mut measure, model) {
                    keys.set("match", [format!("{measure}={}", file.display())]);
                }
            });
        }
    }
}

/// A substate, a comparison and a level. Says whether any has been changed.
pub fn condition(ui: &mut Ui, name: &str, measure: &mut Measure, model: &Model) -> bool {
    let before = measure.clone();
    layer_list(ui, &format!("Substate of the {name} condition"), &mut measure.name, model);
    if let Some((comparison, level)) = &mut measure.condition {
        let list =
            ComboBox::from_id_salt(("comparison", name)).selected_text(*comparison).width(20.0);
        let list = list.show_ui(ui, |ui| {
            for sign in COMPARISONS {
                ui.selectable_value(comparison, sign, sign);
            }
        });
        list.response.accessible_name(format!("Comparison of the {name} condition"));
        ui.add(number_field(level)).accessible_name(format!("Level of the {name} condition"));
    }
    *measure != before
}

/// A menu of records, each of which asks for a table of its observations.
pub fn choose_record<'a>(
    ui: &mut Ui,
    title: &str,
    records: impl Iterator<Item = &'a str>,
    queue: &mut Vec<Command>,
) {
    ui.menu_button(title, |ui| {
        for record in records {
            if ui.button(format!("Of {record}…")).clicked() {
                queue.push(Command::Choose(Purpose::Observed(record.into())));
            }
        }
    });
}

/// The tables of observed series, and their score.
pub fn series(ui: &mut Ui, keys: &mut ExtraKeys, records: &[&str], queue: &mut Vec<Command>) {
    let mut kept: Vec<_> = keys.all("observed").into_iter().map(String::from).collect();
    let count = kept.len();
    kept.retain(|text| {
        let whole = SeriesRequest { record: String::new(), file: text.into() };
        let SeriesRequest { record, file } = text.parse().unwrap_or(whole);
        ui.horizontal(|ui| {
            ui.monospace(record);
            !removable(ui, &file)
        })
        .inner
    });
    if kept.is_empty() && count > 0 {
        keys.set("score", None);
    }
    ui.horizontal(|ui| {
        if !records.is_empty() {
            choose_record(ui, "Observed series", records.iter().copied(), queue);
        }
        if !kept.is_empty() {
            let chosen = keys.get("score").unwrap_or("nse").to_lowercase();
            for score in ["nse", "kge", "rmse"] {
                if ui.selectable_label(chosen == score, score).clicked() {
                    keys.set("score", [score.into()]);
                }
            }
        }
    });
    if kept.len() < count {
        keys.set("observed", kept);
    }
}
