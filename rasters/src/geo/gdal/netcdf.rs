//! Has GDAL write the start of a classic NetCDF file: all that comes before its first record.

use std::ffi::c_int;
use std::ptr::null;

use super::dataset::{FLOAT32, FLOAT64, absolute_name};
use super::library::{Gdal, Handle, StringList, gdal, terminated};
use super::reference::SpatialReference;
use crate::error::{Result, bail};
use crate::values::kind::Kind;

const NEED: &str = "writing NetCDF";
const INT16: c_int = 3;
const INT32: c_int = 5;

pub struct Dimension {
    pub name: String,
    /// GDAL's word for its role, such as `HORIZONTAL_X`, or nothing.
    pub role: &'static str,
    /// 0 for the one along which records are added.
    pub length: usize,
}

pub struct Variable {
    pub name: String,
    /// A short, an int, a float or a double.
    pub kind: Kind,
    /// Places among the dimensions.
    pub dimensions: Vec<usize>,
    pub attributes: Vec<(&'static str, String)>,
    pub fill: Option<f64>,
    pub is_map: bool,
    /// Those of a coordinate. Other variables have none.
    pub values: Vec<f64>,
}

/// One of GDAL's objects, with the function that releases it.
struct Object(Handle, unsafe extern "C" fn(Handle));

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and the function is the one for its type.
        unsafe { (self.1)(self.0) }
    }
}

/// `wkt` is the coordinate system of the variables that are maps.
pub fn netcdf_header(
    dimensions: &[Dimension],
    variables: &[Variable],
    wkt: Option<&str>,
) -> Result<Vec<u8>> {
    let gdal = gdal(NEED)?;
    let reference = wkt.map(|wkt| SpatialReference::parse(wkt, NEED)).transpose()?;
    // The NetCDF library writes only to real files.
    let file = tempfile::Builder::new().suffix(".nc").tempfile()?;
    let name = absolute_name(file.path())?;
    let options = StringList::new(["FORMAT=NC2", "CONVENTIONS=CF-1.8"]);
    // SAFETY: the strings are terminated, and the driver and the dataset are checked.
    gdal.quietly(|| unsafe {
        let driver = (gdal.driver)(c"netCDF".as_ptr());
        if driver.is_null() {
            bail!("this GDAL lacks NetCDF; with conda, install `libgdal-netcdf`");
        }
        let dataset =
            (gdal.create_multidimensional)(driver, name.as_ptr(), null(), options.as_ptr());
        let dataset = checked(gdal, dataset, gdal.close)?;
        define(gdal, &dataset, dimensions, variables, reference.as_ref())
    })?;
    Ok(std::fs::read(file.path())?)
}

/// # Safety
///
/// `dataset` is a multidimensional dataset that can be written.
unsafe fn define(
    gdal: &Gdal,
    dataset: &Object,
    dimensions: &[Dimension],
    variables: &[Variable],
    reference: Option<&SpatialReference>,
) -> Result<()> {
    let succeeded =
        |status: c_int| if status != 0 { Ok(()) } else { Err(gdal.failure_to("write")) };
    // SAFETY: every object is checked before it is used, and the strings are terminated. An array
    // is written only if it has one dimension, and then from as many doubles as that is long.
    unsafe {
        let group = checked(gdal, (gdal.root_group)(dataset.0), gdal.release_group)?;
        let string = checked(gdal, (gdal.new_string_type)(0), gdal.release_type)?;
        let write_text = |attribute: Handle, text: &str| {
            let attribute = checked(gdal, attribute, gdal.release_attribute)?;
            succeeded((gdal.write_attribute)(attribute.0, terminated(text).as_ptr()))
        };
        let source =
            (gdal.new_group_attribute)(group.0, c"source".as_ptr(), 0, null(), string.0, null());
        write_text(source, "camelot")?;
        let axes = dimensions.iter().map(|Dimension { name, role, length }| {
            let options = StringList::new((*length == 0).then_some("UNLIMITED=YES"));
            let (name, role) = (terminated(name), terminated(role));
            let (name, role, length) = (name.as_ptr(), role.as_ptr(), *length as u64);
            let axis = (gdal.new_dimension)(group.0, name, role, null(), length, options.as_ptr());
            checked(gdal, axis, gdal.release_dimension)
        });
        let (axes, mut coordinates) = (axes.collect::<Result<Vec<_>>>()?, Vec::new());
        for variable in variables {
            let data_type = match variable.kind {
                Kind::I16 => INT16,
                Kind::I32 => INT32,
                Kind::F32 => FLOAT32,
                _ => FLOAT64,
            };
            let ty = checked(gdal, (gdal.new_type)(data_type), gdal.release_type)?;
            let own: Vec<_> = variable.dimensions.iter().map(|&axis| axes[axis].0).collect();
            let name = terminated(&variable.name);
            let array =
                (gdal.new_array)(group.0, name.as_ptr(), own.len(), own.as_ptr(), ty.0, null());
            let array = checked(gdal, array, gdal.release_array)?;
            for (key, text) in &variable.attributes {
                let key = terminated(key);
                write_text(
                    (gdal.new_array_attribute)(array.0, key.as_ptr(), 0, null(), string.0, null()),
                    text,
                )?;
            }
            if let Some(fill) = variable.fill {
                succeeded((gdal.set_array_nodata)(array.0, fill))?;
            }
            if let Some(reference) = reference
                && variable.is_map
            {
                succeeded((gdal.set_array_reference)(array.0, reference.handle))?;
            }
            if let [axis] = variable.dimensions[..]
                && variable.values.len() == dimensions[axis].length
                && !variable.values.is_empty()
            {
                coordinates.push((array, &variable.values));
            }
        }
        let double = checked(gdal, (gdal.new_type)(FLOAT64), gdal.release_type)?;
        coordinates.iter().try_for_each(|(array, values)| {
            let (count, values) = (values.len(), values.as_ptr().cast());
            succeeded((gdal.write_array)(
                array.0,
                &0,
                &count,
                null(),
                null(),
                double.0,
                values,
                null(),
                0,
            ))
        })
    }
}

fn checked(gdal: &Gdal, handle: Handle, release: unsafe extern "C" fn(Handle)) -> Result<Object> {
    if handle.is_null() { Err(gdal.failure_to("write")) } else { Ok(Object(handle, release)) }
}
