//! The tags of the first image in the file.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use tiff::decoder::ChunkType;
use tiff::tags::{ByteOrder, Tag};

use super::compression::Compression;
use super::rows::{Rows, Storage};
use crate::convert;
use crate::error::{Result, bail, quoted};
use crate::format::Decoder;
use crate::{GeoKeys, Georef, Header, Kind};

type Tiff = tiff::decoder::Decoder<BufReader<File>>;

pub fn open(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    let mut tiff = Tiff::new(BufReader::new(File::open(path)?))?;
    let nodata = match text(&mut tiff, Tag::GdalNodata)?.trim() {
        "" => None,
        word => match word.parse() {
            Ok(marker) => Some(marker),
            Err(_) => bail!("the NODATA marker {} is not a number", quoted(word.as_bytes())),
        },
    };
    let storage = storage(&mut tiff)?;
    let header = Header {
        georef: georef(&mut tiff)?,
        nodata,
        bands: storage.bands,
        ..Header::new("GeoTIFF", &[storage.rows, storage.columns], Some(storage.kind))
    };
    Ok(convert::decoder(header, Rows::new(File::open(path)?, storage, nodata)?, true))
}

fn storage(tiff: &mut Tiff) -> Result<Storage> {
    let mut first = |tag| -> Result<u16> {
        let values = tiff.find_tag_unsigned_vec(tag)?;
        // Each of these tags is 1 when absent.
        Ok(values.and_then(|values| values.first().copied()).unwrap_or(1))
    };
    let bits = first(Tag::BitsPerSample)?;
    let kind = match (first(Tag::SampleFormat)?, bits) {
        (1, 1 | 2 | 4 | 8) => Kind::U8,
        (1, 16) => Kind::U16,
        (1, 32) => Kind::U32,
        (1, 64) => Kind::U64,
        (2, 8) => Kind::I8,
        (2, 16) => Kind::I16,
        (2, 32) => Kind::I32,
        (2, 64) => Kind::I64,
        (3, 32) => Kind::F32,
        (3, 64) => Kind::F64,
        (5 | 6, _) => bail!("complex numbers cannot be loaded"),
        _ => bail!("these {bits}-bit values cannot be read; convert them to 8, 16, 32 or 64 bits"),
    };
    if first(Tag::Orientation)? != 1 {
        bail!("the image is stored turned or mirrored; save it with its first row on top");
    }
    let compression = Compression::of(first(Tag::Compression)?)?;
    if first(Tag::PhotometricInterpretation)? == 6 {
        bail!("a YCbCr photograph cannot be loaded as a grid");
    }
    let predictor = match compression {
        Compression::None | Compression::PackBits => 1,
        _ => first(Tag::Predictor)?,
    };
    let bands = first(Tag::SamplesPerPixel)?.into();
    let is_planar = first(Tag::PlanarConfiguration)? == 2;

    let (columns, rows) = tiff.dimensions()?;
    let (chunk_columns, chunk_rows) = tiff.chunk_dimensions();
    let (offsets, lengths) = match tiff.get_chunk_type() {
        ChunkType::Strip => (Tag::StripOffsets, Tag::StripByteCounts),
        ChunkType::Tile => (Tag::TileOffsets, Tag::TileByteCounts),
    };
    let offsets = tiff.get_tag_u64_vec(offsets)?;
    Ok(Storage {
        rows: rows as usize,
        columns: columns as usize,
        bands,
        kind,
        bits: bits.into(),
        is_swapped: tiff.byte_order() != ByteOrder::native(),
        is_planar,
        compression,
        predictor,
        chunk_rows: chunk_rows.min(rows) as usize,
        chunk_columns: chunk_columns as usize,
        chunks: offsets.into_iter().zip(tiff.get_tag_u64_vec(lengths)?).collect(),
    })
}

fn georef(tiff: &mut Tiff) -> Result<Option<Georef>> {
    const CURE: &str = "make it north-up with `gdalwarp`";
    let scale = doubles(tiff, Tag::ModelPixelScaleTag)?;
    let ties = doubles(tiff, Tag::ModelTiepointTag)?;
    let matrix = doubles(tiff, Tag::ModelTransformationTag)?;
    let (mut west, mut north, cell_width, cell_height) = match (&scale[..], &ties[..], &matrix[..])
    {
        (&[width, height, ..], &[column, row, _, x, y, ..], _) => {
            (x - column * width, y + row * height, width, height)
        }
        (_, _, &[width, x_by_row, _, west, y_by_column, y_by_row, _, north, ..]) => {
            if x_by_row.abs().max(y_by_column.abs()) > width.abs() * 1e-10 {
                bail!("the map is rotated; {CURE}");
            }
            (west, north, width, -y_by_row)
        }
        (_, [], _) => return Ok(None),
        _ => bail!("the map is placed by control points; {CURE}"),
    };
    if cell_width < 0.0 || cell_height < 0.0 {
        bail!("the map is stored south-up or mirrored; {CURE}");
    }
    if !(west + north).is_finite() || !cell_width.is_normal() || !cell_height.is_normal() {
        bail!("cells of {cell_width:?} by {cell_height:?} at ({west:?}, {north:?}) make no map");
    }

    let mut keys = GeoKeys {
        directory: tiff.find_tag_unsigned_vec(Tag::GeoKeyDirectoryTag)?.unwrap_or_default(),
        doubles: doubles(tiff, Tag::GeoDoubleParamsTag)?,
        text: text(tiff, Tag::GeoAsciiParamsTag)?,
    };
    if keys.take_pixel_is_point() {
        west -= cell_width / 2.0;
        north += cell_height / 2.0;
    }
    let crs = keys.to_wkt();
    let geo_keys = keys.has_crs().then_some(keys);
    Ok(Some(Georef { west, north, cell_width, cell_height, crs, geo_keys }))
}

fn doubles(tiff: &mut Tiff, tag: Tag) -> Result<Vec<f64>> {
    Ok(tiff.find_tag(tag)?.map(|value| value.into_f64_vec()).transpose()?.unwrap_or_default())
}

/// The crate's own reading of text refuses the Latin-1 that older programs write.
fn text(tiff: &mut Tiff, tag: Tag) -> Result<String> {
    let Some(entry) = tiff.image_ifd().find_entry(tag) else { return Ok(String::new()) };
    let mut bytes = vec![0; entry.count().min(1 << 16) as usize];
    tiff.image_ifd().find_tag_bytes(tag, &mut bytes, 0)?;
    let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    // The keys point into this text, so it must keep its length.
    let as_ascii = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { '?' };
    Ok(String::from_utf8(bytes.to_vec()).unwrap_or_else(|_| bytes.iter().map(as_ascii).collect()))
}
