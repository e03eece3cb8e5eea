//! Faults that show in the tokens alone, and read better from here than from the grammar.

use super::lex::Token;
use crate::diagnostic::Diagnostic;
use crate::limits;

const LONGEST_NAME: usize = 255;

pub fn screen(tokens: &[Token]) -> Result<(), Vec<Diagnostic>> {
    let errors: Vec<_> = tokens.iter().filter_map(foreign).take(20).collect();
    if errors.is_empty() { nesting(tokens).map_err(|error| vec![error]) } else { Err(errors) }
}

pub fn foreign(token: &Token) -> Option<Diagnostic> {
    let first = token.text.chars().next()?;
    let message = match &*token.text {
        "goto" | "union" => format!("CARPET has no `{}`", token.text),
        "\"" | "'" => "this quote is never closed".into(),
        name if token.is_name() && name.len() > LONGEST_NAME => {
            format!("a name has at most {LONGEST_NAME} characters")
        }
        _ if first.is_ascii_graphic() && !"$@`\\#".contains(first) => return None,
        _ => format!("stray character `{}`", first.escape_debug()),
    };
    Some(Diagnostic::error(token.span, message))
}

/// What lies directly within one pair of brackets.
#[derive(Default)]
struct Level {
    /// The depth of its statements.
    floor: usize,
    /// The depth to which a comma returns.
    clause: usize,
    /// Each `?` that waits for its `:`, and each `do` that waits for its `while`.
    choices: usize,
    loops: usize,
}

/// Matches brackets, and bounds how deep the syntax tree can get before anything recurses on it.
pub fn nesting(tokens: &[Token]) -> Result<(), Diagnostic> {
    let mut open: Vec<(&Token, Level)> = Vec::new();
    let (mut level, mut depth) = (Level::default(), 0);
    // A `{` whose `}` is indented as if it closed something further out.
    let mut suspect: Option<&Token> = None;
    for (index, token) in tokens.iter().enumerate() {
        let next = tokens.get(index + 1).map_or("", |next| &next.text);
        match &*token.text {
            "(" | "[" | "{" => {
                depth += 2;
                let inside = Level { floor: depth, clause: depth, ..Level::default() };
                open.push((token, std::mem::replace(&mut level, inside)));
            }
            ")" | "]" | "}" => {
                let stray = format!("this `{}` closes nothing", token.text);
                let (opener, outside) = open.pop().ok_or(Diagnostic::error(token.span, stray))?;
                if !["()", "[]", "{}"].contains(&&*format!("{}{}", opener.text, token.text)) {
                    return Err(match opener.is("{") {
                        true => Diagnostic::error(token.span, format!("stray `{}`", token.text)),
                        false => unclosed(opener),
                    });
                }
                if open.is_empty() {
                    suspect = None;
                } else if token.is("}") && token.starts_line && token.indent < opener.indent {
                    suspect = suspect.or(Some(opener));
                }
                depth = std::mem::replace(&mut level, outside).floor - 2;
                // A chain of indices or calls nests too.
                depth += usize::from(!token.is("}") && matches!(next, "(" | "["));
            }
            "," if level.choices == 0 => depth = level.clause,
            ":" => level.choices = level.choices.saturating_sub(1),
            "if" | "for" | "while" | "do" | "switch" => {
                depth += 1;
                level.clause = depth;
                level.loops += usize::from(token.is("do"));
            }
            text => {
                let is_member = text.starts_with('_') && next.starts_with(['_', '[', '(']);
                let is_operator = text.starts_with(|c| "+-*/%<>=!&|^~?".contains(c));
                depth += usize::from(is_operator || is_member || ["sizeof", "."].contains(&text));
                level.choices += usize::from(token.is("?"));
            }
        }
        if token.is(";") || token.is("}") {
            if next == "while" && level.loops > 0 {
                level.loops -= 1;
            } else if next != "else" {
                (depth, level.clause) = (level.floor, level.floor);
            }
        }
        if depth > limits::NESTING {
            return Err(Diagnostic::error(token.span, too_deep()));
        }
    }
    match open.pop() {
        None => Ok(()),
        Some((opener, _)) if opener.is("{") => Err(unclosed(suspect.unwrap_or(opener))),
        Some((opener, _)) => Err(unclosed(opener)),
    }
}

fn unclosed(opener: &Token) -> Diagnostic {
    Diagnostic::error(opener.span, format!("this `{}` is never closed", opener.text))
}

pub fn too_deep() -> String {
    format!("statements, operators and calls are nested more than {} deep", limits::NESTING)
}
