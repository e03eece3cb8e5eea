//! A raster that changes with time: the bands of one file, or files whose names fit a pattern.

use std::path::{Path, PathBuf};

use super::stack_times::{FrameTimes, dates_in_names, times_of_bands};
use super::warp::{self, Warp};
use super::{Target, files_of, open_aligned};
use crate::codec::has_extension;
use crate::error::{Error, Fault, Result};
use crate::formats;
use crate::formats::gdal::Raster;
use crate::geo::georef::misalignment;
use crate::grid::{Header, xyz};
use crate::reader::{OF_GDAL, Reader, file_and_part, open};
use crate::values::Band;
use crate::values::kind::Kind;

/// Of more files than this in a format that is slow to open, only so many are checked beforehand.
const MOST_CHECKED: usize = 20;

pub struct Stack {
    frames: Frames,
    target: Target,
    pub times: FrameTimes,
    /// That of the first frame, once it is on the grid.
    pub header: Header,
    /// What is done to bring a frame onto the grid, for people.
    pub treatment: Option<String>,
}

enum Frames {
    /// Each with its part.
    Files(Vec<PathBuf>),
    Bands {
        path: PathBuf,
        raster: Raster,
        warp: Option<Box<Warp>>,
    },
    /// Along the first axis of a `.npy`. The reader is at the start of frame `next`.
    Array {
        path: PathBuf,
        count: usize,
        reader: Box<Reader>,
        next: usize,
    },
}

impl Stack {
    /// `axes` is the number that a frame has. If `holds`, a frame's time is the start of the period
    /// that it stands for, where the file gives that.
    pub fn open(name: &Path, target: Target, axes: usize, holds: bool) -> Result<Stack, Error> {
        let (path, part) = file_and_part(name);
        let target = Target { takes_all_cores: false, ..target };
        let in_file = |fault: Fault| fault.in_file(&path);
        let (frames, times, first) = if is_pattern(&path) {
            let files = files_matching(&path);
            if files.is_empty() {
                return Err(in_file(Fault("no file has such a name".into())));
            }
            let (files, times): (Vec<_>, _) =
                match dated_bands(&files, part.as_deref(), &target.substate, holds)? {
                    Some(frames) => {
                        let (dates, files) = frames.into_iter().unzip();
                        (files, FrameTimes::Dates(dates))
                    }
                    None => {
                        let (files, times) = dates_in_names(files);
                        (files.iter().map(|file| with_part(file, part.as_deref())).collect(), times)
                    }
                };
            let first = open_aligned(&files[0], &target)?;
            (Frames::Files(files), times, first)
        } else if has_extension(&path, "npy") {
            let (reader, first) = (Box::new(open(&path)?), open(name)?);
            if reader.header().shape.len() > axes + 1 {
                return Err(in_file(Fault(format!(
                    "it has shape {:?}, but a frame has {axes} axes",
                    reader.header().shape
                ))));
            }
            let count =
                if reader.header().shape.len() > axes { reader.header().shape[0] } else { 1 };
            (
                Frames::Array { path: path.clone(), count, reader, next: 0 },
                FrameTimes::Unstated(None),
                first,
            )
        } else {
            // Some formats are folders.
            let raster = Raster::open(&path, part.as_deref(), &target.substate).map_err(
                |fault| match path.is_dir() {
                    true => in_file(Fault(format!(
                        "it is a folder; name its files, as in '{}'",
                        path.join("*.tif").display()
                    ))),
                    false => in_file(fault),
                },
            )?;
            let plain = raster.with_bands(0..1).decoder(OF_GDAL).map(|it| Reader::new(&path, it));
            let (warp, first) = match (&target.grid, plain) {
                (Some(grid), plain)
                    if plain
                        .as_ref()
                        .map_or(warp::is_placed(&raster), |it| grid.differs_from(it)) =>
                {
                    let warp = Warp::plan(&raster, grid, &target).map_err(in_file)?;
                    let first = warp.open(&path, raster.with_bands(0..1));
                    (Some(warp.into()), first)
                }
                (_, plain) => (None, plain.map_err(in_file)?),
            };
            let times = times_of_bands(&raster, holds);
            (Frames::Bands { path: path.clone(), raster, warp }, times, first)
        };
        first.check_band()?;
        let mut header = first.header().clone();
        if matches!(frames, Frames::Array { .. }) && header.shape.len() > axes {
            header.shape.remove(0);
        }
        Ok(Stack { frames, target, times, header, treatment: first.treatment })
    }

    pub fn count(&self) -> usize {
        match &self.frames {
            Frames::Files(files) => files.len(),
            Frames::Bands { raster, .. } => raster.bands.len(),
            Frames::Array { count, .. } => *count,
        }
    }

    /// The file that holds a frame.
    pub fn file(&self, frame: usize) -> PathBuf {
        match &self.frames {
            Frames::Files(files) => file_and_part(&files[frame]).0,
            Frames::Bands { path, .. } | Frames::Array { path, .. } => path.clone(),
        }
    }

    /// Opens the frames that are files of their own, to find those that are unlike the first.
    pub fn check(&self) -> Result<(), Error> {
        let Frames::Files(files) = &self.frames else { return Ok(()) };
        let is_quick = self.treatment.is_none() && formats::opener(&self.file(0)).is_some();
        let stride = if is_quick { 1 } else { files.len().div_ceil(MOST_CHECKED) };
        files.iter().rev().step_by(stride).try_for_each(|file| self.open_file(file).map(drop))
    }

    /// All the values of a frame.
    pub fn read(&mut self, frame: usize, kind: Kind) -> Result<Band, Error> {
        let cells = self.header.shape.iter().product();
        let mut reader = match &mut self.frames {
            Frames::Files(files) => {
                let file = files[frame].clone();
                self.open_file(&file)?
            }
            Frames::Bands { path, raster, warp } => {
                let band = raster.with_bands(frame..frame + 1);
                match warp {
                    Some(warp) => warp.open(path, band),
                    None => {
                        Reader::new(path, band.decoder(OF_GDAL).map_err(|it| it.in_file(path))?)
                    }
                }
            }
            Frames::Array { path, reader, next, .. } => {
                if frame < *next {
                    (**reader, *next) = (open(path)?, 0);
                }
                (*next..frame).try_for_each(|_| reader.read(cells, kind).map(drop))?;
                *next = frame + 1;
                return reader.read(cells, kind);
            }
        };
        reader.read(cells, kind)
    }

    fn open_file(&self, file: &Path) -> Result<Reader, Error> {
        let reader = open_aligned(file, &self.target)?;
        reader.check_band()?;
        let (own, first) = (reader.header(), &self.header);
        let layers = [("it", own.georef.as_ref()), ("the first frame", first.georef.as_ref())];
        let problem = match own.shape == first.shape {
            true => misalignment(layers, xyz(&own.shape)),
            false => Some("its size is not that of the first frame".into()),
        };
        problem.map_or(Ok(reader), |problem| Err(Fault(problem).in_file(file)))
    }
}

/// All that is read for a file's name or a pattern.
pub fn files_behind(name: &Path) -> Vec<PathBuf> {
    // Of thousands of frames, only those that surely refer to others are worth opening.
    let own = |file: PathBuf| {
        if file == name || has_extension(&file, "vrt") { files_of(&file) } else { vec![file] }
    };
    files_matching(name).into_iter().flat_map(own).collect()
}

/// Whether a file of this name would be one of a pattern's frames.
pub fn fits_pattern(pattern: &Path, file: &Path) -> bool {
    let [pattern, file] = [pattern, file].map(|it| std::path::absolute(it).unwrap_or_default());
    let options =
        glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    let fits = |it: glob::Pattern| it.matches_path_with(&file, options);
    is_pattern(&pattern)
        && formats::is_known(&file)
        && glob::Pattern::new(&escaped(&pattern)).is_ok_and(fits)
}

/// The name of a folder that exists is not a pattern, whatever signs it has.
fn escaped(pattern: &Path) -> String {
    let folder = pattern.ancestors().find(|it| it.is_dir()).unwrap_or(Path::new(""));
    let rest = pattern.strip_prefix(folder).unwrap_or(pattern);
    Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(rest).to_string_lossy().into()
}

/// Every frame of files that have dates of their own, as daily NetCDF files do, in order of time.
fn dated_bands(
    files: &[PathBuf],
    part: Option<&str>,
    substate: &str,
    holds: bool,
) -> Result<Option<Vec<(f64, PathBuf)>>, Error> {
    let mut frames = Vec::new();
    for file in files {
        if formats::opener(file).is_some() {
            return Ok(None);
        }
        let raster = Raster::open(file, part, substate).map_err(|fault| fault.in_file(file))?;
        let FrameTimes::Dates(dates) = times_of_bands(&raster, holds) else { return Ok(None) };
        let (name, count) = (with_part(file, part), dates.len());
        let band =
            |number: usize| with_part(&name, (count > 1).then(|| number.to_string()).as_deref());
        frames.extend(dates.into_iter().zip((1..).map(band)));
    }
    frames.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(Some(frames))
}

fn with_part(file: &Path, part: Option<&str>) -> PathBuf {
    part.map_or(file.into(), |part| format!("{}:{part}", file.display()).into())
}

fn is_pattern(path: &Path) -> bool {
    !path.exists() && path.to_string_lossy().contains(['*', '?', '['])
}

/// The files whose names fit a pattern such as `radar/*.tif`. Any other name stands for itself.
fn files_matching(pattern: &Path) -> Vec<PathBuf> {
    if !is_pattern(pattern) {
        return vec![pattern.into()];
    }
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&escaped(pattern), options).into_iter().flatten().flatten();
    let found: Vec<_> = found.collect();
    // `radar/*` also fits the sidecars of its frames.
    let has_known = found.iter().any(|file| formats::is_known(file));
    found.into_iter().filter(|file| !has_known || formats::is_known(file)).collect()
}
