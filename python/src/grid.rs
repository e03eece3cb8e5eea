//! Arrays that stand for files, and files that are read into arrays.

use std::path::PathBuf;

use camelot_rasters::{Georef, Header, HeldGrid, Kind, Layout, Summary};
use camelot_run::{Error, Result};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::buffer::Bytes;
use crate::call::call;

const KINDS: [(&str, Kind); 10] = [
    ("int8", Kind::I8),
    ("uint8", Kind::U8),
    ("int16", Kind::I16),
    ("uint16", Kind::U16),
    ("int32", Kind::I32),
    ("uint32", Kind::U32),
    ("int64", Kind::I64),
    ("uint64", Kind::U64),
    ("float32", Kind::F32),
    ("float64", Kind::F64),
];

/// West, north, a cell's width and height, and the coordinate system.
pub type Place = (f64, f64, f64, f64, Option<String>);

pub fn dtype(kind: Kind) -> &'static str {
    KINDS.iter().find(|each| each.1 == kind).expect("every kind is listed").0
}

pub fn place(georef: Option<&Georef>) -> Result<Option<Place>> {
    let place = |it: &Georef| {
        Ok((it.west, it.north, it.cell_width, it.cell_height, it.wkt().map_err(Error::Fault)?))
    };
    georef.map(place).transpose()
}

#[pyclass(frozen)]
pub struct Grid(HeldGrid);

#[pymethods]
impl Grid {
    #[new]
    fn new(
        name: &str,
        cells: &Bound<PyAny>,
        dtype: &str,
        shape: Vec<usize>,
        place: Option<Place>,
        nodata: Option<f64>,
    ) -> PyResult<Grid> {
        let (py, bytes) = (cells.py(), Bytes::of(cells)?);
        call(py, || {
            let kind = KINDS.iter().find(|each| each.0 == dtype).map(|each| each.1);
            let kind = kind.ok_or_else(|| {
                Error::Usage(format!("`{name}` holds {dtype}, which are not plain numbers"))
            })?;
            let georef = place.map(|(west, north, cell_width, cell_height, crs)| Georef {
                west,
                north,
                cell_width,
                cell_height,
                crs,
                geo_keys: None,
            });
            Ok(Grid(HeldGrid::new(
                name,
                Header { georef, nodata, ..Header::new("an array", &shape, Some(kind)) },
                bytes,
            )))
        })
    }

    /// The name under which it can be loaded, for as long as it lives.
    #[getter]
    fn name(&self) -> String {
        self.0.path().display().to_string()
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        call(py, || {
            let mut reader = camelot_rasters::open(self.0.path())?;
            let Header { shape, georef, stored, .. } = reader.header().clone();
            let kind = stored.expect("an array has a type");
            let band = reader.read(shape.iter().product(), kind)?;
            let summary = Summary::of(&band, kind);
            let (look, compression) = Default::default();
            let layout = Layout {
                shape,
                components: None,
                kind,
                georef,
                description: None,
                look,
                compression,
            };
            let mut writer = camelot_rasters::create(&path, &layout, &summary)?;
            writer.write(&band)?;
            Ok(writer.finish()?)
        })
    }
}

/// The values, a flag for each that is missing if any is, their type and shape, and the place.
type Contents<'py> =
    (Bound<'py, PyByteArray>, Bound<'py, PyByteArray>, &'static str, Vec<usize>, Option<Place>);

#[pyfunction]
pub fn read_grid(py: Python<'_>, path: PathBuf) -> PyResult<Contents<'_>> {
    let (band, kind, shape, place) = call(py, || {
        let mut reader = camelot_rasters::open(&path)?;
        let Header { shape, georef, stored, .. } = reader.header().clone();
        let kind = stored.unwrap_or(Kind::F64);
        Ok((reader.read(shape.iter().product(), kind)?, kind, shape, place(georef.as_ref())?))
    })?;
    let missing: Vec<_> = band.missing.into_iter().map(u8::from).collect();
    Ok((
        PyByteArray::new(py, &band.values),
        PyByteArray::new(py, &missing),
        dtype(kind),
        shape,
        place,
    ))
}
