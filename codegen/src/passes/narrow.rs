//! Gives each integer the narrowest lanes that its range allows, but none under `floor` bits,
//! which is the width at which a vector fills one register.

use carpet_lang::ir::Model;
use carpet_lang::{Op, Ty};

use crate::graph::{
    BackEdge, Graph, Id, Kind, Level, Node, Operands, Range, Rule, loop_end_operands,
};

/// A table this short fits one byte shuffle.
const BYTE_TABLE: usize = 16;

pub fn narrow(rule: &Rule, floor: u32, model: &Model) -> Rule {
    let (old, wanted) = (&rule.graph, wanted_widths(rule));
    rule.rewrite(|graph, id, operands| {
        let node = &old[id];
        let ranges = node
            .operands
            .iter()
            .filter(|&&each| old[each].ty.is_integer())
            .map(|&each| old[each].range);
        let all = ranges.reduce(Range::join).unwrap_or(node.range);
        let is_on_integers = node.operands.last().is_some_and(|&last| old[last].ty.is_integer());
        let is_wide = node.level == Level::Lanes;
        // Narrowing a value only to widen it again for its users gains nothing.
        let arriving = operands.iter().map(|&each| &graph[each]);
        let arriving = arriving.filter(|each| each.level == Level::Lanes && each.ty.is_integer());
        let arriving = match node.kind {
            Kind::Op(_) => arriving.map(|each| each.ty.width()).max().unwrap_or(0),
            _ => 0,
        };
        let floor = floor.max(arriving.min(wanted[id.index()]).min(node.ty.width()));
        let own = if is_wide && node.ty.is_integer() {
            narrowest_type(node.range, floor)
        } else {
            node.ty
        };
        let mut on = |op: Op, ty: Ty| {
            let operands =
                converted(graph, operands, |ty_now| if ty_now == Ty::Bool { ty_now } else { ty });
            graph.op(op, if op.is_comparison() { Ty::Bool } else { ty }, &operands)
        };
        let is_short_shift = matches!(
        node.named(),
        Operands::Op { op: Op::Shl | Op::Shr, arguments: &[_, count] }
            if old.bits(count).is_some() && old[count].range.high < 16
        );
        match node.kind {
            Kind::Op(Op::Convert) if is_wide => conversion(graph, node, old, operands[0], own),
            Kind::Op(op) if is_wide && is_on_integers => match op {
                // These give the right low bits from the low bits of their operands.
                Op::Add | Op::Sub | Op::Neg | Op::Not | Op::And | Op::Or | Op::Xor | Op::Select => {
                    on(op, own)
                }
                // Processors neither multiply nor shift bytes.
                Op::Mul => on(op, narrowest_type(node.range, floor.max(16))),
                _ if op.is_comparison() || matches!(op, Op::Min | Op::Max) => {
                    on(op, narrowest_type(all, floor))
                }
                _ if is_short_shift => on(op, narrowest_type(all.join(node.range), floor.max(16))),
                _ => as_before(graph, node, old, operands),
            },
            Kind::Load { .. } | Kind::Gather { .. } => {
                let operands = converted(graph, operands, |_| Ty::I32);
                graph.add_within(node.kind, own, &operands, node.range)
            }
            Kind::Lookup(table)
                if is_wide && own.width() == 8 && model.variables[table].length <= BYTE_TABLE =>
            {
                let index = graph.convert(operands[0], Ty::I8);
                graph.add_within(node.kind, own, &[index], node.range)
            }
            _ => match Operands::named(node.kind, operands) {
                Operands::Phi { begin, first } => {
                    let first = graph.convert(first, own);
                    graph.add_within(node.kind, own, &[begin, first], node.range)
                }
                Operands::LoopEnd { previous, begin, again, back_edges } => {
                    let edges = back_edges.iter().map(|BackEdge { phi, next }| BackEdge {
                        phi,
                        next: graph.convert(next, graph[phi].ty),
                    });
                    let operands = loop_end_operands(previous, begin, again, edges);
                    graph.copy(node, &operands)
                }
                Operands::LoopResult { value, .. } => {
                    graph.add_within(node.kind, graph[value].ty, operands, node.range)
                }
                _ => as_before(graph, node, old, operands),
            },
        }
    })
}

/// For each node, the widest lanes in which any of its users needs it.
fn wanted_widths(rule: &Rule) -> Vec<u32> {
    let graph = &rule.graph;
    let mut wanted = vec![0; graph.len()];
    for id in rule.live().into_iter().rev() {
        let node = &graph[id];
        let needs = |id: Id| narrowest_type(graph[id].range, 8).width();
        for &operand in &node.operands {
            let width = match node.kind {
                Kind::Op(op) if op.is_comparison() => {
                    node.operands.iter().map(|&each| needs(each)).fold(0, u32::max)
                }
                Kind::Op(Op::Convert) if node.ty.is_float() => 32,
                Kind::Op(Op::Reinterpret | Op::Div | Op::Rem) => node.ty.width(),
                Kind::Op(_) => needs(id).max(wanted[id.index()]),
                Kind::Lookup(_) if needs(id) == 8 => 8,
                _ => graph[operand].ty.width(),
            };
            wanted[operand.index()] = wanted[operand.index()].max(width);
        }
    }
    wanted
}

/// The narrowest type for a range, signed if it can be: not all processors compare unsigned lanes.
pub fn narrowest_type(range: Range, floor: u32) -> Ty {
    let widths = [8, 16, 32, 64].into_iter().filter(|&width| width >= floor);
    let mut types = widths.flat_map(|width| [true, false].map(|signed| Ty::integer(width, signed)));
    types.find(|&ty| range.fits(ty)).unwrap_or(Ty::I64)
}

fn converted(graph: &mut Graph, values: &[Id], to: impl Fn(Ty) -> Ty) -> Vec<Id> {
    values.iter().map(|&value| graph.convert(value, to(graph[value].ty))).collect()
}

/// The node in its own types, with its operands brought back to theirs.
fn as_before(graph: &mut Graph, node: &Node, old: &Graph, operands: &[Id]) -> Id {
    let restored =
        operands.iter().zip(&node.operands).map(|(&now, &was)| graph.convert(now, old[was].ty));
    let restored: Vec<_> = restored.collect();
    graph.copy(node, &restored)
}

fn conversion(graph: &mut Graph, node: &Node, old: &Graph, value: Id, own: Ty) -> Id {
    let source = &old[node.operands[0]];
    if node.ty.is_float() && source.ty.is_integer() {
        // Vectors convert from `int` best. Making the node here keeps the two steps apart.
        let whole = graph.convert(value, narrowest_type(source.range, 32));
        return graph.add(Kind::Op(Op::Convert), node.ty, &[whole]);
    }
    if node.ty.is_integer()
        && let Some((flag, is_negated)) = tested_flag(graph, value)
    {
        let flag = graph.convert(flag, own);
        return graph.with(Op::Xor, flag, is_negated.into());
    }
    if source.ty.is_float() || source.range.fits(node.ty) || own.width() == node.ty.width() {
        return graph.convert(value, if source.ty.is_float() { node.ty } else { own });
    }
    // The value wraps at a width that is narrower than the lanes.
    let (wide, Range { low, high }) = (graph.convert(value, own), Range::of(node.ty));
    let raised = graph.with(Op::Sub, wide, low);
    let wrapped = graph.with(Op::And, raised, high - low);
    graph.with(Op::Add, wrapped, low)
}

/// The 0 or 1 that a mask merely tests, and whether the mask is its opposite.
fn tested_flag(graph: &Graph, mask: Id) -> Option<(Id, bool)> {
    match (graph[mask].kind, &graph[mask].operands[..]) {
        (Kind::Op(Op::Not), &[inner]) if graph[mask].ty == Ty::Bool => {
            tested_flag(graph, inner).map(|(flag, is_negated)| (flag, !is_negated))
        }
        (Kind::Op(op @ (Op::Eq | Op::Ne)), &[flag, zero])
            if graph[flag].ty.is_integer()
                && graph[flag].range == Range::new(0, 1)
                && graph.bits(zero) == Some(0) =>
        {
            Some((flag, op == Op::Eq))
        }
        _ => None,
    }
}
