//! Arithmetic, comparisons and conversions on whole vectors.
//!
//! With AVX-512 a mask has a bit for each lane. Otherwise it is an integer vector of all ones or
//! all zeros. Either way it goes with lanes of one width, and is resized to go with another.

use carpet_lang::{Op, Ty};

use super::body::{Body, Names};
use crate::graph::{Id, Level, Node};
use crate::target::Vectors::{Avx2, Avx512};

/// An operation on single numbers, by the definitions that the interpreter uses.
fn on_numbers(op: Op, from: Ty, to: Ty, operands: &[&str]) -> String {
    let (a, b, all) = (operands[0], operands[operands.len() - 1], operands.join(", "));
    let infix = |symbol: &str| format!("({a} {symbol} {b})");
    match op {
        Op::Convert | Op::Chop => format!("({a} as {})", to.rust_name()),
        Op::Reinterpret => format!("bits::<_, {}>({a})", to.rust_name()),
        Op::Select => format!("if {a} {{ {} }} else {{ {b} }}", operands[1]),
        Op::Libm(function) => format!("(call.libm)({function}, {all})"),
        Op::Eq => infix("=="),
        Op::Ne => infix("!="),
        Op::Lt => infix("<"),
        Op::Le => infix("<="),
        Op::And => infix("&"),
        Op::Or => infix("|"),
        Op::Xor => infix("^"),
        Op::Not => format!("!{a}"),
        Op::Min | Op::Max => format!("{}({all})", op.name()),
        _ => format!("{}::{}({all})", if from.is_float() { "Real" } else { "Integer" }, op.name()),
    }
}

/// The type in whose lanes a mask is kept, where it is a vector.
fn mask_type(width: u32) -> Ty {
    Ty::integer(width, true)
}

impl Body<'_, '_> {
    pub(super) fn scalar_operation(&mut self, op: Op, node: &Node) -> Names {
        let operands: Vec<_> = node.operands.iter().map(|&operand| self.scalar(operand)).collect();
        let operands: Vec<_> = operands.iter().map(String::as_str).collect();
        vec![self.bind(on_numbers(op, self.graph[node.operands[0]].ty, node.ty, &operands))]
    }

    /// The width of the result's lanes, and its registers.
    pub(super) fn operation(&mut self, op: Op, node: &Node) -> (u32, Names) {
        let (vectors, ty, ids) = (self.shape.vectors, node.ty, &node.operands[..]);
        let from = self.graph[ids[ids.len() - 1]].ty;
        if from == Ty::Bool && ty == Ty::Bool {
            let wide = ids.iter().filter(|&&id| self.graph[id].level == Level::Lanes);
            let width = wide.map(|&id| self.form(id)).min().unwrap_or(self.shape.floor);
            let masks: Vec<_> = ids.iter().map(|&id| self.get(id, width)).collect();
            return (width, self.mask_logic(op, &masks));
        }
        if from == Ty::Bool {
            let [one, zero] = ["1", "0"].map(|digit| {
                vec![
                    self.splat(ty, ty.width(), &format!("{digit}{}", ty.rust_name()));
                    self.count(ty.width())
                ]
            });
            let mask = self.get(ids[0], ty.width());
            return (ty.width(), self.select(ty, mask, one, zero));
        }
        if op == Op::Select && self.graph[ids[0]].level < Level::Lanes {
            let (condition, sides) =
                (self.scalar(ids[0]), [self.lanes(ids[1]), self.lanes(ids[2])]);
            let choice = |x: &[&str]| Some(on_numbers(op, ty, ty, &[&condition, x[0], x[1]]));
            return (ty.width(), self.each_register(&sides, choice).unwrap_or_default());
        }
        let count = self.graph.bits(ids[ids.len() - 1]).filter(|_| matches!(op, Op::Shl | Op::Shr));
        let mut operands: Vec<_> = ids.iter().map(|&id| self.get(id, from.width())).collect();
        let names = match op {
            Op::Convert | Op::Chop => self.convert(op, from, ty, operands.remove(0)),
            Op::Select => {
                self.select(ty, operands.remove(0), operands.remove(0), operands.remove(0))
            }
            Op::Reinterpret => {
                let register = vectors.register(ty);
                operands[0]
                    .iter()
                    .map(|a| self.bind(format!("bits::<_, {register}>({a})")))
                    .collect()
            }
            _ if op.is_comparison() => {
                let to = mask_type(from.width());
                let native =
                    self.each_register(&operands, |x| vectors.compare(op, from, x[0], x[1]));
                let test = |x: &[&str]| {
                    format!("-({} as {})", on_numbers(op, from, ty, x), to.rust_name())
                };
                let names = native
                    .unwrap_or_else(|| self.by_lane(&op.name(), &[from; 2], to, &operands, test));
                return (from.width(), names);
            }
            _ => count
                .and_then(|count| {
                    self.each_register(&operands, |x| vectors.shift(op, ty, x[0], count))
                })
                .unwrap_or_else(|| self.arithmetic(op, ty, &operands)),
        };
        (ty.width(), names)
    }

    pub(super) fn arithmetic(&mut self, op: Op, ty: Ty, operands: &[Names]) -> Names {
        let vectors = self.shape.vectors;
        self.each_register(operands, |x| vectors.arithmetic(op, ty, x)).unwrap_or_else(|| {
            self.by_lane(&op.name(), &vec![ty; operands.len()], ty, operands, |x| {
                on_numbers(op, ty, ty, x)
            })
        })
    }

    pub(super) fn select(&mut self, ty: Ty, mask: Names, then: Names, otherwise: Names) -> Names {
        let (vectors, operands) = (self.shape.vectors, [mask, then, otherwise]);
        self.each_register(&operands, |x| vectors.select(ty, x[0], x[1], x[2])).unwrap_or_else(
            || {
                let word = |x: &[&str]| format!("{0} & {1} | !{0} & {2}", x[0], x[1], x[2]);
                self.by_lane("select", &[Ty::U64; 3], Ty::U64, &operands, word)
            },
        )
    }

    pub(super) fn splat(&mut self, ty: Ty, width: u32, value: &str) -> String {
        let lanes = self.shape.vectors.width() / width;
        self.bind(match (ty, self.shape.vectors) {
            (Ty::Bool, Avx512) => format!("({value} as u{lanes}).wrapping_neg()"),
            (Ty::Bool, vectors) => vectors.splat(Ty::I32, &format!("-({value} as i32)")),
            (_, vectors) => vectors.splat(ty, value),
        })
    }

    /// Converts every lane of the registers. Fewer lanes than fill a register are repeated.
    pub(super) fn convert(&mut self, op: Op, from: Ty, to: Ty, value: Names) -> Names {
        let vectors = self.shape.vectors;
        let (before, after) = (from.width(), to.width());
        if from.is_integer() && to.is_integer() && before == after {
            return value;
        }
        let via = match (from.is_integer(), to.is_integer()) {
            (true, true) if after > 2 * before => Some(Ty::integer(2 * before, from.is_signed())),
            (true, true) if before > 2 * after => Some(Ty::integer(before / 2, true)),
            (true, false) if before < 32 => Some(Ty::I32),
            _ => None,
        };
        if let Some(via) = via {
            let value = self.convert(op, from, via, value);
            return self.convert(op, via, to, value);
        }
        let value =
            if before > after && value.len() == 1 { vec![value[0].clone(); 2] } else { value };
        let native: Option<Vec<_>> = match before.cmp(&after) {
            std::cmp::Ordering::Equal => {
                value.iter().map(|a| vectors.convert(op, from, to, a)).collect()
            }
            std::cmp::Ordering::Less => value
                .iter()
                .flat_map(|a| [0, 1].map(|half| vectors.widen(from, to, a, half)))
                .collect(),
            _ => value
                .chunks(2)
                .map(|pair| vectors.narrow(op, from, to, &pair[0], &pair[1]))
                .collect(),
        };
        match native {
            Some(expressions) => expressions.iter().map(|each| self.bind(each)).collect(),
            None => self.by_lane("convert", &[from], to, &[value], |x| on_numbers(op, from, to, x)),
        }
    }

    pub(super) fn mask_logic(&mut self, op: Op, masks: &[Names]) -> Names {
        let are_bits = self.shape.vectors == Avx512;
        self.each_register(masks, |x| are_bits.then(|| on_numbers(op, Ty::Bool, Ty::Bool, x)))
            .unwrap_or_else(|| self.arithmetic(op, Ty::U64, masks))
    }

    pub(super) fn resize_mask(&mut self, mask: Names, from: u32, to: u32) -> Names {
        if self.shape.vectors != Avx512 {
            return self.convert(Op::Convert, mask_type(from), mask_type(to), mask);
        }
        let (before, after) = (512 / from, 512 / to);
        if from < to {
            let parts = mask.iter().flat_map(|a| (0..to / from).map(move |part| (a, part * after)));
            return parts
                .map(|(a, shift)| self.bind(format!("({a} >> {shift}) as u{after}")))
                .collect();
        }
        // Joining two at a time is what the processor's own instruction does.
        let joined = mask.chunks(2).map(|pair| {
            self.bind(format!(
                "{} as u{2} | ({} as u{2}) << {before}",
                pair[0],
                pair[1],
                2 * before
            ))
        });
        let joined = joined.collect();
        if from == 2 * to { joined } else { self.resize_mask(joined, from / 2, to) }
    }

    pub(super) fn is_any(&mut self, mask: Names) -> String {
        let registers = mask.into_iter().map(|register| vec![register]);
        let any =
            registers.reduce(|a, b| self.mask_logic(Op::Or, &[a, b])).unwrap_or_default().remove(0);
        match self.shape.vectors {
            Avx512 => format!("{any} != 0"),
            Avx2 => format!("_mm256_movemask_epi8({any}) != 0"),
            _ => format!("bits::<_, u128>({any}) != 0"),
        }
    }

    /// A mask as a `u64` with a bit for each lane.
    pub(super) fn lane_bits(&mut self, mask: Id) -> String {
        let vectors = self.shape.vectors;
        let width = self.form(mask).max(self.shape.floor);
        let width = if (vectors, width) == (Avx2, 16) { 32 } else { width };
        let lanes = vectors.width() / width;
        let registers = self.get(mask, width);
        let parts = registers.iter().zip(0..).map(|(register, index)| {
            let by_lane = || {
                let lanes = format!("bits::<_, [i{width}; {lanes}]>({register})");
                format!("{lanes}.iter().rev().fold(0, |all, &lane| all << 1 | (lane & 1) as u64)")
            };
            format!(
                "{} << {}",
                vectors.mask_bits(width, register).unwrap_or_else(by_lane),
                index * lanes
            )
        });
        self.bind(parts.collect::<Vec<_>>().join(" | "))
    }

    /// Applies `instruction` to the operands' first registers, then to their second, and so on.
    pub(super) fn each_register(
        &mut self,
        operands: &[Names],
        instruction: impl Fn(&[&str]) -> Option<String>,
    ) -> Option<Names> {
        let at = |index: usize| {
            instruction(&operands.iter().map(|each| &*each[index]).collect::<Vec<_>>())
        };
        let expressions = (0..operands[0].len()).map(at).collect::<Option<Vec<_>>>()?;
        Some(expressions.iter().map(|each| self.bind(each)).collect())
    }

    /// Calls a function, written here on first use, that works out `lane` for each lane.
    fn by_lane(
        &mut self,
        name: &str,
        from: &[Ty],
        to: Ty,
        operands: &[Names],
        lane: impl Fn(&[&str]) -> String,
    ) -> Names {
        let vectors = self.shape.vectors;
        let lanes = operands[0].len() * (vectors.width() / from[0].width()) as usize;
        let registers = |ty: Ty| lanes * ty.width() as usize / vectors.width() as usize;
        let array = |ty: Ty| format!("[{}; {}]", vectors.register(ty), registers(ty));
        let name = format!("{name}_{}_{}x{lanes}", from[0].rust_name(), to.rust_name());
        self.library.helpers.entry(name.clone()).or_insert_with(|| {
            let formals = || ["a", "b", "c"].into_iter().zip(from);
            let parameters: String = formals().map(|(x, &ty)| format!(", {x}: {}", array(ty))).collect();
            let unpacked: String =
                formals().map(|(x, ty)| format!("let {x}: [{}; {lanes}] = bits({x});\n", ty.rust_name())).collect();
            let results = (0..lanes).map(|at| {
                let values: Vec<_> = formals().map(|(x, _)| format!("{x}[{at}]")).collect();
                lane(&values.iter().map(String::as_str).collect::<Vec<_>>())
            });
            let results = results.collect::<Vec<_>>().join(", ");
            format!("#[inline]\nunsafe fn {name}(call: &Call{parameters}) -> {} {{\n{unpacked}bits([{results}])\n}}\n", array(to))
        });
        let arguments: String =
            operands.iter().map(|each| format!(", [{}]", each.join(", "))).collect();
        self.bind_array(registers(to), &format!("{name}(call{arguments})"))
    }
}
