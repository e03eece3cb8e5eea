//! Declarations: types, arrays and their initialisers.

use std::iter::Peekable;
use std::slice;

use super::names::{Object, Term};
use super::{Checked, Checker, Reported};
use crate::ir::action::Stream;
use crate::ir::{Expr, Op, Place, Stmt, Storage, Ty, VariableId};
use crate::limits;
use crate::source::Span;
use crate::syntax::ast::{self, Declaration, Declarator, Initialiser, Specifiers};

/// An array's extents, and the elements that its initialiser names.
pub struct Contents<'a> {
    pub shape: Vec<usize>,
    pub given: Vec<(usize, &'a ast::Expr)>,
}

impl Checker<'_> {
    pub(super) fn declaration(&mut self, declaration: &Declaration) {
        let mut next = Expr::int(0, declaration.specifiers.span);
        for (name, value) in &declaration.specifiers.enumerators {
            self.size += 1;
            let (least, most) = (i32::MIN.into(), i32::MAX.into());
            if let Some(Ok(value)) = value.as_ref().map(|v| self.whole_number(v, least, most)) {
                next = Expr::int(value as i32, name.span);
            }
            self.bind(name, Term::Number(next.clone()));
            next = next.with(Op::Add, Expr::int(1, name.span));
        }
        for declarator in declaration.declarators.iter().filter(|each| each.formals.is_none()) {
            let (specifiers, name) = (&declaration.specifiers, &declarator.name);
            if specifiers.has("extern") && declarator.initialiser.is_none() {
                // It declares nothing, but uncovers a file-level variable that a local hides.
                let outermost = self.file.get(&name.text).cloned();
                if let (Some(scope), Some(term)) = (self.frame.scopes.last_mut(), outermost) {
                    scope.insert(name.text.clone(), term);
                }
                continue;
            }
            let term = self.declare(specifiers, declarator).unwrap_or(Term::Unknown);
            if self.frame.scopes.is_empty() && self.frame.site.is_none() {
                self.forget_tentative(declarator, &term);
            }
            self.bind(name, term);
        }
    }

    /// Lets `int n; int n = 1;` stand at file level, as old headers have it.
    fn forget_tentative(&mut self, declarator: &Declarator, term: &Term) {
        let name = &declarator.name.text;
        let is_same = match (self.file.get(name), term) {
            (Some(Term::Object(a)), Term::Object(b)) => {
                a.shape == b.shape && self.type_of(a) == self.type_of(b)
            }
            (earlier, _) => matches!((earlier, term), (Some(Term::Stream(_)), Term::Stream(_))),
        };
        if self.tentative.remove(name) && is_same {
            self.file.remove(name);
        }
        if declarator.initialiser.is_none() {
            self.tentative.insert(name.clone());
        }
    }

    fn declare(&mut self, specifiers: &Specifiers, declarator: &Declarator) -> Checked<Term> {
        self.spend(1, declarator.name.span)?;
        let span = declarator.name.span;
        let source = match &declarator.initialiser {
            Some(Initialiser::Value(source)) => Some(source),
            _ => None,
        };
        if self.frame.site.is_none()
            && let Some(term) = self.statics.get(&span)
        {
            return Ok(term.clone());
        }
        let is_local = !self.frame.scopes.is_empty();
        let is_static = is_local && specifiers.has("static") && self.frame.site.is_none();
        let term = if specifiers.has("FILE") {
            self.serial += 1;
            let stream = Stream::Variable(self.serial);
            source.map_or(Ok(Term::Stream(stream)), |source| self.assign_stream(stream, source))?
        } else {
            let ty = self.number_type(specifiers)?;
            let is_text = source.is_some_and(|each| matches!(each.kind, ast::ExprKind::Text(_)));
            match source {
                _ if specifiers.has("typedef") => match declarator.stars + declarator.extents.len()
                {
                    0 => Term::Type(ty),
                    _ => return Err(self.error(span, "`typedef` can only name a number type")),
                },
                // `char name[32] = "";` is a buffer for `sprintf`.
                Some(ast::Expr { kind: ast::ExprKind::Text(text), .. })
                    if text.is_empty() && matches!(declarator.extents[..], [Some(_)]) =>
                {
                    let blank = Declarator { initialiser: None, ..declarator.clone() };
                    self.object(ty, false, is_local && !is_static, &blank)?
                }
                Some(source) if is_text || declarator.stars > 0 => self.pointer(ty, source)?,
                None if declarator.stars > 0 => {
                    return Err(self.error(span, "a pointer must be set where it is declared"));
                }
                _ => {
                    self.object(ty, specifiers.has("const"), is_local && !is_static, declarator)?
                }
            }
        };
        if is_static && !specifiers.has("const") {
            self.statics.insert(span, term.clone());
        }
        Ok(term)
    }

    fn object(
        &mut self,
        ty: Ty,
        is_const: bool,
        is_local: bool,
        declarator: &Declarator,
    ) -> Checked<Term> {
        let (name, span) = (&declarator.name.text, declarator.name.span);
        let Contents { shape, given } = self.contents(declarator)?;
        let length = shape.iter().product();
        let mut values = Vec::new();
        for (_, source) in &given {
            values.push(match is_local {
                true => self.number(source).map(|value| match given.len() {
                    1 => value,
                    _ => self.snapshot(value),
                }),
                false => self.constant(source),
            });
        }
        let values: Vec<_> = values.into_iter().collect::<Checked<_>>()?;
        let values = given.iter().map(|(at, _)| *at).zip(values.into_iter().map(|v| v.to(ty)));
        let values: Vec<_> = values.collect();
        let variable = if !is_local || is_const && values.iter().all(|(_, v)| v.bits().is_some()) {
            self.spend(length / 8, span)?;
            let mut initial = vec![0; length];
            values.iter().for_each(|(at, value)| initial[*at] = value.bits().unwrap_or_default());
            let storage = if is_const { Storage::Constant } else { Storage::Shared };
            self.initialised(name, ty, storage, initial)
        } else {
            self.reserve(length, span)?;
            let variable = self.local(name, ty, length);
            for (at, value) in values {
                let index = Expr::int(at as i32, span).into();
                self.body.push(Stmt::Assign(Place { variable, index }, value));
            }
            variable
        };
        Ok(Term::Object(Object { is_const, ..Object::whole(variable, shape) }))
    }

    /// Counts an array that each cell has a copy of.
    pub(super) fn reserve(&mut self, length: usize, span: Span) -> Checked<()> {
        self.private_elements += if length > 1 { length } else { 0 };
        if length > 1 && self.private_elements > limits::PRIVATE_ELEMENTS {
            let limit = limits::PRIVATE_ELEMENTS;
            let message =
                format!("local and scratch arrays hold more than {limit} elements in all");
            return Err(self.error(span, message));
        }
        Ok(())
    }

    /// What a pointer to `ty` may be set to.
    pub(super) fn pointer(&mut self, ty: Ty, source: &ast::Expr) -> Checked<Term> {
        let term = match self.term(source)? {
            Term::Cell(path) => self.copy_of_array(path, source.span)?,
            term => term,
        };
        let found = match &term {
            Term::Text(_) => Ty::I8,
            Term::Object(object) if !object.shape.is_empty() => self.type_of(object),
            Term::Pointer(object) => self.type_of(object),
            _ => return Err(self.error(source.span, "expected an array or `&variable`")),
        };
        if found != ty {
            let message = format!("expected a pointer to `{ty}`, not to `{found}`");
            return Err(self.error(source.span, message));
        }
        Ok(term)
    }

    fn type_of(&self, object: &Object) -> Ty {
        self.model.variables[object.variable].ty
    }

    pub(super) fn contents<'d>(&mut self, declarator: &'d Declarator) -> Checked<Contents<'d>> {
        let (span, most) = (declarator.name.span, limits::TABLE_LENGTH);
        let mut shape = Vec::new();
        for extent in &declarator.extents {
            shape.push(match extent {
                Some(extent) => self.whole_number(extent, 1, most as i64)? as usize,
                None if shape.is_empty() && declarator.initialiser.is_some() => 1,
                None => return Err(self.error(span, "this array needs a length")),
            });
        }
        let length = shape.iter().try_fold(1, |length: usize, &extent| length.checked_mul(extent));
        let Some(length) = length.filter(|&length| length <= most && shape.len() <= 8) else {
            return Err(self.error(span, format!("an array holds at most {most} elements")));
        };
        let mut given = Vec::new();
        match &declarator.initialiser {
            None => {}
            Some(Initialiser::Value(value)) if shape.is_empty() => given.push((0, value)),
            Some(Initialiser::Value(value)) => {
                return Err(self.error(value.span, "an array's values go in braces"));
            }
            Some(Initialiser::List(span, items)) => {
                let is_open = matches!(declarator.extents.first(), Some(None));
                if is_open {
                    shape[0] = most / length;
                }
                let rows = self.fill_braces(&shape, 0, items, *span, &mut given)?;
                if is_open {
                    shape[0] = rows.max(1);
                }
            }
        }
        Ok(Contents { shape, given })
    }

    /// Spreads a list in braces over the array at `start`, and gives the rows that it used.
    fn fill_braces<'d>(
        &mut self,
        shape: &[usize],
        start: usize,
        items: &'d [Initialiser],
        span: Span,
        given: &mut Vec<(usize, &'d ast::Expr)>,
    ) -> Checked<usize> {
        let mut items = items.iter().peekable();
        let rows =
            self.fill(if shape.is_empty() { &[1] } else { shape }, start, &mut items, given)?;
        match items.next() {
            Some(_) => Err(self.error(span, "more values than the array has elements")),
            None => Ok(rows),
        }
    }

    fn fill<'d>(
        &mut self,
        shape: &[usize],
        start: usize,
        items: &mut Peekable<slice::Iter<'d, Initialiser>>,
        given: &mut Vec<(usize, &'d ast::Expr)>,
    ) -> Checked<usize> {
        let (inner, stride) = (&shape[1..], shape[1..].iter().product::<usize>());
        for row in 0..shape[0] {
            let at = start + row * stride;
            match items.peek() {
                None => return Ok(row),
                Some(Initialiser::Value(_)) if !inner.is_empty() => {
                    self.fill(inner, at, items, given)?;
                    continue;
                }
                Some(Initialiser::Value(value)) => given.push((at, value)),
                Some(Initialiser::List(span, list)) => {
                    self.fill_braces(inner, at, list, *span, given)?;
                }
            }
            items.next();
        }
        Ok(shape[0])
    }

    pub(super) fn number_type(&mut self, specifiers: &Specifiers) -> Checked<Ty> {
        if let Some(alias) = &specifiers.alias {
            return match self.resolve(&alias.text, alias.span)? {
                Term::Type(ty) => Ok(ty),
                _ => Err(Reported),
            };
        }
        let (unsigned, signed) = (specifiers.has("unsigned"), specifiers.has("signed"));
        let is_base = |word: &&str| {
            ["char", "short", "int", "long", "float", "double", "_Bool", "void", "FILE"]
                .contains(word)
        };
        let mut base: Vec<_> =
            specifiers.words.iter().map(String::as_str).filter(is_base).collect();
        base.sort_unstable();
        let width = match base[..] {
            _ if signed && unsigned => 0,
            ["float"] if !signed && !unsigned => return Ok(Ty::F32),
            ["double"] if !signed && !unsigned => return Ok(Ty::F64),
            ["_Bool"] => return Ok(Ty::Bool),
            ["char"] => 8,
            ["short"] | ["int", "short"] => 16,
            [] | ["int"] => 32,
            ["long"] | ["int", "long"] | ["long", "long"] | ["int", "long", "long"] => 64,
            _ => 0,
        };
        if width == 0 {
            let message =
                format!("`{}` is not a number type of CARPET", specifiers.words.join(" "));
            return Err(self.error(specifiers.span, message));
        }
        Ok(Ty::integer(width, !unsigned))
    }
}

impl Object {
    pub fn whole(variable: VariableId, shape: Vec<usize>) -> Object {
        Object { variable, offset: Expr::int(0, Span::default()), shape, is_const: false }
    }
}
