//! VTK image data for ParaView: an XML header, then raw arrays of cell data.

use std::io::{Seek, SeekFrom, Write};

use crate::codec::{Encoder, Saver};
use crate::error::{Result, bail};
use crate::grid::{Layout, Summary};
use crate::output::Output;
use crate::values::Band;

pub const SAVER: Saver = Saver::new(check, create);

/// The flag by which VTK leaves a cell out of pictures and ranges.
const HIDDEN_CELL: u8 = 32;

fn check(layout: &Layout) -> Result<()> {
    if layout.shape.len() > 3 {
        bail!("VTK image data has at most three dimensions; save it as .npy");
    }
    Ok(())
}

fn create(layout: &Layout, summary: &Summary, output: &mut Output) -> Result<Box<dyn Encoder>> {
    let ([x, y, z], kind) = (layout.xyz(), layout.kind);
    let components = layout.components.unwrap_or(1);
    let cells = (x * y * z) as u64;
    let bytes = cells * (components * kind.bytes()) as u64;
    let extent = format!("0 {x} 0 {y} 0 {}", if layout.shape.len() == 3 { z } else { 0 });
    let [west, south, width, height] = layout.georef.as_ref().map_or([0.0, 0.0, 1.0, 1.0], |map| {
        [map.west, map.south(y), map.cell_width, map.cell_height]
    });
    let name = match &layout.look.title[..] {
        "" => "values".to_owned(),
        title => title.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;"),
    };
    let family = if kind.is_float() {
        "Float"
    } else if kind.is_unsigned() {
        "UInt"
    } else {
        "Int"
    };
    let bits = 8 * kind.bytes();
    let order = if cfg!(target_endian = "big") { "BigEndian" } else { "LittleEndian" };
    let flags = summary.any_missing.then(|| {
        let offset = 8 + bytes;
        format!(
            r#"<DataArray type="UInt8" Name="vtkGhostType" format="appended" offset="{offset}"/>"#
        )
    });
    let flags = flags.unwrap_or_default();

    let file = &mut output.file;
    write!(
        file,
        r#"<?xml version="1.0"?>
<VTKFile type="ImageData" version="1.0" byte_order="{order}" header_type="UInt64">
<ImageData WholeExtent="{extent}" Origin="{west} {south} 0" Spacing="{width} {height} {width}">
<Piece Extent="{extent}">
<CellData Scalars="{name}">
<DataArray type="{family}{bits}" Name="{name}" NumberOfComponents="{components}" format="appended" offset="0"/>
{flags}</CellData>
</Piece>
</ImageData>
<AppendedData encoding="raw">
_"#
    )?;
    file.write_all(&bytes.to_ne_bytes())?;
    let values_start = file.stream_position()?;
    let mut flags_start = None;
    file.seek_relative(bytes as i64)?;
    if summary.any_missing {
        file.write_all(&cells.to_ne_bytes())?;
        flags_start = Some(file.stream_position()?);
        file.seek_relative(cells as i64)?;
    }
    file.write_all(b"\n</AppendedData>\n</VTKFile>\n")?;
    Ok(Box::new(Arrays { layout: layout.clone(), values_start, flags_start }))
}

struct Arrays {
    layout: Layout,
    values_start: u64,
    flags_start: Option<u64>,
}

impl Encoder for Arrays {
    fn write(&mut self, position: usize, band: &Band, output: &mut Output) -> Result<()> {
        let ([columns, rows, _], kind) = (self.layout.xyz(), self.layout.kind);
        let components = self.layout.components.unwrap_or(1);
        let (values, cell_bytes) = (band.with_nan(kind), components * kind.bytes());
        let (first, count) = (position / components, values.len() / cell_bytes);
        let mut done = 0;
        while done < count {
            let (mut target, mut length) = (first + done, count - done);
            // A map comes from the north, but VTK's y grows northwards.
            if self.layout.georef.is_some() {
                let row = target / columns % rows;
                length = length.min(columns - target % columns);
                target = target - row * columns + (rows - 1 - row) * columns;
            }
            output.file.seek(SeekFrom::Start(self.values_start + (target * cell_bytes) as u64))?;
            output.file.write_all(&values[done * cell_bytes..][..length * cell_bytes])?;
            if let Some(start) = self.flags_start
                && !band.missing.is_empty()
            {
                let cells = band.missing.chunks(components).skip(done).take(length);
                let flags: Vec<_> = cells.map(|cell| u8::from(cell[0]) * HIDDEN_CELL).collect();
                output.file.seek(SeekFrom::Start(start + target as u64))?;
                output.file.write_all(&flags)?;
            }
            done += length;
        }
        Ok(())
    }
}
