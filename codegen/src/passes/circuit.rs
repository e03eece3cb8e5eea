//! Integer arithmetic as logic gates on words, in which each bit belongs to a different cell.

use carpet_lang::{Op, Ty};

use crate::graph::{Graph, Id, Range};

/// A number in two's complement, lowest digit first.
#[derive(Clone)]
pub struct Digits {
    pub words: Vec<Id>,
    pub is_signed: bool,
}

/// A number as a constant plus weighted bits. Sums stay in this form as long as they can, so that
/// one tree of full adders takes all their terms.
#[derive(Clone, Default)]
pub struct Terms {
    constant: i128,
    bits: Vec<WeightedBit>,
}

#[derive(Clone, Copy)]
struct WeightedBit {
    word: Id,
    weight: i128,
}

impl Digits {
    pub fn flag(word: Id) -> Digits {
        Digits { words: vec![word], is_signed: false }
    }

    /// As many digits as `range` takes.
    pub fn build(range: Range, digit: impl FnMut(usize) -> Id) -> Digits {
        Digits {
            words: (0..range.digits() as usize).map(digit).collect(),
            is_signed: range.low < 0,
        }
    }

    pub fn digit(&self, graph: &mut Graph, position: usize) -> Id {
        let beyond = if self.is_signed { self.words.last() } else { None };
        self.words.get(position).or(beyond).copied().unwrap_or_else(|| graph.constant(Ty::U64, 0))
    }

    pub fn terms(&self) -> Terms {
        let is_sign = |position: usize| self.is_signed && position + 1 == self.words.len();
        let weight =
            |position: usize| if is_sign(position) { -1 << position } else { 1 << position };
        let bits = self
            .words
            .iter()
            .enumerate()
            .map(|(position, &word)| WeightedBit { word, weight: weight(position) });
        Terms { constant: 0, bits: bits.collect() }
    }

    pub fn differs(&self, other: &Digits, graph: &mut Graph) -> Id {
        let none = graph.constant(Ty::U64, 0);
        // From the top, so that tests for nearby constants share their first gates.
        (0..=self.words.len().max(other.words.len())).rev().fold(none, |any, position| {
            let (a, b) = (self.digit(graph, position), other.digit(graph, position));
            let differs = graph.binary(Op::Xor, a, b);
            graph.or(any, differs)
        })
    }

    pub fn is_less(&self, other: &Digits, graph: &mut Graph) -> Id {
        let sign = self.words.len().max(other.words.len());
        let none = graph.constant(Ty::U64, 0);
        (0..=sign).fold(none, |less, position| {
            let (a, b) = (self.digit(graph, position), other.digit(graph, position));
            let (a, b) = if position == sign { (b, a) } else { (a, b) };
            let not_a = graph.not(a);
            full_adder(graph, not_a, b, less).carry
        })
    }
}

impl Terms {
    pub fn plus(mut self, other: Terms) -> Terms {
        self.constant += other.constant;
        self.bits.extend(other.bits);
        self
    }

    pub fn negated(self) -> Terms {
        Terms {
            constant: -self.constant,
            bits: self.bits.iter().map(|&bit| WeightedBit { weight: -bit.weight, ..bit }).collect(),
        }
    }

    pub fn times(&self, other: &Terms, graph: &mut Graph) -> Terms {
        let pairs = self.bits.iter().flat_map(|&a| other.bits.iter().map(move |&b| (a, b)));
        let bits = pairs.map(|(a, b)| WeightedBit {
            word: graph.and(a.word, b.word),
            weight: a.weight.wrapping_mul(b.weight),
        });
        Terms { constant: 0, bits: bits.collect() }
    }

    /// The sum, modulo as many digits as `range` takes.
    pub fn add_up(&self, range: Range, graph: &mut Graph) -> Digits {
        let mut columns = vec![std::collections::VecDeque::new(); range.digits() as usize + 1];
        let mut place = |word: Id, weight: i128| {
            let set =
                columns.iter_mut().enumerate().filter(|(position, _)| weight >> position & 1 == 1);
            set.for_each(|(_, column)| column.push_back(word));
        };
        let mut constant = self.constant;
        for &WeightedBit { word, weight } in &self.bits {
            match graph.bits(word) {
                Some(bits) => constant = constant.wrapping_add(weight * i128::from(bits & 1)),
                None if weight < 0 => {
                    constant = constant.wrapping_add(weight);
                    place(graph.not(word), -weight);
                }
                None => place(word, weight),
            }
        }
        place(graph.constant(Ty::U64, !0), constant);
        let zero = graph.constant(Ty::U64, 0);
        Digits::build(range, |position| {
            while columns[position].len() > 1 {
                let [a, b, c] = [(); 3].map(|()| columns[position].pop_front().unwrap_or(zero));
                let Added { sum, carry } = full_adder(graph, a, b, c);
                columns[position].push_back(sum);
                columns[position + 1].push_back(carry);
            }
            columns[position].pop_front().unwrap_or(zero)
        })
    }
}

struct Added {
    sum: Id,
    carry: Id,
}

fn full_adder(graph: &mut Graph, a: Id, b: Id, c: Id) -> Added {
    let mut inputs = [a, b, c];
    inputs.sort_by_key(|&word| graph.bits(word).is_some());
    let [a, b, c] = inputs;
    let half = graph.binary(Op::Xor, a, b);
    let carry = match graph.bits(c) {
        Some(0) => graph.and(a, b),
        Some(_) => graph.or(a, b),
        None => choose(graph, half, c, a),
    };
    Added { sum: graph.binary(Op::Xor, half, c), carry }
}

pub fn choose(graph: &mut Graph, condition: Id, then: Id, otherwise: Id) -> Id {
    let opposite = graph.not(condition);
    match (graph.bits(then), graph.bits(otherwise)) {
        _ if then == otherwise => then,
        (Some(u64::MAX), _) => graph.or(condition, otherwise),
        (_, Some(u64::MAX)) => graph.or(opposite, then),
        _ => {
            let (then, otherwise) = (graph.and(condition, then), graph.and(opposite, otherwise));
            graph.or(then, otherwise)
        }
    }
}
