//! Points, lines and polygons, as values in the cells that they cover.

use std::collections::BTreeMap;
use std::path::Path;

use super::{MapGrid, Resampling, Target};
use crate::codec::convert::{self, Source};
use crate::codec::has_extension;
use crate::error::{Error, Fault, Result, bail};
use crate::formats;
use crate::geo::crs::Crs;
use crate::geo::gdal::{Dataset, Feature, SpatialReference, VectorFile};
use crate::geo::georef::Georef;
use crate::grid::Header;
use crate::reader::{Reader, file_and_part};
use crate::values::kind::Kind;

const NEED: &str = "reprojecting it";
const STRIP_CELLS: usize = 4 << 20;
/// Files of these types are taken for vectors even if they are damaged, so that the message fits.
const ALWAYS_VECTORS: [&str; 6] = ["geojson", "json", "shp", "kml", "gml", "fgb"];

pub struct NamedPoint {
    pub name: String,
    /// In the grid's coordinates.
    pub place: [f64; 2],
}

pub fn is_vector(name: &Path) -> bool {
    let path = file_and_part(name).0;
    let has_layers = || VectorFile::open(&path).is_ok_and(|file| !file.layer_names().is_empty());
    ALWAYS_VECTORS.iter().any(|extension| has_extension(&path, extension))
        || formats::opener(&path).is_none() && !has_extension(&path, "nc") && has_layers()
}

/// Each feature's cells get the value of the field that `name` ends in, or else 1. Later features
/// cover earlier ones, and the other cells are missing.
pub fn burn(name: &Path, grid: &MapGrid, target: &Target) -> Result<Reader, Error> {
    let (path, part) = file_and_part(name);
    let burnt = || {
        let Layer { features, field, source } =
            Layer::read(&path, part.as_deref(), None, Some(&grid.georef))?;
        let [[west, north], [east, south]] = grid.georef.corners([grid.size[0], grid.size[1], 1]);
        let (count, mut valued) = (features.len(), Vec::new());
        for feature in features {
            let value = match (&field, feature.field.trim()) {
                (None, _) => 1.0,
                (Some(field), "") => bail!("feature {} has no value for `{field}`", feature.number),
                (Some(field), text) => text.parse().map_err(|_| {
                    Fault(format!(
                        "feature {}: its `{field}` is `{text}`, which is not a number",
                        feature.number
                    ))
                })?,
            };
            let [left, right, bottom, top] = feature.envelope();
            if left <= east && right >= west && bottom <= north && top >= south {
                valued.push((feature, value));
            }
        }
        if valued.is_empty() && count > 0 {
            return grid.misses(source.is_some());
        }
        let mut treatment = burnt_features("feature", valued.len(), count);
        if let (Some(source), Some(own)) = (source, grid.georef.crs_name())
            && source != own
        {
            treatment += &format!(", reprojected from {source}");
        }
        let all_touched = match target.resampling {
            None | Some(Resampling::Nearest) => false,
            Some(Resampling::Touched) => true,
            Some(_) => bail!(
                "a vector layer is burnt onto the grid, so its method is `nearest` or `touched`"
            ),
        };
        Ok(reader(
            &path,
            grid,
            Burner { grid: grid.clone(), features: valued, all_touched, next: 0 },
            treatment,
        ))
    };
    burnt().map_err(|fault: Fault| fault.in_file(&path))
}

/// As [`burn`], for places in the grid's coordinates with their values. It needs no GDAL.
pub fn burn_points(
    path: &Path,
    points: &[([f64; 2], f64)],
    grid: &MapGrid,
) -> Result<Reader, Error> {
    let ([columns, rows], map) = (grid.size, &grid.georef);
    let cells = points.iter().filter_map(|&([x, y], value)| {
        let [column, row] = [(x - map.west) / map.cell_width, (map.north - y) / map.cell_height];
        let is_within =
            (0.0..columns as f64).contains(&column) && (0.0..rows as f64).contains(&row);
        is_within.then(|| (row as usize * columns + column as usize, value))
    });
    let cells: Vec<_> = cells.collect();
    if cells.is_empty() {
        return grid.misses(false).map_err(|fault| fault.in_file(path));
    }
    let mut treatment = burnt_features("point", cells.len(), points.len());
    let values = BTreeMap::from_iter(cells.iter().copied());
    if values.len() < cells.len() {
        treatment +=
            &format!("; {} lie under a later one in the same cell", cells.len() - values.len());
    }
    Ok(reader(path, grid, Points { values, columns, next: 0 }, treatment))
}

/// The points of a layer, named by the field that `name` ends in, or by `name` or `id`, or numbered.
pub fn read_points(name: &Path, georef: Option<&Georef>) -> Result<Vec<NamedPoint>, Error> {
    let (path, part) = file_and_part(name);
    let points =
        Layer::read(&path, part.as_deref(), Some(&["name", "id"]), georef).and_then(|layer| {
            let points = layer.features.into_iter().map(|feature| {
                let [left, right, bottom, top] = feature.envelope();
                if [left, bottom] != [right, top] {
                    bail!("feature {} is not one point", feature.number);
                }
                let name = Some(feature.field.trim()).filter(|name| !name.is_empty());
                Ok(NamedPoint {
                    name: name.map_or(feature.number.to_string(), String::from),
                    place: [left, top],
                })
            });
            points.collect()
        });
    points.map_err(|fault| fault.in_file(&path))
}

/// The grid's coordinates of longitudes and latitudes on WGS 84, which the file at `path` holds.
pub fn from_degrees(
    path: &Path,
    places: &[[f64; 2]],
    georef: Option<&Georef>,
) -> Result<Vec<[f64; 2]>, Error> {
    let moved = || {
        let Some(crs) = georef.and_then(Crs::of) else {
            bail!(
                "it has longitudes and latitudes, but the grid names no coordinate system; give it with `--crs EPSG:N`"
            );
        };
        let to = SpatialReference::parse(&crs.wkt()?, NEED)?;
        let moved = SpatialReference::parse("EPSG:4326", NEED)?.transform_all(places, &to);
        let moved = moved.into_iter().zip(places).map(|(moved, [x, y])| {
            moved.ok_or_else(|| {
                Fault(format!("longitude {x}, latitude {y} has no place on the map"))
            })
        });
        moved.collect()
    };
    moved().map_err(|fault: Fault| fault.in_file(path))
}

fn burnt_features(noun: &str, on_grid: usize, all: usize) -> String {
    let burnt = format!("burnt from {on_grid} {noun}{}", if on_grid == 1 { "" } else { "s" });
    if on_grid < all { format!("{burnt}, with {} more off the grid", all - on_grid) } else { burnt }
}

fn reader(path: &Path, grid: &MapGrid, source: impl Source + 'static, treatment: String) -> Reader {
    let header = Header::new("vectors", &[grid.size[1], grid.size[0]], Some(Kind::F64));
    let header = Header { georef: Some(grid.georef.clone()), ..header };
    let mut reader = Reader::new(path, convert::decoder(header, source, true));
    reader.treatment = Some(treatment);
    reader
}

/// The features of one layer, in the grid's coordinates.
struct Layer {
    features: Vec<Feature>,
    /// The name of the field that they have.
    field: Option<String>,
    /// The name of the layer's own coordinate system.
    source: Option<String>,
}

impl Layer {
    /// `part` is a layer, a field, or both with a colon between. `usual` fields stand in for the latter.
    fn read(
        path: &Path,
        part: Option<&str>,
        usual: Option<&[&str]>,
        georef: Option<&Georef>,
    ) -> Result<Layer> {
        path.metadata()?;
        let (file, position) = (VectorFile::open(path)?, |names: &[String], wanted: &str| {
            let exact = names.iter().position(|name| name == wanted);
            exact.or(names.iter().position(|name| name.eq_ignore_ascii_case(wanted)))
        });
        let (layers, mut parts) =
            (file.layer_names(), part.into_iter().flat_map(|it| it.split(':')).peekable());
        let is_field =
            |name: &str| layers.len() == 1 && position(&file.field_names(0), name).is_some();
        let named = parts.next_if(|name| position(&layers, name).is_some() && !is_field(name));
        let layer = match named.and_then(|name| position(&layers, name)) {
            Some(layer) => layer,
            None if layers.len() == 1 => 0,
            None => bail!(
                "choose a layer with FILE:LAYER or FILE:LAYER:FIELD from {}",
                layers.join(", ")
            ),
        };
        let fields = file.field_names(layer);
        let field = match parts.next() {
            Some(name) if fields.is_empty() => bail!("it has no field `{name}`, nor any other"),
            Some(name) => Some(position(&fields, name).ok_or_else(|| {
                Fault(format!("it has no field `{name}`; it has {}", fields.join(", ")))
            })?),
            None => usual.into_iter().flatten().find_map(|name| position(&fields, name)),
        };
        let mut features = file.features(layer, field)?;
        // GeoJSON claims to be in degrees even where it plainly is not.
        let is_in_degrees = |it: &Feature| it.envelope().iter().all(|it| it.abs() <= 360.0);
        let own = file
            .reference(layer)
            .filter(|own| !own.is_geographic() || features.iter().all(is_in_degrees));
        let source = own
            .as_ref()
            .map(|own| own.to_wkt())
            .transpose()?
            .map(|wkt| Crs::of_text(&wkt).to_string());
        if let (Some(own), Some(crs)) = (own, georef.and_then(Crs::of)) {
            Feature::reproject(&mut features, &own, &SpatialReference::parse(&crs.wkt()?, NEED)?)?;
        }
        Ok(Layer { features, field: field.map(|field| fields[field].clone()), source })
    }
}

struct Burner {
    grid: MapGrid,
    features: Vec<(Feature, f64)>,
    all_touched: bool,
    next: usize,
}

impl Source for Burner {
    fn append(&mut self, _: usize, stored: &mut Vec<u8>) -> Result<()> {
        let MapGrid { size: [columns, all_rows], georef } = &self.grid;
        let rows = (STRIP_CELLS / columns).clamp(1, all_rows - self.next);
        let strip =
            Dataset::in_memory([*columns, rows, 1], Kind::F64, georef.geotransform(self.next))?;
        let [top, bottom] = [self.next, self.next + rows].map(|row| georef.geotransform(row)[3]);
        let near = self
            .features
            .iter()
            .filter(|(it, _)| it.envelope()[2] <= top && it.envelope()[3] >= bottom);
        let near: Vec<_> = near.map(|(feature, value)| (feature, *value)).collect();
        // A line takes every cell that it touches, so that nothing passes between two of them.
        let touches = |(feature, _): &(&Feature, f64)| self.all_touched || feature.dimension() == 1;
        for alike in near.chunk_by(|a, b| touches(a) == touches(b)) {
            Feature::burn(alike, &strip, touches(&alike[0]))?;
        }
        stored.extend(strip.values(0, &(0..rows))?.iter().flat_map(|value| value.to_ne_bytes()));
        self.next += rows;
        Ok(())
    }
}

struct Points {
    /// By cell.
    values: BTreeMap<usize, f64>,
    columns: usize,
    next: usize,
}

impl Source for Points {
    fn append(&mut self, _: usize, stored: &mut Vec<u8>) -> Result<()> {
        let mut row = vec![f64::NAN.to_ne_bytes(); self.columns];
        for (cell, value) in self.values.range(self.next..self.next + self.columns) {
            row[cell - self.next] = value.to_ne_bytes();
        }
        stored.extend(row.as_flattened());
        self.next += self.columns;
        Ok(())
    }
}
