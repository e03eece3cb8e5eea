//! Instruction selection: turns a rule into the vector IR.
//!
//! This file has the control flow, and keeps track of which registers hold which node.

mod extremes;
mod memory;
mod operations;
mod temporaries;

use carpet_lang::{Op, Ty};
use rustc_hash::FxHashMap;

use super::shape::{Schedule, Shape};
use super::vector::{
    Block, Function, Instruction, LoopVariable, ScalarTest, Source, Stmt, Test, Type, Value,
};
use crate::graph::{Graph, Id, Kind, Level, Operands, Rule};
use crate::guards::{Literal, Step, arrange, is_rarely_entered, tested};
use crate::program::Table;

/// Fills in an empty function, and gives the uniform nodes that it must be handed. The tables that
/// it reads are added to `tables`.
pub fn select(
    function: Function,
    shape: &Shape,
    tables: &mut Vec<Table>,
    rule: &Rule,
) -> (Function, Vec<Id>) {
    let is_dense = function.schedule != Schedule::Single;
    let part = |rule: Rule| {
        let steps = arrange(shape.model, &rule, shape.floor, shape.skips_branches, is_dense);
        Ordered { rule, steps }
    };
    let general = Rule { usual: None, temporaries: vec![], ..rule.clone() };
    let usual = rule.usual.as_ref().map(|usual| {
        // What the test works out stays at hand, so no guard may leave a zero in its place.
        let test = rule.only([usual.exception]);
        let steps = arrange(shape.model, &test, shape.floor, false, is_dense);
        [
            Ordered { rule: test, steps },
            part(Rule { stores: usual.stores.clone(), effects: usual.effects, ..general.clone() }),
        ]
    });
    let rounds = 1..=rule.temporaries.iter().map(|it| it.round).max().unwrap_or(0);
    let of_round =
        |round| rule.temporaries.iter().filter(move |it| it.round == round).map(|it| it.value);
    let rounds: Vec<_> = rounds.map(|round| part(rule.only(of_round(round)))).collect();
    let general = part(general);

    let parts = usual.iter().flatten().chain(&rounds).chain([&general]);
    let mut uniforms = rule.uniforms();
    uniforms.extend(
        parts.flat_map(|it| tested(&it.steps)).filter(|&id| rule.graph[id].level == Level::Uniform),
    );
    uniforms.sort_unstable();
    uniforms.dedup();
    let mut selector = Selector {
        shape,
        rule,
        graph: &rule.graph,
        tables,
        function: Function { arrays: rule.arrays.clone(), ..function },
        scopes: vec![Scope::default()],
        homes: FxHashMap::default(),
        uses: Vec::new(),
        variables: 0,
    };
    for (slot, &id) in uniforms.iter().enumerate() {
        let ty = rule.graph[id].ty;
        selector.function.uniforms.push(ty);
        selector.remember(id, vec![Value::scalar(Source::Uniform(slot), ty)]);
    }
    selector.rounds(&rounds, usual.as_ref().map_or(&general, |[_, usual]| usual));
    selector.kernel(&general, usual.as_ref());
    (Function { body: selector.scopes.remove(0).body, ..selector.function }, uniforms)
}

/// Some results of a rule, with the order of the nodes that they need.
struct Ordered {
    rule: Rule,
    steps: Vec<Step>,
}

/// The values that hold a node: one for a scalar, or else one for each register of the vector.
type Registers = Vec<Value>;

struct Selector<'a> {
    shape: &'a Shape<'a>,
    rule: &'a Rule,
    graph: &'a Graph,
    tables: &'a mut Vec<Table>,
    function: Function,
    /// The open blocks, outermost first.
    scopes: Vec<Scope>,
    /// The type in which each computed node was made.
    homes: FxHashMap<Id, Type>,
    /// How many uses of each node are still to come.
    uses: Vec<u32>,
    /// How many variables the function has so far.
    variables: usize,
}

#[derive(Default)]
struct Scope {
    body: Vec<Stmt>,
    /// The nodes at hand. A scalar may be there as a vector too, and a mask in several widths.
    values: FxHashMap<(Id, Type), Registers>,
}

impl Selector<'_> {
    /// `usual` has the test for an exception, and the stores if there is none.
    fn kernel(&mut self, general: &Ordered, usual: Option<&[Ordered; 2]>) {
        self.declare_extremes();
        let (Some([test, usual]), Some(case)) = (usual, &self.rule.usual) else {
            if self.function.schedule != Schedule::Single && self.rule.temporaries.is_empty() {
                self.slide_windows();
            }
            return self.stores(general);
        };
        self.part(test);
        let test = self.any(&[Literal { condition: case.exception, holds: true }]);
        let [then, otherwise] = [general, usual].map(|part| self.apart(|this| this.stores(part)));
        self.push(Stmt::Branch { test, then, otherwise });
    }

    fn stores(&mut self, part: &Ordered) {
        self.part(part);
        // Everything is loaded before anything is stored, as rustc cannot tell the planes apart.
        let Rule { woken, stores, .. } = &part.rule;
        let woken = woken.map(|woken| self.lane_bits(woken));
        let values: Vec<_> = stores.iter().map(|store| self.storable(store)).collect();
        self.accumulate_extremes(&values);
        stores.iter().zip(values).for_each(|(store, values)| self.store(store, values));
        if let Some(lanes) = woken {
            self.push(Stmt::Wake { lanes });
            self.function.tracks = true;
        }
    }

    fn part(&mut self, Ordered { rule, steps }: &Ordered) {
        self.uses = rule.uses();
        tested(steps).iter().for_each(|condition| self.uses[condition.index()] += 1);
        self.steps(steps);
    }

    /// The statements that `work` adds. Nothing that it makes is at hand afterwards.
    fn apart(&mut self, work: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        let homes = self.homes.clone();
        self.scopes.push(Scope::default());
        work(self);
        self.homes = homes;
        self.scopes.pop().expect("a scope is open").body
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Node(id) => self.node(*id),
                Step::Guard(literals, inner) => self.guard(literals, inner),
                Step::Loop(end, inner) => self.repeat(*end, inner),
            }
        }
    }

    fn node(&mut self, id: Id) {
        let node = &self.graph[id];
        let made = match node.named() {
            _ if let Kind::Op(op) = node.kind => Some(self.operation(op, node)),
            Operands::LoopResult { value, .. } => Some(self.get(value, self.home(value))),
            Operands::Trap { mask, .. } => {
                let test = self.any(&[Literal { condition: mask, holds: true }]);
                self.push(Stmt::Trap { test });
                None
            }
            _ => self.access(node),
        };
        self.count_uses_by(id);
        if let Some(registers) = made {
            self.define(id, registers);
        }
    }

    fn guard(&mut self, literals: &[Literal], inner: &[Step]) {
        let is_rare = is_rarely_entered(self.shape.model, self.graph, literals, inner);
        let test = Test { is_rare, ..self.any(literals) };
        literals.iter().for_each(|literal| self.uses[literal.condition.index()] -= 1);
        self.scopes.push(Scope::default());
        self.steps(inner);
        let block = self.close_scope();
        self.push(Stmt::If { test, block });
    }

    fn repeat(&mut self, end: Id, inner: &[Step]) {
        let graph = self.graph;
        let Operands::LoopEnd { begin, again, back_edges, .. } = graph[end].named() else {
            unreachable!("{end} does not end a loop")
        };
        let (mut firsts, mut variables, mut nexts) = (Vec::new(), Vec::new(), Vec::new());
        for edge in back_edges.iter() {
            firsts.extend(self.get(graph.first_value(edge.phi), self.home(edge.phi)));
        }
        self.scopes.push(Scope::default());
        for edge in back_edges.iter() {
            let registers = self.fresh_registers(self.home(edge.phi));
            variables.extend(registers.clone());
            self.count_uses_by(edge.phi);
            self.define(edge.phi, registers);
        }
        self.steps(inner);
        let again = self.any(&[Literal { condition: again, holds: true }]);
        for edge in back_edges.iter() {
            nexts.extend(self.get(edge.next, self.home(edge.phi)));
        }
        self.count_uses_by(begin);
        self.count_uses_by(end);
        let block = self.close_scope();
        let variables = (0..variables.len()).map(|at| LoopVariable {
            variable: variables[at],
            first: firsts[at],
            next: nexts[at],
        });
        self.push(Stmt::Loop { variables: variables.collect(), block, again });
    }

    /// Ends the innermost scope. Its nodes that are still needed become the block's results.
    fn close_scope(&mut self) -> Block {
        let Scope { body, values } = self.scopes.pop().expect("a scope is open");
        let is_kept = |key @ (id, ty): &(Id, Type)| {
            self.homes.get(id) == Some(ty)
                && self.uses[id.index()] > 0
                && !self.scopes.iter().any(|outer| outer.values.contains_key(key))
        };
        let mut kept: Vec<_> = values.keys().copied().filter(is_kept).collect();
        kept.sort_unstable_by_key(|&(id, _)| id);
        let mut block = Block { body, yields: Vec::new(), results: Vec::new() };
        for (id, ty) in kept {
            let registers = self.fresh_registers(ty);
            block.yields.extend(&values[&(id, ty)]);
            block.results.extend(&registers);
            self.define(id, registers);
        }
        block
    }

    /// A test that some lane meets all the literals.
    fn any(&mut self, literals: &[Literal]) -> Test {
        let (wide, uniform): (Vec<Literal>, Vec<Literal>) =
            literals.iter().partition(|each| self.graph[each.condition].level == Level::Lanes);
        let mut scalars = Vec::new();
        for Literal { condition, holds } in uniform {
            scalars.push(ScalarTest { condition: self.scalar(condition), holds });
        }
        let Some(width) = wide.iter().map(|each| self.mask_width(each.condition)).max() else {
            return Test { scalars, masks: vec![], mask: None, is_rare: false };
        };
        let mut masks = Vec::new();
        for Literal { condition, holds } in wide {
            let mask = self.mask(condition, width);
            masks.push(if holds { mask } else { self.mask_logic(Op::Not, vec![mask]) });
        }
        let all = masks.into_iter().reduce(|all, mask| self.mask_logic(Op::And, vec![all, mask]));
        let masks = all.unwrap_or_default();
        let mask =
            masks.iter().copied().reduce(|a, b| self.mask_logic(Op::Or, vec![vec![a], vec![b]])[0]);
        Test { scalars, masks, mask, is_rare: false }
    }

    fn count_uses_by(&mut self, user: Id) {
        self.graph[user].operands.iter().for_each(|operand| self.uses[operand.index()] -= 1);
    }

    fn define(&mut self, id: Id, registers: Registers) {
        self.homes.insert(id, registers[0].ty);
        self.remember(id, registers);
    }

    fn remember(&mut self, id: Id, registers: Registers) {
        self.innermost().values.insert((id, registers[0].ty), registers);
    }

    /// The type in which a node is, or will be, made.
    fn home(&self, id: Id) -> Type {
        let node = &self.graph[id];
        match self.homes.get(&id) {
            Some(&ty) => ty,
            None if node.level < Level::Lanes => Type::Scalar(node.ty),
            None if node.ty == Ty::Bool => Type::Mask { width: self.shape.floor },
            None => Type::Vector(node.ty),
        }
    }

    /// The width of lane in which a condition is cheapest to have.
    fn mask_width(&self, condition: Id) -> u32 {
        match self.home(condition) {
            Type::Mask { width } => width,
            _ => self.shape.floor,
        }
    }

    /// How many values of this type one node takes.
    fn count(&self, ty: Type) -> usize {
        match ty {
            Type::Scalar(_) | Type::Array(_) => 1,
            Type::Vector(_) | Type::Mask { .. } => (ty.width() / self.shape.floor).max(1) as usize,
        }
    }

    /// The node in this type, which is made now if it is not at hand.
    fn get(&mut self, id: Id, ty: Type) -> Registers {
        let found = self.scopes.iter().rev().find_map(|scope| scope.values.get(&(id, ty)));
        if let Some(registers) = found {
            return registers.clone();
        }
        let (node, home) = (&self.graph[id], self.home(id));
        let registers = match (node.kind, home) {
            (Kind::Constant(bits), _) if ty == home => {
                vec![Value { source: Source::Constant(bits), ty }]
            }
            _ if ty == home => self.leaf(node),
            (_, Type::Scalar(_)) => {
                let scalar = self.scalar(id);
                self.splat(ty, scalar)
            }
            _ => {
                let mask = self.get(id, home);
                self.resize_mask(mask, ty.width())
            }
        };
        self.remember(id, registers.clone());
        registers
    }

    fn scalar(&mut self, id: Id) -> Value {
        self.get(id, Type::Scalar(self.graph[id].ty))[0]
    }

    fn vector(&mut self, id: Id) -> Registers {
        self.get(id, Type::Vector(self.graph[id].ty))
    }

    fn mask(&mut self, id: Id, width: u32) -> Registers {
        self.get(id, Type::Mask { width })
    }

    fn fresh(&mut self, ty: Type) -> Value {
        self.variables += 1;
        Value { source: Source::Variable(self.variables), ty }
    }

    fn fresh_registers(&mut self, ty: Type) -> Registers {
        (0..self.count(ty)).map(|_| self.fresh(ty)).collect()
    }

    /// Adds an instruction, and gives its result.
    fn emit(&mut self, ty: Type, instruction: Instruction) -> Value {
        debug_assert!(instruction.is_well_typed(ty), "these operands cannot give {ty:?}");
        let result = self.fresh(ty);
        self.push(Stmt::Let { result, instruction });
        result
    }

    fn push(&mut self, statement: Stmt) {
        self.innermost().body.push(statement);
    }

    fn innermost(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the outermost scope stays")
    }
}

fn viewed_as(registers: Registers, ty: Type) -> Registers {
    registers.into_iter().map(|register| register.viewed_as(ty)).collect()
}
