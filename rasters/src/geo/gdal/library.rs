//! Finds GDAL's shared library, and the functions of its C interface that are used.

use std::cell::Cell;
use std::env;
use std::ffi::{CStr, CString, OsString, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::ptr::null;
use std::sync::LazyLock;

use libloading::Library;

use crate::error::{Fault, Result};

pub type Handle = *mut c_void;
pub type Strings = *const *const c_char;
type ErrorHandler = unsafe extern "C" fn(c_int, c_int, *const c_char);

/// The numbers after `libgdal.so`, from GDAL 3.1 on.
const VERSIONS: std::ops::Range<u32> = 27..50;

macro_rules! functions {
    ($($field:ident = $symbol:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Gdal {
            $(pub $field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            library: Library,
        }

        impl Gdal {
            fn load(name: &OsString) -> Result<Gdal, libloading::Error> {
                // SAFETY: GDAL's initialisers ask nothing of the caller. Each signature is that of
                // its C headers since version 3.1, and the library stays loaded beside the pointers.
                unsafe {
                    let library = Library::new(name)?;
                    Ok(Gdal { $($field: *library.get(stringify!($symbol))?,)* library })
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
    drop_band_cache = GDALFlushRasterCache(Handle) -> c_int;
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
    metadata = GDALGetMetadata(Handle, *const c_char) -> Strings;
    description = GDALGetDescription(Handle) -> *const c_char;
    file_list = GDALGetFileList(Handle) -> Strings;
    free_list = CSLDestroy(Strings);
    set_option = CPLSetConfigOption(*const c_char, *const c_char);

    set_thread_option = CPLSetThreadLocalConfigOption(*const c_char, *const c_char);
    driver = GDALGetDriverByName(*const c_char) -> Handle;
    create = GDALCreate(Handle, *const c_char, c_int, c_int, c_int, c_int, Strings) -> Handle;
    set_geotransform = GDALSetGeoTransform(Handle, *const f64) -> c_int;
    fill = GDALFillRaster(Handle, f64, f64) -> c_int;
    new_translate_options = GDALTranslateOptionsNew(Strings, Handle) -> Handle;
    free_translate_options = GDALTranslateOptionsFree(Handle);
    translate = GDALTranslate(*const c_char, Handle, Handle, *mut c_int) -> Handle;
    new_warp_options = GDALWarpAppOptionsNew(Strings, Handle) -> Handle;
    free_warp_options = GDALWarpAppOptionsFree(Handle);
    warp = GDALWarp(*const c_char, Handle, c_int, *const Handle, Handle, *mut c_int) -> Handle;
    rasterize = GDALRasterizeGeometries(
        Handle, c_int, *const c_int, c_int, *const Handle, Handle, Handle, *const f64, Strings,
        Handle, Handle
    ) -> c_int;

    layer_count = GDALDatasetGetLayerCount(Handle) -> c_int;
    layer = GDALDatasetGetLayer(Handle, c_int) -> Handle;
    layer_name = OGR_L_GetName(Handle) -> *const c_char;
    layer_reference = OGR_L_GetSpatialRef(Handle) -> Handle;
    layer_definition = OGR_L_GetLayerDefn(Handle) -> Handle;
    field_count = OGR_FD_GetFieldCount(Handle) -> c_int;
    field = OGR_FD_GetFieldDefn(Handle, c_int) -> Handle;
    field_name = OGR_Fld_GetNameRef(Handle) -> *const c_char;
    next_feature = OGR_L_GetNextFeature(Handle) -> Handle;
    field_text = OGR_F_GetFieldAsString(Handle, c_int) -> *const c_char;
    take_geometry = OGR_F_StealGeometry(Handle) -> Handle;
    destroy_feature = OGR_F_Destroy(Handle);
    destroy_geometry = OGR_G_DestroyGeometry(Handle);
    is_empty = OGR_G_IsEmpty(Handle) -> c_int;
    geometry_dimension = OGR_G_GetDimension(Handle) -> c_int;
    envelope = OGR_G_GetEnvelope(Handle, *mut [f64; 4]);
    transform_geometry = OGR_G_Transform(Handle, Handle) -> c_int;

    create_multidimensional =
        GDALCreateMultiDimensional(Handle, *const c_char, Strings, Strings) -> Handle;
    root_group = GDALDatasetGetRootGroup(Handle) -> Handle;
    release_group = GDALGroupRelease(Handle);
    new_dimension = GDALGroupCreateDimension(
        Handle, *const c_char, *const c_char, *const c_char, u64, Strings
    ) -> Handle;
    release_dimension = GDALDimensionRelease(Handle);
    new_type = GDALExtendedDataTypeCreate(c_int) -> Handle;
    new_string_type = GDALExtendedDataTypeCreateString(usize) -> Handle;
    release_type = GDALExtendedDataTypeRelease(Handle);
    new_array =
        GDALGroupCreateMDArray(Handle, *const c_char, usize, *const Handle, Handle, Strings) -> Handle;
    release_array = GDALMDArrayRelease(Handle);
    set_array_nodata = GDALMDArraySetNoDataValueAsDouble(Handle, f64) -> c_int;
    set_array_reference = GDALMDArraySetSpatialRef(Handle, Handle) -> c_int;
    write_array = GDALMDArrayWrite(
        Handle, *const u64, *const usize, *const i64, *const isize, Handle, *const c_void,
        *const c_void, usize
    ) -> c_int;
    new_array_attribute =
        GDALMDArrayCreateAttribute(Handle, *const c_char, usize, *const u64, Handle, Strings) -> Handle;
    new_group_attribute =
        GDALGroupCreateAttribute(Handle, *const c_char, usize, *const u64, Handle, Strings) -> Handle;
    write_attribute = GDALAttributeWriteString(Handle, *const c_char) -> c_int;
    release_attribute = GDALAttributeRelease(Handle);

    import_code = OSRImportFromEPSG(Handle, c_int) -> c_int;
    is_geographic = OSRIsGeographic(Handle) -> c_int;
    clone_reference = OSRClone(Handle) -> Handle;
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
    reset_error = CPLErrorReset();
    error_level = CPLGetLastErrorType() -> c_int;
    last_error = CPLGetLastErrorMsg() -> *const c_char;
}

/// `need` says what GDAL is wanted for, as in "reading its mask".
pub fn gdal(need: &str) -> Result<&'static Gdal> {
    static FOUND: LazyLock<Option<Gdal>> = LazyLock::new(|| {
        let gdal = names().iter().find_map(|name| Gdal::load(name).ok())?;
        // SAFETY: the strings are terminated, and this runs once.
        gdal.quietly(|| unsafe {
            // A year of frames at five minutes is more than GDAL expects.
            (gdal.set_option)(c"GDAL_MAX_BAND_COUNT".as_ptr(), c"10000000".as_ptr());
            (gdal.register_drivers)()
        });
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
        thread_local!(static HAS_QUIET_HDF5: Cell<bool> = const { Cell::new(false) });
        if !HAS_QUIET_HDF5.replace(true) {
            self.silence_hdf5();
        }
        // SAFETY: the handler is GDAL's own.
        unsafe { (self.push_handler)(self.ignore_error) };
        let outcome = work();
        // SAFETY: it undoes the push above.
        unsafe { (self.pop_handler)() };
        outcome
    }

    /// HDF5 prints every attribute that NetCDF looks for in vain, on all but the first thread.
    fn silence_hdf5(&self) {
        type SetPrinter = unsafe extern "C" fn(i64, *const c_void, *const c_void) -> c_int;
        // SAFETY: the signature is that of HDF5 since 1.10, and 0 is this thread's stack of errors.
        unsafe {
            if let Ok(set_printer) = self.library.get::<SetPrinter>("H5Eset_auto2") {
                set_printer(0, null(), null());
            }
        }
    }

    /// Why the last call on this thread failed.
    pub fn failure(&self) -> Fault {
        self.failure_to("read")
    }

    pub fn failure_to(&self, verb: &str) -> Fault {
        // SAFETY: the message is terminated, and lasts until this thread's next call.
        Fault(format!("GDAL cannot {verb} it: {}", unsafe { text((self.last_error)()) }))
    }
}

/// Strings in the form in which GDAL takes options.
pub struct StringList {
    _strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl StringList {
    pub fn new(strings: impl IntoIterator<Item = impl AsRef<str>>) -> StringList {
        let strings: Vec<_> = strings.into_iter().map(|it| terminated(it.as_ref())).collect();
        let pointers = strings.iter().map(|it| it.as_ptr()).chain([null()]).collect();
        StringList { _strings: strings, pointers }
    }

    pub fn as_ptr(&self) -> Strings {
        self.pointers.as_ptr()
    }
}

pub fn terminated(text: &str) -> CString {
    CString::new(text.replace('\0', "")).expect("it has no zero")
}

/// # Safety
///
/// The list is null, or ends with a null pointer, and each before that leads to a terminated string.
pub unsafe fn texts(list: Strings) -> Vec<String> {
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: by the caller's promise.
    let pointers = (0..).map(|index| unsafe { *list.add(index) }).take_while(|it| !it.is_null());
    // SAFETY: likewise.
    pointers.map(|pointer| unsafe { text(pointer) }).collect()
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
