//! Faults that show in the tokens alone, and read better from here than from the grammar.

use super::lex::Token;
use crate::diagnostic::Diagnostic;
use crate::limits;

pub fn screen(tokens: &[Token]) -> Result<(), Vec<Diagnostic>> {
    let mut errors: Vec<_> = tokens.iter().filter_map(foreign).take(20).collect();
    errors.extend(nesting(tokens).err());
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn foreign(token: &Token) -> Option<Diagnostic> {
    let first = token.text.chars().next()?;
    let message = match &*token.text {
        "goto" | "struct" | "union" | "->" => format!("CARPET has no `{}`", token.text),
        "\"" | "'" => "this quote is never closed".into(),
        _ if first.is_ascii_graphic() && !"$@`\\#".contains(first) => return None,
        _ => format!("stray character `{}`", first.escape_debug()),
    };
    Some(Diagnostic::error(token.span, message))
}

/// Matches brackets, and bounds how deep the syntax tree can get before anything recurses on it.
fn nesting(tokens: &[Token]) -> Result<(), Diagnostic> {
    // Each open bracket, with the depth just inside it.
    let mut open: Vec<(&Token, usize)> = Vec::new();
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        let goes_on = tokens.get(index + 1).is_some_and(|next| next.is("else"));
        let floor = |open: &[(&Token, usize)]| open.last().map_or(0, |(_, depth)| *depth);
        match &*token.text {
            "(" | "[" | "{" => {
                depth += 2;
                open.push((token, depth));
            }
            ")" | "]" | "}" => {
                let stray = format!("this `{}` closes nothing", token.text);
                let (opener, inside) = open.pop().ok_or(Diagnostic::error(token.span, stray))?;
                if !["()", "[]", "{}"].contains(&&*format!("{}{}", opener.text, token.text)) {
                    return Err(match opener.is("{") {
                        true => Diagnostic::error(token.span, format!("stray `{}`", token.text)),
                        false => unclosed(opener),
                    });
                }
                depth = if token.is("}") && !goes_on { floor(&open) } else { inside - 2 };
                // A chain of indices or calls nests too.
                depth += usize::from(!token.is("}") && tokens.get(index + 1).is_some_and(opens));
            }
            ";" | "," if !goes_on => depth = floor(&open),
            "if" | "for" | "while" | "do" | "switch" | "sizeof" => depth += 1,
            text => depth += usize::from(text.starts_with(|c| "+-*/%<>=!&|^~?".contains(c))),
        }
        if depth > limits::NESTING {
            return Err(Diagnostic::error(token.span, too_deep()));
        }
    }
    open.pop().map_or(Ok(()), |(opener, _)| Err(unclosed(opener)))
}

fn opens(token: &Token) -> bool {
    token.is("(") || token.is("[")
}

fn unclosed(opener: &Token) -> Diagnostic {
    Diagnostic::error(opener.span, format!("this `{}` is never closed", opener.text))
}

pub fn too_deep() -> String {
    format!("statements, operators and calls are nested more than {} deep", limits::NESTING)
}
