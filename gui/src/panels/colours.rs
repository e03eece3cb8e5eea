//! How values become colours, in a pane or an overlay.

use camelot_rasters::ColourMap;
use eframe::egui::containers::menu::{MenuButton, MenuConfig};
use eframe::egui::{PopupCloseBehavior, Ui};

use super::forms::number_field;
use crate::view::Pane;

/// A menu of the colour maps and the range. `shown` is the range that is in use.
pub fn menu(
    ui: &mut Ui,
    (colours, range): (&mut ColourMap, &mut Option<[f64; 2]>),
    shown: Option<[f64; 2]>,
    more: impl FnOnce(&mut Ui),
) {
    let stays_open = MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
    MenuButton::new("Colours").config(stays_open).ui(ui, |ui| {
        for map in ColourMap::ALL {
            ui.selectable_value(colours, map, map.to_string());
        }
        ui.separator();
        let (mut is_fixed, mut ends) = (range.is_some(), range.or(shown).unwrap_or([0.0, 1.0]));
        ui.checkbox(&mut is_fixed, "Fixed range");
        let speed = (ends[1] - ends[0]).abs().max(1e-9) / 200.0;
        ui.horizontal(|ui| {
            for (end, name) in ends.iter_mut().zip(["Lowest", "Highest"]) {
                ui.add_enabled(is_fixed, number_field(end).speed(speed)).accessible_name(name);
            }
        });
        *range =
            is_fixed.then_some([ends[0], if ends[1] > ends[0] { ends[1] } else { ends[0] + 1.0 }]);
        more(ui);
    });
}

pub fn of_pane(ui: &mut Ui, pane: &mut Pane, shown: Option<[f64; 2]>) {
    let (mut colours, mut range) = (pane.colours, pane.range);
    menu(ui, (&mut colours, &mut range), shown, |ui| threshold_and_scale(ui, pane, shown));
    (pane.colours, pane.range) = (colours, range);
}

pub fn threshold_and_scale(ui: &mut Ui, pane: &mut Pane, shown: Option<[f64; 2]>) {
    ui.horizontal(|ui| {
        let largest = shown.map_or(0.0, |[low, high]| high.max(-low));
        let usual = if largest > 0.0 { camelot_rasters::round_up(largest / 200.0) } else { 0.01 };
        let (mut is_given, mut level) = (pane.threshold.is_some(), pane.threshold.unwrap_or(usual));
        ui.checkbox(&mut is_given, "Threshold").on_hover_text("Draw and count only larger values");
        let field = number_field(&mut level).range(0.0..=f64::MAX);
        ui.add_enabled(is_given, field).accessible_name("Threshold value");
        pane.threshold = is_given.then_some(level);
        if pane.baseline.is_none() {
            ui.checkbox(&mut pane.is_logarithmic, "Log scale");
        }
    });
}
