//! The colour bars beside a pane.

use std::f32::consts::FRAC_PI_2;

use camelot_rasters::{NAN_COLOUR, Scale};
use camelot_run::words::number;
use eframe::egui::epaint::TextShape;
use eframe::egui::{
    Align2, Color32, FontId, Mesh, Pos2, Rect, Role, Sense, StrokeKind, Ui, WidgetInfo, pos2, vec2,
};

use crate::engine::Measurement;
use crate::theme::rgb;

pub fn of_pane(
    ui: &Ui,
    area: Rect,
    (pane, name): (usize, &str),
    scale: &Scale,
    range: &Measurement,
) {
    let bar = bar(ui, area, scale);
    if !range.is_exact {
        write(ui, bar.left_top() - vec2(0.0, 18.0), "sampled", ui.visuals().weak_text_color());
    }
    if range.distribution.nans > 0 {
        let key = Rect::from_min_size(bar.left_bottom() + vec2(0.0, 14.0), vec2(12.0, 12.0));
        ui.painter().rect_filled(key, 0, rgb(NAN_COLOUR));
        write(ui, key.right_center() + vec2(5.0, 0.0), "NaN", ui.visuals().text_color());
    }
    describe(ui, area, (pane, ""), format!("{name} is {}", span(range)));
}

pub fn of_overlay(ui: &Ui, area: Rect, (pane, title): (usize, &str), scale: &Scale) {
    bar(ui, area.with_min_x(area.left() + 16.0), scale);
    upright(ui, pos2(area.left() + 10.0, area.center().y), title);
    let [low, high] = scale.range().map(number);
    describe(ui, area, (pane, title), format!("{title} is drawn from {low} to {high}"));
}

/// Words that run upwards, with their middle at a point.
pub fn upright(ui: &Ui, middle: Pos2, text: &str) {
    let colour = ui.visuals().text_color();
    let galley = ui.painter().layout_no_wrap(text.into(), FontId::proportional(11.0), colour);
    let corner = (middle + vec2(-galley.size().y, galley.size().x) / 2.0).round();
    ui.painter().add(TextShape::new(corner, galley, colour).with_angle(-FRAC_PI_2));
}

fn bar(ui: &Ui, area: Rect, scale: &Scale) -> Rect {
    let height = (area.height() - 64.0).clamp(0.0, 300.0).round();
    let corner = pos2(area.left() + 6.0, (area.center().y - height / 2.0).round());
    let (bar, mut mesh) = (Rect::from_min_size(corner, vec2(12.0, height)), Mesh::default());
    for row in 0..height as usize {
        let top = bar.bottom() - row as f32 - 1.0;
        let colour = scale.bar_colour((row as f64 + 0.5) / f64::from(height));
        mesh.add_colored_rect(Rect::from_x_y_ranges(bar.x_range(), top..=top + 1.0), rgb(colour));
    }
    ui.painter().add(mesh);
    ui.painter().rect_stroke(bar, 0, ui.visuals().window_stroke, StrokeKind::Outside);
    for (fraction, label) in scale.ticks() {
        let at = pos2(bar.right() + 5.0, bar.bottom() - fraction as f32 * height);
        write(ui, at, &label, ui.visuals().text_color());
    }
    bar
}

fn write(ui: &Ui, at: Pos2, text: &str, colour: Color32) {
    ui.painter().text(at, Align2::LEFT_CENTER, text, FontId::proportional(11.0), colour);
}

fn describe(ui: &Ui, area: Rect, id: (usize, &str), text: String) {
    let response = ui.interact(area, ui.scope_id().with(("legend", id)), Sense::hover());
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
