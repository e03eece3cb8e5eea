//! The names that a model declares.

use crate::source::{Sources, Span};
use crate::syntax::Token;
use crate::syntax::ast::{
    Declaration, Declarator, Definition, Item, Name, RoutineKind, Specifiers, Stmt, StmtKind,
};

/// A longer declaration is cut short.
const MOST_LETTERS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Substate,
    Neighbourhood,
    Neighbour,
    Region,
    Parameter,
    Process,
    Function,
    Variable,
    Constant,
    Type,
    Tag,
    Member,
    Macro,
}

#[derive(Debug)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    pub span: Span,
    /// Where a local name can be seen.
    pub scope: Option<Span>,
    pub declaration: String,
}

impl SymbolKind {
    pub fn name(self) -> &'static str {
        match self {
            SymbolKind::Substate => "Substate",
            SymbolKind::Neighbourhood => "Neighbourhood",
            SymbolKind::Neighbour => "Neighbour",
            SymbolKind::Region => "Region",
            SymbolKind::Parameter => "Parameter",
            SymbolKind::Process => "Process",
            SymbolKind::Function => "Function",
            SymbolKind::Variable => "Variable",
            SymbolKind::Constant => "Constant",
            SymbolKind::Type => "Type",
            SymbolKind::Tag => "Structure",
            SymbolKind::Member => "Member",
            SymbolKind::Macro => "Macro",
        }
    }

    /// Whether it can stand before the `_` of a substate.
    pub(super) fn has_substates(self) -> bool {
        matches!(self, SymbolKind::Neighbourhood | SymbolKind::Neighbour | SymbolKind::Region)
    }

    /// Whether it is one of C's ordinary names.
    pub(super) fn is_ordinary(self) -> bool {
        use SymbolKind::*;
        matches!(self, Parameter | Function | Variable | Constant | Type | Macro)
    }
}

impl Symbol {
    pub(super) fn is_visible(&self, file: u32, at: usize) -> bool {
        self.scope
            .is_none_or(|it| it.file == file && (it.start as usize..=it.end as usize).contains(&at))
    }

    /// Whether a use of one could be taken for the other, if they had the same name.
    pub(super) fn can_clash_with(&self, other: &Symbol) -> bool {
        let is_apart =
            |kind| matches!(kind, SymbolKind::Member | SymbolKind::Tag | SymbolKind::Process);
        let kinds = [self.kind, other.kind];
        let sees = |one: &Symbol, other: &Symbol| {
            one.is_visible(other.span.file, other.span.start as usize)
        };
        (self.kind == other.kind
            || kinds.contains(&SymbolKind::Macro)
            || !kinds.into_iter().any(is_apart))
            && (sees(self, other) || sees(other, self))
    }
}

/// `files` has the tokens as they were typed.
pub fn declared(sources: &Sources, items: &[(Span, Item)], files: &[Vec<Token>]) -> Vec<Symbol> {
    let mut finder = Finder { sources, symbols: Vec::new() };
    files.iter().for_each(|tokens| finder.macros(tokens));
    for (extent, item) in items {
        match item {
            Item::Cadef(_, definitions) => {
                definitions.iter().for_each(|(span, it)| finder.definition(*span, it))
            }
            Item::Declaration(declaration) => finder.declaration(declaration, None),
            Item::Routine(kind, _, body) => {
                if let RoutineKind::Process(name, _) = kind {
                    finder.add(name, SymbolKind::Process, None, format!("process {}", name.text));
                }
                finder.statements(body, *extent);
            }
            Item::Function(function) => {
                finder.declarator(
                    &function.specifiers,
                    &function.declarator,
                    SymbolKind::Function,
                    None,
                );
                for (specifiers, formal) in function.declarator.formals.iter().flatten() {
                    let scope = function.declarator.name.span.through(*extent);
                    finder.add(
                        &formal.name,
                        SymbolKind::Variable,
                        Some(scope),
                        finder.spelling(specifiers, formal),
                    );
                }
                finder.statements(&function.body, *extent);
            }
        }
    }
    finder.symbols
}

/// The comment at the end of the symbol's line, or else those on the lines above it.
pub fn comment_on(sources: &Sources, symbol: &Symbol) -> String {
    let (before, after) = sources.file(symbol.span).text.split_at(symbol.span.start as usize);
    let is_marker = |letter: char| letter == '/' || letter == '*' || letter.is_whitespace();
    let line = after.lines().next().unwrap_or_default();
    if let Some(start) = line.find("//").or(line.find("/*")) {
        return line[start..].trim_matches(is_marker).into();
    } else if symbol.scope.is_some_and(|scope| scope.start < symbol.span.start) {
        // What stands above a function is not about its parameters.
        return String::new();
    }
    let is_comment =
        |line: &&str| ["//", "/*", "* ", "*/"].iter().any(|it| line.trim_start().starts_with(it));
    let mut lines: Vec<_> = before
        .rsplit('\n')
        .skip(1)
        .take_while(is_comment)
        .map(|it| it.trim_matches(is_marker))
        .collect();
    lines.reverse();
    lines.join(" ").trim().into()
}

struct Finder<'a> {
    sources: &'a Sources,
    symbols: Vec<Symbol>,
}

impl Finder<'_> {
    fn text(&self, span: Span) -> &str {
        &self.sources.file(span).text[span.start as usize..span.end as usize]
    }

    /// A name that a macro has spelt has no place of its own.
    fn add(&mut self, name: &Name, kind: SymbolKind, scope: Option<Span>, declaration: String) {
        if !name.text.is_empty() && self.text(name.span) == name.text {
            let words = declaration.split_whitespace().flat_map(|word| word.chars().chain([' ']));
            let declaration = words.take(MOST_LETTERS).collect::<String>().trim_end().into();
            self.symbols.push(Symbol {
                name: name.text.clone(),
                kind,
                span: name.span,
                scope,
                declaration,
            });
        }
    }

    fn macros(&mut self, tokens: &[Token]) {
        let named = |token: &Token| Name { text: token.text.to_string(), span: token.span };
        for line in tokens.chunk_by(|_, next| !next.starts_line) {
            let [hash, word, name, rest @ ..] = line else { continue };
            if !(hash.is("#") && word.is("define")) {
                continue;
            }
            let whole = hash.span.through(line[line.len() - 1].span);
            self.add(&named(name), SymbolKind::Macro, None, self.text(whole).into());
            if rest.first().is_some_and(|open| open.is("(") && open.span.start == name.span.end) {
                for parameter in rest.iter().take_while(|it| !it.is(")")).filter(|it| it.is_name())
                {
                    self.add(
                        &named(parameter),
                        SymbolKind::Variable,
                        Some(whole),
                        parameter.text.to_string(),
                    );
                }
            }
        }
    }

    fn definition(&mut self, span: Span, definition: &Definition) {
        match definition {
            Definition::State(groups) | Definition::Parameters(groups) => {
                let kind = if matches!(definition, Definition::State(_)) {
                    SymbolKind::Substate
                } else {
                    SymbolKind::Parameter
                };
                for Declaration { specifiers, declarators } in groups {
                    declarators.iter().for_each(|it| self.declarator(specifiers, it, kind, None));
                }
            }
            Definition::Neighbourhoods(lists) => {
                for list in lists {
                    self.add(&list.name, SymbolKind::Neighbourhood, None, self.text(span).into());
                    for offset in &list.offsets {
                        offset.alias.iter().for_each(|it| {
                            self.add(it, SymbolKind::Neighbour, None, self.text(offset.span).into())
                        });
                    }
                }
            }
            Definition::Regions(regions) => {
                regions.iter().for_each(|it| {
                    self.add(&it.0, SymbolKind::Region, None, self.text(span).into())
                });
            }
            _ => {}
        }
    }

    /// `block` is the one that it stands in.
    fn declaration(
        &mut self,
        Declaration { specifiers, declarators }: &Declaration,
        block: Option<Span>,
    ) {
        self.specifiers(specifiers, block);
        let kind = if specifiers.has("typedef") { SymbolKind::Type } else { SymbolKind::Variable };
        // A prototype and an `extern` are uses of what is defined elsewhere.
        for declarator in
            declarators.iter().filter(|it| it.formals.is_none() && !specifiers.has("extern"))
        {
            self.declarator(specifiers, declarator, kind, block);
        }
    }

    fn specifiers(&mut self, specifiers: &Specifiers, block: Option<Span>) {
        let from = |name: &Name| block.map(|block| name.span.through(block));
        for (name, _) in &specifiers.enumerators {
            self.add(name, SymbolKind::Constant, from(name), self.text(specifiers.span).into());
        }
        let Some(structure) = &specifiers.structure else { return };
        if let (Some(tag), Some(_)) = (&structure.tag, &structure.members) {
            self.add(tag, SymbolKind::Tag, from(tag), self.text(specifiers.span).into());
        }
        for Declaration { specifiers, declarators } in structure.members.iter().flatten() {
            self.specifiers(specifiers, block);
            declarators
                .iter()
                .for_each(|it| self.declarator(specifiers, it, SymbolKind::Member, None));
        }
    }

    fn declarator(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        kind: SymbolKind,
        block: Option<Span>,
    ) {
        let scope = block.map(|block| declarator.name.span.through(block));
        self.add(&declarator.name, kind, scope, self.spelling(specifiers, declarator));
    }

    fn spelling(&self, specifiers: &Specifiers, declarator: &Declarator) -> String {
        let ty = match (self.text(specifiers.span), &specifiers.words[..]) {
            // A parameter and a function of old C may leave their type out.
            ("", []) => "float",
            ("", _) => "int",
            (text, _) => text,
        };
        let mut text = format!("{ty} {}{}", "*".repeat(declarator.stars), declarator.name.text);
        for extent in &declarator.extents {
            text += &format!("[{}]", extent.as_ref().map_or("", |it| self.text(it.span)));
        }
        if let Some(formals) = &declarator.formals {
            let formals: Vec<_> =
                formals.iter().map(|(ty, formal)| self.spelling(ty, formal)).collect();
            text += &format!("({})", formals.join(", "));
        }
        text
    }

    fn statements(&mut self, statements: &[Stmt], block: Span) {
        statements.iter().for_each(|statement| self.statement(statement, block));
    }

    fn statement(&mut self, Stmt { extent, kind, .. }: &Stmt, block: Span) {
        match kind {
            StmtKind::Declare(declaration) => self.declaration(declaration, Some(block)),
            StmtKind::Block(inner) | StmtKind::Switch(_, inner) => self.statements(inner, *extent),
            StmtKind::If(_, then, otherwise) => {
                [then].into_iter().chain(otherwise).for_each(|it| self.statement(it, it.extent));
            }
            StmtKind::Loop(it) => {
                it.start.iter().chain([&it.body]).for_each(|it| self.statement(it, *extent))
            }
            _ => {}
        }
    }
}
