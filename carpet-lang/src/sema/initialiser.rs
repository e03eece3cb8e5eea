//! The extents of a declaration, and the values that its initialiser spreads over them.

use super::names::Term;
use super::types::{Member, Type};
use super::{Checked, Checker, Reported};
use crate::ir::Expr;
use crate::limits;
use crate::source::Span;
use crate::syntax::ast::{self, Declarator, Initialiser};

pub struct Contents {
    pub shape: Vec<usize>,
    /// Each with its leaf and its place within that.
    pub values: Vec<(usize, usize, Expr)>,
}

/// What is being initialised, or an element or a member of it.
#[derive(Clone, Copy)]
struct Part<'a> {
    ty: &'a Type,
    shape: &'a [usize],
    /// Its first leaf, and its number among all parts of its kind in that leaf.
    leaf: usize,
    number: usize,
}

/// What is left of a list in braces.
struct Cursor<'a> {
    items: &'a [Initialiser],
    /// The first item, if it has been evaluated to see whether it is a whole structure.
    evaluated: Option<Term>,
}

struct Filling {
    is_constant: bool,
    /// Whether one value's effects could change another.
    needs_snapshots: bool,
    has_failed: bool,
    values: Vec<(usize, usize, Expr)>,
}

impl<'a> Part<'a> {
    /// A number in braces is its own only child.
    fn child(self, index: usize) -> Option<Part<'a>> {
        match (self.shape, self.ty) {
            ([extent, shape @ ..], _) => (index < *extent).then_some(Part {
                shape,
                number: self.number * extent + index,
                ..self
            }),
            ([], Type::Structure(layout)) => {
                let Member { ty, shape, first_leaf, .. } = layout.members.get(index)?;
                Some(Part { ty, shape, leaf: self.leaf + first_leaf, number: self.number })
            }
            ([], Type::Number(_)) => (index == 0).then_some(self),
        }
    }
}

impl Checker<'_> {
    /// `open` stands for a first extent that is left out, if that may be.
    pub(super) fn extents(
        &mut self,
        ty: &Type,
        declarator: &Declarator,
        open: Option<usize>,
    ) -> Checked<Vec<usize>> {
        let (span, most) = (declarator.name.span, limits::TABLE_LENGTH);
        let mut shape = Vec::new();
        for extent in &declarator.extents {
            shape.push(match (extent, open) {
                (Some(extent), _) => self.whole_number(extent, 1, most as i64)? as usize,
                (None, Some(extent)) if shape.is_empty() => extent,
                (None, _) => return Err(self.error(span, "this array needs a length")),
            });
        }
        let length = shape.iter().try_fold(ty.numbers(), |all, &extent| all.checked_mul(extent));
        match length.is_some_and(|length| length <= most) && shape.len() <= 8 {
            true => Ok(shape),
            false => Err(self.error(span, format!("an array holds at most {most} elements"))),
        }
    }

    pub(super) fn contents(
        &mut self,
        ty: &Type,
        declarator: &Declarator,
        is_constant: bool,
    ) -> Checked<Contents> {
        let mut shape = self.extents(ty, declarator, declarator.initialiser.as_ref().map(|_| 1))?;
        let Some(initialiser) = &declarator.initialiser else {
            return Ok(Contents { shape, values: vec![] });
        };
        let is_open = matches!(declarator.extents.first(), Some(None));
        if is_open {
            shape[0] = limits::TABLE_LENGTH / shape.iter().product::<usize>() / ty.numbers();
        }
        let needs_snapshots = !is_constant && matches!(initialiser, Initialiser::List(..));
        let mut filling =
            Filling { is_constant, needs_snapshots, has_failed: false, values: vec![] };
        let whole = Part { ty, shape: &shape, leaf: 0, number: 0 };
        match initialiser {
            Initialiser::List(span, items) => {
                let rows = self.fill_braces(whole, items, *span, &mut filling)?;
                if is_open {
                    shape[0] = rows.max(1);
                }
            }
            _ => self.fill_whole(whole, initialiser, &mut filling)?,
        }
        if filling.has_failed {
            Err(Reported)
        } else {
            Ok(Contents { shape, values: filling.values })
        }
    }

    /// From an initialiser that must cover all of the part.
    fn fill_whole(
        &mut self,
        part: Part,
        source: &Initialiser,
        filling: &mut Filling,
    ) -> Checked<()> {
        let mut cursor = Cursor { items: std::slice::from_ref(source), evaluated: None };
        if let Initialiser::Value(value) = source {
            if !part.shape.is_empty() {
                return Err(self.error(value.span, "an array's values go in braces"));
            }
            if let Type::Structure(layout) = part.ty {
                let term = self.initial_term(value, filling)?;
                cursor.evaluated =
                    Some(Term::Structure(self.structure_like(layout, term, value.span)?));
            }
        }
        self.fill(part, &mut cursor, filling)
    }

    /// Spreads a list over a part's children, and says how far it got among them.
    fn fill_braces(
        &mut self,
        part: Part,
        items: &[Initialiser],
        span: Span,
        filling: &mut Filling,
    ) -> Checked<usize> {
        let (mut cursor, mut next) = (Cursor { items, evaluated: None }, 0);
        while let Some(item) = cursor.items.first() {
            let mut designated = None;
            if let Initialiser::Designated(name, source) = item {
                let Some(layout) = part.ty.layout().filter(|_| part.shape.is_empty()) else {
                    return Err(self.error(name.span, "only a structure has members"));
                };
                (next, designated) = (self.member_number(layout, name)?, Some(source));
                cursor.items = &cursor.items[1..];
            }
            let Some(child) = part.child(next) else {
                return Err(match part.shape.is_empty() && part.ty.layout().is_some() {
                    true => self.error(span, "more values than the structure has members"),
                    false => self.error(span, "more values than the array has elements"),
                });
            };
            match designated {
                Some(source) => self.fill_whole(child, source, filling)?,
                None => self.fill(child, &mut cursor, filling)?,
            }
            next += 1;
        }
        Ok(next)
    }

    /// Takes as many items as the part needs. C lets the inner braces be left out.
    fn fill(&mut self, part: Part, cursor: &mut Cursor, filling: &mut Filling) -> Checked<()> {
        let source = match cursor.items {
            [Initialiser::Value(source), ..] => source,
            [Initialiser::List(span, list), rest @ ..] => {
                cursor.items = rest;
                return self.fill_braces(part, list, *span, filling).map(drop);
            }
            _ => return Ok(()),
        };
        let term = cursor.evaluated.take().map_or_else(|| self.initial_term(source, filling), Ok);
        let span = self.at(source.span);
        let numbers = match (part.shape, part.ty, term) {
            (_, _, Err(reported)) => Err(reported),
            ([], Type::Number(ty), Ok(term)) => {
                self.value(term, span).map(|value| vec![(0, part.number, value.to(*ty))])
            }
            ([], Type::Structure(layout), Ok(Term::Structure(found)))
                if found.shape.is_empty() && found.layout == *layout =>
            {
                let placed = |(leaf, at, value): (usize, usize, Expr)| {
                    (leaf, part.number * found.leaves[leaf].length() + at, value)
                };
                self.numbers_of(&found, span).map(|all| all.into_iter().map(placed).collect())
            }
            (_, _, Ok(term)) => {
                cursor.evaluated = Some(term);
                for child in (0..).map_while(|index| part.child(index)) {
                    if matches!(cursor.items, [] | [Initialiser::Designated(..), ..]) {
                        break;
                    }
                    self.fill(child, cursor, filling)?;
                }
                return Ok(());
            }
        };
        cursor.items = &cursor.items[1..];
        filling.has_failed |= numbers.is_err();
        for (leaf, at, mut value) in numbers.unwrap_or_default() {
            if filling.is_constant && value.bits().is_none() {
                self.error(source.span, "this must be a constant");
                filling.has_failed = true;
            } else if filling.needs_snapshots {
                value = self.snapshot(value);
            }
            filling.values.push((part.leaf + leaf, at, value));
        }
        Ok(())
    }

    fn initial_term(&mut self, source: &ast::Expr, filling: &Filling) -> Checked<Term> {
        if !filling.is_constant {
            return self.term(source);
        }
        match self.capture(|checker| checker.term(source)) {
            (effects, Ok(_)) if !effects.is_empty() => {
                Err(self.error(source.span, "this must be a constant"))
            }
            (_, term) => term,
        }
    }
}
