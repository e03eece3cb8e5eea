//! A raster that GDAL has opened.

use std::ffi::{CStr, CString, c_int};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null;

use super::library::{Gdal, Handle, gdal, text};
use crate::error::{Result, bail};
use crate::values::kind::Kind;

const OPEN_RASTER: u32 = 0x02;
const OPEN_WITH_ERRORS: u32 = 0x40;
const READ: c_int = 0;
const FLOAT64: c_int = 7;
const ALPHA_BAND: c_int = 6;
const MASK_ALL_VALID: c_int = 0x01;
const MASK_FROM_NODATA: c_int = 0x08;

pub struct Dataset {
    gdal: &'static Gdal,
    handle: Handle,
    pub rows: usize,
    pub columns: usize,
    pub bands: Vec<Band>,
    pub geotransform: Option<[f64; 6]>,
    pub has_control_points: bool,
    pub wkt: Option<String>,
}

/// What a band says about its values.
pub struct Band {
    values: Handle,
    mask: Option<Handle>,
    pub kind: Kind,
    pub is_alpha: bool,
    pub nodata: Option<f64>,
    pub scale: f64,
    pub offset: f64,
    pub unit: String,
    pub block_rows: usize,
}

// SAFETY: GDAL lets a dataset move between threads, as long as one uses it at a time.
unsafe impl Send for Dataset {}

impl Dataset {
    /// Only `driver` is tried, so that a file cannot pose as a format that reads other files.
    pub fn open(path: &Path, driver: &CStr, need: &str) -> Result<Dataset> {
        let gdal = gdal(need)?;
        // In a relative name, GDAL would take some prefixes for instructions.
        let name = CString::new(std::path::absolute(path)?.as_os_str().as_bytes());
        let (name, drivers) = (name.map_err(io::Error::from)?, [driver.as_ptr(), null()]);
        let options = [c"@DATATYPE=Float64".as_ptr(), null()];
        // SAFETY: the strings and their lists are terminated, the handle is checked before it is
        // used, bands count from 1, and the geotransform has room for its six numbers.
        gdal.quietly(|| unsafe {
            let flags = OPEN_RASTER | OPEN_WITH_ERRORS;
            let handle =
                (gdal.open)(name.as_ptr(), flags, drivers.as_ptr(), options.as_ptr(), null());
            if handle.is_null() {
                return Err(gdal.failure());
            }
            let mut geotransform = [0.0; 6];
            let has_position = (gdal.geotransform)(handle, geotransform.as_mut_ptr()) == 0;
            let mut dataset = Dataset {
                gdal,
                handle,
                rows: (gdal.rows)(handle) as usize,
                columns: (gdal.columns)(handle) as usize,
                bands: Vec::new(),
                geotransform: has_position.then_some(geotransform),
                has_control_points: (gdal.control_points)(handle) > 0,
                wkt: Some(text((gdal.projection)(handle))).filter(|wkt| !wkt.is_empty()),
            };
            for number in 1..=(gdal.band_count)(handle) {
                dataset.bands.push(Band::describe(gdal, (gdal.band)(handle, number))?);
            }
            Ok(dataset)
        })
    }

    /// The values as they are stored.
    pub fn values(&self, band: usize, rows: &Range<usize>) -> Result<Vec<f64>> {
        self.read(self.bands[band].values, rows)
    }

    /// 0 for each missing cell, if the band has a mask besides its NODATA marker.
    pub fn mask(&self, band: usize, rows: &Range<usize>) -> Result<Option<Vec<f64>>> {
        self.bands[band].mask.map(|mask| self.read(mask, rows)).transpose()
    }

    /// GDAL would keep what it has read, up to a twentieth of the machine's memory.
    pub fn drop_cache(&self) {
        // SAFETY: the handle is open.
        unsafe { (self.gdal.drop_cache)(self.handle) }
    }

    fn read(&self, band: Handle, rows: &Range<usize>) -> Result<Vec<f64>> {
        let mut values = vec![0.0; rows.len() * self.columns];
        let [top, width, height] = [rows.start, self.columns, rows.len()].map(|it| it as c_int);
        let buffer = values.as_mut_ptr().cast();
        // SAFETY: the band is this dataset's, and the buffer holds `width` by `height` doubles.
        let status = self.gdal.quietly(|| unsafe {
            (self.gdal.read)(
                band, READ, 0, top, width, height, buffer, width, height, FLOAT64, 0, 0,
            )
        });
        if status == 0 { Ok(values) } else { Err(self.gdal.failure()) }
    }
}

impl Drop for Dataset {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and its bands go with it.
        self.gdal.quietly(|| unsafe { (self.gdal.close)(self.handle) })
    }
}

impl Band {
    /// # Safety
    ///
    /// `values` is a band of an open dataset.
    unsafe fn describe(gdal: &Gdal, values: Handle) -> Result<Band> {
        let (mut has_nodata, mut unused, mut block_rows) = (0, 0, 0);
        // SAFETY: by the caller's promise, and the other pointers lead to locals.
        unsafe {
            let nodata = (gdal.nodata)(values, &mut has_nodata);
            (gdal.block_size)(values, &mut unused, &mut block_rows);
            let has_mask = ![MASK_ALL_VALID, MASK_FROM_NODATA].contains(&(gdal.mask_flags)(values));
            Ok(Band {
                values,
                mask: has_mask.then(|| (gdal.mask_band)(values)),
                kind: kind((gdal.data_type)(values))?,
                is_alpha: (gdal.colour_role)(values) == ALPHA_BAND,
                nodata: (has_nodata != 0).then_some(nodata),
                scale: (gdal.scale)(values, &mut unused),
                offset: (gdal.offset)(values, &mut unused),
                unit: text((gdal.unit)(values)),
                block_rows: block_rows.max(1) as usize,
            })
        }
    }
}

fn kind(data_type: c_int) -> Result<Kind> {
    Ok(match data_type {
        1 => Kind::U8,
        2 => Kind::U16,
        3 => Kind::I16,
        4 => Kind::U32,
        5 => Kind::I32,
        // The second is float16.
        6 | 15 => Kind::F32,
        FLOAT64 => Kind::F64,
        12 => Kind::U64,
        13 => Kind::I64,
        14 => Kind::I8,
        _ => bail!("complex numbers cannot be loaded"),
    })
}
