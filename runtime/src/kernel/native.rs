//! Loads compiled kernels.

use std::path::Path;
use std::sync::Arc;

use carpet_lang::abi::Entry;
use carpet_lang::{Program, Variant};
use libloading::Library;

use crate::error::{Error, Result};

/// The entry points of a program's kernels, valid while this lives.
#[derive(Clone)]
pub struct Native {
    /// For each process, its single kernel and its dense one.
    pub entries: Vec<[Option<Entry>; 2]>,
    _library: Arc<Library>,
}

impl Native {
    /// `path` is what [`super::build`] gave for the program's source.
    pub fn load(path: &Path, program: &Program) -> Result<Native> {
        let failed = |error: libloading::Error| {
            // The next run builds it afresh.
            let _ = std::fs::remove_file(path);
            Error::Build(format!("{}: {error}", path.display()))
        };
        // SAFETY: the library is our own generated code, from a folder that only we can write,
        // and it runs nothing on loading.
        let library = unsafe { Library::new(path) }.map_err(failed)?;
        let entry = |variant: &Option<Variant>| -> Result<_> {
            // SAFETY: the emitter gives every symbol of a variant the type `Entry`.
            let symbol =
                variant.as_ref().map(|each| unsafe { library.get::<Entry>(each.symbol.as_str()) });
            Ok(symbol.transpose().map_err(failed)?.map(|symbol| *symbol))
        };
        let entries = program
            .kernels
            .iter()
            .map(|kernel| Ok([entry(&kernel.single)?, entry(&kernel.dense)?]));
        Ok(Native { entries: entries.collect::<Result<_>>()?, _library: library.into() })
    }
}
