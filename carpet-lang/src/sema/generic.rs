//! What lets the standard library take substates, neighbourhoods and arrays of any type.
//!
//! `standard.cpt` declares these kinds of parameter as type names, and says what each means.

use super::names::{CellPath, Term, Who};
use super::types::Type;
use super::{Checked, Checker, Side};
use crate::ir::{Expr, Ty};
use crate::source::Span;
use crate::syntax::ast::{self, Specifiers};

pub fn is_generic_real(specifiers: &Specifiers) -> bool {
    specifiers.alias.as_ref().is_some_and(|alias| alias.text == "__real")
}

impl Checker<'_> {
    /// `None` for a parameter of an ordinary type.
    pub(super) fn generic_argument(
        &mut self,
        specifiers: &Specifiers,
        argument: &ast::Expr,
    ) -> Option<Checked<Term>> {
        Some(match &*specifiers.alias.as_ref()?.text {
            "__substate" => self.substate_argument(argument).and_then(|path| {
                self.only_in(Side::Cell, "a cell's substates or neighbours", argument.span)?;
                if let (None, ast::ExprKind::Name(name)) = (self.frame.site, &argument.kind)
                    && self.declared(name).is_some()
                {
                    let message =
                        format!("this is the substate `cell_{name}`, not the variable `{name}`");
                    self.warn(argument.span, message);
                }
                self.element(&path, argument.span).map(|_| Term::Cell(path))
            }),
            "__neighbourhood" => self.neighbourhood_argument(argument).map(|list| {
                Term::Cell(CellPath {
                    who: Who::Neighbourhood(list),
                    substate: None,
                    element: None,
                })
            }),
            "__array" => self.row_argument(argument),
            "__real" => self.real_argument(argument),
            _ => return None,
        })
    }

    fn real_argument(&mut self, argument: &ast::Expr) -> Checked<Term> {
        let value = match self.term(argument)? {
            Term::Object(array) if !array.shape.is_empty() => {
                let help = "a call has its numbers first, and then its arrays".to_owned();
                return Err(self.error_with(argument.span, "expected a number", help));
            }
            term => self.value(term, self.at(argument.span))?,
        };
        let ty = value.ty.max(Ty::F32);
        Ok(Term::Number(self.snapshot(value.to(ty))))
    }

    fn row_argument(&mut self, argument: &ast::Expr) -> Checked<Term> {
        let term = match self.term(argument)? {
            Term::Cell(path) => self.copy_of_array(path, argument.span)?,
            term => term,
        };
        match term {
            Term::Object(object) if object.shape.len() == 1 => Ok(Term::Object(object)),
            _ => Err(self.error(argument.span, "expected an array of numbers, with one index")),
        }
    }

    /// What `__real` is in a call with these arguments.
    pub(super) fn precision_of(&self, arguments: &[Term]) -> Ty {
        let types = arguments.iter().filter_map(|term| match term {
            Term::Number(value) => Some(value.ty),
            Term::Object(object) => Some(self.type_of(object)),
            Term::Cell(path) => Some(self.model.substates[path.substate?].ty),
            _ => None,
        });
        types.fold(Ty::F32, Ty::max)
    }

    /// The names that only the library has.
    pub(super) fn generic_name(&mut self, name: &str, span: Span) -> Checked<Option<Term>> {
        Ok(Some(match name {
            "__real" => Term::Type(Type::Number(self.frame.real.unwrap_or(Ty::F32))),
            "__adjacent" => {
                let who = Who::Neighbourhood(self.adjacent_cells(span)?);
                Term::Cell(CellPath { who, substate: None, element: None })
            }
            "__is_hexagonal" => Term::Number(Expr::int(self.model.is_hexagonal().into(), span)),
            _ => return Ok(None),
        }))
    }

    /// The calls that only the library has.
    pub(super) fn generic_call(
        &mut self,
        name: &str,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Checked<Option<Term>> {
        match (name, arguments) {
            ("__at", [neighbour, substate]) => {
                match (self.term(neighbour)?, self.term(substate)?) {
                    (Term::Cell(CellPath { who, .. }), Term::Cell(path)) => {
                        Ok(Some(Term::Cell(CellPath { who, ..path })))
                    }
                    _ => unreachable!("the library passes a neighbour and a substate"),
                }
            }
            ("__same_length", [first, second, message]) => {
                let [first, second] = [
                    self.whole_number(first, 1, i64::MAX)?,
                    self.whole_number(second, 1, i64::MAX)?,
                ];
                if first != second {
                    let arrays = String::from_utf8_lossy(&self.literal(message)?).into_owned();
                    let message =
                        format!("{arrays} must have one length, not {first} and {second}");
                    return Err(self.error(span, message));
                }
                Ok(Some(Term::Void))
            }
            _ => Ok(None),
        }
    }
}
