//! Draws what is in view on paper: one picture, or a film with one colour scale for all its frames.

mod files;
mod page;

use std::path::PathBuf;

use camelot_run::Result;
use eframe::egui::{self, Color32, ColorImage, RawInput, Rect, Theme};

use self::files::FigureFile;
pub use self::page::{FigureSettings, Page};
use crate::engine::{Figure, Frame, FrameSink};
use crate::grid::GridInfo;
use crate::rasteriser::Rasteriser;
use crate::scene::Pictures;
use crate::view::View;

/// The window's own drawing, in a context that has no window.
struct FigurePainter {
    context: egui::Context,
    rasteriser: Rasteriser,
    page: Page,
    view: View,
    grid: GridInfo,
    pictures: Pictures,
    /// The last frame that was surveyed, with the extremes of all of them.
    surveyed: Option<Frame>,
    file: FigureFile,
}

/// With `is_film`, it has the steps so far, and otherwise the present one.
pub fn figure(
    view: &View,
    grid: &GridInfo,
    page: Page,
    (file, is_film): (PathBuf, bool),
) -> Result<Figure> {
    let context = egui::Context::default();
    crate::theme::install(&context);
    context.set_theme(Theme::Light);
    context.all_styles_mut(|style| style.visuals.panel_fill = Color32::WHITE);
    let FigureSettings { frames, frame_rate, .. } = page.settings;
    let viewport = view.viewport(grid, (&page.projection(0), page.density()), None);
    let painter = FigurePainter {
        context,
        rasteriser: Rasteriser::default(),
        file: FigureFile::new(&file, page.pixels(), frame_rate)?,
        page,
        view: view.clone(),
        grid: grid.clone(),
        pictures: Pictures::default(),
        surveyed: None,
    };
    Ok(Figure { file, viewport, frames: if is_film { frames } else { 1 }, sink: Box::new(painter) })
}

impl FigurePainter {
    fn render(&mut self, frame: Frame) -> ColorImage {
        let FigurePainter { context, rasteriser, page, view, grid, pictures, .. } = self;
        pictures.take_frame(frame);
        let mut input = RawInput {
            screen_rect: Some(Rect::from_min_size(egui::Pos2::ZERO, page.size())),
            max_texture_side: Some(1 << 14),
            ..RawInput::default()
        };
        input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point =
            Some(page.density());
        let mut output = context.run_ui(input, |ui| page.paint(ui, view, grid, pictures));
        rasteriser.update(&mut output.textures_delta);
        let mut image = ColorImage::filled(page.pixels(), Color32::WHITE);
        let primitives = context.tessellate(std::mem::take(&mut output.shapes), page.density());
        rasteriser.draw(&mut image, &primitives, page.density());
        image
    }
}

impl FrameSink for FigurePainter {
    fn survey(&mut self, mut frame: Frame) {
        let longest = self.pictures.longest_arrow.unwrap_or(0.0).max(frame.longest_arrow());
        self.pictures.longest_arrow = Some(longest);
        for (own, earlier) in
            frame.figures.iter_mut().zip(self.surveyed.iter().flat_map(|it| &it.figures))
        {
            own.range.distribution.join(&earlier.range.distribution);
        }
        self.surveyed = Some(frame);
    }

    fn draw(&mut self, mut frame: Frame, count: usize) -> Result {
        // The last frame shows the most, so it chooses a GIF's colours and the scale of heights.
        if let Some(last) = self.surveyed.take() {
            if let Some(orbit) = &mut self.view.orbit {
                orbit.exaggeration = crate::scene::exaggeration(*orbit, &last, &self.grid);
            }
            match self.file.needs_palette() {
                true => {
                    let image = self.render(last);
                    self.file
                        .choose_palette(&image, self.view.panes.iter().map(|pane| pane.colours));
                }
                false => self.pictures.take_frame(last),
            }
        }
        let before = self.pictures.frame.iter().flat_map(|before| &before.figures);
        frame.figures.iter_mut().zip(before).for_each(|(own, shared)| own.clone_from(shared));
        let stamp = frame.stamp.clone();
        let image = self.render(frame);
        self.file.add(&image, &stamp, count)
    }

    fn finish(&mut self) -> Result {
        self.file.finish()
    }
}
