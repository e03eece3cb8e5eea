//! Sorts the pieces of a text for colouring.

use std::ops::Range;

use super::reference;
use crate::syntax::{C_WORDS, Token, lex_until_error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Highlight {
    Comment,
    /// One of C's.
    Keyword,
    /// A directive, or a word or a call that CARPET adds to C.
    Carpet,
    Number,
    Text,
    /// A substate of the cell itself.
    OwnSubstate,
}

/// In the order of the text. What is plain is left out.
pub fn highlights(text: &str) -> Vec<(Range<usize>, Highlight)> {
    let (tokens, mut found) = (lex_until_error(text, 0).0, Vec::new());
    let mut previous: Option<&Token> = None;
    for token in tokens.iter().map(Some).chain([None]) {
        let gap = previous.map_or(0, |it| it.span.end as usize)
            ..token.map_or(text.len(), |it| it.span.start as usize);
        // The lexer passes over comments, and over the rest of a line whose quote is never closed.
        let is_quoted = previous.is_some_and(|it| it.is("\"") || it.is("'"));
        if text[gap.clone()].contains(|letter: char| !letter.is_whitespace() && letter != '\\') {
            found.push((gap, if is_quoted { Highlight::Text } else { Highlight::Comment }));
        }
        let Some(token) = token else { break };
        let is_directive = |it: &Token| it.is("#") && it.starts_line;
        let highlight = match token.text.as_bytes() {
            _ if is_directive(token) || previous.is_some_and(is_directive) => {
                Some(Highlight::Carpet)
            }
            [b'"' | b'\'', ..] => Some(Highlight::Text),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => Some(Highlight::Number),
            _ if !token.is_name() => None,
            _ if token.text.starts_with("cell_") => Some(Highlight::OwnSubstate),
            _ if C_WORDS.split(' ').any(|word| token.is(word)) => Some(Highlight::Keyword),
            _ => reference::find(&token.text).filter(|it| !it.is_from_c).map(|_| Highlight::Carpet),
        };
        found.extend(highlight.map(|it| (token.span.start as usize..token.span.end as usize, it)));
        previous = Some(token);
    }
    found
}

/// Whether what is typed at this place would be neither a comment nor a string.
pub fn is_code(text: &str, at: usize) -> bool {
    let typed = format!("{} x", &text[..at]);
    lex_until_error(&typed, 0).0.last().is_some_and(|last| last.span.end as usize == typed.len())
}
