//! Assembles rows of cells from strips or tiles, which are both called chunks here.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;

use super::compression::Compression;
use crate::codec::convert::{Source, check_expansion, unpack_bits};
use crate::error::{Fault, Result, bail};
use crate::values::kind::{Kind, Number};

const MOST_BYTES_HELD: usize = 512 << 20;
const MOST_ROW_BYTES: usize = 64 << 20;

/// How the file holds its cells.
pub struct Storage {
    pub rows: usize,
    pub columns: usize,
    pub bands: usize,
    pub kind: Kind,
    pub bits: usize,
    pub is_swapped: bool,
    /// Each band has chunks of its own.
    pub is_planar: bool,
    pub compression: Compression,
    pub predictor: u16,
    pub chunk_rows: usize,
    pub chunk_columns: usize,
    /// The offset and length of each. A sparse file leaves some out, with length 0.
    pub chunks: Vec<(u64, u64)>,
}

impl Storage {
    fn bands_per_chunk(&self) -> usize {
        if self.is_planar { 1 } else { self.bands }
    }

    fn chunk_row_bytes(&self) -> usize {
        (self.chunk_columns * self.bands_per_chunk() * self.bits).div_ceil(8)
    }

    fn chunks_across(&self) -> usize {
        self.columns.div_ceil(self.chunk_columns)
    }

    fn chunks_down(&self) -> usize {
        self.rows.div_ceil(self.chunk_rows)
    }

    /// Leaves out the padding below the image.
    fn chunk_bytes(&self, index: usize) -> usize {
        let top = index / self.chunks_across() % self.chunks_down() * self.chunk_rows;
        self.chunk_rows.min(self.rows - top) * self.chunk_row_bytes()
    }

    fn check(&self, file_bytes: u64) -> Result<()> {
        let (rows, columns) = (self.rows, self.columns);
        let widest = columns.max(self.chunk_columns);
        if widest * self.bands * self.kind.bytes() > MOST_ROW_BYTES {
            bail!("rows of {widest} cells in {} bands are too long to read", self.bands);
        }
        let planes = self.bands / self.bands_per_chunk();
        if self.chunks.len() != (self.chunks_across() * self.chunks_down()).saturating_mul(planes) {
            bail!("the file is damaged: its strips or tiles do not cover {rows} rows");
        }
        if self.bits < 8 && self.predictor != 1 {
            bail!("a predictor on {}-bit values cannot be read", self.bits);
        }
        for (index, &(offset, length)) in self.chunks.iter().enumerate() {
            if offset.saturating_add(length) > file_bytes {
                bail!("the file is cut short: its cells go on beyond its {file_bytes} bytes");
            }
            let most = length.saturating_mul(self.compression.greatest_ratio());
            if length > 0 && most < self.chunk_bytes(index) as u64 {
                bail!(
                    "the file is damaged: it has too few bytes for {rows} rows of {columns} cells"
                );
            }
        }
        check_expansion(&[rows, columns, self.bands], file_bytes)
    }

    /// Turns one stored row of a chunk into native values.
    fn restore(&self, row: &mut Vec<u8>) {
        let (size, stride) = (self.kind.bytes(), self.bands_per_chunk());
        if self.bits < 8 {
            *row = unpack_bits(row, self.bits).collect();
        } else if self.predictor == 3 {
            // The differences are between bytes, sorted from the most significant to the least.
            accumulate::<1>(row, stride);
            let planes = row.clone();
            for (rank, plane) in planes.chunks_exact(planes.len() / size).enumerate() {
                let byte = if cfg!(target_endian = "big") { rank } else { size - 1 - rank };
                row.chunks_exact_mut(size).zip(plane).for_each(|(value, &from)| value[byte] = from);
            }
        } else if self.is_swapped {
            row.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        match (self.predictor, size) {
            (2, 1) => accumulate::<1>(row, stride),
            (2, 2) => accumulate::<2>(row, stride),
            (2, 4) => accumulate::<4>(row, stride),
            (2, _) => accumulate::<8>(row, stride),
            _ => {}
        }
    }
}

/// Turns differences between `SIZE`-byte integers that lie `stride` apart into the integers.
fn accumulate<const SIZE: usize>(row: &mut [u8], stride: usize) {
    let low = if cfg!(target_endian = "big") { 8 - SIZE } else { 0 };
    let values = row.as_chunks_mut::<SIZE>().0;
    for band in 0..stride {
        let mut sum = 0u64;
        for value in values[band..].iter_mut().step_by(stride) {
            let mut wide = [0; 8];
            wide[low..][..SIZE].copy_from_slice(value);
            sum = sum.wrapping_add(u64::from_ne_bytes(wide));
            value.copy_from_slice(&sum.to_ne_bytes()[low..][..SIZE]);
        }
    }
}

pub struct Rows {
    file: File,
    storage: Storage,
    /// One cell of a chunk that was left out.
    blank: Vec<u8>,
    wanted: Range<usize>,
    next_row: usize,
    /// The chunks that the next row crosses, band by band and from the left.
    crossed: Vec<Option<Box<dyn Read + Send>>>,
    piece: Vec<u8>,
}

impl Rows {
    pub fn new(file: File, storage: Storage, nodata: Option<f64>) -> Result<Rows> {
        storage.check(file.metadata()?.len())?;
        let mut value = vec![0; storage.kind.bytes()];
        storage.kind.store(Number::Real(nodata.unwrap_or(0.0)), &mut value);
        let blank = value.repeat(storage.bands_per_chunk());
        Ok(Rows { file, storage, blank, wanted: 0..1, next_row: 0, crossed: vec![], piece: vec![] })
    }

    fn open_chunks(&mut self) -> io::Result<()> {
        let storage = &self.storage;
        let (across, down) = (storage.chunks_across(), storage.chunks_down());
        let wanted = if storage.is_planar { self.wanted.clone() } else { 0..1 };
        let planes = wanted.len();
        let first = self.next_row / storage.chunk_rows * across;
        // A lone chunk streams, however large. Several share the file, so are unpacked in turn.
        let is_lone = planes * across == 1;
        if !is_lone && storage.chunk_bytes(first).saturating_mul(planes * across) > MOST_BYTES_HELD
        {
            let cure = "convert with `gdal_translate -co INTERLEAVE=PIXEL`";
            return Err(io::Error::other(format!("its tiles or bands are too large; {cure}")));
        }
        self.crossed.clear();
        for index in wanted.flat_map(|plane| (plane * across * down + first..).take(across)) {
            let (offset, length) = storage.chunks[index];
            if length == 0 {
                self.crossed.push(None);
                continue;
            }
            self.file.seek(SeekFrom::Start(offset))?;
            let packed = BufReader::with_capacity(1 << 16, self.file.try_clone()?.take(length));
            let mut chunk = storage.compression.unpack(packed)?;
            if !is_lone {
                let mut bytes = vec![0; storage.chunk_bytes(index)];
                chunk.read_exact(&mut bytes)?;
                chunk = Box::new(Cursor::new(bytes));
            }
            self.crossed.push(Some(chunk));
        }
        Ok(())
    }

    fn append_row(&mut self, stored: &mut Vec<u8>) -> io::Result<()> {
        if self.next_row.is_multiple_of(self.storage.chunk_rows) {
            self.open_chunks()?;
        }
        let Rows { storage, piece, .. } = self;
        let (size, across) = (storage.kind.bytes(), storage.chunks_across());
        let (from_cell, to_cell) = (storage.bands_per_chunk() * size, self.wanted.len() * size);
        let skipped = if storage.is_planar { 0 } else { self.wanted.start * size };
        let start = stored.len();
        for (index, chunk) in self.crossed.iter_mut().enumerate() {
            match chunk {
                Some(chunk) => {
                    piece.resize(storage.chunk_row_bytes(), 0);
                    chunk.read_exact(piece)?;
                    storage.restore(piece);
                }
                None => *piece = self.blank.repeat(storage.chunk_columns),
            }
            let (plane, left) = (index / across, index % across * storage.chunk_columns);
            let piece = &piece[..storage.chunk_columns.min(storage.columns - left) * from_cell];
            if from_cell == to_cell {
                stored.extend_from_slice(piece);
                continue;
            }
            stored.resize(start + storage.columns * to_cell, 0);
            let cells = stored[start + left * to_cell..].chunks_exact_mut(to_cell);
            for (to, from) in cells.zip(piece.chunks_exact(from_cell)) {
                to[plane * size..][..size].copy_from_slice(&from[skipped..][..size]);
            }
        }
        Ok(())
    }
}

impl Source for Rows {
    fn append(&mut self, _: usize, stored: &mut Vec<u8>) -> Result<()> {
        self.append_row(stored).map_err(|error| {
            Fault(format!(
                "row {} (from 0) cannot be read: {}",
                self.next_row,
                Fault::from(error).0
            ))
        })?;
        self.next_row += 1;
        Ok(())
    }

    fn choose_bands(&mut self, bands: Range<usize>) {
        self.wanted = bands;
    }
}
