//! What a coordinate system means for a run: the unit of its cells, and whether another agrees.
//!
//! The usual systems are settled from their EPSG code or their WKT. Any other goes to GDAL.

use std::borrow::Cow;
use std::fmt;

use crate::error::{Fault, Result};
use crate::geo::gdal::SpatialReference;
use crate::geo::geo_keys::GeoKeys;
use crate::geo::georef::{FAR_CORNER_TOLERANCE, Georef};

/// Cells smaller than this are thought to be in degrees, if their place allows it.
const LARGEST_CELL_IN_DEGREES: f64 = 0.02;
const EARTH_RADIUS: f64 = 6_378_137.0;
/// Mercator maps of the whole world, in lower case and without punctuation.
const WORLD_MERCATORS: [&str; 4] =
    ["pseudomercator", "webmercator", "worldmercator", "googlemapsglobalmercator"];
const MOST_MERCATOR_STRETCH: f64 = 1.01;
/// The systems of whole continents reach 1.08 at the corners of their areas of use.
const MOST_STRETCH: f64 = 1.1;
/// Parts of the names of the projections that are made for one region. Without GDAL they are trusted.
const REGIONAL: [&str; 9] = [
    "transversemercator",
    "gausskruger",
    "oblique",
    "conic",
    "albers",
    "stereographic",
    "azimuthal",
    "cassini",
    "krovak",
];
/// In metres, the distance over which a scale is measured.
const BASELINE: f64 = 100.0;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Crs<'a> {
    text: Option<&'a str>,
    keys: Option<&'a GeoKeys>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Degrees,
    /// So many metres long.
    Length(f64),
}

/// How much larger a cell is on the map than on the ground.
struct Stretch {
    factor: f64,
    way: &'static str,
    /// The longitude and the latitude, in degrees.
    place: [f64; 2],
}

impl Georef {
    /// Why the cells of a map of this size are not in metres on the ground, with the cure.
    pub fn why_not_in_metres(&self, size: [usize; 3]) -> Option<String> {
        let [[west, north], [east, south]] = self.corners(size);
        let [x, y] = [(west + east) / 2.0, (north + south) / 2.0];
        let utm = |longitude: f64, latitude: f64| {
            let zone = ((longitude + 180.0).rem_euclid(360.0) / 6.0) as u32 + 1;
            let code = zone + if latitude < 0.0 { 32700 } else { 32600 };
            format!("EPSG:{code}")
        };
        let Some(crs) = Crs::of(self) else {
            return self.looks_like_degrees(size).then(|| {
                format!(
                    "it names no coordinate system, and cells of {} at ({west}, {north}) look \
                     like degrees. Reproject it, as with `gdalwarp -s_srs EPSG:4326 -t_srs {} -r bilinear IN OUT`",
                    self.cell_width,
                    utm(x, y)
                )
            });
        };
        match crs.unit() {
            Err(Fault(cause)) => Some(cause),
            Ok(Unit::Degrees) => Some(format!(
                "its cells are in degrees ({crs}). Reproject it with `--crs {}`",
                utm(x, y)
            )),
            Ok(Unit::Length(metres)) if (metres - 1.0).abs() > 1e-3 => {
                let is_foot = (metres - 0.3048).abs() < 1e-3;
                let unit = if is_foot { "feet".into() } else { format!("units of {metres} m") };
                Some(format!(
                    "its cells are in {unit} ({crs}). Reproject it to a system in metres with \
                     `--crs EPSG:CODE`, and convert its heights too"
                ))
            }
            Ok(Unit::Length(_)) => match crs.stretch([x, y]) {
                Err(Fault(cause)) => Some(cause),
                Ok(stretch) => {
                    stretch.map(|Stretch { factor, way, place: [longitude, latitude] }| {
                        format!(
                            "{crs} makes its cells {factor:.2} times as {way} as they are on the \
                         ground. Reproject it with `--crs {}`",
                            utm(longitude, latitude)
                        )
                    })
                }
            },
        }
    }

    pub(crate) fn looks_like_degrees(&self, size: [usize; 3]) -> bool {
        let [[west, north], [east, south]] = self.corners(size);
        // A small experiment in metres has its corner at the origin.
        self.cell_width.max(self.cell_height) < LARGEST_CELL_IN_DEGREES
            && (-181.0..=361.0).contains(&((west + east) / 2.0))
            && ((north + south) / 2.0).abs() <= 90.0
            && west.abs().max(south.abs().min(north.abs())) > 1.0
    }

    /// The name of the coordinate system, if there is one.
    pub fn crs_name(&self) -> Option<String> {
        Crs::of(self).map(|crs| crs.to_string())
    }

    /// Its coordinate system in full, if it has one.
    pub fn wkt(&self) -> Result<Option<String>, String> {
        Crs::of(self).map(|crs| crs.wkt().map(String::from).map_err(|fault| fault.0)).transpose()
    }
}

impl<'a> Crs<'a> {
    pub fn of(georef: &'a Georef) -> Option<Crs<'a>> {
        let (text, keys) = (georef.crs.as_deref(), georef.geo_keys.as_ref());
        (text.is_some() || keys.is_some_and(GeoKeys::define_a_system)).then_some(Crs { text, keys })
    }

    pub fn of_text(text: &'a str) -> Crs<'a> {
        Crs { text: Some(text), keys: None }
    }

    /// What a `.prj` file has.
    pub fn prj_text(self) -> Result<Cow<'a, str>> {
        self.text.map_or_else(|| self.wkt(), |text| Ok(text.into()))
    }

    pub fn wkt(self) -> Result<Cow<'a, str>> {
        const NEED: &str = "its custom coordinate system";
        Ok(match (self.text, self.keys) {
            (Some(text), _) if text.contains('[') => text.trim().into(),
            (None, Some(keys)) => keys.wkt_from_gdal(NEED)?.into(),
            (text, _) => SpatialReference::parse(text.unwrap_or_default(), NEED)?.to_wkt()?.into(),
        })
    }

    pub fn unit(self) -> Result<Unit> {
        if let Some(unit) = self.keys.and_then(GeoKeys::unit) {
            return Ok(unit);
        }
        Ok(unit_of(&self.wkt()?))
    }

    /// That of a system in metres at this point, if it is too far from 1.
    fn stretch(self, [x, y]: [f64; 2]) -> Result<Option<Stretch>> {
        let name = letters(&self.to_string());
        if WORLD_MERCATORS.iter().any(|known| name.contains(known)) {
            let place = [x / EARTH_RADIUS, (y / EARTH_RADIUS).sinh().atan()].map(f64::to_degrees);
            let factor = (y / EARTH_RADIUS).cosh();
            return Ok((factor > MOST_MERCATOR_STRETCH).then_some(Stretch {
                factor,
                way: "long",
                place,
            }));
        }
        // Custom keys in metres load without GDAL, and a site's own grid has no projection.
        let Ok(wkt) = self.wkt() else { return Ok(None) };
        let Some(method) = method(&wkt) else { return Ok(None) };
        let is_true = |factor: f64| (1.0 / MOST_STRETCH..=MOST_STRETCH).contains(&factor);
        if ["transversemercator", "gausskruger"].contains(&&*method) {
            let from_meridian = x - parameter(&wkt, "falseeasting").unwrap_or(0.0);
            let on_meridian = parameter(&wkt, "scalefactor").unwrap_or(1.0);
            if is_true(on_meridian * (from_meridian / EARTH_RADIUS).cosh()) {
                return Ok(None);
            }
        }
        let reference =
            match SpatialReference::parse(&wkt, &format!("checking the scale of {self}")) {
                Err(_) if REGIONAL.iter().any(|known| method.contains(known)) => return Ok(None),
                reference => reference?,
            };
        let Some((place, centre)) = reference.locate([x, y]) else { return Ok(None) };
        let ends = [("wide", [x + BASELINE, y]), ("long", [x, y + BASELINE])];
        Ok(ends.into_iter().find_map(|(way, end)| {
            let end = reference.locate(end)?.1;
            let squares = (0..3).map(|axis| (end[axis] - centre[axis]).powi(2));
            let factor = BASELINE / squares.sum::<f64>().sqrt();
            (!is_true(factor)).then(|| Stretch { factor, way, place: place.map(f64::to_degrees) })
        }))
    }

    /// Whether both give the corners of this map the same coordinates.
    pub fn places_alike(self, other: Crs, map: &Georef, size: [usize; 3]) -> Result<bool> {
        if self == other {
            return Ok(true);
        }
        let (ours, theirs) = (self.wkt()?, other.wkt()?);
        let is_same = match (epsg_code(&ours), epsg_code(&theirs)) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => projection(&ours) == projection(&theirs),
        };
        if is_same {
            return Ok(true);
        }
        // Two systems may differ by centimetres, as ETRS89 and WGS 84 do.
        let need = format!("comparing {self} with {other}");
        let (from, to) =
            (SpatialReference::parse(&ours, &need)?, SpatialReference::parse(&theirs, &need)?);
        let stays = |corner: [f64; 2]| {
            let moved = from.transform(corner, &to);
            moved.is_some_and(|moved| map.are_close(corner, moved, FAR_CORNER_TOLERANCE))
        };
        Ok(map.corners(size).into_iter().all(stays))
    }

    /// The unit of heights, if the system names one.
    pub fn height_unit(self) -> Option<String> {
        let text = self.text?;
        let in_wkt = || text[vertical_part(text)?..].split("UNIT[\"").nth(1)?.split('"').next();
        let mut words = text.split_whitespace().skip_while(|it| !it.eq_ignore_ascii_case("zunits"));
        let in_keywords = words.nth(1).filter(|unit| !unit.eq_ignore_ascii_case("no"));
        in_wkt().or(in_keywords).map(String::from)
    }
}

impl fmt::Display for Crs<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // The first quoted text of a WKT is its name.
        let name = self.text.and_then(|text| text.split('"').nth(1));
        formatter.write_str(name.unwrap_or("a custom coordinate system"))
    }
}

/// The code of the whole system closes the text; those of its parts lie deeper.
pub(crate) fn epsg_code(wkt: &str) -> Option<u32> {
    let code = wkt.strip_suffix(']')?.trim_end().strip_suffix(']')?.rsplit_once("[\"EPSG\",")?.1;
    code.trim_matches(['"', ' ']).parse().ok()
}

pub(crate) fn unit_of(wkt: &str) -> Unit {
    let horizontal = horizontal_part(wkt);
    let is_geographic =
        ["GEOGCS[", "GEOGCRS[", "GEODCRS["].iter().any(|it| horizontal.contains(it))
            && !["PROJCS[", "PROJCRS["].iter().any(|it| horizontal.contains(it));
    // The unit of the axes comes after those of the parameters.
    let last = numbers_of(horizontal, "UNIT[").last();
    if is_geographic { Unit::Degrees } else { Unit::Length(last.unwrap_or(1.0)) }
}

/// The method, the ellipsoid and the parameters. ESRI and EPSG name and order them differently.
fn projection(wkt: &str) -> (String, Vec<String>) {
    let horizontal = horizontal_part(wkt);
    let method = horizontal.split("PROJECTION[\"").nth(1).map(letters).unwrap_or_default();
    let keywords = ["SPHEROID[", "ELLIPSOID[", "PRIMEM[", "PARAMETER[", "UNIT["];
    let numbers = keywords.into_iter().flat_map(|keyword| numbers_of(horizontal, keyword));
    let mut numbers: Vec<_> = numbers.map(|number| format!("{number:.8e}")).collect();
    numbers.sort();
    (method.chars().take(6).collect(), numbers)
}

/// The name of the projection, in lower case and without punctuation.
fn method(wkt: &str) -> Option<String> {
    let projected = &wkt[wkt.find("PROJCS[").or(wkt.find("PROJCRS["))?..];
    let after = projected.split_once("PROJECTION[\"").or(projected.split_once("METHOD[\""))?.1;
    after.split('"').next().map(letters)
}

/// The first parameter whose name starts with these letters.
fn parameter(wkt: &str, name: &str) -> Option<f64> {
    wkt.split("PARAMETER[\"").skip(1).find_map(|node| {
        let (own, rest) = node.split_once('"')?;
        let number = rest.split([',', ']']).nth(1)?.trim().parse().ok();
        if letters(own).starts_with(name) { number } else { None }
    })
}

fn vertical_part(wkt: &str) -> Option<usize> {
    ["VERT_CS[", "VERTCS[", "VERTCRS["].iter().find_map(|keyword| wkt.find(keyword))
}

fn horizontal_part(wkt: &str) -> &str {
    &wkt[..vertical_part(wkt).or(wkt.find("TARGETCRS[")).unwrap_or(wkt.len())]
}

/// The number after the name in each `KEYWORD["name",number]`.
fn numbers_of<'a>(wkt: &'a str, keyword: &'a str) -> impl Iterator<Item = f64> {
    wkt.split(keyword).skip(1).filter_map(|node| {
        let after_name = node.split('"').nth(2)?;
        after_name.split([',', ']']).nth(1)?.trim().parse().ok()
    })
}

fn letters(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_lowercase()
}
