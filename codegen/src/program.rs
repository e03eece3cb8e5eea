//! What the engine needs to know to run a model's compiled routines.

use std::collections::BTreeSet;

use carpet_lang::ir::{self, ExprKind, Model, Neighbour, Routine, Stmt, VariableId};
use carpet_lang::{Bits, FieldId, Fields, Ty, World};
use serde::{Deserialize, Serialize};

use crate::graph::{Hoisted, Kind, Rule};
use crate::passes::Watch;

/// The work before a box should be a small part of that for the box.
const WAVE_WITH_TEMPORARIES: usize = 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// Whether this is `init`, not the processes.
    pub is_init: bool,
    /// The kernels in Rust, or in C for a GPU.
    pub source: String,
    /// For each field, the mask's too. Either all are bits or none is.
    pub storage: Vec<Stored>,
    pub vector_cells: usize,
    pub kernels: Vec<Kernel>,
    /// Whether the `single` kernels say which vectors they woke.
    pub tracks: bool,
    /// Whether any kernel needs to know where it is.
    pub reads_position: bool,
    pub(crate) tables: Vec<Table>,
}

/// The form of a field in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stored {
    /// One plane of this type.
    Plain(Ty),
    /// A plane for each binary digit, with 64 cells in a word.
    Digits { count: u32, is_signed: bool },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kernel {
    pub stencil: Stencil,
    /// Computes the vectors that it is told to, a slice at a time.
    pub single: Option<Variant>,
    /// Computes every vector, in groups of `slices` slices.
    pub dense: Option<Variant>,
    pub watch: Watch,
    /// Whether cells can fault or print.
    pub can_trap: bool,
    /// Roughly the instructions for one vector.
    pub cost: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    pub symbol: String,
    pub slices: usize,
    /// If so, each call starts with work for the slices before its box.
    pub has_temporaries: bool,
    pub has_usual_case: bool,
    pub uniforms: Hoisted,
    /// What it leaves in [`crate::abi::Call::extremes`].
    pub extremes: Vec<Extreme>,
    /// Roughly the instructions for one vector of one slice.
    pub cost: usize,
}

/// The least or the greatest of the floats that a kernel writes to a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extreme {
    pub field: FieldId,
    pub is_greatest: bool,
}

/// What a routine touches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stencil {
    /// In cells along a row, in rows, and in slices.
    pub reach: [usize; 3],
    pub reads: BTreeSet<FieldId>,
    /// The fields that it reads in other cells.
    pub reads_around: BTreeSet<FieldId>,
    /// A kernel writes these fields in every cell, changed or not.
    pub writes: BTreeSet<FieldId>,
}

/// An array that kernels index at run time, padded to a power of two.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Table {
    pub variable: VariableId,
    pub ty: Ty,
    pub offset: usize,
    pub length: usize,
}

impl Program {
    /// The furthest that any one kernel reads along each axis.
    pub fn reach(&self) -> [usize; 3] {
        [0, 1, 2]
            .map(|axis| self.kernels.iter().map(|it| it.stencil.reach[axis]).max().unwrap_or(0))
    }

    /// How many of the first `kernels` move the field.
    pub fn moves(&self, field: FieldId, kernels: usize) -> usize {
        self.kernels[..kernels].iter().filter(|kernel| kernel.stencil.moves(field)).count()
    }

    /// How far one step reaches along each axis.
    pub fn step_reach(&self) -> [usize; 3] {
        Stencil::joint_reach(self.kernels.iter().map(|kernel| &kernel.stencil))
    }

    pub fn writes(&self, field: FieldId) -> bool {
        self.kernels.iter().any(|kernel| kernel.stencil.writes.contains(&field))
    }

    /// The slices that kernels are best given at a time, where so many would suit the cache.
    pub fn wave(&self, fitting: usize) -> usize {
        let dense = || self.kernels.iter().filter_map(|kernel| kernel.dense.as_ref());
        let least = if dense().any(|it| it.has_temporaries) { WAVE_WITH_TEMPORARIES } else { 1 };
        (fitting.max(least) / self.group()).max(1) * self.group()
    }

    /// Roughly the instructions for one vector in a step of all cells.
    pub fn dense_cost(&self) -> usize {
        self.kernels.iter().map(|it| it.dense.as_ref().map_or(it.cost, |dense| dense.cost)).sum()
    }

    /// The most slices that any kernel computes together.
    pub fn group(&self) -> usize {
        self.kernels.iter().filter_map(|it| Some(it.dense.as_ref()?.slices)).max().unwrap_or(1)
    }

    /// If not, no stage needs its old value once it has its new one, nor any beyond the edge.
    pub fn reads_around(&self, field: FieldId) -> bool {
        self.kernels.iter().any(|kernel| kernel.stencil.reads_around.contains(&field))
    }

    /// Whether any kernel reads or writes the field.
    pub fn touches(&self, field: FieldId) -> bool {
        self.writes(field)
            || self.kernels.iter().any(|kernel| kernel.stencil.reads.contains(&field))
    }

    /// Whether any table follows the parameters or steering.
    pub fn has_variable_tables(&self, model: &Model) -> bool {
        self.tables.iter().any(|it| model.variables[it.variable].storage != ir::Storage::Constant)
    }

    /// What [`crate::abi::Call::tables`] points to.
    pub fn tables(&self, model: &Model, shared: &[Bits]) -> Vec<u8> {
        let mut bytes = vec![0; self.tables.last().map_or(0, Table::end)];
        for table in &self.tables {
            let slots = bytes[table.offset..].chunks_mut(table.ty.bytes());
            for (slot, &bits) in slots.zip(model.elements(table.variable, shared)) {
                table.ty.store(table.ty.convert(model.variables[table.variable].ty, bits), slot);
            }
        }
        bytes
    }
}

impl Table {
    /// The table that holds an array as elements of `ty`. It is laid out on first use.
    pub fn find_or_add(
        tables: &mut Vec<Table>,
        model: &Model,
        variable: VariableId,
        ty: Ty,
    ) -> Table {
        let found = tables.iter().find(|table| (table.variable, table.ty) == (variable, ty));
        found.copied().unwrap_or_else(|| {
            let length = model.variables[variable].length.next_power_of_two();
            *tables.push_mut(Table {
                variable,
                ty,
                offset: tables.last().map_or(0, Table::end),
                length,
            })
        })
    }

    /// Kernels may read two whole registers of a short table.
    pub fn end(&self) -> usize {
        self.offset + (self.length * self.ty.bytes()).max(128)
    }
}

impl Stored {
    #[inline]
    pub fn planes(self) -> usize {
        match self {
            Stored::Plain(_) => 1,
            Stored::Digits { count, .. } => count as usize,
        }
    }

    /// The bits that one cell takes in each plane.
    #[inline]
    pub fn cell_bits(self) -> usize {
        match self {
            Stored::Plain(ty) => ty.width() as usize,
            Stored::Digits { .. } => 1,
        }
    }
}

impl Stencil {
    /// How far routines reach along each axis when they run one after another.
    pub fn joint_reach<'a>(stencils: impl IntoIterator<Item = &'a Stencil>) -> [usize; 3] {
        stencils
            .into_iter()
            .fold([0; 3], |sum, it| [0, 1, 2].map(|axis| sum[axis] + it.reach[axis]))
    }

    pub fn of_routine(model: &Model, world: &World, routine: &Routine) -> Stencil {
        let mut stencil = Stencil::default();
        if world.masked {
            stencil.reads.insert(model.mask_field());
        }
        ir::walk(&routine.body, &mut |statement| {
            if let Stmt::Update(update) = statement {
                stencil.writes.extend(model.substates[update.substate].fields);
            }
        });
        stencil.reads.extend(&stencil.writes);
        ir::walk_expressions(&routine.body, &mut |expr| {
            let (ExprKind::Cell { neighbour, .. } | ExprKind::InDomain(neighbour)) = &expr.kind
            else {
                return;
            };
            if let ExprKind::Cell { substate, .. } = expr.kind {
                stencil.reads.extend(model.substates[substate].fields);
            }
            let offsets = match neighbour {
                Neighbour::At(offset) => std::slice::from_ref(offset),
                Neighbour::Listed { neighbourhood, .. } => {
                    &model.neighbourhoods[*neighbourhood].offsets
                }
            };
            for offset in offsets {
                stencil
                    .reach_to(model.tile_axes().map(|axis| offset[axis].unsigned_abs() as usize));
            }
        });
        // The interpreter must find its input as it was, even after a kernel has run.
        Stencil { reads_around: stencil.reads.clone(), ..stencil }
    }

    /// Of a rule whose planes are still fields.
    pub(crate) fn of_rule(rule: &Rule) -> Stencil {
        let writes = rule.stores.iter().map(|store| store.plane.field()).collect();
        let mut stencil = Stencil { writes, ..Stencil::default() };
        for id in rule.live() {
            let node = &rule.graph[id];
            match node.kind {
                Kind::Load { plane, offset } => {
                    stencil.reads.insert(plane.field());
                    if offset != [0; 3] {
                        stencil.reads_around.insert(plane.field());
                    }
                    stencil.reach_to(offset.map(|distance| distance.unsigned_abs() as usize));
                }
                Kind::Gather { first, count } => {
                    let fields = Fields { first: first.field(), count };
                    stencil.reads.extend(fields);
                    stencil.reads_around.extend(fields);
                    stencil.reach_to(
                        [1, 2, 3]
                            .map(|at| rule.graph[node.operands[at]].range.magnitude() as usize),
                    );
                }
                _ => {}
            }
        }
        stencil
    }

    /// Whether the routine needs a field's old values after it has written new ones.
    pub fn moves(&self, field: FieldId) -> bool {
        self.writes.contains(&field) && self.reads_around.contains(&field)
    }

    pub(crate) fn reach_to(&mut self, distances: [usize; 3]) {
        self.reach = [0, 1, 2].map(|axis| self.reach[axis].max(distances[axis]));
    }
}
