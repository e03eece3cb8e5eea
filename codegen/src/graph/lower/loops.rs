//! Unrolls short loops, and runs the others until their last lane is done.

use std::collections::BTreeMap;

use carpet_lang::Ty;
use carpet_lang::ir::Stmt;

use super::{Lowering, Slot, State, differences};
use crate::graph::{Id, Kind, Level};

const MOST_TURNS: usize = 1024;
/// A loop that cells leave at different times is unrolled only as far as a round of neighbours.
const MOST_TURNS_WITH_EXITS: usize = 9;
/// Vector operations for one loop, and for a routine after which only tiny loops are unrolled.
const LOOP_BUDGET: usize = 2000;
const ROUTINE_BUDGET: usize = 12_000;

/// What trying a loop has shown so far. It only ever gets less hopeful.
#[derive(Clone, Default, PartialEq)]
pub struct LoopPlan {
    stays_rolled: bool,
    /// Whether lanes can leave at different turns.
    diverges: bool,
    /// The slots that turns change: how uniform each is, and whether it is only ever 0 or 1.
    carried: BTreeMap<Slot, (Level, bool)>,
}

/// A point to which lowering can go back.
struct Mark {
    nodes: usize,
    jumps: usize,
    effects: Id,
}

impl Lowering<'_> {
    /// Every way out of a loop is a jump.
    pub(super) fn repeat(&mut self, body: &[Stmt], state: State) {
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
        let (mut spent, mut counted) = (0, mark.nodes);
        for turn in 0..=MOST_TURNS {
            match self.run(body, state) {
                Some(next) => state = next,
                None => return true,
            }
            let added =
                self.graph.nodes[counted..].iter().filter(|node| node.level > Level::Uniform);
            (spent, counted) = (spent + added.count(), self.graph.len());
            if spent > budget || self.jumps.len() > mark.jumps && turn >= MOST_TURNS_WITH_EXITS {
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
        let mut carried = Vec::new();
        for (&slot, (level, is_truth)) in &mut plan.carried {
            let first = self.get(slot, before);
            let (ty, first) = (self.graph[first].ty, self.carriable(first, level, is_truth));
            let variable = self.carry(begin, first, *level);
            state.values.insert(slot, self.graph.convert(variable, ty));
            carried.push(variable);
        }
        let running = plan.diverges.then(|| self.carry(begin, entering, Level::Lanes));
        state.path.extend(running);

        let start = state.clone();
        let (end, stays) = match self.run(body, state) {
            Some(end) => (end.clone(), self.graph.all(&end.path[depth..])),
            None => (start.clone(), self.graph.truth(false)),
        };
        for slot in differences(&start, &end) {
            plan.carried.entry(slot).or_insert((Level::Scalar, true));
        }
        let mut nexts = Vec::new();
        for (&slot, (level, is_truth)) in &mut plan.carried {
            let next = self.get(slot, &end);
            nexts.push(self.carriable(next, level, is_truth));
        }
        let conditions = self.jumps[earlier..].iter().flat_map(|jump| &jump.1.path[depth..]);
        plan.diverges |=
            conditions.chain([&stays]).any(|&each| self.graph[each].level == Level::Lanes);
        if *plan != hoped {
            return false;
        }

        let mut pairs: Vec<_> = carried.into_iter().zip(nexts).flat_map(<[Id; 2]>::from).collect();
        pairs.extend(running.into_iter().flat_map(|running| [running, stays]));
        let mut exits = self.exits(earlier, depth);
        for (arrives, state) in
            exits.iter_mut().filter(|_| plan.diverges).map(|exit| (&mut exit.1, &mut exit.2))
        {
            let leaving = *arrives;
            for value in state.values.values_mut().chain([arrives]) {
                *value = self.keep(*value, leaving, begin, &mut pairs);
            }
        }
        let again = if plan.diverges { stays } else { self.graph.and(stays, entering) };
        let repeat = self.effect(Kind::LoopEnd, Ty::Bool, &[&[begin, again], &pairs[..]].concat());
        let is_sole = exits.len() == 1;
        for (label, mut arrives, mut state) in exits {
            for value in state.values.values_mut().chain([&mut arrives]) {
                *value = self.outside(*value, begin, repeat);
            }
            state.path.extend((!is_sole).then_some(arrives));
            self.jumps.push((label, state));
        }
        true
    }

    /// The form in which a value can be carried, with the plan for its slot brought up to it.
    fn carriable(&mut self, value: Id, level: &mut Level, is_truth: &mut bool) -> Id {
        let truth = self.graph.as_truth(value).filter(|_| *is_truth);
        (*level, *is_truth) = (self.graph[value].level.max(*level), truth.is_some());
        truth.unwrap_or(value)
    }

    fn carry(&mut self, begin: Id, first: Id, level: Level) -> Id {
        let serial = self.graph.len() as u32;
        self.graph.add(Kind::Phi { serial, level }, self.graph[first].ty, &[begin, first])
    }

    /// The jumps out of a loop, joined for each target.
    fn exits(&mut self, earlier: usize, depth: usize) -> Vec<(carpet_lang::ir::Label, Id, State)> {
        let mut exits = Vec::new();
        while let Some(&(label, _)) = self.jumps.get(earlier) {
            let ways = self
                .jumps
                .extract_if(earlier.., |jump| jump.0 == label)
                .map(|jump| jump.1)
                .collect();
            exits.extend(self.join(ways, depth).map(|(state, arrives)| (label, arrives, state)));
        }
        exits
    }

    /// Holds on to each lane's value from the turn in which it leaves.
    fn keep(&mut self, value: Id, leaving: Id, begin: Id, pairs: &mut Vec<Id>) -> Id {
        if self.graph[value].scope != Some(begin) {
            return value;
        }
        let (ty, value) = (self.graph[value].ty, self.graph.as_truth(value).unwrap_or(value));
        let zero = self.graph.constant(self.graph[value].ty, 0);
        let kept = self.carry(begin, zero, Level::Lanes);
        let next = if self.graph[value].ty == Ty::Bool {
            let now = self.graph.and(leaving, value);
            self.graph.or(kept, now)
        } else {
            self.graph.select(leaving, value, kept)
        };
        pairs.extend([kept, next]);
        self.graph.convert(next, ty)
    }

    /// A value of the loop as seen after it.
    fn outside(&mut self, value: Id, begin: Id, repeat: Id) -> Id {
        if self.graph[value].scope != Some(begin) {
            return value;
        }
        let (ty, value) = (self.graph[value].ty, self.graph.as_truth(value).unwrap_or(value));
        let last = self.graph.add(Kind::LoopResult, self.graph[value].ty, &[repeat, value]);
        self.graph.convert(last, ty)
    }
}
