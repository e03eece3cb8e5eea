//! From text to the checked program: preprocess, parse, check.

mod ast;
mod check;
mod lex;
mod literal;
mod macros;
mod parse;
mod preprocess;
mod screen;

use crate::diagnostic::Diagnostic;
use crate::ir::Model;
use crate::source::Sources;

/// Gives the text of a file that the model includes, or says why it cannot.
pub type Includes<'a> = &'a (dyn Fn(&str) -> Result<String, String> + Sync);

/// A model that has errors, with the warnings about it too.
#[derive(Debug)]
pub struct Rejected {
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

/// Checks a model, and gives it with the warnings about it. Needs [`crate::limits::STACK`].
pub fn check(
    name: &str,
    text: &str,
    includes: Includes,
) -> Result<(Model, Vec<Diagnostic>), Rejected> {
    let mut sources = Sources::default();
    let mut diagnostics = Vec::new();
    let file = sources.add(name, text);
    let model = preprocess::preprocess(&mut sources, file, includes)
        .and_then(|tokens| parse::program(&tokens))
        .map_err(|errors| diagnostics = errors)
        .ok()
        .and_then(|program| check::check(&program, &mut diagnostics));
    diagnostics.sort_by_key(|diagnostic| diagnostic.span);
    match model {
        Some(model) => Ok((Model { sources, ..model }, diagnostics)),
        None => Err(Rejected { sources, diagnostics }),
    }
}

/// The syntax tree of [`crate::library::SOURCE`], parsed on first use.
fn library() -> &'static [ast::Item] {
    static ITEMS: std::sync::LazyLock<Vec<ast::Item>> = std::sync::LazyLock::new(|| {
        let tokens = lex::lex(crate::library::SOURCE, 0).expect("the library is well formed");
        parse::program(&tokens).expect("the library is well formed")
    });
    &ITEMS
}
