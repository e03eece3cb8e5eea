//! Random expressions for the general programs. None of them can fault.

use fastrand::Rng;

use super::Pick;
use crate::math::{BINARY, UNARY};
use crate::program::{Program, Variable};

pub const INTEGERS: [&str; 8] = [
    "char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "unsigned long",
];

/// Operators that C leaves partly undefined, with their stand-ins from `whole_grid.c`.
const DIVISIONS: [(&str, &str); 2] = [("/", "DIVIDE"), ("%", "MODULO")];
const SHIFTS: [(&str, &str); 2] = [("<<", "LEFT"), (">>", "RIGHT")];

pub fn is_real(number_type: &str) -> bool {
    matches!(number_type, "float" | "double")
}

#[derive(Default)]
pub struct Writer {
    pub rng: Rng,
    pub program: Program,
    pub portable: bool,
    pub integers: &'static [&'static str],
    pub reals: &'static [&'static str],
    /// The type of every pointer and array parameter, so that arguments can alias.
    pub pointee: &'static str,
    /// The substates that expressions read.
    pub state: Vec<Variable>,
    pub functions: Vec<Function>,
    /// Each variable, and whether it may be written.
    pub scope: Vec<(Variable, bool)>,
    /// The counters of the enclosing loops, each with a bound that it stays under.
    pub counters: Vec<(String, usize)>,
    pub names_used: usize,
    /// Calls are inlined, so their number decides the time to compile.
    pub calls_left: usize,
    /// Whether the function being written changes only its own variables.
    pub pure: bool,
    pub returns: Option<&'static str>,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub returns: &'static str,
    pub takes: [&'static str; 2],
    /// The others also take a pointer and an array.
    pub pure: bool,
}

impl Writer {
    pub fn any_type(&mut self) -> &'static str {
        let types = if self.rng.u8(..3) == 0 { self.reals } else { self.integers };
        self.rng.pick(types)
    }

    pub fn fresh(&mut self, extents: &[usize]) -> Variable {
        self.names_used += 1;
        Variable::new(self.any_type(), &format!("v{}", self.names_used), extents)
    }

    /// An expression of any type, for a place that converts it to `target`.
    pub fn value(&mut self, target: &str, depth: u8) -> String {
        match (is_real(target), self.rng.u8(..4) == 0) {
            (true, false) => self.real(depth),
            (false, true) => format!("«SATURATE({target}, »{}«)»", self.real(depth)),
            _ => self.integer(depth),
        }
    }

    pub fn integer(&mut self, depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(false) };
        let number_type = self.rng.pick(self.integers);
        match self.rng.u8(..20) {
            0 | 1 => {
                let operator = self.rng.pick(&DIVISIONS);
                defined(operator, &self.integer(depth), &self.divisor(depth))
            }
            2 => {
                // Leaves have no effects, so the guard still holds at the division.
                let (operator, divisor) = (self.rng.pick(&DIVISIONS), self.leaf(false));
                let quotient = defined(operator, &self.leaf(false), &divisor);
                format!("({divisor} ? {quotient} : {})", self.integer(depth))
            }
            3 | 4 => defined(self.rng.pick(&SHIFTS), &self.integer(depth), &self.integer(0)),
            5 | 6 => format!("(({number_type}){})", self.value(number_type, depth + 1)),
            7 => format!("({}{})", self.rng.pick(&["-", "~", "~", "+", "!"]), self.integer(depth)),
            8 => self.choice(depth, Self::integer),
            9 => self.condition(depth),
            10 => match self.rng.pick(&["abs", "min", "max"]) {
                "abs" => format!("abs((int){})", self.integer(depth)),
                name => {
                    let (a, b) = (self.integer(depth), self.integer(depth));
                    format!("{name}(({number_type}){a}, ({number_type}){b})")
                }
            },
            11 | 12 => self.effect(number_type, depth),
            13 if !self.portable => match self.rng.bool() {
                true => self.rng.pick(&["rand()", "random()", "random(6)"]).into(),
                false => format!("random((int)({} & 15))", self.integer(depth)),
            },
            14 => {
                let operators = ["+", "*", "&", "|", "^", "-", "<", ">=", "==", "!=", "&&", "||"];
                self.chain(&operators, 4, |writer| writer.integer(0))
            }
            _ => self.chain(&["+", "+", "-", "-", "*", "^", "&", "|"], 2, |w| w.integer(depth)),
        }
    }

    pub fn real(&mut self, depth: u8) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(true) };
        let number_type = self.rng.pick(self.reals);
        let suffix = if number_type == "float" { "f" } else { "" };
        match self.rng.u8(..16) {
            0 | 1 => format!("(({number_type}){})", self.value(number_type, depth + 1)),
            2 => format!("(-{})", self.real(depth)),
            3 => self.choice(depth, Self::real),
            4 => self.effect(number_type, depth),
            5 | 6 => {
                let operator = self.rng.pick(&["+", "-", "*", "/"]);
                format!("({} {operator} {})", self.real(depth), self.integer(depth))
            }
            7 if !self.portable => self.rng.pick(&["uniform()", "uniform()", "normal()"]).into(),
            8 if !self.portable => {
                format!("{}{suffix}({})", self.rng.word(UNARY), self.real(depth))
            }
            9 if !self.portable => {
                let name = format!("{}{suffix}", self.rng.word(BINARY));
                let name = self.rng.pick(&[&name, &name, "min", "max"]);
                format!("{name}({}, {})", self.real(depth), self.real(depth))
            }
            10 => self.chain(&["+", "-", "*", "/"], 4, |writer| writer.real(0)),
            _ => self.chain(&["+", "+", "-", "*", "*", "/"], 2, |writer| writer.real(depth)),
        }
    }

    /// An `int` that is 0 or 1, and often differs between neighbouring cells.
    pub fn condition(&mut self, depth: u8) -> String {
        let comparison = self.rng.pick(&["<", "<=", ">", ">=", "<", ">", "==", "!="]);
        let inner = depth.saturating_sub(1);
        match self.rng.u8(..12) {
            0 | 1 if depth > 0 => self.chain(&["&&", "||"], 2, |writer| writer.condition(inner)),
            2 => self.rng.pick(&["(step % 2 == 0)", "(level > 1)", "(GetX < DimX - 3)"]).into(),
            3 => format!("InDomain(near[{}])", self.index(self.program.offsets.len(), 0)),
            4 => format!("(!({} {comparison} {}))", self.real(inner), self.real(0)),
            5 | 6 => format!("({} {comparison} {})", self.real(inner), self.real(0)),
            7 | 8 => format!("({} {comparison} {})", self.integer(inner), self.integer(0)),
            _ => format!("((({} + cell_a) & 3) {comparison} 2)", self.integer(inner)),
        }
    }

    pub fn assignment(&mut self, depth: u8) -> String {
        let (target, number_type) = self.writable();
        // C's form of a compound assignment repeats the target, which has no effects there.
        let repeated = format!("{target} «= »");
        match self.rng.u8(..8) {
            0 | 1 => format!("{target} = {}", self.value(number_type, depth)),
            _ if is_real(number_type) => {
                let operator = self.rng.pick(&["+", "-", "*", "/"]);
                format!("{target} {operator}= {}", self.value(number_type, depth))
            }
            2 => {
                let (operator, value) = (self.rng.pick(&["+", "-", "*"]), self.real(depth));
                format!("{repeated}«SATURATE({number_type}, {target} »{operator}‹=› {value}«)»")
            }
            3 | 4 => {
                let ((operator, name), value) = match self.rng.bool() {
                    true => (self.rng.pick(&DIVISIONS), self.divisor(depth)),
                    false => (self.rng.pick(&SHIFTS), self.integer(0)),
                };
                format!("{repeated}«{name}({target}, »‹{operator}= ›{value}«)»")
            }
            _ => {
                let operator = self.rng.pick(&["+", "+", "-", "*", "^", "&", "|"]);
                format!("{target} {operator}= {}", self.integer(depth))
            }
        }
    }

    pub fn increment(&mut self) -> String {
        let ((target, _), operator) = (self.writable(), self.rng.pick(&["++", "--"]));
        if self.rng.bool() { format!("{target}{operator}") } else { format!("{operator}{target}") }
    }

    /// A call and its result's type, if one of the functions may be called.
    pub fn call(&mut self, only_pure: bool, depth: u8) -> Option<(String, &'static str)> {
        let callable = self.functions.iter().filter(|function| function.pure || !only_pure);
        let function = self.rng.choice(callable.cloned().collect::<Vec<_>>())?;
        self.calls_left = self.calls_left.checked_sub(1)?;
        let mut arguments = function.takes.map(|takes| self.value(takes, depth)).join(", ");
        if !function.pure {
            let own = if self.returns.is_some() { "out" } else { "&kept" };
            arguments += &format!(", {}, row", self.rng.pick(&[own, own, "&row[1]"]));
        }
        Some((format!("{}({arguments})", function.name), function.returns))
    }

    /// The variable, with indices if it is an array.
    pub fn place(&mut self, variable: &Variable, depth: u8) -> String {
        let indices = variable.extents.iter().map(|&n| format!("[{}]", self.index(n, depth)));
        variable.name.clone() + &indices.collect::<String>()
    }

    /// A call or, where the order of operands is defined, a change to a variable.
    fn effect(&mut self, number_type: &str, depth: u8) -> String {
        let (effect, its_type) = match self.rng.u8(..4) {
            0 if !self.portable => (format!("({})", self.increment()), "int"),
            1 if !self.portable => (format!("({})", self.assignment(depth)), "int"),
            2 if !self.portable => {
                (format!("({}, {})", self.increment(), self.integer(depth)), "int")
            }
            _ => self
                .call(self.portable || self.pure, 0)
                .unwrap_or_else(|| (self.leaf(true), "float")),
        };
        match is_real(its_type) && !is_real(number_type) {
            true => format!("(({number_type})«SATURATE({number_type}, »{effect}«)»)"),
            false => format!("(({number_type}){effect})"),
        }
    }

    fn writable(&mut self) -> (String, &'static str) {
        let writable = self.scope.iter().filter(|(_, writable)| *writable);
        let (variable, _) = self.rng.pick(&writable.cloned().collect::<Vec<_>>());
        (self.place(&variable, 1), variable.number_type)
    }

    /// Operands without parentheses between them, so that precedence matters.
    fn chain(
        &mut self,
        operators: &[&str],
        length: u8,
        operand: impl Fn(&mut Self) -> String,
    ) -> String {
        let mut code = operand(self);
        for _ in 1..length {
            code += &format!(" {} {}", self.rng.pick(operators), operand(self));
        }
        format!("({code})")
    }

    fn choice(&mut self, depth: u8, first: fn(&mut Self, u8) -> String) -> String {
        let second = if self.rng.u8(..4) == 0 { Self::integer } else { first };
        format!("({} ? {} : {})", self.condition(depth), first(self, depth), second(self, depth))
    }

    fn divisor(&mut self, depth: u8) -> String {
        match self.rng.bool() {
            true => format!("({} | 1)", self.integer(depth)),
            false => {
                self.rng.pick(&["2", "3", "7", "8", "10u", "255", "(-1)", "(-4)", "level"]).into()
            }
        }
    }

    /// At depth 0 an index has no effects.
    fn index(&mut self, length: usize, depth: u8) -> String {
        match (self.counters.last(), self.rng.u8(..if depth > 0 { 5 } else { 12 })) {
            (Some((counter, bound)), 1..=8) if *bound <= length => counter.clone(),
            (_, 0 | 1) => format!("(unsigned){} % {length}", self.integer(depth)),
            (_, 2) => format!("(cell_a & 127) % {length}"),
            _ => self.rng.usize(..length).to_string(),
        }
    }

    fn leaf(&mut self, real: bool) -> String {
        let is_wanted = |variable: &&Variable| is_real(variable.number_type) == real;
        let locals = self.scope.iter().map(|(variable, _)| variable).filter(is_wanted);
        let local = self.rng.choice(locals.cloned().collect::<Vec<_>>());
        let substate =
            self.rng.pick(&self.state.iter().filter(is_wanted).cloned().collect::<Vec<_>>());
        let count = self.program.offsets.len();
        match (self.rng.u8(..16), local) {
            (0..=5, Some(local)) => self.place(&local, 0),
            (0..=7, _) => format!("cell_{}", self.place(&substate, 0)),
            (8..=11, _) => {
                let (index, is_array) = (self.index(count, 0), !substate.extents.is_empty());
                let spelling = if is_array { 2 * self.rng.u8(..2) } else { self.rng.u8(..3) };
                let name = self.program.neighbour(&substate.name, &index, spelling);
                self.place(&Variable { name, ..substate }, 0)
            }
            (12, _) if real => format!("rate[{}]", self.index(3, 0)),
            (12, _) => {
                format!("Offset{}(near, {})", self.rng.pick(&["X", "Y"]), self.index(count, 0))
            }
            _ => self.atom(real).into(),
        }
    }

    fn atom(&mut self, real: bool) -> &'static str {
        let wide = self.reals.len() > 1 && self.rng.u8(..3) == 0;
        let atoms = match (real, wide, self.rng.u8(..3) == 0) {
            (true, true, false) => "0.1 2.5 1e-3 dt (-3.)",
            (true, true, true) => "1e300 5e-324 (-0.0) 9223372036854775808.0 4294967295.5",
            (true, false, false) => "0.5f 0.1f 1.0f 2.f 3e2f (-1.5f) gain bias",
            (true, false, true) => "(0.0f/0.0f) (1.0f/0.0f) (-1.0f/0.0f) (-0.0f) 0.0f 1e-40f 3e9f",
            (false, true, false) => "5L 3ul (-7L) 4294967296 0x123456789abcdef",
            (false, true, true) => "(-9223372036854775807L-1) 18446744073709551615ul 2147483648",
            (false, false, false) => {
                "1 2 5u 017 'a' HIGH step level GetX GetY GetZ DimX DimY cell_ground"
            }
            (false, false, true) => "(-2147483647-1) 2147483647 0xffffffff 0 (-1) 255 32 65536",
        };
        self.rng.word(atoms)
    }
}

fn defined((operator, stand_in): (&str, &str), left: &str, right: &str) -> String {
    format!("«{stand_in}»({left}‹ {operator} ›«, »{right})")
}
