//! Turns C's statements into blocks, loops and forward jumps.

use std::collections::HashSet;

use super::names::Term;
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::ir::{Expr, Label, Op, Stmt, Ty};
use crate::source::Span;
use crate::syntax::ast::{self, Binary, ExprKind, StmtKind};

impl Checker<'_> {
    pub(super) fn statements(&mut self, statements: &[ast::Stmt]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    /// An error ends the statement that it is in, and checking goes on with the next.
    fn statement(&mut self, statement: &ast::Stmt) {
        let _ = self.nested(statement.span, |checker| checker.statement_within_limits(statement));
    }

    fn statement_within_limits(&mut self, statement: &ast::Stmt) -> Checked<()> {
        let span = self.at(statement.span);
        match &statement.kind {
            StmtKind::Block(statements) => {
                let label = self.label();
                self.emit_block(label, |checker| checker.statements(statements));
            }
            StmtKind::Declare(declaration) => self.declaration(declaration),
            StmtKind::Evaluate(expr) => {
                self.term(expr)?;
                if let ExprKind::Binary(Binary::Plain(op) | Binary::Swapped(op), ..) = expr.kind {
                    let help = (op == Op::Eq).then(|| "`==` compares; `=` assigns".into());
                    let unused = Diagnostic::warning(expr.span, "nothing uses this value");
                    self.report(unused.with_help(help));
                }
            }
            StmtKind::If(condition, then, otherwise) => {
                let condition = self.truth(condition);
                let (then, ()) = self.guarded(&condition, true, |checker| checker.statement(then));
                let (otherwise, ()) = self.guarded(&condition, false, |checker| {
                    otherwise.iter().for_each(|s| checker.statement(s))
                });
                self.body.push(Stmt::If(condition?, then, otherwise));
            }
            StmtKind::Switch(subject, body) => self.switch(subject, body)?,
            StmtKind::Case(_) => {
                return Err(self.error(span, "a `case` must stand directly in a `switch`"));
            }
            StmtKind::Loop(repetition) => self.repetition(repetition, span),
            StmtKind::Break => self.leave(self.frame.break_to, span, "a loop or a `switch`")?,
            StmtKind::Continue => self.leave(self.frame.continue_to, span, "a loop")?,
            StmtKind::Return(value) => {
                match (value, self.frame.result.clone()) {
                    (Some(value), Some(Term::Object(result))) => {
                        let value = self.number(value)?;
                        self.set(result.variable, value);
                    }
                    (Some(value), Some(Term::Structure(result))) => {
                        let from = self.term(value)?;
                        self.copy_structure(&result, from, value.span)?;
                    }
                    (Some(value), _) => drop(self.term(value)?),
                    (None, _) => {}
                }
                self.leave(self.frame.return_to, span, "a function")?;
            }
            StmtKind::Autonomic(rules) => self.autonomic(rules, span)?,
        }
        Ok(())
    }

    pub(super) fn emit_block(&mut self, label: Label, fill: impl FnOnce(&mut Self)) {
        let block = self.block(label, fill);
        self.body.push(block);
    }

    fn leave(&mut self, label: Option<Label>, span: Span, owner: &str) -> Checked<()> {
        let label = label.ok_or_else(|| self.error(span, format!("this is not inside {owner}")))?;
        self.body.push(Stmt::Leave(label));
        Ok(())
    }

    fn repetition(&mut self, repetition: &ast::Loop, span: Span) {
        let (exit, turn_end) = (self.label(), self.label());
        let outer = (self.frame.break_to.replace(exit), self.frame.continue_to.replace(turn_end));
        let test = |checker: &mut Self, condition: &Option<ast::Expr>| {
            if let Some(Ok(condition)) = condition.as_ref().map(|each| checker.truth(each)) {
                checker.body.push(Stmt::If(condition, vec![], vec![Stmt::Leave(exit)]));
            }
        };
        self.emit_block(exit, |checker| {
            repetition.start.iter().for_each(|start| checker.statement(start));
            let label = checker.label();
            let turn = checker.block(label, |checker| {
                test(checker, &repetition.test_before);
                checker.emit_block(turn_end, |checker| checker.statement(&repetition.body));
                repetition.advance.iter().for_each(|advance| drop(checker.term(advance)));
                test(checker, &repetition.test_after);
            });
            checker.body.push(Stmt::Loop(span, vec![turn]));
        });
        (self.frame.break_to, self.frame.continue_to) = outer;
    }

    /// Each run of statements is guarded by its labels, or by the run before it falling through.
    fn switch(&mut self, subject: &ast::Expr, body: &[ast::Stmt]) -> Checked<()> {
        let (value, span) = (self.number(subject)?, self.at(subject.span));
        if value.ty.is_float() {
            return Err(self.error(span, "`switch` takes a whole number"));
        }
        let ty = value.ty.promoted();
        let value = self.snapshot(value.to(ty));
        let no = Expr::constant(Ty::Bool, 0, span);
        let unmatched = self.local("", Ty::Bool, 1);
        self.set(unmatched, no.clone().unary(Op::Not));
        let (mut tests, mut seen) = (Vec::new(), HashSet::new());
        for statement in body {
            let StmtKind::Case(label) = &statement.kind else { continue };
            let label = label.as_ref().map(|label| self.constant(label)).transpose()?;
            if label.as_ref().is_some_and(|label| label.ty.is_float()) {
                return Err(self.error(statement.span, "a `case` takes a whole number"));
            }
            let label = label.map(|label| label.to(ty));
            if !seen.insert(label.as_ref().map(Expr::bits)) {
                return Err(self.error(statement.span, "this label stands twice"));
            }
            tests.push(label.map_or(self.read(unmatched, span), |label| {
                let differs = value.clone().with(Op::Ne, label.clone());
                self.set(unmatched, self.read(unmatched, span).with(Op::And, differs));
                value.clone().with(Op::Eq, label)
            }));
        }
        let (exit, running) = (self.label(), self.local("", Ty::Bool, 1));
        let outer = self.frame.break_to.replace(exit);
        self.emit_block(exit, |checker| {
            let mut tests = tests.into_iter();
            let is_case = |statement: &ast::Stmt| matches!(statement.kind, StmtKind::Case(_));
            for run in body.chunk_by(|_, next| !is_case(next)) {
                let test = is_case(&run[0]).then(|| tests.next()).flatten();
                let run = &run[test.is_some().into()..];
                let entered = checker.read(running, span).with(Op::Or, test.unwrap_or(no.clone()));
                checker.set(running, entered);
                // A last `break` needs no jump: no later label can match as well.
                let breaks = run.last().is_some_and(|last| matches!(last.kind, StmtKind::Break));
                let run = &run[..run.len() - usize::from(breaks)];
                let (then, ()) = checker.capture(|checker| checker.statements(run));
                checker.body.push(Stmt::If(checker.read(running, span), then, vec![]));
                if breaks {
                    checker.set(running, no.clone());
                }
            }
        });
        self.frame.break_to = outer;
        Ok(())
    }
}
