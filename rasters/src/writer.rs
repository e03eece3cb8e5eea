//! Writing a grid in any format, band by band.

use std::path::{Path, PathBuf};

use crate::error::{Result, bail};
use crate::format::{self, Encoder, Saver};
use crate::output::Output;
use crate::{Band, Error, Kind, Layout, Look, Summary};

/// Finds out before a run whether [`create`] would refuse. Changes no file.
pub fn check_writable(path: &Path, layout: &Layout) -> Result<(), Error> {
    prepare(path, layout).map(drop).map_err(|fault| fault.in_file(path))
}

/// Starts a file, which appears under its name only at [`Writer::finish`].
pub fn create(path: &Path, layout: &Layout, summary: &Summary) -> Result<Writer, Error> {
    let (saver, mut output) = prepare(path, layout).map_err(|fault| fault.in_file(path))?;
    let encoder =
        (saver.create)(path, layout, summary, &mut output).map_err(|fault| fault.in_file(path))?;
    let total = layout.shape.iter().chain(&layout.components).product();
    Ok(Writer { path: path.to_owned(), kind: layout.kind, encoder, output, position: 0, total })
}

fn prepare(path: &Path, layout: &Layout) -> Result<(Saver, Output)> {
    let saver = format::saver(path)?;
    if layout.shape.is_empty() || layout.shape.contains(&0) {
        bail!("cannot save a grid without cells");
    }
    (saver.check)(path, layout)?;
    Ok((saver, Output::create(path)?))
}

/// A file in the making. Dropping it leaves nothing behind.
pub struct Writer {
    path: PathBuf,
    kind: Kind,
    encoder: Box<dyn Encoder>,
    output: Output,
    position: usize,
    total: usize,
}

impl Writer {
    /// Appends any number of whole cells.
    pub fn write(&mut self, band: &Band) -> Result<(), Error> {
        self.append(band, &[]).map_err(|fault| fault.in_file(&self.path))
    }

    /// Takes the place of `write` for a shaded picture. `terrain` has the heights of the same
    /// cells, NaN where missing. Cells that are 0 or missing show the bare hill shade.
    pub fn write_over(&mut self, band: &Band, terrain: &[f64]) -> Result<(), Error> {
        assert_eq!(terrain.len() * self.kind.bytes(), band.values.len(), "one height per value");
        self.append(band, terrain).map_err(|fault| fault.in_file(&self.path))
    }

    /// Starts another frame of a `.gif`, after a whole grid has been written.
    pub fn next_frame(&mut self, summary: &Summary, look: &Look) -> Result<(), Error> {
        self.check_whole()
            .and_then(|()| self.encoder.next_frame(summary, look, &mut self.output))
            .map_err(|fault| fault.in_file(&self.path))?;
        self.position = 0;
        Ok(())
    }

    /// Puts the file in place, provided that every cell was written.
    pub fn finish(self) -> Result<(), Error> {
        let path = self.path.clone();
        self.commit().map_err(|fault| fault.in_file(&path))
    }

    fn append(&mut self, band: &Band, terrain: &[f64]) -> Result<()> {
        let count = band.values.len() / self.kind.bytes();
        assert_eq!(count * self.kind.bytes(), band.values.len(), "a band holds whole values");
        assert!(band.missing.is_empty() || band.missing.len() == count, "one flag per value");
        if count > self.total - self.position {
            bail!("more than the grid's {} values were written", self.total);
        }
        self.encoder.write_over(self.position, band, terrain, &mut self.output)?;
        self.position += count;
        Ok(())
    }

    fn check_whole(&self) -> Result<()> {
        if self.position < self.total {
            bail!("only {} of the grid's {} values were written", self.position, self.total);
        }
        Ok(())
    }

    fn commit(mut self) -> Result<()> {
        self.check_whole()?;
        self.encoder.finish(&mut self.output)?;
        self.output.commit()
    }
}
