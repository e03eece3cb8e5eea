//! Says which optimisations a model gets, and what in it stands in the way of the others.

use std::collections::BTreeSet;

use carpet_lang::ir::Model;
use carpet_lang::source::Span;
use carpet_lang::{FieldId, Op, Ty};

use crate::graph::{Kind, Level, Node, Operands, Rule};
use crate::guards::likely_share;
use crate::layout::NotBits;
use crate::program::{Program, Stored, Variant};
use crate::target::{Target, Technique};

#[derive(Clone, Debug)]
pub struct Note {
    pub topic: String,
    pub applies: bool,
    pub text: String,
    /// The place in the model that the note is about.
    pub span: Option<Span>,
}

impl Note {
    pub fn new(
        topic: impl ToString,
        applies: bool,
        text: impl Into<String>,
        span: Option<Span>,
    ) -> Note {
        Note { topic: topic.to_string(), applies, text: text.into(), span }
    }
}

pub(crate) fn explain(
    model: &Model,
    target: &Target,
    program: &Program,
    rules: &[Rule],
    not_bits: Option<NotBits>,
) -> Vec<Note> {
    let first = |is_it: &dyn Fn(&Rule, &Node) -> bool| {
        let nodes = rules
            .iter()
            .flat_map(|rule| rule.live().into_iter().map(move |id| (rule, &rule.graph[id])));
        nodes.filter(|(rule, node)| is_it(rule, node)).map(|(_, node)| node.span).next()
    };
    let cells = program.vector_cells;
    let mut notes = vec![Note::new(
        "vectors",
        true,
        format!("{cells} cells at once, with {}", target.vectors),
        None,
    )];
    notes.push(fusion(model));
    notes.push(bit_planes(model, program, not_bits));
    notes.extend(narrow_lanes(model, program));

    let is_double = |node: &Node| {
        node.level == Level::Lanes
            && node.ty == Ty::F64
            && matches!(node.kind, Kind::Op(Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Fma))
            // `powf` and its like use `double` for rare arguments, which the modeller cannot help.
&& !model.float_library_calls.contains(&node.span)
    };
    if model.substates.iter().all(|substate| substate.ty != Ty::F64)
        && let Some(span) = first(&|_, node| is_double(node))
    {
        let text = "this is done in `double`, at half the speed; `0.5f` and `powf` keep to `float`";
        notes.push(Note::new("float lanes", false, text, Some(span)));
    }

    let loop_span = first(&|_, node| node.kind == Kind::LoopBegin);
    notes.push(match loop_span {
        Some(_) => {
            let text =
                "this loop is long, or its length depends on data or a parameter, so it runs until its last lane is done";
            Note::new(Technique::Unrolling, false, text, loop_span)
        }
        None => Note::new(Technique::Unrolling, true, "no loop is left in the kernels", None),
    });
    let by_lane = first(&|rule, node| match node.named() {
        Operands::LocalLoad { index, .. } | Operands::LocalStore { index, .. } => {
            rule.graph[index].level == Level::Lanes
        }
        Operands::Gather { .. } => {
            node.operands.iter().any(|&each| rule.graph[each].level == Level::Lanes)
        }
        Operands::Op { op: Op::Div | Op::Rem, arguments: &[dividend, _] } => {
            node.level == Level::Lanes
                && node.ty.is_integer()
                && !rule.graph[dividend].range.fits(Ty::I32)
        }
        _ => false,
    });
    if by_lane.is_some() {
        notes.push(Note::new(
            "whole vectors",
            false,
            "this has no vector form, and runs cell by cell",
            by_lane,
        ));
    }

    if rules.iter().any(|rule| likely_share(model, rule) < 1.0) {
        notes.push(Note::new(
            Technique::BranchSkipping,
            true,
            "a vector skips the branches that none of its cells takes",
            None,
        ));
    }
    let slices =
        program.kernels.iter().filter_map(|kernel| Some(kernel.dense.as_ref()?.slices)).max();
    notes.push(match slices.filter(|&slices| slices > 1) {
        Some(slices) => Note::new(
            Technique::RowSharing,
            true,
            format!("{slices} rows share their loads and sums"),
            None,
        ),
        None if model.dimension == 1 => {
            Note::new(Technique::RowSharing, false, "the grid has one row", None)
        }
        None => {
            Note::new(Technique::RowSharing, false, "the rule is too long to gain by it", loop_span)
        }
    });
    let has = |is_it: fn(&Variant) -> bool| {
        program.kernels.iter().filter_map(|it| it.dense.as_ref()).any(is_it)
    };
    let no_dense = program.kernels.iter().any(|kernel| kernel.dense.is_none());
    let blocker = first(&|_, node| {
        matches!(
            node.kind,
            Kind::LoopBegin | Kind::Gather { .. } | Kind::LocalLoad(_) | Kind::LocalStore(_)
        )
    });
    let techniques = [
        (
            Technique::UsualCase,
            has(|dense| dense.has_usual_case),
            "most vectors skip the tests for edges, flagged cells or shifted rows",
        ),
        (
            Technique::FaceSharing,
            has(|dense| dense.has_temporaries),
            "what neighbouring cells both need is worked out once",
        ),
    ];
    for (technique, applies, gain) in techniques {
        notes.push(match blocker {
            _ if applies => Note::new(technique, true, gain, None),
            Some(_) if no_dense => {
                Note::new(technique, false, "this stays a loop, or needs a computed index", blocker)
            }
            _ if technique == Technique::FaceSharing && model.dimension != 2 => {
                Note::new(technique, false, "the grid does not have two dimensions", None)
            }
            _ => Note::new(technique, false, "there is too little to save", None),
        });
    }
    notes.push(match program.storage.first() {
        _ if model.dimension == 1 => {
            Note::new(Technique::InPlace, false, "the grid has one row", None)
        }
        Some(Stored::Digits { .. }) => {
            Note::new(Technique::InPlace, false, "the cells are bit planes", None)
        }
        _ => Note::new(Technique::InPlace, true, "steps that are not fused copy no cells", None),
    });
    let moving = first(&|_, node| node.kind == Kind::Input(carpet_lang::ir::Input::Step));
    notes.push(match (program.tracks, moving) {
        (true, None) if let Some(names) = steered_names(model, program) => Note::new(
Technique::QuietTiles,
true,
format!("cells around which nothing changes are skipped, unless they use {names} while steering changes it"),
None,
),
(true, None) => Note::new( Technique::QuietTiles,
            true,
            "cells around which nothing changes are skipped",
            None,
        ),
        (true, _) => Note::new(
            Technique::QuietTiles,
            true,
            "except for the cells that this draw or step bears on",
            moving,
        ),
        (false, _) => Note::new(
            Technique::QuietTiles,
            false,
            "every cell depends on a draw or on the step",
            moving,
        ),
    });
    for note in &mut notes {
        if target.without.iter().any(|technique| technique.to_string() == note.topic) {
            *note = Note::new(&note.topic, false, "switched off", None);
        }
    }
    notes
}

/// The steered variables that keep the cells that use them awake, if there are any.
fn steered_names(model: &Model, program: &Program) -> Option<String> {
    let steered: BTreeSet<_> = program.kernels.iter().flat_map(|it| it.watch.steered()).collect();
    let names: Vec<_> =
        steered.iter().map(|&it| format!("`{}`", model.variables[it].name)).collect();
    (!names.is_empty()).then(|| names.join(" or "))
}

/// Steering ends a sweep where it changes, going by a reduction, something that cells read.
fn fusion(model: &Model) -> Note {
    if let Some(until) = model.processes.iter().find_map(|process| process.until_stable) {
        let text = "all cells must be done with a repetition before the next can begin";
        return Note::new(Technique::Fusion, false, text, Some(until.span));
    }
    if let Some(span) = model.feedback() {
        let text = "cells read this, and it follows a reduction on every step";
        return Note::new(Technique::Fusion, false, text, Some(span));
    }
    let until = if model.steering.is_empty() {
        ""
    } else {
        ", up to any at which steering acts on a reduction"
    };
    Note::new(Technique::Fusion, true, format!("a sweep takes several steps{until}"), None)
}

fn field_name(model: &Model, field: FieldId) -> &str {
    model
        .substates
        .iter()
        .find(|substate| substate.fields.contains(field))
        .map_or("the domain", |s| &s.name)
}

fn bit_planes(model: &Model, program: &Program, not_bits: Option<NotBits>) -> Note {
    let (text, span) = match not_bits {
        None => {
            let planes: usize = program.storage.iter().map(|stored| stored.planes()).sum();
            (format!("a cell is {planes} bit(s), and the rule a logic circuit"), None)
        }
        Some(NotBits::SwitchedOff) => ("switched off".into(), None),
        Some(NotBits::Field(field)) if model.field_type(field).is_float() => {
            (format!("`{}` is a `{}`", field_name(model, field), model.field_type(field)), None)
        }
        Some(NotBits::Field(field)) => {
            (format!("`{}` may grow beyond 8 bits", field_name(model, field)), None)
        }
        Some(NotBits::Operation(span)) => ("this has no small circuit".into(), Some(span)),
        Some(NotBits::TooManyGates) => {
            ("the circuit would be slower than narrow lanes".into(), None)
        }
    };
    Note::new(Technique::BitPlanes, not_bits.is_none(), text, span)
}

fn narrow_lanes(model: &Model, program: &Program) -> Option<Note> {
    let narrowed = model.substates.iter().filter_map(|substate| {
        match program.storage[substate.fields.first] {
            Stored::Plain(ty) if ty.is_integer() => {
                Some(format!("`{}` in {} bits", substate.name, ty.width()))
            }
            _ => None,
        }
    });
    let narrowed: Vec<_> = narrowed.collect();
    (!narrowed.is_empty())
        .then(|| Note::new(Technique::NarrowLanes, true, narrowed.join(", "), None))
}
