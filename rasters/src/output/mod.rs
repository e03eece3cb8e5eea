//! The one place that writes files. Each appears whole or not at all, and outlives a power cut.

mod drafts;
mod growing;
mod streams;

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf, is_separator};

use tempfile::TempPath;

pub use self::growing::{GrowingFile, Progress};
pub use self::streams::{is_standard_output, is_stream};
use crate::error::{Error, Fault};

/// Writes any file as grids are written: it appears only if `fill` succeeds. A pipe, a device or
/// an open file such as `/dev/stdout` is appended to instead.
pub fn write_file(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let write = || {
        if is_stream(path) {
            let mut stream = BufWriter::new(streams::open(path)?);
            return fill(&mut stream).and_then(|()| stream.flush());
        }
        let mut output = Output::create(path)?;
        fill(&mut output.file)?;
        output.commit().map(drop)
    };
    write().map_err(|error| Fault::from(error).in_file(path))
}

/// Finds out before a run whether [`write_file`] would refuse. Changes no file.
pub fn check_file(path: &Path) -> Result<(), Error> {
    if is_stream(path) {
        return Ok(());
    }
    Output::create(path).map(drop).map_err(|error| Fault::from(error).in_file(path))
}

/// A draft beside its target, which it replaces on `commit`. Dropping it leaves nothing behind.
pub struct Output {
    pub file: BufWriter<File>,
    draft: TempPath,
    target: PathBuf,
}

impl Output {
    pub fn create(path: &Path) -> io::Result<Output> {
        let target = links_from(path)?.pop().expect("the path itself comes first");
        let (replaced, folder) = (replaceable(&target)?, folder_of(&target));
        // The umask applies to the mode, as it does for any new file.
        let mode = replaced.as_ref().map_or(0o666, Metadata::mode);
        let (file, draft) = drafts::create(folder, mode).map_err(|error| {
            io::Error::other(match error.kind() {
                ErrorKind::NotFound => format!("the folder {} does not exist", folder.display()),
                kind => format!("cannot write in {}: {kind}", folder.display()),
            })
        })?;
        if let Some(replaced) = replaced {
            // Only root can give a file away, and some file systems have no owners or modes.
            let _ = fchown(&file, None, Some(replaced.gid()));
            let _ = fchown(&file, Some(replaced.uid()), None);
            let _ = file.set_permissions(replaced.permissions());
        }
        Ok(Output { file: BufWriter::with_capacity(1 << 16, file), draft, target })
    }

    /// The file that is to be replaced, with links followed.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Puts all that was written on the disk. A full quota on NFS shows only now.
    pub fn sync(&mut self) -> io::Result<()> {
        self.file.flush()?;
        self.file.get_ref().sync_data()
    }

    /// Gives the file, which is still open for reading and writing.
    pub fn commit(mut self) -> io::Result<File> {
        self.sync()?;
        let file = self.file.into_inner().map_err(|failure| failure.into_error())?;
        self.draft.persist(&self.target).map_err(|failure| failure.error)?;
        // Neither works on every file system, and the content is safe without them.
        let _ = file.unlock();
        let _ = File::open(folder_of(&self.target)).and_then(|folder| folder.sync_all());
        Ok(file)
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|&folder| folder != Path::new("")).unwrap_or(Path::new("."))
}

/// The path, and each that its links lead to in turn. The last need not exist yet.
pub(crate) fn links_from(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = vec![path.to_owned()];
    while let Some(link) = paths.last().filter(|last| last.is_symlink()) {
        if paths.len() > 40 {
            return Err(io::Error::other("too many levels of symbolic links"));
        }
        paths.push(link.with_file_name(fs::read_link(link)?));
    }
    Ok(paths)
}

/// The file that is there, if any. A rename would replace a device or a write-protected file
/// without complaint, so those are refused here.
fn replaceable(target: &Path) -> io::Result<Option<Metadata>> {
    let refusal = match fs::metadata(target) {
        _ if target.is_dir() || target.to_string_lossy().ends_with(is_separator) => {
            "this is a folder, not a file"
        }
        Ok(existing) if !existing.is_file() => "this is not an ordinary file",
        Ok(existing) if existing.permissions().readonly() => "the file is write-protected",
        Ok(existing) => return Ok(Some(existing)),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error),
    };
    Err(io::Error::other(refusal))
}
