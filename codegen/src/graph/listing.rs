//! A rule as text, for `check --emit ir` and `check --emit passes`.

use std::fmt;

use super::{Id, Kind, Level, Range, Rule, Store};

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let graph = &self.graph;
        let show = |id: Id| graph.bits(id).map_or(id.to_string(), |bits| graph[id].ty.show(bits));
        for id in self.live().into_iter().filter(|&id| graph[id].level > Level::Constant) {
            let node = &graph[id];
            let depth = std::iter::successors(node.scope, |&begin| graph[begin].scope).count();
            write!(f, "{:1$}{id}: {2} = ", "", 2 + 2 * depth, node.ty.rust_name())?;
            match node.kind {
                Kind::Op(op) => write!(f, "{}", op.name())?,
                Kind::Load { plane, offset } => write!(f, "load plane {plane} at {offset:?}")?,
                Kind::Temporary { index, offset } => {
                    write!(f, "load temporary {index} at {offset:?}")?
                }
                Kind::Phi { .. } => write!(f, "phi")?,
                Kind::LocalClear(array) => write!(f, "clear array {array} after")?,
                Kind::LocalLoad(array) => write!(f, "load array {array} after")?,
                Kind::LocalStore(array) => write!(f, "store array {array} after")?,
                Kind::LoopBegin => write!(f, "loop_begin")?,
                Kind::LoopEnd => write!(f, "loop_end")?,
                Kind::LoopResult => write!(f, "loop_result")?,
                kind => write!(f, "{}", format!("{kind:?}").to_lowercase())?,
            }
            node.operands.iter().try_for_each(|&operand| write!(f, " {}", show(operand)))?;
            if node.level < Level::Lanes {
                write!(f, "  ; {}", format!("{:?}", node.level).to_lowercase())?;
            }
            if node.ty.is_integer() && node.range != Range::of(node.ty) {
                write!(f, "  ; {} to {}", node.range.low, node.range.high)?;
            }
            writeln!(f)?;
        }
        for (index, temporary) in self.temporaries.iter().enumerate() {
            writeln!(
                f,
                "  temporary {index} in round {} = {}",
                temporary.round,
                show(temporary.value)
            )?;
        }
        let store = |f: &mut fmt::Formatter, Store { plane, slice, value }: &Store| {
            writeln!(f, "  store plane {plane} in slice {slice} = {}", show(*value))
        };
        self.stores.iter().try_for_each(|it| store(f, it))?;
        if let Some(usual) = &self.usual {
            writeln!(f, "  or, if no lane has {}:", show(usual.exception))?;
            usual.stores.iter().try_for_each(|it| store(f, it))?;
        }
        self.woken.iter().try_for_each(|&woken| writeln!(f, "  wake where {}", show(woken)))
    }
}
