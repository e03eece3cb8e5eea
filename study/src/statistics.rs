//! The running totals from which a sweep's maps are made.

use std::ops::Range;

use camelot_run::Result;

use crate::measure::{MapRequest, Statistic};
use crate::outcome::Totals;
use crate::percentiles::ValueStore;
use crate::progress::ProgressStore;

pub struct MapTotals<'a> {
    maps: &'a [MapRequest],
    is_weighted: bool,
    /// For each map, its lists among [`Totals::sums`].
    lists: Vec<Range<usize>>,
    /// For each map that is the first to want percentiles of its measure.
    stores: Vec<Option<ValueStore>>,
}

/// What one member that has succeeded adds.
pub struct Contribution<'a> {
    pub weight: f64,
    /// For each map; empty if an earlier one has the same measure.
    pub grids: &'a [serde_bytes::ByteBuf],
    pub outside: &'a [u8],
}

impl<'a> MapTotals<'a> {
    pub fn open(
        maps: &'a [MapRequest],
        is_weighted: bool,
        store: &ProgressStore,
        [cells, members]: [usize; 2],
    ) -> Result<MapTotals<'a>> {
        let mut totals = MapTotals { maps, is_weighted, lists: Vec::new(), stores: Vec::new() };
        for (index, map) in maps.iter().enumerate() {
            let first = totals.lists.last().map_or(0, |last| last.end);
            totals.lists.push(first..first + totals.starts(map).len());
            let path = store.path(format!("values-{}", index + 1));
            let has_store = totals.store_of(index) == Some(index);
            totals
                .stores
                .push(has_store.then(|| ValueStore::open(path, cells, members)).transpose()?);
        }
        Ok(totals)
    }

    /// The lists before any member.
    pub fn empty_sums(&self, cells: usize) -> Vec<Vec<f64>> {
        let lists = self.maps.iter().flat_map(|map| {
            let length = if matches!(map.statistic, Statistic::Percentile(_)) { 1 } else { cells };
            self.starts(map).iter().map(move |&start| vec![start; length])
        });
        lists.collect()
    }

    /// Drops the stored values of members beyond these totals. Says whether it has all before.
    pub fn cut_back_to(&mut self, totals: &Totals) -> Result<bool> {
        for (store, lists) in self.stores.iter_mut().zip(&self.lists) {
            if let Some(store) = store
                && !store.cut_back(totals.sums[lists.start][0] as u64)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn sync(&self) -> Result {
        self.stores.iter().flatten().try_for_each(ValueStore::sync)
    }

    /// The place of the grid that a map is made from.
    pub fn grid_of(maps: &[MapRequest], index: usize) -> usize {
        maps.iter().position(|other| other.measure == maps[index].measure).unwrap_or(index)
    }

    pub fn add(
        &mut self,
        totals: &mut Totals,
        Contribution { weight, grids, outside }: Contribution,
    ) -> Result {
        let is_within = |cell: usize| outside.get(cell) != Some(&1);
        totals
            .counts
            .iter_mut()
            .enumerate()
            .for_each(|(cell, count)| *count += u32::from(is_within(cell)));
        for (index, map) in self.maps.iter().enumerate() {
            let grid = &grids[MapTotals::grid_of(self.maps, index)];
            let values: Vec<_> = match map.measure.is_condition() {
                true => grid.iter().map(|&flag| f64::from(flag)).collect(),
                false => {
                    grid.as_chunks().0.iter().map(|bytes| f64::from_ne_bytes(*bytes)).collect()
                }
            };
            // Without a filter, a NaN that the model has computed spoils a sum, as it should.
            let counts = |&(cell, value): &(usize, f64)| {
                is_within(cell) && weight > 0.0 && !(value.is_nan() && map.measure.filter.is_some())
            };
            let cells = values.iter().copied().enumerate().filter(counts);
            match (map.statistic, &mut totals.sums[self.lists[index].clone()]) {
                (Statistic::Percentile(_), [length]) => {
                    if let Some(store) = &mut self.stores[index] {
                        length[0] = store.add(weight, &values)? as f64;
                    }
                }
                (Statistic::Min, [least]) => {
                    cells.for_each(|(cell, value)| least[cell] = least[cell].min(value))
                }
                (Statistic::Max, [most]) => {
                    cells.for_each(|(cell, value)| most[cell] = most[cell].max(value))
                }
                (_, [sums]) => cells.for_each(|(cell, value)| sums[cell] += value),
                (_, [sums, weights]) => {
                    for (cell, value) in cells {
                        sums[cell] += weight * value;
                        weights[cell] += weight;
                    }
                }
                // West's form of Welford's method, which a large mean does not spoil.
                (_, [squares, weights, means]) => {
                    for (cell, value) in cells {
                        let deviation = value - means[cell];
                        weights[cell] += weight;
                        means[cell] += deviation * (weight / weights[cell]);
                        squares[cell] += weight * deviation * (value - means[cell]);
                    }
                }
                _ => unreachable!("a map has one to three lists"),
            }
        }
        Ok(())
    }

    /// Gives `write` each map's place and its values, which are NaN where no member counts.
    pub fn finish(
        &self,
        totals: &Totals,
        mut write: impl FnMut(usize, Vec<f64>) -> Result,
    ) -> Result {
        let ratios = |above: &[f64], below: &[f64]| -> Vec<_> {
            above.iter().zip(below).map(|(a, b)| a / b).collect()
        };
        for (index, map) in self.maps.iter().enumerate() {
            let values = match (map.statistic, &totals.sums[self.lists[index].clone()]) {
                (Statistic::Percentile(_), _) => {
                    let Some(store) = &self.stores[index] else { continue };
                    let levels = self.maps.iter().enumerate().filter_map(|(other, map)| match map
                        .statistic
                    {
                        Statistic::Percentile(level) if self.store_of(other) == Some(index) => {
                            Some((other, level))
                        }
                        _ => None,
                    });
                    let (places, levels): (Vec<_>, Vec<_>) = levels.unzip();
                    let mut maps =
                        places.into_iter().zip(store.percentiles(&levels, self.is_weighted)?);
                    maps.try_for_each(|(place, values)| write(place, values))?;
                    continue;
                }
                (Statistic::Min | Statistic::Max, lists) => lists[0].clone(),
                (_, [sums]) => {
                    sums.iter().zip(&totals.counts).map(|(sum, &n)| sum / f64::from(n)).collect()
                }
                (_, [sums, weights]) => ratios(sums, weights),
                (_, lists) => ratios(&lists[0], &lists[1]).into_iter().map(f64::sqrt).collect(),
            };
            write(index, values)?;
        }
        Ok(())
    }

    /// What each of a map's lists starts from. Users' study folders have one list for a plain mean.
    fn starts(&self, map: &MapRequest) -> &'static [f64] {
        match map.statistic {
            Statistic::Mean if self.is_weighted || map.measure.filter.is_some() => &[0.0; 2],
            Statistic::Mean | Statistic::Percentile(_) => &[0.0],
            Statistic::Min | Statistic::Max => &[f64::NAN],
            Statistic::StandardDeviation => &[0.0; 3],
        }
    }

    /// The first map that wants percentiles of the same measure, if this one wants any.
    fn store_of(&self, index: usize) -> Option<usize> {
        let is_percentile = |map: &MapRequest| matches!(map.statistic, Statistic::Percentile(_));
        let own = Some(&self.maps[index]).filter(|map| is_percentile(map))?;
        self.maps.iter().position(|other| is_percentile(other) && other.measure == own.measure)
    }
}
