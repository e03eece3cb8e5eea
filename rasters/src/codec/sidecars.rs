//! What becomes of the files beside a grid when it is saved. Those of the grid that it replaces go,
//! since a GIS would apply them to the new one. Those of another dataset are never touched.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::codec::{Description, Saver, has_extension, is_picture};
use crate::error::{Fault, Result, bail};
use crate::geo::crs::Crs;
use crate::geo::sidecar;
use crate::grid::Layout;
use crate::output::{Output, links_from};

/// What GDAL and ArcGIS add to a raster's whole name: overviews, statistics, masks and attributes.
const DERIVED: [&str; 8] =
    ["ovr", "aux.xml", "aux", "ovr.aux.xml", "msk", "msk.ovr", "vat.dbf", "vat.cpg"];

/// Formats that a world file can place.
const IMAGES: [&str; 4] = ["tif", "tiff", "png", "gif"];
/// Formats that take their coordinate system from a `.prj`.
const PRJ_USERS: [&str; 7] = ["asc", "grd", "txt", "dat", "tif", "tiff", "png"];

/// Sidecars that are named after a stem, and so are no datasets themselves.
const BY_STEM: [&str; 16] = [
    "prj", "qpj", "wld", "tab", "tfw", "tifw", "tiffw", "pgw", "pngw", "gfw", "gifw", "aux", "rrd",
    "clr", "stx", "qml",
];
/// The other files of a run, which often share its name and never have a place on the earth.
const NEVER_MAPS: [&str; 9] = ["cpt", "cnf", "toml", "json", "log", "ckpt", "npy", "rle", "vti"];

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
        } else if is_any(grid, &["tif", "tiff"])
            && layout.georef.as_ref().is_some_and(|map| Crs::of(map).is_none())
        {
            // It would take the coordinate system of the grid that it replaces.
            let prj = sidecar::prj(grid);
            sidecars.outdated.extend(prj.filter(|prj| other_owner(prj, grid).is_none()));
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
            if is_any(&name, &IMAGES) {
                let by_stem = [sidecar::replaced(&name, "wld"), sidecar::mapinfo(&name)];
                let all = sidecar::own_world_files(&name).into_iter();
                let all = all.chain(by_stem.into_iter().flatten());
                outdated.extend(all.filter(|file| other_owner(file, &name).is_none()));
            }
        }
        Ok(Sidecars { outdated, new: Vec::new() })
    }

    fn prepare_prj(&mut self, grid: &Path, layout: &Layout) -> Result<()> {
        let (crs, existing) = (layout.georef.as_ref().and_then(Crs::of), sidecar::prj(grid));
        let theirs = if crs.is_some() { sidecar::read_prj(grid) } else { Ok(None) };
        // Frames that are saved again would each have their folder listed.
        if let (Some(ours), Ok(Some(theirs))) = (crs, &theirs)
            && ours.prj_text().is_ok_and(|ours| ours == *theirs)
        {
            return Ok(());
        }
        let Some(owner) = existing.as_deref().and_then(|prj| other_owner(prj, grid)) else {
            self.outdated.extend(existing);
            return match crs {
                Some(crs) => self.add(&grid.with_extension("prj"), &crs.prj_text()?),
                None => Ok(()),
            };
        };
        let (Some(georef), Some(ours)) = (&layout.georef, crs) else { return Ok(()) };
        let theirs = theirs?.unwrap_or_default();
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

/// The dataset besides `grid` that this sidecar of its stem may describe. Without the grid, or
/// where the folder cannot be listed, it is somebody else's.
fn other_owner(sidecar: &Path, grid: &Path) -> Option<PathBuf> {
    let folder = grid.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let (Ok(entries), Some(stem)) = (fs::read_dir(folder), grid.file_stem()) else {
        return Some(sidecar.into());
    };
    let real = grid.canonicalize().ok();
    let names = entries.flatten().map(|entry| PathBuf::from(entry.file_name()));
    // GDAL matches the names of sidecars in either letter case.
    let namesakes =
        names.filter(|it| it.file_stem().is_some_and(|it| it.eq_ignore_ascii_case(stem)));
    let others = namesakes.map(|name| grid.with_file_name(name));
    let owners = others.filter(|other| {
        other.is_file() && other.canonicalize().ok() != real && may_own(other, sidecar)
    });
    // A shapefile is known by its `.shp`.
    let first = owners.min_by_key(|it| (!has_extension(it, "shp"), it.clone()));
    first.or_else(|| real.is_none().then(|| sidecar.into()))
}

fn may_own(file: &Path, sidecar: &Path) -> bool {
    if is_any(file, &BY_STEM) || is_any(file, &NEVER_MAPS) {
        false
    } else if has_extension(sidecar, "prj") {
        // A picture is a map only if something places it.
        !is_picture(file) || sidecar::for_gdal(file, false).is_some()
    } else {
        is_any(sidecar, &["wld", "tab"])
            || sidecar::world_extensions(file).iter().any(|it| has_extension(sidecar, it))
    }
}

fn is_any(path: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|extension| has_extension(path, extension))
}

/// The names under which a file would be taken for a sidecar of this grid, whether or not one is
/// there.
pub fn sidecar_names(grid: &Path) -> Vec<PathBuf> {
    let mut names = Vec::new();
    for grid in links_from(grid).unwrap_or_default() {
        let mut by_stem = Vec::from_iter(is_any(&grid, &PRJ_USERS).then(|| "prj".to_owned()));
        if is_any(&grid, &IMAGES) {
            by_stem.extend(sidecar::world_extensions(&grid).into_iter().chain(["wld".into()]));
            names.extend(sidecar::mapinfo(&grid));
        }
        for case in [str::to_lowercase, str::to_uppercase] {
            names.extend(by_stem.iter().map(|it| grid.with_extension(case(it))));
            names.extend(DERIVED.iter().map(|it| grid.with_added_extension(case(it))));
        }
    }
    names
}
