//! What an editor says of the language's own names.

use std::sync::LazyLock;

use super::SymbolKind;
use crate::sema::built_in_names;
use crate::syntax::C_WORDS;

pub struct Entry {
    pub name: &'static str,
    /// How it is written.
    pub form: &'static str,
    pub meaning: &'static str,
    pub is_keyword: bool,
    pub is_from_c: bool,
    is_function: bool,
}

impl Entry {
    pub fn kind(&self) -> Option<SymbolKind> {
        let kind = if self.is_function { SymbolKind::Function } else { SymbolKind::Constant };
        (!self.is_keyword).then_some(kind)
    }
}

/// Sorted by name.
pub fn all() -> &'static [Entry] {
    static ALL: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let is_function = |name: &str| built_in_names().find(|it| it.0 == name).map(|it| it.1);
        let own = include_str!("reference.txt").lines().map(|line| {
            let mut columns = line.split(" | ");
            let [name, form, meaning] =
                [(); 3].map(|()| columns.next().expect("a line has three columns"));
            let (is_keyword, is_function) =
                (is_function(name).is_none(), is_function(name) == Some(true));
            Entry { name, form, meaning, is_keyword, is_from_c: false, is_function }
        });
        let of_c = |name, is_keyword, is_function| Entry {
            name,
            form: name,
            meaning: "As in C.",
            is_keyword,
            is_from_c: true,
            is_function,
        };
        let keywords = C_WORDS.split(' ').map(|name| of_c(name, true, false));
        let library = built_in_names().map(|(name, is_function)| of_c(name, false, is_function));
        let mut all: Vec<_> = own.chain(keywords).chain(library).collect();
        all.sort_by_key(|entry| entry.name);
        all.dedup_by_key(|entry| entry.name);
        all
    });
    &ALL
}

pub fn find(name: &str) -> Option<&'static Entry> {
    Some(&all()[all().binary_search_by_key(&name, |entry| entry.name).ok()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_that_carpet_adds_to_c_has_an_entry() {
        let is_added = |name: &&str| {
            let is_mixed = name.contains(char::is_uppercase) && name.contains(char::is_lowercase);
            is_mixed || ["region_", "cpt_", "steer_"].iter().any(|start| name.starts_with(start))
        };
        let added = built_in_names().map(|it| it.0).filter(is_added);
        let names = added.chain(crate::syntax::CARPET_WORDS.split(' '));
        let lacking: Vec<_> =
            names.filter(|name| find(name).is_none_or(|it| it.is_from_c)).collect();
        assert_eq!(lacking, [""; 0]);
    }
}
