//! Reductions of substates, of expressions, and by label.
//!
//! The nodes work an expression out when steering asks. But one that steering asks for on every
//! step gets a substate and a process of its own, so that kernels work it out within the sweep.

use std::collections::BTreeSet;

use super::names::{CellPath, Term};
use super::{Checked, Checker, Side, builtin};
use crate::ir::action::Reducer;
use crate::ir::{
    self, CellReduction, Expr, ExprKind, Neighbour, Op, Question, Routine, Stmt, Storage, Ty,
    Update, VariableId,
};
use crate::source::Span;
use crate::syntax::ast;

pub enum Subject {
    Substate(CellPath),
    /// Its reducer and its region are still to be set.
    Expression(CellReduction, Faults),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Faults {
    Never,
    Perhaps,
}

impl Checker<'_> {
    pub(super) fn subject(&mut self, argument: &ast::Expr) -> Checked<Subject> {
        if self.is_one_field(argument) {
            return self.substate_argument(argument).map(Subject::Substate);
        }
        let before = self.possible_faults;
        let reduction = self.cell_expressions(Some(argument), None)?;
        let faults = if self.possible_faults == before { Faults::Never } else { Faults::Perhaps };
        Ok(Subject::Expression(reduction, faults))
    }

    /// Whether it can only be meant as the same number of every cell's state.
    fn is_one_field(&self, argument: &ast::Expr) -> bool {
        match &argument.kind {
            ast::ExprKind::Name(name) => {
                self.model.substate(name).is_some()
                    || self.declared(name).is_none() && builtin::names().all(|it| it != name)
            }
            ast::ExprKind::Index(array, index) => {
                self.is_one_field(array) && !self.names_cell(index)
            }
            _ => false,
        }
    }

    fn names_cell(&self, expr: &ast::Expr) -> bool {
        match &expr.kind {
            ast::ExprKind::Name(name) if self.declared(name).is_none() => {
                self.model.substate(name.strip_prefix("cell_").unwrap_or(name)).is_some()
                    || ["GetX", "GetY", "GetZ", "MapX", "MapY"].contains(&&**name)
            }
            _ => expr.operands().into_iter().any(|operand| self.names_cell(operand)),
        }
    }

    /// Checks them as cell code. Without a value, each cell counts as 1.
    fn cell_expressions(
        &mut self,
        value: Option<&ast::Expr>,
        labels: Option<(&ast::Expr, usize)>,
    ) -> Checked<CellReduction> {
        let (own, side) =
            (self.model.variables.len(), std::mem::replace(&mut self.side, Side::Cell));
        (self.is_reducing, self.frame.has_bare_substates) = (true, true);
        let written: Vec<_> = labels.map(|it| it.0).into_iter().chain(value).collect();
        let (label, mut numbers) = (self.label(), Ok(vec![]));
        let body = vec![self.block(label, |checker| numbers = checker.all_numbers(&written))];
        (self.side, self.is_reducing, self.frame.has_bare_substates) = (side, false, false);
        let (mut numbers, span) = (numbers?, written[written.len() - 1].span);
        let value = value.and_then(|_| numbers.pop()).unwrap_or(Expr::int(1, span));
        let labels = match (numbers.pop(), labels) {
            (Some(label), _) if label.ty.is_float() => {
                return Err(self.error(label.span, "a label must be a whole number"));
            }
            (label, labels) => {
                label.zip(labels).map(|(label, (_, count))| (label.to(Ty::I64), count))
            }
        };
        let value = if value.ty == Ty::Bool { value.to(Ty::I32) } else { value };
        let (inputs, substates) = Default::default();
        let (reducer, region) = (Reducer::Sum, 0);
        let mut reduction =
            CellReduction { reducer, region, body, value, labels, inputs, substates };
        self.find_inputs(&mut reduction, own, span).map(|()| reduction)
    }

    /// Refuses what needs other cells or has an effect. The variables from `own` on are its own.
    fn find_inputs(
        &mut self,
        reduction: &mut CellReduction,
        own: VariableId,
        span: Span,
    ) -> Checked<()> {
        let (mut inputs, mut substates, mut neighbour_read) =
            (BTreeSet::new(), BTreeSet::new(), None);
        let is_input = |variable: VariableId| match self.model.variables[variable].storage {
            Storage::Local => variable < own,
            Storage::Shared | Storage::Parameter => true,
            Storage::Scratch | Storage::Constant => false,
        };
        let mut visit = |expr: &Expr| match &expr.kind {
            ExprKind::Read(place) if is_input(place.variable) => _ = inputs.insert(place.variable),
            ExprKind::Cell { neighbour: Neighbour::At([0, 0, 0]), substate, .. } => {
                substates.insert(*substate);
            }
            ExprKind::InDomain(Neighbour::At([0, 0, 0])) => {}
            ExprKind::Cell { .. } | ExprKind::InDomain(_) => neighbour_read = Some(expr.span),
            _ => {}
        };
        ir::walk_expressions(&reduction.body, &mut visit);
        reduction.value.walk(&mut visit);
        reduction.labels.iter().for_each(|(label, _)| label.walk(&mut visit));
        let mut has_effect = false;
        ir::walk(&reduction.body, &mut |statement| {
            has_effect |= match statement {
                Stmt::Assign(place, _) => is_input(place.variable),
                other => matches!(other, Stmt::Update(_) | Stmt::Act(..) | Stmt::Ask(..)),
            }
        });
        if let Some(span) = neighbour_read {
            let help = "work the value out in a process, and keep it in a substate".to_owned();
            return Err(self.error_with(span, "a reduction cannot read a cell's neighbours", help));
        } else if has_effect {
            return Err(
                self.error(span, "the expression of a reduction cannot change or print anything")
            );
        }
        reduction.inputs = inputs.into_iter().collect();
        reduction.substates = substates.into_iter().collect();
        Ok(())
    }

    /// `region_sum` and its kin; `kind` is the end of the name.
    pub(super) fn reduction(
        &mut self,
        kind: &str,
        region: usize,
        subject: Subject,
        span: Span,
    ) -> Checked<Expr> {
        let (field, ty) = match &subject {
            Subject::Substate(path) => {
                let field = self.element(path, span)?;
                let ty = self.model.substates[field.0].ty;
                (field, ty)
            }
            // Any field will do for counting the cells.
            Subject::Expression(reduction, _) => ((0, Expr::int(0, span)), reduction.value.ty),
        };
        if ty.is_float() && kind.starts_with('b') {
            return Err(self.error(span, format!("`region_{kind}` takes a whole-number substate")));
        }
        let mut ask = |reducer: Reducer| {
            let question = match &subject {
                Subject::Expression(written, faults) if reducer != Reducer::Cells => {
                    let reduction = self.model.cell_reductions.len();
                    self.model.cell_reductions.push(CellReduction {
                        reducer,
                        region,
                        ..written.clone()
                    });
                    self.faultless_reductions
                        .extend((*faults == Faults::Never).then_some(reduction));
                    Question::ReduceCells { reduction, first: Expr::int(0, span) }
                }
                _ => Question::Reduce {
                    reducer,
                    region,
                    substate: field.0,
                    element: field.1.clone(),
                },
            };
            let answer = self.local("", reducer.ty(ty), 1);
            self.body.push(Stmt::Ask(answer, question));
            self.read(answer, span)
        };
        let value = match kind {
            "land" => ask(Reducer::Count).with(Op::Eq, ask(Reducer::Cells)),
            "lor" => ask(Reducer::Count).to(Ty::Bool),
            "lxor" => ask(Reducer::Count).with(Op::And, Expr::constant(Ty::I64, 1, span)),
            "mean" | "avg" => {
                let sum = ask(Reducer::Sum).to(Ty::F64);
                return Ok(sum.with(Op::Div, ask(Reducer::Cells).to(Ty::F64)));
            }
            _ => ask(reducer_named(kind)),
        };
        Ok(value.to(Reducer::Sum.ty(ty)))
    }

    pub(super) fn reduction_by_label(
        &mut self,
        kind: &str,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Checked<()> {
        let (region, label, value, results) = match arguments {
            [region, label, results] if kind == "count" => (region, label, None, results),
            _ => {
                let [region, label, value, results] =
                    self.exactly(&format!("region_{kind}_by"), arguments, span)?;
                (region, label, Some(value), results)
            }
        };
        let region = self.region_argument(region)?;
        let array = match self.term(results)? {
            Term::Object(array) if array.shape.len() == 1 => array,
            _ => {
                return Err(
                    self.error(results.span, "expected an array with an element for each label")
                );
            }
        };
        let place = self.writable(&Term::Object(array.element(0)), results.span)?;
        let written = self.cell_expressions(value, Some((label, array.length())))?;
        let (held, given) = (self.model.variables[place.variable].ty, written.value.ty);
        let loses_fractions = given.is_float() && kind != "count";
        if !held.is_float() && (loses_fractions || held < Ty::I32 && !kind.starts_with('m')) {
            self.warn(results.span, "this array's type may not hold the results: make it `double`");
        }
        let reduction = self.model.cell_reductions.len();
        self.model.cell_reductions.push(CellReduction {
            reducer: reducer_named(kind),
            region,
            ..written
        });
        self.body.push(Stmt::Ask(
            place.variable,
            Question::ReduceCells { reduction, first: *place.index },
        ));
        Ok(())
    }

    /// Comes once it is known what steering writes.
    pub(super) fn reduce_in_sweeps(&mut self) {
        let (mut steering, mut process) = (std::mem::take(&mut self.model.steering), Vec::new());
        self.move_into_process(&mut steering, &mut BTreeSet::new(), &mut process);
        self.model.steering = steering;
        if !process.is_empty() {
            self.model.processes.push(Routine::once("@reductions", process));
        }
    }

    /// `written` has what steering may have set since the step.
    fn move_into_process(
        &mut self,
        body: &mut [Stmt],
        written: &mut BTreeSet<VariableId>,
        process: &mut Vec<Stmt>,
    ) {
        for statement in body {
            match statement {
                Stmt::Block { body, .. } => {
                    self.move_into_process(body, written, process);
                    continue;
                }
                Stmt::Ask(_, question @ Question::ReduceCells { .. }) => {
                    if let Some((plain, computation)) = self.as_substate(question, written) {
                        *question = plain;
                        process.push(computation);
                    }
                }
                _ => {}
            }
            ir::walk(std::slice::from_ref(statement), &mut |inner| match inner {
                Stmt::Assign(place, _) => _ = written.insert(place.variable),
                Stmt::Ask(variable, _) => _ = written.insert(*variable),
                _ => {}
            });
        }
    }

    /// The same question about a new substate, and the code that updates that, if a process can.
    fn as_substate(
        &mut self,
        question: &Question,
        written: &BTreeSet<VariableId>,
    ) -> Option<(Question, Stmt)> {
        let &Question::ReduceCells { reduction: number, .. } = question else { return None };
        let CellReduction { reducer, region, mut body, value, inputs, .. } =
            self.model.cell_reductions[number].clone();
        let is_settled = |it: &VariableId| {
            self.model.variables[*it].storage != Storage::Local && !written.contains(it)
        };
        if !self.faultless_reductions.contains(&number) || !inputs.iter().all(is_settled) {
            return None;
        }
        let element = Expr::int(0, value.span);
        let substate = self.model.add_substate(format!("@reduced{number}"), value.ty);
        let mut block = body.pop()?;
        if let Stmt::Block { body, .. } = &mut block {
            body.push(Stmt::Update(Update::of(substate, value)));
        }
        Some((Question::Reduce { reducer, region, substate, element }, block))
    }
}

fn reducer_named(kind: &str) -> Reducer {
    match kind {
        "prod" => Reducer::Product,
        "min" => Reducer::Min,
        "max" => Reducer::Max,
        "band" => Reducer::BitAnd,
        "bor" => Reducer::BitOr,
        "bxor" => Reducer::BitXor,
        "count" => Reducer::Count,
        _ => Reducer::Sum,
    }
}
