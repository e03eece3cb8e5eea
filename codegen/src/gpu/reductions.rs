//! The kernels for the reductions that a model's steering asks for.

use carpet_lang::action::Reducer;
use carpet_lang::ir::Model;
use carpet_lang::{FieldId, Ty, World};
use serde::{Deserialize, Serialize};

use super::Features;
use super::arithmetic::in_memory;
use crate::program::Stored;

/// What one kernel reduces. Fields that are alike share it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reduce {
    pub reducer: Reducer,
    pub stored: Stored,
    /// The field's declared type.
    pub ty: Ty,
}

impl Reduce {
    pub fn new(model: &Model, storage: &[Stored], reducer: Reducer, field: FieldId) -> Reduce {
        Reduce { reducer, stored: storage[field], ty: model.field_type(field) }
    }

    /// Those that the device is to do. The host does any other.
    pub(super) fn all(
        model: &Model,
        world: &World,
        storage: &[Stored],
        features: Features,
    ) -> Vec<Reduce> {
        let mut all = Vec::new();
        for (reducer, substate) in model.reducers_in_sweeps() {
            for field in model.substates[substate].fields {
                let reduce = Reduce::new(model, storage, reducer, field);
                // A product closes up the cells of a domain, which changes their lanes.
                let is_closed_up =
                    reduce.is_ordered() && reducer == Reducer::Product && world.masked;
                if !is_closed_up
                    && [reduce.ty, reducer.ty(reduce.ty)].iter().all(|&ty| features.has(ty))
                    && !all.contains(&reduce)
                {
                    all.push(reduce);
                }
            }
        }
        all
    }

    fn is_real(self) -> bool {
        self.reducer.ty(self.ty).is_float()
    }

    /// If so, its results are the leaves of the first block, those of the last, and then the value
    /// of each block. If not, they are a value for each group.
    pub fn is_ordered(self) -> bool {
        self.is_real() && matches!(self.reducer, Reducer::Sum | Reducer::Product)
    }

    pub(super) fn kernel(self, symbol: &str, mask: Option<Stored>) -> String {
        let (element, is_bits) = match self.stored {
            Stored::Plain(ty) => (in_memory(ty), false),
            Stored::Digits { .. } => ("u64", true),
        };
        let mut macros = vec![("ELEMENT", element.into()), ("JOIN(a, b)", self.join())];
        if !self.is_ordered() {
            let flag = if let Some(Stored::Plain(ty)) = mask { in_memory(ty) } else { "u64" };
            let outside = mask.map_or("0".into(), |_| format!("INPUT({flag}, words[MASK])[at]"));
            macros.push(("OUTSIDE(at)", outside));
            macros.push(("UNIT", if is_bits { "64" } else { "1" }.into()));
            macros.push(("ADD(at, inside)", self.add().replace('\n', " ")));
        }
        let body = match self.is_ordered() {
            true => include_str!("c/reduce_in_order.h"),
            false => include_str!("c/reduce_in_any_order.h"),
        };
        let defined = macros.iter().map(|(name, text)| format!("#define {name} {text}\n"));
        let undefined =
            macros.iter().map(|it| format!("#undef {}\n", it.0.split('(').next().unwrap_or(it.0)));
        let [defined, undefined]: [String; 2] = [defined.collect(), undefined.collect()];
        format!("{defined}KERNEL({symbol}) {{\n{body}}}\n{undefined}")
    }

    /// The twin of the engine's `combine`. In order it works on doubles, and otherwise on words.
    fn join(self) -> String {
        // This key orders doubles as `total_cmp` does.
        let key = |word: &str| match self.ty {
            Ty::F32 | Ty::F64 => format!("(i64)({word} ^ (u64)((i64){word} >> 63) >> 1)"),
            Ty::U64 => word.into(),
            _ => format!("(i64){word}"),
        };
        let (a, b) = (key("(a)"), key("(b)"));
        match self.reducer {
            Reducer::Sum | Reducer::Count | Reducer::Cells => "((a) + (b))".into(),
            Reducer::Product => "((a) * (b))".into(),
            Reducer::Min => format!("({a} < {b} ? (a) : (b))"),
            Reducer::Max => format!("({a} > {b} ? (a) : (b))"),
            Reducer::BitAnd => "((a) & (b))".into(),
            Reducer::BitOr => "((a) | (b))".into(),
            Reducer::BitXor => "((a) ^ (b))".into(),
        }
    }

    /// Adds to `total` those cells at `at` that have their bit in `inside`.
    fn add(self) -> String {
        let Stored::Digits { count, is_signed } = self.stored else {
            let (counts, word) = match self.reducer {
                Reducer::Cells => ("true", "1"),
                Reducer::Count => ("true", "values[at] != 0"),
                _ if self.is_real() => ("values[at] == values[at]", "bits_of_f64((f64)values[at])"),
                _ => ("true", "(u64)values[at]"),
            };
            return format!(
                "if (inside && {counts}) {{ const u64 word = {word}; total = JOIN(total, word); }}"
            );
        };
        let digit = |position: u32| format!("values[at + {position} * (words[PLANE_BYTES] / 8)]");
        let number = |of: &dyn Fn(String) -> String| {
            let terms = (0..count).map(|position| {
                let sign = if is_signed && position + 1 == count { "-" } else { "+" };
                format!("{sign} ((u64){} << {position})", of(digit(position)))
            });
            format!("(u64)0 {}", terms.collect::<String>())
        };
        match self.reducer {
            Reducer::Cells => "total += POPCOUNT(inside);".into(),
            Reducer::Count => {
                let digits: Vec<_> = (0..count).map(digit).collect();
                format!("total += POPCOUNT(({}) & inside);", digits.join(" | "))
            }
            Reducer::Sum => {
                format!("total += {};", number(&|it| format!("POPCOUNT({it} & inside)")))
            }
            _ => format!(
                "for (i32 bit = 0; bit < 64; bit++) if (inside >> bit & 1) {{
                const u64 word = {}; total = JOIN(total, word); }}",
                number(&|it| format!("({it} >> bit & 1)"))
            ),
        }
    }
}
