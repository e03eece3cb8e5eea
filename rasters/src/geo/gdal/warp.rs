//! GDAL's `gdalwarp` and `gdal_translate`, between datasets in memory.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use super::dataset::{Dataset, FLOAT32, FLOAT64};
use super::library::{StringList, gdal};
use crate::error::Result;
use crate::values::kind::Kind;

impl Dataset {
    /// A raster of NaN, as `float` if `kind` is that and else as `double`.
    pub fn in_memory(
        [columns, rows, bands]: [usize; 3],
        kind: Kind,
        geotransform: [f64; 6],
    ) -> Result<Dataset> {
        let gdal = gdal("aligning it")?;
        let [columns, rows, bands] = [columns, rows, bands].map(|it| it as c_int);
        let data_type = if kind == Kind::F32 { FLOAT32 } else { FLOAT64 };
        // SAFETY: GDAL always has this driver, the new dataset is checked before it is used, and
        // the geotransform has its six numbers.
        gdal.quietly(|| unsafe {
            let driver = (gdal.driver)(c"MEM".as_ptr());
            let handle =
                (gdal.create)(driver, c"".as_ptr(), columns, rows, bands, data_type, null());
            let dataset = Dataset::adopt(gdal, handle)?;
            (gdal.set_geotransform)(handle, geotransform.as_ptr());
            for band in &dataset.bands {
                (gdal.fill)(band.values, f64::NAN, 0.0);
            }
            Ok(dataset)
        })
    }

    /// Gives `work` the virtual raster that `gdal_translate` makes of this with these arguments.
    pub fn with_translation<T>(
        &self,
        arguments: &[String],
        work: impl FnOnce(&Dataset) -> Result<T>,
    ) -> Result<T> {
        let all = ["-of", "VRT"].into_iter().chain(arguments.iter().map(String::as_str));
        let (gdal, arguments) = (self.gdal, StringList::new(all));
        // SAFETY: the handle is open, and outlives the result, which refers to it.
        let translation = gdal.quietly(|| unsafe {
            let options = (gdal.new_translate_options)(arguments.as_ptr(), null_mut());
            let handle = (gdal.translate)(c"".as_ptr(), self.handle, options, null_mut());
            (gdal.free_translate_options)(options);
            Dataset::adopt(gdal, handle)
        })?;
        work(&translation)
    }

    /// Sets the cells of `target` that this covers, as `gdalwarp` does with these arguments.
    pub fn warp_into(&self, target: &Dataset, arguments: &[String]) -> Result<()> {
        self.warp(Some(target), StringList::new(arguments)).map(drop)
    }

    /// The columns, the rows and the geotransform that `gdalwarp` chooses with these arguments.
    pub fn warped_extent(&self, arguments: &[String]) -> Result<([usize; 2], [f64; 6])> {
        let all = ["-of", "VRT"].into_iter().chain(arguments.iter().map(String::as_str));
        let warped = self.warp(None, StringList::new(all))?.expect("there was no target");
        Ok(([warped.columns, warped.rows], warped.geotransform.unwrap_or_default()))
    }

    /// Without a target it gives a new dataset, which must be dropped before this one.
    fn warp(&self, target: Option<&Dataset>, arguments: StringList) -> Result<Option<Dataset>> {
        let gdal = self.gdal;
        let (name, into) = target.map_or((c"".as_ptr(), null_mut()), |it| (null(), it.handle));
        // SAFETY: both handles are open, the options are checked, and a target stays its owner's.
        gdal.quietly(|| unsafe {
            let options = (gdal.new_warp_options)(arguments.as_ptr(), null_mut());
            if options.is_null() {
                return Err(gdal.failure_to("align"));
            }
            let handle = (gdal.warp)(name, into, 1, &self.handle, options, null_mut());
            (gdal.free_warp_options)(options);
            match target {
                _ if handle.is_null() => Err(gdal.failure_to("align")),
                Some(_) => Ok(None),
                None => Dataset::adopt(gdal, handle).map(Some),
            }
        })
    }
}
