//! Declarations of variables, pointers, constants and type names.

use super::initialiser::Contents;
use super::names::{Object, Term};
use super::structure::assembled;
use super::types::{Type, tag_key};
use super::{Checked, Checker, Reported, Side};
use crate::ir::action::Stream;
use crate::ir::{Expr, Op, Place, Stmt, Storage, Ty};
use crate::limits;
use crate::source::Span;
use crate::syntax::ast::{self, Declaration, Declarator, Initialiser, Name, Specifiers, Structure};

impl Checker<'_> {
    pub(super) fn enumerators(&mut self, specifiers: &Specifiers) {
        let mut next = Expr::int(0, specifiers.span);
        for (name, value) in &specifiers.enumerators {
            self.size += 1;
            let (least, most) = (i32::MIN.into(), i32::MAX.into());
            if let Some(Ok(value)) = value.as_ref().map(|v| self.whole_number(v, least, most)) {
                next = Expr::int(value as i32, name.span);
            }
            self.bind(name, Term::Number(next.clone()));
            next = next.with(Op::Add, Expr::int(1, name.span));
        }
    }

    pub(super) fn declaration(&mut self, Declaration { specifiers, declarators }: &Declaration) {
        self.enumerators(specifiers);
        // A structure is defined once, for all its declarators or for none.
        let is_definition =
            matches!(specifiers.structure, Some(Structure { members: Some(_), .. }));
        let defined = is_definition.then(|| self.type_named(specifiers).ok());
        for declarator in declarators.iter().filter(|each| each.formals.is_none()) {
            let name = &declarator.name;
            if specifiers.has("extern") && declarator.initialiser.is_none() {
                // It declares nothing, but uncovers a file-level variable that a local hides.
                let outermost = self.file.get(&name.text).cloned();
                if let (Some(scope), Some(term)) = (self.frame.scopes.last_mut(), outermost) {
                    scope.insert(name.text.clone(), term);
                }
                continue;
            }
            let term = match &defined {
                Some(None) => Err(Reported),
                defined => self.declare(specifiers, defined.clone().flatten(), declarator),
            };
            let term = term.unwrap_or(Term::Unknown);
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

    fn declare(
        &mut self,
        specifiers: &Specifiers,
        defined: Option<Type>,
        declarator: &Declarator,
    ) -> Checked<Term> {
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
        } else if specifiers.has("typedef") {
            match &specifiers.structure {
                _ if declarator.stars + declarator.extents.len() > 0 => {
                    return Err(
                        self.error(span, "`typedef` can only name a number type or a structure")
                    );
                }
                Some(Structure { tag: Some(tag), .. })
                    if self.declared(&tag_key(&tag.text)).is_none() =>
                {
                    Term::Tag(tag.text.clone())
                }
                _ => Term::Type(defined.map_or_else(|| self.type_named(specifiers), Ok)?),
            }
        } else {
            let ty = defined.map_or_else(|| self.type_named(specifiers), Ok)?;
            let is_text = source.is_some_and(|each| matches!(each.kind, ast::ExprKind::Text(_)));
            match source {
                // `char name[32] = "";` is a buffer for `sprintf`.
                Some(ast::Expr { kind: ast::ExprKind::Text(text), .. })
                    if text.is_empty() && matches!(declarator.extents[..], [Some(_)]) =>
                {
                    let blank = Declarator { initialiser: None, ..declarator.clone() };
                    self.object(&ty, false, is_local && !is_static, &blank)?
                }
                Some(source) if is_text || declarator.stars > 0 => self.pointer(&ty, source)?,
                None if declarator.stars > 0 => {
                    return Err(self.error(span, "a pointer must be set where it is declared"));
                }
                _ => {
                    self.object(&ty, specifiers.has("const"), is_local && !is_static, declarator)?
                }
            }
        };
        if is_static && !specifiers.has("const") {
            self.statics.insert(span, term.clone());
        }
        Ok(term)
    }

    /// `(Point){1, 2}`.
    pub(super) fn compound(
        &mut self,
        specifiers: &Specifiers,
        values: &Initialiser,
        span: Span,
    ) -> Checked<Term> {
        let (ty, name) = (self.type_named(specifiers)?, Name { text: String::new(), span });
        let initialiser = Some(values.clone());
        let unnamed = Declarator { name, stars: 0, extents: vec![], formals: None, initialiser };
        self.object(&ty, true, !self.frame.scopes.is_empty(), &unnamed)
    }

    fn object(
        &mut self,
        ty: &Type,
        is_const: bool,
        is_local: bool,
        declarator: &Declarator,
    ) -> Checked<Term> {
        let (name, span) = (&declarator.name.text, declarator.name.span);
        let Contents { shape, values } = self.contents(ty, declarator, !is_local)?;
        let is_known = !is_local || is_const && values.iter().all(|it| it.2.bits().is_some());
        let mut leaves = Vec::new();
        for leaf in ty.leaves(name, &shape) {
            let length = leaf.shape.iter().product();
            let variable = if is_known {
                self.spend(length / 8, span)?;
                let storage = if is_const { Storage::Constant } else { Storage::Shared };
                self.initialised(&leaf.name, leaf.ty, storage, vec![0; length])
            } else {
                self.reserve(length, span)?;
                self.local(&leaf.name, leaf.ty, length)
            };
            leaves.push(Object { is_const, ..Object::whole(variable, leaf.shape) });
        }
        for (leaf, at, value) in values {
            let variable = leaves[leaf].variable;
            if is_known {
                self.model.variables[variable].initial[at] = value.bits().unwrap_or_default();
            } else {
                let index = Expr::int(at as i32, span).into();
                self.body.push(Stmt::Assign(Place { variable, index }, value));
            }
        }
        Ok(assembled(ty, &shape, leaves))
    }

    /// Counts an array that each cell has a copy of.
    pub(super) fn reserve(&mut self, length: usize, span: Span) -> Checked<()> {
        self.private_elements += if length > 1 { length } else { 0 };
        if length > 1 && self.private_elements > limits::PRIVATE_ELEMENTS {
            let limit = limits::PRIVATE_ELEMENTS;
            let message =
                format!("local and scratch arrays hold more than {limit} elements in all");
            let help = (self.side == Side::Steering).then(|| "declare it at file level".into());
            return Err(self.error_with(span, message, help));
        }
        Ok(())
    }

    /// What a pointer to `ty` may be set to.
    pub(super) fn pointer(&mut self, ty: &Type, source: &ast::Expr) -> Checked<Term> {
        let ty = match ty {
            Type::Number(ty) => *ty,
            Type::Structure(layout) => return self.structure_pointer(layout, source),
        };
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

    pub(super) fn type_of(&self, object: &Object) -> Ty {
        self.model.variables[object.variable].ty
    }
}
