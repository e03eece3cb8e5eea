//! Saves substates. A thread of its own encodes and writes while the run goes on.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use camelot_rasters::{
    Band, ColourMap, Georef, Layout, Look, Slice, Summary, Writer, is_animation, is_picture,
};
use carpet_lang::World;
use carpet_lang::ir::Model;

use super::layer::outside;
use super::{BAND, Layer, bands};
use crate::error::{Error, Result, refuse};
use crate::pool::spawn;
use crate::simulation::Simulation;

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
    orders: Option<Sender<(usize, Order)>>,
    receipts: Receiver<Result<()>>,
    pending: usize,
    /// No more than one save's worth of bands waits, so it is at most one more copy.
    allowance: usize,
    writer: Option<JoinHandle<()>>,
}

struct Output {
    layer: Layer,
    path: PathBuf,
    layout: Layout,
    saved_at: Option<i32>,
}

enum Order {
    Begin(PathBuf, Box<Layout>, Summary),
    Band(Band, Option<Vec<f64>>),
    Finish,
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
                .rfind(|(fields, _)| fields.contains(&layer.fields.start))
                .map(|found| found.1);
            let (colours, slice, shaded) =
                (appearance.colours, appearance.slice, terrain.is_some() && is_picture(path));
            let layout = Layout {
                shape: world.size[..model.dimension].iter().rev().copied().collect(),
                components: layer.is_array.then(|| layer.fields.len()),
                kind: layer.kind(),
                georef: georef.cloned(),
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
        let ((orders, inbox), (outbox, receipts)) = (channel(), channel());
        let write = move || {
            let mut writers = HashMap::new();
            for (output, order) in inbox {
                let _ = outbox.send(carry_out(order, output, &mut writers));
            }
        };
        let writer = (!outputs.is_empty()).then(|| spawn(write)).transpose()?;
        Ok(Outputs {
            outputs,
            terrain,
            orders: Some(orders),
            receipts,
            pending: 0,
            allowance: 0,
            writer,
        })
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
        let most = BACKLOG[usize::from(!simulation.cluster.is_in_process())];
        self.allowance =
            ((bytes * simulation.cell_count()).div_ceil(BAND) + 3 * framed.len()).min(most);
        framed.into_iter().try_for_each(|index| self.save(index, simulation))
    }

    /// Waits for the frames that are on their way. A run that is resumed would not save them.
    pub fn flush(&mut self) -> Result<()> {
        self.wait(0)
    }

    /// Saves to every file, and waits until all are whole. One that fails does not stop the others.
    pub fn finish(&mut self, simulation: &mut Simulation) -> Result<()> {
        self.allowance = BACKLOG[1];
        let outcomes = (0..self.outputs.len()).map(|index| {
            self.save(index, simulation)?;
            self.send(index, Order::Finish)?;
            self.wait(0)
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
        if (layer.ty, layer.fields.len()) != (output.layer.ty, output.layer.fields.len()) {
            return refuse(format!(
                "`{}` changes its type with the rule, so it has no frames",
                layer.name
            ));
        }
        let (path, mut layout) = (numbered(&output.path, step), output.layout.clone());
        let is_complete = !is_animation(&path) || path != output.path;
        layout.look.caption = format!("step {step}");
        layout.look.range = layout.look.range.or(simulation.colour_range(layer.substate));
        let terrain = self.terrain.as_ref().filter(|_| layout.look.shaded);
        let terrain = terrain.map(|terrain| Layer::find(&model, &terrain.name)).transpose()?;
        let summary = summary(simulation, &layer)?;
        self.send(index, Order::Begin(path, layout.into(), summary))?;
        for cells in bands(simulation.cell_count(), layer.cell_bytes()) {
            let heights =
                terrain.as_ref().map(|terrain| terrain.numbers(simulation, cells.clone()));
            let band = band(simulation, &layer, cells)?;
            self.send(index, Order::Band(band, heights.transpose()?))?;
        }
        if is_complete { self.send(index, Order::Finish) } else { Ok(()) }
    }

    fn send(&mut self, output: usize, order: Order) -> Result<()> {
        // If the writer is gone, so is its receipt.
        let _ = self.orders.as_ref().map(|orders| orders.send((output, order)));
        self.pending += 1;
        self.wait(self.allowance)
    }

    fn wait(&mut self, allowed: usize) -> Result<()> {
        while self.pending > allowed {
            self.pending -= 1;
            self.receipts
                .recv()
                .map_err(|_| Error::Node("the writer of files has stopped".into()))??;
        }
        Ok(())
    }
}

impl Drop for Outputs {
    /// Frames that are on their way are finished, and half-written files removed.
    fn drop(&mut self) {
        self.orders = None;
        let _ = self.writer.take().map(JoinHandle::join);
    }
}

/// After a failure the file's writer is gone, and its other orders pass.
fn carry_out(order: Order, output: usize, writers: &mut HashMap<usize, Writer>) -> Result<()> {
    let writer = match (order, writers.remove(&output)) {
        (Order::Begin(path, layout, summary), None) => {
            camelot_rasters::create(&path, &layout, &summary)?
        }
        (Order::Begin(_, layout, summary), Some(mut writer)) => {
            writer.next_frame(&summary, &layout.look).map(|()| writer)?
        }
        (Order::Band(band, None), Some(mut writer)) => writer.write(&band).map(|()| writer)?,
        (Order::Band(band, Some(heights)), Some(mut writer)) => {
            writer.write_over(&band, &heights).map(|()| writer)?
        }
        (Order::Finish, Some(writer)) => return Ok(writer.finish()?),
        (_, None) => return Ok(()),
    };
    writers.insert(output, writer);
    Ok(())
}

/// The file for a step.
pub fn numbered(path: &Path, step: i32) -> PathBuf {
    match path.file_name().and_then(|name| name.to_str()) {
        Some(name) => path.with_file_name(name.replace("{step}", &step.to_string())),
        None => path.into(),
    }
}

fn summary(simulation: &mut Simulation, layer: &Layer) -> Result<Summary> {
    let statistics = simulation.statistics(layer.fields.clone())?;
    let mut summary =
        Summary { min: statistics.min, max: statistics.max, any_missing: simulation.world.masked };
    if !(summary.min.is_finite() && summary.max.is_finite()) {
        (summary.min, summary.max) = (f64::MAX, f64::MIN);
        let cell_count = simulation.cell_count();
        for (field, cells) in
            layer.fields.clone().flat_map(|field| bands(cell_count, 8).map(move |it| (field, it)))
        {
            let element = Layer { fields: field..field + 1, ..layer.clone() };
            for value in element.numbers(simulation, cells)?.into_iter().filter(|it| it.is_finite())
            {
                (summary.min, summary.max) = (summary.min.min(value), summary.max.max(value));
            }
        }
    }
    Ok(summary)
}

fn band(simulation: &mut Simulation, layer: &Layer, cells: Range<usize>) -> Result<Band> {
    let (elements, bytes) = (layer.fields.len(), layer.ty.bytes());
    let mut values = Vec::new();
    for (element, field) in layer.fields.clone().enumerate() {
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
