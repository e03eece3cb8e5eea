//! The operands of a node, by name, so that passes need not know their positions.

use carpet_lang::Op;

use super::{Graph, Id, Kind, Node};

/// There is a variant for each [`Kind`] that has operands. `previous` is the effect that comes
/// before, and `mask` says in which lanes the effect happens.
#[derive(Clone, Copy)]
pub enum Operands<'a> {
    None,
    /// `offset` is along x, rows and slices.
    Gather {
        element: Id,
        offset: [Id; 3],
    },
    Lookup {
        index: Id,
    },
    Select {
        condition: Id,
        then: Id,
        otherwise: Id,
    },
    /// Any operation but `Select`.
    Op {
        op: Op,
        arguments: &'a [Id],
    },
    Trap {
        previous: Id,
        mask: Id,
    },
    LocalClear {
        array: usize,
        previous: Id,
    },
    LocalLoad {
        array: usize,
        previous: Id,
        mask: Id,
        index: Id,
    },
    LocalStore {
        array: usize,
        previous: Id,
        mask: Id,
        index: Id,
        value: Id,
    },
    LoopBegin {
        previous: Id,
        mask: Id,
    },
    Phi {
        begin: Id,
        first: Id,
    },
    /// The loop repeats while `again` holds in any lane.
    LoopEnd {
        previous: Id,
        begin: Id,
        again: Id,
        back_edges: BackEdges<'a>,
    },
    LoopResult {
        end: Id,
        value: Id,
    },
}

/// A variable of a loop, and the value that it has in the next turn.
#[derive(Clone, Copy)]
pub struct BackEdge {
    pub phi: Id,
    pub next: Id,
}

#[derive(Clone, Copy)]
pub struct BackEdges<'a>(&'a [[Id; 2]]);

impl BackEdges<'_> {
    pub fn iter(self) -> impl Iterator<Item = BackEdge> {
        self.0.iter().map(|&[phi, next]| BackEdge { phi, next })
    }
}

impl<'a> Operands<'a> {
    /// Names the operands of a node of this kind. Gives `None` if their number is wrong.
    pub fn of(kind: Kind, ids: &'a [Id]) -> Option<Operands<'a>> {
        Some(match (kind, ids) {
            (
                Kind::Constant(_)
                | Kind::Shared(_)
                | Kind::Input(_)
                | Kind::IsMoving(_)
                | Kind::Position(_)
                | Kind::Load { .. }
                | Kind::Temporary { .. }
                | Kind::Start,
                [],
            ) => Operands::None,
            (Kind::Gather { .. }, &[element, x, row, slice]) => {
                Operands::Gather { element, offset: [x, row, slice] }
            }
            (Kind::Lookup(_), &[index]) => Operands::Lookup { index },
            (Kind::Op(Op::Select), &[condition, then, otherwise]) => {
                Operands::Select { condition, then, otherwise }
            }
            (Kind::Op(op), arguments) if arguments.len() == op.arity() => {
                Operands::Op { op, arguments }
            }
            (Kind::Trap, &[previous, mask]) => Operands::Trap { previous, mask },
            (Kind::LocalClear(array), &[previous]) => Operands::LocalClear { array, previous },
            (Kind::LocalLoad(array), &[previous, mask, index]) => {
                Operands::LocalLoad { array, previous, mask, index }
            }
            (Kind::LocalStore(array), &[previous, mask, index, value]) => {
                Operands::LocalStore { array, previous, mask, index, value }
            }
            (Kind::LoopBegin, &[previous, mask]) => Operands::LoopBegin { previous, mask },
            (Kind::Phi { .. }, &[begin, first]) => Operands::Phi { begin, first },
            (Kind::LoopEnd, &[previous, begin, again, ref rest @ ..]) => {
                let (pairs, []) = rest.as_chunks() else { return None };
                Operands::LoopEnd { previous, begin, again, back_edges: BackEdges(pairs) }
            }
            (Kind::LoopResult, &[end, value]) => Operands::LoopResult { end, value },
            _ => return None,
        })
    }

    /// Like [`Operands::of`], for operands that are known to be complete.
    pub fn named(kind: Kind, ids: &'a [Id]) -> Operands<'a> {
        Operands::of(kind, ids).unwrap_or_else(|| panic!("{kind:?} has {} operands", ids.len()))
    }
}

/// The operands of a [`Kind::LoopEnd`], in order.
pub fn loop_end_operands(
    previous: Id,
    begin: Id,
    again: Id,
    back_edges: impl IntoIterator<Item = BackEdge>,
) -> Vec<Id> {
    let pairs = back_edges.into_iter().flat_map(|edge| [edge.phi, edge.next]);
    [previous, begin, again].into_iter().chain(pairs).collect()
}

impl Node {
    pub fn named(&self) -> Operands<'_> {
        Operands::named(self.kind, &self.operands)
    }
}

impl Graph {
    /// The lanes that enter a loop, given its `LoopBegin` or its `LoopEnd`.
    pub fn entry_mask(&self, loop_node: Id) -> Id {
        match self[loop_node].named() {
            Operands::LoopBegin { mask, .. } => mask,
            Operands::LoopEnd { begin, .. } => self.entry_mask(begin),
            _ => unreachable!("{loop_node} neither begins nor ends a loop"),
        }
    }

    /// The value that a `Phi` has in the first turn of its loop.
    pub fn first_value(&self, phi: Id) -> Id {
        let Operands::Phi { first, .. } = self[phi].named() else {
            unreachable!("{phi} is not a phi")
        };
        first
    }
}
