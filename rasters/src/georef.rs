//! The place of a grid on the map.

use std::fmt;

use serde::{Deserialize, Serialize};

const METRES_PER_DEGREE: f64 = 111_320.0;

/// Where a grid lies on the map, by its upper-left corner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Georef {
    pub west: f64,
    pub north: f64,
    pub cell_width: f64,
    pub cell_height: f64,
    /// The coordinate system as the text of a `.prj` file.
    pub crs: Option<String>,
    /// The coordinate system as a GeoTIFF gave it, which `crs` cannot always express.
    pub geo_keys: Option<GeoKeys>,
}

/// The three tags of a GeoTIFF that define its coordinate system.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GeoKeys {
    pub(crate) directory: Vec<u16>,
    pub(crate) doubles: Vec<f64>,
    pub(crate) text: String,
}

impl Georef {
    /// Whether origin and cell size are the same, within a thousandth of a cell.
    pub fn agrees_with(&self, other: &Georef) -> bool {
        let near = |a: f64, b: f64, cell: f64| (a - b).abs() <= cell / 1000.0;
        let width = self.cell_width.min(other.cell_width);
        let height = self.cell_height.min(other.cell_height);
        near(self.west, other.west, width)
            && near(self.north, other.north, height)
            && near(self.cell_width, other.cell_width, width)
            && near(self.cell_height, other.cell_height, height)
    }

    /// A cell's width and height in the unit of heights, even if the map is in degrees.
    pub fn ground_spacing(&self) -> [f64; 2] {
        let is_in_degrees = self.crs.as_ref().is_some_and(|crs| crs.starts_with("GEOG"));
        let unit = if is_in_degrees { METRES_PER_DEGREE } else { 1.0 };
        let narrowing = if is_in_degrees { self.north.to_radians().cos().max(0.1) } else { 1.0 };
        [self.cell_width * unit * narrowing, self.cell_height * unit]
    }

    /// What a text grid without a georeference says, since its header must say something.
    pub(crate) fn placeholder(rows: usize) -> Georef {
        Georef { north: rows as f64, cell_width: 1.0, cell_height: 1.0, ..Georef::default() }
    }

    /// The shortest decimal that leads back to `north`. Plain subtraction would add rounding noise
    /// to the corner of a loaded map, and a GIS would no longer see the two as aligned.
    pub(crate) fn south(&self, rows: usize) -> f64 {
        let height = rows as f64 * self.cell_height;
        let south = self.north - height;
        (0..18)
            .filter_map(|decimals| format!("{south:.decimals$}").parse::<f64>().ok())
            .find(|rounded| rounded + height == self.north)
            .unwrap_or(south)
    }
}

impl fmt::Display for Georef {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Georef { west, north, cell_width, cell_height, .. } = self;
        write!(
            formatter,
            "upper-left corner ({west}, {north}), cells {cell_width} by {cell_height}"
        )?;
        // The first quoted text of a WKT is its name.
        match self.crs.as_ref().and_then(|crs| crs.split('"').nth(1)) {
            Some(name) => write!(formatter, ", {name}"),
            None if self.crs.is_some() || self.geo_keys.is_some() => {
                formatter.write_str(", a custom coordinate system")
            }
            None => Ok(()),
        }
    }
}
