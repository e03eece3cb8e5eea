//! The ways in which a strip or a tile is packed.

use std::io::{self, BufRead, Cursor, Read};

use super::lzw::Lzw;
use crate::error::{Result, bail};

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    Lzw,
    Deflate,
    PackBits,
    Zstd,
}

impl Compression {
    pub fn of(code: u16) -> Result<Compression> {
        let name = match code {
            1 => return Ok(Compression::None),
            5 => return Ok(Compression::Lzw),
            8 | 32946 => return Ok(Compression::Deflate),
            32773 => return Ok(Compression::PackBits),
            50000 => return Ok(Compression::Zstd),
            2..=4 => "CCITT",
            6 | 7 => "JPEG",
            34887 => "LERC",
            34925 => "LZMA",
            50001 => "WebP",
            _ => &format!("type {code}"),
        };
        bail!(
            "{name} compression cannot be read; convert with `gdal_translate -co COMPRESS=DEFLATE`"
        )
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
