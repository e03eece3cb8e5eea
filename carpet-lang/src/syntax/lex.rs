//! Cuts text into C's preprocessing tokens.

use std::rc::Rc;

use crate::diagnostic::Diagnostic;
use crate::source::Span;

#[derive(Clone, Debug)]
pub struct Token {
    pub text: Rc<str>,
    pub span: Span,
    pub starts_line: bool,
    /// The blanks with which its line starts.
    pub indent: u16,
}

const LONG_OPERATORS: [&str; 23] = [
    "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##",
];

/// A character or quote that fits nowhere is a token of its own: `#if 0` may yet drop it.
pub fn lex(text: &str, file: u32) -> Result<Vec<Token>, Diagnostic> {
    let (tokens, error) = lex_until_error(text, file);
    error.map_or(Ok(tokens), Err)
}

/// The only error is a comment that is never closed.
pub fn lex_until_error(text: &str, file: u32) -> (Vec<Token>, Option<Diagnostic>) {
    let (mut tokens, mut at, mut starts_line) = (Vec::new(), 0, true);
    let mut indent = 0u16;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let span = |length: usize| Span { file, start: at as u32, end: (at + length) as u32 };
        at += if first.is_whitespace() || first == '\x1a' {
            starts_line |= first == '\n';
            indent = match first {
                '\n' => 0,
                '\t' if starts_line => indent.saturating_add(8),
                _ => indent.saturating_add(starts_line.into()),
            };
            first.len_utf8()
        } else if let Some(length) = continuation(rest) {
            length
        } else if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            match comment.find("*/") {
                Some(length) => length + 4,
                None => {
                    return (
                        tokens,
                        Some(Diagnostic::error(span(2), "this comment is never closed")),
                    );
                }
            }
        } else {
            let (length, skipped) = match first {
                '"' | '\'' => quoted_length(rest),
                _ => (token_length(rest, first), 0),
            };
            let (text, span) = (rest[..length].into(), span(length));
            tokens.push(Token { text, span, starts_line, indent });
            starts_line = false;
            length + skipped
        };
    }
    (tokens, None)
}

/// The length of a backslash that ends its line.
fn continuation(rest: &str) -> Option<usize> {
    let after = rest.strip_prefix('\\')?.trim_start_matches([' ', '\t']).strip_prefix('\n')?;
    Some(rest.len() - after.len())
}

/// The length of a string or a character. A quote that is never closed stands alone, and the rest
/// of its line, whose length comes second, is skipped.
fn quoted_length(rest: &str) -> (usize, usize) {
    let (bytes, mut at) = (rest.as_bytes(), 1);
    while at < bytes.len() && bytes[at] != bytes[0] && bytes[at] != b'\n' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    if bytes.get(at) == Some(&bytes[0]) { (at + 1, 0) } else { (1, at.min(bytes.len()) - 1) }
}

fn token_length(rest: &str, first: char) -> usize {
    let bytes = rest.as_bytes();
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let until = |ends: &dyn Fn(usize) -> bool| (1..bytes.len()).find(|&i| ends(i));
    if first.is_ascii_digit() || first == '.' && bytes.get(1).is_some_and(u8::is_ascii_digit) {
        let is_sign = |i: usize| b"+-".contains(&bytes[i]) && b"eEpP".contains(&bytes[i - 1]);
        until(&|i| !(is_word(bytes[i]) || bytes[i] == b'.' || is_sign(i))).unwrap_or(bytes.len())
    } else if is_word(bytes[0]) {
        until(&|i| !is_word(bytes[i])).unwrap_or(bytes.len())
    } else {
        let operator = LONG_OPERATORS.iter().find(|operator| rest.starts_with(**operator));
        operator.map_or(first.len_utf8(), |operator| operator.len())
    }
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        &*self.text == text
    }

    pub fn is_name(&self) -> bool {
        self.text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
    }

    /// Another token in this one's place.
    pub fn respelt(&self, text: &str) -> Token {
        Token { text: text.into(), ..self.clone() }
    }
}
