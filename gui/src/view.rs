//! How the grid is looked at, and the pictures made of the last frame.

use camelot_rasters::{ColourMap, Look, Scale, Slice, Summary};
use camelot_run::Settings;
use camelot_runtime::Distribution;
use camelot_runtime::files::hexagons::map_of_cells;
use camelot_runtime::files::{Appearance, Layer};
use eframe::egui::{self, Color32, ColorImage, TextureHandle, TextureOptions};

use crate::camera::Camera;
use crate::engine::{Frame, GridInfo, SampledLayers, Status, TIME_ROWS, Viewport};
use crate::theme::rgb;

pub const MOST_PANES: usize = 6;

pub struct View {
    pub panes: Vec<Pane>,
    /// The substate that gives the hill shade.
    pub terrain: Option<String>,
    pub plane: Slice,
    pub camera: Camera,
    pub shows_blocks: bool,
    pub frame: Option<Frame>,
    /// For each of the frame's layers.
    pub pictures: Vec<Picture>,
    /// The panes as they were when those were painted.
    painted: Vec<Pane>,
}

#[derive(Clone, PartialEq)]
pub struct Pane {
    pub layer: String,
    pub colours: ColourMap,
    /// By default that of the plane.
    pub range: Option<[f64; 2]>,
}

pub struct Picture {
    pub scale: Scale,
    pub detail: TextureHandle,
    pub overview: Option<TextureHandle>,
}

impl View {
    /// What the settings would save, as they would draw it.
    pub fn new(settings: &Settings) -> View {
        let mut layers: Vec<_> = settings.save.iter().map(|(name, _)| name).collect();
        layers.dedup();
        let unnamed = String::new();
        let panes =
            layers.iter().copied().take(MOST_PANES).chain(layers.is_empty().then_some(&unnamed));
        let panes = panes.map(|layer| Pane {
            layer: layer.clone(),
            colours: settings.colours.unwrap_or_default(),
            range: settings.range.iter().find(|range| range.0 == *layer).map(|range| range.1),
        });
        View {
            panes: panes.collect(),
            terrain: settings.shade.clone(),
            plane: settings.slice.unwrap_or(Slice { axis: 2, index: usize::MAX }),
            camera: Camera::default(),
            shows_blocks: true,
            frame: None,
            pictures: Vec::new(),
            painted: Vec::new(),
        }
    }

    /// Drops what this model or grid does not have.
    pub fn fit_to(&mut self, GridInfo { model, world, .. }: &GridInfo) {
        let is_there = |name: &String| Layer::single(model, name).is_ok();
        for pane in self.panes.iter_mut().filter(|pane| !is_there(&pane.layer)) {
            let first =
                Layer::find(model, &pane.layer).map_or(0, |layer| layer.fields.first.index());
            pane.layer = Layer::all(model).swap_remove(first).name;
        }
        self.terrain.take_if(|name| !is_there(name) || model.dimension == 1);
        self.plane.axis = if model.dimension < 3 { 2 } else { self.plane.axis };
        if self.plane.index >= world.size[self.plane.axis] {
            self.plane.index = world.size[self.plane.axis] / 2;
        }
    }

    /// The cells across and down.
    pub fn extent(&self, GridInfo { model, world, .. }: &GridInfo) -> [usize; 2] {
        match model.dimension {
            1 => [world.size[0], TIME_ROWS],
            _ => Viewport::axes_of(self.plane).map(|axis| world.size[axis]),
        }
    }

    /// x, y and z of a cell of the plane.
    pub fn cell_of(&self, at: [i32; 2], dimension: usize) -> [i32; 3] {
        let (mut cell, axes) = ([self.plane.index as i32; 3], Viewport::axes_of(self.plane));
        (cell[axes[0]], cell[axes[1]]) = (at[0], if dimension == 1 { 0 } else { at[1] });
        cell
    }

    /// How a file is to look like this pane.
    pub fn appearance(&self, pane: &Pane, dimension: usize) -> Appearance {
        Appearance {
            colours: pane.colours,
            ranges: self
                .panes
                .iter()
                .filter_map(|pane| Some((pane.layer.clone(), pane.range?)))
                .collect(),
            shade: self.terrain.clone(),
            slice: (dimension == 3).then_some(self.plane),
            ..Appearance::default()
        }
    }

    pub fn write_look(&self, settings: &mut Settings, dimension: usize) {
        let Appearance { colours, ranges, shade, slice, .. } =
            self.appearance(&self.panes[0], dimension);
        if !settings.save.iter().any(|(_, file)| camelot_rasters::is_picture(file)) {
            return;
        }
        settings.colours =
            Some(colours).filter(|&it| settings.colours.is_some() || it != ColourMap::default());
        settings.range.retain(|range| self.panes.iter().all(|pane| pane.layer != range.0));
        settings.range.extend(ranges);
        (settings.shade, settings.slice) = (shade, slice);
    }

    pub fn take_frame(&mut self, frame: Frame) {
        (self.frame, self.painted) = (Some(frame), Vec::new());
    }

    /// Colours the frame, unless that has been done for these panes.
    pub fn paint(&mut self, context: &egui::Context, status: &Status) {
        let Some(frame) = &self.frame else { return };
        if self.painted == self.panes {
            return;
        }
        let mut old = std::mem::take(&mut self.pictures).into_iter();
        let grid = status
            .grid
            .georef
            .as_ref()
            .map_or([1.0; 2], |map| map_of_cells(&status.grid.world, map).ground_spacing());
        for (index, (pane, name)) in self.panes.iter().zip(&frame.viewport.layers).enumerate() {
            let Ok(layer) = Layer::single(&status.grid.model, name) else { break };
            let Distribution { min, max, .. } = frame.figures[index].range.distribution;
            let range = pane
                .range
                .or(status.colour_ranges[layer.substate])
                .filter(|[low, high]| low < high);
            let look = Look { colours: pane.colours, range, ..Look::default() };
            let scale = Scale::new(&Summary { min, max, any_missing: false }, &look, layer.kind());
            let texture = |sampled_layers: &SampledLayers, old: Option<TextureHandle>| {
                let image = image(sampled_layers, index, &scale, grid);
                let options = TextureOptions {
                    minification: egui::TextureFilter::Linear,
                    ..TextureOptions::NEAREST
                };
                match old {
                    Some(mut texture) => {
                        texture.set(image, options);
                        texture
                    }
                    None => context.load_texture(name, image, options),
                }
            };
            let (detail, overview) = old.next().map(|it| (it.detail, it.overview)).unzip();
            let detail = texture(&frame.detail, detail);
            let overview = frame
                .overview
                .as_ref()
                .map(|sampled_layers| texture(sampled_layers, overview.flatten()));
            self.pictures.push(Picture { scale, detail, overview });
        }
        self.painted.clone_from(&self.panes);
    }
}

fn image(
    sampled_layers: &SampledLayers,
    layer: usize,
    scale: &Scale,
    grid: [f64; 2],
) -> ColorImage {
    let (sampled, heights) = (&sampled_layers.layers[layer], &sampled_layers.heights);
    let size = sampled.axes.map(|axis| axis.count);
    let mut pixels: Vec<_> = match heights.is_empty() {
        true => sampled.values.iter().map(|&value| rgb(scale.colour(value))).collect(),
        false => {
            let spacing = [0, 1].map(|axis| grid[axis] * sampled.axes[axis].step as f64);
            let colours =
                camelot_rasters::paint(scale, (&sampled.values, heights), size[0], spacing);
            colours.into_iter().map(rgb).collect()
        }
    };
    for (pixel, _) in pixels.iter_mut().zip(&sampled.outside).filter(|(_, flag)| **flag == 1) {
        *pixel = Color32::TRANSPARENT;
    }
    ColorImage::new(size, pixels)
}
