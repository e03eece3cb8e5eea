//! Runs a routine on symbols, and so builds its graph.
//!
//! Both sides of a branch are run, each on its own copy of the variables, which selects then
//! merge. A jump sets its copy aside until its target is reached.

mod access;
mod loops;

use std::collections::{BTreeMap, BTreeSet};

use carpet_lang::ir::{Label, Model, Stmt, Storage, VariableId};
use carpet_lang::{FieldId, Op, Ty, World};
use rustc_hash::FxHashMap;

use self::loops::LoopPlan;
use super::{Graph, Id, Kind, LocalArray, PlaneId, Position, Range, Rule, Store};

/// What a kernel may take for granted. Of the world, that is the boundary, the mask and which
/// substates were loaded; sizes and seeds stay open.
#[derive(Clone, Copy)]
pub struct Assumptions<'a> {
    pub model: &'a Model,
    pub world: &'a World,
    /// For each field, the mask's too.
    pub ranges: &'a [Range],
    pub unrolls: bool,
}

/// Builds the graph of a routine. The planes of the result are the model's fields.
pub fn lower(given: Assumptions, body: &[Stmt]) -> Rule {
    let mut in_memory = Vec::new();
    loop {
        let mut graph = Graph::default();
        let effects = graph.add(Kind::Start, Ty::Bool, &[]);
        let (jumps, loops, spilled) = Default::default();
        let mut lowering = Lowering { given, graph, effects, jumps, loops, in_memory, spilled };
        let stores = lowering.routine(body);
        let Lowering { graph, effects, spilled, .. } = lowering;
        in_memory = lowering.in_memory;
        if spilled.is_empty() {
            let variables = in_memory.iter().map(|&array| &given.model.variables[array]);
            let arrays = variables
                .map(|array| LocalArray { ty: array.ty.promoted(), length: array.length })
                .collect();
            return Rule { arrays, ..Rule::new(graph, stores, effects) }.pruned();
        }
        in_memory.extend(spilled);
    }
}

struct Lowering<'a> {
    given: Assumptions<'a>,
    graph: Graph,
    effects: Id,
    /// The jumps that have not reached their target yet.
    jumps: Vec<Jump>,
    loops: FxHashMap<*const Stmt, LoopPlan>,
    in_memory: Vec<VariableId>,
    /// Arrays that turned out to belong in memory, so that lowering must start again.
    spilled: BTreeSet<VariableId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Element(VariableId, usize),
    /// The next value of a field.
    Field(FieldId),
}

#[derive(Clone, Default)]
struct State {
    /// A slot that is absent has its starting value.
    values: BTreeMap<Slot, Id>,
    /// The conditions under which a lane gets here, outermost first.
    path: Vec<Id>,
}

/// One state for lanes that come by different ways.
struct Joined {
    state: State,
    /// The lanes that come at all.
    arrives: Id,
}

/// Lanes that are on their way to the end of the block with this label.
struct Jump {
    label: Label,
    state: State,
}

impl Lowering<'_> {
    fn routine(&mut self, body: &[Stmt]) -> Vec<Store> {
        let mut state = State::default();
        let outside = self.is_outside([0; 3]);
        let inside = self.graph.not(outside);
        state.path.push(inside);
        for array in self.in_memory.clone() {
            if self.given.model.variables[array].storage == Storage::Scratch {
                self.reset_array(array, &state);
            }
        }
        let state = self.run(body, state).unwrap_or_default();
        let updates = state.values.into_iter().filter_map(|(slot, value)| match slot {
            Slot::Field(field) => {
                let before = self.load(field, [0; 3]);
                let value = self.graph.select(inside, value, before);
                (value != before).then_some(Store { plane: PlaneId::of(field), slice: 0, value })
            }
            Slot::Element(..) => None,
        });
        updates.collect()
    }

    /// Gives the state at the end, if any lane can get there.
    fn run(&mut self, body: &[Stmt], mut state: State) -> Option<State> {
        for statement in body {
            match statement {
                Stmt::Assign(place, value) => {
                    let value = self.value(value, &state);
                    self.assign(place, value, &mut state);
                }
                Stmt::Update(update)
                    if update.yields_to_file && self.given.world.loaded[update.substate] => {}
                Stmt::Update(update) => {
                    let element = self.value(&update.element, &state);
                    let value = self.value(&update.value, &state);
                    let fields = self.given.model.substates[update.substate].fields;
                    self.set_one_of(fields.iter().map(Slot::Field), element, value, &mut state);
                }
                Stmt::Require(condition, _) => {
                    let holds = self.value(condition, &state);
                    let fails = self.graph.not(holds);
                    self.trap(fails, &state);
                    // No lane goes on from here, so a loop that runs off an array's end can be unrolled.
                    if self.graph.bits(holds) == Some(0) {
                        return None;
                    }
                }
                Stmt::Act(..) | Stmt::Ask(..) => {
                    let always = self.graph.truth(true);
                    self.trap(always, &state);
                }
                Stmt::If(condition, then, otherwise) => {
                    let condition = self.value(condition, &state);
                    state = self.branch(condition, then, otherwise, state)?;
                }
                Stmt::Block { label, locals, body } => {
                    state = self.block(*label, locals, body, state)?
                }
                Stmt::Loop(span, body) => {
                    self.graph.span = *span;
                    self.lower_loop(body, state);
                    return None;
                }
                Stmt::Leave(label) => {
                    self.jumps.push(Jump { label: *label, state });
                    return None;
                }
            }
        }
        Some(state)
    }

    fn branch(
        &mut self,
        condition: Id,
        then: &[Stmt],
        otherwise: &[Stmt],
        state: State,
    ) -> Option<State> {
        if let Some(bits) = self.graph.bits(condition) {
            return self.run(if bits == 1 { then } else { otherwise }, state);
        }
        let depth = state.path.len();
        let sides =
            [(condition, then, state.clone()), (self.graph.not(condition), otherwise, state)];
        match sides.map(|(condition, body, mut state)| {
            state.path.push(condition);
            self.run(body, state)
        }) {
            [Some(then), Some(mut state)] => {
                self.merge(condition, &then, &mut state);
                let [stays_then, stays] =
                    [&then, &state].map(|side| self.graph.all(&side.path[depth + 1..]));
                let stays = self.graph.select(condition, stays_then, stays);
                state.path.truncate(depth);
                if self.graph.bits(stays).is_none() {
                    state.path.push(stays);
                }
                Some(state)
            }
            [then, otherwise] => then.or(otherwise),
        }
    }

    fn block(
        &mut self,
        label: Label,
        locals: &[VariableId],
        body: &[Stmt],
        state: State,
    ) -> Option<State> {
        let (depth, earlier) = (state.path.len(), self.jumps.len());
        locals.iter().for_each(|&local| self.reset_array(local, &state));
        let end = self.run(body, state);
        if let Some(state) = end {
            self.jumps.push(Jump { label, state });
        }
        for Jump { state, .. } in &mut self.jumps[earlier..] {
            state.values.retain(|slot, _| match slot {
                Slot::Element(variable, _) => locals.binary_search(variable).is_err(),
                Slot::Field(_) => true,
            });
        }
        let arrivals = self
            .jumps
            .extract_if(earlier.., |jump| jump.label == label)
            .map(|jump| jump.state)
            .collect();
        let Joined { mut state, arrives } = self.join(arrivals, depth)?;
        if self.jumps.len() > earlier {
            state.path.push(arrives);
        }
        Some(state)
    }

    /// Joins lanes that come by different ways. The ways share the first `depth` conditions of
    /// their paths, which the result keeps.
    fn join(&mut self, mut arrivals: Vec<State>, depth: usize) -> Option<Joined> {
        let mut conditions = Vec::new();
        let mut ruled_out = Vec::new();
        for arrival in &arrivals {
            // An earlier way takes precedence, so a later one need not say that it is not that.
            let own =
                arrival.path[depth..].iter().copied().filter(|each| !ruled_out.contains(each));
            let condition = self.graph.all(&own.collect::<Vec<_>>());
            ruled_out.push(self.graph.not(condition));
            conditions.push(condition);
        }
        let mut state = arrivals.pop()?;
        for (arrival, &condition) in arrivals.iter().zip(&conditions).rev() {
            self.merge(condition, arrival, &mut state);
        }
        state.path.truncate(depth);
        let arrives = conditions.into_iter().reduce(|any, each| self.graph.or(any, each))?;
        Some(Joined { state, arrives })
    }

    /// Gives `state` the values of `other` where the condition holds.
    fn merge(&mut self, condition: Id, other: &State, state: &mut State) {
        for slot in differences(other, state) {
            let (then, otherwise) = (self.get(slot, other), self.get(slot, state));
            state.values.insert(slot, self.graph.select(condition, then, otherwise));
        }
    }

    /// The lanes that hold real cells and have got here.
    fn mask(&mut self, state: &State) -> Id {
        let [lane, first, end] = [Position::Lane, Position::Valid(0), Position::Valid(1)]
            .map(|position| self.graph.add(Kind::Position(position), Ty::I32, &[]));
        let bounds = [self.graph.binary(Op::Le, first, lane), self.graph.binary(Op::Lt, lane, end)];
        let (here, valid) = (self.graph.all(&state.path), self.graph.all(&bounds));
        self.graph.and(here, valid)
    }

    fn trap(&mut self, condition: Id, state: &State) {
        let path = state.path.iter().copied().chain([condition]).collect();
        let mask = self.mask(&State { path, ..State::default() });
        if self.graph.bits(mask).is_none() {
            self.effect(Kind::Trap, Ty::Bool, &[mask]);
        }
    }

    fn effect(&mut self, kind: Kind, ty: Ty, operands: &[Id]) -> Id {
        self.effects = self.graph.add(kind, ty, &[&[self.effects], operands].concat());
        self.effects
    }
}

fn differences(a: &State, b: &State) -> BTreeSet<Slot> {
    let only = |a: &State, b: &State| {
        let differing = a.values.iter().filter(|(slot, value)| b.values.get(slot) != Some(value));
        differing.map(|(&slot, _)| slot).collect::<BTreeSet<_>>()
    };
    &only(a, b) | &only(b, a)
}
