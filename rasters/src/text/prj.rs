//! The `.prj` file beside an ESRI ASCII grid, which holds its coordinate system.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::open_text;
use crate::Layout;
use crate::error::{Fault, Result};
use crate::output::Output;

/// Far more than any coordinate system takes.
const MOST_BYTES: u64 = 60_000;

pub fn read(grid: &Path) -> Result<Option<String>> {
    let Some(path) = existing(grid).next() else { return Ok(None) };
    let mut bytes = Vec::new();
    open_text(&path)
        .and_then(|text| text.take(MOST_BYTES).read_to_end(&mut bytes))
        .map_err(|error| Fault(format!("cannot read {}: {error}", path.display())))?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()).filter(|crs| !crs.trim().is_empty()))
}

fn existing(grid: &Path) -> impl Iterator<Item = PathBuf> {
    let names = ["prj", "PRJ"].map(|extension| grid.with_extension(extension));
    names.into_iter().filter(|path| path.is_file())
}

/// What becomes of the `.prj` once its grid is whole.
pub enum Change {
    Replace(Output),
    /// An older grid's file would lend this one a coordinate system that it does not have.
    Remove(Vec<PathBuf>),
}

impl Change {
    pub fn prepare(grid: &Path, layout: &Layout) -> Result<Change> {
        let Some(crs) = layout.georef.as_ref().and_then(|georef| georef.crs.as_ref()) else {
            return Ok(Change::Remove(existing(grid).collect()));
        };
        let path = grid.with_extension("prj");
        let mut output = Output::create(&path)
            .map_err(|Fault(cause)| Fault(format!("cannot write {}: {cause}", path.display())))?;
        output.file.write_all(crs.as_bytes())?;
        Ok(Change::Replace(output))
    }

    pub fn commit(self) -> Result<()> {
        match self {
            Change::Replace(output) => output.commit(),
            Change::Remove(paths) => paths.iter().try_for_each(|path| {
                fs::remove_file(path).map_err(|error| {
                    Fault(format!("cannot remove the outdated {}: {error}", path.display()))
                })
            }),
        }
    }
}
