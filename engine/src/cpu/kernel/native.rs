//! Loads compiled kernels.

use std::path::Path;
use std::sync::Arc;

use camelot_codegen::abi::Entry;
use camelot_codegen::{MachineCode, Program, Variant};
use memmap2::{Mmap, MmapMut};
use wasmtime_internal_jit_icache_coherence::{clear_cache, pipeline_flush_mt};

use super::{Library, SharedLibrary};
use crate::error::{Error, Result};
use crate::system::{MemoryFile, kernel_cache};

/// The entry points of a program's kernels, valid while this lives.
#[derive(Clone)]
pub struct Native {
    /// For each process, its single kernel and its dense one.
    pub entries: Vec<[Option<Entry>; 2]>,
    _loaded: Arc<dyn Send + Sync>,
}

pub struct Loaded {
    handle: libloading::Library,
    /// The loader knows a library by its path, so no other file may take that until it is closed.
    _file: Option<MemoryFile>,
}

impl Native {
    /// `library` is what [`super::build`] or [`super::adopt`] gave for the program.
    pub fn load(library: &Library, program: &Program) -> Result<Native> {
        let native = match library {
            Library::Shared(library) => open(library).and_then(|loaded| {
                Native::of(program, loaded, |loaded, symbol| {
                    // SAFETY: the emitter gives every symbol of a variant the type `Entry`.
                    let entry = unsafe { loaded.handle.get::<Entry>(symbol) };
                    entry.map(|entry| *entry).map_err(|error| cause(&error))
                })
            }),
            Library::Cranelift(code) => map(code).and_then(|memory| {
                Native::of(program, memory, |memory, symbol| {
                    let offset =
                        code.offset_of(symbol).ok_or_else(|| format!("there is no `{symbol}`"))?;
                    // SAFETY: a function of that type starts there, in memory that can be executed.
                    Ok(unsafe {
                        std::mem::transmute::<*const u8, Entry>(memory[offset..].as_ptr())
                    })
                })
            }),
        };
        native.map_err(Error::Load)
    }

    fn of<T: Send + Sync + 'static>(
        program: &Program,
        loaded: T,
        find: impl Fn(&T, &str) -> Result<Entry, String>,
    ) -> Result<Native, String> {
        let entry = |variant: &Option<Variant>| {
            variant.as_ref().map(|it| find(&loaded, &it.symbol)).transpose()
        };
        let entries = program
            .kernels
            .iter()
            .map(|kernel| Ok([entry(&kernel.single)?, entry(&kernel.dense)?]));
        Ok(Native { entries: entries.collect::<Result<_, String>>()?, _loaded: Arc::new(loaded) })
    }
}

/// Puts the code in memory that can be executed and no longer written.
pub fn map(code: &MachineCode) -> Result<Mmap, String> {
    let bytes = code.linked();
    let mapped = MmapMut::map_anon(bytes.len()).and_then(|mut memory| {
        memory.copy_from_slice(&bytes);
        memory.make_exec()
    });
    let memory = mapped.map_err(|error| format!("code in memory may not be run ({error})"))?;
    // SAFETY: the range is that of the mapping.
    let cleared = unsafe { clear_cache(memory.as_ptr().cast(), memory.len()) };
    cleared.and_then(|()| pipeline_flush_mt()).map_err(|error| error.to_string())?;
    Ok(memory)
}

/// Loads the library from this machine's cache, so that nodes share its pages. Where the cache
/// cannot be written or is mounted `noexec`, it is loaded from memory.
pub fn open(library: &SharedLibrary) -> Result<Loaded, String> {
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
