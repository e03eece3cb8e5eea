//! The key in a pane's corner: the masks, the overlap, the arrows' scale and that of the heights.

use camelot_run::words::number;
use eframe::egui::{
    Align2, FontId, Painter, Pos2, Rect, Role, Sense, Stroke, StrokeKind, Ui, WidgetInfo, vec2,
};

use super::marks::arrow;
use super::{Scene, overlays};
use crate::engine::Frame;
use crate::layer_file;
use crate::view::Style;

/// The height of a line, in points.
const LINE: f32 = 20.0;

enum Sign {
    None,
    Mask(Style),
    /// So many points long.
    Arrow(f32),
}

/// `corner` is its lower left one, and `cell_width` is in points.
pub fn paint(
    ui: &Ui,
    painter: &Painter,
    scene: &Scene,
    frame: &Frame,
    corner: Pos2,
    (cell_width, exaggeration): (f64, Option<f64>),
) {
    let mut lines = Vec::new();
    if let Some(factor) = exaggeration.filter(|&factor| factor != 1.0) {
        lines.push((Sign::None, format!("heights × {}", number(factor))));
    }
    if let Some((layers, [across, _])) = &frame.viewport.arrows {
        let longest: f64 = format!("{:.2e}", scene.pictures.arrow_scale()).parse().unwrap_or(0.0);
        let length = (across.step as f64 * cell_width) as f32;
        lines.push((Sign::Arrow(length), format!("{} ({})", number(longest), layers.join(", "))));
    }
    for overlay in &scene.view.overlays {
        if overlays::shown_cells(overlay, scene.grid).is_some_and(|cells| cells.is_mask()) {
            let text = match (&overlay.file.role, frame.overlap) {
                (layer_file::Role::Footprint(_), Some(overlap)) if scene.view.shows_result => {
                    format!("{}: {overlap}", overlay.caption())
                }
                _ => overlay.caption().into(),
            };
            lines.push((Sign::Mask(overlay.style), text));
        }
    }
    // The scale bar has the other corner, and in a narrow pane the whole of the lowest line.
    let pane = painter.clip_rect();
    let is_narrow = pane.right() - corner.x < 400.0 && exaggeration.is_none();
    let below = super::AXES + LINE * lines.len() as f32;
    let mut corner = match is_narrow {
        true if pane.bottom() - corner.y >= below => corner + vec2(0.0, below),
        true => corner + vec2(6.0, -6.0 - LINE),
        false => corner + vec2(6.0, -6.0),
    };
    for (line, (sign, text)) in lines.into_iter().enumerate() {
        let indent = match sign {
            Sign::None => 0.0,
            Sign::Mask(..) => 18.0,
            Sign::Arrow(length) => length + 5.0,
        };
        let ink = ui.visuals().text_color();
        let galley = painter.layout_no_wrap(text.clone(), FontId::proportional(11.5), ink);
        let plate =
            Align2::LEFT_BOTTOM.anchor_size(corner, galley.size() + vec2(indent + 10.0, 4.0));
        painter.rect_filled(plate, 2, ui.visuals().panel_fill.gamma_multiply(0.9));
        painter.galley(plate.min + vec2(indent + 5.0, 2.0), galley, ink);
        let start = plate.left_center() + vec2(5.0, 0.0);
        match sign {
            Sign::None => {}
            Sign::Mask(style) => {
                let swatch = Rect::from_min_size(start - vec2(0.0, 4.5), vec2(13.0, 9.0));
                painter.rect(
                    swatch,
                    0,
                    style.faded(style.colour),
                    Stroke::new(1.4, style.colour),
                    StrokeKind::Inside,
                );
            }
            Sign::Arrow(length) => arrow(painter, [start, start + vec2(length, 0.0)]),
        }
        ui.interact(plate, ui.scope_id().with(("key", line)), Sense::hover())
            .widget_info(|| WidgetInfo::labeled(Role::Image, true, format!("Key: {text}")));
        corner.y = plate.top() - 2.0;
    }
}
