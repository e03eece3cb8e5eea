//! Reads a Fortran-ordered array in C order, without holding all of it.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

const BLOCK_BYTES: usize = 32 << 20;

/// A slab is all values with one first index. Neighbouring slabs are interleaved in the file, so
/// each pass over it gathers a block of them.
pub struct Transposer {
    file: BufReader<File>,
    start: u64,
    shape: Vec<usize>,
    value_bytes: usize,
    next_slab: usize,
    block: Cursor<Vec<u8>>,
}

impl Transposer {
    /// `file` stands at the first value.
    pub fn new(mut file: File, shape: &[usize], value_bytes: usize) -> io::Result<Self> {
        Ok(Transposer {
            start: file.stream_position()?,
            file: BufReader::new(file),
            shape: shape.to_vec(),
            value_bytes,
            next_slab: 0,
            block: Cursor::default(),
        })
    }

    fn gather_block(&mut self) -> io::Result<()> {
        let size = self.value_bytes;
        let (all_slabs, slab_shape) = (self.shape[0], &self.shape[1..]);
        let slab_values: usize = slab_shape.iter().product();
        let slabs = (BLOCK_BYTES / (slab_values * size)).max(1).min(all_slabs - self.next_slab);

        self.block.set_position(0);
        let block = self.block.get_mut();
        block.resize(slabs * slab_values * size, 0);
        let mut run = vec![0; slabs * size];
        self.file.seek(SeekFrom::Start(self.start + (self.next_slab * size) as u64))?;
        for stored in 0..slab_values {
            self.file.read_exact(&mut run)?;
            self.file.seek_relative(((all_slabs - slabs) * size) as i64)?;
            let within_slab = c_position(slab_shape, stored);
            for (slab, value) in run.chunks_exact(size).enumerate() {
                block[(slab * slab_values + within_slab) * size..][..size].copy_from_slice(value);
            }
        }
        self.next_slab += slabs;
        Ok(())
    }
}

impl Read for Transposer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let used_up = self.block.position() == self.block.get_ref().len() as u64;
        if used_up && self.next_slab < self.shape[0] {
            self.gather_block()?;
        }
        self.block.read(buffer)
    }
}

fn c_position(shape: &[usize], mut fortran_position: usize) -> usize {
    shape.iter().fold(0, |position, length| {
        let coordinate = fortran_position % length;
        fortran_position /= length;
        position * length + coordinate
    })
}
