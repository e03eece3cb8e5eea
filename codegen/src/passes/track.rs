//! Has a rule say which cells cannot be left asleep.
//!
//! A cell would repeat its last turn if nothing that it read has changed. So it stays awake if it
//! changed a field, or if a value that moves with the steps (`step` itself, a draw, a steered time
//! step) had a bearing on what it did. A value that it merely computed and then ignored does not
//! count. Other uniform values are watched instead: when one changes, every cell wakes.

use std::collections::BTreeSet;

use carpet_lang::ir::{Input, Model, Storage, Variable, VariableId};
use carpet_lang::{Bits, Op, Ty};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::graph::{Evaluated, Graph, Hoisted, Id, Kind, Level, Operands, Range, Rule, StepInputs};

/// The uniform values that sleeping cells rely on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Watch {
    values: Hoisted,
    /// For each value, the steered variables that keep its readers awake while they move.
    sources: Vec<BTreeSet<VariableId>>,
    /// For each, its type if it counts as still while it is 0.
    still_at_zero: Vec<Option<Ty>>,
    /// The arrays that lanes index, whose elements follow the values.
    tables: BTreeSet<VariableId>,
}

impl Watch {
    /// The watch for a rule that has not been through [`track`].
    pub(crate) fn of(rule: &Rule, model: &Model) -> Watch {
        let (mut graph, motions) = (rule.graph.clone(), motions(&rule.graph, model));
        let mut watched = rule.uniforms();
        watched.retain(|id| !motions[id.index()].every_step);
        let mut sources: Vec<_> =
            watched.iter().map(|id| motions[id.index()].steered.clone()).collect();
        let still_at_zero =
            watched.iter().map(|&id| is_still_at_zero(&graph, id).then(|| graph[id].ty)).collect();
        for id in rule.live() {
            if let Some(Scaling { op, factor, .. }) = scaling(&graph, &motions, id) {
                let zero = graph.number(graph[factor].ty, 0);
                watched.push(graph.binary(op, zero, factor));
                sources.push(BTreeSet::new());
            }
        }
        let tables = rule.live().into_iter().filter_map(|id| match graph[id].kind {
            Kind::Lookup(table) if graph[id].level > Level::Uniform => Some(table),
            _ => None,
        });
        let tables =
            tables.filter(|&table| model.variables[table].storage != Storage::Constant).collect();
        Watch { values: Hoisted::new(&graph, &watched), sources, still_at_zero, tables }
    }

    pub fn reads_step(&self) -> bool {
        self.values.reads_step()
    }

    /// The steered variables that the rule asks about.
    pub fn steered(&self) -> impl Iterator<Item = VariableId> {
        self.sources.iter().flatten().copied()
    }

    pub fn evaluate(&self, at: &StepInputs, known: &mut Evaluated, values: &mut Vec<Bits>) {
        self.values.evaluate(at, known);
        values.clone_from(&known.results);
        values.extend(self.tables.iter().flat_map(|&table| at.model.elements(table, at.shared)));
    }

    /// Whether going from one step's values to the next one's must wake every cell.
    pub fn wakes_all(&self, before: &[Bits], after: &[Bits], was_moving: &[VariableId]) -> bool {
        let has_awake_readers = |index: usize| {
            let ty = self.still_at_zero.get(index).copied().flatten();
            let mut sources = self.sources.get(index).into_iter().flatten();
            sources.any(|it| was_moving.contains(it))
                && ty.is_none_or(|ty| ty.to_f64(before[index]) != 0.0)
        };
        let mut values = before.iter().zip(after).enumerate();
        values.any(|(index, (before, after))| before != after && !has_awake_readers(index))
    }
}

/// What a uniform value moves with. One that moves with nothing is only watched.
#[derive(Clone, Default)]
struct Motion {
    every_step: bool,
    steered: BTreeSet<VariableId>,
}

/// Sets [`Rule::woken`], which is constant if no cell can ever sleep.
pub fn track(rule: &Rule, model: &Model, ranges: &[Range]) -> Rule {
    let mut rule = rule.clone();
    let live = rule.live();
    let graph = &mut rule.graph;
    let motions = motions(graph, model);

    let (never, always) = (graph.truth(false), graph.truth(true));

    // For each node outside all loops, the lanes in which something moving bears on it.
    let mut moved: FxHashMap<Id, Id> = FxHashMap::default();
    let mut woken = never;
    for id in live {
        let node = graph[id].clone();
        let of = |operand: &Id| moved.get(operand).copied().unwrap_or(never);
        let Motion { every_step, steered } = &motions[id.index()];
        let mut own = steered.iter().fold(never, |any, &it| {
            let is_moving = graph.add(Kind::IsMoving(it), Ty::Bool, &[]);
            graph.or(any, is_moving)
        });
        if *every_step {
            own = always;
        } else if own != never && is_still_at_zero(graph, id) {
            let is_nonzero = graph.with(Op::Ne, id, 0);
            own = graph.and(own, is_nonzero);
        }
        let any = node.operands.iter().map(of).fold(own, |any, each| graph.or(any, each));
        let outermost = std::iter::successors(node.scope, |&begin| graph[begin].scope).last();
        let bearing = match node.named() {
            _ if node.level <= Level::Uniform => own,
            _ if let Some(begin) = outermost => {
                let any = if node.kind == Kind::Trap { always } else { any };
                let entering = graph.and(graph.entry_mask(begin), any);
                woken = graph.or(woken, entering);
                continue;
            }
            _ if let Some(mask) = effect_mask(graph, id) => {
                let acts = graph.and(mask, if node.kind == Kind::Trap { always } else { any });
                let acts = graph.or(acts, of(&mask));
                woken = graph.or(woken, acts);
                continue;
            }
            _ if let Some(Scaling { value, factor, .. }) = scaling(graph, &motions, id) => {
                let is_nonzero = graph.with(Op::Ne, value, 0);
                let scaled = graph.and(of(&factor), is_nonzero);
                graph.or(of(&value), scaled)
            }
            Operands::Select { condition, then, otherwise } => {
                let taken = graph.select(condition, of(&then), of(&otherwise));
                graph.or(of(&condition), taken)
            }
            // A side that settles the matter without moving hides the other.
            Operands::Op { op: op @ (Op::And | Op::Or), arguments: [a, b] }
                if node.ty == Ty::Bool =>
            {
                let open = [a, b].map(|&side| {
                    let passes = if op == Op::And { side } else { graph.not(side) };
                    graph.or(of(&side), passes)
                });
                graph.all(&[any, open[0], open[1]])
            }
            _ => any,
        };
        moved.insert(id, bearing);
    }
    for store in &rule.stores {
        let before = Kind::Load { plane: store.plane, offset: [0; 3] };
        let before =
            graph.add_within(before, graph[store.value].ty, &[], ranges[store.plane.field()]);
        let [before, after] = [before, store.value].map(|value| match graph[value].ty {
            ty if ty.is_float() => {
                graph.op(Op::Reinterpret, Ty::integer(ty.width(), true), &[value])
            }
            _ => value,
        });
        let changed = graph.binary(Op::Ne, before, after);
        woken = [changed, moved.get(&store.value).copied().unwrap_or(never)]
            .into_iter()
            .fold(woken, |any, each| graph.or(any, each));
    }
    rule.woken = Some(woken);
    rule
}

/// A product such as `dt * rain` stays 0 for as long as it does not rain, however `dt` moves.
fn is_still_at_zero(graph: &Graph, id: Id) -> bool {
    let has_two_factors = |[a, b]: [Id; 2]| match (graph.bits(a), graph.bits(b)) {
        (None, None) => true,
        (None, _) => is_still_at_zero(graph, a),
        _ => is_still_at_zero(graph, b),
    };
    match graph[id].kind {
        Kind::Op(Op::Convert | Op::Neg) => is_still_at_zero(graph, graph[id].operands[0]),
        Kind::Op(op @ (Op::Mul | Op::Div)) => graph.matches(id, op).is_some_and(has_two_factors),
        _ => false,
    }
}

/// A cell's value times, or divided by, one that steering moves.
struct Scaling {
    op: Op,
    value: Id,
    factor: Id,
}

/// Where the value is 0, as a flux is on dry ground, the factor has no bearing while it keeps its
/// sign and stays finite. So what it makes of 0 is watched.
fn scaling(graph: &Graph, motions: &[Motion], id: Id) -> Option<Scaling> {
    let (op, value, factor) = match (graph[id].kind, &graph[id].operands[..]) {
        (Kind::Op(Op::Mul), &[a, b]) if graph[a].level <= Level::Uniform => (Op::Mul, b, a),
        (Kind::Op(op @ (Op::Mul | Op::Div)), &[a, b]) => (op, a, b),
        _ => return None,
    };
    let Motion { every_step, steered } = &motions[factor.index()];
    let is_steered = !every_step && !steered.is_empty();
    (is_steered && graph[id].ty.is_float() && graph[value].level == Level::Lanes)
        .then_some(Scaling { op, value, factor })
}

/// The lanes in which the node has its effect, if it is an effect with a mask.
fn effect_mask(graph: &Graph, id: Id) -> Option<Id> {
    match graph[id].named() {
        Operands::Trap { mask, .. }
        | Operands::LocalLoad { mask, .. }
        | Operands::LocalStore { mask, .. } => Some(mask),
        Operands::LoopBegin { .. } | Operands::LoopEnd { .. } => Some(graph.entry_mask(id)),
        _ => None,
    }
}

/// How each uniform node moves.
fn motions(graph: &Graph, model: &Model) -> Vec<Motion> {
    let steered: Vec<_> = model.variables.iter().enumerate().filter(|it| it.1.is_steered).collect();
    let mut motions: Vec<Motion> = Vec::new();
    for id in graph.ids() {
        let (node, mut motion) = (&graph[id], Motion::default());
        let reads_step =
            node.operands.first().is_some_and(|&a| graph[a].kind == Kind::Input(Input::Step));
        // Conditions and `step / n` hold still for many steps.
        let holds_still =
            node.ty == Ty::Bool || reads_step && matches!(node.kind, Kind::Op(Op::Div | Op::Shr));
        if node.level <= Level::Uniform && !holds_still {
            let is_read = |(id, variable): &&(VariableId, &Variable)| match node.kind {
                Kind::Shared(slot) => variable.slots().contains(&slot),
                kind => kind == Kind::Lookup(*id),
            };
            motion.steered.extend(steered.iter().find(is_read).map(|it| it.0));
            motion.every_step = node.kind == Kind::Input(Input::Step);
            for operand in node.operands.iter().map(|operand| &motions[operand.index()]) {
                motion.every_step |= operand.every_step;
                motion.steered.extend(&operand.steered);
            }
        }
        motions.push(motion);
    }
    motions
}
