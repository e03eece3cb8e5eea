//! From text to the checked program: preprocess, parse, check.

use crate::diagnostic::Diagnostic;
use crate::ir::Model;
use crate::sema;
use crate::source::{Overrides, Sources};
use crate::syntax::{self, Includes};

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
    check_with(name, text, includes, &Overrides::default())
}

/// As [`check`], with macros and lengths from outside the text.
pub fn check_with(
    name: &str,
    text: &str,
    includes: Includes,
    overrides: &Overrides,
) -> Result<(Model, Vec<Diagnostic>), Rejected> {
    let mut sources = Sources::default();
    let mut diagnostics = Vec::new();
    let file = sources.add(name, text);
    let model = match syntax::parse_file(&mut sources, file, includes, &overrides.macros) {
        Ok(items) => sema::check(&items, overrides, &mut diagnostics),
        Err(errors) => {
            diagnostics = errors;
            None
        }
    };
    diagnostics.sort_by_key(|diagnostic| diagnostic.span);
    match model {
        Some(model) => Ok((Model { sources, ..model }, diagnostics)),
        None => Err(Rejected { sources, diagnostics }),
    }
}
