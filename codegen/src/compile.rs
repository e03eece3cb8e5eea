//! The driver: takes each routine through the passes, in order, to the source of its kernels.
//!
//! ```text
//! every routine        lower → thresholds → group_sums      `SIMPLIFY`
//! its single kernel    → track                              if cells can sleep
//! its dense kernel     → share_rows → usual_case            `cpu::dense`
//!                   or → split_upwind → usual_case → share_translates
//! both, in lanes       → legalise → narrow → prune          `Layout::passes`
//! both, on bit planes  → bit_planes → fuse_logic            `Layout::passes`
//! ```

use std::fmt::Write;

use carpet_lang::action::Reducer;
use carpet_lang::ir::{Model, Routine};
use carpet_lang::{FieldId, World};

use crate::abi::MOST_EXTREMES;
use crate::cpu::{self, Emitter, MachineCode, Schedule, Shape};
use crate::explain::{Note, explain};
use crate::gpu::{self, Features, GpuProgram};
use crate::graph::{Assumptions, Kind, Node, Position, Range, Rule, lower};
use crate::layout::{self, Layout, NotBits};
use crate::passes::{Bounded, Dump, Pass, Pipeline, RulePair, Traced, Watch, field_ranges};
use crate::program::{Extreme, Kernel, Program, Stencil};
use crate::target::{Target, Technique};

/// The passes that every routine goes through, whatever its layout.
const SIMPLIFY: &[Pass] = &[Pass::Thresholds, Pass::GroupSums];

pub struct Compiled {
    pub program: Program,
    /// If the target is Cranelift: the kernels, or why it has failed.
    pub machine_code: Option<Result<MachineCode, String>>,
    /// The bounds on each field within which the program is right.
    pub ranges: Vec<Range>,
    /// Each kernel's rule as it was emitted.
    pub listing: String,
    pub notes: Vec<Note>,
}

/// A kernel's rule after each of the passes that made it.
pub struct KernelDumps {
    pub symbol: String,
    pub dumps: Vec<Dump>,
}

/// Compiles `init` if no ranges are given, or else the processes for fields that start within
/// those ranges. Needs [`carpet_lang::limits::STACK`].
pub fn compile(
    model: &Model,
    world: &World,
    target: &Target,
    present: Option<&[Range]>,
) -> Compiled {
    let job = Job { model, world, target, present, keeps_dumps: false };
    job.emit(job.optimise())
}

/// As [`compile`], for a GPU that can work on one grid with processors of this `target`.
pub fn compile_for_gpu(
    model: &Model,
    world: &World,
    (target, features): (&Target, Features),
    present: Option<&[Range]>,
) -> (GpuProgram, Vec<Range>) {
    let job = Job { model, world, target, present, keeps_dumps: false };
    job.emit_for_gpu(job.optimise(), features)
}

/// Runs the passes as [`compile`] does, and gives the IR after each.
pub fn dump_passes(
    model: &Model,
    world: &World,
    target: &Target,
    present: Option<&[Range]>,
) -> Vec<KernelDumps> {
    let optimised = Job { model, world, target, present, keeps_dumps: true }.optimise();
    let mut all = Vec::new();
    for (index, routine) in optimised.routines.into_iter().enumerate() {
        all.push(KernelDumps {
            symbol: Schedule::Single.symbol(index),
            dumps: routine.single.dumps,
        });
        if let Some(dense) = routine.dense {
            let symbol = Schedule::Dense { slices: dense.slices }.symbol(index);
            all.push(KernelDumps { symbol, dumps: dense.traced.dumps });
        }
    }
    all
}

/// The values that fields are likely to start with: what `init` writes, and 0 or 1 from files.
pub fn likely_ranges(model: &Model, world: &World) -> Vec<Range> {
    let mut ranges = starting(model, &vec![Range::new(0, 1); world.fields(model).count]);
    if let Some(init) = &model.init {
        let rule = lower(Assumptions { model, world, ranges: &ranges, unrolls: true }, &init.body);
        for store in &rule.stores {
            ranges[store.plane.field()] =
                ranges[store.plane.field()].join(rule.graph[store.value].range);
        }
    }
    ranges
}

/// The arguments of one compilation.
struct Job<'a> {
    model: &'a Model,
    world: &'a World,
    target: &'a Target,
    present: Option<&'a [Range]>,
    keeps_dumps: bool,
}

/// A model after all passes.
struct Optimised {
    ranges: Vec<Range>,
    layout: Layout,
    not_bits: Option<NotBits>,
    /// Whether the `single` kernels say which vectors they woke.
    tracks: bool,
    routines: Vec<OptimisedRoutine>,
}

struct OptimisedRoutine {
    /// The rule after [`SIMPLIFY`], whose planes are still the model's fields.
    simplified: Rule,
    /// The same after [`Pass::Track`].
    tracked: Rule,
    /// The rule in its layout, with neither tracking nor shared rows.
    plain: Rule,
    single: Traced,
    dense: Option<cpu::Dense>,
}

impl<'a> Job<'a> {
    fn optimise(&self) -> Optimised {
        let (target, is_init) = (self.target, self.present.is_none());
        let (mut pipeline, mut simplified) = self.simplify(self.lower(self.present));

        let width = layout::lane_width(&pipeline, &simplified);
        let circuits = if !is_init && target.uses(Technique::BitPlanes) {
            layout::try_bits(&pipeline, target, &simplified, width)
        } else {
            Err(NotBits::SwitchedOff)
        };
        let not_bits = circuits.as_ref().err().copied();
        let layout = if circuits.is_ok() {
            Layout::Bits
        } else if target.uses(Technique::NarrowLanes) {
            Layout::Lanes { width }
        } else {
            (pipeline, simplified) = self.simplify(self.lower(None));
            Layout::Lanes { width: 32 }
        };
        let tracks = !is_init
            && target.uses(Technique::QuietTiles)
            && !simplified.iter().any(|routine| routine.tracked.rule.always_wakes());

        let mut circuits = circuits.unwrap_or_default().into_iter();
        let mut routines = Vec::new();
        for routine in simplified {
            let finish = |rule| pipeline.run(rule, &layout.passes(target));
            let (plain, tracked) = match circuits.next() {
                Some(circuit) => (circuit.plain, Some(circuit.tracked)),
                None => (finish(&routine.plain), None),
            };
            let single = if tracks {
                tracked.unwrap_or_else(|| finish(&routine.tracked))
            } else {
                plain.clone()
            };
            let dense = if is_init {
                None
            } else {
                cpu::dense(&pipeline, target, layout, &routine.plain, &plain)
            };
            let (simplified, tracked, plain) =
                (routine.plain.rule, routine.tracked.rule, plain.rule);
            routines.push(OptimisedRoutine { simplified, tracked, plain, single, dense });
        }
        Optimised { ranges: pipeline.ranges, layout, not_bits, tracks, routines }
    }

    /// Lowers each routine for fields that start within `present`, or else hold any value.
    fn lower(&self, present: Option<&[Range]>) -> Bounded {
        let Job { model, world, .. } = *self;
        let unrolls = self.target.uses(Technique::Unrolling);
        if let Some(present) = present {
            let ranges = &starting(model, present);
            return field_ranges(Assumptions { model, world, ranges, unrolls });
        }
        let fields = world.fields(model).iter();
        let ranges: Vec<_> = fields.map(|field| Range::of(model.field_type(field))).collect();
        let given = Assumptions { model, world, ranges: &ranges, unrolls };
        let rules = self.routines().iter().map(|routine| lower(given, &routine.body)).collect();
        Bounded { ranges, rules }
    }

    fn simplify(&self, Bounded { ranges, rules }: Bounded) -> (Pipeline<'a>, Vec<RulePair>) {
        let pipeline = Pipeline { model: self.model, ranges, keeps_dumps: self.keeps_dumps };
        let pairs = rules.into_iter().map(|rule| {
            let plain = pipeline.run(&pipeline.start(rule), SIMPLIFY);
            RulePair { tracked: pipeline.run(&plain, &[Pass::Track]), plain }
        });
        let pairs = pairs.collect();
        (pipeline, pairs)
    }

    fn emit(&self, optimised: Optimised) -> Compiled {
        let Job { model, target, .. } = *self;
        let Optimised { ranges, layout, not_bits, tracks, routines } = optimised;
        let storage = layout.storage(model, &ranges);
        let stencils = routines.iter().zip(self.routines());
        let stencils: Vec<_> =
            stencils.map(|(routine, source)| self.stencil(&routine.simplified, source)).collect();
        let reach = stencils.iter().map(|stencil| stencil.reach[0]).max().unwrap_or(0);
        let shape = Shape::new(model, target, layout, &storage, reach);

        let (mut emitter, mut listing) = (Emitter::new(&shape), String::new());
        let (mut kernels, extremes) = (Vec::new(), self.extremes(&stencils));
        for (index, (routine, stencil)) in routines.iter().zip(stencils).enumerate() {
            let mut add = |rule: &Rule, schedule: Schedule| {
                let extremes =
                    if schedule == Schedule::Single { &[][..] } else { &extremes[index] };
                let variant = emitter.add(index, rule, schedule, extremes, &stencil);
                let _ = writeln!(listing, "{}:\n{rule}", variant.symbol);
                variant
            };
            let single = Some(add(&routine.single.rule, Schedule::Single));
            let dense = routine.dense.as_ref();
            let dense = dense.map(|it| add(&it.traced.rule, Schedule::Dense { slices: it.slices }));
            kernels.push(Kernel {
                stencil,
                single,
                dense,
                watch: Watch::of(&routine.simplified, model),
                can_trap: routine.simplified.has_effects(),
                cost: shape.likely_cost(&routine.plain),
            });
        }
        let cpu::Emitted { source, machine_code, tables } = emitter.finish();
        let rules: Vec<_> = routines.into_iter().map(|routine| routine.simplified).collect();
        let program = Program {
            is_init: self.present.is_none(),
            source,
            storage,
            vector_cells: shape.span * layout.cells_per_lane(),
            kernels,
            tracks,
            reads_position: rules.iter().any(|rule| rule.has(is_grid_position)),
            tables,
        };
        let notes = explain(model, target, &program, &rules, not_bits);
        Compiled { program, machine_code, ranges, listing, notes }
    }

    fn emit_for_gpu(&self, optimised: Optimised, features: Features) -> (GpuProgram, Vec<Range>) {
        let (&Job { model, world, target, .. }, is_init) = (self, self.present.is_none());
        let Optimised { ranges, layout, tracks, routines, .. } = optimised;
        let rules = routines.iter().map(|routine| &routine.simplified);
        let layout = if layout == Layout::Bits && gpu::suits_bits(model, world, rules) {
            layout
        } else {
            Layout::Lanes { width: 32 }
        };
        let (storage, pipeline) =
            (layout.storage(model, &ranges), Pipeline { model, ranges, keeps_dumps: false });
        // A thread has one cell, which gains nothing from narrow lanes.
        let last = if layout == Layout::Bits { Pass::BitPlanes } else { Pass::Prune };
        let finish = |rule: &Rule, slices: usize| {
            pipeline
                .run(
                    &pipeline.start(rule.clone()),
                    &[Pass::ShareRows { slices }, last][usize::from(slices == 1)..],
                )
                .rule
        };
        let routines = routines.iter().zip(self.routines()).map(|(routine, source)| {
            let rule = &routine.simplified;
            let slices = if target.uses(Technique::RowSharing) {
                gpu::slices_at_once(model, rule)
            } else {
                1
            };
            gpu::Routine {
                kernel: Kernel {
                    stencil: self.stencil(rule, source),
                    watch: Watch::of(rule, model),
                    can_trap: rule.has_effects(),
                    ..Kernel::default()
                },
                single: finish(if tracks { &routine.tracked } else { rule }, 1),
                fused: (!is_init && target.uses(Technique::Fusion))
                    .then(|| (finish(rule, slices), slices)),
            }
        });
        let (routines, skips_branches) =
            (routines.collect(), target.uses(Technique::BranchSkipping));
        let input =
            gpu::Input { model, world, features, is_init, skips_branches, storage, routines };
        (gpu::emit(input), pipeline.ranges)
    }

    /// For each routine, the extremes that an adaptive step hangs on and that it is the last to change.
    fn extremes(&self, stencils: &[Stencil]) -> Vec<Vec<Extreme>> {
        let mut extremes = vec![Vec::new(); stencils.len()];
        let is_adaptive = self.model.feedback().is_some() && self.target.uses(Technique::InPlace);
        for reduction in if is_adaptive { self.model.reductions_on_every_step() } else { vec![] } {
            let (field, is_greatest) = (reduction.field, reduction.reducer == Reducer::Max);
            if let Some(last) = stencils.iter().rposition(|it| it.writes.contains(&field))
                && self.model.field_type(field).is_float()
                && (is_greatest || reduction.reducer == Reducer::Min)
                && !extremes[last].contains(&Extreme { field, is_greatest })
                && extremes[last].len() < MOST_EXTREMES
            {
                extremes[last].push(Extreme { field, is_greatest });
            }
        }
        extremes
    }

    fn stencil(&self, rule: &Rule, routine: &Routine) -> Stencil {
        let mut stencil = Stencil::of_rule(rule);
        if rule.has_effects() {
            // The interpreter looks into faults and prints, and reads what the passes dropped.
            let whole = Stencil::of_routine(self.model, self.world, routine);
            stencil.reach_to(whole.reach);
            stencil.reads.extend(whole.reads);
            stencil.reads_around.extend(whole.reads_around);
        }
        stencil
    }

    fn routines(&self) -> &'a [Routine] {
        self.model.routines(self.present.is_none())
    }
}

/// The ranges that kernels see at first. Cells beyond the edge and outside the domain read 0,
/// whatever the others hold.
fn starting(model: &Model, present: &[Range]) -> Vec<Range> {
    let ranges = FieldId::enumerate(present).map(|(field, range)| match model.field_type(field) {
        ty if ty.is_float() => Range::of(ty),
        _ => range.join(Range::ZERO),
    });
    ranges.collect()
}

/// Whether the node tells where the vector is in the grid, and not just in its tile.
fn is_grid_position(node: &Node) -> bool {
    matches!(node.kind, Kind::Position(at) if !matches!(at, Position::Lane | Position::Valid(_)))
}
