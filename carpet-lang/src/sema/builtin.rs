//! The names and functions that every model has.

use std::f64::consts;

use super::names::{CellPath, Object, Term, Who};
use super::structure::Aggregate;
use super::{Checked, Checker, Side, output, steering};
use crate::ir::action::Stream;
use crate::ir::{Bits, Expr, ExprKind, Fault, Input, Neighbour, Op, Question, Stmt, Ty, Update};
use crate::library::libm;
use crate::source::Span;
use crate::syntax::ast;

const fn double(value: f64) -> (Ty, Bits) {
    (Ty::F64, value.to_bits())
}

const fn float(value: f32) -> (Ty, Bits) {
    (Ty::F32, value.to_bits() as Bits)
}

const fn int(value: i32) -> (Ty, Bits) {
    (Ty::I32, value as Bits)
}

#[rustfmt::skip]
const CONSTANTS: &[(&str, (Ty, Bits))] = &[
    ("NProcs", int(1)), ("NFolds", int(1)), ("NULL", int(0)), ("true", int(1)), ("false", int(0)),
    ("RAND_MAX", int(i32::MAX)), ("RND_MAX", int(i32::MAX)),
    ("EXIT_SUCCESS", int(0)), ("EXIT_FAILURE", int(1)),
    ("CHAR_MIN", int(-128)), ("CHAR_MAX", int(127)), ("UCHAR_MAX", int(255)),
    ("SHRT_MIN", int(-32768)), ("SHRT_MAX", int(32767)), ("USHRT_MAX", int(65535)),
    ("INT_MIN", int(i32::MIN)), ("INT_MAX", int(i32::MAX)), ("UINT_MAX", (Ty::U32, 0xffff_ffff)),
    ("LONG_MIN", (Ty::I64, 1 << 63)), ("LONG_MAX", (Ty::I64, !0 >> 1)), ("ULONG_MAX", (Ty::U64, !0)),
    ("FLT_MIN", float(f32::MIN_POSITIVE)), ("FLT_MAX", float(f32::MAX)),
    ("DBL_MIN", double(f64::MIN_POSITIVE)), ("DBL_MAX", double(f64::MAX)),
    ("FLT_EPSILON", float(f32::EPSILON)), ("DBL_EPSILON", double(f64::EPSILON)),
    ("INFINITY", float(f32::INFINITY)), ("NAN", float(f32::NAN)),
    ("HUGE_VAL", double(f64::INFINITY)), ("HUGE_VALF", float(f32::INFINITY)),
    ("M_PI", double(consts::PI)), ("M_PI_2", double(consts::FRAC_PI_2)),
    ("M_PI_4", double(consts::FRAC_PI_4)), ("M_1_PI", double(consts::FRAC_1_PI)),
    ("M_2_PI", double(consts::FRAC_2_PI)), ("M_2_SQRTPI", double(consts::FRAC_2_SQRT_PI)),
    ("M_E", double(consts::E)), ("M_LN2", double(consts::LN_2)), ("M_LN10", double(consts::LN_10)),
    ("M_LOG2E", double(consts::LOG2_E)), ("M_LOG10E", double(consts::LOG10_E)),
    ("M_SQRT2", double(consts::SQRT_2)), ("M_SQRT1_2", double(consts::FRAC_1_SQRT_2)),
];

/// The operations of `math.h` that are single instructions, with their arity.
const EXACT: [(&str, Op, usize); 7] = [
    ("fabs", Op::Abs, 1),
    ("sqrt", Op::Sqrt, 1),
    ("floor", Op::Floor, 1),
    ("ceil", Op::Ceil, 1),
    ("trunc", Op::Trunc, 1),
    ("rint", Op::Rint, 1),
    ("fma", Op::Fma, 3),
];

/// For suggestions.
pub fn names() -> impl Iterator<Item = &'static str> {
    let inputs = "step GetX GetY GetZ DimX DimY DimZ CellWidth CellHeight MapX MapY NextTime \
        stdout stderr";
    inputs.split(' ').chain(CONSTANTS.iter().map(|(name, _)| *name))
}

/// For suggestions.
pub fn functions<'a>() -> impl Iterator<Item = &'a str> {
    let own = "update assert InDomain Loaded Length NeighborCount OffsetX OffsetY OffsetZ rand random \
        uniform normal abs min max isnan isinf isfinite";
    let listed = [own, output::FUNCTIONS, steering::FUNCTIONS].into_iter();
    let math = EXACT.iter().map(|each| each.0).chain(libm::FUNCTIONS.iter().map(|each| each.name));
    listed.flat_map(|list| list.split(' ')).chain(math)
}

fn axis(name: &str) -> usize {
    "XYZ".find(&name[name.len() - 1..]).unwrap_or_default()
}

impl Checker<'_> {
    pub(super) fn builtin_name(&mut self, name: &str, span: Span) -> Checked<Option<Term>> {
        let input = |input| Expr::input(input, span);
        let in_library = self.frame.site.is_some();
        if name.starts_with("Get") || name.starts_with("Map") {
            let is_place = ["GetX", "GetY", "GetZ", "MapX", "MapY"].contains(&name);
            if is_place && !in_library {
                self.only_in(Side::Cell, &format!("`{name}`"), span)?;
            }
        }
        self.model.uses_cell_size |= ["CellWidth", "CellHeight"].contains(&name);
        Ok(Some(Term::Number(match name {
            "step" => input(Input::Step),
            "GetX" | "GetY" | "GetZ" => input(Input::Coordinate(axis(name))),
            "DimX" | "DimY" | "DimZ" => input(Input::Size(axis(name))),
            "CellWidth" => input(Input::MapStride(0)).unary(Op::Abs),
            "CellHeight" => input(Input::MapStride(1)).unary(Op::Abs),
            "MapX" | "MapY" => {
                let half = Expr::constant(Ty::F64, 0.5f64.to_bits(), span);
                let [x, y] = [0, 1].map(|axis| input(Input::Coordinate(axis)));
                let at = if name == "MapX" { self.along_row(x, y) } else { y.to(Ty::F64) };
                let centre = at.with(Op::Sub, half);
                let from_edge = centre.with(Op::Mul, input(Input::MapStride(axis(name))));
                input(Input::MapEdge(axis(name))).with(Op::Add, from_edge)
            }
            "NextTime" => {
                self.only_in(Side::Steering, "`NextTime`", span)?;
                self.model.reads_next_time = true;
                let answer = self.local("", Ty::F64, 1);
                self.body.push(Stmt::Ask(answer, Question::NextTime));
                self.read(answer, span)
            }
            "stdout" => return Ok(Some(Term::Stream(Stream::Stdout))),
            "stderr" => return Ok(Some(Term::Stream(Stream::Stderr))),
            "__seed" if in_library => input(Input::Seed),
            "__column_key" if in_library => input(Input::ColumnKey),
            "__process" if in_library => Expr::int(self.draws.unwrap_or_default().0 as i32, span),
            _ => match CONSTANTS.iter().find(|(known, _)| *known == name) {
                Some(&(_, (ty, bits))) => Expr::constant(ty, bits, span),
                None => return Ok(None),
            },
        })))
    }

    /// The arguments, if there are `N` of them.
    pub(super) fn exactly<'e, const N: usize>(
        &mut self,
        name: &str,
        arguments: &'e [ast::Expr],
        span: Span,
    ) -> Checked<[&'e ast::Expr; N]> {
        self.count_arguments(name, N, arguments.len(), span)?;
        Ok(std::array::from_fn(|index| &arguments[index]))
    }

    pub(super) fn builtin_call(
        &mut self,
        name: &str,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Checked<Option<Term>> {
        let term = match name {
            "update" => {
                let [target, value] = self.exactly(name, arguments, span)?;
                self.update(target, value, span)?
            }
            "assert" => {
                let [condition] = self.exactly(name, arguments, span)?;
                let condition = self.truth(condition)?;
                self.require(Expr { span, ..condition }, Fault::Assertion);
                Term::Void
            }
            "rand" | "random" | "uniform" | "normal" => self.draw(name, arguments, span)?,
            "randomise" | "randomize" | "srandom" | "srand" => {
                self.warn(span, format!("`{name}` does nothing: the run's `--seed` decides"));
                Term::Void
            }
            "malloc" | "calloc" | "realloc" | "free" => {
                return Err(self.error(span, format!("CARPET has no `{name}`: use an array")));
            }
            _ => match self.grid_call(name, arguments, span)? {
                Some(value) => Term::Number(value),
                None => match self.arithmetic_call(name, arguments, span)? {
                    Some(value) => Term::Number(Expr { span, ..value }),
                    None => return self.steering_call(name, arguments, span),
                },
            },
        };
        Ok(Some(term))
    }

    fn update(&mut self, target: &ast::Expr, value: &ast::Expr, span: Span) -> Checked<Term> {
        self.only_in(Side::Cell, "`update`", span)?;
        let (term, value) = (self.term(target), self.number(value));
        let Term::Cell(path @ CellPath { who: Who::One(Neighbour::At([0, 0, 0])), .. }) = term?
        else {
            let message = "a cell can update only its own substates, as in `update(cell_h, value)`";
            return Err(self.error(target.span, message));
        };
        let (substate, element) = self.element(&path, target.span)?;
        let value = value?.to(self.model.substates[substate].ty);
        let mut update = Update { substate, element, value, span, yields_to_file: false };
        self.note_change(&mut update);
        self.body.push(Stmt::Update(update));
        Ok(Term::Void)
    }

    fn draw(&mut self, name: &str, arguments: &[ast::Expr], span: Span) -> Checked<Term> {
        if self.is_reducing {
            return Err(self.error(span, "the expression of a reduction cannot draw a number"));
        }
        let Some((_, draws)) = self.draws else {
            return Err(self.error(span, "this must be a constant"));
        };
        let mut values = Vec::new();
        let function = match (name, arguments) {
            ("random", [last]) => {
                values.push(self.number(last)?.to(Ty::I32));
                "__random"
            }
            ("uniform", []) => "__uniform",
            ("normal", []) => "__gaussian",
            _ => self.exactly::<0>(name, arguments, span).map(|_| "__rand")?,
        };
        values.insert(0, self.read(draws, span));
        let drawn = self.call_library(function, values, span);
        self.set(draws, self.read(draws, span).with(Op::Add, Expr::constant(Ty::U32, 1, span)));
        drawn
    }

    /// A neighbour, a neighbourhood or a region, as an argument.
    pub(super) fn who_argument(&mut self, argument: &ast::Expr) -> Checked<Option<Who>> {
        if let ast::ExprKind::Name(name) = &argument.kind
            && let Some(who) = self.who(name)
        {
            return Ok(Some(who));
        }
        Ok(match self.term(argument)? {
            Term::Cell(CellPath { who, substate: None, .. }) => Some(who),
            _ => None,
        })
    }

    pub(super) fn neighbourhood_argument(&mut self, argument: &ast::Expr) -> Checked<usize> {
        match self.who_argument(argument)? {
            Some(Who::Neighbourhood(list)) => Ok(list),
            _ => Err(self.error(argument.span, "expected the name of a neighbourhood")),
        }
    }

    /// `h`, `flow[2]` or `cell_h`, as an argument.
    pub(super) fn substate_argument(&mut self, argument: &ast::Expr) -> Checked<CellPath> {
        match &argument.kind {
            ast::ExprKind::Name(name) => {
                // The library hands on the substates that it has been given.
                if let (Some(_), Some(Term::Cell(path))) = (self.frame.site, self.declared(name)) {
                    return Ok(path.clone());
                }
                let bare = match name.strip_prefix("cell_") {
                    Some(bare) if self.model.substate(name).is_none() => bare,
                    _ => name,
                };
                let substate = Some(self.substate_named(bare, argument.span)?);
                Ok(CellPath { who: Who::One(Neighbour::At([0; 3])), substate, element: None })
            }
            ast::ExprKind::Index(array, index) => {
                let (array, index) = (self.substate_argument(array)?, self.number(index)?);
                match self.index(Term::Cell(array), index, argument.span)? {
                    Term::Cell(path) => Ok(path),
                    _ => unreachable!("an element of a substate is a path"),
                }
            }
            _ => Err(self.error(argument.span, "expected the name of a substate")),
        }
    }

    fn grid_call(
        &mut self,
        name: &str,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Checked<Option<Expr>> {
        let is_hexagonal = self.model.is_hexagonal();
        let flag = |kind| Expr { ty: Ty::Bool, span, kind }.to(Ty::I32);
        Ok(Some(match name {
            "InDomain" => {
                let [argument] = self.exactly(name, arguments, span)?;
                let Some(who) = self.who_argument(argument)? else {
                    return Err(
                        self.error(argument.span, "expected a neighbour, such as `cross[i]`")
                    );
                };
                let neighbour = self.neighbour(&who, argument.span)?;
                self.at_neighbour(neighbour, |it| Expr {
                    ty: Ty::Bool,
                    span,
                    kind: ExprKind::InDomain(it),
                })
                .to(Ty::I32)
            }
            "Loaded" => {
                let [argument] = self.exactly(name, arguments, span)?;
                flag(ExprKind::Loaded(
                    self.substate_argument(argument)?.substate.unwrap_or_default(),
                ))
            }
            "NeighborCount" | "NeighbourCount" => {
                let [argument] = self.exactly(name, arguments, span)?;
                let list = self.neighbourhood_argument(argument)?;
                Expr::int(self.model.neighbourhoods[list].offsets.len() as i32, span)
            }
            "OffsetX" | "OffsetY" | "OffsetZ" => {
                let [argument, index] = self.exactly(name, arguments, span)?;
                let (list, index) = (self.neighbourhood_argument(argument)?, self.number(index)?);
                let list = &self.model.neighbourhoods[list];
                let (tables, count) = (list.tables, list.offsets.len());
                let mut along = |axis: usize| {
                    let table = Term::Object(Object::whole(tables[axis], vec![count]));
                    let element = self.index(table, index.clone(), span)?;
                    self.value(element, span)
                };
                match name {
                    "OffsetX" if is_hexagonal => Self::offset_in_widths(along(0)?, along(1)?),
                    _ => along(axis(name))?,
                }
            }
            "Length" => {
                let [argument] = self.exactly(name, arguments, span)?;
                Expr::int(self.length_of(argument)? as i32, span)
            }
            _ => return Ok(None),
        }))
    }

    /// The first extent of an array.
    fn length_of(&mut self, array: &ast::Expr) -> Checked<usize> {
        let length = match self.capture(|checker| checker.term(array)).1? {
            Term::Object(Object { shape, .. }) | Term::Structure(Aggregate { shape, .. }) => {
                shape.first().copied()
            }
            Term::Cell(CellPath { who: Who::Neighbourhood(list), .. }) => {
                Some(self.model.neighbourhoods[list].offsets.len())
            }
            Term::Cell(CellPath { substate: Some(substate), element: None, .. }) => {
                let substate = &self.model.substates[substate];
                substate.is_array.then_some(substate.fields.count)
            }
            _ => None,
        };
        length.ok_or_else(|| self.error(array.span, "this is not an array"))
    }

    fn arithmetic_call(
        &mut self,
        name: &str,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Checked<Option<Expr>> {
        let mut sole = |ty: Option<Ty>| {
            let [argument] = self.exactly(name, arguments, span)?;
            let value = self.number(argument)?;
            if name.ends_with("abs") && value.ty.is_float() {
                self.warn(span, format!("`{name}` cuts off the fraction; `fabs` keeps it"));
            }
            let ty = ty.unwrap_or(value.ty.max(Ty::F32));
            Ok(self.snapshot(value.to(ty)))
        };
        let reinterpret = |value: Expr, ty| Expr::apply(Op::Reinterpret, ty, vec![value], span);
        let infinity = |ty: Ty| Expr::constant(ty, ty.of_f64(f64::INFINITY), span);
        Ok(Some(match name {
            "abs" | "labs" | "llabs" => {
                let value = sole(Some(if name == "abs" { Ty::I32 } else { Ty::I64 }))?;
                let negative = value.clone().with(Op::Lt, Expr::constant(value.ty, 0, span));
                negative.select(value.clone().unary(Op::Neg), value)
            }
            "isnan" => sole(None).map(|value| value.clone().with(Op::Ne, value).to(Ty::I32))?,
            "isinf" | "isfinite" => {
                let size = sole(None)?.unary(Op::Abs);
                let limit = infinity(size.ty);
                size.with(if name == "isinf" { Op::Eq } else { Op::Lt }, limit).to(Ty::I32)
            }
            "__float_bits" => reinterpret(sole(Some(Ty::F32))?, Ty::U32),
            "__bits_float" => reinterpret(sole(Some(Ty::U32))?, Ty::F32),
            "__double_bits" => reinterpret(sole(Some(Ty::F64))?, Ty::U64),
            "__bits_double" => reinterpret(sole(Some(Ty::U64))?, Ty::F64),
            "min" | "max" => {
                let operands = self.exactly(name, arguments, span)?;
                let [a, b] = self.numbers(operands)?;
                let ty = a.ty.common(b.ty);
                a.to(ty).with(if name == "min" { Op::Min } else { Op::Max }, b.to(ty))
            }
            _ => {
                let find = |name: &str| EXACT.iter().find(|each| each.0 == name).copied();
                let Some(((_, op, arity), ty)) = either_precision(name, find) else {
                    return Ok(None);
                };
                Expr::apply(op, ty, self.converted(name, arguments, arity, ty, span)?, span)
            }
        }))
    }

    /// The rest of `math.h`, one lane at a time. The `float` forms round the `double` result.
    pub(super) fn libm_call(
        &mut self,
        name: &str,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Checked<Option<Expr>> {
        let bare = name.strip_prefix("__libm_").unwrap_or(name);
        let Some((function, ty)) = either_precision(bare, libm::find) else { return Ok(None) };
        let arity = libm::FUNCTIONS[function as usize].arity;
        let values = self.converted(name, arguments, arity, ty, span)?;
        let mut values: Vec<_> = values.into_iter().map(|value| value.to(Ty::F64)).collect();
        values.resize(2, Expr::constant(Ty::F64, 0, span));
        Ok(Some(Expr::apply(Op::Libm(function), Ty::F64, values, span).to(ty)))
    }

    fn converted(
        &mut self,
        name: &str,
        arguments: &[ast::Expr],
        arity: usize,
        ty: Ty,
        span: Span,
    ) -> Checked<Vec<Expr>> {
        self.count_arguments(name, arity, arguments.len(), span)?;
        let values = self.all_numbers(&arguments.iter().collect::<Vec<_>>())?;
        Ok(values.into_iter().map(|value| value.to(ty)).collect())
    }
}

/// Finds `name` as the `double` form of a function, or as its `float` form.
fn either_precision<T>(name: &str, find: impl Fn(&str) -> Option<T>) -> Option<(T, Ty)> {
    let double = find(name).map(|found| (found, Ty::F64));
    double.or_else(|| Some((find(name.strip_suffix('f')?)?, Ty::F32)))
}
