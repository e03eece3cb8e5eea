//! Under the map: records, the probed cell, a histogram, and what the run has said.

use std::ops::RangeInclusive;

use camelot_rasters::round_up;
use camelot_run::words::{count, number};
use eframe::egui::{self, RichText, ScrollArea, TextStyle, Ui};
use egui_plot::{AxisHints, Bar, BarChart, GridInput, GridMark, Line, Plot};

use super::overlays::span;
use crate::command::Command;
use crate::engine::{Curve, MOST_LINES, MessageKind, Request, Status};
use crate::session::Session;
use crate::session::panel_state::PlotTab;
use crate::theme::{accent, rgb};
use crate::view::View;

const MOST_PLOTS: usize = 4;

pub fn show(ui: &mut Ui, session: &mut Session, queue: &mut Vec<Command>) {
    let Session { plots: state, status, view, messages, .. } = session;
    let lines = &messages.lines;
    if let Some(status) = status
        && state.tab == PlotTab::Unchosen
    {
        state.tab = if status.records.is_empty() { PlotTab::Histogram } else { PlotTab::Records };
    }
    ui.add_space(4.0);
    ui.horizontal_wrapped(|ui| {
        let messages = match lines.len() {
            0 => "Messages".into(),
            MOST_LINES => format!("Messages (last {MOST_LINES})"),
            length => format!("Messages ({length})"),
        };
        for (tab, name) in [
            (PlotTab::Records, "Records"),
            (PlotTab::Probe, "Probed cell"),
            (PlotTab::Histogram, "Histogram"),
            (PlotTab::Messages, &*messages),
        ] {
            ui.selectable_value(&mut state.tab, tab, name);
        }
        ui.add_space(12.0);
        match (state.tab, status.as_ref()) {
            (PlotTab::Histogram, _) => drop(ui.checkbox(&mut state.counts_zeros, "Count zeros")),
            (PlotTab::Records, Some(status))
                if status.records.len() > MOST_PLOTS && ui.button("Other series").clicked() =>
            {
                state.first = (state.first + MOST_PLOTS) % status.records.len()
            }
            (PlotTab::Probe, Some(Status { probed: Some(cell), grid, .. })) => {
                let place: Vec<_> =
                    cell[..grid.model.dimension].iter().map(|at| (at + 1).to_string()).collect();
                ui.weak(format!("at {}", place.join(", ")));
                queue.extend(
                    ui.small_button("Stop probing")
                        .clicked()
                        .then_some(Command::Request(Request::Probe(None))),
                );
            }
            _ => {}
        }
    });
    match (state.tab, status.as_ref()) {
        (PlotTab::Messages, _) => {
            let height = ui.text_style_height(&TextStyle::Monospace);
            ScrollArea::both().auto_shrink(false).stick_to_bottom(true).show_rows(
                ui,
                height,
                lines.len(),
                |ui, rows| {
                    for (tone, text) in lines.range(rows) {
                        let colour = match tone {
                            MessageKind::Printed(_) => ui.visuals().text_color(),
                            MessageKind::Done | MessageKind::Note => accent(ui, 0),
                            MessageKind::Warning => ui.visuals().warn_fg_color,
                            MessageKind::Error => ui.visuals().error_fg_color,
                        };
                        let text = text.replace('\n', " ");
                        ui.add(
                            egui::Label::new(RichText::new(text).monospace().color(colour))
                                .extend(),
                        );
                    }
                },
            );
        }
        (PlotTab::Records, Some(status)) => curves(
            ui,
            status.records.iter().skip(state.first).collect(),
            "Steering can draw here, with record(\"name\", value).",
        ),
        (PlotTab::Probe, Some(status)) => {
            curves(ui, probed(status, view), "Choose Probe above the map, and click a cell.")
        }
        (PlotTab::Histogram, Some(_)) => histograms(ui, view, state.counts_zeros),
        _ => {}
    }
    ui.take_available_space();
}

fn probed<'a>(status: &'a Status, view: &View) -> Vec<&'a Curve> {
    let trace = |name: &String| status.traces.iter().find(|trace| trace.name == *name);
    view.panes.iter().filter_map(|pane| trace(&pane.layer)).collect()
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

fn curves(ui: &mut Ui, mut curves: Vec<&Curve>, advice: &str) {
    curves.truncate(MOST_PLOTS);
    if curves.is_empty() {
        return drop(ui.weak(advice));
    }
    ui.columns(curves.len(), |columns| {
        for (index, (ui, curve)) in columns.iter_mut().zip(curves).enumerate() {
            let Curve { name, points, latest } = curve;
            let mut title = latest.map_or(name.clone(), |it| format!("{name}: {}", number(it)));
            let values = points.iter().map(|point| point[1]);
            let extremes = values.clone().reduce(f64::min).zip(values.reduce(f64::max));
            if let Some((min, max)) = extremes {
                title += &format!("  (min {}, max {})", number(min), number(max));
            }
            ui.label(RichText::new(title).small().color(accent(ui, index)));
            // A level line would get an axis as tall as the steps are many.
            let level = extremes.filter(|(min, max)| min == max);
            let ends = level.into_iter().flat_map(|(it, _)| [it - 1.0, it + 1.0]);
            let plot = ends.fold(plot(ui, (name, index)), Plot::include_y);
            let line = Line::new(name, points.clone()).color(accent(ui, index)).width(1.6_f32);
            plot.show(ui, |plot| plot.line(line))
                .response
                .accessible_name(format!("Plot of {name}"));
        }
    });
}

fn histograms(ui: &mut Ui, view: &View, counts_zeros: bool) {
    let Some(frame) = &view.frame else { return };
    if view.pictures.is_empty() {
        return;
    }
    ui.columns(view.pictures.len().min(MOST_PLOTS), |columns| {
        for (index, (ui, picture)) in columns.iter_mut().zip(&view.pictures).enumerate() {
            let histogram = frame.figures.get(index).and_then(|it| it.histogram.as_ref());
            let (Some(name), Some((bins, measured))) =
                (frame.viewport.layers.get(index), histogram)
            else {
                continue;
            };
            let mut counts = measured.distribution.counts.clone();
            if counts_zeros {
                counts[bins.index(0.0)] += measured.distribution.zeros;
            }
            let total: u64 = counts.iter().sum();
            let bars = counts.into_iter().enumerate().map(|(bin, count)| {
                let middle = bins.start + (bin as f64 + 0.5) * bins.width;
                let outline = egui::Stroke::new(0.5, ui.visuals().weak_text_color());
                Bar::new(middle, (count as f64 * measured.weight).round())
                    .width(0.92 * bins.width)
                    .fill(rgb(picture.scale.colour(middle)))
                    .stroke(outline)
            });
            let chart = BarChart::new(name, bars.collect());
            let about = if measured.is_exact { "" } else { "about " };
            let cells = count((total as f64 * measured.weight).round() as usize, "cell");
            let which = if counts_zeros { "" } else { " other than 0" };
            let title = format!("{name} in view, {}: {about}{cells}{which}", span(measured));
            ui.label(RichText::new(title).small());
            plot(ui, ("histogram", index))
                .show(ui, |plot| plot.bar_chart(chart))
                .response
                .accessible_name(format!("Histogram of {name}"));
        }
    });
}
