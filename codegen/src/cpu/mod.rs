//! The back end for processors: from rules to Rust with SIMD intrinsics, or to machine code. No
//! name or text of the model goes into the Rust, only numbers.
//!
//! ```text
//! guards    orders a rule's nodes, and puts tests around branches    `Step`
//! select    chooses instructions for each node                       `vector::Function`
//! print     writes those as Rust                                     text
//! cranelift or makes machine code of them                            `MachineCode`
//! ```

mod cranelift;
mod dense;
mod print;
mod select;
mod shape;
mod vector;

pub use self::cranelift::MachineCode;
pub use self::dense::{Dense, dense};
pub use self::shape::{Schedule, Shape};
use self::vector::Function;
use crate::graph::{Hoisted, Rule};
use crate::program::{Extreme, Stencil, Table, Variant};
use crate::target::Compiler;

/// In instructions.
const LONG_RULE: usize = 150;

/// The kernels of one shared library, as they are added.
pub struct Emitter<'a> {
    shape: &'a Shape<'a>,
    tables: Vec<Table>,
    functions: Vec<Function>,
}

pub struct Emitted {
    /// For `rustc`.
    pub source: String,
    /// From Cranelift.
    pub machine_code: Option<Result<MachineCode, String>>,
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
        stencil: &Stencil,
    ) -> Variant {
        let symbol = schedule.symbol(index);
        let function = Function {
            extremes: extremes.into(),
            reach_back: stencil.reach[2],
            is_long: rule.cost(self.shape.floor) > LONG_RULE,
            ..Function::new(symbol.clone(), schedule)
        };
        let (function, uniforms) = select::select(function, self.shape, &mut self.tables, rule);
        self.functions.push(function);
        Variant {
            symbol,
            extremes: extremes.into(),
            slices: schedule.slices(),
            has_temporaries: !rule.temporaries.is_empty(),
            has_usual_case: rule.usual.is_some(),
            uniforms: Hoisted::new(&rule.graph, &uniforms),
            cost: self.shape.likely_cost(rule) / schedule.slices(),
        }
    }

    pub fn finish(self) -> Emitted {
        let (source, machine_code) = match self.shape.compiler {
            Compiler::Rustc => (print::source(self.shape, &self.functions), None),
            Compiler::Cranelift => {
                (String::new(), Some(cranelift::compile(self.shape, &self.functions)))
            }
        };
        Emitted { source, machine_code, tables: self.tables }
    }
}
