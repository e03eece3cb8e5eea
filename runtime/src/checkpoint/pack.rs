//! A node's part in a checkpoint: it seals the blocks that it has, with all its threads.

use std::ops::Range;
use std::sync::OnceLock;

use camelot_engine::geometry::{Area, Grid};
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
    /// `read` gives the values of a field in the `own` among some cells.
    pub fn pieces(
        &self,
        (grid, own): (&Grid, &Area),
        read: impl Fn(FieldId, Range<usize>) -> Vec<u8> + Sync,
        pool: &ThreadPool,
    ) -> Vec<Piece> {
        let [first, last] = [own.clone().map(|it| it.start), own.clone().map(|it| it.end - 1)];
        let blocks = self.layout.blocks(&(grid.index(first)..grid.index(last) + 1));
        let blocks = blocks.start.max(self.blocks.start)..blocks.end.min(self.blocks.end);
        let pieces: Vec<_> = blocks.clone().map(|_| OnceLock::new()).collect();
        pool.for_each(pieces.len(), usize::MAX, |_, index| {
            let block = blocks.start + index;
            let (field, all) = self.layout.content(block);
            if self.is_untouched[field] {
                return;
            }
            let (runs, values) = (grid.runs(own, all.clone()), read(field, all.clone()));
            let mut own_pieces = Vec::new();
            if runs == [all.clone()] {
                let print = fingerprint(block + 1, &values);
                if self.fingerprints.get(block - self.blocks.start) != Some(&print) {
                    let bytes = seal(block + 1, &values, print).into();
                    own_pieces.push(Piece {
                        block,
                        fingerprint: Some(print),
                        first: all.start,
                        bytes,
                    });
                }
            } else {
                let count = runs.iter().map(Range::len).sum::<usize>();
                let (cell_bytes, mut rest) = (values.len() / count.max(1), &values[..]);
                for run in runs {
                    let here;
                    (here, rest) = rest.split_at(run.len() * cell_bytes);
                    let bytes = here.to_vec().into();
                    own_pieces.push(Piece { block, fingerprint: None, first: run.start, bytes });
                }
            }
            let _ = pieces[index].set(own_pieces);
        });
        pieces.into_iter().filter_map(OnceLock::into_inner).flatten().collect()
    }
}
