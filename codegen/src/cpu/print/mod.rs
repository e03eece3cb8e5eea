//! Writes the vector IR as Rust. No other part of the compiler makes Rust text.
//!
//! This file writes the loops over a kernel's box. They define the variables that statements
//! use: `call`, `slice`, `row`, `line`, `strip`, `x`, `end`, `at` and `pitch`.

mod expressions;
mod neon;
mod statements;
mod x86;

use std::collections::BTreeMap;

use self::expressions::pointer_name;

use super::shape::{Schedule, Shape};
use super::vector::{
    Accumulator, BUFFER_LENGTH, Function, Native, PerSlice, Round, Row, RowBuffer, STRIP, Source,
    Stmt, Type, Value, Window,
};
use crate::graph::{LocalArray, PlaneId};

const PRELUDE: [&str; 3] =
    [include_str!("prelude.rs.in"), include_str!("../../abi.rs"), carpet_lang::ARITHMETIC_SOURCE];

/// Whether the processor can do this with a result of this type.
pub fn has_instruction(shape: &Shape, instruction: &Native, result: Type) -> bool {
    intrinsic(shape, instruction, result).is_some()
}

fn intrinsic(shape: &Shape, instruction: &Native, result: Type) -> Option<String> {
    if shape.has_neon() {
        neon::intrinsic(instruction, result)
    } else {
        x86::intrinsic(shape.vectors, instruction, result)
    }
}

/// The source of a shared library with these kernels.
pub fn source(shape: &Shape, functions: &[Function]) -> String {
    let mut helpers = BTreeMap::new();
    let mut kernels = String::new();
    for function in functions {
        Printer { shape, function, helpers: &mut helpers, text: &mut kernels }.kernel();
    }
    let helpers: String = helpers.into_values().collect();
    PRELUDE.join("\n") + &indented(&(helpers + &kernels))
}

struct Printer<'a> {
    shape: &'a Shape<'a>,
    function: &'a Function,
    /// The functions that work lane by lane, by name.
    helpers: &'a mut BTreeMap<String, String>,
    text: &'a mut String,
}

impl Printer<'_> {
    fn kernel(&mut self) {
        let function = self.function;
        self.line("#[no_mangle]");
        self.line(format!("pub unsafe extern \"C\" fn {}(call: &Call) -> u32 {{", function.symbol));
        self.line("let Call { pitch, rows_per_slice, .. } = *call;");
        self.line("let mut result = 0;");
        for (slot, ty) in function.uniforms.iter().enumerate() {
            self.line(format!("let u{slot}: {} = load(call.uniforms, {slot});", ty.rust_name()));
        }
        for (index, LocalArray { ty, length }) in function.arrays.iter().enumerate() {
            let (ty, length) = (ty.rust_name(), length * self.shape.lanes);
            let space = format!("core::mem::MaybeUninit::<[{ty}; {length}]>::uninit()");
            self.line(format!("let mut space_{index} = {space};"));
            self.line(format!("let array_{index} = space_{index}.as_mut_ptr() as *mut {ty};"));
        }
        self.start_extremes();
        self.line("let end = call.valid[1] as isize;");
        if function.rounds.is_empty() {
            self.slices();
        } else {
            self.strips();
        }
        self.finish_extremes();
        self.line("result\n}");
    }

    fn slices(&mut self) {
        self.line("let mut slice = call.slices[0];");
        self.line("while slice < call.slices[1] {");
        self.function.per_slice.iter().for_each(|&wanted| self.per_slice(wanted, ""));
        if self.shape.model.dimension == 3 {
            self.line("let mut row = call.rows[0];");
            self.line("while row < call.rows[1] {");
            self.row();
            self.line("row += 1;\n}");
        } else {
            self.line("let (row, rows_per_slice) = (0isize, 1isize);");
            self.row();
        }
        self.line(format!("slice += {};\n}}", self.function.schedule.slices()));
    }

    /// The loops of a 2-D kernel that has temporaries.
    fn strips(&mut self) {
        let (function, lanes) = (self.function, self.shape.lanes);
        for (index, RowBuffer { ty, rows, .. }) in function.buffers.iter().enumerate() {
            let space = format!("[Line; {}]", rows * BUFFER_LENGTH * ty.bytes() / 64);
            self.line(format!(
                "let mut rows_{index} = core::mem::MaybeUninit::<{space}>::uninit();"
            ));
            self.line(format!(
                "let temporary_{index} = rows_{index}.as_mut_ptr() as *mut {};",
                ty.rust_name()
            ));
        }
        self.line(format!("let (row, mut strip) = (0isize, call.valid[0] as isize & -{lanes});"));
        self.line("while strip < end {");
        self.line(format!("let (row_end, end) = (end, min(end, strip + {STRIP}));"));
        let lead = function.rounds.iter().map(|round| round.lead).max().unwrap_or(0);
        self.line(format!("let mut slice = call.slices[0] - {lead};"));
        self.line("while slice < call.slices[1] {");
        for Round { beyond: [first, last], lead, per_slice, body } in &function.rounds {
            self.line(format!("if slice >= call.slices[0] - {lead} {{"));
            // Before the box, some temporaries are not needed yet, and their slices may not exist.
            let earliest = format!(".max(call.slices[0] - {})", function.reach_back);
            per_slice.iter().for_each(|&wanted| self.per_slice(wanted, &earliest));
            self.line(format!("let (mut x, end) = (strip + {first}, end + {last});"));
            self.vectors_to_end(body);
            self.line("}");
        }
        self.line("if slice >= call.slices[0] {");
        function.per_slice.iter().for_each(|&wanted| self.per_slice(wanted, ""));
        self.line("let (mut x, line, rows_per_slice) = (strip, slice, 1isize);");
        self.vectors_to_end(&function.body);
        self.line("if end == row_end {");
        self.statements(&function.after_row);
        self.line("}\n}\nslice += 1;\n}");
        self.line(format!("strip += {STRIP};\n}}"));
    }

    fn start_extremes(&mut self) {
        for &Accumulator { slot, so_far, before, at_ends, .. } in &self.function.accumulators {
            let sign = if self.function.extremes[slot].is_greatest { "-" } else { "" };
            let ty = so_far.ty.lane();
            let nothing =
                self.shape.vectors.splat(ty, &format!("{sign}{}::INFINITY", ty.rust_name()));
            self.line(format!("let [mut {so_far}, mut {before}, mut {at_ends}] = [{nothing}; 3];"));
        }
    }

    fn finish_extremes(&mut self) {
        for &Accumulator { slot, part, so_far, at_ends, .. } in &self.function.accumulators {
            let (ty, lanes) =
                (so_far.ty.lane().rust_name(), self.shape.per_register(so_far.ty.width()));
            let join = if self.function.extremes[slot].is_greatest { "max" } else { "min" };
            let real = format!("(call.valid[1] - 1) % {} + 1 - {}", self.shape.lanes, part * lanes);
            let found = format!(
                "extreme::<{ty}, {lanes}>(bits({so_far}), bits({at_ends}), {real}, {join}) as f64"
            );
            let all = format!("(*call.extremes)[{slot}]");
            self.line(if part == 0 {
                format!("{all} = {found};")
            } else {
                format!("{all} = {join}({all}, {found});")
            });
        }
    }

    /// `limit` is a call that is made on the number of a slice.
    fn per_slice(&mut self, wanted: PerSlice, limit: &str) {
        let pointer = |side: &str, plane: PlaneId, slice: i32| {
            let (name, ty) =
                (pointer_name(side, plane, slice), self.shape.planes[plane.index()].rust_name());
            format!(
                "let {name} = *(*call.{side}.add({plane})).offset((slice + {slice}){limit}) as *mut {ty};"
            )
        };
        self.line(match wanted {
            PerSlice::Input { plane, slice } => pointer("inputs", plane, slice),
            PerSlice::Output { plane, slice } => pointer("outputs", plane, slice),
            PerSlice::Coordinate { slice } => {
                let name = Value::scalar(Source::SliceCoordinate(slice), carpet_lang::Ty::I32);
                format!("let {name} = *call.coordinates[2].offset(slice + {slice});")
            }
        });
    }

    fn row(&mut self) {
        self.line("let line = slice * rows_per_slice + row;");
        match self.function.schedule {
            Schedule::Single => self.chosen_vectors(),
            Schedule::Dense { .. } => self.all_vectors(),
        }
    }

    fn all_vectors(&mut self) {
        let lanes = self.shape.lanes;
        self.line(format!("let mut x = call.valid[0] as isize & -{lanes};"));
        for &Window { register, row } in &self.function.windows {
            let first = self.load_from_row(row, "row * pitch + x");
            self.line(format!("let mut {register} = {first};"));
        }
        self.vectors_to_end(&self.function.body);
        self.statements(&self.function.after_row);
    }

    fn vectors_to_end(&mut self, body: &[Stmt]) {
        self.line("loop {");
        self.vector(body);
        self.line("if x >= end { break; }\n}");
    }

    fn chosen_vectors(&mut self) {
        let Shape { span, edge, .. } = *self.shape;
        self.line("let mut todo = *call.todo.offset(line) & span(call.vectors);");
        self.line("let mut woken = [0u64; 3];");
        self.line("while todo != 0 {");
        self.line(format!(
            "let first = (call.first_vector + todo.trailing_zeros() as isize) * {span};"
        ));
        self.line("let (mut x, mut changed) = (first, 0u64);");
        self.line("loop {");
        self.vector(&self.function.body);
        // A short body is unrolled, and costs less than the test would.
        let at_end = if self.function.is_long { " || x >= end" } else { "" };
        self.line(format!("if x == first + {span}{at_end} {{ break; }}\n}}"));
        if self.function.tracks {
            self.line(format!("changed &= span([0, min({span}, end - first)]);"));
            // A change near either end wakes the vector on that side too.
            let low = (1u128 << edge) - 1;
            for (side, mask) in [low, !0, low << (span - edge)].into_iter().enumerate() {
                let has_changed = format!("changed & {:#x} != 0", mask as u64);
                self.line(format!(
                    "woken[{side}] |= if {has_changed} {{ todo & !(todo - 1) }} else {{ 0 }};"
                ));
            }
        }
        self.line("todo &= todo - 1;\n}");
        if self.function.tracks {
            self.line("*call.woken.offset(line) = woken[0] >> 1 | woken[1] | woken[2] << 1;");
        }
    }

    fn vector(&mut self, body: &[Stmt]) {
        self.line("let at = row * pitch + x;");
        self.statements(body);
        self.line(format!("x += {};", self.shape.lanes));
    }

    /// A register of the row, from the lane whose index in the vector's own row is `index`.
    fn load_from_row(&self, Row { plane, row, slice }: Row, index: &str) -> String {
        let register = self.shape.vectors.register(self.shape.planes[plane.index()]);
        let base = pointer_name("inputs", plane, slice);
        format!("load::<{register}, _>({base}, {index} + {row} * pitch)")
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.text.extend([text.as_ref(), "\n"]);
    }
}

fn indented(text: &str) -> String {
    let mut depth = 0;
    let mut output = String::new();
    for line in text.lines().filter(|line| !line.is_empty()) {
        depth -= usize::from(line.starts_with('}'));
        output += if line.starts_with('#') { "\n" } else { "" };
        output.extend([&"    ".repeat(depth.min(20)), line, "\n"]);
        depth += usize::from(line.ends_with('{'));
    }
    output
}
