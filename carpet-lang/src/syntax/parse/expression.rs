//! The syntax tree of expressions, by C's precedence.

use std::sync::LazyLock;

use pest::pratt_parser::{self, Assoc, PrattParser};

use super::{GRAMMAR, Pair, Parts, Rule, Tree, children};
use crate::ir::{Op, Ty};
use crate::syntax::ast::{Binary, Expr, ExprKind, TypeName, Unary};
use crate::syntax::literal;

static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    use Rule::*;
    use pratt_parser::Op as Level;
    let loosest = PrattParser::new()
        .op(Level::infix(assign, Assoc::Right))
        .op(Level::infix(choice, Assoc::Right));
    [or_else, and_also, bit_or, bit_xor, bit_and, equality, order, shift, sum, product]
        .into_iter()
        .fold(loosest, |parser, rule| parser.op(Level::infix(rule, Assoc::Left)))
        .op(Level::prefix(unary) | Level::prefix(cast))
        .op(Level::postfix(index)
            | Level::postfix(arguments)
            | Level::postfix(substate)
            | Level::postfix(member)
            | Level::postfix(count))
});

impl Tree<'_> {
    pub(super) fn expression(&self, pair: Pair) -> Expr {
        if pair.as_rule() == Rule::expression {
            return sequence(children(pair).map(|p| self.expression(p)).collect());
        }
        PRECEDENCE
            .map_primary(|pair| self.primary(pair))
            .map_prefix(|pair, operand| self.prefix(pair, operand))
            .map_postfix(|operand, pair| self.postfix(operand, pair))
            .map_infix(|left, pair, right| self.infix(left, pair, right))
            .parse(children(pair))
    }

    fn primary(&self, pair: Pair) -> Expr {
        let span = self.span(&pair);
        let text = pair.as_str().trim_end();
        let number = |(ty, bits)| ExprKind::Number(ty, bits);
        let kind = match pair.as_rule() {
            Rule::expression => return self.expression(pair),
            Rule::name => Ok(ExprKind::Name(text.into())),
            Rule::number => literal::number(text).map(number),
            Rule::character => literal::character(text).map(number),
            Rule::compound => {
                let mut parts = Parts::of(pair);
                let ty = self.type_name(parts.one());
                Ok(ExprKind::Compound(ty, self.initialiser(parts.one()).into()))
            }
            Rule::size_of_type => Ok(ExprKind::SizeOfType(self.type_name(Parts::of(pair).one()))),
            _ => children(pair)
                .map(|string| literal::string(string.as_str().trim_end()))
                .collect::<Result<Vec<_>, _>>()
                .map(|strings| ExprKind::Text(strings.concat())),
        };
        let kind = kind.unwrap_or_else(|message| {
            self.report(span, message);
            ExprKind::Number(Ty::I32, 0)
        });
        Expr { span, kind }
    }

    fn type_name(&self, cast: Pair) -> Box<TypeName> {
        let mut parts = Parts::of(cast);
        let specifiers = self.specifiers(parts.one());
        Box::new(TypeName { specifiers, stars: parts.rest().count() })
    }

    fn prefix(&self, pair: Pair, operand: Expr) -> Expr {
        let span = self.span(&pair).through(operand.span);
        let operand = Box::new(operand);
        let kind = match pair.as_str().trim_end() {
            "+" => ExprKind::Unary(Unary::Plus, operand),
            "-" => ExprKind::Unary(Unary::Minus, operand),
            "!" => ExprKind::Unary(Unary::Not, operand),
            "~" => ExprKind::Unary(Unary::Complement, operand),
            "*" => ExprKind::Unary(Unary::Dereference, operand),
            "&" => ExprKind::Unary(Unary::AddressOf, operand),
            "sizeof" => ExprKind::Unary(Unary::SizeOf, operand),
            text @ ("++" | "--") => {
                let one = Box::new(Expr { span, kind: ExprKind::Number(Ty::I32, 1) });
                ExprKind::Assign(operation(&text[1..]), operand, one)
            }
            _ => ExprKind::Cast(self.type_name(pair), operand),
        };
        Expr { span, kind }
    }

    fn postfix(&self, operand: Expr, pair: Pair) -> Expr {
        let span = operand.span.through(self.span(&pair));
        let operand = Box::new(operand);
        let kind = match pair.as_rule() {
            Rule::index => ExprKind::Index(operand, self.expression(Parts::of(pair).one()).into()),
            Rule::substate => ExprKind::Substate(operand, self.name(pair)),
            Rule::member => {
                let structure = match pair.as_str().starts_with("->") {
                    true => {
                        Expr { span, kind: ExprKind::Unary(Unary::Dereference, operand) }.into()
                    }
                    false => operand,
                };
                ExprKind::Member(structure, self.name(Parts::of(pair).one()))
            }
            Rule::count => ExprKind::Count(operation(&pair.as_str()[..1]).expect(GRAMMAR), operand),
            _ => ExprKind::Call(operand, children(pair).map(|p| self.expression(p)).collect()),
        };
        Expr { span, kind }
    }

    fn infix(&self, left: Expr, pair: Pair, right: Expr) -> Expr {
        let span = left.span.through(right.span);
        let (left, right) = (Box::new(left), Box::new(right));
        let text = pair.as_str().trim_end();
        let kind = match (pair.as_rule(), text) {
            (Rule::assign, _) => ExprKind::Assign(operation(&text[..text.len() - 1]), left, right),
            (Rule::choice, _) => {
                ExprKind::Choice(left, self.expression(Parts::of(pair).one()).into(), right)
            }
            (_, "&&") => ExprKind::Binary(Binary::AndAlso, left, right),
            (_, "||") => ExprKind::Binary(Binary::OrElse, left, right),
            (_, ">") => ExprKind::Binary(Binary::Swapped(Op::Lt), left, right),
            (_, ">=") => ExprKind::Binary(Binary::Swapped(Op::Le), left, right),
            _ => ExprKind::Binary(Binary::Plain(operation(text).expect(GRAMMAR)), left, right),
        };
        Expr { span, kind }
    }
}

/// Joins by the comma operator, in a balanced tree so that a long list is not a deep one.
fn sequence(mut parts: Vec<Expr>) -> Expr {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let right = sequence(parts.split_off(parts.len() / 2));
    let left = sequence(parts);
    let span = left.span.through(right.span);
    Expr { span, kind: ExprKind::Binary(Binary::Comma, left.into(), right.into()) }
}

fn operation(symbol: &str) -> Option<Op> {
    Some(match symbol {
        "+" => Op::Add,
        "-" => Op::Sub,
        "*" => Op::Mul,
        "/" => Op::Div,
        "%" => Op::Rem,
        "&" => Op::And,
        "|" => Op::Or,
        "^" => Op::Xor,
        "<<" => Op::Shl,
        ">>" => Op::Shr,
        "==" => Op::Eq,
        "!=" => Op::Ne,
        "<" => Op::Lt,
        "<=" => Op::Le,
        _ => return None,
    })
}
