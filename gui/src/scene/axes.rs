//! The coordinates along a map's edges, and its scale bar.

use camelot_rasters::{Georef, MapAxes};
use eframe::egui::{Align2, FontId, Rect, Stroke, StrokeKind, Ui, pos2, vec2};

use super::legend::upright;
use crate::camera::Projection;

/// In points.
const TICK_GAP: f64 = 70.0;
const TICK: f32 = 3.0;

pub fn paint(ui: &Ui, map: &Georef, projection: &Projection) {
    let (area, places) = projection.visible();
    if area.width().min(area.height()) < 8.0 {
        return;
    }
    let size = [area.width(), area.height()].map(f64::from);
    let MapAxes { ticks: [across, down], bar_length, bar_label } =
        MapAxes::new(map, places, size, [TICK_GAP; 2]);
    let (painter, ink) = (ui.painter(), ui.visuals().text_color());
    let (font, pen) =
        (FontId::proportional(11.0), Stroke::new(1.0, ui.visuals().weak_text_color()));
    // A label that reached past the pane would run into its neighbour.
    let has_room = |at: f32, label: &str, ends: eframe::egui::Rangef| {
        ends.expand(14.0).shrink(3.2 * label.chars().count() as f32).contains(at)
    };
    painter.rect_stroke(area, 0, pen, StrokeKind::Outside);
    for (at, label) in across {
        let x = area.left() + at as f32;
        painter.vline(x, area.bottom()..=area.bottom() + TICK, pen);
        if has_room(x, &label, projection.pane.x_range()) {
            painter.text(
                pos2(x, area.bottom() + TICK),
                Align2::CENTER_TOP,
                label,
                font.clone(),
                ink,
            );
        }
    }
    for (at, label) in down {
        let y = area.top() + at as f32;
        painter.hline(area.left() - TICK..=area.left(), y, pen);
        if has_room(y, &label, projection.pane.y_range().shrink(10.0)) {
            upright(ui, pos2(area.left() - TICK - 7.0, y), &label);
        }
    }
    let (label, length) = (painter.layout_no_wrap(bar_label, font, ink), bar_length as f32);
    let plate = vec2(label.size().x + length + 16.0, label.size().y + 4.0);
    let plate = Rect::from_min_size(area.max - plate - vec2(6.0, 6.0), plate);
    if area.contains_rect(plate) {
        painter.rect_filled(plate, 2, ui.visuals().panel_fill.gamma_multiply(0.9));
        painter.galley(plate.min + vec2(5.0, 2.0), label, ink);
        painter.hline(
            plate.right() - 5.0 - length..=plate.right() - 5.0,
            plate.center().y,
            (3.0, ink),
        );
    }
}
