//! Which cells a measurement counts: all of them, or while a large grid is changing a sample.

use camelot_runtime::Stride;

/// So many cells are counted for every frame.
const FEW: usize = 1 << 19;
/// A sample has up to so many cells.
const SAMPLE: usize = 1 << 16;

pub struct Sample<const AXES: usize> {
    pub cells: [Stride; AXES],
    pub is_exact: bool,
    /// The cells that each counted one stands for.
    pub weight: f64,
}

impl<const AXES: usize> Sample<AXES> {
    /// With `has_time`, it has every cell however many there are.
    pub fn of(all: [Stride; AXES], has_time: bool) -> Sample<AXES> {
        let count = |axes: [Stride; AXES]| axes.iter().map(|axis| axis.count).product::<usize>();
        let is_exact = has_time || count(all) <= FEW;
        let (mut cells, mut step) = (all, 1);
        while !is_exact && count(cells) > SAMPLE {
            // An odd step does not keep to one colour of a chequerboard.
            step += 2;
            cells = all.map(|axis| Stride { step, count: axis.count.div_ceil(step), ..axis });
        }
        Sample { cells, is_exact, weight: count(all) as f64 / count(cells) as f64 }
    }
}

/// Exact measurements, each with what was measured, for as long as the cells stay the same.
pub struct Known<K, V>(Vec<(K, V)>);

impl<K, V> Default for Known<K, V> {
    fn default() -> Self {
        Known(Vec::new())
    }
}

impl<K: PartialEq, V: Clone> Known<K, V> {
    const MOST: usize = 64;

    pub fn get(&self, key: &K) -> Option<V> {
        self.0.iter().find(|known| known.0 == *key).map(|known| known.1.clone())
    }

    pub fn keep(&mut self, key: K, value: &V) {
        self.0.truncate(Self::MOST - 1);
        self.0.insert(0, (key, value.clone()));
    }
}
