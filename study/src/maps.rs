//! Writes a study's maps.

use std::path::Path;

use camelot_rasters::{Band, Georef, Kind, Layout, Look, Summary, file_and_part};
use camelot_run::{Error, Geometry, Project, Result};
use camelot_runtime::files::hexagons::{Method, Regridding, lay_out};
use camelot_runtime::files::{Extent, Layer, real_path};
use carpet_lang::World;

/// What all the maps of a study share.
#[derive(Clone)]
pub struct MapGrid {
    pub world: World,
    pub georef: Option<Georef>,
    /// What whoever opens one of the maps must know.
    pub description: Option<String>,
    project: Project,
}

impl MapGrid {
    /// From one member's grid.
    pub fn of(project: Project) -> Result<MapGrid> {
        let Geometry { world, georef } = project.geometry()?;
        project
            .settings
            .shade
            .iter()
            .try_for_each(|it| Layer::single(&project.model, it).map(drop))?;
        Ok(MapGrid { world, georef, description: None, project })
    }

    pub fn cells(&self) -> usize {
        self.world.size.iter().product()
    }

    /// Whether rasters that lie elsewhere are brought onto it.
    pub fn aligns(&self) -> bool {
        self.project.settings.like.is_some() || self.project.settings.crs.is_some()
    }

    /// For checking that other layers lie on the same cells.
    pub fn extent(&self) -> Extent<'_> {
        Extent {
            name: "the study's map",
            size: self.world.file_size(),
            georef: self.georef.as_ref(),
        }
    }

    fn layout(&self, path: &Path, kind: Kind, look: Look) -> Layout {
        let settings = &self.project.settings;
        let shaded = settings.shade.is_some() && camelot_rasters::is_picture(path);
        let layout = Layout {
            shape: self.world.size[..self.project.model.dimension].iter().rev().copied().collect(),
            components: None,
            kind,
            georef: self.georef.clone(),
            description: self.description.clone(),
            compression: settings.compress.unwrap_or_default(),
            look: Look { slice: settings.slice, shaded, ..look },
        };
        lay_out(layout, (&self.project.model, &self.world), path)
    }

    /// Refuses files that cannot be written, or would take the place of others of the study's.
    pub fn check(&self, files: &[&Path], inputs: &[&Path]) -> Result {
        for (index, &file) in files.iter().enumerate() {
            let is_it = |other: &&Path| real_path(&file_and_part(other).0) == real_path(file);
            if inputs.iter().chain(&files[..index]).any(is_it) {
                return Err(Error::at(file)("the study reads or writes it already"));
            }
            camelot_rasters::check_writable(file, &self.layout(file, Kind::F64, Look::default()))?;
        }
        Ok(())
    }

    /// NaN stands for NODATA. A picture is drawn over the terrain as it is at step 0.
    pub fn write(&self, path: &Path, values: &[f64], kind: Kind, look: Look) -> Result {
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        let missing: Vec<_> = values.iter().map(|value| value.is_nan()).collect();
        let summary = Summary {
            min: finite().fold(f64::MAX, f64::min),
            max: finite().fold(f64::MIN, f64::max),
            any_missing: missing.contains(&true),
        };
        let known = values.iter().map(|&value| if value.is_nan() { 0.0 } else { value });
        let values = match kind {
            Kind::U8 => known.map(|value| value as u8).collect(),
            _ => known.flat_map(f64::to_ne_bytes).collect(),
        };
        let (band, layout) = (Band { values, missing }, self.layout(path, kind, look));
        let (_, band) = Regridding::to_file(&self.world, &layout, Method::Mean).pass(0, band);
        let mut writer = camelot_rasters::create(path, &layout, &summary)?;
        match &self.project.settings.shade {
            Some(terrain) if layout.look.shaded => {
                writer.write_over(&band, &self.heights(terrain)?)?
            }
            _ => writer.write(&band)?,
        }
        Ok(writer.finish()?)
    }

    fn heights(&self, terrain: &str) -> Result<Vec<f64>> {
        let mut project = self.project.clone();
        project.settings = project.settings.without_outputs(&project.model).on_this_machine();
        let mut run = project.launch(Default::default())?;
        run.mute();
        run.start()?;
        run.cells(terrain)
    }
}
