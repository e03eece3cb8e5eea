//! Answers the requests that are about names.

use camelot_runtime::files::{check_model, check_sources};
use carpet_lang::analysis::{Completions, SymbolKind};
use carpet_lang::source::{Overrides, Span};
use lsp_types::{
    CompletionItem, CompletionItemKind, CompletionList, CompletionParams, DocumentChanges,
    GotoDefinitionParams, Hover, HoverContents, HoverParams, Location, MarkupContent, MarkupKind,
    OneOf, OptionalVersionedTextDocumentIdentifier, Range, ReferenceParams, RenameParams,
    TextDocumentEdit, TextEdit, WorkspaceEdit,
};
use serde_json::{Value, json};

use super::document::{Document, Lines};

impl Document {
    pub fn completion(&self, params: CompletionParams) -> CompletionList {
        let lines = Lines::of(&self.text);
        let at = lines.byte_at(params.text_document_position.position);
        let Completions { replaced, choices } = self.index().complete(&self.text, at);
        let range = Range::new(lines.position(replaced.start), lines.position(replaced.end));
        let items = choices.into_iter().enumerate().map(|(place, choice)| CompletionItem {
            kind: Some(choice.kind.map_or(CompletionItemKind::KEYWORD, |kind| kinds(kind).0)),
            detail: Some(choice.detail),
            sort_text: Some(format!("{place:05}")),
            text_edit: Some(TextEdit::new(range, choice.text.clone()).into()),
            label: choice.text,
            ..Default::default()
        });
        // A neighbour's substates come only once its name has been typed.
        CompletionList { is_incomplete: true, items: items.collect() }
    }

    pub fn hover(&self, params: HoverParams) -> Option<Hover> {
        let found =
            self.index().describe(self.byte_at(params.text_document_position_params.position))?;
        let value = format!("```carpet\n{}\n```\n\n{}", found.declaration, found.documentation);
        let contents = HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value });
        Some(Hover { contents, range: Some(Lines::of(&self.text).range(found.span)) })
    }

    pub fn definition(&self, params: GotoDefinitionParams) -> Option<Location> {
        let index = self.index();
        let (_, symbol) =
            index.symbol_at(self.byte_at(params.text_document_position_params.position))?;
        self.locations(&index.sources, &[symbol.span]).pop()
    }

    pub fn references(&self, params: ReferenceParams) -> Vec<Location> {
        let (index, at) = (self.index(), self.byte_at(params.text_document_position.position));
        let (mut mentions, declaration) =
            (index.mentions(at), index.symbol_at(at).map(|it| it.1.span));
        mentions.retain(|&span| params.context.include_declaration || Some(span) != declaration);
        self.locations(&index.sources, &mentions)
    }

    pub fn outline(&self) -> Vec<Value> {
        let lines = Lines::of(&self.text);
        let own = self.index().symbols.iter().filter(|it| it.span.file == 0 && it.scope.is_none());
        let entries = own.map(|it| {
            let (range, kind) = (lines.range(it.span), kinds(it.kind).1);
            json!({"name": it.name, "detail": it.declaration, "kind": kind, "range": range, "selectionRange": range})
        });
        entries.collect()
    }

    pub fn rename(&self, params: RenameParams) -> Result<WorkspaceEdit, String> {
        let (index, name) = (self.index(), &params.new_name);
        let spans = index.rename(self.byte_at(params.text_document_position.position), name)?;
        if self.would_break(&spans, name) {
            return Err(format!("with the name `{name}` the model would have errors"));
        }
        let locations = self.locations(&index.sources, &spans);
        let edits = locations.chunk_by(|a, b| a.uri == b.uri).map(|same| TextDocumentEdit {
            text_document: OptionalVersionedTextDocumentIdentifier {
                uri: same[0].uri.clone(),
                version: (same[0].uri == self.uri).then_some(self.version),
            },
            edits: same
                .iter()
                .map(|it| OneOf::Left(TextEdit::new(it.range, name.clone())))
                .collect(),
        });
        Ok(WorkspaceEdit {
            document_changes: Some(DocumentChanges::Edits(edits.collect())),
            ..Default::default()
        })
    }

    /// A macro can paste a name together, and a new name can make `a_b_c` ambiguous.
    fn would_break(&self, spans: &[Span], name: &str) -> bool {
        let files = self.index().sources.files.iter().zip(0..).map(|(file, number)| {
            let mut text = file.text.clone();
            for span in spans.iter().rev().filter(|span| span.file == number) {
                text.replace_range(span.start as usize..span.end as usize, name);
            }
            (file.name.clone(), text)
        });
        let overrides = Overrides { macros: self.macros.to_vec(), ..Overrides::default() };
        check_sources(&files.collect::<Vec<_>>(), &overrides).is_err()
            && check_model(&self.path, &self.text, &self.macros).is_ok()
    }
}

fn kinds(kind: SymbolKind) -> (CompletionItemKind, lsp_types::SymbolKind) {
    use lsp_types::SymbolKind as InOutline;
    match kind {
        SymbolKind::Substate | SymbolKind::Member => (CompletionItemKind::FIELD, InOutline::FIELD),
        SymbolKind::Neighbourhood | SymbolKind::Neighbour | SymbolKind::Region => {
            (CompletionItemKind::MODULE, InOutline::OBJECT)
        }
        SymbolKind::Parameter => (CompletionItemKind::PROPERTY, InOutline::PROPERTY),
        SymbolKind::Process | SymbolKind::Function => {
            (CompletionItemKind::FUNCTION, InOutline::FUNCTION)
        }
        SymbolKind::Variable => (CompletionItemKind::VARIABLE, InOutline::VARIABLE),
        SymbolKind::Constant | SymbolKind::Macro => {
            (CompletionItemKind::CONSTANT, InOutline::CONSTANT)
        }
        SymbolKind::Type | SymbolKind::Tag => (CompletionItemKind::STRUCT, InOutline::STRUCT),
    }
}
