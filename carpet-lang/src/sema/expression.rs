//! Types C's operators, and moves their effects into statements, left to right.

use super::names::Term;
use super::structure::Aggregate;
use super::types::Type;
use super::{Checked, Checker, Reported};
use crate::ir::{Expr, Fault, Op, Stmt, Ty};
use crate::source::Span;
use crate::syntax::ast::{self, Binary, ExprKind, Unary};

impl Checker<'_> {
    pub(super) fn number(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        let term = self.term(expr)?;
        self.value(term, self.at(expr.span))
    }

    pub(super) fn truth(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        Ok(self.number(expr)?.to(Ty::Bool))
    }

    /// A value that is known before the run.
    pub(super) fn constant(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        let (effects, value) = self.capture(|checker| checker.number(expr));
        match value? {
            value if value.bits().is_some() && effects.is_empty() => Ok(value),
            _ => Err(self.error(expr.span, "this must be a constant")),
        }
    }

    pub(super) fn whole_number(&mut self, expr: &ast::Expr, least: i64, most: i64) -> Checked<i64> {
        let value = self.constant(expr)?;
        let number = if value.ty.is_float() {
            None
        } else {
            value.bits().map(|bits| value.ty.to_integer(bits))
        };
        match number {
            Some(number) if (least.into()..=most.into()).contains(&number) => Ok(number as i64),
            _ => {
                Err(self
                    .error(expr.span, format!("expected a whole number from {least} to {most}")))
            }
        }
    }

    pub(super) fn term(&mut self, expr: &ast::Expr) -> Checked<Term> {
        let term = self.nested(expr.span, |checker| checker.term_within_limits(expr))?;
        match &term {
            Term::Text(text) => self.spend(text.len() / 16, expr.span)?,
            Term::Structure(aggregate) => self.spend(aggregate.leaves.len() / 4, expr.span)?,
            _ => {}
        }
        Ok(term)
    }

    fn term_within_limits(&mut self, expr: &ast::Expr) -> Checked<Term> {
        let span = self.at(expr.span);
        let value = match &expr.kind {
            ExprKind::Number(ty, bits) => Expr::constant(*ty, *bits, span),
            ExprKind::Text(text) => return Ok(Term::Text(text.clone())),
            ExprKind::Name(name) => return self.resolve(name, span),
            ExprKind::Unary(unary, operand) => return self.unary(*unary, operand, span),
            ExprKind::Binary(Binary::Comma, left, right) => {
                self.term(left)?;
                return self.term(right);
            }
            ExprKind::Binary(binary @ (Binary::AndAlso | Binary::OrElse), left, right) => {
                self.logical(*binary == Binary::AndAlso, left, right)?
            }
            ExprKind::Binary(Binary::Plain(op), left, right) => {
                let [left, right] = self.numbers([left, right])?;
                self.arithmetic(*op, left, right, span)?
            }
            ExprKind::Binary(Binary::Swapped(op), left, right) => {
                let [left, right] = self.numbers([left, right])?;
                self.arithmetic(*op, right, left, span)?
            }
            ExprKind::Assign(op, target, value) => return self.assign(*op, target, value, span),
            ExprKind::Count(op, target) => {
                let target = self.term(target)?;
                let place = self.writable(&target, span)?;
                let before = self.value(target, span)?;
                let before = self.snapshot(before);
                let after = self.arithmetic(*op, before.clone(), Expr::int(1, span), span)?;
                self.body.push(Stmt::Assign(place, after.to(before.ty)));
                before
            }
            ExprKind::Choice(condition, then, otherwise) => {
                return self.choice(condition, then, otherwise);
            }
            ExprKind::Cast(to, operand) if to.stars > 0 => return self.term(operand),
            ExprKind::Cast(to, operand) if to.specifiers.has("void") => {
                return self.term(operand).map(|_| Term::Void);
            }
            ExprKind::Cast(to, operand) => {
                let ty = self.number_type(&to.specifiers)?;
                Expr { span, ..self.number(operand)?.to(ty) }
            }
            ExprKind::SizeOfType(of) => {
                let bytes = if of.stars > 0 { 8 } else { self.type_named(&of.specifiers)?.bytes() };
                Expr::constant(Ty::U64, bytes as u64, span)
            }
            ExprKind::Index(base, index) => {
                let listed = self.neighbourhood_before_index(base);
                let (base, index) =
                    (listed.map_or_else(|| self.term(base), Ok), self.number(index));
                return self.index(base?, index?, span);
            }
            ExprKind::Substate(base, substate) => {
                let base = self.term(base)?;
                return self.substate_of(base, substate);
            }
            ExprKind::Compound(of, values) => return self.compound(&of.specifiers, values, span),
            ExprKind::Member(base, member) => {
                let base = self.term(base)?;
                return self.member(base, member);
            }
            ExprKind::Call(callee, arguments) => return self.call(callee, arguments, span),
        };
        Ok(Term::Number(value))
    }

    /// In `n[i]_h`, `n` is the neighbourhood even where a number has that name too.
    fn neighbourhood_before_index(&mut self, base: &ast::Expr) -> Option<Term> {
        let ExprKind::Name(name) = &base.kind else { return None };
        match self.declared(name)? {
            Term::Object(object) if object.shape.is_empty() => self.bare(name),
            _ => None,
        }
    }

    /// Evaluates operands from left to right.
    pub(super) fn numbers<const N: usize>(
        &mut self,
        operands: [&ast::Expr; N],
    ) -> Checked<[Expr; N]> {
        Ok(self.all_numbers(&operands)?.try_into().expect("one value for each operand"))
    }

    pub(super) fn all_numbers(&mut self, operands: &[&ast::Expr]) -> Checked<Vec<Expr>> {
        let (mut values, mut failed) = (Vec::new(), false);
        for operand in operands {
            match self.after(&mut values, |checker| checker.number(operand)) {
                Ok(value) => values.push(value),
                Err(Reported) => failed = true,
            }
        }
        if failed { Err(Reported) } else { Ok(values) }
    }

    /// Runs `next`, having first saved the `earlier` values if it has effects.
    pub(super) fn after<T>(
        &mut self,
        earlier: &mut [Expr],
        next: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (effects, result) = self.capture(next);
        if !effects.is_empty() {
            for value in earlier {
                let placeholder = Expr::int(0, value.span);
                *value = self.snapshot(std::mem::replace(value, placeholder));
            }
            self.body.extend(effects);
        }
        result
    }

    fn unary(&mut self, unary: Unary, operand: &ast::Expr, span: Span) -> Checked<Term> {
        let value = match unary {
            Unary::AddressOf => return self.address(operand),
            Unary::Dereference => {
                let pointer = self.term(operand)?;
                return self.index(pointer, Expr::int(0, span), span);
            }
            Unary::SizeOf => self.size_of(operand)?,
            Unary::Not => self.truth(operand)?.unary(Op::Not).to(Ty::I32),
            Unary::Plus | Unary::Minus | Unary::Complement => {
                let value = self.number(operand)?;
                let ty = value.ty.promoted();
                match unary {
                    Unary::Plus => value.to(ty),
                    Unary::Minus => value.to(ty).unary(Op::Neg),
                    _ if ty.is_float() => return Err(self.error(span, "`~` takes a whole number")),
                    _ => value.to(ty).unary(Op::Not),
                }
            }
        };
        Ok(Term::Number(Expr { span, ..value }))
    }

    fn size_of(&mut self, operand: &ast::Expr) -> Checked<Expr> {
        let (_, bytes) = self.capture(|checker| match checker.term(operand)? {
            Term::Object(object) => {
                let element = checker.model.variables[object.variable].ty.bytes();
                Ok(element * object.length())
            }
            Term::Structure(Aggregate { layout, shape, .. }) => {
                Ok(Type::Structure(layout).bytes() * shape.iter().product::<usize>())
            }
            term => Ok(checker.value(term, operand.span)?.ty.bytes()),
        });
        Ok(Expr::constant(Ty::U64, bytes? as u64, operand.span))
    }

    pub(super) fn arithmetic(
        &mut self,
        op: Op,
        left: Expr,
        right: Expr,
        span: Span,
    ) -> Checked<Expr> {
        let takes_floats =
            op.is_comparison() || matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div);
        let mut ty = left.ty.common(right.ty);
        if ty.is_float() && !takes_floats {
            let help = match op {
                Op::Rem => Some("`fmod` gives the remainder of floats".into()),
                Op::Xor => Some("`^` is exclusive or; `pow` gives a power".into()),
                _ => None,
            };
            return Err(self.error_with(span, "this operator takes whole numbers", help));
        }
        if matches!(op, Op::Shl | Op::Shr) {
            ty = left.ty.promoted();
        }
        let mut right = right.to(ty);
        if matches!(op, Op::Div | Op::Rem) && !ty.is_float() {
            if right.bits() == Some(0) && !self.is_dead {
                self.warn(span, "this divides by zero");
            }
            right = self.snapshot(right);
            self.require(Expr { span, ..right.clone().to(Ty::Bool) }, Fault::DivisionByZero);
        }
        let value = Expr { span, ..left.to(ty).with(op, right) };
        Ok(if op.is_comparison() { value.to(Ty::I32) } else { value })
    }

    fn logical(&mut self, is_and: bool, left: &ast::Expr, right: &ast::Expr) -> Checked<Expr> {
        let left = self.truth(left);
        let (mut effects, right) = self.guarded(&left, is_and, |checker| checker.truth(right));
        let (left, right) = (left?, right?);
        if left.bits() == Some((!is_and).into()) {
            return Ok(left.to(Ty::I32));
        }
        if effects.is_empty() {
            return Ok(left.with(if is_and { Op::And } else { Op::Or }, right).to(Ty::I32));
        }
        let (result, span) = (self.local("", Ty::Bool, 1), left.span.through(right.span));
        self.set(result, left);
        effects.extend(self.capture(|checker| checker.set(result, right)).0);
        let (then, otherwise) = if is_and { (effects, vec![]) } else { (vec![], effects) };
        self.body.push(Stmt::If(self.read(result, span), then, otherwise));
        Ok(self.read(result, span).to(Ty::I32))
    }

    fn choice(
        &mut self,
        test: &ast::Expr,
        then: &ast::Expr,
        otherwise: &ast::Expr,
    ) -> Checked<Term> {
        let condition = self.truth(test);
        let [(mut first, a), (mut second, b)] =
            [(then, true), (otherwise, false)].map(|(arm, wanted)| {
                self.guarded(&condition, wanted, |checker| match checker.term(arm)? {
                    term @ (Term::Void | Term::Structure(_)) => Ok(term),
                    term => checker.value(term, checker.at(arm.span)).map(Term::Number),
                })
            });
        let (condition, a, b) = match (condition?, a?, b?) {
            (condition, Term::Number(a), Term::Number(b)) => (condition, a, b),
            (condition, a, b) => {
                let mut result = Term::Void;
                if let (Term::Structure(it), _) | (_, Term::Structure(it)) = (&a, &b) {
                    let chosen = self.local_structure(&it.layout, test.span)?;
                    for (effects, value, arm) in
                        [(&mut first, a, then), (&mut second, b, otherwise)]
                    {
                        let copy =
                            |checker: &mut Self| checker.copy_structure(&chosen, value, arm.span);
                        let (copying, outcome) = self.capture(copy);
                        outcome?;
                        effects.extend(copying);
                    }
                    result = Term::Structure(chosen);
                }
                self.body.push(Stmt::If(condition, first, second));
                return Ok(result);
            }
        };
        let (ty, span) = (a.ty.common(b.ty), condition.span.through(b.span));
        if let Some(taken) = condition.bits() {
            let (effects, value) = if taken == 1 { (first, a) } else { (second, b) };
            self.body.extend(effects);
            return Ok(Term::Number(value.to(ty)));
        }
        if first.is_empty() && second.is_empty() {
            return Ok(Term::Number(condition.select(a.to(ty), b.to(ty))));
        }
        let result = self.local("", ty, 1);
        first.extend(self.capture(|checker| checker.set(result, a)).0);
        second.extend(self.capture(|checker| checker.set(result, b)).0);
        self.body.push(Stmt::If(condition, first, second));
        Ok(Term::Number(self.read(result, span)))
    }

    fn assign(
        &mut self,
        op: Option<Op>,
        target: &ast::Expr,
        source: &ast::Expr,
        span: Span,
    ) -> Checked<Term> {
        let term = self.term(target);
        if let (Ok(Term::Stream(stream)), None) = (&term, op) {
            return self.assign_stream(*stream, source);
        }
        if let (Ok(Term::Structure(to)), None) = (&term, op)
            && to.shape.is_empty()
        {
            let from = self.term(source)?;
            return self.copy_structure(to, from, source.span).and(term);
        }
        let checked = term.and_then(|term| Ok((self.writable(&term, target.span)?, term)));
        let Ok((place, term)) = checked else {
            return self.term(source).and(Err(Reported));
        };
        let current = self.value(term, self.at(target.span))?;
        let value = match op {
            Some(op) => {
                let mut before = [current.clone()];
                let change = self.after(&mut before, |checker| checker.number(source))?;
                let [before] = before;
                self.arithmetic(op, before, change, span)?
            }
            None => self.number(source)?,
        };
        self.body.push(Stmt::Assign(place, value.to(current.ty)));
        Ok(Term::Number(current))
    }
}
