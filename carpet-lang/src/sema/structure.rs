//! Values of structures. Each leaf has a variable of its own, so the checked model sees only numbers.

use std::rc::Rc;

use super::names::{Object, Term};
use super::types::{Layout, Type};
use super::{Checked, Checker};
use crate::diagnostic::did_you_mean;
use crate::ir::{Expr, Stmt, VariableId};
use crate::source::Span;
use crate::syntax::ast::{self, Name};

/// A structure, or an array of them.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub layout: Rc<Layout>,
    /// The extents still to be indexed, with which the shape of each leaf begins.
    pub shape: Vec<usize>,
    pub leaves: Vec<Object>,
}

/// The term for these leaves of something of this type and shape.
pub fn assembled(ty: &Type, shape: &[usize], mut leaves: Vec<Object>) -> Term {
    match ty {
        Type::Number(_) => Term::Object(leaves.remove(0)),
        Type::Structure(layout) => {
            Term::Structure(Aggregate { layout: layout.clone(), shape: shape.into(), leaves })
        }
    }
}

impl Aggregate {
    /// `&s`, which is an array of one.
    pub fn address(mut self) -> Aggregate {
        if self.shape.is_empty() {
            self.shape.push(1);
            self.leaves.iter_mut().for_each(|leaf| leaf.shape.insert(0, 1));
        }
        self
    }

    pub fn has_variable(&self, variable: VariableId) -> bool {
        self.leaves.iter().any(|leaf| leaf.variable == variable)
    }
}

impl Checker<'_> {
    /// `base.name`.
    pub(super) fn member(&mut self, base: Term, name: &Name) -> Checked<Term> {
        let aggregate = match base {
            Term::Structure(aggregate) if aggregate.shape.is_empty() => aggregate,
            Term::Structure(_) => {
                return Err(self.error(name.span, "a pointer needs `->`, and an array an index"));
            }
            other => {
                let help = matches!(other, Term::Cell(_))
                    .then(|| "a neighbour's substate is written `North_h` or `cross[i]_h`".into());
                return Err(self.error_with(name.span, "only a structure has members", help));
            }
        };
        let member = self.member_number(&aggregate.layout, name)?;
        let member = &aggregate.layout.members[member];
        let leaves = &aggregate.leaves[member.first_leaf..][..member.ty.leaf_count()];
        Ok(assembled(&member.ty, &member.shape, leaves.into()))
    }

    pub(super) fn member_number(&mut self, layout: &Layout, name: &Name) -> Checked<usize> {
        layout.members.iter().position(|it| it.name == name.text).ok_or_else(|| {
            let help = did_you_mean(&name.text, layout.members.iter().map(|it| &it.name));
            let message = format!("this `{}` has no member `{}`", layout.name, name.text);
            self.error_with(name.span, message, help)
        })
    }

    /// A structure of zeros in the present block.
    pub(super) fn local_structure(
        &mut self,
        layout: &Rc<Layout>,
        span: Span,
    ) -> Checked<Aggregate> {
        let mut leaves = Vec::new();
        for leaf in Type::Structure(layout.clone()).leaves("", &[]) {
            let length = leaf.shape.iter().product();
            self.reserve(length, span)?;
            leaves.push(Object::whole(self.local(&leaf.name, leaf.ty, length), leaf.shape));
        }
        Ok(Aggregate { layout: layout.clone(), shape: vec![], leaves })
    }

    /// Refuses all but one structure with this layout.
    pub(super) fn structure_like(
        &mut self,
        layout: &Layout,
        term: Term,
        span: Span,
    ) -> Checked<Aggregate> {
        match term {
            Term::Structure(found) if found.shape.is_empty() && *found.layout == *layout => {
                Ok(found)
            }
            _ => {
                let names: Vec<_> = layout.members.iter().take(8).map(|it| &*it.name).collect();
                let message = format!("expected a `{} {{ {} }}`", layout.name, names.join(", "));
                Err(self.error(span, message))
            }
        }
    }

    /// The numbers of a structure, each with its leaf and its place within that.
    pub(super) fn numbers_of(
        &mut self,
        source: &Aggregate,
        span: Span,
    ) -> Checked<Vec<(usize, usize, Expr)>> {
        let mut numbers = Vec::new();
        for (leaf, object) in source.leaves.iter().enumerate() {
            self.spend(object.length(), span)?;
            for at in 0..object.length() {
                numbers.push((leaf, at, self.value(Term::Object(object.element(at)), span)?));
            }
        }
        Ok(numbers)
    }

    /// Two structures of one layout are either the same or apart, so the order does not matter.
    pub(super) fn copy_structure(&mut self, to: &Aggregate, from: Term, span: Span) -> Checked<()> {
        let from = self.structure_like(&to.layout, from, span)?;
        for (leaf, at, value) in self.numbers_of(&from, span)? {
            let place = self.writable(&Term::Object(to.leaves[leaf].element(at)), span)?;
            self.body.push(Stmt::Assign(place, value));
        }
        Ok(())
    }

    /// A copy that later statements do not change.
    pub(super) fn structure_argument(
        &mut self,
        layout: &Rc<Layout>,
        argument: &ast::Expr,
    ) -> Checked<Term> {
        let (source, copy) = (self.term(argument)?, self.local_structure(layout, argument.span)?);
        self.copy_structure(&copy, source, argument.span)?;
        Ok(Term::Structure(copy))
    }

    /// What a pointer to such a structure may be set to.
    pub(super) fn structure_pointer(
        &mut self,
        layout: &Layout,
        source: &ast::Expr,
    ) -> Checked<Term> {
        match self.term(source)? {
            Term::Structure(found) if !found.shape.is_empty() && *found.layout == *layout => {
                Ok(Term::Structure(found))
            }
            _ => {
                let message = format!("expected an array of `{}`, or `&variable`", layout.name);
                Err(self.error(source.span, message))
            }
        }
    }
}
