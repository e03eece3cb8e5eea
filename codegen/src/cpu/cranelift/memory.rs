//! Addresses, loads and stores.

use carpet_lang::Ty;

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, StackSlot};

use super::translator::{MEMORY, RowPointer, Translator, field, register_type, scalar_type};
use crate::cpu::vector::{Address, BUFFER_LENGTH, Distance, Row, RowBuffer, Type, Value};
use crate::graph::PlaneId;
use crate::program::Table;

/// An element's address, and its type in memory.
struct Pointer {
    base: ir::Value,
    offset: i32,
    ty: Ty,
}

impl Pointer {
    /// The offset of a later element.
    fn at(&self, lane: usize) -> i32 {
        self.offset + (lane * self.ty.bytes()) as i32
    }
}

impl Translator<'_> {
    pub fn load(&mut self, address: Address, first_lane: usize, ty: Ty) -> ir::Value {
        let pointer = self.pointer(address, 0);
        self.ins().load(register_type(ty), MEMORY, pointer.base, pointer.at(first_lane))
    }

    pub fn load_repeated(&mut self, address: Address, ty: Ty) -> ir::Value {
        let (pointer, word) =
            (self.pointer(address, 0), self.word_for(ty).expect("the vector is short"));
        let vector = self.ins().load(scalar_type(word), MEMORY, pointer.base, pointer.offset);
        self.ins().splat(register_type(word), vector)
    }

    pub fn store(&mut self, plane: PlaneId, slice: i32, first_lane: usize, value: Value) {
        let (ty, mut register) = (value.ty.lane(), self.get(value));
        if let Some(word) = self.word_for(ty) {
            let words = self.cast(register, register_type(word));
            register = self.ins().extractlane(words, 0);
        }
        let pointer = self.in_row(RowPointer::Output(Row { plane, row: 0, slice }), 0, ty);
        self.ins().store(MEMORY, register, pointer.base, pointer.at(first_lane));
    }

    /// The integer that holds a whole vector of these lanes, if that is less than a register.
    fn word_for(&self, lane: Ty) -> Option<Ty> {
        let width = self.shape.lanes as u32 * lane.width();
        (width < 128).then(|| Ty::integer(width, false))
    }

    pub fn store_local(&mut self, address: Address, registers: &[Value]) {
        let pointer = self.pointer(address, 0);
        for (&register, offset) in registers.iter().zip((pointer.offset..).step_by(16)) {
            let register = self.get(register);
            self.ins().store(MEMORY, register, pointer.base, offset);
        }
    }

    pub fn clear_local(&mut self, array: usize) {
        let (slot, zeros) = (self.arrays[array], self.constant(Type::Vector(Ty::U64), 0));
        let start = self.address_of(slot);
        let end = self.plus(start, self.builder.func.sized_stack_slots[slot].size.into());
        self.count_up([start, end], 16, |this, address| {
            this.ins().store(MEMORY, zeros, address, 0);
        });
    }

    pub fn gather(&mut self, results: &[Value], address: Address) {
        self.fill(results, |this, lane| {
            let pointer = this.pointer(address, lane);
            let offset =
                pointer.at(if matches!(address, Address::Table { .. }) { 0 } else { lane });
            let element = this.ins().load(scalar_type(pointer.ty), MEMORY, pointer.base, offset);
            this.convert(element, pointer.ty, results[0].ty.lane())
        });
    }

    /// A lane that is not chosen stores back what was there.
    pub fn scatter(&mut self, address: Address, lanes: Value, value: Value) {
        let lanes = self.get(lanes);
        for lane in 0..self.shape.lanes {
            let (pointer, bit) = (self.pointer(address, lane), self.index(1 << lane));
            let old =
                self.ins().load(scalar_type(pointer.ty), MEMORY, pointer.base, pointer.at(lane));
            let (new, is_chosen) = (self.in_lane(value, lane), self.ins().band(lanes, bit));
            let kept = self.ins().select(is_chosen, new, old);
            self.ins().store(MEMORY, kept, pointer.base, pointer.at(lane));
        }
    }

    pub fn table_element(&mut self, table: Table, index: Value) -> ir::Value {
        let pointer = self.pointer(Address::Table { table, index }, 0);
        self.ins().load(scalar_type(table.ty), MEMORY, pointer.base, pointer.offset)
    }

    /// The grid coordinate of a row or a slice, `ahead` of the one with this index.
    pub fn coordinate(&mut self, axis: usize, index: ir::Value, ahead: i32) -> ir::Value {
        let all = self.argument(I64, field!(coordinates[axis]));
        let own = self.element(all, index, Ty::I32);
        self.ins().load(I32, MEMORY, own, 4 * ahead)
    }

    /// Computed indices are those of this lane. The result is still that for the vector's first.
    fn pointer(&mut self, address: Address, lane: usize) -> Pointer {
        match address {
            Address::Input { plane, offset: [x, row, slice] } => self.in_row(
                RowPointer::Input(Row { plane, row, slice }),
                x,
                self.shape.planes[plane.index()],
            ),
            Address::ComputedInput { first, count, element, offset } => {
                let element = self.clamped(element, lane, [0, count as i128 - 1]);
                let [x, row, slice] = offset
                    .map(|Distance { value, reach }| self.clamped(value, lane, [-reach, reach]));
                let [x, row, slice] =
                    [(x, self.place.x), (row, self.place.row), (slice, self.place.slice)]
                        .map(|(offset, own)| self.ins().iadd(own, offset));
                let (plane, ty) =
                    (self.plus(element, first.index() as i64), self.shape.planes[first.index()]);
                let start = self.row_address(field!(inputs), [plane, slice, row], ty);
                Pointer { base: self.element(start, x, ty), offset: 0, ty }
            }
            Address::Temporary { index, offset: [x, slice] } => {
                let RowBuffer { ty, first, .. } = self.function.buffers[index];
                self.in_row(RowPointer::Temporary { index, slice }, x - first, ty)
            }
            Address::XCoordinates | Address::ColumnKeys => {
                let is_keys = matches!(address, Address::ColumnKeys);
                let all = self
                    .argument(I64, if is_keys { field!(column_keys) } else { field!(coordinates) });
                Pointer { base: self.element(all, self.place.x, Ty::I32), offset: 0, ty: Ty::I32 }
            }
            Address::Local { array, index } => {
                let (ty, last) =
                    (self.function.arrays[array].ty, self.function.arrays[array].length - 1);
                let (index, last) = (self.as_index(index, lane), self.index(last as i64));
                let (index, log_lanes) =
                    (self.ins().umin(index, last), self.index(self.shape.lanes.ilog2().into()));
                let (first, start) =
                    (self.ins().ishl(index, log_lanes), self.address_of(self.arrays[array]));
                Pointer { base: self.element(start, first, ty), offset: 0, ty }
            }
            Address::Table { table, index } => {
                let (index, last) =
                    (self.as_index(index, lane), self.index(table.length as i64 - 1));
                let (index, tables) =
                    (self.ins().band(index, last), self.argument(I64, field!(tables)));
                Pointer {
                    base: self.element(tables, index, table.ty),
                    offset: table.offset as i32,
                    ty: table.ty,
                }
            }
        }
    }

    /// The element `x` lanes after the vector's first.
    fn in_row(&mut self, row: RowPointer, x: i32, ty: Ty) -> Pointer {
        let known = self.place.pointers.get(&row).copied();
        let start = known
            .unwrap_or_else(|| self.hoist(self.place.row_start, |this| this.row_pointer(row, ty)));
        self.place.pointers.insert(row, start);
        Pointer { base: self.element(start, self.place.x, ty), offset: x * ty.bytes() as i32, ty }
    }

    fn row_pointer(&mut self, wanted: RowPointer, ty: Ty) -> ir::Value {
        let (side, Row { plane, row, slice }) = match wanted {
            RowPointer::Input(row) => (field!(inputs), row),
            RowPointer::Output(row) => (field!(outputs), row),
            RowPointer::Temporary { index, slice } => {
                let [last, length] = [self.function.buffers[index].rows - 1, BUFFER_LENGTH]
                    .map(|it| self.index(it as i64));
                let (slice, strip) = (self.plus(self.place.slice, slice.into()), self.place.strip);
                let row = self.ins().band(slice, last);
                let first = self.ins().imul(row, length);
                let (first, start) =
                    (self.ins().isub(first, strip), self.address_of(self.buffers[index]));
                return self.element(start, first, ty);
            }
        };
        let (plane, slice) =
            (self.index(plane.index() as i64), self.plus(self.place.slice, slice.into()));
        let slice = self.place.earliest.map_or(slice, |earliest| self.ins().smax(slice, earliest));
        let row = self.plus(self.place.row, row.into());
        self.row_address(side, [plane, slice, row], ty)
    }

    /// That of lane 0, among the planes at the offset `side` of the argument.
    fn row_address(
        &mut self,
        side: usize,
        [plane, slice, row]: [ir::Value; 3],
        ty: Ty,
    ) -> ir::Value {
        let mut address = self.argument(I64, side);
        for index in [plane, slice] {
            let entry = self.element(address, index, Ty::U64);
            address = self.ins().load(I64, MEMORY, entry, 0);
        }
        if self.shape.model.dimension < 3 {
            return address;
        }
        let pitch = self.argument(I64, field!(pitch));
        let first = self.ins().imul(row, pitch);
        self.element(address, first, ty)
    }

    /// In the form that Cranelift folds into the address of a load.
    pub fn element(&mut self, start: ir::Value, mut index: ir::Value, ty: Ty) -> ir::Value {
        if ty.bytes() > 1 {
            let log_bytes = self.index(ty.bytes().ilog2().into());
            index = self.ins().ishl(index, log_bytes);
        }
        self.ins().iadd(start, index)
    }

    pub fn address_of(&mut self, slot: StackSlot) -> ir::Value {
        self.ins().stack_addr(I64, slot, 0)
    }

    fn as_index(&mut self, value: Value, lane: usize) -> ir::Value {
        let number = self.in_lane(value, lane);
        self.convert(number, value.ty.lane(), Ty::I64)
    }

    fn clamped(&mut self, value: Value, lane: usize, range: [i128; 2]) -> ir::Value {
        let [least, most] = range.map(|it| self.index(it as i64));
        if range[0] == range[1] {
            return least;
        }
        let index = self.as_index(value, lane);
        let index = self.ins().smin(index, most);
        self.ins().smax(index, least)
    }
}
