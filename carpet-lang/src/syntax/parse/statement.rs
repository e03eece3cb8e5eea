//! The syntax tree of items, declarations and statements.

use super::{Pair, Parts, Rule, Tree, children};
use crate::syntax::ast::{
    Declaration, Declarator, Expr, Function, Initialiser, Item, Loop, Name, RoutineKind,
    Specifiers, Stmt, StmtKind, Structure, UntilStable,
};

impl Tree<'_> {
    pub(super) fn item(&self, pair: Pair) -> Item {
        let span = self.token_at(pair.as_span().start()).span;
        let mut parts = Parts::of(pair.clone());
        let kind = match pair.as_rule() {
            Rule::cadef => {
                let definitions = parts.rest().map(|p| (self.span(&p), self.definition(p)));
                return Item::Cadef(span, definitions.collect());
            }
            Rule::declaration => return Item::Declaration(self.declaration(pair)),
            Rule::function => {
                return Item::Function(Function {
                    specifiers: self.specifiers(parts.one()),
                    declarator: self.declarator(parts.one()),
                    body: self.block(parts.one()),
                });
            }
            Rule::old_function => return Item::Function(self.old_function(parts)),
            Rule::block => return Item::Routine(RoutineKind::Transition, span, self.block(pair)),
            Rule::process => {
                let name = self.name(parts.one());
                let until = |p| UntilStable { span: self.span(&p), limit: self.optional(p) };
                RoutineKind::Process(name, parts.maybe(Rule::until_stable).map(until))
            }
            Rule::init => RoutineKind::Init,
            Rule::setup => RoutineKind::Setup,
            _ => RoutineKind::Steering,
        };
        Item::Routine(kind, span, self.block(parts.one()))
    }

    /// `f(x, n) double x; { ... }`, in which whatever has no type is an `int`.
    fn old_function(&self, mut parts: Parts) -> Function {
        let int = Specifiers { words: vec!["int".into()], ..Specifiers::default() };
        let plain =
            |name| Declarator { name, stars: 0, extents: vec![], formals: None, initialiser: None };
        let specifiers = parts.maybe(Rule::specifiers).map_or(int.clone(), |p| self.specifiers(p));
        let name = self.name(parts.one());
        let mut formals: Vec<_> =
            parts.many(Rule::name).map(|p| (int.clone(), plain(self.name(p)))).collect();
        for declaration in parts.many(Rule::declaration).map(|p| self.declaration(p)) {
            for declarator in declaration.declarators {
                let Name { text, span } = &declarator.name;
                match formals.iter_mut().find(|(_, formal)| formal.name.text == *text) {
                    Some(formal) => *formal = (declaration.specifiers.clone(), declarator),
                    None => self.report(*span, format!("`{text}` is not a parameter")),
                }
            }
        }
        let declarator = Declarator { formals: Some(formals), ..plain(name) };
        Function { specifiers, declarator, body: self.block(parts.one()) }
    }

    pub(super) fn declaration(&self, pair: Pair) -> Declaration {
        let mut parts = Parts::of(pair);
        let specifiers = parts.maybe(Rule::specifiers).map(|p| self.specifiers(p));
        let declarators = parts.rest().map(|p| self.declarator(p)).collect();
        Declaration { specifiers: specifiers.unwrap_or_default(), declarators }
    }

    pub(super) fn specifiers(&self, pair: Pair) -> Specifiers {
        let mut specifiers = Specifiers { span: self.span(&pair), ..Specifiers::default() };
        for part in children(pair) {
            match part.as_rule() {
                Rule::type_alias => specifiers.alias = Some(self.name(part)),
                Rule::structure => {
                    specifiers.words.push("struct".into());
                    let mut parts = Parts::of(part);
                    let members = |p| children(p).map(|p| self.declaration(p)).collect();
                    specifiers.structure = Some(Structure {
                        tag: parts.maybe(Rule::name).map(|p| self.name(p)),
                        members: parts.maybe(Rule::members).map(members),
                    });
                }
                Rule::type_word => specifiers.words.push(self.name(part).text),
                _ => {
                    specifiers.words.push("int".into());
                    let listed = children(part).filter(|p| p.as_rule() == Rule::enumerator);
                    specifiers.enumerators.extend(listed.map(Parts::of).map(|mut parts| {
                        (self.name(parts.one()), parts.rest().next().map(|p| self.expression(p)))
                    }));
                }
            }
        }
        specifiers
    }

    fn declarator(&self, pair: Pair) -> Declarator {
        let unnamed = Name { text: String::new(), span: self.span(&pair) };
        let mut parts = Parts::of(pair);
        parts.maybe(Rule::specifiers);
        let stars = parts.many(Rule::star).count();
        let name = parts.maybe(Rule::name).map_or(unnamed, |p| self.name(p));
        let formals = parts.maybe(Rule::formals).map(|formals| {
            let formal =
                |p: Pair| (self.specifiers(Parts::of(p.clone()).one()), self.declarator(p));
            let is_void = |p: &Pair| p.as_str() == "void ";
            children(formals).filter(|p| !is_void(p)).map(formal).collect()
        });
        let extents = parts.many(Rule::extent).map(|p| self.optional(p)).collect();
        let initialiser = parts.maybe(Rule::initialiser).map(|p| self.initialiser(p));
        Declarator { name, stars, extents, formals, initialiser }
    }

    pub(super) fn initialiser(&self, pair: Pair) -> Initialiser {
        match pair.as_rule() {
            Rule::initialiser => self.initialiser(Parts::of(pair).one()),
            Rule::list => Initialiser::List(
                self.span(&pair),
                children(pair).map(|p| self.initialiser(p)).collect(),
            ),
            Rule::designated => {
                let mut parts = Parts::of(pair);
                let member = self.name(parts.one());
                Initialiser::Designated(member, self.initialiser(parts.one()).into())
            }
            _ => Initialiser::Value(self.expression(pair)),
        }
    }

    /// The expression within `pair`, if it has one.
    pub(super) fn optional(&self, pair: Pair) -> Option<Expr> {
        children(pair).next().map(|p| self.expression(p))
    }

    fn block(&self, pair: Pair) -> Vec<Stmt> {
        children(pair).map(|p| self.statement(p)).collect()
    }

    fn statement(&self, pair: Pair) -> Stmt {
        let span = self.token_at(pair.as_span().start()).span;
        let extent = self.span(&pair);
        let kind = match pair.as_rule() {
            Rule::block | Rule::empty => StmtKind::Block(self.block(pair)),
            Rule::declaration => StmtKind::Declare(self.declaration(pair)),
            Rule::evaluate => StmtKind::Evaluate(self.expression(Parts::of(pair).one())),
            Rule::if_else => {
                let mut parts = Parts::of(pair);
                let condition = self.expression(parts.one());
                let then = Box::new(self.statement(parts.one()));
                StmtKind::If(condition, then, parts.rest().next().map(|p| self.statement(p).into()))
            }
            Rule::switch => {
                let mut parts = Parts::of(pair);
                StmtKind::Switch(self.expression(parts.one()), self.block(parts.one()))
            }
            Rule::case => StmtKind::Case(self.optional(pair)),
            Rule::autonomic => {
                let mut parts = Parts::of(pair);
                let rule =
                    || Some((self.name(parts.maybe(Rule::name)?), self.expression(parts.one())));
                StmtKind::Autonomic(std::iter::from_fn(rule).collect())
            }
            Rule::leave => StmtKind::Break,
            Rule::skip => StmtKind::Continue,
            Rule::give => StmtKind::Return(self.optional(pair)),
            _ => StmtKind::Loop(self.repetition(pair)),
        };
        Stmt { span, extent, kind }
    }

    fn repetition(&self, pair: Pair) -> Box<Loop> {
        let rule = pair.as_rule();
        let mut parts = Parts::of(pair);
        let (start, test_before, advance) = match rule {
            Rule::for_loop => (
                Some(self.statement(parts.one())),
                self.optional(parts.one()),
                self.optional(parts.one()),
            ),
            Rule::while_loop => (None, Some(self.expression(parts.one())), None),
            _ => (None, None, None),
        };
        let body = self.statement(parts.one());
        let test_after = parts.rest().next().map(|p| self.expression(p));
        Box::new(Loop { start, test_before, body, advance, test_after })
    }
}
