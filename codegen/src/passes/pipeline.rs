//! Runs lists of passes. After each pass it validates the rule, and can keep its listing.

use carpet_lang::ir::Model;
use carpet_lang::source::Span;

use super::{
    bit_planes, fuse_logic, group_sums, legalise, narrow, row_parity, share_rows, share_translates,
    split_upwind, thresholds, track, usual_case,
};
use crate::graph::{Range, Rule, validate};

/// A rewrite of a rule. The file of the same name says what it is for.
#[derive(Clone, Copy, Debug)]
pub enum Pass {
    Thresholds,
    GroupSums,
    Track,
    ShareRows {
        slices: usize,
    },
    RowParity {
        parity: i32,
    },
    SplitUpwind,
    UsualCase,
    ShareTranslates,
    Legalise,
    Narrow {
        floor: u32,
    },
    /// [`Rule::pruned`].
    Prune,
    BitPlanes,
    FuseLogic,
}

impl Pass {
    pub fn name(self) -> &'static str {
        match self {
            Pass::Thresholds => "thresholds",
            Pass::GroupSums => "group_sums",
            Pass::Track => "track",
            Pass::ShareRows { .. } => "share_rows",
            Pass::RowParity { .. } => "row_parity",
            Pass::SplitUpwind => "split_upwind",
            Pass::UsualCase => "usual_case",
            Pass::ShareTranslates => "share_translates",
            Pass::Legalise => "legalise",
            Pass::Narrow { .. } => "narrow",
            Pass::Prune => "prune",
            Pass::BitPlanes => "bit_planes",
            Pass::FuseLogic => "fuse_logic",
        }
    }

    fn apply(self, rule: &Rule, model: &Model, ranges: &[Range]) -> Result<Rule, Span> {
        Ok(match self {
            Pass::Thresholds => thresholds::thresholds(rule),
            Pass::GroupSums => group_sums::group_sums(rule),
            Pass::Track => track::track(rule, model, ranges),
            Pass::ShareRows { slices } => share_rows::share_rows(rule, slices as i32),
            Pass::RowParity { parity } => row_parity::row_parity(rule, parity),
            Pass::SplitUpwind => split_upwind::split_upwind(rule),
            Pass::UsualCase => usual_case::usual_case(rule, model),
            Pass::ShareTranslates => share_translates::share_translates(rule),
            Pass::Legalise => legalise::legalise(rule),
            Pass::Narrow { floor } => narrow::narrow(rule, floor, model),
            Pass::Prune => rule.pruned(),
            Pass::BitPlanes => bit_planes::bit_planes(rule, ranges)?,
            Pass::FuseLogic => fuse_logic::fuse_logic(rule),
        })
    }
}

/// The listing of a rule as one pass left it.
#[derive(Clone, Debug)]
pub struct Dump {
    pub pass: &'static str,
    pub listing: String,
}

/// A rule with the dumps of the passes that led to it. The compiler tries passes whose results it
/// then rejects, and their dumps go with them.
#[derive(Clone)]
pub struct Traced {
    pub rule: Rule,
    /// Empty unless [`Pipeline::keeps_dumps`].
    pub dumps: Vec<Dump>,
}

/// What passes need besides the rule.
pub struct Pipeline<'a> {
    pub model: &'a Model,
    /// The bounds on each field under which the rules were lowered.
    pub ranges: Vec<Range>,
    pub keeps_dumps: bool,
}

impl Pipeline<'_> {
    /// Takes in a rule that has just been lowered.
    pub fn start(&self, rule: Rule) -> Traced {
        self.record("lower", rule, &[])
    }

    /// Runs the passes in order. The error is the place in the model that has no circuit.
    pub fn try_run(&self, input: &Traced, passes: &[Pass]) -> Result<Traced, Span> {
        let mut latest = None;
        for pass in passes {
            let before = latest.as_ref().unwrap_or(input);
            let rule = pass.apply(&before.rule, self.model, &self.ranges)?;
            latest = Some(self.record(pass.name(), rule, &before.dumps));
        }
        Ok(latest.unwrap_or_else(|| input.clone()))
    }

    /// Runs passes that cannot fail, which is all but [`Pass::BitPlanes`].
    pub fn run(&self, input: &Traced, passes: &[Pass]) -> Traced {
        self.try_run(input, passes).expect("only `bit_planes` can fail")
    }

    pub fn record(&self, pass: &'static str, rule: Rule, earlier: &[Dump]) -> Traced {
        if cfg!(debug_assertions)
            && let Err(problem) = validate(&rule)
        {
            panic!("the pass `{pass}` broke the graph: {problem}");
        }
        let mut dumps = earlier.to_vec();
        if self.keeps_dumps {
            dumps.push(Dump { pass, listing: rule.to_string() });
        }
        Traced { rule, dumps }
    }
}

/// The two rules of a routine, of which the `single` kernel gets one.
pub struct RulePair {
    pub plain: Traced,
    /// The same rule after [`Pass::Track`].
    pub tracked: Traced,
}
