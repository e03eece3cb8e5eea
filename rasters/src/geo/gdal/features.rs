//! Points, lines and polygons that GDAL has read.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use super::dataset::{Dataset, OPEN_WITH_ERRORS, absolute_name, files};
use super::library::{Gdal, Handle, StringList, gdal, text};
use super::reference::SpatialReference;
use crate::error::{Result, bail};

const OPEN_VECTOR: u32 = 0x04;
const FAILURE: c_int = 3;

pub struct VectorFile {
    gdal: &'static Gdal,
    handle: Handle,
    layers: Vec<Handle>,
}

/// A geometry that is not empty, with the text of one of its fields.
pub struct Feature {
    gdal: &'static Gdal,
    geometry: Handle,
    /// Its place in its layer, from 1.
    pub number: usize,
    pub field: String,
}

// SAFETY: a geometry may move between threads, as long as one uses it at a time.
unsafe impl Send for Feature {}

impl VectorFile {
    pub fn open(path: &Path) -> Result<VectorFile> {
        let (gdal, name) = (gdal("reading it")?, absolute_name(path)?);
        // SAFETY: the name is terminated, and the handle is checked before it is used.
        gdal.quietly(|| unsafe {
            let flags = OPEN_VECTOR | OPEN_WITH_ERRORS;
            let handle = (gdal.open)(name.as_ptr(), flags, null(), null(), null());
            if handle.is_null() {
                return Err(gdal.failure());
            }
            let layers = (0..(gdal.layer_count)(handle)).map(|it| (gdal.layer)(handle, it));
            Ok(VectorFile { gdal, handle, layers: layers.filter(|it| !it.is_null()).collect() })
        })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        // SAFETY: the handle is open.
        unsafe { files(self.gdal, self.handle) }
    }

    pub fn layer_names(&self) -> Vec<String> {
        // SAFETY: the layers are this file's, and their names are terminated.
        self.layers.iter().map(|&layer| unsafe { text((self.gdal.layer_name)(layer)) }).collect()
    }

    pub fn field_names(&self, layer: usize) -> Vec<String> {
        let gdal = self.gdal;
        // SAFETY: the layer is this file's, and its fields count from 0.
        gdal.quietly(|| unsafe {
            let definition = (gdal.layer_definition)(self.layers[layer]);
            let fields = (0..(gdal.field_count)(definition)).map(|it| (gdal.field)(definition, it));
            fields.map(|field| text((gdal.field_name)(field))).collect()
        })
    }

    pub fn reference(&self, layer: usize) -> Option<SpatialReference> {
        // SAFETY: the layer is this file's, and gives null or a system of its own.
        unsafe {
            SpatialReference::copy(self.gdal, (self.gdal.layer_reference)(self.layers[layer]))
        }
    }

    /// `field` is a place among [`Self::field_names`].
    pub fn features(&self, layer: usize, field: Option<usize>) -> Result<Vec<Feature>> {
        let (gdal, mut features) = (self.gdal, Vec::new());
        // SAFETY: the layer is this file's. Each feature is checked and then destroyed, after its
        // geometry has been taken from it. GDAL checks the field's number.
        gdal.quietly(|| unsafe {
            (gdal.reset_error)();
            for number in 1.. {
                let feature = (gdal.next_feature)(self.layers[layer]);
                if feature.is_null() {
                    break;
                }
                let field = field.map(|it| text((gdal.field_text)(feature, it as c_int)));
                let geometry = (gdal.take_geometry)(feature);
                (gdal.destroy_feature)(feature);
                if !geometry.is_null() {
                    let taken =
                        Feature { gdal, geometry, number, field: field.unwrap_or_default() };
                    if (gdal.is_empty)(geometry) == 0 {
                        features.push(taken);
                    }
                }
            }
            if (gdal.error_level)() >= FAILURE { Err(gdal.failure()) } else { Ok(features) }
        })
    }
}

impl Drop for VectorFile {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and its layers go with it.
        self.gdal.quietly(|| unsafe { (self.gdal.close)(self.handle) })
    }
}

impl Feature {
    /// 0 for points, 1 for lines and 2 for polygons.
    pub fn dimension(&self) -> usize {
        // SAFETY: the geometry is live.
        unsafe { (self.gdal.geometry_dimension)(self.geometry) as usize }
    }

    /// The least and the greatest x, and then y.
    pub fn envelope(&self) -> [f64; 4] {
        let mut envelope = [0.0; 4];
        // SAFETY: the geometry is live, and GDAL's envelope is these four numbers.
        unsafe { (self.gdal.envelope)(self.geometry, &mut envelope) };
        envelope
    }

    pub fn reproject(
        features: &mut [Feature],
        from: &SpatialReference,
        to: &SpatialReference,
    ) -> Result<()> {
        let moved = from.with_transformation(to, |gdal, transformation| {
            // SAFETY: the geometries and the transformation are live.
            let fails = |it: &&Feature| unsafe {
                (gdal.transform_geometry)(it.geometry, transformation) != 0
            };
            features.iter().find(fails).map(|feature| feature.number)
        });
        match moved {
            Some(None) => Ok(()),
            Some(Some(number)) => {
                bail!("feature {number} has no place in the grid's coordinate system")
            }
            None => bail!("GDAL knows no way from its coordinate system to the grid's"),
        }
    }

    /// Gives the cells of each feature its value, in the first band. The cells are all that it
    /// touches, or else those whose centre it covers.
    pub fn burn(features: &[(&Feature, f64)], target: &Dataset, all_touched: bool) -> Result<()> {
        let (geometries, values): (Vec<_>, Vec<_>) =
            features.iter().map(|(feature, value)| (feature.geometry, *value)).unzip();
        let (gdal, options) =
            (target.gdal, StringList::new(all_touched.then_some("ALL_TOUCHED=TRUE")));
        let (count, none) = (geometries.len() as c_int, null_mut());
        // SAFETY: the target is open, and there is one value for each live geometry.
        let status = gdal.quietly(|| unsafe {
            let (geometries, values, options) =
                (geometries.as_ptr(), values.as_ptr(), options.as_ptr());
            (gdal.rasterize)(
                target.handle,
                1,
                &1,
                count,
                geometries,
                none,
                none,
                values,
                options,
                none,
                none,
            )
        });
        if status == 0 { Ok(()) } else { Err(gdal.failure_to("burn")) }
    }
}

impl Drop for Feature {
    fn drop(&mut self) {
        // SAFETY: the geometry is this feature's own.
        unsafe { (self.gdal.destroy_geometry)(self.geometry) }
    }
}
