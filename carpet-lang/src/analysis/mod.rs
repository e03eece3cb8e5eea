//! What an editor needs to know of a text, however unfinished. Errors come from [`crate::check`].
//!
//! The syntax tree gives the declarations. Uses are found among the tokens as they were typed, so
//! that those in macros, under `#if` and in broken statements count too.

mod completion;
mod highlight;
mod indent;
mod reference;
mod symbols;
mod uses;

use std::collections::HashMap;

pub use self::completion::{Completion, Completions};
pub use self::highlight::{Highlight, highlights};
pub use self::indent::{indent_of_closing_brace, indent_of_new_line};
pub use self::symbols::{Symbol, SymbolKind};
use self::uses::Use;
use crate::source::{Sources, Span, is_identifier};
use crate::syntax::{self, C_WORDS, Includes};

/// The names of a model and of the files that it includes. Places are bytes of their normalised texts.
pub struct Index {
    pub sources: Sources,
    pub symbols: Vec<Symbol>,
    by_name: HashMap<String, Vec<usize>>,
    /// In the order of the text.
    uses: Vec<Use>,
}

/// What to show of the name at a place.
pub struct Description {
    pub span: Span,
    /// As CARPET.
    pub declaration: String,
    /// As Markdown.
    pub documentation: String,
}

impl Index {
    /// Needs [`crate::limits::STACK`].
    pub fn new(name: &str, text: &str, includes: Includes) -> Index {
        let mut sources = Sources::default();
        let file = sources.add(name, text);
        let items = syntax::parse_leniently(&mut sources, file, includes);
        // A file that is included twice counts once.
        let is_first = |file: usize| {
            sources.files[..file].iter().all(|it| it.name != sources.files[file].name)
        };
        let files = sources.files.iter().zip(0..).filter(|(_, file)| is_first(*file as usize));
        let tokens: Vec<_> =
            files.map(|(it, file)| syntax::lex_until_error(&it.text, file).0).collect();
        let symbols = symbols::declared(&sources, &items, &tokens);
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (number, symbol) in symbols.iter().enumerate() {
            by_name.entry(symbol.name.clone()).or_default().push(number);
        }
        let mut index = Index { sources, symbols, by_name, uses: Vec::new() };
        index.uses = tokens.iter().flat_map(|tokens| index.uses_among(tokens)).collect();
        index
    }

    /// A place just after a name counts as on it.
    fn use_at(&self, at: usize) -> Option<&Use> {
        let own =
            self.uses.iter().take_while(|it| it.span.file == 0 && it.span.start as usize <= at);
        own.last().filter(|it| at <= it.span.end as usize)
    }

    /// The symbol that the model's text names at this place, with the part of the text that does.
    pub fn symbol_at(&self, at: usize) -> Option<(Span, &Symbol)> {
        self.use_at(at).map(|it| (it.span, &self.symbols[it.symbol]))
    }

    /// Every mention of the symbol at this place, with its declaration.
    pub fn mentions(&self, at: usize) -> Vec<Span> {
        let symbol = self.use_at(at).map(|it| it.symbol);
        self.uses.iter().filter(|it| Some(it.symbol) == symbol).map(|it| it.span).collect()
    }

    /// The places at which to put the new name, or why it cannot be done.
    pub fn rename(&self, at: usize, name: &str) -> Result<Vec<Span>, String> {
        let (_, symbol) =
            self.symbol_at(at).ok_or("only a name that the model declares can be renamed")?;
        if !is_identifier(name) {
            return Err("a name has letters, digits and `_`, and starts with no digit".into());
        } else if C_WORDS.split(' ').any(|word| word == name)
            || reference::find(name).is_some_and(|it| !it.is_keyword)
        {
            return Err(format!("`{name}` belongs to the language"));
        }
        let rivals = self.by_name.get(name).into_iter().flatten().map(|&it| &self.symbols[it]);
        match rivals.into_iter().find(|rival| symbol.can_clash_with(rival)) {
            Some(rival) if name != symbol.name => {
                Err(format!("`{name}` is declared at {}", self.sources.place(rival.span)))
            }
            _ => Ok(self.mentions(at)),
        }
    }

    pub fn describe(&self, at: usize) -> Option<Description> {
        if let Some((span, symbol)) = self.symbol_at(at) {
            let (declaration, comment) =
                (symbol.declaration.clone(), symbols::comment_on(&self.sources, symbol));
            let documentation = format!("{}. {comment}", symbol.kind.name()).trim_end().into();
            return Some(Description { span, declaration, documentation });
        }
        let text = &self.sources.files[0].text;
        let word = completion::word_around(text, at);
        let entry =
            reference::find(&text[word.clone()]).filter(|_| highlight::is_code(text, word.end))?;
        let span = Span { file: 0, start: word.start as u32, end: word.end as u32 };
        Some(Description {
            span,
            declaration: entry.form.into(),
            documentation: entry.meaning.into(),
        })
    }
}
