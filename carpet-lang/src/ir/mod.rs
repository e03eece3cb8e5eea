//! The checked program: typed, with names resolved and functions inlined.
//!
//! Expressions are pure and cannot fail. Whatever has an effect or can stop the run is a
//! statement, and statements stand in the order in which C's operands are evaluated.

pub mod action;
pub mod arith;
pub mod conversion;
mod extension;
mod feedback;
mod field;
mod op;
mod phases;
mod time_unit;
mod ty;
mod world;

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::action::{Action, Autonomic, Reducer, Sink, Stream};
pub use self::extension::{Extension, Gauge, InterpolationNames, is_internal};
pub use self::field::{FieldId, Fields};
pub use self::op::Op;
pub use self::phases::{Phases, UntilStable};
pub use self::time_unit::TimeUnit;
pub use self::ty::{Bits, Ty};
pub use self::world::{Squares, World};
use crate::source::{Overrides, Sources, Span};

/// The definition of every operation, as Rust for kernels to include.
pub const ARITHMETIC_SOURCE: &str = include_str!("arith.rs");

/// Along x, y and z.
pub type Offset = [i32; 3];

#[derive(Debug, Default)]
pub struct Model {
    pub sources: Sources,
    pub overrides: Overrides,
    pub dimension: usize,
    pub lattice: Lattice,
    pub substates: Vec<Substate>,
    pub neighbourhoods: Vec<Neighbourhood>,
    pub regions: Vec<Region>,
    pub boundary: Option<[Boundary; 3]>,
    /// The substate whose NODATA cells lie outside the domain.
    pub domain: Option<usize>,
    pub map_unit: MapUnit,
    /// Whether it reads `CellWidth` or `CellHeight`.
    pub uses_cell_size: bool,
    /// The parameter that counts the time, or `step`.
    pub clock: Option<(String, TimeUnit)>,
    pub reads_next_time: bool,
    /// What a run has added to the model's text.
    pub extension: Extension,
    pub variables: Vec<Variable>,
    /// The parameters that are as long as their data.
    pub open_arrays: Vec<VariableId>,
    /// Those of them that have neither an initialiser nor data.
    pub empty_arrays: Vec<VariableId>,
    pub init: Option<Routine>,
    pub processes: Vec<Routine>,
    /// There are some if a process repeats.
    pub phases: Option<Phases>,
    pub cell_reductions: Vec<CellReduction>,
    pub setup: Vec<Stmt>,
    pub steering: Vec<Stmt>,
    /// Runs like steering before `init` and before each step, to reduce what cells ask about.
    pub preamble: Vec<Stmt>,
    pub actions: Vec<(Span, Action)>,
    /// The names given to `record`.
    pub series: Vec<String>,
    pub autonomic: Autonomic,
    /// The calls of library functions that return a `float`, such as `powf`. Every expression
    /// inlined from the library has the span of its call.
    pub float_library_calls: BTreeSet<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Boundary {
    Torus,
    Fixed,
    Clamp,
}

/// Hexagons stand on a corner. The second row, the fourth and so on lie half a cell to the right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lattice {
    #[default]
    Square,
    Hexagonal,
}

/// The distance between rows of hexagons, if that between neighbours is 1.
pub const HEXAGON_ROW_SPACING: f64 = 0.866_025_403_784_438_6;

/// The unit in which a model takes the size of a map's cells to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MapUnit {
    #[default]
    #[serde(alias = "meters")]
    Metres,
    /// Whichever the map has.
    Own,
}

#[derive(Debug)]
pub struct Substate {
    pub name: String,
    pub ty: Ty,
    pub is_array: bool,
    /// Each number in a cell's state is a field; an array has several.
    pub fields: Fields,
}

#[derive(Debug)]
pub struct Neighbourhood {
    pub name: String,
    pub offsets: Vec<Offset>,
    /// The offsets along each axis, as constant arrays.
    pub tables: [VariableId; 3],
}

#[derive(Debug)]
pub struct Region {
    pub name: String,
    /// First and last coordinate on each axis, which may depend on the grid's size.
    pub bounds: [[Expr; 2]; 3],
    /// First step, last step and period.
    pub active: Option<[i32; 3]>,
}

pub type VariableId = usize;

#[derive(Debug)]
pub struct Variable {
    pub name: String,
    pub ty: Ty,
    pub storage: Storage,
    /// Where its elements lie among the values of all variables. A constant has no place there.
    pub slot: usize,
    pub length: usize,
    /// Every element, or none for a local, which starts at 0.
    pub initial: Vec<Bits>,
    /// Whether steering writes it between steps.
    pub is_steered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Local,
    /// At file level and written by cells, each of which gets a fresh copy.
    Scratch,
    /// At file level and only read by cells.
    Shared,
    Parameter,
    Constant,
}

/// `init` or a process.
#[derive(Debug)]
pub struct Routine {
    pub name: String,
    pub body: Vec<Stmt>,
    pub until_stable: Option<UntilStable>,
}

/// A reduction of a value that each cell works out when steering asks.
#[derive(Clone, Debug)]
pub struct CellReduction {
    pub reducer: Reducer,
    pub region: usize,
    /// What comes before the value and the label. It reads no other cell, and has no effect.
    pub body: Vec<Stmt>,
    pub value: Expr,
    /// A `long`, and the number of labels. Each gets a result of its own, unless it is negative.
    pub labels: Option<(Expr, usize)>,
    /// The variables of steering that these read.
    pub inputs: Vec<VariableId>,
    pub substates: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

#[derive(Clone, Debug)]
pub enum Stmt {
    Assign(Place, Expr),
    Update(Update),
    /// Carries out one of [`Model::actions`] with these numbers.
    Act(usize, Vec<Expr>),
    /// Steering puts the answer into a variable.
    Ask(VariableId, Question),
    /// Stops the run unless the condition holds.
    Require(Expr, Fault),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// The block's locals start at 0, and end with the block.
    Block {
        label: Label,
        locals: Vec<VariableId>,
        body: Vec<Stmt>,
    },
    /// Repeats until a `Leave` takes control out.
    Loop(Span, Vec<Stmt>),
    /// Goes on after the enclosing block with this label.
    Leave(Label),
}

#[derive(Clone, Debug)]
pub struct Update {
    pub substate: usize,
    pub element: Expr,
    pub value: Expr,
    pub span: Span,
    /// Dropped if the substate was loaded from a file.
    pub yields_to_file: bool,
}

#[derive(Clone, Debug)]
pub enum Question {
    Reduce {
        reducer: Reducer,
        region: usize,
        substate: usize,
        element: Expr,
    },
    /// One of [`Model::cell_reductions`], whose results go to the elements from `first` on.
    ReduceCells {
        reduction: usize,
        first: Expr,
    },
    IsOpen(Stream),
    NextTime,
}

#[derive(Clone, Debug)]
pub enum Fault {
    Exit,
    DivisionByZero,
    Assertion,
    Index { index: Expr, length: usize },
}

/// An element of a variable; a scalar is an array of one. The index is an `int` within range.
#[derive(Clone, Debug)]
pub struct Place {
    pub variable: VariableId,
    pub index: Box<Expr>,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub ty: Ty,
    pub span: Span,
    pub kind: ExprKind,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Constant(Bits),
    Read(Place),
    Cell { neighbour: Neighbour, substate: usize, element: Box<Expr> },
    InDomain(Neighbour),
    Loaded(usize),
    Input(Input),
    Apply(Op, Vec<Expr>),
}

#[derive(Clone, Debug)]
pub enum Neighbour {
    At(Offset),
    Listed { neighbourhood: usize, index: Box<Expr> },
}

/// What a cell knows of the run and of its place in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Input {
    Step,
    Seed,
    Size(usize),
    /// From 1.
    Coordinate(usize),
    /// See [`crate::library::column_key`].
    ColumnKey,
    /// The map coordinate of the first cell's outer edge.
    MapEdge(usize),
    /// How the map coordinate changes from one cell to the next.
    MapStride(usize),
}

impl Input {
    pub fn ty(self) -> Ty {
        match self {
            Input::Step | Input::Size(_) | Input::Coordinate(_) => Ty::I32,
            Input::Seed => Ty::U64,
            Input::ColumnKey => Ty::U32,
            Input::MapEdge(_) | Input::MapStride(_) => Ty::F64,
        }
    }
}

impl Model {
    /// The current elements of an array that cells only read.
    pub fn elements<'a>(&'a self, variable: VariableId, shared: &'a [Bits]) -> &'a [Bits] {
        let variable = &self.variables[variable];
        if variable.storage == Storage::Constant {
            &variable.initial
        } else {
            &shared[variable.slots()]
        }
    }

    /// What executors run.
    pub fn routines(&self, is_init: bool) -> &[Routine] {
        match &self.phases {
            _ if is_init => self.init.as_slice(),
            Some(phases) => std::slice::from_ref(&phases.routine),
            None => &self.processes,
        }
    }

    pub fn is_hexagonal(&self) -> bool {
        self.lattice == Lattice::Hexagonal
    }

    /// Those that the model declares itself.
    pub fn own_substates(&self) -> impl Iterator<Item = &Substate> {
        self.substates.iter().filter(|substate| !is_internal(&substate.name))
    }

    /// Adds a substate for camelot's own use, and gives its number.
    pub(crate) fn add_substate(&mut self, name: String, ty: Ty) -> usize {
        let fields = Fields::one(FieldId::new(self.fields().count));
        self.substates.push(Substate { name, ty, is_array: false, fields });
        self.substates.len() - 1
    }

    /// Adds a number for camelot's own use, which starts at 0.
    pub(crate) fn add_variable(&mut self, name: String, ty: Ty, storage: Storage) -> VariableId {
        let mut stored = self.variables.iter().filter(|it| it.storage != Storage::Constant);
        let slot = stored.next_back().map_or(0, |last| last.slots().end);
        let (length, initial) = (1, vec![0]);
        self.variables.push(Variable {
            name,
            ty,
            storage,
            slot,
            length,
            initial,
            is_steered: false,
        });
        self.variables.len() - 1
    }

    pub fn substate(&self, name: &str) -> Option<usize> {
        self.substates.iter().position(|substate| substate.name == name)
    }

    /// The fields of all substates.
    #[inline]
    pub fn fields(&self) -> Fields {
        Fields::up_to(self.substates.last().map_or(0, |last| last.fields.indices().end))
    }

    pub fn fields_with_mask(&self) -> Fields {
        Fields::up_to(self.fields().count + 1)
    }

    /// The field that is 1 in cells outside the domain. It exists only in a world that is `masked`.
    #[inline]
    pub fn mask_field(&self) -> FieldId {
        FieldId::new(self.fields().count)
    }

    /// The declared type of one of the model's fields, or that of the mask.
    pub fn field_type(&self, field: FieldId) -> Ty {
        let owner = self.substates.iter().find(|substate| substate.fields.contains(field));
        owner.map_or(Ty::U8, |substate| substate.ty)
    }

    /// Which of x, y and z run along a row, across the rows of a slice, and across slices.
    pub fn tile_axes(&self) -> [usize; 3] {
        if self.dimension == 2 { [0, 2, 1] } else { [0, 1, 2] }
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().filter(|variable| variable.storage == Storage::Parameter)
    }

    /// Whether this parameter is as long as its data.
    pub fn is_open_array(&self, name: &str) -> bool {
        self.open_arrays.iter().any(|&it| self.variables[it].name == name)
    }

    /// The bytes of a cell's state in its declared types.
    pub fn cell_bytes(&self) -> usize {
        self.fields().iter().map(|field| self.field_type(field).bytes()).sum()
    }

    /// `512x256`.
    pub fn show_size(&self, size: [usize; 3]) -> String {
        size[..self.dimension].iter().map(usize::to_string).collect::<Vec<_>>().join("x")
    }

    /// The parameters and steering variables that the processes read.
    pub fn read_by_cells(&self) -> BTreeSet<VariableId> {
        let mut read = BTreeSet::new();
        for process in &self.processes {
            walk_expressions(&process.body, &mut |expr| {
                if let ExprKind::Read(place) = &expr.kind {
                    read.insert(place.variable);
                }
            });
        }
        read.retain(|&each| {
            matches!(self.variables[each].storage, Storage::Parameter | Storage::Shared)
        });
        read
    }

    pub fn calls_abort(&self) -> bool {
        self.actions.iter().any(|(_, action)| matches!(action, Action::Abort))
    }

    /// Whether a process updates this substate.
    pub fn updates(&self, substate: usize) -> bool {
        let mut is_updated = false;
        for process in &self.processes {
            walk(&process.body, &mut |it| {
                is_updated |= matches!(it, Stmt::Update(update) if update.substate == substate)
            });
        }
        is_updated
    }

    /// Whether it can end a run before the first step.
    pub fn setup_calls_abort(&self) -> bool {
        let mut aborts = false;
        walk(&self.setup, &mut |statement| {
            aborts |= matches!(statement, Stmt::Act(action, _) if matches!(self.actions[*action].1, Action::Abort));
        });
        aborts
    }

    pub fn cells_print(&self) -> bool {
        let mut prints = false;
        for process in &self.processes {
            walk(&process.body, &mut |statement| {
                prints |= matches!(statement, Stmt::Act(action, _) if matches!(self.actions[*action].1, Action::Print(..)));
            });
        }
        prints
    }

    pub fn prints_to(&self, stream: Stream) -> bool {
        self.actions.iter().any(
            |(_, action)| matches!(action, Action::Print(Sink::Stream(to), _) if *to == stream),
        )
    }

    /// The starting values of the parameters and file-level variables, by slot.
    pub fn initial_values(&self) -> Vec<Bits> {
        let mut values = Vec::new();
        for variable in &self.variables {
            if !matches!(variable.storage, Storage::Local | Storage::Constant) {
                values.resize(variable.slot, 0);
                values.extend(&variable.initial);
            }
        }
        values
    }
}

impl Routine {
    pub fn once(name: &str, body: Vec<Stmt>) -> Routine {
        Routine { name: name.into(), body, until_stable: None }
    }
}

impl Update {
    /// Of a substate that is no array.
    pub(crate) fn of(substate: usize, value: Expr) -> Update {
        let (element, span) = (Expr::int(0, value.span), value.span);
        Update { substate, element, value, span, yields_to_file: false }
    }
}

impl Place {
    /// That of a variable that is no array.
    pub(crate) fn whole(variable: VariableId) -> Place {
        Place { variable, index: Box::new(Expr::int(0, Span::default())) }
    }
}

impl Variable {
    pub fn slots(&self) -> Range<usize> {
        self.slot..self.slot + self.length
    }
}

impl Boundary {
    /// Reads one word for all axes, or one for each axis of the model.
    pub fn per_axis(words: &[&str], dimension: usize) -> Result<[Boundary; 3], String> {
        if words.len() != 1 && words.len() != dimension {
            return Err(format!("give one boundary, or one for each of the {dimension} axes"));
        }
        let mut axes = [Boundary::Fixed; 3];
        for (axis, word) in axes[..dimension].iter_mut().zip(words.iter().cycle()) {
            *axis = match word.trim().to_lowercase().as_str() {
                "torus" => Boundary::Torus,
                "fixed" => Boundary::Fixed,
                "clamp" => Boundary::Clamp,
                _ => return Err(format!("`{word}` is not `torus`, `fixed` or `clamp`")),
            };
        }
        Ok(axes)
    }
}

impl Expr {
    pub fn constant(ty: Ty, bits: Bits, span: Span) -> Expr {
        Expr { ty, span, kind: ExprKind::Constant(bits) }
    }

    pub fn int(value: i32, span: Span) -> Expr {
        Expr::constant(Ty::I32, value as Bits, span)
    }

    pub fn input(input: Input, span: Span) -> Expr {
        Expr { ty: input.ty(), span, kind: ExprKind::Input(input) }
    }

    /// Folds constants, so that a constant expression of C is always a `Constant`.
    pub fn apply(op: Op, ty: Ty, operands: Vec<Expr>, span: Span) -> Expr {
        let mut values = [0; 3];
        for (value, operand) in values.iter_mut().zip(&operands) {
            match operand.bits() {
                Some(bits) => *value = bits,
                None => return Expr { ty, span, kind: ExprKind::Apply(op, operands) },
            }
        }
        Expr::constant(ty, op.apply(ty, operands[operands.len() - 1].ty, values), span)
    }

    /// An operation on two operands of one type.
    pub fn with(self, op: Op, other: Expr) -> Expr {
        let ty = if op.is_comparison() { Ty::Bool } else { self.ty };
        let span = self.span.through(other.span);
        Expr::apply(op, ty, vec![self, other], span)
    }

    pub fn unary(self, op: Op) -> Expr {
        let (ty, span) = (self.ty, self.span);
        Expr::apply(op, ty, vec![self], span)
    }

    pub fn select(self, then: Expr, otherwise: Expr) -> Expr {
        let (ty, span) = (then.ty, self.span.through(otherwise.span));
        Expr::apply(Op::Select, ty, vec![self, then, otherwise], span)
    }

    pub fn to(self, ty: Ty) -> Expr {
        let span = self.span;
        if self.ty == ty { self } else { Expr::apply(Op::Convert, ty, vec![self], span) }
    }

    pub fn bits(&self) -> Option<Bits> {
        match self.kind {
            ExprKind::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// Visits this expression and all within it.
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        if let ExprKind::Cell { neighbour, .. } | ExprKind::InDomain(neighbour) = &self.kind
            && let Neighbour::Listed { index, .. } = neighbour
        {
            index.walk(visit);
        }
        match &self.kind {
            ExprKind::Read(Place { index: inner, .. }) | ExprKind::Cell { element: inner, .. } => {
                inner.walk(visit)
            }
            ExprKind::Apply(_, operands) => operands.iter().for_each(|each| each.walk(visit)),
            _ => {}
        }
    }
}

impl Stmt {
    /// The expressions and the lists of statements directly within this statement.
    pub fn parts(&self) -> (Vec<&Expr>, Vec<&[Stmt]>) {
        match self {
            Stmt::Assign(place, value) => (vec![&place.index, value], vec![]),
            Stmt::Update(update) => (vec![&update.element, &update.value], vec![]),
            Stmt::Require(condition, _) => (vec![condition], vec![]),
            Stmt::If(condition, then, otherwise) => (vec![condition], vec![then, otherwise]),
            Stmt::Block { body, .. } | Stmt::Loop(_, body) => (vec![], vec![body]),
            Stmt::Act(_, values) => (values.iter().collect(), vec![]),
            Stmt::Ask(
                _,
                Question::Reduce { element: index, .. }
                | Question::ReduceCells { first: index, .. },
            ) => (vec![index], vec![]),
            Stmt::Ask(..) | Stmt::Leave(_) => (vec![], vec![]),
        }
    }
}

/// Visits every statement of `body`, outer ones first.
pub fn walk<'a>(body: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for statement in body {
        visit(statement);
        statement.parts().1.into_iter().for_each(|inner| walk(inner, visit));
    }
}

/// Visits every expression of `body`.
pub fn walk_expressions(body: &[Stmt], visit: &mut impl FnMut(&Expr)) {
    walk(body, &mut |statement| statement.parts().0.iter().for_each(|each| each.walk(visit)));
}
