//! The sizes of a program's vectors, and the two ways in which a kernel can visit them.

use carpet_lang::Ty;
use carpet_lang::ir::Model;

use crate::graph::Rule;
use crate::guards::likely_share;
use crate::layout::Layout;
use crate::program::Stored;
use crate::target::{Architecture, Compiler, Target, Technique, Vectors};

/// What all the kernels of a program have in common.
pub struct Shape<'a> {
    pub(super) model: &'a Model,
    pub(super) vectors: Vectors,
    pub(super) architecture: Architecture,
    pub(super) compiler: Compiler,
    /// In bits.
    register_width: u32,
    pub(super) skips_branches: bool,
    /// The width of lane at which a vector is one register.
    pub(super) floor: u32,
    pub(super) lanes: usize,
    /// The lanes for each bit of a tile's masks, which the engine takes for a vector. A short
    /// vector would make short tiles, so one bit may stand for several.
    pub span: usize,
    /// The type of each plane's elements.
    pub(super) planes: Vec<Ty>,
    /// How many lanes at either end of a vector the next vector can read.
    pub(super) edge: usize,
}

impl<'a> Shape<'a> {
    /// `reach` is how many cells along a row any kernel reads.
    pub fn new(
        model: &'a Model,
        target: &Target,
        layout: Layout,
        storage: &[Stored],
        reach: usize,
    ) -> Self {
        let planes = storage.iter().flat_map(|&stored| match stored {
            Stored::Plain(ty) => vec![ty],
            Stored::Digits { .. } => vec![Ty::U64; stored.planes()],
        });
        let lanes = (target.register_width() / layout.floor()) as usize;
        let span = match layout {
            Layout::Bits => lanes,
            Layout::Lanes { .. } => lanes.max(if model.dimension == 1 { 64 } else { 16 }),
        };
        Shape {
            model,
            vectors: target.vectors,
            architecture: target.architecture,
            compiler: target.compiler,
            register_width: target.register_width(),
            skips_branches: target.uses(Technique::BranchSkipping),
            floor: layout.floor(),
            lanes,

            span,
            planes: planes.collect(),
            edge: reach.div_ceil(layout.cells_per_lane()).min(span),
        }
    }

    /// Roughly the instructions that `span` lanes take, given the branches that they may skip.
    pub fn likely_cost(&self, rule: &Rule) -> usize {
        let usual = rule.usual_part();
        (usual.cost(self.floor) as f64 * likely_share(self.model, &usual)) as usize * self.span
            / self.lanes
    }

    pub(super) fn has_neon(&self) -> bool {
        (self.architecture, self.vectors) == (Architecture::Arm, Vectors::Baseline)
    }

    /// How many lanes of this width one register holds.
    pub(super) fn per_register(&self, width: u32) -> usize {
        (self.register_width / width) as usize
    }
}

/// Which vectors a kernel visits.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Schedule {
    /// The vectors that it is told to, a slice at a time.
    #[default]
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

    pub fn slices(self) -> usize {
        match self {
            Schedule::Single => 1,
            Schedule::Dense { slices } => slices,
        }
    }
}
