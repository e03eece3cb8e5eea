//! Orders a rule's nodes, and gathers those that only one side of a branch needs behind a test,
//! so that a vector in which no lane takes that side skips them.
//!
//! This works from the selects, so it does not matter whether the model said `if`, `?:`, `&&` or
//! `return`. What is skipped comes out as zero, in lanes that nothing goes on to use.

use std::collections::VecDeque;

use carpet_lang::ir::Model;
use carpet_lang::{Op, Ty};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Graph, Id, Kind, Level, Node, Operands, Position, Rule};

/// A condition, and the value that it must have.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Literal {
    pub condition: Id,
    pub holds: bool,
}

pub enum Step {
    Node(Id),
    /// Needed only if some lane meets all of these.
    Guard(Vec<Literal>, Vec<Step>),
    /// A `LoopEnd` with what it repeats.
    Loop(Id, Vec<Step>),
}

/// The instructions that a test must save if its condition is the same for all lanes.
const WORTH_A_SCALAR_TEST: usize = 5;
/// The instructions that a test of a mask must save.
const WORTH_A_MASK_TEST: usize = 28;
/// The instructions that a test of a mask must save in a dense kernel, where every cell is busy.
const WORTH_A_DENSE_TEST: usize = 90;
/// What is rarely needed counts so many times, since its test is never mispredicted.
const RARE_WEIGHT: usize = 8;
const MOST_LITERALS: usize = 8;

pub fn arrange(model: &Model, rule: &Rule, floor: u32, skips: bool, is_dense: bool) -> Vec<Step> {
    let graph = &rule.graph;
    let live = rule.live();
    let mut members: FxHashMap<Option<Id>, Vec<Id>> = FxHashMap::default();
    for &id in live.iter().filter(|&&id| is_scheduled(graph, id)) {
        members.entry(graph[id].scope).or_default().push(id);
    }
    let needs = if skips { needs(rule, &live) } else { vec![Vec::new(); graph.len()] };
    Arranger { model, graph, floor, is_dense, needs, members, placed: FxHashSet::default() }
        .scope(None, &[])
}

/// The conditions that guards test, as often as they do.
pub fn tested(steps: &[Step]) -> Vec<Id> {
    let conditions = steps.iter().flat_map(|step| match step {
        Step::Node(_) => vec![],
        Step::Guard(literals, inner) => {
            literals.iter().map(|each| each.condition).chain(tested(inner)).collect()
        }
        Step::Loop(_, inner) => tested(inner),
    });
    conditions.collect()
}

/// Whether a guard holds the library's way with extreme arguments.
pub fn is_rarely_entered(
    model: &Model,
    graph: &Graph,
    literals: &[Literal],
    inner: &[Step],
) -> bool {
    inner.iter().any(|step| {
        let Step::Node(id) = step else { return false };
        let is_in_same_call = |it: &Literal| graph[it.condition].span == graph[*id].span;
        is_rare(model, &graph[*id]) && literals.iter().any(is_in_same_call)
    })
}

/// The library leaves extreme arguments to scalar code, or for a `float` to `double`.
fn is_rare(model: &Model, node: &Node) -> bool {
    matches!(node.kind, Kind::Op(Op::Libm(_)))
        || node.ty == Ty::F64 && model.float_library_calls.contains(&node.span)
}

/// The share of a rule's instructions that a vector is likely to need.
pub fn likely_share(model: &Model, rule: &Rule) -> f64 {
    share_at(model, rule, 0.4)
}

/// The same if a vector passes each test of its lanes by this chance.
pub fn share_at(model: &Model, rule: &Rule, chance: f64) -> f64 {
    fn cost(graph: &Graph, steps: &[Step], weight: &dyn Fn(&[Literal], &[Step]) -> f64) -> f64 {
        let costs = steps.iter().map(|step| match step {
            Step::Node(id) => graph[*id].cost() as f64,
            Step::Loop(id, inner) => graph[*id].cost() as f64 + cost(graph, inner, weight),
            Step::Guard(literals, inner) => weight(literals, inner) * cost(graph, inner, weight),
        });
        costs.sum()
    }
    let (graph, steps) = (&rule.graph, arrange(model, rule, 32, true, false));
    let weight = |literals: &[Literal], inner: &[Step]| {
        let tests = literals.iter().filter(|each| graph[each.condition].level == Level::Lanes);
        match is_rarely_entered(model, graph, literals, inner) {
            true => 0.0,
            false => chance.powi(tests.count() as i32),
        }
    };
    // Loads have no steps, and are not skipped.
    let loads =
        rule.live().into_iter().filter(|&id| !is_scheduled(graph, id)).map(|id| graph[id].cost());
    let fixed = (1 + loads.sum::<usize>()) as f64;
    (fixed + cost(graph, &steps, &weight)) / (fixed + cost(graph, &steps, &|_, _| 1.0))
}

/// Whether the node gets a step. Other nodes are written where they are first used, or by
/// their loop.
fn is_scheduled(graph: &Graph, id: Id) -> bool {
    let node = &graph[id];
    node.level > Level::Uniform
        && !matches!(
            node.kind,
            Kind::Load { .. }
                | Kind::Temporary { .. }
                | Kind::Position(_)
                | Kind::Start
                | Kind::LoopBegin
                | Kind::Phi { .. }
        )
}

/// For each node, conditions that hold in every lane that needs it.
fn needs(rule: &Rule, live: &[Id]) -> Vec<Vec<Literal>> {
    let graph = &rule.graph;
    let mut needs: Vec<Option<Vec<Literal>>> = vec![None; graph.len()];
    rule.results().for_each(|id| needs[id.index()] = Some(vec![]));
    let under = |mask: Id| with(graph, vec![], mask, true);
    for &id in live.iter().rev() {
        let node = &graph[id];
        let named = node.named();
        let own = match named {
            Operands::LoopEnd { .. } => under(graph.entry_mask(id)),
            Operands::LocalLoad { mask, .. } | Operands::LocalStore { mask, .. } => under(mask),
            _ if node.kind.is_effect() => vec![],
            _ => needs[id.index()].clone().unwrap_or_default(),
        };
        let scope = match named {
            Operands::LoopEnd { begin, .. } => Some(begin),
            _ => node.scope,
        };
        for &operand in &node.operands {
            let loops = std::iter::successors(scope, |&begin| graph[begin].scope);
            let entered = loops.take_while(|&begin| Some(begin) != graph[operand].scope).last();
            let need = match named {
                Operands::LoopResult { .. } => vec![],
                Operands::LocalLoad { mask, .. } | Operands::LocalStore { mask, .. }
                    if operand == mask =>
                {
                    vec![]
                }
                _ if let Some(begin) = entered => under(graph.entry_mask(begin)),
                Operands::LoopEnd { .. } => vec![],
                Operands::Select { condition, then, .. } if operand != condition => {
                    with(graph, own.clone(), condition, operand == then)
                }
                Operands::Op { op: op @ (Op::And | Op::Or), arguments: &[first, _] }
                    if node.ty == Ty::Bool && operand != first =>
                {
                    with(graph, own.clone(), first, op == Op::And)
                }
                _ => own.clone(),
            };
            match &mut needs[operand.index()] {
                Some(known) => known.retain(|literal| need.contains(literal)),
                unknown => *unknown = Some(need),
            }
        }
        needs[id.index()] = Some(own);
    }
    needs.into_iter().map(Option::unwrap_or_default).collect()
}

/// Adds what follows from `condition` having this value.
fn with(graph: &Graph, mut literals: Vec<Literal>, condition: Id, holds: bool) -> Vec<Literal> {
    let mut pending = vec![(condition, holds)];
    for _ in 0..8 * MOST_LITERALS {
        if literals.len() >= MOST_LITERALS {
            break;
        }
        let Some((id, holds)) = pending.pop() else { break };
        let node = &graph[id];
        let is_about_lanes =
            node.operands.iter().any(|&each| graph[each].kind == Kind::Position(Position::Lane));
        match (node.kind, holds) {
            _ if let Some([opposite]) = graph.matches(id, Op::Not) => {
                pending.push((opposite, !holds))
            }
            (Kind::Op(Op::And), true) | (Kind::Op(Op::Or), false) => {
                pending.extend(node.operands.iter().rev().map(|&each| (each, holds)));
            }
            _ if is_about_lanes
                || node.level == Level::Constant
                || literals.contains(&Literal { condition: id, holds }) => {}
            _ => literals.push(Literal { condition: id, holds }),
        }
    }
    literals
}

/// Nodes, divided around a test.
#[derive(Default)]
struct Split {
    before: VecDeque<Id>,
    inside: VecDeque<Id>,
    after: VecDeque<Id>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Before,
    Inside,
    After,
}

struct Arranger<'a> {
    model: &'a Model,
    graph: &'a Graph,
    floor: u32,
    is_dense: bool,
    needs: Vec<Vec<Literal>>,
    /// The nodes directly within each loop, and outside all.
    members: FxHashMap<Option<Id>, Vec<Id>>,
    placed: FxHashSet<Id>,
}

impl Arranger<'_> {
    fn scope(&mut self, begin: Option<Id>, tested: &[Literal]) -> Vec<Step> {
        let members = self.members.get(&begin).cloned().unwrap_or_default();
        self.sequence(members.into(), tested)
    }

    fn sequence(&mut self, mut rest: VecDeque<Id>, tested: &[Literal]) -> Vec<Step> {
        // What each literal could still save, which spares most searches.
        let mut savings: FxHashMap<Literal, usize> = FxHashMap::default();
        for &id in &rest {
            self.needs[id.index()].iter().for_each(|&literal| {
                *savings.entry(literal).or_default() += self.cost(id, &literal)
            });
        }
        let mut steps = Vec::new();
        while let Some(&first) = rest.front() {
            let open = self.needs[first.index()]
                .iter()
                .filter(|&each| !tested.contains(each) && self.is_known(each));
            let found = open.filter(|each| savings[each] >= self.worth(each)).find_map(|literal| {
                let parts = self.split(&rest, literal);
                (parts.inside.iter().map(|&id| self.cost(id, literal)).sum::<usize>()
                    >= self.worth(literal))
                .then_some(parts)
            });
            let Some(Split { before, inside, after }) = found else {
                rest.pop_front();
                for literal in &self.needs[first.index()] {
                    savings
                        .entry(*literal)
                        .and_modify(|saving| *saving -= self.cost(first, literal));
                }
                steps.push(self.single(first, tested));
                continue;
            };
            steps.extend(self.sequence(before, tested));
            let is_common = |literal: &Literal| {
                inside.iter().all(|id| self.needs[id.index()].contains(literal))
            };
            let common = self.needs[first.index()]
                .iter()
                .copied()
                .filter(|each| self.is_known(each) && is_common(each));
            let common: Vec<_> = common.collect();
            let inner = self.sequence(inside, &[tested, &common].concat());
            steps.push(Step::Guard(common, inner));
            rest = after;
        }
        steps
    }

    fn single(&mut self, id: Id, tested: &[Literal]) -> Step {
        self.placed.insert(id);
        match self.graph[id].named() {
            Operands::LoopEnd { begin, .. } => Step::Loop(id, self.scope(Some(begin), tested)),
            _ => Step::Node(id),
        }
    }

    /// Divides the nodes around a test of `literal`.
    fn split(&self, rest: &VecDeque<Id>, literal: &Literal) -> Split {
        let is_guarded = |id: &Id| self.needs[id.index()].contains(literal);
        let end = rest.iter().rposition(is_guarded).map_or(0, |last| last + 1);
        // A node stays after its own conditions too, so that it can still be put behind those.
        let inputs = |id: Id| {
            let conditions = self.needs[id.index()].iter().map(|each| each.condition);
            self.inputs(id).into_iter().chain(conditions)
        };
        let mut part_of: FxHashMap<Id, Part> = FxHashMap::default();
        for id in rest.range(..end) {
            let latest = inputs(*id).filter_map(|input| part_of.get(&input).copied()).max();
            let part = match latest.unwrap_or(Part::Before) {
                latest if is_guarded(id) => latest.max(Part::Inside),
                Part::Before => Part::Before,
                Part::Inside | Part::After => Part::After,
            };
            part_of.insert(*id, part);
        }
        let mut wanted = FxHashSet::default();
        for id in rest.range(..end).rev() {
            if part_of[id] == Part::Inside || wanted.contains(id) {
                wanted.extend(inputs(*id));
            } else {
                part_of.insert(*id, Part::After);
            }
        }
        let mut split = Split::default();
        for &id in rest {
            match part_of.get(&id) {
                Some(Part::Before) => split.before.push_back(id),
                Some(Part::Inside) => split.inside.push_back(id),
                Some(Part::After) | None => split.after.push_back(id),
            }
        }
        split
    }

    /// The operands, which for a loop include those of everything in it.
    fn inputs(&self, id: Id) -> Vec<Id> {
        let node = &self.graph[id];
        let mut inputs = node.operands.clone();
        if let Operands::LoopEnd { begin, back_edges, .. } = node.named() {
            let entries = back_edges.iter().map(|edge| edge.phi).chain([begin]);
            inputs.extend(entries.flat_map(|each| &self.graph[each].operands));
            inputs.extend(
                self.members
                    .get(&Some(begin))
                    .into_iter()
                    .flatten()
                    .flat_map(|&inner| self.inputs(inner)),
            );
        }
        inputs
    }

    fn is_known(&self, &Literal { condition, .. }: &Literal) -> bool {
        self.placed.contains(&condition) || self.graph[condition].level <= Level::Uniform
    }

    fn worth(&self, &Literal { condition, .. }: &Literal) -> usize {
        match self.graph[condition].level {
            Level::Lanes if self.is_dense => WORTH_A_DENSE_TEST,
            Level::Lanes => WORTH_A_MASK_TEST,
            _ => WORTH_A_SCALAR_TEST,
        }
    }

    /// What a test of `literal` saves by skipping a node.
    fn cost(&self, id: Id, literal: &Literal) -> usize {
        let node = &self.graph[id];
        let weight = match is_rare(self.model, node) {
            false => 1,
            true if self.graph[literal.condition].span == node.span => RARE_WEIGHT,
            // The library's own test skips it anyway.
            true => 0,
        };
        weight * node.cost() * (node.ty.width() / self.floor).max(1) as usize
    }
}
