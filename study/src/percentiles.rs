//! Exact percentiles over the members, in bounded memory.
//!
//! Each member's values are appended to one file, in compressed pieces of a few cells. At the end,
//! the same piece of every member is read and sorted.
//!
//! A member is its weight and the length of its pieces, of eight bytes each, and then the pieces. A
//! piece is its length, of four bytes, and its floats or doubles in LZ4. All is little-endian.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use camelot_run::{Error, Result};
use lz4_flex::block::{compress_prepend_size, decompress_size_prepended};

/// The values that are held at once, over all members.
const MOST_VALUES: usize = 4 << 20;
const LARGEST_PIECE: usize = 1 << 16;

pub struct ValueStore {
    path: PathBuf,
    file: File,
    length: u64,
    cells: usize,
    piece_cells: usize,
}

impl ValueStore {
    pub fn open(path: PathBuf, cells: usize, members: usize) -> Result<ValueStore> {
        let file = File::options().create(true).read(true).write(true).truncate(false).open(&path);
        let piece_cells = (MOST_VALUES / members).clamp(1, LARGEST_PIECE);
        Ok(ValueStore {
            file: file.map_err(Error::at(&path))?,
            path,
            length: 0,
            cells,
            piece_cells,
        })
    }

    /// Says whether the file was that long.
    pub fn cut_back(&mut self, length: u64) -> Result<bool> {
        let is_long_enough = self.file.metadata().map_err(Error::at(&self.path))?.len() >= length;
        if is_long_enough {
            self.file.set_len(length).map_err(Error::at(&self.path))?;
            self.length = length;
        }
        Ok(is_long_enough)
    }

    pub fn sync(&self) -> Result {
        self.file.sync_data().map_err(Error::at(&self.path))
    }

    /// Gives the file's new length.
    pub fn add(&mut self, weight: f64, values: &[f64]) -> Result<u64> {
        let mut bytes = [weight.to_le_bytes(), [0; 8]].concat();
        for piece in values.chunks(self.piece_cells) {
            let are_floats = piece.iter().all(|&it| it.is_nan() || f64::from(it as f32) == it);
            let plain: Vec<_> = match are_floats {
                true => piece.iter().flat_map(|&it| (it as f32).to_le_bytes()).collect(),
                false => piece.iter().flat_map(|it| it.to_le_bytes()).collect(),
            };
            let packed = compress_prepend_size(&plain);
            bytes.extend((packed.len() as u32).to_le_bytes().into_iter().chain(packed));
        }
        let pieces = bytes.len() as u64 - 16;
        bytes[8..16].copy_from_slice(&pieces.to_le_bytes());
        self.file.write_all_at(&bytes, self.length).map_err(Error::at(&self.path))?;
        self.length += bytes.len() as u64;
        Ok(self.length)
    }

    /// A map for each level. NaN counts as no value.
    pub fn percentiles(&self, levels: &[f64], is_weighted: bool) -> Result<Vec<Vec<f64>>> {
        self.sort_pieces(levels, is_weighted).map_err(Error::at(&self.path))
    }

    fn sort_pieces(&self, levels: &[f64], is_weighted: bool) -> io::Result<Vec<Vec<f64>>> {
        // Each member's weight, and where its next piece is.
        let (mut members, mut offset) = (Vec::new(), 0);
        while offset < self.length {
            members.push((f64::from_le_bytes(self.bytes_at(offset)?), offset + 16));
            offset += 16 + u64::from_le_bytes(self.bytes_at(offset + 8)?).min(self.length);
        }
        members.retain(|(weight, _)| *weight > 0.0);
        let (mut maps, mut values, mut sample) =
            (vec![Vec::new(); levels.len()], Vec::new(), Vec::new());
        for first in (0..self.cells).step_by(self.piece_cells) {
            let cells = self.piece_cells.min(self.cells - first);
            values.clear();
            members
                .iter_mut()
                .try_for_each(|(_, offset)| self.read_piece(offset, cells, &mut values))?;
            for cell in 0..cells {
                let own = values.iter().skip(cell).step_by(cells).zip(&members);
                sample.clear();
                sample.extend(
                    own.filter(|it| !it.0.is_nan()).map(|(value, (weight, _))| (*value, *weight)),
                );
                sample.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
                for (map, level) in maps.iter_mut().zip(levels) {
                    let method = if is_weighted { inverted_distribution } else { interpolated };
                    map.push(if sample.is_empty() {
                        f64::NAN
                    } else {
                        method(&sample, level / 100.0)
                    });
                }
            }
        }
        Ok(maps)
    }

    fn read_piece(&self, offset: &mut u64, cells: usize, values: &mut Vec<f64>) -> io::Result<()> {
        let mut packed = vec![
            0;
            u32::from_le_bytes(self.bytes_at(*offset)?).min(16 * LARGEST_PIECE as u32)
                as usize
        ];
        self.file.read_exact_at(&mut packed, *offset + 4)?;
        *offset += 4 + packed.len() as u64;
        match decompress_size_prepended(&packed) {
            Ok(plain) if plain.len() == 4 * cells => values
                .extend(plain.as_chunks().0.iter().map(|it| f64::from(f32::from_le_bytes(*it)))),
            Ok(plain) if plain.len() == 8 * cells => {
                values.extend(plain.as_chunks().0.iter().map(|it| f64::from_le_bytes(*it)))
            }
            _ => {
                return Err(io::Error::other(
                    "it is damaged; delete it, and the members are run again",
                ));
            }
        }
        Ok(())
    }

    fn bytes_at<const N: usize>(&self, offset: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.file.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }
}

/// Linear between the two nearest of the sorted values, as NumPy has it by default.
fn interpolated(sample: &[(f64, f64)], fraction: f64) -> f64 {
    let place = fraction * (sample.len() - 1) as f64;
    let [low, high] = [place.floor(), place.ceil()].map(|it| sample[it as usize].0);
    if low == high { low } else { low + (high - low) * place.fract() }
}

/// The least value up to which this part of the weight lies.
fn inverted_distribution(sample: &[(f64, f64)], fraction: f64) -> f64 {
    // Rounding must not take a sum of tenths past the value that it is meant to reach.
    let (wanted, mut so_far) =
        (fraction * sample.iter().map(|it| it.1).sum::<f64>() * (1.0 - 1e-12), 0.0);
    let found = sample.iter().find(|(_, weight)| {
        so_far += weight;
        so_far >= wanted
    });
    found.unwrap_or(&sample[sample.len() - 1]).0
}
