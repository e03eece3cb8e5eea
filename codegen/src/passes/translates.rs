//! Finds the nodes of a 2-D rule that are the same expression at different places, as the flux
//! through a cell's west face is that through the east face of the cell before.

use carpet_lang::{Op, Ty};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Id, Kind, Level, commutes};

/// In slices and along x, so that later places are greater.
pub type Place = [i32; 2];

/// Nodes of one `class` give the same value where their places fall on the same cell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Translate {
    pub class: usize,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Operand {
    Uniform(Id),
    /// With its place counted from that of its user.
    Moving(Translate),
}

/// For each node, what it is a translate of. A node that depends on where its cell is has nothing.
pub fn translates(graph: &Graph) -> Vec<Option<Translate>> {
    let mut classes: FxHashMap<(Kind, Ty, Vec<Operand>), usize> = FxHashMap::default();
    let mut found: Vec<Option<Translate>> = Vec::new();
    for id in graph.ids() {
        let node = &graph[id];
        let described = match node.kind {
            _ if node.level < Level::Lanes => None,
            Kind::Load { plane, offset: [x, _, slice] } => {
                Some((Kind::Load { plane, offset: [0; 3] }, vec![], [slice, x]))
            }
            // The magnitude of a difference is the same either way round.
            Kind::Op(Op::Abs) if let Some(pair) = graph.matches::<2>(node.operands[0], Op::Sub) => {
                operands(graph, &found, &pair, true).map(|(all, place)| (node.kind, all, place))
            }
            Kind::Op(_) | Kind::Lookup(_) => {
                let from = graph[node.operands[0]].ty;
                let is_unordered = matches!(node.kind, Kind::Op(op) if commutes(op, from));
                let all = operands(graph, &found, &node.operands, is_unordered);
                all.map(|(all, place)| (node.kind, all, place))
            }
            _ => None,
        };
        found.push(described.map(|(kind, operands, place)| {
            let next = classes.len();
            Translate { class: *classes.entry((kind, node.ty, operands)).or_insert(next), place }
        }));
    }
    found
}

/// The operands as seen from the latest of their places, and that place.
fn operands(
    graph: &Graph,
    found: &[Option<Translate>],
    ids: &[Id],
    is_unordered: bool,
) -> Option<(Vec<Operand>, Place)> {
    let place = ids.iter().filter_map(|id| Some(found[id.index()]?.place)).max()?;
    let operands = ids.iter().map(|&id| match found[id.index()] {
        Some(Translate { class, place: own }) => Some(Operand::Moving(Translate {
            class,
            place: [own[0] - place[0], own[1] - place[1]],
        })),
        None => (graph[id].level <= Level::Uniform).then_some(Operand::Uniform(id)),
    });
    let mut operands = operands.collect::<Option<Vec<_>>>()?;
    if is_unordered {
        operands.sort_unstable();
    }
    Some((operands, place))
}
