//! The vector IR: a kernel as typed values and instructions on machine registers.
//!
//! A node of the graph stands for a whole vector of cells, which may take several registers. A
//! [`Value`] here is one register or one number. Control flow is structured, and every value is
//! assigned once, apart from the variables of loops, [`Window`]s and [`Accumulator`]s.

use carpet_lang::ir::Offset;
use carpet_lang::{Bits, Op, Ty};

use super::shape::Schedule;
use crate::graph::{LocalArray, PlaneId};
use crate::passes::MOST_OVERHANG;
use crate::program::{Extreme, Table};

/// A kernel with temporaries goes through its box in strips of so many cells, so that their rows
/// stay in the first-level cache. Those have room for what is read beyond a strip.
pub const STRIP: usize = 512;
pub const BUFFER_LENGTH: usize = (STRIP + 2 * MOST_OVERHANG + MOST_LANES).next_multiple_of(16);
const MOST_LANES: usize = 64;

/// A kernel. The loops over its box follow from `schedule`; `body` is the code for one vector.
#[derive(Default)]
pub struct Function {
    pub symbol: String,
    pub schedule: Schedule,
    /// The type of each [`Source::Uniform`].
    pub uniforms: Vec<Ty>,
    pub arrays: Vec<LocalArray>,
    /// What is fetched at the start of each slice.
    pub per_slice: Vec<PerSlice>,
    /// What is loaded at the start of each row.
    pub windows: Vec<Window>,
    pub body: Vec<Stmt>,
    pub after_row: Vec<Stmt>,
    /// For each of the rule's temporaries, and the loops that fill them, in order.
    pub buffers: Vec<RowBuffer>,
    pub rounds: Vec<Round>,
    /// How many slices before its box the kernel may read.
    pub reach_back: usize,
    pub extremes: Vec<Extreme>,
    pub accumulators: Vec<Accumulator>,
    /// Whether the body ends with a [`Stmt::Wake`].
    pub tracks: bool,
    /// Whether it is worth a test to skip a vector beyond the row's end.
    pub is_long: bool,
}

impl Function {
    pub fn new(symbol: String, schedule: Schedule) -> Function {
        Function { symbol, schedule, ..Function::default() }
    }
}

/// The latest rows of a temporary, over one strip of the grid.
pub struct RowBuffer {
    pub ty: Ty,
    /// A power of two.
    pub rows: usize,
    /// The cell that a row starts with, counted from the strip's first.
    pub first: i32,
}

/// A loop over a row that comes before the one for the stores.
pub struct Round {
    /// How far it starts from the strip's first cell, and how far it goes beyond the strip's end.
    pub beyond: [i32; 2],
    /// It starts so many slices before the box.
    pub lead: i32,
    pub per_slice: Vec<PerSlice>,
    pub body: Vec<Stmt>,
}

/// `slice` counts from the vector's own slice.
#[derive(Clone, Copy, PartialEq)]
pub enum PerSlice {
    Input { plane: PlaneId, slice: i32 },
    Output { plane: PlaneId, slice: i32 },
    Coordinate { slice: i32 },
}

/// A row of a plane, relative to the vector's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Row {
    pub plane: PlaneId,
    pub row: i32,
    pub slice: i32,
}

/// A register that holds the first lanes of a vector's row. Each vector loads it for the next.
#[derive(Clone, Copy)]
pub struct Window {
    pub register: Value,
    pub row: Row,
}

/// The registers that gather one of [`Function::extremes`], for one register of a vector.
#[derive(Clone, Copy)]
pub struct Accumulator {
    pub slot: usize,
    pub part: usize,
    pub so_far: Value,
    /// What `so_far` was before the latest vector.
    pub before: Value,
    /// With the last vector of each row.
    pub at_ends: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Scalar(Ty),
    /// A register of these lanes.
    Vector(Ty),
    /// The truth of each lane of a register whose lanes have this width. With AVX-512 a mask has
    /// a bit for each lane. Otherwise it is a register whose lanes are all ones or all zeros.
    Mask {
        width: u32,
    },
    /// All the lanes of a vector, in memory, to be read one at a time.
    Array(Ty),
}

impl Type {
    /// The type of one lane. For a mask, that is where it is held in a register.
    pub fn lane(self) -> Ty {
        match self {
            Type::Scalar(ty) | Type::Vector(ty) | Type::Array(ty) => ty,
            Type::Mask { width } => Ty::integer(width, true),
        }
    }

    /// The bits of one lane.
    pub fn width(self) -> u32 {
        self.lane().width()
    }

    fn is_integer_register(self) -> bool {
        matches!(self, Type::Vector(_) | Type::Mask { .. }) && self.lane().is_integer()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub source: Source,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// The result of a statement, by its serial number.
    Variable(usize),
    Constant(Bits),
    /// The value that the engine hands the kernel in this slot.
    Uniform(usize),
    /// The index in the tile's row of the vector's first lane.
    FirstLane,
    /// The first lane that holds a real cell (0), or the end of them (1).
    Valid(usize),
    /// The value of [`PerSlice::Coordinate`].
    SliceCoordinate(i32),
}

impl Value {
    pub fn scalar(source: Source, ty: Ty) -> Value {
        Value { source, ty: Type::Scalar(ty) }
    }

    /// The same register with other lanes. Between integers that takes no instruction.
    pub fn viewed_as(self, ty: Type) -> Value {
        let is_free = self.ty == ty || self.ty.is_integer_register() && ty.is_integer_register();
        debug_assert!(is_free, "{:?} cannot be viewed as {ty:?}", self.ty);
        Value { ty, ..self }
    }
}

pub enum Stmt {
    Let {
        result: Value,
        instruction: Instruction,
    },
    /// An operation that the processor has no instruction for, done lane by lane. Each operand is
    /// a list of registers.
    ByLane {
        results: Vec<Value>,
        op: Op,
        operands: Vec<Vec<Value>>,
    },
    /// Each lane's index in the vector.
    LaneIndices {
        results: Vec<Value>,
    },
    /// Loads each lane from an address of its own.
    Gather {
        results: Vec<Value>,
        address: Address,
    },
    /// Stores each lane whose bit is set in `lanes` to an address of its own.
    Scatter {
        address: Address,
        lanes: Value,
        value: Value,
    },
    /// Stores a whole vector to a local array or a temporary.
    StoreLocal {
        address: Address,
        registers: Vec<Value>,
    },
    ClearLocal {
        array: usize,
    },
    /// Stores one register to an output plane, starting `first_lane` lanes into the vector.
    Store {
        plane: PlaneId,
        slice: i32,
        first_lane: usize,
        value: Value,
    },
    /// Gives a [`Window`] or an [`Accumulator`] its next value.
    Assign {
        target: Value,
        next: Value,
    },
    /// Flags the vector for the interpreter if the test holds.
    Trap {
        test: Test,
    },
    /// Notes which lanes stay awake, given a bit for each.
    Wake {
        lanes: Value,
    },
    /// Runs the block if the test holds. Otherwise the block's results are zero.
    If {
        test: Test,
        block: Block,
    },
    /// Runs one of two bodies, of which the first is the rarer.
    Branch {
        test: Test,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    /// Runs the block once, and again for as long as the test holds at its end.
    Loop {
        variables: Vec<LoopVariable>,
        block: Block,
        again: Test,
    },
}

/// Statements in a scope of their own. After it, `results` have the values of `yields`.
pub struct Block {
    pub body: Vec<Stmt>,
    pub yields: Vec<Value>,
    pub results: Vec<Value>,
}

pub struct LoopVariable {
    pub variable: Value,
    pub first: Value,
    pub next: Value,
}

/// Holds if all of `scalars` hold, and any lane of `mask` is set.
pub struct Test {
    pub scalars: Vec<ScalarTest>,
    pub mask: Option<Value>,
    /// The registers of the vector that `mask` joins.
    pub masks: Vec<Value>,
    /// Whether it seldom holds. Lanes beyond the row's end, which may hold anything, then do not count.
    pub is_rare: bool,
}

pub struct ScalarTest {
    pub condition: Value,
    pub holds: bool,
}

/// An instruction with one result. What is not said here follows from the type of the result.
pub enum Instruction {
    /// An operation on numbers.
    Scalar {
        op: Op,
        operands: Vec<Value>,
    },
    /// The grid coordinate of the row.
    RowCoordinate,
    /// A number of a table.
    Element {
        table: Table,
        index: Value,
    },
    Copy(Value),
    /// A number in every lane, or a truth in every lane of a mask.
    Splat(Value),
    /// Converts a number to the type of the lanes, and puts it in every one.
    ConvertAndSplat(Value),
    /// One of two registers, by a scalar condition.
    Choose {
        condition: Value,
        then: Value,
        otherwise: Value,
    },
    Reinterpret(Value),
    Native(Native),
    /// A register's worth of elements, starting `first_lane` lanes after the address.
    Load {
        address: Address,
        first_lane: usize,
    },
    /// A vector that is shorter than a register, repeated to fill one.
    LoadRepeated {
        address: Address,
    },
    /// An aligned register of a row, starting `first_lane` lanes after the vector's first.
    LoadAhead {
        row: Row,
        first_lane: i32,
    },
    /// The register that starts `lanes` lanes into `low` and goes on into `high`. AVX-512 only.
    Align {
        low: Value,
        high: Value,
        lanes: i32,
    },
    /// Logic on masks. AVX-512 only.
    MaskLogic {
        op: Op,
        operands: Vec<Value>,
    },
    /// One of the masks for wider lanes that a mask divides into. AVX-512 only.
    MaskPart {
        mask: Value,
        part: u32,
    },
    /// Two masks as one for lanes half as wide. AVX-512 only.
    MaskJoin {
        low: Value,
        high: Value,
    },
    /// The masks of a vector as a `u64`, with a bit for each lane.
    LaneBits(Vec<Value>),
    /// The registers of a vector as a [`Type::Array`].
    Spill(Vec<Value>),
}

/// An instruction that only some processors have, and only for some types.
pub enum Native {
    Arithmetic {
        op: Op,
        operands: Vec<Value>,
    },
    Shift {
        op: Op,
        value: Value,
        count: u64,
    },
    Compare {
        op: Op,
        left: Value,
        right: Value,
    },
    Select {
        mask: Value,
        then: Value,
        otherwise: Value,
    },
    /// A conversion between types of one width, one of them a float.
    Convert {
        op: Op,
        value: Value,
    },
    /// One half of a register, converted to a type twice as wide.
    Widen {
        value: Value,
        half: usize,
    },
    /// Two registers, converted to a type half as wide.
    Narrow {
        op: Op,
        low: Value,
        high: Value,
    },
    /// Two masks in registers as one for lanes half as wide. `rustc` finds this by itself.
    NarrowMask {
        low: Value,
        high: Value,
    },
    Lookup {
        table: Table,
        index: Value,
    },
}

/// Where elements are in memory. An index is a [`Type::Scalar`] or a [`Type::Array`].
///
/// Lanes whose values do not matter can hold anything, so every computed index is clamped.
#[derive(Clone, Copy)]
pub enum Address {
    Input {
        plane: PlaneId,
        offset: Offset,
    },
    /// One of `count` input planes from `first` on, at a computed offset.
    ComputedInput {
        first: PlaneId,
        count: usize,
        element: Value,
        offset: [Distance; 3],
    },
    Temporary {
        index: usize,
        offset: [i32; 2],
    },
    XCoordinates,
    ColumnKeys,
    Local {
        array: usize,
        index: Value,
    },
    Table {
        table: Table,
        index: Value,
    },
}

/// A computed offset along one axis, which goes no further than `reach` either way.
#[derive(Clone, Copy)]
pub struct Distance {
    pub value: Value,
    pub reach: i128,
}

impl Instruction {
    /// Whether the operands have the types that a result of this type needs.
    pub fn is_well_typed(&self, result: Type) -> bool {
        let all = |values: &[Value], ty: Type| values.iter().all(|value| value.ty == ty);
        let is_scalar = |value: &Value| matches!(value.ty, Type::Scalar(_));
        let mask = Type::Mask { width: result.width() };
        match *self {
            Instruction::Scalar { op, ref operands } => {
                operands.len() == op.arity() && operands.iter().all(is_scalar)
            }
            Instruction::RowCoordinate => result == Type::Scalar(Ty::I32),
            Instruction::Element { table, index } => {
                result == Type::Scalar(table.ty) && is_scalar(&index)
            }
            Instruction::Copy(value) => value.ty == result,
            Instruction::Splat(value) if result == mask => value.ty == Type::Scalar(Ty::Bool),
            Instruction::Splat(value) => value.ty == Type::Scalar(result.lane()),
            Instruction::ConvertAndSplat(value) => is_scalar(&value),
            Instruction::Choose { condition, then, otherwise } => {
                condition.ty == Type::Scalar(Ty::Bool) && all(&[then, otherwise], result)
            }
            Instruction::Reinterpret(value) => value.ty.width() == result.width(),
            Instruction::Native(ref native) => native.is_well_typed(result),
            Instruction::Load { .. }
            | Instruction::LoadRepeated { .. }
            | Instruction::LoadAhead { .. } => matches!(result, Type::Vector(_)),
            Instruction::Align { low, high, .. } => all(&[low, high], result),
            Instruction::MaskLogic { ref operands, .. } => result == mask && all(operands, mask),
            Instruction::MaskPart { mask: whole, part } => {
                result == mask && part < result.width() / whole.ty.width()
            }
            Instruction::MaskJoin { low, high } => {
                result == mask && all(&[low, high], Type::Mask { width: 2 * result.width() })
            }
            Instruction::LaneBits(ref masks) => {
                result == Type::Scalar(Ty::U64)
                    && masks.iter().all(|each| matches!(each.ty, Type::Mask { .. }))
            }
            Instruction::Spill(ref registers) => all(registers, Type::Vector(result.lane())),
        }
    }
}

impl Native {
    fn is_well_typed(&self, result: Type) -> bool {
        let mask_for = |ty: Type| Type::Mask { width: ty.width() };
        match *self {
            Native::Arithmetic { ref operands, .. } => {
                operands.iter().all(|each| each.ty == result)
            }
            Native::Shift { value, .. } => value.ty == result,
            Native::Compare { left, right, .. } => {
                left.ty == right.ty && result == mask_for(left.ty)
            }
            Native::Select { mask, then, otherwise } => {
                mask.ty == mask_for(result) && then.ty == result && otherwise.ty == result
            }
            Native::Convert { value, .. } => value.ty.width() == result.width(),
            Native::Widen { value, .. } => 2 * value.ty.width() == result.width(),
            Native::Narrow { low, high, .. } | Native::NarrowMask { low, high } => {
                low.ty == high.ty && low.ty.width() == 2 * result.width()
            }
            Native::Lookup { table, index } => {
                result == Type::Vector(table.ty) && index.ty.width() == result.width()
            }
        }
    }
}
