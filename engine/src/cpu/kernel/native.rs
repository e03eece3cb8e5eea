//! Loads compiled kernels.

use std::path::Path;
use std::sync::Arc;

use camelot_codegen::abi::Entry;
use camelot_codegen::{Program, Variant};

use super::Library;
use crate::error::{Error, Result};
use crate::system::{MemoryFile, kernel_cache};

/// The entry points of a program's kernels, valid while this lives.
#[derive(Clone)]
pub struct Native {
    /// For each process, its single kernel and its dense one.
    pub entries: Vec<[Option<Entry>; 2]>,
    _loaded: Arc<Loaded>,
}

pub struct Loaded {
    handle: libloading::Library,
    /// The loader knows a library by its path, so no other file may take that until it is closed.
    _file: Option<MemoryFile>,
}

impl Native {
    /// `library` is what [`super::build`] gave for the program's source.
    pub fn load(library: &Library, program: &Program) -> Result<Native> {
        let loaded = open(library).map_err(Error::Load)?;
        let entry = |variant: &Option<Variant>| -> Result<_> {
            let Some(variant) = variant else { return Ok(None) };
            // SAFETY: the emitter gives every symbol of a variant the type `Entry`.
            let symbol = unsafe { loaded.handle.get::<Entry>(variant.symbol.as_str()) };
            Ok(Some(*symbol.map_err(|error| Error::Load(cause(&error)))?))
        };
        let entries = program
            .kernels
            .iter()
            .map(|kernel| Ok([entry(&kernel.single)?, entry(&kernel.dense)?]));
        Ok(Native { entries: entries.collect::<Result<_>>()?, _loaded: loaded.into() })
    }
}

/// Loads the library from this machine's cache, so that nodes share its pages. Where the cache
/// cannot be written or is mounted `noexec`, it is loaded from memory.
pub fn open(library: &Library) -> Result<Loaded, String> {
    let cached =
        kernel_cache::write(&library.name, &library.content).map_err(|error| error.to_string());
    let failure = match cached.and_then(|path| open_file(&path)) {
        Ok(handle) => return Ok(Loaded { handle, _file: None }),
        Err(failure) => failure,
    };
    let file = MemoryFile::new(&library.content).map_err(|error| error.to_string());
    file.and_then(|file| Ok(Loaded { handle: open_file(file.path())?, _file: Some(file) })).map_err(
        |second| {
            format!("kernels load neither from the cache ({failure}) nor from memory ({second})")
        },
    )
}

fn open_file(path: &Path) -> Result<libloading::Library, String> {
    // SAFETY: the library is our own generated code, in a file that only we can write, and it
    // runs nothing on loading.
    unsafe { libloading::Library::new(path) }.map_err(|error| cause(&error))
}

/// The loader's own words, since the error itself says only which call has failed.
fn cause(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}
