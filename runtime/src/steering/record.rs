//! A series that the model has recorded, at 12 bytes a point.

use std::sync::{Arc, OnceLock};

use carpet_lang::Bits;
use serde::Deserialize;

/// The step and then the value, little-endian, as checkpoints hold them too.
type Packed = [u8; Record::POINT_BYTES];

const CHUNK_POINTS: usize = 4096;

/// Full chunks never change, so a copy for a checkpoint shares them.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<(i32, Bits)>")]
pub struct Record {
    full: Vec<Arc<[Packed]>>,
    rest: Vec<Packed>,
    /// Made for the first caller who wants a slice, and kept up to date from then on.
    unpacked: OnceLock<Vec<(i32, f64)>>,
}

impl Record {
    pub const POINT_BYTES: usize = 12;

    pub fn len(&self) -> usize {
        self.full.len() * CHUNK_POINTS + self.rest.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each step and its value.
    pub fn iter(&self) -> impl Iterator<Item = (i32, f64)> {
        self.chunks_from(0).flatten().map(unpack)
    }

    pub fn last(&self) -> Option<(i32, f64)> {
        self.chunks_from(self.len().checked_sub(1)?).flatten().next().map(unpack)
    }

    /// The same as a slice, which takes 16 more bytes a point.
    pub fn points(&self) -> &[(i32, f64)] {
        self.unpacked.get_or_init(|| self.iter().collect())
    }

    pub(crate) fn push(&mut self, step: i32, value: f64) {
        let mut packed = [0; Record::POINT_BYTES];
        packed[..4].copy_from_slice(&step.to_le_bytes());
        packed[4..].copy_from_slice(&value.to_le_bytes());
        self.rest.push(packed);
        if self.rest.len() == CHUNK_POINTS {
            self.full.push(self.rest.drain(..).collect());
        }
        if let Some(unpacked) = self.unpacked.get_mut() {
            unpacked.push((step, value));
        }
    }

    /// The points from the one numbered `first` on, in pieces.
    pub(crate) fn chunks_from(&self, first: usize) -> impl Iterator<Item = &[Packed]> {
        let chunks = self.full[first / CHUNK_POINTS..].iter().map(|chunk| &**chunk);
        let mut skipped = first % CHUNK_POINTS;
        chunks.chain([&self.rest[..]]).map(move |chunk| &chunk[std::mem::take(&mut skipped)..])
    }

    pub(crate) fn extend_packed(&mut self, bytes: &[u8]) {
        bytes.as_chunks().0.iter().map(unpack).for_each(|(step, value)| self.push(step, value));
    }
}

impl Clone for Record {
    fn clone(&self) -> Record {
        Record { full: self.full.clone(), rest: self.rest.clone(), unpacked: OnceLock::new() }
    }
}

/// As checkpoints of format 1 have it.
impl From<Vec<(i32, Bits)>> for Record {
    fn from(points: Vec<(i32, Bits)>) -> Record {
        let mut record = Record::default();
        points.into_iter().for_each(|(step, bits)| record.push(step, f64::from_bits(bits)));
        record
    }
}

fn unpack(&[a, b, c, d, value @ ..]: &Packed) -> (i32, f64) {
    (i32::from_le_bytes([a, b, c, d]), f64::from_le_bytes(value))
}
