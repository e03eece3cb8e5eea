//! The code for one vector of cells: its control flow, and which variable holds what.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use carpet_lang::limits::LOOP_TURNS;
use carpet_lang::{Op, Ty};

use super::guards::{Literal, Step, tested};
use super::{Emitter, Shape};
use crate::graph::{Graph, Id, Kind, Level, Rule};

/// The variables that hold a value: one for a scalar, else one for each register.
pub type Names = Vec<String>;

/// The width of lane in which a value is wanted, or [`SCALAR`]. Only masks have several.
type Form = u32;
const SCALAR: Form = 0;

pub struct Body<'a, 'l> {
    pub library: &'a mut Emitter<'l>,
    pub shape: &'l Shape<'l>,
    pub rule: &'a Rule,
    pub graph: &'a Graph,
    uniforms: &'a [Id],
    dense: Option<usize>,
    /// Code for the start of the kernel, of each slice and each row, and for each vector.
    pub once: String,
    pub each_slice: String,
    pub each_row: String,
    pub text: String,
    /// Pointers that `each_slice` has declared.
    pub declared: HashSet<String>,
    /// What is at hand in each open block, outermost first.
    scopes: Vec<HashMap<(Id, Form), Names>>,
    /// The form in which each computed node was made.
    homes: HashMap<Id, Form>,
    /// How many uses of each node are still to be written.
    uses: Vec<u32>,
    serial: usize,
}

impl<'a, 'l> Body<'a, 'l> {
    pub fn new(
        library: &'a mut Emitter<'l>,
        rule: &'a Rule,
        uniforms: &'a [Id],
        dense: Option<usize>,
    ) -> Self {
        let (once, each_slice, each_row, text, declared, homes) = Default::default();
        let (shape, graph, scopes, uses) =
            (library.shape, &rule.graph, vec![HashMap::new()], rule.uses());
        Body {
            library,
            shape,
            rule,
            graph,
            uniforms,
            dense,
            once,
            each_slice,
            each_row,
            text,
            declared,
            scopes,
            homes,
            uses,
            serial: 0,
        }
    }

    pub fn write(&mut self, steps: &[Step]) {
        for (slot, &id) in self.uniforms.iter().enumerate() {
            let ty = self.graph[id].ty.rust_name();
            let _ = writeln!(self.once, "let u{slot}: {ty} = load(call.uniforms, {slot});");
            self.scopes[0].insert((id, SCALAR), vec![format!("u{slot}")]);
        }
        self.declare_arrays();
        if self.dense.is_some() {
            self.slide();
        }
        tested(steps).iter().for_each(|condition| self.uses[condition.index()] += 1);
        self.steps(steps);
        // Everything is loaded before anything is stored, as the compiler cannot tell them apart.
        let woken = self.rule.woken.map(|woken| self.lane_bits(woken));
        let values: Vec<_> = self.rule.stores.iter().map(|store| self.storable(store)).collect();
        self.rule.stores.iter().zip(values).for_each(|(store, values)| self.store(store, &values));
        woken
            .into_iter()
            .for_each(|woken| self.line(format!("changed |= {woken} << (x - first);")));
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Node(id) => self.node(*id),
                Step::Guard(literals, inner) => self.guard(literals, inner),
                Step::Loop(repeat, inner) => self.repeat(*repeat, inner),
            }
        }
    }

    fn node(&mut self, id: Id) {
        let node = &self.graph[id];
        let operands = &node.operands[..];
        let made = match node.kind {
            Kind::LoopResult => {
                let form = self.form(operands[1]);
                Some((form, self.get(operands[1], form)))
            }
            Kind::Op(op) if node.level == Level::Scalar => {
                Some((SCALAR, self.scalar_operation(op, node)))
            }
            Kind::Op(op) => Some(self.operation(op, node)),
            Kind::Trap => {
                let (any, span) =
                    (self.any(&[Literal { condition: operands[1], holds: true }]), self.shape.span);
                self.line(format!("if {any} {{\nresult |= CONSULT;"));
                for slice in 0..self.dense.unwrap_or(1) {
                    self.line(format!(
                        "*call.consult.offset(line + {slice} * rows_per_slice) |= 1 << x / {span};"
                    ));
                }
                self.line("}");
                None
            }
            _ => self.access(node).map(|names| (self.form(id), names)),
        };
        self.used(id);
        if let Some((form, names)) = made {
            self.define(id, form, names);
        }
    }

    fn guard(&mut self, literals: &[Literal], inner: &[Step]) {
        let any = self.any(literals);
        literals.iter().for_each(|literal| self.uses[literal.condition.index()] -= 1);
        let outer = self.open();
        self.steps(inner);
        let (results, kept) = self.survivors();
        self.close(outer, &kept, |body| {
            format!("if {any} {{\n{body}{results}\n}} else {{\nzeroed()\n}};")
        });
    }

    fn repeat(&mut self, repeat: Id, inner: &[Step]) {
        let operands = &self.graph[repeat].operands;
        let pairs: Vec<_> = operands[3..].chunks(2).map(|pair| (pair[0], pair[1])).collect();
        let firsts = pairs
            .iter()
            .map(|&(carried, _)| self.get(self.graph[carried].operands[1], self.form(carried)));
        let firsts = firsts.collect::<Vec<_>>().concat().join(", ");
        let outer = self.open();
        let mut variables = Vec::new();
        for &(carried, _) in &pairs {
            let form = self.form(carried);
            let names: Names = (0..self.count(form)).map(|_| self.fresh()).collect();
            variables.extend(names.clone());
            self.used(carried);
            self.define(carried, form, names);
        }
        self.steps(inner);
        let again = self.any(&[Literal { condition: operands[2], holds: true }]);
        let nexts: Vec<_> =
            pairs.iter().flat_map(|&(carried, next)| self.get(next, self.form(carried))).collect();
        self.used(operands[1]);
        self.used(repeat);
        let (results, kept) = self.survivors();
        let declared: Vec<_> = variables.iter().map(|name| format!("mut {name}")).collect();
        let (declared, variables, nexts) =
            (declared.join(", "), variables.join(", "), nexts.join(", "));
        self.close(outer, &kept, |body| {
            format!(
                "{{\nlet ({declared}) = ({firsts});\nlet mut turns = 0u32;\nloop {{\n{body}\
                 if !({again}) {{ break {results}; }}\nturns += 1;\n\
                 if turns == {LOOP_TURNS} {{ return result | OVERRUN; }}\n\
                 let next = ({nexts});\n{}}}\n}};",
                if variables.is_empty() {
                    String::new()
                } else {
                    format!("({variables}) = next;\n")
                }
            )
        });
    }

    fn open(&mut self) -> String {
        self.scopes.push(HashMap::new());
        std::mem::take(&mut self.text)
    }

    /// Ends the innermost scope. Gives its values that are still needed, as a tuple and as nodes.
    fn survivors(&mut self) -> (String, Vec<Id>) {
        let scope = self.scopes.pop().unwrap_or_default();
        let is_outer =
            |id: Id| self.scopes.iter().any(|outer| outer.contains_key(&(id, self.homes[&id])));
        let is_kept = |&&(id, form): &&(Id, Form)| {
            self.homes.get(&id) == Some(&form) && self.uses[id.index()] > 0 && !is_outer(id)
        };
        let mut kept: Vec<_> = scope.keys().filter(is_kept).copied().collect();
        kept.sort_unstable();
        let names: String =
            kept.iter().flat_map(|key| &scope[key]).map(|name| format!("{name}, ")).collect();
        (format!("({names})"), kept.into_iter().map(|key| key.0).collect())
    }

    /// Puts the text since `open` into a block, whose value gives `kept` new names.
    fn close(&mut self, outer: String, kept: &[Id], block: impl FnOnce(&str) -> String) {
        let body = std::mem::replace(&mut self.text, outer);
        let mut pattern = String::new();
        for &id in kept {
            let form = self.homes[&id];
            let names: Names = (0..self.count(form)).map(|_| self.fresh()).collect();
            pattern.extend(names.iter().map(|name| format!("{name}, ")));
            self.define(id, form, names);
        }
        self.line(format!("let ({pattern}) = {}", block(&body)));
    }

    /// A condition that some lane meets all of these.
    fn any(&mut self, literals: &[Literal]) -> String {
        let (wide, uniform): (Vec<Literal>, Vec<Literal>) =
            literals.iter().partition(|each| self.graph[each.condition].level == Level::Lanes);
        let signed =
            |(name, holds): (String, bool)| format!("{}{name}", if holds { "" } else { "!" });
        let mut tests: Vec<_> = uniform
            .into_iter()
            .map(|Literal { condition: id, holds }| signed((self.scalar(id), holds)))
            .collect();
        if let Some(width) = wide.iter().map(|each| self.form(each.condition)).max() {
            let masks = wide.into_iter().map(|Literal { condition: id, holds }| {
                let mask = self.get(id, width);
                if holds { mask } else { self.mask_logic(Op::Not, &[mask]) }
            });
            let masks: Vec<_> = masks.collect();
            let all = masks.into_iter().reduce(|all, mask| self.mask_logic(Op::And, &[all, mask]));
            tests.push(self.is_any(all.unwrap_or_default()));
        }
        tests.join(" && ")
    }

    fn used(&mut self, user: Id) {
        self.graph[user].operands.iter().for_each(|operand| self.uses[operand.index()] -= 1);
    }

    fn define(&mut self, id: Id, form: Form, names: Names) {
        self.homes.insert(id, form);
        self.remember(id, form, names);
    }

    pub fn remember(&mut self, id: Id, form: Form, names: Names) {
        self.scopes.last_mut().expect("the outermost scope stays").insert((id, form), names);
    }

    /// The form in which a node is, or will be, made.
    pub fn form(&self, id: Id) -> Form {
        let node = &self.graph[id];
        match self.homes.get(&id) {
            Some(&form) => form,
            None if node.level < Level::Lanes => SCALAR,
            None if node.ty == Ty::Bool => self.shape.floor,
            None => node.ty.width(),
        }
    }

    /// The variables of a value in this form.
    pub fn count(&self, form: Form) -> usize {
        (form / self.shape.floor).max(1) as usize
    }

    pub fn get(&mut self, id: Id, form: Form) -> Names {
        if let Some(names) = self.scopes.iter().rev().find_map(|scope| scope.get(&(id, form))) {
            return names.clone();
        }
        let (node, home) = (&self.graph[id], self.form(id));
        let names = match node.kind {
            Kind::Constant(bits) if form == SCALAR => vec![literal(node.ty, bits)],
            _ if form == home => self.leaf(node),
            _ if home == SCALAR => {
                let scalar = self.scalar(id);
                vec![self.splat(node.ty, form, &scalar); self.count(form)]
            }
            _ => {
                let mask = self.get(id, home);
                self.resize_mask(mask, home, form)
            }
        };
        self.remember(id, form, names.clone());
        names
    }

    pub fn scalar(&mut self, id: Id) -> String {
        self.get(id, SCALAR).remove(0)
    }

    /// The registers of a number.
    pub fn lanes(&mut self, id: Id) -> Names {
        self.get(id, self.graph[id].ty.width())
    }

    pub fn fresh(&mut self) -> String {
        self.serial += 1;
        format!("v{}", self.serial)
    }

    /// A new variable with this value.
    pub fn bind(&mut self, expression: impl AsRef<str>) -> String {
        let name = self.fresh();
        self.line(format!("let {name} = {};", expression.as_ref()));
        name
    }

    /// New variables for the elements of an array.
    pub fn bind_array(&mut self, count: usize, expression: &str) -> Names {
        let names: Names = (0..count).map(|_| self.fresh()).collect();
        self.line(format!("let [{}] = {expression};", names.join(", ")));
        names
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        self.text.extend([text.as_ref(), "\n"]);
    }
}

fn literal(ty: Ty, bits: u64) -> String {
    match ty {
        Ty::Bool => (bits == 1).to_string(),
        _ if ty.is_float() && !ty.to_f64(bits).is_finite() => {
            format!("{}::from_bits({bits:#x})", ty.rust_name())
        }
        _ if ty.show(bits).starts_with('-') => format!("({}{})", ty.show(bits), ty.rust_name()),
        _ => format!("{}{}", ty.show(bits), ty.rust_name()),
    }
}
