//! A substate, or one element of an array, as the user names it.

use std::borrow::Cow;
use std::ops::Range;

use camelot_rasters::Kind;
use carpet_lang::diagnostic::did_you_mean;
use carpet_lang::ir::Model;
use carpet_lang::{Bits, FieldId, Fields, Ty};

use super::{bands, numbers};
use crate::error::{Result, refuse};
use crate::names::elements;
use crate::simulation::Simulation;

const KINDS: [(Ty, Kind); 10] = [
    (Ty::I8, Kind::I8),
    (Ty::U8, Kind::U8),
    (Ty::I16, Kind::I16),
    (Ty::U16, Kind::U16),
    (Ty::I32, Kind::I32),
    (Ty::U32, Kind::U32),
    (Ty::I64, Kind::I64),
    (Ty::U64, Kind::U64),
    (Ty::F32, Kind::F32),
    (Ty::F64, Kind::F64),
];

#[derive(Clone, Debug)]
pub struct Layer {
    pub name: String,
    pub substate: usize,
    pub fields: Fields,
    pub ty: Ty,
    /// Whether its files have a last axis for the elements.
    pub is_array: bool,
}

impl Layer {
    pub fn find(model: &Model, written: &str) -> Result<Layer> {
        let name = written.split('[').next().unwrap_or_default().trim();
        let Some(substate) = model.substate(name) else {
            let names: Vec<_> = model.own_substates().map(|each| &*each.name).collect();
            let listed = format!("it has {}", names.join(", "));
            return refuse(format!(
                "the model has no substate `{name}`; {}",
                did_you_mean(name, names).unwrap_or(listed)
            ));
        };
        let whole = &model.substates[substate];
        let indices = elements(written, whole.fields.indices())?;
        let fields = Fields { first: FieldId::new(indices.start), count: indices.len() };
        let is_array = whole.is_array && !written.contains('[');
        Ok(Layer { name: written.into(), substate, fields, ty: whole.ty, is_array })
    }

    /// As [`Self::find`], where there must be one number for each cell.
    pub fn single(model: &Model, written: &str) -> Result<Layer> {
        let layer = Layer::find(model, written)?;
        match layer.fields.count {
            1 => Ok(layer),
            _ => refuse(format!("`{written}` is an array; name one element, as in `{written}[0]`")),
        }
    }

    /// Every number of a cell, each as a layer of its own.
    pub fn all(model: &Model) -> Vec<Layer> {
        let names = model.own_substates().flat_map(|substate| {
            (0..substate.fields.count).map(|element| match substate.is_array {
                true => format!("{}[{element}]", substate.name),
                false => substate.name.clone(),
            })
        });
        names.flat_map(|name| Layer::find(model, &name)).collect()
    }

    /// Of its first element, with NaN outside the domain.
    pub fn numbers(&self, simulation: &mut Simulation, cells: Range<usize>) -> Result<Vec<f64>> {
        let values = simulation.read(self.fields.first, cells.clone())?;
        Ok(numbers(self.ty, &values, &outside(simulation, cells)?))
    }

    /// Sets cells from `first` on, apart from those outside the domain. All elements get the value.
    /// Gives the number of cells that it has set.
    pub fn write(
        &self,
        simulation: &mut Simulation,
        first: usize,
        values: impl ExactSizeIterator<Item = Bits>,
    ) -> Result<usize> {
        let mut bytes = vec![0; values.len() * self.ty.bytes()];
        bytes
            .chunks_mut(self.ty.bytes())
            .zip(values)
            .for_each(|(slot, value)| self.ty.store(value, slot));
        self.write_bytes(simulation, first, &bytes)
    }

    /// As [`Self::write`], from values of its own type.
    pub fn write_bytes(
        &self,
        simulation: &mut Simulation,
        first: usize,
        values: &[u8],
    ) -> Result<usize> {
        let (width, mut count) = (self.ty.bytes(), values.len() / self.ty.bytes());
        let outside = outside(simulation, first..first + count)?;
        let mut kept = Cow::from(values);
        if outside.contains(&1) {
            for (slot, _) in kept.to_mut().chunks_mut(width).zip(outside).filter(|it| it.1 == 1) {
                slot.fill(0);
                count -= 1;
            }
        }
        self.fields.iter().try_for_each(|field| simulation.write(field, first, &kept))?;
        Ok(count)
    }

    pub fn kind(&self) -> Kind {
        KINDS.iter().find(|pair| pair.0 == self.ty).map_or(Kind::U8, |pair| pair.1)
    }

    /// How many of its numbers are NaN or infinite, within the domain.
    pub fn count_not_finite(&self, simulation: &mut Simulation) -> Result<usize> {
        let mut count = 0;
        for field in self.fields {
            for cells in bands(simulation.cell_count(), self.ty.bytes()) {
                let values = numbers(self.ty, &simulation.read(field, cells)?, &[]);
                count += values.iter().filter(|value| !value.is_finite()).count();
            }
        }
        Ok(count)
    }

    pub(super) fn cell_bytes(&self) -> usize {
        self.fields.count * self.ty.bytes()
    }
}

/// The type that holds a file's values as they are.
pub fn type_of(kind: Kind) -> Ty {
    KINDS.iter().find(|pair| pair.1 == kind).expect("every kind is listed").0
}

/// A flag for each cell that lies outside the domain; none if no cell of the grid does.
pub fn outside(simulation: &mut Simulation, cells: Range<usize>) -> Result<Vec<u8>> {
    match simulation.world().masked {
        true => simulation.read(simulation.model().mask_field(), cells),
        false => Ok(Vec::new()),
    }
}
