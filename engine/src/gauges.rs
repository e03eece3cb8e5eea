//! Single cells that are read after every step.

use carpet_lang::ir::Model;
use carpet_lang::{FieldId, Ty};
use serde::{Deserialize, Serialize};

use crate::geometry::Area;
use crate::storage::{Slab, get_cell};

#[derive(Clone, Copy)]
pub(crate) struct Gauge {
    /// Its place among the model's gauges.
    pub index: usize,
    pub field: FieldId,
    pub ty: Ty,
    /// Along the axes of a tile.
    pub at: [isize; 3],
}

/// For each of the model's gauges, its value after each step. Those of other nodes have none.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Readings(Vec<Vec<f64>>);

impl Gauge {
    /// The model's gauges, sorted by their slice.
    pub fn all(model: &Model) -> Vec<Gauge> {
        let gauges = model.extension.gauges.iter().enumerate().map(|(index, gauge)| {
            let substate = &model.substates[gauge.substate];
            let at = model.tile_axes().map(|axis| gauge.cell[axis] as isize);
            Gauge { index, field: substate.fields.element(gauge.element), ty: substate.ty, at }
        });
        let mut gauges: Vec<_> = gauges.collect();
        gauges.sort_by_key(|gauge| gauge.at[2]);
        gauges
    }

    pub fn is_in(&self, area: &Area) -> bool {
        (0..3).all(|axis| area[axis].contains(&self.at[axis]))
    }

    pub fn read(&self, slab: &Slab) -> f64 {
        let ([x, row, slice], field) = (self.at, &slab.fields[self.field]);
        let plane = |plane: usize| field.planes[plane].row(slab.line(row, slice));
        self.ty.to_f64(get_cell(field.stored, plane, slab.position(0, x), self.ty))
    }
}

impl Readings {
    /// The value of a gauge after the first step, the second, and so on.
    pub fn of(&self, gauge: usize) -> &[f64] {
        self.0.get(gauge).map_or(&[], |values| values)
    }

    /// Adds the gauges of other nodes.
    pub fn join(&mut self, others: Readings) {
        for (gauge, values) in others.0.into_iter().enumerate() {
            self.list(gauge).extend(values);
        }
    }

    pub(crate) fn list(&mut self, gauge: usize) -> &mut Vec<f64> {
        if self.0.len() <= gauge {
            self.0.resize(gauge + 1, Vec::new());
        }
        &mut self.0[gauge]
    }

    /// Adds the present value of each gauge among the slab's own cells.
    pub(crate) fn take(&mut self, gauges: &[Gauge], slab: &Slab) {
        for gauge in gauges.iter().filter(|gauge| gauge.is_in(&slab.own)) {
            self.list(gauge.index).push(gauge.read(slab));
        }
    }
}
