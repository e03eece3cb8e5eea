//! PNG pictures of a grid, in viridis from the least value to the greatest.

use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::error::{Result, bail};
use crate::format::{Encoder, Saver};
use crate::output::Output;
use crate::{Band, Kind, Layout, Summary};

pub const SAVER: Saver = Saver { check, create };

/// Small grids are enlarged until their longer side has about this many pixels.
const TARGET_SIDE: usize = 512;
const STRIP_HEIGHT: usize = 32;

fn check(_: &Path, layout: &Layout) -> Result<()> {
    if layout.components.is_some() {
        bail!("a picture cannot show an array substate; save it as .npy");
    }
    if layout.shape.iter().any(|&length| i32::try_from(length).is_err()) {
        bail!("the grid is too large for a PNG; save it as .npy");
    }
    Ok(())
}

fn create(
    _: &Path,
    layout: &Layout,
    summary: &Summary,
    _: &mut Output,
) -> Result<Box<dyn Encoder>> {
    let axis = |from_last| layout.shape.iter().rev().nth(from_last).copied().unwrap_or(1);
    let (columns, rows, slices) = (axis(0), axis(1), axis(2));
    let side = columns.max(rows);
    let cell_width = ((TARGET_SIDE + side / 2) / side).max(1);
    let cell_height = if layout.shape.len() == 1 { STRIP_HEIGHT } else { cell_width };
    let first_shown = slices / 2 * rows * columns;

    let (sender, compressed) = channel();
    let (width, height) = (columns * cell_width, rows * cell_height);
    let mut encoder = png::Encoder::new(Spool(sender), width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgba);
    let stream = encoder.write_header().and_then(|writer| writer.into_stream_writer());
    Ok(Box::new(Picture {
        stream: stream.map_err(io::Error::from)?,
        compressed,
        kind: layout.kind,
        summary: *summary,
        palette: std::array::from_fn(|level| {
            let colour = colorous::VIRIDIS.eval_rational(level, 256);
            [colour.r, colour.g, colour.b, u8::MAX]
        }),
        shown: first_shown..first_shown + rows * columns,
        cell_width,
        cell_height,
        width,
        line: Vec::new(),
    }))
}

struct Picture {
    stream: png::StreamWriter<'static, Spool>,
    compressed: Receiver<Vec<u8>>,
    kind: Kind,
    summary: Summary,
    palette: [[u8; 4]; 256],
    /// The positions of the middle slice.
    shown: std::ops::Range<usize>,
    cell_width: usize,
    cell_height: usize,
    width: usize,
    line: Vec<[u8; 4]>,
}

impl Picture {
    fn colour(&self, value: f64) -> [u8; 4] {
        if value.is_nan() {
            return [0; 4];
        }
        // Halving keeps the widest range finite. The cast clamps infinities, and turns the NaN
        // of a constant grid into level 0.
        let (min, max) = (self.summary.min / 2.0, self.summary.max / 2.0);
        let level = ((value / 2.0 - min) / (max - min) * 256.0) as u8;
        self.palette[usize::from(level)]
    }
}

impl Encoder for Picture {
    fn write(&mut self, position: usize, band: &Band, output: &mut Output) -> Result<()> {
        for (position, number) in (position..).zip(band.numbers(self.kind)) {
            if !self.shown.contains(&position) {
                continue;
            }
            let colour = self.colour(number.map_or(f64::NAN, |number| number.real()));
            self.line.extend(std::iter::repeat_n(colour, self.cell_width));
            if self.line.len() == self.width {
                for _ in 0..self.cell_height {
                    self.stream.write_all(self.line.as_flattened())?;
                }
                self.line.clear();
                drain(&self.compressed, output)?;
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, output: &mut Output) -> Result<()> {
        self.stream.finish().map_err(io::Error::from)?;
        drain(&self.compressed, output)
    }
}

/// The `png` crate owns its sink and writes the last chunk on drop, where a full disk would go
/// unnoticed. So its bytes come here first.
struct Spool(Sender<Vec<u8>>);

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn drain(compressed: &Receiver<Vec<u8>>, output: &mut Output) -> Result<()> {
    Ok(compressed.try_iter().try_for_each(|bytes| output.file.write_all(&bytes))?)
}
