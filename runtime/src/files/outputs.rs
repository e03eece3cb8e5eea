//! Saves substates, at the end and as frames.

use std::ops::Range;
use std::path::{Path, PathBuf};

use camelot_rasters::{
    Animation, Band, ColourMap, Compression, Georef, Layout, Look, Slice, StackWriter, Summary,
    is_animation, is_picture, is_stack,
};
use carpet_lang::ir::Model;
use carpet_lang::{Fields, World};

use super::background::{BackgroundWriter, Open, Request};
use super::frame_names::{TimeStamp, frame_name, has_placeholder};
use super::hexagons::{Method, Regridding, lay_out};
use super::layer::outside;
use super::load::repeated;
use super::{BAND, Layer, bands};
use crate::checkpoint::AnimationState;
use crate::error::{Result, refuse};
use crate::simulation::Simulation;
use crate::system::real_path;

/// Bands that may wait for the writer while there are steps to take, and otherwise.
const BACKLOG: [usize; 2] = [(1 << 30) / BAND, 4];

/// How pictures look, and how maps are stored.
#[derive(Clone, Debug, Default)]
pub struct Appearance {
    pub colours: ColourMap,
    pub ranges: Vec<(String, [f64; 2])>,
    pub thresholds: Vec<(String, f64)>,
    /// The substates whose colours follow their logarithm.
    pub logarithmic: Vec<String>,
    /// The substate that gives the hill shading.
    pub shade: Option<String>,
    pub slice: Option<Slice>,
    pub compression: Compression,
    /// The substates that are not averaged on their way from hexagons to a map's squares.
    pub nearest: Vec<String>,
}

/// A setting that is given for some substates, or for elements of them. The last that applies counts.
struct ByLayer<T>(Vec<(Layer, T)>);

impl<T: Copy> ByLayer<T> {
    fn new(model: &Model, given: &[(String, T)]) -> Result<ByLayer<T>> {
        let found = given.iter().map(|(name, value)| Ok((Layer::find(model, name)?, *value)));
        found.collect::<Result<_>>().map(ByLayer)
    }

    fn get(&self, layer: &Layer) -> Option<T> {
        self.0.iter().rfind(|(named, _)| named.fields.contains(layer.fields.first)).map(|it| it.1)
    }
}

pub struct Outputs {
    outputs: Vec<Output>,
    terrain: Option<Layer>,
    nearest: Vec<String>,
    /// No more than one save's worth of bands waits, so it is at most one more copy.
    backlog: usize,
    /// It is started for the first file.
    writer: Option<BackgroundWriter>,
}

struct Output {
    /// Only a stack has several, and there each element of an array is one.
    grids: Vec<(Layer, Layout)>,
    path: PathBuf,
    saved_at: Option<i32>,
    /// Whether the writer has it open for more frames.
    is_open: bool,
}

impl Output {
    /// Whether all its frames go into one file.
    fn grows(&self) -> bool {
        (is_animation(&self.path) || is_stack(&self.path)) && !has_placeholder(&self.path, None)
    }

    fn substates(&self) -> Vec<String> {
        self.grids.iter().map(|(layer, _)| layer.name.clone()).collect()
    }

    fn layouts(&self) -> Vec<Layout> {
        self.grids.iter().map(|(_, layout)| layout.clone()).collect()
    }
}

impl Outputs {
    /// Checks that every file can be written.
    pub fn new(
        model: &Model,
        world: &World,
        georef: Option<&Georef>,
        files: &[(String, PathBuf)],
        appearance: &Appearance,
    ) -> Result<Outputs> {
        let terrain = appearance.shade.as_ref().map(|name| Layer::find(model, name)).transpose()?;
        let logarithmic: Vec<_> =
            appearance.logarithmic.iter().map(|it| (it.clone(), ())).collect();
        let logarithmic = ByLayer::new(model, &logarithmic)?;
        let ranges = ByLayer::new(model, &appearance.ranges)?;
        let thresholds = ByLayer::new(model, &appearance.thresholds)?;
        let mut outputs: Vec<Output> = Vec::new();
        let mut layers = Vec::new();
        for (name, path) in files {
            let layer = Layer::find(model, name)?;
            match is_stack(path) && layer.is_array {
                true => layers.extend(
                    Layer::all(model)
                        .into_iter()
                        .filter(|it| it.substate == layer.substate)
                        .map(|it| (it, path)),
                ),
                false => layers.push((layer, path)),
            }
        }
        for (layer, path) in layers {
            let (colours, slice, shaded) =
                (appearance.colours, appearance.slice, terrain.is_some() && is_picture(path));
            let layout = Layout {
                shape: world.size[..model.dimension].iter().rev().copied().collect(),
                components: layer.is_array.then_some(layer.fields.count),
                kind: layer.kind(),
                georef: georef.cloned(),
                description: None,
                compression: appearance.compression,
                look: Look {
                    title: layer.name.clone(),
                    caption: String::new(),
                    colours,
                    range: ranges.get(&layer),
                    threshold: thresholds.get(&layer),
                    logarithmic: logarithmic.get(&layer).is_some(),
                    slice,
                    shaded,
                    ..Look::default()
                },
            };
            let layout = lay_out(layout, (model, world), path);
            camelot_rasters::check_writable(&frame_name(path, &TimeStamp::default()), &layout)?;
            let is_shared =
                |it: &&mut Output| is_stack(path) && real_path(&it.path) == real_path(path);
            match outputs.iter_mut().find(is_shared) {
                Some(shared) => shared.grids.push((layer, layout)),
                None => outputs.push(Output {
                    grids: vec![(layer, layout)],
                    path: path.clone(),
                    saved_at: None,
                    is_open: false,
                }),
            }
        }
        outputs
            .iter_mut()
            .for_each(|it| it.grids.sort_by_key(|(layer, _)| layer.fields.first.index()));
        Ok(Outputs {
            outputs,
            terrain,
            nearest: appearance.nearest.clone(),
            backlog: 0,
            writer: None,
        })
    }

    /// Refuses a model under which the run would take frames that are unlike the last.
    pub fn check_frames(&self, model: &Model) -> Result<()> {
        let framed = self.outputs.iter().filter(|it| Self::takes_frames(&it.path));
        for (path, (layer, layout)) in
            framed.flat_map(|it| it.grids.iter().map(|grid| (&it.path, grid)))
        {
            let (name, path) = (&layer.name, path.display());
            let is_same = |it: Layer| (it.ty, it.fields.count) == (layer.ty, layer.fields.count);
            if !Layer::find(model, name).is_ok_and(is_same) {
                return refuse(format!(
                    "{path} takes frames of `{name}`, so every rule of the run must have that \
                     substate with the same type, and {} does not",
                    model.sources.files[0].name
                ));
            }
            if let Some(terrain) = &self.terrain
                && layout.look.shaded
            {
                Layer::find(model, &terrain.name)?;
            }
        }
        Ok(())
    }

    /// Lets each animation and stack go on from where a checkpoint has it. Names those that cannot,
    /// since their file has gone or been replaced.
    pub fn resume(&mut self, states: &[AnimationState], world: &World) -> Result<Vec<PathBuf>> {
        let mut incomplete = Vec::new();
        for index in 0..self.outputs.len() {
            let output = &mut self.outputs[index];
            let state = states.iter().find(|it| it.path.file_name() == output.path.file_name());
            let same = states.iter().find(|it| it.path == output.path);
            let Some(state) = same.or(state) else { continue };
            let (path, layouts) = (&output.path, output.layouts());
            if state.substates != output.substates() && path.exists() {
                return refuse(format!(
                    "{} has frames of {}, which would be lost; save the same again, or choose another name",
                    path.display(),
                    state.substates.join(", ")
                ));
            }
            let resumed = match is_stack(path) {
                true => StackWriter::resume(path, &layouts, world.masked, state.progress)?
                    .map(|it| Open::Stack(it.into())),
                false => Animation::resume(path, &layouts[0], state.progress)?
                    .map(|it| Open::Animation(it.into())),
            };
            match resumed {
                Some(open) => {
                    (output.saved_at, output.is_open) = (state.last_step, true);
                    self.send(index, Request::Adopt(open))?;
                }
                None => incomplete.push(output.path.clone()),
            }
        }
        Ok(incomplete)
    }

    /// Whether a file can take the grid at more than one step.
    pub fn takes_frames(path: &Path) -> bool {
        is_animation(path) || is_stack(path) || has_placeholder(path, None)
    }

    /// Saves the present step to the files that take frames.
    pub fn save_frame(&mut self, simulation: &mut Simulation, stamp: &TimeStamp) -> Result<()> {
        self.save_where(|output| Self::takes_frames(&output.path), simulation, stamp)
    }

    /// Saves the state before the first step, with which a stack begins.
    pub fn save_start(&mut self, simulation: &mut Simulation, stamp: &TimeStamp) -> Result<()> {
        self.save_where(|output| output.grows() && is_stack(&output.path), simulation, stamp)
    }

    fn save_where(
        &mut self,
        is_due: impl Fn(&Output) -> bool,
        simulation: &mut Simulation,
        stamp: &TimeStamp,
    ) -> Result<()> {
        let due: Vec<_> = (0..self.outputs.len()).filter(|&it| is_due(&self.outputs[it])).collect();
        let grids = || due.iter().flat_map(|&index| &self.outputs[index].grids);
        let bytes: usize = grids().map(|(layer, _)| layer.cell_bytes()).sum();
        // A grid that is spread over machines may not fit in this one.
        let most = BACKLOG[usize::from(!simulation.cluster().is_in_process())];
        self.backlog =
            ((bytes * simulation.cell_count()).div_ceil(BAND) + 3 * grids().count()).min(most);
        due.into_iter().try_for_each(|index| self.save(index, simulation, stamp))
    }

    /// Waits until the frames so far are on the disk, since a resumed run would not save them.
    pub fn flush(&mut self) -> Result<Vec<AnimationState>> {
        let mut states = Vec::new();
        let Some(writer) = &mut self.writer else { return Ok(states) };
        for (index, output) in self.outputs.iter().enumerate() {
            writer.send(index, Request::Publish, 0)?;
            if let Some(&progress) = writer.published.get(&index) {
                let (path, last_step, substates) =
                    (output.path.clone(), output.saved_at, output.substates());
                states.push(AnimationState { path, last_step, substates, progress });
            }
        }
        Ok(states)
    }

    /// Saves to every file, and waits until all are whole. One that fails does not stop the others.
    /// `can_resume` says whether a checkpoint of the run stays.
    pub fn finish(
        &mut self,
        simulation: &mut Simulation,
        stamp: &TimeStamp,
        can_resume: bool,
    ) -> Result<()> {
        let outcomes = (0..self.outputs.len()).map(|index| {
            self.backlog = BACKLOG[1];
            self.save(index, simulation, stamp)?;
            self.close(index, can_resume)
        });
        outcomes.collect::<Vec<_>>().into_iter().collect()
    }

    /// Completes the files with the frames that a run took before it failed or was interrupted.
    pub fn finish_early(&mut self) -> Result<()> {
        let open: Vec<_> = (0..self.outputs.len()).filter(|&it| self.outputs[it].is_open).collect();
        open.into_iter().try_for_each(|index| self.close(index, true))
    }

    fn close(&mut self, index: usize, can_resume: bool) -> Result<()> {
        (self.outputs[index].is_open, self.backlog) = (false, 0);
        self.send(index, Request::Close(can_resume))
    }

    fn save(&mut self, index: usize, simulation: &mut Simulation, stamp: &TimeStamp) -> Result<()> {
        let output = &mut self.outputs[index];
        if output.saved_at.replace(stamp.step) == Some(stamp.step) {
            return Ok(());
        }
        // The rule may have changed since the start.
        let (model, path) = (simulation.model().clone(), frame_name(&output.path, stamp));
        for (layer, layout) in &mut output.grids {
            *layer = Layer::find(&model, &layer.name)?;
            (layout.kind, layout.components) =
                (layer.kind(), layer.is_array.then_some(layer.fields.count));
        }
        let (grids, grows) = (output.grids.clone(), output.grows());
        if !output.is_open && (grows || is_stack(&path)) {
            let open = match is_stack(&path) {
                true => {
                    let (time, is_masked) = (stamp.calendar.time_axis(), simulation.world().masked);
                    Open::Stack(
                        StackWriter::create(&path, &output.layouts(), &time, is_masked)?.into(),
                    )
                }
                false => Open::Animation(Animation::create(&path, &grids[0].1)?.into()),
            };
            output.is_open = grows;
            self.send(index, Request::Adopt(open))?;
        }
        let (layer, mut layout) = grids[0].clone();
        let terrain = if layout.look.shaded { self.terrain.as_ref() } else { None };
        let terrain = terrain.map(|terrain| Layer::find(&model, &terrain.name)).transpose()?;
        let range = layout.look.range.or(simulation.colour_range(layer.substate));
        let begin = if is_stack(&path) {
            Request::BeginRecord(stamp.time, stamp.step)
        } else if grows {
            Request::BeginPicture(stamp.caption(), range, summary(simulation, &layer)?)
        } else {
            (layout.look.caption, layout.look.range) = (stamp.caption(), range);
            Request::BeginFile(path.clone(), layout.into(), summary(simulation, &layer)?)
        };
        self.send(index, begin)?;
        for (layer, layout) in &grids {
            let is_nearest = self.nearest.contains(&layer.name);
            let method = if is_nearest { Method::Nearest } else { Method::Mean };
            let mut regridding = Regridding::to_file(simulation.world(), layout, method);
            for cells in bands(simulation.cell_count(), layer.cell_bytes()) {
                let heights =
                    terrain.as_ref().map(|terrain| terrain.numbers(simulation, cells.clone()));
                let (_, band) = regridding.pass(cells.start, band(simulation, layer, cells)?);
                if !band.values.is_empty() {
                    self.send(index, Request::Band(band, heights.transpose()?))?;
                }
            }
        }
        self.send(index, Request::End)?;
        if is_stack(&path) && !grows { self.send(index, Request::Close(false)) } else { Ok(()) }
    }

    fn send(&mut self, output: usize, request: Request) -> Result<()> {
        let writer = self.writer.take().map_or_else(BackgroundWriter::start, Ok)?;
        self.writer.insert(writer).send(output, request, self.backlog)
    }
}

fn summary(simulation: &mut Simulation, layer: &Layer) -> Result<Summary> {
    let statistics = simulation.statistics(layer.fields)?;
    let mut summary = Summary {
        min: statistics.min,
        max: statistics.max,
        any_missing: simulation.world().masked,
    };
    if !(summary.min.is_finite() && summary.max.is_finite()) {
        (summary.min, summary.max) = (f64::MAX, f64::MIN);
        let cell_count = simulation.cell_count();
        for (field, cells) in
            layer.fields.iter().flat_map(|field| bands(cell_count, 8).map(move |it| (field, it)))
        {
            let element = Layer { fields: Fields::one(field), ..layer.clone() };
            for value in element.numbers(simulation, cells)?.into_iter().filter(|it| it.is_finite())
            {
                (summary.min, summary.max) = (summary.min.min(value), summary.max.max(value));
            }
        }
    }
    Ok(summary)
}

fn band(simulation: &mut Simulation, layer: &Layer, cells: Range<usize>) -> Result<Band> {
    let (elements, bytes) = (layer.fields.count, layer.ty.bytes());
    let mut values = Vec::new();
    for (element, field) in layer.fields.iter().enumerate() {
        let part = simulation.read(field, cells.clone())?;
        if elements == 1 {
            values = part;
            break;
        }
        values.resize(cells.len() * layer.cell_bytes(), 0);
        let slots = values[element * bytes..].chunks_mut(layer.cell_bytes());
        slots
            .zip(part.chunks(bytes))
            .for_each(|(slot, value)| slot[..bytes].copy_from_slice(value));
    }
    let flags =
        Some(outside(simulation, cells)?).filter(|flags| flags.contains(&1)).unwrap_or_default();
    let missing: Vec<_> = flags.into_iter().map(|flag| flag == 1).collect();
    Ok(Band { values, missing: repeated(&missing, elements) })
}
