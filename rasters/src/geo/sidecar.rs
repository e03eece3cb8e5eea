//! Finds the files beside a grid that say something about it.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Fault, Result};
use crate::values::text_file::open_text;

/// Far more than any coordinate system takes.
const MOST_PRJ_BYTES: u64 = 60_000;
const MOST_XML_BYTES: u64 = 16 << 20;

/// What an `.aux.xml` can say besides statistics and colours, in lower case.
const XML_THAT_MATTERS: [&str; 11] = [
    "<srs",
    "<geotransform",
    "<gcplist",
    "geodataxform",
    "<nodatavalue",
    "nodata_values",
    "<offset",
    "<scale",
    "<unittype",
    ">alpha<",
    "mask",
];

/// A sidecar that bears on a grid's values, missing cells or position, and that only GDAL reads. A
/// world file counts only for a grid that does not give its own position.
pub fn for_gdal(grid: &Path, has_position: bool) -> Option<PathBuf> {
    let mut sidecars = about_cells(grid);
    if !has_position {
        sidecars.extend(about_position(grid));
    }
    sidecars.into_iter().next()
}

/// All such sidecars, for telling whether a grid has changed.
pub fn sidecars_read_by_gdal(grid: &Path) -> Vec<PathBuf> {
    [about_cells(grid), about_position(grid)].concat()
}

fn about_cells(grid: &Path) -> Vec<PathBuf> {
    let matters = |xml: &PathBuf| {
        let Ok(text) = read(xml, MOST_XML_BYTES).map(|text| text.to_lowercase()) else {
            return true;
        };
        XML_THAT_MATTERS.iter().any(|word| text.contains(word))
    };
    added(grid, "aux.xml").filter(matters).into_iter().chain(added(grid, "msk")).collect()
}

fn about_position(grid: &Path) -> Vec<PathBuf> {
    let by_stem = ["wld", "tab"].into_iter().filter_map(|kind| replaced(grid, kind));
    own_world_files(grid).into_iter().chain(added(grid, "aux")).chain(by_stem).collect()
}

/// For `a.tif`, those of `a.tfw` and `a.tifw` that exist.
pub fn own_world_files(grid: &Path) -> Vec<PathBuf> {
    world_extensions(grid).iter().filter_map(|name| replaced(grid, name)).collect()
}

pub fn world_extensions(grid: &Path) -> [String; 2] {
    let extension = grid.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let ends = [extension.chars().next(), extension.chars().last(), Some('w')];
    [ends.into_iter().flatten().collect(), format!("{extension}w")]
}

/// The grid's `.tab`, if that is MapInfo's and not a table of numbers.
pub fn mapinfo(grid: &Path) -> Option<PathBuf> {
    let is_mapinfo = |text: String| text.trim_start().to_lowercase().starts_with("!table");
    replaced(grid, "tab").filter(|path| read(path, 64).is_ok_and(is_mapinfo))
}

pub fn prj(grid: &Path) -> Option<PathBuf> {
    replaced(grid, "prj")
}

/// The text of the grid's `.prj`, if it has one.
pub fn read_prj(grid: &Path) -> Result<Option<String>> {
    let text = prj(grid).map(|path| read(&path, MOST_PRJ_BYTES)).transpose()?;
    Ok(text.filter(|text| !text.trim().is_empty()))
}

/// The file with this extension in place of the grid's, if there is one in either letter case.
pub fn replaced(grid: &Path, extension: &str) -> Option<PathBuf> {
    existing(extension, |extension| grid.with_extension(extension))
}

/// The same with the extension after the grid's own.
pub fn added(grid: &Path, extension: &str) -> Option<PathBuf> {
    existing(extension, |extension| grid.with_added_extension(extension))
}

fn existing(extension: &str, name: impl Fn(&str) -> PathBuf) -> Option<PathBuf> {
    [name(extension), name(&extension.to_uppercase())].into_iter().find(|path| path.is_file())
}

fn read(path: &Path, most_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    open_text(path)
        .and_then(|text| text.take(most_bytes).read_to_end(&mut bytes))
        .map_err(|error| Fault(format!("cannot read {}: {error}", path.display())))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
