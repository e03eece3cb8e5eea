use std::io::{self, Write};
use std::path::Path;

use crate::error::{Fault, Result, bail};
use crate::format::{Encoder, Saver};
use crate::kind::Number;
use crate::output::Output;
use crate::{Band, Georef, Kind, Layout, Summary};

pub const SAVER: Saver = Saver { check, create };

fn check(path: &Path, layout: &Layout) -> Result<()> {
    if layout.components.is_some() {
        bail!("an ESRI ASCII grid cannot hold an array substate; save it as .npy");
    }
    if layout.shape.len() > 2 {
        bail!("an ESRI ASCII grid cannot hold three dimensions; save it as .npy");
    }
    projection(path, layout).map(drop)
}

fn create(
    path: &Path,
    layout: &Layout,
    summary: &Summary,
    output: &mut Output,
) -> Result<Box<dyn Encoder>> {
    let (&columns, slower) = layout.shape.split_last().expect("a checked layout has an axis");
    let rows: usize = slower.iter().product();
    let file = &mut output.file;
    writeln!(file, "ncols {columns}\nnrows {rows}")?;
    match &layout.georef {
        None => writeln!(file, "xllcorner 0\nyllcorner 0\ncellsize 1")?,
        Some(georef @ Georef { west, cell_width, cell_height, .. }) => {
            writeln!(file, "xllcorner {west}\nyllcorner {}", south(georef, rows))?;
            if cell_width == cell_height {
                writeln!(file, "cellsize {cell_width}")?;
            } else {
                writeln!(file, "dx {cell_width}\ndy {cell_height}")?;
            }
        }
    }
    let marker = summary.any_missing.then(|| marker(summary));
    if let Some(marker) = &marker {
        writeln!(file, "NODATA_value {marker}")?;
    }
    let projection = projection(path, layout)?;
    Ok(Box::new(Cells { kind: layout.kind, columns, marker, projection }))
}

/// The `.prj` file, written but not yet in place.
fn projection(grid: &Path, layout: &Layout) -> Result<Option<Output>> {
    let Some(Georef { crs: Some(crs), .. }) = &layout.georef else { return Ok(None) };
    let path = grid.with_extension("prj");
    let mut output = Output::create(&path)
        .map_err(|Fault(cause)| Fault(format!("cannot write {}: {cause}", path.display())))?;
    output.file.write_all(crs.as_bytes())?;
    Ok(Some(output))
}

/// The shortest decimal that leads back to `north`. Plain subtraction would add rounding noise to
/// the corner of a loaded map, and a GIS would no longer see the two as aligned.
fn south(georef: &Georef, rows: usize) -> f64 {
    let height = rows as f64 * georef.cell_height;
    let south = georef.north - height;
    (0..18)
        .filter_map(|decimals| format!("{south:.decimals$}").parse::<f64>().ok())
        .find(|rounded| rounded + height == georef.north)
        .unwrap_or(south)
}

/// The customary -9999, or else the first rounder number well outside the values.
fn marker(summary: &Summary) -> String {
    let nines = (4..8).map(|digits| "9".repeat(digits));
    let sizes = nines.chain((8..39).map(|exponent| format!("1e{exponent}")));
    let is_clear = |text: &String| {
        let marker: f64 = text.parse().expect("a candidate is a number");
        // A GIS may compare as float32, and with a tolerance.
        let margin = marker.abs() * 1e-5;
        !(summary.min - margin..=summary.max + margin).contains(&marker)
    };
    let mut candidates = sizes.clone().map(|size| format!("-{size}")).chain(sizes);
    candidates.find(is_clear).unwrap_or_else(|| "nan".to_owned())
}

struct Cells {
    kind: Kind,
    columns: usize,
    marker: Option<String>,
    projection: Option<Output>,
}

impl Encoder for Cells {
    fn write(&mut self, position: usize, band: &Band, output: &mut Output) -> Result<()> {
        let mut column = position % self.columns;
        for number in band.numbers(self.kind) {
            match (number, &self.marker) {
                (Some(number), _) => print(number, self.kind, &mut output.file)?,
                (None, Some(marker)) => output.file.write_all(marker.as_bytes())?,
                (None, None) => bail!("a cell is missing, though the summary says that none is"),
            }
            column = if column + 1 == self.columns { 0 } else { column + 1 };
            output.file.write_all(if column == 0 { b"\n" } else { b" " })?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Output) -> Result<()> {
        // A full disk must show before the projection of an older grid is replaced.
        output.file.flush()?;
        self.projection.map_or(Ok(()), Output::commit)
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
