//! From text to a syntax tree: lex, preprocess, parse. Nothing here resolves a name or a type.

pub mod ast;
mod lex;
mod literal;
mod macros;
mod parse;
mod preprocess;
mod screen;

use std::sync::LazyLock;

pub use self::lex::{Token, lex_until_error};
pub use self::parse::C_WORDS;
#[cfg(test)]
pub use self::parse::CARPET_WORDS;
pub use self::preprocess::Includes;
pub use self::screen::too_deep;
use crate::diagnostic::Diagnostic;
use crate::source::{Sources, Span};

/// The syntax tree of one file of `sources`. The files that it includes are added to `sources`.
pub fn parse_file(
    sources: &mut Sources,
    file: u32,
    includes: Includes,
    macros: &[(String, String)],
) -> Result<Vec<ast::Item>, Vec<Diagnostic>> {
    match preprocess::preprocess(sources, file, includes, macros) {
        (tokens, None) => parse::program(&tokens),
        (_, Some(error)) => Err(vec![error]),
    }
}

/// As much of the syntax tree as errors leave. Each item comes with all the text that it covers.
pub fn parse_leniently(
    sources: &mut Sources,
    file: u32,
    includes: Includes,
) -> Vec<(Span, ast::Item)> {
    parse::recovered(preprocess::preprocess(sources, file, includes, &[]).0)
}

/// The syntax tree of [`crate::library::SOURCE`], parsed on first use.
pub fn library() -> &'static [ast::Item] {
    static ITEMS: LazyLock<Vec<ast::Item>> = LazyLock::new(|| {
        let tokens = lex::lex(crate::library::SOURCE, 0).expect("the library is well formed");
        parse::program(&tokens).expect("the library is well formed")
    });
    &ITEMS
}
