//! A node's part in a checkpoint: it seals the blocks that it has, with all its threads.

use std::ops::Range;
use std::sync::OnceLock;

use camelot_engine::system::ThreadPool;
use carpet_lang::FieldId;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::blocks::{Digest, Layout, fingerprint, seal};

#[derive(Debug, Serialize, Deserialize)]
pub struct Packing {
    pub layout: Layout,
    pub blocks: Range<usize>,
    /// Of those blocks in the last checkpoint, if there is one.
    pub fingerprints: Vec<Digest>,
    /// For each field, whether it cannot have changed since.
    pub is_untouched: Vec<bool>,
}

/// A block that is as it was in the last checkpoint has no piece.
#[derive(Debug, Serialize, Deserialize)]
pub struct Piece {
    pub block: usize,
    /// With it, the bytes are the sealed block. Without, they are the cells from `first` on, and
    /// other nodes have the rest.
    pub fingerprint: Option<Digest>,
    pub first: usize,
    pub bytes: ByteBuf,
}

impl Packing {
    /// `read` gives the values of a field in some of the `own` cells.
    pub fn pieces(
        &self,
        own: Range<usize>,
        read: impl Fn(FieldId, Range<usize>) -> Vec<u8> + Sync,
        pool: &ThreadPool,
    ) -> Vec<Piece> {
        let blocks = self.layout.blocks(&own);
        let blocks = blocks.start.max(self.blocks.start)..blocks.end.min(self.blocks.end);
        let pieces: Vec<_> = blocks.clone().map(|_| OnceLock::new()).collect();
        pool.for_each(pieces.len(), usize::MAX, |_, index| {
            let block = blocks.start + index;
            let (field, all) = self.layout.content(block);
            if self.is_untouched[field] {
                return;
            }
            let cells = all.start.max(own.start)..all.end.min(own.end);
            let values = read(field, cells.clone());
            let fingerprint = (cells == all).then(|| fingerprint(block + 1, &values));
            let bytes = match fingerprint {
                Some(same) if self.fingerprints.get(block - self.blocks.start) == Some(&same) => {
                    return;
                }
                Some(fingerprint) => seal(block + 1, &values, fingerprint),
                None => values,
            };
            let _ = pieces[index].set(Piece {
                block,
                fingerprint,
                first: cells.start,
                bytes: bytes.into(),
            });
        });
        pieces.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}
