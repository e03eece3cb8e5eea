//! Writes a rule as the C for one thread.
//!
//! The statements set `trapped` if the interpreter must take the cell's turn instead: it faults,
//! prints, or needs a function that only the host has. Such a function gives 0 here, and each value
//! that may follow from one has a flag beside it that says whether it does.

use std::fmt::Write;

use carpet_lang::ir::Model;
use carpet_lang::{Op, Ty};
use rustc_hash::FxHashSet;

use super::arithmetic::{constant, in_memory, of_bits, operation};
use crate::graph::{Hoisted, Id, Kind, Level, Node, Operands, PlaneId, Position, Rule};
use crate::guards::{Literal, Step, arrange, tested};
use crate::program::Table;

/// A rule in C. It expects `x`, `row` and `slice`, and the uniform values at `uniforms`.
pub struct Cell {
    /// Fetches the uniform values.
    pub preamble: String,
    pub statements: String,
    pub uniforms: Hoisted,
}

/// How a kernel reaches its input.
pub trait Loads {
    fn load(&self, plane: PlaneId, offset: [i32; 3]) -> String;
    /// `element` and `offset` are within bounds.
    fn gather(&self, first: PlaneId, element: &str, offset: [String; 3]) -> String;
}

/// The name of a node's value.
pub fn value(rule: &Rule, id: Id) -> String {
    match rule.graph.bits(id) {
        Some(bits) => constant(rule.graph[id].ty, bits),
        None => format!("v{}", id.index()),
    }
}

/// Whether a kernel may have to leave a cell to the interpreter.
pub fn can_trap(rule: &Rule) -> bool {
    rule.has(|node| matches!(node.kind, Kind::Trap | Kind::LoopEnd) || calls_host(node))
}

fn calls_host(node: &Node) -> bool {
    matches!(node.kind, Kind::Op(Op::Libm(_))) && node.level > Level::Uniform
}

pub fn cell(
    model: &Model,
    rule: &Rule,
    skips_branches: bool,
    tables: &mut Vec<Table>,
    loads: &dyn Loads,
) -> Cell {
    let (graph, steps) = (&rule.graph, arrange(model, rule, 32, skips_branches, false));
    let mut uniforms = rule.uniforms();
    uniforms.extend(tested(&steps).into_iter().filter(|&id| graph[id].level == Level::Uniform));
    uniforms.sort_unstable();
    uniforms.dedup();
    let mut preamble = String::new();
    for (slot, &id) in uniforms.iter().enumerate() {
        let (ty, word) = (graph[id].ty, format!("uniforms[{slot}]"));
        let (name, value) = (value(rule, id), of_bits(ty, &word));
        let _ = writeln!(preamble, "const {} {name} = {value};", ty.rust_name());
    }
    let (text, declared) = Default::default();
    let mut printer =
        Printer { model, rule, tables, loads, text, declared, flagged: following_host(rule) };
    printer.leaves();
    printer.steps(&steps);
    rule.results().for_each(|id| printer.trap_if_unknown(id));
    Cell { preamble, statements: printer.text, uniforms: Hoisted::new(graph, &uniforms) }
}

/// The nodes whose value may follow from a function of the host's.
fn following_host(rule: &Rule) -> FxHashSet<Id> {
    let (graph, live, mut found) = (&rule.graph, rule.live(), FxHashSet::default());
    loop {
        let before = found.len();
        for &id in &live {
            let node = &graph[id];
            if let Operands::LoopEnd { back_edges, .. } = node.named() {
                let edges = back_edges.iter().filter(|edge| found.contains(&edge.next));
                found.extend(edges.map(|edge| edge.phi).collect::<Vec<_>>());
            } else if !node.kind.is_effect()
                && (calls_host(node) || node.operands.iter().any(|it| found.contains(it)))
            {
                found.insert(id);
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

struct Printer<'a> {
    model: &'a Model,
    rule: &'a Rule,
    tables: &'a mut Vec<Table>,
    loads: &'a dyn Loads,
    text: String,
    declared: FxHashSet<Id>,
    /// The nodes that have a flag.
    flagged: FxHashSet<Id>,
}

impl Printer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        let _ = writeln!(self.text, "{}", line.as_ref());
    }

    fn value(&self, id: Id) -> String {
        value(self.rule, id)
    }

    /// Whether the node's value is not known on the device.
    fn unknown(&self, id: Id) -> String {
        if self.flagged.contains(&id) { format!("unknown{}", id.index()) } else { "false".into() }
    }

    fn trap_if_unknown(&mut self, id: Id) {
        if self.flagged.contains(&id) {
            self.line(format!("trapped |= {};", self.unknown(id)));
        }
    }

    fn set(&mut self, id: Id, value: &str, unknown: &str) {
        let [ty, flag] = match self.declared.insert(id) {
            true => [format!("{} ", self.rule.graph[id].ty.rust_name()), "bool ".into()],
            false => Default::default(),
        };
        self.line(format!("{ty}{} = {value};", self.value(id)));
        if self.flagged.contains(&id) {
            self.line(format!("{flag}{} = {unknown};", self.unknown(id)));
        }
    }

    /// The local arrays, and the nodes that have no step.
    fn leaves(&mut self) {
        self.line("bool trapped = false;");
        for (index, array) in self.rule.arrays.iter().enumerate() {
            self.line(format!("{} local{index}[{}];", in_memory(array.ty), array.length));
        }
        for id in self.rule.live() {
            let value = match self.rule.graph[id].kind {
                Kind::Load { plane, offset } => self.loads.load(plane, offset),
                Kind::Position(Position::X) => "COORDINATE(0, x)".into(),
                Kind::Position(Position::ColumnKey) => "column_key(COORDINATE(0, x))".into(),
                Kind::Position(Position::Row) => "COORDINATE(1, row)".into(),
                Kind::Position(Position::Slice(on)) => format!("COORDINATE(2, slice + {on})"),
                // A thread is a vector of one lane, which is a real cell.
                Kind::Position(Position::Lane) => "0".into(),
                Kind::Position(Position::Valid(end)) => end.to_string(),
                _ => continue,
            };
            self.set(id, &value, "false");
        }
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Node(id) => self.node(*id),
                Step::Guard(literals, inner) => {
                    self.clear(inner);
                    let tests = literals.iter().map(|&Literal { condition, holds }| {
                        format!("{}{}", if holds { "" } else { "!" }, self.value(condition))
                    });
                    self.line(format!("if ({}) {{", tests.collect::<Vec<_>>().join(" && ")));
                    self.steps(inner);
                    self.line("}");
                    self.trap_if_wrongly_skipped(literals, inner);
                }
                Step::Loop(end, inner) => self.repeat(*end, inner),
            }
        }
    }

    /// A select on an unknown condition is unknown itself, but an effect that was skipped is gone.
    fn trap_if_wrongly_skipped(&mut self, literals: &[Literal], inner: &[Step]) {
        let graph = &self.rule.graph;
        if literals.iter().any(|it| self.flagged.contains(&it.condition))
            && nodes(inner).iter().any(|&id| graph[id].kind.is_effect())
        {
            let open = literals.iter().map(|&Literal { condition, holds }| {
                format!("({} || {} == {holds})", self.unknown(condition), self.value(condition))
            });
            let unknown = literals.iter().map(|it| self.unknown(it.condition));
            let [open, unknown] = [open.collect::<Vec<_>>(), unknown.collect()];
            self.line(format!("trapped |= {} && ({});", open.join(" && "), unknown.join(" || ")));
        }
    }

    /// What a block makes comes out as zero if the block is skipped.
    fn clear(&mut self, steps: &[Step]) {
        for id in nodes(steps) {
            match self.rule.graph[id].named() {
                Operands::LoopEnd { back_edges, .. } => {
                    back_edges.iter().for_each(|edge| self.set(edge.phi, "0", "false"))
                }
                Operands::Trap { .. } | Operands::LocalClear { .. } => {}
                Operands::LocalStore { .. } => {}
                _ => self.set(id, "0", "false"),
            }
        }
    }

    fn repeat(&mut self, end: Id, inner: &[Step]) {
        let graph = &self.rule.graph;
        let Operands::LoopEnd { again, back_edges, .. } = graph[end].named() else {
            unreachable!("{end} does not end a loop")
        };
        self.clear(inner);
        for edge in back_edges.iter() {
            let first = graph.first_value(edge.phi);
            self.set(edge.phi, &self.value(first), &self.unknown(first));
        }
        let entering = graph.entry_mask(end);
        self.trap_if_unknown(entering);
        self.line(format!("for (u32 turns = 1; {} && !trapped; turns++) {{", self.value(entering)));
        self.steps(inner);
        self.trap_if_unknown(again);
        self.line(format!("if (!{}) break;", self.value(again)));
        self.line("trapped |= gives_up(FLAG(OVERRUN), turns);");
        for (index, edge) in back_edges.iter().enumerate() {
            let (ty, next) = (graph[edge.phi].ty.rust_name(), self.value(edge.next));
            self.line(format!("const {ty} next{index} = {next};"));
            if self.flagged.contains(&edge.phi) {
                self.line(format!("const bool next_unknown{index} = {};", self.unknown(edge.next)));
            }
        }
        for (index, edge) in back_edges.iter().enumerate() {
            self.set(edge.phi, &format!("next{index}"), &format!("next_unknown{index}"));
        }
        self.line("}");
    }

    fn node(&mut self, id: Id) {
        let (graph, node) = (&self.rule.graph, &self.rule.graph[id]);
        let within = |index: Id, low: i128, high: i128| {
            format!("clamped((i32){}, {low}, {high})", value(self.rule, index))
        };
        let element = |array: usize, index: Id| {
            let last = self.rule.arrays[array].length as i128 - 1;
            format!("local{array}[{}]", within(index, 0, last))
        };
        let made = match (node.kind, node.named()) {
            (Kind::Op(Op::Libm(_)), _) => "0".into(),
            (Kind::Op(op), _) => {
                let operands: Vec<_> = node.operands.iter().map(|&it| self.value(it)).collect();
                operation(op, node.ty, graph[node.operands[op.arity() - 1]].ty, &operands)
            }
            (Kind::Lookup(variable), Operands::Lookup { index }) => {
                let table = Table::find_or_add(self.tables, self.model, variable, node.ty);
                let (ty, last) = (in_memory(table.ty), table.length - 1);
                let index = format!("(u32){} & {last}", self.value(index));
                format!("INPUT({ty}, words[TABLES] + {})[{index}]", table.offset)
            }
            (Kind::Gather { first, count }, Operands::Gather { element, offset }) => {
                let reach = |id: Id| graph[id].range.magnitude();
                let offset = offset.map(|id| within(id, -reach(id), reach(id)));
                self.loads.gather(first, &within(element, 0, count as i128 - 1), offset)
            }
            (_, Operands::LoopResult { value, .. }) => self.value(value),
            (_, Operands::Trap { mask, .. }) => {
                self.trap_if_unknown(mask);
                return self.line(format!("trapped |= {};", self.value(mask)));
            }
            (_, Operands::LocalClear { array, .. }) => {
                let length = self.rule.arrays[array].length;
                return self
                    .line(format!("for (i32 i = 0; i < {length}; i++) local{array}[i] = 0;"));
            }
            (_, Operands::LocalLoad { array, mask, index, .. }) => {
                self.trap_if_unknown_under(mask, &[index]);
                element(array, index)
            }
            (_, Operands::LocalStore { array, mask, index, value, .. }) => {
                self.trap_if_unknown_under(mask, &[index, value]);
                let (mask, value) = (self.value(mask), self.value(value));
                return self.line(format!("if ({mask}) {} = {value};", element(array, index)));
            }
            (kind, _) => unreachable!("{kind:?} has no step"),
        };
        self.set(id, &made, &self.unknown_result(node));
    }

    fn trap_if_unknown_under(&mut self, mask: Id, operands: &[Id]) {
        self.trap_if_unknown(mask);
        for &operand in operands {
            if self.flagged.contains(&operand) {
                self.line(format!("trapped |= {} && {};", self.value(mask), self.unknown(operand)));
            }
        }
    }

    /// The flag of a node, from those of its operands.
    fn unknown_result(&self, node: &Node) -> String {
        match node.named() {
            _ if calls_host(node) => "true".into(),
            Operands::Select { condition, then, otherwise } => {
                let [unknown, then, otherwise] =
                    [condition, then, otherwise].map(|id| self.unknown(id));
                format!("{unknown} | ({} ? {then} : {otherwise})", self.value(condition))
            }
            // A known side that settles the matter hides the other.
            Operands::Op { op: op @ (Op::And | Op::Or), arguments: &[a, b] }
                if node.ty == Ty::Bool =>
            {
                let open = |id| {
                    format!("({} | ({} == {}))", self.unknown(id), self.value(id), op == Op::And)
                };
                format!("({} | {}) & {} & {}", self.unknown(a), self.unknown(b), open(a), open(b))
            }
            _ => node.operands.iter().map(|&id| self.unknown(id)).collect::<Vec<_>>().join(" | "),
        }
    }
}

/// All nodes of some steps, however deeply nested.
fn nodes(steps: &[Step]) -> Vec<Id> {
    let of_step = |step: &Step| match step {
        Step::Node(id) => vec![*id],
        Step::Guard(_, inner) => nodes(inner),
        Step::Loop(end, inner) => [vec![*end], nodes(inner)].concat(),
    };
    steps.iter().flat_map(of_step).collect()
}
