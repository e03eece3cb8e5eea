//! Runs the grammar over the tokens, and words its complaints.

mod cadef;
mod expression;
mod recovery;
mod statement;

use std::cell::RefCell;
use std::collections::HashSet;

use pest::Parser;
use pest::error::{Error, ErrorVariant, InputLocation};

pub use self::recovery::recovered;
use super::ast::{Expr, Item, Name};
use super::lex::Token;
use super::screen::screen;
use crate::diagnostic::{Diagnostic, did_you_mean};
use crate::limits::STACK;
use crate::source::Span;

#[derive(pest_derive::Parser)]
#[grammar = "syntax/carpet.pest"]
struct Grammar;

type Pair<'a> = pest::iterators::Pair<'a, Rule>;

const MOST_ERRORS: usize = 10;

/// pest refuses all text on a stack whose end it cannot find, such as a coroutine's.
fn parse(
    rule: Rule,
    text: &str,
) -> Result<pest::iterators::Pairs<'_, Rule>, pest::error::Error<Rule>> {
    stacker::maybe_grow(STACK / 2, STACK, || Grammar::parse(rule, text))
}

pub fn program(tokens: &[Token]) -> Result<Vec<Item>, Vec<Diagnostic>> {
    screen(tokens)?;
    let mut tokens = tokens.to_vec();
    let mut errors = Vec::new();
    while errors.len() < MOST_ERRORS {
        let tree = Tree::new(&tokens);
        let at = match parse(Rule::program, &tree.text) {
            Ok(_) if !errors.is_empty() => break,
            Ok(pairs) => {
                let items = pairs.flat_map(children).map(|pair| tree.item(pair)).collect();
                errors = tree.errors.take();
                return if errors.is_empty() { Ok(items) } else { Err(errors) };
            }
            Err(error) => {
                let (at, diagnostic) = tree.complaint(&error, Span::default());
                errors.push(diagnostic);
                at
            }
        };
        if !drop_statement(&mut tokens, at) {
            break;
        }
    }
    Err(errors)
}

/// The expression of an `#if` at `span`.
pub fn condition(tokens: &[Token], span: Span) -> Result<Expr, Diagnostic> {
    screen(tokens).map_err(|mut errors| errors.remove(0))?;
    let tree = Tree::new(tokens);
    let parsed = parse(Rule::condition, &tree.text);
    let pairs = parsed.map_err(|error| tree.complaint(&error, span).1)?;
    let expr = tree.expression(pairs.flat_map(children).next().expect(GRAMMAR));
    tree.errors.take().pop().map_or(Ok(expr), Err)
}

/// Cuts out the simple statement around token `at`, so that the next error can be found.
/// Anything more tangled would give errors that only follow from the cut.
fn drop_statement(tokens: &mut Vec<Token>, at: usize) -> bool {
    let is_stop = |token: &Token| token.is(";") || token.is("{") || token.is("}");
    let start = tokens[..at].iter().rposition(is_stop).map_or(0, |stop| stop + 1);
    let Some(end) = tokens[at..].iter().position(is_stop).map(|stop| at + stop) else {
        return false;
    };
    let count = |text: &str| tokens[start..end].iter().filter(|token| token.is(text)).count();
    let is_simple = start < end
        && !tokens[end].is("{")
        && count("(") == count(")")
        && count("if") + count("while") + count("do") == 0
        && !tokens[start].is(",");
    if is_simple {
        tokens.drain(start..end);
    }
    is_simple
}

/// Why a part of a pair must be there.
const GRAMMAR: &str = "the grammar guarantees this";

/// Builds the syntax tree from the grammar's pairs.
struct Tree<'a> {
    tokens: &'a [Token],
    text: String,
    /// Where each token starts in `text`.
    starts: Vec<usize>,
    errors: RefCell<Vec<Diagnostic>>,
}

impl<'a> Tree<'a> {
    fn new(tokens: &'a [Token]) -> Self {
        let (mut text, mut starts) = (String::new(), Vec::new());
        let mut type_names = TypeNames::default();
        for (index, token) in tokens.iter().enumerate() {
            starts.push(text.len());
            let is_tag_or_member =
                index > 0 && ["enum", "struct", ".", "->"].contains(&&*tokens[index - 1].text);
            if type_names.known.contains(&*token.text) && !is_tag_or_member {
                text.push('$');
            }
            text.extend([&*token.text, " "]);
            type_names.follow(token, tokens.get(index + 1));
        }
        Tree { tokens, text, starts, errors: RefCell::default() }
    }

    /// The names that `typedef` gives at file level.
    fn type_names(tokens: &[Token]) -> Vec<&str> {
        let mut names = TypeNames::default();
        for (index, token) in tokens.iter().enumerate() {
            names.follow(token, tokens.get(index + 1));
        }
        names.declared.into_iter().map(|(name, _)| name).collect()
    }

    fn report(&self, span: Span, message: String) {
        self.errors.borrow_mut().push(Diagnostic::error(span, message));
    }

    fn token_at(&self, position: usize) -> &Token {
        &self.tokens[self.starts.partition_point(|&start| start <= position) - 1]
    }

    fn span(&self, pair: &Pair) -> Span {
        let (start, end) = (pair.as_span().start(), pair.as_span().end());
        self.token_at(start).span.through(self.token_at(end.max(start + 1) - 1).span)
    }

    fn name(&self, pair: Pair) -> Name {
        let text = pair.as_str().trim_start_matches('$').trim_end().into();
        Name { text, span: self.span(&pair) }
    }

    /// The index of the token at which parsing failed.
    fn failure(&self, error: &Error<Rule>) -> usize {
        let (InputLocation::Pos(position) | InputLocation::Span((position, _))) = error.location;
        self.starts.partition_point(|&start| start < position)
    }

    /// The index of the token at which parsing failed, and what to say about it.
    fn complaint(&self, error: &Error<Rule>, nowhere: Span) -> (usize, Diagnostic) {
        let at = self.failure(error);
        let expected = match &error.variant {
            ErrorVariant::ParsingError { positives, .. } => &positives[..],
            ErrorVariant::CustomError { .. } => &[],
        };
        let (previous, found) = (self.tokens[..at].last(), self.tokens.get(at));
        let wanted = EXPECTATIONS.iter().find(|(rule, _)| expected.contains(rule));
        let wanted = wanted.map_or("an expression", |(_, words)| words);
        let span = match (previous, found) {
            (Some(previous), Some(found)) if wanted == "`;`" && found.starts_line => previous.span,
            _ => found.or(previous).map_or(nowhere, |token| token.span),
        };
        let message = match found {
            Some(found) => format!("expected {wanted} before `{}`", found.text),
            None => format!("expected {wanted} at the end"),
        };
        let is_stop = |token: &Token| token.is(";") || token.is("{") || token.is("}");
        let statement = self.tokens[..at].rsplit(is_stop).next().unwrap_or_default();
        let diagnostic = match (statement, found) {
            ([ty], Some(found)) if is_unknown_word(ty) && found.is_name() && !found.starts_line => {
                let header = ty.is("bool").then(|| "add `#include <stdbool.h>`".into());
                Diagnostic::error(ty.span, format!("unknown type or keyword `{}`", ty.text))
                    .with_help(header.or_else(|| meant_keyword(ty)))
            }
            _ => {
                let count = |text| self.tokens[..at].iter().filter(|token| token.is(text)).count();
                let help =
                    found.and_then(|found| advice(statement, found, count("{") > count("}")));
                Diagnostic::error(span, message).with_help(help)
            }
        };
        (at, diagnostic)
    }
}

/// The likely cause, when a statement that began so cannot go on with `found`.
fn advice(statement: &[Token], found: &Token, is_in_block: bool) -> Option<String> {
    let first = statement.first().unwrap_or(found);
    let help = match &*found.text {
        ";" if found.span.end - found.span.start > 1 => "this macro's `#define` has a `;` in it",
        "else" if statement.is_empty() => {
            "look for a `;` after `if (...)`, or for missing braces around its statements"
        }
        _ if !is_in_block && ["update", "if", "for", "while"].contains(&&*first.text) => {
            "statements go inside a block `{ ... }`"
        }
        "{" => return meant_keyword(first),
        _ => return [Some(found), statement.last()].into_iter().flatten().find_map(meant_keyword),
    };
    Some(help.into())
}

fn is_unknown_word(token: &Token) -> bool {
    token.is_name() && !words().any(|word| token.is(word))
}

fn meant_keyword(token: &Token) -> Option<String> {
    let could_be = token.text.len() > 2 && is_unknown_word(token);
    if could_be { did_you_mean(&token.text, words()) } else { None }
}

/// The names that `typedef` has declared in the blocks that are still open.
#[derive(Default)]
struct TypeNames<'a> {
    known: HashSet<&'a str>,
    /// Each with the depth of its block.
    declared: Vec<(&'a str, usize)>,
    depth: usize,
    /// The depth of the `typedef` being read.
    declaring: Option<usize>,
}

impl<'a> TypeNames<'a> {
    fn follow(&mut self, token: &'a Token, next: Option<&Token>) {
        match &*token.text {
            "typedef" => self.declaring = Some(self.depth),
            ";" if self.declaring == Some(self.depth) => self.declaring = None,
            "{" => self.depth += 1,
            "}" => {
                while let Some((name, _)) = self.declared.pop_if(|(_, at)| *at == self.depth) {
                    self.known.remove(name);
                }
                self.depth -= 1;
            }
            name if self.declaring == Some(self.depth) && token.is_name() => {
                let ends = next.is_some_and(|next| next.is(";") || next.is(",") || next.is("["));
                if ends && self.known.insert(name) {
                    self.declared.push((name, self.depth));
                }
            }
            _ => {}
        }
    }
}

/// The first of these that the grammar would have taken is the one to ask for.
const EXPECTATIONS: [(Rule, &str); 19] = [
    (Rule::program, "a declaration, a function or a block"),
    (Rule::cadef, "a declaration, a function or a block"),
    (Rule::dimension, "`dimension`, `radius`, `state`, `neighbor`, `parameter` or the like"),
    (Rule::if_else, "a statement"),
    (Rule::semicolon, "`;`"),
    (Rule::close_paren, "`)`"),
    (Rule::close_bracket, "`]`"),
    (Rule::close_brace, "`}`"),
    (Rule::colon, "`:`"),
    (Rule::open_paren, "`(`"),
    (Rule::while_word, "`while`"),
    (Rule::stable_word, "`stable`"),
    (Rule::block, "`{`"),
    (Rule::offset, "an offset such as `[0,1]`"),
    (Rule::assignment, "an expression"),
    (Rule::number, "an expression"),
    (Rule::substates, "a type"),
    (Rule::specifiers, "a type"),
    (Rule::declarator, "a name"),
];

pub const C_WORDS: &str = "float double int char short long unsigned signed void const static return \
    while switch break continue else if for do case default typedef enum struct sizeof";
/// None of these is reserved.
pub const CARPET_WORDS: &str = "cadef dimension radius state neighbor parameter region boundary domain \
    lattice map_unit clock deterministic threshold init process setup steering";

fn words() -> impl Iterator<Item = &'static str> {
    C_WORDS.split(' ').chain(CARPET_WORDS.split(' '))
}

/// The parts of a pair, without its punctuation.
fn children(pair: Pair) -> impl Iterator<Item = Pair> {
    pair.into_inner().filter(|child| {
        !matches!(
            child.as_rule(),
            Rule::semicolon
                | Rule::colon
                | Rule::open_paren
                | Rule::close_paren
                | Rule::close_bracket
                | Rule::close_brace
                | Rule::while_word
                | Rule::stable_word
                | Rule::EOI
        )
    })
}

/// Takes the parts of a pair in order.
struct Parts<'a>(std::iter::Peekable<std::vec::IntoIter<Pair<'a>>>);

impl<'a> Parts<'a> {
    fn of(pair: Pair<'a>) -> Self {
        Parts(children(pair).collect::<Vec<_>>().into_iter().peekable())
    }

    fn one(&mut self) -> Pair<'a> {
        self.0.next().expect(GRAMMAR)
    }

    fn maybe(&mut self, rule: Rule) -> Option<Pair<'a>> {
        self.0.next_if(|pair| pair.as_rule() == rule)
    }

    fn many(&mut self, rule: Rule) -> impl Iterator<Item = Pair<'a>> {
        std::iter::from_fn(move || self.maybe(rule))
    }

    fn rest(self) -> impl Iterator<Item = Pair<'a>> {
        self.0
    }
}
