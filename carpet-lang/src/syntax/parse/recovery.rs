//! Gets a syntax tree from text that is being typed, by cutting out what does not parse.

use std::ops::Range;

use super::{Rule, Tree, children, parse};
use crate::source::Span;
use crate::syntax::ast::Item;
use crate::syntax::lex::Token;
use crate::syntax::screen::{foreign, nesting};

/// After so many cuts, an item is given up.
const MOST_CUTS: usize = 20;

/// Each item with all the text that it covers.
pub fn recovered(mut tokens: Vec<Token>) -> Vec<(Span, Item)> {
    tokens.retain(|token| foreign(token).is_none());
    let mut items = Vec::new();
    if !match_brackets(&mut tokens) {
        return items;
    }
    // Items are parsed one by one, so that an error costs another pass over its own item only.
    let (mut rest, mut type_definitions) = (&tokens[..], Vec::new());
    while !rest.is_empty() {
        let item;
        (item, rest) = rest.split_at(item_length(rest));
        let mut text = [&type_definitions[..], item].concat();
        if let Some(found) = parse_after(&mut text, type_definitions.len()) {
            items.extend(found);
            // The grammar needs only the names of types, and `int` stands for any.
            let names =
                Tree::type_names(&text).into_iter().map(|name| ["typedef", "int", name, ";"]);
            type_definitions = names.flatten().map(|word| item[0].respelt(word)).collect();
        }
    }
    items
}

/// The items from token `first` on.
fn parse_after(tokens: &mut Vec<Token>, first: usize) -> Option<Vec<(Span, Item)>> {
    for _ in 0..MOST_CUTS {
        let tree = Tree::new(tokens);
        let at = match parse(Rule::program, &tree.text) {
            Ok(pairs) => {
                let start = *tree.starts.get(first)?;
                let own = pairs.flat_map(children).filter(|pair| pair.as_span().start() >= start);
                return Some(own.map(|pair| (tree.span(&pair), tree.item(pair))).collect());
            }
            Err(error) => tree.failure(&error).clamp(first, tokens.len()),
        };
        // What fails at the start of a line has mostly been left unfinished on the line before.
        let is_after_stop = at == first || [";", "{", "}"].contains(&&*tokens[at - 1].text);
        let culprit = if is_after_stop { at } else { at - 1 };
        if culprit >= tokens.len() || !cut_line(tokens, culprit, first) || !match_brackets(tokens) {
            return None;
        }
    }
    None
}

/// The tokens up to the `}` that ends a block at file level, or all if there is none.
fn item_length(tokens: &[Token]) -> usize {
    let (mut depth, mut is_block) = (0, false);
    for (index, token) in tokens.iter().enumerate() {
        if token.is("{") && depth == 0 {
            let before = &tokens[index.saturating_sub(2)..index];
            is_block = !before.iter().any(|it| ["=", "struct", "enum"].contains(&&*it.text));
        }
        depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        if token.is("}") && depth == 0 && is_block {
            let is_closed_by_word =
                tokens.get(index + 1).is_some_and(|next| next.is("endsteering"));
            return index + 1 + usize::from(is_closed_by_word);
        }
    }
    tokens.len()
}

/// Says whether all brackets match in the end.
fn match_brackets(tokens: &mut Vec<Token>) -> bool {
    for _ in 0..MOST_CUTS {
        let Err(error) = nesting(tokens) else { return true };
        let is_it = |token: &Token| token.span == error.span && "()[]{}".contains(&*token.text);
        let Some(at) = tokens.iter().position(is_it) else { return false };
        if tokens[at].is("{") {
            let is_outside = |token: &Token| token.starts_line && token.indent <= tokens[at].indent;
            let length = tokens[at + 1..].iter().position(is_outside);
            let end = length.map_or(tokens.len(), |length| at + 1 + length);
            let last = tokens.get(end).unwrap_or(&tokens[end - 1]);
            let closer = Token { starts_line: false, ..last.respelt("}") };
            tokens.insert(end, closer);
        } else if tokens[at].is("}") || !cut_line(tokens, at, 0) {
            tokens.remove(at);
        }
    }
    false
}

/// Cuts out what stands around a token, as far as its line and its statement go. Says whether that
/// was anything.
fn cut_line(tokens: &mut Vec<Token>, at: usize, first: usize) -> bool {
    let is_brace = |token: &Token| token.is("{") || token.is("}");
    let is_start =
        |&it: &usize| tokens[it].starts_line || is_brace(&tokens[it - 1]) || tokens[it - 1].is(";");
    let start = (first + 1..=at).rev().find(is_start).unwrap_or(first);
    let is_end = |&it: &usize| is_brace(&tokens[it]) || it > at && is_start(&it);
    let cut: Range<usize> = start..(at..tokens.len()).find(is_end).unwrap_or(tokens.len());
    tokens.drain(cut).count() > 0
}
