//! Where the panes of a figure go, and its headings.

use eframe::egui::{Align2, FontId, Rect, Ui, Vec2, pos2, vec2};

use crate::camera::Projection;
use crate::grid::GridInfo;
use crate::scene::{Margins, Pictures, Scene};
use crate::view::View;

/// In points: the longer side of a map at the usual size of lettering, and the room around it.
const MAP: f32 = 520.0;
const HEADING: f32 = 26.0;
const BORDER: f32 = 8.0;
/// A narrow map still gets room for its heading, and a low one for its legend.
const LEAST_ROOM: Vec2 = vec2(220.0, 170.0);

#[derive(Clone, Copy, PartialEq)]
pub struct FigureSettings {
    /// In pixels.
    pub width: usize,
    /// The size of words and lines beside the map, where 1 is the usual one.
    pub lettering: f32,
    pub frames: usize,
    /// In frames a second.
    pub frame_rate: u16,
}

impl FigureSettings {
    /// No side has more pixels.
    pub const LONGEST_SIDE: usize = 8000;
}

impl Default for FigureSettings {
    fn default() -> FigureSettings {
        FigureSettings { width: 2000, lettering: 1.0, frames: 100, frame_rate: 20 }
    }
}

pub struct Page {
    pub settings: FigureSettings,
    /// That of the window's first pane.
    seen: Projection,
    /// The panes across and down.
    panes: [usize; 2],
    map: Vec2,
    margins: Margins,
}

impl Page {
    /// For the cells that a projection shows, with the panes in so many columns.
    pub fn new(
        view: &View,
        grid: &GridInfo,
        (seen, columns): (Projection, usize),
        settings: FigureSettings,
    ) -> Page {
        let shape = if view.relief().is_some() { vec2(3.0, 2.0) } else { seen.visible().0.size() };
        Page {
            map: (shape * MAP / settings.lettering / shape.max_elem()).max(Vec2::splat(1.0)),
            panes: [columns, view.panes.len().div_ceil(columns)],
            margins: Margins::of(view, grid),
            seen,
            settings,
        }
    }

    /// In points.
    pub fn size(&self) -> Vec2 {
        self.pane_size() * vec2(self.panes[0] as f32, self.panes[1] as f32) + Vec2::splat(BORDER)
    }

    /// The pixels to a point.
    pub fn density(&self) -> f32 {
        let size = self.size();
        (self.settings.width as f32 / size.x).min(FigureSettings::LONGEST_SIDE as f32 / size.y)
    }

    /// The height is even, as video encoders want.
    pub fn pixels(&self) -> [usize; 2] {
        let size = (self.size() * self.density()).round();
        [size.x as usize, (size.y as usize).next_multiple_of(2)]
    }

    fn pane_size(&self) -> Vec2 {
        let Margins { left, right, bottom } = self.margins;
        self.map.max(LEAST_ROOM) + vec2(left + right, HEADING + bottom) + Vec2::splat(BORDER)
    }

    /// The room for a pane's map, which may be larger than the map.
    fn room(&self, pane: usize) -> Rect {
        let place = vec2((pane % self.panes[0]) as f32, (pane / self.panes[0]) as f32);
        let corner = pos2(BORDER + self.margins.left, BORDER + HEADING) + self.pane_size() * place;
        Rect::from_min_size(corner, self.map.max(LEAST_ROOM))
    }

    pub fn projection(&self, pane: usize) -> Projection {
        self.seen.filling(Rect::from_center_size(self.room(pane).center(), self.map))
    }

    pub fn paint(&self, ui: &Ui, view: &View, grid: &GridInfo, pictures: &mut Pictures) {
        pictures.paint(ui.ctx(), view, grid, &self.projection(0));
        let Some(frame) = &pictures.frame else { return };
        let ink = ui.visuals().text_color();
        for (index, subject) in frame.viewport.panes.iter().enumerate() {
            let room = self.room(index);
            Scene { view, grid, pictures }.paint(ui, index, &self.projection(index), room);
            if view.shows_result {
                let [left, right] =
                    [room.left_top(), room.right_top()].map(|it| it - vec2(0.0, 6.0));
                let mut caption = frame.stamp.caption();
                if grid.model.dimension == 3 {
                    caption = format!("{}, {caption}", view.plane.to_string().replace('=', " = "));
                }
                let painter = ui.painter();
                painter.text(
                    left,
                    Align2::LEFT_BOTTOM,
                    Some(&view.panes[index].label)
                        .filter(|it| !it.is_empty())
                        .unwrap_or(&subject.title),
                    FontId::proportional(15.0),
                    ink,
                );
                painter.text(right, Align2::RIGHT_BOTTOM, caption, FontId::proportional(12.5), ink);
            }
        }
    }
}
