//! Saves substates, at the end and as frames.

use std::ops::Range;
use std::path::{Path, PathBuf};

use camelot_rasters::{
    Animation, Band, ColourMap, Georef, Layout, Look, Slice, Summary, is_animation, is_picture,
};
use carpet_lang::ir::Model;
use carpet_lang::{Fields, World};

use super::background::{BackgroundWriter, Request};
use super::layer::outside;
use super::{BAND, Layer, bands};
use crate::checkpoint::AnimationState;
use crate::error::{Result, refuse};
use crate::simulation::Simulation;

const STEP: &str = "{step}";
/// Bands that may wait for the writer while there are steps to take, and otherwise.
const BACKLOG: [usize; 2] = [(1 << 30) / BAND, 4];

/// How pictures look.
#[derive(Clone, Debug, Default)]
pub struct Appearance {
    pub colours: ColourMap,
    pub ranges: Vec<(String, [f64; 2])>,
    /// The substate that gives the hill shading.
    pub shade: Option<String>,
    pub slice: Option<Slice>,
}

pub struct Outputs {
    outputs: Vec<Output>,
    terrain: Option<Layer>,
    /// No more than one save's worth of bands waits, so it is at most one more copy.
    backlog: usize,
    /// It is started for the first file.
    writer: Option<BackgroundWriter>,
}

struct Output {
    layer: Layer,
    path: PathBuf,
    layout: Layout,
    saved_at: Option<i32>,
}

impl Output {
    /// Whether all its frames go into one file.
    fn is_animation(&self) -> bool {
        is_animation(&self.path) && numbered(&self.path, 0) == self.path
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
        let ranges = appearance
            .ranges
            .iter()
            .map(|(name, range)| Ok((Layer::find(model, name)?.fields, *range)));
        let ranges = ranges.collect::<Result<Vec<_>>>()?;
        let mut outputs: Vec<Output> = Vec::new();
        for (name, path) in files {
            let layer = Layer::find(model, name)?;
            let range = ranges
                .iter()
                .rfind(|(fields, _)| fields.contains(layer.fields.first))
                .map(|found| found.1);
            let (colours, slice, shaded) =
                (appearance.colours, appearance.slice, terrain.is_some() && is_picture(path));
            let layout = Layout {
                shape: world.size[..model.dimension].iter().rev().copied().collect(),
                components: layer.is_array.then_some(layer.fields.count),
                kind: layer.kind(),
                georef: georef.cloned(),
                description: None,
                look: Look {
                    title: name.clone(),
                    caption: String::new(),
                    colours,
                    range,
                    slice,
                    shaded,
                    classes: Vec::new(),
                },
            };
            camelot_rasters::check_writable(&numbered(path, 0), &layout)?;
            outputs.push(Output { layer, path: path.clone(), layout, saved_at: None });
        }
        Ok(Outputs { outputs, terrain, backlog: 0, writer: None })
    }

    /// Refuses a model under which the run would take frames that are unlike the last.
    pub fn check_frames(&self, model: &Model) -> Result<()> {
        for output in self.outputs.iter().filter(|it| Self::takes_frames(&it.path)) {
            let (name, path) = (&output.layer.name, output.path.display());
            let is_same = |it: Layer| {
                (it.ty, it.fields.count) == (output.layer.ty, output.layer.fields.count)
            };
            if !Layer::find(model, name).is_ok_and(is_same) {
                return refuse(format!(
                    "{path} takes frames of `{name}`, so every rule of the run must have that \
                     substate with the same type, and {} does not",
                    model.sources.files[0].name
                ));
            }
            if let Some(terrain) = &self.terrain
                && output.layout.look.shaded
            {
                Layer::find(model, &terrain.name)?;
            }
        }
        Ok(())
    }

    /// Lets each animation go on from where a checkpoint has it. Names those that cannot, since
    /// their file has gone or been replaced.
    pub fn resume(&mut self, states: &[AnimationState]) -> Result<Vec<PathBuf>> {
        let mut incomplete = Vec::new();
        for index in 0..self.outputs.len() {
            let output = &mut self.outputs[index];
            let state = states.iter().find(|it| it.path.file_name() == output.path.file_name());
            let same = states.iter().find(|it| it.path == output.path);
            let Some(state) = same.or(state) else { continue };
            match Animation::resume(&output.path, state.progress)? {
                Some(animation) => {
                    output.saved_at = state.last_step;
                    self.send(index, Request::Resume(animation.into()))?;
                }
                None => incomplete.push(output.path.clone()),
            }
        }
        Ok(incomplete)
    }

    /// Whether a file can take the grid at more than one step.
    pub fn takes_frames(path: &Path) -> bool {
        is_animation(path) || numbered(path, 0) != path
    }

    /// Saves the present step to the files that take frames.
    pub fn save_frame(&mut self, simulation: &mut Simulation) -> Result<()> {
        let framed: Vec<_> = (0..self.outputs.len())
            .filter(|&index| Self::takes_frames(&self.outputs[index].path))
            .collect();
        let bytes: usize = framed.iter().map(|&index| self.outputs[index].layer.cell_bytes()).sum();
        // A grid that is spread over machines may not fit in this one.
        let most = BACKLOG[usize::from(!simulation.cluster().is_in_process())];
        self.backlog =
            ((bytes * simulation.cell_count()).div_ceil(BAND) + 3 * framed.len()).min(most);
        framed.into_iter().try_for_each(|index| self.save(index, simulation))
    }

    /// Waits until the frames so far are on the disk, since a resumed run would not save them.
    pub fn flush(&mut self) -> Result<Vec<AnimationState>> {
        let mut states = Vec::new();
        let Some(writer) = &mut self.writer else { return Ok(states) };
        for (index, Output { path, saved_at, .. }) in self.outputs.iter().enumerate() {
            writer.send(index, Request::Publish, 0)?;
            if let Some(&progress) = writer.published.get(&index) {
                states.push(AnimationState { path: path.clone(), last_step: *saved_at, progress });
            }
        }
        Ok(states)
    }

    /// Saves to every file, and waits until all are whole. One that fails does not stop the others.
    pub fn finish(&mut self, simulation: &mut Simulation) -> Result<()> {
        let outcomes = (0..self.outputs.len()).map(|index| {
            self.backlog = BACKLOG[1];
            self.save(index, simulation)?;
            self.backlog = 0;
            self.send(index, Request::Publish)
        });
        outcomes.collect::<Vec<_>>().into_iter().collect()
    }

    fn save(&mut self, index: usize, simulation: &mut Simulation) -> Result<()> {
        let (output, step) = (&mut self.outputs[index], simulation.step());
        if output.saved_at.replace(step) == Some(step) {
            return Ok(());
        }
        // The rule may have changed since the start.
        let model = simulation.model().clone();
        let layer = Layer::find(&model, &output.layer.name)?;
        let components = layer.is_array.then_some(layer.fields.count);
        let mut layout = Layout { kind: layer.kind(), components, ..output.layout.clone() };
        let begin = if output.is_animation() { Request::BeginFrame } else { Request::BeginFile };
        let path = numbered(&output.path, step);
        layout.look.caption = format!("step {step}");
        layout.look.range = layout.look.range.or(simulation.colour_range(layer.substate));
        let terrain = if layout.look.shaded { self.terrain.as_ref() } else { None };
        let terrain = terrain.map(|terrain| Layer::find(&model, &terrain.name)).transpose()?;
        let summary = summary(simulation, &layer)?;
        self.send(index, begin(path, layout.into(), summary))?;
        for cells in bands(simulation.cell_count(), layer.cell_bytes()) {
            let heights =
                terrain.as_ref().map(|terrain| terrain.numbers(simulation, cells.clone()));
            let band = band(simulation, &layer, cells)?;
            self.send(index, Request::Band(band, heights.transpose()?))?;
        }
        self.send(index, Request::End)
    }

    fn send(&mut self, output: usize, request: Request) -> Result<()> {
        let writer = self.writer.take().map_or_else(BackgroundWriter::start, Ok)?;
        self.writer.insert(writer).send(output, request, self.backlog)
    }
}

/// The file for a step.
pub fn numbered(path: &Path, step: i32) -> PathBuf {
    match path.file_name().and_then(|name| name.to_str()) {
        Some(name) => path.with_file_name(name.replace(STEP, &step.to_string())),
        None => path.into(),
    }
}

/// The step for which a name with `{step}` in it is that of `file`, whatever their folders.
pub fn frame_step(path: &Path, file: &Path) -> Option<i32> {
    let (pattern, name) = (path.file_name()?.to_str()?, file.file_name()?.to_str()?);
    let rest = name.strip_prefix(pattern.split_once(STEP)?.0)?;
    let mut steps = (1..=rest.len()).filter_map(|length| rest.get(..length)?.parse().ok());
    steps.find(|&step| step >= 0 && numbered(path, step).file_name() == file.file_name())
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
    Ok(Band {
        values,
        missing: flags.iter().flat_map(|&flag| std::iter::repeat_n(flag == 1, elements)).collect(),
    })
}
