//! One routine as a dataflow graph over vectors of cells, which the passes rewrite.
//!
//! Branches have become selects and short loops are unrolled. Equal nodes exist once, and a node
//! comes after its operands. The few nodes with an effect form a chain through their first
//! operand. Offsets are along the tile's axes: x, row within a slice, and slice, where a slice is
//! a plane of a 3-D grid and a row of a 2-D one.

mod hoist;
mod listing;
mod lower;
mod operands;
mod plane;
mod range;
mod rule;
mod simplify;
mod validate;

use std::ops::Index;

use carpet_lang::ir::{Input, Offset, VariableId};
use carpet_lang::source::Span;
use carpet_lang::{Bits, Op, Ty};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use self::hoist::{Evaluated, Hoisted, StepInputs};
pub use self::lower::{Assumptions, lower};
pub use self::operands::{BackEdge, Operands, loop_end_operands};
pub use self::plane::PlaneId;
pub use self::range::Range;
pub use self::rule::{LocalArray, Rule, Store, Temporary, UsualCase};
pub use self::simplify::commutes;
pub use self::validate::validate;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id(u32);

/// How widely a value is the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Constant,
    /// For all cells of a step. The kernel is handed these ready made.
    Uniform,
    /// For all lanes of a vector.
    Scalar,
    Lanes,
}

/// What a node does. [`Operands`] names the operands of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Constant(Bits),
    /// The parameter or steering variable in this slot.
    Shared(usize),
    /// An input that is the same for all cells.
    Input(Input),
    /// Whether steering has lately been changing this variable.
    IsMoving(VariableId),
    Position(Position),
    /// The node's type holds the plane's values, and need not be the plane's own.
    Load {
        plane: PlaneId,
        offset: Offset,
    },
    /// A load from one of `count` planes, at a computed place.
    Gather {
        first: PlaneId,
        count: usize,
    },
    /// One of [`Rule::temporaries`], as it is for the cell so far on along x and in slices.
    Temporary {
        index: usize,
        offset: [i32; 2],
    },
    /// An element of a constant or shared array.
    Lookup(VariableId),
    Op(Op),

    /// The head of the chain of effects.
    Start,
    /// Has the interpreter look at this vector, for it may fault or print.
    Trap,
    /// Zeroes one of [`Rule::arrays`].
    LocalClear(usize),
    /// Reads an element of one of [`Rule::arrays`].
    LocalLoad(usize),
    /// Writes an element of one of [`Rule::arrays`].
    LocalStore(usize),
    /// Starts a loop, and the chain of effects within it.
    LoopBegin,
    /// A variable of a loop. `serial` keeps apart variables that start with the same value.
    Phi {
        serial: u32,
        level: Level,
    },
    /// Ends a turn of a loop, and gives each `Phi` its next value.
    LoopEnd,
    /// The value that a node of a loop had in the last turn.
    LoopResult,
}

/// Where the vector is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Position {
    X,
    ColumnKey,
    /// The coordinate of the row.
    Row,
    /// The coordinate of the slice this far on.
    Slice(i32),
    /// Each lane's index in the tile's row.
    Lane,
    /// The first lane that holds a real cell, or the end of them.
    Valid(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub kind: Kind,
    pub ty: Ty,
    pub operands: Vec<Id>,
    pub level: Level,
    /// Bounds that hold in every lane whose value matters. They say nothing of floats.
    pub range: Range,
    /// The `LoopBegin` of the innermost loop that it must be in.
    pub scope: Option<Id>,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    known: FxHashMap<(Kind, Ty, Vec<Id>), Id>,
    /// The source of the nodes being added.
    pub span: Span,
}

impl Graph {
    pub fn add(&mut self, kind: Kind, ty: Ty, operands: &[Id]) -> Id {
        let range = self.range_of(kind, ty, operands);
        self.add_within(kind, ty, operands, range)
    }

    pub fn add_within(&mut self, kind: Kind, ty: Ty, operands: &[Id], range: Range) -> Id {
        let is_pure = !kind.is_effect() && !matches!(kind, Kind::Constant(_) | Kind::Phi { .. });
        if is_pure && !ty.is_float() && range.low == range.high {
            return self.constant(ty, range.low as Bits);
        }
        let key = (kind, ty, operands.to_vec());
        if let Some(&id) = self.known.get(&key) {
            return id;
        }
        let widest = operands.iter().map(|&operand| self[operand].level).max();
        let named = Operands::named(kind, operands);
        let level = match kind {
            Kind::Constant(_) => Level::Constant,
            Kind::Shared(_) | Kind::Input(_) | Kind::IsMoving(_) => Level::Uniform,
            Kind::Position(Position::Row | Position::Slice(_) | Position::Valid(_)) => {
                Level::Scalar
            }
            Kind::Op(_) | Kind::Lookup(_) => {
                widest.max(Some(Level::Uniform)).unwrap_or(Level::Uniform)
            }
            Kind::Phi { level, .. } => level,
            _ if let Operands::LoopResult { value, .. } = named => {
                self[value].level.max(Level::Scalar)
            }
            _ => Level::Lanes,
        };
        let scope = match named {
            Operands::LoopEnd { begin, .. } => self[begin].scope,
            Operands::LoopResult { end, .. } => self[end].scope,
            _ => operands.iter().filter_map(|&operand| self.scope_of_users(operand)).max(),
        };
        let id = Id(self.nodes.len() as u32);
        let span = self.span;
        self.nodes.push(Node { kind, ty, operands: key.2.clone(), level, range, scope, span });
        self.known.insert(key, id);
        id
    }

    fn scope_of_users(&self, id: Id) -> Option<Id> {
        if self[id].kind == Kind::LoopBegin { Some(id) } else { self[id].scope }
    }

    pub fn constant(&mut self, ty: Ty, bits: Bits) -> Id {
        self.add(Kind::Constant(bits), ty, &[])
    }

    /// A whole number as any type.
    pub fn number(&mut self, ty: Ty, value: i128) -> Id {
        let from = if value < 0 { Ty::I64 } else { Ty::U64 };
        self.constant(ty, ty.convert(from, value as Bits))
    }

    pub fn truth(&mut self, value: bool) -> Id {
        self.constant(Ty::Bool, value.into())
    }

    pub fn bits(&self, id: Id) -> Option<Bits> {
        match self[id].kind {
            Kind::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// The operands of `id` if it is the operation `op`.
    pub fn matches<const N: usize>(&self, id: Id, op: Op) -> Option<[Id; N]> {
        (self[id].kind == Kind::Op(op)).then(|| self[id].operands[..].try_into().ok())?
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + use<> {
        (0..self.nodes.len() as u32).map(Id)
    }

    /// Forgets every node added since the graph had this length.
    fn truncate(&mut self, length: usize) {
        for node in self.nodes.drain(length..) {
            self.known.remove(&(node.kind, node.ty, node.operands));
        }
    }

    /// A node like one of another graph, on these operands.
    pub fn copy(&mut self, node: &Node, operands: &[Id]) -> Id {
        match node.kind {
            Kind::Op(op) => self.op(op, node.ty, operands),
            _ => self.add_within(node.kind, node.ty, operands, node.range),
        }
    }
}

impl Kind {
    pub fn is_effect(self) -> bool {
        use Kind::*;
        matches!(
            self,
            Start | Trap | LocalClear(_) | LocalLoad(_) | LocalStore(_) | LoopBegin | LoopEnd
        )
    }
}

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Node {
    /// Roughly the instructions that it takes for each register that it fills.
    pub fn cost(&self) -> usize {
        match self.kind {
            _ if self.level < Level::Lanes => 0,
            Kind::Op(Op::Libm(_)) => 400,
            Kind::LoopEnd => 60,
            Kind::Gather { .. } | Kind::LocalLoad(_) | Kind::LocalStore(_) => 30,
            Kind::LocalClear(_) => 100,
            Kind::Op(Op::Div | Op::Rem) if !self.ty.is_float() => 60,
            Kind::Op(Op::Div | Op::Sqrt) => 6,
            Kind::Op(Op::Reinterpret) | Kind::Start | Kind::LoopBegin | Kind::LoopResult => 0,
            _ => 1,
        }
    }
}
