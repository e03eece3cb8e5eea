//! Puts a checkpoint's pieces into its file, on a thread of its own.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blocks::{Blocks, Digest, Layout, fingerprint, seal};
use super::pack::Piece;
use super::{Header, MAGIC, Stored, VERSION, previous};
use crate::error::{Error, Result, at};
use crate::files::real_path;

/// Some blocks, with all the pieces that there are of them.
pub type Delivery = (Range<usize>, Vec<Piece>);

/// A checkpoint that this run has written, from which the next takes what has not changed.
pub struct Written {
    pub stored: Stored,
    offsets: Vec<u64>,
    pub fingerprints: Vec<Digest>,
}

/// Where a checkpoint goes.
#[derive(Clone)]
pub enum Destination {
    /// It replaces the file whole or not at all, and that gets `.previous` added to its name.
    Named(PathBuf),
    /// A file in this folder that has no name, and so goes when the run does.
    Scratch(PathBuf),
}

/// `None` if the deliveries end early, or `last` has been damaged. No file is left then.
pub fn write(
    destination: &Destination,
    (header, layout): (&Header, Layout),
    last: Option<&Written>,
    deliveries: impl Iterator<Item = Delivery>,
) -> Result<Option<Written>> {
    let (Destination::Named(path) | Destination::Scratch(path)) = destination;
    let (file, draft) = match destination {
        Destination::Named(path) => Draft::create(path).map(|(file, draft)| (file, Some(draft))),
        Destination::Scratch(folder) => tempfile::tempfile_in(folder).map(|file| (file, None)),
    }
    .map_err(at(path))?;
    let mut out = BufWriter::new(&file);
    let mut length = 0;
    let mut append = |bytes: &[u8]| -> Result<u64> {
        out.write_all(bytes).map_err(at(path))?;
        length += bytes.len() as u64;
        Ok(length - bytes.len() as u64)
    };
    append(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
    let text = serde_json::to_vec(header).map_err(|error| at(path)(error.into()))?;
    append(&seal(0, &text, fingerprint(0, &text)))?;
    let (mut offsets, mut fingerprints) = (Vec::new(), Vec::new());
    for (blocks, mut pieces) in deliveries {
        pieces.sort_by_key(|piece| (piece.block, piece.first));
        let mut pieces = pieces.into_iter().peekable();
        for block in blocks {
            let own = std::iter::from_fn(|| pieces.next_if(|piece| piece.block == block));
            let Some((print, sealed)) = assemble(block, own.collect(), last) else {
                return Ok(None);
            };
            fingerprints.push(print);
            offsets.push(append(&sealed)?);
        }
    }
    if offsets.len() < layout.count() {
        return Ok(None);
    }
    out.flush().map_err(at(path))?;
    drop(out);
    draft.map_or(Ok(()), |draft| draft.commit(&file)).map_err(at(path))?;
    let blocks = Blocks { path: path.clone(), file: Arc::new(file), length };
    let stored = Stored { blocks, layout, start: offsets[0] };
    Ok(Some(Written { stored, offsets, fingerprints }))
}

fn assemble(
    block: usize,
    mut pieces: Vec<Piece>,
    last: Option<&Written>,
) -> Option<(Digest, Vec<u8>)> {
    if let Some(whole) = pieces.pop_if(|piece| piece.fingerprint.is_some()) {
        return Some((whole.fingerprint?, whole.bytes.into_vec()));
    }
    if !pieces.is_empty() {
        let content = pieces.iter().map(|piece| &piece.bytes[..]).collect::<Vec<_>>().concat();
        let print = fingerprint(block + 1, &content);
        if last.is_none_or(|last| last.fingerprints[block] != print) {
            return Some((print, seal(block + 1, &content, print)));
        }
    }
    let last = last?;
    Some((
        last.fingerprints[block],
        last.stored.blocks.sealed(block + 1, last.offsets[block]).ok()?,
    ))
}

/// A checkpoint in the making. Its name is always the same, so that what a killed run has left
/// goes with the next one.
struct Draft {
    path: Option<PathBuf>,
    target: PathBuf,
}

impl Draft {
    fn create(target: &Path) -> io::Result<(File, Draft)> {
        use std::os::unix::fs::OpenOptionsExt;
        let target = real_path(target);
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let path = target.with_file_name(format!(".{name}.part"));
        let mut options = File::options();
        let file = options
            .read(true)
            .write(true)
            .create(true)
            .custom_flags(libc::O_NOFOLLOW)
            .open(&path)?;
        // Some file systems of clusters have no locks.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another run is writing this checkpoint"));
        }
        file.set_len(0)?;
        Ok((file, Draft { path: Some(path), target }))
    }

    fn commit(mut self, file: &File) -> io::Result<()> {
        // It must outlive a power cut.
        file.sync_data()?;
        if super::Checkpoint::is_one(&self.target) {
            let previous = previous(&self.target);
            // Where there are no hard links, the file is still replaced in one step.
            let _ = (fs::remove_file(&previous), fs::hard_link(&self.target, &previous));
        }
        self.path.iter().try_for_each(|path| fs::rename(path, &self.target))?;
        self.path = None;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = self.path.as_ref().map(fs::remove_file);
    }
}

pub fn stopped() -> Error {
    Error::Node("the writer of checkpoints has stopped".into())
}
