//! Compiles kernels with `rustc`, and keeps them in a folder that only their user can write.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, at};

const FLAGS: &str = "--edition=2021 --crate-type=cdylib -Copt-level=2 -Cpanic=abort \
    -Ccodegen-units=1 -Cstrip=debuginfo -Cno-vectorize-loops -Cembed-bitcode=no --cap-lints=allow";

/// Beyond this many kernels the older half goes.
const MOST_KERNELS: usize = 1000;

/// A shared library of kernels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Library {
    /// In the cache.
    name: String,
    /// For a node that may have another cache.
    #[serde(with = "serde_bytes")]
    content: Vec<u8>,
}

impl Library {
    /// With its content, to be sent to another process.
    pub fn packed(&self) -> Result<Library> {
        let path = self.path()?;
        Ok(Library { name: self.name.clone(), content: fs::read(&path).map_err(at(&path))? })
    }

    /// Where it is in this machine's cache, having been put there if it was not.
    pub fn path(&self) -> Result<PathBuf> {
        let folder = private_folder("kernels")?;
        let path = folder.join(&self.name);
        if !self.content.is_empty() && !path.exists() {
            let scratch = tempfile::NamedTempFile::new_in(&folder).map_err(at(&folder))?;
            fs::write(&scratch, &self.content).map_err(at(&path))?;
            admit(scratch.path(), &path)?;
        }
        Ok(path)
    }
}

/// The shared library of this source, or `None` if there is no `rustc` to make it with.
///
/// The compiler's version is not in the key. Every version gives the same results through the
/// same C interface, and asking for it would take longer than the rest of a cached start.
pub fn build(source: &str, features: &str) -> Result<Option<Library>> {
    let folder = private_folder("kernels")?;
    let key = blake3::hash([source, FLAGS, features, std::env::consts::ARCH].join("\n").as_bytes());
    let library = Library { name: format!("{}.so", &key.to_hex()[..32]), content: Vec::new() };
    // The members of a study all want the same one at once.
    static BUILDING: Mutex<()> = Mutex::new(());
    let _alone = BUILDING.lock();
    if folder.join(&library.name).exists() {
        return Ok(Some(library));
    }
    let scratch = tempfile::tempdir_in(&folder).map_err(at(&folder))?;
    let (input, output) = (scratch.path().join("kernels.rs"), scratch.path().join("kernels.so"));
    fs::write(&input, source).map_err(at(&input))?;
    let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
    let mut command = Command::new(rustc);
    // Ctrl-C is for the run, which stops at a step.
    command.process_group(0);
    command.current_dir(scratch.path()).args(FLAGS.split(' ')).args([
        "kernels.rs",
        "-o",
        "kernels.so",
    ]);
    command.args((!features.is_empty()).then(|| format!("-Ctarget-feature={features}")));
    match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(Error::Build(format!("rustc: {error}"))),
        Ok(outcome) if !outcome.status.success() => {
            let complaint = String::from_utf8_lossy(&outcome.stderr);
            let start: Vec<_> = complaint.lines().take(20).collect();
            return Err(Error::Build(format!("rustc {}\n{}", outcome.status, start.join("\n"))));
        }
        Ok(_) => {}
    }
    admit(&output, &folder.join(&library.name))?;
    Ok(Some(library))
}

fn admit(scratch: &Path, library: &Path) -> Result<()> {
    // A crash must not leave a short file under the final name.
    fs::File::open(scratch).and_then(|file| file.sync_data()).map_err(at(library))?;
    library.parent().into_iter().for_each(prune);
    fs::rename(scratch, library).map_err(at(library))
}

/// A folder of this name in the user's cache.
pub fn private_folder(name: &str) -> Result<PathBuf> {
    let chosen = std::env::var_os("CAMELOT_CACHE").map(PathBuf::from);
    let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("camelot")));
    let root = root.ok_or_else(|| Error::Build("set CAMELOT_CACHE to a folder for them".into()))?;
    let folder = std::path::absolute(root.join(name)).map_err(at(&root))?;
    let unusable = |cause: String| {
        Error::Build(format!(
            "{}: {cause}; CAMELOT_CACHE can name another folder",
            folder.display()
        ))
    };
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    let metadata =
        made.and_then(|()| fs::metadata(&folder)).map_err(|cause| unusable(cause.to_string()))?;
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(unusable("other users can write there, and what is there gets run".into()));
    }
    Ok(folder)
}

/// Only space is at stake, so failures pass.
fn prune(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut kernels: Vec<_> = entries.map(|entry| entry.path()).collect();
    if kernels.len() > MOST_KERNELS {
        kernels.sort_by_cached_key(|path| fs::metadata(path).and_then(|file| file.accessed()).ok());
        kernels[..MOST_KERNELS / 2].iter().for_each(|path| drop(fs::remove_file(path)));
    }
}
