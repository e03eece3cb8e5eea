//! Tables of places on the map, with a column `x` and a column `y`.

use std::path::Path;

use camelot_rasters::Georef;
use camelot_rasters::align::{NamedPoint, from_degrees};
use camelot_rasters::table::beginning;

use super::table::{Table, number};
use crate::error::{Result, refuse};

/// The usual headings, of which the first two pairs are in the grid's own coordinates.
const HEADINGS: [[&str; 2]; 6] = [
    ["x", "y"],
    ["easting", "northing"],
    ["lon", "lat"],
    ["long", "lat"],
    ["lng", "lat"],
    ["longitude", "latitude"],
];
const NAMES: [&str; 5] = ["name", "id", "gauge", "station", "site"];

pub struct PointTable {
    table: Table,
    columns: [usize; 2],
    is_in_degrees: bool,
}

impl PointTable {
    pub fn read(path: &Path) -> Result<PointTable> {
        let table = Table::read(path, &[HEADINGS.as_flattened(), &NAMES].concat())?;
        for (index, pair) in HEADINGS.iter().enumerate() {
            if let [Some(x), Some(y)] = pair.map(|name| table.find_with_unit(name).ok().flatten()) {
                return Ok(PointTable { table, columns: [x, y], is_in_degrees: index >= 2 });
            }
        }
        refuse(format!(
            "{}: a table of points needs columns `x` and `y`, or `lon` and `lat`",
            path.display()
        ))
    }

    /// Whether a file has the headings of points. A grid may have such words in its title.
    pub fn is_one(path: &Path) -> bool {
        let has_headings = beginning(path).lines().any(|line| {
            let words: Vec<_> = line.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
            let has = |name: &&str| words.iter().any(|word| word.eq_ignore_ascii_case(name));
            HEADINGS.iter().any(|pair| pair.iter().all(has))
        });
        has_headings && (PointTable::read(path).is_ok() || camelot_rasters::open(path).is_err())
    }

    /// In the grid's coordinates.
    pub fn places(&self, georef: Option<&Georef>) -> Result<Vec<[f64; 2]>> {
        let [xs, ys] = self.columns.map(|column| self.numbers(column));
        let places: Vec<_> = xs?.into_iter().zip(ys?).map(|(x, y)| [x, y]).collect();
        Ok(if self.is_in_degrees {
            from_degrees(self.table.path(), &places, georef)?
        } else {
            places
        })
    }

    /// Those of the column of this name, or else 1 for each point.
    pub fn values(&self, column: Option<&str>) -> Result<Vec<f64>> {
        match column {
            Some(name) => self.numbers(self.table.choose(column, name, &[])?),
            None => Ok(vec![1.0; self.table.words(0).len()]),
        }
    }

    /// Named by this column, by one headed like names, or else by the only other one. Without any
    /// they are numbered.
    pub fn named(&self, column: Option<&str>, georef: Option<&Georef>) -> Result<Vec<NamedPoint>> {
        let column = match column {
            Some(name) => Some(self.table.choose(column, name, &[])?),
            None => {
                let usual = NAMES.iter().find_map(|name| self.table.find(name).ok().flatten());
                usual.or(self.table.choose(None, "name", &self.columns).ok())
            }
        };
        let names = column.map(|column| self.table.words(column)).unwrap_or_default();
        let points = self.places(georef)?.into_iter().enumerate().map(|(row, place)| {
            let name = names.get(row).filter(|name| !name.is_empty());
            NamedPoint { name: name.map_or((row + 1).to_string(), |name| name.to_string()), place }
        });
        Ok(points.collect())
    }

    fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        self.table.column(column, |cell| Ok(number(cell).unwrap_or(f64::NAN)))
    }
}
