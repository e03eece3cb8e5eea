//! A coordinate system as GDAL understands it.

use std::ffi::{CString, c_int};
use std::io;
use std::ptr::{null, null_mut};

use super::library::{Gdal, Handle, gdal, text};
use crate::error::{Result, bail};

/// Easting or longitude comes first, whatever the system's definition says.
const TRADITIONAL_AXIS_ORDER: c_int = 0;

pub struct SpatialReference {
    gdal: &'static Gdal,
    pub(super) handle: Handle,
}

impl SpatialReference {
    /// From `EPSG:N`, or the text of a `.prj`: WKT, a PROJ string or ArcInfo's keywords.
    pub fn parse(definition: &str, need: &str) -> Result<SpatialReference> {
        let (gdal, definition) = (gdal(need)?, definition.trim());
        let code = definition.to_lowercase().strip_prefix("epsg:").and_then(|it| it.parse().ok());
        let whole = CString::new(definition).map_err(io::Error::from)?;
        let lines: Vec<_> = definition.lines().flat_map(CString::new).collect();
        let lines: Vec<_> = lines.iter().map(|line| line.as_ptr()).chain([null()]).collect();
        // SAFETY: a null definition makes an empty system. The strings and their list are
        // terminated, and GDAL only reads them.
        gdal.quietly(|| unsafe {
            let reference = SpatialReference { gdal, handle: (gdal.new_reference)(null()) };
            let status = if let Some(code) = code {
                (gdal.import_code)(reference.handle, code)
            } else if definition.starts_with('+') {
                (gdal.import_proj)(reference.handle, whole.as_ptr())
            } else if definition.contains('[') {
                (gdal.import_wkt)(reference.handle, &mut whole.as_ptr())
            } else {
                (gdal.import_prj)(reference.handle, lines.as_ptr())
            };
            if status != 0 && code.is_some() {
                bail!("GDAL knows no coordinate system {definition}");
            } else if status != 0 {
                bail!("GDAL does not understand the coordinate system in its .prj file");
            }
            (gdal.set_axis_order)(reference.handle, TRADITIONAL_AXIS_ORDER);
            Ok(reference)
        })
    }

    /// # Safety
    ///
    /// `handle` is null or a live system.
    pub(super) unsafe fn copy(gdal: &'static Gdal, handle: Handle) -> Option<SpatialReference> {
        if handle.is_null() {
            return None;
        }
        // SAFETY: by the caller's promise. The copy keeps the order of the axes.
        Some(SpatialReference { gdal, handle: unsafe { (gdal.clone_reference)(handle) } })
    }

    pub fn is_geographic(&self) -> bool {
        // SAFETY: the handle is live.
        unsafe { (self.gdal.is_geographic)(self.handle) != 0 }
    }

    pub fn is_same(&self, other: &SpatialReference) -> bool {
        // SAFETY: both handles are live.
        self.gdal.quietly(|| unsafe { (self.gdal.is_same)(self.handle, other.handle) != 0 })
    }

    pub fn to_wkt(&self) -> Result<String> {
        let (gdal, mut pointer) = (self.gdal, null_mut());
        // SAFETY: the handle is live. GDAL gives a terminated string or null, for the caller to free.
        gdal.quietly(|| unsafe {
            let status = (gdal.export_wkt)(self.handle, &mut pointer);
            let wkt = text(pointer);
            (gdal.free)(pointer.cast());
            if status == 0 { Ok(wkt) } else { Err(gdal.failure()) }
        })
    }

    /// The coordinates of a point in another system, if GDAL knows a way there.
    pub fn transform(&self, point: [f64; 2], to: &SpatialReference) -> Option<[f64; 2]> {
        self.transform_all(&[point], to)[0]
    }

    pub fn transform_all(
        &self,
        points: &[[f64; 2]],
        to: &SpatialReference,
    ) -> Vec<Option<[f64; 2]>> {
        if self.is_same(to) {
            return points.iter().copied().map(Some).collect();
        }
        let moved = self.with_transformation(to, |gdal, transformation| {
            let moved = points.iter().map(|&[mut x, mut y]| {
                // SAFETY: the transformation is live, and there is one point.
                let status =
                    unsafe { (gdal.transform)(transformation, 1, &mut x, &mut y, null_mut()) };
                (status != 0).then_some([x, y])
            });
            moved.collect()
        });
        moved.unwrap_or(vec![None; points.len()])
    }

    /// Gives `work` a live transformation, if GDAL knows a way to the other system.
    pub(super) fn with_transformation<T>(
        &self,
        to: &SpatialReference,
        work: impl FnOnce(&Gdal, Handle) -> T,
    ) -> Option<T> {
        let gdal = self.gdal;
        // SAFETY: both handles are live, and the transformation is checked.
        gdal.quietly(|| unsafe {
            let transformation = (gdal.new_transformation)(self.handle, to.handle);
            if transformation.is_null() {
                return None;
            }
            let outcome = work(gdal, transformation);
            (gdal.destroy_transformation)(transformation);
            Some(outcome)
        })
    }

    /// The longitude and latitude of a point in radians, and its place in space in metres. Both
    /// are on the system's own ellipsoid, which need not be the earth's.
    pub fn locate(&self, point: [f64; 2]) -> Option<([f64; 2], [f64; 3])> {
        let gdal = self.gdal;
        // SAFETY: the handle is live, the clone is checked and then owned, and the results that
        // are not wanted may be null.
        let (geographic, radians, [major, minor]) = gdal.quietly(|| unsafe {
            let handle = Some((gdal.clone_geographic)(self.handle)).filter(|it| !it.is_null())?;
            (gdal.set_axis_order)(handle, TRADITIONAL_AXIS_ORDER);
            let radians = (gdal.angular_unit)(handle, null_mut());
            let radii = [gdal.semi_major, gdal.semi_minor].map(|it| it(handle, null_mut()));
            Some((SpatialReference { gdal, handle }, radians, radii))
        })?;
        let [longitude, latitude] = self.transform(point, &geographic)?.map(|it| it * radians);
        let reduced = (minor * latitude.sin()).atan2(major * latitude.cos());
        let (from_axis, z) = (major * reduced.cos(), minor * reduced.sin());
        Some(([longitude, latitude], [from_axis * longitude.cos(), from_axis * longitude.sin(), z]))
    }
}

impl Drop for SpatialReference {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.gdal.destroy_reference)(self.handle) }
    }
}
