//! Reads and writes the cells of a run.

use camelot_runtime::files::{Layer, outside};
use camelot_runtime::{Bins, Distribution, Stride};
use carpet_lang::{FieldId, Ty};

use super::Run;
use crate::error::{Error, Result};

/// Cells are copied so many bytes at a time, so that the copies on their way stay in the cache.
const BAND: usize = 1 << 17;

/// A Rust type that can hold the cells of a substate: an integer of 8 to 64 bits, `f32` or `f64`.
pub trait CellValue: bytemuck::Pod {
    /// The same type in CARPET.
    const TYPE: Ty;
}

macro_rules! cell_values {
    ($($rust:ty: $carpet:ident),+) => {$(
        impl CellValue for $rust {
            const TYPE: Ty = Ty::$carpet;
        }
    )+};
}

cell_values!(i8: I8, u8: U8, i16: I16, u16: U16, i32: I32, u32: U32, i64: I64, u64: U64);
cell_values!(f32: F32, f64: F64);

impl Run {
    /// A substate such as `h` or `flow[2]`, with x fastest and NaN outside the domain.
    pub fn cells(&mut self, name: &str) -> Result<Vec<f64>> {
        let (layer, count) =
            (Layer::single(self.simulation.model(), name)?, self.simulation.cell_count());
        Ok(layer.numbers(&mut self.simulation, 0..count)?)
    }

    /// Gives a substate one value for each cell, converted as C would. Cells outside the domain
    /// are passed over. Unlike an intervention, this is not logged.
    pub fn set_cells(&mut self, name: &str, values: &[f64]) -> Result {
        self.start()?;
        let layer = self.layer_of_length(name, values.len())?;
        layer.write(&mut self.simulation, 0, values.iter().map(|&value| layer.ty.of_f64(value)))?;
        self.after_writing()
    }

    /// Copies a substate into a buffer of the substate's own type, with x fastest. Cells outside
    /// the domain are 0. Unlike [`Self::cells`], this keeps every bit of a 64-bit integer.
    pub fn copy_cells<T: CellValue>(&mut self, name: &str, buffer: &mut [T]) -> Result {
        self.layer_of_type::<T>(name, buffer.len())?;
        self.copy_bytes(name, bytemuck::cast_slice_mut(buffer))
    }

    /// As [`Self::set_cells`], from values of the substate's own type.
    pub fn write_cells<T: CellValue>(&mut self, name: &str, values: &[T]) -> Result {
        self.layer_of_type::<T>(name, values.len())?;
        self.write_bytes(name, bytemuck::cast_slice(values))
    }

    /// As [`Self::copy_cells`], for a caller that knows the type only as it runs.
    pub fn copy_bytes(&mut self, name: &str, buffer: &mut [u8]) -> Result {
        let width = Layer::single(self.model(), name)?.ty.bytes();
        let field = self.layer_of_length(name, buffer.len() / width)?.fields.first;
        for (first, band) in (0..).step_by(BAND / width).zip(buffer.chunks_mut(BAND)) {
            self.simulation.read_into(field, first, band)?;
        }
        Ok(())
    }

    /// As [`Self::write_cells`], for such a caller.
    pub fn write_bytes(&mut self, name: &str, values: &[u8]) -> Result {
        self.start()?;
        let width = Layer::single(self.model(), name)?.ty.bytes();
        let layer = self.layer_of_length(name, values.len() / width)?;
        for (first, band) in (0..).step_by(BAND / width).zip(values.chunks(BAND)) {
            layer.write_bytes(&mut self.simulation, first, band)?;
        }
        self.after_writing()
    }

    fn layer_of_length(&self, name: &str, length: usize) -> Result<Layer> {
        let (layer, count) = (Layer::single(self.model(), name)?, self.cell_count());
        if length != count {
            return Err(Error::Usage(format!("the grid has {count} cells, not {length}")));
        }
        Ok(layer)
    }

    fn layer_of_type<T: CellValue>(&self, name: &str, length: usize) -> Result<Layer> {
        let layer = self.layer_of_length(name, length)?;
        if layer.ty != T::TYPE {
            return Err(Error::Usage(format!("`{name}` holds `{}`, not `{}`", layer.ty, T::TYPE)));
        }
        Ok(layer)
    }

    fn after_writing(&mut self) -> Result {
        self.checkpoints.invalidate();
        Ok(self.simulation.refresh_regions()?)
    }
}

/// For front ends, which show or measure a part of the grid.
impl Run {
    /// A 1 for each cell outside the domain and a 0 for each inside; empty if there is no domain.
    pub fn outside_domain(&mut self) -> Result<Vec<u8>> {
        let cells = 0..self.cell_count();
        Ok(outside(&mut self.simulation, cells)?)
    }

    /// As [`Self::outside_domain`], for evenly spaced cells.
    pub fn sample_outside_domain(&mut self, axes: [Stride; 3]) -> Result<Vec<u8>> {
        match self.world().masked {
            true => self.sample(self.model().mask_field(), axes),
            false => Ok(Vec::new()),
        }
    }

    /// The bytes of a field at evenly spaced cells, which the nodes pick out.
    pub fn sample(&mut self, field: FieldId, axes: [Stride; 3]) -> Result<Vec<u8>> {
        Ok(self.simulation.view(field, axes)?)
    }

    /// The extremes and the histogram of a field at evenly spaced cells, which the nodes count.
    pub fn distribution(
        &mut self,
        field: FieldId,
        axes: [Stride; 3],
        bins: Option<Bins>,
    ) -> Result<Distribution> {
        Ok(self.simulation.distribution(field, axes, bins)?)
    }
}
