//! Inlines the model's functions and the library's.

use super::generic::is_generic_real;
use super::names::{CellPath, Object, Term, Who};
use super::types::Type;
use super::{Checked, Checker, Frame, Reported, Side, builtin};
use crate::diagnostic::{counted, did_you_mean};
use crate::interpret::{Interpreter, Nowhere};
use crate::ir::{Expr, Place, Stmt, World};
use crate::source::Span;
use crate::syntax::ast::{self, Declarator, Function, Item, Specifiers};
use crate::syntax::library;

impl<'a> Checker<'a> {
    pub(super) fn define_function(&mut self, function: &'a Function) {
        let name = &function.declarator.name;
        if function.declarator.formals.is_none() {
            self.error(name.span, format!("expected `;` or `(` after `{}`", name.text));
        } else if self.functions.insert(&name.text, function).is_some() {
            self.error(name.span, format!("`{}` is defined twice", name.text));
        }
    }

    pub(super) fn call(
        &mut self,
        callee: &ast::Expr,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Checked<Term> {
        let ast::ExprKind::Name(name) = &callee.kind else {
            return Err(self.error(callee.span, "this is not a function"));
        };
        let in_library = self.frame.site.is_some();
        if !in_library && let Some((&name, &function)) = self.functions.get_key_value(&**name) {
            self.called.insert(name);
            if self.calls.contains(&name) {
                return Err(
                    self.error(span, format!("CARPET has no recursion: `{name}` calls itself"))
                );
            }
            let arguments = self.arguments(function, arguments, span)?;
            self.calls.push(name);
            let result = self.inline(function, arguments, None, span);
            self.calls.pop();
            return result;
        }
        if in_library && let Some(term) = self.generic_call(name, arguments, span)? {
            return Ok(term);
        }
        if in_library || !name.starts_with("__") {
            if let Some(term) = self.builtin_call(name, arguments, span)? {
                return Ok(term);
            }
            if let Some(function) = library_function(name) {
                let arguments = self.arguments(function, arguments, span)?;
                return self.inline_library(function, arguments, span);
            }
            if let Some(value) = self.libm_call(name, arguments, span)? {
                return Ok(Term::Number(value));
            }
        }
        if self.has_said_enough(callee.span) {
            return Err(Reported);
        }
        let built_in = built_in_names().filter(|it| it.1).map(|it| it.0);
        let help = did_you_mean(name, built_in.chain(self.functions.keys().copied()));
        Err(self.error_with(callee.span, format!("unknown function `{name}`"), help))
    }

    pub(super) fn count_arguments(
        &mut self,
        name: &str,
        wanted: usize,
        given: usize,
        span: Span,
    ) -> Checked<()> {
        if wanted == given {
            return Ok(());
        }
        let wanted = counted(wanted, "argument");
        Err(self.error(span, format!("`{name}` takes {wanted}, not {given}")))
    }

    fn arguments(
        &mut self,
        function: &Function,
        given: &[ast::Expr],
        span: Span,
    ) -> Checked<Vec<Term>> {
        let name = &function.declarator.name.text;
        self.count_arguments(name, formals(function).len(), given.len(), span)?;
        let terms = formals(function).iter().zip(given).map(|((specifiers, formal), argument)| {
            if specifiers.has("FILE") {
                return self.stream(argument).map(Term::Stream);
            }
            if let Some(term) = self.generic_argument(specifiers, argument) {
                return term;
            }
            match self.type_named(specifiers)? {
                ty if formal.stars + formal.extents.len() > 0 => self.pointer(&ty, argument),
                Type::Structure(layout) => self.structure_argument(&layout, argument),
                Type::Number(ty) => {
                    let value = self.number(argument)?.to(ty);
                    Ok(Term::Number(self.snapshot(value)))
                }
            }
        });
        terms.collect::<Vec<_>>().into_iter().collect()
    }

    /// Calls a hidden function of the library with numbers of the right types.
    pub(super) fn call_library(
        &mut self,
        name: &str,
        values: Vec<Expr>,
        span: Span,
    ) -> Checked<Term> {
        let function = library_function(name).expect("the library defines it");
        self.inline_library(function, values.into_iter().map(Term::Number).collect(), span)
    }

    /// With constant arguments the result is a constant, as in `const double k = log(2);`.
    fn inline_library(
        &mut self,
        function: &Function,
        arguments: Vec<Term>,
        span: Span,
    ) -> Checked<Term> {
        let is_constant = |term: &Term| matches!(term, Term::Number(v) if v.bits().is_some());
        if self.frame.site.is_some() || !arguments.iter().all(is_constant) {
            if self.frame.site.is_none() && function.specifiers.has("float") {
                self.model.float_library_calls.insert(span);
            }
            return self.inline(function, arguments, Some(span), span);
        }
        let (variables, locals, constants) =
            (self.model.variables.len(), self.locals.len(), self.library.len());
        let (body, term) =
            self.capture(|checker| checker.inline(function, arguments, Some(span), span));
        let result = self.value(term?, span)?;
        if self.is_too_large {
            return Err(Reported);
        }
        // The interpreter sets up every variable so far.
        self.spend(self.model.variables.len() / 256, span)?;
        let world = World::new(&self.model, [1; 3]);
        let mut interpreter = Interpreter::new(&self.model, &world, &[], 0);
        interpreter.steer(&body, &mut Nowhere).expect("the library cannot fault");
        let bits = interpreter.value(&result, &Nowhere);
        // The call's locals are done with, unless a constant of the library lies among them.
        if self.library.len() == constants {
            self.model.variables.truncate(variables);
            self.locals.truncate(locals);
        }
        Ok(Term::Number(Expr::constant(result.ty, bits, span)))
    }

    fn inline(
        &mut self,
        function: &Function,
        arguments: Vec<Term>,
        site: Option<Span>,
        span: Span,
    ) -> Checked<Term> {
        if function.declarator.stars > 0 {
            return Err(
                self.error(function.declarator.name.span, "a function cannot return a pointer")
            );
        }
        let real = self.precision_of(&arguments);
        let ty = match &function.specifiers {
            specifiers if specifiers.has("void") => None,
            specifiers if site.is_some() && is_generic_real(specifiers) => Some(Type::Number(real)),
            specifiers => Some(self.type_named(specifiers)?),
        };
        let result = match ty {
            None => None,
            Some(Type::Number(ty)) => {
                Some(Term::Object(Object::whole(self.local("", ty, 1), vec![])))
            }
            Some(Type::Structure(layout)) => {
                Some(Term::Structure(self.local_structure(&layout, span)?))
            }
        };
        let label = self.label();
        let frame = Frame {
            site,
            result: result.clone(),
            real: Some(real),
            return_to: Some(label),
            ..Frame::default()
        };
        let caller = std::mem::replace(&mut self.frame, frame);
        self.emit_block(label, |checker| {
            for ((specifiers, formal), argument) in formals(function).iter().zip(arguments) {
                let mut term = match argument {
                    Term::Number(value) => {
                        let copy = checker.local(&formal.name.text, value.ty, 1);
                        checker.set(copy, value);
                        Term::Object(Object::whole(copy, vec![]))
                    }
                    term => term,
                };
                let objects = match &mut term {
                    Term::Object(object) | Term::Pointer(object) => std::slice::from_mut(object),
                    Term::Structure(aggregate) => &mut aggregate.leaves,
                    _ => &mut [][..],
                };
                objects.iter_mut().for_each(|it| it.is_const |= specifiers.has("const"));
                checker.bind(&formal.name, term);
            }
            checker.statements(&function.body);
        });
        self.frame = caller;
        Ok(match result {
            Some(Term::Object(result)) => Term::Number(self.read(result.variable, span)),
            other => other.unwrap_or(Term::Void),
        })
    }

    /// Lets `cell_flow` or `cross_h` be passed as an array.
    pub(super) fn copy_of_array(&mut self, path: CellPath, span: Span) -> Checked<Term> {
        let substate = path.substate.map(|substate| &self.model.substates[substate]);
        let (ty, length) = match (&path.who, substate) {
            (&Who::Neighbourhood(list), Some(substate)) => {
                (substate.ty, self.model.neighbourhoods[list].offsets.len())
            }
            (_, Some(array)) if array.is_array && path.element.is_none() => {
                (array.ty, array.fields.count)
            }
            _ => return Ok(Term::Cell(path)),
        };
        self.reserve(length, span)?;
        let name = path.substate.map(|it| self.model.substates[it].name.clone());
        let variable = self.local(&name.unwrap_or_default(), ty, length);
        for at in 0..length {
            let index = Expr::int(at as i32, span);
            let element = self.index(Term::Cell(path.clone()), index.clone(), span)?;
            let value = self.value(element, span)?;
            self.body.push(Stmt::Assign(Place { variable, index: index.into() }, value));
        }
        Ok(Term::Object(Object { is_const: true, ..Object::whole(variable, vec![length]) }))
    }

    /// Declares a constant of the library, if it has one of that name.
    pub(super) fn library_declaration(&mut self, name: &str) -> bool {
        let found = library().iter().find_map(|item| match item {
            Item::Declaration(declaration) => {
                let declares = declaration.declarators.iter().any(|each| each.name.text == name);
                declares.then_some(declaration)
            }
            _ => None,
        });
        let Some(declaration) = found else { return false };
        let scopes = std::mem::take(&mut self.frame.scopes);
        self.declaration(declaration);
        self.frame.scopes = scopes;
        true
    }

    /// Finds the errors in functions that nothing calls, and leaves the model as it was.
    pub(super) fn uncalled_functions(&mut self, items: &'a [Item]) {
        let model = &self.model;
        let counts = (model.variables.len(), model.actions.len(), model.series.len());
        let (lists, reductions) = (model.neighbourhoods.len(), model.cell_reductions.len());
        for item in items {
            let Item::Function(function) = item else { continue };
            let name = &function.declarator.name;
            if self.called.insert(&name.text) {
                (self.calls, self.private_elements, self.is_dead) = (vec![&*name.text], 0, true);
                self.routine(Side::Either, 0, |checker| {
                    let stand_ins = formals(function).iter().map(|(specifiers, formal)| {
                        let is_number = formal.stars + formal.extents.len() == 0;
                        match is_number.then(|| checker.type_named(specifiers)) {
                            Some(Ok(Type::Number(ty))) => {
                                Term::Number(Expr::constant(ty, 0, name.span))
                            }
                            Some(Ok(Type::Structure(layout))) => {
                                let zeros = checker.local_structure(&layout, name.span);
                                zeros.map_or(Term::Unknown, Term::Structure)
                            }
                            _ => Term::Unknown,
                        }
                    });
                    let stand_ins = stand_ins.collect();
                    let _ = checker.inline(function, stand_ins, None, name.span);
                });
            }
        }
        self.model.variables.truncate(counts.0);
        self.model.actions.truncate(counts.1);
        self.model.series.truncate(counts.2);
        self.model.neighbourhoods.truncate(lists);
        self.model.cell_reductions.truncate(reductions);
    }
}

/// Every name that a model can use without declaring it, and whether it is a function.
pub fn built_in_names() -> impl Iterator<Item = (&'static str, bool)> {
    let library = library_functions().map(|function| &*function.declarator.name.text);
    let functions = library.chain(builtin::functions()).filter(|name| !name.starts_with("__"));
    functions.map(|name| (name, true)).chain(builtin::names().map(|name| (name, false)))
}

fn formals(function: &Function) -> &[(Specifiers, Declarator)] {
    function.declarator.formals.as_deref().unwrap_or_default()
}

fn library_functions() -> impl Iterator<Item = &'static Function> {
    library().iter().filter_map(|item| match item {
        Item::Function(function) => Some(function),
        _ => None,
    })
}

fn library_function(name: &str) -> Option<&'static Function> {
    library_functions().find(|function| function.declarator.name.text == name)
}
