//! Finds how steering and the cells depend on each other from step to step.

use std::collections::BTreeSet;

use super::action::{Action, Reducer, Reduction};
use super::{Expr, ExprKind, Model, Question, Stmt, VariableId, walk};
use crate::source::Span;

impl Model {
    /// The reductions that steering asks for on every step, as far as their fields are constant.
    pub fn reductions_on_every_step(&self) -> Vec<Reduction> {
        let reductions =
            self.on_every_step().into_iter().filter_map(|statement| match *statement {
                Stmt::Ask(_, Question::Reduce { reducer, region, substate, ref element }) => {
                    let field = self.substates[substate].fields.element(element.bits()? as usize);
                    Some(Reduction { reducer, region, field })
                }
                _ => None,
            });
        reductions.collect()
    }

    /// Each reducer that a sweep may be asked for, with its substate.
    pub fn reducers_in_sweeps(&self) -> Vec<(Reducer, usize)> {
        let mut all = Vec::from_iter(self.phases.as_ref().map(|it| (Reducer::Count, it.changed)));
        for body in [&self.steering, &self.preamble] {
            walk(body, &mut |statement| {
                if let Stmt::Ask(_, Question::Reduce { reducer, substate, .. }) = statement {
                    all.push((*reducer, *substate));
                }
            });
        }
        all
    }

    /// Whether cells open or close a file, and steering asks whether one is open.
    pub fn steering_sees_cells_files(&self) -> bool {
        let (mut opens, mut asks) = (false, false);
        for process in &self.processes {
            walk(&process.body, &mut |statement| {
                let Stmt::Act(action, _) = statement else { return };
                opens |= matches!(self.actions[*action].1, Action::Open { .. } | Action::Close(_));
            });
        }
        for body in [&self.steering, &self.preamble] {
            walk(body, &mut |statement| {
                asks |= matches!(statement, Stmt::Ask(_, Question::IsOpen(_)))
            });
        }
        opens && asks
    }

    fn on_every_step(&self) -> Vec<&Stmt> {
        let mut found = Vec::new();
        unconditional(&self.steering, &mut found);
        unconditional(&self.preamble, &mut found);
        found
    }

    /// The value that steering sets on every step, that cells read, and that follows a reduction,
    /// as an adaptive time step does. Only speed hangs on the answer.
    pub fn feedback(&self) -> Option<Span> {
        let (read_by_cells, mut measured) = (self.read_by_cells(), BTreeSet::new());
        for statement in self.on_every_step() {
            if let Stmt::Ask(variable, Question::Reduce { .. } | Question::ReduceCells { .. }) =
                statement
            {
                measured.insert(*variable);
            }
            walk(std::slice::from_ref(statement), &mut |inner| {
                if let Stmt::Assign(place, value) = inner
                    && reads_any(value, &measured)
                {
                    measured.insert(place.variable);
                }
            });
            if let Stmt::Assign(place, value) = statement
                && read_by_cells.contains(&place.variable)
                && reads_any(value, &measured)
            {
                return Some(value.span);
            }
        }
        None
    }
}

fn unconditional<'a>(body: &'a [Stmt], found: &mut Vec<&'a Stmt>) {
    for statement in body {
        match statement {
            Stmt::Block { body, .. } => unconditional(body, found),
            _ => found.push(statement),
        }
    }
}

fn reads_any(value: &Expr, variables: &BTreeSet<VariableId>) -> bool {
    let mut reads = false;
    value.walk(&mut |part| {
        reads |= matches!(&part.kind, ExprKind::Read(place) if variables.contains(&place.variable));
    });
    reads
}
