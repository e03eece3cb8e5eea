//! Draws the panes of a view, for the window and for figures alike.

mod axes;
mod cells;
mod key;
mod legend;
mod marks;
mod overlays;
mod pictures;
mod relief;

use eframe::egui::{Align2, Color32, FontId, Painter, Pos2, Rect, Ui, pos2, vec2};

pub use self::legend::span;
pub use self::marks::{blocks, probe};
pub use self::pictures::Pictures;
use self::relief::Relief;
use crate::camera::{Orbit, Projection};
use crate::engine::Frame;
use crate::grid::GridInfo;
use crate::view::View;

/// In points: the room for coordinates, for a pane's legend, and for one that has a title.
const AXES: f32 = 18.0;
const LEGEND: f32 = 74.0;
const TITLED_LEGEND: f32 = 80.0;

pub struct Scene<'a> {
    pub view: &'a View,
    pub grid: &'a GridInfo,
    pub pictures: &'a Pictures,
}

/// Where on the screen a place of the plane is drawn.
type Locate<'a> = &'a dyn Fn([f64; 2]) -> Pos2;

/// The room that a pane needs beside its map.
pub struct Margins {
    pub left: f32,
    pub right: f32,
    pub bottom: f32,
}

impl Margins {
    pub fn of(view: &View, grid: &GridInfo) -> Margins {
        let axes =
            if grid.map(view.plane).is_some() && view.relief().is_none() { AXES } else { 0.0 };
        let titled = view.overlays.iter().filter(|it| overlays::scale(it, grid).is_some()).count();
        let own = if view.shows_result { LEGEND } else { 0.0 };
        Margins { left: axes, right: own + titled as f32 * TITLED_LEGEND, bottom: axes }
    }

    /// The map's part of an area.
    pub fn within(&self, area: Rect) -> Rect {
        let min = area.min + vec2(self.left, 0.0);
        Rect::from_min_max(
            min,
            (area.max - vec2(self.right, self.bottom)).max(min + vec2(8.0, 8.0)),
        )
    }
}

impl Scene<'_> {
    /// Draws a pane's map where the projection says, and its legends to the right of `room`.
    pub fn paint(&self, ui: &Ui, index: usize, projection: &Projection, room: Rect) {
        let (Some(frame), Some(picture)) = (&self.pictures.frame, self.pictures.panes.get(index))
        else {
            return;
        };
        let painter = ui.painter_at(projection.pane);
        let relief =
            self.view.relief().and_then(|it| Relief::new(it, frame, self.grid, projection.pane));
        let corner = match &relief {
            Some(relief) => {
                relief.paint(ui, &painter, picture.detail.id());
                marks::drawn(ui, &painter, self, frame, &|place| relief.screen(place));
                projection.pane.left_bottom()
            }
            None => {
                cells::paint(ui, &painter, (frame, index), picture, projection);
                overlays::outlines(&painter, &self.pictures.overlays, projection);
                if self.view.shows_result {
                    cells::annotate(&painter, (frame, index), &picture.scale, projection);
                }
                marks::drawn(ui, &painter, self, frame, &|place| projection.screen(place));
                marks::row_steps(ui, &painter, frame, projection);
                if let Some(map) = self.grid.map(self.view.plane) {
                    axes::paint(ui, &map, projection);
                }
                projection.visible().0.left_bottom()
            }
        };
        let cell_width = relief.as_ref().map_or(projection.scale[0], |it| it.cell_width);
        let scales = (cell_width, relief.map(|it| it.exaggeration));
        // All panes have the same key.
        if index == 0 {
            key::paint(ui, &painter, self, frame, corner, scales);
        }
        self.legends(ui, (frame, index), room);
    }

    fn legends(&self, ui: &Ui, (frame, index): (&Frame, usize), map: Rect) {
        let mut left = map.right();
        let mut next = |width: f32| {
            left += width;
            Rect::from_min_max(pos2(left - width, map.top()), pos2(left, map.bottom()))
        };
        if self.view.shows_result {
            let (title, figures) = (&frame.viewport.panes[index].title, &frame.figures[index]);
            legend::of_pane(
                ui,
                next(LEGEND),
                (index, title),
                &self.pictures.panes[index].scale,
                &figures.range,
            );
        }
        for overlay in &self.view.overlays {
            if let Some(scale) = overlays::scale(overlay, self.grid) {
                legend::of_overlay(ui, next(TITLED_LEGEND), (index, overlay.caption()), &scale);
            }
        }
    }
}

/// What the heights of this frame are multiplied by.
pub fn exaggeration(orbit: Orbit, frame: &Frame, grid: &GridInfo) -> Option<f64> {
    Relief::new(orbit, frame, grid, Rect::ZERO).map(|relief| relief.exaggeration)
}

/// Words on a plate, so that they can be read over any map. Gives the plate.
fn tag(
    ui: &Ui,
    painter: &Painter,
    (corner, align): (Pos2, Align2),
    text: String,
    colour: Color32,
) -> Rect {
    let galley = painter.layout_no_wrap(text, FontId::proportional(11.5), colour);
    let area = align.anchor_size(corner, galley.size() + vec2(8.0, 2.0));
    painter.rect_filled(area, 2, ui.visuals().panel_fill.gamma_multiply(0.9));
    painter.galley(area.min + vec2(4.0, 1.0), galley, colour);
    area
}
