//! Unrolls short loops, and runs the others until their last lane is done.

use std::collections::BTreeMap;

use carpet_lang::Ty;
use carpet_lang::ir::{Label, Stmt};

use super::{Joined, Jump, Lowering, Slot, State, differences};
use crate::graph::{BackEdge, Id, Kind, Level, loop_end_operands};

const MOST_TURNS: usize = 1024;
/// A loop that cells leave at different times is unrolled only as far as a round of neighbours.
const MOST_TURNS_WITH_EXITS: usize = 9;
/// One that all cells leave together may go round all neighbours in three dimensions.
const MOST_TURNS_BY_PARAMETER: usize = 27;
/// Vector operations for one loop, and for a routine after which only tiny loops are unrolled.
const LOOP_BUDGET: usize = 2000;
const ROUTINE_BUDGET: usize = 12_000;

/// What trying a loop has shown so far. It only ever gets less hopeful.
#[derive(Clone, Default, PartialEq)]
pub struct LoopPlan {
    stays_rolled: bool,
    /// Whether lanes can leave at different turns.
    diverges: bool,
    /// The slots that turns change.
    phis: BTreeMap<Slot, PhiPlan>,
}

#[derive(Clone, PartialEq)]
struct PhiPlan {
    level: Level,
    /// Whether the slot is only ever 0 or 1, so that a mask can hold it.
    is_truth: bool,
}

/// The jumps from a loop to one target, joined.
struct Exit {
    label: Label,
    joined: Joined,
}

/// A point to which lowering can go back.
struct Mark {
    nodes: usize,
    jumps: usize,
    effects: Id,
}

impl Lowering<'_> {
    /// Every way out of a loop is a jump.
    pub(super) fn lower_loop(&mut self, body: &[Stmt], state: State) {
        let (key, span) = (body.as_ptr(), self.graph.span);
        let mark = Mark { nodes: self.graph.len(), jumps: self.jumps.len(), effects: self.effects };
        let mut plan = self.loops.get(&key).cloned().unwrap_or_default();
        let mut is_done =
            self.given.unrolls && !plan.stays_rolled && self.unroll(body, state.clone(), &mark);
        plan.stays_rolled |= !is_done;
        while !is_done {
            self.graph.truncate(mark.nodes);
            self.jumps.truncate(mark.jumps);
            (self.effects, self.graph.span) = (mark.effects, span);
            is_done = self.roll(body, &state, &mut plan);
        }
        self.loops.insert(key, plan);
    }

    fn unroll(&mut self, body: &[Stmt], mut state: State, mark: &Mark) -> bool {
        let budget = if mark.nodes > ROUTINE_BUDGET { LOOP_BUDGET / 20 } else { LOOP_BUDGET };
        let (mut spent, mut counted, depth) = (0, mark.nodes, state.path.len());
        for turn in 0..=MOST_TURNS {
            match self.run(body, state) {
                Some(next) => state = next,
                None => return true,
            }
            let added =
                self.graph.nodes[counted..].iter().filter(|node| node.level > Level::Uniform);
            (spent, counted) = (spent + added.count(), self.graph.len());
            let mut exits =
                self.jumps[mark.jumps..].iter().flat_map(|jump| &jump.state.path[depth..]);
            let most = match exits.any(|&it| self.graph[it].level > Level::Uniform) {
                true => MOST_TURNS_WITH_EXITS,
                false => MOST_TURNS_BY_PARAMETER,
            };
            if spent > budget || self.jumps.len() > mark.jumps && turn >= most {
                break;
            }
        }
        false
    }

    /// Builds the loop by the plan. If the plan was too hopeful, mends it and gives up.
    fn roll(&mut self, body: &[Stmt], before: &State, plan: &mut LoopPlan) -> bool {
        let (hoped, depth, earlier) = (plan.clone(), before.path.len(), self.jumps.len());
        let entering = self.mask(before);
        let begin = self.effect(Kind::LoopBegin, Ty::Bool, &[entering]);
        let mut state = before.clone();
        let mut phis = Vec::new();
        for (&slot, phi) in &mut plan.phis {
            let first = self.get(slot, before);
            let (ty, first) = (self.graph[first].ty, self.phi_input(first, phi));
            let variable = self.phi(begin, first, phi.level);
            state.values.insert(slot, self.graph.convert(variable, ty));
            phis.push(variable);
        }
        let running = plan.diverges.then(|| self.phi(begin, entering, Level::Lanes));
        state.path.extend(running);

        let start = state.clone();
        let (end, stays) = match self.run(body, state) {
            Some(end) => (end.clone(), self.graph.all(&end.path[depth..])),
            None => (start.clone(), self.graph.truth(false)),
        };
        for slot in differences(&start, &end) {
            plan.phis.entry(slot).or_insert(PhiPlan { level: Level::Scalar, is_truth: true });
        }
        let mut nexts = Vec::new();
        for (&slot, phi) in &mut plan.phis {
            let next = self.get(slot, &end);
            nexts.push(self.phi_input(next, phi));
        }
        let conditions = self.jumps[earlier..].iter().flat_map(|jump| &jump.state.path[depth..]);
        plan.diverges |=
            conditions.chain([&stays]).any(|&each| self.graph[each].level == Level::Lanes);
        if *plan != hoped {
            return false;
        }

        let edges = phis.into_iter().zip(nexts).map(|(phi, next)| BackEdge { phi, next });
        let mut back_edges: Vec<_> = edges.collect();
        let mut exits = self.exits(earlier, depth);
        if let Some(running) = running {
            back_edges.push(BackEdge { phi: running, next: stays });
            for Joined { state, arrives } in exits.iter_mut().map(|exit| &mut exit.joined) {
                let leaving = *arrives;
                for value in state.values.values_mut().chain([arrives]) {
                    *value = self.keep(*value, leaving, begin, &mut back_edges);
                }
            }
        }
        let again = if plan.diverges { stays } else { self.graph.and(stays, entering) };
        let operands = loop_end_operands(self.effects, begin, again, back_edges);
        self.effects = self.graph.add(Kind::LoopEnd, Ty::Bool, &operands);
        let has_several_exits = exits.len() > 1;
        for Exit { label, joined: Joined { mut state, mut arrives } } in exits {
            for value in state.values.values_mut().chain([&mut arrives]) {
                *value = self.outside(*value, begin, self.effects);
            }
            if has_several_exits {
                state.path.push(arrives);
            }
            self.jumps.push(Jump { label, state });
        }
        true
    }

    /// The form in which a phi takes `value`. Widens the phi's plan if the value needs that.
    fn phi_input(&mut self, value: Id, plan: &mut PhiPlan) -> Id {
        plan.level = plan.level.max(self.graph[value].level);
        match self.graph.as_truth(value) {
            Some(truth) if plan.is_truth => truth,
            _ => {
                plan.is_truth = false;
                value
            }
        }
    }

    fn phi(&mut self, begin: Id, first: Id, level: Level) -> Id {
        let serial = self.graph.len() as u32;
        self.graph.add(Kind::Phi { serial, level }, self.graph[first].ty, &[begin, first])
    }

    /// The jumps out of a loop, joined for each target.
    fn exits(&mut self, earlier: usize, depth: usize) -> Vec<Exit> {
        let mut exits = Vec::new();
        while let Some(&Jump { label, .. }) = self.jumps.get(earlier) {
            let ways = self
                .jumps
                .extract_if(earlier.., |jump| jump.label == label)
                .map(|jump| jump.state)
                .collect();
            if let Some(joined) = self.join(ways, depth) {
                exits.push(Exit { label, joined });
            }
        }
        exits
    }

    /// Holds on to each lane's value from the turn in which it leaves.
    fn keep(&mut self, value: Id, leaving: Id, begin: Id, back_edges: &mut Vec<BackEdge>) -> Id {
        if self.graph[value].scope != Some(begin) {
            return value;
        }
        let (ty, value) = (self.graph[value].ty, self.graph.as_truth(value).unwrap_or(value));
        let zero = self.graph.constant(self.graph[value].ty, 0);
        let kept = self.phi(begin, zero, Level::Lanes);
        let next = if self.graph[value].ty == Ty::Bool {
            let now = self.graph.and(leaving, value);
            self.graph.or(kept, now)
        } else {
            self.graph.select(leaving, value, kept)
        };
        back_edges.push(BackEdge { phi: kept, next });
        self.graph.convert(next, ty)
    }

    /// A value of the loop as seen after it.
    fn outside(&mut self, value: Id, begin: Id, end: Id) -> Id {
        if self.graph[value].scope != Some(begin) {
            return value;
        }
        let (ty, value) = (self.graph[value].ty, self.graph.as_truth(value).unwrap_or(value));
        let last = self.graph.add(Kind::LoopResult, self.graph[value].ty, &[end, value]);
        self.graph.convert(last, ty)
    }
}
