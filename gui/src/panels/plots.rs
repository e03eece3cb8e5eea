//! Under the map: records, the probed cell, a histogram, and what the run has said.

use std::ops::RangeInclusive;

use camelot_rasters::round_up;
use camelot_run::words::number;
use camelot_runtime::files::Layer;
use eframe::egui::{self, RichText, ScrollArea, TextStyle, Ui};
use egui_plot::{AxisHints, Bar, BarChart, GridInput, GridMark, Line, Plot};

use crate::command::Command;
use crate::engine::{Order, Status, Tone};
use crate::session::Session;
use crate::theme::{ink, rgb};
use crate::view::View;

const BINS: usize = 48;
const MOST_PLOTS: usize = 4;

#[derive(Default)]
pub struct State {
    pub tab: Tab,
    /// Of the series that is drawn first.
    first: usize,
    counts_zeros: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tab {
    /// Records if the model has any, and otherwise the histogram.
    #[default]
    Unchosen,
    Records,
    Probe,
    Histogram,
    Messages,
}

pub fn show(ui: &mut Ui, session: &mut Session, queue: &mut Vec<Command>) {
    let Session { plots: state, status, view, lines, .. } = session;
    if let Some(status) = status.as_ref().filter(|_| state.tab == Tab::Unchosen) {
        state.tab = if status.records.is_empty() { Tab::Histogram } else { Tab::Records };
    }
    ui.add_space(4.0);
    ui.horizontal_wrapped(|ui| {
        let messages = if lines.is_empty() {
            "Messages".into()
        } else {
            format!("Messages ({})", lines.len())
        };
        for (tab, name) in [
            (Tab::Records, "Records"),
            (Tab::Probe, "Probed cell"),
            (Tab::Histogram, "Histogram"),
            (Tab::Messages, &*messages),
        ] {
            ui.selectable_value(&mut state.tab, tab, name);
        }
        ui.add_space(12.0);
        match (state.tab, status.as_ref()) {
            (Tab::Histogram, _) => drop(ui.checkbox(&mut state.counts_zeros, "Count zeros")),
            (Tab::Records, Some(status))
                if status.records.len() > MOST_PLOTS && ui.button("Other series").clicked() =>
            {
                state.first = (state.first + MOST_PLOTS) % status.records.len()
            }
            (Tab::Probe, Some(Status { probed: Some(cell), ground, .. })) => {
                let place: Vec<_> =
                    cell[..ground.model.dimension].iter().map(|at| (at + 1).to_string()).collect();
                ui.weak(format!("at {}", place.join(", ")));
                queue.extend(
                    ui.small_button("Stop probing")
                        .clicked()
                        .then_some(Command::Order(Order::Probe(None))),
                );
            }
            _ => {}
        }
    });
    match (state.tab, status.as_ref()) {
        (Tab::Messages, _) => {
            let height = ui.text_style_height(&TextStyle::Monospace);
            ScrollArea::both().auto_shrink(false).stick_to_bottom(true).show_rows(
                ui,
                height,
                lines.len(),
                |ui, rows| {
                    for (tone, text) in lines.range(rows) {
                        let colour =
                            [ui.visuals().text_color(), ink(ui, 0), ui.visuals().error_fg_color]
                                [*tone as usize];
                        let text = if *tone == Tone::Printed {
                            text.clone()
                        } else {
                            text.replace('\n', " ")
                        };
                        ui.add(
                            egui::Label::new(RichText::new(text).monospace().color(colour))
                                .extend(),
                        );
                    }
                },
            );
        }
        (Tab::Records, Some(status)) => {
            let all =
                status.ground.model.series.iter().cloned().zip(status.records.iter().cloned());
            curves(
                ui,
                all.skip(state.first).collect(),
                "Steering can draw here, with record(\"name\", value).",
            )
        }
        (Tab::Probe, Some(status)) => {
            curves(ui, probed(status, view), "Choose Probe above the map, and click a cell.")
        }
        (Tab::Histogram, Some(_)) => histograms(ui, view, state.counts_zeros),
        _ => {}
    }
    ui.take_available_space();
}

fn probed(status: &Status, view: &View) -> Vec<(String, Vec<[f64; 2]>)> {
    let layers = view
        .panes
        .iter()
        .filter(|_| status.probed.is_some())
        .flat_map(|pane| Layer::single(&status.ground.model, &pane.layer));
    let curves = layers.map(|layer| {
        let points = status.trace.iter().filter_map(|(step, values)| {
            Some([f64::from(*step), *values.get(layer.fields.start)?])
        });
        (layer.name, points.filter(|point| point[1].is_finite()).collect())
    });
    curves.collect()
}

pub fn plot(ui: &Ui, id: (&str, usize)) -> Plot<'static> {
    let label = |mark: GridMark, _: &RangeInclusive<f64>| number(mark.value + 0.0);
    let values = AxisHints::new_y().formatter(label).label_spacing(11.0..=12.0).min_thickness(34.0);
    Plot::new(id)
        .allow_scroll(false)
        .min_size(egui::vec2(40.0, 20.0))
        .custom_x_axes(vec![AxisHints::new_x().formatter(label).label_spacing(24.0..=25.0)])
        .custom_y_axes(vec![values])
        .grid_spacing(10.0..=200.0)
        .x_grid_spacer(|axis| round_marks(axis, 7.0))
        .y_grid_spacer(|axis| round_marks(axis, 3.5))
        .grid_color(ui.visuals().weak_text_color().gamma_multiply(0.4))
}

/// Powers of ten alone would often leave so small a plot with one label.
fn round_marks(axis: GridInput, most: f64) -> Vec<GridMark> {
    let (low, high) = axis.bounds;
    let step_size = round_up((high - low) / most);
    let values = (0..10).map(|index| ((low / step_size).ceil() + f64::from(index)) * step_size);
    values.filter(|&value| value <= high).map(|value| GridMark { value, step_size }).collect()
}

fn curves(ui: &mut Ui, mut curves: Vec<(String, Vec<[f64; 2]>)>, advice: &str) {
    curves.truncate(MOST_PLOTS);
    if curves.is_empty() {
        return drop(ui.weak(advice));
    }
    ui.columns(curves.len(), |columns| {
        for (index, (ui, (name, points))) in columns.iter_mut().zip(curves).enumerate() {
            let title =
                points.last().map_or(name.clone(), |last| format!("{name}: {}", number(last[1])));
            ui.label(RichText::new(title).small().color(ink(ui, index)));
            // A level line would get an axis as tall as the steps are many.
            let level = points
                .first()
                .map(|first| first[1])
                .filter(|&it| points.iter().all(|point| point[1] == it));
            let ends = level.into_iter().flat_map(|it| [it - 1.0, it + 1.0]);
            let plot = ends.fold(plot(ui, (&name, index)), Plot::include_y);
            let line = Line::new(&name, points).color(ink(ui, index)).width(1.6_f32);
            plot.show(ui, |plot| plot.line(line))
                .response
                .accessible_name(format!("Plot of {name}"));
        }
    });
}

fn histograms(ui: &mut Ui, view: &View, counts_zeros: bool) {
    let Some(frame) = view.frame.as_ref().filter(|_| !view.pictures.is_empty()) else { return };
    ui.columns(view.pictures.len().min(MOST_PLOTS), |columns| {
        for (index, (ui, picture)) in columns.iter_mut().zip(&view.pictures).enumerate() {
            let (Some(name), Some(values)) =
                (frame.sight.layers.get(index), frame.detail.layers.get(index))
            else {
                continue;
            };
            let [low, high] = picture.scale.range();
            let (first, width, bins) = match picture.scale.classes() {
                Some(classes) => (low - 0.5, 1.0, classes as usize),
                None => (low, (high - low) / BINS as f64, BINS),
            };
            // A sample is enough for the shape, and an odd stride keeps off the columns.
            let stride = (values.len() / 50_000) | 1;
            let cells = (stride * frame.detail.axes[0].step * frame.detail.axes[1].step) as f64;
            let mut counts = vec![0.0; bins];
            for value in values
                .iter()
                .step_by(stride)
                .filter(|&&it| !it.is_nan() && (counts_zeros || it != 0.0))
            {
                counts[(((value - first) / width) as usize).min(bins - 1)] += cells;
            }
            let bars = counts.into_iter().enumerate().map(|(bin, count)| {
                let middle = first + (bin as f64 + 0.5) * width;
                let outline = egui::Stroke::new(0.5, ui.visuals().weak_text_color());
                Bar::new(middle, count)
                    .width(0.92 * width)
                    .fill(rgb(picture.scale.colour(middle)))
                    .stroke(outline)
            });
            let chart = BarChart::new(name, bars.collect());
            ui.label(RichText::new(format!("cells in view, by {name}")).small());
            plot(ui, ("histogram", index))
                .show(ui, |plot| plot.bar_chart(chart))
                .response
                .accessible_name(format!("Histogram of {name}"));
        }
    });
}
