//! The place of a grid on the map.

use std::fmt;

use crate::error::{Fault, Result, bail};
use crate::geo::crs::{Crs, Unit};
use crate::geo::geo_keys::GeoKeys;

const METRES_PER_DEGREE: f64 = 111_320.0;
/// The radius at the equator and the squared eccentricity of the WGS 84 ellipsoid.
const ELLIPSOID: [f64; 2] = [6_378_137.0, 6.694_379_990_14e-3];
/// The part of a cell by which the corners of two layers may differ. A cell size that was rounded
/// in a text file moves the far one more.
const NEAR_CORNER_TOLERANCE: f64 = 0.001;
pub(crate) const FAR_CORNER_TOLERANCE: f64 = 0.01;
pub(crate) const CONTROL_POINTS: &str =
    "the map is placed by control points; make it north-up with `--like` or `gdalwarp`";

/// Where a grid lies on the map, by its upper-left corner.
#[derive(Clone, Debug, Default, PartialEq)]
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

/// Why two layers of this size do not lie on the same cells, if they do not. This is the one place
/// that decides it. What only one of them says, of position or system, is taken to hold for both.
pub fn misalignment(layers: [(&str, Option<&Georef>); 2], size: [usize; 3]) -> Option<String> {
    let [(first, Some(one)), (second, Some(other))] = layers else { return None };
    let differ = |what: &str| {
        format!("the layers differ in {what}: {first} has {one}, but {second} has {other}")
    };
    if let (Some(ours), Some(theirs)) = (Crs::of(one), Crs::of(other)) {
        match ours.places_alike(theirs, one, size) {
            Ok(true) => {}
            Ok(false) => return Some(differ("coordinate system")),
            Err(Fault(cause)) => return Some(format!("{}; {cause}", differ("coordinate system"))),
        }
    }
    let ([near, far], [their_near, their_far]) = (one.corners(size), other.corners(size));
    let is_aligned = one.are_close(near, their_near, NEAR_CORNER_TOLERANCE)
        && one.are_close(far, their_far, FAR_CORNER_TOLERANCE);
    (!is_aligned).then(|| differ("origin or cell size"))
}

impl Georef {
    /// From GDAL's six numbers, which a world file and a GeoTIFF's matrix have too.
    pub(crate) fn from_geotransform(transform: [f64; 6]) -> Result<Georef> {
        const CURE: &str = "make it north-up with `--like` or `gdalwarp`";
        let [west, cell_width, x_by_row, north, y_by_column, y_by_row] = transform;
        let cell_height = -y_by_row;
        if x_by_row.abs().max(y_by_column.abs()) > cell_width.abs() * 1e-10 {
            bail!("the map is rotated; {CURE}");
        }
        if cell_width < 0.0 || cell_height < 0.0 {
            bail!("the map is stored south-up or mirrored; {CURE}");
        }
        if !(west + north).is_finite() || !cell_width.is_normal() || !cell_height.is_normal() {
            bail!(
                "cells of {cell_width:?} by {cell_height:?} at ({west:?}, {north:?}) make no map"
            );
        }
        Ok(Georef { west, north, cell_width, cell_height, ..Georef::default() })
    }

    /// GDAL's six numbers, for the part from this row down.
    pub(crate) fn geotransform(&self, first_row: usize) -> [f64; 6] {
        let north = self.north - first_row as f64 * self.cell_height;
        [self.west, self.cell_width, 0.0, north, 0.0, -self.cell_height]
    }

    /// The upper-left and the lower-right one.
    pub(crate) fn corners(&self, [columns, rows, _]: [usize; 3]) -> [[f64; 2]; 2] {
        let east = self.west + columns as f64 * self.cell_width;
        [[self.west, self.north], [east, self.north - rows as f64 * self.cell_height]]
    }

    /// Whether two points lie within this part of a cell of each other.
    pub(crate) fn are_close(&self, one: [f64; 2], other: [f64; 2], part: f64) -> bool {
        (one[0] - other[0]).abs() <= part * self.cell_width
            && (one[1] - other[1]).abs() <= part * self.cell_height
    }

    /// This with square cells, if its sides differ only by rounding.
    pub(crate) fn squared(self, rows: usize) -> Georef {
        let drift = (self.cell_width - self.cell_height).abs() * rows as f64;
        if drift <= self.cell_width * NEAR_CORNER_TOLERANCE / 10.0 {
            return Georef { cell_height: self.cell_width, ..self };
        }
        self
    }

    /// A cell's width and height in the unit of heights, even if the map is in degrees.
    pub fn ground_spacing(&self) -> [f64; 2] {
        let is_in_degrees = self.crs.as_deref().map(super::crs::unit_of) == Some(Unit::Degrees)
            || self.geo_keys.as_ref().and_then(GeoKeys::unit) == Some(Unit::Degrees);
        let unit = if is_in_degrees { METRES_PER_DEGREE } else { 1.0 };
        let narrowing = if is_in_degrees { self.north.to_radians().cos().max(0.1) } else { 1.0 };
        [self.cell_width * unit * narrowing, self.cell_height * unit]
    }

    pub(crate) fn unit(&self) -> Option<Unit> {
        Crs::of(self)?.unit().ok()
    }

    /// Whether its coordinate system says how long a unit of the map is.
    pub fn has_unit(&self) -> bool {
        self.unit().is_some()
    }

    /// The width and the height of a cell so many rows down: in metres, if it [has a
    /// unit](Self::has_unit).
    pub fn cell_sides(&self, row: f64) -> [f64; 2] {
        self.cell_sides_by_row()(row)
    }

    /// As [`Self::cell_sides`], for many rows.
    pub fn cell_sides_by_row(&self) -> impl Fn(f64) -> [f64; 2] + use<> {
        let (unit, north, sides) = (self.unit(), self.north, [self.cell_width, self.cell_height]);
        move |row| match unit {
            None => sides,
            Some(Unit::Length(metres)) => sides.map(|side| side * metres),
            Some(Unit::Degrees) => {
                let (sine, cosine) = (north - row * sides[1]).to_radians().sin_cos();
                let [radius, eccentricity] = ELLIPSOID;
                let flattened = 1.0 - eccentricity * sine * sine;
                let transverse = radius / flattened.sqrt();
                let meridional = transverse * (1.0 - eccentricity) / flattened;
                [sides[0].to_radians() * transverse * cosine, sides[1].to_radians() * meridional]
            }
        }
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
        self.crs_name().map_or(Ok(()), |name| write!(formatter, ", {name}"))
    }
}
