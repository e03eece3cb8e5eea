//! What becomes of the files beside a grid when it is saved. Those of the grid that it replaces go,
//! since a GIS would apply them to the new one. Those of another dataset are never touched.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Output, links_from};
use crate::error::{Fault, Result, bail};
use crate::format::{Description, Saver, has_extension};
use crate::{Crs, Layout, sidecar};

/// What GDAL and ArcGIS add to a raster's whole name: overviews, statistics, masks and attributes.
const DERIVED: [&str; 8] =
    ["ovr", "aux.xml", "aux", "ovr.aux.xml", "msk", "msk.ovr", "vat.dbf", "vat.cpg"];

/// Files that have their coordinate system in the `.prj` of their stem, or show that one does.
const PRJ_USERS: [&str; 14] = [
    "shp", "dbf", "asc", "grd", "hdr", "bil", "flt", "sdat", "csvt", "tfw", "pgw", "jgw", "wld",
    "xyz",
];

#[derive(Default)]
pub struct Sidecars {
    outdated: Vec<PathBuf>,
    new: Vec<Output>,
}

impl Sidecars {
    /// Changes no file.
    pub fn prepare(grid: &Path, layout: &Layout, saver: &Saver) -> Result<Sidecars> {
        let mut sidecars = Sidecars::outdated_by(grid)?;
        if saver.has_prj {
            sidecars.prepare_prj(grid, layout)?;
        }
        if let (Some(text), Description::Beside) = (&layout.description, saver.description) {
            let text = text.replace('&', "&amp;").replace('<', "&lt;");
            let item = format!(r#"<MDI key="DESCRIPTION">{text}</MDI>"#);
            let xml = format!("<PAMDataset><Metadata>{item}</Metadata></PAMDataset>\n");
            sidecars.add(&grid.with_added_extension("aux.xml"), &xml)?;
        }
        Ok(sidecars)
    }

    pub fn outdated_by(grid: &Path) -> Result<Sidecars> {
        let mut outdated = Vec::new();
        for name in links_from(grid)? {
            outdated.extend(DERIVED.iter().filter_map(|suffix| sidecar::added(&name, suffix)));
            if name.exists() && (has_extension(&name, "tif") || has_extension(&name, "tiff")) {
                outdated.extend(sidecar::own_world_files(&name));
            }
        }
        Ok(Sidecars { outdated, new: Vec::new() })
    }

    fn prepare_prj(&mut self, grid: &Path, layout: &Layout) -> Result<()> {
        let (crs, existing) = (layout.georef.as_ref().and_then(Crs::of), sidecar::prj(grid));
        let Some(owner) = existing.as_deref().and_then(|prj| other_owner(prj, grid)) else {
            self.outdated.extend(existing);
            return match crs {
                Some(crs) => self.add(&grid.with_extension("prj"), &crs.prj_text()?),
                None => Ok(()),
            };
        };
        let (Some(georef), Some(ours)) = (&layout.georef, crs) else { return Ok(()) };
        let theirs = sidecar::read_prj(grid)?.unwrap_or_default();
        if ours.places_alike(Crs::of_text(&theirs), georef, layout.xyz())? {
            return Ok(());
        }
        bail!(
            "its coordinate system, {ours}, would replace that of {}; choose another name",
            owner.display()
        )
    }

    fn add(&mut self, path: &Path, text: &str) -> Result<()> {
        let mut output = Output::create(path)
            .map_err(|cause| Fault(format!("cannot write {}: {cause}", path.display())))?;
        output.file.write_all(text.as_bytes())?;
        self.outdated.retain(|outdated| outdated != path);
        self.new.push(output);
        Ok(())
    }

    /// Puts the grid in place together with its sidecars.
    pub fn commit(mut self, mut grid: Output) -> Result<fs::File> {
        // A full disk must show before anything of the older grid is gone.
        self.new.iter_mut().chain([&mut grid]).try_for_each(Output::sync)?;
        for path in self.outdated.iter().filter(|path| path.exists()) {
            fs::remove_file(path).map_err(|error| {
                Fault(format!("cannot remove the outdated {}: {error}", path.display()))
            })?;
        }
        for sidecar in self.new {
            sidecar.commit()?;
        }
        Ok(grid.commit()?)
    }
}

/// The dataset besides `grid` that this `.prj` describes. Without the grid, it is somebody else's.
fn other_owner(prj: &Path, grid: &Path) -> Option<PathBuf> {
    let others = PRJ_USERS.iter().filter(|extension| !has_extension(grid, extension));
    let mut found = others.filter_map(|extension| sidecar::replaced(grid, extension));
    found.next().or_else(|| (!grid.exists()).then(|| prj.into()))
}
