//! The loops over a kernel's box. They visit vectors in the order that `print` does.

use carpet_lang::{Op, Ty};
use cranelift_codegen::ir::condcodes::IntCC::{
    Equal, NotEqual, SignedGreaterThanOrEqual, SignedLessThan,
};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, InstBuilder};

use super::translator::{Definition, MEMORY, Translator, field, type_of};
use crate::cpu::shape::Schedule;
use crate::cpu::vector::{Accumulator, Round, STRIP, Stmt};

impl Translator<'_> {
    pub fn kernel(&mut self) {
        let (nothing, result) = (self.ins().iconst(I32, 0), self.address_of(self.result));
        self.ins().store(MEMORY, nothing, result, 0);
        self.start_extremes();
        self.place.end = self.valid(1);
        if self.function.rounds.is_empty() {
            self.slices();
        } else {
            self.strips();
        }
        self.finish_extremes();
        self.leave(0);
    }

    /// Returns the result so far, with these bits added.
    pub fn leave(&mut self, bits: u32) {
        let result = self.result_with(bits);
        self.ins().return_(&[result]);
    }

    pub fn result_with(&mut self, bits: u32) -> ir::Value {
        let (bits, result) =
            (self.ins().iconst(I32, i64::from(bits)), self.address_of(self.result));
        let so_far = self.ins().load(I32, MEMORY, result, 0);
        self.ins().bor(so_far, bits)
    }

    fn slices(&mut self) {
        let slices = [0, 1].map(|end| self.argument(I64, field!(slices[end])));
        self.for_range(slices, self.function.schedule.slices(), |this, slice| {
            (this.place.slice, this.place.line) = (slice, slice);
            if this.shape.model.dimension < 3 {
                return this.row();
            }
            let rows = [0, 1].map(|end| this.argument(I64, field!(rows[end])));
            this.for_range(rows, 1, |this, row| {
                let rows_per_slice = this.rows_per_slice();
                let first_line = this.ins().imul(slice, rows_per_slice);
                (this.place.row, this.place.line) = (row, this.ins().iadd(first_line, row));
                this.row();
            });
        });
    }

    pub fn rows_per_slice(&mut self) -> ir::Value {
        match self.shape.model.dimension {
            3 => self.argument(I64, field!(rows_per_slice)),
            _ => self.index(1),
        }
    }

    /// The loops of a 2-D kernel that has temporaries.
    fn strips(&mut self) {
        let (function, row_end, start) = (self.function, self.place.end, self.first_vector());
        self.for_range([start, row_end], STRIP, |this, strip| {
            let end = this.plus(strip, STRIP as i64);
            let end = this.ins().smin(row_end, end);
            let [first, last] = [0, 1].map(|end| this.argument(I64, field!(slices[end])));
            let lead = function.rounds.iter().map(|round| round.lead).max().unwrap_or(0);
            let start = this.plus(first, -i64::from(lead));
            this.for_range([start, last], 1, |this, slice| {
                (this.place.slice, this.place.line, this.place.strip) = (slice, slice, strip);
                for Round { beyond, lead, body, .. } in &function.rounds {
                    let start = this.plus(first, -i64::from(*lead));
                    let is_due = this.ins().icmp(SignedGreaterThanOrEqual, slice, start);
                    this.when(is_due, |this| {
                        this.place.earliest = Some(this.plus(first, -(function.reach_back as i64)));
                        this.place.end = this.plus(end, beyond[1].into());
                        let start = this.plus(strip, beyond[0].into());
                        this.vectors_to_end(start, body);
                    });
                }
                let is_due = this.ins().icmp(SignedGreaterThanOrEqual, slice, first);
                this.when(is_due, |this| {
                    (this.place.earliest, this.place.end) = (None, end);
                    this.vectors_to_end(strip, &function.body);
                    let is_last = this.ins().icmp(Equal, end, row_end);
                    this.when(is_last, |this| this.statements(&function.after_row));
                });
            });
        });
    }

    fn row(&mut self) {
        if self.function.schedule == Schedule::Single {
            return self.chosen_vectors();
        }
        let start = self.first_vector();
        self.vectors_to_end(start, &self.function.body);
        self.statements(&self.function.after_row);
    }

    fn vectors_to_end(&mut self, start: ir::Value, body: &[Stmt]) {
        self.start_row();
        self.count_up([start, self.place.end], self.shape.lanes, |this, x| {
            this.place.x = x;
            this.statements(body);
        });
    }

    fn chosen_vectors(&mut self) {
        let (span, edge, line) = (self.shape.span as i64, self.shape.edge as i64, self.place.line);
        let masks = self.argument(I64, field!(todo));
        let todo = self.element(masks, line, Ty::U64);
        let todo = self.ins().load(I64, MEMORY, todo, 0);
        let vectors = [0, 1].map(|end| self.argument(I64, field!(vectors[end])));
        let (within, zero) = (self.bits_between(vectors), self.index(0));
        let todo = self.ins().band(todo, within);
        let [remaining, woken] = [todo, zero].map(|first| {
            let variable = self.builder.declare_var(I64);
            self.builder.def_var(variable, first);
            variable
        });
        self.when(todo, |this| {
            this.start_row();
            this.repeat(|this| {
                let todo = this.builder.use_var(remaining);
                let (bit, base) = (this.ins().ctz(todo), this.argument(I64, field!(first_vector)));
                let (vector, length) = (this.ins().iadd(base, bit), this.index(span));
                let first = this.ins().imul(vector, length);
                this.vectors_of_one_bit(first);

                let less = this.plus(todo, -1);
                let rest = this.ins().band(todo, less);
                if this.function.tracks {
                    let real = this.real_lanes(first, span);
                    let changed = this.builder.use_var(this.changed);
                    let changed = this.ins().band(changed, real);
                    let (own, one) = (this.ins().bxor(todo, rest), this.index(1));
                    let (left, right) = (this.ins().ushr(own, one), this.ins().ishl(own, one));
                    // A change near either end wakes the vector on that side too.
                    let low = ((1u128 << edge) - 1) as i64;
                    let high = low.checked_shl((span - edge) as u32).unwrap_or(0);
                    let mut all = this.builder.use_var(woken);
                    for (lanes, vector) in [(low, left), (!0, own), (high, right)] {
                        let lanes = this.index(lanes);
                        let hits = this.ins().band(changed, lanes);
                        let more = this.ins().bor(all, vector);
                        all = this.ins().select(hits, more, all);
                    }
                    this.builder.def_var(woken, all);
                }
                this.builder.def_var(remaining, rest);
                this.ins().icmp(NotEqual, rest, zero)
            });
        });
        if self.function.tracks {
            let (masks, woken) = (self.argument(I64, field!(woken)), self.builder.use_var(woken));
            let mask = self.element(masks, line, Ty::U64);
            self.ins().store(MEMORY, woken, mask, 0);
        }
    }

    fn vectors_of_one_bit(&mut self, first: ir::Value) {
        let (zero, body) = (self.index(0), &self.function.body);
        self.builder.def_var(self.changed, zero);
        (self.place.first, self.place.x) = (first, first);
        if self.shape.span == self.shape.lanes {
            return self.statements(body);
        }
        let end = self.plus(first, self.shape.span as i64);
        let end = self.builder.ins().smin(end, self.place.end);
        self.count_up([first, end], self.shape.lanes, |this, x| {
            this.place.x = x;
            this.statements(body);
        });
    }

    /// A bit for each of up to `most` lanes from `first` on that lies before the row's end.
    pub fn real_lanes(&mut self, first: ir::Value, most: i64) -> ir::Value {
        let (count, most) = (self.builder.ins().isub(self.place.end, first), self.index(most));
        let bounds = [self.index(0), self.ins().smin(count, most)];
        self.bits_between(bounds)
    }

    fn bits_between(&mut self, [first, end]: [ir::Value; 2]) -> ir::Value {
        // A shift's count is taken modulo 64.
        let (ones, spare) = (self.index(!0), self.ins().isub(first, end));
        let low = self.ins().ushr(ones, spare);
        self.ins().ishl(low, first)
    }

    fn start_extremes(&mut self) {
        for &Accumulator { slot, so_far, before, at_ends, .. } in &self.function.accumulators {
            let sign = if self.function.extremes[slot].is_greatest { -1.0 } else { 1.0 };
            let nothing = self.constant(so_far.ty, so_far.ty.lane().of_f64(sign * f64::INFINITY));
            for register in [so_far, before, at_ends] {
                let variable = self.builder.declare_var(type_of(register.ty));
                self.define(register, Definition::Mutable(variable));
                self.assign(register, nothing);
            }
        }
    }

    fn finish_extremes(&mut self) {
        for &Accumulator { slot, part, so_far, at_ends, .. } in &self.function.accumulators {
            let (ty, lanes) = (so_far.ty.lane(), self.shape.per_register(so_far.ty.width()));
            let join = if self.function.extremes[slot].is_greatest { Op::Max } else { Op::Min };
            let (end, within) = (self.valid(1), self.index(self.shape.lanes as i64 - 1));
            let last = self.plus(end, -1);
            let last = self.ins().band(last, within);
            let (all, offset) = (self.argument(I64, field!(extremes)), 8 * slot as i32);
            let mut found =
                (part > 0).then(|| self.ins().load(ir::types::F64, MEMORY, all, offset));
            let registers = [so_far, at_ends].map(|it| self.get(it));
            for lane in 0..lanes {
                let [whole, partial] = registers.map(|it| self.ins().extractlane(it, lane as u8));
                let index = self.index((part * lanes + lane) as i64);
                let is_beyond = self.ins().icmp(SignedLessThan, last, index);
                let partial = self.ins().select(is_beyond, whole, partial);
                let own = self.on_numbers(join, ty, ty, &[partial, whole]);
                let own = self.convert(own, ty, Ty::F64);
                found = Some(
                    found.map_or(own, |it| self.on_numbers(join, Ty::F64, Ty::F64, &[it, own])),
                );
            }
            self.ins().store(MEMORY, found.expect("a register has lanes"), all, offset);
        }
    }

    fn valid(&mut self, end: usize) -> ir::Value {
        let lane = self.argument(I32, field!(valid) + end * size_of::<i32>());
        self.ins().sextend(I64, lane)
    }

    /// The first lane of the vector that has the first real cell.
    fn first_vector(&mut self) -> ir::Value {
        let (first, whole) = (self.valid(0), self.index(-(self.shape.lanes as i64)));
        self.ins().band(first, whole)
    }

    fn start_row(&mut self) {
        let next = self.builder.create_block();
        self.place.row_start = self.ins().jump(next, &[]);
        self.place.pointers.clear();
        self.enter(next);
    }

    /// Runs `body` unless the condition is zero.
    fn when(&mut self, condition: ir::Value, body: impl FnOnce(&mut Self)) {
        let [then, after] = [(); 2].map(|()| self.builder.create_block());
        self.ins().brif(condition, then, &[], after, &[]);
        self.enter(then);
        body(self);
        self.ins().jump(after, &[]);
        self.enter(after);
    }

    /// Runs `body` until it gives false.
    fn repeat(&mut self, body: impl FnOnce(&mut Self) -> ir::Value) {
        let [head, after] = [(); 2].map(|()| self.builder.create_block());
        self.ins().jump(head, &[]);
        self.builder.switch_to_block(head);
        let again = body(self);
        self.ins().brif(again, head, &[], after, &[]);
        self.builder.seal_block(head);
        self.enter(after);
    }

    /// As [`Self::for_range`], but at least once.
    pub fn count_up(
        &mut self,
        [first, end]: [ir::Value; 2],
        step: usize,
        body: impl FnOnce(&mut Self, ir::Value),
    ) {
        let counter = self.builder.declare_var(I64);
        self.builder.def_var(counter, first);
        self.repeat(|this| {
            let now = this.builder.use_var(counter);
            body(this, now);
            let next = this.plus(now, step as i64);
            this.builder.def_var(counter, next);
            this.ins().icmp(SignedLessThan, next, end)
        });
    }

    fn for_range(
        &mut self,
        range: [ir::Value; 2],
        step: usize,
        body: impl FnOnce(&mut Self, ir::Value),
    ) {
        let has_any = self.ins().icmp(SignedLessThan, range[0], range[1]);
        self.when(has_any, |this| this.count_up(range, step, body));
    }
}
