//! How the grid is looked at: the panes, what lies over them, and from where.

mod stored;
mod words;

use std::path::PathBuf;

use camelot_rasters::{ColourMap, Slice};
use camelot_run::ExtraKeys;
use camelot_runtime::Stride;
use camelot_runtime::files::{Appearance, Layer};
use camelot_study::MapRequest;
use eframe::egui::Color32;

use crate::camera::{Camera, Orbit, Projection};
use crate::document::file_name;
use crate::engine::{Plot, Subject, TIME_ROWS, Viewport};
use crate::grid::{GridInfo, axes_of};
use crate::layer_file::{LayerFile, Reading, Role};

pub const MOST_PANES: usize = 6;
/// In points.
const ARROW_SPACING: f64 = 26.0;
/// For masks. They stand out from the colour maps and from the hill shade.
const MASK_COLOURS: [Color32; 4] = [
    Color32::from_rgb(0, 200, 255),
    Color32::from_rgb(255, 60, 60),
    Color32::from_rgb(40, 220, 90),
    Color32::from_rgb(255, 150, 0),
];

#[derive(Clone)]
pub struct View {
    pub panes: Vec<Pane>,
    /// The substate that gives the hill shade and the relief.
    pub terrain: Option<String>,
    pub plane: Slice,
    pub camera: Camera,
    /// While the terrain is shown in three dimensions.
    pub orbit: Option<Orbit>,
    pub shows_blocks: bool,
    /// Whether the panes' own values are drawn, under the overlays.
    pub shows_result: bool,
    /// From the lowest.
    pub overlays: Vec<Overlay>,
    pub arrows: Option<Arrows>,
    /// The corners of the profile's line and of the region, as points on the map.
    pub line: Vec<[f64; 2]>,
    pub region: Vec<[f64; 2]>,
}

#[derive(Clone, PartialEq)]
pub struct Pane {
    pub layer: String,
    pub colours: ColourMap,
    /// By default that of the plane.
    pub range: Option<[f64; 2]>,
    pub threshold: Option<f64>,
    pub is_logarithmic: bool,
    /// Unless it is empty, a figure has this in place of the layer's name.
    pub label: String,
    /// The pane shows the difference from this.
    pub baseline: Option<LayerFile>,
}

#[derive(Clone, PartialEq)]
pub struct Overlay {
    pub file: LayerFile,
    pub title: String,
    /// Unless it is empty, the map has this in place of the title.
    pub label: String,
    pub style: Style,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Style {
    pub is_shown: bool,
    /// In percent. Of a mask, that of its inside: its outline is opaque.
    pub opacity: u8,
    /// The first is for a mask, and the others for values.
    pub colour: Color32,
    pub colours: ColourMap,
    pub range: Option<[f64; 2]>,
}

#[derive(Clone, PartialEq)]
pub struct Arrows {
    /// Their parts across and down.
    pub layers: [String; 2],
    /// Whether the second counts up the map, against the rows.
    pub points_north: bool,
}

impl Style {
    /// A colour as faint as the opacity has it.
    pub fn faded(&self, colour: Color32) -> Color32 {
        colour.gamma_multiply(f32::from(self.opacity) / 100.0)
    }
}

impl Overlay {
    pub fn caption(&self) -> &str {
        if self.label.is_empty() { &self.title } else { &self.label }
    }
}

impl Pane {
    pub fn of(layer: String) -> Pane {
        let (colours, range, threshold, is_logarithmic, label, baseline) = Default::default();
        Pane { layer, colours, range, threshold, is_logarithmic, label, baseline }
    }

    pub fn of_difference(layer: String, saved: PathBuf) -> Pane {
        let baseline = Some(LayerFile::new(saved, Role::Baseline(layer.clone())));
        Pane { colours: ColourMap::RedBlue, baseline, ..Pane::of(layer) }
    }

    fn subject(&self) -> Subject {
        let mut subject = Subject { threshold: self.threshold, ..Subject::of(&self.layer) };
        if let Some(LayerFile { path, cells: Some(cells), .. }) = &self.baseline {
            subject.title = format!("{} − {}", self.layer, file_name(path));
            subject.baseline = Some(cells.clone());
        }
        subject
    }
}

impl View {
    /// Drops what this model or grid does not have.
    pub fn fit_to(&mut self, GridInfo { model, world, .. }: &GridInfo) {
        let is_there = |name: &String| Layer::single(model, name).is_ok();
        for pane in self.panes.iter_mut().filter(|pane| !is_there(&pane.layer)) {
            let first =
                Layer::find(model, &pane.layer).map_or(0, |layer| layer.fields.first.index());
            (pane.layer, pane.baseline) = (Layer::all(model).swap_remove(first).name, None);
        }
        self.terrain.take_if(|name| !is_there(name) || model.dimension == 1);
        self.arrows.take_if(|it| !it.layers.iter().all(is_there) || model.dimension == 1);
        self.plane.axis = if model.dimension < 3 { 2 } else { self.plane.axis };
        if self.plane.index >= world.size[self.plane.axis] {
            self.plane.index = world.size[self.plane.axis] / 2;
        }
    }

    /// The cells across and down.
    pub fn extent(&self, grid: &GridInfo) -> [usize; 2] {
        match grid.model.dimension {
            1 => [grid.world.size[0], TIME_ROWS],
            _ => grid.extent(self.plane),
        }
    }

    /// x, y and z of a cell of the plane.
    pub fn cell_of(&self, at: [i32; 2], dimension: usize) -> [i32; 3] {
        let (mut cell, axes) = ([self.plane.index as i32; 3], axes_of(self.plane));
        (cell[axes[0]], cell[axes[1]]) = (at[0], if dimension == 1 { 0 } else { at[1] });
        cell
    }

    /// There is none without a terrain.
    pub fn relief(&self) -> Option<Orbit> {
        self.terrain.as_ref().and(self.orbit)
    }

    /// Puts it under the observed extent, and gives it a colour of its own.
    pub fn add_overlay(&mut self, file: LayerFile) -> &mut Overlay {
        let is_free = |colour: &Color32| self.overlays.iter().all(|it| it.style.colour != *colour);
        let (colour, opacity, colours) = match file.role {
            Role::Footprint(_) => (MASK_COLOURS[0], 0, ColourMap::default()),
            Role::StudyMap => (Color32::TRANSPARENT, 85, ColourMap::Plasma),
            _ => {
                let free = MASK_COLOURS[1..].iter().copied().find(is_free);
                (free.unwrap_or(MASK_COLOURS[1]), 50, ColourMap::Cividis)
            }
        };
        let style = Style { is_shown: true, opacity, colour, colours, range: None };
        let overlay = Overlay { title: file_name(&file.path), label: String::new(), file, style };
        let top = self.overlays.iter().position(|it| matches!(it.file.role, Role::Footprint(_)));
        self.overlays.insert_mut(top.unwrap_or(self.overlays.len()), overlay)
    }

    /// Keeps one overlay for the observed extent, if there is one, and for no other.
    pub fn show_footprint(&mut self, keys: &ExtraKeys) {
        let request = keys.get("match").and_then(|text| text.parse::<MapRequest>().ok());
        let observed = request.map(|request| (request.measure, request.file));
        let is_footprint = |it: &Overlay| matches!(it.file.role, Role::Footprint(_));
        let path = observed.as_ref().map(|observed| &observed.1);
        self.overlays.retain(|it| !is_footprint(it) || Some(&it.file.path) == path);
        let Some((condition, path)) = observed else { return };
        let role = Role::Footprint(condition);
        match self.overlays.iter_mut().find(|it| is_footprint(it)) {
            Some(Overlay { file, .. }) if file.role == role => {}
            Some(Overlay { file, .. }) => (file.role, file.state) = (role, Reading::Due),
            None => drop(self.add_overlay(LayerFile::new(path, role))),
        }
    }

    pub fn files(&mut self) -> impl Iterator<Item = &mut LayerFile> {
        let baselines = self.panes.iter_mut().filter_map(|pane| pane.baseline.as_mut());
        baselines.chain(self.overlays.iter_mut().map(|overlay| &mut overlay.file))
    }

    pub fn is_reading(&self) -> bool {
        let baselines = self.panes.iter().filter_map(|pane| pane.baseline.as_ref());
        baselines.chain(self.overlays.iter().map(|it| &it.file)).any(LayerFile::is_pending)
    }

    /// What the engine is to fetch for a picture with so many pixels to a point.
    pub fn viewport(
        &self,
        grid: &GridInfo,
        (projection, density): (&Projection, f32),
        plot: Option<Plot>,
    ) -> Viewport {
        let is_line = grid.model.dimension == 1;
        let places = |points: &[[f64; 2]], fewest: usize| match points.len() < fewest || is_line {
            true => Vec::new(),
            false => points.iter().map(|&point| grid.place_of(point)).collect(),
        };
        let footprint = self.overlays.iter().find_map(|overlay| match &overlay.file {
            LayerFile { role: Role::Footprint(condition), cells: Some(cells), .. } => {
                Some((condition.clone(), cells.clone()))
            }
            _ => None,
        });
        // Arrows stand in the middle of the cells that they stand for.
        let spaced = projection.strides((0.8 / ARROW_SPACING) as f32);
        let centred = [0, 1].map(|axis| {
            let (Stride { first, step, count }, end) = (spaced[axis], projection.extent[axis]);
            let first = (first + step / 2).min(end - 1);
            Stride { first, step, count: count.min((end - first).div_ceil(step)) }
        });
        Viewport {
            panes: self.panes.iter().map(Pane::subject).collect(),
            terrain: self.terrain.clone(),
            plane: self.plane,
            axes: projection.strides(density),
            arrows: self.arrows.as_ref().map(|arrows| (arrows.layers.clone(), centred)),
            footprint,
            line: places(&self.line, 2),
            region: places(&self.region, 3),
            plot,
        }
    }

    /// How a file is to look like this pane.
    pub fn appearance(&self, pane: &Pane, dimension: usize) -> Appearance {
        let plain = || self.panes.iter().filter(|pane| pane.baseline.is_none());
        Appearance {
            colours: pane.colours,
            ranges: plain().filter_map(|it| Some((it.layer.clone(), it.range?))).collect(),
            thresholds: plain().filter_map(|it| Some((it.layer.clone(), it.threshold?))).collect(),
            logarithmic: plain()
                .filter(|it| it.is_logarithmic)
                .map(|it| it.layer.clone())
                .collect(),
            shade: self.terrain.clone(),
            slice: (dimension == 3).then_some(self.plane),
            ..Appearance::default()
        }
    }
}
