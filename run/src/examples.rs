//! The models that come with camelot. None needs outside data.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// A model with its run file.
pub struct Example {
    /// The stem of its files.
    pub name: &'static str,
    /// For people.
    pub title: &'static str,
    /// One line on what it shows.
    pub about: &'static str,
    /// A small PNG of its result.
    pub picture: &'static [u8],
    /// Each file's extension and text.
    files: &'static [(&'static str, &'static str)],
}

macro_rules! example {
    ($name:literal, $title:literal, $about:literal $(, $more:literal)*) => {
        example!(@ $name, $title, $about, "cpt", "toml" $(, $more)*)
    };
    (@ $name:literal, $title:literal, $about:literal, $($kind:literal),+) => {
        Example {
            name: $name,
            title: $title,
            about: $about,
            picture: include_bytes!(concat!("../../examples/pictures/", $name, ".png")),
            files: &[$(($kind, include_str!(concat!("../../examples/", $name, ".", $kind)))),+],
        }
    };
}

/// In the order of the gallery.
pub static ALL: [Example; 20] = [
    example!("landslide", "Landslide", "Debris flows down a valley"),
    example!("debris", "Debris on hexagons", "A flow that favours no direction"),
    example!("lava", "Lava", "Vents feed a flow that cools to rock", "csv"),
    example!("wildfire", "Wildfire", "Arrival times under wind and slope"),
    example!("flood", "Flood", "Shallow water under rain and inflows", "csv"),
    example!("catchment", "Catchment", "A storm and its hydrograph"),
    example!("landscape", "Landscape", "Rivers cut into rising ground"),
    example!("soil", "Soil water", "3-D, with an adaptive time step"),
    example!("channel", "Channel flow", "Lattice Boltzmann past a post"),
    example!("life", "Life", "Conway's game"),
    example!("gray_scott", "Gray-Scott", "Reaction and diffusion"),
    example!("grains", "Grain growth", "The size of every grain"),
    example!("epidemic", "Epidemic", "It spreads by chance, and dies out"),
    example!("forest_fire", "Forest fire", "Growth, lightning and fire"),
    example!("gas", "Lattice gas", "Particles on Margolus blocks"),
    example!("smoulder", "Smoulder", "Two nodes follow a moving front"),
    example!("creep", "Hillslope creep", "Soil moves by a power of the slope"),
    example!("heat", "Heat", "Conduction in a plate"),
    example!("heat3d", "Heat in 3-D", "Conduction in a block"),
    example!("elementary", "Rule 30", "One dimension, drawn against time"),
];

impl Example {
    /// In any letter case, and with `-` for `_`.
    pub fn named(name: &str) -> Result<&'static Example> {
        let found = ALL.iter().find(|each| each.name.eq_ignore_ascii_case(&name.replace('-', "_")));
        found.ok_or_else(|| {
            let names = ALL.each_ref().map(|each| each.name).join(", ");
            Error::Usage(format!("there is no example `{name}`; there are {names}"))
        })
    }

    /// The extensions of its files.
    pub fn extensions(&self) -> impl Iterator<Item = &'static str> {
        self.files.iter().map(|file| file.0)
    }

    /// Writes its files into a folder under another stem, and gives the run file's path. It
    /// replaces no file.
    pub fn copy_to(&self, folder: &Path, stem: &str) -> Result<PathBuf> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_.+ ".contains(letter);
        if stem.is_empty() || !stem.chars().all(is_plain) || stem.trim() != stem {
            return Err(Error::Usage(format!("`{stem}`: a name has letters, digits, `-` and `_`")));
        }
        let path = |kind: &str| folder.join(format!("{stem}.{kind}"));
        if let Some(taken) = self.extensions().map(path).find(|it| it.exists()) {
            return Err(Error::at(&taken)("it exists already, so choose another name"));
        }
        std::fs::create_dir_all(folder).map_err(Error::at(folder))?;
        for (kind, text) in self.files {
            let renamed = |text: String, kind| {
                text.replace(&format!("{}.{kind}", self.name), &format!("{stem}.{kind}"))
            };
            let text = ["cpt", "csv", "png", "json"].into_iter().fold(text.to_string(), renamed);
            camelot_rasters::write_file(&path(kind), |file| file.write_all(text.as_bytes()))?;
        }
        Ok(path("toml"))
    }
}
