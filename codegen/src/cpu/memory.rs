//! Loads and stores: planes, tables and local arrays.
//!
//! Lanes whose values do not matter can hold anything, so every computed index is clamped.

use std::collections::BTreeMap;
use std::fmt::Write;

use carpet_lang::{Op, Ty};

use super::body::{Body, Names};
use crate::graph::{Id, Kind, Level, LocalArray, Node, Position, Store};
use crate::target::Vectors;

impl Body<'_, '_> {
    /// A node with no operands, where it is first used.
    pub(super) fn leaf(&mut self, node: &Node) -> Names {
        match node.kind {
            Kind::Load { plane, offset: [x, row, slice] } => {
                let base = self.slice_pointer("inputs", plane, slice);
                self.load(
                    &base,
                    &format!("at + {row} * pitch + {x}"),
                    self.shape.planes[plane],
                    node.ty,
                )
            }
            Kind::Position(Position::X) => self.load("call.coordinates[0]", "x", Ty::I32, Ty::I32),
            Kind::Position(Position::ColumnKey) => {
                self.load("call.column_keys", "x", Ty::U32, Ty::U32)
            }
            Kind::Position(Position::Lane) => {
                let counting: Vec<_> = (0..self.shape.lanes).collect();
                let counting = self
                    .registers_of(Ty::I32, &format!("{counting:?} as [i32; {}]", counting.len()));
                let first = vec![self.splat(Ty::I32, 32, "(x as i32)"); counting.len()];
                self.arithmetic(Op::Add, Ty::I32, &[counting, first])
            }
            Kind::Position(Position::Valid(end)) => vec![format!("call.valid[{end}]")],
            Kind::Position(Position::Row) => vec![self.bind("*call.coordinates[1].offset(row)")],
            Kind::Position(Position::Slice(shift)) => {
                let name = format!("coordinate_{shift}");
                self.for_each_slice(
                    &name,
                    &format!("*call.coordinates[2].offset(slice + {shift})"),
                );
                vec![name]
            }
            kind => unreachable!("{kind:?} is used before it is made"),
        }
    }

    /// A load that straddles two cache lines is slow, and with AVX-512 every neighbour along x
    /// does. So in a row that is read on both sides, those to the right are cut from two aligned
    /// registers, the second of which is the first of the next vector.
    pub(super) fn slide(&mut self) {
        let mut rows: BTreeMap<_, Vec<(i32, Id)>> = BTreeMap::new();
        for id in self.rule.live() {
            let node = &self.graph[id];
            if let Kind::Load { plane, offset: [x, row, slice] } = node.kind
                && self.shape.vectors == Vectors::Avx512
                && node.ty.width() >= 32
                && node.ty.width() == self.shape.planes[plane].width()
            {
                rows.entry((plane, row, slice)).or_default().push((x, id));
            }
        }
        for ((plane, row, slice), loads) in rows {
            let (base, ty) = (self.slice_pointer("inputs", plane, slice), self.shape.planes[plane]);
            let (register, lanes) = (Vectors::Avx512.register(ty), 512 / ty.width() as i32);
            if !(loads.iter().any(|load| load.0 < 0)
                && loads.iter().any(|load| (1..lanes).contains(&load.0)))
            {
                continue;
            }
            let carried = self.fresh();
            let load =
                |index: String| format!("load::<{register}, _>({base}, {index} + {row} * pitch)");
            let _ =
                writeln!(self.each_row, "let mut {carried} = {};", load("row * pitch + x".into()));
            let mut registers = vec![self.bind(&carried)];
            registers.extend(
                (1..=self.count(ty.width()) as i32)
                    .map(|at| self.bind(load(format!("at + {}", at * lanes)))),
            );
            self.line(format!("{carried} = {};", registers[registers.len() - 1]));
            for (x, id) in loads.into_iter().filter(|load| (0..lanes).contains(&load.0)) {
                let cut = registers.windows(2).map(|pair| {
                    let (low, high, width) = (&pair[0], &pair[1], ty.width());
                    self.bind(format!("bits::<_, {register}>(_mm512_alignr_epi{width}::<{x}>(bits({high}), bits({low})))"))
                });
                let names = cut.collect();
                self.remember(id, ty.width(), names);
            }
        }
    }

    fn for_each_slice(&mut self, name: &str, value: &str) {
        if self.declared.insert(name.into()) {
            let _ = writeln!(self.each_slice, "let {name} = {value};");
        }
    }

    fn slice_pointer(&mut self, side: &str, plane: usize, slice: i32) -> String {
        let name = format!("{side}_{plane}_{slice}").replace('-', "m");
        let ty = self.shape.planes[plane].rust_name();
        self.for_each_slice(
            &name,
            &format!("*(*call.{side}.add({plane})).offset(slice + {slice}) as *mut {ty}"),
        );
        name
    }

    /// A vector of `stored` elements from `base[index]` on, as lanes of `ty`.
    fn load(&mut self, base: &str, index: &str, stored: Ty, ty: Ty) -> Names {
        let (register, lanes) = (self.shape.vectors.register(stored), self.shape.lanes);
        let per_register = (self.shape.vectors.width() / stored.width()) as usize;
        let loads = (0..lanes).step_by(per_register).map(|first| match per_register / lanes {
            0 | 1 => format!("load::<{register}, _>({base}, {index} + {first})"),
            // The copies only fill the register: they are dropped once it has been widened.
            copies => {
                let part =
                    format!("load::<{}, _>({base}, {index})", part_type(lanes * stored.bytes()));
                format!("bits::<_, {register}>([{part}; {copies}])")
            }
        });
        let loads: Vec<_> = loads.collect();
        let loaded = loads.iter().map(|each| self.bind(each)).collect();
        let mut names =
            if stored == ty { loaded } else { self.convert(Op::Convert, stored, ty, loaded) };
        names.truncate(self.count(ty.width()));
        names
    }

    /// The value of a store in the plane's type.
    pub(super) fn storable(&mut self, store: &Store) -> Names {
        let (node, stored) = (&self.graph[store.value], self.shape.planes[store.plane]);
        if node.level < Level::Lanes {
            let value = format!("({} as {})", self.scalar(store.value), stored.rust_name());
            return vec![self.splat(stored, stored.width(), &value); self.count(stored.width())];
        }
        let value = self.lanes(store.value);
        if node.ty == stored { value } else { self.convert(Op::Convert, node.ty, stored, value) }
    }

    pub(super) fn store(&mut self, store: &Store, registers: &[String]) {
        let (base, stored) = (
            self.slice_pointer("outputs", store.plane, store.slice),
            self.shape.planes[store.plane],
        );
        let (per_register, lanes) =
            ((self.shape.vectors.width() / stored.width()) as usize, self.shape.lanes);
        for (register, first) in registers.iter().zip((0..lanes).step_by(per_register)) {
            let value = match per_register / lanes {
                0 | 1 => register.clone(),
                parts => format!(
                    "bits::<_, [{}; {parts}]>({register})[0]",
                    part_type(lanes * stored.bytes())
                ),
            };
            self.line(format!("store({base}, at + {first}, {value});"));
        }
    }

    pub(super) fn declare_arrays(&mut self) {
        for (index, LocalArray { ty, length }) in self.rule.arrays.iter().enumerate() {
            let (ty, lanes) = (ty.rust_name(), self.shape.lanes);
            let _ = writeln!(
                self.once,
                "let mut space_{index} = core::mem::MaybeUninit::<[{ty}; {}]>::uninit();",
                length * lanes
            );
            let _ =
                writeln!(self.once, "let array_{index} = space_{index}.as_mut_ptr() as *mut {ty};");
        }
    }

    /// A node that reads or writes at a computed place, with its result if it has one.
    pub(super) fn access(&mut self, node: &Node) -> Option<Names> {
        let (operands, lanes) = (&node.operands[..], self.shape.lanes);
        match node.kind {
            Kind::Lookup(variable) => Some(self.lookup(variable, node)),
            Kind::Gather { first, count } => Some(self.gather(first, count, node)),
            Kind::LocalClear(array) => {
                self.line(format!(
                    "array_{array}.write_bytes(0, {});",
                    self.rule.arrays[array].length * lanes
                ));
                None
            }
            Kind::LocalLoad(array) | Kind::LocalStore(array) => {
                let (LocalArray { ty, length }, base) =
                    (self.rule.arrays[array], format!("array_{array}"));
                let index = self.in_each_lane(operands[2]);
                let place = format!("min({index} as usize, {}) as isize * {lanes}", length - 1);
                let is_aligned = self.graph[operands[2]].level < Level::Lanes;
                match (operands.get(3), is_aligned) {
                    (None, true) => return Some(self.load(&base, &place, ty, ty)),
                    (None, false) => {
                        return Some(
                            self.lane_by_lane(
                                ty,
                                &format!("load({base}, {place} + lane as isize)"),
                            ),
                        );
                    }
                    (Some(&value), true) => {
                        let (mask, value) = (self.get(operands[1], ty.width()), self.lanes(value));
                        let before = self.load(&base, &place, ty, ty);
                        let after = self.select(ty, mask, value, before);
                        self.line(format!("store({base}, {place}, [{}]);", after.join(", ")));
                    }
                    (Some(&value), false) => {
                        let (mask, value) = (self.lane_bits(operands[1]), self.in_each_lane(value));
                        self.line(format!(
                            "let mut lane = 0;\nwhile lane < {lanes} {{\n\
                             if {mask} >> lane & 1 == 1 {{ store({base}, {place} + lane as isize, {value}); }}\nlane += 1;\n}}"
                        ));
                    }
                }
                None
            }
            kind => unreachable!("{kind:?} is no access"),
        }
    }

    fn lookup(&mut self, variable: usize, node: &Node) -> Names {
        let (ty, index, table) = (node.ty, node.operands[0], self.library.table(variable, node.ty));
        let base = format!("(call.tables.add({}) as *const {})", table.offset, ty.rust_name());
        let element =
            |index: String| format!("*{base}.add({index} as usize & {})", table.length - 1);
        if node.level < Level::Lanes {
            let index = self.scalar(index);
            return vec![self.bind(element(index))];
        }
        let (vectors, indices) = (self.shape.vectors, self.lanes(index));
        self.each_register(&[indices], |x| vectors.lookup(ty, &base, table.length, x[0]))
            .unwrap_or_else(|| {
                let index = self.in_each_lane(index);
                self.lane_by_lane(ty, &element(index))
            })
    }

    fn gather(&mut self, first: usize, count: usize, node: &Node) -> Names {
        let [element, x, row, slice] = [0, 1, 2, 3].map(|position| {
            let operand = node.operands[position];
            let reach = self.graph[operand].range.magnitude();
            let (least, most) =
                if position == 0 { (0, count as i128 - 1) } else { (-reach, reach) };
            format!("max(min({} as isize, {most}), {least})", self.in_each_lane(operand))
        });
        let stored = self.shape.planes[first];
        let base = format!(
            "(*(*call.inputs.offset({first} + {element})).offset(slice + {slice}) as *const {})",
            stored.rust_name()
        );
        let index = format!("at + {row} * pitch + {x}");
        if node.operands.iter().all(|&operand| self.graph[operand].level < Level::Lanes) {
            return self.load(&base, &index, stored, node.ty);
        }
        self.lane_by_lane(
            node.ty,
            &format!("*{base}.offset({index} + lane as isize) as {}", node.ty.rust_name()),
        )
    }

    /// An expression for the node's value in lane `lane`.
    fn in_each_lane(&mut self, id: Id) -> String {
        if self.graph[id].level < Level::Lanes {
            return self.scalar(id);
        }
        let (registers, ty) = (self.lanes(id).join(", "), self.graph[id].ty.rust_name());
        let array = self.bind(format!("bits::<_, [{ty}; {}]>([{registers}])", self.shape.lanes));
        format!("{array}[lane]")
    }

    fn lane_by_lane(&mut self, ty: Ty, value: &str) -> Names {
        let (name, lanes) = (ty.rust_name(), self.shape.lanes);
        self.line(format!(
            "let (mut lane, mut all) = (0, [0{name}; {lanes}]);\nwhile lane < {lanes} {{\nall[lane] = {value};\nlane += 1;\n}}"
        ));
        self.registers_of(ty, "all")
    }

    fn registers_of(&mut self, ty: Ty, array: &str) -> Names {
        let (register, count) = (self.shape.vectors.register(ty), self.count(ty.width()));
        self.bind_array(count, &format!("bits::<_, [{register}; {count}]>({array})"))
    }
}

/// A type that the compiler moves in one piece, for a part of a register.
fn part_type(bytes: usize) -> &'static str {
    match bytes {
        4 => "u32",
        8 => "u64",
        16 => "__m128i",
        _ => "__m256i",
    }
}
