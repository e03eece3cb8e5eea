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
        Hoisted {
            nodes,
            results: results.iter().map(|id| position[id.index()]).collect(),
            reads_step,
        }
    }

    /// Whether the values can differ between steps with the same `shared` values.
    pub fn reads_step(&self) -> bool {
        self.reads_step
    }

    /// Leaves the results in `values`, whose memory it works in.
    pub fn evaluate(&self, at: &StepInputs, values: &mut Vec<Bits>) {
        let StepInputs { model, world, shared, step, moving } = *at;
        values.clear();
        for node in &self.nodes {
            let operand =
                |index: usize| node.operands.get(index).map_or(0, |id| values[id.index()]);
            values.push(match node.kind {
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
                    op.apply(node.ty, from, [0, 1, 2].map(operand))
                }
                kind => unreachable!("{kind:?} is not uniform"),
            });
        }
        self.results.iter().for_each(|&result| values.push(values[result]));
        values.drain(..self.nodes.len());
    }
}
