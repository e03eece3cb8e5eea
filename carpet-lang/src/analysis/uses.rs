//! Finds the symbol that each name in the text stands for.

use std::collections::HashMap;

use super::{Index, SymbolKind};
use crate::source::Span;
use crate::syntax::Token;

/// In the arguments of these, and of every `region_` call, the names of `cadef` come first.
const TAKE_SUBSTATES: &str = "Loaded steer_colrange Slope SlopeX SlopeY Aspect";
/// The first argument of these is a neighbourhood, a neighbour or a region.
const TAKE_CELLS: &str = "InDomain InRegion Distance NeighborCount NeighbourCount OffsetX OffsetY \
    OffsetZ NeighborDistance NeighbourDistance";

pub struct Use {
    pub span: Span,
    pub symbol: usize,
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|it| it == name)
}

impl Index {
    pub(super) fn uses_among(&self, tokens: &[Token]) -> Vec<Use> {
        let declarations: HashMap<_, _> = self.symbols.iter().map(|it| (it.span, it)).collect();
        // For each open bracket, whether a substate's bare name comes first in it.
        let (mut uses, mut brackets) = (Vec::new(), Vec::new());
        for (index, token) in tokens.iter().enumerate() {
            let before = |back: usize| index.checked_sub(back).map_or("", |it| &*tokens[it].text);
            let prefers_substates = brackets.last() == Some(&true);
            match &*token.text {
                "(" => brackets.push(
                    prefers_substates
                        || before(1).starts_with("region_")
                        || is_among(TAKE_SUBSTATES, before(1)),
                ),
                ")" => drop(brackets.pop()),
                ";" => brackets.clear(),
                _ => {}
            }
            if !token.is_name() {
                continue;
            }
            let find = |name: &str, is_wanted: &dyn Fn(SymbolKind) -> bool| {
                self.visible(name, token.span, is_wanted)
            };
            let of_kind = |kind: SymbolKind| find(&token.text, &|it| it == kind);
            let cells = || find(&token.text, &SymbolKind::has_substates);
            let whole = match before(1) {
                _ if let Some(declared) = declarations.get(&token.span) => of_kind(declared.kind),
                "." | "->" => of_kind(SymbolKind::Member),
                "struct" => of_kind(SymbolKind::Tag),
                "domain" => of_kind(SymbolKind::Substate),
                "(" if is_among(TAKE_CELLS, before(2)) || before(2).starts_with("region_") => {
                    cells()
                }
                _ if prefers_substates => of_kind(SymbolKind::Substate),
                _ => None,
            };
            let whole = whole.or_else(|| match before(1) {
                "." | "->" | "#" => None,
                // `n[i]_h` has the neighbourhood `n`, even where a number has that name too.
                _ if is_followed_by_substate(&tokens[index + 1..]) => cells(),
                _ => find(&token.text, &SymbolKind::is_ordinary).or_else(cells),
            });
            match whole {
                Some(symbol) => uses.push(Use { span: token.span, symbol }),
                None => uses.extend(self.parts_of(token, before(1) == "]")),
            }
        }
        uses
    }

    /// The innermost symbol of this name at this place. Members of one name count as one symbol.
    fn visible(
        &self,
        name: &str,
        at: Span,
        is_wanted: &dyn Fn(SymbolKind) -> bool,
    ) -> Option<usize> {
        let candidates = self.by_name.get(name)?.iter().rev().copied().filter(|&it| {
            is_wanted(self.symbols[it].kind)
                && self.symbols[it].is_visible(at.file, at.start as usize)
        });
        candidates.max_by_key(|&it| self.symbols[it].scope.map(|scope| scope.start))
    }

    /// Those of `North_h`, `cell_h`, or after an index `_h`.
    fn parts_of(&self, token: &Token, follows_index: bool) -> Vec<Use> {
        let Span { start, end, .. } = token.span;
        for (at, _) in token.text.match_indices('_') {
            let (first, second) = (&token.text[..at], &token.text[at + 1..]);
            let cells = self.visible(first, token.span, &SymbolKind::has_substates);
            let is_sound =
                cells.is_some() || ["cell", "All"].contains(&first) || at == 0 && follows_index;
            if let (true, Some(symbol)) =
                (is_sound, self.visible(second, token.span, &|it| it == SymbolKind::Substate))
            {
                let middle = start + at as u32;
                let cells =
                    cells.map(|symbol| Use { span: Span { end: middle, ..token.span }, symbol });
                return cells
                    .into_iter()
                    .chain([Use { span: Span { start: middle + 1, end, ..token.span }, symbol }])
                    .collect();
            }
        }
        Vec::new()
    }
}

/// Whether these tokens begin like `[i]_h`.
fn is_followed_by_substate(tokens: &[Token]) -> bool {
    let mut depth = 0;
    let inside = tokens.iter().take(64).take_while(|token| {
        depth += i32::from(token.is("[")) - i32::from(token.is("]"));
        depth > 0
    });
    let length = inside.count();
    length > 0 && tokens.get(length + 1).is_some_and(|next| next.text.starts_with('_'))
}
