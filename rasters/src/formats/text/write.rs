//! Writes ESRI ASCII grids and CSV.

use std::io::{self, Write};

use crate::codec::{Encoder, Saver, check_flat, check_scalar};
use crate::error::{Result, bail};
use crate::geo::georef::Georef;
use crate::grid::{Layout, Summary, nodata};
use crate::output::Output;
use crate::values::Band;
use crate::values::kind::{Kind, Number};

pub const ESRI_SAVER: Saver = Saver { has_prj: true, ..Saver::new(check_esri, create_esri) };
pub const CSV_SAVER: Saver = Saver::new(check_csv, create_csv);

fn check_esri(layout: &Layout) -> Result<()> {
    check_scalar(layout, "an ESRI ASCII grid")?;
    check_flat(layout, "an ESRI ASCII grid")
}

fn check_csv(layout: &Layout) -> Result<()> {
    check_scalar(layout, "a CSV grid")?;
    check_flat(layout, "a CSV grid")
}

fn create_esri(
    layout: &Layout,
    summary: &Summary,
    output: &mut Output,
) -> Result<Box<dyn Encoder>> {
    let [columns, rows, _] = layout.xyz();
    // ArcGIS cannot read `dx` and `dy`.
    let georef = layout.georef.clone().unwrap_or(Georef::placeholder(rows)).squared(rows);
    let Georef { west, cell_width, cell_height, .. } = georef;
    let file = &mut output.file;
    writeln!(file, "ncols {columns}\nnrows {rows}")?;
    writeln!(file, "xllcorner {west}\nyllcorner {}", georef.south(rows))?;
    if cell_width == cell_height {
        writeln!(file, "cellsize {cell_width}")?;
    } else {
        writeln!(file, "dx {cell_width}\ndy {cell_height}")?;
    }
    // A header without a marker would make the default one mean "missing".
    let needs_marker =
        summary.any_missing || (summary.min..=summary.max).contains(&nodata::ESRI_DEFAULT);
    let marker = if needs_marker { nodata::choose_marker(summary, Kind::F64) } else { None };
    if let Some(marker) = &marker {
        writeln!(file, "NODATA_value {marker}")?;
    }
    Ok(Box::new(Cells { kind: layout.kind, columns, separator: b' ', marker }))
}

fn create_csv(layout: &Layout, _: &Summary, _: &mut Output) -> Result<Box<dyn Encoder>> {
    let (columns, marker) = (layout.xyz()[0], Some("nan".to_owned()));
    Ok(Box::new(Cells { kind: layout.kind, columns, separator: b',', marker }))
}

struct Cells {
    kind: Kind,
    columns: usize,
    separator: u8,
    marker: Option<String>,
}

impl Encoder for Cells {
    fn write(&mut self, position: usize, band: &Band, output: &mut Output) -> Result<()> {
        let mut column = position % self.columns;
        for number in band.numbers(self.kind) {
            match (number, &self.marker) {
                (Some(number), _) => print(number, self.kind, &mut output.file)?,
                (None, Some(marker)) => output.file.write_all(marker.as_bytes())?,
                (None, None) => bail!("{}", nodata::UNANNOUNCED),
            }
            column = if column + 1 == self.columns { 0 } else { column + 1 };
            output.file.write_all(&[if column == 0 { b'\n' } else { self.separator }])?;
        }
        Ok(())
    }
}

/// Whole floats keep their `.0`, from which a GIS infers the type of the grid.
fn print(number: Number, kind: Kind, file: &mut impl Write) -> io::Result<()> {
    let (mut integer, mut float) = (itoa::Buffer::new(), zmij::Buffer::new());
    let text = match number {
        Number::Signed(value) => integer.format(value),
        Number::Unsigned(value) => integer.format(value),
        Number::Real(value) if value.is_nan() => "nan",
        Number::Real(value) if kind == Kind::F32 => float.format(value as f32),
        Number::Real(value) => float.format(value),
    };
    file.write_all(text.as_bytes())
}
