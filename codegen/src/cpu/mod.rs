//! Writes rules as Rust. No name or text of the model goes into it, only numbers.

mod body;
mod dense;
mod guards;
mod instructions;
mod memory;
mod operations;

use std::collections::BTreeMap;
use std::fmt::Write;

use carpet_lang::Ty;
use carpet_lang::ir::{Model, VariableId};

use self::body::Body;
pub use self::dense::{Dense, dense};
pub use self::guards::likely_share;
use crate::graph::{Hoisted, Level, Rule};
use crate::layout::Layout;
use crate::program::{Stored, Table, Variant};
use crate::target::{Target, Technique, Vectors};

const PRELUDE: [&str; 3] =
    [include_str!("prelude.rs.in"), include_str!("../abi.rs"), carpet_lang::ARITHMETIC_SOURCE];

/// What all the kernels of a program have in common.
pub struct Shape<'a> {
    model: &'a Model,
    vectors: Vectors,
    skips_branches: bool,
    /// The width of lane at which a vector is one register.
    pub floor: u32,
    pub lanes: usize,
    /// The lanes for each bit of a tile's masks, which the engine takes for a vector. A short
    /// vector would make short tiles, so it may be several.
    pub span: usize,
    /// The type of each plane's elements.
    planes: Vec<Ty>,
    /// How many lanes at either end of a vector the next vector can read.
    edge: usize,
}

impl<'a> Shape<'a> {
    pub fn new(
        model: &'a Model,
        target: &Target,
        layout: Layout,
        storage: &[Stored],
        reach: usize,
    ) -> Self {
        let (floor, edge) = (layout.floor(), reach.div_ceil(layout.cells_per_lane()));
        let planes = storage.iter().flat_map(|&stored| match stored {
            Stored::Plain(ty) => vec![ty],
            Stored::Digits { .. } => vec![Ty::U64; stored.planes()],
        });
        let (vectors, skips_branches) = (target.vectors, target.uses(Technique::BranchSkipping));
        let lanes = (vectors.width() / floor) as usize;
        let span = match floor {
            64 => lanes,
            _ => lanes.max(if model.dimension == 1 { 64 } else { 16 }),
        };
        Shape {
            model,
            vectors,
            skips_branches,
            floor,
            lanes,
            span,
            planes: planes.collect(),
            edge: edge.min(span),
        }
    }

    /// Roughly the instructions that `span` lanes take, given the branches that they may skip.
    pub fn likely_cost(&self, rule: &Rule) -> usize {
        (rule.cost(self.floor) as f64 * likely_share(rule)) as usize * self.span / self.lanes
    }
}

/// Which vectors a kernel visits.
#[derive(Clone, Copy, PartialEq)]
pub enum Schedule {
    /// The vectors that it is told to, a slice at a time.
    Single,
    /// Every vector, in groups of `slices` slices.
    Dense { slices: usize },
}

impl Schedule {
    /// The name of this kernel of routine number `index`.
    pub fn symbol(self, index: usize) -> String {
        match self {
            Schedule::Single => format!("single_{index}"),
            Schedule::Dense { .. } => format!("dense_{index}"),
        }
    }
}

pub struct Emitted {
    pub source: String,
    /// The tables that the kernels read.
    pub tables: Vec<Table>,
}

/// The source of one shared library, as it grows.
pub struct Emitter<'a> {
    shape: &'a Shape<'a>,
    /// Functions that work lane by lane, by name.
    helpers: BTreeMap<String, String>,
    tables: Vec<Table>,
    kernels: String,
}

impl<'a> Emitter<'a> {
    pub fn new(shape: &'a Shape) -> Self {
        let (helpers, tables, kernels) = Default::default();
        Emitter { shape, helpers, tables, kernels }
    }

    /// Adds a kernel: a dense one of so many slices, or else a single one.
    pub fn add(&mut self, index: usize, rule: &Rule, schedule: Schedule) -> Variant {
        let symbol = schedule.symbol(index);
        let dense = match schedule {
            Schedule::Single => None,
            Schedule::Dense { slices } => Some(slices),
        };
        let steps =
            guards::arrange(rule, self.shape.floor, self.shape.skips_branches, dense.is_some());
        let tested = guards::tested(&steps).into_iter();
        let mut uniforms = rule.uniforms();
        uniforms.extend(tested.filter(|&id| rule.graph[id].level == Level::Uniform));
        uniforms.sort_unstable();
        uniforms.dedup();
        let mut body = Body::new(self, rule, &uniforms, dense);
        body.write(&steps);
        let Body { once, each_slice, each_row, text, .. } = body;
        let (lanes, slices) = (self.shape.lanes, dense.unwrap_or(1));
        let (rows, row_end) = match self.shape.model.dimension {
            3 => ("let mut row = call.rows[0];\nwhile row < call.rows[1] {", "row += 1;\n}"),
            _ => ("let (row, rows_per_slice) = (0isize, 1isize);", ""),
        };
        let (vectors, vector_end) = match dense {
            Some(_) => (
                format!("let mut x = call.valid[0] as isize & -{lanes};\n{each_row}loop {{"),
                format!("x += {lanes};\nif x >= call.valid[1] as isize {{ break; }}\n}}"),
            ),
            None => self.single_loop(rule),
        };
        let _ = write!(
            self.kernels,
            "\n#[no_mangle]\npub unsafe extern \"C\" fn {symbol}(call: &Call) -> u32 {{\n\
             let Call {{ pitch, rows_per_slice, .. }} = *call;\nlet mut result = 0;\n{once}\
             let mut slice = call.slices[0];\nwhile slice < call.slices[1] {{\n{each_slice}{rows}\n\
             let line = slice * rows_per_slice + row;\n{vectors}\nlet at = row * pitch + x;\n\
             {text}{vector_end}\n{row_end}\nslice += {slices};\n}}\nresult\n}}\n"
        );

        Variant { symbol, slices, uniforms: Hoisted::new(&rule.graph, &uniforms) }
    }

    /// What goes before and after the code of a vector, to visit those that are to do.
    fn single_loop(&self, rule: &Rule) -> (String, String) {
        let Shape { lanes, span, edge, .. } = *self.shape;
        let before = format!(
            "let mut todo = *call.todo.offset(line) & span(call.vectors);\nlet mut woken = [0u64; 3];\n\
             while todo != 0 {{\nlet first = todo.trailing_zeros() as isize * {span};\n\
             let (mut x, mut changed) = (first, 0u64);\nloop {{"
        );
        let mut after = format!("x += {lanes};\nif x == first + {span} {{ break; }}\n}}\n");
        if rule.woken.is_none() {
            return (before, after + "todo &= todo - 1;\n}");
        }
        // A change near either end wakes the vector on that side too.
        let low = (1u128 << edge) - 1;
        let _ =
            writeln!(after, "changed &= span([0, min({span}, call.valid[1] as isize - first)]);");
        for (side, mask) in [low, !0, low << (span - edge)].into_iter().enumerate() {
            let mask = mask as u64;
            let _ = writeln!(
                after,
                "woken[{side}] |= if changed & {mask:#x} != 0 {{ todo & !(todo - 1) }} else {{ 0 }};"
            );
        }
        (
            before,
            after
                + "todo &= todo - 1;\n}\n*call.woken.offset(line) = woken[0] >> 1 | woken[1] | woken[2] << 1;",
        )
    }

    fn table(&mut self, variable: VariableId, ty: Ty) -> Table {
        let found = self.tables.iter().find(|table| (table.variable, table.ty) == (variable, ty));
        found.copied().unwrap_or_else(|| {
            let length = self.shape.model.variables[variable].length.next_power_of_two();
            let table =
                Table { variable, ty, offset: self.tables.last().map_or(0, Table::end), length };
            self.tables.push(table);
            table
        })
    }

    pub fn finish(self) -> Emitted {
        let helpers: String = self.helpers.into_values().collect();
        Emitted {
            source: PRELUDE.join("\n") + &indented(&(helpers + &self.kernels)),
            tables: self.tables,
        }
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
