//! Orders a rule's nodes, and gathers those that only one side of a branch needs behind a test,
//! so that a vector in which no lane takes that side skips them.
//!
//! This works from the selects, so it does not matter whether the model said `if`, `?:`, `&&` or
//! `return`. What is skipped comes out as zero, in lanes that nothing goes on to use.

use std::collections::{HashMap, HashSet, VecDeque};

use carpet_lang::Op;

use crate::graph::{Graph, Id, Kind, Level, Position, Rule};

/// A condition, and the value that it must have.
pub type Literal = (Id, bool);

pub enum Step {
    Node(Id),
    /// Needed only if some lane meets all of these.
    Guard(Vec<Literal>, Vec<Step>),
    /// A `LoopEnd` with what it repeats.
    Loop(Id, Vec<Step>),
}

/// The instructions that a test must save: if it is the same for all lanes, if it is not, and if
/// it is not and the kernel is for where everything is busy.
const WORTH_A_TEST: [usize; 3] = [5, 28, 90];
const MOST_LITERALS: usize = 8;

pub fn arrange(rule: &Rule, floor: u32, skips: bool, is_dense: bool) -> Vec<Step> {
    let graph = &rule.graph;
    let live = rule.live();
    let mut members: HashMap<Option<Id>, Vec<Id>> = HashMap::new();
    for &id in live.iter().filter(|&&id| is_scheduled(graph, id)) {
        members.entry(graph[id].scope).or_default().push(id);
    }
    let needs = if skips { needs(rule, &live) } else { vec![Vec::new(); graph.len()] };
    Arranger { graph, floor, is_dense, needs, members, placed: HashSet::new() }.scope(None, &[])
}

/// The conditions that guards test, as often as they do.
pub fn tested(steps: &[Step]) -> Vec<Id> {
    let conditions = steps.iter().flat_map(|step| match step {
        Step::Node(_) => vec![],
        Step::Guard(literals, inner) => {
            literals.iter().map(|each| each.0).chain(tested(inner)).collect()
        }
        Step::Loop(_, inner) => tested(inner),
    });
    conditions.collect()
}

/// The share of a rule's instructions that a vector is likely to need.
pub fn likely_share(rule: &Rule) -> f64 {
    fn cost(graph: &Graph, steps: &[Step], chance: f64) -> f64 {
        let costs = steps.iter().map(|step| match step {
            Step::Node(id) => graph[*id].cost() as f64,
            Step::Loop(id, inner) => graph[*id].cost() as f64 + cost(graph, inner, chance),
            Step::Guard(literals, inner) => {
                let tests = literals.iter().filter(|each| graph[each.0].level == Level::Lanes);
                chance.powi(tests.count() as i32) * cost(graph, inner, chance)
            }
        });
        costs.sum()
    }
    let steps = arrange(rule, 32, true, false);
    (1.0 + cost(&rule.graph, &steps, 0.4)) / (1.0 + cost(&rule.graph, &steps, 1.0))
}

/// The others are written where they are first used, or by their loop.
fn is_scheduled(graph: &Graph, id: Id) -> bool {
    let node = &graph[id];
    node.level > Level::Uniform
        && !matches!(
            node.kind,
            Kind::Load { .. }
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
        let own = match node.kind {
            Kind::LoopEnd => under(graph[node.operands[1]].operands[1]),
            Kind::LocalLoad(_) | Kind::LocalStore(_) => under(node.operands[1]),
            kind if kind.is_effect() => vec![],
            _ => needs[id.index()].clone().unwrap_or_default(),
        };
        let scope = if node.kind == Kind::LoopEnd { Some(node.operands[1]) } else { node.scope };
        for (position, &operand) in node.operands.iter().enumerate() {
            let loops = std::iter::successors(scope, |&begin| graph[begin].scope);
            let entered = loops.take_while(|&begin| Some(begin) != graph[operand].scope).last();
            let need = match (node.kind, position) {
                (Kind::LoopResult, _) | (Kind::LocalLoad(_) | Kind::LocalStore(_), 1) => vec![],
                _ if let Some(begin) = entered => under(graph[begin].operands[1]),
                (Kind::LoopEnd, _) => vec![],
                (Kind::Op(Op::Select), 1 | 2) => {
                    with(graph, own.clone(), node.operands[0], position == 1)
                }
                (Kind::Op(op @ (Op::And | Op::Or)), 1) if node.ty == carpet_lang::Ty::Bool => {
                    with(graph, own.clone(), node.operands[0], op == Op::And)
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
        let Some((id, holds)) = pending.pop().filter(|_| literals.len() < MOST_LITERALS) else {
            break;
        };
        let node = &graph[id];
        let is_about_lanes =
            node.operands.iter().any(|&each| graph[each].kind == Kind::Position(Position::Lane));
        match (node.kind, holds) {
            (Kind::Op(Op::Not), _) => pending.push((node.operands[0], !holds)),
            (Kind::Op(Op::And), true) | (Kind::Op(Op::Or), false) => {
                pending.extend(node.operands.iter().rev().map(|&each| (each, holds)));
            }
            _ if is_about_lanes
                || node.level == Level::Constant
                || literals.contains(&(id, holds)) => {}
            _ => literals.push((id, holds)),
        }
    }
    literals
}

struct Arranger<'a> {
    graph: &'a Graph,
    floor: u32,
    is_dense: bool,
    needs: Vec<Vec<Literal>>,
    /// The nodes directly within each loop, and outside all.
    members: HashMap<Option<Id>, Vec<Id>>,
    placed: HashSet<Id>,
}

impl Arranger<'_> {
    fn scope(&mut self, begin: Option<Id>, tested: &[Literal]) -> Vec<Step> {
        let members = self.members.get(&begin).cloned().unwrap_or_default();
        self.sequence(members.into(), tested)
    }

    fn sequence(&mut self, mut rest: VecDeque<Id>, tested: &[Literal]) -> Vec<Step> {
        // What each literal could still save, which spares most searches.
        let mut savings: HashMap<Literal, usize> = HashMap::new();
        for &id in &rest {
            self.needs[id.index()]
                .iter()
                .for_each(|&literal| *savings.entry(literal).or_default() += self.cost(id));
        }
        let mut steps = Vec::new();
        while let Some(&first) = rest.front() {
            let open = self.needs[first.index()]
                .iter()
                .filter(|&each| !tested.contains(each) && self.is_known(each));
            let found = open.filter(|each| savings[each] >= self.worth(each)).find_map(|literal| {
                let parts = self.split(&rest, literal);
                (parts[1].iter().map(|&id| self.cost(id)).sum::<usize>() >= self.worth(literal))
                    .then_some(parts)
            });
            let Some([before, inside, after]) = found else {
                rest.pop_front();
                for literal in &self.needs[first.index()] {
                    savings.entry(*literal).and_modify(|saving| *saving -= self.cost(first));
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
        match self.graph[id].kind {
            Kind::LoopEnd => Step::Loop(id, self.scope(Some(self.graph[id].operands[1]), tested)),
            _ => Step::Node(id),
        }
    }

    /// What must come before a test of `literal`, what goes behind it, and the rest.
    fn split(&self, rest: &VecDeque<Id>, literal: &Literal) -> [VecDeque<Id>; 3] {
        let is_guarded = |id: &Id| self.needs[id.index()].contains(literal);
        let end = rest.iter().rposition(is_guarded).map_or(0, |last| last + 1);
        // A node stays after its own conditions too, so that it can still be put behind those.
        let inputs = |id: Id| {
            let conditions = self.needs[id.index()].iter().map(|each| each.0);
            self.inputs(id).into_iter().chain(conditions)
        };
        let mut part_of: HashMap<Id, usize> = HashMap::new();
        for id in rest.range(..end) {
            let latest =
                inputs(*id).filter_map(|input| part_of.get(&input).copied()).max().unwrap_or(0);
            part_of.insert(*id, if is_guarded(id) { latest.max(1) } else { (2 * latest).min(2) });
        }
        let mut wanted = HashSet::new();
        for id in rest.range(..end).rev() {
            if part_of[id] == 1 || wanted.contains(id) {
                wanted.extend(inputs(*id));
            } else {
                part_of.insert(*id, 2);
            }
        }
        let mut parts: [VecDeque<Id>; 3] = Default::default();
        rest.iter().for_each(|id| parts[part_of.get(id).copied().unwrap_or(2)].push_back(*id));
        parts
    }

    /// The operands, which for a loop include those of everything in it.
    fn inputs(&self, id: Id) -> Vec<Id> {
        let node = &self.graph[id];
        let mut inputs = node.operands.clone();
        if node.kind == Kind::LoopEnd {
            let begin = node.operands[1];
            let carried = node.operands[3..].iter().step_by(2).chain([&begin]);
            inputs.extend(carried.flat_map(|&each| &self.graph[each].operands));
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

    fn is_known(&self, &(condition, _): &Literal) -> bool {
        self.placed.contains(&condition) || self.graph[condition].level <= Level::Uniform
    }

    fn worth(&self, &(condition, _): &Literal) -> usize {
        WORTH_A_TEST[if self.graph[condition].level < Level::Lanes {
            0
        } else {
            1 + usize::from(self.is_dense)
        }]
    }

    fn cost(&self, id: Id) -> usize {
        let node = &self.graph[id];
        node.cost() * (node.ty.width() / self.floor).max(1) as usize
    }
}
