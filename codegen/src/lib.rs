//! From a checked model to the Rust source of SIMD kernels, by [`compile()`], or to C for a GPU.
//!
//! This crate knows nothing of the model's text, of how grids are stored, of threads or of files.
//! Its modules form layers, and each uses only those above it in this table.
//!
//! | Module | Job |
//! | --- | --- |
//! | [`abi`], `target` | How a kernel is called, and what it is compiled for |
//! | `graph` | The IR: one routine as a dataflow graph, with its lowering and its validator |
//! | `passes` | Rewrites of the graph |
//! | `program` | What the engine needs to know of the kernels |
//! | `layout` | Chooses between bit planes and lanes of some width |
//! | `guards` | Finds the branches that are worth skipping |
//! | `cpu` | From the graph to a typed vector IR, and from that to Rust or to machine code |
//! | [`gpu`] | From the graph to CUDA and OpenCL |
//! | `explain` | Says which optimisations a model got |
//! | `compile` | Calls all of these in order |

pub mod abi;
mod compile;
mod cpu;
mod explain;
pub mod gpu;
mod graph;
mod guards;
mod layout;
mod passes;
mod program;
mod target;

pub use compile::{Compiled, KernelDumps, compile, compile_for_gpu, dump_passes, likely_ranges};
pub use cpu::MachineCode;
pub use explain::Note;
pub use graph::{Evaluated, Hoisted, Range, StepInputs};
pub use passes::{Dump, Watch};
pub use program::{Extreme, Kernel, Program, Stencil, Stored, Variant};
pub use target::{Architecture, Compiler, Target, Technique, Vectors};
