//! Processes that repeat until stable. Each cell says whether it has changed.

use std::collections::BTreeMap;

use super::{Checker, Side};
use crate::ir::{
    Expr, ExprKind, Neighbour, Op, Phases, Place, Routine, Stmt, Storage, Ty, UntilStable, Update,
    VariableId,
};
use crate::source::Span;
use crate::syntax::ast;

const CHANGED: &str = "@changed";

/// For each substate that the process updates, a flag for each element: whether it has changed.
#[derive(Default)]
pub struct Repeating(BTreeMap<usize, VariableId>);

impl Checker<'_> {
    pub(super) fn repeating_process(
        &mut self,
        (name, number): (&str, u32),
        until: &ast::UntilStable,
        statements: &[ast::Stmt],
    ) -> Routine {
        let (span, limit) = (until.span, until.limit.as_ref());
        let limit = limit.and_then(|it| self.whole_number(it, 1, i32::MAX.into()).ok());
        self.repeating = Some(Repeating::default());
        let mut body = self.routine(Side::Cell, number, |checker| checker.statements(statements));
        let locals: Vec<_> = self.repeating.take().unwrap_or_default().0.into_values().collect();
        let flags = locals.iter().flat_map(|&variable| {
            (0..self.model.variables[variable].length as i32).map(move |at| {
                let place = Place { variable, index: Expr::int(at, span).into() };
                Expr { ty: Ty::Bool, span, kind: ExprKind::Read(place) }
            })
        });
        let has_changed = any(flags.collect(), span).to(Ty::U8);
        let changed = self.model.substate(CHANGED);
        let changed = changed.unwrap_or_else(|| self.model.add_substate(CHANGED.into(), Ty::U8));
        body.push(Stmt::Update(Update::of(changed, has_changed)));
        let body = vec![Stmt::Block { label: self.label(), locals, body }];
        let until_stable = Some(UntilStable { span, limit: limit.map(|it| it as u32) });
        Routine { until_stable, ..Routine::once(name, body) }
    }

    /// Notes whether this update changes the cell, unless a later one replaces it.
    pub(super) fn note_change(&mut self, update: &mut Update) {
        let Some(Repeating(flags)) = &self.repeating else { return };
        let (substate, span) = (update.substate, update.span);
        let variable = flags.get(&substate).copied().unwrap_or_else(|| {
            self.variable("", Ty::Bool, Storage::Local, self.model.substates[substate].fields.count)
        });
        self.repeating.get_or_insert_default().0.insert(substate, variable);
        update.value = self.snapshot(update.value.clone());
        let (neighbour, index) = (Neighbour::At([0; 3]), Box::new(update.element.clone()));
        let kind = ExprKind::Cell { neighbour, substate, element: index.clone() };
        let (old, new) = (Expr { ty: update.value.ty, span, kind }, update.value.clone());
        let mut differs = old.clone().with(Op::Ne, new.clone());
        if new.ty.is_float() {
            let [old, new] = [old, new].map(|it| it.clone().with(Op::Eq, it));
            differs = differs.with(Op::And, old.with(Op::Or, new));
        }
        self.body.push(Stmt::Assign(Place { variable, index }, differs));
    }

    /// Comes last, once all processes are known.
    pub(super) fn add_phases(&mut self) {
        let Some(changed) = self.model.substate(CHANGED) else { return };
        let variable = self.model.add_variable("@phase".into(), Ty::I32, Storage::Shared);
        let routine = Routine::once("processes", vec![]);
        self.model.phases = Some(Phases { routine, variable, changed });
        self.model.merge_processes();
    }
}

/// In a balanced tree, so that a long list is not a deep one.
fn any(mut flags: Vec<Expr>, span: Span) -> Expr {
    if flags.len() < 2 {
        return flags.pop().unwrap_or(Expr::constant(Ty::Bool, 0, span));
    }
    let later = flags.split_off(flags.len() / 2);
    any(flags, span).with(Op::Or, any(later, span))
}
