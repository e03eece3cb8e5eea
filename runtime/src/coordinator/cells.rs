//! Reads, writes and reduces cells, whichever nodes have them.

use std::ops::Range;

use camelot_engine::geometry::{Stride, runs_within, strides_within};
use camelot_engine::reduce::Partial;
use camelot_engine::{Bins, CellQuery, CellResults, Distribution};
use carpet_lang::action::{Reducer, Reduction};
use carpet_lang::{Bits, FieldId, Ty};
use serde_bytes::ByteBuf;

use super::Coordinator;
use crate::error::{Error, NodeFailure, Result, refuse};
use crate::protocol::{Reply, Work};

impl Coordinator {
    pub fn read(&mut self, field: FieldId, cells: Range<usize>) -> Result<Vec<u8>> {
        let ranks = self.owners(cells.clone());
        let runs =
            ranks.iter().flat_map(|&it| self.grid.runs(self.partition.area(it), cells.clone()));
        let runs = runs.map(|run| run.start - cells.start..run.end - cells.start).collect();
        let values: ByteBuf = self.ask(ranks, Work::Read { field, cells })?;
        Ok(in_plain_order(values.into_vec(), runs))
    }

    pub fn read_into(&mut self, field: FieldId, first: usize, values: &mut [u8]) -> Result<()> {
        let bytes = self.model.field_type(field).bytes();
        let cells = first..first + values.len() / bytes;
        for rank in self.owners(cells.clone()) {
            let runs = self.grid.runs(self.partition.area(rank), cells.clone());
            let place = |run: &Range<usize>| (run.start - first) * bytes..(run.end - first) * bytes;
            if let Some(worker) = self.cluster.at_hand(rank) {
                runs.iter()
                    .for_each(|run| worker.read_into(field, run.start, &mut values[place(run)]));
            } else {
                let own: ByteBuf =
                    self.ask(vec![rank], Work::Read { field, cells: cells.clone() })?;
                scatter(&own, runs.iter().map(place), values);
            }
        }
        Ok(())
    }

    pub fn write(&mut self, field: FieldId, first: usize, values: &[u8]) -> Result<()> {
        self.make_room_for(field, values)?;
        let (bytes, is_running) = (self.model.field_type(field).bytes(), self.installed.is_some());
        let cells = first..first + values.len() / bytes;
        for rank in self.owners(cells.clone()) {
            let runs = self.grid.runs(self.partition.area(rank), cells.clone());
            let part = |run: &Range<usize>| {
                &values[(run.start - first) * bytes..(run.end - first) * bytes]
            };
            if let Some(worker) = self.cluster.at_hand(rank) {
                runs.iter().for_each(|run| worker.write(field, run.start, part(run), is_running));
            } else {
                let values = runs.iter().map(part).collect::<Vec<_>>().concat();
                self.tell(
                    vec![rank],
                    Work::Write { field, cells: cells.clone(), values, is_running },
                )?;
            }
        }
        self.is_edited = true;
        self.touch(field);
        if let Some(hasher) = &mut self.write_hasher {
            hasher.update(values);
        }
        Ok(())
    }

    /// Gives a digest of all the values that `work` writes, too.
    pub fn digesting<T>(
        &mut self,
        work: impl FnOnce(&mut Coordinator) -> Result<T>,
    ) -> Result<(T, blake3::Hash)> {
        self.write_hasher = Some(blake3::Hasher::new());
        let outcome = work(self);
        let digest = self.write_hasher.take().unwrap_or_default().finalize();
        Ok((outcome?, digest))
    }

    pub fn reduce(&mut self, reductions: &[Reduction]) -> Result<Vec<Bits>> {
        let work = Work::Reduce { reductions: reductions.to_vec(), is_masked: self.world.masked };
        let parts: Vec<Partial> = self.ask(self.workers(), work)?;
        Ok(parts.iter().map(Partial::result).collect())
    }

    pub fn reduce_cells(&mut self, query: &CellQuery) -> Result<CellResults> {
        let work = Work::ReduceCells { query: query.clone(), is_masked: self.world.masked };
        let results: Option<CellResults> = self.ask(self.workers(), work)?;
        Ok(results.ok_or(NodeFailure::WrongReply)?)
    }

    /// The results of some reducers over the whole of a field, each with its type.
    pub fn reduce_all<const N: usize>(
        &mut self,
        field: FieldId,
        reducers: [Reducer; N],
    ) -> Result<[(Ty, Bits); N]> {
        let results =
            self.reduce(&reducers.map(|reducer| Reduction { reducer, region: 0, field }))?;
        let ty = self.model.field_type(field);
        Ok(std::array::from_fn(|at| {
            (if ty == Ty::U64 { ty } else { reducers[at].ty(ty) }, results[at])
        }))
    }

    pub fn view(&mut self, field: FieldId, axes: [Stride; 3]) -> Result<Vec<u8>> {
        let values: ByteBuf = self.ask_viewed(axes, |axes| Work::View { field, axes })?;
        let axes = self.model.tile_axes().map(|axis| axes[axis]);
        // Each node's cells are a box of the view.
        let in_view = |own: [Stride; 3]| {
            [0, 1, 2].map(|axis| {
                let first = ((own[axis].first - axes[axis].first) / axes[axis].step) as isize;
                first..first + own[axis].count as isize
            })
        };
        let boxes = self.partition.boxes().into_iter();
        let runs = boxes
            .flat_map(|(_, own)| runs_within(&in_view(axes), &in_view(strides_within(&own, axes))));
        Ok(in_plain_order(values.into_vec(), runs.collect()))
    }

    pub fn distribution(
        &mut self,
        field: FieldId,
        axes: [Stride; 3],
        bins: Option<Bins>,
    ) -> Result<Distribution> {
        let is_masked = self.world.masked;
        let parts: Vec<Distribution> =
            self.ask_viewed(axes, |axes| Work::Distribution { field, axes, bins, is_masked })?;
        let mut all = Distribution::new(bins);
        parts.iter().for_each(|part| all.join(part));
        Ok(all)
    }

    /// Gives work to the nodes that have some of these cells. `work` gets the axes of a tile.
    fn ask_viewed<T: TryFrom<Reply, Error = Error>>(
        &mut self,
        axes: [Stride; 3],
        work: impl FnOnce([Stride; 3]) -> Work,
    ) -> Result<T> {
        let size = self.world.size;
        if axes.iter().zip(size).any(|(it, end)| it.step * it.count == 0 || it.last() >= end) {
            return refuse("the view reaches beyond the grid");
        }
        let index = |[x, y, z]: [usize; 3]| x + size[0] * (y + size[1] * z);
        let cells = index(axes.map(|axis| axis.first))..index(axes.map(Stride::last)) + 1;
        self.ask(self.owners(cells), work(self.model.tile_axes().map(|axis| axes[axis])))
    }
}

/// Sorts the values of runs of cells that cover all from 0 on. Those of slabs are in order already.
fn in_plain_order(values: Vec<u8>, runs: Vec<Range<usize>>) -> Vec<u8> {
    if runs.is_sorted_by_key(|run| run.start) {
        return values;
    }
    let bytes = values.len() / runs.iter().map(Range::len).sum::<usize>();
    let mut sorted = vec![0; values.len()];
    scatter(&values, runs.iter().map(|run| run.start * bytes..run.end * bytes), &mut sorted);
    sorted
}

fn scatter(mut source: &[u8], places: impl Iterator<Item = Range<usize>>, target: &mut [u8]) {
    for place in places {
        let here;
        (here, source) = source.split_at(place.len());
        target[place].copy_from_slice(here);
    }
}
