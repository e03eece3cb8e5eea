//! A graph with its results.

use carpet_lang::Ty;

use super::{BackEdge, Graph, Id, Kind, Level, Node, Operands, PlaneId, loop_end_operands};

#[derive(Clone, Debug)]
pub struct Rule {
    pub graph: Graph,
    pub stores: Vec<Store>,
    /// The end of the chain of effects.
    pub effects: Id,
    /// Where a cell must have its next turn, and its neighbours theirs.
    pub woken: Option<Id>,
    pub arrays: Vec<LocalArray>,
    pub usual: Option<UsualCase>,
    pub temporaries: Vec<Temporary>,
}

/// A shorter way to the same stores, for a vector in which no lane is an exception.
#[derive(Clone, Debug)]
pub struct UsualCase {
    pub exception: Id,
    pub stores: Vec<Store>,
    pub effects: Id,
}

/// A float that is worked out for a whole row beforehand, since several cells need it.
#[derive(Clone, Copy, Debug)]
pub struct Temporary {
    pub value: Id,
    /// Rounds count down to 1. A value reads only temporaries of earlier rounds.
    pub round: usize,
}

/// A local array that lives in memory, not in registers.
#[derive(Clone, Copy, Debug)]
pub struct LocalArray {
    pub ty: Ty,
    pub length: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub plane: PlaneId,
    /// How many slices on from the vector's.
    pub slice: i32,
    /// A value of any type that holds the plane's values.
    pub value: Id,
}

impl Rule {
    pub fn new(graph: Graph, stores: Vec<Store>, effects: Id) -> Rule {
        Rule {
            graph,
            stores,
            effects,
            woken: None,
            arrays: vec![],
            usual: None,
            temporaries: vec![],
        }
    }

    pub fn results(&self) -> impl Iterator<Item = Id> {
        let usual = self
            .usual
            .iter()
            .flat_map(|it| it.stores.iter().map(|it| it.value).chain([it.exception, it.effects]));
        let stores = self.stores.iter().map(|store| store.value);
        let temporaries = self.temporaries.iter().map(|temporary| temporary.value);
        stores.chain(self.woken).chain([self.effects]).chain(usual).chain(temporaries)
    }

    /// The rule without what only exceptions need.
    pub fn usual_part(&self) -> Rule {
        let Some(usual) = &self.usual else { return self.clone() };
        let test = UsualCase { stores: vec![], ..*usual };
        Rule {
            stores: usual.stores.clone(),
            effects: usual.effects,
            usual: Some(test),
            ..self.clone()
        }
    }

    /// A rule on the same graph that works out only these values, and has no effects.
    pub fn only(&self, values: impl IntoIterator<Item = Id>) -> Rule {
        let mut graph = self.graph.clone();
        let start = graph.add(Kind::Start, Ty::Bool, &[]);
        let temporaries = values.into_iter().map(|value| Temporary { value, round: 1 }).collect();
        Rule { temporaries, ..Rule::new(graph, vec![], start) }
    }

    /// The nodes that the results depend on, in order.
    pub fn live(&self) -> Vec<Id> {
        let graph = &self.graph;
        let mut next = vec![None; graph.len()];
        let mut is_live = vec![false; graph.len()];
        for id in graph.ids().filter(|&id| graph[id].kind == Kind::LoopEnd) {
            if let Operands::LoopEnd { back_edges, .. } = graph[id].named() {
                back_edges.iter().for_each(|edge| next[edge.phi.index()] = Some(edge.next));
            }
        }
        let mut pending: Vec<_> = self.results().collect();
        while let Some(id) = pending.pop() {
            if std::mem::replace(&mut is_live[id.index()], true) {
                continue;
            }
            match graph[id].named() {
                // A back edge is live only if its phi is.
                Operands::LoopEnd { previous, begin, again, .. } => {
                    pending.extend([previous, begin, again])
                }
                _ => pending.extend(graph[id].operands.iter().copied().chain(next[id.index()])),
            }
        }
        graph.ids().filter(|id| is_live[id.index()]).collect()
    }

    /// How often each node is used, by live nodes or as a result.
    pub fn uses(&self) -> Vec<u32> {
        let mut uses = vec![0; self.graph.len()];
        let operands = self.live().into_iter().flat_map(|id| self.graph[id].operands.clone());
        operands.chain(self.results()).for_each(|id| uses[id.index()] += 1);
        uses
    }

    /// Roughly the instructions for one vector of `lane_width`-bit lanes.
    pub fn cost(&self, lane_width: u32) -> usize {
        // A mask is as wide as what was compared, and logic is done in the narrower of two.
        let mut widths = vec![lane_width; self.graph.len()];
        let costs = self.live().into_iter().map(|id| {
            let node = &self.graph[id];
            let wide = node.operands.iter().filter(|&&each| self.graph[each].level == Level::Lanes);
            let arriving = || wide.clone().map(|each| widths[each.index()]);
            let width = match node.ty {
                Ty::Bool => arriving().min().unwrap_or(lane_width),
                ty => ty.width(),
            };
            let registers = arriving().fold(width, u32::max) / lane_width;
            widths[id.index()] = width;
            node.cost() * registers.max(1) as usize
        });
        costs.sum::<usize>() + self.stores.len() + self.temporaries.len()
    }

    /// Whether every cell wakes on every step, so that tracking can gain nothing.
    pub fn always_wakes(&self) -> bool {
        self.woken.is_some_and(|woken| self.graph.bits(woken) == Some(1))
    }

    pub fn has_effects(&self) -> bool {
        self.graph[self.effects].kind != Kind::Start
    }

    pub fn has(&self, is_it: impl Fn(&Node) -> bool) -> bool {
        self.live().into_iter().any(|id| is_it(&self.graph[id]))
    }

    /// A new rule, in which `make` gives the counterpart of each live node from its operands'.
    pub fn rewrite(&self, make: impl FnMut(&mut Graph, Id, &[Id]) -> Id) -> Rule {
        self.rewrite_into(Graph::default(), make)
    }

    pub fn rewrite_into(
        &self,
        mut graph: Graph,
        mut make: impl FnMut(&mut Graph, Id, &[Id]) -> Id,
    ) -> Rule {
        let mut new = vec![None; self.graph.len()];
        for id in self.live() {
            let node = &self.graph[id];
            let of = |operand: Id| new[operand.index()].expect("operands are live");
            let operands = match node.named() {
                Operands::LoopEnd { previous, begin, again, back_edges } => {
                    let live = back_edges.iter().filter(|edge| new[edge.phi.index()].is_some());
                    let edges =
                        live.map(|edge| BackEdge { phi: of(edge.phi), next: of(edge.next) });
                    loop_end_operands(of(previous), of(begin), of(again), edges)
                }
                _ => node.operands.iter().copied().map(of).collect(),
            };
            graph.span = node.span;
            new[id.index()] = Some(make(&mut graph, id, &operands));
        }
        let of = |id: Id| new[id.index()].expect("results are live");
        let stores =
            |all: &[Store]| all.iter().map(|&it| Store { value: of(it.value), ..it }).collect();
        let temporaries =
            self.temporaries.iter().map(|&it| Temporary { value: of(it.value), ..it });
        Rule {
            graph,
            stores: stores(&self.stores),
            usual: self.usual.as_ref().map(|it| UsualCase {
                exception: of(it.exception),
                effects: of(it.effects),
                stores: stores(&it.stores),
            }),
            temporaries: temporaries.collect(),
            effects: of(self.effects),
            woken: self.woken.map(of),
            arrays: self.arrays.clone(),
        }
    }

    /// The same rule without its dead nodes.
    pub fn pruned(&self) -> Rule {
        self.rewrite(|graph, id, operands| graph.copy(&self.graph[id], operands))
    }

    /// The uniform nodes that something less uniform uses, in order.
    pub fn uniforms(&self) -> Vec<Id> {
        let users = self.live().into_iter().filter(|&id| self.graph[id].level > Level::Uniform);
        let used = users.flat_map(|id| self.graph[id].operands.clone()).chain(self.results());
        let mut uniforms: Vec<_> =
            used.filter(|&id| self.graph[id].level == Level::Uniform).collect();
        uniforms.sort_unstable();
        uniforms.dedup();
        uniforms
    }
}
