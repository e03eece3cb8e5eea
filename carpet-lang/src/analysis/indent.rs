//! The blanks with which a line is to start.

use crate::syntax::{Token, lex_until_error};

/// For a line that follows this text.
pub fn indent_of_new_line(before: &str) -> String {
    let tokens = lex_until_error(before, 0).0;
    let Some(last) = tokens.last() else { return String::new() };
    let indent_of = |token: &Token| indent_at(before, token.span.start as usize);
    let deeper = |token: &Token| format!("{}{}", indent_of(token), one_level(before));
    match open_brackets(&tokens).last() {
        Some(&open) if !tokens[open].is("{") || last.is("{") => deeper(&tokens[open]),
        // The body of `if (...)` and its kin.
        Some(_) if last.is("else") || last.is("do") => deeper(last),
        Some(_) if let Some(word) = header_before(&tokens) => deeper(word),
        // The first statement of a block sets the indent for the rest.
        Some(&open) if tokens[open + 1].starts_line && !last.is(":") => {
            let is_in_case = tokens[open + 1].is("case") && !last.is("}");
            indent_of(if is_in_case { last } else { &tokens[open + 1] }).into()
        }
        Some(_) if last.is(":") => deeper(last),
        Some(&open) => deeper(&tokens[open]),
        None => String::new(),
    }
}

/// For a `}` that follows this text.
pub fn indent_of_closing_brace(before: &str) -> Option<&str> {
    let tokens = lex_until_error(before, 0).0;
    let open = open_brackets(&tokens).into_iter().rfind(|&it| tokens[it].is("{"))?;
    Some(indent_at(before, tokens[open].span.start as usize))
}

fn indent_at(text: &str, at: usize) -> &str {
    let line = &text[text[..at].rfind('\n').map_or(0, |end| end + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// As the text has it, or else two spaces.
fn one_level(text: &str) -> &str {
    let indents = text.split("{\n").skip(1).map(|inside| indent_at(inside, 0));
    indents.into_iter().find(|indent| !indent.is_empty()).unwrap_or("  ")
}

fn open_brackets(tokens: &[Token]) -> Vec<usize> {
    let mut open = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match &*token.text {
            "(" | "[" | "{" => open.push(index),
            ")" | "]" | "}" => drop(open.pop()),
            _ => {}
        }
    }
    open
}

/// The `if`, `for` or `while` whose condition these tokens end with.
fn header_before(tokens: &[Token]) -> Option<&Token> {
    let (_, rest) = tokens.split_last().filter(|(last, _)| last.is(")"))?;
    let word = &rest[open_brackets(rest).last()?.checked_sub(1)?];
    ["if", "for", "while"].contains(&&*word.text).then_some(word)
}
