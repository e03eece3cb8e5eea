//! The back end for processors: from rules to Rust with SIMD intrinsics. No name or text of the
//! model goes into the Rust, only numbers.
//!
//! ```text
//! guards    orders a rule's nodes, and puts tests around branches    `Step`
//! select    chooses instructions for each node                       `vector::Function`
//! print     writes those as Rust                                     text
//! ```

mod dense;
mod guards;
mod print;
mod select;
mod shape;
mod vector;

pub use self::dense::{Dense, dense};
pub use self::guards::likely_share;
pub use self::shape::{Schedule, Shape};
use self::vector::Function;
use crate::graph::{Hoisted, Level, Rule};
use crate::program::{Extreme, Table, Variant};

/// The kernels of one shared library, as they are added.
pub struct Emitter<'a> {
    shape: &'a Shape<'a>,
    tables: Vec<Table>,
    functions: Vec<(Shape<'a>, Function)>,
}

pub struct Emitted {
    pub source: String,
    /// The tables that the kernels read.
    pub tables: Vec<Table>,
}

impl<'a> Emitter<'a> {
    pub fn new(shape: &'a Shape) -> Self {
        Emitter { shape, tables: Vec::new(), functions: Vec::new() }
    }

    /// Adds a kernel of routine number `index`.
    pub fn add(
        &mut self,
        index: usize,
        rule: &Rule,
        schedule: Schedule,
        extremes: &[Extreme],
    ) -> Variant {
        let shape = self.shape.interleaved(if schedule == Schedule::Single {
            1
        } else {
            std::env::var("X_IL").map_or(1, |it| it.parse().unwrap())
        });
        let Shape { floor, skips_branches, .. } = *self.shape;
        let steps = guards::arrange(rule, floor, skips_branches, schedule != Schedule::Single);
        let tested = guards::tested(&steps).into_iter();
        let mut uniforms = rule.uniforms();
        uniforms.extend(tested.filter(|&id| rule.graph[id].level == Level::Uniform));
        uniforms.sort_unstable();
        uniforms.dedup();

        let symbol = schedule.symbol(index);
        let function =
            Function { extremes: extremes.into(), ..Function::new(symbol.clone(), schedule) };
        let tables = &mut self.tables;
        let function = select::select(function, &shape, tables, rule, &uniforms, &steps);
        self.functions.push((shape, function));
        Variant {
            symbol,
            extremes: extremes.into(),
            slices: schedule.slices(),
            uniforms: Hoisted::new(&rule.graph, &uniforms),
            cost: self.shape.likely_cost(rule) / schedule.slices(),
        }
    }

    pub fn finish(self) -> Emitted {
        Emitted { source: print::source(&self.functions), tables: self.tables }
    }
}
