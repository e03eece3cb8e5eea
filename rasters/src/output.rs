//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf, is_separator};

use tempfile::TempPath;

use crate::error::{Error, Result, bail};

/// Writes any file as grids are written: it appears only if `fill` succeeds.
pub fn write_file(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let written = Output::create(path).and_then(|mut output| {
        fill(&mut output.file)?;
        // A checkpoint must outlive a power cut.
        output.file.flush()?;
        output.file.get_ref().sync_data()?;
        output.commit()
    });
    written.map_err(|fault| fault.in_file(path))
}

/// Finds out before a run whether [`write_file`] would refuse. Changes no file.
pub fn check_file(path: &Path) -> Result<(), Error> {
    Output::create(path).map(drop).map_err(|fault| fault.in_file(path))
}

/// A temporary file beside its target, which it replaces on `commit`.
pub struct Output {
    pub file: BufWriter<File>,
    temporary: TempPath,
    target: PathBuf,
}

impl Output {
    pub fn create(path: &Path) -> Result<Output> {
        let target = follow_links(path)?;
        check_replaceable(&target)?;
        let folder = target.parent().filter(|&folder| folder != Path::new(""));
        let folder = folder.unwrap_or(Path::new("."));

        let mut builder = tempfile::Builder::new();
        builder.prefix(".camelot-");
        // The umask applies to this, as it does for any new file.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let (file, temporary) = match builder.tempfile_in(folder) {
            Ok(file) => file.into_parts(),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("the folder {} does not exist", folder.display())
            }
            Err(error) => bail!("cannot write in {}: {}", folder.display(), error.kind()),
        };
        Ok(Output { file: BufWriter::with_capacity(1 << 16, file), temporary, target })
    }

    pub fn commit(self) -> Result<()> {
        self.file.into_inner().map_err(|failure| failure.into_error())?;
        Ok(self.temporary.persist(self.target).map_err(|failure| failure.error)?)
    }
}

/// Unlike `canonicalize`, also follows a link whose target does not exist yet.
fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = path.with_file_name(fs::read_link(&path)?);
    }
    bail!("too many levels of symbolic links")
}

/// A rename would replace a device or a write-protected file without complaint.
fn check_replaceable(target: &Path) -> Result<()> {
    if target.is_dir() || target.to_string_lossy().ends_with(is_separator) {
        bail!("this is a folder, not a file");
    }
    match fs::metadata(target) {
        Ok(existing) if !existing.is_file() => bail!("this is not an ordinary file"),
        Ok(existing) if existing.permissions().readonly() => bail!("the file is write-protected"),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}
