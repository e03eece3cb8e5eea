//! Loads and stores: planes, tables and local arrays.

use std::collections::BTreeMap;

use carpet_lang::ir::VariableId;
use carpet_lang::{Op, Ty};

use super::{Registers, Selector, viewed_as};
use crate::cpu::vector::{
    Address, Distance, Instruction, Native, PerSlice, Row, Source, Stmt, Type, Value, Window,
};
use crate::graph::{Id, Kind, Level, Node, Operands, Position, Store};
use crate::program::Table;
use crate::target::Vectors;

impl Selector<'_> {
    /// Makes a node with no operands, where it is first used.
    pub(super) fn leaf(&mut self, node: &Node) -> Registers {
        match node.kind {
            Kind::Load { plane, offset: offset @ [_, _, slice] } => {
                self.fetch_per_slice(PerSlice::Input { plane, slice });
                self.load(
                    Address::Input { plane, offset },
                    self.shape.planes[plane.index()],
                    node.ty,
                )
            }
            Kind::Temporary { index, offset } => {
                self.load(Address::Temporary { index, offset }, node.ty, node.ty)
            }
            Kind::Position(Position::X) => self.load(Address::XCoordinates, Ty::I32, Ty::I32),
            Kind::Position(Position::ColumnKey) => self.load(Address::ColumnKeys, Ty::U32, Ty::U32),
            Kind::Position(Position::Lane) => {
                let indices = self.fresh_registers(Type::Vector(Ty::I32));
                self.push(Stmt::LaneIndices { results: indices.clone() });
                let first =
                    self.splat(Type::Vector(Ty::I32), Value::scalar(Source::FirstLane, Ty::I32));
                self.arithmetic(Op::Add, vec![indices, first])
            }
            Kind::Position(Position::Valid(end)) => {
                vec![Value::scalar(Source::Valid(end), Ty::I32)]
            }
            Kind::Position(Position::Row) => {
                vec![self.emit(Type::Scalar(Ty::I32), Instruction::RowCoordinate)]
            }
            Kind::Position(Position::Slice(slice)) => {
                self.fetch_per_slice(PerSlice::Coordinate { slice });
                vec![Value::scalar(Source::SliceCoordinate(slice), Ty::I32)]
            }
            kind => unreachable!("{kind:?} is used before it is made"),
        }
    }

    /// A load that straddles two cache lines is slow, and with AVX-512 every neighbour along x
    /// does. So in a row that is read on both sides, the loads to the right are cut from two
    /// aligned registers, the second of which is the first of the next vector.
    pub(super) fn slide_windows(&mut self) {
        let mut rows: BTreeMap<Row, Vec<RowLoad>> = BTreeMap::new();
        for id in self.rule.live() {
            let node = &self.graph[id];
            if let Kind::Load { plane, offset: [x, row, slice] } = node.kind
                && self.shape.vectors == Vectors::Avx512
                && node.ty.width() >= 32
                && node.ty.width() == self.shape.planes[plane.index()].width()
            {
                rows.entry(Row { plane, row, slice }).or_default().push(RowLoad { id, x });
            }
        }
        for (row, loads) in rows {
            self.fetch_per_slice(PerSlice::Input { plane: row.plane, slice: row.slice });
            let ty = Type::Vector(self.shape.planes[row.plane.index()]);
            let lanes = self.shape.per_register(ty.width()) as i32;
            let reads_left = loads.iter().any(|load| load.x < 0);
            if !reads_left || !loads.iter().any(|load| (1..lanes).contains(&load.x)) {
                continue;
            }
            let window = self.fresh(ty);
            self.function.windows.push(Window { register: window, row });
            let mut registers = vec![self.emit(ty, Instruction::Copy(window))];
            for ahead in 1..=self.count(ty) as i32 {
                registers
                    .push(self.emit(ty, Instruction::LoadAhead { row, first_lane: ahead * lanes }));
            }
            self.push(Stmt::Assign { target: window, next: registers[registers.len() - 1] });
            for load in loads.into_iter().filter(|load| (0..lanes).contains(&load.x)) {
                let cut = registers.windows(2).map(|pair| {
                    self.emit(ty, Instruction::Align { low: pair[0], high: pair[1], lanes: load.x })
                });
                let cut = cut.collect();
                self.remember(load.id, viewed_as(cut, Type::Vector(self.graph[load.id].ty)));
            }
        }
    }

    fn fetch_per_slice(&mut self, wanted: PerSlice) {
        if !self.function.per_slice.contains(&wanted) {
            self.function.per_slice.push(wanted);
        }
    }

    /// A vector of `stored` elements from the address on, as lanes of `ty`.
    fn load(&mut self, address: Address, stored: Ty, ty: Ty) -> Registers {
        let (lanes, per_register) = (self.shape.lanes, self.shape.per_register(stored.width()));
        let loads = (0..lanes).step_by(per_register).map(|first_lane| {
            let instruction = if per_register > lanes {
                // The copies only fill the register: they are dropped once it has been widened.
                Instruction::LoadRepeated { address }
            } else {
                Instruction::Load { address, first_lane }
            };
            self.emit(Type::Vector(stored), instruction)
        });
        let loaded = loads.collect();
        let mut registers = self.convert(Op::Convert, loaded, ty);
        registers.truncate(self.count(Type::Vector(ty)));
        registers
    }

    /// The value of a store in the plane's type.
    pub(super) fn storable(&mut self, store: &Store) -> Registers {
        let stored = self.shape.planes[store.plane.index()];
        if self.graph[store.value].level < Level::Lanes {
            let (ty, value) = (Type::Vector(stored), self.scalar(store.value));
            return vec![self.emit(ty, Instruction::ConvertAndSplat(value)); self.count(ty)];
        }
        let value = self.vector(store.value);
        self.convert(Op::Convert, value, stored)
    }

    pub(super) fn store(&mut self, &Store { plane, slice, .. }: &Store, registers: Registers) {
        self.fetch_per_slice(PerSlice::Output { plane, slice });
        let per_register = self.shape.per_register(self.shape.planes[plane.index()].width());
        let first_lanes = (0..self.shape.lanes).step_by(per_register);
        for (value, first_lane) in registers.into_iter().zip(first_lanes) {
            self.push(Stmt::Store { plane, slice, first_lane, value });
        }
    }

    /// Makes a node that reads or writes at a computed place. Gives its result if it has one.
    pub(super) fn access(&mut self, node: &Node) -> Option<Registers> {
        match (node.kind, node.named()) {
            (Kind::Lookup(variable), Operands::Lookup { index }) => {
                Some(self.lookup(variable, index, node))
            }
            (Kind::Gather { first, count }, Operands::Gather { element, offset }) => {
                let is_uniform = node.operands.iter().all(|&id| self.is_uniform(id));
                let element = self.per_lane(element);
                let offset = offset.map(|id| Distance {
                    value: self.per_lane(id),
                    reach: self.graph[id].range.magnitude(),
                });
                let address = Address::ComputedInput { first, count, element, offset };
                Some(if is_uniform {
                    self.load(address, self.shape.planes[first.index()], node.ty)
                } else {
                    self.gather(address, node.ty)
                })
            }
            (_, Operands::LocalLoad { array, index, .. }) => {
                let address = Address::Local { array, index: self.per_lane(index) };
                Some(if self.is_uniform(index) {
                    self.load(address, node.ty, node.ty)
                } else {
                    self.gather(address, node.ty)
                })
            }
            (_, Operands::LocalStore { array, mask, index, value, .. }) => {
                self.store_local(array, mask, index, value);
                None
            }
            (_, Operands::LocalClear { array, .. }) => {
                self.push(Stmt::ClearLocal { array });
                None
            }
            (kind, _) => unreachable!("{kind:?} is no access"),
        }
    }

    fn store_local(&mut self, array: usize, mask: Id, index: Id, value: Id) {
        let ty = self.rule.arrays[array].ty;
        let address = Address::Local { array, index: self.per_lane(index) };
        if self.is_uniform(index) {
            let (mask, value) = (self.mask(mask, ty.width()), self.vector(value));
            let before = self.load(address, ty, ty);
            let registers = self.select(mask, value, before);
            self.push(Stmt::StoreLocal { address, registers });
        } else {
            let (lanes, value) = (self.lane_bits(mask), self.per_lane(value));
            self.push(Stmt::Scatter { address, lanes, value });
        }
    }

    fn lookup(&mut self, variable: VariableId, index: Id, node: &Node) -> Registers {
        let table = Table::find_or_add(self.tables, self.shape.model, variable, node.ty);
        if node.level < Level::Lanes {
            let index = self.scalar(index);
            return vec![self.emit(Type::Scalar(node.ty), Instruction::Element { table, index })];
        }
        let lookups = self.vector(index).into_iter().map(|index| Native::Lookup { table, index });
        self.native(Type::Vector(node.ty), lookups).unwrap_or_else(|| {
            let index = self.per_lane(index);
            self.gather(Address::Table { table, index }, node.ty)
        })
    }

    fn gather(&mut self, address: Address, ty: Ty) -> Registers {
        let results = self.fresh_registers(Type::Vector(ty));
        self.push(Stmt::Gather { results: results.clone(), address });
        results
    }

    /// The node in a form that can be read lane by lane: a scalar or an array.
    fn per_lane(&mut self, id: Id) -> Value {
        if self.is_uniform(id) {
            return self.scalar(id);
        }
        let registers = self.vector(id);
        self.emit(Type::Array(self.graph[id].ty), Instruction::Spill(registers))
    }

    /// Whether the node is the same in all lanes.
    fn is_uniform(&self, id: Id) -> bool {
        self.graph[id].level < Level::Lanes
    }
}

/// A load from some row, `x` lanes along it.
struct RowLoad {
    id: Id,
    x: i32,
}
