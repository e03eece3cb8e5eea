//! The kernel that takes all processes through several steps in a group's shared memory.
//!
//! A group loads a tile with a margin, computes each stage on what the later ones need, and stores
//! the middle. A plane that neighbours read while it is written has two copies, which take turns.

use std::collections::BTreeSet;

use carpet_lang::ir::Boundary;

use super::cell::{Cell, Loads, can_trap, cell, value};
use super::launch::THREADS;
use super::shape::{AXES, Shape};
use super::{loaded_planes, stored_planes};
use crate::graph::{Hoisted, Kind, PlaneId, Rule};
use crate::program::{Stencil, Table};

pub const SYMBOL: &str = "fused";
/// The most that CUDA lets a kernel declare. It leaves room for several groups on a multiprocessor.
const MOST_SHARED_BYTES: usize = 48 << 10;
/// More would not make the margins much cheaper, and small grids would have too few tiles.
const MOST_PLACES: usize = 6144;

/// One process, whose rule computes `slices` slices at a time.
pub struct Process<'a> {
    pub rule: &'a Rule,
    pub slices: usize,
    pub stencil: &'a Stencil,
}

/// How the planes lie in shared memory.
pub struct Tile<'a> {
    shape: &'a Shape<'a>,
    /// In cells or words, with the margins.
    pub size: [usize; 3],
    /// The room before and after each copy, which reads at the tile's edge may reach.
    padding: usize,
    shares_rows: bool,
    planes: Vec<PlaneId>,
    doubled: BTreeSet<PlaneId>,
}

impl<'a> Tile<'a> {
    /// The largest that fits, unless it would have no room for one step.
    pub fn new(shape: &'a Shape, processes: &[Process], shared_bytes: usize) -> Option<Tile<'a>> {
        let is_far = |it: &Process| it.rule.has(|node| matches!(node.kind, Kind::Gather { .. }));
        if processes.iter().any(|it| is_far(it) || !it.rule.arrays.is_empty()) {
            return None;
        }
        let touched = |it: &Process| [loaded_planes(it.rule), stored_planes(it.rule)].concat();
        let planes: BTreeSet<_> = processes.iter().flat_map(touched).collect();
        let is_moved = |plane: &PlaneId| {
            processes.iter().any(|it| it.stencil.moves(shape.planes[plane.index()].field))
        };
        let doubled: BTreeSet<_> = planes.iter().copied().filter(is_moved).collect();
        let bytes = planes.iter().chain(&doubled).map(|it| shape.planes[it.index()].ty.bytes());
        let room = (shared_bytes.min(MOST_SHARED_BYTES) - 256).checked_div(bytes.sum())?;
        let mut reach = Stencil::joint_reach(processes.iter().map(|it| it.stencil));
        if shape.is_bits {
            reach[0] = reach[0].div_ceil(64);
        }
        let group = processes.iter().map(|it| it.slices).max()?;
        let padding =
            |[width, rows, _]: [usize; 3]| reach[0] + width * (reach[1] + rows * reach[2]);
        let middle = |size: [usize; 3]| -> usize {
            (0..3).map(|axis| size[axis].saturating_sub(2 * reach[axis])).product()
        };
        let sizes = sizes(shape, group).filter(|&size| {
            let places: usize = size.iter().product();
            places <= MOST_PLACES && places + 2 * padding(size) <= room && middle(size) > 0
        });
        let size = sizes.max_by_key(|&size| middle(size))?;
        Some(Tile {
            shape,
            size,
            padding: padding(size),
            shares_rows: group > 1,
            planes: Vec::from_iter(planes),
            doubled,
        })
    }

    /// The places of one copy of a plane.
    fn stride(&self) -> usize {
        self.size.iter().product::<usize>() + 2 * self.padding
    }

    /// The kernel, and the uniform values of each process. A step's come one after the other.
    pub fn kernel(&self, processes: &[Process], tables: &mut Vec<Table>) -> (String, Vec<Hoisted>) {
        let (shape, reach) =
            (self.shape, Stencil::joint_reach(processes.iter().map(|it| it.stencil)));
        let written: BTreeSet<_> = processes.iter().flat_map(|it| stored_planes(it.rule)).collect();
        let addresses = shape.addresses(&self.planes, &Vec::from_iter(written.iter().copied()));
        let [mut arrays, mut copies, mut loads, mut stores] = [const { String::new() }; 4];
        for &plane in &self.planes {
            let (is_doubled, padding) = (self.doubled.contains(&plane), self.padding);
            let (ty, length) = (shape.element(plane), self.stride() << usize::from(is_doubled));
            arrays += &format!("SHARED {ty} tile{plane}[{length}];\n");
            copies += &format!("i32 now{plane} = {padding};\n");
            let offsets = [0, 1, 2].map(|axis| (self.size[axis] > 1).then(|| "0".into()));
            let input = shape.read(&format!("in{plane}"), offsets);
            loads += &format!("tile{plane}[now{plane} + at] = {input};\n");
            // What lies beyond a fixed edge is never computed, and must be 0 in both copies.
            if is_doubled
                && shape.boundary[..]
                    .iter()
                    .zip(self.size)
                    .any(|it| *it.0 == Boundary::Fixed && it.1 > 1)
            {
                loads += &format!("tile{plane}[{} + at] = 0;\n", self.other(plane));
            }
            if written.contains(&plane) {
                stores += &shape.write(plane, &format!("tile{plane}[now{plane} + at]"));
            }
        }
        let (mut margins, mut corner) = (String::new(), String::new());
        let numbers = ["tile % tiles0", "tile / tiles0 % tiles1", "tile / tiles0 / tiles1"];
        for (axis, (size, reach)) in self.size.into_iter().zip(reach).enumerate() {
            let unit = if axis == 0 && shape.is_bits { 64 } else { 1 };
            margins +=
                &format!("const i32 margin{axis} = (steps * {reach} + {unit} - 1) / {unit};\n");
            corner += &format!(
                "const i32 corner{axis} = first{axis} + {} * ({size} - 2 * margin{axis}) - margin{axis};
                i32 low{axis} = 0, high{axis} = clamped(end{axis} + margin{axis} - corner{axis}, 0, {size});\n",
                numbers[axis]
            );
        }
        let (stages, uniforms): (String, Vec<_>) =
            processes.iter().map(|it| self.stage(it, tables)).unzip();
        let (places, is_middle) = (self.places(1), [0, 1, 2].map(|axis| {
            let (name, size) = (AXES[axis], self.size[axis]);
            format!("l{axis} >= margin{axis} && l{axis} < {size} - margin{axis} && {name} < end{axis}")
        }).join(" && "));
        let text = format!(
            "KERNEL({SYMBOL}) {{
            {arrays}BEGIN TRIPLE(held, HELD) TRIPLE(first, FIRST) TRIPLE(end, END) TRIPLE(tiles, TILES)
            {addresses}GLOBAL const u64 *const first_uniforms = uniforms;
            const i32 steps = (i32)words[COUNT], count = GROUP < groups ? tiles0 * tiles1 * tiles2 : 0;
            {margins}for (i32 tile = GROUP; tile < count; tile += groups) {{
            {corner}{copies}{places}{loads}}}
            BARRIER;
            uniforms = first_uniforms;
            for (i32 step = 0; step < steps; step++) {{
            {stages}}}
            {places}if ({is_middle}) {{
            {stores}}}
            }}
            BARRIER;
            }}
            }}\n"
        );
        (text, uniforms)
    }

    /// Opens a loop over the tile, in which a thread takes so many slices at a time.
    fn places(&self, slices: usize) -> String {
        let [width, rows, depth] = self.size;
        format!(
            "for (i32 item = THREAD; item < {}; item += THREADS) {{
            const i32 l0 = item % {width}, l1 = item / {width} % {rows}, l2 = item / {width} / {rows} * {slices};
            const i32 x = corner0 + l0, row = corner1 + l1, slice = corner2 + l2;
            const i32 at = l0 + {width} * (l1 + {rows} * l2);\n",
            width * rows * depth / slices
        )
    }

    /// Where the copy of a plane starts that does not have its present values.
    fn other(&self, plane: PlaneId) -> String {
        format!("({} - now{plane})", self.stride() + 2 * self.padding)
    }

    fn stage(&self, process: &Process, tables: &mut Vec<Table>) -> (String, Hoisted) {
        let (shape, &Process { rule, slices, stencil }) = (self.shape, process);
        let Cell { preamble, statements, uniforms } =
            cell(shape.model, rule, shape.skips_branches, tables, self);
        let mut bounds = String::new();
        for axis in 0..3 {
            // On bit planes, wrong cells creep in from the side of a margin that is whole words.
            let is_words = axis == 0 && shape.is_bits;
            let reach = if is_words { 0 } else { stencil.reach[axis] };
            let length = if is_words { "(held0 + 63) / 64".into() } else { format!("held{axis}") };
            bounds += &format!("low{axis} += {reach};\nhigh{axis} -= {reach};\n");
            bounds += &match shape.boundary[axis] {
                Boundary::Torus => {
                    format!("const i32 from{axis} = low{axis}, to{axis} = high{axis};\n")
                }
                _ => format!(
                    "const i32 from{axis} = clamped(-corner{axis}, low{axis}, high{axis});
                    const i32 to{axis} = clamped({length} - corner{axis}, low{axis}, high{axis});\n"
                ),
            };
        }
        let moves = |plane: &PlaneId| stencil.moves(shape.planes[plane.index()].field);
        let mut stores = String::new();
        for store in &rule.stores {
            let (plane, on, mut value) = (store.plane, store.slice, value(rule, store.value));
            if shape.is_bits && shape.boundary[0] == Boundary::Fixed {
                value += " & low_bits(held0 - 64 * (i64)x)";
            }
            let copy = if moves(&plane) { self.other(plane) } else { format!("now{plane}") };
            let at = on as usize * self.size[0] * self.size[1];
            stores += &format!(
                "if (l2 + {on} >= from2 && l2 + {on} < to2) tile{plane}[{copy} + at + {at}] = {value};\n"
            );
        }
        if can_trap(rule) {
            // The sweep is then taken again, a stage at a time.
            stores += "if (trapped) ATOMIC_MAX(FLAG(END_OF_TRAPS), 1u);\n";
        }
        let turns = stored_planes(rule).into_iter().filter(moves);
        let turns: String =
            turns.map(|plane| format!("now{plane} = {};\n", self.other(plane))).collect();
        let (places, count) = (self.places(slices), uniforms.count());
        let text = format!(
            "{{
            {preamble}uniforms += {count};
            {bounds}{places}if (l0 >= from0 && l0 < to0 && l1 >= from1 && l1 < to1 && l2 + {slices} > from2 && l2 < to2) {{
            {statements}{stores}}}
            }}
            {turns}}}
            BARRIER;\n"
        );
        (text, uniforms)
    }
}

/// The sizes in which all threads have equal work, if each takes `group` slices at a time.
fn sizes(shape: &Shape, group: usize) -> impl Iterator<Item = [usize; 3]> {
    let (dimension, width) = (shape.model.dimension, if shape.is_bits { 16 } else { 64 });
    let sections = match dimension {
        1 => vec![],
        2 => vec![[width / 2, 1], [width, 1]],
        _ => vec![[width / 2, 8], [width / 2, 16]],
    };
    (1..=MOST_PLACES / THREADS).flat_map(move |turns| {
        let line = (dimension == 1).then_some([turns * THREADS, 1, 1]);
        let boxes = sections
            .clone()
            .into_iter()
            .map(move |[x, y]| [x, y, turns * THREADS / (x * y) * group]);
        boxes.chain(line)
    })
}

impl Loads for Tile<'_> {
    fn load(&self, plane: PlaneId, offset: [i32; 3]) -> String {
        let strides = [1, self.size[0], self.size[0] * self.size[1]];
        let mut index = format!("now{plane} + at");
        // A thread that takes several slices may start beyond the edge.
        for axis in (0..3).filter(|&axis| offset[axis] != 0 || axis == 2 && self.shares_rows) {
            let (name, distance, stride) = (AXES[axis], offset[axis], strides[axis]);
            index += &match self.shape.boundary[axis] {
                Boundary::Clamp => {
                    format!(
                        " + (clamped({name} + {distance}, 0, held{axis} - 1) - {name}) * {stride}"
                    )
                }
                _ => format!(" + {distance} * {stride}"),
            };
        }
        format!("tile{plane}[{index}]")
    }

    fn gather(&self, _: PlaneId, _: &str, _: [String; 3]) -> String {
        unreachable!("a rule that gathers has no tile")
    }
}
