//! Where on the screen each cell of a plane is.

use std::f64::consts::FRAC_PI_2;

use camelot_rasters::hexagons;
use camelot_runtime::Stride;
use carpet_lang::ir::Model;
use eframe::egui::{Pos2, Rect, Vec2, pos2};

/// The short side of a long strip is stretched to this many points.
const LEAST_BREADTH: f64 = 64.0;
const LARGEST_CELL: f64 = 110.0;

/// The cell at the middle of the pane, and the points for each cell. `None` fits the plane in.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Camera(Option<([f64; 2], f64)>);

/// Where the terrain is seen from in three dimensions. Angles are in radians.
#[derive(Clone, Copy, PartialEq)]
pub struct Orbit {
    /// How far the map is turned clockwise.
    pub azimuth: f64,
    pub elevation: f64,
    /// What heights are multiplied by. By default, what lets the relief show.
    pub exaggeration: Option<f64>,
}

impl Default for Orbit {
    fn default() -> Orbit {
        Orbit { azimuth: 0.45, elevation: 0.6, exaggeration: None }
    }
}

impl Orbit {
    pub fn turn(&mut self, drag: Vec2) {
        self.azimuth -= f64::from(drag.x) / 160.0;
        self.elevation = (self.elevation + f64::from(drag.y) / 160.0).clamp(0.08, FRAC_PI_2);
    }
}

/// A camera on a plane in a pane. Places on the plane are in cells from its corner.
#[derive(Clone, Copy)]
pub struct Projection {
    pub pane: Rect,
    pub extent: [usize; 2],
    centre: [f64; 2],
    zoom: f64,
    fitting: f64,
    /// The points for each cell, across and down.
    pub scale: [f64; 2],
    pub is_hexagonal: bool,
}

impl Camera {
    /// In one dimension the rows are steps, and always fill the pane's height.
    pub fn on(self, pane: Rect, extent: [usize; 2], model: &Model) -> Projection {
        let (is_against_time, is_hexagonal) = (model.dimension == 1, model.is_hexagonal());
        let row_spacing = if is_hexagonal { hexagons::ROW_SPACING } else { 1.0 };
        let (cells, room) = (
            extent.map(|it| it as f64),
            [pane.width(), pane.height()].map(|it| f64::from(it - 12.0).max(8.0)),
        );
        let fitting = (room[0] / cells[0]).min(if is_against_time {
            LARGEST_CELL
        } else {
            room[1] / cells[1] / row_spacing
        });
        let (centre, zoom) = self.0.unwrap_or((cells.map(|it| it / 2.0), fitting));
        let least = [
            LEAST_BREADTH.min(room[0]),
            if is_against_time { room[1] } else { LEAST_BREADTH.min(room[1]) },
        ];
        let is_strip = is_against_time || fitting * cells[0].min(cells[1]) < LEAST_BREADTH;
        let scale =
            [0, 1].map(|axis| zoom.max(if is_strip { least[axis] / cells[axis] } else { 0.0 }));
        let scale = if is_against_time && self.0.is_none() {
            [scale[0], least[1] / cells[1]]
        } else {
            [scale[0], scale[1] * row_spacing]
        };
        Projection { pane, extent, centre, zoom, fitting, scale, is_hexagonal }
    }
}

impl Projection {
    /// The part of the pane that the plane covers, and the places at its sides across and down.
    pub fn visible(&self) -> (Rect, [[f64; 2]; 2]) {
        let [low, high] = [self.pane.min, self.pane.max].map(|corner| self.place(corner));
        let [xs, ys] = [0, 1]
            .map(|axis| [low[axis], high[axis]].map(|it| it.clamp(0.0, self.extent[axis] as f64)));
        (Rect::from_min_max(self.screen([xs[0], ys[0]]), self.screen([xs[1], ys[1]])), [xs, ys])
    }

    /// The same cells, so that they fill another pane.
    pub fn filling(&self, pane: Rect) -> Projection {
        let sides = self.visible().1;
        let scale =
            [0, 1].map(|axis| f64::from(pane.size()[axis]) / (sides[axis][1] - sides[axis][0]));
        Projection { pane, centre: sides.map(|[low, high]| (low + high) / 2.0), scale, ..*self }
    }

    pub fn screen(&self, place: [f64; 2]) -> Pos2 {
        let [x, y] =
            [0, 1].map(|axis| ((place[axis] - self.centre[axis]) * self.scale[axis]) as f32);
        self.pane.center() + Vec2::new(x, y)
    }

    pub fn place(&self, point: Pos2) -> [f64; 2] {
        let offset = point - self.pane.center();
        [0, 1].map(|axis| self.centre[axis] + f64::from(offset[axis]) / self.scale[axis])
    }

    /// The cell at a point, from 0. It may lie off the plane.
    pub fn cell(&self, point: Pos2) -> [i32; 2] {
        match self.is_hexagonal {
            true => hexagons::cell_at(self.place(point)).map(|at| at as i32),
            false => self.place(point).map(|at| at.floor() as i32),
        }
    }

    pub fn centre(&self, cell: [usize; 2]) -> Pos2 {
        self.screen(match self.is_hexagonal {
            true => hexagons::centre(cell.map(|at| at as i64)),
            false => cell.map(|at| at as f64 + 0.5),
        })
    }

    /// The corners of a hexagon.
    pub fn corners(&self, cell: [usize; 2]) -> [Pos2; 6] {
        let offset =
            |[x, y]: [f64; 2]| Vec2::new((x * self.scale[0]) as f32, (y * self.scale[1]) as f32);
        hexagons::CORNERS.map(|corner| self.centre(cell) + offset(corner))
    }

    /// The cells from one corner up to and including another.
    pub fn area(&self, from: [i32; 2], to: [i32; 2]) -> Rect {
        let low = [0, 1].map(|axis| f64::from(from[axis].min(to[axis])));
        Rect::from_min_max(
            self.screen(low),
            self.screen([0, 1].map(|axis| f64::from(from[axis].max(to[axis])) + 1.0)),
        )
    }

    /// The part of a picture of these cells that is in the pane: where it goes, and which part
    /// that is. Far beyond the pane, the screen's numbers would be too coarse.
    pub fn placing(&self, axes: [Stride; 2]) -> Option<(Rect, Rect)> {
        let [low, high] = [self.pane.min, self.pane.max].map(|corner| self.place(corner));
        let ends = |axis: usize| {
            let Stride { first, step, count } = axes[axis];
            let shown = [
                low[axis].max(first as f64),
                high[axis].min((first + step * count).min(self.extent[axis]) as f64),
            ];
            (shown, shown.map(|at| ((at - first as f64) / (step * count) as f64) as f32))
        };
        let [(xs, us), (ys, vs)] = [0, 1].map(ends);
        let area = Rect::from_min_max(self.screen([xs[0], ys[0]]), self.screen([xs[1], ys[1]]));
        area.is_positive()
            .then(|| (area, Rect::from_min_max(pos2(us[0], vs[0]), pos2(us[1], vs[1]))))
    }

    /// The cells to fetch: about one for each pixel, always the same ones at one zoom.
    pub fn strides(&self, pixels_per_point: f32) -> [Stride; 2] {
        let [low, high] = [self.pane.min, self.pane.max].map(|corner| self.place(corner));
        [0, 1].map(|axis| {
            let step =
                (0.8 / (self.scale[axis] * f64::from(pixels_per_point))).ceil().max(1.0) as usize;
            let first = (low[axis] as usize).min(self.extent[axis] - 1) / step * step;
            let end = (high[axis].ceil() as usize).clamp(first + 1, self.extent[axis]);
            Stride { first, step, count: (end - first).div_ceil(step) }
        })
    }

    /// After a drag, and a zoom that keeps the place under `anchor` there.
    pub fn moved(&self, drag: Vec2, factor: f64, anchor: Pos2) -> Camera {
        let zoom = (self.zoom * factor).clamp(self.fitting / 2.0, LARGEST_CELL.max(self.fitting));
        let (held, offset) = (self.place(anchor), anchor + drag - self.pane.center());
        let centre = [0, 1].map(|axis| {
            let scale = match self.scale[axis] > self.zoom {
                true => zoom.max(self.scale[axis]),
                false => zoom * self.scale[axis] / self.zoom,
            };
            (held[axis] - f64::from(offset[axis]) / scale).clamp(0.0, self.extent[axis] as f64)
        });
        Camera(Some((centre, zoom)))
    }
}
