//! Statements as Rust, and the helper functions that work lane by lane.

use carpet_lang::limits::LOOP_TURNS;
use carpet_lang::{Op, Ty};

use super::Printer;
use super::expressions::{Pointer, in_lane, list, on_numbers, pointer_name};
use crate::cpu::vector::{Address, Block, LoopVariable, Stmt, Test, Value};

impl Printer<'_> {
    pub(super) fn statements(&mut self, body: &[Stmt]) {
        body.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Stmt) {
        let lanes = self.shape.lanes;
        match *statement {
            Stmt::Let { result, ref instruction } => {
                self.line(format!("let {result} = {};", self.instruction(instruction, result.ty)));
            }
            Stmt::ByLane { ref results, op, ref operands } => {
                let helper = self.helper(op, operands, results[0].ty.lane());
                let arguments: String =
                    operands.iter().map(|each| format!(", [{}]", list(each))).collect();
                self.line(format!("let [{}] = {helper}(call{arguments});", list(results)));
            }
            Stmt::LaneIndices { ref results } => {
                self.unpack(results, &format!("[{}] as [i32; {lanes}]", list(0..lanes)));
            }
            Stmt::Gather { ref results, address } => self.gather(results, address),
            Stmt::Scatter { address, lanes: mask, value } => {
                let Pointer { base, index } = self.pointer(address);
                let store = format!("store({base}, {index} + lane as isize, {});", in_lane(value));
                self.line(format!("let mut lane = 0;\nwhile lane < {lanes} {{"));
                self.line(format!("if {mask} >> lane & 1 == 1 {{ {store} }}"));
                self.line("lane += 1;\n}");
            }
            Stmt::StoreLocal { address, ref registers } => {
                let Pointer { base, index } = self.pointer(address);
                self.line(format!("store({base}, {index}, [{}]);", list(registers)));
            }
            Stmt::ClearLocal { array } => {
                let length = self.function.arrays[array].length * lanes;
                self.line(format!("array_{array}.write_bytes(0, {length});"));
            }
            Stmt::Store { plane, slice, first_lane, value } => {
                let part = match self.parts_of_register(value.ty.lane()) {
                    Some(parts) => {
                        format!("bits::<_, [{}; {}]>({value})[0]", parts.ty, parts.count)
                    }
                    None => value.to_string(),
                };
                let base = pointer_name("outputs", plane, slice);
                self.line(format!("store({base}, at + {first_lane}, {part});"));
            }
            Stmt::Assign { target, next } => self.line(format!("{target} = {next};")),
            Stmt::Trap { ref test } => self.trap(test),
            Stmt::Wake { lanes } => self.line(format!("changed |= {lanes} << (x - first);")),
            Stmt::If { ref test, ref block } => {
                self.line(format!("let {} = if {} {{", tuple(&block.results), self.test(test)));
                if test.is_rare {
                    self.line("rarely();");
                }
                self.statements(&block.body);
                self.line(tuple(&block.yields));
                self.line("} else {\nzeroed()\n};");
            }
            Stmt::Branch { ref test, ref then, ref otherwise } => {
                self.line(format!("if {} {{\nrarely();", self.test(test)));
                self.statements(then);
                self.line("} else {");
                self.statements(otherwise);
                self.line("}");
            }
            Stmt::Loop { ref variables, ref block, ref again } => {
                self.repeat(variables, block, again)
            }
        }
    }

    fn trap(&mut self, test: &Test) {
        self.line(format!("if {} {{", self.test(test)));
        self.line("result |= TRAP;");
        for slice in 0..self.function.schedule.slices() {
            let flags = format!("*call.traps.offset(line + {slice} * rows_per_slice)");
            self.line(format!("{flags} |= 1 << (x / {} & 63);", self.shape.span));
        }
        self.line("}");
    }

    fn repeat(&mut self, variables: &[LoopVariable], block: &Block, again: &Test) {
        let all = |part: fn(&LoopVariable) -> Value| list(variables.iter().map(part));
        let declared = list(variables.iter().map(|each| format!("mut {}", each.variable)));
        self.line(format!("let {} = {{", tuple(&block.results)));
        self.line(format!("let ({declared}) = ({});", all(|each| each.first)));
        self.line("let mut turns = 0u32;\nloop {");
        self.statements(&block.body);
        self.line(format!("if !({}) {{ break {}; }}", self.test(again), tuple(&block.yields)));
        self.line("turns += 1;");
        self.line(format!("if turns == {LOOP_TURNS} {{ return result | OVERRUN; }}"));
        self.line(format!("let next = ({});", all(|each| each.next)));
        if !variables.is_empty() {
            self.line(format!("({}) = next;", all(|each| each.variable)));
        }
        self.line("}\n};");
    }

    fn gather(&mut self, results: &[Value], address: Address) {
        let (ty, lanes) = (results[0].ty.lane().rust_name(), self.shape.lanes);
        let Pointer { base, index } = self.pointer(address);
        let element = match address {
            Address::Table { .. } => format!("*{base}.add({index})"),
            Address::Local { .. } => format!("load({base}, {index} + lane as isize)"),
            _ => format!("*{base}.offset({index} + lane as isize) as {ty}"),
        };
        self.line(format!("let (mut lane, mut all) = (0, [0{ty}; {lanes}]);"));
        self.line(format!("while lane < {lanes} {{\nall[lane] = {element};\nlane += 1;\n}}"));
        self.unpack(results, "all");
    }

    /// Defines the registers from an array of all their lanes.
    fn unpack(&mut self, results: &[Value], array: &str) {
        let register = self.shape.vectors.register(results[0].ty.lane());
        let (names, count) = (list(results), results.len());
        self.line(format!("let [{names}] = bits::<_, [{register}; {count}]>({array});"));
    }

    /// The name of the function that does `op` lane by lane. It is written on first use.
    fn helper(&mut self, op: Op, operands: &[Vec<Value>], to: Ty) -> String {
        let (shape, from) = (self.shape, operands[0][0].ty.lane());
        let lanes = operands[0].len() * shape.per_register(from.width());
        let name = format!("{}_{}_{}x{lanes}", op.name(), from.rust_name(), to.rust_name());
        self.helpers.entry(name.clone()).or_insert_with(|| {
            let registers = |ty: Ty| {
                format!(
                    "[{}; {}]",
                    shape.vectors.register(ty),
                    lanes / shape.per_register(ty.width())
                )
            };
            let formals = &["a", "b", "c"][..operands.len()];
            let parameters = list(formals.iter().map(|x| format!("{x}: {}", registers(from))));
            let attribute = if matches!(op, Op::Libm(_)) { "inline(never)" } else { "inline" };
            let mut text = format!(
                "#[{attribute}]\nunsafe fn {name}(call: &Call, {parameters}) -> {} {{\n",
                registers(to)
            );
            for x in formals {
                text += &format!("let {x}: [{}; {lanes}] = bits({x});\n", from.rust_name());
            }
            let results = (0..lanes).map(|lane| {
                let x: Vec<_> = formals.iter().map(|x| format!("{x}[{lane}]")).collect();
                match op {
                    Op::Select => format!("{0} & {1} | !{0} & {2}", x[0], x[1], x[2]),
                    _ if op.is_comparison() => {
                        format!("-({} as {})", on_numbers(op, from, Ty::Bool, &x), to.rust_name())
                    }
                    _ => on_numbers(op, from, to, &x),
                }
            });
            text + &format!("bits([{}])\n}}\n", list(results))
        });
        name
    }
}

fn tuple(values: &[Value]) -> String {
    format!("({})", values.iter().map(|value| format!("{value}, ")).collect::<String>())
}
