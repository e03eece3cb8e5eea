//! Statements, and the tests that branches and loops hang on.

use carpet_lang::limits::LOOP_TURNS;
use carpet_lang::{Op, Ty};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder};

use super::translator::{Definition, MEMORY, Translator, field, register_type, type_of};
use crate::abi::{OVERRUN, TRAP};
use crate::cpu::vector::{
    Block, Instruction, LoopVariable, ScalarTest, Source, Stmt, Test, Type, Value,
};

impl Translator<'_> {
    pub fn statements(&mut self, body: &[Stmt]) {
        body.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Stmt) {
        match *statement {
            Stmt::Let { result, instruction: Instruction::Spill(ref registers) } => {
                let registers = self.get_all(registers);
                self.define(result, Definition::Registers(registers));
            }
            // Made where it is used, a constant is an operand in memory and needs no register.
            Stmt::Let {
                result,
                instruction: Instruction::Splat(Value { source: Source::Constant(bits), ty }),
            } if ty != Type::Scalar(Ty::Bool) => {
                self.define(result, Definition::Constant(result.ty, bits));
            }
            Stmt::Let { result, ref instruction } if self.holds_for_row(instruction) => {
                let made = self
                    .hoist(self.place.row_start, |this| this.instruction(instruction, result.ty));
                self.define(result, Definition::ForRow(made));
            }
            Stmt::Let { result, ref instruction } => {
                let made = self.instruction(instruction, result.ty);
                self.define(result, Definition::Fixed(made));
            }
            Stmt::ByLane { ref results, op, ref operands } => self.by_lane(results, op, operands),
            Stmt::LaneIndices { ref results } => {
                for (result, first) in results.iter().zip((0i32..).step_by(4)) {
                    let bytes = (first..first + 4).flat_map(i32::to_le_bytes).collect();
                    let constant = self.builder.func.dfg.constants.insert(bytes);
                    let made = self.ins().vconst(type_of(result.ty), constant);
                    self.define(*result, Definition::Fixed(made));
                }
            }
            Stmt::Gather { ref results, address } => self.gather(results, address),
            Stmt::Scatter { address, lanes, value } => self.scatter(address, lanes, value),
            Stmt::StoreLocal { address, ref registers } => self.store_local(address, registers),
            Stmt::ClearLocal { array } => self.clear_local(array),
            Stmt::Store { plane, slice, first_lane, value } => {
                self.store(plane, slice, first_lane, value)
            }
            Stmt::Assign { target, next } => {
                let next = self.get(next);
                self.assign(target, next);
            }
            Stmt::Trap { ref test } => self.choose(test, true, Self::trap, |_| vec![], &[]),
            Stmt::Wake { lanes } => {
                let (lanes, so_far) = (self.get(lanes), self.builder.use_var(self.changed));
                let done = self.builder.ins().isub(self.place.x, self.place.first);
                let lanes = self.ins().ishl(lanes, done);
                let changed = self.ins().bor(so_far, lanes);
                self.builder.def_var(self.changed, changed);
            }
            Stmt::If { ref test, block: Block { ref body, ref yields, ref results } } => {
                let then = |this: &mut Self| {
                    this.statements(body);
                    this.get_all(yields)
                };
                let zeros =
                    |this: &mut Self| results.iter().map(|it| this.constant(it.ty, 0)).collect();
                self.choose(test, test.is_rare, then, zeros, results);
            }
            Stmt::Branch { ref test, ref then, ref otherwise } => {
                let [then, otherwise] = [then, otherwise].map(|body| {
                    |this: &mut Self| {
                        this.statements(body);
                        vec![]
                    }
                });
                self.choose(test, true, then, otherwise, &[]);
            }
            Stmt::Loop { ref variables, ref block, ref again } => {
                self.while_any(variables, block, again)
            }
        }
    }

    fn instruction(&mut self, instruction: &Instruction, result: Type) -> ir::Value {
        let ty = result.lane();
        match *instruction {
            Instruction::Scalar { op, ref operands } => {
                let numbers = self.get_all(operands);
                self.on_numbers(op, operands[0].ty.lane(), ty, &numbers)
            }
            Instruction::RowCoordinate => self.coordinate(1, self.place.row, 0),
            Instruction::Element { table, index } => self.table_element(table, index),
            Instruction::Splat(Value { source: Source::Uniform(slot), .. })
                if result == Type::Vector(ty) =>
            {
                self.uniform(slot, result)
            }
            Instruction::Splat(value) | Instruction::ConvertAndSplat(value) => {
                let number = self.get(value);
                let mut number = self.convert(number, value.ty.lane(), ty);
                if let Type::Mask { .. } = result {
                    number = self.ins().ineg(number);
                }
                self.ins().splat(register_type(ty), number)
            }
            Instruction::Choose { condition, then, otherwise } => {
                let [condition, then, otherwise] =
                    [condition, then, otherwise].map(|it| self.get(it));
                self.ins().select(condition, then, otherwise)
            }
            Instruction::Copy(value) | Instruction::Reinterpret(value) => self.get(value),
            Instruction::Native(ref native) => self.native(native, ty),
            Instruction::Load { address, first_lane } => self.load(address, first_lane, ty),
            Instruction::LoadRepeated { address } => self.load_repeated(address, ty),
            Instruction::LaneBits(ref masks) => self.lane_bits(masks),
            Instruction::Spill(_) => unreachable!("it is no single value"),
            Instruction::LoadAhead { .. }
            | Instruction::Align { .. }
            | Instruction::MaskLogic { .. }
            | Instruction::MaskPart { .. }
            | Instruction::MaskJoin { .. } => unreachable!("only AVX-512 has it"),
        }
    }

    fn by_lane(&mut self, results: &[Value], op: Op, operands: &[Vec<Value>]) {
        let (from, to) = (operands[0][0].ty.lane(), results[0].ty.lane());
        let operands: Vec<_> = operands.iter().map(|registers| self.get_all(registers)).collect();
        let count = self.shape.per_register(from.width());
        self.fill(results, |this, lane| {
            let take =
                |all: &Vec<_>| this.ins().extractlane(all[lane / count], (lane % count) as u8);
            let numbers: Vec<_> = operands.iter().map(take).collect();
            this.on_numbers(op, from, to, &numbers)
        });
    }

    /// Defines the registers of a vector from the number in each of its lanes.
    pub fn fill(
        &mut self,
        results: &[Value],
        mut number: impl FnMut(&mut Self, usize) -> ir::Value,
    ) {
        let count = self.shape.per_register(results[0].ty.width());
        for (&result, first) in results.iter().zip((0..).step_by(count)) {
            let lowest = number(self, first);
            let mut register = match result.ty.width() {
                32.. => self.ins().scalar_to_vector(type_of(result.ty), lowest),
                _ => self.ins().splat(type_of(result.ty), lowest),
            };
            for lane in 1..count {
                let number = number(self, first + lane);
                register = self.ins().insertlane(register, number, lane as u8);
            }
            self.define(result, Definition::Fixed(register));
        }
    }

    fn lane_bits(&mut self, masks: &[Value]) -> ir::Value {
        let mut all = None;
        for (index, &mask) in masks.iter().enumerate() {
            let (register, first) =
                (self.get(mask), index * self.shape.per_register(mask.ty.width()));
            let bits = self.ins().vhigh_bits(I64, register);
            all = Some(all.map_or(bits, |lower| {
                let first = self.index(first as i64);
                let bits = self.ins().ishl(bits, first);
                self.ins().bor(lower, bits)
            }));
        }
        all.expect("a vector has a register")
    }

    fn trap(&mut self) -> Vec<ir::Value> {
        let (result, slot) = (self.result_with(TRAP), self.address_of(self.result));
        self.ins().store(MEMORY, result, slot, 0);
        let (one, log_span) = (self.index(1), self.index(self.shape.span.ilog2().into()));
        let vector = self.builder.ins().sshr(self.place.x, log_span);
        let (bit, masks) = (self.ins().ishl(one, vector), self.argument(I64, field!(traps)));
        let (mut line, rows_per_slice) = (self.place.line, self.rows_per_slice());
        for _ in 0..self.function.schedule.slices() {
            let mask = self.element(masks, line, Ty::U64);
            let flags = self.ins().load(I64, MEMORY, mask, 0);
            let flags = self.ins().bor(flags, bit);
            self.ins().store(MEMORY, flags, mask, 0);
            line = self.ins().iadd(line, rows_per_slice);
        }
        vec![]
    }

    /// Runs one of two bodies, each of which gives the values of `results`.
    fn choose(
        &mut self,
        test: &Test,
        is_rare: bool,
        then: impl FnOnce(&mut Self) -> Vec<ir::Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<ir::Value>,
        results: &[Value],
    ) {
        let [other, after] = [(); 2].map(|()| self.builder.create_block());
        let parameters = self.parameters(after, results.iter().copied());
        self.unless(test, other);
        let first = self.builder.current_block().expect("the test has left one open");
        let values = then(self);
        self.jump(after, &values);
        if is_rare {
            let blocks =
                std::iter::successors(Some(first), |&it| self.builder.func.layout.next_block(it));
            blocks.collect::<Vec<_>>().into_iter().for_each(|it| self.builder.set_cold_block(it));
        }
        self.enter(other);
        let values = otherwise(self);
        self.jump(after, &values);
        self.enter(after);
        self.define_all(results, &parameters);
    }

    fn while_any(&mut self, variables: &[LoopVariable], block: &Block, again: &Test) {
        let [head, overrun, after] = [(); 3].map(|()| self.builder.create_block());
        let part =
            |pick: fn(&LoopVariable) -> Value| variables.iter().map(pick).collect::<Vec<_>>();
        let parameters = self.parameters(head, part(|it| it.variable));
        let turns_left = self.builder.append_block_param(head, I64);
        let mut firsts = self.get_all(&part(|it| it.first));
        firsts.push(self.index(LOOP_TURNS.into()));
        self.jump(head, &firsts);
        self.builder.switch_to_block(head);
        self.define_all(&part(|it| it.variable), &parameters);
        self.statements(&block.body);
        let yields = self.get_all(&block.yields);
        self.unless(again, after);

        let (mut nexts, turns_left) =
            (self.get_all(&part(|it| it.next)), self.plus(turns_left, -1));
        nexts.push(turns_left);
        let nexts: Vec<_> = nexts.into_iter().map(BlockArg::Value).collect();
        self.ins().brif(turns_left, head, &nexts, overrun, &[]);
        self.builder.seal_block(head);
        self.enter(overrun);
        self.builder.set_cold_block(overrun);
        self.leave(OVERRUN);
        self.enter(after);
        self.define_all(&block.results, &yields);
    }

    /// Jumps to `otherwise` unless the test holds.
    fn unless(&mut self, test: &Test, otherwise: ir::Block) {
        let require = |this: &mut Self, condition: ir::Value, holds: bool| {
            let next = this.builder.create_block();
            let [yes, no] = if holds { [next, otherwise] } else { [otherwise, next] };
            this.ins().brif(condition, yes, &[], no, &[]);
            this.enter(next);
        };
        for &ScalarTest { condition, holds } in &test.scalars {
            let condition = self.get(condition);
            require(self, condition, holds);
        }
        if let Some(mask) = test.mask {
            let mask = self.get(mask);
            let any = self.ins().vany_true(mask);
            require(self, any, true);
        }
        if test.is_rare && !test.masks.is_empty() {
            let (lanes, real) = (self.lane_bits(&test.masks), self.real_lanes(self.place.x, 64));
            let (hits, zero) = (self.ins().band(lanes, real), self.index(0));
            let any = self.ins().icmp(IntCC::NotEqual, hits, zero);
            require(self, any, true);
        }
    }

    fn parameters(
        &mut self,
        block: ir::Block,
        values: impl IntoIterator<Item = Value>,
    ) -> Vec<ir::Value> {
        values
            .into_iter()
            .map(|it| self.builder.append_block_param(block, type_of(it.ty)))
            .collect()
    }

    fn jump(&mut self, block: ir::Block, values: &[ir::Value]) {
        let arguments: Vec<_> = values.iter().copied().map(BlockArg::Value).collect();
        self.ins().jump(block, &arguments);
    }
}
