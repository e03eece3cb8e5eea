//! What names stand for.

use std::collections::HashMap;

use super::structure::Aggregate;
use super::types::Type;
use super::{Checked, Checker, Reported, Side};
use crate::diagnostic::did_you_mean;
use crate::ir::action::{Stream, Text};
use crate::ir::{Expr, Neighbour, Op, VariableId};
use crate::source::Span;
use crate::syntax::ast::Name;

pub type Scope = HashMap<String, Term>;

/// The meaning of a name or of an expression, which need not be a number yet.
#[derive(Clone, Debug)]
pub enum Term {
    Number(Expr),
    Object(Object),
    /// `&x`, which can be indexed as far as its variable goes.
    Pointer(Object),
    Cell(CellPath),
    Structure(Aggregate),
    Type(Type),
    /// A name for a structure that has still to be defined.
    Tag(String),
    Stream(Stream),
    /// What `fopen` gives.
    OpenFile {
        name: Text,
        append: bool,
    },
    Text(Vec<u8>),
    Void,
    /// A name whose declaration had an error.
    Unknown,
}

/// A variable, or a row or an element of one.
#[derive(Clone, Debug)]
pub struct Object {
    pub variable: VariableId,
    /// In elements, as an `int` that later statements do not change.
    pub offset: Expr,
    /// The extents still to be indexed.
    pub shape: Vec<usize>,
    pub is_const: bool,
}

/// Some or all of `cross[i]_flow[k]`.
#[derive(Clone, Debug)]
pub struct CellPath {
    pub who: Who,
    pub substate: Option<usize>,
    pub element: Option<Expr>,
}

#[derive(Clone, Debug)]
pub enum Who {
    One(Neighbour),
    Neighbourhood(usize),
    Region(usize),
}

impl Object {
    pub fn whole(variable: VariableId, shape: Vec<usize>) -> Object {
        Object { variable, offset: Expr::int(0, Span::default()), shape, is_const: false }
    }

    pub fn length(&self) -> usize {
        self.shape.iter().product()
    }

    /// Takes the first index, which is within range.
    pub fn enter(&mut self, index: Expr) {
        self.shape.remove(0);
        let step = match self.length() {
            1 => index,
            stride => index.clone().with(Op::Mul, Expr::int(stride as i32, index.span)),
        };
        self.offset = match self.offset.bits() {
            Some(0) => step,
            _ => self.offset.clone().with(Op::Add, step),
        };
    }

    /// One of its numbers, counted through all its extents.
    pub fn element(&self, at: usize) -> Object {
        let mut flat = Object { shape: vec![self.length()], ..self.clone() };
        flat.enter(Expr::int(at as i32, self.offset.span));
        flat
    }
}

impl Checker<'_> {
    pub(super) fn bind(&mut self, name: &Name, term: Term) {
        let scope = match (self.frame.scopes.last_mut(), self.frame.site) {
            (Some(scope), _) => scope,
            (None, Some(_)) => &mut self.library,
            (None, None) => &mut self.file,
        };
        if scope.insert(name.text.clone(), term).is_some() {
            self.error(name.span, format!("`{}` is declared twice", name.text));
        }
    }

    fn scopes(&self) -> impl Iterator<Item = &Scope> {
        let outermost = if self.frame.site.is_some() { &self.library } else { &self.file };
        self.frame.scopes.iter().rev().chain([outermost])
    }

    pub(super) fn names_in_scope(&self) -> impl Iterator<Item = &str> {
        self.scopes().flat_map(|scope| scope.keys()).map(String::as_str)
    }

    pub(super) fn declared(&self, name: &str) -> Option<&Term> {
        self.scopes().find_map(|scope| scope.get(name))
    }

    pub(super) fn resolve(&mut self, name: &str, span: Span) -> Checked<Term> {
        if let (true, substate @ Some(_)) =
            (self.frame.has_bare_substates, self.model.substate(name))
        {
            if self.declared(name).is_some() {
                let help = format!("write `cell_{name}` for the substate, or rename the variable");
                let message = format!("`{name}` could be the substate or the variable");
                return Err(self.error_with(span, message, help));
            }
            return Ok(Term::Cell(CellPath {
                who: Who::One(Neighbour::At([0; 3])),
                substate,
                element: None,
            }));
        }
        match self.declared(name).cloned() {
            Some(Term::Unknown) => return Err(Reported),
            Some(Term::Number(value)) => return Ok(Term::Number(Expr { span, ..value })),
            Some(term) => return Ok(term),
            None => {}
        }
        if self.frame.site.is_some() {
            if let Some(term) = self.generic_name(name, span)? {
                return Ok(term);
            }
            if self.library_declaration(name) {
                return self.resolve(name, span);
            }
        }
        if let Some(term) = self.builtin_name(name, span)? {
            return Ok(term);
        }
        let splits = name.match_indices('_').map(|(at, _)| (&name[..at], &name[at + 1..]));
        let paths: Vec<_> = splits
            .filter_map(|(who, substate)| {
                let (who, substate) = (self.who(who)?, Some(self.model.substate(substate)?));
                Some(CellPath { who, substate, element: None })
            })
            .collect();
        match &paths[..] {
            [path] => Ok(Term::Cell(path.clone())),
            [] => self.bare(name).ok_or_else(|| self.unknown(name, span)),
            _ => Err(self.error(span, format!("`{name}` can be split in two ways; rename a part"))),
        }
    }

    /// Aliases, neighbourhoods and regions live apart from C's names: `N` may be both.
    pub(super) fn bare(&self, name: &str) -> Option<Term> {
        self.file.get(&who_key(name)).cloned()
    }

    pub(super) fn who(&self, name: &str) -> Option<Who> {
        match self.bare(name) {
            Some(Term::Cell(path)) => Some(path.who),
            _ => None,
        }
    }

    pub(super) fn define_who(&mut self, name: &str, who: Who) {
        let path = CellPath { who, substate: None, element: None };
        self.file.insert(who_key(name), Term::Cell(path));
    }

    fn unknown(&mut self, name: &str, span: Span) -> Reported {
        if self.has_said_enough(span) {
            return Reported;
        }
        let help = if self.model.substate(name).is_some() && self.side != Side::Steering {
            Some(format!("the cell's own value is `cell_{name}`"))
        } else if self.functions.contains_key(name) {
            Some(format!("`{name}` is a function: call it"))
        } else {
            let mut known: Vec<_> = super::builtin::names().map(String::from).collect();
            for key in self.names_in_scope() {
                if let Some(who) = key.strip_suffix(' ') {
                    known.extend(self.model.own_substates().map(|s| format!("{who}_{}", s.name)));
                }
                // `Nort_h` is as close to `North` as to `North_h`.
                if !key.ends_with(' ') || key.contains('_') || !name.contains('_') {
                    known.push(key.trim_end().into());
                }
            }
            let substates = self.model.own_substates().filter(|_| self.frame.has_bare_substates);
            did_you_mean(name, known.iter().chain(substates.map(|it| &it.name)))
        };
        self.error_with(span, format!("unknown name `{name}`"), help)
    }

    pub(super) fn substate_named(&mut self, name: &str, span: Span) -> Checked<usize> {
        self.model.substate(name).ok_or_else(|| {
            let help = did_you_mean(name, self.model.own_substates().map(|each| &each.name));
            self.error_with(span, format!("there is no substate `{name}`"), help)
        })
    }

    /// Refuses `what` on the wrong side of the language.
    pub(super) fn only_in(&mut self, side: Side, what: &str, span: Span) -> Checked<()> {
        match (side, self.side) {
            (Side::Cell, Side::Steering) => {
                Err(self.error(span, format!("steering has no cell, so it cannot use {what}")))
            }
            (Side::Steering, Side::Cell) if self.is_reducing => {
                let help = "work it out before, into a variable".to_owned();
                Err(self.error_with(
                    span,
                    format!("the expression of a reduction cannot use {what}"),
                    help,
                ))
            }
            (Side::Steering, Side::Cell) => {
                Err(self.error(span, format!("only `steering` and `setup` can use {what}")))
            }
            _ => Ok(()),
        }
    }
}

/// No name of C's has a space in it.
fn who_key(name: &str) -> String {
    format!("{name} ")
}
