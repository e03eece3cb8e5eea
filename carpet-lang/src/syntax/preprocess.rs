//! Carries out the `#` directives.

use super::ast::{Binary, Expr, ExprKind, Unary};
use super::lex::{Token, lex_until_error};
use super::macros::Macros;
use super::parse;
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::ir::Ty;
use crate::limits;
use crate::source::{Sources, Span};

/// Gives the text of a file that the model includes, or says why it cannot.
pub type Includes<'a> = &'a (dyn Fn(&str) -> Result<String, String> + Sync);

/// The `given` macros cannot be redefined or undefined. A directive that has an error is passed
/// over, and the first error comes with the tokens.
pub fn preprocess(
    sources: &mut Sources,
    file: u32,
    includes: Includes,
    given: &[(String, String)],
) -> (Vec<Token>, Option<Diagnostic>) {
    let (macros, output, once, error) = Default::default();
    let mut preprocessor = Preprocessor { sources, includes, macros, output, once, error };
    let imposed =
        given.iter().try_for_each(|(name, value)| preprocessor.macros.impose(name, value));
    let outcome = imposed.and_then(|()| preprocessor.file(file, 0));
    (preprocessor.output, preprocessor.error.or(outcome.err()))
}

const STANDARD_HEADERS: &str = "assert ctype errno float inttypes limits malloc math memory \
    stdarg stdbool stddef stdint stdio stdlib string strings sys/time sys/types tgmath time \
    unistd values";

const DIRECTIVES: [&str; 11] = [
    "define", "undef", "include", "if", "ifdef", "ifndef", "elif", "else", "endif", "error",
    "pragma",
];

/// The type names that a standard header brings. Its constants and functions are always known.
fn header_types(header: &str) -> &'static [(&'static str, &'static str)] {
    match header {
        "stdbool" => &[("bool", "_Bool")],
        "stddef" | "stdlib" | "stdio" => &[("size_t", "unsigned long")],
        "stdint" | "inttypes" => &[
            ("int8_t", "char"),
            ("uint8_t", "unsigned char"),
            ("int16_t", "short"),
            ("uint16_t", "unsigned short"),
            ("int32_t", "int"),
            ("uint32_t", "unsigned"),
            ("int64_t", "long"),
            ("uint64_t", "unsigned long"),
        ],
        _ => &[],
    }
}

struct Preprocessor<'a> {
    sources: &'a mut Sources,
    includes: Includes<'a>,
    macros: Macros,
    output: Vec<Token>,
    /// Files that said `#pragma once`.
    once: Vec<String>,
    error: Option<Diagnostic>,
}

/// An open `#if`.
struct Conditional {
    span: Span,
    active: bool,
    /// Whether the branches still to come are ruled out.
    decided: bool,
}

impl Preprocessor<'_> {
    fn file(&mut self, file: u32, depth: usize) -> Result<(), Diagnostic> {
        let (tokens, unclosed) = lex_until_error(&self.sources.files[file as usize].text, file);
        self.error = self.error.take().or(unclosed);
        let mut open: Vec<Conditional> = Vec::new();
        let mut text = Vec::new();
        for line in tokens.chunk_by(|_, next| !next.starts_line) {
            let active = open.last().is_none_or(|conditional| conditional.active);
            match line {
                [hash] if hash.is("#") => {}
                [hash, word, rest @ ..] if hash.is("#") => {
                    self.flush(&mut text)?;
                    let outcome = match self.conditional(word, rest, active, &mut open) {
                        Ok(false) if active => self.directive(word, rest, depth),
                        other => other.map(drop),
                    };
                    // An included file stops at its error, which may be that it includes itself.
                    match outcome {
                        Err(error) if depth == 0 => drop(self.error.get_or_insert(error)),
                        other => other?,
                    }
                }
                _ if active => text.extend_from_slice(line),
                _ => {}
            }
        }
        let flushed = self.flush(&mut text);
        open.pop().map_or(flushed, |unclosed| {
            Err(Diagnostic::error(unclosed.span, "this has no `#endif`"))
        })
    }

    fn flush(&mut self, text: &mut Vec<Token>) -> Result<(), Diagnostic> {
        self.output.extend(self.macros.expand(&std::mem::take(text), 0)?);
        Ok(())
    }

    /// Follows `#if` and its kin, and says whether `word` was one of them.
    fn conditional(
        &mut self,
        word: &Token,
        rest: &[Token],
        active: bool,
        open: &mut Vec<Conditional>,
    ) -> Result<bool, Diagnostic> {
        let stray = || Diagnostic::error(word.span, format!("`#{}` without `#if`", word.text));
        let decided = match &*word.text {
            "if" | "ifdef" | "ifndef" => !active,
            "elif" | "else" => open.pop().ok_or_else(stray)?.decided,
            "endif" => return open.pop().map(|_| true).ok_or_else(stray),
            _ => return Ok(false),
        };
        let active = !decided
            && match &*word.text {
                "ifdef" => self.macros.is_defined(&macro_name(word, rest)?.text),
                "ifndef" => !self.macros.is_defined(&macro_name(word, rest)?.text),
                "else" => true,
                _ => self.condition(word, rest)?,
            };
        open.push(Conditional { span: word.span, active, decided: decided || active });
        Ok(true)
    }

    fn condition(&mut self, word: &Token, mut rest: &[Token]) -> Result<bool, Diagnostic> {
        let mut tokens = Vec::new();
        while let [token, after @ ..] = rest {
            let name;
            (name, rest) = match after {
                _ if !token.is("defined") => (None, after),
                [open, name, close, after @ ..] if open.is("(") && close.is(")") => {
                    (Some(name), after)
                }
                _ => (Some(macro_name(token, after)?), &after[1..]),
            };
            tokens.push(name.map_or(token.clone(), |name| {
                token.respelt(if self.macros.is_defined(&name.text) { "1" } else { "0" })
            }));
        }
        let tokens = self.macros.expand(&tokens, 0)?;
        Ok(evaluate(&parse::condition(&tokens, word.span)?)? != 0)
    }

    fn directive(&mut self, word: &Token, rest: &[Token], depth: usize) -> Result<(), Diagnostic> {
        match &*word.text {
            "define" => self.macros.define(macro_name(word, rest)?, &rest[1..])?,
            "undef" => self.macros.undefine(&macro_name(word, rest)?.text),
            "include" => self.include(word, rest, depth)?,
            "pragma" if rest.first().is_some_and(|token| token.is("once")) => {
                self.once.push(self.sources.file(word.span).name.clone());
            }
            "pragma" => {}
            "error" => {
                let words: Vec<_> = rest.iter().map(|token| &*token.text).collect();
                return Err(Diagnostic::error(word.span, words.join(" ")));
            }
            other => {
                let error = Diagnostic::error(word.span, format!("unknown directive `#{other}`"));
                return Err(error.with_help(did_you_mean(other, DIRECTIVES)));
            }
        }
        Ok(())
    }

    fn include(&mut self, word: &Token, rest: &[Token], depth: usize) -> Result<(), Diagnostic> {
        let written: String = rest.iter().map(|token| &*token.text).collect();
        let span = rest.iter().map(|token| token.span).reduce(Span::through).unwrap_or(word.span);
        let between = |open, close| written.strip_prefix(open)?.strip_suffix(close);
        let Some(name) = between('"', '"').or(between('<', '>')) else {
            return Err(Diagnostic::error(span, "expected a file name in quotes"));
        };
        let header = name.strip_suffix(".h").unwrap_or_default();
        if STANDARD_HEADERS.split(' ').any(|standard| standard == header) {
            for (name, meaning) in header_types(header) {
                let body: Vec<_> = meaning.split(' ').map(|text| word.respelt(text)).collect();
                self.macros.define(&word.respelt(name), &body)?;
            }
            return Ok(());
        }
        if self.once.iter().any(|seen| seen == name) {
            return Ok(());
        }
        if depth >= limits::PREPROCESSOR_DEPTH || self.sources.files.len() > 1000 {
            return Err(Diagnostic::error(span, "too many files: does one include itself?"));
        }
        let text = (self.includes)(name).map_err(|cause| {
            Diagnostic::error(span, format!("cannot include `{name}`: {cause}"))
        })?;
        let file = self.sources.add(name, &text);
        self.file(file, depth + 1)
    }
}

fn macro_name<'a>(word: &Token, rest: &'a [Token]) -> Result<&'a Token, Diagnostic> {
    let missing = || Diagnostic::error(word.span, "expected the name of a macro");
    rest.first().filter(|token| token.is_name()).ok_or_else(missing)
}

/// The condition of an `#if`, in which every number is a `long` and an unknown name is 0.
fn evaluate(expr: &Expr) -> Result<i64, Diagnostic> {
    Ok(match &expr.kind {
        ExprKind::Number(ty, bits) if !ty.is_float() => *bits as i64,
        ExprKind::Name(_) => 0,
        ExprKind::Unary(Unary::Plus, operand) => evaluate(operand)?,
        ExprKind::Unary(Unary::Minus, operand) => evaluate(operand)?.wrapping_neg(),
        ExprKind::Unary(Unary::Complement, operand) => !evaluate(operand)?,
        ExprKind::Unary(Unary::Not, operand) => (evaluate(operand)? == 0).into(),
        ExprKind::Choice(condition, then, otherwise) => {
            evaluate(if evaluate(condition)? != 0 { then } else { otherwise })?
        }
        ExprKind::Binary(binary, left, right) => {
            let (a, b) = (evaluate(left)? as u64, evaluate(right)? as u64);
            match *binary {
                Binary::Plain(op) => op.apply(Ty::I64, Ty::I64, [a, b, 0]) as i64,
                Binary::Swapped(op) => op.apply(Ty::I64, Ty::I64, [b, a, 0]) as i64,
                Binary::AndAlso => (a != 0 && b != 0).into(),
                Binary::OrElse => (a != 0 || b != 0).into(),
                Binary::Comma => b as i64,
            }
        }
        _ => return Err(Diagnostic::error(expr.span, "`#if` takes only whole numbers")),
    })
}
