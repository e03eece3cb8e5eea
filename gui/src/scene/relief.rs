//! The terrain in three dimensions, with a pane's picture draped on it.
//!
//! It is a plain mesh in parallel projection, whose cells are drawn from the back to the front. So
//! it needs no depth buffer and no shader, and any OpenGL can draw it.

use camelot_rasters::round_up;
use camelot_runtime::Stride;
use eframe::egui::epaint::Vertex;
use eframe::egui::{Align2, Color32, Mesh, Painter, Pos2, Rect, TextureId, Ui, pos2, vec2};

use super::marks::arrow;
use super::tag;
use crate::camera::Orbit;
use crate::engine::Frame;
use crate::grid::GridInfo;

/// The mesh has a vertex for about so many pixels of the pane's width.
const PIXELS_PER_VERTEX: f32 = 6.0;
/// By default, the relief is made at least and at most this part of the map's diagonal.
const LEGIBLE: [f64; 2] = [0.06, 0.5];

pub struct Relief<'a> {
    heights: &'a [f64],
    axes: [Stride; 2],
    /// The place and the height that are drawn at `origin`, and the height of the base.
    middle: [f64; 3],
    base: f64,
    origin: Pos2,
    /// The points on the screen for a cell across, a cell down and a unit of height.
    basis: [[f64; 2]; 3],
    pub exaggeration: f64,
    /// The points for a cell's width, where that is not foreshortened.
    pub cell_width: f64,
}

impl<'a> Relief<'a> {
    /// It fits the frame's cells into the pane, however they are turned. `None` without heights.
    pub fn new(orbit: Orbit, frame: &'a Frame, grid: &GridInfo, pane: Rect) -> Option<Relief<'a>> {
        let (heights, axes) = (&frame.detail.heights[..], frame.viewport.axes);
        let finite = heights.iter().copied().filter(|height| height.is_finite());
        let [low, high] =
            finite.map(|it| [it; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])?;
        let cells = axes.map(|axis| (axis.count * axis.step) as f64);
        let centre = [0, 1].map(|axis| axes[axis].first as f64 + cells[axis] / 2.0);
        let [width, height] = grid.spacing_by_row(frame.viewport.plane)(centre[1]);
        let diagonal = (cells[0] * width).hypot(cells[1] * height);
        let exaggeration = orbit.exaggeration.unwrap_or(match (high - low) / diagonal {
            part if part <= 0.0 || (LEGIBLE[0]..=LEGIBLE[1]).contains(&part) => 1.0,
            part if part < LEGIBLE[0] => round_up(LEGIBLE[0] / part),
            part => round_up(LEGIBLE[1] / part / 4.0),
        });
        let base = low - 0.02 * diagonal / exaggeration;
        let ((sine, cosine), (tilt, rise)) = (orbit.azimuth.sin_cos(), orbit.elevation.sin_cos());
        let depth = (cells[0] * width * sine).abs() + (cells[1] * height * cosine).abs();
        let tall = depth * tilt + (high - base) * exaggeration * rise;
        let zoom = 0.97 * (f64::from(pane.width()) / diagonal).min(f64::from(pane.height()) / tall);
        let basis = [
            [width * cosine, width * sine * tilt],
            [-height * sine, height * cosine * tilt],
            [0.0, -exaggeration * rise],
        ];
        Some(Relief {
            heights,
            axes,
            middle: [centre[0], centre[1], (base + high) / 2.0],
            base,
            origin: pane.center(),
            basis: basis.map(|axis| axis.map(|part| part * zoom)),
            exaggeration,
            cell_width: width * zoom,
        })
    }

    /// Where a place lies on the ground.
    pub fn screen(&self, place: [f64; 2]) -> Pos2 {
        // For each axis, the samples on either side with their weights.
        let [columns, rows] = [0, 1].map(|axis| {
            let Stride { first, step, count } = self.axes[axis];
            let at =
                ((place[axis] - first as f64) / step as f64 - 0.5).clamp(0.0, count as f64 - 1.0);
            [(at as usize, 1.0 - at.fract()), (at.ceil() as usize, at.fract())]
        });
        let along = |row: usize| {
            columns.map(|(column, weight)| weight * self.heights[row * self.axes[0].count + column])
        };
        let height: f64 =
            rows.iter().flat_map(|&(row, weight)| along(row).map(|it| weight * it)).sum();
        self.project(place, if height.is_finite() { height } else { self.base })
    }

    fn project(&self, [x, y]: [f64; 2], height: f64) -> Pos2 {
        let offsets = [x - self.middle[0], y - self.middle[1], height - self.middle[2]];
        let along = |side: usize| (0..3).map(|it| offsets[it] * self.basis[it][side]).sum::<f64>();
        self.origin + vec2(along(0) as f32, along(1) as f32)
    }

    pub fn paint(&self, ui: &Ui, painter: &Painter, picture: TextureId) {
        let most = painter.clip_rect().width() * ui.pixels_per_point() / PIXELS_PER_VERTEX;
        let stride = self.axes[0].count.max(self.axes[1].count).div_ceil(most.max(2.0) as usize);
        // The samples that get a vertex, from the back to the front.
        let [columns, rows] = [0, 1].map(|axis| {
            let last = self.axes[axis].count - 1;
            let mut picked: Vec<_> = (0..last).step_by(stride).chain([last]).collect();
            if self.basis[axis][1] < 0.0 {
                picked.reverse();
            }
            picked
        });
        let (mut ground, mut feet) = (Mesh::with_texture(picture), Vec::new());
        for sample in rows.iter().flat_map(|&row| columns.iter().map(move |&column| [column, row]))
        {
            let parts = [0, 1].map(|axis| sample[axis] as f64 + 0.5);
            let place =
                [0, 1].map(|it| self.axes[it].first as f64 + parts[it] * self.axes[it].step as f64);
            let [u, v] = [0, 1].map(|axis| (parts[axis] / self.axes[axis].count as f64) as f32);
            let height = self.heights[sample[1] * self.axes[0].count + sample[0]];
            let pos = if height.is_finite() { self.project(place, height) } else { self.origin };
            ground.vertices.push(Vertex { pos, uv: pos2(u, v), color: Color32::WHITE });
            feet.push(height.is_finite().then(|| self.project(place, self.base)));
        }
        let (width, height) = (columns.len(), rows.len());
        for at in (1..height).flat_map(|row| (1..width).map(move |column| row * width + column)) {
            for corners in [[at - width - 1, at - width, at - 1], [at - width, at, at - 1]] {
                if corners.iter().all(|&corner| feet[corner].is_some()) {
                    ground.indices.extend(corners.map(|corner| corner as u32));
                }
            }
        }
        let mut walls = Mesh::default();
        let last_row =
            (1..width).map(|column| [column - 1, column].map(|it| (height - 1) * width + it));
        let last_column = (1..height).map(|row| [row - 1, row].map(|it| it * width + width - 1));
        for ([one, other], grey) in
            last_row.map(|it| (it, 125)).chain(last_column.map(|it| (it, 100)))
        {
            if let (Some(foot), Some(other_foot)) = (feet[one], feet[other]) {
                let first = walls.vertices.len() as u32;
                for corner in
                    [ground.vertices[one].pos, ground.vertices[other].pos, other_foot, foot]
                {
                    walls.colored_vertex(corner, Color32::from_gray(grey));
                }
                walls.indices.extend([0, 1, 2, 0, 2, 3].map(|corner| first + corner));
            }
        }
        painter.add(ground);
        painter.add(walls);
        self.compass(ui, painter);
    }

    fn compass(&self, ui: &Ui, painter: &Painter) {
        let north = -vec2(self.basis[1][0] as f32, self.basis[1][1] as f32).normalized();
        let centre = painter.clip_rect().right_top() + vec2(-36.0, 36.0);
        arrow(painter, [centre - 12.0 * north, centre + 12.0 * north]);
        tag(
            ui,
            painter,
            (centre + 24.0 * north, Align2::CENTER_CENTER),
            "N".into(),
            ui.visuals().text_color(),
        );
    }
}
