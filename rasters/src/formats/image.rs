//! PNG images as input: each pixel's grey level or palette index is a cell.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use png::ColorType;

use crate::codec::Decoder;
use crate::codec::convert::{self, Source};
use crate::error::{Fault, Result, bail};
use crate::formats::gdal;
use crate::geo::sidecar;
use crate::grid::Header;
use crate::values::kind::Kind;

const MOST_INTERLACED_BYTES: usize = 256 << 20;
const GREATEST_DEFLATE_RATIO: u64 = 1032;

pub fn open(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    let file = File::open(path)?;
    if let Some(sidecar) = sidecar::for_gdal(path, false) {
        return gdal::open(path, ("PNG", c"PNG"), &sidecar.display().to_string());
    }
    let file_bytes = file.metadata()?.len();
    let mut reader = png::Decoder::new(BufReader::new(file)).read_info()?;
    let info = reader.info();
    let (rows, columns) = (info.height as usize, info.width as usize);
    let bytes = info.raw_row_length().saturating_mul(rows);
    if bytes as u64 > file_bytes * GREATEST_DEFLATE_RATIO {
        bail!(
            "the file is cut short: {file_bytes} bytes cannot hold {rows} rows of {columns} pixels"
        );
    }
    convert::check_expansion(&[rows, columns], file_bytes)?;
    let (colour, bits) = (info.color_type, info.bit_depth as usize);

    let mut whole = Vec::new();
    if info.interlaced {
        if bytes > MOST_INTERLACED_BYTES {
            bail!("the image is too large to read interlaced; save it without interlacing");
        }
        whole.resize(bytes, 0);
        reader.next_frame(&mut whole)?;
    }
    let header =
        Header::new("PNG", &[rows, columns], Some(if bits == 16 { Kind::U16 } else { Kind::U8 }));
    Ok(convert::decoder(
        header,
        Pixels { reader, whole, colour, bits, columns, next_row: 0 },
        false,
    ))
}

struct Pixels {
    reader: png::Reader<BufReader<File>>,
    /// An interlaced image does not come row by row.
    whole: Vec<u8>,
    colour: ColorType,
    bits: usize,
    columns: usize,
    next_row: usize,
}

impl Source for Pixels {
    fn append(&mut self, _: usize, stored: &mut Vec<u8>) -> Result<()> {
        let length = self.reader.info().raw_row_length() - 1;
        let row = match self.whole.chunks(length).nth(self.next_row) {
            Some(row) => row,
            None => self.reader.next_row()?.ok_or(Fault("the file is cut short".into()))?.data(),
        };
        self.next_row += 1;
        if self.bits < 8 {
            stored.extend(convert::unpack_bits(row, self.bits).take(self.columns));
            return Ok(());
        }
        let (size, samples) = (self.bits / 8, self.colour.samples());
        for (column, pixel) in row.chunks_exact(size * samples).enumerate() {
            let grey = &pixel[..size];
            let is_clear = samples % 2 == 0 && pixel.ends_with(&[0; 2][..size]);
            if !is_clear
                && samples >= 3
                && pixel.chunks(size).take(3).any(|channel| channel != grey)
            {
                bail!(
                    "row {}, column {column} (from 0) is coloured, and a colour is not a number; \
                     save the image in greys or with a palette",
                    self.next_row - 1
                );
            }
            match *grey {
                _ if is_clear => stored.extend(&[0; 2][..size]),
                [high, low] => stored.extend(u16::from_be_bytes([high, low]).to_ne_bytes()),
                _ => stored.push(grey[0]),
            }
        }
        Ok(())
    }
}

impl From<png::DecodingError> for Fault {
    fn from(error: png::DecodingError) -> Self {
        match error {
            png::DecodingError::IoError(error) => error.into(),
            _ => Fault(format!("this is not a sound PNG file ({error})")),
        }
    }
}
