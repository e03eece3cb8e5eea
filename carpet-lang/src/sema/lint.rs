//! What can be settled only once the whole model has been read.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Checker;
use crate::diagnostic::Diagnostic;
use crate::ir::{self, Boundary, Expr, ExprKind, Neighbour, Place, Stmt, Storage, VariableId};

impl Checker<'_> {
    pub(super) fn finish(&mut self) {
        for variable in &mut self.model.variables {
            if variable.storage == Storage::Shared && !variable.is_steered {
                variable.storage = Storage::Constant;
            }
        }
        if let Some(init) = &mut self.model.init {
            let mut origins = Origins::default();
            while origins.follow(&mut init.body) {}
        }
        if self.model.boundary.is_some_and(|axes| axes.contains(&Boundary::Clamp)) {
            self.open_rim();
        }
        self.scratch_read_by_steering();
    }

    /// Old programs add to a file-level total in each cell, and expect steering to find the sum.
    fn scratch_read_by_steering(&mut self) {
        let mut first_reads = BTreeMap::new();
        for body in [&self.model.setup, &self.model.steering] {
            // What steering sets before it reads it, such as a loop's counter, is its own.
            let mut assigned = BTreeSet::new();
            ir::walk(body, &mut |statement| {
                for expr in statement.parts().0 {
                    expr.walk(&mut |part| {
                        if let ExprKind::Read(Place { variable, .. }) = part.kind
                            && self.model.variables[variable].storage == Storage::Scratch
                            && !assigned.contains(&variable)
                        {
                            first_reads.entry(variable).or_insert(part.span);
                        }
                    });
                }
                if let Stmt::Assign(place, _) = statement {
                    assigned.insert(place.variable);
                }
            });
        }
        for (variable, span) in first_reads {
            let name = &self.model.variables[variable].name;
            let message = format!("steering does not see what cells write to `{name}`");
            let help = "each cell has a copy of its own; keep the value in a substate, and use \
                        `region_sum` or another reduction";
            self.report(Diagnostic::warning(span, message).with_help(help.to_owned()));
        }
    }

    fn open_rim(&mut self) {
        let (mut first_read, mut tests_domain) = (None, false);
        for process in &self.model.processes {
            ir::walk_expressions(&process.body, &mut |expr| match &expr.kind {
                ExprKind::InDomain(_) => tests_domain = true,
                ExprKind::Cell { neighbour: Neighbour::At([0, 0, 0]), .. } => {}
                ExprKind::Cell { substate, .. } if self.model.substates[*substate].is_array => {
                    first_read.get_or_insert(expr.span);
                }
                _ => {}
            });
        }
        if !tests_domain && let Some(span) = first_read {
            let message = "under `clamp`, a cell on the rim takes its own outflow for inflow";
            let help = "test `InDomain` before reading a neighbour's flow".to_owned();
            self.report(Diagnostic::warning(span, message).with_help(help));
        }
    }
}

type Substates = BTreeSet<usize>;

/// The substates that each variable's value can come from. They tell which updates of `init`
/// read what they write, and so are meant for loaded data.
#[derive(Default)]
struct Origins(HashMap<VariableId, Substates>);

impl Origins {
    /// Says whether it learnt anything.
    fn follow(&mut self, body: &mut [Stmt]) -> bool {
        let mut learnt = false;
        for statement in body {
            match statement {
                Stmt::Assign(place, value) => {
                    let found = self.of(value);
                    let known = self.0.entry(place.variable).or_default();
                    learnt |= !found.is_subset(known);
                    known.extend(found);
                }
                Stmt::Update(update) => {
                    update.yields_to_file = !self.of(&update.value).contains(&update.substate);
                }
                Stmt::If(_, then, otherwise) => {
                    learnt |= self.follow(then) | self.follow(otherwise)
                }
                Stmt::Block { body, .. } | Stmt::Loop(_, body) => learnt |= self.follow(body),
                _ => {}
            }
        }
        learnt
    }

    fn of(&self, expr: &Expr) -> Substates {
        let mut found = Substates::new();
        expr.walk(&mut |part| match &part.kind {
            ExprKind::Cell { substate, .. } => drop(found.insert(*substate)),
            ExprKind::Read(place) => {
                found.extend(self.0.get(&place.variable).into_iter().flatten())
            }
            _ => {}
        });
        found
    }
}
