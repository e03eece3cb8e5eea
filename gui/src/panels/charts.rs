//! What all plots have in common.

use std::ops::RangeInclusive;

use camelot_rasters::round_up;
use camelot_run::words::number;
use eframe::egui::{self, Color32, Label, RichText, Ui};
use egui_plot::{AxisHints, GridInput, GridMark, Plot};

/// So many stand side by side.
pub const MOST_PLOTS: usize = 4;

/// `unit` is that of the numbers along the bottom.
pub fn plot<'a>(ui: &Ui, id: (&str, usize), unit: &'static str) -> Plot<'a> {
    let label = |mark: GridMark, _: &RangeInclusive<f64>| number(mark.value + 0.0);
    let with_unit =
        move |mark, range: &RangeInclusive<f64>| format!("{} {unit}", label(mark, range));
    let values = AxisHints::new_y().formatter(label).label_spacing(11.0..=12.0).min_thickness(34.0);
    let across = (ui.available_width() / 75.0).clamp(2.5, 8.0);
    Plot::new(id)
        .allow_scroll(false)
        .min_size(egui::vec2(40.0, 20.0))
        .custom_x_axes(vec![AxisHints::new_x().formatter(with_unit).label_spacing(24.0..=25.0)])
        .custom_y_axes(vec![values])
        .grid_spacing(10.0..=200.0)
        .x_grid_spacer(move |axis| round_marks(axis, across.into()))
        .y_grid_spacer(|axis| round_marks(axis, 5.0))
        .grid_color(ui.visuals().weak_text_color().gamma_multiply(0.4))
}

/// One line above a plot. The pointer shows what is cut off.
pub fn title(ui: &mut Ui, text: impl Into<String>, colour: Color32) {
    ui.add(Label::new(RichText::new(text).small().color(colour)).truncate());
}

/// Powers of ten alone would often leave so small a plot with one label.
fn round_marks(axis: GridInput, most: f64) -> Vec<GridMark> {
    let (low, high) = axis.bounds;
    let step_size = round_up((high - low) / most);
    let values = (0..10).map(|index| ((low / step_size).ceil() + f64::from(index)) * step_size);
    values.filter(|&value| value <= high).map(|value| GridMark { value, step_size }).collect()
}
