//! Series against time: records, gauges beside their observations, and the probed cell.

use camelot_run::words::number;
use eframe::egui::Ui;
use egui_plot::{HoverPosition, Line, Plot, Points};

use super::charts::{MOST_PLOTS, plot, title};
use crate::engine::{Curve, Status};
use crate::theme::accent;

/// What the curves are drawn against.
fn axis_name(status: &Status) -> &str {
    match status.calendar.clock.unit {
        _ if !status.has_times() => "steps",
        Some(unit) => unit.name(),
        None => status.calendar.clock.name(),
    }
}

/// `advice` takes the place of the plots if there is none.
pub fn show(ui: &mut Ui, status: &Status, curves: &[&Curve], advice: &str) {
    if curves.is_empty() {
        return drop(ui.weak(advice));
    }
    let unit =
        status.calendar.clock.unit.filter(|_| status.has_times()).map_or("", |it| it.symbol());
    let label = |hovered: &HoverPosition| {
        let (HoverPosition::NearDataPoint { position, .. } | HoverPosition::Elsewhere { position }) =
            hovered;
        let time = match status.has_times() {
            true => status.calendar.show(position.x),
            false => format!("step {:.0}", position.x),
        };
        Some(format!("{time}\n{}", number(position.y)))
    };
    ui.columns(curves.len().min(MOST_PLOTS), |columns| {
        for (index, (ui, curve)) in columns.iter_mut().zip(curves).enumerate() {
            let Curve { name, points, latest, observed, score, .. } = curve;
            let mut text = latest.map_or(name.clone(), |it| format!("{name}: {}", number(it)));
            if let Some((kind, score)) = score {
                text += &format!(", {kind} {score:.3}");
            }
            if status.has_times() && unit.is_empty() {
                text += &format!(", against {}", axis_name(status));
            }
            let values = points.iter().map(|point| point[1]);
            let extremes = values.clone().reduce(f64::min).zip(values.reduce(f64::max));
            if let Some((min, max)) = extremes {
                text += &format!("  (min {}, max {})", number(min), number(max));
            }
            title(ui, text, accent(ui, index));
            if points.is_empty() && observed.is_empty() {
                continue;
            }
            // A level line would get an axis as tall as the steps are many.
            let level = extremes.filter(|(min, max)| min == max && observed.is_empty());
            let ends = level.into_iter().flat_map(|(it, _)| [it - 1.0, it + 1.0]);
            let plot = ends.fold(plot(ui, (name, index), unit), Plot::include_y);
            let line = Line::new(name, points.clone()).color(accent(ui, index)).width(1.6_f32);
            let dots = Points::new("observed", observed.clone()).color(ui.visuals().text_color());
            let shown = plot.label_formatter(label).show(ui, |plot| {
                plot.points(dots.radius(2.0_f32));
                plot.line(line);
            });
            let span = points.first().zip(points.last()).map(|(first, last)| {
                format!(", from {} to {} {}", number(first[0]), number(last[0]), axis_name(status))
            });
            shown.response.accessible_name(format!("Plot of {name}{}", span.unwrap_or_default()));
        }
    });
}
