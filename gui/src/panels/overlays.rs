//! What is drawn on and beside a pane: the legend, cells' numbers, blocks and the probe.

use camelot_rasters::{NAN_COLOUR, Scale};
use camelot_run::words::number;
use eframe::egui::{
    Align2, Color32, FontId, Painter, Rect, Role, Sense, Stroke, StrokeKind, Ui, WidgetInfo, pos2,
    vec2,
};

use crate::camera::Projection;
use crate::engine::{Frame, Measurement, Status, Viewport};
use crate::theme::{accent, rgb};
use crate::view::View;

/// Cells get outlines from so many points wide, and numbers from so many.
const OUTLINED: f64 = 14.0;
const NUMBERED: f64 = 38.0;

pub fn legend(
    ui: &Ui,
    area: Rect,
    (pane, name): (usize, &str),
    scale: &Scale,
    range: &Measurement,
) {
    let (painter, height) = (ui.painter_at(area), (area.height() - 64.0).min(300.0).round());
    let write = |at, text: &str, colour| {
        painter.text(at, Align2::LEFT_CENTER, text, FontId::proportional(11.0), colour);
    };
    let bar = Rect::from_min_size(
        pos2(area.left() + 4.0, (area.center().y - height / 2.0).round()),
        vec2(12.0, height),
    );
    let mut mesh = eframe::egui::Mesh::default();
    for row in 0..height.max(0.0) as usize {
        let top = bar.bottom() - row as f32 - 1.0;
        let colour = scale.bar_colour((row as f64 + 0.5) / f64::from(height));
        mesh.add_colored_rect(Rect::from_x_y_ranges(bar.x_range(), top..=top + 1.0), rgb(colour));
    }
    painter.add(mesh);
    painter.rect_stroke(bar, 0, ui.visuals().window_stroke, StrokeKind::Outside);
    for (fraction, label) in scale.ticks() {
        let at = pos2(bar.right() + 5.0, bar.bottom() - fraction as f32 * height);
        write(at, &label, ui.visuals().text_color());
    }
    if !range.is_exact {
        write(bar.left_top() - vec2(0.0, 18.0), "sampled", ui.visuals().weak_text_color());
    }
    if range.distribution.nans > 0 {
        let key = Rect::from_min_size(bar.left_bottom() + vec2(0.0, 14.0), vec2(12.0, 12.0));
        painter.rect_filled(key, 0, rgb(NAN_COLOUR));
        write(key.right_center() + vec2(5.0, 0.0), "NaN", ui.visuals().text_color());
    }
    let text = format!("{name} is {}", span(range));
    let response = ui.interact(area, ui.scope_id().with(("legend", pane)), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, format!("Legend: {text}")));
    response.on_hover_text(text);
}

/// The extremes in words, which say whether they are those of a sample.
pub fn span(Measurement { distribution, is_exact, .. }: &Measurement) -> String {
    let [min, max] = [distribution.min, distribution.max].map(number);
    let span = if distribution.finite == 0 {
        "nowhere finite".into()
    } else {
        format!("from {min} to {max}")
    };
    if *is_exact { span } else { span + " in a sample" }
}

pub fn cells(
    painter: &Painter,
    projection: &Projection,
    frame: &Frame,
    (layer, scale): (usize, &Scale),
) {
    let sampled = &frame.detail.layers[layer];
    let ([xs, ys], size) = (sampled.axes, projection.scale[0].min(projection.scale[1]));
    if size < OUTLINED || xs.step > 1 || ys.step > 1 || xs.count * ys.count > 40_000 {
        return;
    }
    let whole = projection.area(
        [xs.first as i32, ys.first as i32],
        [(xs.first + xs.count - 1) as i32, (ys.first + ys.count - 1) as i32],
    );
    let line = Stroke::new(1.0, Color32::from_rgba_unmultiplied(128, 128, 128, 60));
    let cells = || ys.coordinates().flat_map(|y| xs.coordinates().map(move |x| [x, y]));
    if projection.is_hexagonal {
        // The other three sides are those of the neighbours.
        cells().for_each(|cell| _ = painter.line(projection.corners(cell)[..4].into(), line));
    } else {
        for x in xs.coordinates() {
            painter.vline(projection.screen([x as f64, 0.0]).x, whole.y_range(), line);
        }
        for y in ys.coordinates() {
            painter.hline(whole.x_range(), projection.screen([0.0, y as f64]).y, line);
        }
    }
    let digits = if size > 80.0 { 5 } else { 2 };
    if size < NUMBERED {
        return;
    }
    for (index, cell) in cells().enumerate() {
        let Some(value) = sampled.value(index) else { continue };
        let [red, green, blue] = scale.colour(value).map(f32::from);
        let is_bare = value == 0.0 && !frame.detail.heights.is_empty();
        let colour = if is_bare || 0.3 * red + 0.6 * green + 0.1 * blue > 135.0 {
            Color32::BLACK
        } else {
            Color32::WHITE
        };
        let rounded = if value.fract() == 0.0 {
            value
        } else {
            format!("{value:.digits$e}").parse().unwrap_or(value)
        };
        let text = number(rounded);
        let font = FontId::proportional((1.6 * size as f32 / text.len() as f32).min(13.0).floor());
        painter.text(projection.centre(cell), Align2::CENTER_CENTER, text, font, colour);
    }
}

/// The blocks, the probed cell, and in one dimension the steps of the rows.
pub fn marks(ui: &Ui, painter: &Painter, projection: &Projection, view: &View, status: &Status) {
    let (dimension, axes) = (status.grid.model.dimension, Viewport::axes_of(view.plane));
    let whole = projection.area([0, 0], projection.extent.map(|cells| cells as i32 - 1));
    let tag = |corner, align, text: String, colour: Color32| {
        let galley = painter.layout_no_wrap(text, FontId::proportional(11.5), colour);
        let area = Align2::anchor_size(align, corner, galley.size() + vec2(8.0, 2.0));
        painter.rect_filled(area, 2, ui.visuals().panel_fill.gamma_multiply(0.9));
        painter.galley(area.min + vec2(4.0, 1.0), galley, colour);
    };
    let shown = status.blocks.iter().enumerate().filter(|(_, block)| {
        let is_in_plane = block.cells[view.plane.axis].contains(&view.plane.index);
        view.shows_blocks && status.blocks.len() > 1 && is_in_plane
    });
    for (place, camelot_run::Block { node: name, cells }) in shown {
        let mut from = axes.map(|axis| cells[axis].start as i32);
        let mut to = axes.map(|axis| cells[axis].end as i32 - 1);
        if dimension == 1 {
            (from[1], to[1]) = (0, projection.extent[1] as i32 - 1);
        }
        let listed = status
            .event_log
            .checks
            .last()
            .and_then(|check| check.nodes.iter().position(|node| node.name == *name));
        let (area, colour) = (
            projection.area(from, to).intersect(projection.pane.expand(4.0)),
            accent(ui, listed.unwrap_or(place)),
        );
        if area.is_positive() {
            painter.rect_stroke(area, 0, Stroke::new(2.0, colour), StrokeKind::Inside);
            tag(area.min + vec2(6.0, 6.0), Align2::LEFT_TOP, format!("node {name}"), colour);
        }
    }
    if let Some(cell) = status.probed.filter(|cell| cell[view.plane.axis] == view.plane.index) {
        let centre = projection.screen(axes.map(|axis| cell[axis] as f64 + 0.5));
        for (width, colour) in [(3.5, Color32::BLACK), (1.5, Color32::WHITE)] {
            painter.circle_stroke(
                centre,
                (projection.scale[0] as f32 * 0.6).max(6.0),
                Stroke::new(width, colour),
            );
        }
    }
    let steps = view.frame.iter().flat_map(|frame| frame.row_steps.iter().enumerate());
    for (row, step) in steps.step_by((70.0 / projection.scale[1]).ceil().max(1.0) as usize) {
        let corner = pos2(
            whole.left().max(projection.pane.left()) + 2.0,
            projection.screen([0.0, row as f64]).y + 1.0,
        );
        tag(corner, Align2::LEFT_TOP, format!("step {step}"), ui.visuals().text_color());
    }
}
