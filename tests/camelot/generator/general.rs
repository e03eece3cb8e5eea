//! Programs from the whole language: their functions, processes and statements.

use fastrand::Rng;

use super::expressions::{Function, INTEGERS, Writer, is_real};
use super::{Pick, initialiser, lattice};
use crate::program::{Program, Variable};

/// Blocks fold their variables into `trace` and `drift`, so that little of the code is dead.
/// `tame` keeps NaN and infinity from taking over the grid, yet tells them apart.
const PRELUDE: &str = "enum { LOW = -2, MIDDLE, HIGH = 7 };
    unsigned trace;
    real drift = 0.5f;
    real tame(real x) { return x != x ? 0.75f : x > 999 ? 1.5f : x < -999 ? -2.5f : x; }\n";
const RESET_SCRATCH: &str = "«trace = 0; drift = 0.5f;»\n";

pub fn generate(rng: &mut Rng, seed: u64, portable: bool) -> Program {
    // The widest type may decide the number of lanes, so some programs do without 64 bits.
    let wide = rng.u8(..3) > 0;
    let mut writer = Writer {
        program: lattice(rng, seed),
        integers: if wide { &INTEGERS } else { &INTEGERS[..6] },
        reals: if wide { &["float", "double"] } else { &["float"] },
        portable,
        rng: rng.fork(),
        ..Writer::default()
    };
    writer.pointee = writer.any_type();
    writer.declare_state();
    writer.declare_constants();
    for pure in [true, false, rng.bool()] {
        writer.define_function(pure);
    }
    let processes = rng.pick(&[1, 1, 2, 3]);
    for _ in 0..processes {
        writer.define_process(10 / processes);
    }
    Program { updates: 16_000, ..writer.program }
}

impl Writer {
    fn declare_state(&mut self) {
        let (integer, real) = (self.rng.pick(self.integers), self.rng.pick(self.reals));
        self.state = vec![
            Variable::new(integer, "a", &[]),
            Variable::new(real, "b", &[]),
            Variable::new(self.any_type(), "c_c", &[]),
            Variable::new(self.any_type(), "flow", &[self.rng.usize(2..5)]),
        ];
        let outputs = [("unsigned", "digest"), (real, "total"), (real, "wild")];
        let outputs = outputs.map(|(number_type, name)| Variable::new(number_type, name, &[]));
        self.program.substates = [&self.state[..], &outputs].concat();
        for (salt, substate) in self.state.iter().enumerate() {
            let mut target = format!("cell_{}", substate.name);
            let mut value = format!("noise({salt})");
            if let [length] = substate.extents[..] {
                self.program.init += &format!("for (int k = 0; k < {length}; k++) ");
                (target, value) = (target + "[k]", format!("noise({salt} + k)"));
            }
            let scale = if is_real(substate.number_type) { " / 7.0f" } else { "" };
            self.program.init += &format!("update({target}, ({value} % 41 - 12){scale});\n");
        }
    }

    fn declare_constants(&mut self) {
        let real = self.reals[self.reals.len() - 1];
        self.program.declarations = format!("typedef {real} real;\n{PRELUDE}");
        for _ in 0..2 {
            let (declaration, table) = self.table();
            self.program.declarations += &declaration;
            self.scope.push((table, false));
        }
    }

    fn table(&mut self) -> (String, Variable) {
        let extents = self.rng.pick::<&[usize]>(&[&[3], &[8], &[17], &[70], &[3, 4], &[9, 9]]);
        let table = self.fresh(extents);
        let scale = if is_real(table.number_type) { ".25f" } else { "" };
        let mut row = |length| initialiser(length, || format!("{}{scale}", self.rng.i8(-20..100)));
        let values = match *extents {
            [rows, columns] => initialiser(rows, || row(columns)),
            _ => row(extents[0]),
        };
        (format!("static const {} = {values};\n", table.declaration()), table)
    }

    fn define_function(&mut self, pure: bool) {
        let outer = self.scope.len();
        let values = [self.fresh(&[]), self.fresh(&[])];
        let mut parameters = format!("{}, {}", values[0].declaration(), values[1].declaration());
        let function = Function {
            name: format!("f{}", self.functions.len()),
            returns: self.any_type(),
            takes: [values[0].number_type, values[1].number_type],
            pure,
        };
        self.scope.extend(values.map(|value| (value, true)));
        if !pure {
            parameters += &format!(", {0} *out, {0} row[]", self.pointee);
            self.scope.push((Variable::new(self.pointee, "(*out)", &[]), true));
            self.scope.push((Variable::new(self.pointee, "row", &[4]), true));
        }
        (self.pure, self.returns, self.calls_left) = (pure, Some(function.returns), 1);
        let mut body = self.statements(2, 1);
        if !pure {
            body += &format!("*out = {};\n", self.value(self.pointee, 1));
        }
        body += &self.return_statement();
        let Function { name, returns, .. } = &function;
        self.program.functions += &format!("{returns} {name}({parameters}) {{\n{body}\n}}\n");
        self.functions.push(function);
        self.scope.truncate(outer);
    }

    fn define_process(&mut self, length: usize) {
        (self.pure, self.returns, self.calls_left) = (false, None, length / 4 + 1);
        let (outer, pointee) = (self.scope.len(), self.pointee);
        let (kept, row) = (self.value(pointee, 0), initialiser(3, || self.value(pointee, 0)));
        let mut body = format!("{RESET_SCRATCH}{pointee} kept = {kept}, row[4] = {row};\n");
        self.scope.push((Variable::new(pointee, "kept", &[]), true));
        self.scope.push((Variable::new(pointee, "row", &[4]), true));
        body += &self.statements(length - 1, 2);
        body += &self.call_statement();
        body += &self.update();
        body += &format!("update(cell_wild, {});\n", self.real(2));
        body += &self.close_scope(outer);
        // Conditions and indices lean on `a`, so it must stay varied.
        body += "update(cell_a, near_a[0] + (trace >> 3) % 23 - cell_a / 2);\n";
        body += "update(cell_digest, cell_digest * 33 + trace);\n";
        body += "update(cell_total, cell_total / 2 + drift);\n";
        self.program.processes.push(body);
    }

    fn statements(&mut self, count: usize, depth: u8) -> String {
        (0..count).map(|_| self.statement(depth)).collect()
    }

    fn block(&mut self, depth: u8) -> String {
        let (outer, count) = (self.scope.len(), self.rng.usize(1..3));
        format!("{{\n{}{}}}", self.statements(count, depth), self.close_scope(outer))
    }

    fn close_scope(&mut self, outer: usize) -> String {
        let mut code = String::new();
        while self.scope.len() > outer {
            let (variable, _) = self.scope.pop().unwrap();
            let place = self.place(&variable, 0);
            code += &match is_real(variable.number_type) {
                _ if self.pure => continue,
                true => format!("drift += tame({place});\n"),
                false => format!("trace = trace * 31 + {place} + {place} / 65537;\n"),
            };
        }
        code
    }

    fn statement(&mut self, depth: u8) -> String {
        match self.rng.u8(..if depth > 0 { 22 } else { 13 }) {
            0..=2 => self.declaration(),
            3 | 4 if !self.pure => self.update(),
            5 | 6 => self.call_statement(),
            7 | 8 if !self.counters.is_empty() => {
                format!("if ({}) {};\n", self.condition(1), self.rng.pick(&["break", "continue"]))
            }
            9 if self.rng.bool() => {
                let rarely = format!("(cell_a + GetX + step) % 4 == 0 && {}", self.condition(1));
                format!("if ({rarely}) {}\n", self.return_statement())
            }
            // C too orders an effect that follows `&&`.
            10 => format!(
                "if ({} && {} > 2) {};\n",
                self.condition(1),
                self.increment(),
                self.assignment(1)
            ),
            13 | 14 => format!("if ({}) {}\n", self.condition(2), self.block(depth - 1)),
            15 | 16 => {
                let condition = self.condition(1);
                format!(
                    "if ({condition}) {} else {}\n",
                    self.block(depth - 1),
                    self.block(depth - 1)
                )
            }
            17 => self.switch(depth - 1),
            18.. => self.repetition(depth - 1),
            _ => self.assignment(2) + ";\n",
        }
    }

    fn call_statement(&mut self) -> String {
        let Some((call, number_type)) = self.call(self.pure, 1) else {
            return self.increment() + ";\n";
        };
        let result = Variable { number_type, ..self.fresh(&[]) };
        self.declare(result, &format!(" = {call}"))
    }

    fn declaration(&mut self) -> String {
        match self.rng.u8(..8) {
            0 => {
                let (declaration, table) = self.table();
                self.scope.push((table, false));
                declaration
            }
            1 | 2 => {
                let extents = self.rng.pick::<&[usize]>(&[&[], &[2], &[5], &[66], &[2, 3]]);
                let variable = self.fresh(extents);
                let (target, value) =
                    (self.place(&variable, 1), self.value(variable.number_type, 1));
                let condition = self.condition(1);
                self.declare(variable, "« = {0}»")
                    + &format!("if ({condition}) {target} = {value};\n")
            }
            _ => {
                let variable = self.fresh(&[]);
                let value = self.value(variable.number_type, 2);
                self.declare(variable, &format!(" = {value}"))
            }
        }
    }

    fn declare(&mut self, variable: Variable, start: &str) -> String {
        let code = format!("{}{start};\n", variable.declaration());
        self.scope.push((variable, true));
        code
    }

    fn update(&mut self) -> String {
        let substate = self.rng.pick(&self.state[1..]);
        let target = self.place(&substate, 1);
        let value = match is_real(substate.number_type) {
            true => format!("tame({}) + cell_a % 5", self.real(2)),
            false => self.value(substate.number_type, 2),
        };
        format!("update(cell_{target}, {value});\n")
    }

    fn return_statement(&mut self) -> String {
        self.returns
            .map_or("return;".into(), |returns| format!("return {};", self.value(returns, 2)))
    }

    fn switch(&mut self, depth: u8) -> String {
        let mut labels =
            ["case LOW", "case MIDDLE", "case 0", "case 1: case 3", "case 2", "default"];
        self.rng.shuffle(&mut labels);
        let mut code = format!("switch ({} % 4) {{\n", self.integer(1));
        for label in &labels[..self.rng.usize(2..5)] {
            code += &format!("{label}: {}{}\n", self.block(depth), self.rng.pick(&["", " break;"]));
        }
        code + "}\n"
    }

    /// No body can write its counter, so every loop ends.
    fn repetition(&mut self, depth: u8) -> String {
        let n = self.fresh(&[]).name;
        let (turns, count) =
            (format!("(int)({} & 3)", self.integer(1)), self.program.offsets.len());
        let (head, tail, bound) = match self.rng.u8(..6) {
            0 if self.counters.is_empty() && count < 9 => {
                (format!("for (int {n} = 0; {n} < NeighborCount(near); {n}++)"), "".into(), count)
            }
            0 | 1 => (format!("for (int {n} = 1; {n} >= 0; --{n})"), "".into(), 2),
            2 | 3 => (format!("for (int {n} = 0; {n} < {turns}; {n}++)"), "".into(), 3),
            4 => (format!("int {n} = {turns};\nwhile ({n}-- > 0)"), "".into(), 3),
            _ => {
                let tail = format!(" while (++{n} < 4 && {});", self.condition(1));
                (format!("int {n} = {turns};\ndo"), tail, 4)
            }
        };
        self.scope.push((Variable::new("int", &n, &[]), false));
        self.counters.push((n, bound));
        let body = self.block(depth);
        self.counters.pop();
        self.scope.pop();
        format!("{head} {body}{tail}\n")
    }
}
