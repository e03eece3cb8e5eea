//! The back end for GPUs: from rules to C that is both CUDA and OpenCL, given a short prelude. No
//! name or text of the model goes into it, only numbers.
//!
//! A thread takes a cell, or on bit planes a word of them. Each process has a kernel of its own,
//! and one more takes them all through several steps.

mod arithmetic;
mod cell;
pub mod exactness;
mod fused;
pub mod launch;
mod reductions;
mod shape;
mod single;

use carpet_lang::ir::{Boundary, Model};
use carpet_lang::{Ty, World};
use serde::{Deserialize, Serialize};

use self::cell::can_trap;
pub use self::reductions::Reduce;
use self::shape::Shape;
use crate::graph::{Hoisted, Id, Kind, Level, PlaneId, Rule};
use crate::program::{Kernel, Program, Stored, Variant};

/// The most that the local arrays of one cell may take.
const MOST_PRIVATE_BYTES: usize = 16 << 10;
/// A thread takes several slices of a rule that has fewer instructions than this.
const LIGHT_RULE: usize = 120;

/// The kernels that every program has.
pub const FETCH_WORDS: &str = "fetch_words";
pub const LIST_AWAKE: &str = "list_awake";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Dialect {
    Cuda,
    OpenCl,
}

/// What a device offers that the kernels depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Features {
    /// Whether its `float` has subnormal numbers, and exact division and square roots.
    pub has_exact_float: bool,
    pub has_double: bool,
    /// Of one group of threads.
    pub shared_bytes: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GpuProgram {
    /// Its `single` variants are kernels, and its `dense` ones are the stages of the fused kernel.
    pub program: Program,
    /// In cells, or in words on bit planes.
    pub tile: [usize; 3],
    /// The same for the fused kernel, with its margins, if there is one.
    pub fused_tile: Option<[usize; 3]>,
    /// Each with its symbol.
    pub reductions: Vec<(Reduce, String)>,
    /// Whether any cell may need the interpreter.
    pub can_trap: bool,
    /// Whether its single kernels visit only listed tiles, and stamp them.
    pub stamps: bool,
    /// The floating types that its cells compute in.
    floats: Vec<Ty>,
    /// Of the local arrays of one cell.
    private_bytes: usize,
}

/// The rules of one routine, in their layout.
pub(crate) struct Routine {
    /// With no variants yet.
    pub kernel: Kernel,
    pub single: Rule,
    /// The rule for so many slices, if steps may be fused.
    pub fused: Option<(Rule, usize)>,
}

/// What the back end is to write kernels for.
pub(crate) struct Input<'a> {
    pub model: &'a Model,
    pub world: &'a World,
    pub features: Features,
    pub is_init: bool,
    pub skips_branches: bool,
    pub storage: Vec<Stored>,
    pub routines: Vec<Routine>,
}

impl Features {
    pub fn has(self, ty: Ty) -> bool {
        match ty {
            Ty::F32 => self.has_exact_float,
            Ty::F64 => self.has_double,
            _ => true,
        }
    }
}

impl Dialect {
    /// The text for this dialect's compiler, from that of a [`GpuProgram`] or of the test.
    pub fn complete(self, source: &str) -> String {
        let prelude = match self {
            Dialect::Cuda => include_str!("c/cuda.h"),
            Dialect::OpenCl => include_str!("c/opencl.h"),
        };
        [prelude, &launch::definitions(), include_str!("c/launch.h"), &indented(source)].join("\n")
    }
}

impl GpuProgram {
    /// What a device with these features lacks for it, as the end of a sentence.
    pub fn lack(&self, features: Features) -> Option<String> {
        if let Some(ty) = self.floats.iter().find(|&&ty| !features.has(ty)) {
            return Some(format!("has no exact `{ty}`, which the model needs"));
        }
        (self.private_bytes > MOST_PRIVATE_BYTES).then(|| {
            format!(
                "takes at most {MOST_PRIVATE_BYTES} bytes of local arrays in a cell, and the model has {}",
                self.private_bytes
            )
        })
    }

    /// What is left of the fused kernel's tile after so many steps, if anything.
    pub fn fused_middle(&self, steps: usize) -> Option<[usize; 3]> {
        let (tile, mut margins) =
            (self.fused_tile?, self.program.step_reach().map(|reach| steps * reach));
        margins[0] = margins[0].div_ceil(self.program.vector_cells);
        Some([0, 1, 2].map(|axis| tile[axis].saturating_sub(2 * margins[axis])))
            .filter(|it| !it.contains(&0))
    }

    /// The names of all its kernels.
    pub fn symbols(&self) -> Vec<&str> {
        let kernels = self.program.kernels.iter();
        let variants = kernels.flat_map(|it| [&it.single, &it.dense]).flatten();
        let mut symbols: Vec<_> = variants.map(|it| it.symbol.as_str()).collect();
        symbols.extend(self.reductions.iter().map(|it| it.1.as_str()));
        symbols.extend([FETCH_WORDS, LIST_AWAKE]);
        symbols.sort_unstable();
        symbols.dedup();
        symbols
    }
}

/// Whether the kernels can have bit planes. A word can be neither flagged for the interpreter nor
/// clamped at its side, and the slabs of a line would share words.
pub(crate) fn suits_bits<'a>(
    model: &Model,
    world: &World,
    mut rules: impl Iterator<Item = &'a Rule>,
) -> bool {
    model.dimension > 1 && world.boundary[0] != Boundary::Clamp && !rules.any(can_trap)
}

/// The slices that a thread of the fused kernel takes together, to share their loads.
pub(crate) fn slices_at_once(model: &Model, rule: &Rule) -> usize {
    let is_plain = !can_trap(rule) && !rule.has_effects() && rule.arrays.is_empty();
    let gathers = rule.has(|node| matches!(node.kind, Kind::Gather { .. }));
    if model.dimension > 1 && is_plain && !gathers && rule.cost(32) < LIGHT_RULE { 4 } else { 1 }
}

pub(crate) fn emit(input: Input) -> GpuProgram {
    let Input { model, world, features, is_init, skips_branches, storage, routines } = input;
    let shape = Shape::new(model, world, &storage, skips_branches);
    let (mut source, mut tables) = (shape.definitions() + include_str!("c/grid.h"), Vec::new());
    let variant = |symbol: &str, rule: &Rule, slices: usize, uniforms: Hoisted| Variant {
        symbol: symbol.into(),
        slices,
        has_temporaries: false,
        has_usual_case: false,
        uniforms,
        extremes: Vec::new(),
        cost: (rule.cost(32) as f64 * crate::guards::likely_share(model, rule)) as usize / slices,
    };
    let mut kernels = Vec::new();
    for (index, routine) in routines.iter().enumerate() {
        let symbol = format!("process_{index}");
        let (text, uniforms) = single::kernel(&symbol, &shape, &routine.single, &mut tables);
        source += &text;
        let single = Some(variant(&symbol, &routine.single, 1, uniforms));
        kernels.push(Kernel { single, ..routine.kernel.clone() });
    }
    let processes = routines.iter().map(|Routine { kernel, fused, .. }| {
        let (rule, slices) = fused.as_ref()?;
        Some(fused::Process { rule, slices: *slices, stencil: &kernel.stencil })
    });
    let processes: Vec<_> = processes.collect::<Option<_>>().unwrap_or_default();
    let fused_tile = fused::Tile::new(&shape, &processes, features.shared_bytes);
    if let Some(tile) = &fused_tile {
        let (text, uniforms) = tile.kernel(&processes, &mut tables);
        source += &text;
        for ((kernel, process), uniforms) in kernels.iter_mut().zip(&processes).zip(uniforms) {
            kernel.dense = Some(variant(fused::SYMBOL, process.rule, process.slices, uniforms));
        }
    }
    let mut reductions = Vec::new();
    if !is_init {
        let mask = world.masked.then(|| storage[model.mask_field()]);
        for reduce in Reduce::all(model, world, &storage, features) {
            let symbol = format!("reduce_{}", reductions.len());
            source += &reduce.kernel(&symbol, mask);
            reductions.push((reduce, symbol));
        }
    }
    let rules = || routines.iter().map(|routine| &routine.single);
    let tracks = rules().any(|rule| rule.woken.is_some());
    let private_bytes = |rule: &Rule| rule.arrays.iter().map(|it| it.length * it.ty.bytes()).sum();
    GpuProgram {
        tile: single::tile(&shape),
        fused_tile: fused_tile.map(|tile| tile.size),
        reductions,
        can_trap: rules().any(can_trap),
        stamps: tracks,
        floats: [Ty::F32, Ty::F64]
            .into_iter()
            .filter(|&ty| rules().any(|rule| needs(rule, ty)))
            .collect(),
        private_bytes: rules().map(private_bytes).max().unwrap_or(0),
        program: Program {
            is_init,
            source,
            vector_cells: if shape.is_bits { 64 } else { 1 },
            storage,
            kernels,
            tracks,
            reads_position: true,
            tables,
        },
    }
}

/// What is the same for all cells is worked out on the host.
fn needs(rule: &Rule, ty: Ty) -> bool {
    let has_it = |id: &Id| rule.graph[*id].ty == ty;
    rule.results().any(|id| has_it(&id))
        || rule.has(|node| {
            node.level > Level::Uniform && (node.ty == ty || node.operands.iter().any(has_it))
        })
}

fn loaded_planes(rule: &Rule) -> Vec<PlaneId> {
    let loads = rule.live().into_iter().filter_map(|id| match rule.graph[id].kind {
        Kind::Load { plane, .. } => Some(plane),
        _ => None,
    });
    each_once(loads)
}

fn stored_planes(rule: &Rule) -> Vec<PlaneId> {
    each_once(rule.stores.iter().map(|store| store.plane))
}

fn each_once(planes: impl Iterator<Item = PlaneId>) -> Vec<PlaneId> {
    Vec::from_iter(planes.collect::<std::collections::BTreeSet<_>>())
}

/// Indents lines by their braces.
fn indented(source: &str) -> String {
    let (mut text, mut depth) = (String::new(), 0);
    for line in source.lines().map(str::trim) {
        let here = depth - usize::from(line.starts_with('}'));
        text += &format!("{}{line}\n", "  ".repeat(here));
        depth = depth + line.matches('{').count() - line.matches('}').count();
    }
    text
}
