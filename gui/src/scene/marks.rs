//! What is drawn on a map: arrows, gauges, the profile's line, the region, blocks and the probe.

use camelot_run::Block;
use camelot_runtime::Device;
use eframe::egui::emath::Rot2;
use eframe::egui::{
    Align2, Color32, Painter, Pos2, Role, Sense, Shape, Stroke, StrokeKind, Ui, WidgetInfo, pos2,
    vec2,
};

use super::{Locate, Scene, tag};
use crate::camera::Projection;
use crate::engine::{Frame, Status};
use crate::grid::axes_of;
use crate::theme::accent;
use crate::view::View;

/// A straight line is drawn in so many pieces, so that it follows a relief.
const PIECES: usize = 48;
/// White on a dark casing shows on any colour.
const PENS: [Stroke; 2] = [
    Stroke { width: 3.0, color: Color32::from_black_alpha(190) },
    Stroke { width: 1.3, color: Color32::WHITE },
];

/// The marks that belong to the view and the model, and so to a figure too.
pub fn drawn(ui: &Ui, painter: &Painter, scene: &Scene, frame: &Frame, locate: Locate) {
    let Scene { view, grid, .. } = scene;
    if grid.model.dimension == 1 {
        return;
    }
    arrows(painter, scene, frame, locate);
    super::overlays::dots(painter, &scene.pictures.overlays, locate);
    let ink = ui.visuals().text_color();
    for (points, is_closed) in [(&view.region, true), (&view.line, false)] {
        let corners = points.iter().chain(points.first().filter(|_| is_closed));
        let places: Vec<_> = corners.map(|&point| grid.place_of(point)).collect();
        let pieces = places.array_windows().flat_map(|&[from, to]| {
            let parts = (0..=PIECES).map(|piece| piece as f64 / PIECES as f64);
            parts.map(move |part| [0, 1].map(|axis| from[axis] + part * (to[axis] - from[axis])))
        });
        let mut path: Vec<_> = pieces.map(locate).collect();
        path.dedup();
        PENS.into_iter().for_each(|pen| _ = painter.line(path.clone(), pen));
        for &place in &places {
            painter.circle(locate(place), 2.5, Color32::WHITE, (1.0, Color32::BLACK));
        }
        if let ([start, .., end], false) = (&places[..], is_closed) {
            for (place, letter) in [(start, "A"), (end, "B")] {
                let corner = locate(*place) - vec2(0.0, 6.0);
                tag(ui, painter, (corner, Align2::CENTER_BOTTOM), letter.into(), ink);
            }
        }
    }
    let mut named = Vec::new();
    for gauge in &grid.model.extension.gauges {
        let name = gauge.series.split_once('@').unwrap_or_default().1;
        let centre = locate(grid.centre_of([gauge.cell[0], gauge.cell[1]]));
        if !named.contains(&name) && painter.clip_rect().contains(centre) {
            let corners = [vec2(0.0, -6.0), vec2(5.5, 4.0), vec2(-5.5, 4.0)].map(|it| centre + it);
            painter.add(Shape::convex_polygon(
                corners.into(),
                Color32::WHITE,
                (1.2, Color32::BLACK),
            ));
            tag(ui, painter, (centre + vec2(8.0, 0.0), Align2::LEFT_CENTER), name.into(), ink);
            named.push(name);
        }
    }
}

fn arrows(painter: &Painter, scene: &Scene, frame: &Frame, locate: Locate) {
    let (Some((_, [across, down])), Some(arrows)) = (&frame.viewport.arrows, &scene.view.arrows)
    else {
        return;
    };
    let [width, height] = scene.grid.spacing_by_row(scene.view.plane)(down.first as f64);
    let sign = if arrows.points_north { -1.0 } else { 1.0 };
    let reach = 0.5 * across.step as f64 / scene.pictures.arrow_scale();
    let cells = down.coordinates().flat_map(|y| across.coordinates().map(move |x| [x, y]));
    for (cell, [east, south]) in cells.zip(&frame.arrows) {
        let [x, y] = scene.grid.centre_of(cell);
        let half = [east * reach, sign * south * reach * width / height];
        if half[0].is_finite() && half[1].is_finite() {
            arrow(painter, [-1.0, 1.0].map(|end| locate([x + end * half[0], y + end * half[1]])));
        }
    }
}

pub fn arrow(painter: &Painter, [tail, tip]: [Pos2; 2]) {
    let length = tail.distance(tip);
    if length < 2.5 {
        return;
    }
    let back = (tail - tip) * (6.0 / length).min(0.45);
    let [left, right] = [-0.5, 0.5].map(|angle| tip + Rot2::from_angle(angle) * back);
    for pen in PENS {
        let pen = Stroke { width: 0.85 * pen.width, ..pen };
        painter.line_segment([tail, tip], pen);
        painter.line(vec![left, tip, right], pen);
    }
}

/// In one dimension, the steps of some of the rows.
pub fn row_steps(ui: &Ui, painter: &Painter, frame: &Frame, projection: &Projection) {
    let (left, apart) =
        (projection.visible().0.left(), (70.0 / projection.scale[1]).ceil().max(1.0));
    for (row, step) in frame.row_steps.iter().enumerate().step_by(apart as usize) {
        let corner = pos2(left + 2.0, projection.screen([0.0, row as f64]).y + 1.0);
        tag(
            ui,
            painter,
            (corner, Align2::LEFT_TOP),
            format!("step {step}"),
            ui.visuals().text_color(),
        );
    }
}

/// The cells of each node, with its name and its device.
pub fn blocks(ui: &Ui, (pane, projection): (usize, &Projection), view: &View, status: &Status) {
    let has_gpu = status.blocks.iter().any(|block| block.device != Device::Cpu);
    if !view.shows_blocks || status.blocks.len() < 2 && !has_gpu {
        return;
    }
    let (painter, axes) = (ui.painter_at(projection.pane), axes_of(view.plane));
    for (place, Block { node, device, cells }) in status.blocks.iter().enumerate() {
        let mut from = axes.map(|axis| cells[axis].start as i32);
        let mut to = axes.map(|axis| cells[axis].end as i32 - 1);
        if status.grid.model.dimension == 1 {
            (from[1], to[1]) = (0, projection.extent[1] as i32 - 1);
        }
        let listed = status.event_log.checks.last();
        let listed = listed.and_then(|check| check.nodes.iter().position(|it| it.name == *node));
        let colour = accent(ui, listed.unwrap_or(place));
        let area = projection.area(from, to).intersect(projection.pane.expand(4.0));
        if area.is_positive() && cells[view.plane.axis].contains(&view.plane.index) {
            let (corner, text) = (area.min + vec2(6.0, 6.0), format!("node {node} on {device}"));
            painter.rect_stroke(area, 0, Stroke::new(2.0, colour), StrokeKind::Inside);
            let plate = tag(ui, &painter, (corner, Align2::LEFT_TOP), text.clone(), colour);
            ui.interact(plate, ui.scope_id().with(("block", pane, place)), Sense::hover())
                .widget_info(|| WidgetInfo::labeled(Role::Image, true, format!("Block of {text}")));
        }
    }
}

pub fn probe(ui: &Ui, projection: &Projection, view: &View, status: &Status) {
    if let Some(cell) = status.probed.filter(|cell| cell[view.plane.axis] == view.plane.index) {
        let centre = projection.centre(axes_of(view.plane).map(|axis| cell[axis]));
        for pen in PENS {
            let radius = (projection.scale[0] as f32 * 0.6).max(6.0);
            ui.painter_at(projection.pane).circle_stroke(centre, radius, pen);
        }
    }
}
