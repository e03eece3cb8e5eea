//! Checks what every pass may assume of a rule. Debug builds run it after each pass.

use carpet_lang::{Op, Ty};

use super::{Graph, Id, Kind, Level, Operands, Rule};

/// Returns early with a message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

/// Describes the first thing that is wrong with the rule. That is a bug in the compiler, never a
/// mistake in the model.
pub fn validate(rule: &Rule) -> Result<(), String> {
    let graph = &rule.graph;
    for id in graph.ids() {
        check_node(rule, id)
            .map_err(|problem| format!("{id} ({:?}): {problem}", graph[id].kind))?;
    }
    for id in rule.results() {
        require!(id.index() < graph.len(), "the result {id} is not in the graph");
    }
    check_effect(graph, rule.effects)?;
    for store in &rule.stores {
        check_value(graph, store.value)?;
        require!(graph[store.value].scope.is_none(), "{} is stored inside a loop", store.value);
    }
    if let Some(usual) = &rule.usual {
        check_type(graph, usual.exception, Ty::Bool)?;
        check_effect(graph, usual.effects)?;
        require!(usual.stores.len() == rule.stores.len(), "the usual case lacks a store");
    }
    rule.woken.map_or(Ok(()), |woken| check_type(graph, woken, Ty::Bool))
}

fn check_node(rule: &Rule, id: Id) -> Result<(), String> {
    let (graph, node) = (&rule.graph, &rule.graph[id]);
    for &operand in &node.operands {
        require!(operand < id, "its operand {operand} does not come before it");
    }
    let Some(operands) = Operands::of(node.kind, &node.operands) else {
        return Err(format!("it cannot have {} operand(s)", node.operands.len()));
    };
    require!(node.range.low <= node.range.high, "its range is empty");
    if matches!(node.kind, Kind::Op(_) | Kind::Lookup(_)) {
        for &operand in &node.operands {
            check_value(graph, operand)?;
            require!(graph[operand].level <= node.level, "it is more uniform than {operand}");
        }
    }
    let element_type = |array: usize| match rule.arrays.get(array) {
        Some(array) => Ok(array.ty),
        None => Err(format!("there is no array {array}")),
    };
    match operands {
        Operands::None if let Kind::Temporary { index, offset: [_, slice] } = node.kind => {
            require!(index < rule.temporaries.len(), "there is no temporary {index}");
            require!(slice <= 0, "that slice has not been worked out");
            Ok(())
        }
        Operands::None => Ok(()),
        Operands::Gather { element, offset } => {
            check_index(graph, element)?;
            offset.into_iter().try_for_each(|distance| check_index(graph, distance))
        }
        Operands::Lookup { index } => check_index(graph, index),
        Operands::Select { condition, then, otherwise } => {
            check_type(graph, condition, Ty::Bool)?;
            check_type(graph, then, node.ty)?;
            check_type(graph, otherwise, node.ty)
        }
        Operands::Op { op, arguments } => check_operation(graph, op, node.ty, arguments),
        Operands::Trap { previous, mask } | Operands::LoopBegin { previous, mask } => {
            check_effect(graph, previous)?;
            check_type(graph, mask, Ty::Bool)
        }
        Operands::LocalClear { array, previous } => {
            element_type(array)?;
            check_effect(graph, previous)
        }
        Operands::LocalLoad { array, previous, mask, index } => {
            check_effect(graph, previous)?;
            check_type(graph, mask, Ty::Bool)?;
            check_index(graph, index)?;
            check_type(graph, id, element_type(array)?)
        }
        Operands::LocalStore { array, previous, mask, index, value } => {
            check_effect(graph, previous)?;
            check_type(graph, mask, Ty::Bool)?;
            check_index(graph, index)?;
            check_type(graph, value, element_type(array)?)
        }
        Operands::Phi { begin, first } => {
            require!(graph[begin].kind == Kind::LoopBegin, "{begin} does not begin a loop");
            check_type(graph, first, node.ty)
        }
        Operands::LoopEnd { previous, begin, again, back_edges } => {
            check_effect(graph, previous)?;
            require!(graph[begin].kind == Kind::LoopBegin, "{begin} does not begin a loop");
            check_type(graph, again, Ty::Bool)?;
            for edge in back_edges.iter() {
                let phi = &graph[edge.phi];
                let is_own = matches!(phi.kind, Kind::Phi { .. }) && phi.scope == Some(begin);
                require!(is_own, "{} is not a phi of this loop", edge.phi);
                check_type(graph, edge.next, phi.ty)?;
            }
            Ok(())
        }
        Operands::LoopResult { end, value } => {
            require!(graph[end].kind == Kind::LoopEnd, "{end} does not end a loop");
            require!(node.level >= Level::Scalar, "a loop cannot be hoisted out of its kernel");
            check_type(graph, value, node.ty)
        }
    }
}

fn check_operation(graph: &Graph, op: Op, ty: Ty, arguments: &[Id]) -> Result<(), String> {
    let from = graph[arguments[0]].ty;
    arguments.iter().try_for_each(|&argument| check_type(graph, argument, from))?;
    let is_possible = match op {
        Op::Convert => true,
        Op::Chop => from.is_float() && ty == Ty::I32,
        Op::Reinterpret => from.width() == ty.width(),
        _ if op.is_comparison() => ty == Ty::Bool,
        _ => ty == from,
    };
    require!(is_possible, "it cannot make {} from {}", ty.rust_name(), from.rust_name());
    Ok(())
}

fn check_type(graph: &Graph, id: Id, ty: Ty) -> Result<(), String> {
    check_value(graph, id)?;
    require!(graph[id].ty == ty, "{id} is {}, not {}", graph[id].ty.rust_name(), ty.rust_name());
    Ok(())
}

fn check_index(graph: &Graph, id: Id) -> Result<(), String> {
    require!(graph[id].ty.is_integer(), "the index {id} is not an integer");
    Ok(())
}

fn check_value(graph: &Graph, id: Id) -> Result<(), String> {
    let kind = graph[id].kind;
    require!(!kind.is_effect() || matches!(kind, Kind::LocalLoad(_)), "{id} has no value");
    Ok(())
}

fn check_effect(graph: &Graph, id: Id) -> Result<(), String> {
    require!(graph[id].kind.is_effect(), "{id} is not an effect");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{PlaneId, Store};

    const START: Id = Id(0);
    const LOAD: Id = Id(1);
    const SUM: Id = Id(2);

    /// What the validator says of a rule that doubles a field, once `damage` has changed it.
    fn verdict(damage: impl FnOnce(&mut Rule)) -> String {
        let mut graph = Graph::default();
        let effects = graph.add(Kind::Start, Ty::Bool, &[]);
        let load = graph.add(Kind::Load { plane: PlaneId::new(0), offset: [0; 3] }, Ty::F32, &[]);
        let stores = vec![Store {
            plane: PlaneId::new(0),
            slice: 0,
            value: graph.binary(Op::Add, load, load),
        }];
        let mut rule = Rule::new(graph, stores, effects);
        damage(&mut rule);
        validate(&rule).err().unwrap_or_else(|| "valid".into())
    }

    #[test]
    fn accepts_a_sound_rule() {
        assert_eq!(verdict(|_| {}), "valid");
    }

    #[test]
    fn catches_broken_operands() {
        let with = |ids: &[Id]| verdict(|rule| rule.graph.nodes[SUM.index()].operands = ids.into());
        assert_eq!(with(&[LOAD]), "v2 (Op(Add)): it cannot have 1 operand(s)");
        assert_eq!(with(&[LOAD, SUM]), "v2 (Op(Add)): its operand v2 does not come before it");
        assert_eq!(with(&[LOAD, START]), "v2 (Op(Add)): v0 has no value");
    }

    #[test]
    fn catches_a_wrong_type_or_level() {
        assert_eq!(
            verdict(|rule| rule.graph.nodes[SUM.index()].ty = Ty::F64),
            "v2 (Op(Add)): it cannot make f64 from f32"
        );
        assert_eq!(
            verdict(|rule| rule.graph.nodes[SUM.index()].level = Level::Uniform),
            "v2 (Op(Add)): it is more uniform than v1"
        );
    }

    #[test]
    fn catches_broken_results() {
        assert_eq!(verdict(|rule| rule.effects = SUM), "v2 is not an effect");
        assert_eq!(verdict(|rule| rule.woken = Some(SUM)), "v2 is f32, not bool");
        assert_eq!(verdict(|rule| rule.effects = Id(9)), "the result v9 is not in the graph");
    }
}
