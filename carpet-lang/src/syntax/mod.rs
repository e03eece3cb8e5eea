//! From text to a syntax tree: lex, preprocess, parse. Nothing here resolves a name or a type.

pub mod ast;
mod lex;
mod literal;
mod macros;
mod parse;
mod preprocess;
mod screen;

use std::sync::LazyLock;

pub use self::preprocess::Includes;
pub use self::screen::too_deep;
use crate::diagnostic::Diagnostic;
use crate::source::Sources;

/// The syntax tree of one file of `sources`. The files that it includes are added to `sources`.
pub fn parse_file(
    sources: &mut Sources,
    file: u32,
    includes: Includes,
) -> Result<Vec<ast::Item>, Vec<Diagnostic>> {
    parse::program(&preprocess::preprocess(sources, file, includes)?)
}

/// The syntax tree of [`crate::library::SOURCE`], parsed on first use.
pub fn library() -> &'static [ast::Item] {
    static ITEMS: LazyLock<Vec<ast::Item>> = LazyLock::new(|| {
        let tokens = lex::lex(crate::library::SOURCE, 0).expect("the library is well formed");
        parse::program(&tokens).expect("the library is well formed")
    });
    &ITEMS
}
