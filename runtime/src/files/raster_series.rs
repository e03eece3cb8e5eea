//! A substate that follows a stack of rasters through the run. Each frame is read and aligned on
//! another thread, while the steps of the frame before it are taken.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use camelot_rasters::align::{FrameTimes, Stack, files_behind};
use camelot_rasters::{Band, Kind};
use camelot_rasters::{file_and_part, xyz};
use carpet_lang::ir::{InterpolationNames, Model, TimeUnit};
use carpet_lang::{Bits, Ty};

use super::hexagons::{Method, Regridding};
use super::load::{count_nan, missing_or_nan};
use super::{Extent, InputFiles, Layer, bands, check_alignment, outside};
use crate::error::{Error, NodeFailure, Result, refuse};
use crate::simulation::Simulation;
use crate::system::spawn;
use crate::tables::{Calendar, Clock, Times};

/// What the settings say of one series.
pub struct SeriesOptions<'a> {
    pub clock: &'a Clock,
    /// The time from one frame to the next, if they do not say.
    pub period: Option<f64>,
    pub is_linear: bool,
    /// What NODATA cells are, if not 0.
    pub nodata: Option<&'a str>,
}

pub struct RasterSeries {
    pub layer: Layer,
    pub times: Times,
    pub is_linear: bool,
    /// The file of each frame, and all files that are read.
    frame_files: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
    /// What is done to each frame, for people.
    pub treatment: Option<String>,
    /// That of its values, if the file names one.
    pub unit: Option<String>,
    filling: Bits,
    method: Method,
    /// Until the first frame is wanted.
    stack: Option<Stack>,
    loader: Option<Loader>,
    /// The last frame that was read, which interpolation needs twice.
    latest: Option<(usize, Arc<Frame>)>,
}

struct Frame {
    values: Vec<u8>,
    /// The cells within the domain that were NODATA.
    gaps: usize,
}

/// The thread that reads frames. It stays, since GDAL takes long to set up for each thread.
struct Loader {
    requests: Option<Sender<usize>>,
    frames: Receiver<Result<Frame>>,
    /// The frame that it has been asked for.
    ahead: Option<usize>,
    thread: Option<JoinHandle<()>>,
}

impl RasterSeries {
    pub fn open(
        model: &Model,
        (name, source): (&str, &Path),
        (files, grid): (&InputFiles, Extent),
        options: SeriesOptions,
    ) -> Result<RasterSeries> {
        let (layer, is_linear) = (Layer::single(model, name)?, options.is_linear);
        if is_linear && (!layer.ty.is_float() || model.substates[layer.substate].is_array) {
            return refuse(format!(
                "`{name}` cannot be interpolated, since it is not a plain `float` or `double`"
            ));
        }
        let target = files.target(&layer, grid.map_grid().filter(|_| files.aligns()));
        let stack = Stack::open(source, target, model.dimension, !is_linear)?;
        let (shown, header) = (source.display().to_string(), &stack.header);
        check_alignment(
            model,
            [
                grid,
                Extent { name: &shown, size: xyz(&header.shape), georef: header.georef.as_ref() },
            ],
        )?;
        stack.check()?;
        let filling = options.nodata.map(|value| layer.ty.parse(value)).transpose();
        let filling = filling.or_else(|cause| refuse(format!("`--nodata {name}`: {cause}")))?;
        Ok(RasterSeries {
            times: times(&stack, &options).or_else(|cause| refuse(format!("{shown}: {cause}")))?,
            is_linear,
            frame_files: (0..stack.count()).map(|frame| stack.file(frame)).collect(),
            files: files_behind(&file_and_part(source).0),
            treatment: stack.treatment.clone(),
            unit: stack.header.units.iter().find(|it| !it.is_empty()).cloned(),
            filling: filling.unwrap_or(0),
            method: files.method(&layer, &stack.header),
            stack: Some(stack),
            loader: None,
            latest: None,
            layer,
        })
    }

    pub fn file_of(&self, frame: usize) -> &Path {
        &self.frame_files[frame]
    }

    /// Whether the last frame is 0 everywhere, as after a storm. Ask before the first is written.
    pub fn ends_with_zeros(&mut self) -> Result<bool> {
        let stack = self.stack.as_mut().expect("no frame has been written");
        let last = stack.read(stack.count() - 1, self.layer.kind())?;
        let last = Frame::of(last, self.layer.ty, self.filling, &[]);
        Ok(last.values.iter().all(|&byte| byte == 0))
    }

    /// Gives the substate a frame, and the number of cells that were NODATA in it.
    pub fn write(&mut self, simulation: &mut Simulation, index: usize) -> Result<usize> {
        let (frame, name) = (self.frame(simulation, index)?, self.layer.name.clone());
        write(simulation, &name, &frame.values)?;
        if self.is_linear {
            let next = self.frame(simulation, (index + 1).min(self.frame_files.len() - 1))?;
            let names = InterpolationNames::of(&name);
            write(simulation, &names.frame, &frame.values)?;
            write(
                simulation,
                &names.change,
                &difference(self.layer.ty, &next.values, &frame.values),
            )?;
        }
        Ok(frame.gaps)
    }

    /// Makes the substate 0, as it is before the first frame.
    pub fn clear(&self, simulation: &mut Simulation) -> Result<()> {
        let zeros = vec![0; simulation.cell_count() * self.layer.ty.bytes()];
        let InterpolationNames { frame, change, .. } = InterpolationNames::of(&self.layer.name);
        let names = if self.is_linear {
            vec![&self.layer.name, &frame, &change]
        } else {
            vec![&self.layer.name]
        };
        names.into_iter().try_for_each(|name| write(simulation, name, &zeros))
    }

    fn frame(&mut self, simulation: &mut Simulation, index: usize) -> Result<Arc<Frame>> {
        if let Some((_, frame)) = self.latest.as_ref().filter(|latest| latest.0 == index) {
            return Ok(frame.clone());
        }
        if let Some(stack) = self.stack.take() {
            let outside = outside(simulation, 0..simulation.cell_count())?;
            let (layer, filling, method) = (self.layer.clone(), self.filling, self.method);
            let world = simulation.world().clone();
            self.loader = Some(Loader::start(stack, layer.kind(), move |band| {
                let Frame { values, gaps } = match world.squares {
                    Some(_) => Frame::of(band, layer.ty, filling, &[]),
                    None => return Frame::of(band, layer.ty, filling, &outside),
                };
                let mut regridding = Regridding::from_file(&world, (layer.kind(), 1), method);
                let (_, band) = regridding.pass(0, Band { values, missing: Vec::new() });
                Frame { gaps, ..Frame::of(band, layer.ty, filling, &outside) }
            })?);
        }
        let loader = self.loader.as_mut().ok_or(NodeFailure::FileReader)?;
        let frame = Arc::new(loader.take(index)?);
        if index + 1 < self.frame_files.len() {
            loader.ask_for(index + 1);
        }
        self.latest = self.is_linear.then(|| (index, frame.clone()));
        Ok(frame)
    }
}

fn times(stack: &Stack, options: &SeriesOptions) -> Result<Times, String> {
    let (clock, count) = (options.clock, stack.count());
    let own_unit =
        |name: &Option<String>| name.as_deref().and_then(|it| it.parse::<TimeUnit>().ok());
    let times = match (&stack.times, clock.unit, options.period) {
        (FrameTimes::Dates(dates), Some(_), _) => Times::Dates(dates.clone()),
        (FrameTimes::Elapsed(times, name), Some(unit), _) if own_unit(name).is_some() => {
            let seconds = own_unit(name).map_or(1.0, TimeUnit::seconds);
            Times::Clock(times.iter().map(|time| time * seconds / unit.seconds()).collect())
        }
        (own, _, Some(period)) => {
            if let FrameTimes::Dates(times) | FrameTimes::Elapsed(times, _) = own
                && let Some(frame) = (2..count).find(|&it| {
                    ((times[it] - times[it - 1]) / (times[1] - times[0]) - 1.0).abs() > 0.12
                })
            {
                return Err(format!(
                    "frame {} is not evenly spaced in time, as `--series-every` says it is",
                    frame + 1
                ));
            }
            Times::Clock((0..count).map(|frame| frame as f64 * period).collect())
        }
        (FrameTimes::Elapsed(times, None), ..) => Times::Clock(times.clone()),
        (FrameTimes::Dates(_) | FrameTimes::Elapsed(..), None, _) => {
            let cure = Calendar { clock: clock.clone(), start: None }.lacks_unit();
            return Err(format!("its frames have dates or times with a unit, {cure}"));
        }
        (FrameTimes::Elapsed(_, Some(unit)), ..) => {
            return Err(format!(
                "its times are in `{unit}`; space its frames with `--series-every`"
            ));
        }
        (FrameTimes::Unstated(cause), ..) => {
            let cause = cause.as_deref().unwrap_or("its frames have no times");
            return Err(format!("{cause}; space its frames with `--series-every`"));
        }
    };
    let (Times::Clock(all) | Times::Steps(all) | Times::Dates(all)) = &times;
    match (1..count)
        .find(|&frame| all[frame].partial_cmp(&all[frame - 1]) != Some(std::cmp::Ordering::Greater))
    {
        Some(frame) => {
            Err(format!("the time of frame {} is not after that of frame {frame}", frame + 1))
        }
        None => Ok(times),
    }
}

fn write(simulation: &mut Simulation, name: &str, values: &[u8]) -> Result<()> {
    let layer = Layer::single(simulation.model(), name)?;
    let bytes = layer.ty.bytes();
    bands(simulation.cell_count(), bytes).try_for_each(|cells| {
        simulation.write(
            layer.fields.first,
            cells.start,
            values[cells.start * bytes..cells.end * bytes].into(),
        )
    })
}

/// `later - earlier`, for floats or doubles.
fn difference(ty: Ty, later: &[u8], earlier: &[u8]) -> Vec<u8> {
    fn each<const N: usize>(
        a: &[u8],
        b: &[u8],
        subtract: impl Fn([u8; N], [u8; N]) -> [u8; N],
    ) -> Vec<u8> {
        let pairs = a.as_chunks().0.iter().zip(b.as_chunks().0);
        pairs.map(|(a, b)| subtract(*a, *b)).collect::<Vec<_>>().into_flattened()
    }
    match ty {
        Ty::F32 => each(later, earlier, |a, b| {
            (f32::from_le_bytes(a) - f32::from_le_bytes(b)).to_le_bytes()
        }),
        _ => each(later, earlier, |a, b| {
            (f64::from_le_bytes(a) - f64::from_le_bytes(b)).to_le_bytes()
        }),
    }
}

impl Loader {
    fn start(
        mut stack: Stack,
        kind: Kind,
        prepare: impl Fn(Band) -> Frame + Send + 'static,
    ) -> Result<Loader> {
        let ((requests, inbox), (outbox, frames)) = (channel(), channel());
        let thread = spawn(move || {
            for index in inbox {
                let frame = stack.read(index, kind).map_err(Error::from);
                let _ = outbox.send(frame.map(&prepare));
            }
        })?;
        Ok(Loader { requests: Some(requests), frames, ahead: None, thread: Some(thread) })
    }

    fn ask_for(&mut self, index: usize) {
        self.ahead = Some(index);
        // If the thread is gone, so is its reply.
        let _ = self.requests.as_ref().map(|requests| requests.send(index));
    }

    fn take(&mut self, index: usize) -> Result<Frame> {
        if self.ahead != Some(index) {
            if self.ahead.is_some() {
                let _ = self.frames.recv();
            }
            self.ask_for(index);
        }
        self.ahead = None;
        self.frames.recv().map_err(|_| NodeFailure::FileReader)?
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.requests = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Frame {
    fn of(mut band: Band, ty: Ty, filling: Bits, outside: &[u8]) -> Frame {
        if count_nan(ty, &band.values) > 0 {
            band.missing = missing_or_nan(ty, &band);
        }
        let mut gaps = 0;
        for cell in
            (0..band.missing.len()).filter(|&it| band.missing[it] && outside.get(it) != Some(&1))
        {
            ty.store(filling, &mut band.values[cell * ty.bytes()..]);
            gaps += 1;
        }
        let cells = band.values.chunks_mut(ty.bytes()).zip(outside);
        cells.filter(|(_, flag)| **flag == 1).for_each(|(cell, _)| cell.fill(0));
        Frame { values: band.values, gaps }
    }
}
