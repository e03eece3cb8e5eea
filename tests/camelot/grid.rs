//! Substates as `.npy` files, and their comparison bit by bit.

use std::fs;
use std::path::Path;

use npyz::{NpyFile, WriterBuilder};

use crate::harness::Scratch;

/// The substates that one command saved, each as `PREFIX-NAME.npy`.
pub struct Saved {
    pub command: String,
    pub grids: Vec<(String, Grid)>,
}

impl Saved {
    /// Runs `camelot` and saves these substates.
    pub fn run(scratch: &Scratch, arguments: &str, prefix: &str, names: &[String]) -> Self {
        let saves: Vec<_> =
            names.iter().map(|name| format!("--save {name}={prefix}-{name}.npy")).collect();
        let outcome = scratch.camelot(&format!("{arguments} {}", saves.join(" "))).succeeded();
        Self::collect(scratch, outcome.command, prefix, names)
    }

    /// Removes the files that it reads, so that they cannot pass for those of a later run.
    pub fn collect(scratch: &Scratch, command: String, prefix: &str, names: &[String]) -> Self {
        let take = |name: &String| {
            let path = scratch.path(&format!("{prefix}-{name}.npy"));
            let grid = Grid::read(&path).unwrap_or_else(|e| panic!("{command}\n{name}: {e}"));
            fs::remove_file(path).unwrap();
            (name.clone(), grid)
        };
        Self { grids: names.iter().map(take).collect(), command }
    }

    #[track_caller]
    pub fn assert_same_bits(&self, actual: &Self, dimension: usize) {
        for ((name, expected), (_, found)) in self.grids.iter().zip(&actual.grids) {
            if let Some(difference) = expected.difference(found, dimension) {
                panic!(
                    "`{name}` {difference}\nexpected: {}\nfound: {}",
                    self.command, actual.command
                );
            }
        }
    }
}

impl Scratch {
    /// Those of a `.npy` file.
    pub fn numbers(&self, name: &str) -> Vec<f64> {
        Grid::read(&self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}")).numbers()
    }
}

pub struct Grid {
    shape: Vec<u64>,
    /// As NumPy spells it, without the byte order: `i1`, `u4`, `f8`.
    element: String,
    pub values: Vec<Value>,
}

/// Equal only with the same bits; all NaNs are one value.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Integer(i128),
    Real(f64),
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Integer(a), Self::Integer(b)) => a == b,
            (Self::Real(a), Self::Real(b)) => {
                a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
            }
            _ => false,
        }
    }
}

impl Grid {
    fn read(path: &Path) -> std::io::Result<Self> {
        let bytes = fs::read(path)?;
        let file = NpyFile::new(&bytes[..])?;
        let shape = file.shape().to_vec();
        let element = file.dtype().descr().replace(['\'', '<', '|'], "");
        macro_rules! values {
            ($variant:ident, $type:ty) => {
                file.into_vec::<$type>()?.into_iter().map(|v| Value::$variant(v.into())).collect()
            };
        }
        let values = match element.as_str() {
            "i1" => values!(Integer, i8),
            "u1" => values!(Integer, u8),
            "i2" => values!(Integer, i16),
            "u2" => values!(Integer, u16),
            "i4" => values!(Integer, i32),
            "u4" => values!(Integer, u32),
            "i8" => values!(Integer, i64),
            "u8" => values!(Integer, u64),
            "f4" => values!(Real, f32),
            _ => values!(Real, f64),
        };
        Ok(Self { shape, element, values })
    }

    pub fn numbers(&self) -> Vec<f64> {
        let number = |value: &Value| match *value {
            Value::Integer(integer) => integer as f64,
            Value::Real(real) => real,
        };
        self.values.iter().map(number).collect()
    }

    fn difference(&self, found: &Self, dimension: usize) -> Option<String> {
        let layout = |grid: &Self| format!("{} {:?}", grid.element, grid.shape);
        if layout(self) != layout(found) {
            return Some(format!("is {}, expected {}", layout(found), layout(self)));
        }
        let mut differing = (0..self.values.len()).filter(|&i| self.values[i] != found.values[i]);
        let first = differing.next()?;
        let length: u64 = self.shape[dimension..].iter().product();
        let mut rest = first as u64 / length;
        let mut cell = Vec::new();
        for extent in self.shape[..dimension].iter().rev() {
            cell.push(rest % extent + 1);
            rest /= extent;
        }
        Some(format!(
            "differs in {} of {} values, first at cell {cell:?} (x first, from 1), element {}: \
             expected {:?}, found {:?}",
            differing.count() + 1,
            self.values.len(),
            first as u64 % length,
            self.values[first],
            found.values[first],
        ))
    }
}

pub fn npy<T: npyz::AutoSerialize>(shape: &[u64], values: impl IntoIterator<Item = T>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let options = npyz::WriteOptions::new().default_dtype().shape(shape);
    let mut writer = options.writer(&mut bytes).begin_nd().unwrap();
    writer.extend(values).unwrap();
    writer.finish().unwrap();
    bytes
}
