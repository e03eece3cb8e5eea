//! Regions, reductions and the calls by which a model steers its run.

use super::names::{CellPath, Term, Who};
use super::reduction::Subject;
use super::{Checked, Checker, Side};
use crate::diagnostic::did_you_mean;
use crate::ir::action::Action;
use crate::ir::{Expr, Fault, HEXAGON_ROW_SPACING, Input, Op, Stmt, Storage, Ty};
use crate::source::Span;
use crate::syntax::ast::{self, Name};

pub const FUNCTIONS: &str = "region_sum region_min region_max region_prod region_land region_lor \
    region_lxor region_band region_bor region_bxor region_mean region_count region_sum_by \
    region_count_by region_min_by region_max_by InRegion Distance \
    MaxRegion MinRegion SumRegion AvgRegion cpt_set_param cpt_abort cpt_save steer_colrange record";

impl Checker<'_> {
    pub(super) fn steering_call(
        &mut self,
        name: &str,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Checked<Option<Term>> {
        if name == "region_mean_by" {
            let help =
                "divide what `region_sum_by` gives by what `region_count_by` gives".to_owned();
            return Err(self.error_with(span, "there is no mean by label", help));
        } else if !FUNCTIONS.split(' ').any(|known| known == name) && name != "exit" {
            return self.output_call(name, arguments, span);
        }
        let value = match name {
            "InRegion" | "Distance" => {
                self.only_in(Side::Cell, &format!("`{name}`"), span)?;
                let [region] = self.exactly(name, arguments, span)?;
                let region = self.region_argument(region)?;
                if name == "InRegion" {
                    self.in_region(region, span)
                } else {
                    self.distance(region, span)
                }
            }
            "MaxRegion" | "MinRegion" | "SumRegion" | "AvgRegion" => {
                let [subject, ok] = self.exactly(name, arguments, span)?;
                self.region_statistic(&name[..3].to_lowercase(), subject, ok, span)?
            }
            "exit" => {
                let [status] = self.exactly(name, arguments, span)?;
                match (self.number(status)?.bits(), self.side) {
                    (Some(0), Side::Steering) => self.act(Action::Abort, vec![], span),
                    _ => self.require(Expr::constant(Ty::Bool, 0, span), Fault::Exit),
                }
                return Ok(Some(Term::Void));
            }
            _ => {
                self.only_in(Side::Steering, &format!("`{name}`"), span)?;
                let Some(kind) = name.strip_prefix("region_") else {
                    return self.command(name, arguments, span).map(|()| Some(Term::Void));
                };
                if let Some(kind) = kind.strip_suffix("_by") {
                    return self
                        .reduction_by_label(kind, arguments, span)
                        .map(|()| Some(Term::Void));
                }
                let [region, subject] = self.exactly(name, arguments, span)?;
                let (region, subject) = (self.region_argument(region), self.subject(subject));
                self.reduction(kind, region?, subject?, span)?
            }
        };
        Ok(Some(Term::Number(value)))
    }

    pub(super) fn act(&mut self, action: Action, values: Vec<Expr>, span: Span) {
        self.body.push(Stmt::Act(self.model.actions.len(), values));
        self.model.actions.push((span, action));
    }

    fn command(&mut self, name: &str, arguments: &[ast::Expr], span: Span) -> Checked<()> {
        match name {
            "cpt_set_param" => {
                let [target, value] = self.exactly(name, arguments, span)?;
                let (term, value) = (self.term(target), self.number(value));
                let term = match term? {
                    Term::Pointer(object) => Term::Object(object),
                    term => term,
                };
                let place = self.writable(&term, target.span)?;
                let variable = &self.model.variables[place.variable];
                if variable.storage != Storage::Parameter {
                    return Err(self.error(target.span, "this is not a parameter"));
                }
                self.body.push(Stmt::Assign(place, value?.to(variable.ty)));
            }
            "cpt_abort" => {
                self.exactly::<0>(name, arguments, span)?;
                self.act(Action::Abort, vec![], span);
            }
            "cpt_save" => {
                let [file] = self.exactly(name, arguments, span)?;
                let file = self.text(file)?;
                self.act(Action::Save(file), vec![], span);
            }
            "steer_colrange" => {
                let [subject, low, high] = self.exactly(name, arguments, span)?;
                let substate = self.substate_argument(subject)?.substate.unwrap_or_default();
                let ends = self.numbers([low, high])?.map(|end| end.to(Ty::F64));
                self.act(Action::ColourRange(substate), ends.into(), span);
            }
            _ => {
                let [series, value] = self.exactly(name, arguments, span)?;
                let series = String::from_utf8_lossy(&self.literal(series)?).into_owned();
                let value = self.number(value)?.to(Ty::F64);
                if !self.model.series.contains(&series) {
                    self.model.series.push(series.clone());
                }
                let index = self.model.series.iter().take_while(|each| **each != series).count();
                self.act(Action::Record(index), vec![value], span);
            }
        }
        Ok(())
    }

    pub(super) fn region_argument(&mut self, argument: &ast::Expr) -> Checked<usize> {
        match self.who_argument(argument)? {
            Some(Who::Region(region)) => Ok(region),
            _ => Err(self.error(argument.span, "expected the name of a region")),
        }
    }

    /// For a cell, the preamble has reduced the region into a variable before the step.
    fn region_statistic(
        &mut self,
        kind: &str,
        subject: &ast::Expr,
        ok: &ast::Expr,
        span: Span,
    ) -> Checked<Expr> {
        let Term::Cell(path @ CellPath { who: Who::Region(region), .. }) = self.term(subject)?
        else {
            return Err(
                self.error(subject.span, "expected a region and a substate, as in `zone_h`")
            );
        };
        if self.side == Side::Cell
            && path.element.as_ref().is_some_and(|each| each.bits().is_none())
        {
            return Err(self.error(subject.span, "here the index must be a constant"));
        }
        let active = self.is_active(region, span);
        let pointer = self.term(ok)?;
        let flag = self.index(pointer, Expr::int(0, span), ok.span)?;
        let flag = self.writable(&flag, ok.span)?;
        let flag_type = self.model.variables[flag.variable].ty;
        self.body.push(Stmt::Assign(flag, active.clone().to(flag_type)));

        let (mut then, value) =
            self.capture(|checker| checker.reduction(kind, region, Subject::Substate(path), span));
        let value = value?;
        let result = self.initialised(kind, value.ty, Storage::Shared, vec![0]);
        self.model.variables[result].is_steered = true;
        then.extend(self.capture(|checker| checker.set(result, value)).0);
        let (otherwise, ()) = self.capture(|checker| checker.set(result, Expr::int(0, span)));
        let body = if self.side == Side::Cell { &mut self.model.preamble } else { &mut self.body };
        body.push(Stmt::If(active, then, otherwise));
        Ok(self.read(result, span))
    }

    fn is_active(&self, region: usize, span: Span) -> Expr {
        let Some(window) = self.model.regions[region].active else {
            return Expr::constant(Ty::Bool, 1, span);
        };
        let [first, last, period] = window.map(|value| Expr::int(value, span));
        let step = || Expr::input(Input::Step, span);
        let phase = step().with(Op::Sub, first.clone()).with(Op::Rem, period);
        let within = first.with(Op::Le, step()).with(Op::And, step().with(Op::Le, last));
        within.with(Op::And, phase.with(Op::Eq, Expr::int(0, span)))
    }

    /// The cell's coordinate with the region's first and last, for each axis of the model.
    fn bounds_around(&self, region: usize, span: Span) -> impl Iterator<Item = [Expr; 3]> {
        let bounds =
            self.model.regions[region].bounds.clone().into_iter().take(self.model.dimension);
        bounds.enumerate().map(move |(axis, [first, last])| {
            [Expr::input(Input::Coordinate(axis), span), first, last].map(|e| Expr { span, ..e })
        })
    }

    fn in_region(&self, region: usize, span: Span) -> Expr {
        let inside = self.bounds_around(region, span).fold(
            self.is_active(region, span),
            |all, [at, first, last]| {
                all.with(Op::And, first.with(Op::Le, at.clone()))
                    .with(Op::And, at.with(Op::Le, last))
            },
        );
        inside.to(Ty::I32)
    }

    fn distance(&self, region: usize, span: Span) -> Expr {
        let number = |value: f64| Expr::constant(Ty::F64, value.to_bits(), span);
        let mut extents: Vec<_> = self.bounds_around(region, span).collect();
        if self.model.is_hexagonal() {
            let [row, first, last] = extents[1].clone();
            let nearest_row = row.clone().with(Op::Min, last).with(Op::Max, first);
            for (column, row) in extents[0].iter_mut().zip([&row, &nearest_row, &nearest_row]) {
                *column = self.along_row(column.clone(), row.clone());
            }
            let spaced = |row: Expr| row.to(Ty::F64).with(Op::Mul, number(HEXAGON_ROW_SPACING));
            extents[1] = extents[1].clone().map(spaced);
        }
        let squares = extents.into_iter().fold(number(0.0), |sum, extent| {
            let [at, first, last] = extent.map(|value| value.to(Ty::F64));
            let (before, beyond) = (first.with(Op::Sub, at.clone()), at.with(Op::Sub, last));
            let gap = before.with(Op::Max, beyond).with(Op::Max, number(0.0));
            sum.with(Op::Add, gap.clone().with(Op::Mul, gap))
        });
        squares.unary(Op::Sqrt)
    }

    pub(super) fn autonomic(&mut self, rules: &[(Name, ast::Expr)], span: Span) -> Checked<()> {
        self.only_in(Side::Steering, "`autonomic`", span)?;
        for (name, expr) in rules {
            let value = self.constant(expr)?;
            let value = value.ty.to_f64(value.bits().unwrap_or_default());
            let rules = &mut self.model.autonomic;
            let fraction = (value > 0.0 && value <= 1.0, "above 0 and at most 1");
            let (rule, (is_valid, valid)) = match &*name.text {
                "efficiency" => (&mut rules.efficiency, fraction),
                "minimum_efficiency" => (&mut rules.minimum_efficiency, fraction),
                "check_every" => (
                    &mut rules.check_every,
                    (value >= 1.0 && value.fract() == 0.0, "1 or more steps"),
                ),
                "deadline" => (&mut rules.deadline, (value > 0.0, "above 0 seconds")),
                other => {
                    let known = ["efficiency", "minimum_efficiency", "check_every", "deadline"];
                    let help = did_you_mean(other, known);
                    self.error_with(
                        name.span,
                        format!("there is no autonomic rule `{other}`"),
                        help,
                    );
                    continue;
                }
            };
            if rule.replace(value).is_some_and(|earlier| earlier != value) {
                self.error(name.span, format!("`{}` is given twice", name.text));
            } else if !is_valid {
                self.error(expr.span, format!("`{}` must be {valid}", name.text));
            }
        }
        let rules = self.model.autonomic;
        if rules.efficiency.is_some() && rules.minimum_efficiency > rules.efficiency {
            return Err(self.error(span, "`minimum_efficiency` is above `efficiency`"));
        }
        Ok(())
    }
}
