//! Resolves names, gives everything a type, inlines functions, and orders the effects.

mod builtin;
mod cadef;
mod call;
mod declare;
mod expression;
mod generic;
mod initialiser;
mod lattice;
mod lint;
mod names;
mod output;
mod place;
mod reduction;
mod repetition;
mod statement;
mod steering;
mod structure;
mod types;

use std::collections::{HashMap, HashSet};

pub use self::call::built_in_names;
use self::names::{Scope, Term};
use self::repetition::Repeating;
use crate::diagnostic::{Diagnostic, Severity};
use crate::ir::{
    Bits, Expr, ExprKind, Label, Model, Place, Routine, Stmt, Storage, Ty, Variable, VariableId,
};
use crate::limits;
use crate::source::{Overrides, Span};
use crate::syntax::ast::{self, Item, RoutineKind};
use crate::syntax::too_deep;

pub fn check(
    items: &[Item],
    overrides: &Overrides,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Model> {
    let mut checker = Checker::default();
    checker.model.overrides = overrides.clone();
    checker.program(items);
    let failed = checker.diagnostics.iter().any(|each| each.severity == Severity::Error);
    *diagnostics = checker.diagnostics;
    (!failed).then_some(checker.model)
}

/// The error has been reported.
struct Reported;

type Checked<T> = Result<T, Reported>;

const MOST_DIAGNOSTICS: usize = 100;

/// Where the code being checked runs.
#[derive(Clone, Copy, Default, PartialEq)]
enum Side {
    Cell,
    Steering,
    /// A function that nothing calls may be meant for either.
    #[default]
    Either,
}

#[derive(Default)]
struct Checker<'a> {
    model: Model,
    diagnostics: Vec<Diagnostic>,
    file: Scope,
    library: Scope,
    functions: HashMap<&'a str, &'a ast::Function>,
    called: HashSet<&'a str>,
    /// The `static` locals, by where they are declared: every call shares them.
    statics: HashMap<Span, Term>,
    /// File-level variables without a value, which C lets a later declaration repeat.
    tentative: HashSet<String>,
    frame: Frame,
    /// The functions being inlined.
    calls: Vec<&'a str>,
    side: Side,
    /// The routine's number among those that draw, and its count of draws.
    draws: Option<(u32, VariableId)>,
    /// The statements and the locals of the innermost block so far.
    body: Vec<Stmt>,
    locals: Vec<VariableId>,
    /// Hands out labels and streams.
    serial: usize,
    depth: usize,
    size: usize,
    /// Whether a limit has been reported, after which bodies may be cut short.
    is_too_large: bool,
    /// Whether the code being checked can never run, so that its values do not matter.
    is_dead: bool,
    private_elements: usize,
    /// Within a process that repeats.
    repeating: Option<Repeating>,
    /// Whether this is the expression of a reduction, or a function that it calls.
    is_reducing: bool,
    /// The checks so far that may stop a run. The library's never do.
    possible_faults: usize,
    /// The cell reductions that have none of those.
    faultless_reductions: HashSet<usize>,
}

/// What belongs to one call of a function, or to a routine.
#[derive(Default)]
struct Frame {
    scopes: Vec<Scope>,
    /// Within the library, the user's call, which stands for every place in it.
    site: Option<Span>,
    result: Option<Term>,
    /// What `__real` stands for in the library.
    real: Option<Ty>,
    /// Whether a substate's name stands for the cell's own value, as it does in a reduction.
    has_bare_substates: bool,
    return_to: Option<Label>,
    break_to: Option<Label>,
    continue_to: Option<Label>,
}

impl<'a> Checker<'a> {
    fn program(&mut self, items: &'a [Item]) {
        for item in items {
            if let Item::Function(function) = item {
                self.define_function(function);
            }
        }
        let mut has_cadef = false;
        for item in items {
            match item {
                Item::Cadef(span, _) if has_cadef => drop(self.error(*span, "a second `cadef`")),
                Item::Cadef(span, definitions) => {
                    has_cadef = true;
                    if self.cadef(*span, definitions).is_err() {
                        return;
                    }
                }
                Item::Declaration(declaration) => self.declaration(declaration),
                Item::Routine(..) | Item::Function(_) => {}
            }
        }
        if !has_cadef {
            let help = "start with `cadef { dimension 2; state (float h); }`";
            self.error_with(Span::default(), "the model has no `cadef`", help.to_owned());
            return;
        }
        self.thresholds(items);
        self.routines(items);
        self.clock(items);
        self.finish();
        self.uncalled_functions(items);
        self.reduce_in_sweeps();
        self.add_phases();
    }

    fn routines(&mut self, items: &[Item]) {
        let mut seen = HashSet::new();
        for item in items {
            let Item::Routine(kind, span, body) = item else { continue };
            let (name, side, number) = match kind {
                RoutineKind::Init => ("init", Side::Cell, 0),
                RoutineKind::Setup => ("setup", Side::Steering, 1),
                RoutineKind::Steering => ("steering", Side::Steering, 2),
                RoutineKind::Transition => ("transition", Side::Cell, 3),
                RoutineKind::Process(name, _) => {
                    (&*name.text, Side::Cell, 3 + self.model.processes.len() as u32)
                }
            };
            let is_process = matches!(kind, RoutineKind::Process(..));
            if !seen.insert((name, is_process)) {
                self.error(*span, format!("a second `{name}` block"));
            } else if seen.contains(&("transition", false)) && seen.iter().any(|each| each.1) {
                self.error(*span, "a model has either one transition block or `process` blocks");
            }
            if let RoutineKind::Process(_, Some(until)) = kind {
                let process = self.repeating_process((name, number), until, body);
                self.model.processes.push(process);
                continue;
            }
            let body = self.routine(side, number, |checker| checker.statements(body));
            match kind {
                RoutineKind::Init => self.model.init = Some(Routine::once(name, body)),
                RoutineKind::Setup => self.model.setup = body,
                RoutineKind::Steering => self.model.steering = body,
                _ => self.model.processes.push(Routine::once(name, body)),
            }
        }
        if self.model.processes.is_empty() {
            let help = "add a block `{ ... }` after `cadef`".to_owned();
            self.error_with(Span::default(), "the model has no transition function", help);
        }
    }

    fn routine(&mut self, side: Side, number: u32, fill: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        self.side = side;
        let label = self.label();
        self.frame = Frame { return_to: Some(label), ..Frame::default() };
        let block = self.block(label, |checker| {
            checker.draws = Some((number, checker.local("draws", Ty::U32, 1)));
            fill(checker);
        });
        (self.side, self.draws) = (Side::Either, None);
        vec![block]
    }

    fn label(&mut self) -> Label {
        self.serial += 1;
        Label(self.serial as u32)
    }

    /// A block, with a scope of its own, of what `fill` emits.
    fn block(&mut self, label: Label, fill: impl FnOnce(&mut Self)) -> Stmt {
        let outer = std::mem::take(&mut self.locals);
        self.frame.scopes.push(Scope::new());
        let (body, ()) = self.capture(fill);
        self.frame.scopes.pop();
        Stmt::Block { label, locals: std::mem::replace(&mut self.locals, outer), body }
    }

    /// What `fill` emits, for the caller to place.
    fn capture<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> (Vec<Stmt>, T) {
        let outer = std::mem::take(&mut self.body);
        let result = fill(self);
        (std::mem::replace(&mut self.body, outer), result)
    }

    /// Counts work and memory against the size of the program.
    fn spend(&mut self, operations: usize, span: Span) -> Checked<()> {
        let limit = limits::PROGRAM_SIZE;
        self.size += operations;
        if self.size <= limit {
            return Ok(());
        }
        if !std::mem::replace(&mut self.is_too_large, true) {
            let message = format!(
                "with calls expanded and arrays counted, the model exceeds {limit} operations"
            );
            self.error(span, message);
        }
        Err(Reported)
    }

    /// Runs `check` on code that is reached only if `condition` is `wanted`.
    fn guarded<T>(
        &mut self,
        condition: &Checked<Expr>,
        wanted: bool,
        check: impl FnOnce(&mut Self) -> T,
    ) -> (Vec<Stmt>, T) {
        let was_dead = self.is_dead;
        self.is_dead |= matches!(condition, Ok(known) if known.bits() == Some((!wanted).into()));
        let captured = self.capture(check);
        self.is_dead = was_dead;
        captured
    }

    /// Guards a recursive step against the limits.
    fn nested<T>(&mut self, span: Span, step: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.spend(1, span)?;
        if self.depth > limits::NESTING + 100 {
            self.is_too_large = true;
            return Err(self.error(span, too_deep()));
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    fn variable(&mut self, name: &str, ty: Ty, storage: Storage, length: usize) -> VariableId {
        self.size += 2;
        let previous = self.model.variables.last();
        let slot = previous.map_or(0, |previous| match previous.storage {
            Storage::Constant => previous.slot,
            _ => previous.slots().end,
        });
        let (name, initial) = (name.into(), Vec::new());
        let variable = Variable { name, ty, storage, slot, length, initial, is_steered: false };
        self.model.variables.push(variable);
        self.model.variables.len() - 1
    }

    fn initialised(
        &mut self,
        name: &str,
        ty: Ty,
        storage: Storage,
        values: Vec<Bits>,
    ) -> VariableId {
        let variable = self.variable(name, ty, storage, values.len());
        self.model.variables[variable].initial = values;
        variable
    }

    fn local(&mut self, name: &str, ty: Ty, length: usize) -> VariableId {
        let variable = self.variable(name, ty, Storage::Local, length);
        self.locals.push(variable);
        variable
    }

    fn read(&self, variable: VariableId, span: Span) -> Expr {
        let kind = ExprKind::Read(Place::whole(variable));
        Expr { ty: self.model.variables[variable].ty, span, kind }
    }

    fn set(&mut self, variable: VariableId, value: Expr) {
        let value = value.to(self.model.variables[variable].ty);
        self.body.push(Stmt::Assign(Place::whole(variable), value));
    }

    /// The value as it is now, whatever later statements do, and cheap to repeat.
    fn snapshot(&mut self, value: Expr) -> Expr {
        if value.bits().is_some() {
            return value;
        }
        let (copy, span) = (self.local("", value.ty, 1), value.span);
        self.set(copy, value);
        self.read(copy, span)
    }

    fn at(&self, span: Span) -> Span {
        self.frame.site.unwrap_or(span)
    }

    fn report(&mut self, diagnostic: Diagnostic) -> Reported {
        let diagnostic = Diagnostic { span: self.at(diagnostic.span), ..diagnostic };
        let peers = self.diagnostics.iter().filter(|each| each.severity == diagnostic.severity);
        // A function is checked at each of its calls.
        if peers.count() < MOST_DIAGNOSTICS && !self.diagnostics.contains(&diagnostic) {
            self.diagnostics.push(diagnostic);
        }
        Reported
    }

    /// Whether another error at `span` would go unseen, and so is not worth a search for advice.
    fn has_said_enough(&self, span: Span) -> bool {
        let errors = || self.diagnostics.iter().filter(|each| each.severity == Severity::Error);
        errors().count() >= MOST_DIAGNOSTICS || errors().any(|each| each.span == self.at(span))
    }

    fn error(&mut self, span: Span, message: impl Into<String>) -> Reported {
        self.report(Diagnostic::error(span, message))
    }

    fn error_with(
        &mut self,
        span: Span,
        message: impl Into<String>,
        help: impl Into<Option<String>>,
    ) -> Reported {
        self.report(Diagnostic::error(span, message).with_help(help))
    }

    fn warn(&mut self, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::warning(span, message));
    }
}
