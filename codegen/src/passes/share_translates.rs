//! Works out once what neighbouring cells of a 2-D rule all need: a face's flux for both its cells,
//! and a function of one cell for all its neighbours.
//!
//! Such a value becomes a [`Temporary`], which the kernel computes for a row before it is needed.
//! What temporaries have in common in turn goes to an earlier round.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::translates::{Translate, translates};
use crate::graph::{Graph, Id, Kind, Level, Rule, Temporary};

const MOST_ROUNDS: usize = 2;
const MOST_TEMPORARIES: usize = 24;
/// Between a temporary and a cell that reads it, and between a cell and one that it loads.
const MOST_DISTANCE: i32 = 2;
/// How far beyond either end of a row temporaries are worked out.
pub const MOST_OVERHANG: usize = MOST_ROUNDS * MOST_DISTANCE as usize;
const _: () = assert!(MOST_OVERHANG + MOST_DISTANCE as usize <= 8, "rows are padded with 8 cells");
/// What a temporary costs besides its value and its loads, in instructions, and what a round does.
const TEMPORARY_COST: usize = 2;
const ROUND_COST: usize = 4;

/// The rule must have no effect but `Trap`, and one slice.
pub fn share_translates(rule: &Rule) -> Rule {
    let reaches_far = rule.has(
        |node| matches!(node.kind, Kind::Load { offset: [x, ..], .. } if x.abs() > MOST_DISTANCE),
    );
    let mut rule = rule.clone();
    for round in 1..=if reaches_far { 0 } else { MOST_ROUNDS } {
        let search = Search::new(&rule, round);
        let chosen = search.choose();
        if chosen.is_empty() {
            break;
        }
        rule = search.apply(&chosen);
    }
    rule
}

/// The classes of translates that are to be temporaries.
type Chosen = BTreeSet<usize>;

struct Search<'a> {
    rule: &'a Rule,
    round: usize,
    translates: Vec<Option<Translate>>,
    /// The results of each loop over a row that the kernel has so far.
    loops: Vec<Vec<Id>>,
}

impl<'a> Search<'a> {
    fn new(rule: &'a Rule, round: usize) -> Self {
        let mut loops = vec![Vec::new(); round];
        let usual = rule.usual_part();
        loops[0].extend(usual.stores.iter().map(|store| store.value).chain([usual.effects]));
        rule.temporaries.iter().for_each(|it| loops[it.round].push(it.value));
        Search { rule, round, translates: translates(&rule.graph), loops }
    }

    /// Starts from the largest expressions that recur, since the results of one function pay only
    /// together, and then drops each one that costs more than it saves.
    fn choose(&self) -> Chosen {
        let (graph, all) = (&self.rule.graph, self.loops.concat());
        let mut recurring = self.by_class(self.reached(&all, &Chosen::new()));
        recurring.retain(|_, ids| {
            let places = || ids.iter().map(|&id| self.translate(id).place);
            let is_near =
                |a: [i32; 2]| places().all(|b| (0..2).all(|it| a[it] - b[it] <= MOST_DISTANCE));
            let node = &graph[ids[0]];
            ids.len() > 1
                && node.ty.is_float()
                && !node.operands.is_empty()
                && places().all(is_near)
        });
        let mut chosen: Chosen = self.read(&recurring.into_keys().collect()).into_keys().collect();
        if chosen.len() > 8 * MOST_TEMPORARIES {
            return Chosen::new();
        }
        while !chosen.is_empty() {
            let without = |class: &usize| chosen.iter().copied().filter(|it| it != class).collect();
            let smaller = chosen.iter().map(without).map(|it: Chosen| (self.cost(&it), it)).min();
            let is_too_many = chosen.len() + self.rule.temporaries.len() > MOST_TEMPORARIES;
            match smaller {
                Some((cost, smaller)) if cost <= self.cost(&chosen) || is_too_many => {
                    chosen = smaller
                }
                _ => break,
            }
        }
        if self.cost(&chosen) < self.cost(&Chosen::new()) { chosen } else { Chosen::new() }
    }

    /// Roughly the instructions for one vector, in all loops.
    fn cost(&self, chosen: &Chosen) -> usize {
        let graph = &self.rule.graph;
        let cost = |roots: &[Id], chosen: &Chosen| -> usize {
            let costs = self.reached(roots, chosen).into_iter().map(|id| {
                let registers = (graph[id].ty.width() as usize / 32).max(1);
                registers * if self.is_chosen(id, chosen) { 1 } else { graph[id].cost() }
            });
            costs.sum()
        };
        let values: Vec<_> = self.read(chosen).values().map(|ids| self.latest(ids)).collect();
        let fixed = if values.is_empty() { 0 } else { ROUND_COST + TEMPORARY_COST * values.len() };
        let loops = self.loops.iter().map(|roots| cost(roots, chosen));
        loops.sum::<usize>() + cost(&values, &Chosen::new()) + fixed
    }

    fn apply(&self, chosen: &Chosen) -> Rule {
        let mut rule = self.rule.clone();
        let mut new: FxHashMap<Id, Id> = FxHashMap::default();
        let mut added = Vec::new();
        for ids in self.read(chosen).into_values() {
            let (value, index) = (self.latest(&ids), rule.temporaries.len() + added.len());
            added.push(Temporary { value, round: self.round });
            for id in ids {
                let [own, from] = [id, value].map(|it| self.translate(it).place);
                let kind = Kind::Temporary { index, offset: [own[1] - from[1], own[0] - from[0]] };
                rule.graph.span = rule.graph[id].span;
                new.insert(id, rule.graph.add(kind, rule.graph[id].ty, &[]));
            }
        }
        for id in self.reached(&self.loops.concat(), chosen) {
            if !new.contains_key(&id) {
                let node = &self.rule.graph[id];
                let operands: Vec<_> = node.operands.iter().map(|it| new[it]).collect();
                rule.graph.span = node.span;
                new.insert(id, rule.graph.copy(node, &operands));
            }
        }
        let (stores, effects) = match &mut rule.usual {
            Some(usual) => (&mut usual.stores, &mut usual.effects),
            None => (&mut rule.stores, &mut rule.effects),
        };
        *effects = new[effects];
        stores.iter_mut().for_each(|store| store.value = new[&store.value]);
        rule.temporaries.iter_mut().for_each(|it| it.value = new[&it.value]);
        rule.temporaries.extend(added);
        rule
    }

    /// The nodes that would become loads of temporaries.
    fn read(&self, chosen: &Chosen) -> BTreeMap<usize, Vec<Id>> {
        let mut reached = self.reached(&self.loops.concat(), chosen);
        reached.retain(|&id| self.is_chosen(id, chosen));
        self.by_class(reached)
    }

    /// The nodes that some values need, in order, as far as the chosen ones.
    fn reached(&self, roots: &[Id], chosen: &Chosen) -> Vec<Id> {
        let graph: &Graph = &self.rule.graph;
        let mut is_reached = vec![false; graph.len()];
        roots.iter().for_each(|id| is_reached[id.index()] = true);
        for id in graph.ids().rev() {
            if is_reached[id.index()] && !self.is_chosen(id, chosen) {
                graph[id].operands.iter().for_each(|it| is_reached[it.index()] = true);
            }
        }
        graph.ids().filter(|id| is_reached[id.index()]).collect()
    }

    fn by_class(&self, ids: Vec<Id>) -> BTreeMap<usize, Vec<Id>> {
        let mut classes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for id in ids.into_iter().filter(|&id| self.rule.graph[id].level == Level::Lanes) {
            if let Some(translate) = self.translates[id.index()] {
                classes.entry(translate.class).or_default().push(id);
            }
        }
        classes
    }

    fn is_chosen(&self, id: Id, chosen: &Chosen) -> bool {
        self.translates[id.index()].is_some_and(|it| chosen.contains(&it.class))
    }

    fn latest(&self, ids: &[Id]) -> Id {
        *ids.iter().max_by_key(|&&id| self.translate(id).place).expect("a class has members")
    }

    fn translate(&self, id: Id) -> Translate {
        self.translates[id.index()].expect("it has been found by its class")
    }
}
