//! Writes the tags and then the strips, with Deflate or as they are.

use std::io::{Cursor, Seek, Write};

use flate2::write::ZlibEncoder;
use tiff::encoder::{TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::Tag;

use crate::codec::{Description, Encoder, Saver, check_flat, convert};
use crate::error::{Result, bail};
use crate::geo::crs::Crs;
use crate::geo::geo_keys::GeoKeys;
use crate::geo::georef::Georef;
use crate::grid::{Compression, Layout, Summary, nodata};
use crate::output::Output;
use crate::values::Band;
use crate::values::kind::{Kind, Number};

pub const SAVER: Saver = Saver { description: Description::Within, ..Saver::new(check, create) };

const STRIP_BYTES: usize = 256 << 10;
const STRIPS_AT_ONCE: usize = 8;
/// Higher levels take twice as long for a few per cent.
const DEFLATE_LEVEL: u32 = 2;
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
    let values: usize = layout.shape.iter().chain(&layout.components).product();
    let row_bytes = values / layout.xyz()[1] * stored.bytes();
    let mut strips = Strips {
        layout: layout.clone(),
        stored,
        marker,
        is_big: values * stored.bytes() > MOST_CLASSIC_BYTES,
        // A larger grid might shrink so much that it would be refused as a decompression bomb.
        deflates: layout.compression == Compression::Deflate && values <= convert::ALWAYS_LOADED,
        strip_rows: (STRIP_BYTES / row_bytes).clamp(1, layout.xyz()[1]),
        row_bytes,
        pending: Vec::new(),
        lengths: Vec::new(),
        start: 0,
    };
    // The tags say where the strips are, and are written again when that is known.
    let tags = strips.tags()?;
    strips.start = tags.len();
    output.file.write_all(&tags)?;
    Ok(Box::new(strips))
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

fn tags<K: TiffKind>(strips: &Strips) -> Result<Vec<u8>> {
    const NO_COMPRESSION: u16 = 1;
    const DEFLATE: u16 = 8;
    const BLACK_IS_ZERO: u16 = 1;
    let Strips { ref layout, stored, marker, strip_rows, start, .. } = *strips;
    let ([columns, rows, _], bands) = (layout.xyz(), layout.components.unwrap_or(1));
    let (mut offsets, mut lengths, mut offset) = (Vec::new(), Vec::new(), start as u64);
    for strip in 0..rows.div_ceil(strip_rows) {
        let length = strips.lengths.get(strip).map_or(0, |&length| length as u64);
        offsets.push(K::convert_offset(offset)?);
        lengths.push(K::convert_offset(length)?);
        offset += length;
    }
    let format: u16 = if stored.is_float() { 3 } else { 2 - u16::from(stored.is_unsigned()) };

    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::<_, K>::new_generic(&mut bytes)?;
    let mut tags = encoder.image_directory()?;
    tags.write_tag(Tag::ImageWidth, columns as u32)?;
    tags.write_tag(Tag::ImageLength, rows as u32)?;
    tags.write_tag(Tag::SamplesPerPixel, bands as u16)?;
    tags.write_tag(Tag::BitsPerSample, &vec![8 * stored.bytes() as u16; bands][..])?;
    tags.write_tag(Tag::SampleFormat, &vec![format; bands][..])?;
    tags.write_tag(Tag::Compression, if strips.deflates { DEFLATE } else { NO_COMPRESSION })?;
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
    layout: Layout,
    stored: Kind,
    marker: Option<f64>,
    is_big: bool,
    deflates: bool,
    strip_rows: usize,
    row_bytes: usize,
    /// The bytes that make no whole strip yet.
    pending: Vec<u8>,
    /// Of the strips that have been written, the first of which is at `start`.
    lengths: Vec<usize>,
    start: usize,
}

impl Strips {
    fn tags(&self) -> Result<Vec<u8>> {
        if self.is_big { tags::<TiffKindBig>(self) } else { tags::<TiffKindStandard>(self) }
    }

    /// Writes the first so many of the pending bytes. Strips are compressed side by side.
    fn write_strips(&mut self, bytes: usize, output: &mut Output) -> Result<()> {
        let strips = self.pending[..bytes].chunks(self.strip_rows * self.row_bytes);
        let mut write = |strip: &[u8]| {
            self.lengths.push(strip.len());
            output.file.write_all(strip)
        };
        for group in strips.collect::<Vec<_>>().chunks(STRIPS_AT_ONCE) {
            match group {
                _ if !self.deflates => group.iter().try_for_each(|strip| write(strip))?,
                [only] => write(&deflated(only))?,
                _ => std::thread::scope(|scope| {
                    let threads: Vec<_> =
                        group.iter().map(|it| scope.spawn(|| deflated(it))).collect();
                    threads
                        .into_iter()
                        .try_for_each(|it| write(&it.join().expect("it does not panic")))
                })?,
            }
        }
        self.pending.drain(..bytes);
        Ok(())
    }
}

fn deflated(strip: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::new(DEFLATE_LEVEL));
    encoder.write_all(strip).and_then(|()| encoder.finish()).expect("memory takes it")
}

impl Encoder for Strips {
    fn write(&mut self, _: usize, band: &Band, output: &mut Output) -> Result<()> {
        let (kind, stored, start) = (self.layout.kind, self.stored, self.pending.len());
        match kind == stored {
            true => self.pending.extend_from_slice(&band.values),
            false => self
                .pending
                .extend(convert::values(&band.values, kind, stored).expect("it is wider")),
        }
        match self.marker {
            Some(marker) => {
                stored.fill(&mut self.pending[start..], &band.missing, Number::Real(marker))
            }
            None if band.missing.contains(&true) => bail!("{}", nodata::UNANNOUNCED),
            None => {}
        }
        let group = STRIPS_AT_ONCE * self.strip_rows * self.row_bytes;
        self.write_strips(self.pending.len() / group * group, output)
    }

    fn finish(mut self: Box<Self>, output: &mut Output) -> Result<()> {
        self.write_strips(self.pending.len(), output)?;
        output.file.rewind()?;
        Ok(output.file.write_all(&self.tags()?)?)
    }
}
