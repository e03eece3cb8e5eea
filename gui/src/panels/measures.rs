//! What is measured on the map: the profile, the totals and the histogram.

use camelot_run::words::{count, number};
use eframe::egui::{self, Grid, Role, ScrollArea, Ui, WidgetInfo};
use egui_plot::{Bar, BarChart, FilledArea, Line, PlotUi};

use super::charts::{MOST_PLOTS, plot, title};
use crate::engine::{Frame, Profile, Totals};
use crate::grid::GridInfo;
use crate::scene::{Pictures, span};
use crate::theme::{accent, rgb};

/// With `is_in_ground`, the first pane's values are a part of the terrain, and do not lie on it.
pub fn profile(ui: &mut Ui, frame: &Frame, grid: &GridInfo, is_in_ground: bool) {
    let Some(Profile { points, values, heights, is_exact }) =
        frame.profile.as_ref().filter(|profile| !profile.points.is_empty())
    else {
        return drop(
            ui.weak("Choose Line above the map. Then drag on the map, or click each corner."),
        );
    };
    let distances: Vec<_> = points.iter().map(|point| point.distance).collect();
    let (unit, panes) = (if grid.has_metres { "m" } else { "" }, &frame.viewport.panes);
    let terrain =
        frame.viewport.terrain.as_ref().filter(|&name| {
            !heights.is_empty() && panes.first().is_some_and(|it| it.layer != *name)
        });
    let sampled = if *is_exact { "" } else { ", sampled" };
    ui.columns((panes.len() + terrain.iter().len()).min(MOST_PLOTS), |columns| {
        let mut columns = columns.iter_mut();
        if let Some((terrain, ui)) = terrain.and_then(|name| Some((name, columns.next()?))) {
            let (flow, sign) = (&panes[0].title, if is_in_ground { -1.0 } else { 1.0 });
            let other: Vec<_> = heights.iter().zip(&values[0]).map(|(z, h)| z + sign * h).collect();
            let (ink, colour) = (ui.visuals().text_color(), accent(ui, 0));
            let place = if is_in_ground { "within" } else { "on" };
            title(ui, format!("{flow} {place} {terrain}, from A to B{sampled}"), ink);
            let shown = plot(ui, ("section", 0), unit).show(ui, |plot| {
                for kept in stretches(plot, (&distances, &other)) {
                    let [xs, one, other] = [&distances, heights, &other]
                        .map(|all| kept.iter().map(|&at| all[at]).collect::<Vec<_>>());
                    plot.add(
                        FilledArea::new(flow, &xs, &one, &other)
                            .fill_color(colour.gamma_multiply(0.6)),
                    );
                }
                draw(plot, flow, (&distances, &other), colour);
                draw(plot, terrain, (&distances, heights), ink);
            });
            shown.response.accessible_name(format!("Section of {terrain} and {flow}"));
        }
        for (index, (ui, (subject, values))) in columns.zip(panes.iter().zip(values)).enumerate() {
            let (name, colour) = (&subject.title, accent(ui, index));
            let highest = values.iter().copied().fold(f64::NAN, f64::max);
            title(ui, format!("{name} from A to B, up to {}{sampled}", number(highest)), colour);
            let shown = plot(ui, ("profile", index), unit)
                .show(ui, |plot| draw(plot, name, (&distances, values), colour));
            shown.response.accessible_name(format!("Profile of {name}"));
        }
    });
}

/// The line breaks where it leaves the domain.
fn draw(plot: &mut PlotUi, name: &str, (xs, ys): (&[f64], &[f64]), colour: egui::Color32) {
    for kept in stretches(plot, (xs, ys)) {
        let points: Vec<_> = kept.into_iter().map(|at| [xs[at], ys[at]]).collect();
        plot.line(Line::new(name, points).color(colour).width(1.3_f32));
    }
}

/// For each run of finite values, the indices of its ends, and of the extremes in each few pixels.
fn stretches(plot: &PlotUi, (xs, ys): (&[f64], &[f64])) -> Vec<Vec<usize>> {
    const PIXELS: f64 = 3.0;
    let width = plot.transform().dpos_dvalue_x().abs() * (xs[xs.len() - 1] - xs[0]);
    let group = ((PIXELS * xs.len() as f64 / width) as usize).max(1);
    let indices: Vec<_> = (0..ys.len()).collect();
    let runs = indices.chunk_by(|&a, &b| ys[a].is_finite() == ys[b].is_finite());
    let thinned = runs.filter(|run| ys[run[0]].is_finite()).map(|run| {
        let by_value = |a: &&usize, b: &&usize| ys[**a].total_cmp(&ys[**b]);
        let extremes = run
            .chunks(group)
            .flat_map(|it| [it.iter().min_by(by_value), it.iter().max_by(by_value)]);
        let mut kept: Vec<_> =
            extremes.chain([run.first(), run.last()]).flatten().copied().collect();
        kept.sort_unstable();
        kept.dedup();
        kept
    });
    thinned.collect()
}

pub fn totals(ui: &mut Ui, frame: &Frame, grid: &GridInfo) {
    ScrollArea::both().auto_shrink(false).show(ui, |ui| {
        Grid::new("totals").spacing([22.0, 2.0]).show(ui, |ui| {
            ui.weak(if frame.viewport.region.is_empty() { "On the map" } else { "In the region" });
            for heading in Totals::HEADINGS {
                let unit = match heading {
                    "volume" if grid.has_metres => " (× m²)",
                    "area" if grid.has_metres => " (m²)",
                    _ => "",
                };
                ui.weak(format!("{heading}{unit}"));
            }
            ui.end_row();
            for (subject, totals) in frame.viewport.panes.iter().zip(&frame.totals) {
                let above = subject.threshold.map(|level| format!(" > {}", number(level)));
                ui.label(format!("{}{}", subject.title, above.unwrap_or_default()));
                let about = if totals.is_exact { "" } else { "≈ " };
                for (heading, value) in Totals::HEADINGS.into_iter().zip(totals.numbers()) {
                    let text = value.map(|it| format!("{about}{}", number(it))).unwrap_or_default();
                    let name = format!("{heading} of {}: {text}", subject.title);
                    ui.monospace(text).widget_info(|| WidgetInfo::labeled(Role::Cell, true, &name));
                }
                ui.end_row();
            }
        });
    });
}

pub fn histograms(ui: &mut Ui, pictures: &Pictures, counts_zeros: bool) {
    let Some(frame) = &pictures.frame else { return };
    if pictures.panes.is_empty() {
        return;
    }
    ui.columns(pictures.panes.len().min(MOST_PLOTS), |columns| {
        for (index, (ui, picture)) in columns.iter_mut().zip(&pictures.panes).enumerate() {
            let histogram = frame.figures.get(index).and_then(|it| it.histogram.as_ref());
            let (Some(name), Some((bins, measured))) =
                (frame.viewport.panes.get(index).map(|it| &it.title), histogram)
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
            let text = format!("{name} in view, {}: {about}{cells}{which}", span(measured));
            title(ui, text, ui.visuals().text_color());
            plot(ui, ("histogram", index), "")
                .show(ui, |plot| plot.bar_chart(chart))
                .response
                .accessible_name(format!("Histogram of {name}"));
        }
    });
}
