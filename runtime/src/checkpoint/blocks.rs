//! The blocks of a checkpoint file, and which cells each holds.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use carpet_lang::FieldId;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// LZ4 cannot shrink anything further than this.
const BEST_RATIO: u64 = 256;
/// The two lengths and the digest.
const HEAD: usize = 32;

/// The number that all blocks of records and attachments have.
const CHAINED: usize = usize::MAX;

pub type Digest = [u8; 16];

/// The blocks of cells, which count from 0. The header is one more, before them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Layout {
    pub cells: usize,
    pub band_cells: usize,
    /// With the mask, if there is one.
    pub fields: usize,
}

impl Layout {
    pub fn count(&self) -> usize {
        self.cells.div_ceil(self.band_cells) * self.fields
    }

    /// Its field and its cells.
    pub fn content(&self, block: usize) -> (FieldId, Range<usize>) {
        let first = block / self.fields * self.band_cells;
        (
            FieldId::new(block % self.fields),
            first..self.cells.min(first.saturating_add(self.band_cells)),
        )
    }

    /// The cells that these blocks are about. There is at least one.
    pub fn span(&self, blocks: &Range<usize>) -> Range<usize> {
        self.content(blocks.start).1.start..self.content(blocks.end - 1).1.end
    }

    /// The blocks that have any of these cells.
    pub fn blocks(&self, cells: &Range<usize>) -> Range<usize> {
        cells.start / self.band_cells * self.fields
            ..cells.end.div_ceil(self.band_cells) * self.fields
    }
}

/// Tells one content from another. It is the block's digest if that is stored in full.
pub fn fingerprint(number: usize, content: &[u8]) -> Digest {
    digest([content.len() as u64; 2], number, content)
}

/// A block as it stands in the file. `number` counts the header.
pub fn seal(number: usize, content: &[u8], fingerprint: Digest) -> Vec<u8> {
    // Samples tell whether compressing will pay; the digits of floats mostly do not shrink.
    let samples = content.chunks(content.len().div_ceil(4).max(1)).map(|quarter| {
        let sample = &quarter[quarter.len() / 2..][..(quarter.len() / 2).min(1 << 12)];
        (lz4_flex::block::compress(sample).len(), sample.len())
    });
    let (shrunk, sampled) = samples.fold((0, 0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
    let packed = (shrunk * 10 < sampled * 8).then(|| lz4_flex::block::compress(content));
    let packed = packed.filter(|packed| packed.len() < content.len());
    let stored = packed.as_deref().unwrap_or(content);
    let lengths = [stored.len() as u64, content.len() as u64];
    let digest = if packed.is_some() { digest(lengths, number, stored) } else { fingerprint };
    [lengths.map(u64::to_le_bytes).as_flattened(), &digest, stored].concat()
}

/// A block of a chain, as it stands in the file.
pub fn seal_chained(previous: u64, content: &[u8]) -> Vec<u8> {
    let content = [&previous.to_le_bytes(), content].concat();
    seal(CHAINED, &content, fingerprint(CHAINED, &content))
}

fn digest([stored, full]: [u64; 2], number: usize, content: &[u8]) -> Digest {
    let (mut digest, numbers) = ([0; 16], [stored, full, number as u64].map(u64::to_le_bytes));
    blake3::Hasher::new()
        .update(numbers.as_flattened())
        .update(content)
        .finalize_xof()
        .fill(&mut digest);
    digest
}

/// An open checkpoint. It stays readable when another takes its name.
#[derive(Clone)]
pub struct Blocks {
    pub path: PathBuf,
    pub file: Arc<File>,
    pub length: u64,
}

impl Blocks {
    /// The block at this offset as it stands in the file, if it is sound.
    pub fn sealed(&self, number: usize, offset: u64) -> Result<Vec<u8>> {
        let mut block = vec![0; HEAD];
        self.file.read_exact_at(&mut block, offset).map_err(|_| self.damage(number))?;
        let lengths @ [stored, full] = lengths(&block);
        if stored > self.length || full > stored * BEST_RATIO {
            return Err(self.damage(number));
        }
        block.resize(HEAD + stored as usize, 0);
        let (head, content) = block.split_at_mut(HEAD);
        let read = self.file.read_exact_at(content, offset.saturating_add(HEAD as u64));
        match read.is_ok() && digest(lengths, number, content) == head[16..] {
            true => Ok(block),
            false => Err(self.damage(number)),
        }
    }

    /// Its content. Moves the offset on to the next block.
    pub fn read(&self, number: usize, offset: &mut u64) -> Result<Vec<u8>> {
        let mut block = self.sealed(number, *offset)?;
        *offset += block.len() as u64;
        match lengths(&block) {
            [stored, full] if stored < full => {
                lz4_flex::block::decompress(&block[HEAD..], full as usize)
                    .map_err(|_| self.damage(number))
            }
            _ => Ok(block.split_off(HEAD)),
        }
    }

    /// Gives the content of each block of a chain, from its first to the one at `last`.
    pub fn read_chain(&self, last: u64, mut take: impl FnMut(&[u8])) -> Result<()> {
        // The blocks are read twice, so that no more than one is held.
        let mut offsets = vec![last];
        while let Some(&offset @ 1..) = offsets.last() {
            let previous = self.read(CHAINED, &mut { offset })?.first_chunk().copied();
            let previous = previous.map(u64::from_le_bytes).filter(|&it| it < offset);
            offsets.push(previous.ok_or_else(|| self.damage(CHAINED))?);
        }
        for mut offset in offsets.into_iter().rev().skip(1) {
            take(&self.read(CHAINED, &mut offset)?[8..]);
        }
        Ok(())
    }

    pub fn damage(&self, number: usize) -> Error {
        let place = if number == CHAINED {
            "a block of its records".into()
        } else {
            format!("block {number}")
        };
        let mut cause = format!("the checkpoint is damaged or cut short at {place}");
        let previous = super::previous(&self.path);
        if super::Checkpoint::is_one(&previous) {
            cause += &format!("; the one before it is {}", previous.display());
        }
        self.refusal(&cause)
    }

    pub fn refusal(&self, cause: &str) -> Error {
        Error::Refused(format!("{}: {cause}", self.path.display()))
    }
}

fn lengths(block: &[u8]) -> [u64; 2] {
    let words = block.as_chunks().0;
    [words[0], words[1]].map(u64::from_le_bytes)
}
