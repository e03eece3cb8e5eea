//! The tags of the first image in the file. One that says more than is understood here goes to GDAL.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use tiff::decoder::ChunkType;
use tiff::tags::{ByteOrder, Tag};

use super::FORMAT;
use super::compression::Compression;
use super::rows::{Rows, Storage};
use crate::codec::{Decoder, convert};
use crate::error::{Result, bail, quoted};
use crate::formats::gdal;
use crate::geo::geo_keys::GeoKeys;
use crate::geo::georef::{CONTROL_POINTS, Georef};
use crate::geo::sidecar;
use crate::grid::Header;
use crate::values::kind::Kind;

type Tiff = tiff::decoder::Decoder<BufReader<File>>;

const GDAL_METADATA: Tag = Tag::Unknown(42112);
const YCBCR: u16 = 6;
/// Flags of an image after the first.
const OVERVIEW: u32 = 1;
const MASK: u32 = 4;
const MOST_IMAGES: usize = 200;

pub fn open(path: &Path) -> Result<(Header, Box<dyn Decoder>)> {
    let mut tiff = match Tiff::new(BufReader::new(File::open(path)?)) {
        Err(tiff::TiffError::UnsupportedError(_)) => {
            return gdal::open(path, FORMAT, "this kind of TIFF");
        }
        tiff => tiff?,
    };
    if first(&mut tiff, Tag::Orientation)? != 1 {
        bail!("the image is stored turned or mirrored; save it with its first row on top");
    }
    let has_mask = survey_later_images(&mut tiff)?;
    let georef = georef(&mut tiff);
    if let Some(sidecar) = sidecar::for_gdal(path, !matches!(georef, Ok(None))) {
        return gdal::open(path, FORMAT, &sidecar.display().to_string());
    }
    let mut georef = georef?;
    if has_mask {
        return gdal::open(path, FORMAT, "its mask");
    }
    if let Some(reason) = beyond_plain_values(&mut tiff, georef.as_ref())? {
        return gdal::open(path, FORMAT, reason);
    }
    let Some(storage) = storage(&mut tiff)? else {
        return gdal::open(path, FORMAT, "its compression or type of values");
    };
    if let Some(georef) = georef.as_mut().filter(|georef| georef.crs_name().is_none()) {
        (georef.crs, georef.geo_keys) = match sidecar::read_prj(path)? {
            Some(prj) => (Some(prj), None),
            None => (None, georef.geo_keys.take()),
        };
    }
    let nodata = match text(&mut tiff, Tag::GdalNodata)?.trim() {
        "" => None,
        word => match word.parse() {
            Ok(marker) => Some(marker),
            Err(_) => bail!("the NODATA marker {} is not a number", quoted(word.as_bytes())),
        },
    };
    let header = Header {
        georef,
        nodata,
        bands: storage.bands,
        description: Some(text(&mut tiff, Tag::ImageDescription)?).filter(|it| !it.is_empty()),
        ..Header::new(FORMAT.0, &[storage.rows, storage.columns], Some(storage.kind))
    };
    Ok(convert::decoder(header, Rows::new(File::open(path)?, storage, nodata)?, true))
}

/// Says whether one of them is a mask, and refuses further pages, which nobody has chosen from.
fn survey_later_images(tiff: &mut Tiff) -> Result<bool> {
    let (width, mut next) = (tiff.dimensions()?.0, tiff.image_ifd().directory().next());
    let mut has_mask = false;
    for _ in 0..MOST_IMAGES {
        let Some(pointer) = next else { break };
        let directory = tiff.read_directory(pointer)?;
        let mut tags = tiff.read_directory_tags(&directory);
        let flags: u32 = tags.find_tag_unsigned(Tag::NewSubfileType)?.unwrap_or(0);
        if flags & (OVERVIEW | MASK) == 0 && tags.find_tag_unsigned(Tag::ImageWidth)? == Some(width)
        {
            bail!(
                "it holds several images; take one out, as with `gdal_translate GTIFF_DIR:1:IN OUT`"
            );
        }
        has_mask |= flags & MASK != 0;
        next = directory.next();
    }
    Ok(has_mask)
}

/// What the file says about its values besides their marker, if anything.
fn beyond_plain_values(tiff: &mut Tiff, georef: Option<&Georef>) -> Result<Option<&'static str>> {
    let metadata = text(tiff, GDAL_METADATA)?.to_lowercase();
    let has_other = |role: &str, usual: &[&str]| {
        let values = metadata.split(role).skip(1).filter_map(|item| item.split(['>', '<']).nth(1));
        values.map(str::trim).any(|value| !usual.contains(&value))
    };
    let extra_samples: Vec<u16> =
        tiff.find_tag_unsigned_vec(Tag::ExtraSamples)?.unwrap_or_default();
    let keys = georef.and_then(|georef| georef.geo_keys.as_ref());
    let is_in_metres = keys.and_then(GeoKeys::has_heights_in_metres);
    // Under a vertical system, the tags that place the map can scale its heights too.
    let (scale, ties) =
        (doubles(tiff, Tag::ModelPixelScaleTag)?, doubles(tiff, Tag::ModelTiepointTag)?);
    let scales_heights =
        scale.get(2).is_some_and(|&z| z != 0.0 && (z != 1.0 || ties.get(2) != ties.get(5)));
    Ok(
        if has_other("role=\"scale\"", &["1"])
            || has_other("role=\"offset\"", &["0"])
            || is_in_metres.is_some() && scales_heights
        {
            Some("its scale and offset")
        } else if has_other("role=\"unittype\"", &["", "m", "metre", "meter", "metres", "meters"])
            || is_in_metres == Some(false)
        {
            Some("the unit of its values")
        } else if extra_samples.iter().any(|&sample| sample != 0)
            || metadata.contains(">alpha<")
            || metadata.contains("nodata_values")
        {
            Some("its transparency")
        } else {
            None
        },
    )
}

/// The first value of a tag that is 1 when absent.
fn first(tiff: &mut Tiff, tag: Tag) -> Result<u16> {
    let values = tiff.find_tag_unsigned_vec(tag)?;
    Ok(values.and_then(|values| values.first().copied()).unwrap_or(1))
}

/// `None` if it is of a kind that is not read here.
fn storage(tiff: &mut Tiff) -> Result<Option<Storage>> {
    let mut first = |tag| first(tiff, tag);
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
        _ => return Ok(None),
    };
    let Some(compression) = Compression::of(first(Tag::Compression)?) else { return Ok(None) };
    if first(Tag::PhotometricInterpretation)? == YCBCR {
        return Ok(None);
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
    Ok(Some(Storage {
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
    }))
}

fn georef(tiff: &mut Tiff) -> Result<Option<Georef>> {
    let scale = doubles(tiff, Tag::ModelPixelScaleTag)?;
    let ties = doubles(tiff, Tag::ModelTiepointTag)?;
    let matrix = doubles(tiff, Tag::ModelTransformationTag)?;
    let mut georef = Georef::from_geotransform(match (&scale[..], &ties[..], &matrix[..]) {
        (&[width, height, ..], &[column, row, _, x, y, ..], _) => {
            [x - column * width, width, 0.0, y + row * height, 0.0, -height]
        }
        (_, _, &[width, x_by_row, _, west, y_by_column, y_by_row, _, north, ..]) => {
            [west, width, x_by_row, north, y_by_column, y_by_row]
        }
        (_, [], _) => return Ok(None),
        _ => bail!("{CONTROL_POINTS}"),
    })?;
    let mut keys = GeoKeys {
        directory: tiff.find_tag_unsigned_vec(Tag::GeoKeyDirectoryTag)?.unwrap_or_default(),
        doubles: doubles(tiff, Tag::GeoDoubleParamsTag)?,
        text: text(tiff, Tag::GeoAsciiParamsTag)?,
    };
    if keys.take_pixel_is_point() {
        georef.west -= georef.cell_width / 2.0;
        georef.north += georef.cell_height / 2.0;
    }
    let crs = keys.to_wkt();
    let geo_keys = keys.has_crs().then_some(keys);
    Ok(Some(Georef { crs, geo_keys, ..georef }))
}

fn doubles(tiff: &mut Tiff, tag: Tag) -> Result<Vec<f64>> {
    Ok(tiff.find_tag(tag)?.map(|value| value.into_f64_vec()).transpose()?.unwrap_or_default())
}

/// The crate's own reading of text refuses the Latin-1 that older programs write.
fn text(tiff: &mut Tiff, tag: Tag) -> Result<String> {
    let Some(entry) = tiff.image_ifd().find_entry(tag) else { return Ok(String::new()) };
    let mut bytes = vec![0; entry.count().min(1 << 22) as usize];
    tiff.image_ifd().find_tag_bytes(tag, &mut bytes, 0)?;
    let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    // The keys point into this text, so it must keep its length.
    let as_ascii = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { '?' };
    Ok(String::from_utf8(bytes.to_vec()).unwrap_or_else(|_| bytes.iter().map(as_ascii).collect()))
}
