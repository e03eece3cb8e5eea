//! A kernel that applies every operation to every type, so that a device can be held to the
//! interpreter's arithmetic.

use std::fmt;

use carpet_lang::{Bits, Op, Ty};

use super::Features;
use super::arithmetic::{of_bits, operation, to_bits};

pub const SYMBOL: &str = "operations";

/// One thing to try on three operands of type `from`.
#[derive(Clone, Copy, Debug)]
pub enum Case {
    Operation {
        op: Op,
        ty: Ty,
        from: Ty,
    },
    /// `a * b + c`, which a compiler must not contract.
    ProductAndSum(Ty),
}

/// The kernel's words are `COUNT` triples of operands for each of the types, and then `COUNT`
/// results for each of the cases.
pub struct Exactness {
    pub types: Vec<Ty>,
    pub cases: Vec<Case>,
    pub source: String,
}

impl Case {
    pub fn types(self) -> [Ty; 2] {
        match self {
            Case::Operation { ty, from, .. } => [ty, from],
            Case::ProductAndSum(ty) => [ty; 2],
        }
    }

    pub fn expected(self, [a, b, c]: [Bits; 3]) -> Bits {
        match self {
            Case::Operation { op, ty, from } => op.apply(ty, from, [a, b, c]),
            Case::ProductAndSum(ty) => {
                Op::Add.apply(ty, ty, [Op::Mul.apply(ty, ty, [a, b, 0]), c, 0])
            }
        }
    }

    fn expression(self) -> String {
        let [a, b, c] = ["a", "b", "c"].map(String::from);
        match self {
            Case::Operation { op, ty, from } => operation(op, ty, from, &[a, b, c][..op.arity()]),
            Case::ProductAndSum(ty) => {
                let product = format!("({})", operation(Op::Mul, ty, ty, &[a, b]));
                operation(Op::Add, ty, ty, &[product, c])
            }
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Case::Operation { op, ty, from } => {
                write!(f, "`{}` from `{from}` to `{ty}`", op.name())
            }
            Case::ProductAndSum(ty) => write!(f, "`a * b + c` in `{ty}`"),
        }
    }
}

impl Exactness {
    pub fn new(features: Features) -> Exactness {
        use Ty::*;
        let mut types = vec![Bool, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64];
        types.retain(|&ty| features.has(ty));
        let (mut cases, mut body) = (Vec::new(), String::new());
        for (index, &from) in types.iter().enumerate() {
            body += &format!("{{\nconst i32 operands = HEADING + 3 * ({index} * count + at);\n");
            for (position, name) in ["a", "b", "c"].iter().enumerate() {
                let value = of_bits(from, &format!("words[operands + {position}]"));
                body += &format!("const {} {name} = {value};\n", from.rust_name());
            }
            for case in cases_on(from, &types) {
                let (ty, place) = (case.types()[0], 3 * types.len() + cases.len());
                let value = to_bits(ty, &format!("(({})({}))", ty.rust_name(), case.expression()));
                body += &format!("RESULTS[HEADING + {place} * count + at] = {value};\n");
                cases.push(case);
            }
            body += "}\n";
        }
        let source = format!(
            "KERNEL({SYMBOL}) {{
            BEGIN
            const i32 count = (i32)words[COUNT];
            for (i32 at = GROUP * THREADS + THREAD; at < count; at += groups * THREADS) {{
            {body}}}
            }}\n"
        );
        Exactness { types, cases, source }
    }
}

fn cases_on(from: Ty, types: &[Ty]) -> Vec<Case> {
    use Op::*;
    let own: &[Op] = match from.is_float() {
        true => &[Neg, Abs, Sqrt, Floor, Ceil, Trunc, Rint, Add, Sub, Mul, Div, Fma, Min, Max],
        false => &[Neg, Not, Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max],
    };
    let mut all: Vec<_> = own.iter().map(|&op| (op, from)).collect();
    all.extend([Eq, Ne, Lt, Le].map(|op| (op, Ty::Bool)));
    all.extend(types.iter().map(|&ty| (Convert, ty)));
    let is_as_wide = |ty: &&Ty| ty.width() == from.width() && ![**ty, from].contains(&Ty::Bool);
    all.extend(types.iter().filter(is_as_wide).map(|&ty| (Reinterpret, ty)));
    let operations = all.into_iter().map(|(op, ty)| Case::Operation { op, ty, from });
    operations.chain([Case::ProductAndSum(from)]).collect()
}
