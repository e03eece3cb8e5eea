//! The ways in which a strip or a tile is packed.

use std::io::{self, BufRead, Cursor, Read};

use super::lzw::Lzw;

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    Lzw,
    Deflate,
    PackBits,
    Zstd,
}

impl Compression {
    /// `None` for those that are left to GDAL.
    pub fn of(code: u16) -> Option<Compression> {
        match code {
            1 => Some(Compression::None),
            5 => Some(Compression::Lzw),
            8 | 32946 => Some(Compression::Deflate),
            32773 => Some(Compression::PackBits),
            50000 => Some(Compression::Zstd),
            _ => None,
        }
    }

    /// The most bytes that one packed byte can stand for.
    pub fn greatest_ratio(self) -> u64 {
        match self {
            Compression::None => 1,
            Compression::PackBits => 64,
            Compression::Deflate => 1032,
            Compression::Lzw => 4096,
            Compression::Zstd => 32768,
        }
    }

    pub fn unpack(self, packed: impl BufRead + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Compression::None => Box::new(packed),
            Compression::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
            Compression::Lzw => Box::new(Lzw::new(packed)),
            Compression::PackBits => Box::new(PackBits { packed, run: Cursor::default() }),
            Compression::Zstd => {
                Box::new(ruzstd::decoding::StreamingDecoder::new(packed).map_err(io::Error::other)?)
            }
        })
    }
}

struct PackBits<R> {
    packed: R,
    run: Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for PackBits<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.run.fill_buf()?.is_empty() {
            let mut code = [0];
            self.packed.read_exact(&mut code)?;
            let (literals, length) = match usize::from(code[0]) {
                128 => (0, 0),
                code @ ..128 => (code + 1, code + 1),
                code => (1, 257 - code),
            };
            self.run.set_position(0);
            let run = self.run.get_mut();
            run.resize(literals, 0);
            self.packed.read_exact(run)?;
            run.resize(length, run.first().copied().unwrap_or(0));
        }
        self.run.read(buffer)
    }
}
