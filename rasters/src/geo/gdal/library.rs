//! Finds GDAL's shared library, and the functions of its C interface that are used.

use std::env;
use std::ffi::{CStr, OsString, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::sync::LazyLock;

use libloading::Library;

use crate::error::{Fault, Result};

pub type Handle = *mut c_void;
pub type Strings = *const *const c_char;
type ErrorHandler = unsafe extern "C" fn(c_int, c_int, *const c_char);

/// The numbers after `libgdal.so`, from GDAL 3.0 on.
const VERSIONS: std::ops::Range<u32> = 26..50;

macro_rules! functions {
    ($($field:ident = $symbol:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Gdal {
            $(pub $field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Gdal {
            fn load(name: &OsString) -> Result<Gdal, libloading::Error> {
                // SAFETY: GDAL's initialisers ask nothing of the caller. Each signature is that of
                // its C headers since version 3.0, and the library stays loaded beside the pointers.
                unsafe {
                    let library = Library::new(name)?;
                    Ok(Gdal { $($field: *library.get(stringify!($symbol))?,)* _library: library })
                }
            }
        }
    };
}

functions! {
    register_drivers = GDALAllRegister();
    open = GDALOpenEx(*const c_char, c_uint, Strings, Strings, Strings) -> Handle;
    close = GDALClose(Handle);
    columns = GDALGetRasterXSize(Handle) -> c_int;
    rows = GDALGetRasterYSize(Handle) -> c_int;
    band_count = GDALGetRasterCount(Handle) -> c_int;
    geotransform = GDALGetGeoTransform(Handle, *mut f64) -> c_int;
    control_points = GDALGetGCPCount(Handle) -> c_int;
    projection = GDALGetProjectionRef(Handle) -> *const c_char;
    drop_cache = GDALFlushCache(Handle);
    band = GDALGetRasterBand(Handle, c_int) -> Handle;
    data_type = GDALGetRasterDataType(Handle) -> c_int;
    block_size = GDALGetBlockSize(Handle, *mut c_int, *mut c_int);
    colour_role = GDALGetRasterColorInterpretation(Handle) -> c_int;
    nodata = GDALGetRasterNoDataValue(Handle, *mut c_int) -> f64;
    scale = GDALGetRasterScale(Handle, *mut c_int) -> f64;
    offset = GDALGetRasterOffset(Handle, *mut c_int) -> f64;
    unit = GDALGetRasterUnitType(Handle) -> *const c_char;
    mask_flags = GDALGetMaskFlags(Handle) -> c_int;
    mask_band = GDALGetMaskBand(Handle) -> Handle;
    read = GDALRasterIO(
        Handle, c_int, c_int, c_int, c_int, c_int, *mut c_void, c_int, c_int, c_int, c_int, c_int
    ) -> c_int;
    new_reference = OSRNewSpatialReference(*const c_char) -> Handle;
    destroy_reference = OSRDestroySpatialReference(Handle);
    import_wkt = OSRImportFromWkt(Handle, *mut *const c_char) -> c_int;
    import_prj = OSRImportFromESRI(Handle, Strings) -> c_int;
    import_proj = OSRImportFromProj4(Handle, *const c_char) -> c_int;
    export_wkt = OSRExportToWkt(Handle, *mut *mut c_char) -> c_int;
    set_axis_order = OSRSetAxisMappingStrategy(Handle, c_int);
    clone_geographic = OSRCloneGeogCS(Handle) -> Handle;
    semi_major = OSRGetSemiMajor(Handle, *mut c_int) -> f64;
    semi_minor = OSRGetSemiMinor(Handle, *mut c_int) -> f64;
    angular_unit = OSRGetAngularUnits(Handle, *mut *mut c_char) -> f64;
    is_same = OSRIsSame(Handle, Handle) -> c_int;
    new_transformation = OCTNewCoordinateTransformation(Handle, Handle) -> Handle;
    destroy_transformation = OCTDestroyCoordinateTransformation(Handle);
    transform = OCTTransform(Handle, c_int, *mut f64, *mut f64, *mut f64) -> c_int;
    free = VSIFree(*mut c_void);
    ignore_error = CPLQuietErrorHandler(c_int, c_int, *const c_char);
    push_handler = CPLPushErrorHandler(ErrorHandler);
    pop_handler = CPLPopErrorHandler();
    last_error = CPLGetLastErrorMsg() -> *const c_char;
}

/// `need` says what GDAL is wanted for, as in "reading its mask".
pub fn gdal(need: &str) -> Result<&'static Gdal> {
    static FOUND: LazyLock<Option<Gdal>> = LazyLock::new(|| {
        let gdal = names().iter().find_map(|name| Gdal::load(name).ok())?;
        // SAFETY: it takes no arguments, and this runs once.
        gdal.quietly(|| unsafe { (gdal.register_drivers)() });
        Some(gdal)
    });
    FOUND.as_ref().ok_or_else(|| {
        Fault(format!(
            "{need} needs GDAL, which is not found. Install it, as with `apt-get install gdal-bin` \
             or `conda install libgdal-core`, or name its library in CAMELOT_GDAL"
        ))
    })
}

fn names() -> Vec<OsString> {
    if let Some(chosen) = env::var_os("CAMELOT_GDAL") {
        return vec![chosen];
    }
    let plain = libloading::library_filename("gdal");
    let in_conda = env::var_os("CONDA_PREFIX").map(|it| PathBuf::from(it).join("lib").join(&plain));
    let versioned = VERSIONS.rev().map(|version| format!("libgdal.so.{version}").into());
    in_conda.map(OsString::from).into_iter().chain([plain]).chain(versioned).collect()
}

impl Gdal {
    /// Keeps GDAL from printing its errors and warnings on this thread.
    pub fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: the handler is GDAL's own.
        unsafe { (self.push_handler)(self.ignore_error) };
        let outcome = work();
        // SAFETY: it undoes the push above.
        unsafe { (self.pop_handler)() };
        outcome
    }

    /// Why the last call on this thread failed.
    pub fn failure(&self) -> Fault {
        // SAFETY: the message is terminated, and lasts until this thread's next call.
        Fault(format!("GDAL cannot read it: {}", unsafe { text((self.last_error)()) }))
    }
}

/// # Safety
///
/// The pointer is null, or leads to a terminated string.
pub unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: by the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}
