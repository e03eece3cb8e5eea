//! Turns a rule on small integers into a logic circuit. Each binary digit of a field gets a plane
//! of its own, in which a 64-bit lane holds 64 cells.

use carpet_lang::source::Span;
use carpet_lang::{Op, Ty};
use rustc_hash::FxHashMap;

use super::circuit::{Digits, Terms, choose};
use crate::graph::{Graph, Id, Kind, Level, Operands, PlaneId, Range, Rule, Store};

/// A function of one number with up to this many values becomes a table of its results.
const MOST_TABULATED: i128 = 64;
/// Beyond this the circuit cannot win, and would take long to build.
const MOST_GATES: usize = 100_000;

/// The circuit, or the place that cannot be one. Field `f` has `ranges[f].digits()` planes.
pub fn bit_planes(rule: &Rule, ranges: &[Range]) -> Result<Rule, Span> {
    let first_planes = ranges
        .iter()
        .scan(0, |next, range| Some(std::mem::replace(next, *next + range.digits() as usize)));
    let mut builder = CircuitBuilder {
        old: &rule.graph,
        uses: rule.uses(),
        graph: Graph::default(),
        first_planes: first_planes.collect(),
        values: FxHashMap::default(),
        copies: FxHashMap::default(),
        covers: FxHashMap::default(),
    };
    let mut effects = builder.graph.add(Kind::Start, Ty::Bool, &[]);
    for id in rule.live() {
        let node = &rule.graph[id];
        builder.graph.span = node.span;
        match node.kind {
            Kind::Start => {}
            _ if let Operands::Trap { mask, .. } = node.named() => {
                let word = builder.at_least(mask);
                let mask = builder.graph.convert(word, Ty::Bool);
                effects = builder.graph.add(Kind::Trap, Ty::Bool, &[effects, mask]);
            }
            _ if node.kind.is_effect() || builder.graph.len() > MOST_GATES => return Err(node.span),
            _ if node.level < Level::Lanes => {
                let operands: Vec<_> =
                    node.operands.iter().map(|operand| builder.copies[operand]).collect();
                builder.copies.insert(id, builder.graph.copy(node, &operands));
            }
            _ => {
                let value = builder.encode(id);
                builder.values.insert(id, value);
            }
        }
    }
    let mut stores = Vec::new();
    for store in &rule.stores {
        let digits = builder.digits(store.value)?;
        stores.extend((0..ranges[store.plane.field()].digits() as usize).map(|position| Store {
            plane: PlaneId::new(builder.first_planes[store.plane.field()] + position),
            value: digits.digit(&mut builder.graph, position),
            ..*store
        }));
    }
    let woken = rule.woken.map(|woken| builder.at_least(woken));
    let woken = woken.map(|word| builder.graph.convert(word, Ty::Bool));
    Ok(Rule { woken, ..Rule::new(builder.graph, stores, effects) }.pruned())
}

struct CircuitBuilder<'a> {
    old: &'a Graph,
    uses: Vec<u32>,
    graph: Graph,
    first_planes: Vec<usize>,
    values: FxHashMap<Id, Result<Encoded, Span>>,
    /// The nodes that are the same in all lanes stay numbers.
    copies: FxHashMap<Id, Id>,
    /// What `at_least` has answered, since masks share their parts.
    covers: FxHashMap<Id, Id>,
}

#[derive(Clone)]
enum Encoded {
    Digits(Digits),
    Terms(Terms),
    /// A float that depends on this small integer alone.
    FunctionOf(Id),
}

impl CircuitBuilder<'_> {
    fn encode(&mut self, id: Id) -> Result<Encoded, Span> {
        let node = &self.old[id];
        let operands = &node.operands[..];
        let is_on_floats = operands.iter().chain([&id]).any(|&each| self.old[each].ty.is_float());
        let digits = match node.kind {
            Kind::Load { plane, offset } if !is_on_floats => {
                Digits::build(node.range, |position| {
                    self.load(PlaneId::new(self.first_planes[plane.field()] + position), offset)
                })
            }
            Kind::Op(op @ (Op::Add | Op::Sub | Op::Neg | Op::Mul)) if !is_on_floats => {
                let terms = self.sum(op, operands)?;
                // A sum that may wrap is cut to its type at once; one that is shared is added once.
                if node.range != Range::of(node.ty) && self.uses[id.index()] == 1 {
                    return Ok(Encoded::Terms(terms));
                }
                terms.add_up(node.range, &mut self.graph)
            }
            Kind::Op(op) if !is_on_floats && let Some(digits) = self.gates(op, id)? => digits,
            Kind::Op(_) | Kind::Lookup(_) => {
                let source = self.sole_source(id)?;
                if node.ty.is_float() {
                    return Ok(Encoded::FunctionOf(source));
                }
                self.tabulate(id, source)?
            }
            _ => return Err(node.span),
        };
        Ok(Encoded::Digits(digits))
    }

    fn load(&mut self, plane: PlaneId, [x, row, slice]: [i32; 3]) -> Id {
        let (word, shift) = (x.div_euclid(64), i128::from(x.rem_euclid(64)));
        let [low, high] = [word, word + 1].map(|word| {
            self.graph.add(Kind::Load { plane, offset: [word, row, slice] }, Ty::U64, &[])
        });
        if shift == 0 {
            return low;
        }
        let (low, high) =
            (self.graph.with(Op::Shr, low, shift), self.graph.with(Op::Shl, high, 64 - shift));
        self.graph.or(low, high)
    }

    fn digits(&mut self, id: Id) -> Result<Digits, Span> {
        let node = &self.old[id];
        match self.values.get(&id).cloned().transpose()? {
            Some(Encoded::Digits(digits)) => Ok(digits),
            Some(Encoded::Terms(terms)) => Ok(terms.add_up(node.range, &mut self.graph)),
            None if !node.ty.is_float() => Ok(self.spread(self.copies[&id], node.range)),
            _ => Err(node.span),
        }
    }

    /// The digits of a number that is the same for all the cells of a vector.
    fn spread(&mut self, number: Id, range: Range) -> Digits {
        let number = self.graph.convert(number, Ty::U64);
        Digits::build(range, |position| {
            let shifted = self.graph.with(Op::Shr, number, position.min(63) as i128);
            let digit = self.graph.with(Op::And, shifted, 1);
            self.graph.unary(Op::Neg, digit)
        })
    }

    fn sum(&mut self, op: Op, operands: &[Id]) -> Result<Terms, Span> {
        let mut terms = |id: Id| match self.values.get(&id) {
            Some(Ok(Encoded::Terms(terms))) if op != Op::Mul => Ok(terms.clone()),
            _ => self.digits(id).map(|digits| digits.terms()),
        };
        let (a, b) = (terms(operands[0])?, terms(operands[operands.len() - 1])?);
        Ok(match op {
            Op::Add => a.plus(b),
            Op::Sub => a.plus(b.negated()),
            Op::Neg => a.negated(),
            _ => a.times(&b, &mut self.graph),
        })
    }

    /// The operations that have a direct circuit.
    fn gates(&mut self, op: Op, id: Id) -> Result<Option<Digits>, Span> {
        let node = &self.old[id];
        let count =
            node.operands.last().and_then(|&last| self.old.bits(last)).map(|bits| bits as usize);
        if matches!(op, Op::Div | Op::Rem) || matches!(op, Op::Shl | Op::Shr) && count.is_none() {
            return Ok(None);
        }
        let operands = node.operands.iter().map(|&operand| self.digits(operand));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        let (a, b, graph) = (&operands[0], &operands[operands.len() - 1], &mut self.graph);
        let decision = match op {
            Op::Eq | Op::Ne => a.differs(b, graph),
            Op::Lt | Op::Min => a.is_less(b, graph),
            Op::Le | Op::Max => b.is_less(a, graph),
            _ => a.words[0],
        };
        let count = count.unwrap_or_default();
        Ok(Some(match op {
            Op::Ne | Op::Lt => Digits::flag(decision),
            Op::Eq | Op::Le => Digits::flag(graph.not(decision)),
            _ => Digits::build(node.range, |position| {
                let [x, y] = [a, b].map(|side| side.digit(graph, position));
                match op {
                    Op::Select => {
                        let then = operands[1].digit(graph, position);
                        choose(graph, decision, then, y)
                    }
                    Op::Min | Op::Max => choose(graph, decision, x, y),
                    Op::And | Op::Or | Op::Xor => graph.binary(op, x, y),
                    Op::Not => graph.not(x),
                    Op::Shr => a.digit(graph, position + count),
                    Op::Shl if position < count => graph.constant(Ty::U64, 0),
                    Op::Shl => a.digit(graph, position - count),
                    _ => x,
                }
            }),
        }))
    }

    /// The one small integer on which all that varies in the node's operands depends.
    fn sole_source(&self, id: Id) -> Result<Id, Span> {
        let (node, mut sole) = (&self.old[id], None);
        for operand in node.operands.iter().filter(|operand| self.values.contains_key(operand)) {
            let source = match self.values[operand].as_ref().map_err(|span| *span)? {
                Encoded::FunctionOf(source) => *source,
                _ => *operand,
            };
            let range = self.old[source].range;
            if sole.replace(source).is_some_and(|other| other != source)
                || range.high - range.low >= MOST_TABULATED
            {
                return Err(node.span);
            }
        }
        sole.ok_or(node.span)
    }

    fn tabulate(&mut self, id: Id, source: Id) -> Result<Digits, Span> {
        let (key, Range { low, high }) = (self.digits(source)?, self.old[source].range);
        let range = self.old[id].range;
        let mut table = vec![None; MOST_TABULATED as usize];
        for value in low..=high {
            let number = self.graph.number(self.old[source].ty, value);
            let result = self.evaluate(id, &mut FxHashMap::from_iter([(source, number)]));
            table[value.rem_euclid(MOST_TABULATED) as usize] = Some(self.spread(result, range));
        }
        // Each round settles one digit of the key. Where the key cannot go, any result will do.
        for position in 0..MOST_TABULATED.ilog2() as usize {
            let digit = key.digit(&mut self.graph, position);
            let halved = table.chunks(2).map(|pair| match pair {
                [Some(clear), Some(set)] => Some(Digits::build(range, |at| {
                    choose(&mut self.graph, digit, set.words[at], clear.words[at])
                })),
                _ => pair.iter().flatten().next().cloned(),
            });
            table = halved.collect();
        }
        table.remove(0).ok_or(self.old[id].span)
    }

    /// The node as a number, given those of `known`.
    fn evaluate(&mut self, id: Id, known: &mut FxHashMap<Id, Id>) -> Id {
        if let Some(&value) = known.get(&id).or(self.copies.get(&id)) {
            return value;
        }
        let node = &self.old[id];
        let operands: Vec<_> =
            node.operands.iter().map(|&operand| self.evaluate(operand, known)).collect();
        let value = self.graph.copy(node, &operands);
        known.insert(id, value);
        value
    }

    /// A word that is set at least where the mask is. That is enough for traps and for waking.
    fn at_least(&mut self, mask: Id) -> Id {
        if let Ok(digits) = self.digits(mask) {
            return digits.words[0];
        }
        let node = &self.old[mask];
        match node.kind {
            _ if let Some(&word) = self.covers.get(&mask) => word,
            Kind::Op(op @ (Op::And | Op::Or)) => {
                let [a, b] = [0, 1].map(|side| self.at_least(node.operands[side]));
                *self.covers.entry(mask).or_insert(self.graph.binary(op, a, b))
            }
            _ => self.graph.constant(Ty::U64, !0),
        }
    }
}
