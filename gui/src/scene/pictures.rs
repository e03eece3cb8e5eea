//! The last frame, and the textures that are made of it.

use camelot_rasters::{Look, Scale, Summary};
use camelot_runtime::Distribution;
use eframe::egui::{self, Color32, ColorImage, TextureFilter, TextureHandle, TextureOptions};

use super::overlays::OverlayImages;
use crate::camera::Projection;
use crate::engine::{Frame, SampledLayers};
use crate::grid::GridInfo;
use crate::theme::rgb;
use crate::view::{Pane, View};

#[derive(Default)]
pub struct Pictures {
    pub frame: Option<Frame>,
    /// For each of the frame's panes.
    pub panes: Vec<Picture>,
    pub overlays: OverlayImages,
    /// The size of the longest arrow, if that is not the frame's own.
    pub longest_arrow: Option<f64>,
    /// What the textures were made for.
    painted: Option<Style>,
}

/// The overlays are part of each texture, so they follow it onto hexagons and relief at no cost.
pub struct Picture {
    pub scale: Scale,
    pub detail: TextureHandle,
    pub overview: Option<TextureHandle>,
}

#[derive(PartialEq)]
struct Style {
    panes: Vec<Pane>,
    shows_result: bool,
    is_relief: bool,
}

impl Pictures {
    pub fn take_frame(&mut self, frame: Frame) {
        (self.frame, self.painted) = (Some(frame), None);
    }

    /// The value for which an arrow is as long as the gap between two.
    pub fn arrow_scale(&self) -> f64 {
        let own = || self.frame.as_ref().map_or(0.0, Frame::longest_arrow);
        self.longest_arrow.unwrap_or_else(own)
    }

    /// Colours the frame, unless that has been done for this view.
    pub fn paint(
        &mut self,
        context: &egui::Context,
        view: &View,
        grid: &GridInfo,
        projection: &Projection,
    ) {
        let Some(frame) = &self.frame else { return };
        let (shows_result, is_relief) = (view.shows_result, view.relief().is_some());
        let style = Style { panes: view.panes.clone(), shows_result, is_relief };
        let cell_pixels = projection.scale[0] * f64::from(context.pixels_per_point());
        let has_new_overlays = self.overlays.follow(view, grid, frame, cell_pixels);
        if self.painted.as_ref() == Some(&style) && !has_new_overlays {
            return;
        }
        let magnification = if is_relief { TextureFilter::Linear } else { TextureFilter::Nearest };
        let options = TextureOptions { magnification, ..TextureOptions::LINEAR };
        let spacing = grid.map(view.plane).map_or([1.0; 2], |map| map.ground_spacing());
        let mut old = std::mem::take(&mut self.panes).into_iter();
        for (index, (pane, subject)) in view.panes.iter().zip(&frame.viewport.panes).enumerate() {
            let scale = scale(pane, frame, index, shows_result);
            let texture =
                |sampled: &SampledLayers, overlays: &[Color32], old: Option<TextureHandle>| {
                    let image = image((sampled, index), &scale, spacing, overlays);
                    match old {
                        Some(mut texture) => {
                            texture.set(image, options);
                            texture
                        }
                        None => context.load_texture(&subject.title, image, options),
                    }
                };
            let (detail, overview) = old.next().map(|it| (it.detail, it.overview)).unzip();
            let detail = texture(&frame.detail, &self.overlays.detail, detail);
            let overview = (frame.overview.as_ref())
                .map(|sampled| texture(sampled, &self.overlays.overview, overview.flatten()));
            self.panes.push(Picture { scale, detail, overview });
        }
        self.painted = Some(style);
    }
}

fn scale(pane: &Pane, frame: &Frame, index: usize, is_shown: bool) -> Scale {
    let figures = &frame.figures[index];
    let Distribution { min, max, .. } = figures.range.distribution;
    let is_difference = frame.viewport.panes[index].baseline.is_some();
    // No difference gets the colour in the middle.
    let largest = max.max(-min);
    let even = (is_difference && largest > 0.0).then_some([-largest, largest]);
    let look = Look {
        colours: pane.colours,
        range: pane.range.or(even).or(figures.model_range).filter(|[low, high]| low < high),
        threshold: if is_shown {
            pane.threshold.or(is_difference.then_some(0.0))
        } else {
            Some(f64::INFINITY)
        },
        logarithmic: pane.is_logarithmic && !is_difference,
        ..Look::default()
    };
    Scale::new(&Summary { min, max, any_missing: false }, &look, figures.kind)
}

/// `spacing` is that of the grid's cells, in the unit of heights.
fn image(
    (layers, index): (&SampledLayers, usize),
    scale: &Scale,
    spacing: [f64; 2],
    overlays: &[Color32],
) -> ColorImage {
    let (sampled, heights) = (&layers.layers[index], &layers.heights);
    let size = sampled.axes.map(|axis| axis.count);
    let mut pixels: Vec<_> = if heights.is_empty() {
        let colour = |&value: &f64| match scale.hides(value) {
            true => Color32::TRANSPARENT,
            false => rgb(scale.colour(value)),
        };
        sampled.values.iter().map(colour).collect()
    } else {
        let spacing = [0, 1].map(|axis| spacing[axis] * sampled.axes[axis].step as f64);
        let colours = camelot_rasters::paint(scale, (&sampled.values, heights), size[0], spacing);
        colours.into_iter().map(rgb).collect()
    };
    for (pixel, _) in pixels.iter_mut().zip(&sampled.outside).filter(|(_, flag)| **flag == 1) {
        *pixel = Color32::TRANSPARENT;
    }
    for (pixel, &over) in pixels.iter_mut().zip(overlays).filter(|(_, over)| over.a() > 0) {
        *pixel = pixel.blend(over);
    }
    ColorImage::new(size, pixels)
}
