//! The driver: takes each routine through the passes, in order, to the source of its kernels.

use carpet_lang::World;
use carpet_lang::ir::Model;
use carpet_lang::source::Span;

use crate::cpu::{Library, Shape, likely_share};
use crate::explain::{Note, explain};
use crate::graph::{Assumptions, Kind, Node, Position, Range, Rule, lower};
use crate::passes::{self, narrowest_type};
use crate::program::{Kernel, Program, Stencil, Stored};
use crate::target::{Target, Technique, Vectors};

pub struct Compiled {
    pub program: Program,
    /// The bounds on each field within which the program is right.
    pub ranges: Vec<Range>,
    /// Each kernel's rule as it was emitted.
    pub listing: String,
    pub notes: Vec<Note>,
}

/// How the cells of a vector lie in a register.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lanes {
    Bits,
    /// Lanes of this width fill one register, and wider ones several.
    Of(u32),
}

/// Why a model's cells are not bits.
#[derive(Clone, Copy)]
pub(crate) enum NotBits {
    SwitchedOff,
    Field(usize),
    Operation(Span),
    TooManyGates,
}

/// Compiles `init` if no ranges are given, or else the processes for fields that start within
/// those ranges. Needs [`carpet_lang::limits::STACK`].
pub fn compile(
    model: &Model,
    world: &World,
    target: &Target,
    present: Option<&[Range]>,
) -> Compiled {
    let fields = 0..model.field_count() + usize::from(world.masked);
    let declared: Vec<_> = fields.map(|field| Range::of(model.field_type(field))).collect();
    let unrolls = target.uses(Technique::Unrolling);
    let given = Assumptions { model, world, ranges: &declared, unrolls };
    let routines = model.routines(present.is_none());
    let prepared = |rules: Vec<Rule>| -> Vec<Rule> {
        rules.iter().map(|rule| passes::group_sums(&passes::thresholds(rule))).collect()
    };
    let as_declared = || {
        (declared.clone(), prepared(routines.iter().map(|each| lower(given, &each.body)).collect()))
    };

    let (mut ranges, mut rules) = present.map_or_else(as_declared, |present| {
        let (ranges, rules) =
            passes::field_ranges(Assumptions { ranges: &starting(model, present), ..given });
        (ranges, prepared(rules))
    });
    let width = lane_width(model, &rules);
    let not_bits = match present.is_some() && target.uses(Technique::BitPlanes) {
        true => try_bits(model, target, &rules, &ranges, width).err(),
        false => Some(NotBits::SwitchedOff),
    };
    let lanes = match not_bits {
        None => Lanes::Bits,
        Some(_) if target.uses(Technique::NarrowLanes) => Lanes::Of(width),
        Some(_) => {
            (ranges, rules) = as_declared();
            Lanes::Of(32)
        }
    };
    let storage =
        ranges.iter().enumerate().map(|(field, &range)| match (lanes, model.field_type(field)) {
            (Lanes::Bits, _) => Stored::Digits { count: range.digits(), is_signed: range.low < 0 },
            (_, ty) if ty.is_float() || range == Range::of(ty) => Stored::Plain(ty),
            _ => Stored::Plain(narrowest_type(range, 8)),
        });
    let storage: Vec<_> = storage.collect();

    let tracked: Vec<_> = rules.iter().map(|rule| passes::track(rule, model, &ranges)).collect();
    let never_sleeps =
        |rule: &Rule| rule.woken.is_some_and(|woken| rule.graph.bits(woken) == Some(1));
    let tracks = present.is_some()
        && target.uses(Technique::QuietTiles)
        && !tracked.iter().any(|(rule, _)| never_sleeps(rule));

    let footprints = rules.iter().zip(routines).map(|(rule, routine)| {
        let mut stencil = Stencil::of_rule(rule);
        if rule.has_effects() {
            // The interpreter looks into faults and prints, and reads what the passes dropped.
            let whole = Stencil::of_routine(model, world, routine);
            stencil.reach_to(whole.reach);
            stencil.reads.extend(whole.reads);
            stencil.reads_around.extend(whole.reads_around);
        }
        stencil
    });
    let footprints: Vec<_> = footprints.collect();
    let reach = footprints.iter().map(|stencil| stencil.reach[0]).max().unwrap_or(0);
    let shape = Shape::new(model, target, lanes, &storage, reach);
    let finisher = Finisher { model, target, lanes, ranges: &ranges };
    let mut library = Library::new(&shape);
    let mut kernels = Vec::new();
    for (index, ((rule, (tracked, watch)), stencil)) in
        rules.iter().zip(tracked).zip(footprints).enumerate()
    {
        let finish = |rule| finisher.finish(rule).expect("`try_bits` has tried it");
        let plain = finish(rule);
        let cost = (plain.cost(shape.floor) as f64 * likely_share(&plain)) as usize * shape.span
            / shape.lanes;
        let dense = present.and_then(|_| finisher.dense(rule, &plain, shape.floor));
        let single = if tracks { finish(&tracked) } else { plain };
        let single = Some(library.add(&format!("single_{index}"), &single, None));
        let dense =
            dense.map(|(rule, slices)| library.add(&format!("dense_{index}"), &rule, Some(slices)));
        kernels.push(Kernel { stencil, single, dense, watch, consults: rule.has_effects(), cost });
    }
    let (source, tables, listing) = library.finish();
    let vector_cells = shape.span * if lanes == Lanes::Bits { 64 } else { 1 };
    let is_position = |node: &Node| matches!(node.kind, Kind::Position(at) if !matches!(at, Position::Lane | Position::Valid(_)));
    let reads_position = rules.iter().any(|rule| rule.has(is_position));
    let program = Program {
        is_init: present.is_none(),
        source,
        storage,
        vector_cells,
        kernels,
        tracks,
        reads_position,
        tables,
    };
    let notes = explain(model, target, &program, &rules, not_bits);
    Compiled { program, ranges, listing, notes }
}

/// The values that fields are likely to start with: what `init` writes, and 0 or 1 from files.
pub fn likely_ranges(model: &Model, world: &World) -> Vec<Range> {
    let mut ranges =
        starting(model, &vec![Range::new(0, 1); model.field_count() + usize::from(world.masked)]);
    if let Some(init) = &model.init {
        let rule = lower(Assumptions { model, world, ranges: &ranges, unrolls: true }, &init.body);
        rule.stores.iter().for_each(|store| {
            ranges[store.plane] = ranges[store.plane].join(rule.graph[store.value].range)
        });
    }
    ranges
}

/// Cells beyond the edge and outside the domain read 0, whatever the others hold.
fn starting(model: &Model, present: &[Range]) -> Vec<Range> {
    let ranges = present.iter().enumerate().map(|(field, range)| match model.field_type(field) {
        ty if ty.is_float() => Range::of(ty),
        _ => range.join(Range::ZERO),
    });
    ranges.collect()
}

/// The instructions for 64 cells, in registers of 512 bits.
fn lane_cost(model: &Model, rules: &[Rule], width: u32) -> usize {
    let narrowed = rules.iter().map(|rule| passes::narrow(&passes::legalise(rule), width, model));
    narrowed.map(|rule| rule.cost(width) * width as usize / 8).sum()
}

/// Narrow lanes make long vectors, in which branches are seldom skipped and loops run longer, so
/// they have to save a good part of the work.
fn lane_width(model: &Model, rules: &[Rule]) -> u32 {
    if rules
        .iter()
        .any(|rule| rule.has(|node| matches!(node.kind, Kind::LocalStore(_) | Kind::LocalLoad(_))))
    {
        return 32;
    }
    let costs = [32, 16, 8].map(|width| (lane_cost(model, rules, width), width));
    costs
        .into_iter()
        .reduce(|best, next| if next.0 * 10 < best.0 * 8 { next } else { best })
        .map_or(32, |best| best.1)
}

fn try_bits(
    model: &Model,
    target: &Target,
    rules: &[Rule],
    ranges: &[Range],
    width: u32,
) -> Result<(), NotBits> {
    if let Some(field) = ranges.iter().position(|range| range.digits() > 8) {
        return Err(NotBits::Field(field));
    }
    let mut gates = 0;
    for rule in rules {
        gates += circuit(rule, ranges, target).map_err(NotBits::Operation)?.cost(64);
        passes::bit_planes(&passes::track(rule, model, ranges).0, ranges)
            .map_err(NotBits::Operation)?;
    }
    // A gate serves 512 cells.
    if gates > 6 * lane_cost(model, rules, width) || gates > 4000 {
        Err(NotBits::TooManyGates)
    } else {
        Ok(())
    }
}

/// The rule in the gates that the target has.
fn circuit(rule: &Rule, ranges: &[Range], target: &Target) -> Result<Rule, Span> {
    let gates = passes::bit_planes(rule, ranges)?;
    Ok(if target.vectors == Vectors::Avx512 { passes::fuse_logic(&gates) } else { gates })
}

/// The last passes, which every variant of a kernel goes through.
struct Finisher<'a> {
    model: &'a Model,
    target: &'a Target,
    lanes: Lanes,
    ranges: &'a [Range],
}

impl Finisher<'_> {
    /// `None` if the rule cannot be a circuit.
    fn finish(&self, rule: &Rule) -> Option<Rule> {
        match self.lanes {
            Lanes::Of(width) => {
                Some(passes::narrow(&passes::legalise(rule), width, self.model).pruned())
            }
            Lanes::Bits => circuit(rule, self.ranges, self.target).ok(),
        }
    }

    /// A second kernel, and the slices that it takes at once, if the rule is light enough for
    /// the bookkeeping of the first to matter.
    fn dense(&self, rule: &Rule, plain: &Rule, floor: u32) -> Option<(Rule, usize)> {
        let cost = plain.cost(floor);
        let is_straight = !rule.has(|node| match node.kind {
            Kind::Start | Kind::Trap => false,
            kind => kind.is_effect() || matches!(kind, Kind::Gather { .. }),
        });
        let can_share =
            is_straight && self.model.dimension > 1 && self.target.uses(Technique::RowSharing);
        for slices in [4, 2].into_iter().filter(|_| can_share && cost < 1000) {
            let Some(shared) = self.finish(&passes::share_rows(rule, slices as i32)) else {
                continue;
            };
            let joint = shared.cost(floor);
            // What does not fit the registers costs more than it shares.
            let room = if self.target.vectors == Vectors::Avx512 { 240 } else { 110 };
            if joint <= room || joint * 3 < cost * slices * 2 {
                return Some((shared, slices));
            }
        }
        (is_straight && cost <= 240).then(|| (plain.clone(), 1))
    }
}
