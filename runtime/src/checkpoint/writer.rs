//! Puts a checkpoint's pieces into its file, on a thread of its own.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use camelot_rasters::Output;

use super::blocks::{Blocks, Digest, Layout, fingerprint, seal, seal_chained};
use super::pack::Piece;
use super::{Checkpoint, Header, MAGIC, ROOT, Stored, VERSION, previous};
use crate::error::{Error, NodeFailure, Result, at};
use crate::steering::Record;

/// Records of fewer bytes than this cost less to write again than a sync does.
const WORTH_APPENDING: u64 = 1 << 18;
const ATTACHMENT_BLOCK: usize = 1 << 20;

/// All of a checkpoint but its cells.
pub struct Content {
    pub header: Header,
    pub attachments: Vec<Arc<Vec<u8>>>,
    pub layout: Layout,
}

/// Some blocks, with all the pieces that there are of them.
pub type Delivery = (Range<usize>, Vec<Piece>);

/// A checkpoint that this run has written, from which the next takes what has not changed.
pub struct Written {
    pub stored: Stored,
    offsets: Vec<u64>,
    pub fingerprints: Vec<Digest>,
    records: Vec<Chain>,
}

/// How much of a record a file has.
#[derive(Clone, Copy, Default)]
struct Chain {
    points: usize,
    last_block: u64,
}

/// Where a checkpoint goes.
#[derive(Clone)]
pub enum Destination {
    /// It replaces the file whole or not at all, and that gets `.previous` added to its name.
    Named(PathBuf),
    /// A file in this folder that has no name, and so goes when the run does.
    Scratch(PathBuf),
}

/// `None` if the deliveries end early, or `last` has been damaged. The file is then as it was.
pub fn write(
    destination: &Destination,
    Content { mut header, attachments, layout }: Content,
    last: Option<&Written>,
    deliveries: impl Iterator<Item = Delivery>,
) -> Result<Option<Written>> {
    let (Destination::Named(path) | Destination::Scratch(path)) = destination;
    let extended = last.filter(|last| last.is_worth_extending(path));
    let mut file = match extended {
        Some(last) => Ok(Appender { blocks: last.stored.blocks.clone(), draft: None }),
        None => Appender::create(destination),
    }
    .map_err(at(path))?;
    let mut records = extended.map(|last| last.records.clone()).unwrap_or_default();
    records.resize(header.logbook.records.len(), Chain::default());
    for ((name, record), chain) in header.logbook.records.iter().zip(&mut records) {
        let new = record.chunks_from(chain.points).map(|chunk| chunk.as_flattened());
        *chain = Chain { points: record.len(), last_block: file.extend(chain.last_block, new)? };
        header.records.push((name.clone(), chain.last_block));
    }
    for attachment in attachments {
        header.attachments.push(file.extend(0, attachment.chunks(ATTACHMENT_BLOCK))?);
    }
    let text = serde_json::to_vec(&header).map_err(|error| at(path)(error.into()))?;
    let header_offset = file.append(&seal(0, &text, fingerprint(0, &text)))?;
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
            offsets.push(file.append(&sealed)?);
        }
    }
    if offsets.len() < layout.count() {
        return Ok(None);
    }
    let blocks = file.commit(header_offset, destination).map_err(at(path))?;
    let stored = Stored { blocks, layout, start: offsets[0] };
    Ok(Some(Written { stored, offsets, fingerprints, records }))
}

impl Written {
    /// Writing all the records at each checkpoint would take time in the square of the steps. So a
    /// file that is mostly records is added to, until it is twice their size.
    fn is_worth_extending(&self, path: &Path) -> bool {
        let blocks = &self.stored.blocks;
        let points: usize = self.records.iter().map(|chain| chain.points).sum();
        let bytes = (points * Record::POINT_BYTES) as u64;
        let is_still_there = || {
            let (found, ours) = (fs::metadata(path).ok()?, blocks.file.metadata().ok()?);
            Some((found.dev(), found.ino(), found.len()) == (ours.dev(), ours.ino(), blocks.length))
        };
        bytes >= WORTH_APPENDING && blocks.length < 2 * bytes && is_still_there() == Some(true)
    }
}

/// A checkpoint in the making.
struct Appender {
    blocks: Blocks,
    /// If it is a new file that is to take a name.
    draft: Option<Output>,
}

impl Appender {
    fn create(destination: &Destination) -> io::Result<Appender> {
        let (path, file, draft): (_, File, _) = match destination {
            Destination::Named(path) => {
                let draft = Output::create(path)?;
                (path, draft.file.get_ref().try_clone()?, Some(draft))
            }
            Destination::Scratch(folder) => (folder, tempfile::tempfile_in(folder)?, None),
        };
        file.write_all_at(&[&MAGIC[..], &VERSION.to_le_bytes()].concat(), 0)?;
        Ok(Appender {
            blocks: Blocks { path: path.clone(), file: file.into(), length: ROOT + 8 },
            draft,
        })
    }

    /// Gives the block's offset.
    fn append(&mut self, sealed: &[u8]) -> Result<u64> {
        let Blocks { path, file, length } = &mut self.blocks;
        file.write_all_at(sealed, *length).map_err(at(path))?;
        Ok(std::mem::replace(length, *length + sealed.len() as u64))
    }

    /// Adds to the chain that ends at `last`, and gives its new end.
    fn extend<'a>(&mut self, last: u64, pieces: impl Iterator<Item = &'a [u8]>) -> Result<u64> {
        let mut pieces = pieces.filter(|piece| !piece.is_empty());
        pieces.try_fold(last, |previous, piece| self.append(&seal_chained(previous, piece)))
    }

    fn commit(self, header_offset: u64, destination: &Destination) -> io::Result<Blocks> {
        let file = &self.blocks.file;
        let point_to_header = || file.write_all_at(&header_offset.to_le_bytes(), ROOT);
        match (self.draft, destination) {
            (None, Destination::Scratch(_)) => point_to_header()?,
            (None, Destination::Named(_)) => {
                file.sync_data()?;
                point_to_header()?;
                file.sync_data()?;
            }
            (Some(mut draft), _) => {
                point_to_header()?;
                draft.sync()?;
                keep_as_previous(draft.target());
                draft.commit()?;
            }
        }
        Ok(self.blocks)
    }
}

/// Where there are no hard links, the checkpoint is still replaced in one step.
fn keep_as_previous(checkpoint: &Path) {
    if Checkpoint::is_one(checkpoint) {
        let previous = previous(checkpoint);
        if Checkpoint::is_one(&previous) {
            let _ = fs::remove_file(&previous);
        }
        let _ = fs::hard_link(checkpoint, &previous);
    }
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

pub fn stopped() -> Error {
    Error::Node(NodeFailure::CheckpointWriter)
}
