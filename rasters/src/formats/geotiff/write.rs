//! Writes the tags, then uncompressed strips, as `gdal_translate` does by default.

use std::io::{Cursor, Write};

use tiff::encoder::{TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::Tag;

use crate::codec::{Description, Encoder, Saver, check_flat, convert};
use crate::error::{Result, bail};
use crate::geo::crs::Crs;
use crate::geo::geo_keys::GeoKeys;
use crate::geo::georef::Georef;
use crate::grid::{Layout, Summary, nodata};
use crate::output::Output;
use crate::values::Band;
use crate::values::kind::{Kind, Number};

pub const SAVER: Saver = Saver { description: Description::Within, ..Saver::new(check, create) };

const STRIP_BYTES: usize = 256 << 10;
/// Leaves room for the tags within the reach of 32-bit offsets.
const MOST_CLASSIC_BYTES: usize = 4_000_000_000;

fn check(layout: &Layout) -> Result<()> {
    check_flat(layout, "a GeoTIFF")?;
    if layout.components > Some(u16::MAX.into())
        || layout.shape.iter().any(|&n| n > i32::MAX as usize)
    {
        bail!("the grid is too large for a GeoTIFF; save it as .npy");
    }
    layout.georef.as_ref().map_or(Ok(None), geo_keys).map(drop)
}

fn geo_keys(georef: &Georef) -> Result<Option<GeoKeys>> {
    let (None, Some(crs)) = (&georef.geo_keys, Crs::of(georef)) else {
        return Ok(georef.geo_keys.clone());
    };
    match GeoKeys::from_wkt(&crs.wkt()?) {
        None => bail!("its coordinate system is too long for a GeoTIFF"),
        keys => Ok(keys),
    }
}

fn create(layout: &Layout, summary: &Summary, output: &mut Output) -> Result<Box<dyn Encoder>> {
    let (stored, marker) = choose_storage(layout.kind, summary)?;
    let bytes = layout.shape.iter().chain(&layout.components).product::<usize>() * stored.bytes();
    let tags =
        if bytes > MOST_CLASSIC_BYTES { tags::<TiffKindBig> } else { tags::<TiffKindStandard> };
    // The tags say where the strips start, which is after the tags.
    let start = tags(layout, stored, marker, 0)?.len();
    output.file.write_all(&tags(layout, stored, marker, start)?)?;
    Ok(Box::new(Strips { kind: layout.kind, stored, marker }))
}

/// Integers get a wider type if their own has no value to spare for the missing cells.
fn choose_storage(kind: Kind, summary: &Summary) -> Result<(Kind, Option<f64>)> {
    // Before version 3.7, GDAL reads signed bytes as unsigned.
    let kind = if kind == Kind::I8 { Kind::I16 } else { kind };
    if !summary.any_missing {
        return Ok((kind, None));
    }
    match (nodata::choose_marker(summary, kind), kind) {
        (Some(marker), _) => Ok((kind, marker.parse().ok())),
        (None, Kind::U8) => choose_storage(Kind::I16, summary),
        (None, Kind::I16 | Kind::U16) => choose_storage(Kind::I32, summary),
        (None, Kind::I32 | Kind::U32) => choose_storage(Kind::I64, summary),
        (None, _) => bail!("the values leave no number free to mark NODATA; save them as .asc"),
    }
}

fn tags<K: TiffKind>(
    layout: &Layout,
    stored: Kind,
    marker: Option<f64>,
    start: usize,
) -> Result<Vec<u8>> {
    const NO_COMPRESSION: u16 = 1;
    const BLACK_IS_ZERO: u16 = 1;
    let ([columns, rows, _], bands) = (layout.xyz(), layout.components.unwrap_or(1));
    let row_bytes = columns * bands * stored.bytes();
    let strip_rows = (STRIP_BYTES / row_bytes).clamp(1, rows);
    let per_strip = |rule: &dyn Fn(usize) -> usize| {
        let values = (0..rows).step_by(strip_rows).map(|top| K::convert_offset(rule(top) as u64));
        values.collect::<Result<Vec<_>, _>>()
    };
    let offsets = per_strip(&|top| start + top * row_bytes)?;
    let lengths = per_strip(&|top| strip_rows.min(rows - top) * row_bytes)?;
    let format: u16 = if stored.is_float() { 3 } else { 2 - u16::from(stored.is_unsigned()) };

    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::<_, K>::new_generic(&mut bytes)?;
    let mut tags = encoder.image_directory()?;
    tags.write_tag(Tag::ImageWidth, columns as u32)?;
    tags.write_tag(Tag::ImageLength, rows as u32)?;
    tags.write_tag(Tag::SamplesPerPixel, bands as u16)?;
    tags.write_tag(Tag::BitsPerSample, &vec![8 * stored.bytes() as u16; bands][..])?;
    tags.write_tag(Tag::SampleFormat, &vec![format; bands][..])?;
    tags.write_tag(Tag::Compression, NO_COMPRESSION)?;
    tags.write_tag(Tag::PhotometricInterpretation, BLACK_IS_ZERO)?;
    tags.write_tag(Tag::RowsPerStrip, strip_rows as u32)?;
    tags.write_tag(Tag::StripOffsets, K::convert_slice(&offsets))?;
    tags.write_tag(Tag::StripByteCounts, K::convert_slice(&lengths))?;
    if bands > 1 {
        tags.write_tag(Tag::ExtraSamples, &vec![0u16; bands - 1][..])?;
    }
    if let Some(text) = &layout.description {
        tags.write_tag(Tag::ImageDescription, &text.replace(|it: char| !it.is_ascii(), "?")[..])?;
    }
    if let Some(marker) = marker {
        tags.write_tag(Tag::GdalNodata, &marker.to_string().to_lowercase()[..])?;
    }
    if let Some(georef) = &layout.georef {
        tags.write_tag(Tag::ModelPixelScaleTag, &[georef.cell_width, georef.cell_height, 0.0][..])?;
        tags.write_tag(
            Tag::ModelTiepointTag,
            &[0.0, 0.0, 0.0, georef.west, georef.north, 0.0][..],
        )?;
        if let Some(keys) = geo_keys(georef)? {
            keys.write_tags(&mut tags)?;
        }
    }
    tags.finish()?;
    Ok(bytes.into_inner())
}

struct Strips {
    kind: Kind,
    stored: Kind,
    marker: Option<f64>,
}

impl Encoder for Strips {
    fn write(&mut self, _: usize, band: &Band, output: &mut Output) -> Result<()> {
        let Strips { kind, stored, marker } = *self;
        if kind == stored && !band.missing.contains(&true) {
            return Ok(output.file.write_all(&band.values)?);
        }
        let mut values = if kind == stored {
            band.values.clone()
        } else {
            convert::values(&band.values, kind, stored).expect("the stored kind is wider")
        };
        match marker {
            Some(marker) => stored.fill(&mut values, &band.missing, Number::Real(marker)),
            None if band.missing.contains(&true) => bail!("{}", nodata::UNANNOUNCED),
            None => {}
        }
        Ok(output.file.write_all(&values)?)
    }
}
