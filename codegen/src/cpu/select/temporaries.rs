//! The loops that work out a rule's temporaries for a row.

use super::{Ordered, Selector};
use crate::cpu::vector::{Address, Round, RowBuffer, Stmt};
use crate::graph::Kind;

impl Selector<'_> {
    /// `rounds` count from 1, and `last` is what reads temporaries after them all.
    pub(super) fn rounds(&mut self, rounds: &[Ordered], last: &Ordered) {
        let rule = self.rule;
        let buffer = |value| RowBuffer { ty: rule.graph[value].ty, rows: 1, first: 0 };
        self.function.buffers = rule.temporaries.iter().map(|it| buffer(it.value)).collect();
        // For the stores and for each round: how far beyond the row it goes, and how early it starts.
        let mut extents = vec![([0, 0], 0); rounds.len() + 1];
        for (reader, part) in [last].into_iter().chain(rounds).enumerate() {
            let (beyond, lead) = extents[reader];
            for id in part.rule.live() {
                let Kind::Temporary { index, offset: [x, slice] } = part.rule.graph[id].kind else {
                    continue;
                };
                let ([first, end], early) = &mut extents[rule.temporaries[index].round];
                (*first, *end, *early) = (
                    (*first).min(beyond[0] + x),
                    (*end).max(beyond[1] + x),
                    (*early).max(lead - slice),
                );
                let rows = &mut self.function.buffers[index].rows;
                *rows = (*rows).max((1 - slice) as usize).next_power_of_two();
            }
        }
        for (round, part) in (1..).zip(rounds).collect::<Vec<_>>().into_iter().rev() {
            let (beyond, lead) = extents[round];
            let body = self.apart(|this| {
                this.part(part);
                for (index, temporary) in
                    rule.temporaries.iter().enumerate().filter(|it| it.1.round == round)
                {
                    this.function.buffers[index].first = beyond[0];
                    let registers = this.vector(temporary.value);
                    this.push(Stmt::StoreLocal {
                        address: Address::Temporary { index, offset: [0; 2] },
                        registers,
                    });
                }
            });
            let per_slice = std::mem::take(&mut self.function.per_slice);
            self.function.rounds.push(Round { beyond, lead, per_slice, body });
        }
    }
}
