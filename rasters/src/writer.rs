//! Writing a grid in any format, band by band.

use std::path::{Path, PathBuf};

use crate::codec::sidecars::Sidecars;
use crate::codec::{Encoder, Saver};
use crate::error::{Error, Result, bail};
use crate::formats;
use crate::grid::{Layout, Summary};
use crate::output::Output;
use crate::values::Band;
use crate::values::kind::Kind;

/// Finds out before a run whether [`create`] would refuse. Changes no file.
pub fn check_writable(path: &Path, layout: &Layout) -> Result<(), Error> {
    prepare(path, layout).map(drop).map_err(|fault| fault.in_file(path))
}

/// Starts a file, which appears under its name only at [`Writer::finish`].
pub fn create(path: &Path, layout: &Layout, summary: &Summary) -> Result<Writer, Error> {
    let created = prepare(path, layout).and_then(|(saver, mut output, sidecars)| {
        let encoder = (saver.create)(layout, summary, &mut output)?;
        let total = layout.shape.iter().chain(&layout.components).product();
        let (path, kind) = (path.to_owned(), layout.kind);
        Ok(Writer { path, kind, encoder, output, sidecars, position: 0, total })
    });
    created.map_err(|fault| fault.in_file(path))
}

fn prepare(path: &Path, layout: &Layout) -> Result<(Saver, Output, Sidecars)> {
    let saver = formats::saver(path)?;
    if layout.shape.is_empty() || layout.shape.contains(&0) {
        bail!("cannot save a grid without cells");
    }
    (saver.check)(layout)?;
    Ok((saver, Output::create(path)?, Sidecars::prepare(path, layout, &saver)?))
}

/// A file in the making. Dropping it leaves nothing behind.
pub struct Writer {
    path: PathBuf,
    kind: Kind,
    encoder: Box<dyn Encoder>,
    output: Output,
    sidecars: Sidecars,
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

    fn commit(mut self) -> Result<()> {
        if self.position < self.total {
            bail!("only {} of the grid's {} values were written", self.position, self.total);
        }
        self.encoder.finish(&mut self.output)?;
        self.sidecars.commit(self.output).map(drop)
    }
}
