//! Reads, writes and reduces cells, whichever nodes have them.

use std::ops::Range;

use camelot_engine::geometry::Stride;
use camelot_engine::reduce::Partial;
use camelot_engine::{Bins, Distribution};
use carpet_lang::action::{Reducer, Reduction};
use carpet_lang::{Bits, FieldId, Ty};
use serde_bytes::ByteBuf;

use super::Coordinator;
use crate::error::{Error, Result, refuse};
use crate::protocol::{Reply, Work};

impl Coordinator {
    pub fn read(&mut self, field: FieldId, cells: Range<usize>) -> Result<Vec<u8>> {
        self.ask(self.owners(cells.clone()), Work::Read { field, cells }).map(ByteBuf::into_vec)
    }

    pub fn read_into(&mut self, field: FieldId, first: usize, values: &mut [u8]) -> Result<()> {
        let bytes = self.model.field_type(field).bytes();
        for (rank, own) in self.partition.owners(&self.grid, first..first + values.len() / bytes) {
            let values = &mut values[(own.start - first) * bytes..(own.end - first) * bytes];
            match self.cluster.at_hand(rank) {
                Some(worker) => worker.read_into(field, own.start, values),
                None => values.copy_from_slice(&self.read(field, own)?),
            }
        }
        Ok(())
    }

    pub fn write(&mut self, field: FieldId, first: usize, values: &[u8]) -> Result<()> {
        self.make_room_for(field, values)?;
        let (bytes, is_running) = (self.model.field_type(field).bytes(), self.installed.is_some());
        for (rank, own) in self.partition.owners(&self.grid, first..first + values.len() / bytes) {
            let (first, values) =
                (own.start, &values[(own.start - first) * bytes..(own.end - first) * bytes]);
            match self.cluster.at_hand(rank) {
                Some(worker) => worker.write(field, first, values, is_running),
                None => self.tell(
                    vec![rank],
                    Work::Write { field, first, values: values.into(), is_running },
                )?,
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
        self.ask_viewed(axes, |axes| Work::View { field, axes }).map(ByteBuf::into_vec)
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
