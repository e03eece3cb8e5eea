//! Expressions: variables, arrays and neighbours as nodes.

use carpet_lang::ir::{
    Boundary, Expr, ExprKind, Input, Neighbour, Offset, Place, Storage, VariableId,
};
use carpet_lang::{FieldId, Fields, Op, Ty};

use super::{Lowering, Slot, State};
use crate::graph::{Id, Kind, Level, PlaneId, Position, Range};

/// Up to this many candidates, a computed index picks among values by selects.
const MOST_SELECTS: usize = 16;
/// A longer local array lives in memory however it is indexed.
const MOST_IN_REGISTERS: usize = 256;

impl Lowering<'_> {
    pub(super) fn value(&mut self, expr: &Expr, state: &State) -> Id {
        let operands: Vec<_> = match &expr.kind {
            ExprKind::Apply(_, operands) => {
                operands.iter().map(|each| self.value(each, state)).collect()
            }
            ExprKind::Read(Place { index: inner, .. }) | ExprKind::Cell { element: inner, .. } => {
                vec![self.value(inner, state)]
            }
            _ => vec![],
        };
        self.graph.span = expr.span;
        match &expr.kind {
            ExprKind::Constant(bits) => self.graph.constant(expr.ty, *bits),
            ExprKind::Apply(op, _) => self.graph.op(*op, expr.ty, &operands),
            ExprKind::Read(place) => self.read(place.variable, operands[0], state),
            ExprKind::Loaded(substate) => self.graph.truth(self.given.world.loaded[*substate]),
            ExprKind::Input(Input::Coordinate(axis)) => self.coordinate(*axis),
            ExprKind::Input(Input::ColumnKey) => {
                self.graph.add(Kind::Position(Position::ColumnKey), Ty::U32, &[])
            }
            ExprKind::Input(input) => self.graph.add(Kind::Input(*input), expr.ty, &[]),
            ExprKind::Cell { neighbour, substate, .. } => {
                let fields = self.given.model.substates[*substate].fields;
                let element = operands[0];
                self.at_neighbour(neighbour, state, |this, offset| {
                    let value = this.field(fields, element, offset);
                    if !this.given.world.mirrors_outside() {
                        return value;
                    }
                    let here = [this.graph.number(Ty::I32, 0); 3];
                    let (own, outside) =
                        (this.field(fields, element, here), this.outside_at(offset));
                    this.graph.select(outside, own, value)
                })
            }
            ExprKind::InDomain(neighbour) => self.at_neighbour(neighbour, state, Self::in_domain),
        }
    }

    fn coordinate(&mut self, axis: usize) -> Id {
        let position = match self.given.model.tile_axes().iter().position(|&each| each == axis) {
            _ if axis >= self.given.model.dimension => return self.graph.number(Ty::I32, 1),
            Some(0) => Position::X,
            Some(1) => Position::Row,
            _ => Position::Slice(0),
        };
        self.graph.add(Kind::Position(position), Ty::I32, &[])
    }

    /// What `at` gives for the neighbour's offset along x, y and z.
    fn at_neighbour(
        &mut self,
        neighbour: &Neighbour,
        state: &State,
        at: impl Fn(&mut Self, [Id; 3]) -> Id,
    ) -> Id {
        let known = |this: &mut Self, offset: Offset| {
            let offset = offset.map(|distance| this.graph.number(Ty::I32, distance.into()));
            at(this, offset)
        };
        let (list, index) = match neighbour {
            Neighbour::At(offset) => return known(self, *offset),
            Neighbour::Listed { neighbourhood, index } => {
                (&self.given.model.neighbourhoods[*neighbourhood], self.value(index, state))
            }
        };
        if self.picks_by_selects(index, list.offsets.len()) {
            return self.pick(index, list.offsets.len(), |this, at| known(this, list.offsets[at]));
        }
        let offset = list.tables.map(|table| self.read(table, index, state));
        at(self, offset)
    }

    fn picks_by_selects(&self, index: Id, count: usize) -> bool {
        match self.graph[index].level {
            Level::Constant => true,
            Level::Lanes => count <= 2 * MOST_SELECTS,
            _ => count <= 2,
        }
    }

    fn field(&mut self, fields: Fields, element: Id, offset: [Id; 3]) -> Id {
        let Fields { first, count } = fields;
        if let [Some(x), Some(y), Some(z)] = offset.map(|distance| self.graph.bits(distance))
            && self.picks_by_selects(element, count)
        {
            return self.pick(element, count, |this, at| {
                this.load(fields.element(at), [x, y, z].map(|d| d as i32))
            });
        }
        let [x, row, slice] = self.given.model.tile_axes().map(|axis| offset[axis]);
        let range =
            self.given.ranges[fields.indices()].iter().fold(Range::ZERO, |all, &r| all.join(r));
        let (kind, ty) =
            (Kind::Gather { first: PlaneId::of(first), count }, self.given.model.field_type(first));
        self.graph.add_within(kind, ty, &[element, x, row, slice], range)
    }

    pub(super) fn load(&mut self, field: FieldId, offset: Offset) -> Id {
        let model = self.given.model;
        let kind = Kind::Load {
            plane: PlaneId::of(field),
            offset: model.tile_axes().map(|axis| offset[axis]),
        };
        self.graph.add_within(kind, model.field_type(field), &[], self.given.ranges[field])
    }

    pub(super) fn is_outside(&mut self, offset: Offset) -> Id {
        let offset = offset.map(|distance| self.graph.number(Ty::I32, distance.into()));
        self.outside_at(offset)
    }

    fn outside_at(&mut self, offset: [Id; 3]) -> Id {
        if !self.given.world.masked {
            return self.graph.truth(false);
        }
        let only = self.graph.number(Ty::I32, 0);
        let flag = self.field(Fields::one(self.given.model.mask_field()), only, offset);
        self.graph.convert(flag, Ty::Bool)
    }

    fn in_domain(&mut self, offset: [Id; 3]) -> Id {
        let outside = self.outside_at(offset);
        let mut conditions = vec![self.graph.not(outside)];
        for (axis, distance) in offset.into_iter().enumerate().take(self.given.model.dimension) {
            if self.given.world.boundary[axis] != Boundary::Torus {
                let (here, range) = (self.coordinate(axis), self.graph[distance].range);
                let there = self.graph.binary(Op::Add, here, distance);
                let one = self.graph.number(Ty::I32, 1);
                let size = self.graph.add(Kind::Input(Input::Size(axis)), Ty::I32, &[]);
                if range.low < 0 {
                    conditions.push(self.graph.binary(Op::Le, one, there));
                }
                if range.high > 0 {
                    conditions.push(self.graph.binary(Op::Le, there, size));
                }
            }
        }
        self.graph.all(&conditions)
    }

    /// The indices below `count` that `index` can be. One out of range is a fault, so any will do.
    fn candidates(&self, index: Id, count: usize) -> std::ops::RangeInclusive<usize> {
        let Range { low, high } = self.graph[index].range;
        let [low, high] = [low, high].map(|end| end.clamp(0, count as i128 - 1) as usize);
        low..=high
    }

    fn pick(
        &mut self,
        index: Id,
        count: usize,
        mut element: impl FnMut(&mut Self, usize) -> Id,
    ) -> Id {
        let candidates = self.candidates(index, count);
        let mut value = element(self, *candidates.start());
        for at in candidates.skip(1) {
            let (is_it, candidate) =
                (self.graph.with(Op::Eq, index, at as i128), element(self, at));
            value = self.graph.select(is_it, candidate, value);
        }
        value
    }

    pub(super) fn set_one_of(
        &mut self,
        slots: impl ExactSizeIterator<Item = Slot>,
        index: Id,
        value: Id,
        state: &mut State,
    ) {
        let candidates = self.candidates(index, slots.len());
        for (at, slot) in slots.enumerate().filter(|(at, _)| candidates.contains(at)) {
            let (is_it, before) =
                (self.graph.with(Op::Eq, index, at as i128), self.get(slot, state));
            state.values.insert(slot, self.graph.select(is_it, value, before));
        }
    }

    pub(super) fn get(&mut self, slot: Slot, state: &State) -> Id {
        match (state.values.get(&slot), slot) {
            (Some(&value), _) => value,
            (None, Slot::Field(field)) => self.load(field, [0; 3]),
            (None, Slot::Element(variable, at)) => {
                let variable = &self.given.model.variables[variable];
                self.graph.constant(variable.ty, variable.initial.get(at).copied().unwrap_or(0))
            }
        }
    }

    fn read(&mut self, id: VariableId, index: Id, state: &State) -> Id {
        let variable = &self.given.model.variables[id];
        let (ty, first) = (variable.ty, *self.candidates(index, variable.length).start());
        let value = match (variable.storage, self.graph[index].level) {
            (Storage::Local | Storage::Scratch, _) => match self.array(id, index) {
                Some(array) => {
                    let mask = self.graph.all(&state.path);
                    self.effect(Kind::LocalLoad(array), ty.promoted(), &[mask, index])
                }
                // This attempt will be thrown away.
                None if self.spilled.contains(&id) => {
                    self.graph.add(Kind::Shared(variable.slot), ty, &[])
                }
                None => self.pick(index, variable.length, |this, at| {
                    this.get(Slot::Element(id, at), state)
                }),
            },
            (Storage::Constant, Level::Constant) => {
                self.graph.constant(ty, variable.initial[first])
            }
            (_, Level::Constant) => self.graph.add(Kind::Shared(variable.slot + first), ty, &[]),
            (storage, _) => {
                let values = variable.initial.iter().map(|&bits| ty.to_integer(bits));
                let known = if storage == Storage::Constant && !ty.is_float() {
                    values.map(|value| Range::new(value, value)).reduce(Range::join)
                } else {
                    None
                };
                let (ty, range) = (ty.promoted(), known.unwrap_or(Range::of(ty)));
                let index = self.graph.convert(index, Ty::integer(ty.width(), true));
                self.graph.add_within(Kind::Lookup(id), ty, &[index], range)
            }
        };
        self.graph.convert(value, ty)
    }

    pub(super) fn assign(&mut self, place: &Place, value: Id, state: &mut State) {
        let (id, index) = (place.variable, self.value(&place.index, state));
        let variable = &self.given.model.variables[id];
        if let Some(array) = self.array(id, index) {
            let (mask, value) =
                (self.graph.all(&state.path), self.graph.convert(value, variable.ty.promoted()));
            self.effect(Kind::LocalStore(array), Ty::Bool, &[mask, index, value]);
        } else if !self.spilled.contains(&id) {
            self.set_one_of(
                (0..variable.length).map(|at| Slot::Element(id, at)),
                index,
                value,
                state,
            );
        }
    }

    /// The variable's number among the arrays in memory. Notes if it should have been one.
    fn array(&mut self, variable: VariableId, index: Id) -> Option<usize> {
        let found = self.in_memory.iter().position(|&each| each == variable);
        let most = if self.graph.bits(index).is_some() { MOST_IN_REGISTERS } else { MOST_SELECTS };
        if found.is_none() && self.given.model.variables[variable].length > most {
            self.spilled.insert(variable);
        }
        found
    }

    /// Gives an array in memory its starting values.
    pub(super) fn reset_array(&mut self, id: VariableId, state: &State) {
        let Some(array) = self.in_memory.iter().position(|&each| each == id) else { return };
        self.effect(Kind::LocalClear(array), Ty::Bool, &[]);
        let variable = &self.given.model.variables[id];
        for (at, &bits) in variable.initial.iter().enumerate().filter(|(_, bits)| **bits != 0) {
            let place = Place { variable: id, index: Expr::int(at as i32, self.graph.span).into() };
            let value = self.graph.constant(variable.ty, bits);
            self.assign(&place, value, &mut state.clone());
        }
    }
}
