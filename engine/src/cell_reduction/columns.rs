//! Works out the expressions of a reduction for a run of cells.
//!
//! Plain arithmetic goes an operation at a time over the whole run, which is many times as fast as
//! the interpreter. Whatever has statements or looks up a table is left to that.

use std::ops::Range;

use carpet_lang::interpret::{Context, Fault, Interpreter, Nowhere};
use carpet_lang::ir::{CellReduction, Expr, ExprKind, Input, Model, Offset, Stmt};
use carpet_lang::{Bits, FieldId, Op, Ty, World};
use multiversion::multiversion;

use crate::executor::Executor;
use crate::geometry::{Area, volume};

/// Cells of one row.
pub struct Run {
    /// Where the first lies, along the axes of a tile.
    pub at: [isize; 3],
    /// Their places among the cells that have been read.
    pub cells: Range<usize>,
}

pub struct Columns<'a> {
    model: &'a Model,
    world: &'a World,
    pub reduction: &'a CellReduction,
    interpreter: Interpreter<'a>,
    /// For each field and the mask, the cells that have been read, if it is needed.
    fields: Vec<Vec<u8>>,
    /// The value, the label, and then the operands that are being worked on.
    stack: Vec<Vec<Bits>>,
}

struct Cell<'a> {
    model: &'a Model,
    fields: &'a [Vec<u8>],
    place: usize,
    coordinates: [i32; 3],
}

impl Context for Cell<'_> {
    fn coordinates(&self) -> [i32; 3] {
        self.coordinates
    }

    fn read(&self, field: FieldId, _: Offset) -> Bits {
        let ty = self.model.field_type(field);
        ty.load(&self.fields[field][self.place * ty.bytes()..])
    }
}

impl<'a> Columns<'a> {
    pub fn new(
        (model, world): (&'a Model, &'a World),
        reduction: &'a CellReduction,
        interpreter: Interpreter<'a>,
    ) -> Columns<'a> {
        let (fields, stack) =
            (vec![Vec::new(); model.fields_with_mask().count], vec![Vec::new(); 2]);
        Columns { model, world, reduction, interpreter, fields, stack }
    }

    pub fn read(&mut self, executor: &dyn Executor, area: &Area) {
        let model = self.model;
        let needed = self.reduction.substates.iter().flat_map(|&it| model.substates[it].fields);
        for field in needed.chain(self.world.masked.then(|| model.mask_field())) {
            self.fields[field].resize(volume(area) * model.field_type(field).bytes(), 0);
            executor.read(field, area, &mut self.fields[field]);
        }
    }

    /// A flag for each cell, if the grid has a domain.
    pub fn outside(&self, run: &Run) -> Option<&[u8]> {
        self.world.masked.then(|| &self.fields[self.model.mask_field()][run.cells.clone()])
    }

    /// The values and the labels of the last run.
    pub fn results(&self) -> [&[Bits]; 2] {
        [&self.stack[0], &self.stack[1]]
    }

    /// A fault comes with its cell's place in the run.
    pub fn evaluate(&mut self, run: &Run) -> Result<(), (usize, Fault)> {
        let CellReduction { body, value, labels, .. } = self.reduction;
        let wanted = || [value].into_iter().chain(labels.as_ref().map(|it| &it.0)).enumerate();
        let has_no_statement = matches!(&body[..], [Stmt::Block { body, .. }] if body.is_empty());
        if has_no_statement && wanted().all(|(depth, expr)| self.column(expr, run, depth).is_some())
        {
            return Ok(());
        }
        self.stack[..2].iter_mut().for_each(|column| column.resize(run.cells.len(), 0));
        for (index, place) in run.cells.clone().enumerate() {
            let coordinates = self.coordinates(run, index);
            let mut cell = Cell { model: self.model, fields: &self.fields, place, coordinates };
            if self.outside(run).is_none_or(|flags| flags[index] == 0) {
                self.interpreter.run(body, &mut cell).map_err(|fault| (index, fault))?;
                for (depth, expr) in wanted() {
                    self.stack[depth][index] = self.interpreter.value(expr, &cell);
                }
            }
        }
        Ok(())
    }

    fn coordinates(&self, Run { at: [x, row, slice], .. }: &Run, index: usize) -> [i32; 3] {
        self.model.tile_axes().map(|axis| [x + index as isize, *row, *slice][axis] as i32 + 1)
    }

    /// Leaves its values at this depth of the stack, unless it is no plain arithmetic.
    fn column(&mut self, expr: &Expr, run: &Run, depth: usize) -> Option<()> {
        if self.stack.len() < depth + 3 {
            self.stack.resize(depth + 3, Vec::new());
        }
        self.stack[depth..depth + 3].iter_mut().for_each(|it| it.resize(run.cells.len(), 0));
        let same = match &expr.kind {
            ExprKind::Apply(op, operands) => {
                for (place, operand) in operands.iter().enumerate() {
                    self.column(operand, run, depth + place)?;
                }
                let [a, b, c, ..] = &mut self.stack[depth..] else { unreachable!("there is room") };
                apply(*op, [expr.ty, operands[0].ty], a, b, c);
                return Some(());
            }
            ExprKind::Cell { substate, element, .. } => {
                let field =
                    self.model.substates[*substate].fields.element(element.bits()? as usize);
                let bytes = &self.fields[field][run.cells.start * expr.ty.bytes()..];
                load(expr.ty, bytes, &mut self.stack[depth]);
                return Some(());
            }
            ExprKind::Input(Input::Coordinate(0)) => {
                self.stack[depth]
                    .iter_mut()
                    .zip(run.at[0] as Bits + 1..)
                    .for_each(|(to, x)| *to = x);
                return Some(());
            }
            ExprKind::Input(Input::Coordinate(axis)) => self.coordinates(run, 0)[*axis] as Bits,
            ExprKind::Read(place) => {
                place.index.bits().map(|_| self.interpreter.value(expr, &Nowhere))?
            }
            ExprKind::InDomain(_) => return None,
            _ => self.interpreter.value(expr, &Nowhere),
        };
        self.stack[depth].fill(same);
        Some(())
    }
}

/// Runs `$work` with `$name` as a constant if it is one of these, so that its loop has no choice to make.
macro_rules! specialised {
    ($name:ident in [$($case:path),+] => $work:expr) => {
        match $name {
            $($case => { let $name = $case; $work })+
            _ => $work,
        }
    };
}

#[multiversion(targets("x86_64+avx2"))]
fn load(ty: Ty, bytes: &[u8], values: &mut [Bits]) {
    specialised!(ty in [Ty::F32, Ty::F64, Ty::I32, Ty::I16, Ty::I8, Ty::U8] => {
        for (value, bytes) in values.iter_mut().zip(bytes.chunks_exact(ty.bytes())) {
            *value = ty.load(bytes);
        }
    })
}

/// The results take the place of the first operands.
#[multiversion(targets("x86_64+avx2"))]
fn apply(op: Op, [ty, from]: [Ty; 2], a: &mut [Bits], b: &[Bits], c: &[Bits]) {
    let operands = a.iter_mut().zip(b).zip(c);
    match op {
        Op::Convert => specialised!(from in [Ty::F32, Ty::F64, Ty::I32, Ty::Bool] => {
            specialised!(ty in [Ty::F32, Ty::F64, Ty::I32, Ty::I64] => {
                for ((a, _), _) in operands {
                    *a = ty.convert(from, *a);
                }
            })
        }),
        _ => specialised!(from in [Ty::F32, Ty::F64] => {
            specialised!(op in [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Lt, Op::Le, Op::Abs, Op::Sqrt] => {
                for ((a, b), c) in operands {
                    *a = op.apply(ty, from, [*a, *b, *c]);
                }
            })
        }),
    }
}
