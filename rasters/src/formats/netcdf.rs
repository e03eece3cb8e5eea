//! Writes CF NetCDF.
//!
//! GDAL writes the start of a classic file, with its coordinates and their system. In that format
//! each record follows the last, and one number near the start counts them. So records are appended
//! here and then counted, and the file is whole whenever the run is killed.

use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::codec::sidecars::Sidecars;
use crate::codec::{Description, Encoder, Saver, check_scalar, convert};
use crate::error::{Error, Fault, Result, bail};
use crate::geo::crs::Crs;
use crate::geo::gdal::{Dimension, Variable, netcdf_header};
use crate::geo::georef::Georef;
use crate::grid::{Layout, Summary};
use crate::output::{GrowingFile, Output, Progress};
use crate::table::show_date;
use crate::values::Band;
use crate::values::kind::{FIRST_INEXACT, Kind, Number};

pub const SAVER: Saver = Saver { description: Description::Within, ..Saver::new(check, create) };

/// Where the number of records stands.
const COUNT_OFFSET: usize = 4;
const MOST_RECORD_BYTES: usize = u32::MAX as usize - 4;
/// A record starts with its time, as a double, and its step, as an int.
const STAMP_BYTES: usize = 12;

/// How a stack's frames are timed.
#[derive(Clone, Debug, Default)]
pub struct TimeAxis {
    /// The clock's name.
    pub name: String,
    /// `seconds`, `minutes`, `hours` or `days`.
    pub unit: Option<&'static str>,
    /// The date at time 0, in seconds since 1970.
    pub start: Option<f64>,
}

/// A file with a record for each frame, which holds one or more grids.
pub struct StackWriter {
    path: PathBuf,
    file: GrowingFile,
    grids: Vec<Values>,
    /// The grid that is being written.
    current: usize,
}

impl StackWriter {
    /// The file appears under its name with its first frame.
    pub fn create(
        path: &Path,
        grids: &[Layout],
        time: &TimeAxis,
        any_missing: bool,
    ) -> Result<StackWriter, Error> {
        let file = header(grids, Some(time), any_missing)
            .and_then(|it| Ok(GrowingFile::create(path, &it)?));
        Ok(StackWriter::of(path, file.map_err(|fault| fault.in_file(path))?, grids, any_missing))
    }

    /// Drops the frames after `progress`. `None` if the file has not those before, or other grids.
    pub fn resume(
        path: &Path,
        grids: &[Layout],
        any_missing: bool,
        progress: Progress,
    ) -> Result<Option<StackWriter>, Error> {
        let bytes: usize =
            grids.iter().map(|grid| Values::new(grid, any_missing).padded_bytes()).sum();
        let resumed = || {
            let file = GrowingFile::resume(path, progress)?;
            let Some(file) = file
                .filter(|_| progress.length - progress.last_frame == (STAMP_BYTES + bytes) as u64)
            else {
                return Ok(None);
            };
            let writer = StackWriter::of(path, file, grids, any_missing);
            writer.count_records()?;
            writer.file.cut_back().map(|()| Some(writer))
        };
        resumed().map_err(|error: io::Error| Fault::from(error).in_file(path))
    }

    fn of(path: &Path, file: GrowingFile, grids: &[Layout], any_missing: bool) -> StackWriter {
        let grids = grids.iter().map(|grid| Values::new(grid, any_missing)).collect();
        StackWriter { path: path.into(), file, grids, current: 0 }
    }

    pub fn begin_frame(&mut self, time: f64, step: i32) -> Result<(), Error> {
        self.current = 0;
        let stamp = [&time.to_be_bytes()[..], &step.to_be_bytes()].concat();
        self.file.append(&stamp).map_err(|error| Fault::from(error).in_file(&self.path))
    }

    /// Takes the cells of the first grid, then those of the second, and so on.
    pub fn write(&mut self, band: &Band) -> Result<(), Error> {
        let values = &mut self.grids[self.current];
        let written = values.encode(band).and_then(|bytes| Ok(self.file.append(&bytes)?));
        self.current += usize::from(values.position == 0);
        written.map_err(|fault| fault.in_file(&self.path))
    }

    pub fn end_frame(&mut self) -> Result<(), Error> {
        assert_eq!(self.current, self.grids.len(), "every grid has been written");
        self.file.end_frame();
        let shown =
            self.count_records().map_err(Fault::from).and_then(|()| match self.file.draft.take() {
                Some(draft) => Sidecars::outdated_by(&self.path)?.commit(draft).map(drop),
                None => Ok(()),
            });
        shown.map_err(|fault| fault.in_file(&self.path))
    }

    /// Puts the frames so far on the disk.
    pub fn publish(&mut self) -> Result<Progress, Error> {
        self.file.file.sync_data().map_err(|error| Fault::from(error).in_file(&self.path))?;
        Ok(self.file.progress)
    }

    fn count_records(&self) -> io::Result<()> {
        self.file
            .file
            .write_all_at(&(self.file.progress.frames as u32).to_be_bytes(), COUNT_OFFSET as u64)
    }
}

fn check(layout: &Layout) -> Result<()> {
    check_scalar(layout, "a NetCDF variable")?;
    if Values::new(layout, true).padded_bytes() > MOST_RECORD_BYTES {
        bail!("a grid in NetCDF can have up to 4 GB; save it as .tif or .npy");
    }
    header(std::slice::from_ref(layout), None, true).map(drop)
}

/// A map that has no time is the only band of its variable.
fn create(layout: &Layout, summary: &Summary, output: &mut Output) -> Result<Box<dyn Encoder>> {
    let mut header = header(std::slice::from_ref(layout), None, summary.any_missing)?;
    header[COUNT_OFFSET..][..4].copy_from_slice(&1u32.to_be_bytes());
    output.file.write_all(&header)?;
    output.file.write_all(&1i32.to_be_bytes())?;
    Ok(Box::new(Values::new(layout, summary.any_missing)))
}

fn header(grids: &[Layout], time: Option<&TimeAxis>, any_missing: bool) -> Result<Vec<u8>> {
    let (shape, [_, rows, _]) = (&grids[0].shape, grids[0].xyz());
    let coordinate = |name: &str, kind, axis, attributes, values| Variable {
        name: name.into(),
        kind,
        dimensions: vec![axis],
        attributes,
        fill: None,
        is_map: false,
        values,
    };
    let (name, role) = if time.is_some() { ("time", "TEMPORAL") } else { ("band", "") };
    let mut dimensions = vec![Dimension { name: name.into(), role, length: 0 }];
    let mut variables = match time {
        Some(time) => vec![
            coordinate("time", Kind::F64, 0, time.attributes(), vec![]),
            coordinate("step", Kind::I32, 0, vec![("long_name", "steps taken".into())], vec![]),
        ],
        None => vec![coordinate("band", Kind::I32, 0, vec![], vec![])],
    };
    let map = grids[0].georef.clone().unwrap_or(Georef::placeholder(rows));
    let axes = [
        ("level", "", "Z", [0.5, 1.0]),
        ("y", "HORIZONTAL_Y", "Y", [map.north, -map.cell_height]),
        ("x", "HORIZONTAL_X", "X", [map.west, map.cell_width]),
    ];
    for (&length, (name, role, letter, [edge, stride])) in
        shape.iter().zip(&axes[3 - shape.len()..])
    {
        let centres = (0..length).map(|cell| edge + (cell as f64 + 0.5) * stride).collect();
        variables.push(coordinate(
            name,
            Kind::F64,
            dimensions.len(),
            vec![("axis", letter.to_string())],
            centres,
        ));
        dimensions.push(Dimension { name: name.to_string(), role, length });
    }
    for grid in grids {
        let Values { stored, fill, .. } = Values::new(grid, any_missing);
        let mut name =
            grid.look.title.trim_end_matches(']').replace(|it: char| !it.is_alphanumeric(), "_");
        while name.is_empty() || variables.iter().any(|other| other.name == name) {
            name.push('_');
        }
        let mut attributes = vec![("long_name", grid.look.title.clone())];
        attributes.extend(grid.description.clone().map(|text| ("comment", text)));
        attributes.retain(|attribute| !attribute.1.is_empty());
        let (dimensions, is_map) = ((0..dimensions.len()).collect(), shape.len() > 1);
        variables.push(Variable {
            name,
            kind: stored,
            dimensions,
            attributes,
            fill,
            is_map,
            values: vec![],
        });
    }
    let wkt = Crs::of(&map).map(Crs::wkt).transpose()?;
    netcdf_header(&dimensions, &variables, wkt.as_deref())
}

impl TimeAxis {
    fn attributes(&self) -> Vec<(&'static str, String)> {
        let mut attributes = vec![("long_name", self.name.clone()), ("axis", "T".into())];
        match (self.unit, self.start) {
            (Some(unit), Some(start)) => attributes.extend([
                ("standard_name", "time".into()),
                ("units", format!("{unit} since {}", show_date(start))),
                ("calendar", "proleptic_gregorian".into()),
            ]),
            (unit, _) => attributes.push(("units", unit.unwrap_or("1").into())),
        }
        attributes
    }
}

/// The values of one grid in a record.
struct Values {
    kind: Kind,
    /// The classic format has no unsigned numbers and no long ones.
    stored: Kind,
    fill: Option<f64>,
    count: usize,
    position: usize,
}

impl Values {
    fn new(grid: &Layout, any_missing: bool) -> Values {
        let (stored, fill) = match grid.kind {
            Kind::I8 | Kind::U8 => (Kind::I16, i16::MIN.into()),
            Kind::I16 if !any_missing => (Kind::I16, 0.0),
            Kind::I32 if !any_missing => (Kind::I32, 0.0),
            Kind::I16 | Kind::U16 => (Kind::I32, i32::MIN.into()),
            Kind::F32 => (Kind::F32, f64::NAN),
            _ => (Kind::F64, f64::NAN),
        };
        let count = grid.shape.iter().product();
        Values { kind: grid.kind, stored, fill: any_missing.then_some(fill), count, position: 0 }
    }

    fn padded_bytes(&self) -> usize {
        (self.count * self.stored.bytes()).next_multiple_of(4)
    }

    /// After the last band it is ready for the next record.
    fn encode(&mut self, band: &Band) -> Result<Vec<u8>> {
        let Values { kind, stored, .. } = *self;
        if matches!(kind, Kind::I64 | Kind::U64)
            && band.numbers(kind).flatten().any(|it| it.real().abs() > FIRST_INEXACT)
        {
            bail!("NetCDF cannot hold an integer beyond 2⁵³ exactly; save it as .npy or .tif");
        }
        let mut bytes =
            convert::values(&band.values, kind, stored).expect("the stored kind is wider");
        stored.fill(&mut bytes, &band.missing, Number::Real(self.fill.unwrap_or(0.0)));
        match stored.bytes() {
            2 => bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .for_each(|it| *it = u16::from_ne_bytes(*it).to_be_bytes()),
            4 => bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .for_each(|it| *it = u32::from_ne_bytes(*it).to_be_bytes()),
            _ => bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .for_each(|it| *it = u64::from_ne_bytes(*it).to_be_bytes()),
        }
        self.position = (self.position + bytes.len() / stored.bytes()) % self.count;
        if self.position == 0 {
            bytes.resize(bytes.len() + self.padded_bytes() - self.count * stored.bytes(), 0);
        }
        Ok(bytes)
    }
}

impl Encoder for Values {
    fn write(&mut self, _: usize, band: &Band, output: &mut Output) -> Result<()> {
        Ok(output.file.write_all(&self.encode(band)?)?)
    }
}
