//! The cells of a flat pane: their picture and, where they are large, their outlines and numbers.

use camelot_rasters::Scale;
use camelot_run::words::number;
use camelot_runtime::Stride;
use eframe::egui::epaint::Vertex;
use eframe::egui::{Align2, Color32, FontId, Mesh, Painter, Stroke, TextureId, Ui, pos2};

use super::pictures::Picture;
use crate::camera::Projection;
use crate::engine::Frame;

/// In points. Smaller hexagons are drawn as rectangles.
const SMALLEST_HEXAGON: f64 = 4.0;
/// Cells get outlines from so many points wide, and numbers from so many.
const OUTLINED: f64 = 14.0;
const NUMBERED: f64 = 38.0;

pub fn paint(
    ui: &Ui,
    painter: &Painter,
    (frame, index): (&Frame, usize),
    picture: &Picture,
    projection: &Projection,
) {
    let axes = frame.detail.layers[index].axes;
    // The coarse picture shows only until the cells that have come into view are there.
    let is_behind = axes != projection.strides(ui.pixels_per_point());
    let detail = projection.placing(axes);
    if let (Some(coarse), Some(texture), true) = (&frame.overview, &picture.overview, is_behind)
        && let Some((area, part)) = projection.placing(coarse.layers[index].axes)
    {
        painter.image(texture.id(), area, part, Color32::WHITE);
        // Hidden cells of the detail must not let the coarse ones through.
        if let Some((area, _)) = detail {
            painter.rect_filled(area, 0, ui.visuals().extreme_bg_color);
        }
    }
    if projection.is_hexagonal && projection.scale[0] >= SMALLEST_HEXAGON && axes[0].step == 1 {
        painter.add(hexagons(projection, axes, picture.detail.id()));
    } else if let Some((area, part)) = detail {
        painter.image(picture.detail.id(), area, part, Color32::WHITE);
    }
}

/// Each takes the colour of its cell in a picture of these cells.
fn hexagons(projection: &Projection, [across, down]: [Stride; 2], picture: TextureId) -> Mesh {
    let mut mesh = Mesh::with_texture(picture);
    for (row, y) in down.coordinates().enumerate() {
        for (column, x) in across.coordinates().enumerate() {
            let uv = pos2(
                (column as f32 + 0.5) / across.count as f32,
                (row as f32 + 0.5) / down.count as f32,
            );
            let first = mesh.vertices.len() as u32;
            mesh.vertices.extend(projection.corners([x, y]).map(|pos| Vertex {
                pos,
                uv,
                color: Color32::WHITE,
            }));
            (1..5).for_each(|corner| mesh.add_triangle(first, first + corner, first + corner + 1));
        }
    }
    mesh
}

pub fn annotate(
    painter: &Painter,
    (frame, layer): (&Frame, usize),
    scale: &Scale,
    projection: &Projection,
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
        let is_bare = !frame.detail.heights.is_empty() && (value == 0.0 || scale.hides(value));
        let colour = if scale.hides(value) && !is_bare {
            Color32::GRAY
        } else if is_bare || 0.3 * red + 0.6 * green + 0.1 * blue > 135.0 {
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
