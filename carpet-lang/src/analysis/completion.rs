//! The words that can go on from what has been typed.

use std::collections::HashSet;
use std::ops::Range;

use super::{Index, Symbol, SymbolKind, highlight, reference};
use crate::source::is_word_letter;

pub struct Completions {
    /// The start of the word, up to the cursor.
    pub replaced: Range<usize>,
    /// The model's own names come first.
    pub choices: Vec<Completion>,
}

#[derive(Clone)]
pub struct Completion {
    pub text: String,
    /// There is none for a keyword.
    pub kind: Option<SymbolKind>,
    /// Its declaration, or how it is written.
    pub detail: String,
}

pub fn word_around(text: &str, at: usize) -> Range<usize> {
    let (before, after) = text.split_at(text.floor_char_boundary(at));
    before.trim_end_matches(is_word_letter).len()
        ..text.len() - after.trim_start_matches(is_word_letter).len()
}

impl Index {
    /// `text` may be newer than the index.
    pub fn complete(&self, text: &str, at: usize) -> Completions {
        let replaced = word_around(text, at).start..text.floor_char_boundary(at);
        let (before, typed) = (text[..replaced.start].trim_end(), &text[replaced.clone()]);
        if !highlight::is_code(text, replaced.end)
            || typed.starts_with(|first: char| first.is_ascii_digit())
        {
            return Completions { replaced, choices: Vec::new() };
        }
        let visible = || self.symbols.iter().rev().filter(|it| it.is_visible(0, at));
        let of_kind = |kind: SymbolKind| self.symbols.iter().filter(move |it| it.kind == kind);
        let after = |prefix: &str, symbol: &Symbol| Completion {
            text: format!("{prefix}{}", symbol.name),
            kind: Some(symbol.kind),
            detail: symbol.declaration.clone(),
        };
        let substates_of = |cells: &str| {
            let prefix = format!("{cells}_");
            of_kind(SymbolKind::Substate).map(move |it| after(&prefix, it))
        };
        let mut choices: Vec<_> = if before.ends_with('.') || before.ends_with("->") {
            let is_number = before.trim_end_matches('.').rsplit(|it| !is_word_letter(it)).next();
            let is_number =
                is_number.is_some_and(|it| it.starts_with(|first: char| first.is_ascii_digit()));
            of_kind(SymbolKind::Member).filter(|_| !is_number).map(|it| after("", it)).collect()
        } else if text[..replaced.start].ends_with(']') {
            substates_of("").collect()
        } else {
            let cells =
                visible().filter(|it| it.kind.has_substates() && typed.starts_with(&it.name));
            let is_bare =
                |it: &&Symbol| !matches!(it.kind, SymbolKind::Member | SymbolKind::Process);
            let built_in = reference::all().iter().map(|entry| Completion {
                text: entry.name.into(),
                kind: entry.kind(),
                detail: entry.form.into(),
            });
            let substates = cells.map(|it| &*it.name).chain(["cell"]).flat_map(substates_of);
            visible()
                .filter(is_bare)
                .map(|it| after("", it))
                .chain(substates)
                .chain(built_in)
                .collect()
        };
        let mut seen = HashSet::new();
        let fits = |text: &str| {
            text.get(..typed.len()).is_some_and(|start| start.eq_ignore_ascii_case(typed))
        };
        choices.retain(|choice| fits(&choice.text) && seen.insert(choice.text.clone()));
        Completions { replaced, choices }
    }
}
