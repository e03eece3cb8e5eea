//! The reference back end: it runs the checked program for one cell, with no optimisation.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::diagnostic::counted;
use crate::ir::action::{Reduction, Stream};
use crate::ir::{
    self, Bits, Boundary, Expr, ExprKind, FieldId, Label, Model, Neighbour, Offset, Op, Question,
    Stmt, Storage, World,
};
use crate::limits::LOOP_TURNS;
use crate::source::Span;

/// What a routine can reach beyond its variables. A cell sees the grid as the process began,
/// with the boundary applied; steering has no cell, and asks about regions instead.
pub trait Context {
    fn coordinates(&self) -> [i32; 3] {
        [0; 3]
    }

    fn read(&self, _field: FieldId, _offset: Offset) -> Bits {
        0
    }

    fn update(&mut self, _field: FieldId, _value: Bits) {}

    /// Carries out or notes one of [`Model::actions`]. `None` ends the routine.
    fn act(&mut self, _action: usize, _values: Vec<Bits>) -> Option<()> {
        None
    }

    /// `None` ends the routine.
    fn reduce(&mut self, _reduction: Reduction) -> Option<Bits> {
        None
    }

    /// The results of one of [`Model::cell_reductions`] at this step, with the variables as they now
    /// stand. `None` ends the routine.
    fn reduce_cells(
        &mut self,
        _reduction: usize,
        _step: i32,
        _values: &[Bits],
    ) -> Option<Vec<Bits>> {
        None
    }

    fn is_open(&self, _stream: Stream) -> bool {
        true
    }

    /// What `NextTime` is, with the variables as they now stand. `None` ends the routine.
    fn next_time(&mut self, _values: &[Bits]) -> Option<f64> {
        None
    }
}

/// The context of code that is only arithmetic.
pub struct Nowhere;

impl Context for Nowhere {}

/// Why a model stopped the run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub span: Span,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Exit,
    DivisionByZero,
    Assertion,
    Index { index: i128, length: usize },
    EndlessLoop,
    Label { label: i64, count: usize },
    Unsettled { cells: u64, repetitions: u32 },
}

pub struct Interpreter<'a> {
    model: &'a Model,
    world: &'a World,
    pub step: i32,
    memory: Vec<Bits>,
    scratch: Vec<&'a ir::Variable>,
}

enum Exit {
    Leave(Label),
    Ended,
    Fault(Fault),
}

impl<'a> Interpreter<'a> {
    /// `shared` holds the current values of [`Model::initial_values`].
    pub fn new(model: &'a Model, world: &'a World, shared: &[Bits], step: i32) -> Self {
        let stored = model.variables.iter().filter(|each| each.storage != Storage::Constant);
        let mut memory = shared.to_vec();
        memory.resize(stored.clone().next_back().map_or(0, |last| last.slots().end), 0);
        let scratch = stored.filter(|each| each.storage == Storage::Scratch).collect();
        Interpreter { model, world, step, memory, scratch }
    }

    /// Gives one cell its turn.
    pub fn run(&mut self, body: &[Stmt], cell: &mut impl Context) -> Result<(), Fault> {
        if self.is_outside(cell, [0; 3]) {
            return Ok(());
        }
        for variable in &self.scratch {
            self.memory[variable.slots()].copy_from_slice(&variable.initial);
        }
        self.steer(body, cell)
    }

    /// Runs `body` on the variables as they stand, and leaves them in [`Self::values_mut`].
    pub fn steer(&mut self, body: &[Stmt], context: &mut impl Context) -> Result<(), Fault> {
        match self.execute(body, context) {
            Err(Exit::Fault(fault)) => Err(fault),
            _ => Ok(()),
        }
    }

    /// The values of all variables, by slot.
    pub fn values_mut(&mut self) -> &mut [Bits] {
        &mut self.memory
    }

    fn execute(&mut self, body: &[Stmt], cell: &mut impl Context) -> Result<(), Exit> {
        for statement in body {
            match statement {
                Stmt::Assign(place, value) => {
                    let index = self.value(&place.index, cell) as usize;
                    let slot = self.model.variables[place.variable].slot + index;
                    self.memory[slot] = self.value(value, cell);
                }
                Stmt::Update(update) => {
                    if !(update.yields_to_file && self.world.loaded[update.substate]) {
                        let field = self.field(update.substate, &update.element, cell);
                        cell.update(field, self.value(&update.value, cell));
                    }
                }
                Stmt::Act(action, values) => {
                    let values = values.iter().map(|value| self.value(value, cell)).collect();
                    cell.act(*action, values).ok_or(Exit::Ended)?;
                }
                Stmt::Ask(variable, question) => {
                    self.ask(question, &self.model.variables[*variable], cell)
                        .ok_or(Exit::Ended)?;
                }
                Stmt::Require(condition, fault) => {
                    if self.value(condition, cell) == 0 {
                        let cause = self.cause(fault, cell);
                        return Err(Exit::Fault(Fault { span: condition.span, cause }));
                    }
                }
                Stmt::If(condition, then, otherwise) => {
                    let taken = if self.value(condition, cell) != 0 { then } else { otherwise };
                    self.execute(taken, cell)?;
                }
                Stmt::Block { label, locals, body } => {
                    for &local in locals {
                        self.memory[self.model.variables[local].slots()].fill(0);
                    }
                    match self.execute(body, cell) {
                        Err(Exit::Leave(target)) if target == *label => {}
                        outcome => outcome?,
                    }
                }
                Stmt::Loop(span, body) => {
                    (0..LOOP_TURNS).try_for_each(|_| self.execute(body, cell))?;
                    return Err(Exit::Fault(Fault { span: *span, cause: Cause::EndlessLoop }));
                }
                Stmt::Leave(label) => return Err(Exit::Leave(*label)),
            }
        }
        Ok(())
    }

    pub fn value(&self, expr: &Expr, cell: &impl Context) -> Bits {
        match &expr.kind {
            ExprKind::Constant(bits) => *bits,
            ExprKind::Read(place) => {
                let index = self.value(&place.index, cell) as usize;
                let variable = &self.model.variables[place.variable];
                match variable.storage {
                    Storage::Constant => variable.initial[index],
                    _ => self.memory[variable.slot + index],
                }
            }
            ExprKind::Cell { neighbour, substate, element } => {
                let offset = self.offset(neighbour, cell);
                let mirrored = self.world.mirrors_outside() && self.is_outside(cell, offset);
                let field = self.field(*substate, element, cell);
                cell.read(field, if mirrored { [0; 3] } else { offset })
            }
            ExprKind::InDomain(neighbour) => {
                let offset = self.offset(neighbour, cell);
                let on_grid = (0..3).all(|axis| {
                    let coordinate = i64::from(cell.coordinates()[axis]) + i64::from(offset[axis]);
                    self.world.boundary[axis] == Boundary::Torus
                        || (1..=self.world.size[axis] as i64).contains(&coordinate)
                });
                (on_grid && !self.is_outside(cell, offset)).into()
            }
            ExprKind::Loaded(substate) => self.world.loaded[*substate].into(),
            ExprKind::Input(input) => self.world.input(*input, self.step, cell.coordinates()),
            ExprKind::Apply(Op::Select, operands) => {
                let taken = if self.value(&operands[0], cell) != 0 { 1 } else { 2 };
                self.value(&operands[taken], cell)
            }
            ExprKind::Apply(op, operands) => {
                let mut values = [0; 3];
                for (value, operand) in values.iter_mut().zip(operands) {
                    *value = self.value(operand, cell);
                }
                op.apply(expr.ty, operands[0].ty, values)
            }
        }
    }

    fn ask(
        &mut self,
        question: &Question,
        to: &ir::Variable,
        cell: &mut impl Context,
    ) -> Option<()> {
        self.memory[to.slot] = match *question {
            Question::Reduce { reducer, region, substate, ref element } => {
                let field = self.field(substate, element, cell);
                cell.reduce(Reduction { reducer, region, field })?
            }
            Question::ReduceCells { reduction, ref first } => {
                let ir::CellReduction { reducer, value, .. } =
                    &self.model.cell_reductions[reduction];
                let results = cell.reduce_cells(reduction, self.step, &self.memory)?;
                let first = to.slot + self.value(first, cell) as usize;
                for (slot, result) in self.memory[first..].iter_mut().zip(results) {
                    *slot = to.ty.convert(reducer.ty(value.ty), result);
                }
                return Some(());
            }
            Question::IsOpen(stream) => cell.is_open(stream).into(),
            Question::NextTime => cell.next_time(&self.memory)?.to_bits(),
        };
        Some(())
    }

    fn cause(&self, fault: &ir::Fault, cell: &impl Context) -> Cause {
        match fault {
            ir::Fault::DivisionByZero => Cause::DivisionByZero,
            ir::Fault::Exit => Cause::Exit,
            ir::Fault::Assertion => Cause::Assertion,
            ir::Fault::Index { index, length } => Cause::Index {
                index: index.ty.to_integer(self.value(index, cell)),
                length: *length,
            },
        }
    }

    fn field(&self, substate: usize, element: &Expr, cell: &impl Context) -> FieldId {
        self.model.substates[substate].fields.element(self.value(element, cell) as usize)
    }

    fn offset(&self, neighbour: &Neighbour, cell: &impl Context) -> Offset {
        match neighbour {
            Neighbour::At(offset) => *offset,
            Neighbour::Listed { neighbourhood, index } => {
                self.model.neighbourhoods[*neighbourhood].offsets[self.value(index, cell) as usize]
            }
        }
    }

    fn is_outside(&self, cell: &impl Context, offset: Offset) -> bool {
        self.world.masked && cell.read(self.model.mask_field(), offset) != 0
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Cause::DivisionByZero => write!(f, "integer division by zero"),
            Cause::Exit => write!(f, "the model called `exit`"),
            Cause::Assertion => write!(f, "assertion failed"),
            Cause::Index { index, length } => {
                write!(f, "index {index} is out of range (0 to {})", length - 1)
            }
            Cause::EndlessLoop => write!(f, "the loop is still running after {LOOP_TURNS} turns"),
            Cause::Label { label, count } => {
                write!(f, "label {label} is beyond the array of results (0 to {})", count - 1)
            }
            Cause::Unsettled { cells, repetitions } => {
                let cells = counted(*cells as usize, "cell");
                write!(
                    f,
                    "{cells} still changed in repetition {repetitions}, the limit that `until stable (N)` sets,"
                )
            }
        }
    }
}
