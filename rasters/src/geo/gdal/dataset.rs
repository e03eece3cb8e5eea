//! A raster that GDAL has opened.

use std::ffi::{CStr, CString, c_int};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null;

use super::library::{Gdal, Handle, gdal, terminated, text, texts};
use crate::error::{Result, bail};
use crate::values::kind::Kind;

const OPEN_RASTER: u32 = 0x02;
pub(super) const OPEN_WITH_ERRORS: u32 = 0x40;
const READ: c_int = 0;
pub(super) const FLOAT32: c_int = 6;
pub(super) const FLOAT64: c_int = 7;
const MOST_BANDS_VISITED: usize = 10_000;
const ALPHA_BAND: c_int = 6;
const MASK_ALL_VALID: c_int = 0x01;
const MASK_FROM_NODATA: c_int = 0x08;

pub struct Dataset {
    pub(super) gdal: &'static Gdal,
    pub(super) handle: Handle,
    pub rows: usize,
    pub columns: usize,
    pub bands: Vec<Band>,
    pub geotransform: Option<[f64; 6]>,
    pub has_control_points: bool,
    pub wkt: Option<String>,
}

/// What a band says about its values.
pub struct Band {
    pub(super) values: Handle,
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
    /// With a `driver`, only that is tried, so that a file cannot pose as a format that reads others.
    pub fn open(path: &Path, driver: Option<&CStr>, need: &str) -> Result<Dataset> {
        Dataset::open_name(gdal(need)?, &absolute_name(path)?, driver)
    }

    /// Opens one of [`Self::subdatasets`].
    pub fn open_subdataset(&self, name: &str) -> Result<Dataset> {
        Dataset::open_name(self.gdal, &terminated(name), None)
    }

    /// Opens a NetCDF variable again whose axes say nothing of what they are. Any coordinates that
    /// they have are taken for x and y. Without any, the first row stays on top.
    pub fn reopen_plain_netcdf(&self) -> Result<Dataset> {
        // SAFETY: the handle is open, and its description is terminated.
        let name = terminated(&unsafe { text((self.gdal.description)(self.handle)) });
        let with_option = |key: &CStr, value: &CStr| {
            // SAFETY: the strings are terminated, and null takes the option back.
            unsafe { (self.gdal.set_thread_option)(key.as_ptr(), value.as_ptr()) };
            let dataset = Dataset::open_name(self.gdal, &name, None);
            // SAFETY: as above.
            unsafe { (self.gdal.set_thread_option)(key.as_ptr(), null()) };
            dataset
        };
        match with_option(c"GDAL_NETCDF_IGNORE_XY_AXIS_NAME_CHECKS", c"YES")? {
            placed if placed.geotransform.is_some() => Ok(placed),
            _ => with_option(c"GDAL_NETCDF_BOTTOMUP", c"NO"),
        }
    }

    fn open_name(gdal: &'static Gdal, name: &CStr, driver: Option<&CStr>) -> Result<Dataset> {
        let drivers = driver.map(|driver| [driver.as_ptr(), null()]);
        let drivers = drivers.as_ref().map_or(null(), |list| list.as_ptr());
        let options = [c"@DATATYPE=Float64".as_ptr(), null()];
        // SAFETY: the strings and their lists are terminated, and the result is null or open.
        gdal.quietly(|| unsafe {
            let flags = OPEN_RASTER | OPEN_WITH_ERRORS;
            Dataset::adopt(
                gdal,
                (gdal.open)(name.as_ptr(), flags, drivers, options.as_ptr(), null()),
            )
        })
    }

    /// # Safety
    ///
    /// `handle` is null after a failure, or else an open raster that nobody else will close.
    pub(super) unsafe fn adopt(gdal: &'static Gdal, handle: Handle) -> Result<Dataset> {
        if handle.is_null() {
            return Err(gdal.failure());
        }
        let mut geotransform = [0.0; 6];
        // SAFETY: the handle is open, bands count from 1, and the geotransform has its six numbers.
        unsafe {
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
        }
    }

    /// The keys and values in a domain of its metadata.
    pub fn metadata(&self, domain: &CStr) -> Vec<(String, String)> {
        // SAFETY: the handle is open.
        unsafe { metadata(self.gdal, self.handle, domain) }
    }

    pub fn band_item(&self, band: usize, key: &str) -> Option<String> {
        // SAFETY: the band is this dataset's.
        let items = unsafe { metadata(self.gdal, self.bands[band].values, c"") };
        items.into_iter().find(|item| item.0 == key).map(|item| item.1)
    }

    pub fn band_description(&self, band: usize) -> String {
        // SAFETY: the band is this dataset's, and its description is terminated.
        unsafe { text((self.gdal.description)(self.bands[band].values)) }
    }

    /// The names by which GDAL opens each of the variables in a file that has several.
    pub fn subdatasets(&self) -> Vec<String> {
        let items = self.metadata(c"SUBDATASETS").into_iter();
        items.filter(|item| item.0.ends_with("_NAME")).map(|item| item.1).collect()
    }

    /// The files that it is made of, such as the tiles of a mosaic.
    pub fn files(&self) -> Vec<PathBuf> {
        // SAFETY: the handle is open.
        unsafe { files(self.gdal, self.handle) }
    }

    /// Appends the bytes of the values as `float`.
    pub fn append_floats(&self, band: usize, rows: &Range<usize>, to: &mut Vec<u8>) -> Result<()> {
        let start = to.len();
        to.resize(start + 4 * rows.len() * self.columns, 0);
        // SAFETY: the band is this dataset's, and the new bytes hold its rows as floats.
        unsafe { self.read_into(self.bands[band].values, rows, FLOAT32, to[start..].as_mut_ptr()) }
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
    pub fn drop_cache(&self, bands: &[usize]) {
        // SAFETY: the handle is open, and the bands are its own.
        self.gdal.quietly(|| unsafe {
            // Visiting every band for each frame of a long stack would take quadratic time.
            if self.bands.len() > MOST_BANDS_VISITED {
                for &band in bands {
                    (self.gdal.drop_band_cache)(self.bands[band].values);
                }
            } else {
                (self.gdal.drop_cache)(self.handle)
            }
        })
    }

    fn read(&self, band: Handle, rows: &Range<usize>) -> Result<Vec<f64>> {
        let mut values = vec![0.0; rows.len() * self.columns];
        // SAFETY: the band is this dataset's, and the buffer holds its rows as doubles.
        unsafe { self.read_into(band, rows, FLOAT64, values.as_mut_ptr().cast())? };
        Ok(values)
    }

    /// # Safety
    ///
    /// `band` is this dataset's, and `buffer` has room for these rows in this type.
    unsafe fn read_into(
        &self,
        band: Handle,
        rows: &Range<usize>,
        data_type: c_int,
        buffer: *mut u8,
    ) -> Result<()> {
        let [top, width, height] = [rows.start, self.columns, rows.len()].map(|it| it as c_int);
        // SAFETY: by the caller's promise.
        let status = self.gdal.quietly(|| unsafe {
            let buffer = buffer.cast();
            (self.gdal.read)(
                band, READ, 0, top, width, height, buffer, width, height, data_type, 0, 0,
            )
        });
        if status == 0 { Ok(()) } else { Err(self.gdal.failure()) }
    }
}

/// In a relative name, GDAL would take some prefixes for instructions.
pub(super) fn absolute_name(path: &Path) -> Result<CString> {
    let name = CString::new(std::path::absolute(path)?.as_os_str().as_bytes());
    Ok(name.map_err(io::Error::from)?)
}

/// # Safety
///
/// `dataset` is open.
pub(super) unsafe fn files(gdal: &Gdal, dataset: Handle) -> Vec<PathBuf> {
    // SAFETY: by the caller's promise. The list is the caller's to free.
    gdal.quietly(|| unsafe {
        let list = (gdal.file_list)(dataset);
        let files = texts(list).into_iter().map(PathBuf::from).collect();
        (gdal.free_list)(list);
        files
    })
}

/// # Safety
///
/// `object` is an open dataset, or a band of one.
unsafe fn metadata(gdal: &Gdal, object: Handle, domain: &CStr) -> Vec<(String, String)> {
    // SAFETY: by the caller's promise. The list stays the object's.
    let items = gdal.quietly(|| unsafe { texts((gdal.metadata)(object, domain.as_ptr())) });
    let pairs = items.iter().filter_map(|item| item.split_once('='));
    pairs.map(|(key, value)| (key.into(), value.into())).collect()
}

impl Drop for Dataset {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and its bands go with it.
        self.gdal.quietly(|| unsafe { (self.gdal.close)(self.handle) })
    }
}

impl Band {
    /// Whether it has a mask besides its NODATA marker.
    pub fn has_mask(&self) -> bool {
        self.mask.is_some()
    }

    pub fn is_scaled(&self) -> bool {
        (self.scale, self.offset) != (1.0, 0.0)
    }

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
        FLOAT32 | 15 => Kind::F32,
        FLOAT64 => Kind::F64,
        12 => Kind::U64,
        13 => Kind::I64,
        14 => Kind::I8,
        _ => bail!("complex numbers cannot be loaded"),
    })
}
