//! Works out, once a step, the values that are the same for all cells.

use carpet_lang::ir::{Input, Model, VariableId};
use carpet_lang::{Bits, World};
use serde::{Deserialize, Serialize};

use super::{Graph, Id, Kind, Level, Node};

/// The uniform part of a graph.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hoisted {
    /// Operands are positions in this list.
    nodes: Vec<Node>,
    results: Vec<usize>,
    /// The nodes that read something outside the graph, and for each node a bit for each of those
    /// that it follows from. Where there are more than 64, several share a bit.
    leaves: Vec<usize>,
    follows: Vec<u64>,
    reads_step: bool,
}

/// All that uniform values follow from.
#[derive(Clone, Copy)]
pub struct StepInputs<'a> {
    pub model: &'a Model,
    pub world: &'a World,
    /// The parameters and steering variables, by slot.
    pub shared: &'a [Bits],
    pub step: i32,
    /// The variables that steering has lately been changing.
    pub moving: &'a [VariableId],
}

/// The values of one [`Hoisted`] when it was last evaluated.
#[derive(Clone, Default)]
pub struct Evaluated {
    nodes: Vec<Bits>,
    pub results: Vec<Bits>,
}

impl Hoisted {
    pub(crate) fn new(graph: &Graph, results: &[Id]) -> Hoisted {
        let mut is_needed = vec![false; graph.len()];
        results.iter().for_each(|id| is_needed[id.index()] = true);
        for id in graph.ids().rev() {
            if is_needed[id.index()] {
                graph[id].operands.iter().for_each(|operand| is_needed[operand.index()] = true);
            }
        }
        let (mut nodes, mut position) = (Vec::new(), vec![0; graph.len()]);
        for id in graph.ids().filter(|id| is_needed[id.index()]) {
            debug_assert!(graph[id].level <= Level::Uniform);
            position[id.index()] = nodes.len();
            let operands = graph[id].operands.iter().map(|each| Id(position[each.index()] as u32));
            nodes.push(Node { operands: operands.collect(), ..graph[id].clone() });
        }
        let reads_step = nodes.iter().any(|node| node.kind == Kind::Input(Input::Step));
        let (mut leaves, mut follows) = (Vec::new(), Vec::<u64>::new());
        for (index, node) in nodes.iter().enumerate() {
            let mut bits = node.operands.iter().fold(0, |all, id| all | follows[id.index()]);
            if !matches!(node.kind, Kind::Constant(_) | Kind::Op(_)) {
                bits |= 1 << (leaves.len() % 64);
                leaves.push(index);
            }
            follows.push(bits);
        }
        Hoisted {
            nodes,
            leaves,
            follows,
            results: results.iter().map(|id| position[id.index()]).collect(),
            reads_step,
        }
    }

    pub fn count(&self) -> usize {
        self.results.len()
    }

    /// Whether the values can differ between steps with the same `shared` values.
    pub fn reads_step(&self) -> bool {
        self.reads_step
    }

    /// Brings `known` up to date. Only what follows from an input that has changed is worked out.
    pub fn evaluate(&self, at: &StepInputs, known: &mut Evaluated) {
        let Evaluated { nodes: values, results } = known;
        let is_first = values.len() < self.nodes.len();
        values.resize(self.nodes.len(), 0);
        let mut changed = 0u64;
        for (bit, &leaf) in self.leaves.iter().enumerate() {
            changed |= u64::from(self.value(leaf, at, values) != values[leaf]) << (bit % 64);
        }
        if changed == 0 && !is_first {
            return;
        }
        for (index, follows) in self.follows.iter().enumerate() {
            if follows & changed != 0 || is_first {
                values[index] = self.value(index, at, values);
            }
        }
        results.clear();
        results.extend(self.results.iter().map(|&result| values[result]));
    }

    #[inline]
    fn value(&self, index: usize, at: &StepInputs, values: &[Bits]) -> Bits {
        let (node, StepInputs { model, world, shared, step, moving }) = (&self.nodes[index], *at);
        let operand = |index: usize| node.operands.get(index).map_or(0, |id| values[id.index()]);
        match node.kind {
            Kind::Constant(bits) => bits,
            Kind::Shared(slot) => shared[slot],
            Kind::Input(input) => world.input(input, step, [0; 3]),
            Kind::IsMoving(variable) => moving.contains(&variable).into(),
            Kind::Lookup(table) => {
                let element = model.elements(table, shared).get(operand(0) as usize);
                element.map_or(0, |&bits| node.ty.convert(model.variables[table].ty, bits))
            }
            Kind::Op(op) => {
                let from = self.nodes[node.operands[node.operands.len() - 1].index()].ty;
                op.apply(node.ty, from, [operand(0), operand(1), operand(2)])
            }
            kind => unreachable!("{kind:?} is not uniform"),
        }
    }
}
