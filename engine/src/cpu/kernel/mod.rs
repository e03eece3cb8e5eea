//! From the source of kernels to code that can be called.

mod native;
mod processor;
mod rustc;

use std::sync::{Arc, Mutex};

use camelot_codegen::{MachineCode, Program};
use serde::{Deserialize, Serialize};

pub use self::native::Native;
pub use self::processor::{Processor, widest_vectors};
pub use self::rustc::BuildError;
use crate::system::{TemporaryFolder, kernel_cache};

/// A program's kernels as machine code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Library {
    Shared(SharedLibrary),
    Cranelift(Arc<MachineCode>),
}

/// What `rustc` has built.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedLibrary {
    /// Its file's name in the cache.
    name: String,
    content: Arc<serde_bytes::ByteBuf>,
}

/// A program with its kernels loaded.
pub struct Kernels {
    pub(crate) program: Program,
    pub(crate) native: Native,
}

impl Kernels {
    pub(crate) fn load(program: &Program, library: &Library) -> crate::error::Result<Kernels> {
        Ok(Kernels { program: program.clone(), native: Native::load(library, program)? })
    }
}

pub struct Built {
    pub library: Library,
    /// Why it is not in the cache, if it is not.
    pub cache_failure: Option<String>,
}

/// The shared library of this source, from the cache or else from `rustc`. It is known to load.
///
/// The compiler's version is not in the key. Every version gives the same results through the
/// same C interface, and asking for it would take longer than the rest of a cached start.
pub fn build(source: &str, features: &str) -> Result<Built, BuildError> {
    let key = [source, rustc::FLAGS, features, std::env::consts::ARCH].join("\n");
    let name = format!("{}.so", &blake3::hash(key.as_bytes()).to_hex()[..32]);
    let library =
        |content: Vec<u8>| SharedLibrary { name: name.clone(), content: Arc::new(content.into()) };
    // The members of a study all want the same one at once.
    static BUILDING: Mutex<()> = Mutex::new(());
    let _alone = BUILDING.lock();
    // One that does not load may be from another machine that shares the cache.
    if let Some(library) = kernel_cache::read(&name).map(library)
        && native::open(&library).is_ok()
    {
        return Ok(Built { library: Library::Shared(library), cache_failure: None });
    }
    let folder = kernel_cache::temporary_folder().or_else(|_| TemporaryFolder::new());
    let folder = folder.map_err(|error| {
        BuildError::Unavailable(format!("there is no folder for `rustc` to work in ({error})"))
    })?;
    let library = library(rustc::compile(source, features, folder.path())?);
    let cache_failure =
        kernel_cache::write(&library.name, &library.content).err().map(|error| error.to_string());
    native::open(&library).map_err(BuildError::Unavailable)?;
    Ok(Built { library: Library::Shared(library), cache_failure })
}

/// The library of what Cranelift has made. It is known to load.
pub fn adopt(code: Result<MachineCode, String>) -> Result<Library, BuildError> {
    if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        return Err(BuildError::Unavailable("Cranelift is set up for x86 and ARM only".into()));
    }
    let code = code.map_err(BuildError::Rejected)?;
    native::map(&code).map_err(BuildError::Unavailable)?;
    Ok(Library::Cranelift(code.into()))
}
